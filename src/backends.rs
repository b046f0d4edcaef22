//! The open sessions, as other threads see them: to list them, to cancel a statement, or to shut
//! down.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::catalog::{DatabaseId, RoleId};
use crate::error::{Interrupt, Result, bail};
use crate::limits::MAX_CONNECTIONS;
use crate::sync::{Condvar, Mutex};
use crate::types::Timestamp;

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

#[derive(Clone, Copy)]
pub enum Signal {
    Cancel,
    Terminate,
}

/// What `pg_stat_ssl` shows of a connection with TLS.
#[derive(Clone)]
pub struct Encryption {
    pub version: &'static str,
    pub cipher: &'static str,
    pub bits: i32,
}

/// What `pg_stat_activity` shows of a session. The session keeps it current.
#[derive(Clone)]
pub struct Activity {
    pub role: RoleId,
    pub database: DatabaseId,
    pub peer: Option<SocketAddr>,
    pub encryption: Option<Encryption>,
    pub application: String,
    pub state: &'static str,
    /// The text of the latest statement, which may have ended. It may contain a password.
    pub query: String,
    /// The id under which `pg_stat_statements` counts that statement.
    pub query_id: Option<i64>,
    pub connected_at: Timestamp,
    pub transaction_started_at: Option<Timestamp>,
    pub query_started_at: Option<Timestamp>,
    pub state_changed_at: Timestamp,
}

impl Activity {
    const MAX_QUERY_BYTES: usize = 1023;

    pub fn new(role: RoleId, database: DatabaseId, peer: Option<SocketAddr>) -> Self {
        let now = Timestamp::now();
        Self {
            role,
            database,
            peer,
            encryption: None,
            application: String::new(),
            state: "idle",
            query: String::new(),
            query_id: None,
            connected_at: now,
            transaction_started_at: None,
            query_started_at: None,
            state_changed_at: now,
        }
    }

    pub fn start(&mut self, sql: &str, transaction_started_at: Timestamp) {
        let now = Timestamp::now();
        sql[..sql.floor_char_boundary(Self::MAX_QUERY_BYTES)].clone_into(&mut self.query);
        (self.state, self.state_changed_at, self.query_started_at) = ("active", now, Some(now));
        self.transaction_started_at = Some(transaction_started_at);
    }
}

struct Backend {
    activity: Arc<Mutex<Activity>>,
    secret: i32,
    interrupt: Arc<Interrupt>,
    stop_reading: StopReading,
}

impl Backend {
    fn signal(&self, signal: Signal) {
        match signal {
            Signal::Cancel => self.interrupt.cancel(),
            Signal::Terminate => {
                self.interrupt.terminate();
                (self.stop_reading)();
            }
        }
    }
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
    /// The databases that are being dropped or renamed. New sessions wait for the outcome.
    barred: BTreeSet<DatabaseId>,
}

/// Keeps new sessions out of a database until it is dropped.
pub struct Bar<'a> {
    backends: &'a Backends,
    database: DatabaseId,
}

impl Drop for Bar<'_> {
    fn drop(&mut self) {
        self.backends.state.lock().barred.remove(&self.database);
        self.backends.departed.notify_all();
    }
}

impl Backends {
    pub fn join(
        &self,
        activity: Arc<Mutex<Activity>>,
        interrupt: Arc<Interrupt>,
        stop_reading: StopReading,
    ) -> Result<BackendKey> {
        let database = activity.lock().database;
        let mut state = self.state.lock();
        while state.barred.contains(&database) {
            self.departed.wait(&mut state);
        }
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
        state.open.insert(id, Backend { activity, secret, interrupt, stop_reading });
        Ok(BackendKey { id, secret })
    }

    pub fn leave(&self, key: BackendKey) {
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

    /// Returns false if there is no such session. `permit` is given the role that the session
    /// logged in as.
    pub fn signal(
        &self,
        id: i32,
        signal: Signal,
        permit: impl FnOnce(RoleId) -> Result<()>,
    ) -> Result<bool> {
        let state = self.state.lock();
        let Some(backend) = state.open.get(&id) else { return Ok(false) };
        permit(backend.activity.lock().role)?;
        backend.signal(signal);
        Ok(true)
    }

    pub fn count(&self) -> usize {
        self.state.lock().open.len()
    }

    /// Returns the ids of a database's sessions.
    pub fn sessions_in(&self, database: DatabaseId) -> Vec<i32> {
        let state = self.state.lock();
        let inside = state.open.iter().filter(|(_, it)| it.activity.lock().database == database);
        inside.map(|(id, _)| *id).collect()
    }

    /// Waits for any other bar on the database to be lifted.
    pub fn bar(&self, database: DatabaseId, interrupt: &Interrupt) -> Result<Bar<'_>> {
        while !self.state.lock().barred.insert(database) {
            self.await_departure();
            interrupt.check()?;
        }
        Ok(Bar { backends: self, database })
    }

    /// Returns when a session has ended, or else after a moment.
    pub fn await_departure(&self) {
        self.departed.wait_for(&mut self.state.lock(), Interrupt::POLL_INTERVAL);
    }

    pub fn activities(&self) -> Vec<(i32, Activity)> {
        let state = self.state.lock();
        state.open.iter().map(|(id, backend)| (*id, backend.activity.lock().clone())).collect()
    }

    /// Returns each session's id and interrupt. Locks and waits identify a session by its
    /// interrupt.
    pub fn interrupts(&self) -> Vec<(i32, Arc<Interrupt>)> {
        self.state.lock().open.iter().map(|(id, it)| (*id, it.interrupt.clone())).collect()
    }

    /// Ends every session and admits no more. A commit that is under way finishes first.
    pub fn terminate_all(&self) {
        let mut state = self.state.lock();
        state.is_closing = true;
        state.open.values().for_each(|backend| backend.signal(Signal::Terminate));
        let deadline = Instant::now() + TERMINATION_GRACE;
        self.departed.wait_while_until(&mut state, |state| !state.open.is_empty(), deadline);
    }
}
