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
/// A pause lasts up to this much longer while views are still catching up with the load. Their
/// workers have a low priority, so compactions would take most of the processor from them.
const MAX_EXTENSION: Duration = Duration::from_secs(10);
/// A view that is behind begins its next step within this time.
const MAX_GAP_BETWEEN_STEPS: Duration = Duration::from_millis(100);
const MAX_PENDING_BYTES_WHILE_PAUSED: u64 = 2 << 30;

static STATE: Mutex<State> = Mutex::new(State {
    stores: Vec::new(),
    until: None,
    closing: 0,
    steps: 0,
    step_ended_at: None,
});
static CHANGED: Condvar = Condvar::new();

struct State {
    stores: Vec<Weak<Database>>,
    /// When the pause ends, unless another ingestion extends it.
    until: Option<Instant>,
    /// How many stores are waiting for their compactions in order to close.
    closing: usize,
    /// How many large steps are running, and when the last one ended.
    steps: usize,
    step_ended_at: Option<Instant>,
}

impl State {
    /// When a pause is to be reviewed, or None if there is none.
    fn pause_until(&self, is_paused: bool, now: Instant) -> Option<Instant> {
        let until = self.until?;
        let busy_until = match self.steps {
            0 => self.step_ended_at.map(|time| time + MAX_GAP_BETWEEN_STEPS),
            _ => Some(now + MAX_GAP_BETWEEN_STEPS),
        };
        let extended = busy_until.filter(|_| is_paused).map(|it| it.min(until + MAX_EXTENSION));
        extended.max(Some(until)).filter(|end| now < *end)
    }
}

/// Runs a large step of a view. A pause that is due to end meanwhile is extended.
pub fn before_compactions<T>(step: impl FnOnce() -> T) -> T {
    STATE.lock().steps += 1;
    let outcome = step();
    let mut state = STATE.lock();
    (state.steps, state.step_ended_at) = (state.steps - 1, Some(Instant::now()));
    outcome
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
    STATE.lock().until = Some(Instant::now() + LULL);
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
        let until = state.pause_until(is_paused, Instant::now()).filter(|_| has_room(&state));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_steps_extend_a_pause_for_a_while_but_begin_none() {
        let until = Instant::now();
        let at = |millis| until + Duration::from_millis(millis);
        let state = |steps, step_ended_at| State {
            stores: Vec::new(),
            until: Some(until),
            closing: 0,
            steps,
            step_ended_at,
        };
        assert_eq!(state(1, None).pause_until(true, at(500)), Some(at(600)));
        assert_eq!(state(1, None).pause_until(false, at(500)), None);
        assert_eq!(state(1, None).pause_until(true, until + MAX_EXTENSION), None);
        assert_eq!(state(0, Some(at(450))).pause_until(true, at(500)), Some(at(550)));
        assert_eq!(state(0, Some(at(350))).pause_until(true, at(500)), None);
    }
}
