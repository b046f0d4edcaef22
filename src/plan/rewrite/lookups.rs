//! A filter on the leading columns of the storage key, or of an index, narrows the scan below it.
//! The filter stays, so a lookup only has to find no fewer rows than the filter keeps.
//!
//! The planner ranks lookups by their shape. It passes the others on as alternatives, because only
//! the executor knows the values, and can count the keys that each would find.

use std::cmp::Reverse;

use super::Context;
use super::key_edges::EdgeFinder;
use crate::expr::{CompareOp, Expr, ExprKind, FunctionRef};
use crate::plan::shapes::{Restriction, restriction};
use crate::plan::{
    ColumnId, Lookup, Plan, RelationFacts, RelationId, Scan, conjuncts, reads_columns,
    stored_column,
};
use crate::types::{Datum, SortOrder};

/// How many rows a scan reads in the time of one seek.
pub const SEEK_COST_ROWS: u64 = 16;

/// The executor may count the keys of each alternative, so there are only a few.
const MAX_ALTERNATIVES: usize = 3;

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
            scan.lookup = best_lookup(scan, predicate, context).map(Box::new);
        }
    });
}

/// What a filter makes of one access path. Its lookup may find all rows.
pub struct Candidate<'a> {
    pub path: AccessPath<'a>,
    pub lookup: Lookup<Expr>,
    /// For each column of the prefix, whether it has a list of values.
    pub lists: Vec<bool>,
    prefix_count: u64,
}

impl<'a> Candidate<'a> {
    pub fn new(
        path: AccessPath<'a>,
        scan: &Scan,
        predicate: Option<&Expr>,
        context: &Context,
    ) -> Self {
        let terms = predicate.map_or(&[][..], conjuncts);
        // An array in a lookup stands for its elements, so a column of arrays cannot be looked up.
        let is_usable = |column: usize, value: &Expr| {
            scan.columns[column].1.element().is_none() && !context.is_volatile(value)
        };
        let equal = |(id, _): &(ColumnId, _)| {
            let own = terms.iter().filter_map(restriction).filter(|it| {
                it.op == CompareOp::Eq
                    && scan.columns[it.column].0 == *id
                    && is_usable(it.column, it.value)
            });
            own.min_by_key(|it| it.is_list)
        };
        let prefix: Vec<Restriction> = path.columns.iter().map_while(equal).collect();
        let values = prefix.iter().map(|it| it.value.clone()).collect();
        let mut lookup = Lookup::new(path.index, vec![values]);
        if let rest @ [(next, _), ..] = &path.columns[prefix.len()..] {
            let finder = EdgeFinder { scan, is_usable: &is_usable };
            (lookup.lower, lookup.lower_tail) = finder.edge(terms, rest, CompareOp::Gt);
            (lookup.upper, lookup.upper_tail) = finder.edge(terms, rest, CompareOp::Lt);
            let is_next = |column: usize| scan.columns[column].0 == *next;
            let mut patterns = terms.iter().filter_map(prefix_test);
            let pattern = patterns.find(|(_, at, value)| is_next(*at) && is_usable(*at, value));
            lookup.pattern = pattern.map(|(test, _, value)| (test, value.clone()));
            lookup.skips_nulls = terms.iter().filter_map(not_null).any(is_next);
        }
        let prefix_count = prefix.iter().map(choices).fold(1, u64::saturating_mul);
        Self { path, lookup, lists: prefix.iter().map(|it| it.is_list).collect(), prefix_count }
    }

    /// Whether it finds at most one row for each prefix.
    pub fn finds_one_row(&self) -> bool {
        self.path.finds_one_row(self.lookup.prefix_len())
    }

    /// The columns by which the lookup narrows the scan.
    fn columns(&self) -> impl Iterator<Item = ColumnId> {
        let count = self.lookup.prefix_len() + self.lookup.bound_count().min(1);
        self.path.columns[..count].iter().map(|(id, _)| *id)
    }
}

fn best_lookup(scan: &Scan, predicate: &Expr, context: &Context) -> Option<Lookup<Expr>> {
    let relation = context.facts.relation(scan.relation);
    let is_cheap = |it: &Candidate| {
        // A single seek is always worth it: a prepared plan outlives the row count.
        let seeks = it.path.seeks(it.lookup.prefix_len());
        let all_seeks = seeks.saturating_mul(it.prefix_count);
        seeks == 1 || all_seeks.saturating_mul(SEEK_COST_ROWS) < relation.rows
    };
    let mut candidates: Vec<_> = AccessPath::all(&relation)
        .map(|path| Candidate::new(path, scan, Some(predicate), context))
        .filter(|it| it.lookup.narrows() && is_cheap(it))
        .collect();
    // Of two equal indexes, the newer comes first.
    candidates.reverse();
    candidates.sort_by_key(|it| {
        let Lookup { index, lower_tail, upper_tail, .. } = &it.lookup;
        let (prefix, bounds) = (it.lookup.prefix_len(), it.lookup.bound_count());
        let tails = lower_tail.len() + upper_tail.len();
        Reverse((it.finds_one_row(), prefix, bounds, tails, index.is_none()))
    });
    let mut candidates = candidates.into_iter();
    let mut best = candidates.next()?;
    if !best.finds_one_row() && !relation.is_computed() {
        let differs = |it: &Candidate| it.columns().any(|id| best.columns().all(|own| own != id));
        let others = candidates.filter(differs).take(MAX_ALTERNATIVES);
        best.lookup.alternatives = others.map(|it| it.lookup).collect();
    }
    Some(best.lookup)
}

/// The function, the column and the pattern of a test that may fix how a text begins.
fn prefix_test(term: &Expr) -> Option<(FunctionRef, usize, &Expr)> {
    let ExprKind::Call { function, args } = &term.kind else { return None };
    let (prefix_of, [text, pattern]) = (function.text_prefix?, &args[..]) else { return None };
    let literal = pattern.as_literal().and_then(Datum::as_str);
    let is_useful = !reads_columns(pattern) && literal.is_none_or(|it| !prefix_of(it).is_empty());
    is_useful.then_some((*function, stored_column(text)?, pattern))
}

/// The column of `column IS NOT NULL`.
fn not_null(term: &Expr) -> Option<usize> {
    let ExprKind::Not(test) = &term.kind else { return None };
    let ExprKind::IsNull(value) = &test.kind else { return None };
    stored_column(value)
}

fn choices(restriction: &Restriction) -> u64 {
    match &restriction.value.kind {
        ExprKind::Literal(Datum::Array(array)) => array.items.len() as u64,
        ExprKind::Array(items) => items.len() as u64,
        _ => 1,
    }
}
