//! The bodies of the functions that read the catalog. Their signatures are in `expr`'s registry.

use super::names::parse_name;
use super::qualified_name;
use crate::binder::BindContext;
use crate::catalog::{Catalog, RelationKind, SchemaId};
use crate::error::{Error, Result, bail};
use crate::frontend::session::Context;
use crate::plan::{ColumnId, RelationId};
use crate::types::Datum;

pub fn call(context: &Context, name: &str, args: &[Datum]) -> Result<Datum> {
    let catalog = &context.transaction.catalog();
    match (name, args) {
        ("pg_get_serial_sequence", [Datum::Text(table), Datum::Text(column)]) => {
            context.bind(|binder| serial_sequence(binder, table, column)).map(Datum::from)
        }
        ("obj_description", [Datum::Oid(oid), class @ ..]) => {
            Ok(object_comment(catalog, *oid, class.first().and_then(Datum::as_str)).into())
        }
        ("col_description", [Datum::Oid(table), Datum::Int4(number)]) => {
            Ok(column_comment(catalog, RelationId(*table), *number).into())
        }
        _ => Err(Error::internal(format!("function {name} has no body for these arguments"))),
    }
}

fn serial_sequence(binder: &BindContext, table: &str, column: &str) -> Result<Option<String>> {
    let table = binder.relation(&parse_name(table)?)?;
    let Some((id, _)) = table.column_named(column) else {
        bail!(UndefinedColumn, "column \"{column}\" of relation \"{}\" does not exist", table.name);
    };
    let sequence = binder.catalog.dependents(table.id).find(|dependent| {
        matches!(&dependent.kind, RelationKind::Sequence(s) if s.owned_by == Some((table.id, id)))
    });
    Ok(sequence.map(|sequence| qualified_name(binder.catalog, sequence)))
}

/// `class` is the system table that lists the object.
fn object_comment(catalog: &Catalog, oid: u32, class: Option<&str>) -> Option<String> {
    match (catalog.relation(RelationId(oid)), class) {
        (Some(relation), None | Some("pg_class")) => relation.comment.clone(),
        (_, None | Some("pg_namespace")) => catalog.schema(SchemaId(oid))?.comment.clone(),
        _ => None,
    }
}

/// Columns are numbered from 1, and 0 is the relation itself.
fn column_comment(catalog: &Catalog, relation: RelationId, number: i32) -> Option<String> {
    let relation = catalog.relation(relation)?;
    match u16::try_from(number).ok()?.checked_sub(1) {
        Some(index) => relation.column(ColumnId(index))?.comment.clone(),
        None => relation.comment.clone(),
    }
}
