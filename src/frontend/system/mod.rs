//! The built-in schemas. Their tables are computed when they are read, and their views are the SQL
//! under `sql/system/`. Both are ordinary relations to the binder and the executor.
//!
//! A table is one entry in its schema's file. A file of views is one line in [`VIEWS`].

mod definitions;
mod freshet_catalog;
mod functions;
mod names;
mod pg_catalog;

pub use definitions::{create_statement, index_keys, qualified_name};
pub use functions::call;
pub use names::{object_id, object_name};

use super::Frontend;
use crate::binder::BindContext;
use crate::catalog::{
    Catalog, CatalogChange, Column, Definition, Relation, RelationKind, Schema, SchemaId,
};
use crate::epoch::Snapshot;
use crate::error::{Error, Result};
use crate::expr::SessionEnv;
use crate::parser::{self, Statement};
use crate::plan::RelationId;
use crate::types::{DataType, Row, TimeZone, Typmod};

pub const FRESHET_CATALOG: SchemaId = SchemaId(11_000);
pub const RW_CATALOG: SchemaId = SchemaId(11_001);
/// The OID that PostgreSQL gives its first role.
const SUPERUSER_ID: u32 = 10;
/// Views are numbered from here, in the order of their files.
const FIRST_VIEW_ID: u32 = 12_000;

const SCHEMAS: &[(SchemaId, &str, &[SystemTable])] = &[
    (SchemaId::PG_CATALOG, "pg_catalog", pg_catalog::TABLES),
    (FRESHET_CATALOG, "freshet_catalog", freshet_catalog::TABLES),
    (RW_CATALOG, "rw_catalog", &[]),
];

/// CREATE VIEW statements that qualify every relation's name. A view may read those before it.
const VIEWS: &[&str] = &[include_str!("../../../sql/system/rw_catalog.sql")];

struct SystemTable {
    /// For a table that PostgreSQL has, its OID there.
    id: u32,
    name: &'static str,
    columns: &'static [(&'static str, DataType)],
    rows: fn(&Sources) -> Result<Vec<Row>>,
}

/// What the rows of a system table are made from.
struct Sources<'a> {
    frontend: &'a Frontend,
    catalog: &'a Catalog,
    snapshot: &'a Snapshot,
    session: &'a dyn SessionEnv,
}

pub fn scan(
    frontend: &Frontend,
    catalog: &Catalog,
    snapshot: &Snapshot,
    relation: &Relation,
    session: &dyn SessionEnv,
) -> Result<Vec<Row>> {
    let mut tables = SCHEMAS.iter().flat_map(|(_, _, tables)| *tables);
    let table = tables.find(|table| table.id == relation.id.0);
    let table = table.ok_or_else(|| Error::internal(format!("no system table {}", relation.id)))?;
    (table.rows)(&Sources { frontend, catalog, snapshot, session })
}

/// What every version of the catalog gets in addition to what is stored.
pub fn entries() -> Result<Vec<CatalogChange>> {
    let mut entries = Vec::new();
    for &(schema, name, tables) in SCHEMAS {
        entries.push(Schema { id: schema, name: name.into(), comment: None }.into());
        entries.extend(tables.iter().map(|table| table.relation(schema).into()));
    }
    let mut catalog = Catalog::default().with(&entries);
    let files = VIEWS.iter().map(|sql| parser::parse(sql)).collect::<Result<Vec<_>>>()?;
    for (id, parsed) in (FIRST_VIEW_ID..).zip(files.iter().flatten()) {
        let view = view(&catalog, RelationId(id), &parsed.statement);
        let entry = view.map_err(|error| error.with_context(&parsed.text))?.into();
        catalog.apply(&entry);
        entries.push(entry);
    }
    Ok(entries)
}

impl SystemTable {
    fn relation(&self, schema: SchemaId) -> Relation {
        let columns = self.columns.iter().map(|&(name, ty)| Column::new(name, ty, Typmod::NONE));
        let id = RelationId(self.id);
        Relation::new(id, schema, self.name, columns.collect(), RelationKind::System)
    }
}

fn view(catalog: &Catalog, id: RelationId, statement: &Statement) -> Result<Relation> {
    let malformed = || Error::internal("expected CREATE VIEW with a built-in schema");
    let Statement::CreateView(view) = statement else { return Err(malformed()) };
    let [schema, name] = &view.name[..] else { return Err(malformed()) };
    let schema = catalog.schema_named(schema).ok_or_else(malformed)?.id;
    let zone = TimeZone::utc();
    let search_path = &[SchemaId::PG_CATALOG];
    let binder = BindContext { catalog, search_path, zone: &zone, evaluates: &|_| false };
    let output = binder.bind_query(&view.query, None)?.columns.unwrap_or_default();
    let columns =
        output.into_iter().map(|column| Column::new(column.name, column.ty, column.typmod));
    let definition = Definition { sql: view.query_text.clone(), zone, pins: Vec::new() };
    Ok(Relation::new(id, schema, name, columns.collect(), RelationKind::View(definition)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_view_binds_and_no_id_is_taken_twice() {
        let entries = entries().unwrap();
        let ids: BTreeSet<_> = entries.iter().map(CatalogChange::id).collect();
        assert_eq!(ids.len(), entries.len());
        let catalog = Catalog::default().with(&entries);
        assert!(catalog.relations().all(|relation| relation.id.0 < Catalog::FIRST_USER_ID));
    }
}
