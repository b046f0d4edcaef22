//! Puts a bound body in the place of its call.

use super::body::Body;
use super::result::named_record;
use super::{Invocation, KnownCall, Shape};
use crate::binder::clause::Clause;
use crate::binder::expression::{CallSyntax, member};
use crate::binder::state::Binder;
use crate::binder::type_name::array_of;
use crate::binder::variables::{Field, Rel, Var, close, placed, rewrite_exprs};
use crate::binder::with_stack;
use crate::error::{Error, Result, bail};
use crate::expr::{CompareOp, Expr, ExprKind, Volatility, resolve_function};
use crate::limits::{MAX_EXPANDED_NODES, MAX_INLINED_HEIGHT};
use crate::plan::{JoinKind, Plan, Subquery, SubqueryKind, Volatiles};
use crate::types::{DataType, Datum, Typmod};

impl Binder<'_> {
    /// Binds a call in an expression.
    pub fn sql_call(&mut self, syntax: &CallSyntax, mut call: Invocation) -> Result<Expr> {
        let name = &syntax.name;
        if let Some(clause) = syntax.aggregate_clause() {
            bail!(WrongObjectType, "{clause} specified, but {name} is not an aggregate function");
        }
        if syntax.over.is_some() {
            bail!(
                WrongObjectType,
                "OVER specified, but {name} is not a window function nor an aggregate function"
            );
        }
        if !call.function.returns_set {
            return self.value_of(&mut call);
        }
        self.check_allows_sets()?;
        let plan = self.rows_of_call(&mut call)?;
        let array = self.collected(plan, &call.fields)?;
        let array = self.known_value(&call, array);
        let row = self.set_call(&resolve_function("unnest", &[array.ty])?, vec![array])?;
        Ok(match call.shape {
            Shape::Value { .. } => member(&row, 0, call.fields[0].ty),
            Shape::Row | Shape::AnyRow => row,
        })
    }

    /// The rows of a call in FROM, with the columns of `call.fields`.
    pub fn rows_of_call(&mut self, call: &mut Invocation) -> Result<Plan> {
        if !call.function.returns_set {
            let value = self.value_of(call)?;
            let (ty, plan) = (value.ty, Rel::unit().project([value]));
            if matches!(call.shape, Shape::Value { .. }) {
                return Ok(plan);
            }
            let (row, fields) = (Expr::column(0, ty), call.fields.iter().enumerate());
            return Ok(plan.project(fields.map(|(at, it)| member(&row, at, it.ty)).collect()));
        }
        let Body { rows, values } = self.body_of(call)?;
        let guard = self.has_null(call, &[]).map(Expr::negated);
        let mut plan = rows.filter(guard).project(values);
        if call.args.iter().any(|arg| self.is_volatile(arg)) {
            let (width, given) = (call.args.len(), Rel::unit().project(call.args.clone()));
            let args = close(&mut plan).into_iter().map(|it| placed(&call.params, it)).collect();
            let (left, right) = (given.into(), plan.into());
            let both = Plan::Apply { kind: JoinKind::Inner, left, right, args, condition: None };
            let columns = both.column_exprs().split_off(width);
            return Ok(both.project(columns));
        }
        let reads = outer_reads(&mut plan, &call.params);
        self.grow_by_arguments(&call.args, &reads)?;
        rewrite_exprs(&mut plan, &mut |node| {
            if let ExprKind::Outer(var) = node.kind
                && let Some(index) = call.params.iter().position(|param| *param == var)
            {
                *node = placed(&[], call.args[index].clone());
            }
        });
        Ok(plan)
    }

    /// A subquery that gives a plan's rows as an array of records.
    pub fn collected(&mut self, plan: Plan, fields: &[Field]) -> Result<Expr> {
        let row = named_record(plan.column_exprs(), fields);
        let result = Field { members: Some(fields.into()), ..Field::new("", array_of(row.ty)?) };
        Ok(self.call_subquery(SubqueryKind::Array, plan.project(vec![row]), result))
    }

    /// A NULL of type `void` that first computes `effects` for all the rows.
    pub(super) fn discarding(&mut self, rows: Rel, effects: Vec<Expr>) -> Result<Expr> {
        let fields: Vec<_> = effects.iter().map(|it| Field::new("", it.ty)).collect();
        let all = self.collected(rows.project(effects), &fields)?;
        Ok(null_if(all.is_null(), Expr::null(DataType::Void)))
    }

    fn value_of(&mut self, call: &mut Invocation) -> Result<Expr> {
        let Body { rows, mut values } = self.body_of(call)?;
        let mut value = match call.shape {
            Shape::Value { .. } => values.remove(0),
            Shape::Row | Shape::AnyRow => named_record(values, &call.fields),
        };
        if rows.plan != Plan::unit() {
            let result = self.describe(&value);
            let rows = Rel { plan: first_row(rows.plan), vars: rows.vars };
            value = self.call_subquery(SubqueryKind::Scalar, rows.project([value]), result);
        }
        let passed_on: Vec<_> =
            call.params.iter().copied().filter(|param| is_null_with(&value, *param)).collect();
        if let Some(has_null) = self.has_null(call, &passed_on) {
            value = null_if(has_null, value);
        }
        let runs_query = value.any(&is_subquery);
        let clause = self.level().clause;
        let is_written = clause == Clause::Default && self.inlining.is_in_written_default;
        if runs_query && !clause.allows_subqueries() && !is_written {
            let name = &call.function.name;
            let subject = format!("the function {name}, whose body is more than an expression,");
            if clause != Clause::Default {
                return Err(Error::unsupported(format_args!("in {}, {subject}", clause.name())));
            }
            let construct = format!("outside INSERT and UPDATE, a default with {subject}");
            let construct = Expr::literal(construct.into(), DataType::Text);
            return Ok(Expr::call("freshet_unsupported", vec![construct])?.cast(value.ty));
        }
        let value = self.with_arguments(call, value)?;
        if height(&value) > MAX_INLINED_HEIGHT {
            bail!(StatementTooComplex, "function calls are too deeply nested");
        }
        let value = if runs_query { self.known_value(call, value) } else { value };
        // A function's result has no type modifier, whatever its body casts to.
        let ty = value.ty;
        self.cast(value.into(), ty, Typmod::NONE)
    }

    /// Replaces the parameters in `value` by the arguments.
    fn with_arguments(&mut self, call: &Invocation, mut value: Expr) -> Result<Expr> {
        let place = |node: &Expr| match node.kind {
            ExprKind::Column(var) => call.params.iter().position(|param| *param == var),
            _ => None,
        };
        let mut reads = vec![0; call.params.len()];
        value.visit(&mut |node| place(node).into_iter().for_each(|index| reads[index] += 1));
        if call.args.iter().zip(&reads).any(|(arg, reads)| *reads > 1 && self.is_volatile(arg)) {
            if !value.any(&is_subquery) {
                let (ty, body) = (value.ty, placed(&call.params, value).into());
                return Ok(Expr { kind: ExprKind::Let { args: call.args.clone(), body }, ty });
            }
            let result = self.describe(&value);
            value = self.call_subquery(SubqueryKind::Scalar, Rel::unit().project([value]), result);
        }
        self.grow_by_arguments(&call.args, &reads)?;
        value.rewrite(&mut |node| {
            if let Some(index) = place(node) {
                *node = call.args[index].clone();
            } else if let ExprKind::Field { record, index } = &node.kind
                && let ExprKind::Record { fields, .. } = &record.kind
                && let Some(field) = fields.get(*index)
            {
                *node = field.clone();
            }
        });
        if value.any(&is_subquery) {
            let weight = self.weight(&value);
            self.grow(weight)?;
        }
        Ok(value)
    }

    /// Builds `body` with a volatile `value`, computed once, in the place of the variable `var`.
    pub fn with_value(&self, var: Var, value: &Expr, body: Expr) -> Expr {
        let vars = Vec::from_iter(body.columns());
        let arg = |other: &Var| if *other == var { value.clone() } else { self.read(*other) };
        let (args, ty) = (vars.iter().map(arg).collect(), body.ty);
        Expr { kind: ExprKind::Let { args, body: placed(&vars, body).into() }, ty }
    }

    /// For a strict function, tests whether an argument is NULL. It skips the parameters in `except`.
    fn has_null(&self, call: &Invocation, except: &[Var]) -> Option<Expr> {
        let tested = call.params.iter().filter(|param| !except.contains(param));
        let tests: Vec<_> = tested.map(|param| self.read(*param).is_null()).collect();
        (call.function.options.is_strict && !tests.is_empty()).then(|| Expr::or(tests))
    }

    /// GROUP BY and DISTINCT must recognize a repeated call, but each has subqueries of its own. So
    /// this gives the value of the first such call.
    fn known_value(&mut self, call: &Invocation, value: Expr) -> Expr {
        let (id, known) = (call.function.id, &mut self.inlining.known);
        let is_same = |it: &&KnownCall| {
            (it.function, &it.args, &it.search_path) == (id, &call.args, &call.search_path)
                && it.callers == self.inlining.stack
                && it.value.ty == value.ty
        };
        if let Some(first) = known.iter().find(is_same).filter(|_| call.shape != Shape::AnyRow) {
            return first.value.clone();
        }
        known.push(KnownCall {
            function: id,
            args: call.args.clone(),
            search_path: call.search_path.clone(),
            callers: self.inlining.stack.clone(),
            value: value.clone(),
        });
        value
    }

    fn call_subquery(&mut self, kind: SubqueryKind, mut plan: Plan, result: Field) -> Expr {
        let args = close(&mut plan);
        let reads = outer_reads(&mut plan, &Vec::from_iter(0..args.len()));
        let subquery = self.per_call_subquery(kind, plan, args, result);
        if let ExprKind::Subquery { id, .. } = subquery.kind {
            self.inlining.reads.insert(id, reads);
        }
        subquery
    }

    /// Adds a subquery that belongs to a function. One without arguments runs once for the whole
    /// statement, so a volatile one is given an argument.
    pub fn per_call_subquery(
        &mut self,
        kind: SubqueryKind,
        plan: Plan,
        mut args: Vec<Expr>,
        result: Field,
    ) -> Expr {
        if self.is_volatile_plan(&plan) {
            self.inlining.volatile.insert(self.subqueries.len());
            if args.is_empty() {
                args.push(Expr::boolean(true));
            }
        }
        let (id, ty) = (self.subqueries.len(), result.ty);
        self.subqueries.push(Subquery { kind, plan });
        self.subquery_results.push(result);
        Expr { kind: ExprKind::Subquery { id, args }, ty }
    }

    pub fn is_in_function(&self) -> bool {
        !self.inlining.stack.is_empty()
    }

    /// Answers for a plan within a function's body.
    pub fn is_volatile_plan(&self, plan: &Plan) -> bool {
        let runs_volatile = |node: &Expr| matches!(node.kind, ExprKind::Subquery { id, .. } if self.inlining.volatile.contains(&id));
        plan.any_expr(|expr| expr.volatility() == Volatility::Volatile || expr.any(&runs_volatile))
    }

    fn is_volatile(&self, arg: &Expr) -> bool {
        arg.volatility() == Volatility::Volatile
            || arg.any(&is_subquery) && Volatiles::new(&self.subqueries).in_expr(arg)
    }

    fn grow_by_arguments(&mut self, args: &[Expr], reads: &[usize]) -> Result<()> {
        let mut all = args.iter().zip(reads);
        all.try_for_each(|(arg, reads)| self.grow_by_copies(arg, reads.saturating_sub(1)))
    }

    /// The size that an expression can reach in a view, whose planner may copy a subquery's
    /// argument to each place that reads it.
    fn weight(&self, expr: &Expr) -> usize {
        let reads = match expr.kind {
            ExprKind::Subquery { id, .. } => self.inlining.reads.get(&id),
            _ => None,
        };
        let copies = |index: usize| reads.and_then(|it| it.get(index)).map_or(1, |it| *it.max(&1));
        let children = expr.children().enumerate();
        let weights =
            children.map(|(at, it)| with_stack(|| self.weight(it)).saturating_mul(copies(at)));
        weights.fold(1, usize::saturating_add).min(MAX_EXPANDED_NODES + 1)
    }
}

fn is_subquery(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Subquery { .. })
}

fn null_if(condition: Expr, value: Expr) -> Expr {
    let (ty, otherwise) = (value.ty, value.into());
    Expr { kind: ExprKind::Case { branches: vec![(condition, Expr::null(ty))], otherwise }, ty }
}

/// Whether the expression is NULL, without an error or an effect, whenever the variable is. STRICT
/// then needs no test, which would hide the body from the optimizer.
fn is_null_with(expr: &Expr, var: Var) -> bool {
    let is_strict = match &expr.kind {
        ExprKind::Column(column) => return *column == var,
        ExprKind::Call { function, .. } => function.is_strict,
        ExprKind::Compare { op, .. } => *op != CompareOp::NotDistinct,
        ExprKind::Cast { .. } | ExprKind::Not(_) => true,
        _ => false,
    };
    let is_harmless = |it: &Expr| !it.can_fail() && it.volatility() < Volatility::Volatile;
    let passes_on: Vec<_> = expr.children().map(|it| is_strict && is_null_with(it, var)).collect();
    passes_on.contains(&true)
        && expr.children().zip(passes_on).all(|(it, passes_on)| passes_on || is_harmless(it))
}

/// Counts how often a plan reads each of these outer values.
fn outer_reads(plan: &mut Plan, outers: &[usize]) -> Vec<usize> {
    let mut reads = vec![0; outers.len()];
    rewrite_exprs(plan, &mut |node| {
        if let ExprKind::Outer(outer) = node.kind
            && let Some(index) = outers.iter().position(|it| *it == outer)
        {
            reads[index] += 1;
        }
    });
    reads
}

/// A function that returns no set gives its query's first row.
fn first_row(plan: Plan) -> Plan {
    fn has_one_row_at_most(plan: &Plan) -> bool {
        match plan {
            Plan::Project { input, .. } | Plan::Filter { input, .. } => has_one_row_at_most(input),
            Plan::Aggregate { keys, .. } => keys.is_empty(),
            Plan::Values { rows, .. } => rows.len() == 1,
            Plan::TopN { partition, limit: Some(limit), with_ties: false, .. } => {
                let count = limit.children().next().filter(|_| is_cast(limit)).unwrap_or(limit);
                partition.is_empty() && count.as_literal().and_then(Datum::as_i64) == Some(1)
            }
            _ => false,
        }
    }
    fn is_cast(expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Cast { .. })
    }

    let (input, order) = match plan {
        _ if has_one_row_at_most(&plan) => return plan,
        Plan::Project { input, exprs } => return first_row(*input).project(exprs),
        Plan::Sort { input, order } => (input, order),
        other => (Box::new(other), Vec::new()),
    };
    let limit = Some(Expr::literal(Datum::Int8(1), DataType::Int8));
    Plan::TopN { input, partition: Vec::new(), order, offset: None, limit, with_ties: false }
}

fn height(expr: &Expr) -> usize {
    let hidden = if let ExprKind::Let { body, .. } = &expr.kind { Some(&**body) } else { None };
    1 + expr.children().chain(hidden).map(|it| with_stack(|| height(it))).max().unwrap_or(0)
}
