//! The log, on standard error. `FRESHET_LOG` says how much goes into it.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::{self, Write};
use std::io::IsTerminal;

use clap::ValueEnum;
use tracing::field::Field;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::{Writer, debug_fn};

use crate::error::Error;

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    pub fn start(self) {
        // The user's directives come last, so they replace the default level or refine it.
        // sqlparser's debug lines quote the constants of statements, which may be secrets.
        let chosen = std::env::var("FRESHET_LOG").unwrap_or_default();
        let filter = EnvFilter::new(format!("info,sqlparser=off,{chosen}"));
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        match self {
            Self::Text => log
                .with_ansi(std::io::stderr().is_terminal())
                .fmt_fields(debug_fn(write_field).delimited(" "))
                .init(),
            Self::Json => log.json().flatten_event(true).with_current_span(false).init(),
        }
        // The usual report is not JSON, and it would repeat a user's text without escaping it.
        std::panic::set_hook(Box::new(move |panic| {
            let (thread, backtrace) = (std::thread::current(), Backtrace::capture());
            tracing::error!(thread = thread.name(), "{panic}");
            if matches!((self, backtrace.status()), (Self::Text, BacktraceStatus::Captured)) {
                eprintln!("{backtrace}");
            }
        }));
    }

    /// Why the server cannot run.
    pub fn report_fatal(self, error: &Error) {
        match self {
            Self::Text => eprintln!("freshet: {error}"),
            Self::Json => tracing::error!("{error}"),
        }
    }
}

fn write_field(writer: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    if field.name() != "message" {
        write!(writer, "{}=", field.name())?;
    }
    write!(OneLine(writer), "{value:?}")
}

/// Escapes line breaks and control characters. Names and errors quote what users have written,
/// which could otherwise pass for further lines of the log, or steer a terminal.
struct OneLine<W>(W);

impl<W: Write> Write for OneLine<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|character| {
            match character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
                true => write!(self.0, "{}", character.escape_default()),
                false => self.0.write_char(character),
            }
        })
    }
}
