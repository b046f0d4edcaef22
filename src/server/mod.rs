//! Wiring the parts into a running server, and stopping it.

mod allocator;
mod exposure;
mod fail_points;
mod flags;
mod logging;
mod machine;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use clap::Parser;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use self::flags::{Cli, Serve};
use crate::error::{Error, Result, sql_error};
use crate::frontend::{Frontend, Sweeper};
use crate::storage::Store;
use crate::{config, epoch, maintain, meta, monitor, wire};

/// Runs the `freshet` command with the process's arguments.
pub fn main() -> ExitCode {
    let Cli::Serve(flags) = Cli::parse();
    let log = flags.log_format;
    log.start();
    allocator::suit(flags.memory_bytes());
    fail_points::arm();
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit of open files");
    }

    // The runtime accepts connections, frames HTTP and runs the coprocessor. Its thread has the
    // large stack because the coprocessor copies and compares plans.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_stack_size(config::THREAD_STACK_BYTES)
        .enable_all()
        .build();
    match runtime.map_err(os_error).and_then(|runtime| runtime.block_on(serve(flags))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log.report_fatal(&error);
            ExitCode::FAILURE
        }
    }
}

async fn serve(flags: Serve) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).map_err(os_error)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(os_error)?;
    let began = Instant::now();
    let (tls, password) = (flags.tls()?.map(Arc::new), exposure::first_password()?);
    let store = Store::open(&flags.data_dir, flags.memory_bytes())?;
    store.settle_locale(flags.locale)?.make_current();
    store.discard_outdated_jobs()?;
    let has_password =
        || Ok(password.is_some() || store.snapshot().catalog()?.root_verifier().is_some());
    let (listener, address) = listen(&flags.listen, has_password).await?;
    let http = match &flags.http {
        Some(http) => Some(listen(http, has_password).await?),
        None => None,
    };

    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        data_dir = ?flags.data_dir,
        memory_mb = flags.memory_bytes() >> 20,
        "the server is starting"
    );

    let mailbox = meta::Mailbox::new();
    let options = maintain::MaintainerOptions { inline_rows: flags.inline_rows };
    let view_store = store.open_view_store()?;
    let (committer, commit_threads) = epoch::start(store)?;
    let (maintainer, job_threads) =
        maintain::start(committer.clone(), view_store, options, mailbox.event_sink())?;
    let meta = meta::start(mailbox, committer.clone(), maintainer.clone(), flags.workers());
    let meta = tokio::spawn(meta).await;
    let meta = meta.map_err(|error| Error::internal(format!("recovery failed: {error}")))??;
    let frontend = Frontend::new(committer, maintainer, meta)?;
    // No connection is accepted before this.
    password.map_or(Ok(()), |password| frontend.set_first_password(&password))?;

    frontend.sources.start_all()?;
    let sweeper = Sweeper::start(frontend.clone())?;

    let (workers, startup_ms) = (frontend.catalog().system.workers, began.elapsed().as_millis());
    tracing::info!(%address, workers, startup_ms = startup_ms as u64, "the server is ready");
    println!("Freshet is ready. Connect with: {}", psql_command(address));
    if let Some((listener, address)) = http {
        let tls = tls.as_ref().map(|tls| tls.config.clone());
        println!("Watch it at http{}://{address}/", if tls.is_some() { "s" } else { "" });
        tokio::spawn(monitor::serve(listener, frontend.clone(), tls));
    }
    tokio::select! {
        _ = wire::serve(listener, frontend.clone(), tls, flags.timeouts()) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!(sessions = frontend.backends.count(), "the server is shutting down");
    frontend.backends.terminate_all();
    frontend.sources.stop_all();
    drop(sweeper);
    // A job may be waiting for a commit of its own.
    drop(job_threads);
    drop(commit_threads);
    tracing::info!("the server has stopped");
    Ok(())
}

async fn listen(
    name: &str,
    has_password: impl FnOnce() -> Result<bool>,
) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(&exposure::addresses(name, has_password)?[..]).await;
    let listener =
        bound.map_err(|error| sql_error!(IoError, "cannot listen on {name}: {error}"))?;
    let address = listener.local_addr().map_err(os_error)?;
    Ok((listener, address))
}

fn psql_command(address: SocketAddr) -> String {
    let (host, port) = (address.ip(), address.port());
    format!("psql -h {host} -p {port} -d {} -U {}", config::DATABASE, config::SUPERUSER)
}

fn os_error(error: std::io::Error) -> Error {
    sql_error!(IoError, "cannot start: {error}")
}
