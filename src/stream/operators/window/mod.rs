//! Window functions.
//!
//! Only the input is stored, in order. The calls are evaluated over the rows as they were and as
//! they are, and the results that differ are emitted.
//!
//! A rank or a running total can depend on the whole partition. But `lag`, `lead` and a frame of
//! so many ROWS reach only so far. Then a change affects only the rows within reach of it, whose
//! own results need only the rows within reach of them:
//!
//! ```text
//!   . . . | context | affected | change | affected | context | . . .
//! ```
//!
//! Such a segment is evaluated as if it were the partition. Results at its edges come out wrong,
//! but equally wrong before and after, so nothing is emitted for them.
//!
//! A segment and its results lie in spools, so a partition may be larger than memory.

mod segment;

use super::arranged::{Arranged, KeyColumns};
use super::counted_row::CountedRow;
use super::{emit_or_fail, only_input, unless_of_disk};
use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::expr::{
    Body, Env, Expr, ExprKind, FrameBound, FrameExclusion, FrameUnits, Spool, WindowBody,
    WindowCall,
};
use crate::format::prefix_end;
use crate::plan::fragment::WindowPlan;
use crate::stream::state::StateTable;
use crate::stream::{Cause, Change, Operator, Slices, TurnContext};
use crate::types::{DataType, Datum, Row};
use segment::Segment;

const ROWS: &StateTable<CountedRow> = &StateTable::new(0, ());

pub struct WindowOperator {
    plan: WindowPlan,
    /// The rows that each call reads, or None if any call may read the whole partition.
    reaches: Option<Vec<Reach>>,
}

/// The first and the last row that a call reads, counted from the current row.
#[derive(Clone, Copy)]
struct Reach(i64, i64);

/// One call's results for a segment's rows, either before or after the changes.
enum Results<'d> {
    Values(Spool<'d>),
    Failed(Error),
    /// The call failed somewhere in the segment, so each row is evaluated by itself. Only the rows
    /// whose own frames fail then get an error, wherever the segment happens to end.
    RowByRow(Reach),
}

impl Operator for WindowOperator {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        let changes = Arranged::new(only_input(inputs), &KeyColumns::from(&self.plan.rows));
        for mut entries in changes.groups(&changes.entries) {
            let vnode = entries[0].vnode;
            while !entries.is_empty() {
                let disk = context.overflow.spool_file();
                let mut segment = Segment::new(&disk);
                let counts =
                    segment.read_around((&changes, entries), self.margin(), &context.state)?;
                for (entry, &count) in entries.iter().zip(&counts) {
                    let row = CountedRow::remaining(&entry.row, count)?;
                    context.state.set(ROWS, vnode, changes.key(entry), row.as_ref());
                }
                entries = &entries[counts.len()..];
                self.emit_difference(vnode, &segment, context)?;
            }
        }
        Ok(())
    }

    /// If a call reads whole partitions, each slice would evaluate them again. So all slices are
    /// stored first, and each changed partition is evaluated once.
    fn apply_slices(&self, slices: Slices<'_>, context: &mut TurnContext<'_>) -> Result<()> {
        if self.reaches.is_some() {
            return slices.for_each(context, |inputs, context| self.apply(inputs, context));
        }
        slices.for_each(context, |inputs, context| {
            let changes = Arranged::new(only_input(inputs), &KeyColumns::from(&self.plan.rows));
            changes.store(ROWS, &mut context.state)
        })?;
        let (before, mut next) = (context.state.before_piece(), Some(Vec::new()));
        while let Some(from) = next {
            let disk = context.overflow.spool_file();
            let (mut segment, states) = (Segment::new(&disk), [&before, &context.state]);
            let partition =
                segment.read_stored((slices.vnode, &from), &self.plan.rows.partition, states)?;
            if segment.is_changed {
                self.emit_difference(slices.vnode, &segment, context)?;
            }
            next = partition.and_then(|partition| prefix_end(&partition));
        }
        Ok(())
    }

    fn rereads_state(&self) -> bool {
        self.reaches.is_none()
    }
}

impl WindowOperator {
    pub fn new(plan: WindowPlan) -> Self {
        Self { reaches: plan.calls.iter().map(reach).collect(), plan }
    }

    /// Returns how many unchanged rows a segment needs on each side of a change, or None if it
    /// needs the whole partition.
    fn margin(&self) -> Option<usize> {
        let reaches = self.reaches.as_ref()?;
        let first = reaches.iter().map(|reach| reach.0).fold(0, i64::min);
        let last = reaches.iter().map(|reach| reach.1).fold(0, i64::max);
        Some(last.abs_diff(first) as usize)
    }

    fn emit_difference(
        &self,
        vnode: Vnode,
        segment: &Segment<'_>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (env, versions) = (context.env, &segment.versions);
        let results = [self.evaluate(&versions[0], env)?, self.evaluate(&versions[1], env)?];
        let mut firsts = [0, 0];
        for counts in segment.copies() {
            context.state.check_wanted()?;
            let counts = counts?;
            for copy in 0..counts[0].max(counts[1]) {
                let [old, new] = [0, 1].map(|version| {
                    let (rows, at) = (&versions[version], firsts[version] + copy);
                    (copy < counts[version]).then(|| self.values(&results[version], rows, at, env))
                });
                let (old, new) = (old.transpose()?, new.transpose()?);
                if old == new {
                    continue;
                }
                for (version, values, count) in [(0, old, -1), (1, new, 1)] {
                    let Some(values) = values else { continue };
                    let row = versions[version].get(firsts[version])?;
                    let output = values.map(|it| [&row, &it[..]].concat());
                    emit_or_fail(output, Cause::WindowRow(copy, &row), vnode, count, context);
                }
            }
            firsts = [firsts[0] + counts[0], firsts[1] + counts[1]];
        }
        Ok(())
    }

    fn evaluate<'d>(&self, rows: &Spool<'d>, env: &dyn Env) -> Result<Vec<Results<'d>>> {
        let results = |(index, call): (usize, &WindowCall)| {
            Ok(match (unless_of_disk(call.eval(rows, &self.plan.order, env))?, &self.reaches) {
                (Ok(values), _) => Results::Values(values),
                (Err(error), None) => Results::Failed(error),
                (Err(_), Some(reaches)) => Results::RowByRow(reaches[index]),
            })
        };
        self.plan.calls.iter().enumerate().filter(|_| rows.len() > 0).map(results).collect()
    }

    /// Returns the calls' results for one row. The inner error is that of the first call that
    /// fails.
    fn values(
        &self,
        results: &[Results<'_>],
        rows: &Spool<'_>,
        at: usize,
        env: &dyn Env,
    ) -> Result<Result<Row>> {
        let value = |(call, results): (_, &Results<'_>)| match results {
            Results::Values(values) => Ok(values.get(at)?[0].clone()),
            Results::Failed(error) => Err(error.clone()),
            Results::RowByRow(reach) => evaluate_frame(call, *reach, rows, at, env),
        };
        unless_of_disk(self.plan.calls.iter().zip(results).map(value).collect())
    }
}

/// Evaluates an aggregate over the frame of the row `at`, without reading any other row.
fn evaluate_frame(
    call: &WindowCall,
    Reach(first, last): Reach,
    rows: &Spool<'_>,
    at: usize,
    env: &dyn Env,
) -> Result<Datum> {
    let clamp = |offset: i64| (at as i64 + offset).clamp(0, rows.len() as i64) as usize;
    let frame = clamp(first)..clamp(last + 1);
    let offset = |rows: usize| Expr::literal(Datum::Int8(rows as i64), DataType::Int8);
    let mut call = call.clone();
    call.frame.start = FrameBound::Preceding(offset(frame.len()));
    call.frame.end = FrameBound::Following(offset(frame.len()));
    if frame.is_empty() {
        call.filter = Some(Expr::boolean(false));
    }
    let mut framed = Spool::new(None);
    for row in if frame.is_empty() { 0..1 } else { frame } {
        framed.push(rows.get(row)?.iter().cloned())?;
    }
    Ok(call.eval(&framed, &[], env)?.into_values().swap_remove(0))
}

/// `None` if the call may read any row of its partition, or can fail for its arguments alone.
fn reach(call: &WindowCall) -> Option<Reach> {
    let constant = |expr: &Expr| match &expr.kind {
        ExprKind::Literal(value) => {
            value.as_i64().filter(|n| (0..=i64::from(i32::MAX)).contains(n))
        }
        _ => None,
    };
    let distance = || call.args.get(1).map_or(Some(1), constant);
    let edge = |bound: &FrameBound| match bound {
        FrameBound::Preceding(offset) => constant(offset).map(|offset| -offset),
        FrameBound::CurrentRow => Some(0),
        FrameBound::Following(offset) => constant(offset),
        FrameBound::UnboundedPreceding | FrameBound::UnboundedFollowing => None,
    };
    let frame = &call.frame;
    let is_plain = frame.units == FrameUnits::Rows && frame.exclusion == FrameExclusion::NoOthers;
    let framed =
        || if is_plain { Some(Reach(edge(&frame.start)?, edge(&frame.end)?)) } else { None };
    let Body::Window(body) = call.function.body else { return framed() };
    match body {
        WindowBody::Lag => Some(Reach(-distance()?, 0)),
        WindowBody::Lead => Some(Reach(0, distance()?)),
        WindowBody::RowNumber
        | WindowBody::Rank
        | WindowBody::DenseRank
        | WindowBody::PercentRank
        | WindowBody::CumeDist
        | WindowBody::Ntile => None,
        WindowBody::NthValue if distance().is_none_or(|nth| nth == 0) => None,
        WindowBody::FirstValue | WindowBody::LastValue | WindowBody::NthValue => framed(),
    }
}
