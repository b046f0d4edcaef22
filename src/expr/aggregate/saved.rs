//! The form in which a view stores a [`Retractable`](super::Retractable): integers of any size,
//! each taking only the bytes that it needs.

use num_bigint::BigInt;

use crate::error::{Error, Result, sql_error};
use crate::types::Datum;
use crate::types::row::{put_signed, put_sized, take_signed, take_sized};

#[derive(Default)]
pub struct Saver(Vec<u8>);

impl Saver {
    pub fn small(&mut self, value: i64) -> &mut Self {
        put_signed(value, &mut self.0);
        self
    }

    pub fn wide(&mut self, value: i128) -> &mut Self {
        let low = value as i64;
        self.small(low).small((value.wrapping_sub(low.into()) >> 64) as i64)
    }

    pub fn big(&mut self, value: &BigInt) -> &mut Self {
        put_sized(&value.to_signed_bytes_le(), &mut self.0);
        self
    }

    pub fn finish(&self) -> Datum {
        Datum::Bytea(self.0.as_slice().into())
    }
}

pub struct Loader<'a>(&'a [u8]);

impl<'a> Loader<'a> {
    pub fn new(saved: &'a Datum) -> Result<Self> {
        saved.as_bytes().map(Self).ok_or_else(damaged)
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_empty()
    }

    pub fn small(&mut self) -> Result<i64> {
        take_signed(&mut self.0)
    }

    pub fn scale(&mut self) -> Result<i32> {
        self.small()?.try_into().map_err(|_| damaged())
    }

    pub fn wide(&mut self) -> Result<i128> {
        let (low, high) = (self.small()?, self.small()?);
        Ok((i128::from(high) << 64).wrapping_add(low.into()))
    }

    pub fn big(&mut self) -> Result<BigInt> {
        take_sized(&mut self.0).map(BigInt::from_signed_bytes_le)
    }
}

pub fn damaged() -> Error {
    sql_error!(DataCorrupted, "the stored state of an aggregate is damaged")
}
