//! The requests that the commit loop serves, and its replies.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::{CommitPart, PreparedCommit};
use crate::catalog::{Catalog, CatalogChange};
use crate::error::{Error, Result};
use crate::format::{Epoch, KeyRange};
use crate::plan::RelationId;
use crate::sync::{Condvar, Mutex};

/// A new version of the catalog. Deleting a relation deletes its data.
pub struct CatalogCommand {
    pub catalog: Arc<Catalog>,
    /// The changes that turn the previous version into `catalog`.
    pub changes: Vec<CatalogChange>,
    pub writes: Option<Arc<PreparedCommit>>,
    /// The loop calls this once the epoch is written, and before any session can see it.
    pub announce: Box<dyn FnOnce() + Send>,
}

/// A request to delete the oldest part of a table's change log, which no follower needs any more.
pub struct Trim {
    pub table: RelationId,
    pub through: Epoch,
    pub ranges: Vec<KeyRange>,
    /// Whether so much has been trimmed that a compaction should free the space now.
    pub reclaims: bool,
}

#[must_use]
pub enum Verdict {
    /// The request was written in this epoch, which is durable and published.
    Landed(Epoch),
    /// The request was prepared for an older snapshot, and nothing was written. The caller prepares
    /// it again.
    Outdated,
}

/// A request that the loop serves by itself, unlike the small commits that share an epoch.
pub(super) enum CommitRequest {
    Commit(Arc<PreparedCommit>, CommitReply),
    Command(CatalogCommand, CommitReply),
    /// A chunk of an index's backfill, computed from the table as of `read_at`.
    Chunk {
        index: RelationId,
        entries: CommitPart,
        read_at: Epoch,
        reply: CommitReply,
    },
    /// With a reply, this adds a subscriber to a table. Without one, it removes a subscriber.
    Follow(RelationId, Option<CommitReply>),
    Tick(Vec<RelationId>),
    Trim(Vec<Trim>, CommitReply),
    /// Discards the loop's state and reads it from the store. The catalog gets this version number.
    Reload(u64, oneshot::Sender<Result<Arc<Catalog>>>),
    Stop,
}

pub(super) enum CommitReply {
    Thread(ThreadReply),
    Task(oneshot::Sender<Result<Verdict>>),
}

/// A reply to a blocked thread. Dropping it unanswered tells the thread that the server is shutting
/// down.
pub(super) struct ThreadReply(Option<Arc<Answer>>);

/// The slot in which a blocked thread receives its verdict. A channel would spin before it sleeps,
/// which is wasted because an fsync always takes longer.
#[derive(Default)]
pub(super) struct Answer {
    verdict: Mutex<Option<Result<Verdict>>>,
    given: Condvar,
}

impl CommitReply {
    /// Sends the result. It is no error if the requester has stopped waiting.
    pub fn send(self, result: Result<Verdict>) {
        match self {
            Self::Thread(mut reply) => drop(reply.0.take().map(|answer| answer.give(result))),
            Self::Task(sender) => drop(sender.send(result)),
        }
    }
}

impl Answer {
    /// Passes a new reply to `request`, and blocks until that reply has been sent or dropped.
    pub fn ask(request: impl FnOnce(CommitReply)) -> Result<Verdict> {
        let answer = Arc::<Self>::default();
        request(CommitReply::Thread(ThreadReply(Some(answer.clone()))));
        let mut verdict = answer.verdict.lock();
        loop {
            match verdict.take() {
                Some(verdict) => return verdict,
                None => answer.given.wait(&mut verdict),
            }
        }
    }

    fn give(&self, verdict: Result<Verdict>) {
        *self.verdict.lock() = Some(verdict);
        self.given.notify_one();
    }
}

impl Drop for ThreadReply {
    fn drop(&mut self) {
        if let Some(answer) = self.0.take() {
            answer.give(Err(Error::shutting_down()));
        }
    }
}
