//! Runs DDL in a transaction of its own, for a source and for the statements about sources and
//! databases.
//!
//! Those act on an upstream or on other sessions too, which no rollback could undo, so they are
//! never part of a session's transaction.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::services::Frontend;
use super::transaction::{Isolation, Transaction};
use crate::access::SessionRoles;
use crate::binder::BindContext;
use crate::catalog::{Catalog, DatabaseId, JobOptions, Parallelism, Relation, SchemaId};
use crate::ddl::{self, DdlContext, DdlOutcome, Temporaries};
use crate::error::Result;
use crate::expr::ZoneEnv;
use crate::maintain::Wait;
use crate::plan::{RelationId, WriteTarget};
use crate::source::{Alteration, Host};
use crate::types::TimeZone;

#[derive(Clone)]
pub struct Definer<'a> {
    pub frontend: &'a Arc<Frontend>,
    pub database: DatabaseId,
    pub wait: Wait<'a>,
    pub roles: SessionRoles,
    pub search_path: Vec<SchemaId>,
    pub creation_schema: Option<SchemaId>,
    pub zone: TimeZone,
    pub job_options: JobOptions,
}

impl<'a> Definer<'a> {
    /// Returns a definer that acts as root, with no session's settings.
    pub fn new(frontend: &'a Arc<Frontend>, database: DatabaseId, wait: Wait<'a>) -> Self {
        let job_options = JobOptions {
            is_background: true,
            rate_limit: None,
            parallelism: Parallelism::Adaptive,
            vnode_count: 1,
            max_lag: None,
        };
        Self {
            frontend,
            database,
            wait,
            roles: SessionRoles::default(),
            search_path: vec![SchemaId::PG_CATALOG],
            creation_schema: None,
            zone: TimeZone::utc(),
            job_options,
        }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.frontend.catalog_in(self.database)
    }

    /// Commits what `body` stages, and runs it again if other DDL commits first. A job records
    /// `text` as its statement.
    pub fn run(
        &self,
        text: &str,
        mut body: impl FnMut(&DdlContext) -> Result<DdlOutcome>,
    ) -> Result<()> {
        let interrupt = self.wait.interrupt.clone();
        let transaction = Transaction::begin_in(
            Some(self.database),
            self.frontend.clone(),
            interrupt,
            Isolation::ReadCommitted,
            false,
        );
        let notices = RefCell::new(Vec::new());
        let context = DdlContext {
            host: &transaction,
            env: Rc::new(ZoneEnv(self.zone.clone())),
            statement_text: text,
            parameter_types: None,
            roles: self.roles,
            search_path: &self.search_path,
            creation_schema: self.creation_schema,
            temporaries: &Temporaries::default(),
            job_options: self.job_options,
            is_alone: true,
            is_for_source: true,
            notify: &|notice| notices.borrow_mut().push(notice),
        };
        transaction.commit_alone(|| {
            notices.take();
            body(&context)
        })?;
        notices.take().into_iter().for_each(self.wait.notify);
        Ok(())
    }
}

impl Host for Frontend {
    fn write_target(&self, table: &Relation) -> Result<WriteTarget> {
        let database = self.catalog().database_of(table.schema);
        let (catalog, zone) = (&self.catalog_in(database), &TimeZone::utc());
        BindContext { catalog, search_path: &[], zone, evaluates: &|_| false }.write_target(table)
    }

    fn alter(self: Arc<Self>, table: RelationId, change: &Alteration, wait: Wait) -> Result<()> {
        let catalog = self.catalog();
        let Some(relation) = catalog.relation(table) else { return Ok(()) };
        Definer::new(&self, catalog.database_of(relation.schema), wait)
            .run("", |ddl| ddl::alter_followed_table(ddl, table, change).map(|()| DdlOutcome::Done))
    }
}
