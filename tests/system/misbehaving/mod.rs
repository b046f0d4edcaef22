//! Clients that break the protocol, stall or vanish. What they held is released, and others are
//! served meanwhile.

mod messages;
mod raw;
mod sockets;

use crate::harness::{Server, Session, eventually};
use raw::{Raw, message};

const ENDLESS: &str = "SELECT repeat('x', 1000) FROM generate_series(1, 1000000000000)";

/// A client in a transaction that has locked the one row of `t`, and another client.
fn holding_a_lock(server: &Server) -> (Raw, Session) {
    let mut other = server.connect();
    other.run("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, n int)");
    other.run("INSERT INTO t VALUES (1, 0)");
    let mut raw = Raw::log_in(server.port());
    assert_eq!(raw.ask("BEGIN ISOLATION LEVEL REPEATABLE READ; UPDATE t SET n = 100"), "CCZ");
    assert_eq!(other.sqlstate("SELECT * FROM t FOR UPDATE NOWAIT"), "55P03");
    (raw, other)
}

/// The transaction is undone, and its session is gone with all that it had open.
#[track_caller]
fn assert_released(other: &mut Session) {
    assert_eq!(other.value("UPDATE t SET n = n + 1 RETURNING n"), "1");
    assert_eq!(other.value("SELECT count(*) FROM t"), "1");
    wait_until(other, "SELECT count(*) = 1 FROM pg_stat_activity");
}

#[track_caller]
fn wait_until(session: &mut Session, test: &str) {
    eventually(test, || (session.value(test) == "t").then_some(()));
}

fn wait_until_running(session: &mut Session, sql: &str) {
    let from = "FROM pg_stat_activity WHERE state = 'active'";
    wait_until(session, &format!("SELECT count(*) = 1 {from} AND query = $${sql}$$"));
}

#[test]
fn a_client_vanishes_in_a_transaction_or_in_half_a_message() {
    let server = Server::start();
    let commit = message(b'Q', b"COMMIT\0");
    for sent in [0, 3, commit.len() - 1] {
        let (mut raw, mut other) = holding_a_lock(&server);
        assert_eq!(raw.ask("DECLARE c CURSOR WITH HOLD FOR TABLE t; SAVEPOINT s"), "CCZ");
        raw.send(&commit[..sent]);
        assert_eq!(other.value("SELECT n FROM t"), "0");
        drop(raw);
        assert_released(&mut other);
    }
}

#[test]
fn a_large_message_that_stalls_gives_its_memory_back() {
    let server = Server::start_with(&["--memory", "32MB", "--send-timeout", "1"]);
    let (mut raw, mut other) = (Raw::log_in(server.port()), server.connect());
    let query = message(b'Q', &[&vec![b' '; 15 << 20][..], b"\0"].concat());
    let (most, last) = query.split_at(query.len() - 1);
    raw.send(most);
    other.run("SELECT pg_sleep(5)");
    let cannot_spill =
        "SELECT length(string_agg(repeat('x', 1000), '')) FROM generate_series(1, 2000)";
    assert_eq!(other.value(cannot_spill), "2000000");
    raw.send(last);
    assert_eq!(raw.replies(), "(53200)Z");
    assert_eq!(raw.ask("SELECT 1"), "TDCZ");
}

#[test]
fn a_client_vanishes_while_its_statement_runs_or_waits_for_a_lock() {
    let server = Server::start();
    for sql in [
        "SELECT count(*) FROM generate_series(1, 1000000000000)",
        "SELECT pg_sleep(1000)",
        "SELECT pg_advisory_lock(1)",
    ] {
        let (mut raw, mut other) = holding_a_lock(&server);
        other.run("SELECT pg_advisory_lock(1)");
        raw.query(sql);
        wait_until_running(&mut other, sql);
        drop(raw);
        // Until the session has ended, waiting for its row while it waits for ours is a deadlock.
        wait_until(&mut other, "SELECT count(*) = 1 FROM pg_stat_activity");
        assert_released(&mut other);
    }
}

#[test]
fn a_client_vanishes_in_a_copy() {
    let server = Server::start();
    let (mut raw, mut other) = holding_a_lock(&server);
    raw.query("COPY t FROM STDIN");
    assert_eq!(raw.reply(), "G");
    raw.send(&message(b'd', b"2\t2\n3\t"));
    drop(raw);
    assert_released(&mut other);
    drop(other);

    let (mut raw, mut other) = holding_a_lock(&server);
    raw.query(&format!("COPY ({ENDLESS}) TO STDOUT"));
    assert_eq!(raw.reply(), "H");
    drop(raw);
    assert_released(&mut other);
}

#[test]
fn a_client_that_never_reads_is_dropped_after_the_send_timeout() {
    let server = Server::start_with(&["--send-timeout", "1"]);
    let (mut raw, mut other) = holding_a_lock(&server);
    raw.query(ENDLESS);
    assert_released(&mut other);
}

#[test]
fn a_client_that_never_reads_is_dropped_by_a_timeout_a_cancel_or_a_termination() {
    let server = Server::start();
    let (mut raw, mut other) = holding_a_lock(&server);
    // Only a client that has stopped reading can keep this from ending with an error.
    raw.query("SET statement_timeout = '1s'; SELECT repeat('x', 50000000)");
    assert_released(&mut other);
    drop((raw, other));

    for signal in ["pg_cancel_backend", "pg_terminate_backend"] {
        let (mut raw, mut other) = holding_a_lock(&server);
        raw.query("SELECT repeat('x', 50000000)");
        assert_eq!(raw.reply(), "T");
        assert_eq!(other.value("SELECT n FROM t"), "0");
        other.run(&format!(
            "SELECT {signal}(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
        ));
        assert_released(&mut other);
    }
}

#[test]
fn a_panic_ends_its_statement_alone() {
    let server = Server::start();
    let (mut session, mut other) = (server.connect(), server.connect());
    session.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    server.arm("panic statement-ran");
    assert_eq!(session.sqlstate("INSERT INTO t VALUES (2)"), "XX000");
    other.run("INSERT INTO t VALUES (2)");

    session.run("BEGIN; INSERT INTO t VALUES (3); SAVEPOINT s");
    server.arm("panic statement-ran");
    assert_eq!(session.sqlstate("DELETE FROM t"), "XX000");
    assert_eq!(other.value("DELETE FROM t WHERE id = 1 RETURNING id"), "1");
    session.run("ROLLBACK TO s; COMMIT");
    assert_eq!(session.sorted("TABLE t"), ["2", "3"]);
}
