//! Taking from the store, before anything else reads it, what another release's jobs left there.
//!
//! Their fragments, mappings and internal tables may no longer deserialize, so of those only the
//! key and the job's id are read. One write removes them all and leaves the jobs unplanned.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::records::decode_entry;
use super::{Batch, Direction, Store, StoreSnapshot, catalog_write, damaged, keys};
use crate::catalog::{Catalog, CatalogChange, Entry, EntryId};
use crate::error::Result;
use crate::plan::RelationId;

/// All that lasts of the JSON of a disposable entry.
#[derive(Deserialize)]
enum Part {
    Fragment { job: RelationId },
    Relation { kind: PartKind },
}

#[derive(Deserialize)]
enum PartKind {
    Internal { job: RelationId },
}

impl Store {
    pub fn discard_outdated_jobs(&self) -> Result<()> {
        let snapshot = self.snapshot();
        if !has_outdated_job(&snapshot)? {
            return Ok(());
        }
        let (catalog, parts) = lasting_catalog(&snapshot)?;
        let outdated = catalog.jobs_to_replan();
        let (mut batch, mut changes) = (Batch::default(), Vec::new());
        for (part, _) in parts.into_iter().filter(|(_, job)| outdated.contains(job)) {
            changes.push(CatalogChange::Delete(part));
            match part {
                EntryId::Fragment(id) => changes.push(CatalogChange::Delete(EntryId::Mapping(id))),
                EntryId::Relation(id) => batch.clear_range(keys::footprint(id)),
                _ => {}
            }
        }
        for job in catalog.jobs().filter(|job| outdated.contains(&job.id)) {
            changes.extend(catalog.unplanned(job));
            if !catalog.keeps_rows(job) {
                batch.clear_range(keys::footprint(job.id));
            }
        }
        let writes = changes.iter().map(catalog_write).collect::<Result<Vec<_>>>()?;
        batch.extend(&writes);
        self.write(batch)?;
        self.sync()?;
        fail::fail_point!("upgrade-discarded");
        Ok(())
    }
}

fn has_outdated_job(snapshot: &StoreSnapshot) -> Result<bool> {
    let mut cursor = snapshot.cursor(&keys::job_entries(), Direction::Forward);
    while let Some((_, value)) = cursor.next()? {
        if matches!(decode_entry(value)?, Entry::Job(job) if job.is_outdated()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The catalog without what is disposable, and the job of each fragment and internal table.
fn lasting_catalog(snapshot: &StoreSnapshot) -> Result<(Catalog, BTreeMap<EntryId, RelationId>)> {
    let (mut catalog, mut parts) = (Catalog::default(), BTreeMap::new());
    let mut cursor = snapshot.cursor(&keys::catalog_range(), Direction::Forward);
    while let Some((key, value)) = cursor.next()? {
        match (keys::entry_id(key).ok_or_else(|| damaged("catalog key"))?, part_of(value)) {
            (id, Some(job)) => drop(parts.insert(id, job)),
            (EntryId::Mapping(_), None) => {}
            (_, None) => catalog.apply(&CatalogChange::Put(decode_entry(value)?)),
        }
    }
    Ok((catalog, parts))
}

fn part_of(entry: &[u8]) -> Option<RelationId> {
    let (Part::Fragment { job } | Part::Relation { kind: PartKind::Internal { job } }) =
        serde_json::from_slice(entry).ok()?;
    Some(job)
}
