//! The log, on standard error. `FRESHET_LOG` says how much goes into it.

use std::io::IsTerminal;

use clap::ValueEnum;
use tracing_subscriber::EnvFilter;

use crate::error::Error;

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    pub fn start(self) {
        let filter = EnvFilter::try_from_env("FRESHET_LOG").unwrap_or_else(|_| "warn".into());
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        match self {
            Self::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
            Self::Json => {
                log.json().flatten_event(true).with_current_span(false).init();
                // The usual report would be the only lines that are not JSON.
                std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
            }
        }
    }

    /// Why the server cannot run.
    pub fn report_fatal(self, error: &Error) {
        match self {
            Self::Text => eprintln!("freshet: {error}"),
            Self::Json => tracing::error!("{error}"),
        }
    }
}
