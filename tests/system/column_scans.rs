//! Scans of large tables, which run on several threads and from the column cache, beside writers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::harness::{Server, Session, start_view};

const ROWS: u32 = 20_000;
const TOTALS: &str = "SELECT count(*), sum(balance) FROM account WHERE balance > -1000000";

fn accounts(server: &Server) -> Session {
    let mut session = server.connect();
    session.run("CREATE TABLE account (id int PRIMARY KEY, balance int)");
    session.run(&format!("INSERT INTO account SELECT i, 0 FROM generate_series(1, {ROWS}) i"));
    session
}

#[test]
fn a_scan_sees_whole_commits_and_an_old_snapshot_sees_none() {
    let server = Server::start();
    let (mut reader, mut old, is_done) =
        (accounts(&server), server.connect(), AtomicBool::new(false));
    let mut writer = server.connect();
    old.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
    old.run(TOTALS);
    thread::scope(|scope| {
        scope.spawn(|| {
            for id in 1..=300 {
                writer.run(&format!(
                    "UPDATE account SET id = -id, balance = {id} WHERE id = {id};
                     UPDATE account SET balance = balance - {id} WHERE id = {ROWS} - {id} % 50"
                ));
            }
            is_done.store(true, Ordering::Relaxed);
        });
        while !is_done.load(Ordering::Relaxed) {
            assert_eq!(reader.value(TOTALS), format!("{ROWS}|0"));
            assert_eq!(old.value("SELECT count(*) FROM account WHERE balance <> 0"), "0");
        }
    });
    assert_eq!(reader.value("SELECT count(*) FROM account WHERE balance > 0"), "300");
}

#[test]
fn a_cursor_keeps_its_rows_while_the_table_is_emptied_and_dropped() {
    let server = Server::start();
    let mut reader = accounts(&server);
    reader.run("BEGIN; DECLARE c CURSOR FOR SELECT id FROM account");
    let mut ids = reader.rows("FETCH 1000 FROM c");
    server.connect().run("TRUNCATE account");
    server.connect().run("DROP TABLE account");
    ids.extend(reader.rows("FETCH ALL FROM c"));
    let mut ids: Vec<u32> = ids.iter().map(|id| id.parse().unwrap()).collect();
    ids.sort_unstable();
    assert!(ids.into_iter().eq(1..=ROWS));
}

#[test]
fn backfills_and_their_lookups_read_the_cache_beside_writes() {
    let server = Server::start();
    let mut session = accounts(&server);
    let pairs = "SELECT a.id % 7 AS k, count(*), sum(b.balance) FROM account a
        JOIN account b ON b.id = a.balance WHERE a.balance > 2 AND a.id <> 9 GROUP BY 1";
    session.run("UPDATE account SET balance = id * 3 % 25000");
    for round in 0..3 {
        session.run(&format!("CREATE MATERIALIZED VIEW v{round} AS {pairs}"));
        session.run(&format!(
            "DELETE FROM account WHERE id % 500 = {round};
             UPDATE account SET id = -id, balance = 7 WHERE id % 700 = {round} + 10"
        ));
    }
    // Chunks of 3,000 rows end within the cached morsels, while those are being written.
    start_view(&mut session, "v3", 60_000, pairs);
    for id in 1..100 {
        session.run(&format!("UPDATE account SET balance = balance + 1 WHERE id = {id} * 150"));
    }
    session.run("WAIT");
    (0..4).for_each(|view| session.assert_view_equals(&format!("v{view}"), pairs));
}

#[test]
#[cfg(target_os = "linux")]
fn cursors_beyond_the_memory_for_reading_ahead_get_no_threads_and_the_same_rows() {
    let server = Server::start_with(&["--memory", "64MB"]);
    let mut session = accounts(&server);
    session.run("BEGIN");
    let threads = server.thread_count();
    let queries = [
        "SELECT id FROM account",
        "SELECT id FROM account WHERE id = ANY (ARRAY(SELECT generate_series(1, 2000)))",
        "SELECT id FROM account ORDER BY id LIMIT 2000",
    ];
    for (number, query) in queries.iter().cycle().take(90).enumerate() {
        session.run(&format!("DECLARE c{number} CURSOR FOR {query}; MOVE 600 IN c{number}"));
    }
    assert!(server.thread_count() < threads + 15, "{threads}, then {}", server.thread_count());
    let rest = [87, 88, 89].map(|number| session.rows(&format!("FETCH ALL FROM c{number}")));
    session.run("COMMIT");
    for (query, rest) in queries.iter().zip(rest) {
        assert_eq!(rest, session.rows(query)[600..], "{query}");
    }
}
