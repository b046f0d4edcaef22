//! Partition pruning. A partition's *gate* reads no column, and holds unless a filter is sure to
//! reject all rows within the partition's bound.
//!
//! A gate on literals folds to a constant while the query is planned. One on parameters, outer
//! values or `now()` stays in the plan, where the executor tests it before it opens the scan.

use super::bound::compared;
use super::{PartitionBound, PartitionNode, RangeEdge};
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::{as_column, conjuncts, reads_columns, stored_column};
use crate::types::{DataType, Datum};

/// Makes the gates of one table's partitions.
pub struct Gates<'a> {
    pub table: &'a PartitionNode,
    /// The table's keys over the filter's input. It is `None` for a key that the input lacks.
    pub keys: Vec<Option<Expr>>,
    pub is_volatile: &'a dyn Fn(&Expr) -> bool,
}

/// A comparison of one of the keys with a value that is the same for all rows.
struct Comparison {
    key: usize,
    op: CompareOp,
    value: Expr,
}

impl Gates<'_> {
    pub fn gate(&self, bound: &PartitionBound, predicate: &Expr) -> Expr {
        let (mut gates, mut comparisons) = (Vec::new(), Vec::new());
        for term in conjuncts(predicate) {
            match &term.kind {
                ExprKind::Or(arms) => {
                    gates.push(Expr::or(arms.iter().map(|arm| self.gate(bound, arm)).collect()));
                }
                ExprKind::Compare { op, left, right } if *op != CompareOp::NotDistinct => {
                    comparisons.extend(self.comparison(left, *op, right));
                    comparisons.extend(self.comparison(right, op.mirrored(), left));
                }
                ExprKind::IsNull(value) if self.key_number(value).is_some() => {
                    gates.push(Expr::boolean(self.may_hold_null(bound)));
                }
                _ => gates.extend(self.for_any_element(bound, term)),
            }
        }
        gates.push(self.admits(bound, &comparisons));
        Expr::and(gates)
    }

    fn key_number(&self, expr: &Expr) -> Option<usize> {
        let is_same = |key: &Expr| match as_column(key) {
            Some(column) => stored_column(expr) == Some(column),
            None => key == expr,
        };
        self.keys.iter().position(|key| key.as_ref().is_some_and(is_same))
    }

    fn is_fixed(&self, value: &Expr) -> bool {
        // A subquery with arguments would run again for each partition.
        let is_costly =
            |node: &Expr| matches!(&node.kind, ExprKind::Subquery { args, .. } if !args.is_empty());
        !reads_columns(value) && !(self.is_volatile)(value) && !value.any(&is_costly)
    }

    fn comparison(&self, key: &Expr, op: CompareOp, value: &Expr) -> Option<Comparison> {
        let value = self.is_fixed(value).then_some(value)?;
        let ExprKind::Cast { arg, .. } = &key.kind else {
            return Some(Comparison { key: self.key_number(key)?, op, value: value.clone() });
        };
        if let Some(key) = self.key_number(key) {
            return Some(Comparison { key, op, value: value.clone() });
        }
        // `day >= now() - interval '7 days'` compares midnights, so the day is at least that date.
        let is_midnight = arg.ty == DataType::Date
            && matches!(key.ty, DataType::Timestamp | DataType::Timestamptz);
        let op = match op {
            CompareOp::Gt | CompareOp::GtEq if is_midnight => CompareOp::GtEq,
            CompareOp::Lt | CompareOp::LtEq if is_midnight => CompareOp::LtEq,
            _ => return None,
        };
        Some(Comparison { key: self.key_number(arg)?, op, value: value.clone().cast(arg.ty) })
    }

    /// Makes the gate for `key = ANY (array)`, which is also the form of an IN list.
    fn for_any_element(&self, bound: &PartitionBound, term: &Expr) -> Option<Expr> {
        let ExprKind::Quantified { all: false, test, value, array } = &term.kind else {
            return None;
        };
        let ExprKind::Compare { op: CompareOp::Eq, left, right } = &test.kind else { return None };
        if stored_column(left) != Some(0) || stored_column(right) != Some(1) {
            return None;
        }
        let key = self.key_number(value).filter(|_| self.is_fixed(array))?;
        let element = Comparison { key, op: CompareOp::Eq, value: (**right).clone() };
        let (test, value) = (self.admits(bound, &[element]).into(), Expr::boolean(true).into());
        let kind = ExprKind::Quantified { all: false, test, value, array: array.clone() };
        Some(Expr { kind, ty: DataType::Bool })
    }

    fn siblings(&self) -> impl Iterator<Item = &PartitionBound> {
        self.table.partitions.iter().map(|(bound, _)| bound)
    }

    fn may_hold_null(&self, bound: &PartitionBound) -> bool {
        let lists_null = |bound: &PartitionBound| bound.listed().iter().any(Datum::is_null);
        match bound {
            PartitionBound::Default => !self.siblings().any(lists_null),
            PartitionBound::Hash { .. } => self.keys.len() > 1 || bound.takes_hash(0),
            PartitionBound::List(_) | PartitionBound::Range { .. } => lists_null(bound),
        }
    }

    /// Builds the condition that a key within the bound may satisfy all the comparisons.
    fn admits(&self, bound: &PartitionBound, comparisons: &[Comparison]) -> Expr {
        let equal = |key| comparisons.iter().find(|it| it.key == key && it.op == CompareOp::Eq);
        match bound {
            _ if comparisons.is_empty() => Expr::boolean(true),
            PartitionBound::List(values) => {
                let passes = |value: &Datum| {
                    let test = |it: &Comparison| compared(&it.value, it.op.mirrored(), value);
                    Expr::and(comparisons.iter().map(test).collect())
                };
                Expr::or(values.iter().filter(|value| !value.is_null()).map(passes).collect())
            }
            PartitionBound::Range { from, to } => {
                Expr::and(comparisons.iter().flat_map(|it| it.reaches(from, to)).collect())
            }
            PartitionBound::Hash { .. } => (0..self.keys.len())
                .map(|key| Some(equal(key)?.value.clone()))
                .collect::<Option<Vec<_>>>()
                .and_then(|values| bound.test(&values, &[]).ok())
                .unwrap_or(Expr::boolean(true)),
            PartitionBound::Default if self.keys.len() > 1 => Expr::boolean(true),
            PartitionBound::Default => {
                let listed = self.siblings().flat_map(PartitionBound::listed);
                let listed = listed
                    .filter(|value| !value.is_null())
                    .filter_map(|value| Some(compared(&equal(0)?.value, CompareOp::Eq, value)));
                let covered = self.covered_ranges().into_iter().map(|(from, to)| {
                    let above = comparisons.iter().map(|it| it.stays_at_or_above(from));
                    let below = comparisons.iter().map(|it| it.stays_below(to));
                    Expr::and(vec![Expr::or(above.collect()), Expr::or(below.collect())])
                });
                Expr::or(listed.chain(covered).collect()).negated()
            }
        }
    }

    /// Returns the ranges of the partitions of a table with one key, with neighbours joined.
    fn covered_ranges(&self) -> Vec<(&RangeEdge, &RangeEdge)> {
        let mut joined: Vec<(&RangeEdge, &RangeEdge)> = Vec::new();
        for bound in self.siblings() {
            let PartitionBound::Range { from, to } = bound else { continue };
            match joined.last_mut() {
                Some((_, end)) if **end == from[0] => *end = &to[0],
                _ => joined.push((&from[0], &to[0])),
            }
        }
        joined
    }
}

impl Comparison {
    /// Returns the conditions under which a key in the range may satisfy it. A range confines a
    /// later key only if it fixes all those before.
    fn reaches(&self, from: &[RangeEdge], to: &[RangeEdge]) -> Vec<Expr> {
        use CompareOp::*;
        let (Self { key, op, value }, mut tests) = (self, Vec::new());
        if RangeEdge::compare_rows(&from[..*key], &to[..*key]).is_ne() {
            return tests;
        }
        if let (Eq | Lt | LtEq, RangeEdge::Value(least)) = (op, &from[*key]) {
            tests.push(compared(value, if *op == Lt { Gt } else { GtEq }, least));
        }
        if let (Eq | Gt | GtEq, RangeEdge::Value(end)) = (op, &to[*key]) {
            let includes_end = to.get(key + 1).is_some_and(|next| *next != RangeEdge::Min);
            tests.push(compared(value, if includes_end && *op != Gt { LtEq } else { Lt }, end));
        }
        tests
    }

    fn stays_at_or_above(&self, edge: &RangeEdge) -> Expr {
        use CompareOp::*;
        match (self.op, edge) {
            (Eq | Gt | GtEq, RangeEdge::Value(least)) => compared(&self.value, GtEq, least),
            _ => Expr::boolean(*edge == RangeEdge::Min),
        }
    }

    fn stays_below(&self, edge: &RangeEdge) -> Expr {
        use CompareOp::*;
        match (self.op, edge) {
            (Lt, RangeEdge::Value(end)) => compared(&self.value, LtEq, end),
            (Eq | LtEq, RangeEdge::Value(end)) => compared(&self.value, Lt, end),
            _ => Expr::boolean(*edge == RangeEdge::Max),
        }
    }
}
