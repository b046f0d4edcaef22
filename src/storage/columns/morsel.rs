//! The division of a table into morsels, and what the cache knows of each.

use std::sync::Arc;

use super::TableRead;
use super::budget::Charge;
use crate::catalog::Vnode;
use crate::format::{Bytes, ColumnBatch, Epoch, KeyRange, keys};
use crate::plan::RelationId;

const MAX_MORSELS: u64 = 256;
/// A journal may take this much memory for each row of its morsel. With short keys, it is then full
/// when it has about a tenth of them, and patching costs as much as loading.
const JOURNAL_BYTES_PER_ROW: usize = 4;
/// Reading a journal's key from the snapshot takes about as long as loading this many rows.
const ROWS_PER_PATCH: usize = 8;

/// Divides a table's vnodes into ranges that hold about one batch, or more if the table is large.
#[derive(Clone, Copy)]
pub struct Division {
    table: RelationId,
    vnodes_per_morsel: u32,
    pub count: usize,
    pub rows_per_morsel: usize,
}

/// The rows that a morsel had at one edition.
pub struct Contents {
    pub batches: Vec<Arc<ColumnBatch>>,
    pub changed_at: Epoch,
    pub _charge: Charge,
}

/// Written keys, each with its epoch. A clone takes constant time, so scans do not delay commits.
pub type Journal = imbl::Vector<(Epoch, Bytes)>;

#[derive(Default)]
pub struct Morsel {
    contents: Option<Arc<Contents>>,
    journal: Journal,
    journal_bytes: usize,
    /// The journal has every key that was written after this epoch. It is None until the cache has
    /// heard of a write to the table.
    complete_after: Option<Epoch>,
    /// What scans have spent on patching the contents, in rows.
    patching_cost: usize,
}

impl Division {
    pub fn of(read: &TableRead) -> Self {
        let wanted = (read.rows / ColumnBatch::MAX_ROWS as u64).clamp(1, MAX_MORSELS) as u32;
        let vnodes_per_morsel = read.vnode_count.div_ceil(wanted);
        let count = read.vnode_count.div_ceil(vnodes_per_morsel) as usize;
        let rows_per_morsel = read.rows as usize / count;
        Self { table: read.table, vnodes_per_morsel, count, rows_per_morsel }
    }

    pub fn range(&self, morsel: usize) -> KeyRange {
        let start = |morsel: usize| {
            keys::stored(self.table, Vnode((morsel as u32 * self.vnodes_per_morsel) as u16), &[])
        };
        let is_last = morsel + 1 == self.count;
        let end = if is_last { keys::relation_range(self.table).end } else { start(morsel + 1) };
        KeyRange { start: start(morsel), end }
    }

    pub fn morsel_of(&self, key: &[u8]) -> usize {
        (usize::from(keys::vnode(key).0) / self.vnodes_per_morsel as usize).min(self.count - 1)
    }

    /// The limit on one morsel's journal.
    pub fn journal_bytes(&self) -> usize {
        self.rows_per_morsel * JOURNAL_BYTES_PER_ROW
    }
}

impl Morsel {
    /// Starts the journal, given the table's edition before the first write that it will have.
    pub fn start_journal(&mut self, changed_at: Epoch) {
        self.complete_after = Some(changed_at);
    }

    /// Adds a key to the journal. If that is full, it starts afresh and the contents are dropped.
    pub fn note_write(&mut self, epoch: Epoch, key: &[u8], limit_bytes: usize) {
        if self.complete_after >= Some(epoch) {
            return;
        }
        self.journal.push_back((epoch, Bytes::from_slice(key)));
        self.journal_bytes += entry_bytes(key);
        if self.journal_bytes > limit_bytes {
            let old = std::mem::take(self);
            self.start_journal(epoch);
            crate::threads::drop_later(old);
        }
    }

    /// Whether a scan of this edition can use the contents.
    pub fn serves(&self, changed_at: Epoch) -> bool {
        self.contents.as_ref().is_some_and(|contents| {
            let older = changed_at.min(contents.changed_at);
            contents.changed_at == changed_at || self.complete_after.is_some_and(|it| it <= older)
        })
    }

    /// Returns the contents, if they are exactly the rows of this edition.
    pub fn unpatched(&self, changed_at: Epoch) -> Option<Arc<Contents>> {
        let is_unwritten = self.journal.is_empty() && self.serves(changed_at);
        self.contents.clone().filter(|contents| is_unwritten || contents.changed_at == changed_at)
    }

    /// Returns the contents and the keys to patch them by, or None if the morsel must be loaded. It
    /// is loaded again once its patches have together cost as much as that does.
    pub fn read(&mut self, changed_at: Epoch, rows: usize) -> Option<(Arc<Contents>, Journal)> {
        let contents = self.contents.clone()?;
        if contents.changed_at == changed_at {
            return Some((contents, Journal::new()));
        }
        self.patching_cost += self.journal.len() * ROWS_PER_PATCH;
        if self.serves(changed_at) && self.patching_cost < rows {
            return Some((contents, self.journal.clone()));
        }
        if contents.changed_at < changed_at {
            // The new contents will need the memory.
            crate::threads::drop_later((self.contents.take(), contents));
        }
        None
    }

    /// Keeps the contents, unless it has newer ones.
    pub fn keep(&mut self, contents: Contents) {
        let changed_at = contents.changed_at;
        if self.contents.as_ref().is_some_and(|kept| kept.changed_at >= changed_at) {
            return;
        }
        while let Some((_, key)) = self.journal.front().filter(|(epoch, _)| *epoch <= changed_at) {
            self.journal_bytes -= entry_bytes(key);
            self.journal.pop_front();
        }
        self.complete_after = self.complete_after.map(|after| after.max(changed_at));
        (self.contents, self.patching_cost) = (Some(Arc::new(contents)), 0);
    }
}

fn entry_bytes(key: &[u8]) -> usize {
    size_of::<(Epoch, Bytes)>() + if key.len() > Bytes::new().inline_size() { key.len() } else { 0 }
}
