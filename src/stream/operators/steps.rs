//! The stateless steps that follow a fragment's head.

use super::check_unfolded;
use crate::error::Result;
use crate::expr::{Env, Expr, ExprKind, SetCall, expand};
use crate::plan::fragment::Step;
use crate::stream::{Change, Context};
use crate::types::{Datum, Row};

/// Runs the steps over `context.output`, in place. It skips the rest of an epoch that is unwanted.
pub fn apply_steps(steps: &[Step], context: &mut Context<'_>) {
    let env = context.env;
    for step in steps {
        match step {
            Step::Filter(predicate) => retain(context, |change| predicate.holds(&change.row, env)),
            Step::Project(exprs) => project(exprs, context),
            Step::Expand { calls, ordinality } => {
                for Change { vnode, row, count } in std::mem::take(&mut context.output) {
                    if context.state.is_unwanted() {
                        break;
                    }
                    match expand_row(calls, *ordinality, &row, env) {
                        Ok(rows) => {
                            rows.into_iter().for_each(|row| context.emit(vnode, row, count))
                        }
                        Err(error) => context.fail(error, count),
                    }
                }
            }
            Step::Repeat(times) => retain(context, |change| {
                let times = times.eval(&change.row, env)?.as_i64().unwrap_or(0);
                change.count = change.count.wrapping_mul(times);
                Ok(times > 0)
            }),
        }
    }
}

/// Keeps the changes that `keep` accepts, and turns those for which it fails into errors.
fn retain(context: &mut Context<'_>, mut keep: impl FnMut(&mut Change) -> Result<bool>) {
    let mut changes = std::mem::take(&mut context.output);
    changes.retain_mut(|change| {
        !context.state.is_unwanted()
            && keep(change).unwrap_or_else(|error| {
                context.fail(error, change.count);
                false
            })
    });
    context.output = changes;
}

fn project(exprs: &[Expr], context: &mut Context<'_>) {
    let env = context.env;
    // Each row is built in the allocation that the row before it gave up.
    let mut spare = Row::new();
    retain(context, |change| {
        spare.clear();
        spare.reserve_exact(exprs.len());
        for expr in exprs {
            spare.push(match expr.kind {
                ExprKind::Column(index) => change.row[index].clone(),
                _ => expr.eval(&change.row, env)?,
            });
        }
        std::mem::swap(&mut change.row, &mut spare);
        Ok(true)
    });
}

fn expand_row(
    calls: &[SetCall],
    ordinality: bool,
    row: &[Datum],
    env: &dyn Env,
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for added in expand(calls, ordinality, row, env)? {
        rows.push([row, &added?].concat());
        check_unfolded(rows.len() as i64, "the result of a set-returning function")?;
    }
    Ok(rows)
}
