//! What travels between fragments, and to which worker.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Route;
use super::parcel::Parcel;
use crate::catalog::{FragmentId, Vnode};
use crate::storage::RowWrite;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Packet {
    pub worker: u32,
    pub fragment: FragmentId,
    pub payload: Payload,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Payload {
    /// From an exchange.
    Changes { port: usize, parcels: Vec<Parcel> },
    /// For a scan: the changes of its table. They are shared by all scans and workers, and each
    /// takes the vnodes that it owns.
    TableChanges(Arc<Vec<RowWrite>>),
    /// The same for a scan of a view.
    ViewChanges(Arc<Vec<Parcel>>),
    /// For a scan: read this many rows ahead.
    Chunk { vnodes: Vec<Vnode>, rows: i64 },
    /// For a singleton: this is its job's first epoch.
    Start,
    /// The time that the operator asked for has come.
    Wake,
}

/// Who runs an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Each actor's worker.
    Workers,
    /// The calling thread, as worker 0, for every actor.
    Inline,
}

impl Placement {
    pub fn worker(self, route: &Route, vnode: Vnode) -> u32 {
        match self {
            Self::Workers => route.mapping.owner(vnode).worker,
            Self::Inline => 0,
        }
    }

    /// Sorts items by the worker that owns their vnode, leaving out workers that get none.
    pub fn split<T>(
        self,
        route: &Route,
        items: Vec<T>,
        vnode: impl Fn(&T) -> Vnode,
    ) -> Vec<(u32, Vec<T>)> {
        if items.is_empty() {
            return Vec::new();
        }
        if self == Self::Inline {
            return vec![(0, items)];
        }
        let mut shares: Vec<_> = (0..route.worker_limit).map(|it| (it, Vec::new())).collect();
        for item in items {
            shares[self.worker(route, vnode(&item)) as usize].1.push(item);
        }
        shares.retain(|(_, items)| !items.is_empty());
        shares
    }

    /// Sends a relation's changes to each worker of each of its scans.
    pub fn fan_out<'a>(
        self,
        scans: impl Iterator<Item = &'a Route>,
        changes: &Payload,
        send: &mut impl FnMut(Packet),
    ) {
        for scan in scans {
            let workers = if self == Self::Inline { 1 } else { scan.worker_limit };
            for worker in 0..workers {
                send(Packet { worker, fragment: scan.fragment.id, payload: changes.clone() });
            }
        }
    }
}
