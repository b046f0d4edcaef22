//! Running a plan, or a COPY FROM, in the transaction, after the locks and checks that it needs.

use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::Transaction;
use super::source::StatementSource;
use crate::access::Checker;
use crate::batch::{self, Profile, Rows};
use crate::catalog::Relation;
use crate::error::Result;
use crate::expr::Env;
use crate::parser::LockMode;
use crate::plan::{Plan, Query, WriteAction, WriteTarget};
use crate::txn::{Loader, StatementReader, Writer};
use crate::types::Row;

impl Transaction {
    /// Runs a plan within [`Self::statement`]. A read is lazy, and may outlive the transaction. A
    /// query that writes or locks has finished on return. A write without RETURNING gives one empty
    /// row for each row that it changed.
    pub fn run(&self, query: Arc<Query>, env: Rc<dyn Env>) -> Result<Rows<'static>> {
        let started = self.start(query.clone(), env.clone());
        started.map_err(|error| {
            let checker = Checker::for_env(self, &*env);
            checker.explain_view_error(checker.hide_rows(&query, error))
        })
    }

    /// Like [`Self::run`], but each node counts its work in `profile`.
    pub fn run_profiled(
        &self,
        query: Arc<Query>,
        env: Rc<dyn Env>,
        profile: Rc<Profile>,
    ) -> Result<Rows<'static>> {
        self.profile.replace(Some(profile));
        let rows = self.run(query, env);
        self.profile.take();
        rows
    }

    fn start(&self, query: Arc<Query>, env: Rc<dyn Env>) -> Result<Rows<'static>> {
        // The views are opened before the reader is made, because that may move the snapshot.
        let views = self.views.open(self, &query, &*env)?;
        let reader = StatementReader { views, ..self.reader() };
        let writes = query.writes();
        let mut locked = Ok(());
        for plan in query.plans() {
            plan.visit(&mut |node| {
                if locked.is_ok() {
                    locked = self.lock_for(node, &reader);
                }
            });
        }
        locked?;
        let is_only_counted = matches!(query.root, Plan::Write(_));
        let source = Rc::new(StatementSource::new(self, reader, env.clone()));
        let mut rows = batch::execute(query, source.clone(), env)?;
        let enforce = || self.foreign_keys().enforce(&source.writer, &*source.env);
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

    /// Locks the table and returns its loader. Call this within [`Self::statement`]; the loader may
    /// be fed afterwards.
    pub fn load(&self, target: WriteTarget) -> Result<Loader> {
        self.check_writable("COPY FROM")?;
        let reader = self.reader();
        self.lock(reader.relation(target.table)?, LockMode::RowExclusive, true)?;
        Ok(Loader::new(Writer::new(self.workspace.clone(), reader), target))
    }

    fn lock_to_write(&self, table: &Relation, mode: LockMode) -> Result<()> {
        table.check_is_local("change or lock the rows of")?;
        self.lock(table, mode, true)
    }

    /// Takes the table locks that a node needs.
    fn lock_for(&self, node: &Plan, reader: &StatementReader) -> Result<()> {
        match node {
            Plan::Write(write) => {
                self.check_writable(match write.action {
                    WriteAction::Insert { .. } => "INSERT",
                    WriteAction::Update { .. } => "UPDATE",
                    WriteAction::Delete | WriteAction::DeleteStored => "DELETE",
                })?;
                self.lock_to_write(reader.relation(write.target.table)?, LockMode::RowExclusive)
            }
            Plan::Lock { locators, .. } => locators.iter().try_for_each(|(table, _)| {
                self.check_writable("SELECT FOR UPDATE")?;
                self.lock_to_write(reader.relation(*table)?, LockMode::RowShare)
            }),
            _ => Ok(()),
        }
    }
}
