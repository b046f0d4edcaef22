//! CREATE and ALTER SEQUENCE, and the sequences behind serial and identity columns.

use super::DdlContext;
use super::names::{
    QualifiedName, check_kind, claim_name, column_of, create_relation, derived_name,
    owned_relation, resolve_new_name,
};
use crate::catalog::{
    Column, Definition, Privileges, Relation, RelationKind, ResolvedName, Sequence,
};
use crate::error::{Result, bail};
use crate::parser::{ObjectKind, SequenceOption};
use crate::plan::{ColumnId, RelationId};
use crate::types::{DataType, Typmod, quote_identifier, quote_literal};

pub fn create_sequence(
    ddl: &DdlContext,
    name: &[String],
    if_not_exists: bool,
    options: &[SequenceOption],
) -> Result<()> {
    let new_name = resolve_new_name(ddl, name)?;
    if claim_name(ddl, &new_name, if_not_exists)? {
        let sequence = sequence_with_options(ddl, None, DataType::Int8, options)?;
        stage_sequence(ddl, new_name, sequence, options)?;
    }
    Ok(())
}

/// Makes a sequence that the column owns, and gives the default that draws from it.
pub fn create_column_sequence(
    ddl: &DdlContext,
    table: &Relation,
    column: ColumnId,
    given_name: Option<&str>,
    options: &[SequenceOption],
) -> Result<Definition> {
    let Column { name, ty, .. } = &table.columns[usize::from(column.0)];
    if type_range(*ty).is_none() {
        bail!(InvalidParameterValue, "identity column type must be smallint, integer, or bigint");
    }
    let new_name = match given_name {
        Some(name) => QualifiedName { schema: table.schema, name: name.to_owned() },
        None => derived_name(ddl, table, &[name], "seq"),
    };
    claim_name(ddl, &new_name, false)?;
    let mut written = vec![new_name.name.clone()];
    if Some(table.schema) != ddl.creation_schema {
        let catalog = ddl.catalog();
        written.splice(..0, catalog.schema(table.schema).map(|schema| schema.name.clone()));
    }
    let sequence = sequence_with_options(ddl, None, *ty, options)?;
    let sequence = Sequence { owned_by: Some((table.id, column)), ..sequence };
    let relation = stage_sequence(ddl, new_name, sequence, options)?;
    let quoted: Vec<_> = written.iter().map(|part| quote_identifier(part)).collect();
    Ok(Definition {
        sql: format!("nextval({}::regclass)", quote_literal(&quoted.join("."))),
        zone: ddl.env.time_zone().clone(),
        zone_use: None,
        resolved_members: Vec::new(),
        resolved_names: vec![ResolvedName {
            written,
            relation,
            columns: Vec::new(),
            used: Vec::new(),
            needs: Privileges::NONE,
            uses_key: false,
        }],
        resolved_types: Vec::new(),
        resolved_literals: Vec::new(),
        resolved_functions: Vec::new(),
    })
}

pub fn alter_sequence(
    ddl: &DdlContext,
    relation: &Relation,
    options: &[SequenceOption],
) -> Result<()> {
    check_kind(relation, ObjectKind::Sequence)?;
    let RelationKind::Sequence(old) = &relation.kind else { return Ok(()) };
    let sequence = sequence_with_options(ddl, Some(old), old.ty, options)?;
    let workspace = ddl.host.workspace();
    match restart_value(&sequence, options) {
        Some(value) => {
            check_within("RESTART", value, &sequence)?;
            workspace.restart_sequence(relation.id, value, ddl.host.creates(relation.id))?
        }
        None => check_within("RESTART", workspace.sequence_state(relation.id)?.last, &sequence)?,
    }
    ddl.edit(relation.id, |relation| relation.kind = RelationKind::Sequence(sequence))
}

fn stage_sequence(
    ddl: &DdlContext,
    new_name: QualifiedName,
    sequence: Sequence,
    options: &[SequenceOption],
) -> Result<RelationId> {
    let first = restart_value(&sequence, options).unwrap_or(sequence.start);
    check_within("RESTART", first, &sequence)?;
    let columns = [
        ("last_value", DataType::Int8),
        ("log_cnt", DataType::Int8),
        ("is_called", DataType::Bool),
    ];
    let columns = columns
        .map(|(name, ty)| Column { is_not_null: true, ..Column::new(name, ty, Typmod::NONE) });
    let id = create_relation(ddl, new_name, columns.into(), RelationKind::Sequence(sequence))?;
    ddl.host.workspace().restart_sequence(id, first, true)?;
    Ok(id)
}

/// An option that is not given keeps its value in `old`, or else follows from the type and the sign
/// of the increment.
fn sequence_with_options(
    ddl: &DdlContext,
    old: Option<&Sequence>,
    mut ty: DataType,
    options: &[SequenceOption],
) -> Result<Sequence> {
    let mut increment = old.map_or(1, |old| old.increment);
    let mut cycles = old.is_some_and(|old| old.cycles);
    let mut owned_by = old.and_then(|old| old.owned_by);
    let mut start = old.map(|old| old.start);
    let (mut min, mut max) = old.map(|old| (old.min, old.max)).unzip();
    let (mut new_min, mut new_max) = (None, None);
    let old_range = type_range(ty);
    for option in options {
        match option {
            SequenceOption::As(name) => ty = ddl.binder(&ddl.catalog()).bind_type(name)?.0,
            SequenceOption::Increment(0) => {
                bail!(InvalidParameterValue, "INCREMENT must not be zero")
            }
            SequenceOption::Increment(value) => increment = *value,
            SequenceOption::MinValue(value) => new_min = Some(*value),
            SequenceOption::MaxValue(value) => new_max = Some(*value),
            SequenceOption::Start(value) => start = Some(*value),
            SequenceOption::Cache(size @ ..=0) => {
                bail!(InvalidParameterValue, "CACHE ({size}) must be greater than zero")
            }
            // Every value comes from memory, so there is nothing to cache.
            SequenceOption::Cache(_) | SequenceOption::Restart(_) => {}
            SequenceOption::Cycle(value) => cycles = *value,
            SequenceOption::OwnedBy(name) => {
                owned_by = name.as_deref().map(|name| owning_column(ddl, name)).transpose()?;
            }
        }
    }
    let Some((least, greatest)) = type_range(ty) else {
        bail!(InvalidParameterValue, "sequence type must be smallint, integer, or bigint");
    };
    // A limit that was the old type's extreme becomes the new type's.
    if let Some((old_least, old_greatest)) = old_range {
        min = min.map(|min| if min == old_least { least } else { min });
        max = max.map(|max| if max == old_greatest { greatest } else { max });
    }
    let (usual_min, usual_max) = if increment > 0 { (1, greatest) } else { (least, -1) };
    let min = new_min.unwrap_or(min).unwrap_or(usual_min);
    let max = new_max.unwrap_or(max).unwrap_or(usual_max);
    for (limit, value) in [("MAXVALUE", max), ("MINVALUE", min)] {
        if !(least..=greatest).contains(&value) {
            bail!(
                InvalidParameterValue,
                "{limit} ({value}) is out of range for sequence data type {ty}"
            );
        }
    }
    if min >= max {
        bail!(InvalidParameterValue, "MINVALUE ({min}) must be less than MAXVALUE ({max})");
    }
    let start = start.unwrap_or(if increment > 0 { min } else { max });
    let sequence = Sequence { ty, start, increment, min, max, cycles, owned_by };
    check_within("START", start, &sequence).map(|()| sequence)
}

fn owning_column(ddl: &DdlContext, name: &[String]) -> Result<(RelationId, ColumnId)> {
    let Some((column, table @ [_, ..])) = name.split_last() else {
        bail!(SyntaxError, "invalid OWNED BY option");
    };
    let table = owned_relation(ddl, table)?;
    check_kind(&table, ObjectKind::Table)?;
    Ok((table.id, column_of(&table, column)?))
}

fn type_range(ty: DataType) -> Option<(i64, i64)> {
    match ty {
        DataType::Int2 => Some((i16::MIN.into(), i16::MAX.into())),
        DataType::Int4 => Some((i32::MIN.into(), i32::MAX.into())),
        DataType::Int8 => Some((i64::MIN, i64::MAX)),
        _ => None,
    }
}

fn restart_value(sequence: &Sequence, options: &[SequenceOption]) -> Option<i64> {
    options.iter().find_map(|option| match option {
        SequenceOption::Restart(value) => Some(value.unwrap_or(sequence.start)),
        _ => None,
    })
}

fn check_within(what: &str, value: i64, sequence: &Sequence) -> Result<()> {
    let Sequence { min, max, .. } = *sequence;
    if value < min {
        bail!(InvalidParameterValue, "{what} value ({value}) cannot be less than MINVALUE ({min})");
    }
    if value > max {
        bail!(
            InvalidParameterValue,
            "{what} value ({value}) cannot be greater than MAXVALUE ({max})"
        );
    }
    Ok(())
}
