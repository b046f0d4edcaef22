//! Runs an operator against a real store, one piece at a time, without threads.

use super::exchange::Exchange;
use super::failures::Failures;
use super::outlet::{Destination, Outlet, Pipeline};
use super::{OperatorState, Tables, TurnContext};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::expr::ZoneEnv;
use crate::format::keys;
use crate::plan::RelationId;
use crate::plan::fragment::Transform;
use crate::spill::Overflow;
use crate::storage::{Batch, Direction, Run, Store, Writes};
use crate::types::{Row, TimeZone, Timestamp, key, row};

pub struct Bench {
    pub now: Timestamp,
    store: Store,
    tables: Vec<RelationId>,
    /// What lookup joins read.
    upstream: Tables,
    _folder: tempfile::TempDir,
}

pub struct BenchOutcome {
    pub output: Vec<(Row, i64)>,
    /// Each record has an error's cause and its text.
    pub errors: Vec<(Vec<u8>, i64)>,
    pub wake_at: Option<Timestamp>,
}

impl Bench {
    const SLOTS: u32 = 32;

    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 256 << 20).unwrap();
        let tables = (1..=Self::SLOTS).map(RelationId).collect();
        Self { now: Timestamp(0), store, tables, upstream: Tables::default(), _folder: folder }
    }

    /// Moves on to empty tables, which is much quicker than a new store.
    pub fn reset(&mut self) {
        self.tables.iter_mut().for_each(|table| table.0 += Self::SLOTS);
        self.upstream = Tables::default();
    }

    /// Applies changes to a table of one vnode, whose key is its first column.
    pub fn write_table(&mut self, table: RelationId, changes: &[(Row, i64)]) {
        let mut writes = Writes::default();
        for (values, count) in changes {
            let (mut key, mut value) = (Vec::new(), Vec::new());
            key::encode_all(&values[..1], &mut key);
            row::encode(values, &mut value);
            writes.push(&keys::stored(table, Vnode::FIRST, &key), (*count > 0).then_some(&value));
        }
        self.upstream.store =
            self.upstream.store.under(&[Run::sorted(Batch::from(&writes)).into()]);
    }

    /// The fragment's tables are those from `first_slot` on.
    pub fn epoch(
        &mut self,
        first_slot: usize,
        transforms: &[Transform],
        run: impl FnOnce(&mut TurnContext<'_>) -> Result<()>,
    ) -> BenchOutcome {
        let (snapshot, env) = (self.store.snapshot(), &ZoneEnv(TimeZone::utc()));
        let overflow = &Overflow::new(self.store.scratch().clone(), Default::default());
        let forks = &Default::default();
        let exchange = || Exchange { key: &[], vnode_count: 1, combiner: None };
        let mut context = TurnContext {
            state: OperatorState::new(&snapshot, &self.tables[first_slot..], &overflow.control),
            outlet: Outlet::new(
                Pipeline { transforms, applied: 0, forks, outputs: 1 },
                |_, _| Destination::Exchange(exchange()),
                env,
                Failures::new(0, overflow),
                overflow,
            ),
            tables: &self.upstream,
            env,
            now: self.now,
            wake_at: None,
            overflow,
            outcome: &mut super::PieceOutcome::default(),
            log: None,
        };
        run(&mut context).unwrap();
        context.settle().unwrap();
        self.store.write(Batch::from(&context.outcome.writes)).unwrap();

        let mut output = Vec::new();
        for parcel in context.outlet.outputs[0].packer.take() {
            let read = parcel.for_each(overflow, |(mut bytes, count)| {
                row::decode(&mut bytes).map(|row| output.push((row, count)))
            });
            read.unwrap();
        }
        let mut errors = Vec::new();
        if let Some(parcel) = context.outlet.errors.finish().unwrap() {
            let read = parcel.for_each(overflow, |(bytes, count)| {
                errors.push((bytes.to_vec(), count));
                Ok(())
            });
            read.unwrap();
        }
        BenchOutcome { output, errors, wake_at: context.wake_at }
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
