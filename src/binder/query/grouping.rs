//! GROUP BY. Above the aggregation, an expression may read only keys and aggregates.

use std::collections::BTreeSet;
use std::mem;

use sqlparser::ast;

use super::check_equality;
use super::ordering::Targets;
use crate::binder::clause::Clause;
use crate::binder::expression::{Aggregation, Pending, Target, unparenthesized};
use crate::binder::growth::{check_targets, nodes, plan_nodes};
use crate::binder::position::{self, Blame, fail};
use crate::binder::scope::Presence;
use crate::binder::state::Binder;
use crate::binder::variables::{Rel, Source, Var, place};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::{AggregateCall, Expr, ExprKind, FunctionKind};
use crate::limits::MAX_GROUPING_SETS;
use crate::parser::{GroupingList, grouping_list, identifier};
use crate::plan::{Plan, RelationId, Volatiles};
use crate::types::{DataType, Datum};

const MAX_CUBE_ELEMENTS: usize = 12;

/// Grouping sets, each a list of positions among the grouping keys.
type Sets = Vec<Vec<usize>>;

pub struct Groups {
    keys: Vec<Expr>,
    sets: Sets,
    /// What stands for each key above the aggregation.
    vars: Vec<Var>,
}

impl Default for Groups {
    fn default() -> Self {
        Self { keys: Vec::new(), sets: vec![Vec::new()], vars: Vec::new() }
    }
}

impl Groups {
    fn position(&self, expr: &Expr) -> Option<usize> {
        self.keys.iter().position(|key| key == expr)
    }
}

fn product(left: &Sets, right: &Sets) -> Result<Sets> {
    if left.len() * right.len() > MAX_GROUPING_SETS {
        bail!(StatementTooComplex, "too many grouping sets present (maximum {MAX_GROUPING_SETS})");
    }
    Ok(left.iter().flat_map(|a| right.iter().map(move |b| [&a[..], b].concat())).collect())
}

impl Binder<'_> {
    pub fn group_by(
        &mut self,
        clause: &ast::GroupByExpr,
        targets: &mut Targets,
    ) -> Result<Option<Groups>> {
        let items = match clause {
            ast::GroupByExpr::Expressions(items, modifiers) if modifiers.is_empty() => items,
            other => return Err(Error::unsupported(other)),
        };
        if items.is_empty() {
            return Ok(None);
        }
        let GroupingList { is_distinct, items } = grouping_list(items);
        let mut groups = Groups::default();
        groups.sets = self.in_clause(Clause::GroupBy, |it| it.sets(items, targets, &mut groups))?;
        if is_distinct {
            let mut seen = BTreeSet::new();
            groups.sets.retain(|set| seen.insert(set.iter().copied().collect::<BTreeSet<_>>()));
        }
        Ok(Some(groups))
    }

    /// Every way to take one set from each item.
    fn sets(
        &mut self,
        items: &[ast::Expr],
        targets: &mut Targets,
        groups: &mut Groups,
    ) -> Result<Sets> {
        let mut sets = vec![Vec::new()];
        for item in items {
            let mut each = |lists: &[Vec<ast::Expr>]| -> Result<Sets> {
                let sets = lists.iter().map(|list| self.sets(list, targets, groups));
                Ok(sets.collect::<Result<Vec<_>>>()?.concat())
            };
            let nested = nested_construct(item);
            let choices = match nested.as_ref().unwrap_or(unparenthesized(item)) {
                ast::Expr::GroupingSets(lists) => each(lists)?,
                ast::Expr::Rollup(lists) => {
                    let parts = each(lists)?;
                    (0..=parts.len()).rev().map(|count| parts[..count].concat()).collect()
                }
                ast::Expr::Cube(lists) if lists.len() > MAX_CUBE_ELEMENTS => {
                    bail!(TooManyColumns, "CUBE is limited to {MAX_CUBE_ELEMENTS} elements")
                }
                ast::Expr::Cube(lists) => (each(lists)?.into_iter())
                    .try_fold(vec![Vec::new()], |sets, it| product(&sets, &vec![it, Vec::new()]))?,
                ast::Expr::Tuple(list) => self.sets(list, targets, groups)?,
                key => vec![vec![self.group_key(key, targets, groups)?]],
            };
            sets = product(&sets, &choices)?;
        }
        Ok(sets)
    }

    /// A bare name is first an input column, and only then a name in the select list.
    fn group_key(
        &mut self,
        key: &ast::Expr,
        targets: &mut Targets,
        groups: &mut Groups,
    ) -> Result<usize> {
        let is_input =
            matches!(key, ast::Expr::Identifier(name) if self.groups_by_input(&identifier(name)));
        let referred = if is_input { None } else { targets.referred_to(key, "GROUP BY")? };
        let expr = match referred {
            Some(index) => {
                self.settle_target(&mut targets.all[index])?;
                let value = &targets.all[index].value;
                if self.reads(&value.expr, Source::Aggregate) {
                    fail!(
                        value.at,
                        GroupingError,
                        "aggregate functions are not allowed in GROUP BY"
                    );
                }
                if self.reads(&value.expr, Source::Window) {
                    fail!(value.at, WindowingError, "window functions are not allowed in GROUP BY");
                }
                value.expr.clone()
            }
            None => self.value(key)?,
        };
        check_equality(expr.ty).blame(position::of_expr(key))?;
        check_targets(groups.keys.len())?;
        Ok(groups.position(&expr).unwrap_or_else(|| self.add_key(groups, expr)))
    }

    /// RisingWave lets the select list settle a name that several inputs have. Its tools rely on
    /// that when they query `rw_catalog`, so such queries get its rule.
    fn groups_by_input(&mut self, name: &str) -> bool {
        let schemas: Vec<_> = self.level().holders_of(name).map(|item| item.schema).collect();
        let is_rw_catalog = |schema: &Option<_>| {
            let schema = schema.and_then(|id| self.context.catalog.schema(id));
            schema.is_some_and(|schema| schema.name == "rw_catalog")
        };
        schemas.len() == 1 || !schemas.iter().all(is_rw_catalog)
    }

    fn add_key(&mut self, groups: &mut Groups, key: Expr) -> usize {
        groups.vars.push(self.declare(self.describe(&key), Source::Temporary));
        groups.keys.push(key);
        groups.keys.len() - 1
    }

    /// Builds the aggregation, and makes all that is computed later read its result.
    pub fn group(
        &mut self,
        rel: Rel,
        mut groups: Groups,
        pending: &mut Pending,
        targets: &mut [Target],
        having: Option<&mut Expr>,
    ) -> Result<Rel> {
        let mut wanted: Vec<Var> = groups.keys.iter().flat_map(Expr::columns).collect();
        let mut early_sets = Vec::new();
        for index in (0..pending.sets.len()).rev() {
            if pending.sets[index].0.iter().any(|var| wanted.contains(var)) {
                wanted.extend(pending.sets[index].1.args.iter().flat_map(Expr::columns));
                early_sets.push(pending.sets.remove(index));
            }
        }
        let rel = rel.with_sets(early_sets)?;

        for target in targets {
            match groups.position(&target.value.expr) {
                Some(key) => target.value.expr = self.read(groups.vars[key]),
                None => self.regroup(&mut target.value.expr, &mut groups, false)?,
            }
        }
        let in_windows = pending.windows.iter_mut().flat_map(|(_, window, call)| {
            let order = window.order.iter_mut().map(|key| &mut key.expr);
            window.partition.iter_mut().chain(order).chain(call.exprs_mut())
        });
        let in_sets = pending.sets.iter_mut().flat_map(|(_, call)| &mut call.args);
        for expr in having.into_iter().chain(in_windows).chain(in_sets) {
            self.regroup(expr, &mut groups, false)?;
        }

        let (mut calls, mut call_vars) = (Vec::new(), Vec::new());
        let (mut groupings, mut grouping_vars) = (Vec::new(), Vec::new());
        for (var, aggregation) in mem::take(&mut pending.aggregates) {
            match aggregation {
                Aggregation::Call(mut call) => {
                    if call.function.kind() == FunctionKind::OrderedSetAggregate {
                        for direct in &call.args[..call.args.len() - call.order_by.len()] {
                            self.regroup(&mut direct.clone(), &mut groups, false)?;
                        }
                    }
                    call.exprs_mut().for_each(|expr| place(&rel.vars, expr));
                    calls.push(*call);
                    call_vars.push(var);
                }
                Aggregation::Grouping(args) => {
                    let Some(keys) = args.iter().map(|arg| groups.position(arg)).collect() else {
                        bail!(
                            GroupingError,
                            "arguments to GROUPING must be grouping expressions of the associated \
                             query level"
                        );
                    };
                    groupings.push(keys);
                    grouping_vars.push(var);
                }
            }
        }
        let Groups { keys, sets, vars } = groups;
        let keys: Vec<_> = keys.into_iter().map(|key| rel.place(key)).collect();
        let mut input = rel.plan;
        // Every set must see the same rows.
        if sets.len() > 1
            && !input.is_correlated()
            && Volatiles::new(&self.subqueries).in_plan(&input)
        {
            input = self.share_plan(input, Some(true));
        }
        let plan = match sets.len() {
            1 if groupings.is_empty() => Plan::Aggregate { input: input.into(), keys, calls },
            _ => {
                let own = keys.iter().chain(calls.iter().flat_map(AggregateCall::exprs)).map(nodes);
                self.grow(sets.len() * (plan_nodes(&input) + calls.len() + own.sum::<usize>()))?;
                let branch = |set: &Vec<_>| one_set(input.clone(), &keys, set, &calls, &groupings);
                Plan::Union(sets.iter().map(branch).collect())
            }
        };
        Ok(Rel { plan, vars: [vars, call_vars, grouping_vars].concat() })
    }

    fn regroup(&mut self, expr: &mut Expr, groups: &mut Groups, in_subquery: bool) -> Result<()> {
        let key = match (groups.position(expr), &expr.kind) {
            (_, ExprKind::Literal(_) | ExprKind::Parameter(_)) => return Ok(()),
            (Some(key), _) => key,
            (None, ExprKind::Column(var)) if self.reads(expr, Source::Input) => {
                if let Some(table) = self.check_dependent(*var, groups, in_subquery)? {
                    self.names.mark_key_used(table);
                }
                let key = self.add_key(groups, expr.clone());
                groups.sets.iter_mut().for_each(|set| set.push(key));
                key
            }
            (None, kind) => {
                let in_subquery = matches!(kind, ExprKind::Subquery { .. });
                return expr
                    .children_mut()
                    .try_for_each(|it| self.regroup(it, groups, in_subquery));
            }
        };
        *expr = self.read(groups.vars[key]);
        Ok(())
    }

    /// Checks that a column that is not grouped depends on the keys, which it does if its table's
    /// primary key is in every grouping set. It gives that table.
    fn check_dependent(
        &self,
        var: Var,
        groups: &Groups,
        in_subquery: bool,
    ) -> Result<Option<RelationId>> {
        let is_grouped = |var: &Var| {
            let key = groups.position(&self.read(*var));
            key.is_some_and(|key| groups.sets.iter().all(|set| set.contains(&key)))
        };
        let level = &self.levels[self.variables[var].level];
        let mut owners = level.items.iter().filter(|item| {
            item.column_holding(var).is_some()
                || item.partition == Some(var)
                || item.presence == Presence::Marked(var)
        });
        let keyed = owners.clone().find(|it| !it.key.is_empty() && it.key.iter().all(is_grouped));
        if let Some(item) = keyed {
            return Ok(item.table_oid);
        }
        let owner = owners.next();
        let table = owner.and_then(|item| item.name.as_deref()).unwrap_or("unnamed_subquery");
        let column =
            owner.and_then(|item| item.column_holding(var).or(item.partition.map(|_| "tableoid")));
        let column = column.unwrap_or("*");
        let error = match in_subquery {
            true => sql_error!(
                GroupingError,
                "subquery uses ungrouped column \"{table}.{column}\" from outer query"
            ),
            false => sql_error!(
                GroupingError,
                "column \"{table}.{column}\" must appear in the GROUP BY clause or be used in an \
                 aggregate function"
            ),
        };
        Err(error.blame(level.references.iter().find(|it| it.0 == var).and_then(|it| it.1)))
    }
}

/// Within GROUPING SETS, sqlparser reads ROLLUP and CUBE as calls.
fn nested_construct(item: &ast::Expr) -> Option<ast::Expr> {
    let ast::Expr::Function(function) = item else { return None };
    let construct = match function.name.to_string().to_ascii_lowercase().as_str() {
        "rollup" => ast::Expr::Rollup,
        "cube" => ast::Expr::Cube,
        _ => return None,
    };
    let ast::FunctionArguments::List(list) = &function.args else { return None };
    let element = |arg: &ast::FunctionArg| match arg {
        ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(expr)) => Some(vec![expr.clone()]),
        _ => None,
    };
    list.args.iter().map(element).collect::<Option<_>>().map(construct)
}

/// Plans one grouping set. Its columns are all the keys (NULL for those outside the set), then the
/// aggregates, and then the values of GROUPING.
fn one_set(
    input: Plan,
    keys: &[Expr],
    set: &[usize],
    calls: &[AggregateCall],
    groupings: &[Vec<usize>],
) -> Plan {
    let own = (0..keys.len()).filter(|key| set.contains(key)).map(|key| keys[key].clone());
    let mut calls = calls.to_vec();
    for call in
        calls.iter_mut().filter(|it| it.function.kind() == FunctionKind::OrderedSetAggregate)
    {
        let direct = call.args.len() - call.order_by.len();
        call.args[..direct].iter_mut().for_each(|arg| roll_up(arg, keys, set));
    }
    let plan = Plan::Aggregate { input: input.into(), keys: own.collect(), calls };
    let mut columns = plan.column_exprs().into_iter();
    let mut exprs = Vec::new();
    for (index, key) in keys.iter().enumerate() {
        exprs.extend(if set.contains(&index) { columns.next() } else { Some(Expr::null(key.ty)) });
    }
    exprs.extend(columns);
    exprs.extend(groupings.iter().map(|args| {
        let bits = args.iter().fold(0, |bits, key| bits << 1 | i32::from(!set.contains(key)));
        Expr::literal(Datum::Int4(bits), DataType::Int4)
    }));
    plan.project(exprs)
}

/// The direct argument of an ordered-set aggregate belongs to the group, not to its rows. So the
/// keys in it that are outside the grouping set are NULL.
fn roll_up(expr: &mut Expr, keys: &[Expr], set: &[usize]) {
    match keys.iter().position(|key| key == expr) {
        _ if matches!(expr.kind, ExprKind::Literal(_) | ExprKind::Parameter(_)) => {}
        Some(key) if set.contains(&key) => {}
        Some(_) => *expr = Expr::null(expr.ty),
        None => expr.children_mut().for_each(|child| roll_up(child, keys, set)),
    }
}
