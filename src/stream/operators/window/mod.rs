//! Window functions, apart from the [running](super::running) ones.
//!
//! Only the input is stored, in order. The calls are evaluated over the rows as they were and as
//! they are, and the results that differ are emitted.
//!
//! A call such as `ntile` depends on the whole partition. But `lag`, `lead` and a frame with two
//! offsets reach only so far. Then a change affects only the rows within reach of it, whose own
//! results need only the rows within reach of them:
//!
//! ```text
//!   . . . | context | affected | change | affected | context | . . .
//! ```
//!
//! Such a segment is evaluated as if it were the partition. Results at its edges come out wrong,
//! but equally wrong before and after, so nothing is emitted for them.
//!
//! A segment and its results lie in spools, so a partition may be larger than memory.

mod margin;
mod segment;

use std::ops::Range;

use super::arranged::{Arranged, KeyColumns};
use super::counted_row::CountedRow;
use super::{emit_or_fail, only_input, unless_of_disk};
use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::expr::{
    Body, Env, Expr, FrameBound, FrameUnits, SortKey, Spool, WindowBody, WindowCall,
};
use crate::format::prefix_end;
use crate::plan::fragment::WindowPlan;
use crate::stream::state::StateTable;
use crate::stream::{Cause, Change, Operator, Slices, TurnContext};
use crate::types::{DataType, Datum, Row};
use margin::Margin;
use segment::Segment;

const ROWS: &StateTable<CountedRow> = &StateTable::new(0, ());

pub struct WindowOperator {
    plan: WindowPlan,
    margin: Margin,
}

/// One call's results for a segment's rows, either before or after the changes.
enum Results<'d> {
    Values(Spool<'d>),
    Failed(Error),
    /// The call failed somewhere in the segment, so each row is evaluated by itself. Only the rows
    /// whose own frames fail then get an error, wherever the segment happens to end.
    /// The spool has the [edges](WindowCall::frames) of each row's frame.
    RowByRow(Spool<'d>),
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
                    segment.read_around((&changes, entries), self.margin, &context.state)?;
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
        if !self.margin.is_partition() {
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
        self.margin.is_partition()
    }
}

impl WindowOperator {
    pub fn new(plan: WindowPlan) -> Self {
        Self { margin: Margin::of(&plan), plan }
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
        let order = &self.plan.order;
        let results = |call: &WindowCall| {
            Ok(match unless_of_disk(call.eval(rows, order, env))? {
                Ok(values) => Results::Values(values),
                Err(error) if self.margin.is_partition() => Results::Failed(error),
                Err(_) => Results::RowByRow(call.frames(rows, order, env)?),
            })
        };
        self.plan.calls.iter().filter(|_| rows.len() > 0).map(results).collect()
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
            Results::RowByRow(frames) => match frames.get(at)?[..] {
                [Datum::Int8(start), Datum::Int8(end)] => {
                    evaluate_frame(call, start as usize..end as usize, rows, at, env)
                }
                // The row's frame has no edges, and the row by itself raises that error.
                _ => first_result(call, at..at + 1, (rows, &self.plan.order), env),
            },
        };
        unless_of_disk(self.plan.calls.iter().zip(results).map(value).collect())
    }
}

/// Evaluates a call for the row `at`, without reading any row outside its frame.
fn evaluate_frame(
    call: &WindowCall,
    mut frame: Range<usize>,
    rows: &Spool<'_>,
    at: usize,
    env: &dyn Env,
) -> Result<Datum> {
    let mut call = call.clone();
    if let Body::Window(body) = call.function.body {
        let nth = call.args.get(1).and_then(|nth| nth.as_literal()?.as_i64()).unwrap_or(1);
        let chosen = match body {
            WindowBody::LastValue => frame.next_back(),
            _ => frame.nth(nth as usize - 1),
        };
        return chosen.map_or(Ok(Datum::Null), |row| call.args[0].eval(&rows.get(row)?, env));
    }
    let offset = |rows: usize| Expr::literal(Datum::Int8(rows as i64), DataType::Int8);
    call.frame.units = FrameUnits::Rows;
    call.frame.start = FrameBound::Preceding(offset(frame.len()));
    call.frame.end = FrameBound::Following(offset(frame.len()));
    if frame.is_empty() {
        call.filter = Some(Expr::boolean(false));
    }
    first_result(&call, if frame.is_empty() { at..at + 1 } else { frame }, (rows, &[]), env)
}

/// Evaluates a call over some of the rows as if they were a partition, and returns the first
/// result.
fn first_result(
    call: &WindowCall,
    part: Range<usize>,
    (rows, order): (&Spool<'_>, &[SortKey]),
    env: &dyn Env,
) -> Result<Datum> {
    let mut partition = Spool::new(None);
    for row in part {
        partition.push(rows.get(row)?.iter().cloned())?;
    }
    Ok(call.eval(&partition, order, env)?.into_values().swap_remove(0))
}
