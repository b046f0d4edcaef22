//! Running a plan, or a COPY FROM, in the transaction, after the locks and checks that it needs.

use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::Transaction;
use super::source::StatementSource;
use crate::batch::{self, Rows};
use crate::error::Result;
use crate::expr::Env;
use crate::parser::LockMode;
use crate::plan::{Plan, Query, WriteAction, WriteTarget};
use crate::txn::{Reader, Writer};
use crate::types::{Datum, Row};

/// Inserts the rows of a COPY. An insert reads nothing from its snapshot, so it never loses a race.
pub struct Loader {
    writer: Writer,
    target: WriteTarget,
}

impl Loader {
    /// Takes a whole table row, defaults applied.
    pub fn insert(&self, row: &mut [Datum], env: &dyn Env) -> Result<()> {
        self.target.generate(row, env)?;
        self.writer.insert(&self.target, row, env)
    }

    /// Checks the foreign keys of all the rows.
    pub fn finish(&self, transaction: &Transaction, env: &dyn Env) -> Result<()> {
        transaction.enforce(self.writer.take_touched(), env)
    }
}

impl Transaction {
    /// Called within [`Self::statement`]. A read is lazy, and may outlive the transaction. A query
    /// that writes or locks has run to its end; without RETURNING its rows are empty.
    pub fn run(&self, query: Arc<Query>, env: Rc<dyn Env>) -> Result<Rows<'static>> {
        let started = self.start(query.clone(), env.clone());
        started.map_err(|error| self.hide_rows(&query, &*env, error))
    }

    fn start(&self, query: Arc<Query>, env: Rc<dyn Env>) -> Result<Rows<'static>> {
        // First, because it may move the snapshot.
        let views = self.open_views(&query, &*env)?;
        let reader = Reader { views, ..self.reader() };
        let writes = query.writes();
        let mut prepared = Ok(());
        for plan in query.plans() {
            plan.visit(&mut |node| {
                if prepared.is_ok() {
                    prepared = self.prepare(node, &reader);
                }
            });
        }
        prepared?;
        let is_only_counted = matches!(query.root, Plan::Write(_));
        let source = Rc::new(StatementSource::new(self, reader, env.clone()));
        let mut rows = batch::execute(query, source.clone(), env)?;
        let enforce = || self.enforce(source.writer.take_touched(), &*source.env);
        if is_only_counted {
            let count = rows.try_fold(0, |count, row| row.map(|_| count + 1))?;
            enforce()?;
            Ok(Box::new(iter::repeat_n(Ok(Row::new()), count)))
        } else if writes {
            let rows = batch::buffered(rows, self.frontend.query_memory())?;
            enforce().map(|()| rows)
        } else {
            Ok(rows)
        }
    }

    /// Called within [`Self::statement`], though the loader may be fed after it.
    pub fn load(&self, target: WriteTarget) -> Result<Loader> {
        self.check_writable("COPY FROM")?;
        let reader = self.reader();
        self.lock(reader.relation(target.table)?, LockMode::RowExclusive, true)?;
        Ok(Loader { writer: Writer::new(self.workspace.clone(), reader), target })
    }

    /// Takes the table locks that a node needs.
    fn prepare(&self, node: &Plan, reader: &Reader) -> Result<()> {
        match node {
            Plan::Write(write) => {
                self.check_writable(match write.action {
                    WriteAction::Insert { .. } => "INSERT",
                    WriteAction::Update { .. } => "UPDATE",
                    WriteAction::Delete => "DELETE",
                })?;
                self.lock(reader.relation(write.target.table)?, LockMode::RowExclusive, true)
            }
            Plan::Lock { locators, .. } => locators.iter().try_for_each(|(table, _)| {
                self.check_writable("SELECT FOR UPDATE")?;
                self.lock(reader.relation(*table)?, LockMode::RowShare, true)
            }),
            _ => Ok(()),
        }
    }
}
