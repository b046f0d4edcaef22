//! What a commit must write beside a table's rows.

use std::sync::Arc;

use foldhash::HashMap;

use crate::catalog::{Catalog, JobState};
use crate::error::Result;
use crate::plan::RelationId;
use crate::stream::IndexEncoder;

#[derive(Clone, Default)]
pub(super) struct Duty {
    /// The table has followers, so its changes are logged.
    pub is_logged: bool,
    pub indexes: Vec<Arc<IndexEncoder>>,
}

/// Derived from the catalog and the subscriptions.
#[derive(Default)]
pub(super) struct Duties {
    by_table: HashMap<RelationId, Duty>,
    none: Duty,
}

impl Duties {
    /// Reuses the encoders of `self`.
    pub fn rebuilt(
        &self,
        catalog: &Catalog,
        subscribed: impl Iterator<Item = RelationId>,
    ) -> Result<Self> {
        let mut by_table = HashMap::<_, Duty>::default();
        subscribed.for_each(|table| by_table.entry(table).or_default().is_logged = true);
        for job in catalog.jobs().filter(|job| job.is_running()) {
            if catalog.follows_inputs(job) {
                let inputs = catalog.upstreams_of(job.id);
                inputs.for_each(|input| by_table.entry(input).or_default().is_logged = true);
            }
            if let Some(table) = catalog.indexed_table(job.id) {
                let known = self.of(table).indexes.iter().find(|known| known.index == job.id);
                let encoder = match known.filter(|_| job.state == JobState::Created) {
                    Some(encoder) => encoder.clone(),
                    None => Arc::new(IndexEncoder::new(job.id, catalog)?),
                };
                by_table.entry(table).or_default().indexes.push(encoder);
            }
        }
        Ok(Self { by_table, none: Duty::default() })
    }

    pub fn of(&self, table: RelationId) -> &Duty {
        self.by_table.get(&table).unwrap_or(&self.none)
    }
}
