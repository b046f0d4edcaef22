//! Lets a statement read a view by key without waiting, when no change in the view's backlog can
//! affect that key.
//!
//! The view's newest version then has the same rows for the key as the latest epoch would give. So
//! the read is exact, and the job goes on taking its changes in large steps.

use std::sync::Arc;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::state::MaintainerState;
use super::version::Version;
use crate::catalog::Catalog;
use crate::format::{Epoch, Layout, Projection};
use crate::plan::fragment::{ScanHead, key_source};
use crate::plan::{ColumnId, RelationId};
use crate::stream::Routes;
use crate::types::{Datum, Row, Typmod, key};

/// A read looks through at most this much of the log, because it holds the lock meanwhile.
const MAX_SEARCHED_BYTES: usize = 128 << 10;
const MAX_TOUCHED_KEYS: usize = 1 << 14;

/// A view, and the only values of its key's first column that a statement reads.
pub struct KeyedRead {
    pub view: RelationId,
    pub values: Vec<Datum>,
}

/// The values of a view's first key column that occur in the unapplied changes to its table.
pub(super) struct TouchedKeys {
    table: RelationId,
    column: Projection,
    /// The job's frontier when the search of the log began.
    frontier: Epoch,
    searched_through: Epoch,
    hashes: HashSet<u64>,
}

impl TouchedKeys {
    /// Returns None for a job in which a change may reach any key.
    pub fn of(routes: &Routes, catalog: &Catalog) -> Option<Self> {
        let has_precision = |scan: &ScanHead, column: ColumnId| {
            let column = catalog.relation(scan.relation).and_then(|it| it.column(column));
            column.is_some_and(|column| column.typmod != Typmod::NONE)
        };
        let (scan, source) = key_source(routes.iter().map(|it| &it.fragment.plan), has_precision)?;
        catalog.relation(scan.relation)?.as_table()?;
        let column = scan.columns.iter().find(|(column, _)| *column == source)?;
        let column = Projection::new(Layout::Row, std::slice::from_ref(column));
        Some(Self {
            table: scan.relation,
            column,
            frontier: Epoch::default(),
            searched_through: Epoch::default(),
            hashes: HashSet::default(),
        })
    }
}

impl MaintainerState {
    /// Returns the view's newest version, if it has the same rows as the latest epoch would for
    /// these values of its key's first column.
    pub fn untouched_version(
        &mut self,
        view: RelationId,
        values: &[Datum],
    ) -> Option<Arc<Version>> {
        let (latest, (version, frontier)) =
            (self.scheduler.latest(), self.scheduler.version(view)?);
        let slot = self.slots.get_mut(&view).filter(|slot| !slot.job.is_unfinished())?;
        let touched = slot.touched.as_mut().filter(|_| version.error.is_none())?;
        if self.scheduler.valid_through(view) >= Some(latest) {
            return Some(version.clone());
        }
        if touched.frontier != frontier {
            (touched.frontier, touched.searched_through) = (frontier, frontier);
            touched.hashes = HashSet::default();
        }
        let log = self.logs.get(touched.table)?;
        let blocks = || log.recent(touched.searched_through, latest);
        let mut sizes = blocks()?.map(|block| block.as_bytes().len());
        sizes.try_fold(MAX_SEARCHED_BYTES, usize::checked_sub)?;
        if touched.hashes.len() > MAX_TOUCHED_KEYS {
            return None;
        }
        let (mut row, mut encoded) = (Row::new(), Vec::new());
        for change in blocks()?.flat_map(|block| block.stored()) {
            let (change, hashes) = (change.ok()?, &mut touched.hashes);
            let note = |row: &mut Row, _| _ = hashes.insert(hash(&row[0], &mut encoded));
            touched.column.decode_into(change.key, change.value, &mut row, note).ok()?;
        }
        touched.searched_through = latest;
        let is_touched = |value| touched.hashes.contains(&hash(value, &mut encoded));
        (!values.iter().any(is_touched)).then(|| version.clone())
    }
}

/// Values that SQL holds equal have one hash.
fn hash(value: &Datum, encoded: &mut Vec<u8>) -> u64 {
    encoded.clear();
    key::encode_all([value], encoded);
    xxh3_64(encoded)
}
