//! What `batch` reads and writes through: the transaction's rows, system tables and sequences.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::Transaction;
use crate::batch::{Batches, Conflict, OrderedRows, Profile, Rows, Source};
use crate::catalog::{Relation, RelationKind};
use crate::error::{Error, Result};
use crate::expr::Env;
use crate::frontend::services::Frontend;
use crate::memory::Pool;
use crate::plan::{ColumnId, LockWait, Lookup, RelationId, WriteTarget};
use crate::storage::{ColumnScan, RunFile};
use crate::system;
use crate::txn::{StatementReader, Workspace, Writer};
use crate::types::{Datum, Row};

pub(super) struct StatementSource {
    frontend: Arc<Frontend>,
    workspace: Rc<Workspace>,
    pub writer: Writer,
    pub env: Rc<dyn Env>,
    system_rows: RefCell<system::RowCache>,
    profile: Option<Rc<Profile>>,
}

impl StatementSource {
    pub fn new(transaction: &Transaction, reader: StatementReader, env: Rc<dyn Env>) -> Self {
        Self {
            frontend: transaction.frontend.clone(),
            workspace: transaction.workspace.clone(),
            writer: Writer::new(transaction.workspace.clone(), reader),
            env,
            system_rows: RefCell::default(),
            profile: transaction.profile.borrow().clone(),
        }
    }

    fn system_rows(&self, table: &Relation, lookup: Option<&Lookup<Datum>>) -> Result<Rc<[Row]>> {
        let StatementReader { catalog, snapshot, .. } = self.writer.reader();
        let server = self.frontend.server_state();
        self.system_rows.borrow_mut().rows((catalog, table), lookup, |subjects| {
            system::scan(server, catalog, snapshot, table, self.env.session()?, subjects)
        })
    }
}

impl Source for StatementSource {
    fn scan(
        &self,
        relation: RelationId,
        columns: &[ColumnId],
        lookup: Option<&Lookup<Datum>>,
    ) -> Result<Rows<'static>> {
        let reader = self.writer.reader();
        let relation = reader.relation(relation)?;
        let computed = match relation.kind {
            RelationKind::System => self.system_rows(relation, lookup)?,
            RelationKind::Sequence(_) => {
                let state = self.workspace.sequence_state(relation.id)?;
                [vec![Datum::Int8(state.last), Datum::Int8(0), Datum::Bool(state.is_called)]].into()
            }
            _ if relation.is_partitioned() => {
                return Err(Error::internal("the partitions of a scanned table are not known"));
            }
            _ => return reader.scan(relation, columns, lookup),
        };
        let columns = columns.to_vec();
        Ok(Box::new((0..computed.len()).map(move |place| {
            let value = |column: &ColumnId| computed[place].get(usize::from(column.0)).cloned();
            Ok(columns.iter().map(|column| value(column).unwrap_or_default()).collect())
        })))
    }

    fn scan_columns(&self, table: RelationId, columns: &[ColumnId]) -> Option<Batches> {
        let read = self.writer.reader().table_read(table, columns)?;
        let store = self.workspace.committer().store();
        Some(Box::new(ColumnScan::new(read, store.column_cache(), store.scratch().memory())))
    }

    fn column_scan_rows(&self, table: RelationId, columns: &[ColumnId]) -> Option<u64> {
        self.writer.reader().column_scan_rows(table, columns)
    }

    fn prefers_column_scan(&self, table: RelationId, columns: &[ColumnId], share: f64) -> bool {
        let cache = self.workspace.committer().store().column_cache();
        let read = self.writer.reader().table_read(table, columns);
        read.is_some_and(|read| cache.prefers_scan(&read, share))
    }

    fn scan_in_order(
        &self,
        relation: RelationId,
        columns: &[ColumnId],
        lookup: &Lookup<Datum>,
    ) -> Result<Option<OrderedRows>> {
        let reader = self.writer.reader();
        reader.scan_in_order(reader.relation(relation)?, columns, lookup)
    }

    fn cost(&self, id: RelationId, lookup: Option<&Lookup<Datum>>, limit: u64) -> Result<u64> {
        let reader = self.writer.reader();
        reader.cost(reader.relation(id)?, lookup, limit)
    }

    fn insert(&self, target: &WriteTarget, row: &Row, env: &dyn Env) -> Result<()> {
        self.writer.insert(target, row, env)
    }

    fn update(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        new: &Row,
        env: &dyn Env,
    ) -> Result<bool> {
        self.writer.update(target, locator, (old, new), env)
    }

    fn delete(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        env: &dyn Env,
    ) -> Result<bool> {
        self.writer.delete(target, locator, old, env)
    }

    fn delete_stored(
        &self,
        target: &WriteTarget,
        stored: (&[u8], &[u8]),
        env: &dyn Env,
    ) -> Result<bool> {
        self.writer.delete_stored(target, stored, env)
    }

    fn find_conflict(
        &self,
        target: &WriteTarget,
        arbiters: &[RelationId],
        row: &Row,
        env: &dyn Env,
    ) -> Result<Option<Conflict>> {
        self.writer.find_conflict(target, arbiters, row, env)
    }

    fn lock(&self, _: RelationId, locator: &[u8], wait: LockWait) -> Result<bool> {
        self.writer.lock(locator, wait)
    }

    fn profile(&self) -> Option<&Profile> {
        self.profile.as_deref()
    }

    fn memory(&self) -> &Pool {
        &self.workspace.committer().scratch().memory().queries
    }

    fn run_file(&self) -> RunFile {
        RunFile::new(self.workspace.committer().scratch().clone())
    }
}
