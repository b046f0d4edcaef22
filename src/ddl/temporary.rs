//! Temporary relations. They are ordinary ones, in a schema that only their session may name.
//!
//! The schema is dropped when the session ends. What a crash leaves is dropped at the next start.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::drop::{Removal, remove_relations};
use super::schema::drop_schemas;
use super::{DdlContext, DdlHost};
use crate::access::SessionRoles;
use crate::catalog::{Access, JobOptions, ObjectClass, Parallelism, Privileges, Schema, SchemaId};
use crate::error::Result;
use crate::expr::ZoneEnv;
use crate::parser::{Statement, TEMPORARY_SCHEMA, is_temporary_name};
use crate::plan::RelationId;
use crate::types::TimeZone;

/// The temporary relations of one session.
#[derive(Default)]
pub struct Temporaries {
    /// The id is chosen before the schema is created, so that the search path of the statement that
    /// creates the schema already includes it.
    schema: Cell<Option<SchemaId>>,
    /// The ON COMMIT DROP tables of the current transaction. Some may have been dropped already.
    until_commit: RefCell<Vec<RelationId>>,
}

impl Temporaries {
    pub fn schema(&self) -> Option<SchemaId> {
        self.schema.get()
    }

    pub fn reserve_schema(&self, host: &dyn DdlHost) -> Result<()> {
        if self.schema().is_none() {
            self.schema.set(Some(SchemaId(host.new_id()?)));
        }
        Ok(())
    }

    pub(super) fn mark_for_drop_at_commit(&self, table: RelationId) {
        self.until_commit.borrow_mut().push(table);
    }

    /// Drops the ON COMMIT DROP tables. This must be the last step before the commit.
    pub fn drop_at_commit(&self, host: &dyn DdlHost) -> Result<()> {
        let tables = self.until_commit.take();
        if tables.is_empty() {
            return Ok(());
        }
        drop_as_root(host, |ddl| {
            let catalog = ddl.catalog();
            let relations = tables.iter().filter_map(|id| catalog.relation(*id)).cloned().collect();
            remove_relations(ddl, Removal { relations, ..Removal::default() }, true)
        })
    }

    /// Drops the session's temporary schema, with everything in it.
    pub fn discard(&self, host: &dyn DdlHost) -> Result<()> {
        let Some(own) = self.schema() else { return Ok(()) };
        drop_temporary_schemas(host, |schema| schema == own)
    }
}

/// Stages the removal of the chosen temporary schemas, whichever sessions they belong to.
pub fn drop_temporary_schemas(
    host: &dyn DdlHost,
    is_chosen: impl Fn(SchemaId) -> bool,
) -> Result<()> {
    drop_as_root(host, |ddl| {
        let catalog = ddl.catalog();
        let schemas = catalog.schemas().filter(|it| it.is_temporary() && is_chosen(it.id));
        let names: Vec<_> = schemas.map(|schema| vec![schema.name.clone()]).collect();
        drop_schemas(ddl, &names, false, true)
    })
}

/// Whether the statement creates a relation, a type or a function in `pg_temp`.
pub fn creates_temporary(statement: &Statement) -> bool {
    is_temporary_name(match statement {
        Statement::CreateTable(table) => &table.name,
        Statement::CreateTableAs(table) => &table.name,
        Statement::CreateView(view) => &view.name,
        Statement::CreateSequence { name, .. } => name,
        Statement::Type(statement) if let Some(name) = statement.new_name() => name,
        Statement::Function(statement) if let Some(name) = statement.new_name() => name,
        _ => return false,
    })
}

/// Runs `body` as one statement, which needs no privilege and sends no notice.
fn drop_as_root(host: &dyn DdlHost, body: impl Fn(&DdlContext) -> Result<()>) -> Result<()> {
    let context = DdlContext {
        host,
        env: Rc::new(ZoneEnv(TimeZone::utc())),
        statement_text: "",
        parameter_types: None,
        roles: SessionRoles::default(),
        search_path: &[],
        creation_schema: None,
        temporaries: &Temporaries::default(),
        // A drop creates no job and no table, so nothing reads these options.
        job_options: JobOptions {
            is_background: false,
            rate_limit: None,
            parallelism: Parallelism::Adaptive,
            vnode_count: 1,
            max_lag: None,
        },
        is_alone: false,
        is_for_source: false,
        notify: &drop,
    };
    host.run_statement(&mut || body(&context))
}

/// Creates the session's temporary schema, unless it exists.
pub fn open_temporary_schema(ddl: &DdlContext, id: SchemaId) -> Result<()> {
    ddl.with_authority(|user| user.require(user.catalog.database(), Privileges::TEMPORARY))?;
    if ddl.catalog().schema(id).is_none() {
        // The schema is open to all, because the session may later switch to any role.
        let access = Access::open_to_all(ObjectClass::Schema, ObjectClass::Schema.privileges());
        let name = format!("{TEMPORARY_SCHEMA}_{}", id.0);
        ddl.stage(Schema { database: ddl.database(), access, ..Schema::new(id, name) });
    }
    Ok(())
}
