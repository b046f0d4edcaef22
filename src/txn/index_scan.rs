//! Reads rows through an index, and changes to a scan of the relation if they turn out to be many.
//!
//! The index is its own statistic: the reader counts the entries ahead of it, which is far cheaper
//! than fetching their rows. It counts only a bounded multiple of the rows that it has given, so a
//! statement that stops early never pays for the size of the range.

use hashbrown::HashSet;

use super::log::{RowSink, RowSource};
use super::reader::{Locators, fetch, scan_ranges};
use crate::error::Result;
use crate::format::{Bytes, KeyRange, keys};
use crate::plan::RelationId;
use crate::storage::StoreSnapshot;

/// Fetching a row by its locator takes about as long as scanning this many.
pub(super) const ROWS_PER_FETCH: u64 = 10;
/// The entries are first counted after this many rows, and again at four times as many.
const FIRST_COUNT_AT: usize = 256;
const COUNTED_PER_GIVEN: u64 = 32;
/// The locators of the given rows are kept in memory, so the choice is final after this many.
const LAST_COUNT_AT: usize = 16_384;
/// Counting cannot be cancelled, so it stops at this many entries.
const MAX_COUNTED: u64 = 1 << 20;

pub(super) struct IndexScan {
    pub id: RelationId,
    pub index: StoreSnapshot,
    pub ranges: Vec<KeyRange>,
    pub locators: Locators,
    pub store: StoreSnapshot,
    pub relation: RelationId,
    pub row_count: u64,
}

impl IndexScan {
    pub fn rows(self) -> RowSource {
        let mut source = scan_ranges(self.index.clone(), self.ranges.clone());
        let (mut given, mut count_at) = (Vec::new(), Some(FIRST_COUNT_AT));
        let mut skipped: Option<HashSet<Bytes>> = None;
        Box::new(move |take: RowSink| {
            if count_at == Some(given.len()) {
                let is_last = given.len() >= LAST_COUNT_AT;
                count_at = (!is_last).then_some(4 * given.len());
                if self.is_scan_cheaper(given.len() as u64, is_last)? {
                    (count_at, skipped) = (None, Some(given.drain(..).collect()));
                    let all = vec![keys::relation_range(self.relation)];
                    source = scan_ranges(self.store.clone(), all);
                }
            }
            source(&mut |key, value| match &skipped {
                Some(skipped) if skipped.contains(key) => Ok(()),
                Some(_) => take(key, value),
                None => {
                    let locator = self.locators.of_entry(key, value)?;
                    fetch(&self.store, &locator, take)?;
                    given.extend(count_at.map(|_| locator));
                    Ok(())
                }
            })
        })
    }

    fn is_scan_cheaper(&self, given: u64, is_last: bool) -> Result<bool> {
        let enough = given + self.row_count / ROWS_PER_FETCH + 1;
        if is_last && enough > MAX_COUNTED {
            // Most of so large an index is in SST files, whose sizes RocksDB can estimate.
            let wanted: u64 = self.ranges.iter().map(|range| self.index.disk_bytes(range)).sum();
            let all = self.index.disk_bytes(&keys::relation_range(self.id));
            return Ok(wanted * ROWS_PER_FETCH > all);
        }
        Ok((is_last || enough <= given * COUNTED_PER_GIVEN)
            && count(&self.index, &self.ranges, enough)? == enough)
    }
}

/// Counts the entries in the ranges, and gives `most` if there are too many.
pub(super) fn count(store: &StoreSnapshot, ranges: &[KeyRange], most: u64) -> Result<u64> {
    let mut source = scan_ranges(store.clone(), ranges.into());
    for count in 0..most.min(MAX_COUNTED) {
        if !source(&mut |_, _| Ok(()))? {
            return Ok(count);
        }
    }
    Ok(most)
}
