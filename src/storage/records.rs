//! What is stored besides rows: the catalog, and a few small records about each relation.

use super::{Bytes, Direction, Epoch, StoreSnapshot, Write, damaged, keys};
use crate::catalog::{Catalog, CatalogChange, Entry};
use crate::error::{Error, Result};
use crate::plan::RelationId;

const ERROR_TAG: u8 = b'e';

/// Two numbers kept with a relation, and dropped with it.
pub trait Record: Sized {
    const TAG: u8;

    fn to_pair(&self) -> (i64, i64);

    fn from_pair(first: i64, second: i64) -> Self;

    fn write(&self, relation: RelationId) -> Write {
        let (first, second) = self.to_pair();
        let value = [first.to_be_bytes(), second.to_be_bytes()];
        (keys::record(relation, Self::TAG), Some(Bytes::from_slice(value.as_flattened())))
    }
}

/// A relation's exact size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub rows: i64,
    /// Rows on which a view's query fails.
    pub errors: i64,
}

/// How far one scan of a backfill is, kept with its table of positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanTally {
    pub done: i64,
    pub ahead: i64,
}

/// A sequence's state, or a table's last row id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    pub last: i64,
    pub is_called: bool,
}

/// The last epoch that has been trimmed from a table's change log.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trimmed(pub Epoch);

impl Record for Trimmed {
    const TAG: u8 = b't';

    fn to_pair(&self) -> (i64, i64) {
        (self.0.0 as i64, 0)
    }

    fn from_pair(epoch: i64, _: i64) -> Self {
        Self(Epoch(epoch as u64))
    }
}

impl Record for Tally {
    const TAG: u8 = b'n';

    fn to_pair(&self) -> (i64, i64) {
        (self.rows, self.errors)
    }

    fn from_pair(rows: i64, errors: i64) -> Self {
        Self { rows, errors }
    }
}

impl Record for ScanTally {
    const TAG: u8 = b's';

    fn to_pair(&self) -> (i64, i64) {
        (self.done, self.ahead)
    }

    fn from_pair(done: i64, ahead: i64) -> Self {
        Self { done, ahead }
    }
}

impl Record for Counter {
    const TAG: u8 = b'c';

    fn to_pair(&self) -> (i64, i64) {
        (self.last, self.is_called.into())
    }

    fn from_pair(last: i64, is_called: i64) -> Self {
        Self { last, is_called: is_called != 0 }
    }
}

impl std::ops::AddAssign for ScanTally {
    fn add_assign(&mut self, other: Self) {
        self.done += other.done;
        self.ahead += other.ahead;
    }
}

impl StoreSnapshot {
    pub fn record<R: Record>(&self, relation: RelationId) -> Result<Option<R>> {
        self.read(&keys::record(relation, R::TAG), |value| match value.as_chunks() {
            ([first, second], []) => {
                Ok(R::from_pair(i64::from_be_bytes(*first), i64::from_be_bytes(*second)))
            }
            _ => Err(damaged("record")),
        })
    }

    pub fn counter(&self, relation: RelationId) -> Result<Option<Counter>> {
        self.record(relation)
    }

    pub fn first_error(&self, view: RelationId) -> Result<Option<Error>> {
        let range = keys::records(view, ERROR_TAG);
        let mut cursor = self.cursor(&range, Direction::Forward);
        let Some((key, _)) = cursor.next()? else { return Ok(None) };
        serde_json::from_slice(&key[range.start.len()..]).map_err(|_| damaged("error"))
    }

    /// The write that makes `view` hold `error` another `count` times.
    pub fn count_error(&self, view: RelationId, error: &Error, count: i64) -> Result<Write> {
        let mut key = keys::record(view, ERROR_TAG);
        key.extend_from_slice(&to_json(error)?);
        let held = self.read(&key, |value| value.try_into().map_err(|_| damaged("error")))?;
        let count = count + held.map_or(0, i64::from_be_bytes);
        Ok((key, (count != 0).then(|| Bytes::from_slice(&count.to_be_bytes()))))
    }

    /// The epoch that wrote this snapshot of the table store.
    pub fn last_epoch(&self) -> Result<Epoch> {
        Ok(self.read(&keys::last_epoch(), from_json)?.unwrap_or_default())
    }

    pub fn catalog(&self) -> Result<Catalog> {
        let mut catalog = Catalog::default();
        let mut cursor = self.cursor(&keys::catalog_range(), Direction::Forward);
        while let Some((_, value)) = cursor.next()? {
            catalog.apply(&CatalogChange::Put(decode_entry(value)?));
        }
        Ok(catalog)
    }
}

pub(super) fn decode_entry(value: &[u8]) -> Result<Entry> {
    let mut json = serde_json::Deserializer::from_slice(value);
    // The parser has already bounded how deeply an expression nests.
    json.disable_recursion_limit();
    serde::Deserialize::deserialize(&mut json)
        .map_err(|error| damaged(format_args!("catalog entry ({error})")))
}

pub fn catalog_write(change: &CatalogChange) -> Result<Write> {
    let value = match change {
        CatalogChange::Put(entry) => Some(to_json(entry)?.into()),
        CatalogChange::Delete(_) => None,
    };
    Ok((keys::catalog_entry(change.id()), value))
}

pub fn epoch_write(epoch: Epoch) -> Write {
    (keys::last_epoch(), Some(Bytes::from_slice(itoa::Buffer::new().format(epoch.0).as_bytes())))
}

pub(super) fn json_write(key: Bytes, value: &impl serde::Serialize) -> Result<Write> {
    Ok((key, Some(to_json(value)?.into())))
}

pub(super) fn from_json<T: serde::de::DeserializeOwned>(value: &[u8]) -> Result<T> {
    serde_json::from_slice(value).map_err(|error| damaged(format_args!("record ({error})")))
}

fn to_json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::internal(format!("cannot encode: {error}")))
}
