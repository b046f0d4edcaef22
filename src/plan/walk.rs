//! Generic access to a node's inputs and expressions, shared and exclusive.

use std::collections::BTreeSet;

use super::shapes::reads_outer;
use super::{Join, JoinKey, OnConflict, Plan, Scan, Write, WriteAction};
use crate::expr::Expr;

/// Defines the accessors for one kind of borrow. Patterns bind the same way for both, so only the
/// names of a few methods differ.
macro_rules! accessors {
    ($inputs:ident, $exprs:ident, $iter:ident, $deref:ident, $values:ident $(, $mut:tt)?) => {
        pub fn $inputs(&$($mut)? self) -> Vec<&$($mut)? Plan> {
            match self {
                Plan::Scan(_)
                | Plan::Values { .. }
                | Plan::Cte { .. }
                | Plan::Shared(_)
                | Plan::WorkTable { .. } => Vec::new(),
                Plan::Filter { input, .. }
                | Plan::Project { input, .. }
                | Plan::Expand { input, .. }
                | Plan::Aggregate { input, .. }
                | Plan::Window { input, .. }
                | Plan::Sort { input, .. }
                | Plan::TopN { input, .. }
                | Plan::Lock { input, .. } => vec![input.$deref()],
                Plan::Apply { left, right, .. }
                | Plan::SetOp { left, right, .. }
                | Plan::Recursive { seed: left, step: right, .. } => {
                    vec![left.$deref(), right.$deref()]
                }
                Plan::Join(join) => {
                    let Join { left, right, .. } = join.$deref();
                    vec![left, right]
                }
                Plan::Union(inputs) => inputs.$iter().collect(),
                Plan::Write(write) => vec![&$($mut)? write.input],
            }
        }

        /// This node's own expressions. The constraints of a write's target are not among them.
        pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
            let mut found = Vec::new();
            match self {
                Plan::Scan(Scan { lookup: Some(lookup), .. }) => return lookup.$values(),
                Plan::Values { rows, .. } => found.extend(rows.$iter().flatten()),
                Plan::Filter { predicate, .. } => found.push(predicate),
                Plan::Project { exprs, .. } => found.extend(exprs),
                Plan::Expand { calls, .. } => {
                    found.extend(calls.$iter().flat_map(|call| call.args.$iter()));
                }
                Plan::Join(join) => {
                    let Join { keys, condition, .. } = join.$deref();
                    found.extend(keys.$iter().flat_map(|JoinKey { left, right, .. }| [left, right]));
                    found.extend(condition);
                }
                Plan::Apply { args, condition, .. } => found.extend(args.$iter().chain(condition)),
                Plan::Aggregate { keys, calls, .. } => {
                    found.extend(keys);
                    found.extend(calls.$iter().flat_map(|call| call.$exprs()));
                }
                Plan::Window { partition, order, calls, .. } => {
                    found.extend(partition);
                    found.extend(order.$iter().map(|key| &$($mut)? key.expr));
                    found.extend(calls.$iter().flat_map(|call| call.$exprs()));
                }
                Plan::Sort { order, .. } => {
                    found.extend(order.$iter().map(|key| &$($mut)? key.expr));
                }
                Plan::TopN { partition, order, offset, limit, .. } => {
                    found.extend(partition);
                    found.extend(order.$iter().map(|key| &$($mut)? key.expr));
                    found.extend(offset.$iter().chain(limit));
                }
                Plan::Write(write) => {
                    let Write { action, .. } = write.$deref();
                    match action {
                        WriteAction::Update { row } => found.extend(row),
                        WriteAction::Insert {
                            on_conflict: Some(OnConflict { update: Some(update), .. }),
                        } => found.extend(update.row.$iter().chain(update.filter.$iter())),
                        WriteAction::Insert { .. } | WriteAction::Delete | WriteAction::DeleteStored => {}
                    }
                }
                Plan::Scan(_)
                | Plan::Union(_)
                | Plan::SetOp { .. }
                | Plan::Cte { .. }
                | Plan::Shared(_)
                | Plan::Recursive { .. }
                | Plan::WorkTable { .. }
                | Plan::Lock { .. } => {}
            }
            found
        }
    };
}

impl Plan {
    accessors!(inputs, exprs, iter, as_ref, values);
    accessors!(inputs_mut, exprs_mut, iter_mut, as_mut, values_mut, mut);

    /// Calls `f` on every node, parents first.
    pub fn visit<'a>(&'a self, f: &mut impl FnMut(&'a Plan)) {
        f(self);
        self.inputs().into_iter().for_each(|input| input.visit(f));
    }

    /// Calls `f` on every node, inputs first.
    pub fn rewrite(&mut self, f: &mut impl FnMut(&mut Plan)) {
        self.inputs_mut().into_iter().for_each(|input| input.rewrite(f));
        f(self);
    }

    /// Whether `f` holds for some node.
    pub fn any(&self, f: &impl Fn(&Plan) -> bool) -> bool {
        f(self) || self.inputs().into_iter().any(|input| input.any(f))
    }

    /// Whether the plan reads an `Outer` value of the scope that it runs in.
    pub fn is_correlated(&self) -> bool {
        self.exprs().into_iter().any(reads_outer)
            || match self {
                Plan::Apply { left, .. } => left.is_correlated(),
                Plan::Shared(scan) => scan.summary.is_correlated,
                _ => self.inputs().into_iter().any(Plan::is_correlated),
            }
    }

    /// The ids of the enclosing recursions whose work tables the plan reads.
    pub fn work_tables(&self) -> BTreeSet<usize> {
        let mut ids: BTreeSet<_> = self.inputs().into_iter().flat_map(Plan::work_tables).collect();
        match self {
            Plan::WorkTable { id, .. } => ids.extend([id]),
            Plan::Shared(scan) => ids.extend(&scan.summary.work_tables),
            Plan::Recursive { id, .. } => ids.retain(|other| other != id),
            _ => {}
        }
        ids
    }

    pub fn node_count(&self) -> usize {
        1 + self.inputs().into_iter().map(Plan::node_count).sum::<usize>()
    }

    /// Whether `test` holds for one of the expressions of some node.
    pub fn any_expr(&self, test: impl Fn(&Expr) -> bool) -> bool {
        self.any(&|node| node.exprs().into_iter().any(&test))
    }
}
