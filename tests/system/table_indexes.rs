//! An index on a table is filled by a job, and kept by the transactions that write the table.

use std::thread;

use crate::harness::{Server, Session, eventually, filled_table};
use crate::stuck::patient;

const SUMS: &str = "SELECT k, sum(n) FROM t GROUP BY k";

/// Every value of `t.n` is below 600, so these lookups reach each row that has one.
#[track_caller]
fn assert_index_equals_scan(session: &mut Session) {
    let values: Vec<_> = (0..600).map(|n: i32| n.to_string()).collect();
    let mut found = Vec::new();
    for some in values.chunks(20) {
        let lookup = format!("SELECT id, k, n FROM t WHERE n IN ({})", some.join(", "));
        let plan = session.rows(&format!("EXPLAIN {lookup}")).concat();
        assert!(plan.contains("by_n"), "{plan}");
        found.extend(session.rows(&lookup));
    }
    found.sort();
    assert_eq!(found, session.sorted("SELECT id, k, n FROM t"));
}

fn start_index(session: &mut Session) {
    session.run("SET background_ddl = true; SET backfill_rate_limit = 100");
    session.run("CREATE INDEX by_n ON t (n)");
}

/// Waits until the job has done more than this many rows, and tells how many.
#[track_caller]
fn progress_beyond(session: &mut Session, rows: u64) -> u64 {
    eventually("the job goes on", || Some(session.jobs()[0].done).filter(|done| *done > rows))
}

fn finish_index(session: &mut Session) {
    session.run("ALTER INDEX by_n SET backfill_rate_limit TO DEFAULT");
    session.run("WAIT");
}

/// Changes indexed values and primary keys, on both sides of the scan's position.
fn churn(session: &mut Session, round: u32) {
    let part = round % 37;
    session.run(&format!("UPDATE t SET n = (n + 13) % 600 WHERE id % 37 = {part}"));
    session.run(&format!("UPDATE t SET id = -id WHERE id % 101 = {part}"));
    session.run(&format!("DELETE FROM t WHERE id % 211 = {part}"));
    session.run(&format!("INSERT INTO t VALUES (10000 + {round}, 0, {part})"));
}

#[test]
fn an_index_that_is_built_under_a_writer_equals_a_scan() {
    let server = Server::start();
    let (mut session, mut writer) = (filled_table(&server, 3000), patient(&server));
    start_index(&mut session);
    progress_beyond(&mut session, 0);
    let writing = thread::spawn(move || (0..30).for_each(|round| churn(&mut writer, round)));
    session.run("ALTER INDEX by_n SET backfill_rate_limit TO 2000");
    writing.join().unwrap();
    session.run("WAIT");
    assert_index_equals_scan(&mut session);
}

#[test]
fn an_index_that_is_built_across_a_truncate_equals_a_scan() {
    let server = Server::start();
    let mut session = filled_table(&server, 3000);
    start_index(&mut session);
    progress_beyond(&mut session, 0);
    session.run("TRUNCATE t; INSERT INTO t SELECT i, 1, i % 77 FROM generate_series(1, 2000) i");
    churn(&mut session, 1);
    finish_index(&mut session);
    assert_index_equals_scan(&mut session);
}

#[test]
fn an_index_that_is_built_across_kills_equals_a_scan() {
    let mut server = Server::start();
    let mut session = filled_table(&server, 3000);
    start_index(&mut session);
    let mut done = 0;
    for round in 0..3 {
        done = progress_beyond(&mut session, done);
        churn(&mut session, round);
        server.restart(&[]);
        session = patient(&server);
        assert!(session.jobs()[0].done >= done);
    }
    finish_index(&mut session);
    assert_index_equals_scan(&mut session);
}

#[test]
fn a_transaction_reaches_an_index_and_a_view_that_appeared_after_it_began() {
    // The wider rows make the transaction spill.
    for filler_bytes in [1, 10_000] {
        let server = Server::start_with(&["--workers", "2", "--memory", "32MB"]);
        let (mut creator, mut writer) = (patient(&server), filled_table(&server, 200));
        writer.run("ALTER TABLE t ADD COLUMN filler text");
        writer.run("BEGIN");
        writer.run("UPDATE t SET n = n + 1 WHERE k = 1; DELETE FROM t WHERE k = 2");
        writer.run(&format!(
            "INSERT INTO t SELECT i, 3, i % 600, repeat('x', {filler_bytes})
             FROM generate_series(201, 1000) i"
        ));
        creator.run("CREATE INDEX by_n ON t (n)");
        creator.run(&format!("CREATE MATERIALIZED VIEW sums AS {SUMS}"));
        writer.run("COMMIT");
        assert_eq!(creator.value("SELECT count(*) FROM t"), "980");
        assert_index_equals_scan(&mut creator);
        creator.assert_view_equals("sums", SUMS);
    }
}

#[test]
fn a_unique_index_that_has_failed_is_not_trusted() {
    let mut server = Server::start();
    filled_table(&server, 10).run("CREATE UNIQUE INDEX by_n ON t (n)");
    server.edit_catalog(|entry| {
        if entry["Job"]["statement"].as_str().is_some_and(|sql| sql.contains("by_n")) {
            entry["Job"]["state"] = "Failed".into();
            // Otherwise start-up would rebuild it.
            entry["Job"]["is_rebuild"] = true.into();
        }
    });
    server.restart(&[]);
    let mut session = patient(&server);
    let plan = session.rows("EXPLAIN SELECT id FROM t WHERE n = 7").concat();
    assert!(!plan.contains("by_n"), "{plan}");
    // The index lacks the first of these keys, and still has the second.
    session.run("INSERT INTO t VALUES (11, 0, 500)");
    session.run("DELETE FROM t WHERE n = 7");
    assert_eq!(session.sqlstate("INSERT INTO t VALUES (12, 0, 500)"), "23505");
    session.run("INSERT INTO t VALUES (13, 0, 7)");
    assert_eq!(session.sorted("SELECT id FROM t WHERE n IN (7, 500)"), ["11", "13"]);
}
