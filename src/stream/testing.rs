//! Runs an operator against a real store, one epoch at a time, without threads.

use super::{Change, Context, State};
use crate::error::{Error, Result};
use crate::expr::ZoneEnv;
use crate::plan::RelationId;
use crate::storage::{Batch, Direction, Store, keys};
use crate::types::{TimeZone, Timestamp};

pub struct Bench {
    pub now: Timestamp,
    store: Store,
    tables: Vec<RelationId>,
    _folder: tempfile::TempDir,
}

pub struct Outcome {
    pub output: Vec<Change>,
    pub errors: Vec<(Error, i64)>,
    pub wake_at: Option<Timestamp>,
}

impl Bench {
    const SLOTS: u32 = 16;

    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 256 << 20).unwrap();
        let tables = (1..=Self::SLOTS).map(RelationId).collect();
        Self { now: Timestamp(0), store, tables, _folder: folder }
    }

    /// Moves on to empty tables, which is much quicker than a new store.
    pub fn reset(&mut self) {
        self.tables.iter_mut().for_each(|table| table.0 += Self::SLOTS);
    }

    pub fn epoch(&mut self, run: impl FnOnce(&mut Context<'_>) -> Result<()>) -> Outcome {
        let (snapshot, env) = (self.store.snapshot(), ZoneEnv(TimeZone::utc()));
        let mut context = Context::new(State::new(&snapshot, &self.tables), &env, self.now);
        run(&mut context).unwrap();
        let writes: Vec<_> = context.state.into_writes().collect();
        self.store.write(Batch::of(&writes)).unwrap();
        Outcome { output: context.output, errors: context.errors, wake_at: context.wake_at }
    }

    pub fn stored_rows(&self) -> usize {
        let snapshot = self.store.snapshot();
        let count = |table: &RelationId| {
            let mut cursor = snapshot.cursor(&keys::relation_range(*table), Direction::Forward);
            std::iter::from_fn(|| cursor.next().unwrap().map(drop)).count()
        };
        self.tables.iter().map(count).sum()
    }
}
