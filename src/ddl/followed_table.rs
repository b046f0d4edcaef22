//! Creating a table that follows a source, and changing it after DDL on the upstream.

use super::DdlContext;
use super::alter_table::drop_column;
use super::column::{DefaultValue, check_columns, new_column, set_default};
use super::constraint::add_constraint;
use super::names::{claim_name, resolve_new_name};
use super::retype::{pass_on_types, promote_integers, unplan_readers};
use super::table::stage_table;
use super::upstream_type::{TypeHome, local_type, relabel};
use crate::catalog::{
    Column, CopyJob, CopyKind, FollowedColumn, Job, JobState, Origin, OriginState, Relation, Shape,
    ShapeColumn, SourceId,
};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::parser::{
    ConstraintDefinition, ConstraintRule, Refusable, TableElement, parse_expression,
};
use crate::plan::{ColumnId, RelationId};
use crate::remote::Lsn;
use crate::source::{Alteration, ColumnEdit, Description, can_hold};
use crate::types::{Datum, TimeZone, Timestamp, quote_identifier};

/// The columns of a new table, each with the upstream column that it follows.
type Columns<'a> = Vec<(Column, &'a ShapeColumn)>;

/// Stages the table with its first copy. Without `declared`, it gets all the upstream's columns.
pub fn create_followed_table(
    ddl: &DdlContext,
    name: &[String],
    declared: Option<&[Refusable<TableElement>]>,
    (source, upstream): (SourceId, &Description),
) -> Result<RelationId> {
    let (new_name, shape) = (resolve_new_name(ddl, name)?, &upstream.shape);
    claim_name(ddl, &new_name, false)?;
    refuse(ddl.catalog().is_temporary(new_name.schema), "a temporary table that follows a source")?;
    let home = TypeHome { upstream: &shape.schema, local: new_name.schema };
    let (columns, declared_key) = match declared {
        Some(elements) => declared_columns(ddl, elements, shape)?,
        None => {
            let columns =
                shape.columns.iter().map(|it| Ok((mirrored_column(ddl, it, shape, home)?, it)));
            (columns.collect::<Result<_>>()?, None)
        }
    };
    let key = choose_key(upstream, &columns, declared_key.as_deref())?;
    if key.is_empty() && shape.is_partitioned {
        let warning = sql_error!(
            Warning,
            "a new partition of {} will have no replica identity",
            shape.sql_name()
        );
        ddl.notice(warning.with_hint(
            "Give it REPLICA IDENTITY FULL in the transaction that creates it. Otherwise it cannot \
             be updated until this table has stopped.",
        ));
    }
    let (columns, followed): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    check_columns(&columns)?;
    let id = stage_table(ddl, new_name, columns, false)?;
    if !key.is_empty() {
        let columns = declared_key.unwrap_or_else(|| key.to_vec());
        let rule = ConstraintRule::Key { is_primary: true, columns, nulls_collide: false };
        add_constraint(ddl, id, &ConstraintDefinition { name: None, rule }, true)?;
    }
    let mut columns = Vec::new();
    for (local, column) in (0..).map(ColumnId).zip(followed) {
        if define_generation(ddl, id, local, column, declared.is_none())? {
            columns.push(FollowedColumn { local, number: column.number, added_at: Lsn::default() });
        }
    }
    let table = ddl.relation(id)?;
    let job = copy_job(ddl, &table, ddl.statement_text.into(), Timestamp::now());
    let origin = Origin {
        source,
        shape: shape.clone(),
        shaped_at: upstream.at,
        columns,
        key: key.iter().filter_map(|name| Some(table.column_named(name)?.0)).collect(),
        has_all_columns: declared.is_none(),
        since: upstream.at,
        state: OriginState::Copying(CopyJob {
            job,
            kind: CopyKind::First,
            estimated_rows: upstream.estimated_rows(),
        }),
    };
    ddl.edit_table(id, |table| table.origin = Some(Box::new(origin)))?;
    Ok(id)
}

fn mirrored_column(
    ddl: &DdlContext,
    column: &ShapeColumn,
    shape: &Shape,
    home: TypeHome,
) -> Result<Column> {
    let subject = format!("column \"{}\" of {}", column.name, shape.sql_name());
    let (ty, typmod) = local_type(ddl, &column.base, home, &subject)?;
    Ok(Column { is_generated: column.generated.is_some(), ..Column::new(&column.name, ty, typmod) })
}

/// Also returns the columns of the declared primary key.
fn declared_columns<'a>(
    ddl: &DdlContext,
    elements: &[Refusable<TableElement>],
    shape: &'a Shape,
) -> Result<(Columns<'a>, Option<Vec<String>>)> {
    let (mut columns, mut constraints, upstream) = (Vec::new(), Vec::new(), shape.sql_name());
    for element in elements {
        let definition = match element.get()? {
            TableElement::Column(column) => new_column(ddl, &shape.name, column)?,
            TableElement::Constraint(constraint) => {
                constraints.push(constraint);
                continue;
            }
            TableElement::Like { .. } => {
                return Err(Error::unsupported("LIKE in a table that follows a source"));
            }
        };
        constraints.extend(definition.constraints);
        let Column { name, ty, typmod, is_generated, .. } = definition.column;
        refuse(is_generated, "declaring a generated column in a table that follows a source")?;
        let Some(followed) = shape.column_named(&name) else {
            bail!(UndefinedColumn, "column \"{name}\" of upstream table {upstream} does not exist");
        };
        let column =
            Column { is_generated: followed.generated.is_some(), ..Column::new(&name, ty, typmod) };
        if column.ty.has_domain() {
            return Err(Error::unsupported("a domain in a table that follows a source"));
        }
        relabel(ddl, column.ty, &followed.base, &followed.base)?;
        if !can_hold(&column, &followed.base) {
            let error = sql_error!(
                DatatypeMismatch,
                "type {} cannot hold the values of column \"{name}\" of upstream table {upstream}",
                typmod.format(ty)
            );
            return Err(error.with_hint(
                "Declare the upstream's type, a wider one or text, or write (*) for all columns.",
            ));
        }
        columns.push((column, followed));
    }
    let mut key = None;
    for constraint in constraints {
        match &constraint.rule {
            ConstraintRule::Key { is_primary: true, columns, .. } if key.is_none() => {
                key = Some(columns.clone())
            }
            _ => ddl.notice(sql_error!(
                SuccessfulCompletion,
                "a constraint is left out, because a table that follows a source has only its key"
            )),
        }
    }
    Ok((columns, key))
}

/// Returns the key's columns in the upstream's order.
fn choose_key<'a>(
    upstream: &'a Description,
    columns: &Columns,
    declared: Option<&[String]>,
) -> Result<&'a [String]> {
    let is_here = |name: &String| columns.iter().any(|(column, _)| column.name == *name);
    let suits = |key: &&[String]| match declared {
        Some(declared) => {
            key.len() == declared.len() && key.iter().all(|name| declared.contains(name))
        }
        None => key.iter().all(is_here),
    };
    upstream.usable_keys().find(suits).ok_or_else(|| {
        let hint = match upstream.usable_keys().next().unwrap_or_default() {
            [] => "The upstream table has no key, so declare none.".into(),
            key => format!("Declare PRIMARY KEY ({}).", key.join(", ")),
        };
        let name = upstream.shape.sql_name();
        sql_error!(
            InvalidTableDefinition,
            "the primary key must be the replica identity of upstream table {name}"
        )
        .with_hint(hint)
    })
}

/// Gives a generated column the upstream's expression, because not every version of PostgreSQL
/// sends its values. If Freshet cannot compute it and `is_optional`, the column is dropped instead,
/// and this returns false.
fn define_generation(
    ddl: &DdlContext,
    table: RelationId,
    id: ColumnId,
    column: &ShapeColumn,
    is_optional: bool,
) -> Result<bool> {
    let Some(sql) = &column.generated else { return Ok(true) };
    let defined = parse_expression(sql)
        .and_then(|it| set_default(ddl, table, id, &DefaultValue::Expression(&it)));
    let Err(cause) = defined else { return Ok(true) };
    let (table, name) = (ddl.relation(table)?, &column.name);
    let problem = format!("generated column \"{name}\" of table \"{}\"", table.name);
    if !is_optional {
        return Err(Error::new(cause.state, format!("{problem} cannot be computed: {cause}")));
    }
    ddl.notice(sql_error!(SuccessfulCompletion, "{problem} is left out: {cause}"));
    drop_column(ddl, &table, id, false).map(|()| false)
}

fn copy_job(ddl: &DdlContext, table: &Relation, statement: String, started_at: Timestamp) -> Job {
    let job = Job::new(ddl.database(), table, statement, ddl.job_options);
    Job { state: JobState::Creating, started_at, zone_database: None, ..job }
}

/// Carries out what the source has planned. It does nothing if the table has been dropped.
pub fn alter_followed_table(ddl: &DdlContext, id: RelationId, plan: &Alteration) -> Result<()> {
    let Some(table) = ddl.catalog().relation(id).cloned() else { return Ok(()) };
    let mut origin =
        table.origin().ok_or_else(|| Error::internal("the table is not followed"))?.clone();
    origin.columns.clone_from(&plan.columns);
    let home = TypeHome { upstream: &plan.shape.schema, local: table.schema };
    // Columns are dropped last to first, so that a generated one goes before those that it reads.
    for edit in plan.edits.iter().rev() {
        if let ColumnEdit::Drop(column) = edit {
            drop_column(ddl, &*ddl.relation(id)?, *column, false).map_err(|error| {
                error.with_hint("The upstream has dropped the column, so drop what reads it here.")
            })?;
        }
    }
    let (mut retyped, mut promoted) = (Vec::new(), Vec::new());
    for edit in &plan.edits {
        match edit {
            ColumnEdit::Drop(_) => {}
            ColumnEdit::Rename(column, name) => {
                ddl.edit_column(id, *column, |it| it.name.clone_from(name))?
            }
            ColumnEdit::Widen(column, new)
            | ColumnEdit::Promote(column, new)
            | ColumnEdit::Retype(column, new) => {
                let Column { ty, typmod, .. } = mirrored_column(ddl, new, &plan.shape, home)?;
                ddl.edit_column(id, *column, |it| (it.ty, it.typmod) = (ty, typmod))?;
                pass_on_types(ddl, id)?;
                let is_new_type = ty != table.columns[usize::from(column.0)].ty;
                retyped.extend(
                    (is_new_type && !matches!(edit, ColumnEdit::Widen(..))).then_some(*column),
                );
                promoted.extend(matches!(edit, ColumnEdit::Promote(..)).then_some(*column));
            }
            ColumnEdit::Relabel(column, old, new) => {
                relabel(
                    ddl,
                    ddl.relation(id)?.columns[usize::from(column.0)].ty,
                    &old.base,
                    &new.base,
                )?;
            }
            ColumnEdit::Add(column) => {
                let local =
                    add_column(ddl, id, column, mirrored_column(ddl, column, &plan.shape, home)?)?;
                origin.columns.extend(local.map(|local| FollowedColumn {
                    local,
                    number: column.number,
                    added_at: plan.at,
                }));
            }
        }
    }
    check_columns(&ddl.relation(id)?.columns)?;
    promote_integers(ddl, id, &promoted)?;
    unplan_readers(ddl, id, &retyped)?;
    if plan.changes_columns {
        origin.shaped_at = plan.at;
    }
    origin.shape = plan.shape.clone();
    if let Some(kind) = plan.copy {
        start_copy(ddl, &table, &mut origin, kind, plan);
    }
    ddl.edit_table(id, |table| table.origin = Some(Box::new(origin)))
}

/// Returns `None` for a generated column that had to be left out.
fn add_column(
    ddl: &DdlContext,
    table: RelationId,
    upstream: &ShapeColumn,
    mut column: Column,
) -> Result<Option<ColumnId>> {
    if let Some(text) = &upstream.missing {
        column.missing = Datum::parse(text, column.ty, &TimeZone::utc())?;
    }
    let id = ColumnId(ddl.relation(table)?.columns.len() as u16);
    ddl.edit(table, |table| table.columns.push(column))?;
    Ok(define_generation(ddl, table, id, upstream, true)?.then_some(id))
}

/// A copy that is already running starts over, and stays as thorough as it was.
fn start_copy(
    ddl: &DdlContext,
    table: &Relation,
    origin: &mut Origin,
    kind: CopyKind,
    plan: &Alteration,
) {
    let statement = format!("ALTER TABLE {} RESYNC", quote_identifier(&table.name));
    let new_job = || copy_job(ddl, table, statement, Timestamp(0));
    let (kind, mut job) = match &origin.state {
        OriginState::Copying(running) => (kind.max(running.kind), running.job.clone()),
        OriginState::Stopped(_) => (kind.max(CopyKind::Repair), new_job()),
        OriginState::Following => (kind, new_job()),
    };
    job.options = plan.job_options.unwrap_or(job.options);
    // `started_at` identifies a copy, so it must rise even if the clock has gone back.
    job.started_at = Timestamp::now().max(Timestamp(job.started_at.0 + 1));
    // Only a poll has no position, and the stream that it belongs to is past `since` already.
    if kind > CopyKind::Verify && plan.at != Lsn::default() {
        (origin.since, origin.shaped_at) = (plan.at, plan.at);
        origin.columns.iter_mut().for_each(|column| column.added_at = Lsn::default());
    }
    origin.state = OriginState::Copying(CopyJob { job, kind, estimated_rows: plan.estimated_rows });
}
