//! Starting, killing and talking to a server.

mod dumps;
mod folders;
mod jobs;
mod server;
mod session;
mod tls;

use std::time::{Duration, Instant};

pub use folders::outdate;
pub use jobs::{filled_table, hold_at, start_view};
pub use server::Server;
pub use session::{JobProgress, Session};
pub use tls::{certificate, openssl};

/// Far beyond what anything should take, so that only a hang meets it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks again and again until there is an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = attempt() {
            return answer;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
