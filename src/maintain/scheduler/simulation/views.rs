//! The model of views: their queries, and the versions that steps compute incrementally.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::tables::{ChangeLog, KEYS, Snapshot, Source, Tables, ZSet};
use crate::format::Epoch;
use crate::maintain::scheduler::{Step, Weighed};
use crate::plan::RelationId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Filter,
    /// A filter that reads the clock.
    Window,
    Union,
    Join,
}

impl Operator {
    pub fn arity(self) -> usize {
        match self {
            Self::Filter | Self::Window => 1,
            Self::Union | Self::Join => 2,
        }
    }

    fn evaluate(self, [left, right]: [ZSet; 2], clock: usize) -> ZSet {
        match self {
            Self::Filter => left.filter(|key| key != 2),
            Self::Window => left.filter(|key| key != clock % KEYS),
            Self::Union => left.plus(right),
            Self::Join => left.join(right),
        }
    }
}

#[derive(Clone)]
pub enum Input {
    Table(RelationId),
    View(Rc<Query>),
}

impl Input {
    pub fn id(&self) -> RelationId {
        match self {
            Self::Table(table) => *table,
            Self::View(query) => query.id,
        }
    }
}

/// A view's definition. It holds those of its inputs, so it can be evaluated after a DROP.
pub struct Query {
    pub id: RelationId,
    pub operator: Operator,
    pub inputs: Vec<Input>,
    /// Everything beneath the view that can change it.
    pub sources: Vec<Source>,
}

impl Query {
    pub fn new(id: RelationId, operator: Operator, inputs: Vec<Input>) -> Self {
        let mut sources = Vec::from_iter((operator == Operator::Window).then_some(Source::Clock));
        for input in &inputs {
            match input {
                Input::Table(table) => sources.push(Source::Table(*table)),
                Input::View(query) => sources.extend(&query.sources),
            }
        }
        sources.sort();
        sources.dedup();
        Self { id, operator, inputs, sources }
    }

    /// Computes the rows from the tables alone, which is what every read is compared with.
    pub fn evaluate(&self, snapshot: &Snapshot) -> ZSet {
        let mut rows = [ZSet::default(); 2];
        for (rows, input) in rows.iter_mut().zip(&self.inputs) {
            *rows = match input {
                Input::Table(table) => snapshot.rows(*table),
                Input::View(query) => query.evaluate(snapshot),
            };
        }
        self.operator.evaluate(rows, snapshot.clock)
    }

    /// The views that it scans.
    pub fn upstreams(&self) -> impl Iterator<Item = &Rc<Query>> {
        self.inputs.iter().filter_map(|input| match input {
            Input::Table(_) => None,
            Input::View(query) => Some(query),
        })
    }

    /// Whether it is that view or reads it, directly or not.
    pub fn is_built_on(&self, view: RelationId) -> bool {
        self.id == view || self.upstreams().any(|upstream| upstream.is_built_on(view))
    }
}

/// Tells a job from the earlier ones of a view that has been rebuilt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Build(pub u32);

#[derive(Clone)]
pub struct ModelState {
    pub query: Rc<Query>,
    pub build: Build,
    pub rows: ZSet,
    pub log: ChangeLog,
    pub clock: usize,
    /// The rows of each input that the operator has been given.
    seen: [ZSet; 2],
    /// The keys of each input that the backfill has yet to read.
    ahead: [Range<usize>; 2],
    /// The number of steps that led to this state.
    pub steps: usize,
    /// The bytes that those steps wrote.
    pub bytes: usize,
    /// How many of `bytes` a checkpoint has freed. All versions of a job share the cell.
    pub freed_bytes: Rc<Cell<usize>>,
}

#[derive(Clone)]
pub struct Version(pub Rc<ModelState>);

impl Weighed for Version {
    fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }

    fn dirty_bytes(&self) -> usize {
        self.0.bytes.saturating_sub(self.0.freed_bytes.get())
    }
}

impl ModelState {
    pub fn new(query: Rc<Query>, build: Build) -> Self {
        Self {
            query,
            build,
            rows: ZSet::default(),
            log: ChangeLog::default(),
            clock: 0,
            seen: Default::default(),
            ahead: [0..KEYS, 0..KEYS],
            steps: 0,
            bytes: 0,
            freed_bytes: Rc::default(),
        }
    }

    pub fn keys_ahead(&self) -> usize {
        self.ahead[0].len() + self.ahead[1].len()
    }

    /// Runs a step as far as `end`, and then reads a chunk of up to `chunk_keys` keys.
    pub fn after(
        step: &Step<Snapshot, Version>,
        end: Epoch,
        mut chunk_keys: usize,
        tables: &Tables,
    ) -> Self {
        let mut state = ModelState::clone(&step.version.0);
        let mut changes = [ZSet::default(); 2];
        if step.frontier.is_none() {
            state.ahead = Default::default();
        }
        for (side, input) in step.version.0.query.inputs.iter().enumerate() {
            let (rows, log) = match input {
                Input::Table(table) => (step.snapshot.rows(*table), tables.log(*table)),
                Input::View(query) => {
                    let upstream = step.upstreams.iter().find(|(id, _)| *id == query.id);
                    let (_, Version(upstream)) = upstream.expect("a step has all its upstreams");
                    (upstream.rows, &upstream.log)
                }
            };
            let ahead = &mut state.ahead[side];
            let Some(frontier) = step.frontier else {
                *ahead = 0..rows.0.iter().rposition(|weight| *weight != 0).map_or(0, |key| key + 1);
                continue;
            };
            changes[side] = log.read(frontier, end).filter(|key| !ahead.contains(&key));
            for key in ahead.take(chunk_keys) {
                changes[side].0[key] = rows.0[key];
                chunk_keys -= 1;
            }
        }
        let change = state.apply(changes, tables.at(end).clock);
        // A view has no followers while it backfills, and its chunks may share an epoch.
        if step.version.0.keys_ahead() == 0 && change != ZSet::default() {
            state.log.append(end, change);
        }
        state.steps += 1;
        state
    }

    /// Feeds changes of the inputs to the operator, and returns the change of its output.
    fn apply(&mut self, changes: [ZSet; 2], clock: usize) -> ZSet {
        let (operator, old) = (self.query.operator, self.seen);
        self.seen = [old[0].plus(changes[0]), old[1].plus(changes[1])];
        let change = match operator {
            Operator::Filter | Operator::Union => operator.evaluate(changes, clock),
            Operator::Join => changes[0].join(old[1]).plus(self.seen[0].join(changes[1])),
            Operator::Window => {
                operator.evaluate(self.seen, clock).minus(operator.evaluate(old, self.clock))
            }
        };
        (self.rows, self.clock) = (self.rows.plus(change), clock);
        change
    }
}
