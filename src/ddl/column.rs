//! A column definition, as CREATE TABLE and ADD COLUMN both take it.

use std::collections::HashSet;

use sqlparser::ast;

use super::DdlContext;
use super::generated::define_generated;
use super::identity::identity_kind;
use super::sequence::create_column_sequence;
use crate::binder::{ExpressionRole, OutputColumn};
use crate::catalog::{Check, Column, Definition, Relation, RelationKind};
use crate::error::{Error, Result, bail, refuse};
use crate::parser::{
    ColumnDefinition, ColumnOption, ConstraintDefinition, SequenceOption, name_parts,
    parse_expression,
};
use crate::plan::{ColumnId, RelationId};
use crate::system::expression_text;
use crate::types::{DataType, Typmod};

const MAX_COLUMNS: usize = 1600;

pub struct NewColumn<'s> {
    /// The column lacks its default, which can only be bound once the table has the column.
    pub column: Column,
    pub default: Option<DefaultValue<'s>>,
    pub constraints: Vec<&'s ConstraintDefinition>,
}

pub enum DefaultValue<'s> {
    Expression(&'s ast::Expr),
    Sequence(Vec<SequenceOption>),
}

pub fn new_column<'s>(
    ddl: &DdlContext,
    table: &str,
    definition: &'s ColumnDefinition,
) -> Result<NewColumn<'s>> {
    let ColumnDefinition { name, data_type, options } = definition;
    let (mut defaults, mut not_null, mut constraints) = (Vec::new(), Vec::new(), Vec::new());
    let (ty, typmod) = match serial_type(data_type)? {
        Some(ty) => {
            defaults.push(DefaultValue::Sequence(Vec::new()));
            not_null.push(true);
            (ty, Typmod::NONE)
        }
        None => ddl.binder(&ddl.catalog()).bind_type(data_type)?,
    };
    let mut column = Column::new(name, ty, typmod);
    for option in options {
        match option.get()? {
            ColumnOption::Null => not_null.push(false),
            ColumnOption::NotNull => not_null.push(true),
            ColumnOption::Default(expr) => defaults.push(DefaultValue::Expression(expr)),
            ColumnOption::Identity { is_always, options } => {
                column.identity = Some(identity_kind(*is_always));
                defaults.push(DefaultValue::Sequence(options.clone()));
                not_null.push(true);
            }
            ColumnOption::Generated(expr) => {
                column.is_generated = true;
                defaults.push(DefaultValue::Expression(expr));
            }
            ColumnOption::Collation(collation) => check_collation(collation)?,
            ColumnOption::Constraint(constraint) => constraints.push(constraint),
        }
    }
    let subject = format!("for column \"{name}\" of table \"{table}\"");
    if not_null.contains(&true) && not_null.contains(&false) {
        bail!(SyntaxError, "conflicting NULL/NOT NULL declarations {subject}");
    }
    if defaults.len() > 1 {
        bail!(SyntaxError, "multiple default values specified {subject}");
    }
    column.is_not_null = not_null.contains(&true);
    Ok(NewColumn { column, default: defaults.pop(), constraints })
}

pub fn check_collation(collation: &[String]) -> Result<()> {
    let is_c = |name: &String| ["C", "POSIX", "default", "ucs_basic"].contains(&name.as_str());
    refuse(!collation.last().is_some_and(is_c), "a collation other than \"C\"")
}

pub fn set_default(
    ddl: &DdlContext,
    table: RelationId,
    column: ColumnId,
    default: &DefaultValue,
) -> Result<()> {
    let relation = ddl.relation(table)?;
    let definition = match default {
        DefaultValue::Expression(expr) if relation.columns[usize::from(column.0)].is_generated => {
            define_generated(ddl, &relation, column, expr)?
        }
        DefaultValue::Expression(expr) => {
            let role = ExpressionRole::Default(column);
            ddl.binder(&ddl.catalog()).define_expression(expr, &relation, role)?.1
        }
        DefaultValue::Sequence(options) => {
            create_column_sequence(ddl, &relation, column, None, options)?
        }
    };
    ddl.edit_column(table, column, |column| column.default = Some(definition))
}

/// Defines a column's default and checks anew after its type has changed to or from an enum. Their
/// strings may have become labels, which must follow RENAME VALUE, or may have ceased to be labels.
pub fn reread_labels(ddl: &DdlContext, table: RelationId, column: ColumnId) -> Result<()> {
    let (catalog, on) = (ddl.catalog(), ddl.relation(table)?);
    let binder = ddl.binder(&catalog);
    let reread = |stored: &mut Definition, role| {
        let expr = parse_expression(&expression_text(&binder, &on, stored)?)?;
        let defined = binder.define_expression(&expr, &on, role);
        defined.map(|(_, new)| *stored = new).map_err(Error::without_position)
    };
    let mut changed = Relation::clone(&on);
    if let Column { default: Some(default), is_generated, .. } =
        &mut changed.columns[usize::from(column.0)]
    {
        let role = if *is_generated { ExpressionRole::Generated } else { ExpressionRole::Default };
        reread(default, role(column))?;
    }
    if let RelationKind::Table(table) = &mut changed.kind {
        for Check { condition, .. } in &mut table.checks {
            if condition.resolved_names.first().is_some_and(|own| own.used.contains(&column)) {
                reread(condition, ExpressionRole::Check)?;
            }
        }
    }
    ddl.stage(changed);
    Ok(())
}

/// Returns the columns of a relation that a query defines. `names` rename the leading columns.
pub fn columns_of_query(
    outputs: Option<Vec<OutputColumn>>,
    names: &[String],
) -> Result<Vec<Column>> {
    let outputs = outputs.unwrap_or_default();
    if names.len() > outputs.len() {
        bail!(SyntaxError, "too many column names were specified");
    }
    let column = |(position, output): (usize, OutputColumn)| {
        Column::new(names.get(position).unwrap_or(&output.name), output.ty, output.typmod)
    };
    let columns: Vec<_> = outputs.into_iter().enumerate().map(column).collect();
    check_columns(&columns).map(|()| columns)
}

pub fn check_columns(columns: &[Column]) -> Result<()> {
    if columns.len() > MAX_COLUMNS {
        bail!(TooManyColumns, "tables can have at most {MAX_COLUMNS} columns");
    }
    let mut names = HashSet::new();
    for Column { name, ty, .. } in columns.iter().filter(|column| !column.is_dropped) {
        if !names.insert(name) {
            bail!(DuplicateColumn, "column \"{name}\" specified more than once");
        }
        let element = ty.element().unwrap_or(*ty);
        if matches!(element, DataType::Record | DataType::Void | DataType::Unknown) {
            bail!(InvalidTableDefinition, "column \"{name}\" has pseudo-type {ty}");
        }
    }
    Ok(())
}

fn serial_type(ty: &ast::DataType) -> Result<Option<DataType>> {
    if let ast::DataType::Array(ast::ArrayElemTypeDef::SquareBracket(element, _)) = ty {
        refuse(serial_type(element)?.is_some(), "an array of serial")?;
    }
    let ast::DataType::Custom(name, modifiers) = ty else { return Ok(None) };
    Ok(match name_parts(name)?.join(".").as_str() {
        _ if !modifiers.is_empty() => None,
        "smallserial" | "serial2" => Some(DataType::Int2),
        "serial" | "serial4" => Some(DataType::Int4),
        "bigserial" | "serial8" => Some(DataType::Int8),
        _ => None,
    })
}
