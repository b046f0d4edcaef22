//! The model of the table store: tables, their change logs and the clock, with their whole history.

use std::time::Instant;

use crate::format::Epoch;
use crate::plan::RelationId;

pub const TABLES: [RelationId; 3] = [RelationId(0), RelationId(1), RelationId(2)];
pub const KEYS: usize = 6;

/// A weight for each key. It stands for rows and for changes to them alike.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ZSet(pub [i64; KEYS]);

impl ZSet {
    /// This is spelled out because `std::array::from_fn` is slow in a debug build.
    pub fn from_fn(mut weight: impl FnMut(usize) -> i64) -> Self {
        Self([weight(0), weight(1), weight(2), weight(3), weight(4), weight(5)])
    }

    pub fn plus(self, other: Self) -> Self {
        Self::from_fn(|key| self.0[key].wrapping_add(other.0[key]))
    }

    pub fn minus(self, other: Self) -> Self {
        Self::from_fn(|key| self.0[key].wrapping_sub(other.0[key]))
    }

    /// Joins of joins can overflow, and wrapping keeps the laws that a delta join relies on.
    pub fn join(self, other: Self) -> Self {
        Self::from_fn(|key| self.0[key].wrapping_mul(other.0[key]))
    }

    pub fn filter(self, keeps: impl Fn(usize) -> bool) -> Self {
        Self::from_fn(|key| if keeps(key) { self.0[key] } else { 0 })
    }
}

#[derive(Clone, Default)]
pub struct ChangeLog {
    entries: Vec<(Epoch, ZSet)>,
    trimmed_through: Epoch,
}

impl ChangeLog {
    pub fn append(&mut self, epoch: Epoch, change: ZSet) {
        assert!(self.last_epoch() < Some(epoch), "epoch {epoch} is logged out of order");
        self.entries.push((epoch, change));
    }

    /// The sum of the entries after `frontier`, up to and including `target`.
    pub fn read(&self, frontier: Epoch, target: Epoch) -> ZSet {
        assert!(self.trimmed_through <= frontier, "the log after epoch {frontier} was trimmed");
        let entries = self.entries.iter().rev().take_while(|(epoch, _)| frontier < *epoch);
        let entries = entries.filter(|(epoch, _)| *epoch <= target);
        entries.fold(ZSet::default(), |sum, (_, change)| sum.plus(*change))
    }

    pub fn trim(&mut self, through: Epoch) {
        self.trimmed_through = self.trimmed_through.max(through);
        self.entries.retain(|(epoch, _)| through < *epoch);
    }

    pub fn last_epoch(&self) -> Option<Epoch> {
        self.entries.last().map(|(epoch, _)| *epoch)
    }
}

/// Something whose changes reach a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Table(RelationId),
    Clock,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub epoch: Epoch,
    rows: [ZSet; TABLES.len()],
    /// The number of ticks so far.
    pub clock: usize,
}

impl Snapshot {
    pub fn rows(&self, table: RelationId) -> ZSet {
        self.rows[table.0 as usize]
    }
}

/// Only durable epochs reach the scheduler, so all of this survives a crash.
pub struct Tables {
    history: Vec<(Snapshot, Instant)>,
    logs: [ChangeLog; TABLES.len()],
    /// The epochs that changed each table, and then those of the ticks. Only the checks read them.
    changes: [Vec<Epoch>; TABLES.len() + 1],
}

impl Tables {
    pub fn new(now: Instant) -> Self {
        let history = vec![(Snapshot::default(), now)];
        Self { history, logs: Default::default(), changes: Default::default() }
    }

    pub fn latest(&self) -> Snapshot {
        self.history[self.history.len() - 1].0
    }

    pub fn at(&self, epoch: Epoch) -> &Snapshot {
        &self.history[epoch.0 as usize].0
    }

    pub fn committed_at(&self, epoch: Epoch) -> Instant {
        self.history[epoch.0 as usize].1
    }

    pub fn log(&self, table: RelationId) -> &ChangeLog {
        &self.logs[table.0 as usize]
    }

    pub fn trim(&mut self, table: RelationId, through: Epoch) {
        self.logs[table.0 as usize].trim(through);
    }

    pub fn commit(&mut self, writes: &[(RelationId, ZSet)], now: Instant) {
        let mut snapshot = self.latest();
        snapshot.epoch = snapshot.epoch.next();
        for (table, change) in writes {
            let table = table.0 as usize;
            snapshot.rows[table] = snapshot.rows[table].plus(*change);
            self.logs[table].append(snapshot.epoch, *change);
            self.changes[table].push(snapshot.epoch);
        }
        self.history.push((snapshot, now));
    }

    pub fn tick(&mut self, now: Instant) {
        let old = self.latest();
        let snapshot = Snapshot { epoch: old.epoch.next(), clock: old.clock + 1, ..old };
        self.changes[TABLES.len()].push(snapshot.epoch);
        self.history.push((snapshot, now));
    }

    /// The first epoch after `frontier` that changed any of the sources.
    pub fn first_change(&self, sources: &[Source], frontier: Epoch) -> Option<Epoch> {
        let first = |source: &Source| {
            let epochs = match source {
                Source::Table(table) => &self.changes[table.0 as usize],
                Source::Clock => &self.changes[TABLES.len()],
            };
            epochs.get(epochs.partition_point(|epoch| *epoch <= frontier)).copied()
        };
        sources.iter().filter_map(first).min()
    }
}
