//! The commit loop's side of SUBSCRIBE.
//!
//! A subscriber joins between two epochs. It gets the snapshot of the one, and from the other on
//! every change to its relation, so it misses and repeats nothing. Both travel as replies, which
//! the syncer sends in order and only once their epoch is durable. Subscribers know relations and
//! no actors, so rescaling and recovery pass them by.

use std::sync::{Arc, Weak};

use foldhash::HashSet;

use super::Snapshot;
use super::compute::Work;
use super::feed::{Delta, Feed};
use super::request::Reply;
use crate::catalog::{Catalog, Relation};
use crate::error::{Error, Result, bail, sql_error};
use crate::plan::RelationId;
use crate::stream::Outcome;

#[derive(Default)]
pub(super) struct Subscribers {
    subscribers: Vec<Subscriber>,
    /// Those whose changes an epoch must hand back.
    pub relations: Arc<HashSet<RelationId>>,
    /// For the epoch just written.
    pub replies: Vec<Reply>,
}

struct Subscriber {
    /// As the subscriber knows it.
    relation: Arc<Relation>,
    lineage: Vec<RelationId>,
    /// A subscriber leaves by dropping its feed.
    feed: Weak<Feed>,
}

impl Subscribers {
    pub fn add(
        &mut self,
        relation: Arc<Relation>,
        feed: Weak<Feed>,
        catalog: &Catalog,
        written: &Snapshot,
    ) {
        let subscriber = Subscriber { lineage: catalog.lineage(relation.id), relation, feed };
        let whole = Some((written.store.clone(), 1));
        let start = Delta { epoch: written.epoch, whole, writes: Vec::new() };
        let start = subscriber.check(catalog, written).map(|()| start);
        self.replies.push(Reply::Subscriber(subscriber.feed.clone(), start));
        self.subscribers.push(subscriber);
        self.prune();
        self.list_relations();
    }

    /// Follows the write that led from `before` to `after`.
    pub fn note_epoch(
        &mut self,
        (work, outcome): (&Work, &Outcome),
        catalog: &Catalog,
        (before, after): (&Snapshot, &Snapshot),
    ) {
        self.prune();
        for subscriber in &self.subscribers {
            let id = subscriber.relation.id;
            let changed = outcome.changed.iter().filter(|(view, _)| *view == id);
            let is_bulk = subscriber.lineage.iter().any(|table| work.bulk.changes(*table));
            let is_too_large = is_bulk || changed.clone().any(|(_, rows)| rows.is_none());
            let writes =
                changed.flat_map(|(_, rows)| rows).chain(work.rows_of(id)).cloned().collect();
            let whole = work.truncates(id).then(|| (before.store.clone(), -1));
            let delta = Delta { epoch: after.epoch, whole, writes };
            let is_empty = delta.whole.is_none() && delta.writes.is_empty();
            let news = match is_too_large {
                true => Err(too_large()),
                false => subscriber.check(catalog, after).map(|()| delta),
            };
            if news.is_err() || !is_empty {
                self.replies.push(Reply::Subscriber(subscriber.feed.clone(), news));
            }
        }
    }

    pub fn end_all(&mut self, error: &Error) {
        let feeds = self.subscribers.drain(..).filter_map(|subscriber| subscriber.feed.upgrade());
        feeds.for_each(|feed| feed.push(Err(error.clone())));
        self.list_relations();
    }

    fn prune(&mut self) {
        let count = self.subscribers.len();
        self.subscribers.retain(|s| s.feed.upgrade().is_some_and(|feed| !feed.has_ended()));
        if self.subscribers.len() != count {
            self.list_relations();
        }
    }

    fn list_relations(&mut self) {
        self.relations = Arc::new(self.subscribers.iter().map(|s| s.relation.id).collect());
    }
}

impl Subscriber {
    /// Whether the subscription can go on at this snapshot.
    fn check(&self, catalog: &Catalog, snapshot: &Snapshot) -> Result<()> {
        let (noun, name) = (self.relation.noun(), &self.relation.name);
        let Some(now) = catalog.relation(self.relation.id) else {
            bail!(UndefinedTable, "{noun} \"{name}\" has been dropped");
        };
        let mut columns = self.relation.live_columns();
        if let Some((_, lost)) = columns.find(|(id, column)| {
            now.column(*id).is_none_or(|now| (now.ty, now.typmod) != (column.ty, column.typmod))
        }) {
            let error = sql_error!(
                ObjectNotInPrerequisiteState,
                "column \"{}\" of {noun} \"{name}\" has been dropped or has changed its type",
                lost.name
            );
            return Err(error.with_hint("Subscribe again."));
        }
        self.lineage.iter().try_for_each(|view| snapshot.error_of(*view)?.map_or(Ok(()), Err))
    }
}

fn too_large() -> Error {
    sql_error!(ProgramLimitExceeded, "a commit was too large to be sent to subscribers")
        .with_hint("Subscribe again. Smaller commits or a larger --memory avoid this.")
}
