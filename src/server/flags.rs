//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser};

use super::logging::LogFormat;
use super::machine;
use crate::meta::WorkerCount;
use crate::types::Locale;
use crate::wire::{Timeouts, Tls};
use crate::{config, limits};

const MIN_MEMORY_BYTES: u64 = 32 << 20;

/// Incrementally maintained materialized views behind the Postgres protocol.
#[derive(Parser)]
#[command(name = "freshet", version)]
pub enum Cli {
    /// Run the server until SIGTERM or Ctrl-C.
    Serve(Serve),
}

#[derive(Args)]
pub struct Serve {
    /// The folder that holds all data. It is created if it is missing.
    #[arg(long, env = "FRESHET_DATA_DIR", value_name = "FOLDER", default_value = "rocksdb-data")]
    pub data_dir: PathBuf,

    /// For a new data folder: C, or C.UTF-8 to give letters beyond ASCII their case [default: C].
    #[arg(long, env = "FRESHET_LOCALE", value_name = "NAME", value_parser = parse_locale)]
    pub locale: Option<Locale>,

    /// Where to accept connections. Port 0 picks a free one. Beyond loopback root needs a
    /// password, and FRESHET_ROOT_PASSWORD sets its first.
    #[arg(long, env = "FRESHET_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:4566")]
    pub listen: String,

    /// Where to serve the monitoring page, /metrics and /healthz [default: nowhere].
    #[arg(long, env = "FRESHET_HTTP", value_name = "ADDRESS")]
    pub http: Option<String>,

    /// A PEM file with the certificate chain for TLS, the server's own first.
    #[arg(long, env = "FRESHET_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// A PEM file with the certificate's private key.
    #[arg(long, env = "FRESHET_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Threads that maintain views [default: the number of cores].
    #[arg(long, env = "FRESHET_WORKERS", value_name = "COUNT",
          value_parser = clap::value_parser!(u32).range(1..=i64::from(config::MAX_WORKERS)))]
    workers: Option<u32>,

    /// What caches, queries and transactions share, such as 512MB or 4GB [default: half the machine's].
    #[arg(long, env = "FRESHET_MEMORY", value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,

    /// How long a client may take to log in.
    #[arg(long, env = "FRESHET_AUTHENTICATION_TIMEOUT", value_name = "SECONDS",
          default_value_t = limits::DEFAULT_AUTHENTICATION_SECONDS,
          value_parser = clap::value_parser!(u64).range(1..=3600))]
    authentication_timeout: u64,

    /// How long a client may leave a result unread, or a large message unfinished.
    #[arg(long, env = "FRESHET_SEND_TIMEOUT", value_name = "SECONDS",
          default_value_t = limits::DEFAULT_SEND_SECONDS,
          value_parser = clap::value_parser!(u64).range(1..))]
    send_timeout: u64,

    /// How the log on standard error is written. FRESHET_LOG=warn logs less, and debug more.
    #[arg(long, env = "FRESHET_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    /// For tests and benchmarks: the most changes that a step handles without the workers.
    #[arg(long, env = "FRESHET_INLINE_ROWS", hide = true, default_value_t = 4096)]
    pub inline_rows: usize,
}

impl Serve {
    pub fn tls(&self) -> crate::error::Result<Option<Tls>> {
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        files.map(|(certificate, key)| Tls::load(certificate, key)).transpose()
    }

    pub fn timeouts(&self) -> Timeouts {
        Timeouts {
            authentication: Duration::from_secs(self.authentication_timeout),
            send: Duration::from_secs(self.send_timeout),
        }
    }

    pub fn workers(&self) -> WorkerCount {
        self.workers.map_or_else(|| WorkerCount::Default(config::cores()), WorkerCount::Flag)
    }

    pub fn memory_bytes(&self) -> u64 {
        self.memory
            .unwrap_or_else(|| (machine::available_bytes().unwrap_or(0) / 2).max(MIN_MEMORY_BYTES))
    }
}

fn parse_locale(text: &str) -> Result<Locale, String> {
    Locale::from_name(text).ok_or_else(|| "expected C or C.UTF-8".into())
}

fn parse_size(text: &str) -> Result<u64, String> {
    let upper = text.trim().to_uppercase();
    let bytes = [("MB", 20), ("GB", 30), ("TB", 40)].into_iter().find_map(|(unit, shift)| {
        upper.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(1 << shift)
    });
    let bytes = bytes.filter(|bytes| *bytes >= MIN_MEMORY_BYTES);
    bytes.ok_or_else(|| "expected a size such as 512MB or 4GB, of at least 32MB".into())
}
