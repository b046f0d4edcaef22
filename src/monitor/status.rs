//! All that the page and the metrics show, gathered when someone asks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::Result;
use crate::frontend::{Detail, Footprint, Frontend, Overview};
use crate::sync::Mutex;

/// Sizes are kept this many times as long as they took to measure, so that however many watch,
/// measuring takes a small share of one core.
const REST_FACTOR: u32 = 50;

#[derive(Serialize)]
pub struct Status {
    #[serde(flatten)]
    pub overview: Overview,
    /// What rates are measured against.
    pub uptime_seconds: f64,
    pub resident_bytes: u64,
    /// By relation. A new one may be missing.
    pub footprints: BTreeMap<u32, Footprint>,
    pub detail: Option<Detail>,
}

pub struct Watcher {
    pub frontend: Arc<Frontend>,
    started: Instant,
    /// With the time up to which they serve.
    footprints: Mutex<(Instant, BTreeMap<u32, Footprint>)>,
}

impl Watcher {
    pub fn new(frontend: Arc<Frontend>) -> Self {
        let started = Instant::now();
        Self { frontend, started, footprints: Mutex::new((started, BTreeMap::new())) }
    }

    /// `chosen` is the relation to give in detail.
    pub fn status(&self, chosen: Option<u32>) -> Result<Status> {
        Ok(Status {
            overview: self.frontend.overview()?,
            uptime_seconds: self.started.elapsed().as_secs_f64(),
            resident_bytes: resident_bytes().unwrap_or_default(),
            footprints: self.footprints()?,
            detail: chosen.map_or(Ok(None), |id| self.frontend.detail(id))?,
        })
    }

    fn footprints(&self) -> Result<BTreeMap<u32, Footprint>> {
        let mut kept = self.footprints.lock();
        let now = Instant::now();
        if kept.0 <= now {
            let footprints = self.frontend.footprints()?;
            *kept = (now + now.elapsed() * REST_FACTOR, footprints);
        }
        Ok(kept.1.clone())
    }
}

fn resident_bytes() -> Option<u64> {
    let (mut system, id) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
    system.process(id).map(|process| process.memory())
}
