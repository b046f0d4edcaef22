//! What `pg_stat_activity` shows of a statement that waits. `reading` and `back_pressure` cover the
//! waits for views.

use std::io::Write;

use crate::harness::{Server, eventually, filled_table, start_view};
use crate::stuck::Waiter;

#[test]
fn each_wait_has_its_event_until_it_ends() {
    let server = Server::start();
    let mut holder = filled_table(&server, 1000);
    start_view(&mut holder, "paused", 0, "SELECT * FROM t");
    holder.run("CREATE TABLE other (n int)");
    holder.run("BEGIN; LOCK other; DELETE FROM t WHERE id = 1; SELECT pg_advisory_lock(1)");
    let blockers = format!("{{{}}}", holder.value("SELECT pg_backend_pid()"));
    for (event, sql) in [
        ("Timeout|PgSleep", "SELECT pg_sleep(1000)"),
        ("Lock|relation", "INSERT INTO other VALUES (1)"),
        ("Lock|transactionid", "DELETE FROM t WHERE id = 1"),
        ("Lock|advisory", "SELECT pg_advisory_lock(1)"),
        ("IPC|Backfill", "WAIT"),
        ("IPC|Subscription", "SUBSCRIBE t"),
    ] {
        let waiter = Waiter::awaiting(event, &server, server.connect(), sql);
        let found = holder.value(&format!("SELECT pg_blocking_pids({})", waiter.pid));
        assert_eq!(found, if event.starts_with("Lock") { &blockers } else { "{}" });
        let own = "SELECT wait_event FROM pg_stat_activity WHERE pid = pg_backend_pid()";
        assert_eq!(waiter.cancel(&server).0.value(own), "NULL");
    }
}

#[test]
fn a_commit_waits_for_the_wal_and_a_copy_for_its_client() {
    let server = Server::start();
    let mut observer = filled_table(&server, 0);
    server.arm("pause epoch-syncing");
    let insert = "INSERT INTO t VALUES (1, 1, 1)";
    let waiter = Waiter::awaiting("IO|WALSync", &server, server.connect(), insert);
    eventually("the fsync is paused", || (!server.is_armed()).then_some(()));
    server.arm("");
    waiter.finish().1.unwrap();

    let mut await_event = |event: &str| {
        let sql =
            "SELECT wait_event FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'COPY%'";
        eventually(event, || (observer.rows(sql) == [event]).then_some(()));
    };
    let mut session = server.connect();
    let mut copy = session.client.copy_in("COPY t FROM STDIN").unwrap();
    copy.write_all(b"2\t2\t2\n").unwrap();
    await_event("ClientRead");
    copy.finish().unwrap();
    let endless = "COPY (SELECT generate_series(1, 1000000000)) TO STDOUT";
    let _unread = session.client.copy_out(endless).unwrap();
    await_event("ClientWrite");
    observer.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'COPY%'");
}
