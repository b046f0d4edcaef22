//! The copies of followed tables, as jobs.
//!
//! Their sources run them, and they are stored within their tables' entries. The coprocessor only
//! lists, throttles and cancels them, and records how they ended.

use std::sync::Arc;
use std::time::Duration;

use super::coprocessor::Coprocessor;
use super::{JobStatus, Progress};
use crate::catalog::{
    CatalogChange, CopyJob, CopyKind, Ending, EntryId, OriginState, Relation, Stop,
};
use crate::error::{Result, sql_error};
use crate::format::SourcePosition;
use crate::plan::RelationId;
use crate::types::{Timestamp, quote_identifier};

impl Coprocessor {
    /// Returns what the copy has committed, and `None` before it has begun.
    fn stored_progress(&self, copy: &CopyJob) -> Option<Progress> {
        let stored = self.committer.snapshot().store.copy_progress(&copy.job).ok()??;
        Some(Progress { rows_done: stored.rows_done, rows_total: stored.rows_total })
    }

    pub(super) fn copy_progress(&self, copy: &CopyJob) -> Progress {
        self.stored_progress(copy)
            .unwrap_or(Progress { rows_done: 0, rows_total: copy.estimated_rows })
    }

    pub(super) fn copy_statuses(&self) -> impl Iterator<Item = JobStatus> {
        let sources = self.catalog.sources();
        let admitted: Vec<_> =
            sources.flat_map(|source| self.catalog.admitted_copies(source.id)).collect();
        self.catalog.copies().map(move |copy| {
            let (job, progress) = (&copy.job, self.copy_progress(copy));
            let state = match job.options.rate_limit {
                Some(0) => "paused",
                _ if admitted.contains(&job.id) => "backfilling",
                _ => "queued",
            };
            let seconds = (Timestamp::now().0 - job.started_at.0) as f64 / 1e6;
            let rate = (state == "backfilling" && seconds > 0.0)
                .then(|| progress.rows_done as f64 / seconds);
            let ahead = progress.rows_total.saturating_sub(progress.rows_done) as f64;
            JobStatus {
                job: Arc::new(job.clone()),
                name: self.name_of(job.id),
                state,
                progress,
                rows_per_second: rate,
                eta: rate.and_then(|rate| Duration::try_from_secs_f64(ahead / rate).ok()),
                ended_at: None,
                error: None,
            }
        })
    }

    /// Returns the changes to the history of jobs that follow from storing this version of a table.
    pub(super) fn copy_history(&self, table: &Relation) -> Vec<CatalogChange> {
        let ending = match table.origin().map(|origin| &origin.state) {
            None => return Vec::new(),
            Some(OriginState::Copying(_)) => {
                return vec![CatalogChange::Delete(EntryId::EndedJob(table.id))];
            }
            Some(OriginState::Following) => Ending::Finished,
            Some(OriginState::Stopped(stop)) => Ending::Failed(stop.error.clone()),
        };
        let ended = self.catalog.copy(table.id);
        ended.map_or_else(Vec::new, |copy| {
            self.history(&copy.job, &ending, self.copy_progress(copy))
        })
    }

    /// Stops the table, unless there was no reason to doubt its rows.
    pub(super) async fn cancel_resync(&mut self, id: RelationId) -> Result<()> {
        let Some((table, copy)) = self.catalog.relation(id).zip(self.catalog.copy(id)) else {
            return Ok(());
        };
        let mut changes = self.history(&copy.job, &Ending::Cancelled, self.copy_progress(copy));
        let hint = format!("Run ALTER TABLE {} RESYNC.", quote_identifier(&table.name));
        let error =
            sql_error!(ObjectNotInPrerequisiteState, "its RESYNC was cancelled").with_hint(hint);
        let mut table = Relation::clone(table);
        if let Some(origin) = table.origin_mut() {
            let stored = self.committer.snapshot().store.record(origin.source.key_space())?;
            let position = stored.map_or(origin.since, |SourcePosition(position)| position);
            origin.state = match copy.kind {
                CopyKind::Requested => OriginState::Following,
                _ => OriginState::Stopped(Stop { error, at: Timestamp::now(), position }),
            };
        }
        changes.push(table.into());
        self.apply(changes).await
    }

    pub(super) async fn throttle_copy(
        &mut self,
        id: RelationId,
        rate_limit: Option<u64>,
    ) -> Result<()> {
        let Some(mut table) = self.catalog.relation(id).map(|table| Relation::clone(table)) else {
            return Ok(());
        };
        if let Some(OriginState::Copying(copy)) = table.origin_mut().map(|origin| &mut origin.state)
        {
            copy.job.options.rate_limit = rate_limit;
        }
        self.apply(vec![table.into()]).await
    }
}
