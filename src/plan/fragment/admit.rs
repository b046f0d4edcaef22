//! Refuses the constructs that a materialized view cannot maintain.

use crate::error::{Error, Result};
use crate::expr::{Expr, ExprKind, FunctionRef, Volatility};
use crate::plan::{Plan, Query, SubqueryKind};

/// Refuses a view's query if any of its nodes, or the test of any ANY subquery, must be refused.
pub fn admit_query(query: &Query) -> Result<()> {
    let mut nodes = Vec::new();
    query.plans().for_each(|plan| plan.visit(&mut |node| nodes.push(node)));
    nodes.into_iter().try_for_each(admit_node)?;
    query.subqueries.iter().try_for_each(|subquery| match &subquery.kind {
        SubqueryKind::Any { test, .. } => admit_expr(test, Volatility::Clock),
        _ => Ok(()),
    })
}

/// Refuses one node if its result could change while the tables do not, or if it cannot be
/// maintained. Uses of the clock pass here, and `cut` later refuses any that no operator serves.
pub fn admit_node(plan: &Plan) -> Result<()> {
    match plan {
        Plan::Lock { .. } => return Err(refuse("FOR UPDATE or FOR SHARE")),
        Plan::Write(_) => return Err(refuse("a data-modifying statement")),
        Plan::Expand { calls, .. } => {
            let is_unsteady = |function: &FunctionRef| function.volatility > Volatility::Zoned;
            if let Some(function) = calls.iter().map(|call| call.function).find(is_unsteady) {
                return Err(refuse_function(function));
            }
        }
        _ => {}
    }
    plan.exprs().into_iter().try_for_each(|expr| admit_expr(expr, Volatility::Clock))
}

/// Refuses an expression that is more volatile than `most`, and names the part that makes it so.
pub fn admit_expr(expr: &Expr, most: Volatility) -> Result<()> {
    if expr.any(&|node| matches!(node.kind, ExprKind::Parameter(_))) {
        return Err(refuse("a bound parameter"));
    }
    let mut culprit = expr;
    if culprit.volatility() <= most {
        return Ok(());
    }
    while let Some(child) = culprit.children().find(|child| child.volatility() > most) {
        culprit = child;
    }
    Err(match &culprit.kind {
        ExprKind::Call { function, .. } => refuse_function(*function),
        ExprKind::Cast { arg, .. } => refuse(&format!("a cast from {} to {}", arg.ty, culprit.ty)),
        _ => refuse(&format!("the expression {culprit}")),
    })
}

fn refuse_function(function: FunctionRef) -> Error {
    let name = function.name;
    match function.volatility {
        Volatility::Clock => refuse(&format!("this use of {name}()")),
        Volatility::Volatile => refuse(&format!("the volatile function {name}()")),
        _ => refuse(&format!("the function {name}()"))
            .with_detail("Its result depends on the catalog or on the session."),
    }
}

pub fn refuse(construct: &str) -> Error {
    Error::unsupported(format_args!("{construct} in a materialized view"))
}
