//! ORDER BY, DISTINCT, LIMIT and OFFSET, which work on the computed select list.

use std::collections::BTreeSet;
use std::mem;

use sqlparser::ast;

use super::locking::Lock;
use super::{Output, Tail};
use crate::binder::clause::Clause;
use crate::binder::coerce::Operand;
use crate::binder::expression::{Target, unparenthesized};
use crate::binder::growth::check_targets;
use crate::binder::position::{self, At, Blame, fail};
use crate::binder::refuse;
use crate::binder::scope::Item;
use crate::binder::state::Binder;
use crate::binder::variables::{Rel, Source, placed};
use crate::error::{Result, bail, sql_error};
use crate::expr::{Expr, SortKey};
use crate::parser::identifier;
use crate::plan::Plan;
use crate::types::{DataType, Datum, SortOrder};

/// The select list, and after it the values that only later clauses need.
pub struct Targets {
    pub all: Vec<Target>,
    shown: usize,
}

impl Targets {
    pub fn new(all: Vec<Target>) -> Self {
        Self { shown: all.len(), all }
    }

    pub fn shown(&self) -> &[Target] {
        &self.all[..self.shown]
    }

    pub fn index_of(&mut self, value: Operand) -> usize {
        self.all.iter().position(|known| known.value.expr == value.expr).unwrap_or_else(|| {
            self.all.push(Target { name: String::new(), value });
            self.all.len() - 1
        })
    }

    /// The column that a bare name or a number stands for.
    pub fn referred_to(&self, expr: &ast::Expr, clause: &str) -> Result<Option<usize>> {
        let at = position::of_expr(expr);
        let (sign, expr) = match unparenthesized(expr) {
            ast::Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } => (-1, &**expr),
            other => (1, other),
        };
        match expr {
            ast::Expr::Identifier(name) if sign > 0 => {
                let name = identifier(name);
                let mut named = (0..self.shown).filter(|index| self.all[*index].name == name);
                let Some(first) = named.next() else { return Ok(None) };
                if named.any(|other| self.all[other].value.expr != self.all[first].value.expr) {
                    fail!(at, AmbiguousColumn, "{clause} \"{name}\" is ambiguous");
                }
                Ok(Some(first))
            }
            ast::Expr::Value(value) if !matches!(value.value, ast::Value::Placeholder(_)) => {
                let Ok(number) = value.to_string().parse::<i32>().map(|it| it * sign) else {
                    fail!(at, SyntaxError, "non-integer constant in {clause}");
                };
                match usize::try_from(number - 1) {
                    Ok(index) if index < self.shown => Ok(Some(index)),
                    _ => fail!(
                        at,
                        InvalidColumnReference,
                        "{clause} position {number} is not in select list"
                    ),
                }
            }
            _ => Ok(None),
        }
    }
}

/// An ordering whose keys are positions in [`Targets`].
#[derive(Default)]
pub struct Ordering {
    keys: Vec<(usize, SortOrder, At)>,
    is_distinct: bool,
    distinct_on: Vec<usize>,
    offset: Option<Expr>,
    limit: Option<Expr>,
    with_ties: bool,
}

impl Ordering {
    pub fn is_distinct(&self) -> bool {
        self.is_distinct || !self.distinct_on.is_empty()
    }

    pub fn build(self, rel: Rel, targets: Targets, locks: Vec<Lock>) -> Plan {
        let Self { keys, is_distinct, distinct_on, offset, limit, with_ties } = self;
        let mut plan = rel.project(targets.all.into_iter().map(|target| target.value.expr));
        let mut columns = plan.column_exprs();
        let key = |(index, order, _): &(usize, _, _)| SortKey {
            expr: columns[*index].clone(),
            order: *order,
        };
        let mut order: Vec<_> = keys.iter().map(key).collect();
        if is_distinct {
            plan = Plan::Aggregate { input: plan.into(), keys: columns.clone(), calls: Vec::new() };
        }
        if !distinct_on.is_empty() {
            plan = Plan::TopN {
                input: plan.into(),
                partition: distinct_on.iter().map(|index| columns[*index].clone()).collect(),
                order: keys.iter().filter(|it| !distinct_on.contains(&it.0)).map(key).collect(),
                offset: None,
                limit: Some(one()),
                with_ties: false,
            };
        }
        let is_cut = offset.is_some() || limit.is_some();
        // Rows are locked in order, and only until the limit is reached.
        if !order.is_empty() && (!is_cut || !locks.is_empty()) {
            let order = if with_ties { order.clone() } else { mem::take(&mut order) };
            plan = Plan::Sort { input: plan.into(), order };
        }
        for Lock { locators, wait } in locks {
            plan = Plan::Lock { input: plan.into(), locators, wait };
        }
        if is_cut {
            let partition = Vec::new();
            plan = Plan::TopN { input: plan.into(), partition, order, offset, limit, with_ties };
        }
        if targets.shown == columns.len() {
            return plan;
        }
        columns.truncate(targets.shown);
        plan.project(columns)
    }
}

fn one() -> Expr {
    Expr::literal(Datum::Int8(1), DataType::Int8)
}

pub fn check_equality(ty: DataType) -> Result<()> {
    if !ty.is_comparable() {
        bail!(UndefinedFunction, "could not identify an equality operator for type {ty}");
    }
    Ok(())
}

pub fn check_order(ty: DataType) -> Result<()> {
    if !ty.is_comparable() {
        let error =
            sql_error!(UndefinedFunction, "could not identify an ordering operator for type {ty}");
        return Err(error.with_hint("Use an explicit ordering operator or modify the query."));
    }
    Ok(())
}

pub fn sort_order(key: &ast::OrderByExpr) -> Result<SortOrder> {
    let ast::OrderByExpr { expr: _, options, with_fill } = key;
    let ast::OrderByOptions { sort, nulls_first } = options;
    refuse(with_fill.is_some(), "WITH FILL")?;
    let descending = match sort {
        None | Some(ast::OrderBySort::Asc) => false,
        Some(ast::OrderBySort::Desc) => true,
        Some(ast::OrderBySort::Using(operator)) => {
            match operator.to_string().trim_start_matches("pg_catalog.") {
                "<" => false,
                ">" => true,
                other => {
                    bail!(WrongObjectType, "operator {other} is not a valid ordering operator")
                }
            }
        }
    };
    Ok(SortOrder { descending, nulls_first: nulls_first.unwrap_or(descending) })
}

impl Binder<'_> {
    pub fn ordering(&mut self, targets: &mut Targets, tail: &Tail) -> Result<Ordering> {
        let mut ordering = Ordering::default();
        check_targets(tail.order_by.len())?;
        for key in tail.order_by {
            let (index, at) = self.sort_target(&key.expr, targets, "ORDER BY")?;
            check_order(targets.all[index].value.expr.ty).blame(at)?;
            ordering.keys.push((index, sort_order(key)?, at));
        }
        let mut limit = tail.limit;
        if let Some(ast::Fetch { with_ties, percent, quantity }) = tail.fetch {
            refuse(*percent, "FETCH PERCENT")?;
            if *with_ties && ordering.keys.is_empty() {
                bail!(SyntaxError, "WITH TIES cannot be specified without ORDER BY clause");
            }
            (limit, ordering.with_ties) = (limit.or(quantity.as_ref()), *with_ties);
        }
        ordering.offset = tail.offset.map(|it| self.row_count(it, Clause::Offset)).transpose()?;
        let limit = limit.map(|limit| self.row_count(limit, Clause::Limit)).transpose()?;
        ordering.limit = limit.or(tail.fetch.map(|_| one()));
        Ok(ordering)
    }

    fn row_count(&mut self, count: &ast::Expr, clause: Clause) -> Result<Expr> {
        let count = self.in_clause(clause, |binder| binder.operand(count))?;
        let (name, at) = (clause.name(), count.at);
        let count = self.require(count, DataType::Int8, name)?;
        if self.reads(&count, Source::Input) {
            fail!(at, InvalidColumnReference, "argument of {name} must not contain variables");
        }
        Ok(placed(&[], count))
    }

    fn sort_target(
        &mut self,
        expr: &ast::Expr,
        targets: &mut Targets,
        clause: &str,
    ) -> Result<(usize, At)> {
        let index = match targets.referred_to(expr, clause)? {
            Some(index) => index,
            None => targets.index_of(self.in_clause(Clause::OrderBy, |it| it.operand(expr))?),
        };
        self.settle_target(&mut targets.all[index])?;
        Ok((index, position::of_expr(expr)))
    }

    /// A value that is compared needs its type now.
    pub fn settle_target(&mut self, target: &mut Target) -> Result<()> {
        if target.value.expr.ty == DataType::Unknown {
            target.value.expr = self.settle(target.value.clone())?;
        }
        Ok(())
    }

    pub fn distinct(
        &mut self,
        distinct: Option<&ast::Distinct>,
        targets: &mut Targets,
        ordering: &mut Ordering,
    ) -> Result<()> {
        match distinct {
            None | Some(ast::Distinct::All) => {}
            Some(ast::Distinct::Distinct) => {
                if let Some((_, _, at)) = ordering.keys.iter().find(|key| key.0 >= targets.shown) {
                    fail!(
                        *at,
                        InvalidColumnReference,
                        "for SELECT DISTINCT, ORDER BY expressions must appear in select list"
                    );
                }
                for target in &mut targets.all {
                    self.settle_target(target)?;
                    check_equality(target.value.expr.ty).blame(target.value.at)?;
                }
                ordering.is_distinct = true;
            }
            Some(ast::Distinct::On(exprs)) => {
                let keys = exprs.iter().map(|it| self.sort_target(it, targets, "DISTINCT ON"));
                let keys = keys.collect::<Result<Vec<_>>>()?;
                ordering.distinct_on = keys.iter().map(|key| key.0).collect();
                let sorted = ordering.keys.iter().map(|key| key.0);
                let leading: Vec<_> =
                    sorted.take_while(|index| ordering.distinct_on.contains(index)).collect();
                for (index, at) in keys {
                    check_equality(targets.all[index].value.expr.ty).blame(at)?;
                    if leading.len() < ordering.keys.len() && !leading.contains(&index) {
                        fail!(
                            at,
                            InvalidColumnReference,
                            "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// Under ORDER BY, PostgreSQL expands the select list's sets last, unless one of them is a key.
    /// DISTINCT ON then chooses among the rows before they are expanded.
    pub fn distinct_before_sets(
        &mut self,
        mut rel: Rel,
        ordering: &mut Ordering,
        targets: &mut Targets,
    ) -> Rel {
        let sorted = ordering.keys.iter().map(|key| key.0);
        let keys: BTreeSet<usize> = sorted.chain(ordering.distinct_on.iter().copied()).collect();
        let reads_set = |index: &usize| self.reads(&targets.all[*index].value.expr, Source::Set);
        if ordering.distinct_on.is_empty() || ordering.keys.is_empty() || keys.iter().any(reads_set)
        {
            return rel;
        }
        // Each key is computed once, because it may be volatile.
        for index in keys {
            let key = &mut targets.all[index].value.expr;
            let var = self.declare(self.describe(key), Source::Temporary);
            rel = rel.with(var, mem::replace(key, self.read(var)));
        }
        let distinct_on = mem::take(&mut ordering.distinct_on);
        let column = |index: &usize| rel.place(targets.all[*index].value.expr.clone());
        let partition = distinct_on.iter().map(column).collect();
        let others = ordering.keys.iter().filter(|key| !distinct_on.contains(&key.0));
        let order = others.map(|key| SortKey { expr: column(&key.0), order: key.1 }).collect();
        let (input, limit) = (rel.plan.into(), Some(one()));
        let plan = Plan::TopN { input, partition, order, offset: None, limit, with_ties: false };
        Rel { plan, vars: rel.vars }
    }

    /// Binds ORDER BY and LIMIT after VALUES or a set operation. Only VALUES may be sorted by
    /// expressions.
    pub fn with_tail(&mut self, output: Output, tail: &Tail, computes: bool) -> Result<Output> {
        if tail.is_empty() {
            return Ok(output);
        }
        self.in_level(Clause::OrderBy, |binder| {
            let (rel, targets) = binder.reopen(output);
            let item = Item::new(None, binder.columns_of(&rel));
            binder.level().items.push(item);
            let mut targets = Targets::new(targets);
            let ordering = binder.ordering(&mut targets, tail)?;
            if let Some(extra) = targets.all.get(targets.shown).filter(|_| !computes) {
                let error = sql_error!(
                    FeatureNotSupported,
                    "invalid UNION/INTERSECT/EXCEPT ORDER BY clause"
                );
                let detail = "Only result column names can be used, not expressions or functions.";
                return Err(error.with_detail(detail).blame(extra.value.at));
            }
            let pending = mem::take(&mut binder.level().pending);
            refuse(!pending.aggregates.is_empty(), "an aggregate in the ORDER BY of VALUES")?;
            let rel = rel.with_windows(pending.windows).with_sets(pending.sets)?;
            let columns = targets.shown().iter().map(|it| binder.output_field(it)).collect();
            Ok(Output { plan: ordering.build(rel, targets, Vec::new()), columns })
        })
    }
}
