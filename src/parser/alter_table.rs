//! The changes that ALTER TABLE lists. sqlparser reads the common ones, which are then converted.

use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{
    BoundDefinition, ColumnDefinition, ConstraintDefinition, ConstraintRule, Name, OptionChange,
    Refusable, RoleName, SequenceOption, identifier, name_parts, unqualified,
};
use crate::error::{Error, Result, bail, refuse};

#[derive(Clone, Debug)]
pub struct AlterTable {
    pub name: Name,
    pub if_exists: bool,
    /// ONLY keeps the changes from the table's partitions.
    pub is_only: bool,
    pub changes: Vec<Refusable<TableChange>>,
}

#[derive(Clone, Debug)]
pub enum TableChange {
    Rename(Refusable<String>),
    RenameColumn {
        from: String,
        to: String,
    },
    OwnerTo(RoleName),
    SwapWith(Name),
    AddColumn {
        column: Box<ColumnDefinition>,
        if_not_exists: bool,
    },
    DropColumn {
        column: String,
        if_exists: bool,
        cascade: bool,
    },
    AlterColumn {
        column: String,
        change: Refusable<ColumnChange>,
    },
    AddConstraint(ConstraintDefinition),
    DropConstraint {
        name: String,
        if_exists: bool,
        cascade: bool,
    },
    RenameConstraint {
        from: String,
        to: String,
    },
    ValidateConstraint(String),
    AttachPartition {
        table: Name,
        bound: BoundDefinition,
    },
    DetachPartition {
        table: Name,
        is_concurrent: bool,
    },
    /// ENABLE or DISABLE TRIGGER ALL. In PostgreSQL, triggers are what enforces foreign keys.
    AllTriggers {
        are_enabled: bool,
    },
    /// SET LOGGED or SET UNLOGGED. Every table is logged regardless.
    SetLogging,
    Options(OptionChange),
    Storage(super::StorageHint),
}

#[derive(Clone, Debug)]
pub enum ColumnChange {
    SetDefault(Box<ast::Expr>),
    DropDefault,
    SetNotNull,
    DropNotNull,
    SetType { data_type: ast::DataType, using: Option<Box<ast::Expr>> },
    Identity(IdentityChange),
}

#[derive(Clone, Debug)]
pub enum IdentityChange {
    Add { is_always: bool, sequence: Option<Name>, options: Vec<SequenceOption> },
    Set { is_always: Option<bool>, options: Vec<SequenceOption> },
    Drop { if_exists: bool },
}

const GENERATED: [(&str, bool); 2] = [("always", true), ("by default", false)];

impl StatementParser<'_> {
    pub fn table_change(&mut self) -> Result<Refusable<TableChange>> {
        if let Some(change) = self.change_unknown_to_sqlparser()? {
            return Ok(Refusable(Ok(change)));
        }
        let operation = self.sqlparser(Parser::parse_alter_table_operation)?;
        if self.follows("collate") {
            return Err(Error::unsupported("COLLATE in a change of type"));
        }
        if matches!(operation, ast::AlterTableOperation::AddConstraint { .. }) && self.eat("with") {
            // The parameters of a key's index change no result.
            self.options()?;
        }
        Ok(Refusable(convert_change(operation)))
    }

    /// Consumes nothing if it returns `None`.
    fn change_unknown_to_sqlparser(&mut self) -> Result<Option<TableChange>> {
        if let Some(hint) = self.storage_hint()? {
            return Ok(Some(TableChange::Storage(hint)));
        }
        let start = self.mark();
        if self.eat_any(&["alter column", "alter"]) && !self.follows("constraint") {
            let column = self.identifier()?;
            if let Some(change) = self.identity_change()? {
                let change = Refusable(Ok(ColumnChange::Identity(change)));
                return Ok(Some(TableChange::AlterColumn { column, change }));
            }
        }
        self.rewind(start);
        if let Some(change) = self.option_change()? {
            return Ok(Some(TableChange::Options(change)));
        }
        if let Some(refused) =
            ["alter constraint", "set tablespace"].iter().find(|it| self.follows(it))
        {
            return Err(Error::unsupported(refused.to_uppercase()));
        }
        if let Some(are_enabled) =
            self.choose(&[("enable trigger all", true), ("disable trigger all", false)])
        {
            return Ok(Some(TableChange::AllTriggers { are_enabled }));
        }
        if self.eat_any(&["inherit", "no inherit"]) {
            return Err(Error::unsupported("table inheritance"));
        }
        self.partition_change()
    }

    /// Reads `SET (...)` or `RESET (...)`. It consumes nothing if it returns `None`.
    pub fn option_change(&mut self) -> Result<Option<OptionChange>> {
        let start = self.mark();
        let sets = self.choose(&[("set", true), ("reset", false)]);
        let Some(sets) = sets.filter(|_| self.peek() == &Token::LParen) else {
            self.rewind(start);
            return Ok(None);
        };
        let options = self.options()?;
        if sets {
            return Ok(Some(OptionChange::Set(options)));
        }
        if options.iter().any(|option| option.value.is_some()) {
            bail!(SyntaxError, "RESET must not include values for parameters");
        }
        Ok(Some(OptionChange::Reset(options.into_iter().map(|option| option.name).collect())))
    }

    fn identity_change(&mut self) -> Result<Option<IdentityChange>> {
        if self.eat("drop identity") {
            return Ok(Some(IdentityChange::Drop { if_exists: self.eat("if exists") }));
        }
        if self.eat("add generated") {
            let is_always = self.expect_choice(&GENERATED)?;
            self.expect("as identity")?;
            let (mut sequence, mut options) = (None, Vec::new());
            if self.eat_token(&Token::LParen) {
                sequence = self.eat("sequence name").then(|| self.name()).transpose()?;
                self.eat_any(&["logged", "unlogged"]);
                options = self.sequence_options()?;
                self.expect_token(&Token::RParen)?;
            }
            return Ok(Some(IdentityChange::Add { is_always, sequence, options }));
        }
        let (mut is_always, mut options) = (None, Vec::new());
        loop {
            if self.eat("set generated") {
                is_always = Some(self.expect_choice(&GENERATED)?);
            } else if (self.follows("restart") || self.eat("set"))
                && let Some(option) = self.sequence_option()?
            {
                options.push(option);
            } else {
                break;
            }
        }
        let has_changes = is_always.is_some() || !options.is_empty();
        Ok(has_changes.then_some(IdentityChange::Set { is_always, options }))
    }
}

fn convert_change(operation: ast::AlterTableOperation) -> Result<TableChange> {
    use ast::AlterTableOperation::*;
    let cascades = |behavior| behavior == Some(ast::DropBehavior::Cascade);
    Ok(match operation {
        RenameTable { table_name: ast::RenameTableNameKind::To(name) } => TableChange::Rename(
            Refusable(name_parts(&name).and_then(|parts| unqualified(&parts).map(str::to_owned))),
        ),
        RenameTable { table_name: ast::RenameTableNameKind::As(_) } => {
            TableChange::Rename(Refusable(Err(unsupported_change(&operation))))
        }
        RenameColumn { old_column_name: from, new_column_name: to } => {
            TableChange::RenameColumn { from: identifier(&from), to: identifier(&to) }
        }
        OwnerTo { new_owner } => TableChange::OwnerTo((&new_owner).into()),
        SetLogged | SetUnlogged => TableChange::SetLogging,
        SwapWith { table_name } => TableChange::SwapWith(name_parts(&table_name)?),
        AddColumn { if_not_exists, column_def, column_position: None, column_keyword: _ } => {
            TableChange::AddColumn { column: Box::new(column_def.into()), if_not_exists }
        }
        DropColumn { column_names, if_exists, drop_behavior, has_column_keyword: _ } => {
            let [name] = column_names.as_slice() else {
                bail!(SyntaxError, "each column needs a DROP of its own");
            };
            let (column, cascade) = (identifier(name), cascades(drop_behavior));
            TableChange::DropColumn { column, if_exists, cascade }
        }
        AlterColumn { column_name, op } => TableChange::AlterColumn {
            column: identifier(&column_name),
            change: Refusable(convert_column_change(op)),
        },
        AddConstraint { constraint, not_valid } => {
            let mut constraint = ConstraintDefinition::of_table(constraint)?;
            match &mut constraint.rule {
                ConstraintRule::Foreign(key) => key.is_valid = !not_valid,
                ConstraintRule::Check { is_valid, .. } => *is_valid = !not_valid,
                _ => refuse(not_valid, "NOT VALID on a unique or primary key")?,
            }
            TableChange::AddConstraint(constraint)
        }
        DropConstraint { if_exists, name, drop_behavior } => {
            let (name, cascade) = (identifier(&name), cascades(drop_behavior));
            TableChange::DropConstraint { name, if_exists, cascade }
        }
        RenameConstraint { old_name, new_name } => {
            TableChange::RenameConstraint { from: identifier(&old_name), to: identifier(&new_name) }
        }
        ValidateConstraint { name } => TableChange::ValidateConstraint(identifier(&name)),
        other => return Err(unsupported_change(&other)),
    })
}

fn unsupported_change(operation: &ast::AlterTableOperation) -> Error {
    Error::unsupported(format!("ALTER TABLE {operation}"))
}

fn convert_column_change(operation: ast::AlterColumnOperation) -> Result<ColumnChange> {
    use ast::AlterColumnOperation::*;
    Ok(match operation {
        SetDefault { value } => ColumnChange::SetDefault(Box::new(value)),
        DropDefault => ColumnChange::DropDefault,
        SetNotNull => ColumnChange::SetNotNull,
        DropNotNull => ColumnChange::DropNotNull,
        SetDataType { data_type, using, had_set: _ } => {
            ColumnChange::SetType { data_type, using: using.map(Box::new) }
        }
        other => return Err(Error::unsupported(format!("ALTER COLUMN {other}"))),
    })
}
