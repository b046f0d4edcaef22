//! SQL's order of values. Text compares by its bytes, as in the C collation.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::Datum;

/// The default is `ASC NULLS LAST`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortOrder {
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortOrder {
    #[inline]
    pub fn compare(self, a: &Datum, b: &Datum) -> Ordering {
        let is_reversed =
            if a.is_null() || b.is_null() { self.nulls_first } else { self.descending };
        if is_reversed { b.compare(a) } else { a.compare(b) }
    }
}

impl Datum {
    /// The order of two values of one type, or of two integers. NULL is last and equals NULL.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int4(a), Self::Int4(b)) => a.cmp(b),
            (Self::Int8(a), Self::Int8(b)) => a.cmp(b),
            (Self::Date(a), Self::Date(b)) => a.cmp(b),
            _ => self.compare_others(other),
        }
    }

    fn compare_others(&self, other: &Self) -> Ordering {
        use Datum::*;
        match (self, other) {
            (Null, _) | (_, Null) => self.is_null().cmp(&other.is_null()),
            (Bool(a), Bool(b)) => a.cmp(b),
            (Int8(a), Int4(b)) => a.cmp(&(*b).into()),
            (Int4(a), Int8(b)) => i64::from(*a).cmp(b),
            (Float8(a), Float8(b)) => compare_floats(*a, *b),
            (Numeric(a), Numeric(b)) => a.compare(b),
            (Text(a), Text(b)) => a.as_str().cmp(b),
            (Bpchar(a), Bpchar(b)) => without_padding(a).cmp(without_padding(b)),
            (Citext(a), Citext(b)) => super::Locale::current().compare_caseless(a, b),
            (Bytea(a), Bytea(b)) => a.cmp(b),
            (Time(a), Time(b)) => a.cmp(b),
            (Timestamp(a) | Timestamptz(a), Timestamp(b) | Timestamptz(b)) => a.cmp(b),
            (Interval(a), Interval(b)) => a.span().cmp(&b.span()),
            (Timetz(a), Timetz(b)) => a.rank().cmp(&b.rank()),
            (Uuid(a), Uuid(b)) => a.cmp(b),
            (Inet(a), Inet(b)) => a.compare(*b),
            (Mac(a), Mac(b)) => a.cmp(b),
            (Range(a), Range(b)) => a.compare(b),
            (Jsonb(a), Jsonb(b)) => a.compare(b),
            (Enum(a), Enum(b)) => a.position.compare(&b.position),
            (Array(a), Array(b)) => compare_items(&a.items, &b.items)
                .then_with(|| a.shape_order().cmp(&b.shape_order())),
            (Record(a), Record(b)) => compare_items(&a.fields, &b.fields),
            _ => match (self.as_f64(), other.as_f64()) {
                (Some(a), Some(b)) => compare_floats(a, b),
                _ => (self.as_i64(), self.unpadded()).cmp(&(other.as_i64(), other.unpadded())),
            },
        }
    }

    /// The text of a string, less the padding of a `character`.
    pub fn unpadded(&self) -> Option<&str> {
        match self {
            Self::Bpchar(text) => Some(without_padding(text)),
            _ => self.as_str(),
        }
    }
}

/// Unlike `trim_end_matches`, this decodes no characters.
#[inline]
pub(super) fn without_padding(text: &str) -> &str {
    &text[..text.bytes().rposition(|byte| byte != b' ').map_or(0, |last| last + 1)]
}

/// NaN is above all other values, and equal to itself.
fn compare_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

fn compare_items(a: &[Datum], b: &[Datum]) -> Ordering {
    let mut orders = a.iter().zip(b).map(|(a, b)| a.compare(b));
    orders.find(|order| order.is_ne()).unwrap_or_else(|| a.len().cmp(&b.len()))
}
