//! How a source is doing, for the system tables, the monitor and WAIT FOR SOURCE.

use std::sync::Arc;
use std::time::Duration;

use super::handle::Handle;
use super::options::{PUBLICATION, SLOT};
use crate::catalog::{Catalog, OptionValue, Source, SourceState};
use crate::error::Error;
use crate::remote::Lsn;
use crate::types::Timestamp;

/// What only the running source knows.
#[derive(Default)]
pub(super) struct LiveStatus {
    pub is_streaming: bool,
    /// Every transaction before this is in the tables. It may be ahead of the stored position.
    pub position: Lsn,
    /// The commit time of the transaction that is being applied or was applied last, or the time at
    /// which nothing was left to apply.
    pub current_as_of: Option<Timestamp>,
    pub is_caught_up: bool,
    pub changes: u64,
    pub retained_wal_bytes: Option<u64>,
    /// Why the last pipeline ended, until the next one is streaming.
    pub error: Option<Error>,
    pub wal_warning: Option<String>,
    /// How many copies are waiting for upstream transactions to end.
    pub blocked_copies: usize,
    pub answer: Answer,
}

/// The last request of WAIT FOR SOURCE that a poll has served, and where the upstream was then.
#[derive(Clone, Copy, Default)]
pub(super) struct Answer {
    pub request: u64,
    pub position: Lsn,
}

pub struct SourceStatus {
    pub source: Arc<Source>,
    pub state: &'static str,
    pub slot: String,
    pub publication: String,
    pub position: Lsn,
    pub lag: Option<Duration>,
    pub changes: u64,
    pub retained_wal_bytes: Option<u64>,
    /// The source's own error, or else that of a stopped table.
    pub error: Option<Error>,
    pub warning: Option<String>,
    pub tables: usize,
    pub stopped_tables: usize,
}

impl Handle {
    pub fn report(&self, source: &Arc<Source>, catalog: &Catalog) -> SourceStatus {
        let stored = self.stored_position().unwrap_or_default();
        let live = self.status.lock();
        let (state, error) = match &source.state {
            SourceState::Provisional { .. } => ("creating", live.error.clone()),
            SourceState::Stopped(stop) => ("stopped", Some(stop.error.clone())),
            SourceState::Paused => ("paused", None),
            SourceState::Running if self.is_restored(source) => ("paused", None),
            SourceState::Running if live.is_streaming => ("streaming", None),
            SourceState::Running if live.error.is_some() => ("reconnecting", live.error.clone()),
            SourceState::Running => ("connecting", None),
        };
        let lag = live.current_as_of.map(|time| match live.is_streaming && live.is_caught_up {
            true => Duration::ZERO,
            false => Duration::from_micros(
                Timestamp::now().0.saturating_sub(time.0).max(0).cast_unsigned(),
            ),
        });
        let stops = || catalog.tables_of(source.id).filter_map(|(_, origin)| origin.stop());
        let text = |option: &str| match source.options.get(option) {
            Some(OptionValue::Text(text)) => text.clone(),
            _ => String::new(),
        };
        let blocked = "a copy is waiting for upstream transactions that have written its table";
        SourceStatus {
            source: source.clone(),
            state,
            slot: text(SLOT),
            publication: text(PUBLICATION),
            position: stored,
            lag,
            changes: live.changes,
            retained_wal_bytes: live.retained_wal_bytes,
            error: error.or_else(|| Some(stops().next()?.error.clone())),
            warning: live
                .wal_warning
                .clone()
                .or_else(|| (live.blocked_copies > 0).then(|| blocked.into())),
            tables: catalog.tables_of(source.id).count(),
            stopped_tables: stops().count(),
        }
    }
}
