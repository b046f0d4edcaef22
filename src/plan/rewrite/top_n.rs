//! A limit over a sort becomes one operator, which holds only the rows within the limit.

use std::collections::BTreeSet;
use std::mem;

use super::Context;
use crate::expr::{Expr, SortKey};
use crate::plan::exprs::{substitute, take};
use crate::plan::{Plan, as_column};

pub fn rewrite(plan: &mut Plan, context: &Context) {
    plan.rewrite(&mut |node| {
        absorb_sort(node, context);
        put_off_select_list(node, context);
    });
}

/// PostgreSQL reads the first rows in the order of a key from an index, and so never computes the
/// select list for the others. That matters if it would fail on them.
fn put_off_select_list(plan: &mut Plan, context: &Context) {
    let Plan::TopN { input, partition, order, .. } = plan else { return };
    let Plan::Project { input: rows, exprs } = &mut **input else { return };
    let column = |key: &SortKey| as_column(&exprs[as_column(&key.expr)?]);
    let Some(columns) = order.iter().map(column).collect::<Option<BTreeSet<_>>>() else { return };
    if partition.is_empty()
        && exprs.iter().any(Expr::is_partial)
        && !exprs.iter().any(|expr| context.is_volatile(expr))
        && rows.unique_keys(context.facts).iter().any(|key| key.is_subset(&columns))
    {
        order.iter_mut().for_each(|key| key.expr = substitute(take(&mut key.expr), exprs));
        let exprs = mem::take(exprs);
        **input = rows.take();
        *plan = plan.take().project(exprs);
    }
}

fn absorb_sort(plan: &mut Plan, context: &Context) {
    let Plan::TopN { input, partition, order, with_ties: false, .. } = plan else { return };
    if !partition.is_empty() || !order.is_empty() {
        return;
    }
    match &mut **input {
        Plan::Sort { input: below, order: sorted_by } => {
            *order = mem::take(sorted_by);
            **input = below.take();
        }
        Plan::Project { input: below, exprs }
            if matches!(**below, Plan::Sort { .. })
                && !exprs.iter().any(|expr| context.is_volatile(expr)) =>
        {
            let exprs = mem::take(exprs);
            **input = below.take();
            absorb_sort(plan, context);
            *plan = plan.take().project(exprs);
        }
        _ => {}
    }
}
