//! The task that watches the upstream's catalog and slot while a source streams.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::describe::{Descriptions, describe};
use super::handle::Handle;
use super::options::Config;
use super::publication;
use super::slot::Slot;
use super::status::Answer;
use crate::catalog::Relation;
use crate::error::{Error, Result, SqlState};
use crate::remote::Connection;

pub const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct Poll {
    /// The tables that were asked about, as they were in the catalog then.
    pub tables: Vec<Arc<Relation>>,
    pub descriptions: Descriptions,
    pub(super) answer: Option<Answer>,
}

pub struct Poller {
    polls: mpsc::Receiver<Result<Poll>>,
    _task: AbortOnDropHandle<()>,
}

impl Poller {
    pub fn start(connection: Connection, handle: Arc<Handle>, config: Config) -> Self {
        let (sender, polls) = mpsc::channel(1);
        let task = tokio::spawn(async move {
            let Err(error) = run(connection, &handle, &config, &sender).await;
            sender.send(Err(error)).await.ok();
        });
        Self { polls, _task: AbortOnDropHandle::new(task) }
    }

    pub async fn next(&mut self) -> Result<Poll> {
        self.polls.recv().await.ok_or_else(|| Error::internal("the poller has ended"))?
    }
}

/// Returns the source's tables that are not stopped, and their upstream OIDs.
pub fn live_tables(handle: &Handle) -> (Vec<Arc<Relation>>, Vec<u32>) {
    let catalog = handle.services.catalog();
    let live = catalog.tables_of(handle.id).filter(|(_, origin)| origin.stop().is_none());
    live.map(|(table, origin)| (table.clone(), origin.shape.oid)).unzip()
}

async fn run(
    mut connection: Connection,
    handle: &Handle,
    config: &Config,
    polls: &mpsc::Sender<Result<Poll>>,
) -> Result<Infallible> {
    let mut wanted = handle.polls_wanted.subscribe();
    loop {
        Slot::note(Slot::find(&mut connection, config).await?.as_ref(), config, handle);
        publication::tidy_when_free(&mut connection, config, handle).await;
        if *wanted.borrow_and_update() <= handle.status.lock().answer.request {
            tokio::time::timeout(POLL_INTERVAL, wanted.changed()).await.ok();
        }
        let request = *wanted.borrow_and_update();
        let is_wanted = request > handle.status.lock().answer.request;
        let answer = if is_wanted {
            Some(Answer { request, position: connection.barrier().await? })
        } else {
            None
        };
        let (tables, oids) = live_tables(handle);
        match describe(&mut connection, config, handle, &oids).await {
            Ok(descriptions) => drop(polls.send(Ok(Poll { tables, descriptions, answer })).await),
            // A table is locked by DDL that is still running.
            Err(error) if error.state == SqlState::LockNotAvailable => {}
            Err(error) => return Err(error),
        }
        // The pipeline takes this poll before the next is made.
        polls.reserve().await.ok();
    }
}
