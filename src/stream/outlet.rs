//! The output side of a fragment. Each row that its head emits goes at once through the fragment's
//! transforms, such as filters and projections, and into the parcels of its outputs. No list
//! of rows is ever built, and neither is the row of the [last projection](super::picked).

use std::collections::BTreeMap;

use super::exchange::Exchange;
use super::failures::{Cause, Failures};
use super::materialize::Materialize;
use super::operators::check_unfolded;
use super::parcel::Packer;
use super::picked::{Picks, Sources, only_picks};
use crate::catalog::Vnode;
use crate::error::{Control, Error, Result};
use crate::expr::{Env, Expr, ExprKind, SetCall, expand};
use crate::plan::fragment::Transform;
use crate::spill::Overflow;
use crate::types::{Datum, Row};

/// How far apart the positions of two forks' transforms are, in the key of an error.
const FORK_POSITIONS: usize = 1 << 16;

pub struct Outlet<'a> {
    /// The transforms that every row goes through, up to the last projection.
    transforms: &'a [Transform],
    /// How many of the plan's transforms come before the last projection.
    transforms_end: usize,
    /// What the last projection computes, each with its position there.
    last_exprs: Vec<(usize, &'a Expr)>,
    /// The values of `last_exprs` for the current row.
    computed: Row,
    /// The output whose own transforms a row is going through.
    in_fork: Option<usize>,
    env: &'a dyn Env,
    pub(super) outputs: Vec<Sink<'a>>,
    pub(super) errors: Failures<'a>,
    /// The error that kept a parcel from being filled, such as a full disk. Nothing is emitted
    /// after it.
    pub(super) fault: Option<Error>,
    /// How many changes the fragment's head has emitted.
    pub(super) produced: usize,
    /// How many changes have left its last transform.
    pub(super) sent: usize,
    control: &'a Control,
    spare_rows: Vec<Row>,
    record: Vec<u8>,
}

/// One output of a fragment.
pub(super) struct Sink<'a> {
    pub destination: Destination<'a>,
    pub packer: Packer<'a>,
    /// The transforms that apply to this output alone, unless `picks` stands for them.
    fork: &'a [Transform],
    picks: Picks<'a>,
}

pub(super) enum Destination<'a> {
    Exchange(Exchange<'a>),
    View(Materialize<'a>),
}

/// The stateless part of a fragment's plan.
pub(super) struct Pipeline<'a> {
    pub transforms: &'a [Transform],
    /// How many of the first transforms the head has already applied.
    pub applied: usize,
    pub forks: &'a BTreeMap<usize, Vec<Transform>>,
    pub outputs: usize,
}

impl<'a> Outlet<'a> {
    /// `destination` is given the number of each output, and its columns.
    pub(super) fn new(
        Pipeline { transforms, applied, forks, outputs }: Pipeline<'a>,
        destination: impl Fn(usize, &Picks<'a>) -> Destination<'a>,
        env: &'a dyn Env,
        errors: Failures<'a>,
        overflow: &'a Overflow,
    ) -> Self {
        let (mut transforms, mut picks, mut last_exprs) =
            (&transforms[applied..], Picks::default(), Vec::new());
        // A fork that computes something needs a whole row to read.
        if forks.values().flatten().all(only_picks) {
            let last = transforms.iter().rposition(|it| !only_picks(it));
            let (mut end, rest) = (last.map_or(0, |last| last + 1), transforms);
            let rest = &rest[end..];
            if let [.., Transform::Project(exprs)] = &transforms[..end] {
                (picks, last_exprs) = Picks::of_projection(exprs);
                end -= 1;
            }
            picks = picks.through(rest).expect("the remaining transforms only pick");
            transforms = &transforms[..end];
        }
        let sink = |output| {
            let fork = forks.get(&output).map_or(&[][..], Vec::as_slice);
            let (fork, picks) =
                picks.through(fork).map_or((fork, Picks::default()), |it| (&[], it));
            let destination = destination(output, &picks);
            Sink { destination, packer: Packer::new(overflow), fork, picks }
        };
        Self {
            transforms,
            transforms_end: applied + transforms.len(),
            computed: Row::new(),
            last_exprs,
            in_fork: None,
            env,
            outputs: (0..outputs).map(sink).collect(),
            errors,
            fault: None,
            produced: 0,
            sent: 0,
            control: &overflow.control,
            spare_rows: Vec::new(),
            record: Vec::with_capacity(128),
        }
    }

    #[inline]
    pub fn emit(&mut self, vnode: Vnode, row: &[Datum], count: i64) {
        self.produced += 1;
        if self.is_open() {
            self.pass(self.transforms, vnode, row, count);
        }
    }

    /// `cause` comes with its position in the fragment, as in [`Failures::push`].
    pub(super) fn fail(&mut self, error: Error, cause: (usize, Cause<'_>), count: i64) {
        if self.is_open() {
            self.fault = self.errors.push(&error, cause, count).err();
        }
    }

    #[inline]
    fn is_open(&self) -> bool {
        self.fault.is_none() && self.control.may_go_on()
    }

    #[inline]
    fn pass(&mut self, transforms: &[Transform], vnode: Vnode, row: &[Datum], count: i64) {
        match transforms.split_first() {
            Some((transform, rest)) => self.transform(transform, rest, vnode, row, count),
            None => self.deliver(vnode, row, count),
        }
    }

    /// Applies the last projection to a row, and hands the result to the outputs.
    fn deliver(&mut self, vnode: Vnode, row: &[Datum], count: i64) {
        if let Some(output) = self.in_fork {
            return self.send(output, vnode, row, count);
        }
        self.computed.clear();
        for &(index, expr) in &self.last_exprs {
            match expr.eval(row, self.env) {
                Ok(value) => self.computed.push(value),
                Err(error) => {
                    let cause = (self.transforms_end + 1, Cause::Expression(index, expr, row));
                    return self.fail(error, cause, count);
                }
            }
        }
        self.sent += 1;
        for output in 0..self.outputs.len() {
            if let Some((transform, rest)) = self.outputs[output].fork.split_first() {
                self.in_fork = Some(output);
                self.transform(transform, rest, vnode, row, count);
                self.in_fork = None;
            } else {
                self.send(output, vnode, row, count);
            }
        }
    }

    fn transform(
        &mut self,
        transform: &Transform,
        rest: &[Transform],
        vnode: Vnode,
        row: &[Datum],
        count: i64,
    ) {
        let (error, cause) = match transform {
            Transform::Filter(predicate) => match predicate.holds(row, self.env) {
                Ok(true) => return self.pass(rest, vnode, row, count),
                Ok(false) => return,
                Err(error) => (error, Cause::Expression(0, predicate, row)),
            },
            Transform::Project(exprs) => {
                let mut projected = self.spare_rows.pop().unwrap_or_default();
                let Err(error) = self.project(exprs, row, &mut projected) else {
                    self.pass(rest, vnode, &projected, count);
                    return self.spare_rows.push(projected);
                };
                let failed = projected.len();
                (error, Cause::Expression(failed, &exprs[failed], row))
            }
            Transform::Expand { calls, ordinality } => {
                let pass = |outlet: &mut Self, row: &[Datum]| outlet.pass(rest, vnode, row, count);
                let Err(error) = self.expand((calls, *ordinality), row, pass) else { return };
                (error, Cause::SetCalls(calls, row))
            }
            Transform::Repeat(times) => match times.eval(row, self.env).map(|times| times.as_i64())
            {
                Ok(Some(times @ 1..)) => {
                    return self.pass(rest, vnode, row, count.wrapping_mul(times));
                }
                Ok(_) => return,
                Err(error) => (error, Cause::Expression(0, times, row)),
            },
        };
        let position = match self.in_fork {
            Some(output) => (output + 1) * FORK_POSITIONS + rest.len(),
            None => self.transforms_end - rest.len(),
        };
        self.fail(error, (position, cause), count);
    }

    /// If an expression fails, `projected` holds the values of those before it.
    #[inline]
    fn project(&self, exprs: &[Expr], row: &[Datum], projected: &mut Row) -> Result<()> {
        projected.clear();
        projected.reserve(exprs.len());
        for expr in exprs {
            match expr.kind {
                ExprKind::Column(index) => projected.push(row[index].clone()),
                _ => projected.push(expr.eval(row, self.env)?),
            }
        }
        Ok(())
    }

    fn expand(
        &mut self,
        (calls, ordinality): (&[SetCall], bool),
        row: &[Datum],
        pass: impl FnMut(&mut Self, &[Datum]),
    ) -> Result<()> {
        match calls {
            [only] if !ordinality => self.append_each(only.eval(row, self.env)?, row, pass),
            _ => self.append_each(expand(calls, ordinality, row, self.env)?, row, pass),
        }
    }

    /// Passes `row` on once with each of `additions` appended.
    fn append_each(
        &mut self,
        additions: impl Iterator<Item = Result<Row>>,
        row: &[Datum],
        mut pass: impl FnMut(&mut Self, &[Datum]),
    ) -> Result<()> {
        let mut expanded = self.spare_rows.pop().unwrap_or_default();
        expanded.clear();
        expanded.extend_from_slice(row);
        for (added, rows) in additions.zip(1..) {
            if !self.is_open() {
                break;
            }
            check_unfolded(rows, "the result of a set-returning function")?;
            expanded.truncate(row.len());
            expanded.extend(added?);
            pass(self, &expanded);
        }
        self.spare_rows.push(expanded);
        Ok(())
    }

    #[inline(always)]
    fn send(&mut self, output: usize, vnode: Vnode, input: &[Datum], count: i64) {
        let Sink { destination, packer, picks, .. } = &mut self.outputs[output];
        let (row, record) =
            ((&*picks, Sources { input, computed: &self.computed }), &mut self.record);
        let packed = match destination {
            Destination::Exchange(exchange) => exchange.send(row, count, record, packer),
            Destination::View(view) => {
                record.clear();
                view.encode(vnode, row, record);
                packer.push(vnode, (record, count))
            }
        };
        if let Err(fault) = packed {
            self.fault = Some(fault);
        }
    }
}
