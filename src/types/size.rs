//! How large values are, in memory and as text. Both are estimates, and count a shared part each
//! time it occurs, as storing or printing it would.

use std::sync::Arc;

use super::{Cut, Datum, Jsonb};
use crate::error::{Result, bail, sql_error};
use crate::limits::{MAX_VALUE_BYTES, MAX_VALUE_DEPTH};

impl Datum {
    /// What it takes besides its own slot.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Text(text) | Self::Bpchar(text) | Self::Citext(text)
                if text.is_heap_allocated() =>
            {
                text.len()
            }
            Self::Numeric(number) => number.heap_bytes(),
            Self::Bytea(bytes) => bytes.len(),
            Self::Range(range) => range.heap_bytes(),
            Self::Json(text) => text.len(),
            Self::Jsonb(document) => document.bytes(),
            Self::Array(array) => row_bytes(&array.items),
            Self::Record(record) => row_bytes(&record.fields),
            Self::Enum(value) => size_of_val(&**value),
            _ => 0,
        }
    }

    /// Whether the two are one allocation.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(a), Self::Array(b)) => Arc::ptr_eq(a, b),
            (Self::Record(a), Self::Record(b)) => Arc::ptr_eq(a, b),
            (Self::Jsonb(a), Self::Jsonb(b)) => Arc::ptr_eq(a, b),
            (Self::Bytea(a), Self::Bytea(b)) => Arc::ptr_eq(a, b),
            _ => self.as_str().zip(other.as_str()).is_some_and(|(a, b)| std::ptr::eq(a, b)),
        }
    }

    /// About the length of its text, or 0 if that is sure to be short.
    #[inline]
    pub fn printed_bytes(&self) -> usize {
        match self {
            Self::Text(text) | Self::Bpchar(text) | Self::Citext(text) => text.len(),
            Self::Json(text) => text.len(),
            Self::Bytea(bytes) => 2 * bytes.len(),
            Self::Jsonb(_) | Self::Array(_) | Self::Record(_) | Self::Range(_) => {
                self.quoted_bytes(1)
            }
            _ => 0,
        }
    }

    /// Each level of rows and arrays doubles the quotes within it, so a tiny value can print as
    /// terabytes. `quote_bytes` is what one quote has become at this level.
    fn quoted_bytes(&self, quote_bytes: usize) -> usize {
        let list = |items: &[Self]| {
            let items = items.iter().map(|item| item.quoted_bytes(quote_bytes.saturating_mul(2)));
            items.fold(quote_bytes, usize::saturating_add)
        };
        match self {
            Self::Text(text) | Self::Bpchar(text) | Self::Citext(text) => {
                quoted_text_bytes(text, quote_bytes)
            }
            Self::Enum(value) => quoted_text_bytes(&value.label, quote_bytes),
            Self::Json(text) => quoted_text_bytes(text, quote_bytes),
            Self::Bytea(bytes) => quote_bytes.saturating_add(2 * bytes.len()),
            Self::Numeric(number) => number.printed_bytes(),
            Self::Range(range) => (range.cuts().filter_map(Cut::value))
                .map(|bound| bound.quoted_bytes(quote_bytes.saturating_mul(2)))
                .fold(quote_bytes, usize::saturating_add),
            Self::Jsonb(document) => document.quoted_bytes(quote_bytes),
            Self::Array(array) => list(&array.items),
            Self::Record(record) => list(&record.fields),
            _ => quote_bytes,
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::Array(array) => depth(&array.items),
            Self::Record(record) => depth(&record.fields),
            _ => 0,
        }
    }
}

impl Jsonb {
    pub fn bytes(&self) -> usize {
        let member =
            |(key, value): &(smol_str::SmolStr, Self)| size_of_val(key) + key.len() + value.bytes();
        size_of::<Self>()
            + match self {
                Self::Null | Self::Bool(_) => 0,
                Self::Number(number) => number.heap_bytes(),
                Self::String(text) => text.len(),
                Self::Array(items) => items.iter().map(Self::bytes).sum(),
                Self::Object(members) => members.iter().map(member).sum(),
            }
    }

    fn quoted_bytes(&self, quote_bytes: usize) -> usize {
        let member = |(key, value): &(smol_str::SmolStr, Self)| {
            quoted_text_bytes(key, quote_bytes).saturating_add(value.quoted_bytes(quote_bytes))
        };
        match self {
            Self::Null | Self::Bool(_) => "false".len(),
            Self::Number(number) => number.printed_bytes(),
            Self::String(text) => quoted_text_bytes(text, quote_bytes),
            Self::Array(items) => {
                items.iter().map(|it| it.quoted_bytes(quote_bytes)).fold(2, usize::saturating_add)
            }
            Self::Object(members) => members.iter().map(member).fold(2, usize::saturating_add),
        }
    }
}

fn quoted_text_bytes(text: &str, quote_bytes: usize) -> usize {
    let quotes = memchr::memchr2_iter(b'"', b'\\', text.as_bytes()).count() + 1;
    quotes.saturating_mul(quote_bytes).saturating_add(text.len())
}

pub fn row_bytes(values: &[Datum]) -> usize {
    size_of_val(values) + values.iter().map(Datum::heap_bytes).sum::<usize>()
}

fn depth(values: &[Datum]) -> usize {
    1 + values.iter().map(Datum::depth).max().unwrap_or(0)
}

pub fn check_depth(fields: &[Datum]) -> Result<()> {
    if depth(fields) > MAX_VALUE_DEPTH {
        bail!(StatementTooComplex, "rows are nested more than {MAX_VALUE_DEPTH} levels deep");
    }
    Ok(())
}

#[inline]
pub fn check_bytes(bytes: usize) -> Result<()> {
    if bytes >= MAX_VALUE_BYTES {
        let detail = format!("A value or a row must be under {} MB.", MAX_VALUE_BYTES >> 20);
        let error = sql_error!(ProgramLimitExceeded, "requested length too large");
        return Err(error.with_detail(detail));
    }
    Ok(())
}

/// The items of an array or a row. After each, `check` is told how much they take so far.
pub fn gather(
    items: impl Iterator<Item = Result<Datum>>,
    check: impl Fn(usize) -> Result<()>,
) -> Result<Vec<Datum>> {
    let mut bytes = 0;
    let checked = |item: Result<Datum>| {
        let item = item?;
        bytes += size_of::<Datum>() + item.heap_bytes();
        check(bytes).map(|()| item)
    };
    items.map(checked).collect()
}
