//! The output side of a fragment. Each row that its head emits goes at once through the fragment's
//! transforms, such as filters and projections, and into the parcels of its outputs. No list
//! of rows is ever built.

use std::collections::BTreeMap;

use super::failures::{Cause, Failures};
use super::materialize::Materialize;
use super::operators::check_unfolded;
use super::operators::combiner::Combiner;
use super::parcel::Packer;
use crate::catalog::Vnode;
use crate::error::{Control, Error, Result};
use crate::expr::{Env, Expr, ExprKind, SetCall, expand};
use crate::plan::fragment::Transform;
use crate::spill::Overflow;
use crate::types::{Datum, Row, key, row};

/// How far apart the positions of two forks' transforms are, in the key of an error.
const FORK_POSITIONS: usize = 1 << 16;

pub struct Outlet<'a> {
    transforms: &'a [Transform],
    /// The transforms that apply to only one output, or None if there are none.
    forks: Option<&'a BTreeMap<usize, Vec<Transform>>>,
    /// The output whose own transforms a row is going through.
    in_fork: Option<usize>,
    env: &'a dyn Env,
    pub(super) outputs: Vec<(Destination<'a>, Packer<'a>)>,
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

pub(super) enum Destination<'a> {
    Exchange(Exchange<'a>),
    View(Materialize<'a>),
}

pub(super) struct Exchange<'a> {
    pub key: &'a [usize],
    pub vnode_count: u32,
    pub combiner: Option<Box<Combiner<'a>>>,
}

impl Exchange<'_> {
    #[inline]
    fn encode(&self, row: &[Datum], record: &mut Vec<u8>) -> Vnode {
        key::encode_all(self.key.iter().map(|&at| &row[at]), record);
        let vnode = Vnode::of(record, self.vnode_count);
        record.clear();
        row::encode(row, record);
        vnode
    }

    /// Packs the rows and partials that the combiner has held back.
    pub fn finish(mut self, rows: &mut Packer<'_>, partials: &mut Packer<'_>) -> Result<()> {
        let mut record = Vec::new();
        for (is_partial, row, count) in self.combiner.take().into_iter().flat_map(|it| it.finish())
        {
            record.clear();
            let vnode = self.encode(&row, &mut record);
            match is_partial {
                true => partials.push(vnode, (&record, count))?,
                false => rows.push(vnode, (&record, count))?,
            }
        }
        Ok(())
    }
}

impl<'a> Outlet<'a> {
    pub(super) fn new(
        transforms: &'a [Transform],
        env: &'a dyn Env,
        outputs: Vec<(Destination<'a>, Packer<'a>)>,
        errors: Failures<'a>,
        overflow: &'a Overflow,
    ) -> Self {
        let (fault, produced, sent, spare_rows) = Default::default();
        let control = &*overflow.control;
        let record = Vec::with_capacity(128);
        Self {
            transforms,
            forks: None,
            in_fork: None,
            env,
            outputs,
            errors,
            fault,
            produced,
            sent,
            control,
            spare_rows,
            record,
        }
    }

    pub(super) fn with_forks(self, forks: &'a BTreeMap<usize, Vec<Transform>>) -> Self {
        Self { forks: Some(forks).filter(|forks| !forks.is_empty()), ..self }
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

    fn is_open(&self) -> bool {
        self.fault.is_none() && self.control.may_go_on()
    }

    #[inline]
    fn pass(&mut self, transforms: &[Transform], vnode: Vnode, row: &[Datum], count: i64) {
        if let Some((transform, rest)) = transforms.split_first() {
            self.transform(transform, rest, vnode, row, count);
        } else if let Some(output) = self.in_fork {
            self.send(output, vnode, row, count);
        } else {
            self.sent += 1;
            for output in 0..self.outputs.len() {
                match self.forks.and_then(|forks| forks.get(&output)) {
                    Some(fork) => self.pass_fork((output, fork), vnode, row, count),
                    None => self.send(output, vnode, row, count),
                }
            }
        }
    }

    fn pass_fork(
        &mut self,
        (output, fork): (usize, &[Transform]),
        vnode: Vnode,
        row: &[Datum],
        count: i64,
    ) {
        self.in_fork = Some(output);
        self.pass(fork, vnode, row, count);
        self.in_fork = None;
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
            None => self.transforms.len() - rest.len(),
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
        mut pass: impl FnMut(&mut Self, &[Datum]),
    ) -> Result<()> {
        let mut expanded = row.to_vec();
        for (added, rows) in expand(calls, ordinality, row, self.env)?.zip(1..) {
            if !self.is_open() {
                break;
            }
            check_unfolded(rows, "the result of a set-returning function")?;
            expanded.truncate(row.len());
            expanded.extend(added?);
            pass(self, &expanded);
        }
        Ok(())
    }

    #[inline]
    fn send(&mut self, output: usize, vnode: Vnode, row: &[Datum], count: i64) {
        if let Err(fault) = self.pack(output, vnode, row, count) {
            self.fault = Some(fault);
        }
    }

    fn pack(&mut self, output: usize, vnode: Vnode, row: &[Datum], count: i64) -> Result<()> {
        let ((target, packer), record) = (&mut self.outputs[output], &mut self.record);
        record.clear();
        let vnode = match target {
            Destination::Exchange(exchange) => {
                if let Some(combiner) = &mut exchange.combiner
                    && combiner.absorb(row, count, self.env)?
                {
                    return Ok(());
                }
                exchange.encode(row, record)
            }
            Destination::View(view) => {
                view.encode(vnode, row, record);
                vnode
            }
        };
        packer.push(vnode, (record, count))
    }
}
