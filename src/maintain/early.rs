//! *Early steps*, which apply an epoch's forecast while the epoch is being written and synced.
//!
//! Only a job that is current and scans nothing but tables steps early. Its changes are then just
//! those of the forecast, and its lookup joins read them on top of the epoch before. The step does
//! not end until the epoch is durable, so readers and checkpoints cannot tell it from any other.

use std::sync::Arc;
use std::time::Instant;

use super::pass::{Engine, PassSetting};
use super::scheduler::Size;
use super::state::{JobKind, MaintainerState};
use super::step::JobStep;
use super::tables::layers_of;
use crate::epoch::Forecast;
use crate::error::Result;
use crate::format::Changes;
use crate::plan::RelationId;

impl MaintainerState {
    pub fn early_step(
        &mut self,
        forecast: &Forecast,
        engine: &Engine,
        now: Instant,
    ) -> Option<JobStep> {
        if forecast.before.epoch != self.scheduler.latest() {
            return None;
        }
        let mut fed = forecast.logged.iter().flat_map(|it| self.scheduler.jobs_fed_by(it.table));
        let job = *fed.find(|job| {
            self.slots[job].kind == JobKind::View && self.scheduler.may_step_early(**job, now)
        })?;
        let blocks = blocks_of(forecast, |table| self.slots[&job].inputs.contains(&table));
        let mut changes = blocks.flat_map(|block| block.records());
        let size = changes.nth(engine.inline_rows).map_or(Size::Small, |_| Size::Large);
        self.scheduler.begin_early_step(job, size, now)
    }
}

/// Turns the setting's tables from those before the forecast's epoch into those after it.
pub(super) fn lay_over_tables(
    forecast: &Forecast,
    setting: &mut PassSetting,
    engine: &Engine,
) -> Result<()> {
    let looked_up = blocks_of(forecast, |table| setting.routes.looks_up(table)).cloned().map(Ok);
    let layers = layers_of(looked_up, &engine.scratch, || setting.control.check())?;
    setting.tables.store = setting.tables.store.under(&layers);
    Ok(())
}

fn blocks_of(
    forecast: &Forecast,
    is_wanted: impl Fn(RelationId) -> bool,
) -> impl Iterator<Item = &Arc<Changes>> {
    let entries = forecast.logged.iter().filter(move |entry| is_wanted(entry.table));
    entries.flat_map(|entry| entry.blocks.iter().flatten())
}
