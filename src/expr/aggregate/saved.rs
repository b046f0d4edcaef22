//! The form in which a view stores a [`Retractable`](super::Retractable): integers of any size,
//! each taking only the bytes that it needs.

use num_bigint::BigInt;

use crate::error::{Error, Result, sql_error};
use crate::types::Datum;
use crate::types::row::{self, put_signed, put_sized, take_signed, take_sized};

pub struct Saver<'a>(&'a mut Vec<u8>);

impl Saver<'_> {
    /// Returns a `bytea` of what `write` saves.
    pub fn datum(write: impl FnOnce(&mut Saver)) -> Datum {
        let mut bytes = Vec::new();
        write(&mut Saver(&mut bytes));
        Datum::Bytea(bytes.into())
    }

    /// Appends the encoding of [`Self::datum`], without building it.
    #[inline]
    pub fn encode(out: &mut Vec<u8>, write: impl FnOnce(&mut Saver)) {
        row::put_bytea_with(out, |out| write(&mut Saver(out)));
    }

    #[inline]
    pub fn small(&mut self, value: i64) -> &mut Self {
        put_signed(value, self.0);
        self
    }

    pub fn wide(&mut self, value: i128) -> &mut Self {
        let low = value as i64;
        self.small(low).small((value.wrapping_sub(low.into()) >> 64) as i64)
    }

    pub fn big(&mut self, value: &BigInt) -> &mut Self {
        put_sized(&value.to_signed_bytes_le(), self.0);
        self
    }
}

pub struct Loader<'a>(&'a [u8]);

impl<'a> Loader<'a> {
    pub fn new(saved: &'a Datum) -> Result<Self> {
        saved.as_bytes().map(Self).ok_or_else(damaged)
    }

    /// Advances `input` past an encoded `bytea`, and reads that.
    #[inline]
    pub fn take(input: &mut &'a [u8]) -> Result<Self> {
        row::take_bytea(input).map(Self)
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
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
