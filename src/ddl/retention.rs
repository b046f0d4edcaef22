//! A table's options, of which only its retention and `append_only` have an effect.

use super::DdlContext;
use super::append_only::{check_only_grows, set_append_only};
use super::names::column_of;
use super::options::{Setting, set_heap_parameter};
use crate::catalog::{Relation, Retention};
use crate::error::{Result, bail, sql_error};
use crate::limits::MAX_RETENTION_BYTES;
use crate::plan::{ColumnId, RelationId};
use crate::types::Timestamp;

pub fn change_table_options(ddl: &DdlContext, id: RelationId, settings: &[Setting]) -> Result<()> {
    if settings.is_empty() {
        return Ok(());
    }
    let table = ddl.relation(id)?;
    if let Some((name, _)) = settings.iter().find(|it| table.is_partitioned() && it.1.is_some()) {
        let error = sql_error!(InvalidParameterValue, "unrecognized parameter \"{name}\"");
        return Err(
            error.with_hint("A partitioned table has no options. Set them on its partitions.")
        );
    }
    let mut parameters = table.heap_parameters.clone();
    let mut period = table.retention().map(|it| it.period.as_str());
    let mut column = table.retention().map(|it| it.column);
    for &(name, value) in settings {
        match (name, value) {
            // The two options mean nothing apart, so resetting either ends the retention.
            ("retention" | "retention_column", None) => (period, column) = (None, None),
            ("retention", Some(value)) => period = Some(with_unit(value)?),
            ("retention_column", Some(value)) => column = Some(column_of(&table, value)?),
            ("append_only", _) => set_append_only(ddl, id, value)?,
            _ if set_heap_parameter(&mut parameters, (name, value))? => {}
            _ => ddl.notice(
                sql_error!(Warning, "unrecognized parameter \"{name}\" is ignored").with_hint(
                    "A table takes append_only, retention, retention_column and PostgreSQL's storage parameters.",
                ),
            ),
        }
    }
    let retention = match (period, column) {
        (None, None) => None,
        (Some(period), _) if period.len() > MAX_RETENTION_BYTES => {
            bail!(InvalidParameterValue, "retention is longer than {MAX_RETENTION_BYTES} bytes")
        }
        (Some(period), Some(column)) => Some(Retention { period: period.into(), column }),
        _ => bail!(InvalidParameterValue, "retention and retention_column must be set together"),
    };
    if retention.is_some() {
        table.check_is_local("set a retention on")?;
    }
    ddl.edit(id, |table| table.heap_parameters = parameters)?;
    ddl.edit_table(id, |table| table.retention = retention)?;
    let table = ddl.relation(id)?;
    check_only_grows(&table)?;
    check_retention(&table)
}

/// An interval reads a bare number as seconds, which would empty a table that was meant to keep days.
fn with_unit(period: &str) -> Result<&str> {
    let last_word = period.split_whitespace().next_back().unwrap_or_default();
    if last_word.contains(|c: char| c.is_alphabetic() || c == ':') {
        return Ok(period);
    }
    let error = sql_error!(InvalidParameterValue, "retention must have a unit");
    Err(error.with_hint("Write it like '30 days' or '12 hours'."))
}

pub fn check_retention(table: &Relation) -> Result<()> {
    table.retention().map_or(Ok(()), |it| it.cutoff(table, Timestamp::now()).map(drop))
}

/// A retention depends on its column, and goes with it only by CASCADE.
pub fn release_column(
    ddl: &DdlContext,
    table: &Relation,
    column: ColumnId,
    cascade: bool,
) -> Result<()> {
    if table.retention().is_none_or(|retention| retention.column != column) {
        return Ok(());
    }
    let (name, described) = (&table.columns[usize::from(column.0)].name, ddl.describe(table));
    if !cascade {
        let error = sql_error!(
            DependentObjectsStillExist,
            "cannot drop column {name} of {described} because other objects depend on it"
        );
        return Err(error
            .with_detail(format!("the retention of {described} depends on column {name}"))
            .with_hint("Use ALTER TABLE ... RESET (retention) first, or DROP ... CASCADE."));
    }
    ddl.notice(sql_error!(SuccessfulCompletion, "drop cascades to the retention of {described}"));
    ddl.edit_table(table.id, |table| table.retention = None)
}
