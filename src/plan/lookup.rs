//! How a scan is narrowed to a part of a key or an index, and made to follow its order.

use std::ops::Bound;

use super::{ColumnId, Plan, RelationId, Scan, Side, as_column, stored_column};
use crate::expr::{Expr, FunctionRef, SortKey};
use crate::types::SortOrder;

/// Narrows a scan. The rewrite that sets it keeps the filter above, so a source may give more rows
/// than were asked for. `V` is an expression in a plan and a value at run time.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup<V> {
    /// The index to read, or `None` to use the storage key.
    pub index: Option<RelationId>,
    /// The values to look for in the leading key columns. IN and `= ANY` give several prefixes, all
    /// of one length, and a source drops duplicates. A range on the first column has one empty
    /// prefix. In a plan, an array stands for each of its elements.
    pub prefixes: Vec<Vec<V>>,
    /// `lower` and `upper` bound the key column that follows the prefix. They compare values, so
    /// `lower` is the smaller one even if the column is stored descending.
    pub lower: Bound<V>,
    pub upper: Bound<V>,
    /// Among the rows that equal an included bound, the range ends at these values of the next key
    /// columns, as it does for `(a, b) >= (x, y)`.
    pub lower_tail: Vec<V>,
    pub upper_tail: Vec<V>,
    /// A test of the bounded column by a function that has a `text_prefix`, with its pattern. The
    /// executor turns it into bounds.
    pub pattern: Option<(FunctionRef, V)>,
    /// Whether rows with a NULL in the bounded column are unwanted. A bound implies that.
    pub skips_nulls: bool,
    /// An order that the key can give, and that a sort above asks for.
    pub order: Vec<(ColumnId, SortOrder)>,
    /// Other lookups that find all the wanted rows. Which is cheapest depends on the values, so the
    /// executor chooses. They have no order and no alternatives of their own.
    pub alternatives: Vec<Self>,
}

macro_rules! values {
    ($name:ident, $iter:ident $(, $mut:tt)?) => {
        /// All values, those of the alternatives included.
        pub fn $name(&$($mut)? self) -> Vec<&$($mut)? V> {
            let mut found: Vec<_> = self.prefixes.$iter().flatten().collect();
            for bound in [&$($mut)? self.lower, &$($mut)? self.upper] {
                if let Bound::Included(value) | Bound::Excluded(value) = bound {
                    found.push(value);
                }
            }
            found.extend(self.lower_tail.$iter().chain(self.upper_tail.$iter()));
            found.extend(self.pattern.$iter().map(|(_, pattern)| pattern));
            found.extend(self.alternatives.$iter().flat_map(Self::$name));
            found
        }
    };
}

impl<V> Lookup<V> {
    /// Finds the rows whose keys begin with one of the prefixes.
    pub fn new(index: Option<RelationId>, prefixes: Vec<Vec<V>>) -> Self {
        Self {
            index,
            prefixes,
            lower: Bound::Unbounded,
            upper: Bound::Unbounded,
            lower_tail: Vec::new(),
            upper_tail: Vec::new(),
            pattern: None,
            skips_nulls: false,
            order: Vec::new(),
            alternatives: Vec::new(),
        }
    }

    values!(values, iter);
    values!(values_mut, iter_mut, mut);

    /// The indexes that the executor may read.
    pub fn indexes(&self) -> impl Iterator<Item = RelationId> {
        self.index.into_iter().chain(self.alternatives.iter().filter_map(|it| it.index))
    }

    pub fn prefix_len(&self) -> usize {
        self.prefixes.first().map_or(0, Vec::len)
    }

    /// How many ends of the range after the prefix are closed.
    pub fn bound_count(&self) -> usize {
        let is_closed = |bound| self.pattern.is_some() || !matches!(bound, &Bound::Unbounded);
        usize::from(is_closed(&self.lower)) + usize::from(is_closed(&self.upper))
    }

    /// Whether it leaves out rows by their values.
    pub fn narrows(&self) -> bool {
        self.prefixes.is_empty() || self.prefix_len() + self.bound_count() > 0
    }
}

impl Plan {
    /// Traces `expr` down to the scanned column that it copies, and records the way in `path`. It
    /// passes only nodes for which skipping the scanned rows of one value removes just the output rows
    /// with that value.
    pub fn origin(&self, expr: &Expr, path: &mut Vec<usize>) -> Option<(&Scan, usize)> {
        self.origin_in_branch(expr, path, None)
    }

    /// Like [`Self::origin`], but passes a union too, by its input of this number.
    pub(super) fn origin_in_branch(
        &self,
        expr: &Expr,
        path: &mut Vec<usize>,
        branch: Option<usize>,
    ) -> Option<(&Scan, usize)> {
        let column = as_column(expr)?;
        let (position, input, expr) = match self {
            Plan::Scan(scan) => return scan.lookup.is_none().then_some((scan, column)),
            Plan::Filter { input, .. } => (0, &**input, expr),
            Plan::Project { input, exprs } | Plan::Aggregate { input, keys: exprs, .. } => {
                (0, &**input, exprs.get(column)?)
            }
            Plan::Union(inputs) => (branch?, inputs.get(branch?)?, expr),
            Plan::Join(join) => {
                let (side, column) = match column.checked_sub(join.left.width()) {
                    None => (Side::Left, column),
                    Some(column) => (Side::Right, column),
                };
                if join.kind.keeps_unmatched(side.other()) {
                    return None;
                }
                (side.pick(0, 1), join.input(side), &Expr::column(column, expr.ty))
            }
            _ => return None,
        };
        path.push(position);
        input.origin_in_branch(expr, path, branch)
    }

    /// If the plan only filters and projects a scan, returns the scan, and as many of the leading
    /// keys of `order` as are its columns.
    pub fn scanned_order(&self, order: &[SortKey]) -> Option<(&Scan, Vec<(ColumnId, SortOrder)>)> {
        let column = |key: &SortKey| Some((stored_column(&key.expr)?, key.order));
        let (mut plan, mut columns) = (self, Vec::from_iter(order.iter().map_while(column)));
        loop {
            plan = match plan {
                Plan::Filter { input, .. } => input,
                Plan::Project { input, exprs } => {
                    let below = |(at, order): (usize, _)| Some((stored_column(&exprs[at])?, order));
                    columns = columns.into_iter().map_while(below).collect();
                    input
                }
                Plan::Scan(scan) => {
                    let ids = columns.into_iter().map(|(at, order)| (scan.columns[at].0, order));
                    return Some((scan, ids.collect()));
                }
                _ => return None,
            };
        }
    }
}
