//! The part of a write log that is in memory. Its version numbers count from its own start.
//!
//! Appending only links a version to the one that it replaces. The hash table by key and the sorted
//! orders are brought up to date lazily, by the reads that need them, so a plain load builds
//! neither.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Span, Version};
use crate::error::Result;
use crate::format::{RowWriteRef, RowWrites};
use crate::plan::RelationId;

const NO_VERSION: Version = Version::MAX;

#[derive(Default)]
pub struct Recent {
    writes: RowWrites,
    links: Vec<Link>,
    /// The newest version of each key among the first `hashed` versions, with the key's short hash.
    by_key: HashTable<(Version, u32)>,
    hashed: Version,
    hasher: RandomState,
    /// The order for each index that has been read. The key None stands for the table's own key.
    orders: BTreeMap<Option<RelationId>, Order>,
}

/// The previous and the next version of the same key. [`NO_VERSION`] means that there is none.
#[derive(Clone, Copy)]
struct Link {
    older: Version,
    newer: Version,
}

/// The first `sorted` versions, sorted by the key that one index gives their rows.
#[derive(Default)]
struct Order {
    entries: BTreeSet<(Vec<u8>, Version)>,
    sorted: Version,
}

impl Recent {
    #[inline]
    pub fn end(&self) -> Version {
        self.writes.len() as Version
    }

    pub fn writes(&self) -> &RowWrites {
        &self.writes
    }

    pub fn write(&self, version: Version) -> RowWriteRef<'_> {
        self.writes.get(version as usize).expect("the version is in memory")
    }

    #[inline]
    pub fn push(&mut self, older: Option<Version>, write: RowWriteRef<'_>) {
        let version = self.end();
        if let Some(older) = older {
            let replaced = std::mem::replace(&mut self.links[older as usize].newer, version);
            assert_eq!(replaced, NO_VERSION, "only a key's newest version can be replaced");
        }
        self.links.push(Link { older: older.unwrap_or(NO_VERSION), newer: NO_VERSION });
        self.writes.push(write);
    }

    fn newest(&mut self, key: &[u8]) -> Option<Version> {
        self.hash_new_versions();
        let hash = self.short_hash(key);
        let is_match = |&(version, other): &_| other == hash && *self.write(version).key == *key;
        self.by_key.find(spread(hash), is_match).map(|(version, _)| *version)
    }

    /// The key's newest version before `horizon`.
    pub fn newest_before(&mut self, key: &[u8], horizon: Version) -> Option<Version> {
        let mut version = self.newest(key)?;
        while version >= horizon {
            version = self.links.get(version as usize)?.older;
        }
        Some(version)
    }

    /// Yields each key that has been written since `horizon`: its newest write before that, if it
    /// has one, and its newest write of all.
    pub fn newest_since(
        &self,
        horizon: Version,
    ) -> impl Iterator<Item = (Option<RowWriteRef<'_>>, RowWriteRef<'_>)> {
        let is_newest = |version: &Version| self.links[*version as usize].newer == NO_VERSION;
        (horizon..self.end()).filter(is_newest).map(move |newest| {
            let mut before = newest;
            while before != NO_VERSION && before >= horizon {
                before = self.links[before as usize].older;
            }
            (self.writes.get(before as usize), self.write(newest))
        })
    }

    /// Returns a version's key and value, unless it is a deletion or was not the key's newest
    /// version at `horizon`.
    pub fn row_at(&self, version: Version, horizon: Version) -> Option<(&[u8], &[u8])> {
        let link = self.links.get(version as usize)?;
        let write = self.write(version);
        let value = write.new.filter(|_| version < horizon && link.newer >= horizon)?;
        Some((write.key, value))
    }

    /// The versions whose sort key in `order` lies in one of the spans. `key_of` computes that key
    /// from a row's stored key and value.
    pub fn within(
        &mut self,
        order: Option<RelationId>,
        spans: &[Span],
        key_of: impl Fn(&[u8], &[u8]) -> Result<Vec<u8>>,
    ) -> Result<Vec<Version>> {
        let order = self.orders.entry(order).or_default();
        while let Some(write) = self.writes.get(order.sorted as usize) {
            if let Some(value) = write.new {
                order.entries.insert((key_of(write.key, value)?, order.sorted));
            }
            order.sorted += 1;
        }
        let found = spans.iter().flat_map(|span| {
            let onwards = order.entries.range((span.from.clone(), 0)..);
            onwards.take_while(|(key, _)| span.to.as_ref().is_none_or(|to| key < to))
        });
        Ok(found.map(|(_, version)| *version).collect())
    }

    /// Removes the versions from `end` on.
    pub fn cut(&mut self, end: Version) {
        for version in (end..self.end()).rev() {
            let older = self.links[version as usize].older;
            if let Some(link) = self.links.get_mut(older as usize) {
                link.newer = NO_VERSION;
            }
            if version < self.hashed {
                self.repoint(version, version, older);
            }
        }
        self.writes.truncate(end as usize);
        self.links.truncate(end as usize);
        self.hashed = self.hashed.min(end);
        self.orders.retain(|_, order| order.sorted <= end);
    }

    /// Returns each key's newest write, unless it changes nothing. The writes stay in the order in
    /// which they were made, so they are read sequentially and related rows tend to be close.
    pub fn net_changes(log: Rc<RefCell<Self>>) -> RowWrites {
        let (mut writes, links) = match Rc::try_unwrap(log).map(RefCell::into_inner) {
            Ok(log) => (log.writes, log.links),
            Err(log) => (log.borrow().writes.clone(), log.borrow().links.clone()),
        };
        let mut newest = links.iter().map(|link| link.newer == NO_VERSION);
        writes.retain(|write| newest.next() == Some(true) && write.old != write.new);
        writes
    }

    fn hash_new_versions(&mut self) {
        for version in self.hashed..self.end() {
            match self.links[version as usize].older {
                NO_VERSION => {
                    let hash = self.short_hash(self.write(version).key);
                    self.by_key.insert_unique(spread(hash), (version, hash), |(_, h)| spread(*h));
                }
                older => self.repoint(version, older, version),
            }
        }
        self.hashed = self.end();
    }

    /// Changes the hash table's entry for the key of `version` from version `from` to version `to`.
    /// If `to` is [`NO_VERSION`], the entry is removed.
    fn repoint(&mut self, version: Version, from: Version, to: Version) {
        let hash = spread(self.short_hash(self.write(version).key));
        let entry = self.by_key.find_entry(hash, |(newest, _)| *newest == from).ok();
        let mut entry = entry.expect("a key's entry points at its newest hashed version");
        match to {
            NO_VERSION => _ = entry.remove(),
            _ => entry.get_mut().0 = to,
        }
    }

    /// This hash is stored in each entry, so that the table can grow without reading the keys.
    fn short_hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }
}

/// Widens a short hash to 64 bits, because `HashTable` takes its bucket from the low bits and its
/// tag from the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
