//! The parts of a session that running queries hold on to.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::env::{SequenceValues, StatementEnv};
use super::listing::Listing;
use crate::binder::BindContext;
use crate::catalog::{Catalog, Privileges, SchemaId};
use crate::error::{Error, Interrupt, Result};
use crate::frontend::Frontend;
use crate::frontend::access::Admission;
use crate::frontend::backends::BackendKey;
use crate::frontend::client::{Client, RowShape, Severity};
use crate::frontend::ddl::Temporaries;
use crate::frontend::settings::{self, Settings, Values};
use crate::frontend::system::RW_CATALOG;
use crate::frontend::transaction::{Isolation, Transaction};
use crate::parser::{IsolationLevel, TEMPORARY_SCHEMA, TransactionModes};
use crate::txn::Locks;
use crate::types::{Row, Timestamp};

const ISOLATION_SETTING: &str = "transaction_isolation";
const READ_ONLY_SETTING: &str = "transaction_read_only";
const ROWS_PER_INTERRUPT_CHECK: u64 = 256;

/// What lasts as long as the session.
pub struct Shared {
    pub frontend: Arc<Frontend>,
    pub client: Rc<dyn Client>,
    pub interrupt: Arc<Interrupt>,
    pub admission: Admission,
    pub key: BackendKey,
    pub settings: RefCell<Settings>,
    pub sequences: RefCell<SequenceValues>,
    pub temporaries: Temporaries,
    /// The advisory locks that outlast a transaction.
    pub locks: Locks,
    /// The rows of `pg_prepared_statements` and of `pg_cursors`.
    pub(super) statements: Listing,
    pub(super) cursors: Listing,
}

impl Shared {
    pub fn values(&self) -> Rc<Values> {
        self.settings.borrow().current().clone()
    }

    pub fn notify(&self, severity: Severity, notice: Error) {
        if self.values().effects.least_severity.is_some_and(|least| least <= severity) {
            self.client.notify(severity, &notice);
        }
    }

    /// Sends a warning if that is the class of its SQLSTATE, and otherwise a notice.
    pub fn notice(&self, notice: Error) {
        let is_warning = notice.state.code().starts_with("01");
        self.notify(if is_warning { Severity::Warning } else { Severity::Notice }, notice);
    }

    /// For loops over rows. `count` is how many are done.
    pub fn check_now_and_then(&self, count: u64) -> Result<()> {
        if count.is_multiple_of(ROWS_PER_INTERRUPT_CHECK) { self.interrupt.check() } else { Ok(()) }
    }

    /// Gives how many rows were sent.
    pub fn send_rows(
        &self,
        rows: &mut dyn Iterator<Item = Result<Row>>,
        shape: &RowShape,
        limit: Option<u64>,
    ) -> Result<u64> {
        let values = self.values();
        let mut count = 0;
        while limit != Some(count)
            && let Some(row) = rows.next()
        {
            self.client.send_row(&row?, shape, &values.effects.zone)?;
            count += 1;
            self.check_now_and_then(count)?;
        }
        Ok(count)
    }

    /// The schemas of the `search_path` setting that exist, and that the current role may use.
    pub fn named_schemas(&self, catalog: &Catalog) -> Vec<SchemaId> {
        let user = catalog.authority(self.identity().current);
        let mut schemas = Vec::new();
        for name in &self.values().effects.search_path {
            let own = (name == "$user").then(|| catalog.role(user.role)).flatten();
            let schema = catalog.schema_named(own.map_or(name, |role| &role.name));
            let schema = schema.filter(|it| user.require(&***it, Privileges::USAGE).is_ok());
            let id = match name == TEMPORARY_SCHEMA {
                true => self.temporaries.schema(),
                false => schema.filter(|schema| !schema.is_temporary()).map(|schema| schema.id),
            };
            schemas.extend(id.filter(|id| !schemas.contains(id)));
        }
        schemas
    }

    /// With those that PostgreSQL searches first, unless the setting gives them a place.
    pub fn implied_schemas(&self, catalog: &Catalog) -> Vec<SchemaId> {
        let mut path = self.named_schemas(catalog);
        for implied in [SchemaId::PG_CATALOG].into_iter().chain(self.temporaries.schema()) {
            if !path.contains(&implied) {
                path.insert(0, implied);
            }
        }
        path
    }

    /// With the built-in schemas that are always searched.
    pub fn search_path(&self, catalog: &Catalog) -> Vec<SchemaId> {
        let mut path = self.implied_schemas(catalog);
        path.push(RW_CATALOG);
        path
    }
}

/// One transaction of one session.
pub struct Context {
    pub shared: Rc<Shared>,
    pub transaction: Transaction,
    pub started_at: Timestamp,
    /// How many it has asked for.
    pub(super) advisory_locks: Cell<usize>,
    /// As it was asked for: READ UNCOMMITTED runs as READ COMMITTED.
    level: Cell<IsolationLevel>,
    /// The first statement starts at the same moment as its transaction.
    has_run: Cell<bool>,
}

impl Context {
    pub fn begin(shared: Rc<Shared>) -> Result<Rc<Self>> {
        let effects = &shared.values().effects;
        let level = effects.default_isolation;
        let transaction = Transaction::begin(
            shared.frontend.clone(),
            shared.interrupt.clone(),
            isolation(level)?,
            effects.is_read_only_by_default,
        );
        let session = shared.clone();
        let transaction = transaction.notifying(move |notice| session.notice(notice));
        let started_at = Timestamp::now();
        Ok(Rc::new(Self {
            shared,
            transaction,
            started_at,
            advisory_locks: 0.into(),
            level: level.into(),
            has_run: false.into(),
        }))
    }

    pub fn env(self: Rc<Self>, parameters: Row) -> Rc<StatementEnv> {
        let is_first = !self.has_run.replace(true);
        let mut env = StatementEnv::new(self, parameters);
        if !is_first {
            env.started_at = Timestamp::now();
        }
        Rc::new(env)
    }

    /// Resolves names in the catalog of the current statement.
    pub fn bind<T>(&self, bind: impl FnOnce(&BindContext) -> Result<T>) -> Result<T> {
        let catalog = self.transaction.catalog();
        bind(&BindContext {
            catalog: &catalog,
            search_path: &self.shared.search_path(&catalog),
            zone: &self.shared.values().effects.zone,
            evaluates: &|view| self.transaction.evaluates(view),
        })
    }

    /// For a statement that does nothing but look names up.
    pub fn look_up<T>(&self, mut bind: impl FnMut(&BindContext) -> Result<T>) -> Result<T> {
        self.transaction.statement(|| self.bind(&mut bind))
    }

    pub fn modes(&self) -> TransactionModes {
        let read_only = Some(self.transaction.is_read_only());
        TransactionModes { isolation: Some(self.level.get()), read_only }
    }

    pub fn set_modes(&self, modes: TransactionModes) -> Result<()> {
        if let Some(level) = modes.isolation.filter(|level| *level != self.level.get()) {
            self.transaction.set_isolation(isolation(level)?)?;
            self.level.set(level);
        }
        modes.read_only.map_or(Ok(()), |is_read_only| self.transaction.set_read_only(is_read_only))
    }

    pub fn setting(&self, name: &str) -> Result<String> {
        Ok(match &*name.to_ascii_lowercase() {
            ISOLATION_SETTING => settings::isolation_name(self.level.get()).into(),
            READ_ONLY_SETTING => if self.transaction.is_read_only() { "on" } else { "off" }.into(),
            _ => self.shared.values().get(name)?.into(),
        })
    }

    /// No text resets the setting.
    pub fn set_setting(&self, name: &str, text: Option<&str>, is_local: bool) -> Result<()> {
        let mut modes = TransactionModes::default();
        let defaults = self.shared.values();
        match &*name.to_ascii_lowercase() {
            ISOLATION_SETTING => {
                let level = text.map(|text| settings::parse_isolation(ISOLATION_SETTING, text));
                modes.isolation = level.transpose()?.or(Some(defaults.effects.default_isolation));
            }
            READ_ONLY_SETTING => {
                let is_on = text.map(|text| settings::parse_switch(READ_ONLY_SETTING, text));
                modes.read_only =
                    is_on.transpose()?.or(Some(defaults.effects.is_read_only_by_default));
            }
            settings::ROLE_SETTING => return self.set_role(text, is_local),
            settings::AUTHORIZATION_SETTING => return self.set_session_user(text, is_local),
            _ => return self.shared.settings.borrow_mut().set(name, text, is_local),
        }
        self.set_modes(modes)
    }
}

fn isolation(level: IsolationLevel) -> Result<Isolation> {
    match level {
        IsolationLevel::ReadUncommitted | IsolationLevel::ReadCommitted => {
            Ok(Isolation::ReadCommitted)
        }
        IsolationLevel::RepeatableRead => Ok(Isolation::RepeatableRead),
        IsolationLevel::Serializable => {
            Err(Error::unsupported("SERIALIZABLE isolation").with_hint("Use REPEATABLE READ."))
        }
    }
}
