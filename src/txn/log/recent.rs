//! The part of a log that is in memory. Its versions count from its own start.
//!
//! Appending only links a version to the one that it replaces. The means to find versions, by key
//! or in some order, catch up with the list when they are asked.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Span, Version};
use crate::error::Result;
use crate::plan::RelationId;
use crate::storage::RowWrite;

const NO_VERSION: Version = Version::MAX;

#[derive(Default)]
pub struct Recent {
    writes: Vec<RowWrite>,
    links: Vec<Link>,
    /// The newest version of each key among the first `hashed`, with the key's short hash.
    by_key: HashTable<(Version, u32)>,
    hashed: Version,
    hasher: RandomState,
    /// By index, or `None` for the storage key.
    orders: BTreeMap<Option<RelationId>, Order>,
}

#[derive(Clone, Copy)]
struct Link {
    older: Version,
    newer: Version,
}

/// The first `sorted` versions, by some key of their rows.
#[derive(Default)]
struct Order {
    entries: BTreeSet<(Vec<u8>, Version)>,
    sorted: Version,
}

impl Recent {
    pub fn end(&self) -> Version {
        self.writes.len() as Version
    }

    pub fn writes(&self) -> &[RowWrite] {
        &self.writes
    }

    fn write(&self, version: Version) -> &RowWrite {
        &self.writes[version as usize]
    }

    pub fn push(&mut self, older: Option<Version>, write: RowWrite) {
        let version = self.end();
        if let Some(older) = older {
            self.links[older as usize].newer = version;
        }
        // Pages that are never touched cost nothing, while each copy of a long list touches many.
        if self.writes.len() == self.writes.capacity() {
            self.writes.reserve(self.writes.len() * 7);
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

    /// The key and value of a version, if that was a row of the relation at `horizon`.
    pub fn row_at(&self, version: Version, horizon: Version) -> Option<(&[u8], &[u8])> {
        let link = self.links.get(version as usize)?;
        let write = self.write(version);
        let value = write.new.as_ref().filter(|_| version < horizon && link.newer >= horizon)?;
        Some((&write.key, value))
    }

    /// The versions whose key in `order` is in one of the spans. `key_of` takes a row's stored key
    /// and value.
    pub fn within(
        &mut self,
        order: Option<RelationId>,
        spans: &[Span],
        key_of: impl Fn(&[u8], &[u8]) -> Result<Vec<u8>>,
    ) -> Result<Vec<Version>> {
        let order = self.orders.entry(order).or_default();
        while let Some(write) = self.writes.get(order.sorted as usize) {
            if let Some(value) = &write.new {
                order.entries.insert((key_of(&write.key, value)?, order.sorted));
            }
            order.sorted += 1;
        }
        let found = spans.iter().flat_map(|span| {
            let onwards = order.entries.range((span.from.clone(), 0)..);
            onwards.take_while(|(key, _)| span.to.as_ref().is_none_or(|to| key < to))
        });
        Ok(found.map(|(_, version)| *version).collect())
    }

    /// Forgets the versions from `end` on.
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

    /// In the order of writing, in which they lie in memory and related rows tend to be close.
    pub fn net_changes(log: Rc<RefCell<Self>>) -> Vec<RowWrite> {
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
                    let hash = self.short_hash(&self.write(version).key);
                    self.by_key.insert_unique(spread(hash), (version, hash), |(_, h)| spread(*h));
                }
                older => self.repoint(version, older, version),
            }
        }
        self.hashed = self.end();
    }

    /// Makes the entry for the key of `version`, which now points at `from`, point at `to`.
    fn repoint(&mut self, version: Version, from: Version, to: Version) {
        let hash = spread(self.short_hash(&self.write(version).key));
        if let Ok(mut entry) = self.by_key.find_entry(hash, |(newest, _)| *newest == from) {
            match to {
                NO_VERSION => _ = entry.remove(),
                _ => entry.get_mut().0 = to,
            }
        }
    }

    /// Kept beside each entry, so that growing the table need not visit the keys.
    fn short_hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }
}

/// The table takes its buckets from the low bits and its tags from the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
