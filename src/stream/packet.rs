//! What travels between fragments, and to which worker.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Route;
use super::parcel::Parcel;
use crate::catalog::{FragmentId, Vnode};
use crate::format::Changes;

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
    /// For a scan: blocks of its upstream's change log. They are shared by all scans and workers,
    /// and each takes the vnodes that it owns.
    Logged(Arc<Vec<Arc<Changes>>>),
    /// For a scan: read this many rows ahead.
    Chunk { vnodes: Vec<Vnode>, rows: i64 },
    /// For a singleton: this is its job's first step.
    Start,
    /// The time that the operator asked for has come.
    Wake,
}

/// Who runs a piece.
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

    /// The packets that take a relation's changes to each worker of a scan.
    pub fn fan_out(self, scan: &Route, changes: &Payload) -> impl Iterator<Item = Packet> {
        let (workers, fragment) =
            (if self == Self::Inline { 1 } else { scan.worker_limit }, scan.fragment.id);
        (0..workers).map(move |worker| Packet { worker, fragment, payload: changes.clone() })
    }
}
