//! Counts the open sockets, and ends those that take too long to log in.
//!
//! The deadline is for the whole login, however slowly its bytes arrive. When the lobby is full the
//! longest wait ends early, so silent connections cannot keep a real client out.

use std::collections::BTreeMap;
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::limits::MAX_PENDING_LOGINS;
use crate::sync::Mutex;

pub struct Lobby {
    timeout: Duration,
    max_sockets: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The connections that have not logged in yet, in order of arrival, each with its deadline.
    pending: BTreeMap<u64, (Instant, Arc<TcpStream>)>,
    arrivals: u64,
    sessions: usize,
}

/// A connection's place, given up when it is dropped.
pub struct Ticket {
    lobby: Arc<Lobby>,
    number: u64,
    has_logged_in: bool,
}

impl Lobby {
    pub fn new(timeout: Duration, max_sockets: usize) -> Arc<Self> {
        Arc::new(Self { timeout, max_sockets, state: Mutex::default() })
    }

    /// Returns `None` if open sessions use all the sockets that are allowed.
    pub fn enter(self: &Arc<Self>, socket: Arc<TcpStream>) -> Option<Ticket> {
        let mut state = self.state.lock();
        let places = MAX_PENDING_LOGINS.min(self.max_sockets.saturating_sub(state.sessions));
        if state.pending.len() >= places {
            let (_, (_, oldest)) = state.pending.pop_first()?;
            oldest.shutdown(Shutdown::Both).ok();
        }
        state.arrivals += 1;
        let number = state.arrivals;
        state.pending.insert(number, (Instant::now() + self.timeout, socket));
        Some(Ticket { lobby: self.clone(), number, has_logged_in: false })
    }

    /// Ends the logins that are overdue, and tells when the next will be.
    pub fn expire(&self) -> Option<Instant> {
        let mut state = self.state.lock();
        loop {
            let oldest = state.pending.first_entry()?;
            let (deadline, socket) = oldest.get();
            if *deadline > Instant::now() {
                return Some(*deadline);
            }
            socket.shutdown(Shutdown::Both).ok();
            oldest.remove();
        }
    }
}

impl Ticket {
    pub fn log_in(&mut self) {
        let mut state = self.lobby.state.lock();
        state.pending.remove(&self.number);
        state.sessions += 1;
        self.has_logged_in = true;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut state = self.lobby.state.lock();
        state.pending.remove(&self.number);
        state.sessions -= usize::from(self.has_logged_in);
    }
}
