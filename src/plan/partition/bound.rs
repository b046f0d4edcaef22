//! The values of the partition key that one partition takes.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::expr::{CompareOp, Expr};
use crate::types::{DataType, Datum};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PartitionBound {
    /// The keys that no other partition of the table takes.
    Default,
    /// One of the values may be NULL.
    List(Vec<Datum>),
    /// The keys without a NULL from `from` up to but excluding `to`, compared as rows.
    Range {
        from: Vec<RangeEdge>,
        to: Vec<RangeEdge>,
    },
    Hash {
        modulus: u32,
        remainder: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RangeEdge {
    Min,
    Value(Datum),
    Max,
}

impl RangeEdge {
    pub fn compare_rows(left: &[Self], right: &[Self]) -> Ordering {
        first_difference(left.iter().zip(right).map(|(left, right)| match (left, right) {
            (Self::Min, Self::Min) | (Self::Max, Self::Max) => Ordering::Equal,
            (_, Self::Min) => Ordering::Greater,
            (_, Self::Max) => Ordering::Less,
            (_, Self::Value(value)) => left.compare(value),
        }))
    }

    fn compare(&self, value: &Datum) -> Ordering {
        match self {
            Self::Min => Ordering::Less,
            Self::Value(own) => own.compare(value),
            Self::Max => Ordering::Greater,
        }
    }
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

impl PartitionBound {
    pub fn listed(&self) -> &[Datum] {
        if let Self::List(values) = self { values } else { &[] }
    }

    /// Orders the bounds of one table's partitions. The default comes last.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Range { from: a, .. }, Self::Range { from: b, .. }) => {
                RangeEdge::compare_rows(a, b)
            }
            (Self::List(a), Self::List(b)) => {
                let [a, b] = [a, b].map(|values| values.iter().min_by(|a, b| a.compare(b)));
                a.zip(b).map_or(Ordering::Equal, |(a, b)| a.compare(b))
            }
            (Self::Hash { modulus: a, remainder: x }, Self::Hash { modulus: b, remainder: y }) => {
                (a, x).cmp(&(b, y))
            }
            _ => (*self == Self::Default).cmp(&(*other == Self::Default)),
        }
    }

    /// Whether a key could belong to both. Of two moduli, one must divide the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Range { from, to }, Self::Range { from: start, to: end }) => {
                RangeEdge::compare_rows(from, end).is_lt()
                    && RangeEdge::compare_rows(start, to).is_lt()
            }
            (Self::List(a), Self::List(b)) => {
                let mut sorted = Vec::from_iter(a);
                sorted.sort_by(|a, b| a.compare(b));
                b.iter().any(|value| sorted.binary_search_by(|it| it.compare(value)).is_ok())
            }
            (Self::Hash { modulus: a, remainder: x }, Self::Hash { modulus: b, remainder: y }) => {
                x % a.min(b) == y % a.min(b)
            }
            _ => self == other,
        }
    }

    /// Tells whether a range lies below a key, holds it or lies above it. The default is above all.
    pub(super) fn range_order(&self, key: &[Datum]) -> Ordering {
        let order = |edges: &[RangeEdge]| {
            first_difference(edges.iter().zip(key).map(|(edge, value)| edge.compare(value)))
        };
        match self {
            Self::Range { to, .. } if order(to).is_le() => Ordering::Less,
            Self::Range { from, .. } if order(from).is_le() => Ordering::Equal,
            _ => Ordering::Greater,
        }
    }

    pub(super) fn takes_hash(&self, hash: u64) -> bool {
        matches!(self, Self::Hash { modulus, remainder }
            if hash % u64::from(*modulus) == u64::from(*remainder))
    }

    /// Builds the condition that `keys` lie within the bound, which is never NULL. `siblings` are
    /// the bounds of the table's partitions, and matter only to the default.
    pub fn test(&self, keys: &[Expr], siblings: &[&Self]) -> Result<Expr> {
        let is_there = |key: &Expr| key.clone().is_null().negated();
        Ok(match self {
            Self::Default => {
                let others = siblings.iter().filter(|bound| ***bound != Self::Default);
                Expr::or(others.map(|it| it.test(keys, &[])).collect::<Result<_>>()?).negated()
            }
            Self::List(values) => {
                let equals = |value: &Datum| compared(&keys[0], CompareOp::NotDistinct, value);
                Expr::or(values.iter().map(equals).collect())
            }
            Self::Range { from, to } => {
                let ends = [at_least(keys, from), at_least(keys, to).negated()];
                Expr::and(keys.iter().map(is_there).chain(ends).collect())
            }
            Self::Hash { modulus, remainder } => {
                let number = |value: u32| Expr::literal(Datum::Int4(value as i32), DataType::Int4);
                let table = Expr::literal(Datum::Oid(0), DataType::Oid);
                let args = [&[table, number(*modulus), number(*remainder)], keys].concat();
                Expr::call("satisfies_hash_partition", args)?
            }
        })
    }
}

pub(super) fn compared(key: &Expr, op: CompareOp, value: &Datum) -> Expr {
    Expr::compare(op, key.clone(), Expr::literal(value.clone(), key.ty))
}

/// Builds `(keys) >= (edges)`.
fn at_least(keys: &[Expr], edges: &[RangeEdge]) -> Expr {
    keys.iter().zip(edges).rfold(Expr::boolean(true), |rest, (key, edge)| match edge {
        RangeEdge::Min => Expr::boolean(true),
        RangeEdge::Max => Expr::boolean(false),
        RangeEdge::Value(value) => {
            let tied = Expr::and(vec![compared(key, CompareOp::Eq, value), rest]);
            Expr::or(vec![compared(key, CompareOp::Gt, value), tied])
        }
    })
}
