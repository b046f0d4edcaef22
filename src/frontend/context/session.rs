//! The state that lasts as long as a session.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::allowance::Allowance;
use super::listing::Listing;
use super::sequences::SessionSequences;
use crate::access::{Admission, SessionRoles};
use crate::backends::BackendKey;
use crate::catalog::{Catalog, Privileges, SchemaId};
use crate::client::{Client, RowShape, Severity};
use crate::ddl::Temporaries;
use crate::error::{Error, Interrupt, Result};
use crate::frontend::services::Frontend;
use crate::frontend::settings::{Settings, Values};
use crate::parser::TEMPORARY_SCHEMA;
use crate::system::RW_CATALOG;
use crate::txn::Locks;
use crate::types::Row;

pub struct SharedSession {
    pub frontend: Arc<Frontend>,
    pub client: Rc<dyn Client>,
    pub interrupt: Arc<Interrupt>,
    pub admission: Admission,
    pub key: BackendKey,
    pub settings: RefCell<Settings>,
    pub sequences: SessionSequences,
    pub temporaries: Temporaries,
    /// The advisory locks that outlast a transaction.
    pub locks: Locks,
    /// The rows of `pg_prepared_statements` and of `pg_cursors`.
    pub statements: Listing,
    pub cursors: Listing,
    pub allowance: Allowance,
}

impl SharedSession {
    pub fn new(
        frontend: Arc<Frontend>,
        client: Rc<dyn Client>,
        interrupt: Arc<Interrupt>,
        admission: Admission,
        key: BackendKey,
        settings: Settings,
    ) -> Self {
        Self {
            locks: frontend.transactions.session_locks(interrupt.clone()),
            frontend,
            client,
            interrupt,
            admission,
            key,
            settings: RefCell::new(settings),
            sequences: SessionSequences::default(),
            temporaries: Temporaries::default(),
            statements: Listing::default(),
            cursors: Listing::default(),
            allowance: Allowance::default(),
        }
    }

    pub fn roles(&self) -> SessionRoles {
        self.settings.borrow().current().effects.roles
    }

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

    /// Sends at most `limit` rows, and returns their number.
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
            self.interrupt.check_now_and_then(count)?;
        }
        Ok(count)
    }

    /// Returns the schemas of the `search_path` setting that exist and that the current role may
    /// use.
    pub fn named_schemas(&self, catalog: &Catalog) -> Vec<SchemaId> {
        let user = catalog.authority(self.roles().current);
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

    /// Adds `pg_catalog` and the temporary schema to [`Self::named_schemas`]. As in PostgreSQL they
    /// come first, unless the setting names them.
    pub fn implied_schemas(&self, catalog: &Catalog) -> Vec<SchemaId> {
        let mut path = self.named_schemas(catalog);
        for implied in [SchemaId::PG_CATALOG].into_iter().chain(self.temporaries.schema()) {
            if !path.contains(&implied) {
                path.insert(0, implied);
            }
        }
        path
    }

    /// Returns all the schemas in which names are looked up. `rw_catalog` is always the last.
    pub fn search_path(&self, catalog: &Catalog) -> Vec<SchemaId> {
        let mut path = self.implied_schemas(catalog);
        path.push(RW_CATALOG);
        path
    }
}
