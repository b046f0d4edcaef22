//! Functions in FROM. Several of them advance together, and the shorter are padded with NULLs.

use std::mem;

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use crate::binder::clause::Clause;
use crate::binder::expression::{CallSyntax, member};
use crate::binder::function::{Invocation, Resolution, Shape};
use crate::binder::position::{self, Blame};
use crate::binder::refuse;
use crate::binder::scope::Item;
use crate::binder::state::Binder;
use crate::binder::type_name::array_of;
use crate::binder::variables::{Field, Rel};
use crate::catalog::Column;
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, ExprKind, SetCall, resolve_function};
use crate::parser::{identifier, name_parts, rows_from};
use crate::plan::Plan;
use crate::types::DataType;

const DEFINITIONS_REQUIRED: &str =
    "a column definition list is required for functions returning \"record\"";

const NOT_AT_TOP_LEVEL: &str = "set-returning functions must appear at top level of FROM";

/// One function and its columns.
struct Function {
    name: String,
    rows: Rows,
    fields: Vec<Field>,
}

enum Rows {
    One(Expr),
    Set(SetCall),
    /// The call of a user's function, whose body has yet to be bound.
    Sql(Box<Invocation>),
}

impl Binder<'_> {
    pub fn table_function(
        &mut self,
        name: &ast::ObjectName,
        args: &[FunctionArg],
        ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Rel> {
        let call = self.plain_call(name, args)?;
        if call.is_bare && !ordinality && matches!(call.name.as_str(), "tumble" | "hop") {
            return self.time_window(&call.name, args, alias);
        }
        let mut functions = Vec::new();
        if let Some(listed) = rows_from(name, args)? {
            for function in listed {
                let call = self.call_syntax(function)?;
                functions.extend(self.functions(call).blame(position::of_name(&function.name))?);
            }
        } else {
            functions = self.functions(call)?;
        }

        let bare_alias;
        let mut alias = alias;
        if let [Function { name: _, rows: Rows::Set(call), fields }] = &mut functions[..]
            && fields.is_empty()
            && let Some(defining) = alias.filter(|alias| !alias.columns.is_empty())
        {
            *fields = self.column_definitions(&defining.columns)?;
            define_columns(call, fields);
            bare_alias = ast::TableAlias { columns: Vec::new(), ..defining.clone() };
            alias = Some(&bare_alias);
        }
        let sql_alias;
        if let [Function { name: _, rows: Rows::Sql(call), fields }] = &mut functions[..]
            && call.shape == Shape::AnyRow
            && let Some(defining) = alias.filter(|alias| !alias.columns.is_empty())
        {
            *fields = self.column_definitions(&defining.columns)?;
            call.fields.clone_from(fields);
            sql_alias = ast::TableAlias { columns: Vec::new(), ..defining.clone() };
            alias = Some(&sql_alias);
        }
        if functions.iter().any(|function| function.fields.is_empty()) {
            bail!(SyntaxError, "{DEFINITIONS_REQUIRED}");
        }
        let name = functions.first().map(|function| function.name.clone());
        let mut is_scalar = false;
        if let [Function { name: _, rows, fields }] = &mut functions[..]
            && let [only] = &mut fields[..]
        {
            is_scalar = !ordinality && !matches!(rows, Rows::Set(call) if call.needs_columns());
            let is_named = matches!(rows, Rows::Set(call)
                if call.needs_columns() || !call.column_names().is_empty());
            let shape = if let Rows::Sql(call) = rows { Some(call.shape) } else { None };
            is_scalar &= shape.is_none_or(|shape| matches!(shape, Shape::Value { .. }));
            let is_named =
                is_named || shape.is_some_and(|it| it != Shape::Value { is_named: false });
            if let Some(alias) = alias.filter(|_| !is_named) {
                only.name = identifier(&alias.name);
            }
        }
        let rel = self.rows_of(functions, ordinality)?;
        self.add_item(Item { is_scalar, ..Item::new(name, self.columns_of(&rel)) }, alias)?;
        Ok(rel)
    }

    /// `unnest` of several arrays is one call for each.
    fn functions(&mut self, call: CallSyntax) -> Result<Vec<Function>> {
        if let Some((family @ ("json" | "jsonb"), shape @ ("record" | "recordset"))) =
            call.name.split_once("_populate_")
        {
            return Ok(vec![self.populate(format!("{family}_to_{shape}"), call)?]);
        }
        if call.name != "unnest" || call.args.len() < 2 {
            return Ok(vec![self.one_function(call)?]);
        }
        let single =
            |args| CallSyntax { name: call.name.clone(), written: Vec::new(), args, ..call };
        call.args.chunks(1).map(|args| self.one_function(single(args))).collect()
    }

    /// `json_populate_record(NULL::t, document)` is `json_to_record` with the columns of `t`.
    fn populate(&mut self, equivalent: String, call: CallSyntax) -> Result<Function> {
        let Some(row_type) = call.args.first().and_then(type_of_null) else {
            return Err(Error::unsupported(format!(
                "{} of a row other than NULL::name",
                call.name
            )));
        };
        let (name, args) = (call.name.clone(), &call.args[1..]);
        let mut function = self.one_function(CallSyntax { name: equivalent, args, ..call })?;
        let row_type = name_parts(row_type)?;
        if let Rows::Set(call) = &mut function.rows
            && row_type != ["record"]
        {
            if self.context.find_relation(&row_type)?.is_none() {
                bail!(UndefinedObject, "type \"{}\" does not exist", row_type.join("."));
            }
            let (relation, _) = self.relation(&row_type)?;
            self.names.has_row_type = true;
            let field =
                |(_, it): (_, &Column)| Field { typmod: it.typmod, ..Field::new(&it.name, it.ty) };
            function.fields = relation.live_columns().map(field).collect();
            define_columns(call, &function.fields);
        }
        Ok(Function { name, ..function })
    }

    fn one_function(&mut self, call: CallSyntax) -> Result<Function> {
        let resolution = self.in_clause(Clause::FromFunction, |it| it.resolve_call(&call))?;
        if let Resolution::Sql(invocation) = resolution {
            if !self.level().pending.sets.is_empty() {
                bail!(FeatureNotSupported, "{NOT_AT_TOP_LEVEL}");
            }
            let (name, mut fields) = (call.written.last().cloned(), invocation.fields.clone());
            let name = name.unwrap_or_default();
            // A definition knows the column by the name that the function had then.
            if invocation.shape == (Shape::Value { is_named: false }) {
                fields[0].name.clone_from(&name);
            }
            return Ok(Function { name, rows: Rows::Sql(invocation), fields });
        }
        let name =
            call.written.last().filter(|_| call.name.contains('.')).unwrap_or(&call.name).clone();
        let value = self.in_clause(Clause::FromFunction, |binder| binder.call(call))?;
        let mut sets = mem::take(&mut self.level().pending.sets);
        let Some((vars, call)) = sets.pop() else {
            let fields = vec![self.describe(&value).named(&name)];
            return Ok(Function { name, rows: Rows::One(value), fields });
        };
        if !sets.is_empty() || call.function.name != name {
            bail!(FeatureNotSupported, "{NOT_AT_TOP_LEVEL}");
        }
        let fields = vars.iter().map(|var| self.variables[*var].field.clone()).collect();
        Ok(Function { name, rows: Rows::Set(call), fields })
    }

    fn column_definitions(&mut self, columns: &[ast::TableAliasColumnDef]) -> Result<Vec<Field>> {
        let mut fields: Vec<Field> = Vec::new();
        for ast::TableAliasColumnDef { name, data_type } in columns {
            let Some(data_type) = data_type else { bail!(SyntaxError, "{DEFINITIONS_REQUIRED}") };
            let (name, (ty, typmod)) = (identifier(name), self.bind_type(data_type)?);
            refuse(ty.has_domain(), "a domain in a column definition list")?;
            if fields.iter().any(|field| field.name == name) {
                bail!(DuplicateColumn, "column name \"{name}\" specified more than once");
            }
            fields.push(Field { typmod, ..Field::new(name, ty) });
        }
        Ok(fields)
    }

    fn rows_of(&mut self, mut functions: Vec<Function>, ordinality: bool) -> Result<Rel> {
        if let [Function { name: _, rows: Rows::Sql(call), fields }] = &mut functions[..]
            && !ordinality
        {
            let plan = self.rows_of_call(call)?;
            return Ok(self.introduce(plan, fields.clone()));
        }
        if let [Function { name: _, rows: Rows::One(value), fields }] = &functions[..]
            && !ordinality
        {
            return Ok(self.introduce(Rel::unit().project([value.clone()]), fields.clone()));
        }
        let (mut calls, mut all) = (Vec::new(), Vec::new());
        // A user's function gives each row as one record. These are their places and fields.
        let mut records = Vec::new();
        for Function { name: _, rows, fields } in functions {
            all.extend(fields);
            calls.push(match rows {
                Rows::Set(call) => call,
                Rows::Sql(mut call) => {
                    let plan = self.rows_of_call(&mut call)?;
                    let array = self.collected(plan, &call.fields)?;
                    let place = calls.iter().map(|it: &SetCall| it.types.len()).sum::<usize>();
                    records.push((place, call.fields));
                    SetCall::new(&resolve_function("unnest", &[array.ty])?, vec![array])
                }
                Rows::One(value) => {
                    let construct =
                        "a function that returns one array, in ROWS FROM or WITH ORDINALITY";
                    refuse(value.ty.is_array(), construct)?;
                    let array =
                        Expr { ty: array_of(value.ty)?, kind: ExprKind::Array(vec![value]) };
                    SetCall::new(&resolve_function("unnest", &[array.ty])?, vec![array])
                }
            });
        }
        all.extend(ordinality.then(|| Field::new("ordinality", DataType::Int8)));
        let plan = Rel::unit().expand(calls, ordinality, Vec::new()).plan;
        Ok(self.introduce(unpacked(plan, records), all))
    }
}

/// Replaces the records at these places by their fields.
fn unpacked(plan: Plan, records: Vec<(usize, Vec<Field>)>) -> Plan {
    if records.is_empty() {
        return plan;
    }
    let mut columns = plan.column_exprs();
    for (place, fields) in records.into_iter().rev() {
        let record = columns[place].clone();
        let values = fields.iter().enumerate().map(|(at, field)| member(&record, at, field.ty));
        columns.splice(place..=place, values);
    }
    plan.project(columns)
}

fn define_columns(call: &mut SetCall, fields: &[Field]) {
    let columns: Vec<_> =
        fields.iter().map(|it| (it.name.as_str().into(), it.ty, it.typmod)).collect();
    *call = call.clone().with_columns(&columns);
}

/// The name in `NULL::name`.
fn type_of_null(arg: &FunctionArg) -> Option<&ast::ObjectName> {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Cast { expr, data_type, .. })) =
        arg
        && matches!(&**expr, ast::Expr::Value(value) if value.value == ast::Value::Null)
        && let ast::DataType::Custom(name, modifiers) = data_type
    {
        return modifiers.is_empty().then_some(name);
    }
    None
}
