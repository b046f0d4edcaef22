//! Replaces the subqueries in an expression by columns that are joined to its input.
//!
//! A subquery must raise no error for a row that does not reach it, so only the rows that pass its
//! [`guards`] enter its domain. For the same reason "more than one row" is not raised by the
//! subquery, but by the expression that reads its result.

use super::domain::Domain;
use super::extension::Extension;
use super::{Decorrelator, as_of, demand, has_subquery};
use crate::error::Result;
use crate::expr::{AggregateCall, Expr, ExprKind};
use crate::plan::decorrelate::lift::Lifted;
use crate::plan::decorrelate::{as_join_test, can_fail, move_out, or_empty, rebind, scalar_value};
use crate::plan::exprs::{aggregate_call, filtered, only_if};
use crate::plan::{JoinKind, Plan, Subquery, SubqueryKind, guards};
use crate::types::{DataType, Datum};

/// One use of a subquery.
pub(super) struct Site<'e, 'a> {
    args: Vec<Expr>,
    domain: Domain<'a>,
    is_guarded: bool,
    extension: &'e mut Extension,
    /// The extension's plan, in the form in which the domain reads it too.
    shared_rows: Plan,
}

impl<'a> Decorrelator<'a> {
    /// In a WHERE clause, EXISTS and IN need no column: they are semi and anti joins.
    pub(super) fn filter(&mut self, input: Plan, predicate: Expr) -> Result<Plan> {
        let columns = input.column_exprs();
        let (nested, plain): (Vec<_>, Vec<_>) =
            predicate.into_conjuncts().into_iter().partition(has_subquery);
        let mut extension = Extension::new(input.filter(Expr::and(plain)));
        let mut terms = Vec::new();
        for term in nested {
            terms.extend(self.unquantify_term(term)?);
        }
        for mut term in terms {
            let (kind, tested) = as_join_test(&term);
            match &tested.kind {
                ExprKind::Subquery { id, args }
                    if self.subqueries[*id].kind == SubqueryKind::Exists =>
                {
                    // PostgreSQL joins these too, and so also evaluates them for rows that no
                    // outer row asks for.
                    let plan = self.flatten(self.subqueries[*id].plan.clone())?;
                    let site = self.site(args.clone(), &plan, &mut Vec::new(), &mut extension)?;
                    let lifted = site.domain.lift(&plan, &self.env);
                    site.join(kind, lifted)?;
                }
                _ => {
                    self.replace_subqueries(&mut term, &mut Vec::new(), &mut extension)?;
                    extension.plan = extension.plan.take().filter(term);
                }
            }
        }
        Ok(extension.plan.project(columns))
    }

    pub(super) fn replace_subqueries(
        &mut self,
        expr: &mut Expr,
        guards: &mut Vec<Expr>,
        extension: &mut Extension,
    ) -> Result<()> {
        if !has_subquery(expr) {
            return Ok(());
        }
        if let Some(value) = extension.value_of(expr, guards) {
            *expr = value;
            return Ok(());
        }
        let ExprKind::Subquery { id, args } = &expr.kind else {
            let replace =
                |child: &mut _, guards: &mut _| self.replace_subqueries(child, guards, extension);
            return guards::for_each_child(expr, guards, replace);
        };
        let value = self.subquery(*id, args.clone(), expr.ty, guards, extension)?;
        let call = std::mem::replace(expr, value.clone());
        extension.remember(call, guards.clone(), value);
        Ok(())
    }

    /// The value of one subquery, over the extended input.
    fn subquery(
        &mut self,
        id: usize,
        args: Vec<Expr>,
        ty: DataType,
        guards: &mut Vec<Expr>,
        extension: &mut Extension,
    ) -> Result<Expr> {
        let Subquery { kind, plan } = self.subqueries[id].clone();
        let plan = match &kind {
            SubqueryKind::Any { .. } => return self.unquantify(id, &args, guards, extension),
            SubqueryKind::Scalar => plan,
            SubqueryKind::Exists => grouped(plan, Vec::new()),
            SubqueryKind::Array => collected(plan, ty)?,
        };
        let mut plan = self.flatten(plan)?;
        demand::tie_to_outer_row(&mut plan);
        let site = self.site(args, &plan, guards, extension)?;
        if !plan.is_correlated() {
            demand::put_off_errors(&mut plan, &site.domain, self.shared);
        }
        if kind != SubqueryKind::Exists {
            return self.scalar(&plan, site);
        }
        let lifted = site.lift(plan, self);
        Ok(site.join(JoinKind::Left, lifted)?.swap_remove(0).is_null().negated())
    }

    fn scalar(&self, plan: &Plan, site: Site<'_, '_>) -> Result<Expr> {
        let (mut value, plan) = scalar_value(plan);
        if *plan == Plan::unit() {
            return Ok(rebind(value, 0, &site.args));
        }
        let (input, calls) = match plan {
            Plan::Aggregate { input, keys, calls } if keys.is_empty() => {
                (Plan::clone(input), calls.clone())
            }
            _ => {
                let lifted = site.lift(plan.clone().project(vec![value.clone()]), self);
                if as_of::is_first_row(plan) || lifted.matches_once(self.facts) {
                    return Ok(site.join(JoinKind::Left, lifted)?.swap_remove(0));
                }
                let results = vec![Expr::column(0, DataType::Int8), Expr::column(1, value.ty)];
                let calls = vec![aggregate_call("count", Vec::new())?, extreme(value, false)?];
                value = Expr::call("freshet_single_value", results)?;
                (plan.clone(), calls)
            }
        };

        let args = site.args.clone();
        let global = Plan::Aggregate {
            input: Box::new(input.clone()),
            keys: Vec::new(),
            calls: calls.clone(),
        };
        let results: Vec<Expr> = if global.is_correlated() {
            let lifted = site.lift(grouped(input, calls.clone()), self);
            let results = site.join(JoinKind::Left, lifted)?.into_iter().skip(1);
            results.zip(&calls).map(|(result, call)| or_empty(result, call, &self.env)).collect()
        } else {
            let lifted = site.lift(global, self);
            site.join(JoinKind::Inner, lifted)?
        };
        Ok(move_out(value, &results, &args))
    }

    pub(super) fn site<'e>(
        &mut self,
        mut args: Vec<Expr>,
        plan: &Plan,
        guards: &mut Vec<Expr>,
        extension: &'e mut Extension,
    ) -> Result<Site<'e, 'a>> {
        for arg in &mut args {
            self.replace_subqueries(arg, guards, extension)?;
        }
        let reads_shared = plan.any(&|node| matches!(node, Plan::Shared(_)));
        let can_fail = reads_shared || can_fail(plan) || args.iter().any(Expr::can_fail);
        // Guards must be kept if they avert an error. Otherwise they only make the domain smaller.
        let guard = guards::all(guards.iter().filter(|guard| can_fail || !guard.can_fail()));

        let shared_rows = self.shared.share(extension.plan.clone());
        let asking = filtered(shared_rows.clone(), Vec::from_iter(guard.clone()));
        let domain = Domain::of_values(asking, &args, self.shared);
        for (arg, guard) in args.iter_mut().filter(|arg| arg.can_fail()).zip(guard.iter().cycle()) {
            *arg = only_if(guard.clone(), arg.clone());
        }
        Ok(Site { args, domain, is_guarded: can_fail && guard.is_some(), extension, shared_rows })
    }
}

impl Site<'_, '_> {
    /// Lifts the subquery, unless that would expose an error: a lifted predicate is evaluated for
    /// all outer rows, even for those that the guards exclude.
    pub fn lift(&self, plan: Plan, decorrelator: &Decorrelator<'_>) -> Lifted {
        let lifted = self.domain.lift(&plan, &decorrelator.env);
        if self.is_guarded && lifted.predicates.iter().any(Expr::can_fail) {
            return self.domain.lift_by_evaluating(plan, &decorrelator.env);
        }
        lifted
    }

    pub fn join(self, kind: JoinKind, lifted: Lifted) -> Result<Vec<Expr>> {
        if self.domain.is_read() {
            self.extension.plan = self.shared_rows;
        }
        self.extension.join(kind, lifted, &self.args)
    }
}

/// An aggregate that gives no row for an empty input. Its columns are the constant TRUE and then
/// the calls.
fn grouped(input: Plan, calls: Vec<AggregateCall>) -> Plan {
    Plan::Aggregate { input: Box::new(input), keys: vec![Expr::boolean(true)], calls }
}

/// The scalar subquery that gives the same as `ARRAY(plan)`.
fn collected(plan: Plan, ty: DataType) -> Result<Plan> {
    let value = plan.column_exprs().swap_remove(0);
    // A value of a domain over an array is one item here, though `array_agg` would stack it.
    let kind = if value.ty.is_array() { value.ty } else { DataType::Int8 };
    let call = aggregate_call("array_agg", vec![Expr::null(kind)])?;
    let calls = vec![AggregateCall { ty, args: vec![value], ..call }];
    let values = vec![Expr::column(0, ty), Expr::literal(Datum::array(Vec::new()), ty)];
    let array = Expr { kind: ExprKind::Coalesce(values), ty };
    Ok(Plan::Aggregate { input: Box::new(plan), keys: Vec::new(), calls }.project(vec![array]))
}

/// `min` or `max` of any type. A view keeps them by the key encoding, which orders every value.
pub fn extreme(value: Expr, is_greatest: bool) -> Result<AggregateCall> {
    let name = if is_greatest { "max" } else { "min" };
    let call = aggregate_call(name, vec![Expr::null(DataType::Int8)])?;
    Ok(AggregateCall { ty: value.ty, args: vec![value], ..call })
}
