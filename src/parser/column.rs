//! A column's definition in CREATE TABLE or ADD COLUMN, converted from sqlparser's node.

use sqlparser::ast;

use super::{ConstraintDefinition, Name, Refusable, SequenceOption, identifier, name_parts};
use crate::error::{Result, bail};

#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub name: String,
    pub data_type: ast::DataType,
    /// The options are as written, so they may contradict each other.
    pub options: Vec<Refusable<ColumnOption>>,
}

#[derive(Clone, Debug)]
pub enum ColumnOption {
    Null,
    NotNull,
    Default(Box<ast::Expr>),
    Generated(Box<ast::Expr>),
    Identity { is_always: bool, options: Vec<SequenceOption> },
    Collation(Name),
    Constraint(ConstraintDefinition),
}

impl From<ast::ColumnDef> for ColumnDefinition {
    fn from(ast::ColumnDef { name, data_type, options }: ast::ColumnDef) -> Self {
        let name = identifier(&name);
        let options = options.into_iter().map(|it| Refusable(column_option(&name, it))).collect();
        Self { name, data_type, options }
    }
}

fn column_option(column: &str, option: ast::ColumnOptionDef) -> Result<ColumnOption> {
    let ast::ColumnOptionDef { name, option } = option;
    Ok(match option {
        ast::ColumnOption::Null => ColumnOption::Null,
        ast::ColumnOption::NotNull => ColumnOption::NotNull,
        ast::ColumnOption::Default(expr) => ColumnOption::Default(Box::new(expr)),
        // A VIRTUAL column is stored too, which gives the same values.
        ast::ColumnOption::Generated {
            generated_as,
            sequence_options,
            generation_expr,
            generation_expr_mode: _,
            generated_keyword: _,
        } => match generation_expr {
            Some(expr) => ColumnOption::Generated(Box::new(expr)),
            None => ColumnOption::Identity {
                is_always: generated_as != ast::GeneratedAs::ByDefault,
                options: (sequence_options.iter().flatten().map(identity_option))
                    .collect::<Result<_>>()?,
            },
        },
        ast::ColumnOption::Collation(collation) => ColumnOption::Collation(name_parts(&collation)?),
        other => ColumnOption::Constraint(ConstraintDefinition::of_column(column, name, other)?),
    })
}

fn identity_option(option: &ast::SequenceOptions) -> Result<SequenceOption> {
    use ast::SequenceOptions::*;
    let number = |expr: &ast::Expr| match expr.to_string().parse() {
        Ok(number) => Ok(number),
        Err(_) => {
            bail!(InvalidTextRepresentation, "invalid input syntax for type bigint: \"{expr}\"")
        }
    };
    let limit = |expr: &Option<ast::Expr>| expr.as_ref().map(number).transpose();
    Ok(match option {
        IncrementBy(expr, _) => SequenceOption::Increment(number(expr)?),
        MinValue(expr) => SequenceOption::MinValue(limit(expr)?),
        MaxValue(expr) => SequenceOption::MaxValue(limit(expr)?),
        StartWith(expr, _) => SequenceOption::Start(number(expr)?),
        Cache(expr) => SequenceOption::Cache(number(expr)?),
        Cycle(is_no_cycle) => SequenceOption::Cycle(!is_no_cycle),
        DataType(_) | OwnedBy(_) => bail!(SyntaxError, "conflicting or redundant options"),
    })
}
