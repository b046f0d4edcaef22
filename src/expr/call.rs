//! What the body of a function is given.

use super::room::{self, Pace};
use super::{Env, Expr, SessionEnv};
use crate::error::{Error, Result, bail};
use crate::limits::MAX_PATTERN_BYTES;
use crate::types::{
    Array, DataType, Date, Datum, Inet, Interval, Jsonb, Mac, Numeric, RangeValue, Time, TimeZone,
    Timestamp, Timetz,
};

/// One call of a function. The arguments already have the declared types, so the typed
/// accessors fail only on a NULL or an absent argument, which is the body's fault.
pub struct Call<'a> {
    pub args: &'a [&'a Datum],
    pub env: &'a dyn Env,
    pub(super) exprs: &'a [Expr],
}

macro_rules! accessors {
    ($($name:ident -> $ty:ty { $pattern:pat => $value:expr })+) => {$(
        #[inline]
        pub fn $name(&self, index: usize) -> Result<$ty> {
            match self.args.get(index).copied() {
                Some($pattern) => Ok($value),
                _ => Err(mistyped(index, stringify!($name))),
            }
        }
    )+};
}

impl<'a> Call<'a> {
    accessors! {
        bool -> bool { Datum::Bool(value) => *value }
        int2 -> i16 { Datum::Int2(value) => *value }
        int4 -> i32 { Datum::Int4(value) => *value }
        int8 -> i64 { Datum::Int8(value) => *value }
        float4 -> f32 { Datum::Float4(value) => *value }
        float8 -> f64 { Datum::Float8(value) => *value }
        numeric -> &'a Numeric { Datum::Numeric(value) => value }
        text -> &'a str { Datum::Text(value) | Datum::Bpchar(value) | Datum::Citext(value) => value.as_str() }
        bytes -> &'a [u8] { Datum::Bytea(value) => &**value }
        date -> Date { Datum::Date(value) => *value }
        time -> Time { Datum::Time(value) => *value }
        timestamp -> Timestamp { Datum::Timestamp(value) | Datum::Timestamptz(value) => *value }
        interval -> Interval { Datum::Interval(value) => *value }
        timetz -> Timetz { Datum::Timetz(value) => *value }
        inet -> Inet { Datum::Inet(value) => *value }
        mac -> Mac { Datum::Mac(value) => *value }
        range -> &'a RangeValue { Datum::Range(value) => &**value }
        json -> &'a str { Datum::Json(value) => &**value }
        jsonb -> &'a Jsonb { Datum::Jsonb(value) => &**value }
        array -> &'a Array { Datum::Array(value) => &**value }
    }

    /// An integer of any width, or an OID.
    #[inline]
    pub fn integer(&self, index: usize) -> Result<i64> {
        self.arg(index).as_i64().ok_or_else(|| mistyped(index, "integer"))
    }

    /// An OID, or the OID of a `regclass` or of one of its kin.
    pub fn oid(&self, index: usize) -> Result<u32> {
        self.integer(index)?.try_into().map_err(|_| mistyped(index, "oid"))
    }

    /// Reads an argument that may be NULL or left out: `call.optional(1, Call::text)`.
    pub fn optional<T>(
        &self,
        index: usize,
        read: impl FnOnce(&Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        (!self.arg(index).is_null()).then(|| read(self, index)).transpose()
    }

    /// NULL for an optional argument that was left out.
    #[inline]
    pub fn arg(&self, index: usize) -> &'a Datum {
        self.args.get(index).copied().unwrap_or(&Datum::Null)
    }

    /// The type of an argument's value, which for a domain is its base.
    pub fn arg_type(&self, index: usize) -> DataType {
        self.declared_type(index).base()
    }

    pub fn declared_type(&self, index: usize) -> DataType {
        self.exprs.get(index).map_or(DataType::Unknown, |expr| expr.ty)
    }

    /// A text argument that is to be compiled into something many times its size.
    pub fn template(&self, index: usize) -> Result<&'a str> {
        let template = self.text(index)?;
        if template.len() > MAX_PATTERN_BYTES {
            bail!(ProgramLimitExceeded, "format is longer than {MAX_PATTERN_BYTES} bytes");
        }
        Ok(template)
    }

    /// Called before a value is built whose size the arguments do not bound.
    #[inline]
    pub fn check_size(&self, bytes: usize) -> Result<()> {
        room::check_size(bytes, self.env)
    }

    /// Called before a value is built that holds a copy of every argument.
    pub fn check_size_of_args(&self) -> Result<()> {
        self.check_size(self.args.iter().map(|arg| arg.heap_bytes()).sum())
    }

    /// The items of an array, unless they are too many.
    pub fn gather(&self, items: impl Iterator<Item = Result<Datum>>) -> Result<Vec<Datum>> {
        room::gather(items, self.env)
    }

    pub fn pace(&self) -> Pace<'a> {
        Pace::new(self.env)
    }

    pub fn zone(&self) -> &'a TimeZone {
        self.env.time_zone()
    }

    pub fn session(&self) -> Result<&'a dyn SessionEnv> {
        self.env.session()
    }
}

#[cold]
fn mistyped(index: usize, expected: &str) -> Error {
    Error::internal(format!("argument {index} of a function is not of type {expected}"))
}
