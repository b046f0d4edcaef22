//! The cursor behind every scan. It merges sorted sources: a write set, layers and a RocksDB
//! snapshot. Where several have the same key, the newest source wins.

use std::cmp::Ordering;
use std::collections::btree_map;
use std::ops::Range;
use std::sync::Arc;

use rocksdb::{DBRawIterator, ReadOptions};
use self_cell::self_cell;
use smallvec::SmallVec;

use super::database::OwnedSnapshot;
use super::file_run::FileCursor;
use super::{FileRun, Run, store_error};
use crate::error::Result;
use crate::format::{Bytes, KeyRange, WriteRef};

const ENDED: &str = "a source that has ended is dropped";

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

pub type KeyValue<'a> = (&'a [u8], &'a [u8]);

/// Reads the keys and values in a range, and skips deleted keys. It lends them instead of copying
/// them, so a scan copies only what it decodes.
pub struct Cursor<'a> {
    /// The newest source comes first. A source is dropped when it ends, so most scans soon have
    /// only one and nothing to merge.
    sources: SmallVec<[Position<'a>; 2]>,
    direction: Direction,
    /// The index in `sources` of the source that has the current entry.
    winner: usize,
    /// The source with the next key among the others, unless one of them has the winner's key too.
    /// Sources take turns in long stretches, during which only these two need be compared.
    runner_up: Option<usize>,
}

/// A cursor over the net writes of some layers. Unlike a [`Cursor`], it also stops at tombstones.
pub struct WriteCursor(pub(super) Cursor<'static>);

struct Position<'a> {
    source: Source<'a>,
    /// The source's current entry has been returned or hidden, so the source must step next.
    is_taken: bool,
}

pub(super) enum Source<'a> {
    Stored {
        iterator: OwnedIterator,
        has_started: bool,
    },
    File(Box<FileCursor>),
    /// A run. `place` is the index of its current entry, and `rest` has those still to come.
    Run {
        run: Arc<Run>,
        rest: Range<usize>,
        place: usize,
    },
    /// A [`WriteSet`](super::WriteSet).
    Pending {
        rest: btree_map::Range<'a, Bytes, Option<Bytes>>,
        entry: WriteRef<'a>,
    },
}

impl<'a> Cursor<'a> {
    pub(super) fn new(sources: impl Iterator<Item = Source<'a>>, direction: Direction) -> Self {
        let sources = sources.map(|source| Position { source, is_taken: true }).collect();
        Self { sources, direction, winner: 0, runner_up: None }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<KeyValue<'_>>> {
        self.advance()?;
        Ok(self.entry())
    }

    /// The entry at which the cursor stands, or None at the end.
    #[inline]
    pub fn entry(&self) -> Option<KeyValue<'_>> {
        let (key, value) = self.sources.get(self.winner)?.source.entry();
        Some((key, value.expect("a cursor steps over tombstones")))
    }

    /// Moves to the next key that is not deleted. It returns false at the end.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool> {
        loop {
            match self.step()? {
                Some(winner) if winner.is_tombstone() => {}
                winner => return Ok(winner.is_some()),
            }
        }
    }

    /// Moves to the next key, even if its newest write is a tombstone, and returns the source that
    /// has that write.
    #[inline]
    fn step(&mut self) -> Result<Option<&Source<'a>>> {
        if let [only] = &mut self.sources[..] {
            self.winner = 0;
            if std::mem::replace(&mut only.is_taken, true) && !only.source.step(self.direction)? {
                self.sources.clear();
            }
        } else if !self.step_within_stretch()? {
            self.merge()?;
        }
        Ok(self.sources.get(self.winner).map(|position| &position.source))
    }

    /// Moves a forward cursor to the first entry at or after `key`, which must lie beyond the
    /// current entry. It returns false at the end.
    pub fn seek(&mut self, key: &[u8]) -> Result<bool> {
        self.runner_up = None;
        self.move_sources(|position| position.source.seek(key))?;
        self.advance()
    }

    /// Steps the winner if there is a runner-up, and returns true if it has won again.
    #[inline]
    fn step_within_stretch(&mut self) -> Result<bool> {
        let Some(runner_up) = self.runner_up.take() else { return Ok(false) };
        if !self.sources[self.winner].source.step(self.direction)? {
            self.sources.remove(self.winner);
            return Ok(false);
        }
        let [key, rival] = [self.winner, runner_up].map(|place| self.sources[place].source.key());
        let has_won = self.direction.order(key, rival).is_lt();
        self.sources[self.winner].is_taken = has_won;
        self.runner_up = has_won.then_some(runner_up);
        Ok(has_won)
    }

    /// Steps the sources whose entries have been taken, and finds the next key and its winner.
    fn merge(&mut self) -> Result<()> {
        let direction = self.direction;
        self.move_sources(|it| if it.is_taken { it.source.step(direction) } else { Ok(true) })?;
        let (mut first, mut equals) = (None, SmallVec::<[usize; 8]>::new());
        let mut second: Option<(usize, &[u8])> = None;
        for (place, position) in self.sources.iter().enumerate() {
            let key = position.source.key();
            if second.is_some_and(|(_, second)| direction.order(key, second).is_ge()) {
                continue;
            }
            match first.map_or(Ordering::Less, |first| direction.order(key, first)) {
                Ordering::Less => {
                    second = equals.first().copied().zip(first.replace(key));
                    equals.clear();
                    equals.push(place);
                }
                Ordering::Equal => equals.push(place),
                Ordering::Greater => second = Some((place, key)),
            }
        }
        self.winner = equals.first().copied().unwrap_or_default();
        self.runner_up = second.map(|(place, _)| place).filter(|_| equals.len() == 1);
        equals.into_iter().for_each(|place| self.sources[place].is_taken = true);
        Ok(())
    }

    /// Moves each source with `go`, and drops those for which it returns false.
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

impl WriteCursor {
    #[inline]
    pub fn next(&mut self) -> Result<Option<WriteRef<'_>>> {
        Ok(self.0.step()?.map(Source::entry))
    }
}

impl Direction {
    pub(super) fn reversed(self) -> Self {
        if self == Self::Forward { Self::Backward } else { Self::Forward }
    }

    /// Returns `Less` if a cursor in this direction reaches `a` before `b`.
    #[inline]
    pub(super) fn order(self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Forward => a.cmp(b),
            Self::Backward => b.cmp(a),
        }
    }

    #[inline]
    pub(super) fn take<I: DoubleEndedIterator>(self, items: &mut I) -> Option<I::Item> {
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
        options.set_iterate_lower_bound(&range.start[..]);
        options.set_iterate_upper_bound(&range.end[..]);
        let iterator = OwnedIterator::new(snapshot.clone(), |snapshot| snapshot.iterator(options));
        Self::Stored { iterator, has_started: false }
    }

    pub fn file(run: &Arc<FileRun>, range: &KeyRange) -> Option<Self> {
        FileCursor::new(run, range).map(|cursor| Self::File(cursor.into()))
    }

    pub fn run(run: &Arc<Run>, range: &KeyRange) -> Option<Self> {
        let rest = run.places_in(range);
        (!rest.is_empty()).then(|| Self::Run { run: run.clone(), rest, place: 0 })
    }

    /// Moves to the next entry. It returns false at the end, and the source must then be dropped.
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
            Self::File(cursor) => cursor.step(direction),
            Self::Run { rest, place, .. } => {
                Ok(direction.take(rest).map(|it| *place = it).is_some())
            }
            Self::Pending { rest, entry } => {
                let Some((key, value)) = direction.take(rest) else { return Ok(false) };
                *entry = (key, value.as_deref());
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
                Self::File(cursor) => cursor.skip_to(key),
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
    fn entry(&self) -> WriteRef<'_> {
        match self {
            Self::Stored { iterator, .. } => {
                let (key, value) = iterator.borrow_dependent().item().expect(ENDED);
                (key, Some(value))
            }
            Self::File(cursor) => cursor.entry(),
            Self::Run { run, place, .. } => run.entry(*place),
            Self::Pending { entry, .. } => *entry,
        }
    }

    #[inline]
    fn key(&self) -> &[u8] {
        match self {
            Self::Stored { iterator, .. } => iterator.borrow_dependent().key().expect(ENDED),
            _ => self.entry().0,
        }
    }

    #[inline]
    fn is_tombstone(&self) -> bool {
        // RocksDB itself steps over the tombstones of a store.
        !matches!(self, Self::Stored { .. }) && self.entry().1.is_none()
    }
}

#[inline]
pub(super) fn has_entry(raw: &DBRawIterator<'_>) -> Result<bool> {
    if raw.valid() { Ok(true) } else { raw.status().map(|()| false).map_err(store_error) }
}
