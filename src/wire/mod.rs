//! The Postgres protocol.
//!
//! Tokio only accepts. Each connection then has a thread and a blocking socket of its own, so a
//! statement is plain synchronous code, a read costs no hand-off between threads, and a long
//! query holds up no one.
//!
//! ```text
//! socket -> Inbox -> startup, then Connection -> frontend::protocol
//! socket <- Channel <----------------------------------'
//! ```
//!
//! The messages and their codec are `pgwire`'s; the order in which they flow is decided here.

mod auth;
mod channel;
mod connection;
mod inbox;
mod layout;
mod lobby;
mod report;
mod startup;
mod tls;

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use pgwire::messages::Message;
use pgwire::messages::response::ErrorResponse;
use tokio::net::TcpListener;

use crate::config;
use crate::error::sql_error;
use crate::frontend::Frontend;
use lobby::Lobby;
pub use tls::Tls;

/// How long the server waits for a client.
#[derive(Clone, Copy)]
pub struct Timeouts {
    pub authentication: Duration,
    pub send: Duration,
}

/// What all connections share.
struct Service {
    frontend: Arc<Frontend>,
    tls: Option<Arc<Tls>>,
    send_timeout: Duration,
}

/// Accepts connections until the future is dropped.
pub async fn serve(
    listener: TcpListener,
    frontend: Arc<Frontend>,
    tls: Option<Arc<Tls>>,
    timeouts: Timeouts,
) {
    let service = Arc::new(Service { frontend, tls, send_timeout: timeouts.send });
    // A store that cannot open a file stops taking writes, so clients get only half of the files.
    let files = rlimit::Resource::NOFILE.get().map_or(u64::MAX, |(soft, _)| soft);
    let lobby =
        Lobby::new(timeouts.authentication, usize::try_from(files / 2).unwrap_or(usize::MAX));
    loop {
        let deadline = lobby.expire();
        let overdue = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now).into());
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = overdue, if deadline.is_some() => continue,
        };
        let socket = accepted.and_then(|(socket, _)| socket.into_std());
        if let Err(error) = socket.and_then(|socket| admit(socket.into(), &lobby, &service)) {
            tracing::warn!(%error, "cannot accept a connection");
            tokio::time::sleep(config::ACCEPT_RETRY_DELAY).await;
        }
    }
}

fn admit(socket: Arc<TcpStream>, lobby: &Arc<Lobby>, service: &Arc<Service>) -> io::Result<()> {
    let Some(ticket) = lobby.enter(socket.clone()) else {
        turn_away(&socket, "The server is at its limit of open files.");
        return Ok(());
    };
    let (own, service) = (socket.clone(), service.clone());
    let thread = thread::Builder::new().name("session".into());
    let spawned = thread.stack_size(config::THREAD_STACK_BYTES).spawn(move || {
        if let Err(error) = connection::run(own, ticket, &service) {
            tracing::debug!(%error, "connection ended");
        }
    });
    spawned.map(drop).inspect_err(|_| turn_away(&socket, "The server cannot start a thread."))
}

/// The socket does not block yet, and its buffer is empty.
fn turn_away(mut socket: &TcpStream, detail: &str) {
    let error = sql_error!(TooManyConnections, "sorry, too many clients already");
    let fields = report::fields("FATAL", &error.with_detail(detail), None);
    let mut message = BytesMut::new();
    if ErrorResponse::new(fields).encode(&mut message).is_ok() {
        socket.write_all(&message).ok();
    }
}
