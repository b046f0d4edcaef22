//! The type `citext`. It is an entry of the catalog like an enum, so that names and dependencies work
//! alike, but only its extension creates, moves and drops it.

use super::{claim_type_name, new_type_at, shown_name};
use crate::catalog::{NamedType, SchemaId};
use crate::ddl::DdlContext;
use crate::ddl::names::QualifiedName;
use crate::error::{Result, refuse, sql_error};
use crate::types::TypeShape;

/// Creates the type in its extension's schema, or moves it there.
pub fn place_citext(ddl: &DdlContext, schema: SchemaId) -> Result<()> {
    refuse(schema == SchemaId::PG_CATALOG, "the extension citext in pg_catalog")?;
    let name = QualifiedName { schema, name: "citext".into() };
    match ddl.catalog().citext() {
        None => ddl.stage(new_type_at(ddl, name, TypeShape::Citext)?),
        Some(entry) if entry.schema == schema => {}
        Some(entry) => {
            claim_type_name(ddl, &name)?;
            ddl.stage(NamedType { schema, ..NamedType::clone(entry) });
        }
    }
    Ok(())
}

pub(super) fn check_is_not_member(ddl: &DdlContext, entry: &NamedType) -> Result<()> {
    if !entry.is_citext() {
        return Ok(());
    }
    let error = sql_error!(
        DependentObjectsStillExist,
        "cannot drop type {} because extension citext requires it",
        shown_name(ddl, entry)
    );
    Err(error.with_hint("You can drop extension citext instead."))
}
