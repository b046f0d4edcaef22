//! Bounds how far a statement grows beyond its text.
//!
//! Views, stars and the constructs that read an operand twice all make copies, and copies of copies
//! double with each level.

use super::coerce::Operand;
use super::state::Binder;
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::Expr;
use crate::limits::{MAX_EXPANDED_NODES, MAX_TARGETS};
use crate::plan::Plan;

impl Binder<'_> {
    /// Counts `nodes` more expression nodes towards the statement's size limit. Each column of each
    /// relation counts as a node too.
    pub fn grow(&mut self, nodes: usize) -> Result<()> {
        self.grown_nodes += nodes;
        if self.grown_nodes + self.variables.len() > MAX_EXPANDED_NODES {
            return Err(too_complex());
        }
        Ok(())
    }

    pub fn grow_by_copies(&mut self, expr: &Expr, copies: usize) -> Result<()> {
        self.grow(copies * nodes(expr))
    }

    pub fn copy(&mut self, operand: &Operand) -> Result<Operand> {
        self.grow_by_copies(&operand.expr, 1).map(|()| operand.clone())
    }
}

pub fn check_count(count: usize, limit: usize, things: &str) -> Result<()> {
    if count > limit {
        bail!(StatementTooComplex, "statement has more than {limit} {things}");
    }
    Ok(())
}

/// PostgreSQL keeps sort keys, grouping keys and window functions in the select list.
pub fn check_targets(count: usize) -> Result<()> {
    if count > MAX_TARGETS {
        bail!(TooManyColumns, "target lists can have at most {MAX_TARGETS} entries");
    }
    Ok(())
}

pub fn plan_nodes(plan: &Plan) -> usize {
    let mut count = 0;
    plan.visit(&mut |node| {
        count += 1 + node.width() + node.exprs().into_iter().map(nodes).sum::<usize>();
    });
    count
}

pub fn nodes(expr: &Expr) -> usize {
    let mut nodes = 0;
    expr.visit(&mut |_| nodes += 1);
    nodes
}

fn too_complex() -> Error {
    sql_error!(StatementTooComplex, "statement is too complex").with_detail(format!(
        "With its views, stars and repeated operands written out, it has more than \
         {MAX_EXPANDED_NODES} parts."
    ))
}
