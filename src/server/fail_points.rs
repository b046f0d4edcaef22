//! Lets a test stop the server between two steps of a commit or of a job's life.
//!
//! The file named by `FRESHET_FAIL_FILE` holds `crash POINT`, `panic POINT`, `hold POINT` or
//! `pause POINT`. The first thread to reach that point removes the file and does as it says. A hold
//! is for good, and a pause lasts until the file is there again. `FRESHET_FAIL_SKIP` names a sync to
//! leave out, `log-sync`, `ingest-sync` or `checkpoint-sync`. A release build has no fail points.

use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use crate::error::Interrupt;

const POINTS: &[&str] = &[
    "statement-ran",
    "worker-woken",
    "fragment-runs",
    "epoch-computed",
    "epoch-written",
    "epoch-syncing",
    "epoch-synced",
    "epoch-published",
    "checkpoint-written",
    "checkpoint-synced",
    "job-reserved",
    "job-placed",
    "job-started",
    "job-altered",
    "job-scanned",
    "job-finished",
    "job-aborting",
    "job-planned",
    "job-replanned",
    "upgrade-discarded",
    "upgrade-cloned",
    "upgrade-divided",
    "backup-copying",
    "ddl-publishing",
    "recovery-rescaled",
];

pub fn arm() {
    if let Ok(sync) = std::env::var("FRESHET_FAIL_SKIP") {
        fail::cfg(format!("skip-{sync}"), "return").ok();
    }
    let file = std::env::var_os("FRESHET_FAIL_FILE").filter(|_| fail::has_failpoints());
    let Some(file) = file.map(PathBuf::from) else { return };
    for &point in POINTS {
        let file = file.clone();
        fail::cfg_callback(point, move || reach(point, &file)).ok();
    }
}

fn reach(point: &str, file: &Path) {
    let order = std::fs::read_to_string(file).unwrap_or_default();
    match order.trim().split_once(' ') {
        Some((action, target)) if target == point && std::fs::remove_file(file).is_ok() => {
            match action {
                "panic" => panic!("fail point {point}"),
                "hold" => sleep(Duration::MAX),
                "pause" => {
                    while !file.exists() {
                        sleep(Interrupt::POLL_INTERVAL);
                    }
                }
                _ => std::process::abort(),
            }
        }
        _ => {}
    }
}
