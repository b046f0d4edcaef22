//! Calls of aggregates, and GROUPING.

use sqlparser::ast;

use super::arguments::CallSyntax;
use crate::binder::clause::Clause;
use crate::binder::coerce::{Operand, common_type_of, types_of};
use crate::binder::growth::check_count;
use crate::binder::position::{self, Blame, fail};
use crate::binder::query::{check_equality, check_order, sort_order};
use crate::binder::state::Binder;
use crate::binder::variables::{Field, Source};
use crate::error::{Result, bail};
use crate::expr::{AggregateCall, Expr, FunctionKind, Resolved, SortKey, resolve_function};
use crate::limits::MAX_AGGREGATES;
use crate::types::DataType;

/// The result of GROUPING has one bit for each argument.
const MAX_GROUPING_ARGUMENTS: usize = 31;

/// A value that is computed for each group.
#[derive(Clone, PartialEq)]
pub enum Aggregation {
    Call(Box<AggregateCall>),
    Grouping(Vec<Expr>),
}

impl Binder<'_> {
    /// Binds an aggregate's call. `references` is the length that the level's list of column
    /// references had before the arguments were bound.
    pub fn aggregate(
        &mut self,
        call: &CallSyntax,
        resolved: &Resolved,
        args: Vec<Expr>,
        references: usize,
    ) -> Result<Expr> {
        let mut order_by = self.sort_keys(call.order_by)?;
        if call.is_distinct {
            args.iter().try_for_each(|arg| check_equality(arg.ty))?;
            for (key, written) in order_by.iter_mut().zip(call.order_by) {
                let is_key = |arg: &&Expr| **arg == key.expr.clone().cast(arg.ty);
                let Some(arg) = args.iter().find(is_key) else {
                    fail!(
                        position::of_expr(&written.expr),
                        InvalidColumnReference,
                        "in an aggregate with DISTINCT, ORDER BY expressions must appear in \
                         argument list"
                    );
                };
                key.expr = arg.clone();
            }
        }
        self.add_call(call, resolved, args, order_by, references)
    }

    pub fn ordered_set(
        &mut self,
        call: &CallSyntax,
        mut args: Vec<Operand>,
        references: usize,
    ) -> Result<Expr> {
        let (name, direct) = (&call.name, args.len());
        if call.is_distinct {
            bail!(SyntaxError, "cannot use DISTINCT with WITHIN GROUP");
        }
        if !call.order_by.is_empty() {
            bail!(SyntaxError, "cannot use multiple ORDER BY clauses with WITHIN GROUP");
        }
        let references = references.max(self.level().references.len());
        args.extend(self.operands(call.within_group.iter().map(|key| &key.expr))?);
        let mut resolved = resolve_function(name, &types_of(&args))?;
        match resolved.function.kind() {
            FunctionKind::OrderedSetAggregate if call.over.is_some() => {
                bail!(FeatureNotSupported, "OVER is not supported for ordered-set aggregate {name}")
            }
            FunctionKind::OrderedSetAggregate => {}
            FunctionKind::Aggregate => bail!(
                WrongObjectType,
                "{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP"
            ),
            _ => bail!(
                WrongObjectType,
                "WITHIN GROUP specified, but {name} is not an aggregate function"
            ),
        }
        // A hypothetical-set aggregate such as `rank` takes a value for each sort key. Other
        // ordered-set aggregates have one sort key.
        let is_hypothetical = resolved.function.is_variadic;
        if call.within_group.len() != if is_hypothetical { direct } else { 1 } {
            let types: Vec<_> = args.iter().map(|arg| arg.expr.ty.to_string()).collect();
            bail!(UndefinedFunction, "function {name}({}) does not exist", types.join(", "));
        }
        for index in (0..direct).filter(|_| is_hypothetical) {
            let pair = [args[direct + index].clone(), args[index].clone()];
            let ty = common_type_of("WITHIN GROUP", &pair)?;
            (resolved.arg_types[index], resolved.arg_types[direct + index]) = (ty, ty);
        }
        let args = self.coerce_all(args, &resolved.arg_types)?;
        let key = |(expr, written): (&Expr, _)| {
            check_order(expr.ty)?;
            Ok(SortKey { expr: expr.clone(), order: sort_order(written)? })
        };
        let order_by =
            args[direct..].iter().zip(call.within_group).map(key).collect::<Result<_>>()?;
        self.add_call(call, &resolved, args, order_by, references)
    }

    pub fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        let key = |key: &ast::OrderByExpr| {
            let expr = self.value(&key.expr)?;
            check_order(expr.ty).blame(position::of_expr(&key.expr))?;
            Ok(SortKey { expr, order: sort_order(key)? })
        };
        keys.iter().map(key).collect()
    }

    pub fn call_filter(&mut self, call: &CallSyntax) -> Result<Option<Expr>> {
        let bind = |binder: &mut Self| call.filter.map(|it| binder.condition(it, "FILTER"));
        self.in_clause(Clause::Filter, bind).transpose()
    }

    fn add_call(
        &mut self,
        syntax: &CallSyntax,
        resolved: &Resolved,
        args: Vec<Expr>,
        order_by: Vec<SortKey>,
        references: usize,
    ) -> Result<Expr> {
        let (function, ty, distinct) = (resolved.function, resolved.returns, syntax.is_distinct);
        let filter = self.call_filter(syntax)?;
        let is_local = self.level().references.len() > references;
        self.level().references.truncate(references);
        let members = args.first().and_then(|arg| self.describe(arg).members);
        let members = members.filter(|_| ty.element() == Some(DataType::Record));
        let call = AggregateCall { function, args, distinct, filter, order_by, ty };
        let field = Field { members, ..Field::new("", ty) };
        self.add_aggregation(Aggregation::Call(call.into()), field, is_local, "aggregate functions")
    }

    pub fn grouping(&mut self, args: Vec<Operand>) -> Result<Expr> {
        if args.len() > MAX_GROUPING_ARGUMENTS {
            bail!(TooManyArguments, "GROUPING must have fewer than 32 arguments");
        }
        let args = Aggregation::Grouping(args.into_iter().map(|arg| arg.expr).collect());
        self.add_aggregation(args, Field::new("", DataType::Int4), false, "grouping operations")
    }

    /// Adds an aggregation to the innermost query whose columns it reads. `is_local` says that it
    /// names a column of the current query, which counts even in a WITH query that nothing reads.
    fn add_aggregation(
        &mut self,
        value: Aggregation,
        field: Field,
        is_local: bool,
        noun: &str,
    ) -> Result<Expr> {
        let exprs: Vec<_> = match &value {
            Aggregation::Call(call) => call.exprs().collect(),
            Aggregation::Grouping(args) => args.iter().collect(),
        };
        let read: Vec<_> =
            exprs.iter().flat_map(|expr| expr.columns()).map(|var| &self.variables[var]).collect();
        // A function's parameter is a constant to every query of its body.
        let read: Vec<_> = read.into_iter().filter(|it| it.source != Source::Argument).collect();
        let innermost = read.iter().map(|it| it.level).max().filter(|_| !is_local);
        let depth = innermost.unwrap_or(self.levels.len() - 1);
        for variable in read.iter().filter(|variable| variable.level == depth) {
            match variable.source {
                Source::Aggregate => {
                    bail!(GroupingError, "aggregate function calls cannot be nested")
                }
                Source::Window => bail!(
                    GroupingError,
                    "aggregate function calls cannot contain window function calls"
                ),
                Source::Set => bail!(
                    FeatureNotSupported,
                    "aggregate function calls cannot contain set-returning function calls"
                ),
                Source::Input | Source::Argument | Source::Temporary => {}
            }
        }
        let level = &self.levels[depth];
        if !level.clause.allows_aggregates() {
            bail!(GroupingError, "{noun} are not allowed in {}", level.clause.name());
        }
        if let Some((var, _)) = level.pending.aggregates.iter().find(|known| known.1 == value) {
            return Ok(self.read(*var));
        }
        check_count(level.pending.aggregates.len() + 1, MAX_AGGREGATES, "aggregates")?;
        let var = self.declare(field, Source::Aggregate);
        self.variables[var].level = depth;
        self.levels[depth].pending.aggregates.push((var, value));
        Ok(self.read(var))
    }
}
