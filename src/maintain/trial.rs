//! Tries a transaction's writes on the views that it creates, in steps that are thrown away. The
//! COMMIT can then fail as a whole if its own rows would give one of those views an error.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Maintainer;
use super::pass::{Engine, LogBlocks, Pass, PassSetting};
use super::reading::Read;
use super::tables::layers_of;
use super::version::Views;
use super::waiting::Wait;
use crate::epoch::{Commit, LoggedColumns, Snapshot};
use crate::error::{Control, Error, Interrupt, Result, WaitEvent};
use crate::plan::RelationId;
use crate::stream::{LogTarget, Routes, Tables};
use crate::threads;

/// A job that takes part in the trial, with its routes and its inputs.
type TrialJob = (RelationId, Arc<Routes>, Vec<RelationId>);

impl Maintainer {
    /// Fails with the error that one of these finished jobs would hold after the commit. The error
    /// of a job in `secret` keeps only its SQLSTATE, because even its message may quote a value.
    pub fn try_out(
        &self,
        jobs: &[RelationId],
        secret: &[RelationId],
        commit: &Commit,
        wait: Wait<'_>,
    ) -> Result<()> {
        let state = self.0.lock();
        let may_fail = |job: &&RelationId| {
            let index = state.catalog().relation(**job).and_then(|relation| relation.as_index());
            state.catalog().indexed_table(**job).is_none() || index.is_some_and(|it| !it.is_plain())
        };
        let lineage = jobs.iter().filter(may_fail).flat_map(|job| state.scheduler.lineage(*job));
        let lineage: Vec<_> = lineage.copied().collect::<BTreeSet<_>>().into_iter().collect();
        let member = |id: &_| (*id, state.slots[id].routes.clone(), state.slots[id].inputs.clone());
        let members: Vec<TrialJob> = lineage.iter().map(member).collect();
        drop(state);
        // If a job has been removed meanwhile, the coprocessor will fail the commit when it
        // publishes the DDL.
        let Read::Ready(snapshot, mut views) = self.read(&lineage, None, None, wait)? else {
            return Ok(());
        };
        let is_written = |input| commit.tables.iter().any(|writes| writes.table == input);
        if members.iter().any(|(_, _, inputs)| inputs.iter().copied().any(is_written)) {
            let (engine, control) = (&self.0.engine, Arc::new(Control::default()));
            let run = || step_all(engine, (&members, &snapshot, views), commit, &control);
            views = interruptibly(wait.interrupt, &control, || {
                engine.scratch.memory().with_large_step(run)
            })?;
        }
        let failed = jobs.iter().find_map(|job| Some((job, views.get(*job)?.error.clone()?)));
        let Some((job, error)) = failed else { return Ok(()) };
        Err(match snapshot.catalog.relation(*job).filter(|_| secret.contains(job)) {
            Some(it) => {
                Error::new(error.state, format!("{} \"{}\" fails on a row", it.noun(), it.name))
            }
            None => snapshot.catalog.explain_to_creator(error, jobs),
        })
    }
}

/// Steps the jobs, upstream first, to an imaginary next epoch that holds the commit.
fn step_all(
    engine: &Engine,
    (members, snapshot, mut views): (&[TrialJob], &Snapshot, Views),
    commit: &Commit,
    control: &Arc<Control>,
) -> Result<Views> {
    let (epoch, next) = (snapshot.epoch, snapshot.epoch.next());
    let written = |table: RelationId| -> Option<LogBlocks<'_>> {
        let writes = commit.tables.iter().find(|writes| writes.table == table)?;
        Some(Box::new(
            writes.changes(&snapshot.store, LoggedColumns::ALL).map(|it| it.map(Arc::new)),
        ))
    };
    let tables = commit.tables.iter().map(|writes| writes.table);
    let looked_up = tables.filter(|table| members.iter().any(|it| it.1.looks_up(*table)));
    let blocks = looked_up.filter_map(written).flatten();
    let layers = layers_of(blocks, &engine.scratch, || control.check())?;
    let tables = Tables::uncached(snapshot.store.under(&layers));
    for (job, routes, inputs) in members {
        let is_followed = members.iter().any(|(_, _, inputs)| inputs.contains(job));
        let setting = PassSetting {
            job: *job,
            routes: routes.clone(),
            control: control.clone(),
            workers: snapshot.catalog.system.workers,
            now: snapshot.time,
            log: is_followed.then(|| Arc::new(LogTarget::new(*job, next))),
            tables: tables.clone(),
        };
        let blocks = |input: RelationId| -> Option<LogBlocks<'_>> {
            let Some(view) = views.get(input) else { return written(input) };
            let logged = view.store.read_log(input, epoch, next);
            Some(Box::new(logged.map(|entry| Ok(Arc::new(entry?.1)))))
        };
        let before = views.get(*job).ok_or_else(|| Error::internal("a job was not read"))?;
        let mut pass = Pass::new(engine, &setting, before, before.store.encoded(), None);
        pass.apply(blocks)?;
        pass.version.find_error(*job, inputs.iter().filter_map(|input| views.get(*input)))?;
        views.insert(*job, Arc::new(pass.version.clone()));
    }
    Ok(views)
}

/// Runs a pass in the background, and abandons it if the session is interrupted.
fn interruptibly<T: Send>(
    interrupt: &Interrupt,
    control: &Control,
    run: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let _waiting = interrupt.waiting(WaitEvent::Backfill);
    let (running, ended) = crossbeam_channel::bounded::<()>(0);
    std::thread::scope(|scope| {
        let pass = scope.spawn(move || (threads::in_background("trial", run), drop(running)).0);
        while ended.recv_timeout(Interrupt::POLL_INTERVAL).is_err_and(|it| it.is_timeout()) {
            interrupt.check().inspect_err(|_| control.abandon())?;
        }
        pass.join().unwrap_or_else(|_| Err(Error::internal("the trial panicked")))
    })
}
