//! `value op ANY (array)` and `ALL`, which is also how IN lists run.
//!
//! A long list that is the same for every row is sorted once and then searched. Expressions are
//! plain data with no room for such state, so each thread remembers its last few lists.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use super::eval::{Truth, compare, decide};
use super::{CompareOp, Env, Expr, ExprKind};
use crate::error::Result;
use crate::types::{Array, Datum};

const SHORTEST_SORTED_LIST: usize = 32;
const REMEMBERED_LISTS: usize = 16;

thread_local! {
    static SORTED_LISTS: RefCell<Vec<SortedList>> = const { RefCell::new(Vec::new()) };
}

struct SortedList {
    /// Keeps the array's address from being reused, without keeping its items alive.
    array: Weak<Array>,
    /// Indexes of the items, in the items' order. NULLs come last.
    order: Vec<usize>,
}

pub(super) fn truth(
    all: bool,
    test: &Expr,
    value: Datum,
    array_expr: &Expr,
    row: &[Datum],
    env: &dyn Env,
) -> Result<Truth> {
    let array = array_expr.eval_ref(row, env)?;
    let Datum::Array(array) = &*array else { return Ok(None) };
    if array.items.is_empty() {
        return Ok(Some(all));
    }
    let mut pair = [value, Datum::Null];
    let Some((op, left)) = as_comparison_with_element(test) else {
        let tests = array.items.iter().map(|item| {
            pair[1] = item.clone();
            test.truth(&pair, env)
        });
        return decide(!all, tests);
    };

    let left = left.eval_ref(&pair, env)?;
    let is_membership = op == if all { CompareOp::NotEq } else { CompareOp::Eq };
    let is_constant = matches!(array_expr.kind, ExprKind::Literal(_) | ExprKind::Parameter(_));
    if is_membership && is_constant && array.items.len() >= SHORTEST_SORTED_LIST {
        return Ok(search(array, &left).map(|is_found| is_found != all));
    }
    decide(!all, array.items.iter().map(|item| Ok(compare(op, &left, item))))
}

/// The operator and the left side of a test that compares something with the bare element.
fn as_comparison_with_element(test: &Expr) -> Option<(CompareOp, &Expr)> {
    let ExprKind::Compare { op, left, right } = &test.kind else { return None };
    let is_element = |expr: &Expr| matches!(expr.kind, ExprKind::Column(1));
    let is_value = matches!(left.kind, ExprKind::Column(0));
    (is_element(right) && (is_value || !left.any(&is_element))).then_some((*op, left))
}

/// `value IN (array)`.
fn search(array: &Arc<Array>, value: &Datum) -> Truth {
    if value.is_null() {
        return None;
    }
    let items = &array.items;
    SORTED_LISTS.with_borrow_mut(|lists| {
        let known = lists.iter().position(|list| list.array.as_ptr() == Arc::as_ptr(array));
        let position = known.unwrap_or_else(|| {
            lists.retain(|list| list.array.strong_count() > 0);
            // Evicting the newest keeps the others useful when a query cycles through too many.
            lists.truncate(REMEMBERED_LISTS - 1);
            let mut order: Vec<usize> = (0..items.len()).collect();
            order.sort_unstable_by(|&a, &b| items[a].compare(&items[b]));
            lists.push(SortedList { array: Arc::downgrade(array), order });
            lists.len() - 1
        });
        let order = &lists[position].order;
        let is_found = order.binary_search_by(|&index| items[index].compare(value)).is_ok();
        let has_null = order.last().is_some_and(|&index| items[index].is_null());
        (is_found || !has_null).then_some(is_found)
    })
}
