//! The Postgres protocol.
//!
//! Tokio only accepts. Each connection then has a thread and a blocking socket of its own, so a
//! statement is plain synchronous code, a read costs no hand-off between threads, and a long
//! query holds up no one.
//!
//! ```text
//! socket -> Inbox -> startup, then Connection -> frontend::Session
//! socket <- Channel <----------------------------------'
//! ```
//!
//! The messages and their codec are `pgwire`'s; the order in which they flow is decided here.

mod auth;
mod channel;
mod connection;
mod inbox;
mod report;
mod startup;
mod tls;

use std::io;
use std::sync::Arc;
use std::thread;

use tokio::net::{TcpListener, TcpStream};

use crate::config;
use crate::frontend::Frontend;
pub use tls::Tls;

/// Accepts connections until the future is dropped.
pub async fn serve(listener: TcpListener, frontend: Arc<Frontend>, tls: Option<Arc<Tls>>) {
    loop {
        let accepted = listener.accept().await;
        if let Err(error) =
            accepted.and_then(|(socket, _)| spawn(socket, frontend.clone(), tls.clone()))
        {
            tracing::warn!(%error, "cannot accept a connection");
            tokio::time::sleep(config::ACCEPT_RETRY_DELAY).await;
        }
    }
}

fn spawn(socket: TcpStream, frontend: Arc<Frontend>, tls: Option<Arc<Tls>>) -> io::Result<()> {
    let socket = socket.into_std()?;
    let thread = thread::Builder::new().name("session".into());
    thread.stack_size(config::THREAD_STACK_BYTES).spawn(move || {
        if let Err(error) = connection::run(socket, frontend, tls.as_deref()) {
            tracing::debug!(%error, "connection ended");
        }
    })?;
    Ok(())
}
