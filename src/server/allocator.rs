//! Keeps the allocator from holding more than a small `--memory` allows.
//!
//! By default mimalloc takes huge pages and keeps freed ones for a second, which is fast and costs
//! about 100 MB. It reads its options before `main` begins, so the process starts itself again.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// From this budget on, what the allocator holds back hardly counts.
const AMPLE_BYTES: u64 = 1 << 30;
const FRUGAL_OPTIONS: [&str; 2] = ["MIMALLOC_ALLOW_THP", "MIMALLOC_PURGE_DELAY"];

/// Returns unless the process is replaced. Options that the user has set are left alone.
pub fn suit(memory_bytes: u64) {
    let is_set = |name: &&str| std::env::var_os(name).is_some();
    if memory_bytes >= AMPLE_BYTES || FRUGAL_OPTIONS.iter().any(is_set) {
        return;
    }
    let restart = |program| {
        let options = FRUGAL_OPTIONS.map(|name| (name, "0"));
        Command::new(program).args(std::env::args_os().skip(1)).envs(options).exec()
    };
    let error = std::env::current_exe().map_or_else(|error| error, restart);
    tracing::warn!("cannot set the allocator's options, so it may pass --memory: {error}");
}
