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

use std::iter;

use super::arranged::{Arranged, Entry, Layout, RowWriter, pop_count};
use super::{check_unfolded, emit_or_fail, only_input};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::expr::{Env, Expr, ExprKind, FrameBound, FrameExclusion, FrameUnits, WindowCall};
use crate::plan::fragment::WindowPlan;
use crate::storage::{Direction, prefix_end};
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

/// A distinct row of a segment, with its copies before and after the changes.
struct Item {
    row: Row,
    copies: [i64; 2],
}

/// The calls' values for each row of a segment.
type Results = Vec<Result<Row>>;

impl Operator for Window {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut Context<'_>) -> Result<()> {
        let changes = Arranged::new(only_input(inputs), &Layout::from(&self.plan.rows));
        let mut writer = RowWriter::new(ROWS);
        for mut entries in changes.groups(&changes.entries) {
            let vnode = entries[0].vnode;
            while !entries.is_empty() {
                let (items, counts) = self.read_segment(&changes, entries, &context.state)?;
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
                self.emit_difference(vnode, &items, context)?;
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

    /// The segment around the first of a partition's changes, and the new count of each change that
    /// falls in it.
    fn read_segment(
        &self,
        changes: &Arranged,
        entries: &[Entry],
        state: &State<'_>,
    ) -> Result<(Vec<Item>, Vec<i64>)> {
        let (vnode, margin) = (entries[0].vnode, self.margin());
        let partition = changes.group_key(&entries[0]);
        let unchanged = |mut row: Row| pop_count(&mut row).map(|n| Item { row, copies: [n, n] });

        let mut items = Vec::new();
        let mut start = partition;
        if self.reaches.is_some() {
            start = changes.key(&entries[0]);
            let before = state.scan(ROWS, vnode, partition, Some(start), Direction::Backward);
            for entry in before.take(margin) {
                items.push(unchanged(entry?.1)?);
            }
            items.reverse();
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
                (Some((key, row)), _) => {
                    let mut item = unchanged(row)?;
                    match change.filter(|change| changes.key(change) == key) {
                        Some(change) => {
                            item.copies[1] += change.count;
                            counts.push(item.copies[1]);
                            since_change = 0;
                        }
                        None if since_change == margin => break,
                        None => since_change += 1,
                    }
                    items.push(item);
                    next = stored.next().transpose()?;
                }
                (None, Some(change)) => {
                    items.push(Item { row: change.row.clone(), copies: [0, change.count] });
                    counts.push(change.count);
                    since_change = 0;
                }
                (None, None) => break,
            }
        }
        Ok((items, counts))
    }

    fn emit_difference(
        &self,
        vnode: Vnode,
        items: &[Item],
        context: &mut Context<'_>,
    ) -> Result<()> {
        let mut old = self.evaluate(items, 0, context.env)?.into_iter();
        let mut new = self.evaluate(items, 1, context.env)?.into_iter();
        for Item { row, copies } in items {
            for copy in 0..copies[0].max(copies[1]) {
                let old = if copy < copies[0] { old.next() } else { None };
                let new = if copy < copies[1] { new.next() } else { None };
                if old == new {
                    continue;
                }
                for (values, count) in old.map(|old| (old, -1)).into_iter().chain(new.zip(Some(1)))
                {
                    let row = values.map(|values| [row.as_slice(), &values].concat());
                    emit_or_fail(row, vnode, count, context);
                }
            }
        }
        Ok(())
    }

    /// Evaluates the calls over the rows before (0) or after (1) the changes.
    fn evaluate(&self, items: &[Item], version: usize, env: &dyn Env) -> Result<Results> {
        let size = items.iter().fold(0i64, |size, item| size.saturating_add(item.copies[version]));
        check_unfolded(size, "a window's partition")?;
        let copies =
            |item: &Item| iter::repeat_n(item.row.clone(), item.copies[version].max(0) as usize);
        let rows: Vec<Row> = items.iter().flat_map(copies).collect();
        let mut results: Results = rows.iter().map(|_| Ok(Row::new())).collect();
        if rows.is_empty() {
            return Ok(results);
        }
        for (index, call) in self.plan.calls.iter().enumerate() {
            let values: Vec<_> = match (call.eval(&rows, &self.plan.order, env), &self.reaches) {
                (Ok(values), _) => values.into_iter().map(Ok).collect(),
                (Err(error), None) => vec![Err(error); rows.len()],
                // The error must stay with the rows whose frames cause it, wherever a segment ends.
                (Err(_), Some(reaches)) => {
                    let alone = |at| evaluate_frame(call, reaches[index], &rows, at, env);
                    (0..rows.len()).map(alone).collect()
                }
            };
            for (result, value) in results.iter_mut().zip(values) {
                match (result.as_mut(), value) {
                    (Ok(row), Ok(value)) => row.push(value),
                    (Ok(_), Err(error)) => *result = Err(error),
                    (Err(_), _) => {}
                }
            }
        }
        Ok(results)
    }
}

/// An aggregate over the frame of one row, and nothing else.
fn evaluate_frame(
    call: &WindowCall,
    Reach(first, last): Reach,
    rows: &[Row],
    at: usize,
    env: &dyn Env,
) -> Result<Datum> {
    let clamp = |offset: i64| (at as i64 + offset).clamp(0, rows.len() as i64) as usize;
    let frame = rows.get(clamp(first)..clamp(last + 1)).unwrap_or_default();
    let offset = |rows: usize| Expr::literal(Datum::Int8(rows as i64), DataType::Int8);
    let mut call = call.clone();
    call.frame.start = FrameBound::Preceding(offset(frame.len()));
    call.frame.end = FrameBound::Following(offset(frame.len()));
    if frame.is_empty() {
        call.filter = Some(Expr::boolean(false));
    }
    let rows = if frame.is_empty() { &rows[..1] } else { frame };
    Ok(call.eval(rows, &[], env)?.swap_remove(0))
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
