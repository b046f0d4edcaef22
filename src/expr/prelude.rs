//! The names in which a family of functions is written.

pub use super::call::Call;
pub use super::function::{Body, Function, Param, Rows, ScalarBody, TypmodSource, scalar, set};
pub use crate::error::Result;
pub(crate) use crate::error::{bail, sql_error};
use crate::types::RegKind;
pub use crate::types::{DataType, Datum};

pub const BOOL: Param = Param::Exact(DataType::Bool);
pub const INT2: Param = Param::Exact(DataType::Int2);
pub const INT4: Param = Param::Exact(DataType::Int4);
pub const INT8: Param = Param::Exact(DataType::Int8);
pub const FLOAT4: Param = Param::Exact(DataType::Float4);
pub const FLOAT8: Param = Param::Exact(DataType::Float8);
pub const NUMERIC: Param = Param::Exact(DataType::Numeric);
pub const TEXT: Param = Param::Exact(DataType::Text);
pub const BPCHAR: Param = Param::Exact(DataType::Bpchar);
pub const CITEXT: Param = Param::Citext;
pub const NAME: Param = Param::Exact(DataType::Name);
pub const CHAR: Param = Param::Exact(DataType::Char);
pub const BYTEA: Param = Param::Exact(DataType::Bytea);
pub const DATE: Param = Param::Exact(DataType::Date);
pub const TIME: Param = Param::Exact(DataType::Time);
pub const TIMETZ: Param = Param::Exact(DataType::Timetz);
pub const TIMESTAMP: Param = Param::Exact(DataType::Timestamp);
pub const TIMESTAMPTZ: Param = Param::Exact(DataType::Timestamptz);
pub const INTERVAL: Param = Param::Exact(DataType::Interval);
pub const UUID: Param = Param::Exact(DataType::Uuid);
pub const INET: Param = Param::Exact(DataType::Inet);
pub const CIDR: Param = Param::Exact(DataType::Cidr);
pub const JSON: Param = Param::Exact(DataType::Json);
pub const JSONB: Param = Param::Exact(DataType::Jsonb);
pub const OID: Param = Param::Exact(DataType::Oid);
pub const REGCLASS: Param = Param::Exact(DataType::Reg(RegKind::Class));
pub const REGTYPE: Param = Param::Exact(DataType::Reg(RegKind::Type));
pub const RECORD: Param = Param::Exact(DataType::Record);
pub const VOID: Param = Param::Exact(DataType::Void);
pub const TEXT_ARRAY: Param = Param::Exact(DataType::Array(&DataType::Text));
pub const INT4_ARRAY: Param = Param::Exact(DataType::Array(&DataType::Int4));
pub const FLOAT8_ARRAY: Param = Param::Exact(DataType::Array(&DataType::Float8));

pub const ANY: Param = Param::Any;
pub const ANY_ELEMENT: Param = Param::AnyElement;
pub const ANY_NON_ARRAY: Param = Param::AnyNonArray;
pub const ANY_ENUM: Param = Param::AnyEnum;
pub const ANY_ARRAY: Param = Param::AnyArray;
pub const ANY_RANGE: Param = Param::AnyRange;
pub const ANY_MULTIRANGE: Param = Param::AnyMultirange;
pub const ANY_COMPATIBLE: Param = Param::AnyCompatible;
pub const ANY_COMPATIBLE_ARRAY: Param = Param::AnyCompatibleArray;

/// The result of a scalar function.
#[inline]
pub fn ok(value: impl Into<Datum>) -> Result<Datum> {
    Ok(value.into())
}

/// The result of a set-returning function with one column.
pub fn column_of(values: impl IntoIterator<Item = Datum, IntoIter: 'static>) -> Result<Rows> {
    Ok(Box::new(values.into_iter().map(|value| Ok(vec![value]))))
}
