//! The open sessions, as other threads see them: to cancel a statement, or to shut down.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::error::{Interrupt, Result, bail};

pub const MAX_CONNECTIONS: usize = 1_000;
/// How long shutdown waits for sessions to roll back and say goodbye.
const TERMINATION_GRACE: Duration = Duration::from_secs(5);

/// What a cancel request must quote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BackendKey {
    pub id: i32,
    pub secret: i32,
}

/// Makes a session that waits for its client see the end of its input.
pub type StopReading = Box<dyn Fn() + Send>;

struct Backend {
    secret: i32,
    interrupt: Arc<Interrupt>,
    stop_reading: StopReading,
}

#[derive(Default)]
pub struct Backends {
    state: Mutex<State>,
    departed: Condvar,
}

#[derive(Default)]
struct State {
    open: BTreeMap<i32, Backend>,
    last_id: i32,
    is_closing: bool,
}

impl Backends {
    pub(super) fn join(
        &self,
        interrupt: Arc<Interrupt>,
        stop_reading: StopReading,
    ) -> Result<BackendKey> {
        let mut state = self.state.lock();
        if state.is_closing {
            bail!(AdminShutdown, "the database system is shutting down");
        }
        if state.open.len() >= MAX_CONNECTIONS {
            bail!(TooManyConnections, "sorry, too many clients already");
        }
        let id = loop {
            state.last_id = state.last_id % i32::MAX + 1;
            if !state.open.contains_key(&state.last_id) {
                break state.last_id;
            }
        };
        let secret = rand::random();
        state.open.insert(id, Backend { secret, interrupt, stop_reading });
        Ok(BackendKey { id, secret })
    }

    pub(super) fn leave(&self, key: BackendKey) {
        self.state.lock().open.remove(&key.id);
        self.departed.notify_all();
    }

    /// A wrong key does nothing, and the requester is not told.
    pub fn cancel(&self, key: BackendKey) {
        let state = self.state.lock();
        if let Some(backend) = state.open.get(&key.id).filter(|open| open.secret == key.secret) {
            backend.interrupt.cancel();
        }
    }

    pub(super) fn terminate_all(&self) {
        let mut state = self.state.lock();
        state.is_closing = true;
        for backend in state.open.values() {
            backend.interrupt.terminate();
            (backend.stop_reading)();
        }
        self.departed.wait_while_for(&mut state, |state| !state.open.is_empty(), TERMINATION_GRACE);
    }
}
