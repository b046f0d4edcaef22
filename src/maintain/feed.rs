//! A *feed* is a subscriber's place in a change log.
//!
//! A subscriber is only a position in its relation's log, which it reads on its own thread. So one
//! that does not fetch takes no memory, and no commit is too large for it. It starts from a snapshot
//! at that position, so it misses and repeats nothing.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Maintainer;
use super::reading::Read;
use super::registry::TRIM_DELAY;
use super::state::MaintainerState;
use super::waiting::{BRIEF_LAG, Wait};
use crate::catalog::{Catalog, JobState, Relation};
use crate::epoch::{Following, Snapshot};
use crate::error::{Error, Interrupt, Result, WaitEvent, bail, sql_error};
use crate::format::{Changes, Epoch};
use crate::plan::RelationId;
use crate::storage::{LogReader, StoreSnapshot};

/// How long a DROP waits for a subscribed view to apply its last changes.
const LAST_CHANGES_PATIENCE: Duration = Duration::from_millis(500);

/// The subscriber's handle on its feed. Dropping it ends the subscription.
pub struct Feed {
    maintainer: Maintainer,
    id: u64,
    relation: RelationId,
    /// The reader of the change log, and the last epoch that it covers.
    reader: Option<(Peekable<LogReader>, Epoch)>,
    _following: Option<Following>,
}

#[derive(Default)]
pub(super) struct Feeds {
    live: BTreeMap<u64, Follower>,
    ended: BTreeMap<u64, Ended>,
    next_id: u64,
}

struct Follower {
    /// The relation as it was defined when the subscription began.
    relation: Arc<Relation>,
    /// The subscriber has read every entry up to and including this epoch.
    position: Epoch,
}

struct Ended {
    position: Epoch,
    /// A snapshot with the changes that the subscriber may still read before it gets `error`, and
    /// their last epoch.
    rest: Option<(StoreSnapshot, Epoch)>,
    error: Error,
    /// It is set if the feed has ended because its view was replaced.
    replaced: Option<ReplacedView>,
}

/// A view that has been replaced, or whose job has lost its plan to a change of a column's type, as
/// its subscriber knows it once it has read the whole feed.
#[derive(Clone)]
pub struct ReplacedView {
    pub relation: Arc<Relation>,
    pub rows: StoreSnapshot,
}

impl Maintainer {
    /// Returns a feed, the latest epoch, and a snapshot with the relation's rows at that epoch. The
    /// feed has all later changes.
    pub fn subscribe(
        &self,
        relation: Arc<Relation>,
        wait: Wait<'_>,
    ) -> Result<(Feed, Epoch, StoreSnapshot)> {
        let (id, is_table) = (relation.id, relation.as_table().is_some());
        let following = is_table.then(|| self.0.committer.follow(id)).transpose()?;
        let mut state = self.0.lock();
        check_definition(&relation, state.catalog())?;
        let (snapshot, number) = (state.scheduler.snapshot().clone(), state.feeds.next_id);
        state.feeds.next_id += 1;
        state.feeds.live.insert(number, Follower { relation, position: snapshot.epoch });
        state.scheduler.set_subscribed(id, true);
        let (jobs, pin) =
            (if is_table { &[][..] } else { &[id] }, state.scheduler.pin_all(Instant::now()));
        let read = self
            .0
            .wait_until(&mut state, wait, |it| it.try_read(jobs, Some(pin), &Default::default()));
        state.scheduler.release(pin);
        let name = state.name_of(id).to_owned();
        drop(state);
        self.0.ring();

        let feed = Feed {
            maintainer: self.clone(),
            id: number,
            relation: id,
            reader: None,
            _following: following,
        };
        let Read::Ready(_, views) = read? else {
            bail!(ObjectNotInPrerequisiteState, "materialized view \"{name}\" is being rebuilt");
        };
        let Some(view) = views.get(id) else {
            return Ok((feed, snapshot.epoch, snapshot.store.clone()));
        };
        view.error.clone().map_or(Ok((feed, snapshot.epoch, view.store.clone())), Err)
    }

    /// Waits briefly for the subscribed views that are about to be dropped, so that their
    /// subscribers get the commits made so far.
    pub fn feed_last_changes(&self, is_dropped: impl Fn(RelationId) -> bool, wait: Wait<'_>) {
        let mut state = self.0.lock();
        let subscribed = state.feeds.live.values().map(|it| it.relation.id);
        let views: Vec<_> = subscribed.filter(|id| is_dropped(*id)).collect();
        self.0.catch_up_briefly(&mut state, &views, LAST_CHANGES_PATIENCE, wait);
    }
}

impl Feed {
    /// Returns the latest epoch, after waiting for the view to reach it unless the view is far
    /// behind.
    pub fn horizon(&self, wait: Wait<'_>) -> Epoch {
        let shared = &self.maintainer.0;
        let mut state = shared.lock();
        let epoch = state.scheduler.latest();
        shared.catch_up_briefly(&mut state, &[self.relation], BRIEF_LAG, wait);
        epoch
    }

    /// Returns the next epoch that has changes, if one is ready and is no later than `horizon`.
    pub fn next_epoch(&mut self, horizon: Epoch) -> Result<Option<Epoch>> {
        loop {
            if let Some(entry) = self.reader.as_mut().and_then(|(reader, _)| reader.peek()) {
                let epoch = entry.as_ref().map_err(Clone::clone)?.0;
                return Ok((epoch <= horizon).then_some(epoch));
            }
            let maintainer = self.maintainer.clone();
            if !self.refill(&mut maintainer.0.lock()) {
                return Ok(None);
            }
        }
    }

    /// Returns the next block of the epoch that [`Self::next_epoch`] returned, or None at its end.
    pub fn next_block(&mut self, epoch: Epoch) -> Result<Option<Changes>> {
        let is_of_epoch =
            |entry: &Result<(Epoch, _)>| !entry.as_ref().is_ok_and(|it| it.0 != epoch);
        let entry = self.reader.as_mut().and_then(|(reader, _)| reader.next_if(is_of_epoch));
        Ok(entry.transpose()?.map(|(_, block)| block))
    }

    /// Returns the view if it has been replaced, and the subscriber has read all its changes.
    pub fn replaced_view(&self) -> Option<ReplacedView> {
        let state = self.maintainer.0.lock();
        let ended = state.feeds.ended.get(&self.id)?;
        ended.replaced.clone().filter(|_| self.reader.is_none() && ended.rest.is_none())
    }

    /// Blocks until there may be another epoch or a replacement, or fails with the error that ends the feed.
    pub fn wait(&mut self, interrupt: &Interrupt) -> Result<()> {
        let maintainer = self.maintainer.clone();
        let _waiting = interrupt.waiting(WaitEvent::Subscription);
        loop {
            interrupt.check()?;
            let (mut state, deadline) =
                (maintainer.0.lock(), Instant::now() + Interrupt::POLL_INTERVAL);
            loop {
                if self.refill(&mut state) {
                    return Ok(());
                }
                match state.feeds.ended.get(&self.id) {
                    Some(Ended { replaced: Some(_), .. }) => return Ok(()),
                    Some(ended) => return Err(ended.error.clone()),
                    None => {}
                }
                if maintainer.0.progressed.wait_until(&mut state, deadline) {
                    break;
                }
            }
        }
    }

    /// Replaces an exhausted reader by one for the newer entries. Returns false if there are none.
    fn refill(&mut self, state: &mut MaintainerState) -> bool {
        let read_through = self.reader.take().map(|(_, through)| through);
        let (position, rest) = match state.feeds.live.get_mut(&self.id) {
            Some(follower) => {
                follower.position = read_through.unwrap_or(follower.position);
                let position = follower.position;
                let has_more = state.logs.get(self.relation).is_some_and(|it| it.last() > position);
                (position, state.log_of(self.relation).filter(|_| has_more))
            }
            None => {
                let ended =
                    state.feeds.ended.get_mut(&self.id).expect("a feed is live or has ended");
                (read_through.unwrap_or(ended.position), ended.rest.take())
            }
        };
        if read_through.is_some() {
            state.scheduler.checkpoint_by(Instant::now() + TRIM_DELAY);
            self.maintainer.0.announce(state);
        }
        let rest = rest.filter(|(_, through)| position < *through);
        self.reader =
            rest.map(|(log, last)| (log.read_log(self.relation, position, last).peekable(), last));
        self.reader.is_some()
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let mut state = self.maintainer.0.state.lock();
        state.end_feeds(|id, _| (id == self.id).then(|| (None, Error::shutting_down())));
        state.feeds.ended.remove(&self.id);
        self.maintainer.0.announce(&mut state);
    }
}

impl Feeds {
    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    pub fn follow(&self, relation: RelationId) -> bool {
        self.slowest(relation).is_some()
    }

    /// Returns the position of the relation's slowest subscriber, if it has any.
    pub fn slowest(&self, relation: RelationId) -> Option<Epoch> {
        self.live.values().filter(|it| it.relation.id == relation).map(|it| it.position).min()
    }
}

/// What is left for a feed to read, and the error that follows.
type End = (Option<(StoreSnapshot, Epoch)>, Error);

impl MaintainerState {
    /// Ends a view's feeds with `error`. It must be called before the view's version is removed or
    /// replaced, so that the subscribers can still read the earlier changes.
    pub fn end_feeds_of_view(&mut self, view: RelationId, error: &Error) {
        let rest = self.log_of(view);
        self.end_feeds(|_, it| (it.relation.id == view).then(|| (rest.clone(), error.clone())));
    }

    /// Ends the feeds whose relation or columns `catalog` has dropped or changed. It must be called
    /// before the scheduler advances to that catalog's epoch.
    pub fn end_feeds_outdated_by(&mut self, catalog: &Catalog, before: &Snapshot) {
        let end = |follower: &Follower| {
            let mut error = check_definition(&follower.relation, catalog).err()?;
            let valid_through = self.scheduler.valid_through(follower.relation.id);
            if valid_through.is_some_and(|epoch| epoch < self.scheduler.latest()) {
                error = error.with_detail("It was behind, and its last changes were not sent.");
            }
            let of_table =
                follower.relation.as_table().map(|_| (before.store.clone(), before.epoch));
            Some((of_table.or_else(|| self.log_of(follower.relation.id)), error))
        };
        let mut ends: BTreeMap<_, _> =
            self.feeds.live.iter().map(|(id, it)| (*id, end(it))).collect();
        let replaced = |follower: &Follower| {
            let relation = before.catalog.relation(follower.relation.id)?.clone();
            let goes_on = match catalog.job(relation.id) {
                Some(job) => {
                    matches!(job.state, JobState::Unplanned { .. })
                        && check_definition(&follower.relation, catalog).is_ok()
                }
                None => catalog.successors_of(&relation).any(|it| it.is_published),
            };
            let rows = self.newest(relation.id).filter(|_| goes_on)?.store.clone();
            Some(ReplacedView { rows, relation })
        };
        let replaced: Vec<_> =
            self.feeds.live.iter().filter_map(|(id, it)| Some((*id, replaced(it)?))).collect();
        for (id, view) in &replaced {
            let error = sql_error!(ObjectNotInPrerequisiteState, "the view has been replaced");
            ends.insert(*id, Some((self.log_of(view.relation.id), error)));
        }
        self.end_feeds(|id, _| ends.remove(&id).flatten());
        for (id, view) in replaced {
            self.feeds.ended.entry(id).and_modify(|ended| ended.replaced = Some(view));
        }
    }

    /// Ends every feed after an outage. The epochs that were in doubt may have changed the catalog,
    /// and there is no news of them to check the feeds against.
    pub fn end_feeds_after_outage(&mut self, cause: &Error) {
        let error = cause.clone().with_hint("Subscribe again.");
        let logs: BTreeMap<_, _> = self
            .feeds
            .live
            .values()
            .map(|it| (it.relation.id, self.log_of(it.relation.id)))
            .collect();
        self.end_feeds(|_, it| Some((logs[&it.relation.id].clone(), error.clone())));
    }

    pub fn end_feeds_that_fill_the_log(&mut self) {
        let most = self.catalog().system.max_log_bytes;
        if self.logs.bytes() <= most {
            return;
        }
        let is_too_far = |it: &Follower| {
            self.logs.get(it.relation.id).is_some_and(|log| log.backlog_bytes(it.position) > most)
        };
        let too_far: Vec<_> =
            self.feeds.live.iter().filter(|it| is_too_far(it.1)).map(|it| *it.0).collect();
        let error = sql_error!(ProgramLimitExceeded, "the subscriber has fallen too far behind")
            .with_detail("The changes that were waiting for it have passed max_log_size.")
            .with_hint("Subscribe again, and read faster.");
        self.end_feeds(|id, _| too_far.contains(&id).then(|| (None, error.clone())));
    }

    fn end_feeds(&mut self, mut end: impl FnMut(u64, &Follower) -> Option<End>) {
        let ends: Vec<_> =
            self.feeds.live.iter().filter_map(|(id, it)| Some((*id, end(*id, it)?))).collect();
        for (id, (rest, error)) in ends {
            let Follower { relation, position } =
                self.feeds.live.remove(&id).expect("the feed was live just above");
            self.feeds.ended.insert(id, Ended { position, rest, error, replaced: None });
            self.scheduler.set_subscribed(relation.id, self.feeds.follow(relation.id));
            self.scheduler.checkpoint_by(Instant::now());
        }
    }

    /// Returns a snapshot with the relation's change log, and the last epoch for which that log is
    /// complete.
    fn log_of(&self, relation: RelationId) -> Option<(StoreSnapshot, Epoch)> {
        match self.scheduler.version(relation) {
            Some((version, frontier)) => Some((version.store.clone(), frontier)),
            None => Some((self.scheduler.snapshot().store.clone(), self.scheduler.latest())),
        }
    }
}

/// Fails unless the catalog still has the relation, with every column that the subscriber knows.
fn check_definition(relation: &Relation, catalog: &Catalog) -> Result<()> {
    let (noun, name) = (relation.noun(), &relation.name);
    let Some(now) = catalog.relation(relation.id) else {
        bail!(UndefinedTable, "{noun} \"{name}\" has been dropped");
    };
    if let Some((_, lost)) = relation.live_columns().find(|(id, column)| {
        now.column(*id).is_none_or(|now| (now.ty, now.typmod) != (column.ty, column.typmod))
    }) {
        let error = sql_error!(
            ObjectNotInPrerequisiteState,
            "column \"{}\" of {noun} \"{name}\" has been dropped or has changed its type",
            lost.name
        );
        return Err(error.with_hint("Subscribe again."));
    }
    Ok(())
}
