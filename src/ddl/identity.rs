//! Making a column an identity column, changing it, and making it plain again.

use std::sync::Arc;

use super::DdlContext;
use super::drop::{Removal, remove_relations};
use super::names::describe_column;
use super::sequence::{alter_sequence, create_column_sequence};
use crate::catalog::{Identity, Relation, RelationKind};
use crate::error::{Error, Result, bail, sql_error};
use crate::parser::IdentityChange;
use crate::plan::ColumnId;

pub fn change_identity(
    ddl: &DdlContext,
    table: &Relation,
    id: ColumnId,
    change: &IdentityChange,
) -> Result<()> {
    let column = &table.columns[usize::from(id.0)];
    let subject = describe_column(table, column);
    match change {
        IdentityChange::Add { .. } if column.default.is_some() => {
            bail!(ObjectNotInPrerequisiteState, "{subject} already has a default value")
        }
        IdentityChange::Add { .. } if !column.is_not_null => bail!(
            ObjectNotInPrerequisiteState,
            "{subject} must be declared NOT NULL before identity can be added"
        ),
        IdentityChange::Add { is_always, sequence, options } => {
            let name = sequence.as_ref().and_then(|name| name.last()).map(String::as_str);
            let default = create_column_sequence(ddl, table, id, name, options)?;
            ddl.edit_column(table.id, id, |column| {
                (column.default, column.identity) =
                    (Some(default), Some(identity_kind(*is_always)));
            })
        }
        _ if column.identity.is_none() => ddl.skip_if(
            matches!(change, IdentityChange::Drop { if_exists: true }),
            sql_error!(ObjectNotInPrerequisiteState, "{subject} is not an identity column"),
        ),
        IdentityChange::Set { is_always, options } => {
            alter_sequence(ddl, &*identity_sequence(ddl, table, id)?, options)?;
            let identity = is_always.map(identity_kind).or(column.identity);
            ddl.edit_column(table.id, id, |column| column.identity = identity)
        }
        IdentityChange::Drop { .. } => {
            let sequence = identity_sequence(ddl, table, id)?;
            ddl.edit_column(table.id, id, |column| {
                (column.default, column.identity) = (None, None);
            })?;
            let subjects = vec![ddl.describe(&sequence)];
            let removal = Removal { subjects, relations: vec![sequence], ..Removal::default() };
            remove_relations(ddl, removal, false)
        }
    }
}

/// Returns the sequence that an identity column's default draws from.
pub fn identity_sequence(
    ddl: &DdlContext,
    table: &Relation,
    id: ColumnId,
) -> Result<Arc<Relation>> {
    let default = table.column(id).and_then(|column| column.default.as_ref());
    let resolved = default.and_then(|default| default.resolved_names.first());
    let sequence = resolved.map(|resolved| ddl.relation(resolved.relation)).transpose()?;
    (sequence.filter(|sequence| matches!(sequence.kind, RelationKind::Sequence(_))))
        .ok_or_else(|| Error::internal("an identity column has no sequence"))
}

pub fn identity_kind(is_always: bool) -> Identity {
    if is_always { Identity::Always } else { Identity::ByDefault }
}
