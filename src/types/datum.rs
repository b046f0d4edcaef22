//! One value of any type.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use super::{
    Array, Date, EnumValue, Inet, Interval, Jsonb, Mac, Numeric, RangeValue, RecordValue, Time,
    Timestamp, Timetz, row,
};

/// A value that describes itself and is cheap to clone.
///
/// `Eq` and `Hash` mean identity: 1.0 is not 1.00, 0.0 is not -0.0, and NaN is NaN. That is what
/// a retraction must match. For SQL's order and equality there is [`Datum::compare`].
#[derive(Clone, Debug, Default)]
pub enum Datum {
    #[default]
    Null,
    Bool(bool),
    Int2(i16),
    Int4(i32),
    Int8(i64),
    Float4(f32),
    Float8(f64),
    Numeric(Numeric),
    /// Also `varchar`, `name`, `"char"`, `unknown` and, when empty, `void`.
    Text(SmolStr),
    /// Trailing spaces do not take part in comparisons.
    Bpchar(SmolStr),
    /// Case does not take part in comparisons.
    Citext(SmolStr),
    Bytea(Arc<[u8]>),
    Date(Date),
    Time(Time),
    Timetz(Timetz),
    Timestamp(Timestamp),
    Timestamptz(Timestamp),
    Interval(Interval),
    Uuid([u8; 16]),
    /// Also `cidr`.
    Inet(Inet),
    Mac(Mac),
    /// Also a multirange.
    Range(Arc<RangeValue>),
    Json(Arc<str>),
    Jsonb(Arc<Jsonb>),
    Oid(u32),
    Reg(Arc<Reg>),
    Array(Arc<Array>),
    Record(Arc<RecordValue>),
    Enum(Arc<EnumValue>),
}

/// A `regclass` or one of its kin. It compares by OID, and prints the name it had when cast.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    pub oid: u32,
    pub name: SmolStr,
}

impl Datum {
    pub fn text(value: impl AsRef<str>) -> Self {
        Self::Text(SmolStr::new(value))
    }

    pub fn array(items: Vec<Datum>) -> Self {
        Array::list(items).into()
    }

    /// An `int2vector` or an `oidvector`.
    pub fn vector(items: Vec<Datum>) -> Self {
        Array { lower_bound: 0, is_vector: true, ..Array::list(items) }.into()
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            _ => None,
        }
    }

    /// An integer of any width, or an OID.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Int2(value) => Some((*value).into()),
            Self::Int4(value) => Some((*value).into()),
            Self::Int8(value) => Some(*value),
            Self::Oid(oid) => Some((*oid).into()),
            Self::Reg(reg) => Some(reg.oid.into()),
            _ => None,
        }
    }

    /// A float of either width.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Float4(value) => Some((*value).into()),
            Self::Float8(value) => Some(*value),
            _ => None,
        }
    }

    /// Text, `character` with its padding, `citext` or `json`.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Bpchar(text) | Self::Citext(text) => Some(text),
            Self::Json(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytea(bytes) => Some(bytes),
            _ => None,
        }
    }

    fn stored_form(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        row::encode(std::slice::from_ref(self), &mut bytes);
        bytes
    }
}

/// The bits of a float, with all NaNs as one.
fn float_identity(value: f64) -> u64 {
    if value.is_nan() { u64::MAX } else { value.to_bits() }
}

impl PartialEq for Datum {
    fn eq(&self, other: &Self) -> bool {
        use Datum::*;
        match (self, other) {
            (Null, Null) => true,
            (Bool(a), Bool(b)) => a == b,
            (Int2(a), Int2(b)) => a == b,
            (Int4(a), Int4(b)) => a == b,
            (Int8(a), Int8(b)) => a == b,
            (Float4(a), Float4(b)) => float_identity((*a).into()) == float_identity((*b).into()),
            (Float8(a), Float8(b)) => float_identity(*a) == float_identity(*b),
            (Numeric(a), Numeric(b)) => a == b,
            (Text(a), Text(b)) | (Bpchar(a), Bpchar(b)) | (Citext(a), Citext(b)) => a == b,
            (Bytea(a), Bytea(b)) => a == b,
            (Date(a), Date(b)) => a == b,
            (Time(a), Time(b)) => a == b,
            (Timetz(a), Timetz(b)) => a == b,
            (Timestamp(a), Timestamp(b)) | (Timestamptz(a), Timestamptz(b)) => a == b,
            (Interval(a), Interval(b)) => a == b,
            (Uuid(a), Uuid(b)) => a == b,
            (Inet(a), Inet(b)) => a == b,
            (Mac(a), Mac(b)) => a == b,
            (Range(a), Range(b)) => a == b,
            (Json(a), Json(b)) => a == b,
            (Jsonb(a), Jsonb(b)) => a == b,
            (Oid(a), Oid(b)) => a == b,
            (Reg(a), Reg(b)) => a == b,
            (Array(a), Array(b)) => a == b,
            (Record(a), Record(b)) => a == b,
            (Enum(a), Enum(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Datum {}

impl Hash for Datum {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => discriminant(self).hash(state),
            Self::Bool(value) => value.hash(state),
            Self::Int2(value) => value.hash(state),
            Self::Int4(value) => value.hash(state),
            Self::Int8(value) => value.hash(state),
            Self::Float4(value) => float_identity((*value).into()).hash(state),
            Self::Float8(value) => float_identity(*value).hash(state),
            Self::Numeric(value) => value.hash(state),
            Self::Text(text) | Self::Bpchar(text) | Self::Citext(text) => text.hash(state),
            Self::Bytea(bytes) => bytes.hash(state),
            Self::Date(value) => value.hash(state),
            Self::Time(value) => value.hash(state),
            Self::Timetz(value) => value.hash(state),
            Self::Timestamp(value) | Self::Timestamptz(value) => value.hash(state),
            Self::Interval(value) => value.hash(state),
            Self::Uuid(bytes) => bytes.hash(state),
            Self::Inet(value) => value.hash(state),
            Self::Mac(value) => value.hash(state),
            Self::Range(value) => value.hash(state),
            Self::Json(text) => text.hash(state),
            Self::Jsonb(document) => document.hash(state),
            Self::Oid(oid) => oid.hash(state),
            Self::Reg(reg) => reg.hash(state),
            Self::Array(array) => array.hash(state),
            Self::Record(record) => record.hash(state),
            Self::Enum(value) => value.hash(state),
        }
    }
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(self.stored_form()))
    }
}

impl<'de> Deserialize<'de> for Datum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = hex::decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        let mut value = Datum::Null;
        let read = row::RowDecoder::new(&bytes).and_then(|mut reader| reader.read(&mut value));
        read.map(|()| value).map_err(D::Error::custom)
    }
}

macro_rules! conversions {
    ($($native:ty => $variant:ident,)+) => {$(
        impl From<$native> for Datum {
            #[inline]
            fn from(value: $native) -> Self {
                Self::$variant(value)
            }
        }
    )+};
}

conversions! {
    bool => Bool,
    i16 => Int2,
    i32 => Int4,
    i64 => Int8,
    f32 => Float4,
    f64 => Float8,
    Numeric => Numeric,
    SmolStr => Text,
    Date => Date,
    Time => Time,
    Timetz => Timetz,
    Inet => Inet,
    Mac => Mac,
    Interval => Interval,
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Datum {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl<T: Into<Datum>> From<Option<T>> for Datum {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
