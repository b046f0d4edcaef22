//! A filter on the leading columns of the storage key, or of an index, narrows the scan below it.
//! The filter stays, so a lookup only has to find no fewer rows than the filter keeps.

use std::ops::Bound;

use super::Context;
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::shapes::{Restriction, restriction};
use crate::plan::{ColumnId, Lookup, Plan, RelationFacts, RelationId, Scan, conjuncts};
use crate::types::{Datum, SortOrder};

/// How many rows a scan reads in the time of one seek.
pub const SEEK_COST_ROWS: u64 = 16;

/// An order in which a relation's rows can be found.
pub struct AccessPath<'a> {
    /// The index to read, or `None` to use the storage key.
    pub index: Option<RelationId>,
    pub columns: &'a [(ColumnId, SortOrder)],
    is_unique: bool,
    hashed_values: Option<usize>,
    vnode_count: u32,
}

impl<'a> AccessPath<'a> {
    pub fn all(relation: &'a RelationFacts) -> impl Iterator<Item = Self> {
        let stored = relation.key.iter().map(|key| Self {
            index: None,
            columns: &key.columns,
            is_unique: key.is_unique,
            hashed_values: key.hashed_values,
            vnode_count: key.vnode_count,
        });
        stored.chain(relation.indexes.iter().map(|index| Self {
            index: Some(index.id),
            columns: &index.columns,
            is_unique: index.is_unique,
            hashed_values: None,
            vnode_count: 1,
        }))
    }

    /// How many seeks it takes to reach the rows that have given values in the first `prefix_len`
    /// columns.
    pub fn seeks(&self, prefix_len: usize) -> u64 {
        let knows_vnode = self.hashed_values.is_some_and(|hashed| hashed <= prefix_len);
        if knows_vnode { 1 } else { self.vnode_count.max(1).into() }
    }

    pub fn finds_one_row(&self, prefix_len: usize) -> bool {
        self.is_unique && prefix_len == self.columns.len()
    }
}

pub fn rewrite(plan: &mut Plan, context: &Context) {
    plan.rewrite(&mut |node| {
        if let Plan::Filter { input, predicate } = node
            && let Plan::Scan(scan) = &mut **input
        {
            scan.lookup = best_lookup(scan, predicate, context);
        }
    });
}

fn best_lookup(scan: &Scan, predicate: &Expr, context: &Context) -> Option<Lookup<Expr>> {
    // An array in a lookup stands for its elements, so a column of arrays cannot be looked up.
    let is_usable = |it: &Restriction| {
        scan.columns[it.column].1.element().is_none() && !context.is_volatile(it.value)
    };
    let restrictions: Vec<_> =
        conjuncts(predicate).iter().filter_map(restriction).filter(is_usable).collect();
    if restrictions.is_empty() {
        return None;
    }
    let relation = context.facts.relation(scan.relation);
    let on_column =
        |id: ColumnId| restrictions.iter().filter(move |it| scan.columns[it.column].0 == id);
    let candidates = AccessPath::all(&relation).filter_map(|path| {
        let equal = |(id, _): &(ColumnId, _)| {
            on_column(*id).filter(|it| it.op == CompareOp::Eq).min_by_key(|it| it.is_list)
        };
        let prefix: Vec<&Restriction> = path.columns.iter().map_while(equal).collect();
        let bound = |exclusive, inclusive| {
            let next =
                path.columns.get(prefix.len()).into_iter().flat_map(|(id, _)| on_column(*id));
            let mut bounds = next.filter(|it| it.op == exclusive || it.op == inclusive);
            bounds.next().map_or(Bound::Unbounded, |it| {
                (if it.op == exclusive { Bound::Excluded } else { Bound::Included })(
                    it.value.clone(),
                )
            })
        };
        let (lower, upper) =
            (bound(CompareOp::Gt, CompareOp::GtEq), bound(CompareOp::Lt, CompareOp::LtEq));
        let bounds =
            [&lower, &upper].into_iter().filter(|it| !matches!(it, Bound::Unbounded)).count();

        // A single seek is always worth it: a prepared plan outlives the row count.
        let seeks = path.seeks(prefix.len());
        let all_seeks = prefix.iter().map(|it| choices(it)).fold(seeks, u64::saturating_mul);
        let is_cheap = seeks == 1 || all_seeks.saturating_mul(SEEK_COST_ROWS) < relation.rows;
        let rank = (path.finds_one_row(prefix.len()), prefix.len(), bounds, path.index.is_none());
        let prefixes = vec![prefix.iter().map(|it| it.value.clone()).collect()];
        (is_cheap && prefix.len() + bounds > 0)
            .then_some((rank, Lookup { index: path.index, prefixes, lower, upper }))
    });
    candidates.max_by_key(|(rank, _)| *rank).map(|(_, lookup)| lookup)
}

fn choices(restriction: &Restriction) -> u64 {
    match &restriction.value.kind {
        ExprKind::Literal(Datum::Array(array)) => array.items.len() as u64,
        ExprKind::Array(items) => items.len() as u64,
        _ => 1,
    }
}
