//! Values, rows and their encodings.
//!
//! A [`Datum`] describes itself, so it can be compared, printed and stored without its
//! [`DataType`]. It has four encodings:
//!
//! | encoding | for | keeps |
//! |---|---|---|
//! | `text`, `binary` | clients | what PostgreSQL sends and accepts |
//! | [`key`] | storage keys, grouping, hashing | order and SQL equality |
//! | [`row`] | storage values | identity |

mod array;
mod array_text;
mod binary;
mod data_type;
pub mod datetime;
mod datum;
mod encoding;
mod enum_value;
pub mod float;
mod inet;
pub mod json;
pub mod key;
mod locale;
mod mac;
mod numeric;
mod order;
mod partition_hash;
mod position;
mod quote;
mod range;
pub mod row;
pub mod size;
#[cfg(test)]
mod tests;
mod text;
mod typmod;
mod user_type;

pub use array::{Array, Dimension, Dimensions, RecordValue, Subarray};
pub use data_type::{Category, DataType, RegKind};
pub use datetime::{Date, Interval, Time, TimeZone, Timestamp, Timetz};
pub use datum::{Datum, Reg};
pub use encoding::Encoding;
pub use enum_value::EnumValue;
pub use inet::Inet;
pub use json::Jsonb;
pub use locale::Locale;
pub use mac::Mac;
pub use numeric::{Numeric, ShortNumeric, ShortOperator};
pub use order::SortOrder;
pub use partition_hash::partition_hash;
pub use position::WidthClass;
pub use quote::{quote_identifier, quote_literal, split_names};
pub use range::{Cut, RangeKind, RangeValue, Span, Spans};
pub use text::{MAX_NAME_BYTES, parse_bool, utf8};
pub use typmod::{IntervalField, Typmod};
pub use user_type::{TypeDescription, TypeId, TypeShape, UserType};

pub type Row = Vec<Datum>;
