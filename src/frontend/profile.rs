//! A running job's fragments, with what each has done and what it keeps.

use serde::Serialize;

use super::services::Frontend;
use crate::catalog::Fragment;
use crate::error::Result;
use crate::plan::RelationId;
use crate::plan::fragment::{FragmentText, Output};
use crate::system::Sizes;

#[derive(Serialize)]
pub struct FragmentProfile {
    pub id: u32,
    #[serde(flatten)]
    pub text: FragmentText,
    /// The time over which the figures have been counted.
    pub period_seconds: f64,
    pub turns: u64,
    pub busy_seconds: f64,
    /// The changes that reached the fragment's first operator, or `None` if that is a scan.
    pub received: Option<u64>,
    /// `produced` counts the changes that left the first operator, and `sent` those that left the
    /// last.
    pub produced: u64,
    pub sent: u64,
    /// Internal tables, by name, with their bytes.
    pub state: Vec<(String, u64)>,
}

impl Frontend {
    /// Returns a job's fragments, upstream first.
    pub(super) fn profile(&self, job: RelationId, sizes: &Sizes) -> Result<Vec<FragmentProfile>> {
        let catalog = sizes.catalog;
        let name_of = |id| catalog.relation(id).map(|it| it.name.clone()).unwrap_or_default();
        let fragments =
            catalog.fragments_of(job).map(|it| (it, self.maintainer.meter_of(job, it.id)));
        let fragments: Vec<_> = fragments.collect();
        let received = |receiver: &Fragment| {
            let is_inbound = |output: &&Output| matches!(output, Output::Exchange { to, .. } if *to == receiver.number as usize);
            let counts = fragments.iter().map(|(sender, reading)| {
                reading.sent * sender.plan.outputs.iter().filter(is_inbound).count() as u64
            });
            counts.sum()
        };
        let mut profiles = Vec::new();
        for (fragment, reading) in &fragments {
            let tables = fragment.tables.iter().filter_map(|table| catalog.relation(*table));
            let state = tables.map(|table| Ok((table.name.clone(), sizes.own_bytes(table)?)));
            profiles.push(FragmentProfile {
                id: fragment.id.0,
                text: fragment.plan.describe(fragment.distribution, &name_of),
                period_seconds: reading.period.as_secs_f64(),
                turns: reading.turns,
                busy_seconds: reading.busy.as_secs_f64(),
                received: (!fragment.flags.scans).then(|| received(fragment)),
                produced: reading.produced,
                sent: reading.sent,
                state: state.collect::<Result<_>>()?,
            });
        }
        Ok(profiles)
    }
}
