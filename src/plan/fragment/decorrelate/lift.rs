//! Lifts the correlated parts of a plan out of it, into a join with the outer rows.
//!
//! Any predicate can rise through projections and inner joins. Through an aggregate, a window or
//! a top-n only an equality with an outer value can, by becoming one more key. What cannot be
//! lifted is evaluated over the [`Domain`].
//!
//! Once its predicates are gone, a plan sees rows that no outer row asks for. So projections rise
//! too, and nothing that can fail is left below a predicate that guarded it.

use super::domain::Domain;
use super::{rebind, substitute_all};
use crate::expr::{CompareOp, Env, Expr, ExprKind};
use crate::plan::as_column;
use crate::plan::fragment::{only_if, substitute};
use crate::plan::reads_outer;
use crate::plan::{Facts, Join, JoinKind, Plan};

/// `SELECT columns FROM plan WHERE predicates`, in which only `plan` is sure not to be correlated.
pub struct Lifted {
    pub plan: Plan,
    pub columns: Vec<Expr>,
    pub predicates: Vec<Expr>,
}

pub fn lift(plan: Plan, domain: &Domain, env: &dyn Env) -> Lifted {
    match plan {
        Plan::Project { input, exprs } => {
            let lifted = lift(*input, domain, env);
            Lifted { columns: substitute_all(exprs, &lifted.columns), ..lifted }
        }
        _ if !plan.is_correlated() => Lifted::whole(plan),
        Plan::Filter { input, predicate } => lift(*input, domain, env).filter(predicate),
        _ => {
            let lifted = match &plan {
                Plan::Join(join) => lift_join(join, domain, env),
                Plan::Aggregate { keys, .. } if keys.is_empty() => None,
                Plan::Aggregate { .. } | Plan::Window { .. } | Plan::TopN { .. } => {
                    lift_as_keys(plan.clone(), domain, env)
                }
                _ => None,
            };
            lifted.unwrap_or_else(|| Lifted::over_domain(plan, domain, env))
        }
    }
}

fn lift_join(join: &Join, domain: &Domain, env: &dyn Env) -> Option<Lifted> {
    let is_inner = join.kind == JoinKind::Inner;
    let right = match join.kind {
        JoinKind::Right | JoinKind::Full => return None,
        _ if !join.right.is_correlated() => Lifted::whole(join.right.clone()),
        _ if is_inner && !join.left.is_correlated() => lift(join.right.clone(), domain, env),
        _ => return None,
    };
    let Lifted { plan, mut columns, mut predicates } = lift(join.left.clone(), domain, env);
    let (left_count, width) = (columns.len(), plan.width());
    let shift = |mut expr: Expr| {
        expr.map_columns(&|at| at + width);
        expr
    };
    columns.extend(right.columns.into_iter().map(shift));
    predicates.extend(right.predicates.into_iter().map(shift));
    let condition = Expr::and(Vec::from_iter(join.condition.clone()));
    if is_inner {
        let plan = Plan::join(join.kind, plan, right.plan, None);
        return Some(Lifted { plan, columns, predicates }.filter(condition));
    }
    let condition = substitute(condition, &columns);
    if reads_outer(&condition) {
        return None;
    }
    if !join.kind.gives_right() {
        columns.truncate(left_count);
    }
    Some(Lifted {
        plan: Plan::join(join.kind, plan, right.plan, Some(condition)),
        columns,
        predicates,
    })
}

/// Lifts through an aggregate with keys, a window or a top-n.
fn lift_as_keys(mut node: Plan, domain: &Domain, env: &dyn Env) -> Option<Lifted> {
    let (input_width, own) = (node.inputs()[0].width(), node.column_exprs());
    let Lifted { plan, mut columns, mut predicates } =
        lift(node.inputs_mut()[0].take(), domain, env);
    for expr in node.exprs_mut() {
        *expr = substitute(expr.clone(), &columns);
        if reads_outer(expr) || expr.can_fail() {
            return None;
        }
    }
    let added_width = plan.width();
    *node.inputs_mut()[0] = plan;

    let tied = predicates.iter_mut().filter(|predicate| !predicate.columns().is_empty());
    let inner_values = tied.map(inner_value).collect::<Option<Vec<_>>>()?;
    match &mut node {
        Plan::Aggregate { keys, .. } => {
            columns = own.into_iter().map(|own| rebind(own, inner_values.len(), &[])).collect();
            let key = |(at, value): (usize, &mut Expr)| {
                std::mem::replace(value, Expr::column(at, value.ty))
            };
            keys.splice(..0, inner_values.into_iter().enumerate().map(key));
        }
        Plan::Window { partition, .. } | Plan::TopN { partition, .. } => {
            partition.extend(inner_values.into_iter().map(|value| value.clone()));
            let appended = own.iter().skip(input_width).enumerate();
            columns.extend(appended.map(|(at, own)| Expr::column(added_width + at, own.ty)));
        }
        _ => return None,
    }
    Some(Lifted { plan: node, columns, predicates })
}

/// In an equality of an inner value with an outer one, the inner value.
fn inner_value(predicate: &mut Expr) -> Option<&mut Expr> {
    let ExprKind::Compare { op: CompareOp::Eq | CompareOp::NotDistinct, left, right } =
        &mut predicate.kind
    else {
        return None;
    };
    let (inner, outer) = if reads_outer(left) { (right, left) } else { (left, right) };
    (!reads_outer(inner) && outer.columns().is_empty()).then_some(inner.as_mut())
}

impl Lifted {
    fn whole(plan: Plan) -> Self {
        Self { columns: plan.column_exprs(), plan, predicates: Vec::new() }
    }

    pub fn over_domain(plan: Plan, domain: &Domain, env: &dyn Env) -> Self {
        let (plan, predicates) = (domain.evaluate(plan, env), domain.predicates());
        Self { columns: plan.column_exprs().split_off(predicates.len()), plan, predicates }
    }

    fn filter(mut self, predicate: Expr) -> Self {
        let is_guarded = !self.predicates.is_empty();
        let must_rise = |term: &Expr| reads_outer(term) || (is_guarded && term.can_fail());
        let terms = substitute(predicate, &self.columns).into_conjuncts();
        let (rising, staying): (Vec<_>, Vec<_>) = terms.into_iter().partition(must_rise);
        self.predicates.extend(rising);
        if !staying.is_empty() {
            self.plan = self.plan.filter(Expr::and(staying));
        }
        self
    }

    /// Whether an outer row is sure to match at most one row.
    pub fn matches_once(&self, facts: &dyn Facts) -> bool {
        let equated = |predicate: &Expr| as_column(inner_value(&mut predicate.clone())?);
        let equated = self.predicates.iter().filter_map(equated).collect();
        self.plan.unique_keys(facts).iter().any(|key| key.is_subset(&equated))
    }

    /// Joins with the outer rows, over which `args` are the `Outer` values. Gives the join, whose
    /// leading columns are those of `left`, and this plan's columns over it.
    pub fn join(self, kind: JoinKind, left: Plan, args: &[Expr]) -> (Plan, Vec<Expr>) {
        let Self { mut plan, mut columns, predicates } = self;
        if !kind.gives_right() {
            columns.clear();
        }
        let is_computed = |column: &Expr| as_column(column).is_none();
        if kind == JoinKind::Left && columns.iter().any(is_computed) {
            // A computed column must be NULL, too, where there is no match.
            let marker = Expr::boolean(true);
            let is_matched = Expr::column(plan.width(), marker.ty);
            let marked = [plan.column_exprs(), vec![marker]].concat();
            plan = plan.project(marked);
            for column in columns.iter_mut().filter(|column| is_computed(column)) {
                *column = only_if(is_matched.clone(), column.clone());
            }
        }
        let width = left.width();
        let bind =
            |exprs: Vec<Expr>| exprs.into_iter().map(|expr| rebind(expr, width, args)).collect();
        (Plan::join(kind, left, plan, Some(Expr::and(bind(predicates)))), bind(columns))
    }
}
