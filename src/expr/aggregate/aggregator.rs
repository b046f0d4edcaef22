//! One aggregate over one group of a query: FILTER, DISTINCT and ORDER BY around its body.

use std::cmp::Ordering;
use std::slice;

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::{AggregateCall, Fold, Inputs};
use crate::error::Result;
use crate::expr::{Env, Expr, ExprKind};
use crate::types::{Datum, Row, SortOrder, key};

pub struct Aggregator(Mode);

enum Mode {
    Streaming(Fold),
    Distinct(Box<Distinct>),
    Buffered(Box<Buffer>),
}

impl Aggregator {
    pub(super) fn new(call: &AggregateCall) -> Self {
        let is_sorted = call.distinct || !call.order_by.is_empty();
        let fold = Fold::new(call.body()).filter(|fold| !(is_sorted && fold.heeds_order()));
        Self(match fold {
            Some(fold) if call.distinct => Mode::Distinct(Box::new(Distinct {
                fold,
                seen: HashSet::new(),
                key: Vec::new(),
                bytes: 0,
            })),
            Some(fold) => Mode::Streaming(fold),
            None => Mode::Buffered(Box::default()),
        })
    }

    #[inline]
    pub fn add(&mut self, call: &AggregateCall, row: &[Datum], env: &dyn Env) -> Result<()> {
        let is_wanted = call.filter.as_ref().map_or(Ok(true), |filter| filter.holds(row, env))?;
        match &mut self.0 {
            Mode::Buffered(buffer) => buffer.add(call, row, is_wanted, env),
            _ if !is_wanted => Ok(()),
            Mode::Streaming(fold) => with_values(&call.args, row, env, |args| fold.add(args)),
            Mode::Distinct(distinct) => {
                with_values(&call.args, row, env, |args| distinct.add(args))
            }
        }
    }

    /// Tells whether the aggregator keeps its inputs only to skip their duplicates.
    pub fn is_distinct_fold(&self) -> bool {
        matches!(self.0, Mode::Distinct(_))
    }

    /// Adds arguments to a [distinct fold](Self::is_distinct_fold) without keeping them. The caller
    /// has applied FILTER, and must not add equal arguments afterwards.
    pub fn add_distinct(&mut self, args: &[Datum]) -> Result<()> {
        let Mode::Distinct(distinct) = &mut self.0 else { unreachable!("not a distinct fold") };
        distinct.key.clear();
        key::encode_all(args, &mut distinct.key);
        if distinct.seen.contains(&distinct.key[..]) { Ok(()) } else { distinct.fold.add(args) }
    }

    /// The memory of the inputs that it keeps.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        match &self.0 {
            Mode::Streaming(Fold::Extreme(_, best)) => best.heap_bytes(),
            Mode::Streaming(_) => 0,
            Mode::Distinct(distinct) => distinct.bytes,
            Mode::Buffered(buffer) => buffer.bytes,
        }
    }

    pub fn finish(&self, call: &AggregateCall, env: &dyn Env) -> Result<Datum> {
        match &self.0 {
            Mode::Streaming(fold) => fold.value(),
            Mode::Distinct(distinct) => distinct.fold.value(),
            Mode::Buffered(buffer) => buffer.finish(call, env),
        }
    }
}

/// Evaluates arguments without allocating, and in the case of one column without copying.
#[inline]
fn with_values(
    args: &[Expr],
    row: &[Datum],
    env: &dyn Env,
    consume: impl FnOnce(&[Datum]) -> Result<()>,
) -> Result<()> {
    match args {
        [] => consume(&[]),
        [Expr { kind: ExprKind::Column(index), .. }] => consume(slice::from_ref(&row[*index])),
        [only] => consume(&[only.eval(row, env)?]),
        _ => {
            let values = args.iter().map(|arg| arg.eval(row, env));
            consume(&values.collect::<Result<SmallVec<[Datum; 2]>>>()?)
        }
    }
}

struct Distinct {
    fold: Fold,
    seen: HashSet<SmallVec<[u8; 16]>>,
    /// A scratch buffer, kept so that each row need not allocate one.
    key: Vec<u8>,
    bytes: usize,
}

impl Distinct {
    fn add(&mut self, args: &[Datum]) -> Result<()> {
        self.key.clear();
        key::encode_all(args, &mut self.key);
        if !self.seen.insert(SmallVec::from_slice(&self.key)) {
            return Ok(());
        }
        self.bytes += size_of::<SmallVec<[u8; 16]>>() + self.key.len();
        self.fold.add(args)
    }
}

#[derive(Default)]
struct Buffer {
    /// Row after row: the aggregated arguments, then the sort keys.
    values: Vec<Datum>,
    /// The direct arguments of an ordered-set aggregate. They are evaluated on the group's first
    /// row, since they may read the grouping columns.
    direct: Option<Row>,
    bytes: usize,
}

impl Buffer {
    fn add(
        &mut self,
        call: &AggregateCall,
        row: &[Datum],
        is_wanted: bool,
        env: &dyn Env,
    ) -> Result<()> {
        let (direct, aggregated) = split_args(call);
        if self.direct.is_none() {
            self.direct = Some(direct.iter().map(|arg| arg.eval(row, env)).collect::<Result<_>>()?);
        }
        if is_wanted {
            for expr in aggregated.iter().chain(call.order_by.iter().map(|key| &key.expr)) {
                let value = expr.eval(row, env)?;
                self.bytes += size_of::<Datum>() + value.heap_bytes();
                self.values.push(value);
            }
        }
        Ok(())
    }

    fn finish(&self, call: &AggregateCall, env: &dyn Env) -> Result<Datum> {
        let (direct, aggregated) = split_args(call);
        let width = aggregated.len();
        let mut rows: Vec<_> = self.values.chunks(width + call.order_by.len()).collect();

        // DISTINCT sorts too, by the arguments, and the order shows in the result.
        let keys = call.order_by.iter().enumerate().map(|(index, key)| (width + index, key.order));
        let distinct = (0..width).filter(|_| call.distinct).map(|at| (at, SortOrder::default()));
        let keys: Vec<_> = keys.chain(distinct).collect();
        let compare = |a: &[Datum], b: &[Datum]| {
            let mut orders = keys.iter().map(|&(at, order)| order.compare(&a[at], &b[at]));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        rows.sort_by(|a, b| compare(a, b));
        if call.distinct {
            rows.dedup_by(|a, b| compare(a, b).is_eq());
        }
        for row in &mut rows {
            *row = &row[..width];
        }

        let direct = match &self.direct {
            Some(values) => values.clone(),
            None => direct.iter().map(|arg| eval_without_row(arg, env)).collect::<Result<_>>()?,
        };
        let zone = env.time_zone();
        call.body()
            .compute(&Inputs { rows: &rows, direct: &direct, order_by: &call.order_by, zone }, env)
    }
}

/// The direct arguments and the aggregated ones.
fn split_args(call: &AggregateCall) -> (&[Expr], &[Expr]) {
    let is_ordered_set = call.body().is_ordered_set();
    call.args.split_at(if is_ordered_set { call.args.len() - call.order_by.len() } else { 0 })
}

/// Only the empty grouping set can have no rows, and there every grouping column is NULL.
fn eval_without_row(expr: &Expr, env: &dyn Env) -> Result<Datum> {
    let width = expr.columns().last().map_or(0, |last| last + 1);
    expr.eval(&vec![Datum::Null; width], env)
}
