//! Comments.

use super::constraints::Constraint;
use super::user_types::DomainConstraint;
use super::{PG_CLASS, PG_CONSTRAINT, PG_EXTENSION, PG_NAMESPACE, PG_PROC, PG_TYPE, column_number};
use crate::catalog::{Catalog, FunctionId, SchemaId};
use crate::error::Result;
use crate::plan::{ColumnId, RelationId};
use crate::system::Sources;
use crate::system::table::{SystemTable, oid, row, table};
use crate::types::{Row, TypeId};

pub(super) const TABLES: &[SystemTable] = &[table(
    2609,
    "pg_description",
    "objoid oid, classoid oid, objsubid int4, description text",
    descriptions,
)];

fn descriptions(sources: &Sources) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut add = |id, class, column: i16, comment: &Option<String>| {
        rows.extend(
            comment.as_deref().map(|text| row![oid(id), oid(class), i32::from(column), text]),
        );
    };
    for schema in sources.catalog.schemas() {
        add(schema.id.0, PG_NAMESPACE, 0, &schema.comment);
    }
    for entry in sources.catalog.types() {
        add(entry.id().0, PG_TYPE, 0, &entry.comment);
    }
    for installed in sources.catalog.extensions() {
        add(installed.id.0, PG_EXTENSION, 0, &installed.comment);
    }
    for constraint in DomainConstraint::all(sources.catalog) {
        add(constraint.oid, PG_CONSTRAINT, 0, &constraint.check.comment);
    }
    // A lookup finds relations by their own OIDs, and so misses the tables of constraints.
    for table in sources.catalog.relations().filter(|it| it.is_published) {
        for constraint in Constraint::all_of(sources.catalog, table) {
            add(constraint.oid, PG_CONSTRAINT, 0, constraint.comment());
        }
    }
    for function in sources.catalog.functions() {
        add(function.id.0, PG_PROC, 0, &function.comment);
    }
    for relation in sources.user_relations() {
        add(relation.id.0, PG_CLASS, 0, &relation.comment);
        for (id, column) in relation.live_columns() {
            add(relation.id.0, PG_CLASS, column_number(id), &column.comment);
        }
    }
    Ok(rows)
}

/// `class` is the system table that lists the object.
pub fn of_object(catalog: &Catalog, oid: u32, class: Option<&str>) -> Option<String> {
    match (catalog.relation(RelationId(oid)), class) {
        (Some(relation), None | Some("pg_class")) => relation.comment.clone(),
        (_, None | Some("pg_type")) if let Some(entry) = catalog.named_type(TypeId(oid)) => {
            entry.comment.clone()
        }
        (_, Some("pg_extension")) => {
            catalog.extensions().find(|it| it.id.0 == oid)?.comment.clone()
        }
        (_, Some("pg_constraint")) => match Constraint::find(catalog, oid) {
            Some(constraint) => constraint.comment().clone(),
            None => DomainConstraint::all(catalog).find(|it| it.oid == oid)?.check.comment.clone(),
        },
        (_, None | Some("pg_proc")) if let Some(function) = catalog.function(FunctionId(oid)) => {
            function.comment.clone()
        }
        (_, None | Some("pg_namespace")) => catalog.schema(SchemaId(oid))?.comment.clone(),
        _ => None,
    }
}

/// Columns are numbered from 1, and 0 is the relation itself.
pub fn of_column(catalog: &Catalog, relation: RelationId, number: i32) -> Option<String> {
    let relation = catalog.relation(relation)?;
    match u16::try_from(number).ok()?.checked_sub(1) {
        Some(index) => relation.column(ColumnId(index))?.comment.clone(),
        None => relation.comment.clone(),
    }
}
