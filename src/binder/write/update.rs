//! UPDATE and DELETE. Their input is the locator, the old table row, then any joined columns.

use sqlparser::ast::{self, AssignmentTarget};

use super::{Destination, why_generated};
use crate::binder::clause::Clause;
use crate::binder::coerce::Operand;
use crate::binder::expression::{is_default, row_items, unparenthesized};
use crate::binder::position::{self, Blame, fail};
use crate::binder::query::table_name;
use crate::binder::refuse;
use crate::binder::state::{Binder, Root};
use crate::binder::variables::{Field, Rel, Source, Var, outer_among};
use crate::catalog::{Column, Identity};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::Expr;
use crate::parser::assignment_target;
use crate::plan::{ColumnId, JoinKind, Plan, Scan, Write, WriteAction};
use crate::types::DataType;

impl Binder<'_> {
    pub fn update(&mut self, update: &ast::Update) -> Result<Root> {
        let ast::Update {
            update_token: _,
            optimizer_hints: _,
            table,
            on_cluster,
            assignments,
            from,
            selection,
            returning,
            output,
            or,
            order_by,
            limit,
            settings,
        } = update;
        check_unlimited(order_by, limit.as_ref())?;
        let is_foreign = on_cluster.is_some() || output.is_some() || or.is_some();
        refuse(is_foreign || settings.is_some(), "this form of UPDATE")?;
        let from = match from {
            None => &[][..],
            Some(ast::UpdateTableFromKind::AfterSet(from)) => from,
            Some(ast::UpdateTableFromKind::BeforeSet(_)) => {
                bail!(SyntaxError, "syntax error at or near \"FROM\"")
            }
        };
        let destination = self.changed_table(table, "update")?;
        let (rel, old) = self.changed_rows(&destination, from, selection.as_ref())?;
        let row = self.updated_row(&destination, assignments, &old)?;
        let action = WriteAction::Update { row: row.into_iter().map(|it| rel.place(it)).collect() };
        let target = self.context.write_target(&destination.table)?;
        self.finish_write(
            Write { target, input: rel.plan, action, is_merge: false },
            &old,
            &rel.vars,
            returning,
        )
    }

    pub fn delete(&mut self, delete: &ast::Delete) -> Result<Root> {
        let ast::Delete {
            delete_token: _,
            optimizer_hints: _,
            tables,
            from,
            on_cluster,
            using,
            selection,
            returning,
            output,
            order_by,
            limit,
            settings,
        } = delete;
        check_unlimited(order_by, limit.as_ref())?;
        let is_foreign = on_cluster.is_some() || output.is_some() || settings.is_some();
        refuse(is_foreign || !tables.is_empty(), "this form of DELETE")?;
        let table = match from {
            ast::FromTable::WithFromKeyword(from) if from.len() == 1 => &from[0],
            _ => bail!(SyntaxError, "DELETE takes FROM and one table"),
        };
        let destination = self.changed_table(table, "delete from")?;
        let using = using.as_deref().unwrap_or_default();
        let (rel, old) = self.changed_rows(&destination, using, selection.as_ref())?;
        let target = self.context.write_target(&destination.table)?;
        let write = Write { target, input: rel.plan, action: WriteAction::Delete, is_merge: false };
        self.finish_write(write, &old, &rel.vars, returning)
    }

    pub(super) fn changed_table(
        &mut self,
        table: &ast::TableWithJoins,
        verb: &str,
    ) -> Result<Destination> {
        let ast::TableWithJoins { relation, joins } = table;
        let named = table_name(relation)?.filter(|named| {
            joins.is_empty()
                && named.args.is_none()
                && named.alias.is_none_or(|it| it.columns.is_empty())
        });
        let Some(named) = named else { bail!(SyntaxError, "can only {verb} one table, by name") };
        let destination = self.destination(named.name, named.alias.map(|it| &it.name), verb)?;
        Ok(Destination { is_only: named.is_only, ..destination })
    }

    /// Plans the rows that an UPDATE or a DELETE changes, and gives the variables of the old table
    /// row.
    pub(super) fn changed_rows(
        &mut self,
        destination: &Destination,
        from: &[ast::TableWithJoins],
        selection: Option<&ast::Expr>,
    ) -> Result<(Rel, Vec<Var>)> {
        let table = &*destination.table;
        let old = self.add_table_row(table, destination.alias.as_deref());
        let locator = self.declare(Field::new("", DataType::Bytea), Source::Temporary);
        let mut columns = vec![(ColumnId::LOCATOR, DataType::Bytea)];
        columns.extend(destination.ids().zip(table.columns.iter().map(|column| column.ty)));
        let mut plan = Plan::Scan(Scan { relation: table.id, columns, lookup: None });
        if destination.is_only && table.is_partitioned() {
            plan = Plan::Values { rows: Vec::new(), types: plan.types() };
        }
        let mut rel = Rel { plan, vars: [&[locator], &old[..]].concat() };
        if !from.is_empty() {
            let mut joined = self.sources(from, &[])?;
            if let Some(var) = outer_among(&mut joined.plan, &old) {
                return Err(self.misplaced_lateral(var));
            }
            rel = self.combine(JoinKind::Inner, rel, joined, None)?;
        }
        Ok((rel.filter(self.predicate(selection, Clause::Where)?), old))
    }

    /// The new table row that SET makes of the `old`.
    pub fn updated_row(
        &mut self,
        destination: &Destination,
        assignments: &[ast::Assignment],
        old: &[Var],
    ) -> Result<Vec<Expr>> {
        let table = &*destination.table;
        let (mut row, mut whole) = (vec![None; old.len()], Vec::new());
        for ast::Assignment { target, value } in assignments {
            let (names, values) = self.in_clause(Clause::Set, |binder| match target {
                AssignmentTarget::ColumnName(name) => {
                    binder.assigned(value).map(|value| (std::slice::from_ref(name), vec![value]))
                }
                AssignmentTarget::Tuple(names) => {
                    binder.assigned_row(value, names.len()).map(|values| (&names[..], values))
                }
            })?;
            for (name, value) in names.iter().zip(values) {
                let target = assignment_target(name)?;
                let is_whole = target.subscripts.is_empty();
                let id = destination.column(&target.column)?;
                let place = usize::from(id.0);
                let column = &table.columns[place];
                if whole.contains(&id) || is_whole && row[place].is_some() {
                    bail!(SyntaxError, "multiple assignments to same column \"{}\"", column.name);
                }
                whole.extend(is_whole.then_some(id));
                row[place] = Some(match value {
                    Some(_) if column.is_generated || column.identity == Some(Identity::Always) => {
                        return Err(always_generated(column));
                    }
                    value if !is_whole => {
                        let so_far = row[place].take().unwrap_or_else(|| self.read(old[place]));
                        self.in_clause(Clause::Set, |binder| {
                            binder.with_element(column, so_far, &target.subscripts, value)
                        })?
                    }
                    Some(value) => self.store(value, column, "expression")?,
                    None => self.written_default(table, id)?,
                });
            }
        }
        let value = |((value, old), column): ((Option<Expr>, &Var), &Column)| match value {
            Some(value) => value,
            None if column.is_dropped => Expr::null(column.ty),
            None => self.read(*old),
        };
        Ok(row.into_iter().zip(old).zip(&table.columns).map(value).collect())
    }

    /// Binds the right side of an assignment, or gives `None` for DEFAULT.
    fn assigned(&mut self, value: &ast::Expr) -> Result<Option<Operand>> {
        (!is_default(value)).then(|| self.operand(value)).transpose()
    }

    fn assigned_row(&mut self, row: &ast::Expr, width: usize) -> Result<Vec<Option<Operand>>> {
        let at = position::of_expr(row);
        let mismatch =
            || sql_error!(SyntaxError, "number of columns does not match number of values");
        let items = match unparenthesized(row) {
            ast::Expr::Subquery(query) => {
                let values = self.row_subquery(query, width)?;
                return Ok(values.into_iter().map(|expr| Some(Operand { expr, at })).collect());
            }
            ast::Expr::Tuple(items) => items.clone(),
            ast::Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case("row") => {
                row_items(self.call_syntax(call)?.args)?
            }
            _ => fail!(
                at,
                FeatureNotSupported,
                "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression"
            ),
        };
        let values = self.values_or_defaults(&items)?;
        if values.len() == width { Ok(values) } else { Err(mismatch().blame(at)) }
    }
}

/// Refuses ORDER BY and LIMIT on an UPDATE or a DELETE, which sqlparser accepts for other dialects.
fn check_unlimited(order_by: &[ast::OrderByExpr], limit: Option<&ast::Expr>) -> Result<()> {
    let (first, word, length) = match (order_by.first(), limit) {
        (Some(key), _) => (&key.expr, "ORDER", "ORDER BY ".len()),
        (None, Some(limit)) => (limit, "LIMIT", "LIMIT ".len()),
        (None, None) => return Ok(()),
    };
    let at = position::back(position::of_expr(first), length);
    fail!(at, SyntaxError, "syntax error at or near \"{word}\"")
}

fn always_generated(column: &Column) -> Error {
    sql_error!(GeneratedAlways, "column \"{}\" can only be updated to DEFAULT", column.name)
        .with_detail(why_generated(column))
}
