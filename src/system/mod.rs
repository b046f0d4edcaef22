//! The built-in schemas. Their tables are computed when they are read, and their views are the SQL
//! under `sql/system/`. Both are ordinary relations to the binder and the executor.
//!
//! A new table is one entry in the `TABLES` of a file of its schema. A new file of views is one
//! line in `views.rs`. The functions that read the catalog are in `functions.rs`.

mod activity;
mod cache;
mod definitions;
mod freshet_catalog;
mod functions;
mod information_schema;
mod keys;
mod locks;
mod names;
mod options;
mod partitions;
mod pg_catalog;
mod privileges;
mod restate;
mod sizes;
mod sources;
mod sql_functions;
mod statement_stats;
mod statements;
mod table;
mod views;

pub use cache::RowCache;
pub use definitions::{create_statement, expression_text, index_keys};
pub use functions::{Caller, call};
pub use keys::indexes;
pub use locks::log_lock_wait;
pub use names::{object_id, object_name, qualified_name, type_name};
pub use options::pinned_zone;
pub use pg_catalog::extensions::OWN_EXTENSION;
pub use sizes::{Sizes, reads_sizes};
pub use sql_functions::{function_signature, function_type_name, is_built_in_function};
pub use statement_stats::{StatementKey, StatementStats};
pub use views::views;

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;

use crate::backends::Backends;
use crate::catalog::{
    Access, Authority, Catalog, CatalogChange, ObjectClass, Privileges, Relation, RoleId, Schema,
    SchemaId,
};
use crate::epoch::Snapshot;
use crate::error::{Error, Result};
use crate::expr::SessionEnv;
use crate::maintain::Maintainer;
use crate::meta::MetaClient;
use crate::plan::RelationId;
use crate::txn;
use crate::types::{Row, Timestamp};
use names::Names;
use table::SystemTable;

pub const FRESHET_CATALOG: SchemaId = SchemaId(11_000);
pub const RW_CATALOG: SchemaId = SchemaId(11_001);
pub const INFORMATION_SCHEMA: SchemaId = SchemaId(11_002);

const SCHEMAS: &[(SchemaId, &str, &[&[SystemTable]])] = &[
    (SchemaId::PG_CATALOG, "pg_catalog", pg_catalog::FAMILIES),
    (SchemaId::PG_TOAST, "pg_toast", &[]),
    (INFORMATION_SCHEMA, "information_schema", &[information_schema::TABLES]),
    (FRESHET_CATALOG, "freshet_catalog", &[freshet_catalog::TABLES, sources::TABLES]),
    (RW_CATALOG, "rw_catalog", &[]),
];

/// The parts of the running server that system tables and catalog functions report on.
#[derive(Clone, Copy)]
pub struct ServerState<'a> {
    pub meta: &'a MetaClient,
    pub maintainer: &'a Maintainer,
    pub transactions: &'a txn::Manager,
    pub backends: &'a Backends,
    pub sources: &'a crate::source::Sources,
    pub statements: &'a StatementStats,
    /// How often `pg_reload_conf` has been called.
    pub reloads: &'a AtomicU64,
    pub started_at: Timestamp,
    /// Lists the built-in settings in order of name.
    pub settings: fn() -> Vec<ListedSetting>,
}

/// What `pg_settings` shows of a setting, apart from its value.
pub struct ListedSetting {
    pub name: &'static str,
    pub default: &'static str,
    pub description: &'static str,
    /// A session cannot change the setting.
    pub is_fixed: bool,
    /// Only a superuser can change it.
    pub is_privileged: bool,
    /// The unit of a bare number, in which `pg_settings` gives a length of time or a size.
    pub unit: Option<&'static str>,
    /// Restates a value as a bare number of that unit, if the setting has one.
    pub in_unit: fn(&str) -> String,
}

/// What the rows of a system table are made from.
struct Sources<'a> {
    server: ServerState<'a>,
    catalog: &'a Catalog,
    snapshot: &'a Snapshot,
    session: &'a dyn SessionEnv,
    /// The only relations whose rows are wanted, if a lookup has found them.
    subjects: Option<&'a BTreeSet<RelationId>>,
}

impl<'a> Sources<'a> {
    /// Returns every published relation, built-in views included.
    fn relations(&self) -> impl Iterator<Item = &'a Relation> + use<'a> {
        let views = self.subjects.is_none().then_some(self.catalog.deferred).into_iter().flatten();
        views.filter_map(|view| Some(&**view.get()?)).chain(self.listed())
    }

    fn user_relations(&self) -> impl Iterator<Item = &'a Relation> + use<'a> {
        self.listed().filter(|relation| relation.id.0 >= Catalog::FIRST_USER_ID)
    }

    /// Returns the subjects, or else all relations but the built-in views.
    fn listed(&self) -> impl Iterator<Item = &'a Relation> + use<'a> {
        let catalog = self.catalog;
        let all = self.subjects.is_none().then(|| catalog.relations()).into_iter().flatten();
        let subjects = self.subjects.into_iter().flatten().filter_map(|id| catalog.relation(*id));
        all.chain(subjects).map(|it| &**it).filter(|it| it.is_published)
    }

    fn user(&self) -> Authority<'a> {
        self.catalog.authority(RoleId(self.session.user_id()))
    }

    fn names(&self) -> Names<'a> {
        let path = self.session.search_path(true);
        let path = path.iter().filter_map(|name| Some(self.catalog.schema_named(name)?.id));
        Names { catalog: self.catalog, search_path: path.collect() }
    }
}

pub fn scan(
    server: ServerState,
    catalog: &Catalog,
    snapshot: &Snapshot,
    relation: &Relation,
    session: &dyn SessionEnv,
    subjects: Option<&BTreeSet<RelationId>>,
) -> Result<Vec<Row>> {
    let table = tables().find(|(_, table)| table.id == relation.id.0);
    let missing = || Error::internal(format!("no system table {}", relation.id));
    table
        .ok_or_else(missing)?
        .1
        .scan(relation, &Sources { server, catalog, snapshot, session, subjects })
}

/// Everyone may read a built-in relation, unless it shows verifiers.
fn with_access(relation: Relation) -> Relation {
    if ["pg_authid", "pg_shadow"].contains(&relation.name.as_str()) {
        return relation;
    }
    Relation { access: Access::open_to_all(ObjectClass::Table, Privileges::SELECT), ..relation }
}

fn tables() -> impl Iterator<Item = (SchemaId, &'static SystemTable)> {
    SCHEMAS.iter().flat_map(|&(schema, _, families)| {
        families.iter().copied().flatten().map(move |table| (schema, table))
    })
}

/// Returns the built-in schemas and tables, which are added to every version of the stored catalog.
pub fn entries() -> Result<Vec<CatalogChange>> {
    let access = Access::open_to_all(ObjectClass::Schema, Privileges::USAGE);
    let schema = |id, name| Schema { access: access.clone(), ..Schema::new(id, name) };
    let schemas = SCHEMAS.iter().map(|&(id, name, _)| Ok(schema(id, name).into()));
    schemas
        .chain(tables().map(|(schema, table)| Ok(with_access(table.relation(schema)?).into())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_id_is_taken_twice_or_from_users() {
        let ids = tables().map(|(_, table)| table.id).chain(views().iter().map(|view| view.id.0));
        let ids: Vec<_> = ids.collect();
        assert_eq!(ids.iter().collect::<BTreeSet<_>>().len(), ids.len());
        assert!(ids.iter().all(|id| *id < Catalog::FIRST_USER_ID));
    }
}
