//! Pauses compactions during a bulk load, while ingestions follow one another.
//!
//! Each ingestion touches every vnode, so its files overlap all earlier ones. Compacting them as
//! they come would rewrite the load several times, and use more of the processor than the load.
//!
//! The pause sets the number of compaction threads, which all stores in the process share, to zero.
//! Raising the compaction thresholds instead would be unsafe: after a failed write of the MANIFEST,
//! a change of options lets RocksDB delete files that the MANIFEST names.

use std::sync::{Once, Weak};
use std::time::{Duration, Instant};

use rocksdb::{Env, properties};

use super::database::Database;
use super::options::{MAX_L0_FILES_WHILE_PAUSED, background_jobs};
use crate::sync::{Condvar, Mutex};

/// A load is over when nothing has been ingested for this long.
const LULL: Duration = Duration::from_secs(2);
const MAX_PENDING_BYTES_WHILE_PAUSED: u64 = 2 << 30;

static STATE: Mutex<State> = Mutex::new(State { stores: Vec::new(), until: None, closing: 0 });
static CHANGED: Condvar = Condvar::new();

struct State {
    stores: Vec<Weak<Database>>,
    /// When the pause ends, unless another ingestion extends it.
    until: Option<Instant>,
    /// How many stores are waiting for their compactions in order to close.
    closing: usize,
}

/// Registers a store. A pause ends early if any registered store has too much to compact.
pub(super) fn watch(database: Weak<Database>) {
    static STARTED: Once = Once::new();
    STATE.lock().stores.push(database);
    // If the thread cannot be started, compactions are never paused, which is only slower.
    STARTED
        .call_once(|| drop(std::thread::Builder::new().name("compaction-pause".into()).spawn(run)));
}

/// Begins or extends the pause.
pub(super) fn expect_ingestion() {
    expect_ingestion_within(LULL);
}

/// Makes the pause last at least this long from now, for a load whose ingestions are further apart
/// than [`LULL`].
pub fn expect_ingestion_within(time: Duration) {
    let mut state = STATE.lock();
    state.until = state.until.max(Some(Instant::now() + time));
    CHANGED.notify_one();
}

/// Unregisters a store and runs `close`, which waits for compactions and so must not meet a pause.
pub(super) fn while_closing(database: &Weak<Database>, close: impl FnOnce()) {
    let mut state = STATE.lock();
    state.stores.retain(|other| !other.ptr_eq(database));
    (state.until, state.closing) = (None, state.closing + 1);
    CHANGED.notify_one();
    drop(state);
    close();
    STATE.lock().closing -= 1;
}

fn run() {
    let Ok(mut env) = Env::new() else { return };
    let (mut state, mut is_paused) = (STATE.lock(), false);
    loop {
        state.stores.retain(|store| store.strong_count() > 0);
        let has_room = |state: &State| {
            state.closing == 0
                && state.stores.iter().flat_map(Weak::upgrade).all(|it| has_room(&it))
        };
        let until = state.until.filter(|until| Instant::now() < *until && has_room(&state));
        if std::mem::replace(&mut is_paused, until.is_some()) != is_paused {
            env.set_low_priority_background_threads(if is_paused { 0 } else { background_jobs() });
        }
        match until {
            Some(until) => _ = CHANGED.wait_until(&mut state, until),
            None => CHANGED.wait(&mut state),
        }
    }
}

fn has_room(Database { db, .. }: &Database) -> bool {
    let first_level = properties::num_files_at_level(0);
    let is_below = |name, most| db.property_int_value(name).is_ok_and(|it| it < Some(most));
    is_below(&*first_level, MAX_L0_FILES_WHILE_PAUSED)
        && is_below(properties::ESTIMATE_PENDING_COMPACTION_BYTES, MAX_PENDING_BYTES_WHILE_PAUSED)
}
