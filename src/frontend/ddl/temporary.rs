//! Temporary relations. They are ordinary ones, in a schema that only their session may name.
//!
//! The schema is dropped when the session ends. What a crash leaves is dropped at the next start.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::drop::Removal;
use super::{Ddl, DdlContext};
use crate::access::SessionRoles;
use crate::catalog::{Access, ObjectClass, Privileges, Relation, Schema, SchemaId};
use crate::error::Result;
use crate::expr::ZoneEnv;
use crate::frontend::services::Frontend;
use crate::frontend::settings::Values;
use crate::frontend::transaction::{Isolation, Transaction};
use crate::parser::{Statement, TEMPORARY_SCHEMA, is_temporary_name};
use crate::plan::RelationId;

/// What one session has.
#[derive(Default)]
pub struct Temporaries {
    /// Chosen before the schema is made, so that a statement's search path has it from the start.
    schema: Cell<Option<SchemaId>>,
    /// Some may be gone already.
    until_commit: RefCell<Vec<RelationId>>,
}

impl Temporaries {
    pub fn schema(&self) -> Option<SchemaId> {
        self.schema.get()
    }

    pub fn reserve_schema(&self, transaction: &Transaction) -> Result<()> {
        if self.schema().is_none() {
            self.schema.set(Some(SchemaId(transaction.new_id()?)));
        }
        Ok(())
    }

    /// The last step of a transaction.
    pub fn drop_at_commit(&self, transaction: &Transaction) -> Result<()> {
        let tables = self.until_commit.take();
        if tables.is_empty() {
            return Ok(());
        }
        as_root(transaction, |ddl| {
            let catalog = ddl.catalog();
            let relations = tables.iter().filter_map(|id| catalog.relation(*id)).cloned().collect();
            ddl.remove(Removal { relations, ..Removal::default() }, true)
        })
    }

    pub fn discard(&self, transaction: &Transaction) -> Result<()> {
        let Some(own) = self.schema() else { return Ok(()) };
        as_root(transaction, |ddl| ddl.drop_temporary_schemas(|schema| schema == own))
    }
}

impl Frontend {
    /// For sessions that have ended. A failure leaves the schemas to the next start.
    pub(in crate::frontend) fn drop_temporary_schemas(
        self: &Arc<Self>,
        is_abandoned: impl Fn(SchemaId) -> bool,
    ) {
        let transaction =
            Transaction::begin(self.clone(), Arc::default(), Isolation::ReadCommitted, false);
        let dropped = as_root(&transaction, |ddl| ddl.drop_temporary_schemas(&is_abandoned));
        if let Err(error) = dropped.and_then(|()| transaction.commit()) {
            tracing::warn!(%error, "could not drop temporary tables");
        }
    }
}

/// Whether the statement creates a relation in `pg_temp`.
pub fn creates_temporary(statement: &Statement) -> bool {
    is_temporary_name(match statement {
        Statement::CreateTable(table) => &table.name,
        Statement::CreateTableAs(table) => &table.name,
        Statement::CreateView(view) => &view.name,
        Statement::CreateSequence { name, .. } => name,
        _ => return false,
    })
}

/// One statement, which needs no privilege and sends no notice.
fn as_root(transaction: &Transaction, run: impl Fn(&Ddl) -> Result<()>) -> Result<()> {
    let defaults = Values::defaults()?.effects;
    let context = DdlContext {
        transaction,
        env: Rc::new(ZoneEnv(defaults.zone)),
        parameter_types: None,
        identity: SessionRoles::default(),
        search_path: &[],
        creation_schema: None,
        temporaries: &Temporaries::default(),
        job_options: defaults.job_options,
        is_alone: false,
        notify: &drop,
    };
    transaction.statement(|| run(&Ddl::new(&context, "")))
}

impl Ddl<'_> {
    /// Makes the session's schema, unless it is there.
    pub(super) fn open_temporary_schema(&self, id: SchemaId) -> Result<()> {
        self.with_authority(|user| user.require(user.catalog.database(), Privileges::TEMPORARY))?;
        if self.catalog().schema(id).is_none() {
            // The session may go on as any role.
            let access = Access::open_to_all(ObjectClass::Schema, ObjectClass::Schema.privileges());
            let name = format!("{TEMPORARY_SCHEMA}_{}", id.0);
            self.transaction.stage(Schema { access, ..Schema::new(id, name) });
        }
        Ok(())
    }

    pub(super) fn is_temporary(&self, relation: &Relation) -> bool {
        self.catalog().is_temporary(relation.schema)
    }

    pub(super) fn drop_at_commit(&self, table: RelationId) {
        self.session.temporaries.until_commit.borrow_mut().push(table);
    }

    fn drop_temporary_schemas(&self, is_chosen: impl Fn(SchemaId) -> bool) -> Result<()> {
        let catalog = self.catalog();
        let schemas = catalog.schemas().filter(|it| it.is_temporary() && is_chosen(it.id));
        let names: Vec<_> = schemas.map(|schema| vec![schema.name.clone()]).collect();
        self.drop_schemas(&names, false, true)
    }
}
