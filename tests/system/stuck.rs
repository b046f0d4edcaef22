//! What the tests of views that fall behind share: such a view, and ways to watch those who wait.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use postgres::{Config, NoTls};

use crate::harness::{PATIENCE, Server, Session, eventually};

/// After this commit, `stuck` computes for far longer than any test runs, and uses no disk for it.
pub const JAM: &str = "INSERT INTO gate VALUES (1000000000000)";

/// Creates the table `gate (n, filler)` and the view `stuck (c)`, whose only row is 1 until [`JAM`].
pub fn gated_view(server: &Server, options: &str) -> Session {
    let mut session = patient(server);
    session.run("CREATE TABLE gate (n bigint, filler text); INSERT INTO gate VALUES (1)");
    session.run(&format!(
        "CREATE MATERIALIZED VIEW stuck {options} AS
         SELECT count(*) AS c FROM gate, generate_series(1, gate.n) i WHERE i % 2 = 1"
    ));
    session
}

/// A session whose statements fail rather than hang.
pub fn patient(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(&format!("SET statement_timeout = {}", PATIENCE.as_millis()));
    session
}

/// A session whose notices arrive as `SEVERITY: message`, even while its statement still runs.
pub fn overheard(server: &Server) -> (Session, Receiver<String>) {
    let (sender, notices) = mpsc::channel();
    let mut config: Config = server.url().parse().unwrap();
    config.notice_callback(move |notice| {
        sender.send(format!("{}: {}", notice.severity(), notice.message())).ok();
    });
    let mut session = server.connect();
    session.client = config.connect(NoTls).unwrap();
    (session, notices)
}

/// A statement that is waiting, usually for a view.
pub struct Waiter {
    pub pid: String,
    thread: JoinHandle<(Session, Result<Vec<String>, String>)>,
}

impl Waiter {
    /// Returns once `pg_stat_activity` shows the wait.
    #[track_caller]
    pub fn start(server: &Server, session: Session, sql: &str) -> Self {
        Self::awaiting("IPC|MaterializedView", server, session, sql)
    }

    /// Like [`Self::start`], for any `wait_event_type|wait_event`.
    #[track_caller]
    pub fn awaiting(event: &str, server: &Server, mut session: Session, sql: &str) -> Self {
        let (pid, statement) = (session.value("SELECT pg_backend_pid()"), sql.to_owned());
        let thread = thread::spawn(move || {
            let outcome = session.try_rows(&statement).map_err(|error| match error.code() {
                Some(state) => state.code().to_owned(),
                None => error.to_string(),
            });
            (session, outcome)
        });
        let mut observer = server.connect();
        let activity = format!(
            "SELECT state, wait_event_type, wait_event FROM pg_stat_activity WHERE pid = {pid}"
        );
        eventually(&format!("the statement waits for {event}"), || {
            assert!(!thread.is_finished(), "{sql}\nshould wait");
            (observer.value(&activity) == format!("active|{event}")).then_some(())
        });
        Self { pid, thread }
    }

    #[track_caller]
    pub fn cancel(self, server: &Server) -> (Session, Result<Vec<String>, String>) {
        assert_eq!(server.connect().value(&format!("SELECT pg_cancel_backend({})", self.pid)), "t");
        self.finish()
    }

    /// The session, and the statement's rows or its SQLSTATE.
    #[track_caller]
    pub fn finish(self) -> (Session, Result<Vec<String>, String>) {
        eventually("the wait ends", || self.thread.is_finished().then_some(()));
        self.thread.join().unwrap()
    }
}

/// The value of one series, on a server that was started with `--http`.
#[track_caller]
pub fn metric(server: &Server, series: &str) -> f64 {
    let mut socket = TcpStream::connect(server.monitor_url().split('/').nth(2).unwrap()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let request = "GET /metrics HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    socket.write_all(request.as_bytes()).unwrap();
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    let sample = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    sample.expect(series).parse().unwrap()
}
