//! An equality between the two sides of a join becomes a key to hash on.

use super::Context;
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::exprs::{conjunction, is_on_side, onto_side, terms_of};
use crate::plan::shapes::equality;
use crate::plan::{JoinKey, Plan, Side, reads_columns};

pub fn rewrite(plan: &mut Plan, context: &Context) {
    plan.rewrite(&mut |node| {
        let Plan::Join(join) = node else { return };
        let (width, mut rest) = (join.left.width(), Vec::new());
        for term in terms_of(join.condition.take()) {
            match as_key(&term, width).filter(|_| !context.is_volatile(&term)) {
                Some(key) => join.keys.push(key),
                None => rest.push(term),
            }
        }
        join.condition = conjunction(rest);
    });
}

fn as_key(term: &Expr, left_width: usize) -> Option<JoinKey> {
    let (a, b) = equality(term)?;
    let reads = |expr, side| reads_columns(expr) && is_on_side(expr, side, left_width);
    let (left, right) = [(a, b), (b, a)]
        .into_iter()
        .find(|(left, right)| reads(left, Side::Left) && reads(right, Side::Right))?;
    Some(JoinKey {
        left: left.clone(),
        right: onto_side(right.clone(), Side::Right, left_width),
        nulls_match: matches!(term.kind, ExprKind::Compare { op: CompareOp::NotDistinct, .. }),
    })
}
