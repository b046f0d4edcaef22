//! Too many connections, and logins that never end.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::raw::{Raw, STARTUP, packet};
use crate::harness::{Server, Session, eventually};

/// A server that a shell starts after setting its limits.
struct Limited {
    process: Child,
    port: u16,
    _folder: tempfile::TempDir,
}

impl Limited {
    fn start(ulimits: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let script =
            format!("{ulimits} && exec \"$0\" serve --listen 127.0.0.1:0 --data-dir \"$1\"");
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_freshet")]).arg(folder.path());
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let port = greeting.split(' ').skip_while(|word| *word != "-p").nth(1).unwrap();
        Self { process, port: port.parse().unwrap(), _folder: folder }
    }

    fn connect(&self) -> Session {
        Session::connect(&format!("postgresql://root@127.0.0.1:{}/dev", self.port)).unwrap()
    }

    /// Logs in until that is refused.
    fn fill(&self) -> Vec<Raw> {
        let mut clients = Vec::new();
        loop {
            match Raw::try_log_in(self.port) {
                Ok(client) => clients.push(client),
                Err(replies) => {
                    assert_eq!(replies, "(53300).");
                    return clients;
                }
            }
        }
    }

    fn wait_for_a_place(&self) {
        eventually("a client is admitted", || Raw::try_log_in(self.port).ok());
    }
}

impl Drop for Limited {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn a_thousand_connections_fit_though_the_soft_limit_of_files_is_low() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let server = Limited::start("ulimit -S -n 128");
    let mut clients = server.fill();
    assert_eq!(clients.len(), 1000);
    assert_eq!(clients[0].ask("SELECT 1"), "TDCZ");
    clients.pop();
    server.wait_for_a_place();
}

#[test]
fn clients_cannot_take_the_files_that_the_store_needs() {
    let server = Limited::start("ulimit -n 128");
    let silent: Vec<_> = (0..200).map(|_| Raw::connect(server.port)).collect();
    let mut session = server.connect();
    let clients = server.fill();
    assert_eq!(clients.len(), 63);
    silent.into_iter().for_each(|mut raw| assert_eq!(raw.replies(), "."));
    session.run("CREATE TABLE t AS SELECT generate_series(1, 100000) AS n");
    drop(clients);
    server.wait_for_a_place();
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_threads_or_of_files_stops_only_new_connections() {
    use rlimit::{Resource, prlimit};

    let server = Limited::start("true");
    let mut session = server.connect();
    let pid = server.process.id() as i32;
    let restrict = |resource: Resource, soft| {
        let before = resource.get().unwrap();
        prlimit(pid, resource, Some((soft, before.1)), None).unwrap();
        move || prlimit(pid, resource, Some(before), None).unwrap()
    };

    // There is no room for another stack.
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let mapped_kb = status.split("VmSize:").nth(1).unwrap().split_whitespace().next().unwrap();
    let lift = restrict(Resource::AS, (mapped_kb.parse::<u64>().unwrap() << 10) + (100 << 20));
    server.fill();
    assert_eq!(session.value("SELECT 1"), "1");
    lift();
    server.wait_for_a_place();

    let lift = restrict(Resource::NOFILE, 0);
    let mut waiting = Raw::connect(server.port);
    waiting.send(&packet(STARTUP));
    assert_eq!(session.value("SELECT 1 FROM pg_sleep(0.3)"), "1");
    lift();
    assert!(waiting.replies().ends_with('Z'));
}

#[test]
fn a_login_has_one_deadline_however_its_bytes_trickle() {
    let server = Server::start_with(&["--authentication-timeout", "2"]);
    let mut session = server.connect();
    session.run("CREATE USER u PASSWORD 'tulip'");
    let [mut silent, mut asked, mut slow] = [(); 3].map(|()| Raw::connect(server.port()));
    asked.send(&packet(b"\0\x03\0\0user\0u\0database\0dev\0\0"));
    slow.send(&10_000_u32.to_be_bytes());
    let mut sent = 0;
    eventually("the server hangs up", || {
        sent += 1;
        (!slow.send(b"x")).then_some(())
    });
    assert!(sent < 9_000);
    assert_eq!(silent.replies(), ".");
    assert_eq!(asked.replies(), "R.");
    assert_eq!(session.value("SELECT 1"), "1");
}
