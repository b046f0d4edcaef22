//! Upgrades a data folder that an earlier release wrote. Start-up does this before anything else
//! reads the folder.
//!
//! - A job that an earlier release planned may be outdated. The catalog entries of its fragments,
//!   mappings and internal tables may no longer deserialize, so only their keys and job ids are
//!   read. One write removes them all, and leaves the job to be planned again.
//! - Format 1 had one store for everything. That store is cloned to make the view store, and each
//!   copy then deletes the ranges that belong to the other.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Batch, Direction, JobRecord, Store, StoreSnapshot};
use crate::catalog::{CORRECTION_COUNT, Catalog, CatalogChange, Entry, EntryId, JobState};
use crate::error::Result;
use crate::format::{Epoch, KeyRange, Write, catalog_write, damaged, decode_entry, keys};
use crate::plan::RelationId;

/// The only fields of a fragment's or an internal table's JSON that every release can read.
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
        if !may_have_outdated_job(&snapshot)? {
            return Ok(());
        }
        let (catalog, parts) = lasting_catalog(&snapshot)?;
        let outdated = catalog.jobs_to_replan();
        if outdated.is_empty() {
            return Ok(());
        }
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

/// Says which of the two stores gets each range of a store of format 1.
#[derive(Default)]
pub(super) struct Division {
    pub of_tables: Vec<KeyRange>,
    pub of_views: Vec<KeyRange>,
    /// The first checkpoint records. Each says that its job is current as of epoch 0, where the
    /// change logs begin.
    pub job_records: Vec<Write>,
}

pub(super) fn divide(catalog: &Catalog) -> Result<Division> {
    let (mut division, mut moved) = (Division::default(), BTreeMap::new());
    for job in catalog.jobs() {
        let relations = catalog.relations_of(job.id);
        moved.extend(relations.iter().map(|id| (*id, keys::footprint(*id))));
        if catalog.indexed_table(job.id).is_some() {
            // The entries of a table's index stay in the table store. Only the records about it
            // move.
            moved.entry(job.id).and_modify(|range| range.start = keys::relation_range(job.id).end);
        }
        let record = JobRecord {
            job: job.id,
            build: job.started_at,
            frontier: Epoch::default(),
            relations,
            is_filled: job.state == JobState::Created,
            has_log: false,
        };
        if job.is_running() || job.state == JobState::Failed {
            division.job_records.push(record.write()?);
        }
    }
    let mut rest = keys::everything();
    for range in moved.into_values() {
        let start = std::mem::replace(&mut rest.start, range.end.clone());
        division.of_tables.push(KeyRange { start, end: range.start.clone() });
        division.of_views.push(range);
    }
    division.of_tables.push(rest);
    Ok(division)
}

fn may_have_outdated_job(snapshot: &StoreSnapshot) -> Result<bool> {
    let mut cursor = snapshot.cursor(&keys::job_entries(), Direction::Forward);
    while let Some((_, value)) = cursor.next()? {
        if matches!(decode_entry(value)?, Entry::Job(job) if job.is_outdated() || job.corrections < CORRECTION_COUNT)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Loads the catalog without its fragments, mappings and internal tables. It also returns the job
/// to which each fragment and internal table belongs.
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
