//! What the commit loop is asked, and how it replies.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::{Part, Prepared};
use crate::catalog::{Catalog, CatalogChange};
use crate::error::{Error, Result};
use crate::format::{Epoch, KeyRange};
use crate::plan::RelationId;
use crate::sync::{Condvar, Mutex};

/// A new version of the catalog. Deleting a relation deletes its data.
pub struct Command {
    pub catalog: Arc<Catalog>,
    /// What leads from the previous version to `catalog`.
    pub changes: Vec<CatalogChange>,
    pub writes: Option<Arc<Prepared>>,
    /// Called once the epoch is written, and before any session can see it.
    pub announce: Box<dyn FnOnce() + Send>,
}

/// The start of a table's change log, which no follower needs any more.
pub struct Trim {
    pub table: RelationId,
    pub through: Epoch,
    pub ranges: Vec<KeyRange>,
    /// Whether so much has been trimmed that a compaction should free the space now.
    pub reclaims: bool,
}

#[must_use]
pub enum Verdict {
    /// It is durable and published, in this epoch.
    Landed(Epoch),
    /// It was prepared for an older snapshot, and nothing of it has been written.
    Outdated,
}

/// What gets an epoch to itself.
pub(super) enum Request {
    Commit(Arc<Prepared>, Reply),
    Command(Command, Reply),
    /// Entries of an index that is being created, as of an epoch.
    Chunk {
        index: RelationId,
        entries: Part,
        read_at: Epoch,
        reply: Reply,
    },
    /// A subscriber of a table has come, or has gone if there is no one to reply to.
    Follow(RelationId, Option<Reply>),
    Tick(Vec<RelationId>),
    Trim(Vec<Trim>, Reply),
    /// Forget all that is in memory, and read the store. The catalog gets this version.
    Reload(u64, oneshot::Sender<Result<Arc<Catalog>>>),
    Stop,
}

pub(super) enum Reply {
    Thread(ThreadReply),
    Task(oneshot::Sender<Result<Verdict>>),
}

/// Dropping it unanswered tells the thread that the server is shutting down.
pub(super) struct ThreadReply(Option<Arc<Answer>>);

/// A channel would spin before it sleeps, although a sync always takes longer than that.
#[derive(Default)]
pub(super) struct Answer {
    verdict: Mutex<Option<Result<Verdict>>>,
    given: Condvar,
}

impl Reply {
    /// Whoever asked may have gone, which changes nothing.
    pub fn send(self, result: Result<Verdict>) {
        match self {
            Self::Thread(mut reply) => drop(reply.0.take().map(|answer| answer.give(result))),
            Self::Task(sender) => drop(sender.send(result)),
        }
    }
}

impl Answer {
    /// Blocks until the reply that `request` is given has been sent or dropped.
    pub fn ask(request: impl FnOnce(Reply)) -> Result<Verdict> {
        let answer = Arc::<Self>::default();
        request(Reply::Thread(ThreadReply(Some(answer.clone()))));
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
