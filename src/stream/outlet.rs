//! The way out of a fragment. Each row that its head emits goes at once through the stateless
//! transforms and into the parcels of its outputs, so no list of rows is ever built.

use super::failures::Failures;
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

pub struct Outlet<'a> {
    transforms: &'a [Transform],
    env: &'a dyn Env,
    pub(super) outputs: Vec<(Target<'a>, Packer<'a>)>,
    pub(super) errors: Failures<'a>,
    /// Why a parcel could not be filled. Nothing is emitted after that.
    pub(super) fault: Option<Error>,
    /// How many changes came from the head, and how many left the last transform.
    pub(super) produced: usize,
    pub(super) sent: usize,
    control: &'a Control,
    spare_rows: Vec<Row>,
    record: Vec<u8>,
}

pub(super) enum Target<'a> {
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

    /// Packs what the combiner has held back.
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
        outputs: Vec<(Target<'a>, Packer<'a>)>,
        overflow: &'a Overflow,
    ) -> Self {
        let (fault, produced, sent, spare_rows) = Default::default();
        let control = &*overflow.control;
        let (errors, record) = (Failures::new(overflow), Vec::with_capacity(128));
        Self {
            transforms,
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

    #[inline]
    pub fn emit(&mut self, vnode: Vnode, row: &[Datum], count: i64) {
        self.produced += 1;
        if self.is_open() {
            self.pass(self.transforms, vnode, row, count);
        }
    }

    pub fn fail(&mut self, error: Error, count: i64) {
        if self.is_open() {
            self.fault = self.errors.push(&error, count).err();
        }
    }

    fn is_open(&self) -> bool {
        self.fault.is_none() && self.control.may_go_on()
    }

    #[inline]
    fn pass(&mut self, transforms: &[Transform], vnode: Vnode, row: &[Datum], count: i64) {
        let Some((transform, rest)) = transforms.split_first() else {
            if let Err(fault) = self.send(vnode, row, count) {
                self.fault = Some(fault);
            }
            return;
        };
        if let Err(error) = self.transform(transform, rest, vnode, row, count) {
            self.fail(error, count);
        }
    }

    fn transform(
        &mut self,
        transform: &Transform,
        rest: &[Transform],
        vnode: Vnode,
        row: &[Datum],
        count: i64,
    ) -> Result<()> {
        match transform {
            Transform::Filter(predicate) => {
                if predicate.holds(row, self.env)? {
                    self.pass(rest, vnode, row, count);
                }
            }
            Transform::Project(exprs) => {
                let mut projected = self.spare_rows.pop().unwrap_or_default();
                self.project(exprs, row, &mut projected)?;
                self.pass(rest, vnode, &projected, count);
                self.spare_rows.push(projected);
            }
            Transform::Expand { calls, ordinality } => {
                self.expand((calls, *ordinality), row, |outlet, row| {
                    outlet.pass(rest, vnode, row, count);
                })?;
            }
            Transform::Repeat(times) => {
                let times = times.eval(row, self.env)?.as_i64().unwrap_or(0);
                if times > 0 {
                    self.pass(rest, vnode, row, count.wrapping_mul(times));
                }
            }
        }
        Ok(())
    }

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

    fn send(&mut self, vnode: Vnode, row: &[Datum], count: i64) -> Result<()> {
        self.sent += 1;
        let record = &mut self.record;
        for (target, packer) in &mut self.outputs {
            record.clear();
            let vnode = match target {
                Target::Exchange(exchange) => {
                    if let Some(combiner) = &mut exchange.combiner
                        && combiner.absorb(row, count, self.env)?
                    {
                        continue;
                    }
                    exchange.encode(row, record)
                }
                Target::View(view) => {
                    view.encode(vnode, row, record);
                    vnode
                }
            };
            packer.push(vnode, (record, count))?;
        }
        Ok(())
    }
}
