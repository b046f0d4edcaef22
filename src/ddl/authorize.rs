//! The privilege checks that several statements share. All of them judge the current role.

use super::DdlContext;
use super::owner::OwnedObject;
use crate::access::Needs;
use crate::binder::Bound;
use crate::catalog::{Privileges, Relation, SchemaId};
use crate::error::Result;
use crate::plan::RelationId;

pub fn require_on_schema(ddl: &DdlContext, schema: SchemaId, wanted: Privileges) -> Result<()> {
    ddl.with_authority(|user| {
        user.require(OwnedObject::Schema(schema).in_catalog(user.catalog)?, wanted)
    })
}

pub fn require_on(ddl: &DdlContext, relation: &Relation, wanted: Privileges) -> Result<()> {
    ddl.with_authority(|user| {
        user.require_path_to(relation)?;
        user.require(user.latest(relation), wanted)
    })
}

pub fn require_ownership(ddl: &DdlContext, relation: &Relation) -> Result<()> {
    ddl.with_authority(|user| user.require_ownership(user.latest(relation)))
}

/// A schema's owner may drop whatever is in it.
pub fn check_may_drop(ddl: &DdlContext, relation: &Relation) -> Result<()> {
    let schema = ddl.catalog().schema(relation.schema).map(|schema| schema.access.owner);
    match schema.is_some_and(|owner| ddl.with_authority(|user| user.acts_as(owner))) {
        true => Ok(()),
        false => require_ownership(ddl, relation),
    }
}

pub fn check_may_run(ddl: &DdlContext, bound: &Bound) -> Result<()> {
    ddl.with_authority(|user| {
        Needs(bound.needs.clone(), bound.calls.clone()).check(user, &ddl.catalog())
    })
}

pub fn may_read(ddl: &DdlContext, relations: impl IntoIterator<Item = RelationId>) -> bool {
    check_may_read(ddl, relations).is_ok()
}

pub fn check_may_read(
    ddl: &DdlContext,
    relations: impl IntoIterator<Item = RelationId>,
) -> Result<()> {
    let needs =
        Needs(relations.into_iter().map(|id| (id, Privileges::SELECT)).collect(), Vec::new());
    ddl.with_authority(|user| needs.check(user, &ddl.catalog()))
}

pub fn check_may_name_schemas(ddl: &DdlContext) -> Result<()> {
    ddl.with_authority(|user| user.require(user.catalog.database(), Privileges::CREATE))
}
