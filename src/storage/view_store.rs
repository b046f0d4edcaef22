//! The view store: a second RocksDB, under `views/`, which holds the rows and the state of jobs.
//!
//! Its data is derived from the table store. So if it is damaged, missing, or belongs to another
//! history of the tables, it is replaced by an empty one and the jobs are rebuilt.
//!
//! Both stores record a *timeline*, a random id for that history. A restored backup begins a new
//! timeline, because its next epochs differ from those of the server that it came from.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Batch, Direction, Store, StoreSnapshot, backup, file_error, folder, options, upgrade};
use crate::error::{Result, SqlState};
use crate::format::{Epoch, Write, from_json, json_write, keys};
use crate::plan::RelationId;
use crate::types::Timestamp;

pub(super) const VIEWS_FOLDER: &str = "views";

/// The record that describes a job's last checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobRecord {
    pub job: RelationId,
    /// When the job was created or last rebuilt. State from an earlier build must not be used.
    pub build: Timestamp,
    pub frontier: Epoch,
    /// The job's own relation and its internal tables.
    pub relations: Vec<RelationId>,
    /// Whether the job's backfill has read all its input.
    pub is_filled: bool,
    /// Whether the job's own change log may have entries.
    pub has_log: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Timeline {
    id: u64,
    /// The timeline of the backup from which this one began.
    parent: Option<u64>,
}

impl JobRecord {
    pub fn write(&self) -> Result<Write> {
        json_write(keys::job_record(self.job), self)
    }

    pub fn deletion(job: RelationId) -> Write {
        (keys::job_record(job), None)
    }
}

impl StoreSnapshot {
    pub fn job_records(&self) -> Result<BTreeMap<RelationId, JobRecord>> {
        let mut records = BTreeMap::new();
        let mut cursor = self.cursor(&keys::job_records(), Direction::Forward);
        while let Some((_, value)) = cursor.next()? {
            let record: JobRecord = from_json(value)?;
            records.insert(record.job, record);
        }
        Ok(records)
    }

    pub fn timeline_id(&self) -> Result<u64> {
        Ok(self.timeline()?.map_or(0, |timeline| timeline.id))
    }

    fn timeline(&self) -> Result<Option<Timeline>> {
        self.read(&keys::timeline(), from_json)
    }
}

impl Timeline {
    fn after(parent: Option<Self>) -> Self {
        Self { id: rand::random(), parent: parent.map(|parent| parent.id) }
    }

    /// Writes this timeline to a store, atomically with `batch`, and syncs the store.
    fn record(self, store: &Store, batch: Batch<'_>) -> Result<()> {
        let write = [json_write(keys::timeline(), &self)?];
        let mut batch: Batch<'_> = batch;
        batch.extend(&write);
        store.write(batch)?;
        store.sync()
    }
}

impl Store {
    /// Opens the view store that belongs to this table store, or makes an empty one.
    pub fn open_view_store(&self) -> Result<Self> {
        let Some(mut timeline) = self.snapshot().timeline()? else { return self.split() };
        let marker = self.folder().join(backup::MARKER_FILE);
        if marker.exists() {
            timeline = Timeline::after(Some(timeline));
            timeline.record(self, Batch::default())?;
        }
        let opened = self.open_views().and_then(|views| {
            let snapshot = views.snapshot();
            snapshot.job_records()?;
            Ok((snapshot.timeline()?, views))
        });
        let views = match opened {
            Ok((Some(stored), views)) if stored == timeline => views,
            Ok((Some(stored), views)) if Some(stored.id) == timeline.parent && marker.exists() => {
                timeline.record(&views, Batch::default()).map(|()| views)?
            }
            Ok((_, views)) => views.reset(self).map(|()| views)?,
            Err(error) if error.state == SqlState::DataCorrupted => {
                tracing::warn!("the view store is discarded: {error}");
                remove_folder(&self.views_folder())?;
                return self.open_view_store();
            }
            Err(error) => return Err(error),
        };
        if marker.exists() {
            fs::remove_file(&marker).map_err(|error| file_error(&marker, &error))?;
        }
        Ok(views)
    }

    /// Replaces this view store by an empty one. Earlier snapshots can still be read.
    pub fn reset(&self, tables: &Self) -> Result<()> {
        self.close();
        remove_folder(self.folder())?;
        create_folder(self.folder())?;
        self.open_again()?;
        let timeline = tables.snapshot().timeline()?;
        timeline.map_or(Ok(()), |timeline| timeline.record(self, Batch::default()))
    }

    /// Makes the view store for a data folder that is new or of format 1. The table store is
    /// changed last, in the write that gives it a timeline, so after a crash all of this simply
    /// runs again.
    fn split(&self) -> Result<Self> {
        let (folder, timeline) = (self.views_folder(), Timeline::after(None));
        let division = upgrade::divide(&self.snapshot().catalog()?)?;
        remove_folder(&folder)?;
        let (mut of_views, mut of_tables) = (Batch::default(), Batch::default());
        if !division.job_records.is_empty() {
            self.link_files(&folder)?;
            division.of_tables.into_iter().for_each(|range| of_views.clear_range(range));
            division.of_views.into_iter().for_each(|range| of_tables.clear_range(range));
            of_views.extend(&division.job_records);
        }
        fail::fail_point!("upgrade-cloned");
        let views = self.open_views()?;
        timeline.record(&views, of_views)?;
        fail::fail_point!("upgrade-divided");
        timeline.record(self, of_tables).map(|()| views)
    }

    fn open_views(&self) -> Result<Self> {
        let folder = self.views_folder();
        create_folder(&folder)?;
        let options = options::for_views(&self.options, self.scratch().memory());
        Self::open_in(&folder, options, self.shared.clone())
    }

    fn views_folder(&self) -> PathBuf {
        self.folder().join(VIEWS_FOLDER)
    }
}

fn create_folder(path: &Path) -> Result<()> {
    let created = fs::create_dir_all(path).and_then(|()| folder::sync_parent(path));
    created.map_err(|error| file_error(path, &error))
}

fn remove_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(file_error(path, &error)),
        _ => Ok(()),
    }
}
