//! Applies the news of durable epochs, and keeps the set of running jobs equal to the catalog's.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Failure;
use super::pacer::Pacer;
use super::state::{JobKind, JobSlot, MaintainerState};
use super::untouched::TouchedKeys;
use super::version::Version;
use crate::catalog::{Catalog, Job, JobState};
use crate::epoch::{News, Snapshot};
use crate::error::{Error, Result, bail, sql_error};
use crate::format::Trimmed;
use crate::plan::RelationId;
use crate::storage::JobRecord;
use crate::stream::Routes;

/// Change logs that no job needs any more are trimmed within this time.
pub(super) const TRIM_DELAY: Duration = Duration::from_secs(10);

impl MaintainerState {
    pub fn take_in(&mut self, all: Vec<News>, latest: Arc<Snapshot>) {
        let now = Instant::now();
        for news in all {
            let is_unknown = self.found.is_some() || news.outage.is_some();
            if let Some(cause) = &news.outage {
                self.end_feeds_after_outage(cause);
            } else if let Some(before) = &news.before_command {
                self.end_feeds_outdated_by(&news.snapshot.catalog, before);
            }
            self.scheduler.advance(news.snapshot.epoch, news.snapshot.clone());
            if news.follows_reload {
                self.abandon_steps();
                // Failed jobs are tried again, because an outage may have kept the coprocessor from
                // recording their failure.
                self.failed.clear();
            }
            // Changes are noted before `reconcile` removes any job. Otherwise a pin at this epoch
            // could keep a removed job's outdated version as if it were current.
            for entry in news.logged {
                self.scheduler.note_change(entry.table, news.written_at);
                self.logs.append(entry.table, news.snapshot.epoch, entry.bytes, entry.blocks);
            }
            news.ticks.iter().for_each(|job| self.scheduler.note_change(*job, news.written_at));
            if news.before_command.is_some() || news.follows_reload {
                self.reconcile(&news.snapshot.catalog, now);
            }
            if is_unknown {
                self.find_unknown_changes(&news.snapshot, now);
            }
            self.news_at = Some(now);
        }
        self.scheduler.advance(latest.epoch, latest);
        self.end_feeds_that_fill_the_log();
    }

    /// Stops a job and those built on it. Reads evaluate their queries until they are rebuilt.
    pub fn fail(&mut self, id: RelationId, error: Error) {
        let Some(build) = self.slots.get(&id).map(|slot| slot.job.started_at) else { return };
        let fed = self.scheduler.jobs_fed_by(id).iter();
        self.failed.extend(fed.map(|job| (*job, self.slots[job].job.started_at)));
        self.failures.push(Failure { job: id, build, error });
        self.remove(id);
    }

    fn reconcile(&mut self, catalog: &Catalog, now: Instant) {
        let is_wanted = |id, build| {
            catalog
                .job(id)
                .is_some_and(|job| job.started_at == build && catalog.follows_inputs(job))
        };
        let gone = self.slots.iter().filter(|(id, slot)| !is_wanted(**id, slot.job.started_at));
        gone.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().for_each(|id| self.remove(id));
        self.failed.retain(|id, build| is_wanted(*id, *build));
        self.logs.retain(|relation| catalog.relation(relation).is_some());

        for job in catalog.jobs().filter(|job| catalog.follows_inputs(job)) {
            if self.slots.contains_key(&job.id) {
                self.update(job, catalog, now).unwrap_or_else(|error| self.fail(job.id, error));
            } else if !self.failed.contains_key(&job.id)
                && let Err(error) = self.add(job, catalog, now)
            {
                self.failed.insert(job.id, job.started_at);
                self.failures.push(Failure { job: job.id, build: job.started_at, error });
            }
        }
        let unclaimed = self.found.take().into_iter().flatten();
        let unclaimed = unclaimed.filter(|(id, record)| {
            self.newest(*id).is_none_or(|it| it.scans.is_none() || it.build != record.build)
        });
        let unclaimed: Vec<_> = unclaimed.map(|(id, record)| (id, record.relations)).collect();
        self.garbage.extend(unclaimed);
        if !self.garbage.is_empty() {
            self.scheduler.checkpoint_by(now);
        }
    }

    fn add(&mut self, job: &Arc<Job>, catalog: &Catalog, now: Instant) -> Result<()> {
        let inputs: Vec<_> =
            catalog.upstreams_of(job.id).collect::<BTreeSet<_>>().into_iter().collect();
        let is_running = |view: &RelationId| {
            self.slots.get(view).is_some_and(|slot| slot.job.state == JobState::Created)
        };
        if let Some(view) = inputs.iter().find(|it| catalog.job(**it).is_some() && !is_running(it))
        {
            let name = self.name_of(*view);
            bail!(ObjectNotInPrerequisiteState, "materialized view \"{name}\" is not being kept");
        }
        let (routes, is_creating) = (Routes::default().rebuilt(catalog, job)?, job.is_unfinished());
        let record = self.found.as_ref().and_then(|found| found.get(&job.id));
        let record = match record.filter(|record| record.build == job.started_at).cloned() {
            Some(record) => self.check_checkpoint(&record, job, &inputs).map(|()| Some(record))?,
            None if is_creating => None,
            None => bail!(DataCorrupted, "its state is missing from the view store"),
        };
        let mut version = Version::unstarted(job.started_at);
        if let Some(record) = &record {
            version = Version::load((job.id, job.started_at), &routes, &self.stored, is_creating)?;
            version.find_error(job.id, inputs.iter().filter_map(|input| self.newest(*input)))?;
            if record.has_log {
                self.logs.load(job.id, &self.stored.log_sizes(job.id)?, Default::default());
            }
        }
        let kind = match catalog.relation(job.id).and_then(|relation| relation.as_index()) {
            None => JobKind::View,
            Some(_) if catalog.indexed_table(job.id).is_some() => JobKind::IndexOnTable,
            Some(_) => JobKind::IndexOnView,
        };
        let slot = JobSlot {
            job: job.clone(),
            touched: TouchedKeys::of(&routes, catalog),
            routes: Arc::new(routes),
            relations: catalog.relations_of(job.id),
            inputs: inputs.clone(),
            kind,
            pacer: Pacer::new(job.options.rate_limit, now),
            cache: Default::default(),
            control: None,
            standings: version.scans.clone(),
            unreported_since: record.is_none().then_some(now),
            refusal: None,
            is_replaying: record.is_some(),
        };
        self.slots.insert(job.id, slot);
        self.scheduler.add_job(job.id, inputs, Arc::new(version), record.map(|it| it.frontier));
        self.apply_options(job);
        Ok(())
    }

    /// Fails unless the job can resume from this checkpoint, given what the table store now holds.
    fn check_checkpoint(&self, record: &JobRecord, job: &Job, inputs: &[RelationId]) -> Result<()> {
        let tables = self.scheduler.snapshot();
        if record.frontier >= tables.epoch {
            bail!(DataCorrupted, "its state is newer than the tables");
        }
        if !record.is_filled && job.state == JobState::Created {
            bail!(DataCorrupted, "its state is from before the end of its backfill");
        }
        for input in inputs {
            if tables.store.record(*input)?.is_some_and(|Trimmed(epoch)| epoch > record.frontier) {
                bail!(DataCorrupted, "the changes since its last checkpoint are no longer logged");
            }
        }
        Ok(())
    }

    fn update(&mut self, job: &Arc<Job>, catalog: &Catalog, now: Instant) -> Result<()> {
        let slot = self.slots.get_mut(&job.id).expect("the caller has found the job");
        let is_rescaled = !slot.routes.has_mappings_of(catalog);
        if Arc::ptr_eq(&slot.job, job) && !is_rescaled {
            return Ok(());
        }
        let is_throttled =
            job.is_unfinished() && slot.job.options.rate_limit != job.options.rate_limit;
        slot.routes = Arc::new(slot.routes.rebuilt(catalog, job)?);
        slot.pacer.set_rate_limit(job.options.rate_limit, now);
        slot.job = job.clone();
        if is_rescaled || is_throttled {
            self.abandon_step(job.id);
        }
        self.apply_options(job);
        Ok(())
    }

    fn apply_options(&mut self, job: &Job) {
        let is_finished = job.state == JobState::Created;
        if is_finished {
            self.scheduler.make_readable(job.id);
        }
        self.bounded.remove(&job.id);
        self.bounded.extend(job.options.max_lag.filter(|_| is_finished).map(|_| job.id));
        self.schedule_chunk(job.id);
    }

    fn remove(&mut self, id: RelationId) {
        for id in self.scheduler.jobs_fed_by(id).to_vec() {
            let name = self.name_of(id);
            let error = sql_error!(
                ObjectNotInPrerequisiteState,
                "materialized view \"{name}\" is being rebuilt"
            );
            self.end_feeds_of_view(id, &error.with_hint("Subscribe again once it is ready."));
            self.abandon_step(id);
        }
        for id in self.scheduler.remove_job(id) {
            self.garbage.extend(self.slots.remove(&id).map(|slot| (id, slot.relations)));
            self.logs.retain(|relation| relation != id);
            self.hot_states.take(id);
            self.alarms.remove(&id);
            self.bounded.remove(&id);
        }
        self.scheduler.checkpoint_by(Instant::now());
    }

    /// Reads the change logs from the store to learn which jobs are behind. After start-up or an
    /// outage, the store holds epochs for which there was no news.
    fn find_unknown_changes(&mut self, snapshot: &Snapshot, now: Instant) {
        for table in snapshot.catalog.relations().filter(|it| it.as_table().is_some()) {
            // If this record cannot be read, the next trim merely starts from the first epoch.
            let trimmed = snapshot.store.record(table.id).ok().flatten().unwrap_or_default();
            // A log that cannot be read now is read again by its followers' next steps.
            let spans = snapshot.store.log_sizes(table.id);
            let spans = spans.unwrap_or_else(|_| vec![(snapshot.epoch, 0)]);
            self.logs.load(table.id, &spans, trimmed);
            if let Some((last, _)) = spans.last() {
                self.scheduler.note_unknown_changes(table.id, *last, now);
                self.scheduler.checkpoint_by(now + TRIM_DELAY);
            }
        }
        let jobs: Vec<_> = self.slots.keys().copied().collect();
        for id in &jobs {
            let Some((version, frontier)) = self.scheduler.version(*id) else { continue };
            // A job that reads the clock is behind in any case, because time has passed.
            let last = if version.alarms.is_empty() { frontier } else { snapshot.epoch };
            self.scheduler.note_unknown_changes(*id, last, now);
        }
        for (id, slot) in &mut self.slots {
            slot.is_replaying &= self.scheduler.valid_through(*id) < Some(snapshot.epoch);
        }
    }
}
