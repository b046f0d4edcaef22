//! The statements about sources and the tables that follow them.

use super::{Request, import};
use crate::catalog::SourceId;
use crate::ddl::{self, DdlOutcome};
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::frontend::context::TransactionContext;
use crate::frontend::definer::Definer;
use crate::frontend::session::Session;
use crate::maintain::Wait;
use crate::parser::{FollowTable, Name, SourceChange, SourceStatement};
use crate::plan::RelationId;

pub fn run(session: &mut Session, request: &Request, statement: &SourceStatement) -> Result<()> {
    let context = &*request.env.context;
    let shared = &context.shared;
    if !matches!(statement, SourceStatement::WaitFor(_)) {
        context.transaction.check_writable(statement.command())?;
        session.block.refuse_in_block(statement.command())?;
        // What came earlier in the same script, such as CREATE SECRET, must be visible.
        session.commit()?;
    }
    let (frontend, database) = (&shared.frontend, shared.admission.database);
    let catalog = frontend.catalog_in(database);
    let wait = Wait { interrupt: &shared.interrupt, notify: &|notice| shared.notice(notice) };
    let definer = Definer {
        frontend,
        database,
        wait,
        roles: shared.roles(),
        search_path: shared.search_path(&catalog),
        creation_schema: shared.named_schemas(&catalog).first().copied(),
        zone: request.env.values.effects.zone.clone(),
        job_options: request.env.values.effects.job_options,
    };
    let text = request.prepared.parsed.as_ref().map_or("", |parsed| &parsed.text);
    match statement {
        SourceStatement::Create { name, if_not_exists, .. }
            if catalog.source_named(name).is_ok() =>
        {
            skip_if(
                *if_not_exists,
                sql_error!(DuplicateObject, "source \"{name}\" already exists"),
                wait,
            )
        }
        SourceStatement::Create { name, options, .. } => {
            frontend.sources.create(database, name, options, wait)
        }
        SourceStatement::Alter { name, change } => {
            alter(&definer, catalog.source_named(name)?.id, change)
        }
        SourceStatement::Drop { names, if_exists, cascade } => {
            names.iter().try_for_each(|name| match catalog.source_named(name) {
                Ok(source) => drop_source(&definer, source.id, *cascade),
                Err(missing) => skip_if(*if_exists, missing, wait),
            })
        }
        SourceStatement::WaitFor(name) => {
            frontend.sources.wait_for(catalog.source_named(name)?.id, wait)
        }
        SourceStatement::CreateTable(table) => create_table(&definer, table, text),
        SourceStatement::ResyncTable(name) => resync_table(&definer, context, name),
        SourceStatement::Import(statement) => import::run(&definer, statement),
    }
}

fn skip_if(is_allowed: bool, error: Error, wait: Wait) -> Result<()> {
    if !is_allowed {
        return Err(error);
    }
    (wait.notify)(sql_error!(SuccessfulCompletion, "{error}, skipping"));
    Ok(())
}

fn alter(definer: &Definer, source: SourceId, change: &SourceChange) -> Result<()> {
    let link = || definer.frontend.sources.link(source, definer.wait);
    match change {
        SourceChange::Pause => link()?.pause(),
        SourceChange::Resume => link()?.resume(),
        SourceChange::Set(options) => link()?.set_options(options),
        SourceChange::Resync => resync(definer, source, None),
    }
}

fn drop_source(definer: &Definer, source: SourceId, cascade: bool) -> Result<()> {
    let link = definer.frontend.sources.link(source, definer.wait)?;
    definer.run("", |ddl| ddl::retire_source(ddl, source, cascade).map(|()| DdlOutcome::Done))?;
    link.remove()
}

fn create_table(definer: &Definer, statement: &FollowTable, text: &str) -> Result<()> {
    let FollowTable { name, if_not_exists, elements, source, upstream } = statement;
    let (source, mut is_free) = (definer.catalog().source_named(source)?.id, false);
    definer.run(text, |ddl| {
        is_free = ddl::is_name_free(ddl, name, *if_not_exists)?;
        Ok(DdlOutcome::Done)
    })?;
    if !is_free {
        return Ok(());
    }
    let mut link = definer.frontend.sources.link(source, definer.wait)?;
    link.check_is_running()?;
    let (oid, mut table) = (link.find_table(upstream)?, None);
    let created = link.publish(oid).and_then(|upstream| {
        definer.run(text, |ddl| {
            table = Some(ddl::create_followed_table(
                ddl,
                name,
                elements.as_deref(),
                (source, &upstream),
            )?);
            Ok(DdlOutcome::Done)
        })
    });
    created.inspect_err(|_| link.tidy())?;
    drop(link);
    let failures = await_jobs(definer, table.as_slice())?;
    failures
        .into_iter()
        .next()
        .map_or(Ok(()), |(table, error)| discard(definer, table).and(Err(error)))
}

fn resync_table(definer: &Definer, context: &TransactionContext, name: &Name) -> Result<()> {
    let table = context.look_up(|binder| binder.relation(name))?;
    let Some(origin) = table.origin() else {
        bail!(WrongObjectType, "\"{}\" does not follow a source", table.name);
    };
    resync(definer, origin.source, Some(table.id))
}

fn resync(definer: &Definer, source: SourceId, only: Option<RelationId>) -> Result<()> {
    let tables =
        definer.frontend.sources.link(source, definer.wait)?.resync(only, definer.job_options)?;
    await_jobs(definer, &tables)?.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
}

/// Waits for the jobs unless `background_ddl` is on, and returns those that did not finish. A
/// cancelled statement cancels them, but after a lost connection or a shutdown they go on.
pub(super) fn await_jobs(
    definer: &Definer,
    jobs: &[RelationId],
) -> Result<Vec<(RelationId, Error)>> {
    let (meta, mut failures) = (&definer.frontend.meta, Vec::new());
    for job in jobs.iter().filter(|_| !definer.job_options.is_background) {
        let Err(error) = meta.await_job(*job, definer.wait) else { continue };
        if let Err(interruption) = definer.wait.interrupt.check() {
            if interruption.state == SqlState::QueryCanceled {
                meta.cancel_jobs(jobs.to_vec())?;
            }
            return Err(interruption);
        }
        failures.push((*job, error));
    }
    Ok(failures)
}

/// Drops a table whose first copy has failed, if it is still there, with the views that wait for
/// it.
pub(super) fn discard(definer: &Definer, table: RelationId) -> Result<()> {
    definer.run("", |ddl| ddl::drop_with_dependents(ddl, table).map(|()| DdlOutcome::Done))
}
