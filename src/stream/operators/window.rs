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

use super::arranged::{Arranged, Entry, Layout, RowWriter, pop_count};
use super::{check_unfolded, emit_or_fail, only_input, unless_of_disk};
use crate::catalog::Vnode;
use crate::error::{Error, Result};
use crate::expr::{Env, Expr, ExprKind, FrameBound, FrameExclusion, FrameUnits, Spool, WindowCall};
use crate::plan::fragment::WindowPlan;
use crate::storage::{Direction, SpoolFile, prefix_end};
use crate::stream::{Change, Context, Operator, State};
use crate::types::{DataType, Datum, Row};

const ROWS: usize = 0;

pub struct Window {
    plan: WindowPlan,
    /// What each call reads, if every one of them is bounded.
    reaches: Option<Vec<Reach>>,
}

/// The first and the last row that a call reads, counted from the current row.
#[derive(Clone, Copy)]
struct Reach(i64, i64);

struct Segment<'d> {
    /// Its rows before and after the changes, each copy by itself.
    versions: [Spool<'d>; 2],
    /// For each distinct row, its copies in the one and then in the other.
    copies: Spool<'d>,
}

/// What one call gives for the rows of one version.
enum Results<'d> {
    Values(Spool<'d>),
    Failed(Error),
    /// An error must stay with the rows whose frames cause it, wherever a segment ends.
    RowByRow(Reach),
}

impl Operator for Window {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut Context<'_>) -> Result<()> {
        let changes = Arranged::new(only_input(inputs), &Layout::from(&self.plan.rows));
        let mut writer = RowWriter::new(ROWS);
        for mut entries in changes.groups(&changes.entries) {
            let vnode = entries[0].vnode;
            while !entries.is_empty() {
                let disk = context.overflow.spool_file();
                let mut segment = Segment::new(&disk);
                let counts = self.read_segment(&changes, entries, &mut segment, &context.state)?;
                for (entry, &count) in entries.iter().zip(&counts) {
                    writer.write(
                        &mut context.state,
                        vnode,
                        changes.key(entry),
                        &entry.row,
                        &[count],
                    );
                }
                entries = &entries[counts.len()..];
                self.emit_difference(vnode, &segment, context)?;
            }
        }
        Ok(())
    }

    fn rereads_state(&self) -> bool {
        self.reaches.is_none()
    }
}

impl Window {
    pub fn new(plan: WindowPlan) -> Self {
        Self { reaches: plan.calls.iter().map(reach).collect(), plan }
    }

    /// How many unchanged rows a segment needs on each side of a change.
    fn margin(&self) -> usize {
        let Some(reaches) = &self.reaches else { return usize::MAX };
        let first = reaches.iter().map(|reach| reach.0).fold(0, i64::min);
        let last = reaches.iter().map(|reach| reach.1).fold(0, i64::max);
        last.abs_diff(first) as usize
    }

    /// Reads the segment around the first of a partition's changes, and gives the new count of each
    /// change that falls in it.
    fn read_segment(
        &self,
        changes: &Arranged,
        entries: &[Entry],
        segment: &mut Segment<'_>,
        state: &State<'_>,
    ) -> Result<Vec<i64>> {
        let (vnode, margin) = (entries[0].vnode, self.margin());
        let partition = changes.group_key(&entries[0]);

        let mut start = partition;
        if self.reaches.is_some() {
            start = changes.key(&entries[0]);
            let before = state.scan(ROWS, vnode, partition, Some(start), Direction::Backward);
            let mut backwards = segment.copies.sibling();
            before.take(margin).try_for_each(|entry| backwards.push(entry?.1))?;
            for at in (0..backwards.len()).rev() {
                let mut row = backwards.get(at)?.to_vec();
                let count = pop_count(&mut row)?;
                segment.push(&row, [count; 2])?;
            }
        }

        let end = prefix_end(partition);
        let mut stored = state.scan(ROWS, vnode, start, end.as_deref(), Direction::Forward);
        let mut next = stored.next().transpose()?;
        let mut counts = Vec::new();
        let mut since_change = 0;
        loop {
            let change = entries.get(counts.len());
            let is_due = |key: &[u8]| change.is_none_or(|change| key <= changes.key(change));
            match (next.take_if(|(key, _)| is_due(key)), change) {
                (Some((key, mut row)), _) => {
                    let mut copies = [pop_count(&mut row)?; 2];
                    match change.filter(|change| changes.key(change) == key) {
                        Some(change) => {
                            copies[1] += change.count;
                            counts.push(copies[1]);
                            since_change = 0;
                        }
                        None if since_change == margin => break,
                        None => since_change += 1,
                    }
                    segment.push(&row, copies)?;
                    next = stored.next().transpose()?;
                }
                (None, Some(change)) => {
                    segment.push(&change.row, [0, change.count])?;
                    counts.push(change.count);
                    since_change = 0;
                }
                (None, None) => break,
            }
        }
        Ok(counts)
    }

    fn emit_difference(
        &self,
        vnode: Vnode,
        Segment { versions, copies }: &Segment<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let env = context.env;
        let results = [self.evaluate(&versions[0], env)?, self.evaluate(&versions[1], env)?];
        let mut firsts = [0, 0];
        for distinct in (0..copies.len()).step_by(2) {
            let counts = [copies.number(distinct)?, copies.number(distinct + 1)?];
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
                    emit_or_fail(values.map(|it| [&row, &it[..]].concat()), vnode, count, context);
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

    /// What the calls give for one row, or the first of their errors.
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

impl<'d> Segment<'d> {
    fn new(disk: &'d SpoolFile) -> Self {
        let copies = Spool::new(Some(disk));
        Self { versions: [copies.sibling(), copies.sibling()], copies }
    }

    fn push(&mut self, row: &[Datum], copies: [i64; 2]) -> Result<()> {
        for (rows, copies) in self.versions.iter_mut().zip(copies) {
            check_unfolded(copies.saturating_add(rows.len() as i64), "a window's partition")?;
            (0..copies).try_for_each(|_| rows.push(row.iter().cloned()))?;
            self.copies.push_number(copies.max(0) as usize)?;
        }
        Ok(())
    }
}

/// An aggregate over the frame of one row, and nothing else.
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
    match call.function.name {
        "lag" => Some(Reach(-distance()?, 0)),
        "lead" => Some(Reach(0, distance()?)),
        "row_number" | "rank" | "dense_rank" | "percent_rank" | "cume_dist" | "ntile" => None,
        "nth_value" if distance().is_none_or(|nth| nth == 0) => None,
        _ if is_plain => Some(Reach(edge(&frame.start)?, edge(&frame.end)?)),
        _ => None,
    }
}
