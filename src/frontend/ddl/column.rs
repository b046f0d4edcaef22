//! A column definition, as CREATE TABLE and ADD COLUMN both take it.

use std::collections::HashSet;

use sqlparser::ast;

use super::constraint::Constraint;
use super::{Ddl, refuse};
use crate::binder::{ExpressionRole, OutputColumn};
use crate::catalog::{Column, Identity};
use crate::error::{Result, bail};
use crate::parser::{SequenceOption, identifier, name_parts};
use crate::plan::{ColumnId, RelationId};
use crate::types::{DataType, Typmod};

const MAX_COLUMNS: usize = 1600;

pub struct ColumnDefinition<'s> {
    /// Still without its default, which can only be bound once the table has the column.
    pub column: Column,
    pub default: Option<DefaultValue<'s>>,
    pub constraints: Vec<Constraint<'s>>,
}

pub enum DefaultValue<'s> {
    Expression(&'s ast::Expr),
    Sequence(Vec<SequenceOption>),
}

impl Ddl<'_> {
    pub(super) fn column_definition<'s>(
        &self,
        table: &str,
        definition: &'s ast::ColumnDef,
    ) -> Result<ColumnDefinition<'s>> {
        let ast::ColumnDef { name, data_type, options } = definition;
        let name = identifier(name);
        let (mut defaults, mut not_null, mut constraints) = (Vec::new(), Vec::new(), Vec::new());
        let (ty, typmod) = match serial_type(data_type)? {
            Some(ty) => {
                defaults.push(DefaultValue::Sequence(Vec::new()));
                not_null.push(true);
                (ty, Typmod::NONE)
            }
            None => self.binder(&self.catalog()).bind_type(data_type)?,
        };
        let mut column = Column::new(&name, ty, typmod);
        for ast::ColumnOptionDef { name: constraint_name, option } in options {
            use ast::ColumnOption::*;
            match option {
                Null => not_null.push(false),
                NotNull => not_null.push(true),
                Default(expr) => defaults.push(DefaultValue::Expression(expr)),
                Generated { generation_expr: None, generated_as, sequence_options, .. } => {
                    column.identity = Some(identity(generated_as));
                    defaults.push(DefaultValue::Sequence(identity_options(sequence_options)?));
                    not_null.push(true);
                }
                Generated { generation_expr: Some(expr), .. } => {
                    column.is_generated = true;
                    defaults.push(DefaultValue::Expression(expr));
                }
                Collation(collation) => {
                    let is_c = |name: &String| ["C", "POSIX", "default"].contains(&name.as_str());
                    let is_c = name_parts(collation)?.last().is_some_and(is_c);
                    refuse(!is_c, "a collation other than \"C\"")?;
                }
                _ => constraints.push(Constraint::of_column(&name, constraint_name, option)?),
            }
        }
        let place = format!("for column \"{name}\" of table \"{table}\"");
        if not_null.contains(&true) && not_null.contains(&false) {
            bail!(SyntaxError, "conflicting NULL/NOT NULL declarations {place}");
        }
        if defaults.len() > 1 {
            bail!(SyntaxError, "multiple default values specified {place}");
        }
        column.is_not_null = not_null.contains(&true);
        Ok(ColumnDefinition { column, default: defaults.pop(), constraints })
    }

    pub(super) fn set_default(
        &self,
        table: RelationId,
        column: ColumnId,
        default: &DefaultValue,
    ) -> Result<()> {
        let relation = self.relation(table)?;
        let definition = match default {
            DefaultValue::Expression(expr)
                if relation.columns[usize::from(column.0)].is_generated =>
            {
                self.define_generated(&relation, column, expr)?
            }
            DefaultValue::Expression(expr) => {
                let role = ExpressionRole::Default(column);
                self.binder(&self.catalog()).define_expression(expr, &relation, role)?.1
            }
            DefaultValue::Sequence(options) => {
                self.create_column_sequence(&relation, column, None, options)?
            }
        };
        self.edit_column(table, column, |column| column.default = Some(definition))
    }

    pub(super) fn edit_column(
        &self,
        relation: RelationId,
        column: ColumnId,
        change: impl FnOnce(&mut Column),
    ) -> Result<()> {
        self.edit(relation, |relation| change(&mut relation.columns[usize::from(column.0)]))
    }
}

/// The columns of a relation that a query defines. `names` replace the first of the query's own.
pub fn columns_of_query(
    outputs: Option<Vec<OutputColumn>>,
    names: &[String],
) -> Result<Vec<Column>> {
    let outputs = outputs.unwrap_or_default();
    if names.len() > outputs.len() {
        bail!(SyntaxError, "too many column names were specified");
    }
    let column = |(place, output): (usize, OutputColumn)| {
        Column::new(names.get(place).unwrap_or(&output.name), output.ty, output.typmod)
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

fn identity(generated: &ast::GeneratedAs) -> Identity {
    if *generated == ast::GeneratedAs::ByDefault { Identity::ByDefault } else { Identity::Always }
}

fn identity_options(options: &Option<Vec<ast::SequenceOptions>>) -> Result<Vec<SequenceOption>> {
    let number = |expr: &ast::Expr| match expr.to_string().parse() {
        Ok(number) => Ok(number),
        Err(_) => {
            bail!(InvalidTextRepresentation, "invalid input syntax for type bigint: \"{expr}\"")
        }
    };
    let limit = |expr: &Option<ast::Expr>| expr.as_ref().map(number).transpose();
    let convert = |option: &ast::SequenceOptions| {
        use ast::SequenceOptions::*;
        Ok(match option {
            IncrementBy(expr, _) => SequenceOption::Increment(number(expr)?),
            MinValue(expr) => SequenceOption::MinValue(limit(expr)?),
            MaxValue(expr) => SequenceOption::MaxValue(limit(expr)?),
            StartWith(expr, _) => SequenceOption::Start(number(expr)?),
            Cache(expr) => SequenceOption::Cache(number(expr)?),
            Cycle(is_no_cycle) => SequenceOption::Cycle(!is_no_cycle),
            DataType(_) | OwnedBy(_) => bail!(SyntaxError, "conflicting or redundant options"),
        })
    };
    options.iter().flatten().map(convert).collect()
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
