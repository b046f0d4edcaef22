//! What the commit loop is asked, and what it tells the meta coprocessor.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Delta, Feed, Snapshot};
use crate::catalog::{ActorId, Catalog, CatalogChange, Relation};
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::storage::{Counter, RowWrite, ScanTally};

/// A transaction's writes, already validated. Its locks keep other commits off the same keys.
///
/// Only table rows are here. Views and indexes follow from them in the epoch, so a transaction
/// need not know of one that was created after it began.
#[derive(Default)]
pub struct Commit {
    pub tables: Vec<TableWrites>,
    /// Read when the epoch is written, so that a late commit cannot store an old value.
    pub counters: Vec<(RelationId, Arc<Mutex<Counter>>)>,
    /// Of the snapshots against which it was validated.
    pub generation: Option<u64>,
}

pub struct TableWrites {
    pub table: RelationId,
    /// Applied first, so no row then has an old value.
    pub truncate: bool,
    pub rows: TableRows,
    /// How many writes came to these rows.
    pub made: u64,
}

/// Each key once.
pub enum TableRows {
    Held(Vec<RowWrite>),
    Spilled(RowStream),
}

pub type RowStream = Box<dyn Iterator<Item = Result<RowWrite>> + Send>;

impl TableRows {
    pub fn streamed(self) -> RowStream {
        match self {
            Self::Held(rows) => Box::new(rows.into_iter().map(Ok)),
            Self::Spilled(rows) => rows,
        }
    }
}

/// A new version of the catalog. Deleting a relation deletes its data.
pub struct Command {
    pub catalog: Arc<Catalog>,
    /// What leads from the previous version to `catalog`.
    pub changes: Vec<CatalogChange>,
    /// Jobs whose backfill begins with this epoch.
    pub starts: Vec<RelationId>,
    pub writes: Commit,
    /// If one of these views would raise an error afterwards, the command fails with it.
    pub must_be_readable: Vec<RelationId>,
    /// Called once the epoch is written, and before any session can see it.
    pub announce: Box<dyn FnOnce() + Send>,
}

/// Sent after the epoch is durable, so what it says is never taken back.
pub enum Event {
    Advanced(Report),
    /// The job is no longer maintained, and its view holds this error for good.
    Failed(RelationId, Error),
}

/// Where a backfill stands after an epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub epoch: u64,
    pub job: RelationId,
    pub tally: ScanTally,
    /// The actors that read their last row in this epoch.
    pub finished: Vec<ActorId>,
}

pub(super) enum Request {
    Commit(Commit, Reply),
    Command(Command, Reply),
    /// The jobs that may scan. The others that are creating only keep up with changes.
    Admit(Vec<RelationId>),
    /// Forget all that is in memory, and read the store. The catalog gets this version.
    Reload(u64, oneshot::Sender<Result<Arc<Catalog>>>),
    Subscribe(Arc<Relation>, Weak<Feed>),
    /// The loop has something due that it did not know of when it went to sleep.
    Wake,
    Stop,
}

pub(super) enum Reply {
    Session(std::sync::mpsc::SyncSender<Result<()>>),
    Meta(oneshot::Sender<Result<Arc<Snapshot>>>),
    Subscriber(Weak<Feed>, Result<Delta>),
}

impl Reply {
    /// Whoever asked may have gone, which changes nothing.
    pub fn send(self, result: Result<&Arc<Snapshot>, &Error>) {
        let result = result.map_err(Error::clone);
        match self {
            Self::Session(sender) => drop(sender.send(result.map(drop))),
            Self::Meta(sender) => drop(sender.send(result.cloned())),
            Self::Subscriber(feed, news) => {
                if let Some(feed) = feed.upgrade() {
                    feed.push(result.map_err(Error::beyond_doubt).and(news));
                }
            }
        }
    }
}
