//! Reads the catalog, and the records about relations, from a snapshot.

use super::{Direction, StoreSnapshot};
use crate::catalog::{Catalog, CatalogChange};
use crate::error::{Error, Result};
use crate::format::{
    Bytes, Counter, Epoch, RelationRecord, Write, damaged, decode_entry, from_json, keys, to_json,
};
use crate::plan::RelationId;

const ERROR_TAG: u8 = b'e';

impl StoreSnapshot {
    pub fn record<R: RelationRecord>(&self, relation: RelationId) -> Result<Option<R>> {
        self.read(&keys::record(relation, R::TAG), R::decode)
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
