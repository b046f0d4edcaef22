//! Puts compactions off while ingestions follow one another.
//!
//! Each of them touches every vnode, so its files overlap all the others. Merging them as they
//! come rewrites a load several times over, and takes more of the processor than the load does.
//!
//! It takes the compactions' threads away, which all stores of the process share. Raising their
//! thresholds would be unsafe: after a failed write of the MANIFEST, a change of options lets
//! RocksDB delete files that the MANIFEST names.

use std::sync::{Once, Weak};
use std::time::{Duration, Instant};

use rocksdb::{Env, properties};

use super::options::{MAX_DEFERRED_FILES, background_jobs};
use super::snapshot::Database;
use crate::sync::{Condvar, Mutex};

/// A load is over when nothing has been ingested for this long.
const LULL: Duration = Duration::from_secs(2);
const MAX_DEFERRED_BYTES: u64 = 2 << 30;

static STATE: Mutex<State> = Mutex::new(State { stores: Vec::new(), until: None, closing: 0 });
static CHANGED: Condvar = Condvar::new();

struct State {
    stores: Vec<Weak<Database>>,
    until: Option<Instant>,
    /// How many stores are waiting for their compactions in order to close.
    closing: usize,
}

/// Compactions are deferred only while every store that is watched has room in L0.
pub(super) fn watch(database: Weak<Database>) {
    static STARTED: Once = Once::new();
    STATE.lock().stores.push(database);
    // Without the thread, compactions simply run.
    STARTED.call_once(|| drop(std::thread::Builder::new().name("deferral".into()).spawn(run)));
}

pub(super) fn expect_ingestion() {
    STATE.lock().until = Some(Instant::now() + LULL);
    CHANGED.notify_one();
}

/// Stops watching a store, and lets compactions run while `close` waits for them.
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
    let (mut state, mut is_deferring) = (STATE.lock(), false);
    loop {
        state.stores.retain(|store| store.strong_count() > 0);
        let has_room = |state: &State| {
            state.closing == 0
                && state.stores.iter().flat_map(Weak::upgrade).all(|it| has_room(&it))
        };
        let until = state.until.filter(|until| Instant::now() < *until && has_room(&state));
        if std::mem::replace(&mut is_deferring, until.is_some()) != is_deferring {
            env.set_low_priority_background_threads(if is_deferring {
                0
            } else {
                background_jobs()
            });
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
    is_below(&*first_level, MAX_DEFERRED_FILES)
        && is_below(properties::ESTIMATE_PENDING_COMPACTION_BYTES, MAX_DEFERRED_BYTES)
}
