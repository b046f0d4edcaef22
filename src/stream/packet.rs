//! The messages that fragments receive, and the choice of the worker that gets each one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Route;
use super::parcel::Parcel;
use crate::catalog::{FragmentId, Vnode};
use crate::format::Changes;
use crate::storage::Extent;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Packet {
    pub worker: u32,
    pub fragment: FragmentId,
    pub payload: Payload,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Payload {
    /// Changes from an upstream fragment, for one of the operator's input ports.
    Changes { port: usize, parcels: Vec<Parcel> },
    /// Blocks of the change log that a scan follows. All scans and workers share them, and each
    /// worker takes the changes of the vnodes that it owns. The earlier ones are in the run file.
    Logged { moved: Vec<Extent>, held: Arc<Vec<Arc<Changes>>> },
    /// Tells a scan to backfill this many rows from these vnodes.
    Chunk { vnodes: Vec<Vnode>, rows: i64 },
    /// Tells a fragment with a single vnode that this is its job's first step.
    Start,
    /// The time that the operator asked for has come.
    Wake,
}

/// Which threads run a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Each actor runs on the worker to which it is mapped.
    Workers,
    /// Every actor runs on the calling thread, which counts as worker 0.
    Inline,
}

impl Placement {
    #[inline]
    pub fn worker(self, route: &Route, vnode: Vnode) -> u32 {
        match self {
            Self::Workers => route.mapping.owner(vnode).worker,
            Self::Inline => 0,
        }
    }

    /// Groups items by the worker that owns their vnode, leaving out workers that get none.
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
        let mut by_worker: Vec<_> = (0..route.worker_limit).map(|it| (it, Vec::new())).collect();
        for item in items {
            by_worker[self.worker(route, vnode(&item)) as usize].1.push(item);
        }
        by_worker.retain(|(_, items)| !items.is_empty());
        by_worker
    }

    /// Returns a packet with these logged changes for each worker of a scan.
    pub fn fan_out(self, scan: &Route, changes: &Payload) -> impl Iterator<Item = Packet> {
        let (workers, fragment) =
            (if self == Self::Inline { 1 } else { scan.worker_limit }, scan.fragment.id);
        (0..workers).map(move |worker| Packet { worker, fragment, payload: changes.clone() })
    }
}
