//! A transaction's writes to one relation, as a list that only grows.
//!
//! Each write is a new *version* of its key. A length of the list is therefore a moment in the
//! transaction: a statement reads the versions before the length at which it began, and rolling
//! back cuts the list short. There is no undo log.
//!
//! ```text
//!  0                              first              end
//!  ├─────────── spilled ───────────┼───── recent ─────┤
//! ```
//!
//! The recent versions are in memory. When their share of it runs out, they join the spilled ones.

mod recent;
mod spilled;

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::shelves::Shelves;
use super::spans::Span;
use crate::epoch::{RowStream, TableRows};
use crate::error::{Result, bail};
use crate::plan::RelationId;
use crate::storage::{Bytes, Claim, RowWrite, keys};
use recent::Recent;
use spilled::Spilled;

pub type SharedLog = Rc<RefCell<WriteLog>>;
/// A place in the list.
pub type Version = u32;
/// Takes a stored key and its value.
pub type Take<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<()>;
/// Each call hands over at most one entry, or gives false at the end.
pub type Feed = Box<dyn FnMut(Take) -> Result<bool>>;
/// A row's key in some order, from its stored key and its value.
pub type KeyOf = Rc<dyn Fn(&[u8], &[u8]) -> Result<Vec<u8>>>;

/// What finds a version takes about this much, beside the version itself.
const INDEX_BYTES: usize = 24;

pub struct WriteLog {
    /// What is stored does not count: the relation was emptied before these writes.
    pub replaces_stored: bool,
    spilled: Option<Spilled>,
    /// Shared with the scans that began before a spill replaced it.
    recent: Rc<RefCell<Recent>>,
    /// The version with which `recent` begins.
    first: Version,
    /// No key ends in more than this, so a load in key order never has to look one up.
    greatest_suffix: Bytes,
    memory: Claim,
    shelves: Rc<Shelves>,
}

/// One version of a key.
pub struct Written {
    pub version: Version,
    /// What the store held before the transaction.
    pub old: Option<Bytes>,
    pub new: Option<Bytes>,
}

impl WriteLog {
    pub fn shared(shelves: Rc<Shelves>, replaces_stored: bool) -> SharedLog {
        Rc::new(RefCell::new(Self {
            replaces_stored,
            spilled: None,
            recent: Rc::default(),
            first: 0,
            greatest_suffix: Bytes::new(),
            memory: shelves.claim(),
            shelves,
        }))
    }

    pub fn end(&self) -> Version {
        self.first + self.recent.borrow().end()
    }

    pub fn changes_anything(&self) -> bool {
        self.replaces_stored || self.end() > 0
    }

    /// `older` is the key's newest version so far.
    pub fn push(&mut self, older: Option<Version>, write: RowWrite) -> Result<()> {
        if self.end() == Version::MAX - 1 {
            bail!(ProgramLimitExceeded, "a transaction cannot write more than 2^32-2 rows");
        }
        let fits = self.memory.grow(write.memory_bytes() + INDEX_BYTES);
        if keys::suffix(&write.key) > &*self.greatest_suffix {
            self.greatest_suffix = Bytes::from_slice(keys::suffix(&write.key));
        }
        let recent_older = older.and_then(|older| older.checked_sub(self.first));
        if let (Some(spilled), Some(_), None) = (&mut self.spilled, older, recent_older) {
            spilled.is_continued = true;
        }
        self.recent.borrow_mut().push(recent_older, write);
        if fits { Ok(()) } else { self.spill() }
    }

    fn spill(&mut self) -> Result<()> {
        let spilled = match &mut self.spilled {
            Some(spilled) => spilled,
            none => none.insert(Spilled::new(&self.shelves)?),
        };
        spilled.append(self.recent.borrow().writes(), self.first)?;
        (self.first, self.recent) = (self.end(), Rc::default());
        self.memory.release();
        Ok(())
    }

    pub fn newest(&self, key: &[u8]) -> Result<Option<Written>> {
        self.newest_before(key, Version::MAX)
    }

    pub fn newest_before(&self, key: &[u8], horizon: Version) -> Result<Option<Written>> {
        if keys::suffix(key) > &*self.greatest_suffix {
            return Ok(None);
        }
        let mut recent = self.recent.borrow_mut();
        if let Some(place) = recent.newest_before(key, horizon.saturating_sub(self.first)) {
            let RowWrite { old, new, .. } = &recent.writes()[place as usize];
            let (old, new) = (old.clone(), new.clone());
            return Ok(Some(Written { version: self.first + place, old, new }));
        }
        self.spilled.as_ref().map_or(Ok(None), |spilled| spilled.newest_before(key, horizon))
    }

    /// The rows that the transaction had written at `horizon`.
    pub fn rows(&self, horizon: Version) -> Feed {
        let spilled = self.spilled.as_ref().map(|spilled| spilled.writes_at(horizon));
        self.feed(spilled, 0..horizon.saturating_sub(self.first), horizon)
    }

    /// Those of [`Self::rows`] whose key in `order` is in one of the spans. `order` is an index, or
    /// None for the storage key.
    pub fn rows_within(
        &self,
        (order, spans): (Option<RelationId>, &[Span]),
        key_of: KeyOf,
        horizon: Version,
    ) -> Result<Feed> {
        let places = self.recent.borrow_mut().within(order, spans, &*key_of)?;
        let spilled = self.spilled.as_ref().filter(|_| horizon > 0);
        let spilled = spilled.map(|it| it.writes_within((order, spans), key_of, horizon));
        Ok(self.feed(spilled.transpose()?, places.into_iter(), horizon))
    }

    /// The spilled rows that no recent version replaces, and the recent ones at these places.
    fn feed(
        &self,
        mut spilled: Option<impl Iterator<Item = Result<RowWrite>> + 'static>,
        mut places: impl Iterator<Item = Version> + 'static,
        horizon: Version,
    ) -> Feed {
        let (recent, recent_horizon) = (self.recent.clone(), horizon.saturating_sub(self.first));
        Box::new(move |take| {
            if let Some(RowWrite { key, new, .. }) =
                spilled.as_mut().and_then(Iterator::next).transpose()?
            {
                let is_newest = recent.borrow_mut().newest_before(&key, recent_horizon).is_none();
                new.filter(|_| is_newest).map_or(Ok(()), |value| take(&key, &value))?;
                return Ok(true);
            }
            spilled = None;
            let recent = recent.borrow();
            let row = places.find_map(|place| recent.row_at(place, recent_horizon));
            row.map_or(Ok(false), |(key, value)| take(key, value).map(|()| true))
        })
    }

    /// Forgets the versions from `end` on.
    pub fn cut(&mut self, end: Version) {
        self.recent.borrow_mut().cut(end.saturating_sub(self.first));
        if end == 0 {
            (self.spilled, self.first) = (None, 0);
        } else if let Some(spilled) = self.spilled.as_mut().filter(|_| end < self.first) {
            spilled.cancel(end..self.first);
        }
    }

    /// The net change to each key. It empties the log unless a cursor still reads it.
    pub fn net_changes(log: SharedLog) -> Result<TableRows> {
        if log.borrow().spilled.is_some() {
            log.borrow_mut().spill()?;
        }
        if let Some(spilled) = &log.borrow().spilled {
            let read = spilled.net_writes();
            return Ok(TableRows::Spilled(Arc::new(move || -> RowStream<'static> {
                let changes =
                    read().filter(|write| !write.as_ref().is_ok_and(|it| it.old == it.new));
                Box::new(changes.map(|write| write.map(Cow::Owned)))
            })));
        }
        let recent = log.borrow().recent.clone();
        drop(log);
        Ok(TableRows::Held(Arc::new(Recent::net_changes(recent))))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::catalog::Vnode;
    use crate::storage::Store;

    type Rows = BTreeMap<u8, u8>;

    fn read(mut feed: Feed) -> Rows {
        let mut rows = Rows::new();
        let mut take = |key: &[u8], value: &[u8]| {
            assert_eq!(rows.insert(key[6], value[0]), None);
            Ok(())
        };
        while feed(&mut take).unwrap() {}
        rows
    }

    #[test]
    fn each_length_is_a_moment_to_read_at_or_to_return_to_however_much_has_spilled() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let byte = |byte: u8| Bytes::from_slice(&[byte]);
        let stored = |key: u8| keys::stored(RelationId(1), Vnode(u16::from(key / 3)), &[key]);
        let steps = vec((0..12u8, 0..6u8, any::<Option<u8>>()), 0..40);
        proptest!(ProptestConfig::with_cases(60), |(steps in steps)| {
            let shared = WriteLog::shared(Shelves::new(store.scratch()), false);
            let mut log = shared.borrow_mut();
            let (mut rows, mut moments) = (Rows::new(), vec![(0, Rows::new())]);
            for (kind, key, value) in steps {
                if kind == 0 {
                    log.spill().unwrap();
                } else if kind == 1 {
                    moments.truncate(usize::from(key) + 1);
                    let (end, earlier) = moments.last().unwrap().clone();
                    log.cut(end);
                    rows = earlier;
                } else {
                    let older = log.newest(&stored(key)).unwrap().map(|written| written.version);
                    let write = RowWrite { key: stored(key), old: None, new: value.map(byte) };
                    log.push(older, write).unwrap();
                    rows.remove(&key);
                    rows.extend(value.map(|value| (key, value)));
                    moments.push((log.end(), rows.clone()));
                }
                for (horizon, rows) in &moments {
                    // Not at every step, so that an order is sometimes first made of many versions.
                    if kind == 2 {
                        let span = |from, to: Option<u8>| Span { from: vec![from], to: to.map(|to| vec![to]), vnode: None };
                        let spans = [span(20, Some(100)), span(180, None)];
                        let by_value: KeyOf = Rc::new(|_, value| Ok(value.to_vec()));
                        let mut within = rows.clone();
                        within.retain(|_, value| matches!(*value, 20..100 | 180..));
                        prop_assert_eq!(read(log.rows_within((None, &spans), by_value, *horizon).unwrap()), within);
                    }
                    prop_assert_eq!(&read(log.rows(*horizon)), rows);
                    let found = log.newest_before(&stored(key), *horizon).unwrap().and_then(|it| it.new);
                    prop_assert_eq!(found, rows.get(&key).copied().map(byte));
                }
            }
            drop(log);
            let changes = WriteLog::net_changes(shared).unwrap();
            let changes = changes.iter().map(|it| it.unwrap().into_owned());
            let mut changes: Vec<_> = changes.map(|it| (it.key[6], it.new.unwrap()[0])).collect();
            changes.sort();
            prop_assert_eq!(changes, Vec::from_iter(rows));
        });
    }
}
