//! Suits how much freed memory the allocator holds to `--memory`.
//!
//! By default mimalloc takes huge pages and keeps freed ones for a second, which is fast and costs
//! about 100 MB. It reads its options before `main` begins, so the process starts itself again.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// From this budget on, what the allocator holds back hardly counts.
const AMPLE_BYTES: u64 = 1 << 30;
/// From this budget on, it keeps freed pages for longer. A transaction after an idle second would
/// otherwise wait milliseconds for the kernel to zero new ones.
const PLENTIFUL_BYTES: u64 = 4 << 30;
const ALLOW_HUGE_PAGES: &str = "MIMALLOC_ALLOW_THP";
const PURGE_DELAY_MILLISECONDS: &str = "MIMALLOC_PURGE_DELAY";

/// Returns unless the process is replaced. Options that the user has set are left alone.
pub fn suit(memory_bytes: u64) {
    let is_set = |name: &&str| std::env::var_os(name).is_some();
    let options: &[_] = match memory_bytes {
        _ if [ALLOW_HUGE_PAGES, PURGE_DELAY_MILLISECONDS].iter().any(is_set) => return,
        ..AMPLE_BYTES => &[(ALLOW_HUGE_PAGES, "0"), (PURGE_DELAY_MILLISECONDS, "0")],
        AMPLE_BYTES..PLENTIFUL_BYTES => return,
        PLENTIFUL_BYTES.. => &[(PURGE_DELAY_MILLISECONDS, "10000")],
    };
    let restart = |program| {
        let options = options.iter().copied();
        Command::new(program).args(std::env::args_os().skip(1)).envs(options).exec()
    };
    let error = std::env::current_exe().map_or_else(|error| error, restart);
    tracing::warn!("cannot set the allocator's options to suit --memory: {error}");
}
