//! Names and limits that more than one module must agree on.

use std::sync::LazyLock;
use std::time::Duration;

/// The database in which a new server expects its users to work.
pub const DATABASE: &str = "dev";
/// The role that exists from the start and may do everything.
pub const SUPERUSER: &str = "root";
/// The PostgreSQL release whose behaviour Freshet follows, as told to clients.
pub const POSTGRES_VERSION: &str = "15.0";

/// As in PostgreSQL, lower OIDs belong to built-in objects.
pub const FIRST_USER_OID: u32 = 16_384;

/// The default of `streaming_max_parallelism`.
pub const DEFAULT_VNODE_COUNT: u32 = 256;
pub const MAX_VNODE_COUNT: u32 = 32_768;
pub const MAX_WORKERS: u32 = 256;
pub const DEFAULT_MAX_CREATING_JOBS: u32 = 4;
pub const DEFAULT_MAX_LOG_BYTES: u64 = 8 << 30;
pub const MIN_MAX_LOG_BYTES: u64 = 1 << 20;

/// Accepting fails while the process is out of file descriptors, and would then spin.
pub const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Stack of every thread that binds, plans or evaluates. Only touched pages cost memory.
pub const THREAD_STACK_BYTES: usize = 256 << 20;

/// How many threads can run at once, up to [`MAX_WORKERS`].
pub fn cores() -> u32 {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    CORES.min(MAX_WORKERS as usize) as u32
}
