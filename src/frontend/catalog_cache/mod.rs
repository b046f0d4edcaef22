//! The frontend's copy of the catalog, fed by the meta coprocessor's notifications.
//!
//! A statement must bind against exactly the catalog version of the snapshot that it reads. The
//! coprocessor announces a version before any snapshot with it is published, so the notifications
//! that a session needs are always in the channel already. No thread listens: the first session
//! to see a newer snapshot applies them up to its version, and leaves later ones waiting.
//!
//! The cache assumes nothing of their order. A Delete acts as DROP IF EXISTS, because an abort may
//! come before any Add; a repeated Add is an Update; a vnode mapping may precede its relation.

#[cfg(test)]
mod tests;
mod transaction_ids;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::thread;

use arc_swap::ArcSwap;
use crossbeam_channel::Receiver;

use crate::catalog::{Catalog, CatalogChange, DatabaseId, Stamps};
use crate::epoch::{Committer, Snapshot};
use crate::error::{Error, Interrupt, Result};
use crate::meta::Notification;
use crate::sync::Mutex;
use crate::system;
use transaction_ids::TransactionIds;

pub struct CatalogCache {
    committer: Committer,
    latest: ArcSwap<Version>,
    replica: Mutex<Replica>,
    pub transaction_ids: TransactionIds,
}

/// One version of the catalog. Each database's part is made when a session first needs it.
struct Version {
    whole: Arc<Catalog>,
    parts: BTreeMap<DatabaseId, OnceLock<Arc<Catalog>>>,
}

impl Version {
    fn of(catalog: &Catalog) -> Self {
        let parts = catalog.databases().map(|it| (it.id, OnceLock::new())).collect();
        Self { whole: Arc::new(catalog.clone()), parts }
    }

    fn seen_from(&self, database: Option<DatabaseId>) -> Arc<Catalog> {
        let Some(id) = database else { return self.whole.clone() };
        let make = || Arc::new(self.whole.seen_from(id));
        self.parts.get(&id).map_or_else(make, |part| part.get_or_init(make).clone())
    }
}

impl CatalogCache {
    /// `built_in` are the schemas and relations that only the frontend knows.
    pub fn new(
        committer: Committer,
        notifications: Receiver<Notification>,
        built_in: Vec<CatalogChange>,
    ) -> Result<Self> {
        let mut replica = Replica::new(notifications, built_in)?;
        let transaction_ids = TransactionIds::new(&committer.snapshot());
        let started = transaction_ids.newest(&committer.snapshot());
        replica.catalog.stamps = Stamps::starting_at(Some(started));
        replica.catalog.stamps.writer = None;
        // The replica cannot go back, so wait for a snapshot of the first version announced.
        while committer.snapshot().catalog.version < replica.catalog.version {
            thread::sleep(Interrupt::POLL_INTERVAL);
        }
        let latest = ArcSwap::from_pointee(Version::of(&replica.catalog));
        Ok(Self { committer, latest, replica: Mutex::new(replica), transaction_ids })
    }

    /// Returns the latest snapshot, with the catalog of all databases.
    pub fn snapshot(&self) -> (Arc<Snapshot>, Arc<Catalog>) {
        self.snapshot_in(None)
    }

    /// Returns the latest snapshot, with the catalog of one database or of all. Takes no lock unless
    /// the catalog has changed.
    pub fn snapshot_in(&self, database: Option<DatabaseId>) -> (Arc<Snapshot>, Arc<Catalog>) {
        let (snapshot, latest) = (self.committer.snapshot(), self.latest.load());
        if latest.whole.version == snapshot.catalog.version {
            return (snapshot, latest.seen_from(database));
        }
        let mut replica = self.replica.lock();
        // The snapshot is taken again under the lock, so that it is no older than the replica.
        let snapshot = self.committer.snapshot();
        if replica.catalog.version != snapshot.catalog.version {
            replica.catalog.stamps.writer = Some(self.transaction_ids.newest(&snapshot));
            replica.advance_to(snapshot.catalog.version);
            self.latest.store(Arc::new(Version::of(&replica.catalog)));
        }
        let latest = self.latest.load_full();
        drop(replica);
        (snapshot, latest.seen_from(database))
    }
}

struct Replica {
    catalog: Catalog,
    built_in: Vec<CatalogChange>,
    notifications: Receiver<Notification>,
    /// A notification that has arrived, but whose version no published snapshot has yet.
    early: Option<Notification>,
}

fn completed(stored: &Catalog, built_in: &[CatalogChange]) -> Catalog {
    let mut catalog = stored.with(built_in);
    catalog.deferred = system::views();
    catalog
}

impl Replica {
    fn new(notifications: Receiver<Notification>, built_in: Vec<CatalogChange>) -> Result<Self> {
        let Ok(Notification::Snapshot(first)) = notifications.recv() else {
            return Err(Error::internal("the meta coprocessor sent no catalog snapshot"));
        };
        Ok(Self { catalog: completed(&first, &built_in), built_in, notifications, early: None })
    }

    fn advance_to(&mut self, wanted: u64) {
        while let Some(next) = self.early.take().or_else(|| self.notifications.try_recv().ok()) {
            match next {
                Notification::Snapshot(whole) if whole.version <= wanted => {
                    let stamps = Stamps::starting_at(self.catalog.stamps.writer);
                    self.catalog = completed(&whole, &self.built_in);
                    self.catalog.stamps = stamps;
                }
                Notification::Changes { version, changes } if version <= wanted => {
                    changes.iter().for_each(|change| self.catalog.apply(change));
                }
                early => {
                    self.early = Some(early);
                    break;
                }
            }
        }
        self.catalog.version = wanted;
        self.catalog.stamps.writer = None;
    }
}
