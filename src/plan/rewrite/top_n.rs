//! A limit over a sort becomes one operator, which holds only the rows within the limit.

use std::mem;

use super::Context;
use crate::plan::Plan;

pub fn rewrite(plan: &mut Plan, context: &Context) {
    plan.rewrite(&mut |node| absorb_sort(node, context));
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
