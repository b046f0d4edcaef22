//! INSERT. Its input gives whole table rows, with defaults and casts applied.

use std::mem;

use sqlparser::ast::{self, InsertOverriding};

use super::{Destination, why_generated};
use crate::binder::clause::Clause;
use crate::binder::coerce::Operand;
use crate::binder::position::{self, fail};
use crate::binder::query::{Tail, check_length, plain_values, rows_of};
use crate::binder::refuse;
use crate::binder::state::{Binder, Root};
use crate::binder::variables::{Rel, placed};
use crate::catalog::{Column, Identity};
use crate::error::{Error, Result, sql_error};
use crate::expr::Expr;
use crate::plan::{ColumnId, Plan, Write, WriteAction};

/// Maps the values that an INSERT gives to the columns of its table.
struct InsertColumns<'s> {
    destination: &'s Destination,
    listed: &'s [ast::ObjectName],
    /// The column of each value.
    columns: Vec<ColumnId>,
    overriding: Option<&'s InsertOverriding>,
    /// Each column's default, which is bound when it is first needed.
    defaults: Vec<Option<Expr>>,
}

impl Binder<'_> {
    pub fn insert(&mut self, insert: &ast::Insert) -> Result<Root> {
        let ast::Insert {
            insert_token: _,
            optimizer_hints: _,
            or,
            ignore,
            into,
            table,
            table_alias,
            columns: listed,
            by_name,
            overwrite,
            source,
            assignments,
            partitioned,
            after_columns,
            overriding,
            has_table_keyword,
            on,
            returning,
            output,
            replace_into,
            priority,
            insert_alias,
            settings,
            format_clause,
            multi_table_insert_type,
            multi_table_into_clauses,
            multi_table_when_clauses,
            multi_table_else_clause,
        } = insert;
        if let (false, ast::TableObject::TableName(name)) = (into, table) {
            fail!(position::of_name(name), SyntaxError, "syntax error at or near \"{name}\"");
        }
        let is_foreign = or.is_some()
            || (*ignore || *by_name || *overwrite || *has_table_keyword || *replace_into)
            || !(assignments.is_empty() && after_columns.is_empty())
            || (partitioned.is_some() || output.is_some() || priority.is_some())
            || (insert_alias.is_some() || settings.is_some() || format_clause.is_some())
            || (multi_table_insert_type.is_some() || multi_table_else_clause.is_some())
            || !(multi_table_into_clauses.is_empty() && multi_table_when_clauses.is_empty());
        refuse(is_foreign, "this form of INSERT")?;
        let ast::TableObject::TableName(name) = table else {
            return Err(Error::unsupported("INSERT into anything but a table"));
        };
        let alias = table_alias.as_ref().map(|alias| &alias.alias);
        let destination = self.destination(name, alias, "insert into")?;
        let table = &*destination.table;
        let mut inserted = InsertColumns {
            destination: &destination,
            listed,
            columns: listed_columns(&destination, listed)?,
            overriding: overriding.as_ref(),
            defaults: vec![None; table.columns.len()],
        };
        let input = self.inserted_rows(source.as_deref(), &mut inserted)?;

        self.in_level(Clause::Set, |binder| {
            let target = binder.context.write_target(table)?;
            let row = binder.add_table_row(table, destination.alias.as_deref());
            let on_conflict =
                on.as_ref().map(|on| binder.on_conflict(on, &destination, &target, &row));
            let action = WriteAction::Insert { on_conflict: on_conflict.transpose()? };
            binder.finish_write(
                Write { target, input, action, is_merge: false },
                &row,
                &[],
                returning,
            )
        })
    }

    fn inserted_rows(
        &mut self,
        source: Option<&ast::Query>,
        inserted: &mut InsertColumns,
    ) -> Result<Plan> {
        let types = inserted.destination.table.columns.iter().map(|column| column.ty).collect();
        let Some(source) = source else {
            return Ok(Plan::Values { rows: vec![self.table_row(Vec::new(), inserted)?], types });
        };
        let Some(values) = plain_values(source)? else {
            let output = self.open_query(source, Tail::default())?;
            let (rel, targets) = self.reopen(output);
            let values = targets.into_iter().map(|target| Some(target.value)).collect();
            return Ok(rel.project(self.table_row(values, inserted)?));
        };
        let written = rows_of(values)?;
        let clause = if written.len() == 1 { Clause::InsertedRow } else { Clause::Values };
        self.in_level(clause, |binder| {
            let (mut rows, mut length) = (Vec::with_capacity(written.len()), None);
            for row in written {
                let values = binder.values_or_defaults(row)?;
                let at = row.first().and_then(position::of_expr);
                check_length(*length.get_or_insert(values.len()), values.len(), at)?;
                rows.push(binder.table_row(values, inserted)?);
            }
            let sets = mem::take(&mut binder.level().pending.sets);
            if !sets.is_empty() {
                return Ok(Rel::unit().with_sets(sets)?.project(rows.concat()));
            }
            let place = |row: Vec<_>| row.into_iter().map(|value| placed(&[], value)).collect();
            Ok(Plan::Values { rows: rows.into_iter().map(place).collect(), types })
        })
    }

    /// The table row of an INSERT within MERGE.
    pub(super) fn merged_row(
        &mut self,
        destination: &Destination,
        listed: &[ast::ObjectName],
        row: &[ast::Expr],
    ) -> Result<Vec<Expr>> {
        let columns = listed_columns(destination, listed)?;
        let defaults = vec![None; destination.table.columns.len()];
        let mut inserted =
            InsertColumns { destination, listed, columns, overriding: None, defaults };
        let values = self.in_clause(Clause::Values, |binder| binder.values_or_defaults(row))?;
        self.table_row(values, &mut inserted)
    }

    /// Builds a whole table row from the given values, in which `None` stands for DEFAULT.
    fn table_row(
        &mut self,
        values: Vec<Option<Operand>>,
        inserted: &mut InsertColumns,
    ) -> Result<Vec<Expr>> {
        let table = &*inserted.destination.table;
        if let Some(extra) = values.get(inserted.columns.len()) {
            let at = extra.as_ref().and_then(|extra| extra.at);
            fail!(at, SyntaxError, "INSERT has more expressions than target columns");
        }
        if let Some(extra) = inserted.listed.get(values.len()) {
            let at = position::of_name(extra);
            fail!(at, SyntaxError, "INSERT has more target columns than expressions");
        }
        let mut row = vec![None; table.columns.len()];
        for (value, id) in values.into_iter().zip(&inserted.columns) {
            let (Some(value), index) = (value, usize::from(id.0)) else { continue };
            let column = &table.columns[index];
            let value = self.store(value, column, "expression")?;
            row[index] = match (column.identity, inserted.overriding) {
                _ if column.is_generated => return Err(always_generated(column)),
                (Some(Identity::Always), None) => return Err(always_generated(column)),
                (Some(_), Some(InsertOverriding::User)) => None,
                _ => Some(value),
            };
        }
        let slots = row.into_iter().zip(&mut inserted.defaults).zip(inserted.destination.ids());
        slots
            .map(|((value, default), id)| match (value, default) {
                (Some(value), _) => Ok(value),
                (None, Some(default)) => Ok(default.clone()),
                (None, unbound) => Ok(unbound.insert(self.written_default(table, id)?).clone()),
            })
            .collect()
    }
}

fn listed_columns(destination: &Destination, listed: &[ast::ObjectName]) -> Result<Vec<ColumnId>> {
    if listed.is_empty() {
        return Ok(destination.table.live_columns().map(|(id, _)| id).collect());
    }
    let mut columns = Vec::new();
    for name in listed {
        let id = destination.column(name)?;
        if columns.contains(&id) {
            let (at, name) =
                (position::of_name(name), &destination.table.columns[usize::from(id.0)].name);
            fail!(at, DuplicateColumn, "column \"{name}\" specified more than once");
        }
        columns.push(id);
    }
    Ok(columns)
}

fn always_generated(column: &Column) -> Error {
    let name = &column.name;
    let error =
        sql_error!(GeneratedAlways, "cannot insert a non-DEFAULT value into column \"{name}\"")
            .with_detail(why_generated(column));
    if column.is_generated {
        error
    } else {
        error.with_hint("Use OVERRIDING SYSTEM VALUE to override.")
    }
}
