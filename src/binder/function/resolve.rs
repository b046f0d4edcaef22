//! Choosing a user's function for a call, and putting the arguments in its parameters' order.

use std::sync::Arc;

use sqlparser::ast;

use super::candidate::{Candidate, Visible, without_hidden, written_arguments};
use super::{Invocation, Purpose};
use crate::binder::BindContext;
use crate::binder::clause::Clause;
use crate::binder::coerce::{Operand, types_of};
use crate::binder::expression::CallSyntax;
use crate::binder::state::Binder;
use crate::binder::variables::{Field, Source, Var};
use crate::catalog::{FunctionType, Parameter, ResolvedFunction, SchemaId, SqlFunction};
use crate::error::{Error, Result, bail};
use crate::expr::{
    CastContext, Expr, ExprKind, Param, can_cast, choose_overload, polymorphic_types,
};
use crate::limits::MAX_ARGUMENTS;
use crate::parser::{self, variadic_argument};
use crate::types::{DataType, Typmod};

pub enum Resolution {
    /// No user's function fits the form of the call, whose arguments have not been bound.
    NoCandidate,
    /// A built-in function suits these arguments better.
    BuiltIn(Vec<Operand>),
    Sql(Box<Invocation>),
}

impl BindContext<'_> {
    /// The users' functions that a name may mean, in the order of the search path.
    pub fn find_functions(&self, written: &[String]) -> Vec<Arc<SqlFunction>> {
        let catalog = self.catalog;
        let Some((name, qualifiers)) = written.split_last() else { return Vec::new() };
        let in_schema = |id: SchemaId| {
            catalog.functions_named(name).filter(move |function| function.schema == id).cloned()
        };
        match qualifiers.last() {
            Some(schema) => {
                self.find_schema(schema).into_iter().flat_map(|it| in_schema(it.id)).collect()
            }
            // As in PostgreSQL, a temporary function is found only by its qualified name.
            None => (self.search_path.iter().copied())
                .filter(|id| !catalog.is_temporary(*id))
                .flat_map(in_schema)
                .collect(),
        }
    }
}

impl Binder<'_> {
    pub fn resolve_call(&mut self, call: &CallSyntax) -> Result<Resolution> {
        let visible = self.visible_functions(&call.written);
        if visible.is_empty() || call.args.len() > MAX_ARGUMENTS {
            return Ok(Resolution::NoCandidate);
        }
        let Some(written) = written_arguments(call.args) else {
            return Ok(Resolution::NoCandidate);
        };
        let mut candidates: Vec<_> =
            visible.into_iter().filter_map(|it| Candidate::fitting(it, &written)).collect();
        if candidates.is_empty() {
            return Ok(Resolution::NoCandidate);
        }
        let args = written.iter().map(|it| match variadic_argument(it.value) {
            Some(array) => self.operand(array),
            None => self.argument(it.value),
        });
        let args = args.collect::<Result<Vec<_>>>()?;
        candidates.retain(|candidate| self.takes_rows(candidate, &args));
        let (mut candidates, overloads) = without_hidden(self.context.catalog, candidates);
        let is_plain = written.iter().all(|it| it.name.is_none() && !it.says_variadic);
        let describe = || {
            let list = written.iter().zip(&args).map(|(written, arg)| match &written.name {
                Some(name) => format!("{name} => {}", arg.expr.ty),
                None => arg.expr.ty.to_string(),
            });
            format!("{}({})", call.written.join("."), list.collect::<Vec<_>>().join(", "))
        };
        let built_in = is_plain.then_some(call.name.as_str());
        let types = types_of(&args);
        let chosen = choose_overload(&overloads, built_in, &types, describe);
        // An extension's function wins if no user's function fits, or if it alone fits exactly.
        let exact: Vec<_> = types.iter().copied().map(Param::Exact).collect();
        if is_plain
            && overloads.iter().all(|it| it.params != exact)
            && let Some(resolved) = self.extension_function(&call.name, &types)
            && (chosen.is_err() || resolved.arg_types == types)
        {
            return Ok(Resolution::BuiltIn(args));
        }
        let Some(index) = chosen? else {
            return Ok(Resolution::BuiltIn(args));
        };
        let chosen = candidates.swap_remove(index);
        if self.names.stored.is_empty() {
            let Visible { function, search_path, .. } = &chosen.visible;
            let resolved =
                ResolvedFunction::new(call.written.clone(), function.id, search_path.clone());
            self.names.calls.record(resolved, call.at);
        }
        self.invocation(chosen, args).map(|it| Resolution::Sql(Box::new(it)))
    }

    fn visible_functions(&self, written: &[String]) -> Vec<Visible> {
        let catalog = self.context.catalog;
        if let Some(definition) = self.names.resolved() {
            let resolved = definition.resolved_functions.iter().filter(|it| it.written == written);
            let visible = |(rank, it): (usize, &ResolvedFunction)| {
                let (function, search_path) =
                    (catalog.function(it.id)?.clone(), it.search_path.clone());
                Some(Visible { function, rank, hides_built_in: true, search_path })
            };
            return resolved.enumerate().filter_map(visible).collect();
        }
        if written.last().is_none_or(|name| catalog.functions_named(name).next().is_none()) {
            return Vec::new();
        }
        let own = self.body_path();
        let context = self.context.searching(own.as_deref());
        let place = |schema| context.search_path.iter().position(|it| *it == schema).unwrap_or(0);
        // A definition outlives the session's temporary schema.
        let lasts =
            |id: &SchemaId| self.inlining.purpose == Purpose::Run || !catalog.is_temporary(*id);
        let visible = |function: Arc<SqlFunction>| Visible {
            rank: place(function.schema),
            hides_built_in: written.len() > 1
                || place(function.schema) < place(SchemaId::PG_CATALOG),
            search_path: context.search_path.iter().copied().filter(lasts).collect(),
            function,
        };
        let mut found = context.find_functions(written);
        // A path may list a schema twice.
        found.sort_by_key(|function| (place(function.schema), function.id));
        found.dedup_by_key(|function| function.id);
        found.into_iter().map(visible).collect()
    }

    /// All rows have the type `record`, so a row type is recognized by its columns.
    fn takes_rows(&self, candidate: &Candidate, args: &[Operand]) -> bool {
        let inputs = candidate.visible.function.input_types();
        candidate.slots.iter().zip(args).all(|(slot, Operand { expr, .. })| {
            let FunctionType::Row(id) = inputs[*slot] else { return true };
            let Some((_, columns)) = self.row_type(id) else { return false };
            match (&expr.kind, self.members(expr)) {
                (ExprKind::Record { fields, names: None }, _) => fields.len() == columns.len(),
                (_, Some(members)) => {
                    members.iter().map(|it| it.ty).eq(columns.iter().map(|(_, it)| it.ty))
                }
                (kind, None) => matches!(kind, ExprKind::Literal(value) if value.is_null()),
            }
        })
    }

    fn invocation(&mut self, chosen: Candidate, written: Vec<Operand>) -> Result<Invocation> {
        let catalog = self.context.catalog;
        let (mut params, mut operands) = (chosen.params(catalog), written);
        let Candidate { visible: Visible { function, search_path, .. }, mut slots, collecting } =
            chosen;
        for (slot, parameter) in function.inputs().enumerate() {
            if !slots.contains(&slot) {
                operands.push(self.default_argument(parameter)?.into());
                params.push(parameter.ty.param(catalog));
                slots.push(slot);
            }
        }
        let given = types_of(&operands);
        let types = |wanted: &[Param]| polymorphic_types(&params, &given, wanted);
        let declared: Vec<_> = function.inputs().map(|it| it.ty.param(catalog)).collect();
        let mut values: Vec<Vec<Operand>> = vec![Vec::new(); declared.len()];
        for ((slot, operand), ty) in slots.into_iter().zip(operands).zip(types(&params)?) {
            let at = operand.at;
            values[slot].push(Operand { expr: self.coerce(operand, ty)?, at });
        }
        let mut args = Vec::new();
        let inputs = function.inputs().zip(types(&declared)?).zip(values);
        for (slot, ((parameter, ty), mut values)) in inputs.enumerate() {
            args.push(match parameter.ty {
                _ if collecting == Some(slot) => {
                    let items = values.into_iter().map(|item| item.expr).collect();
                    Expr { kind: ExprKind::Array(items), ty }
                }
                FunctionType::Row(id) => {
                    let columns = self.row_fields(id)?;
                    self.as_row(values.remove(0), &columns)?
                }
                _ => values.remove(0).expr,
            });
        }
        self.prepare(function, args, search_path, &types)
    }

    /// Declares the parameters, and works out the result's columns. `types` says what polymorphic
    /// types stand for.
    pub(super) fn prepare(
        &mut self,
        function: Arc<SqlFunction>,
        args: Vec<Expr>,
        search_path: Vec<SchemaId>,
        types: &dyn Fn(&[Param]) -> Result<Vec<DataType>>,
    ) -> Result<Invocation> {
        let mut params: Vec<Var> = Vec::new();
        for (parameter, arg) in function.inputs().zip(&args) {
            let members = match parameter.ty {
                FunctionType::Row(id) => Some(self.row_fields(id)?.into()),
                _ => self.describe(arg).members,
            };
            params
                .push(self.declare(Field { members, ..Field::new("", arg.ty) }, Source::Argument));
        }
        let (shape, fields) = self.result_columns(&function, types)?;
        Ok(Invocation { function, args, params, shape, fields, search_path })
    }

    fn default_argument(&mut self, parameter: &Parameter) -> Result<Expr> {
        let missing = || Error::internal("a parameter has neither an argument nor a default");
        let default = parameter.default.as_ref().ok_or_else(missing)?;
        self.count_call(&default.sql)?;
        self.in_definition(default, |binder| {
            binder.parameter_default(&parser::parse_expression(&default.sql)?, parameter.ty)
        })
    }

    pub(super) fn parameter_default(&mut self, expr: &ast::Expr, ty: FunctionType) -> Result<Expr> {
        let value = self.in_level(Clause::Default, |binder| binder.operand(expr))?;
        match ty.param(self.context.catalog) {
            Param::Exact(ty) => self.assign(value, ty, Typmod::NONE, |given| {
                format!("argument of DEFAULT must be type {ty}, not type {given}")
            }),
            _ => Ok(value.expr),
        }
    }

    /// Casts the fields of `ROW(…)` to the types of a relation's columns.
    fn as_row(&mut self, Operand { expr, at }: Operand, columns: &[Field]) -> Result<Expr> {
        let ExprKind::Record { fields, names: None } = expr.kind else { return Ok(expr) };
        let mut values = Vec::new();
        for (expr, Field { ty, typmod, .. }) in fields.into_iter().zip(columns) {
            if !can_cast(expr.ty, *ty, CastContext::Assignment) {
                bail!(CannotCoerce, "cannot cast type {} to {ty}", expr.ty);
            }
            values.push(self.convert(Operand { expr, at }, *ty, *typmod, false)?);
        }
        Ok(super::result::named_record(values, columns))
    }
}
