//! What the expressions of one statement see of their session.

use std::net::SocketAddr;
use std::rc::Rc;

use super::{TransactionContext, sequences};
use crate::batch::Reservation;
use crate::client::Severity;
use crate::error::{Error, Interrupt, Result, bail, sql_error};
use crate::expr::{AdvisoryLock, CatalogFunction, Env, LockScope, SessionEnv};
use crate::format::Counter;
use crate::frontend::settings::Values;
use crate::limits::MAX_ADVISORY_LOCKS;
use crate::system::{self, Caller};
use crate::txn::LockOutcome;
use crate::types::{Datum, RegKind, Row, TimeZone, Timestamp};

pub struct StatementEnv {
    pub context: Rc<TransactionContext>,
    /// The settings when the statement began.
    pub values: Rc<Values>,
    pub started_at: Timestamp,
    pub parameters: Row,
}

impl StatementEnv {
    /// The statement's start time is that of its transaction.
    pub fn new(context: Rc<TransactionContext>, parameters: Row) -> Self {
        let (values, started_at) = (context.shared.values(), context.started_at);
        Self { context, values, started_at, parameters }
    }
}

impl Env for StatementEnv {
    fn time_zone(&self) -> &TimeZone {
        &self.values.effects.zone
    }

    fn parameter(&self, index: usize) -> Result<Datum> {
        let missing = || sql_error!(UndefinedParameter, "there is no parameter ${}", index + 1);
        self.parameters.get(index).cloned().ok_or_else(missing)
    }

    fn check_interrupt(&self) -> Result<()> {
        self.context.shared.interrupt.check()
    }

    /// A value made outside a query is not kept, so this only checks that the memory is free.
    fn make_room(&self, bytes: usize) -> Result<()> {
        Reservation::new(self.context.shared.frontend.query_memory()).hold_bytes(bytes)
    }

    fn session(&self) -> Result<&dyn SessionEnv> {
        Ok(self)
    }
}

impl SessionEnv for StatementEnv {
    fn transaction_time(&self) -> Timestamp {
        self.context.started_at
    }

    fn statement_time(&self) -> Timestamp {
        self.started_at
    }

    fn setting(&self, name: &str) -> Result<String> {
        self.context.setting(name)
    }

    fn setting_origin(&self, name: &str) -> Result<(&'static str, String)> {
        let settings = self.context.shared.settings.borrow();
        Ok((settings.current().origin(name).name(), settings.initial().get(name)?.into()))
    }

    fn set_setting(&self, name: &str, value: &str, is_local: bool) -> Result<String> {
        self.context.set_setting(name, Some(value), is_local)?;
        self.context.setting(name)
    }

    fn prepared_statements(&self) -> Vec<Row> {
        self.context.shared.statements.rows()
    }

    fn cursors(&self) -> Vec<Row> {
        self.context.shared.cursors.rows()
    }

    fn database(&self) -> String {
        self.context.transaction.catalog().database().name.clone()
    }

    fn database_id(&self) -> u32 {
        self.context.shared.admission.database.0
    }

    fn user(&self) -> String {
        self.context.role_name(self.context.shared.roles().current)
    }

    fn user_id(&self) -> u32 {
        self.context.shared.roles().current.0
    }

    fn session_user(&self) -> String {
        self.context.role_name(self.context.shared.roles().session)
    }

    fn backend_id(&self) -> i32 {
        self.context.shared.key.id
    }

    fn interrupt(&self) -> &Interrupt {
        &self.context.shared.interrupt
    }

    fn search_path(&self, with_implicit: bool) -> Vec<String> {
        let catalog = self.context.transaction.catalog();
        let path = match with_implicit {
            true => self.context.shared.implied_schemas(&catalog),
            false => self.context.shared.named_schemas(&catalog),
        };
        path.iter().filter_map(|id| Some(catalog.schema(*id)?.name.clone())).collect()
    }

    fn client_address(&self) -> Option<SocketAddr> {
        self.context.shared.client.addresses().map(|(client, _)| client)
    }

    fn server_address(&self) -> Option<SocketAddr> {
        self.context.shared.client.addresses().map(|(_, server)| server)
    }

    fn system_rows(&self, table: &str) -> Result<Vec<Row>> {
        let TransactionContext { shared, transaction, .. } = &*self.context;
        let table = self.context.bind(|it| it.relation(&["pg_catalog".into(), table.into()]))?;
        let (catalog, snapshot) = (transaction.catalog(), transaction.snapshot());
        system::scan(shared.frontend.server_state(), &catalog, &snapshot, &table, self, None)
    }

    fn transaction_id(&self) -> Result<u64> {
        let frontend = &self.context.shared.frontend;
        let draw = || frontend.catalogs.transaction_ids.draw(&frontend.committer, &frontend.meta);
        let id = self.context.id.get().map_or_else(draw, Ok)?;
        self.context.id.set(Some(id));
        Ok(id)
    }

    fn has_transaction_id(&self) -> bool {
        self.context.id.get().is_some() || self.context.transaction.has_changed_anything()
    }

    fn newest_transaction_id(&self) -> u64 {
        let frontend = &self.context.shared.frontend;
        let newest = || frontend.catalogs.transaction_ids.newest(&frontend.committer.snapshot());
        self.context.id.get().unwrap_or_else(|| newest() + 1)
    }

    fn last_change_of(&self, oid: u32) -> Result<u64> {
        let stamp = self.context.transaction.borrow_catalog().stamps.of(oid);
        stamp.map_or_else(|| self.transaction_id(), Ok)
    }

    fn next_value(&self, sequence: u32) -> Result<i64> {
        self.context.shared.sequences.next_value(&self.context, sequence)
    }

    fn current_value(&self, sequence: Option<u32>) -> Result<i64> {
        self.context.shared.sequences.current_value(&self.context, sequence)
    }

    fn set_value(&self, sequence: u32, last: i64, is_called: bool) -> Result<()> {
        self.context.shared.sequences.set_value(
            &self.context,
            sequence,
            Counter { last, is_called },
        )
    }

    fn lock(&self, lock: AdvisoryLock, scope: LockScope, waits: bool) -> Result<bool> {
        let TransactionContext { shared, transaction, advisory_locks, .. } = &*self.context;
        let (locks, count) = match scope {
            LockScope::Session => (&shared.locks, shared.locks.count()),
            LockScope::Transaction => {
                (&transaction.workspace().locks, advisory_locks.replace(advisory_locks.get() + 1))
            }
        };
        if count >= MAX_ADVISORY_LOCKS {
            bail!(
                OutOfMemory,
                "a session cannot hold more than {MAX_ADVISORY_LOCKS} advisory locks"
            );
        }
        locks.set_timeout(self.values.effects.lock_timeout);
        Ok(locks.lock_advisory(lock, waits)? != LockOutcome::Refused)
    }

    fn unlock(&self, lock: AdvisoryLock) -> bool {
        let was_held = self.context.shared.locks.unlock_advisory(lock);
        if !was_held {
            let kind = if lock.is_exclusive { "ExclusiveLock" } else { "ShareLock" };
            let warning = sql_error!(Warning, "you don't own a lock of type {kind}");
            self.context.shared.notify(Severity::Warning, warning);
        }
        was_held
    }

    fn unlock_all(&self) {
        self.context.shared.locks.release_since(0);
    }

    fn reg_oid(&self, kind: RegKind, name: &str) -> Result<u32> {
        self.context
            .bind(|binder| system::object_id(binder, kind, name))
            .map_err(Error::without_position)
    }

    fn reg_name(&self, kind: RegKind, oid: u32) -> Option<String> {
        self.context.bind(|binder| Ok(system::object_name(binder, kind, oid))).ok()?
    }

    fn catalog_function(&self, function: CatalogFunction, args: &[Datum]) -> Result<Datum> {
        let TransactionContext { shared, transaction, .. } = &*self.context;
        self.context.bind(|binder| {
            let caller = Caller {
                server: shared.frontend.server_state(),
                binder,
                snapshot: &transaction.snapshot(),
                facts: &transaction.facts(),
                access: self.context.access(),
                wait: transaction.wait(),
                sequence_state: &|id| sequences::state(transaction, id),
            };
            system::call(&caller, function, args)
        })
    }
}
