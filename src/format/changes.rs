//! The encoding in which changes are logged, exchanged between operators and sent to subscribers.
//! It is a sequence of *records*, each of which is some bytes with a signed count.
//!
//! ```text
//! record      copies   length << 1 | is_retraction   bytes
//! stored row  key   value   the key's length            as the bytes of a record
//! ```

use serde::{Deserialize, Serialize};

use super::{damaged, keys};
use crate::error::Result;
use crate::types::row::{put_varint, take_varint};

/// A record's bytes, and the number of copies that it adds. A negative count retracts copies.
pub type CountedRecord<'a> = (&'a [u8], i64);

/// A record's *weight* is its length plus this constant. Weight estimates the memory that the
/// record takes once it is decoded.
pub const RECORD_WEIGHT: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changes(Vec<u8>);

/// A record that holds a stored key and its value. It adds `count` copies of each row in the value.
#[derive(Clone, Copy)]
pub struct StoredChange<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub count: i64,
}

impl Changes {
    #[inline]
    pub fn push(&mut self, (bytes, count): CountedRecord<'_>) {
        self.begin(bytes.len(), count);
        self.0.extend_from_slice(bytes);
    }

    #[inline]
    pub fn push_stored(&mut self, StoredChange { key, value, count }: StoredChange<'_>) {
        self.begin(key.len() + value.len() + size_of::<u32>(), count);
        self.0.extend_from_slice(key);
        self.0.extend_from_slice(value);
        end_stored(key.len(), &mut self.0);
    }

    pub fn append(&mut self, later: &Self) {
        self.0.extend_from_slice(&later.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Result<CountedRecord<'_>>> {
        #[inline]
        fn take<'a>(rest: &mut &'a [u8]) -> Result<CountedRecord<'a>> {
            let (copies, header) = (take_varint(rest)? as i64, take_varint(rest)?);
            let bytes =
                rest.split_off(..(header >> 1) as usize).ok_or_else(|| damaged("change"))?;
            Ok((bytes, if header & 1 == 1 { copies.wrapping_neg() } else { copies }))
        }
        let mut rest = self.as_bytes();
        std::iter::from_fn(move || {
            (!rest.is_empty()).then(|| take(&mut rest).inspect_err(|_| rest = &[]))
        })
    }

    /// Reads records that were made by [`Self::push_stored`] or [`end_stored`].
    #[inline]
    pub fn stored(&self) -> impl Iterator<Item = Result<StoredChange<'_>>> {
        self.records().map(|record| {
            let (bytes, count) = record?;
            let (key, value) = split_stored(bytes).ok_or_else(|| damaged("change"))?;
            Ok(StoredChange { key: keys::checked(key)?, value, count })
        })
    }

    #[inline]
    fn begin(&mut self, length: usize, count: i64) {
        self.0.reserve(length + 8);
        put_varint(count.unsigned_abs(), &mut self.0);
        put_varint((length as u64) << 1 | u64::from(count < 0), &mut self.0);
    }
}

impl From<Vec<u8>> for Changes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

/// Completes the record of a stored row. `record` already holds the key and then the value.
#[inline]
pub fn end_stored(key_bytes: usize, record: &mut Vec<u8>) {
    record.extend_from_slice(&(key_bytes as u32).to_le_bytes());
}

/// Splits the record of a stored row into its key and its value. It returns None if the record is
/// malformed.
#[inline]
pub fn split_stored(record: &[u8]) -> Option<(&[u8], &[u8])> {
    let (both, key_bytes) = record.split_last_chunk()?;
    both.split_at_checked(u32::from_le_bytes(*key_bytes) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_change_without_a_whole_key_is_damaged() {
        let mut changes = Changes::default();
        changes.push((b"abc", 1));
        changes.push_stored(StoredChange { key: b"short", value: b"value", count: 1 });
        let errors: Vec<_> = changes.stored().map(Result::err).collect();
        assert_eq!(errors, [Some(damaged("change")), Some(damaged("key"))]);
    }
}
