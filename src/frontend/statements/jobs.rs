//! The statements that watch and steer jobs. They take effect at once, whatever becomes of the
//! transaction around them.

use std::sync::Arc;

use super::Outcome;
use crate::catalog::{Parallelism, Relation, RelationKind};
use crate::client::{Severity, columns};
use crate::error::{Error, Result, bail, sql_error};
use crate::frontend::context::TransactionContext;
use crate::frontend::settings::parse_duration;
use crate::meta::JobChange;
use crate::parser::{AlterAction, Name, ObjectKind};
use crate::plan::RelationId;
use crate::types::{DataType, Datum};

pub const CANCEL_COLUMNS: &[(&str, DataType)] = &[("Id", DataType::Int8)];

pub fn wait(context: &TransactionContext, view: Option<&Name>) -> Result<&'static str> {
    let job = view.map(|name| materialized_view(context, name)).transpose()?;
    let shared = &context.shared;
    shared.frontend.meta.wait(shared.admission.database, job.map(|it| it.id), &shared.interrupt)?;
    Ok("WAIT")
}

pub fn cancel(context: &TransactionContext, ids: &[u32]) -> Result<Outcome> {
    context.transaction.check_writable("CANCEL JOBS")?;
    let ids: Vec<_> = ids.iter().copied().map(RelationId).collect();
    let catalog = context.transaction.latest_catalog();
    let is_known = |id| catalog.job_or_copy(id).is_some() || catalog.ended_job(id).is_some();
    if let Some(unknown) = ids.iter().find(|id| !is_known(**id)) {
        bail!(UndefinedObject, "job {unknown} does not exist");
    }
    let cancelled = context.shared.frontend.meta.cancel_jobs(ids)?;
    let rows = cancelled.iter().map(|id| vec![Datum::Int8(id.0.into())]).collect();
    Ok(Outcome::listing(columns(CANCEL_COLUMNS), rows, "CANCEL JOBS"))
}

pub fn refresh(context: &TransactionContext, view: &Name) -> Result<&'static str> {
    let (view, wait) = (materialized_view(context, view)?.id, context.transaction.wait());
    context
        .shared
        .frontend
        .maintainer
        .flush(Some(&[view]), wait)
        .map(|()| "REFRESH MATERIALIZED VIEW")
}

pub fn flush(context: &TransactionContext) -> Result<&'static str> {
    let jobs: Vec<_> = context.transaction.latest_catalog().jobs().map(|job| job.id).collect();
    context
        .shared
        .frontend
        .maintainer
        .flush(Some(&jobs), context.transaction.wait())
        .map(|()| "FLUSH")
}

pub fn alter(
    context: &TransactionContext,
    kind: ObjectKind,
    name: &Name,
    if_exists: bool,
    action: &AlterAction,
) -> Result<&'static str> {
    let command = match kind {
        ObjectKind::MaterializedView => "ALTER MATERIALIZED VIEW",
        ObjectKind::Index => "ALTER INDEX",
        ObjectKind::Table => "ALTER TABLE",
        _ => {
            bail!(WrongObjectType, "only materialized views, indexes and followed tables have jobs")
        }
    };
    context.transaction.check_writable(command)?;
    if if_exists && context.look_up(|binder| binder.find_relation(name))?.is_none() {
        let name = name.join(".");
        let notice =
            sql_error!(SuccessfulCompletion, "relation \"{name}\" does not exist, skipping");
        context.shared.notify(Severity::Notice, notice);
        return Ok(command);
    }
    let relation = relation_of_kind(context, kind, name)?;
    // A copy may end at any moment, so a limit for a followed table that has none is no error.
    let is_copy_limit =
        relation.origin().is_some() && matches!(action, AlterAction::SetRateLimit(_));
    if !is_copy_limit && context.transaction.catalog().job(relation.id).is_none() {
        bail!(ObjectNotInPrerequisiteState, "\"{}\" has no running job", relation.name);
    }
    let change = match *action {
        AlterAction::SetRateLimit(limit) => JobChange::RateLimit(limit),
        AlterAction::SetMaxLag(_) if kind == ObjectKind::Index => {
            bail!(WrongObjectType, "only a materialized view has a max_lag");
        }
        AlterAction::SetMaxLag(ref lag) => {
            JobChange::MaxLag(lag.as_ref().map(|lag| parse_duration("max_lag", lag)).transpose()?)
        }
        AlterAction::SetParallelism { actors, deferred } => {
            let parallelism = match actors {
                None | Some(0) => Parallelism::Adaptive,
                Some(actors) => Parallelism::Fixed(actors.try_into().map_err(|_| {
                    sql_error!(InvalidParameterValue, "parallelism {actors} is out of range")
                })?),
            };
            JobChange::Parallelism { parallelism, deferred }
        }
        _ => return Err(Error::internal("this ALTER does not change a job")),
    };
    context.shared.frontend.meta.alter_job(relation.id, change)?;
    Ok(command)
}

fn materialized_view(context: &TransactionContext, name: &Name) -> Result<Arc<Relation>> {
    relation_of_kind(context, ObjectKind::MaterializedView, name)
}

pub fn relation_of_kind(
    context: &TransactionContext,
    kind: ObjectKind,
    name: &Name,
) -> Result<Arc<Relation>> {
    let relation = context.look_up(|binder| binder.relation(name))?;
    let (is_right, noun) = match kind {
        ObjectKind::Table => (relation.as_table().is_some(), "a table"),
        ObjectKind::View => (matches!(relation.kind, RelationKind::View(_)), "a view"),
        ObjectKind::MaterializedView => {
            (matches!(relation.kind, RelationKind::MaterializedView(_)), "a materialized view")
        }
        ObjectKind::Index => (relation.as_index().is_some(), "an index"),
        ObjectKind::Sequence => (matches!(relation.kind, RelationKind::Sequence(_)), "a sequence"),
        ObjectKind::Schema => (false, "a schema"),
    };
    if !is_right {
        bail!(WrongObjectType, "\"{}\" is not {noun}", relation.name);
    }
    Ok(relation)
}
