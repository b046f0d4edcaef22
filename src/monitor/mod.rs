//! The HTTP side: a health check, metrics for Prometheus, and a page that changes nothing.
//!
//! `hyper` speaks the protocol on the runtime's thread. That thread also runs the coprocessor, so
//! each answer is made on a blocking one.

mod guard;
mod metrics;
mod routes;
mod status;

use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::config::ACCEPT_RETRY_DELAY;
use crate::frontend::Frontend;
use status::Watcher;

/// Further connections wait to be accepted.
const MAX_CONNECTIONS: usize = 64;
/// For a handshake, and for each request's header.
const PATIENCE: Duration = Duration::from_secs(10);

/// Accepts connections until the future is dropped. With `tls` it speaks only HTTPS.
pub async fn serve(listener: TcpListener, frontend: Arc<Frontend>, tls: Option<Arc<ServerConfig>>) {
    let watcher = Arc::new(Watcher::new(frontend));
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, _)) => {
                let connection = connect(socket, watcher.clone(), tls.clone());
                tokio::spawn(async move {
                    if let Err(error) = connection.await {
                        tracing::debug!(%error, "HTTP connection ended");
                    }
                    drop(place);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept an HTTP connection");
                sleep(ACCEPT_RETRY_DELAY).await;
            }
        }
    }
}

async fn connect(
    socket: TcpStream,
    watcher: Arc<Watcher>,
    tls: Option<Arc<ServerConfig>>,
) -> std::io::Result<()> {
    let Some(tls) = tls else { return converse(socket, watcher).await };
    converse(timeout(PATIENCE, TlsAcceptor::from(tls).accept(socket)).await??, watcher).await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    watcher: Arc<Watcher>,
) -> std::io::Result<()> {
    let service = service_fn(move |request: hyper::Request<_>| {
        let (watcher, (request, _)) = (watcher.clone(), request.into_parts());
        spawn_blocking(move || routes::answer(&watcher, &request))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    http.serve_connection(TokioIo::new(stream), service).await.map_err(std::io::Error::other)
}
