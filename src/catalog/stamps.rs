//! The transaction id at which each object last changed, which the system tables show as `xmin`.
//!
//! Only the frontend's catalog keeps stamps, and they are not stored. After a restart every object
//! counts as just changed, so a tool that refreshes by `xmin` reads too much once, and never too
//! little.

use imbl::OrdMap;

use super::{CatalogChange, EntryId};

/// A transaction id, or `None` for a change that the transaction at hand has not committed.
pub type Stamp = Option<u64>;

#[derive(Clone, Debug, Default)]
pub struct Stamps {
    /// The stamp of the objects that have not changed. It is `None` if no stamps are kept.
    initial: Option<u64>,
    /// The stamp that changes get now.
    pub writer: Stamp,
    by_object: OrdMap<u32, Stamp>,
}

impl Stamps {
    pub fn starting_at(initial: Option<u64>) -> Self {
        Self { initial, writer: initial, by_object: OrdMap::new() }
    }

    pub(super) fn note(&mut self, change: &CatalogChange) {
        let Some(oid) = oid_of(change.id()).filter(|_| self.initial.is_some()) else { return };
        match change {
            CatalogChange::Put(_) => self.by_object.insert(oid, self.writer),
            CatalogChange::Delete(_) => self.by_object.remove(&oid),
        };
    }

    pub fn of(&self, oid: u32) -> Stamp {
        self.by_object.get(&oid).copied().unwrap_or(self.initial)
    }
}

/// Objects of all kinds draw their OIDs from one counter.
fn oid_of(entry: EntryId) -> Option<u32> {
    match entry {
        EntryId::Database(id) => Some(id.0),
        EntryId::Role(id) => Some(id.0),
        EntryId::Schema(id) => Some(id.0),
        EntryId::Type(id) => Some(id.0),
        EntryId::Relation(id) => Some(id.0),
        EntryId::Extension(id) => Some(id.0),
        EntryId::Function(id) => Some(id.0),
        _ => None,
    }
}
