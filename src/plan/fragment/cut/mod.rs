//! Cuts a plan into fragments.
//!
//! Every stateful node starts a fragment, fed by an exchange on its key; filters and projections
//! are appended to the fragment below them. Each node is asked for just the columns that its
//! parent wants, so nothing else crosses an exchange or is stored.

mod aggregate;
mod band;
mod index;
mod inputs;
mod join;
mod lookup;
mod ordered;
mod recursion;
mod shared;
mod temporal;

use std::collections::{BTreeMap, BTreeSet};

use super::admit::admit_node;
use super::clock::{readings_of, reads_clock};
use super::{
    Distribution, DraftTable, FragmentDraft, FragmentPlan, Head, JobGraph, OperatorPlan, Output,
    ScanHead, Transform,
};
use crate::error::{Error, Result};
use crate::expr::{Expr, SetCall};
use crate::plan::exprs::substitute;
use crate::plan::shared::{SharedPart, ViewPlan};
use crate::plan::{Facts, JoinKind, Plan, Scan, as_column};
use crate::types::{DataType, SortOrder, TimeZone};
pub use index::index;
pub(super) use inputs::Inputs;

/// The view shows the first `shown` columns of its plan, and stores the others only to be sorted by.
pub fn view(view: ViewPlan, shown: usize, facts: &dyn Facts, zone: &TimeZone) -> Result<JobGraph> {
    let ViewPlan { root: plan, shared } = view;
    let mut cutter = Cutter { uncut: shared, ..Cutter::new(facts, zone) };
    let mut keys = plan.unique_keys(facts);
    keys.retain(|key| key.iter().all(|column| *column < shown));
    let all: Vec<_> = (0..plan.width()).collect();
    let mut stream = cutter.cut(plan, &all)?;

    // A view with a unique key is hashed by it, so that a read by that key visits one vnode.
    let hashed_key = stream.hashed_by.clone().filter(|hashed| {
        let columns: BTreeSet<_> = hashed.iter().copied().collect();
        columns.len() == hashed.len()
            && columns.iter().all(|column| *column < shown)
            && keys.iter().any(|key| key.is_subset(&columns))
    });
    let unique_key = hashed_key.clone().or_else(|| Some(keys.first()?.iter().copied().collect()));
    let is_unique = unique_key.is_some();
    let key = unique_key.unwrap_or(all);
    let mut is_hashed = hashed_key.is_some() || cutter.has_one_vnode(&stream);
    let is_one_fragment = matches!(stream.branches[..], [Branch { fork: None, .. }]);
    if !is_one_fragment || (is_unique && !is_hashed) {
        stream = cutter.merge(stream, &key);
        is_hashed = true;
    }
    let key = key.into_iter().map(|column| (column, SortOrder::default())).collect();
    Ok(cutter.finish(&stream, Output::Materialize { key, is_unique, is_hashed }))
}

struct Cutter<'a> {
    facts: &'a dyn Facts,
    zone: &'a TimeZone,
    fragments: Vec<FragmentDraft>,
    /// The backfill phase of the scans that are cut next.
    phase: u32,
    /// The shared plans that no reader has reached yet.
    uncut: BTreeMap<usize, SharedPart>,
    /// The streams of the others, each with the numbers by which readers ask for its columns.
    shared: BTreeMap<usize, (Stream, Vec<usize>)>,
    work_tables: BTreeMap<usize, Stream>,
    forks: Vec<Vec<Transform>>,
}

/// Rows on their way out of fragments that have no output yet.
#[derive(Clone)]
struct Stream {
    /// There is more than one after a UNION ALL.
    branches: Vec<Branch>,
    types: Vec<DataType>,
    /// The columns whose hash is each row's vnode.
    hashed_by: Option<Vec<usize>>,
}

#[derive(Clone, Copy)]
struct Branch {
    fragment: usize,
    /// If the fragment has other readers too, this is the position in [`Cutter::forks`] of this
    /// reader's transforms.
    fork: Option<usize>,
}

impl<'a> Cutter<'a> {
    fn new(facts: &'a dyn Facts, zone: &'a TimeZone) -> Self {
        let (fragments, phase, uncut, shared, work_tables, forks) = Default::default();
        Self { facts, zone, fragments, phase, uncut, shared, work_tables, forks }
    }

    /// Adds the fragments that compute `plan`, and gives a stream of its `wanted` columns, in that
    /// order.
    fn cut(&mut self, plan: Plan, wanted: &[usize]) -> Result<Stream> {
        admit_node(&plan)?;
        if let Some(readings) = readings_of(&plan) {
            return self.clock(readings?, wanted);
        }
        let columns = plan.column_exprs();
        let pick = |exprs: &[Expr]| wanted.iter().map(|&at| exprs[at].clone()).collect::<Vec<_>>();
        match plan {
            // A query never runs the input of a filter that cannot hold, so its errors do not count.
            Plan::Filter { predicate, .. }
                if predicate.as_literal().is_some_and(|value| value.as_bool() != Some(true)) =>
            {
                return Ok(self.values(Vec::new(), pick(&columns).iter().map(|it| it.ty).collect()));
            }
            Plan::Filter { input, predicate } => {
                return self.filter(*input, predicate, pick(&columns));
            }
            Plan::Project { input, exprs } => return self.cut_exprs(*input, pick(&exprs)),
            Plan::Join(mut join)
                if join.kind == JoinKind::Inner
                    && join.condition.as_ref().is_some_and(reads_clock) =>
            {
                let terms = join.condition.take().into_iter().flat_map(Expr::into_conjuncts);
                let (temporal, steady) = terms.partition(reads_clock);
                join.condition = Some(Expr::and(steady));
                return self.filter(Plan::Join(join), Expr::and(temporal), pick(&columns));
            }
            Plan::Values { rows, .. } if rows.iter().flatten().any(reads_clock) => {
                let rows = rows.into_iter().map(|row| Plan::unit().project(row));
                return self.union(rows.collect(), wanted);
            }
            _ => {}
        }
        match plan {
            Plan::Scan(scan) => Ok(self.scan(&scan, wanted)),
            Plan::Values { rows, .. } => {
                let rows = rows.iter().map(|row| pick(row)).collect();
                Ok(self.values(rows, pick(&columns).iter().map(|column| column.ty).collect()))
            }
            Plan::Expand { input, calls, ordinality } => {
                self.expand(*input, calls, ordinality, wanted)
            }
            Plan::Join(join) => self.join(*join, wanted),
            Plan::Aggregate { input, keys, calls } => {
                let stream = self.aggregate(*input, keys, calls)?;
                Ok(self.select(stream, wanted))
            }
            Plan::SetOp { kind, all, left, right } => {
                let stream = self.set_operation(kind, all, *left, *right)?;
                Ok(self.select(stream, wanted))
            }
            Plan::Window { input, partition, order, calls } => {
                self.window(*input, partition, order, calls, wanted)
            }
            Plan::TopN { .. } => self.top_n(plan, false, wanted),
            Plan::Sort { input, .. } => self.cut(*input, wanted),
            Plan::Union(inputs) => self.union(inputs, wanted),
            Plan::Shared(scan) => self.shared_scan(&scan, wanted),
            Plan::Recursive { id, seed, step, distinct, round: Some(round) } => {
                let stream = self.recursion(id, [*seed, *step], distinct, round)?;
                Ok(self.select(stream, wanted))
            }
            Plan::WorkTable { id, .. } => Ok(self.tap(self.work_tables[&id].clone(), wanted)),
            _ => Err(Error::internal("a view's plan is not decorrelated")),
        }
    }

    /// Adds the fragments that compute `plan`, and gives a stream of the values of `exprs` for each
    /// of its rows.
    fn cut_exprs(&mut self, plan: Plan, mut exprs: Vec<Expr>) -> Result<Stream> {
        if let Some(columns) = exprs.iter().map(as_column).collect::<Option<Vec<_>>>() {
            return self.cut(plan, &columns);
        }
        let mut inputs = Inputs::default();
        exprs.iter_mut().for_each(|expr| inputs.add_columns_of(expr));
        let stream = self.cut_exprs(plan, inputs.exprs)?;
        let stream = self.read_clock(stream, &mut exprs)?;
        Ok(self.project(stream, exprs))
    }

    fn scan(&mut self, scan: &Scan, wanted: &[usize]) -> Stream {
        let facts = self.facts.relation(scan.relation);
        // A scan reads its columns once each, in the order in which they are stored.
        let mut read: Vec<_> = wanted.iter().map(|&at| scan.columns[at]).collect();
        read.sort_by_key(|(id, _)| *id);
        read.dedup();
        let place = |id| read.iter().position(|(column, _)| *column == id);

        let missing = |id: u16| facts.missing.get(usize::from(id)).cloned().unwrap_or_default();
        let columns = read.iter().map(|&(id, _)| (id, missing(id.0))).collect();
        let (relation, phase) = (scan.relation, self.phase);
        let head = Head::Scan(ScanHead { relation, columns, phase, is_looked_up: false });
        let tables = vec![ScanHead::positions_table()];
        let hashed_by = facts.key.as_ref().and_then(|key| {
            let place = |&(id, order)| place(id).filter(|_| order == SortOrder::default());
            key.columns.get(..key.hashed_values?)?.iter().map(place).collect()
        });
        let stream = Stream {
            branches: vec![self.add_fragment(head, Distribution::Upstream(scan.relation), tables)],
            types: read.iter().map(|(_, ty)| *ty).collect(),
            hashed_by,
        };
        let places: Vec<_> = wanted.iter().filter_map(|&at| place(scan.columns[at].0)).collect();
        self.select(stream, &places)
    }

    fn values(&mut self, rows: Vec<Vec<Expr>>, types: Vec<DataType>) -> Stream {
        self.operator(OperatorPlan::Values(rows), Vec::new(), Vec::new(), types, None)
    }

    fn filter(&mut self, input: Plan, predicate: Expr, mut output: Vec<Expr>) -> Result<Stream> {
        let mut inputs = Inputs::default();
        let mut terms = predicate.into_conjuncts();
        output.iter_mut().chain(&mut terms).for_each(|expr| inputs.add_columns_of(expr));
        let mut stream = self.cut_exprs(input, inputs.exprs)?;

        let (temporal, steady): (Vec<_>, Vec<_>) = terms.into_iter().partition(reads_clock);
        if !steady.is_empty() {
            self.add_transform(&stream, &Transform::Filter(Expr::and(steady)));
        }
        for mut term in temporal {
            stream = self.read_clock(stream, std::slice::from_mut(&mut term))?;
            self.add_transform(&stream, &Transform::Filter(term));
        }
        Ok(self.project(stream, output))
    }

    fn expand(
        &mut self,
        input: Plan,
        mut calls: Vec<SetCall>,
        ordinality: bool,
        wanted: &[usize],
    ) -> Result<Stream> {
        let mut inputs = Inputs::default();
        let passed = inputs.pass_through(&input, wanted);
        for arg in calls.iter_mut().flat_map(|call| &mut call.args) {
            if reads_clock(arg) { inputs.hoist(arg, None) } else { inputs.add_columns_of(arg) }
        }
        let output = passed.places(&inputs);
        let mut stream = self.cut_exprs(input, inputs.exprs)?;
        stream.types.extend(calls.iter().flat_map(|call| &call.types));
        stream.types.extend(ordinality.then_some(DataType::Int8));
        self.add_transform(&stream, &Transform::Expand { calls, ordinality });
        Ok(self.select(stream, &output))
    }

    /// UNION ALL needs no fragment of its own, because every branch can feed the same port of the
    /// consumer.
    fn union(&mut self, inputs: Vec<Plan>, wanted: &[usize]) -> Result<Stream> {
        let mut union = Stream { branches: Vec::new(), types: Vec::new(), hashed_by: None };
        for input in inputs {
            let stream = self.cut(input, wanted)?;
            union.branches.extend(stream.branches);
            union.types = stream.types;
        }
        Ok(union)
    }

    fn merge(&mut self, stream: Stream, key: &[usize]) -> Stream {
        let (types, hashed_by) = (stream.types.clone(), Some(key.to_vec()));
        self.operator(OperatorPlan::Merge, vec![(stream, key)], Vec::new(), types, hashed_by)
    }

    /// Starts an operator's fragment, and exchanges each port's stream by its key. Without keys the
    /// fragment has a single vnode.
    fn operator(
        &mut self,
        plan: OperatorPlan,
        ports: Vec<(Stream, &[usize])>,
        tables: Vec<DraftTable>,
        types: Vec<DataType>,
        hashed_by: Option<Vec<usize>>,
    ) -> Stream {
        let is_single = ports.iter().all(|(_, key)| key.is_empty());
        let distribution = if is_single { Distribution::Single } else { Distribution::Hash };
        let to = self.add_fragment(Head::Operator(plan), distribution, tables);
        for (port, (stream, key)) in ports.into_iter().enumerate() {
            self.exchange(&stream, to.fragment, port, key);
        }
        Stream { branches: vec![to], types, hashed_by: hashed_by.filter(|_| !is_single) }
    }

    fn exchange(&mut self, stream: &Stream, to: usize, port: usize, key: &[usize]) {
        for &Branch { fragment, fork } in &stream.branches {
            let plan = &mut self.fragments[fragment].plan;
            let transforms = fork.map(|fork| self.forks[fork].clone()).filter(|it| !it.is_empty());
            plan.forks.extend(transforms.map(|transforms| (plan.outputs.len(), transforms)));
            plan.outputs.push(Output::Exchange { to, port, key: key.to_vec() });
        }
    }

    fn add_fragment(
        &mut self,
        head: Head,
        distribution: Distribution,
        tables: Vec<DraftTable>,
    ) -> Branch {
        let (zone, (transforms, outputs, forks, hold)) = (self.zone.clone(), Default::default());
        let plan = FragmentPlan {
            head,
            transforms,
            outputs,
            forks,
            zone,
            hold,
            quotes_failing_rows: true,
        };
        self.fragments.push(FragmentDraft { plan, distribution, tables });
        Branch { fragment: self.fragments.len() - 1, fork: None }
    }

    fn select(&mut self, stream: Stream, columns: &[usize]) -> Stream {
        let exprs = columns.iter().map(|&at| Expr::column(at, stream.types[at])).collect();
        self.project(stream, exprs)
    }

    fn project(&mut self, stream: Stream, exprs: Vec<Expr>) -> Stream {
        if exprs.iter().map(as_column).eq((0..stream.types.len()).map(Some)) {
            return stream;
        }
        let place = |&column: &usize| exprs.iter().position(|expr| as_column(expr) == Some(column));
        let hashed_by = stream.hashed_by.as_ref().and_then(|key| key.iter().map(place).collect());
        let types = exprs.iter().map(|expr| expr.ty).collect();
        self.add_transform(&stream, &Transform::Project(exprs));
        Stream { branches: stream.branches, types, hashed_by }
    }

    fn add_transform(&mut self, stream: &Stream, transform: &Transform) {
        for &Branch { fragment, fork } in &stream.branches {
            let transforms = match fork {
                Some(fork) => &mut self.forks[fork],
                None => &mut self.fragments[fragment].plan.transforms,
            };
            match (transforms.last_mut(), transform) {
                // Merely picking columns is not worth a pass of its own.
                (Some(Transform::Project(picked)), Transform::Project(exprs))
                    if picked.iter().all(|expr| as_column(expr).is_some()) =>
                {
                    *picked = exprs.iter().map(|expr| substitute(expr.clone(), picked)).collect();
                }
                _ => transforms.push(transform.clone()),
            }
        }
    }

    fn has_one_vnode(&self, stream: &Stream) -> bool {
        let [branch] = stream.branches[..] else { return false };
        match self.fragments[branch.fragment].distribution {
            Distribution::Single => true,
            Distribution::Hash => false,
            Distribution::Upstream(id) => {
                self.facts.relation(id).key.is_some_and(|key| key.vnode_count == 1)
            }
        }
    }

    fn finish(mut self, stream: &Stream, output: Output) -> JobGraph {
        self.fragments[stream.branches[0].fragment].plan.outputs.push(output);
        JobGraph { fragments: self.fragments, order: Vec::new() }
    }
}
