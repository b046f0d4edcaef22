//! The constraints of a table or a column, converted from sqlparser's nodes.

use sqlparser::ast;

use super::{Name, identifier, name_parts};
use crate::error::{Error, Result, bail, refuse};

#[derive(Clone, Debug)]
pub struct ConstraintDefinition {
    pub name: Option<String>,
    pub rule: ConstraintRule,
}

#[derive(Clone, Debug)]
pub enum ConstraintRule {
    /// NOT VALID clears `is_valid`, so that the existing rows are not checked.
    Check {
        condition: Box<ast::Expr>,
        is_valid: bool,
    },
    /// PRIMARY KEY or UNIQUE. `nulls_collide` stands for NULLS NOT DISTINCT.
    Key {
        is_primary: bool,
        columns: Vec<String>,
        nulls_collide: bool,
    },
    /// PRIMARY KEY or UNIQUE, enforced by an index that already exists.
    UsingIndex {
        is_primary: bool,
        index: String,
    },
    Foreign(ForeignKeyDefinition),
}

#[derive(Clone, Debug)]
pub struct ForeignKeyDefinition {
    pub columns: Vec<String>,
    pub parent: Name,
    /// An empty list stands for the parent's primary key.
    pub referenced: Vec<String>,
    pub on_delete: ForeignKeyAction,
    pub on_update: ForeignKeyAction,
    pub is_match_full: bool,
    pub is_deferrable: bool,
    pub is_initially_deferred: bool,
    /// NOT VALID clears this, so that the existing rows are not checked.
    pub is_valid: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ForeignKeyAction {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

impl ConstraintDefinition {
    pub(super) fn of_table(constraint: ast::TableConstraint) -> Result<Self> {
        match constraint {
            ast::TableConstraint::PrimaryKey(key) => primary_key(key),
            ast::TableConstraint::Unique(key) => unique(key),
            ast::TableConstraint::PrimaryKeyUsingIndex(key) => using_index(true, key),
            ast::TableConstraint::UniqueUsingIndex(key) => using_index(false, key),
            ast::TableConstraint::Check(condition) => check(condition),
            ast::TableConstraint::ForeignKey(key) => foreign_key(key),
            ast::TableConstraint::Exclude(_) => Err(Error::unsupported("an exclusion constraint")),
            other => Err(Error::unsupported(format!("the constraint {other}"))),
        }
    }

    /// Converts an option of `column` to the equivalent constraint of the table.
    pub(super) fn of_column(
        column: &str,
        name: Option<ast::Ident>,
        option: ast::ColumnOption,
    ) -> Result<Self> {
        let Self { name: _, mut rule } = match option {
            ast::ColumnOption::PrimaryKey(key) => primary_key(key),
            ast::ColumnOption::Unique(key) => unique(key),
            ast::ColumnOption::Check(condition) => check(condition),
            ast::ColumnOption::ForeignKey(key) => foreign_key(key),
            other => Err(Error::unsupported(format!("the column option {other}"))),
        }?;
        if let ConstraintRule::Key { columns, .. }
        | ConstraintRule::Foreign(ForeignKeyDefinition { columns, .. }) = &mut rule
        {
            *columns = vec![column.to_owned()];
        }
        Ok(Self::new(name, rule))
    }

    fn new(name: Option<ast::Ident>, rule: ConstraintRule) -> Self {
        Self { name: name.as_ref().map(identifier), rule }
    }
}

fn check(check: ast::CheckConstraint) -> Result<ConstraintDefinition> {
    // No table inherits from another, so NO INHERIT changes nothing.
    let ast::CheckConstraint { name, expr, no_inherit: _, enforced } = check;
    refuse(enforced == Some(false), "NOT ENFORCED")?;
    Ok(ConstraintDefinition::new(name, ConstraintRule::Check { condition: expr, is_valid: true }))
}

fn primary_key(key: ast::PrimaryKeyConstraint) -> Result<ConstraintDefinition> {
    // The ignored fields describe the key's index, and change no result.
    let ast::PrimaryKeyConstraint {
        name,
        columns,
        characteristics,
        index_name: _,
        index_type: _,
        include: _,
        index_options: _,
    } = key;
    check_immediate(characteristics)?;
    let columns = key_columns(&columns)?;
    let rule = ConstraintRule::Key { is_primary: true, columns, nulls_collide: false };
    Ok(ConstraintDefinition::new(name, rule))
}

fn unique(key: ast::UniqueConstraint) -> Result<ConstraintDefinition> {
    // The ignored fields describe the key's index, and change no result.
    let ast::UniqueConstraint {
        name,
        columns,
        characteristics,
        nulls_distinct,
        index_name: _,
        index_type_display: _,
        index_type: _,
        include: _,
        index_options: _,
    } = key;
    check_immediate(characteristics)?;
    let columns = key_columns(&columns)?;
    let nulls_collide = nulls_distinct == ast::NullsDistinctOption::NotDistinct;
    Ok(ConstraintDefinition::new(
        name,
        ConstraintRule::Key { is_primary: false, columns, nulls_collide },
    ))
}

fn using_index(is_primary: bool, key: ast::ConstraintUsingIndex) -> Result<ConstraintDefinition> {
    let ast::ConstraintUsingIndex { name, index_name, characteristics } = key;
    check_immediate(characteristics)?;
    let index = identifier(&index_name);
    Ok(ConstraintDefinition::new(name, ConstraintRule::UsingIndex { is_primary, index }))
}

fn key_columns(columns: &[ast::IndexColumn]) -> Result<Vec<String>> {
    let name = |column: &ast::IndexColumn| match &column.column.expr {
        ast::Expr::Identifier(name) => Ok(identifier(name)),
        other => bail!(SyntaxError, "a key constraint takes column names, not {other}"),
    };
    columns.iter().map(name).collect()
}

fn check_immediate(characteristics: Option<ast::ConstraintCharacteristics>) -> Result<()> {
    let ast::ConstraintCharacteristics { deferrable, initially, enforced } =
        characteristics.unwrap_or_default();
    let is_deferred = initially == Some(ast::DeferrableInitial::Deferred);
    refuse(deferrable == Some(true) || is_deferred, "a deferrable unique or primary key")?;
    refuse(enforced == Some(false), "NOT ENFORCED")
}

fn foreign_key(key: ast::ForeignKeyConstraint) -> Result<ConstraintDefinition> {
    let ast::ForeignKeyConstraint {
        name,
        index_name,
        columns,
        foreign_table,
        referred_columns,
        on_delete,
        on_update,
        match_kind,
        characteristics,
    } = key;
    if let Some(index) = index_name {
        bail!(SyntaxError, "syntax error at or near \"{index}\"");
    }
    refuse(match_kind == Some(ast::ConstraintReferenceMatchKind::Partial), "MATCH PARTIAL")?;
    let ast::ConstraintCharacteristics { deferrable, initially, enforced } =
        characteristics.unwrap_or_default();
    refuse(enforced == Some(false), "NOT ENFORCED")?;
    let is_initially_deferred = initially == Some(ast::DeferrableInitial::Deferred);
    if is_initially_deferred && deferrable == Some(false) {
        bail!(SyntaxError, "constraint declared INITIALLY DEFERRED must be DEFERRABLE");
    }
    let key = ForeignKeyDefinition {
        columns: columns.iter().map(identifier).collect(),
        parent: name_parts(&foreign_table)?,
        referenced: referred_columns.iter().map(identifier).collect(),
        on_delete: action(on_delete),
        on_update: action(on_update),
        is_match_full: match_kind == Some(ast::ConstraintReferenceMatchKind::Full),
        is_deferrable: deferrable.unwrap_or(is_initially_deferred),
        is_initially_deferred,
        is_valid: true,
    };
    Ok(ConstraintDefinition::new(name, ConstraintRule::Foreign(key)))
}

fn action(written: Option<ast::ReferentialAction>) -> ForeignKeyAction {
    match written {
        None | Some(ast::ReferentialAction::NoAction) => ForeignKeyAction::NoAction,
        Some(ast::ReferentialAction::Restrict) => ForeignKeyAction::Restrict,
        Some(ast::ReferentialAction::Cascade) => ForeignKeyAction::Cascade,
        Some(ast::ReferentialAction::SetNull) => ForeignKeyAction::SetNull,
        Some(ast::ReferentialAction::SetDefault) => ForeignKeyAction::SetDefault,
    }
}
