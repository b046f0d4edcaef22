//! The cursor behind every scan. It merges sorted sources, of which an earlier one hides a later.

use std::cmp::Ordering;
use std::collections::btree_map;
use std::ops::Range;
use std::sync::Arc;

use rocksdb::{DBRawIterator, ReadOptions};
use self_cell::self_cell;
use smallvec::SmallVec;

use super::snapshot::OwnedSnapshot;
use super::{Bytes, KeyRange, Run, store_error};
use crate::error::Result;

self_cell!(
    pub(super) struct OwnedIterator {
        owner: Arc<OwnedSnapshot>,
        #[covariant]
        dependent: DBRawIterator,
    }
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

type Entry<'a> = (&'a [u8], &'a [u8]);

/// Lends each key and value in a range, so a scan copies only what it decodes.
pub struct Cursor<'a> {
    /// Newest first. One that has ended is dropped, so most scans soon have nothing to merge.
    sources: SmallVec<[Position<'a>; 2]>,
    direction: Direction,
    /// Whether deletions are given, as empty values.
    gives_deletions: bool,
    /// The source of the present entry.
    winner: usize,
}

struct Position<'a> {
    source: Source<'a>,
    /// The cursor is done with the source's present entry.
    is_taken: bool,
}

pub(super) enum Source<'a> {
    Stored { iterator: OwnedIterator, has_started: bool },
    Run { run: Arc<Run>, rest: Range<usize>, place: usize },
    Pending { rest: btree_map::Range<'a, Bytes, Option<Bytes>>, entry: Entry<'a> },
}

impl<'a> Cursor<'a> {
    pub(super) fn new(sources: impl Iterator<Item = Source<'a>>, direction: Direction) -> Self {
        let sources = sources.map(|source| Position { source, is_taken: true }).collect();
        Self { sources, direction, gives_deletions: false, winner: 0 }
    }

    pub(super) fn with_deletions(self) -> Self {
        Self { gives_deletions: true, ..self }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        self.advance()?;
        Ok(self.entry())
    }

    /// The entry that the last move has come to. None at the end.
    #[inline]
    pub(super) fn entry(&self) -> Option<Entry<'_>> {
        self.sources.get(self.winner)?.source.entry()
    }

    /// Moves to the next entry, and gives false at the end.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool> {
        loop {
            if let [only] = &mut self.sources[..] {
                self.winner = 0;
                if std::mem::replace(&mut only.is_taken, true)
                    && !only.source.step(self.direction)?
                {
                    self.sources.clear();
                }
            } else {
                self.merge()?;
            }
            match self.sources.get(self.winner) {
                None => return Ok(false),
                Some(winner) if self.gives_deletions || !winner.source.is_deletion() => {
                    return Ok(true);
                }
                Some(_) => {}
            }
        }
    }

    /// Moves a forward cursor to the first entry from `key` on, which is beyond the present one.
    pub(super) fn seek(&mut self, key: &[u8]) -> Result<bool> {
        self.move_sources(|position| position.source.seek(key))?;
        self.advance()
    }

    fn merge(&mut self) -> Result<()> {
        let direction = self.direction;
        self.move_sources(|it| if it.is_taken { it.source.step(direction) } else { Ok(true) })?;
        let (mut first, mut equals) = (None, SmallVec::<[usize; 8]>::new());
        for (place, position) in self.sources.iter().enumerate() {
            let key = position.source.key();
            match first.map_or(Ordering::Less, |first| direction.order(key, first)) {
                Ordering::Less => {
                    first = Some(key);
                    equals.clear();
                    equals.push(place);
                }
                Ordering::Equal => equals.push(place),
                Ordering::Greater => {}
            }
        }
        self.winner = equals.first().copied().unwrap_or_default();
        equals.into_iter().for_each(|place| self.sources[place].is_taken = true);
        Ok(())
    }

    /// Drops the sources for which `go` gives false.
    #[inline]
    fn move_sources(&mut self, go: impl Fn(&mut Position<'a>) -> Result<bool>) -> Result<()> {
        let mut place = 0;
        while let Some(position) = self.sources.get_mut(place) {
            if go(position)? {
                position.is_taken = false;
                place += 1;
            } else {
                self.sources.remove(place);
            }
        }
        Ok(())
    }
}

impl Direction {
    /// `Less` if a cursor comes to `a` first.
    #[inline]
    fn order(self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Forward => a.cmp(b),
            Self::Backward => b.cmp(a),
        }
    }

    #[inline]
    fn take<I: DoubleEndedIterator>(self, items: &mut I) -> Option<I::Item> {
        match self {
            Self::Forward => items.next(),
            Self::Backward => items.next_back(),
        }
    }
}

impl Source<'_> {
    pub fn stored(snapshot: &Arc<OwnedSnapshot>, range: &KeyRange) -> Self {
        // The bounds also keep RocksDB from crossing tombstones beyond the range.
        let mut options = ReadOptions::default();
        options.set_iterate_lower_bound(range.start.as_slice());
        options.set_iterate_upper_bound(range.end.as_slice());
        let iterator = OwnedIterator::new(snapshot.clone(), |snapshot| snapshot.iterator(options));
        Self::Stored { iterator, has_started: false }
    }

    pub fn run(run: &Arc<Run>, range: &KeyRange) -> Option<Self> {
        let rest = run.places_in(range);
        (!rest.is_empty()).then(|| Self::Run { run: run.clone(), rest, place: 0 })
    }

    /// False at the end, after which the source is not used again.
    #[inline]
    fn step(&mut self, direction: Direction) -> Result<bool> {
        match self {
            Self::Stored { iterator, has_started } => iterator.with_dependent_mut(|_, raw| {
                match (std::mem::replace(has_started, true), direction) {
                    (false, Direction::Forward) => raw.seek_to_first(),
                    (false, Direction::Backward) => raw.seek_to_last(),
                    (true, Direction::Forward) => raw.next(),
                    (true, Direction::Backward) => raw.prev(),
                }
                has_entry(raw)
            }),
            Self::Run { rest, place, .. } => {
                Ok(direction.take(rest).map(|it| *place = it).is_some())
            }
            Self::Pending { rest, entry } => {
                let Some((key, value)) = direction.take(rest) else { return Ok(false) };
                *entry = (key, value.as_deref().unwrap_or_default());
                Ok(true)
            }
        }
    }

    fn seek(&mut self, key: &[u8]) -> Result<bool> {
        while self.key() < key {
            match self {
                Self::Stored { iterator, .. } => {
                    return iterator.with_dependent_mut(|_, raw| {
                        raw.seek(key);
                        has_entry(raw)
                    });
                }
                Self::Run { run, rest, .. } => rest.start = run.first_from(key),
                Self::Pending { .. } => {}
            }
            if !self.step(Direction::Forward)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    fn entry(&self) -> Option<Entry<'_>> {
        match self {
            Self::Stored { iterator, .. } => iterator.borrow_dependent().item(),
            Self::Run { run, place, .. } => run.entry(*place),
            Self::Pending { entry, .. } => Some(*entry),
        }
    }

    #[inline]
    fn key(&self) -> &[u8] {
        match self {
            Self::Stored { iterator, .. } => iterator.borrow_dependent().key().unwrap_or_default(),
            _ => self.entry().unwrap_or_default().0,
        }
    }

    #[inline]
    fn is_deletion(&self) -> bool {
        match self {
            Self::Stored { iterator, .. } => {
                iterator.borrow_owner().is_spill()
                    && iterator.borrow_dependent().value().is_none_or(<[u8]>::is_empty)
            }
            _ => self.entry().is_none_or(|(_, value)| value.is_empty()),
        }
    }
}

#[inline]
fn has_entry(raw: &DBRawIterator<'_>) -> Result<bool> {
    if raw.valid() { Ok(true) } else { raw.status().map(|()| false).map_err(store_error) }
}
