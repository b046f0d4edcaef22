//! INSERT, UPDATE, DELETE and MERGE: what they share.

mod conflict;
mod element;
mod insert;
mod merge;
mod update;
mod view;

use std::sync::Arc;

use sqlparser::ast;

use super::Command;
use super::clause::Clause;
use super::coerce::Operand;
use super::expression::is_default;
use super::position::{self, Blame, fail};
use super::query::Output;
use super::scope::Item;
use super::state::{Binder, Root};
use super::variables::{Field, Rel, Source, Var};
use crate::catalog::{Column, Privileges, Relation, RelationKind};
use crate::error::{Error, Result, bail};
use crate::parser::{identifier, name_parts};
use crate::plan::{ColumnId, OnConflict, Plan, RelationId, Write, WriteAction};

/// The table that a statement writes.
pub struct Destination {
    table: Arc<Relation>,
    alias: Option<String>,
    /// ONLY leaves out the table's partitions.
    is_only: bool,
}

impl Destination {
    /// A column that is assigned to.
    fn column(&self, written: &ast::ObjectName) -> Result<ColumnId> {
        let (parts, at) = (name_parts(written)?, position::of_name(written));
        let (name, table) = (parts.first().map_or("", String::as_str), &self.table.name);
        match (self.table.column_named(name), parts.get(1)) {
            (Some((id, _)), None) => Ok(id),
            (Some((_, column)), Some(field)) => fail!(
                at,
                DatatypeMismatch,
                "cannot assign to field \"{field}\" of column \"{name}\" because its type {} is \
                 not a composite type",
                column.ty
            ),
            (None, _) => {
                fail!(
                    at,
                    UndefinedColumn,
                    "column \"{name}\" of relation \"{table}\" does not exist"
                )
            }
        }
    }

    fn ids(&self) -> impl Iterator<Item = ColumnId> + use<> {
        (0..).map(ColumnId).take(self.table.columns.len())
    }
}

fn privilege_for(action: &WriteAction) -> Privileges {
    match action {
        WriteAction::Insert { .. } => Privileges::INSERT,
        WriteAction::Update { .. } => Privileges::UPDATE,
        WriteAction::Delete | WriteAction::DeleteStored => Privileges::DELETE,
    }
}

fn why_generated(Column { name, is_generated, .. }: &Column) -> String {
    match is_generated {
        true => format!("Column \"{name}\" is a generated column."),
        false => format!("Column \"{name}\" is an identity column defined as GENERATED ALWAYS."),
    }
}

impl Binder<'_> {
    pub fn write(&mut self, statement: &ast::Statement) -> Result<Root> {
        match statement {
            ast::Statement::Insert(insert) => self.insert(insert),
            ast::Statement::Update(update) => self.in_level(Clause::From, |it| it.update(update)),
            ast::Statement::Delete(delete) => self.in_level(Clause::From, |it| it.delete(delete)),
            ast::Statement::Merge(merge) => self.in_level(Clause::From, |it| it.merge_into(merge)),
            _ => Err(Error::unsupported("this kind of statement here")),
        }
    }

    /// Finds the table to write. `verb` completes error messages such as "cannot insert into view".
    fn destination(
        &mut self,
        name: &ast::ObjectName,
        alias: Option<&ast::Ident>,
        verb: &str,
    ) -> Result<Destination> {
        let (table, _) = self.relation(&name_parts(name)?).blame(position::of_name(name))?;
        let (noun, name) = (table.noun(), &table.name);
        match &table.kind {
            RelationKind::Table(_) => {
                Ok(Destination { table, alias: alias.map(identifier), is_only: false })
            }
            RelationKind::View(view) => {
                Err(self.unwritable(view, &format!("{verb} view \"{name}\""))?)
            }
            RelationKind::System => {
                bail!(InsufficientPrivilege, "permission denied for table {name}")
            }
            _ => bail!(WrongObjectType, "cannot change {noun} \"{name}\""),
        }
    }

    /// Binds a row of values, with `None` for each DEFAULT.
    fn values_or_defaults(&mut self, row: &[ast::Expr]) -> Result<Vec<Option<Operand>>> {
        let mut values = Vec::with_capacity(row.len());
        for value in row {
            match is_default(value) {
                true => values.push(None),
                false => values.extend(self.expanded([value])?.into_iter().map(Some)),
            }
        }
        Ok(values)
    }

    /// Adds an item for a table row, and gives its variables.
    fn add_table_row(&mut self, table: &Relation, alias: Option<&str>) -> Vec<Var> {
        let (mut vars, mut columns) = (Vec::new(), Vec::new());
        for (id, column) in (0..).map(ColumnId).zip(&table.columns) {
            let (typmod, origin) = (column.typmod, Some((table.id, id)));
            let field = Field { typmod, origin, ..Field::new(&column.name, column.ty) };
            let var = self.declare(field, Source::Input);
            columns.extend((!column.is_dropped).then(|| (column.name.clone(), self.read(var))));
            vars.push(var);
        }
        let mut item = Item::new(Some(alias.unwrap_or(&table.name).to_owned()), columns);
        item.written = Some((table.id, vars.clone()));
        match alias {
            Some(_) => item.hidden_name = Some(table.name.clone()),
            None => item.schema = Some(table.schema),
        }
        self.level().items.push(item);
        vars
    }

    /// Notes the privilege that a write needs, and refuses one that the table does not take.
    fn admit_write(&mut self, table: RelationId, action: &WriteAction) -> Result<()> {
        self.names.need(table, privilege_for(action));
        let verb = match action {
            WriteAction::Insert { on_conflict: Some(OnConflict { update: Some(_), .. }) }
            | WriteAction::Update { .. } => "update",
            WriteAction::Delete | WriteAction::DeleteStored => "delete from",
            WriteAction::Insert { .. } => return Ok(()),
        };
        self.context.catalog.relation(table).map_or(Ok(()), |it| it.check_may_lose_rows(verb))
    }

    /// `row` has the variables of the destination's item. RETURNING finds them first in the row
    /// that was written.
    fn finish_write(
        &mut self,
        write: Write,
        row: &[Var],
        input: &[Var],
        returning: &Option<Vec<ast::SelectItem>>,
    ) -> Result<Root> {
        let command = match write.action {
            WriteAction::Insert { .. } => Command::Insert,
            WriteAction::Update { .. } => Command::Update,
            WriteAction::Delete | WriteAction::DeleteStored => Command::Delete,
        };
        self.admit_write(write.target.table, &write.action)?;
        let plan = Plan::Write(write.into());
        let Some(returning) = returning else {
            let output = Output { plan, columns: Vec::new() };
            return Ok(Root { command, output, gives_rows: false });
        };
        let targets = self.targets(returning, Clause::Returning)?;
        let output = self.output(Rel { plan, vars: [row, input].concat() }, targets);
        Ok(Root { command, output: self.typed(output)?, gives_rows: true })
    }
}
