//! CREATE TYPE AS ENUM, ADD VALUE and RENAME VALUE.

use std::sync::Arc;

use super::{new_type, shown_name, stage_revision};
use crate::catalog::{NamedType, Relation};
use crate::ddl::DdlContext;
use crate::ddl::rows::restate_rows;
use crate::error::{Error, Result, bail, sql_error};
use crate::parser::Placement;
use crate::types::{EnumValue, MAX_NAME_BYTES, TypeShape};

pub fn create_enum(ddl: &DdlContext, name: &[String], labels: &[String]) -> Result<()> {
    let (mut values, mut seen) = (Vec::<Arc<EnumValue>>::new(), hashbrown::HashSet::new());
    for label in labels {
        check_label(label)?;
        if !seen.insert(label) {
            // PostgreSQL leaves this to a unique index of its catalog, and so gives this SQLSTATE.
            bail!(UniqueViolation, "enum label \"{label}\" used more than once");
        }
        values.push(EnumValue::between(values.last().map(Arc::as_ref), None, label)?.into());
    }
    ddl.stage(new_type(ddl, name, TypeShape::Enum(values))?);
    Ok(())
}

/// No stored value changes, so this locks nothing.
pub fn add_value(
    ddl: &DdlContext,
    mut entry: NamedType,
    label: &str,
    if_not_exists: bool,
    neighbour: Option<&(Placement, String)>,
) -> Result<()> {
    let values = values_of(ddl, &mut entry)?;
    check_label(label)?;
    if place_of(values, label).is_ok() {
        if !if_not_exists {
            return Err(taken(label));
        }
        ddl.notice(sql_error!(DuplicateObject, "{}, skipping", taken(label)));
        return Ok(());
    }
    let place = match neighbour {
        Some((side, other)) => place_of(values, other)? + usize::from(*side == Placement::After),
        None => values.len(),
    };
    let (before, after) = (values[..place].last(), values.get(place));
    let value = EnumValue::between(before.map(Arc::as_ref), after.map(Arc::as_ref), label)?;
    values.insert(place, value.into());
    ddl.stage(entry);
    Ok(())
}

pub fn rename_value(ddl: &DdlContext, mut entry: NamedType, from: &str, to: &str) -> Result<()> {
    let values = values_of(ddl, &mut entry)?;
    check_label(to)?;
    let place = place_of(values, from)?;
    if place_of(values, to).is_ok() {
        return Err(taken(to));
    }
    Arc::make_mut(&mut values[place]).label = to.into();
    stage_revision(ddl, entry)?.iter().try_for_each(|table| relabel_rows(ddl, table))
}

/// Updates the rows that hold an outdated label. Their keys stay the same, and views receive them
/// as they do any update.
fn relabel_rows(ddl: &DdlContext, table: &Relation) -> Result<()> {
    // Only a source may write a followed table, and it copies the rows again after a rename.
    if ddl.is_for_source && table.origin().is_some() {
        return Ok(());
    }
    table.check_is_local("rename a label that is stored in")?;
    restate_rows(ddl, table, |row| {
        row.iter_mut()
            .zip(&table.columns)
            .for_each(|(value, column)| *value = column.ty.relabel(value));
    })
}

fn values_of<'e>(
    ddl: &DdlContext,
    entry: &'e mut NamedType,
) -> Result<&'e mut Vec<Arc<EnumValue>>> {
    let name = shown_name(ddl, entry);
    match &mut entry.description.shape {
        TypeShape::Enum(values) => Ok(values),
        TypeShape::Domain { .. } | TypeShape::Citext => {
            bail!(WrongObjectType, "{name} is not an enum")
        }
    }
}

fn place_of(values: &[Arc<EnumValue>], label: &str) -> Result<usize> {
    let missing = || sql_error!(InvalidParameterValue, "\"{label}\" is not an existing enum label");
    values.iter().position(|value| value.label == label).ok_or_else(missing)
}

fn check_label(label: &str) -> Result<()> {
    crate::types::utf8(label.as_bytes())?;
    if label.len() > MAX_NAME_BYTES {
        let error = sql_error!(InvalidName, "invalid enum label \"{label}\"");
        return Err(error.with_detail(format!("Labels must be {MAX_NAME_BYTES} bytes or less.")));
    }
    Ok(())
}

fn taken(label: &str) -> Error {
    sql_error!(DuplicateObject, "enum label \"{label}\" already exists")
}
