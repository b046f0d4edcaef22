//! A tree of joins, flattened: its leaves, and predicates over all their columns side by side.

use std::collections::BTreeSet;

use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::exprs::{MAX_INLINED_SIZE, shifted, size, substitute, terms_of};
use crate::plan::rewrite::Context;
use crate::plan::{Join, JoinKind, Plan};

#[derive(Default)]
pub struct Graph {
    pub leaves: Vec<Leaf>,
    pub terms: Vec<Expr>,
    /// For each column, the number of the leaf that it comes from.
    owners: Vec<usize>,
}

pub struct Leaf {
    pub plan: Plan,
    pub first_column: usize,
    /// If the leaf is the inner side of a left, semi or anti join, this holds that join's kind and
    /// condition.
    pub attachment: Option<(JoinKind, Vec<Expr>)>,
}

/// An expression over one leaf, in a class of expressions that are all equal.
pub struct Member {
    pub leaf: usize,
    pub expr: Expr,
}

pub fn can_reorder(join: &Join, context: &Context) -> bool {
    join.kind != JoinKind::Full && !join.condition.iter().any(|it| context.is_volatile(it))
}

impl Graph {
    /// Adds `plan`, and gives its outputs. Projections are pulled above all the joins, where they
    /// see the fewest rows. `growth` is the factor by which the projections already pulled up may
    /// enlarge an expression.
    pub fn add(&mut self, plan: Plan, growth: usize, context: &Context) -> Vec<Expr> {
        let grown = |exprs: &[Expr]| growth * exprs.iter().map(size).max().unwrap_or(1);
        match plan {
            Plan::Join(join) if can_reorder(&join, context) => {
                self.add_join(*join, growth, context)
            }
            Plan::Filter { input, predicate } if !context.is_volatile(&predicate) => {
                let outputs = self.add(*input, growth, context);
                self.terms.extend(substitute(predicate, &outputs).into_conjuncts());
                outputs
            }
            Plan::Project { input, exprs }
                if grown(&exprs) <= MAX_INLINED_SIZE
                    && !exprs.iter().any(|expr| context.is_volatile(expr)) =>
            {
                let outputs = self.add(*input, grown(&exprs), context);
                exprs.into_iter().map(|expr| substitute(expr, &outputs)).collect()
            }
            leaf => self.add_leaf(leaf),
        }
    }

    fn add_join(&mut self, join: Join, growth: usize, context: &Context) -> Vec<Expr> {
        let Join { kind, left, right, condition, .. } = join;
        let left_width = left.width();
        let (left, right) = match kind {
            JoinKind::Inner => (self.add(left, growth, context), self.add(right, growth, context)),
            JoinKind::Right => {
                let right = self.add(right, growth, context);
                (self.add_leaf(left), right)
            }
            _ => (self.add(left, growth, context), self.add_leaf(right)),
        };
        let mut outputs = left;
        outputs.extend(right);
        let terms = terms_of(condition.map(|condition| substitute(condition, &outputs)));
        match (kind, self.leaves.last_mut()) {
            (JoinKind::Inner, _) | (_, None) => self.terms.extend(terms),
            (JoinKind::Right, Some(leaf)) => leaf.attachment = Some((JoinKind::Left, terms)),
            (_, Some(leaf)) => leaf.attachment = Some((kind, terms)),
        }
        if !kind.gives_right() {
            outputs.truncate(left_width);
        }
        outputs
    }

    fn add_leaf(&mut self, plan: Plan) -> Vec<Expr> {
        let (columns, first_column) = (plan.column_exprs(), self.owners.len());
        self.owners.resize(first_column + columns.len(), self.leaves.len());
        self.leaves.push(Leaf { plan, first_column, attachment: None });
        columns.into_iter().map(|column| shifted(column, first_column)).collect()
    }

    pub fn leaves_of(&self, expr: &Expr) -> BTreeSet<usize> {
        expr.columns().into_iter().map(|column| self.owners[column]).collect()
    }

    /// Takes the equalities between leaves out of the terms, as classes. Any two members of a class
    /// can be joined, though the query may never have compared them.
    pub fn take_classes(&mut self) -> Vec<Vec<Member>> {
        let mut classes: Vec<Vec<Member>> = Vec::new();
        for term in std::mem::take(&mut self.terms) {
            let Some(members) = self.as_members(&term) else {
                self.terms.push(term);
                continue;
            };
            let is_in = |class: &[Member], new: &Member| class.iter().any(|it| it.expr == new.expr);
            let touched = classes.extract_if(.., |class| members.iter().any(|it| is_in(class, it)));
            let mut class: Vec<Member> = touched.flatten().collect();
            for member in members {
                if !is_in(&class, &member) {
                    class.push(member);
                }
            }
            classes.push(class);
        }
        classes
    }

    fn as_members(&self, term: &Expr) -> Option<[Member; 2]> {
        let ExprKind::Compare { op: CompareOp::Eq, left, right } = &term.kind else { return None };
        let member = |expr: &Expr| {
            let mut leaves = self.leaves_of(expr);
            let leaf = leaves.pop_first().filter(|_| leaves.is_empty() && !expr.can_fail())?;
            self.leaves[leaf].attachment.is_none().then(|| Member { leaf, expr: expr.clone() })
        };
        Some([member(left)?, member(right)?]).filter(|[a, b]| a.leaf != b.leaf)
    }
}
