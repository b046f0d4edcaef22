//! A table's *duty* is what a commit must write besides its rows: a change log entry and index
//! entries.

use std::sync::Arc;

use foldhash::HashMap;

use super::LoggedColumns;
use crate::catalog::{Catalog, JobState};
use crate::error::Result;
use crate::plan::RelationId;
use crate::plan::fragment::Head;
use crate::stream::IndexEncoder;

#[derive(Clone, Default)]
pub(super) struct Duty {
    /// The columns to log, or None if the table has no followers.
    pub logged: Option<LoggedColumns>,
    pub indexes: Vec<Arc<IndexEncoder>>,
}

/// The duties of all tables, which are derived from the catalog and the subscriptions.
#[derive(Default)]
pub(super) struct Duties {
    by_table: HashMap<RelationId, Duty>,
    none: Duty,
}

impl Duties {
    /// Derives the duties again, and reuses the encoders that `self` has for finished indexes.
    pub fn rebuilt(
        &self,
        catalog: &Catalog,
        subscribed: impl Iterator<Item = RelationId>,
    ) -> Result<Self> {
        let mut by_table = HashMap::<_, Duty>::default();
        subscribed
            .for_each(|table| by_table.entry(table).or_default().logged = Some(LoggedColumns::ALL));
        for job in catalog.jobs().filter(|job| job.is_running()) {
            if catalog.follows_inputs(job) {
                for fragment in catalog.fragments_of(job.id) {
                    let Head::Scan(scan) = &fragment.plan.head else { continue };
                    let logged =
                        by_table.entry(scan.relation).or_default().logged.get_or_insert_default();
                    scan.columns.iter().for_each(|(column, _)| logged.add(*column));
                }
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
