//! Finding and deleting the rows that have outlived their table's retention.

use std::rc::Rc;
use std::sync::Arc;

use super::Transaction;
use crate::batch::Rows;
use crate::binder::BindContext;
use crate::catalog::{ForeignKey, ReferentialAction, Relation};
use crate::error::{Error, Interrupt, Result};
use crate::expr::{CompareOp, Env, Expr};
use crate::format::{Layout, Projection};
use crate::parser::LockMode;
use crate::plan::{ColumnId, JoinKind, LockWait, Plan, Query, RelationId, Scan, optimize};
use crate::txn::Writer;
use crate::types::{DataType, Datum, Row, TimeZone, Timestamp};

/// No session asks for these deletes, so they have only a time zone and a way to be stopped.
struct ExpiryEnv(TimeZone, Arc<Interrupt>);

impl Env for ExpiryEnv {
    fn time_zone(&self) -> &TimeZone {
        &self.0
    }

    fn check_interrupt(&self) -> Result<()> {
        self.1.check()
    }
}

impl Transaction {
    /// Lazily gives the locator of each expired row. It leaves out those that another table plainly
    /// keeps from being deleted, since finding them by trial is slow.
    pub fn expired_rows(&self, table: RelationId) -> Result<Rows<'static>> {
        self.statement(|| {
            let catalog = self.catalog();
            let Some(table) = catalog.relation(table) else { return Ok(no_rows()) };
            let Some(has_expired) = has_expired(table)? else { return Ok(no_rows()) };
            let mut plan = scan(table).filter(has_expired);
            for (child, key) in catalog.references_to(table.id) {
                use ReferentialAction::{NoAction, Restrict};
                if child.id != table.id && matches!(key.on_delete, NoAction | Restrict) {
                    plan = unreferenced(plan, child, key);
                }
            }
            let root = plan.project(vec![Expr::column(table.columns.len(), DataType::Bytea)]);
            let (query, env) =
                (Query { root, subqueries: Vec::new(), ctes: Vec::new() }, self.expiry_env());
            self.run(Arc::new(optimize(query, &self.facts(), &env.0)?), Rc::new(env))
        })
    }

    /// Deletes these rows as DELETE would, foreign keys included. It skips a row that is locked, or
    /// that has been deleted or made younger since it was found.
    pub fn delete_expired(&self, table: RelationId, locators: &[Row]) -> Result<()> {
        self.statement(|| {
            let (reader, env) = (self.reader(), self.expiry_env());
            let Some(table) = reader.catalog.relation(table) else { return Ok(()) };
            self.lock(table, LockMode::RowExclusive, true)?;
            let Some(has_expired) = has_expired(table)? else { return Ok(()) };
            let (catalog, zone) = (&*reader.catalog, &env.0);
            let target = BindContext { catalog, search_path: &[], zone, evaluates: &|_| false }
                .write_target(table)?;
            let missing = table.columns.iter().map(|column| column.missing.clone());
            let columns: Vec<_> = (0..).map(ColumnId).zip(missing).collect();
            let (projection, mut row) = (Projection::new(Layout::Row, &columns), Row::new());
            let writer = Writer::new(self.workspace.clone(), reader.clone());
            for locator in locators {
                let locator = locator.first().and_then(Datum::as_bytes);
                let locator = locator.ok_or_else(|| Error::internal("a row has no locator"))?;
                let Some(stored) = reader.snapshot.store.get(locator)? else { continue };
                projection.decode_into(locator, &stored, &mut row, |_, _| {})?;
                if has_expired.holds(&row, &env)? && writer.lock(locator, LockWait::SkipLocked)? {
                    writer.delete(&target, locator, &row, &env)?;
                }
            }
            self.foreign_keys().enforce(&writer, &env)
        })
    }

    fn expiry_env(&self) -> ExpiryEnv {
        ExpiryEnv(TimeZone::utc(), self.interrupt.clone())
    }
}

fn no_rows() -> Rows<'static> {
    Box::new(std::iter::empty())
}

/// Returns the test of a table row, unless the table no longer has a retention.
fn has_expired(table: &Relation) -> Result<Option<Expr>> {
    let Some(retention) = table.retention() else { return Ok(None) };
    let place = usize::from(retention.column.0);
    let ty = table.columns[place].ty.base();
    let cutoff = Expr::literal(retention.cutoff(table, Timestamp::now())?, ty);
    Ok(Some(Expr::compare(CompareOp::Lt, Expr::column(place, ty), cutoff)))
}

/// Gives all of a table's columns, and then the locator.
fn scan(table: &Relation) -> Plan {
    let types = table.columns.iter().map(|column| column.ty.base());
    let columns = (0..).map(ColumnId).zip(types).chain([(ColumnId::LOCATOR, DataType::Bytea)]);
    Plan::Scan(Scan { relation: table.id, columns: columns.collect(), lookup: None })
}

fn unreferenced(parents: Plan, child: &Relation, key: &ForeignKey) -> Plan {
    let (left, right) = (parents, scan(child));
    let (width, types) = (left.width(), [left.types(), right.types()].concat());
    let column = |place: usize| Expr::column(place, types[place]);
    let equal = |(parent, child): (&ColumnId, &ColumnId)| {
        let (parent, child) = (usize::from(parent.0), width + usize::from(child.0));
        Expr::compare(CompareOp::Eq, column(parent), column(child))
    };
    let condition = Expr::and(key.referenced.iter().zip(&key.columns).map(equal).collect());
    Plan::join(JoinKind::Anti, left, right, Some(condition))
}
