//! The values that one column has in some rows, in a form that is quick to filter and to decode.
//!
//! A column is built from encoded values and chooses its form by them, so it needs no type. It is
//! held only in memory, and is no stored format.

use std::ops::RangeInclusive;

use hashbrown::HashMap;

use super::decode::{take_into, take_word};
use super::{
    DATE, DECIMAL, FLOAT8, INT2, INT4, INT8, NULL, SHAPE, TIME, TIMESTAMP, TIMESTAMPTZ, WORD,
};
use super::{put_value, take_signed, take_value};
use crate::error::Result;
use crate::types::{Date, Datum, Numeric, Time, Timestamp};

/// Stands for NULL among words. It lies outside every [`WordKind::range`].
pub const NULL_WORD: i64 = i64::MIN;
/// A dictionary is used if its values occur this often on average.
const MIN_ROWS_PER_ENTRY: usize = 4;

pub enum Column {
    /// Values of one kind that each fit in 64 bits.
    Words { kind: WordKind, words: Vec<i64> },
    /// A few distinct values. Each row has the position of its value in the dictionary.
    Coded { dictionary: Vec<Datum>, codes: Vec<u8> },
    /// Any other values, encoded as in a row.
    Encoded(ByteStrings),
}

/// What the words of a column mean. A greater word never means a lesser value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WordKind(u8);

/// Byte strings, packed end to end. Together they must be shorter than 4 GB.
#[derive(Default)]
pub struct ByteStrings {
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

#[derive(Default)]
pub struct ColumnBuilder {
    /// It is None until a value other than NULL has come.
    kind: Option<WordKind>,
    words: Vec<i64>,
    /// This takes over from `words` at the first value that does not fit there.
    encoded: Option<ByteStrings>,
}

impl Column {
    /// `slot` holds NULL.
    #[inline]
    pub fn read(&self, row: usize, slot: &mut Datum) -> Result<()> {
        match self {
            Self::Words { kind, words } => kind.read(words[row], slot),
            Self::Coded { dictionary, codes } => {
                let value = dictionary[usize::from(codes[row])].clone();
                std::mem::forget(std::mem::replace(slot, value));
            }
            Self::Encoded(values) => return read_encoded(values.get(row), slot),
        }
        Ok(())
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Words { words, .. } => size_of_val(&words[..]),
                Self::Coded { dictionary, codes } => super::heap_bytes(dictionary) + codes.len(),
                Self::Encoded(values) => values.memory_bytes(),
            }
    }
}

#[inline(never)]
fn read_encoded(mut encoded: &[u8], slot: &mut Datum) -> Result<()> {
    take_into(&mut encoded, slot)
}

impl WordKind {
    pub fn is_integer(self) -> bool {
        matches!(self.0, INT2 | INT4 | INT8)
    }

    /// Whether words that differ mean values that SQL tells apart. A float's zero has two.
    pub fn has_one_word_per_value(self) -> bool {
        self.0 != FLOAT8
    }

    /// The words that stand for values.
    #[inline]
    pub fn range(self) -> RangeInclusive<i64> {
        match self.0 {
            INT2 => i16::MIN.into()..=i16::MAX.into(),
            INT4 | DATE => i32::MIN.into()..=i32::MAX.into(),
            FLOAT8 => flip_if_negative(f64::NEG_INFINITY.to_bits() as i64)..=i64::MAX,
            _ => NULL_WORD + 1..=i64::MAX,
        }
    }

    pub fn value(self, word: i64) -> Datum {
        let mut value = Datum::Null;
        self.read(word, &mut value);
        value
    }

    /// Each arm writes straight to the slot, for the reason that [`take_into`] gives.
    #[inline(always)]
    fn read(self, word: i64, slot: &mut Datum) {
        let mut put = |value| std::mem::forget(std::mem::replace(slot, value));
        match self.0 {
            _ if word == NULL_WORD => {}
            INT2 => put(Datum::Int2(word as i16)),
            INT4 => put(Datum::Int4(word as i32)),
            INT8 => put(Datum::Int8(word)),
            DATE => put(Datum::Date(Date(word as i32))),
            TIME => put(Datum::Time(Time(word))),
            FLOAT8 => put(Datum::Float8(f64::from_bits(flip_if_negative(word) as u64))),
            TIMESTAMP => put(Datum::Timestamp(Timestamp(word))),
            TIMESTAMPTZ => put(Datum::Timestamptz(Timestamp(word))),
            tag => put(Datum::Numeric(Numeric::new(word.into(), (tag & !SHAPE).into()))),
        }
    }

    /// The kind and the word of an encoded value, if it has them.
    #[inline]
    fn of(encoded: &[u8]) -> Option<(Self, i64)> {
        let (&tag, mut payload) = encoded.split_first()?;
        let word = match tag {
            INT2 | INT4 | INT8 | DATE | TIME | DECIMAL..WORD => take_signed(&mut payload).ok()?,
            TIMESTAMP | TIMESTAMPTZ => take_word(&mut payload).ok()?,
            FLOAT8 => flip_if_negative(take_word(&mut payload).ok()?),
            _ => return None,
        };
        Self(tag).range().contains(&word).then_some((Self(tag), word))
    }
}

/// Turns the bits of a float into an integer that sorts as the float does, and back.
#[inline]
fn flip_if_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl ByteStrings {
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.ends.push(self.bytes.len().try_into().expect("the strings are shorter than 4 GB"));
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start as usize..self.ends[index] as usize]
    }

    pub fn shrunk(mut self) -> Self {
        self.bytes.shrink_to_fit();
        self.ends.shrink_to_fit();
        self
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..])
    }

    /// The values as a dictionary and codes, if few of them are distinct.
    fn coded(&self) -> Option<Column> {
        let rows = self.ends.len();
        let (mut known, mut dictionary) = (HashMap::new(), Vec::new());
        let mut codes = Vec::with_capacity(rows);
        for mut encoded in (0..rows).map(|row| self.get(row)) {
            if let Some(code) = known.get(encoded) {
                codes.push(*code);
                continue;
            }
            let code = u8::try_from(dictionary.len()).ok();
            let code = code.filter(|_| dictionary.len() < rows / MIN_ROWS_PER_ENTRY)?;
            known.insert(encoded, code);
            codes.push(code);
            // A damaged value stays encoded, and fails only if its row is read.
            dictionary.push(take_value(&mut encoded).ok()?);
        }
        dictionary.shrink_to_fit();
        Some(Column::Coded { dictionary, codes })
    }
}

impl ColumnBuilder {
    pub fn with_capacity(rows: usize) -> Self {
        Self { words: Vec::with_capacity(rows), ..Self::default() }
    }

    /// Appends an encoded value.
    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        if let Some(encoded) = &mut self.encoded {
            return encoded.push(value);
        }
        match WordKind::of(value) {
            Some((kind, word)) if *self.kind.get_or_insert(kind) == kind => self.words.push(word),
            _ if value == [NULL] => self.words.push(NULL_WORD),
            _ => self.give_up_words().push(value),
        }
    }

    #[cold]
    fn give_up_words(&mut self) -> &mut ByteStrings {
        let (kind, words) = (self.kind(), std::mem::take(&mut self.words));
        let (mut encoded, mut buffer) = (ByteStrings::default(), Vec::new());
        encoded.ends.reserve(words.capacity());
        for word in words {
            buffer.clear();
            put_value(&kind.value(word), &mut buffer);
            encoded.push(&buffer);
        }
        self.encoded.insert(encoded)
    }

    /// Any kind will do for a column of NULLs.
    fn kind(&self) -> WordKind {
        self.kind.unwrap_or(WordKind(INT8))
    }

    pub fn finish(mut self) -> Column {
        self.words.shrink_to_fit();
        match self.encoded {
            Some(values) => values.coded().unwrap_or_else(|| Column::Encoded(values.shrunk())),
            None => Column::Words { kind: self.kind(), words: self.words },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds a column, and checks that it gives the values back.
    fn built(values: &[Datum]) -> Column {
        let mut builder = ColumnBuilder::default();
        for value in values {
            let mut encoded = Vec::new();
            put_value(value, &mut encoded);
            builder.push(&encoded);
        }
        let column = builder.finish();
        for (row, value) in values.iter().enumerate() {
            let mut slot = Datum::Null;
            column.read(row, &mut slot).unwrap();
            assert_eq!(slot, *value);
        }
        column
    }

    #[test]
    fn words_sort_as_their_values_do() {
        let floats = [f64::NEG_INFINITY, -2.5, -0.0, 0.0, 1e-300, f64::INFINITY, f64::NAN];
        for ascending in [
            floats.map(Datum::Float8).to_vec(),
            [i16::MIN, -1, i16::MAX].map(Datum::Int2).to_vec(),
            [i32::MIN, 0, i32::MAX].map(|it| Datum::Date(Date(it))).to_vec(),
            [-5, 0, 7].map(|it| Datum::Timestamptz(Timestamp(it))).to_vec(),
            [-150, 0, 3].map(|it| Numeric::new(it, 31).into()).to_vec(),
        ] {
            let column = built(&[&[Datum::Null], &ascending[..]].concat());
            assert!(matches!(column, Column::Words { words, .. } if words.is_sorted()));
        }
    }

    #[test]
    fn values_that_are_no_words_of_one_kind_are_coded_if_they_repeat() {
        let scales = [Numeric::new(10, 1).into(), Datum::Null, Numeric::new(100, 2).into()];
        let extreme = [Datum::Int8(1), Datum::Null, Datum::Int8(i64::MIN)];
        for values in [scales, extreme, [Datum::Null, "a".into(), "".into()]] {
            assert!(matches!(built(&values), Column::Encoded(_)));
            assert!(matches!(built(&vec![values; 4].concat()), Column::Coded { .. }));
        }
        let many: Vec<Datum> = (0..2000).map(|row| (row % 257).to_string().into()).collect();
        assert!(matches!(built(&many), Column::Encoded(_)));
    }
}
