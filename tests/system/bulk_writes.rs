//! Writes of many rows: their locks, and a COPY that several threads parse.

use std::io::Write;
use std::thread;

use postgres::error::DbError;

use crate::harness::{Server, Session, eventually};

fn insert(from: u32, to: u32) -> String {
    format!("INSERT INTO t SELECT i, i FROM generate_series({from}, {to}) i")
}

#[test]
fn large_transactions_wait_only_for_each_others_keys() {
    let server = Server::start_with(&["--memory", "32MB"]);
    let [mut first, mut second, mut small] = [(); 3].map(|()| server.connect());
    small.run("CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE)");
    first.run(&format!("BEGIN; {}", insert(1, 60_000)));
    small.run("SET lock_timeout = '200ms'; INSERT INTO t VALUES (0, 0)");
    second.run(&format!("BEGIN; {}; SAVEPOINT s", insert(100_001, 105_000)));
    second.run(&format!("{}; ROLLBACK TO s", insert(105_001, 110_000)));
    first.run(&insert(60_001, 61_000));
    small.run("INSERT INTO t VALUES (109000, 109000)");
    for row in ["5, -1", "-1, 3000", "20000, -1", "-1, 61000", "104000, -1"] {
        assert_eq!(small.sqlstate(&format!("INSERT INTO t VALUES ({row})")), "55P03", "{row}");
    }

    let waiter = thread::spawn(move || first.try_rows(&insert(104_000, 104_000)).map(drop));
    let is_waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted";
    eventually("the wait", || (small.value(is_waiting) == "1").then_some(()));
    let closing = second.try_rows(&insert(30_000, 30_000)).map(drop);
    // If this session is the victim, it still holds the locks from before its savepoint.
    second.run("ROLLBACK");
    let outcomes = [closing, waiter.join().unwrap()];
    let states: Vec<_> = outcomes.iter().filter_map(|it| it.as_ref().err()?.code()).collect();
    assert_eq!(states.iter().map(|state| state.code()).collect::<Vec<_>>(), ["40P01"]);
}

#[test]
fn a_large_update_and_deletion_retract_the_stored_rows() {
    let server = Server::start();
    let mut session = server.connect();
    let query = "SELECT u % 7, count(*), sum(u) FROM t GROUP BY 1";
    session.run(&format!("CREATE TABLE t (id int PRIMARY KEY, u int); {}", insert(1, 20_000)));
    session.run(&format!("CREATE MATERIALIZED VIEW v (a, b, c) AS {query}"));
    session.run("UPDATE t SET u = u + 1");
    session.run("BEGIN; DELETE FROM t WHERE id % 2 = 0; UPDATE t SET u = -u WHERE id % 3 = 0; END");
    assert_eq!(session.value("SELECT count(*), sum(abs(u)) FROM t"), "10000|100010000");
    session.assert_view_equals("v", query);
    let late_duplicate = format!("{} UNION ALL SELECT 19999, 0", insert(20_001, 25_000));
    assert_eq!(session.sqlstate(&late_duplicate), "23505");
}

/// Copies 9,000 lines of an id, a date and a note, some of which `edits` replace.
fn copy(session: &mut Session, table: &str, edits: &[(u32, &str)]) -> Result<u64, Box<DbError>> {
    let sql = format!("COPY {table} (id, day, note) FROM STDIN (FORMAT csv)");
    let mut writer = session.client.copy_in(&sql).unwrap();
    for id in 1..=9000 {
        match edits.iter().find(|(at, _)| *at == id) {
            Some((_, line)) => writeln!(writer, "{line}").unwrap(),
            None => writeln!(writer, "{id},2024-01-02,\"n,{id}\"").unwrap(),
        }
    }
    writer.finish().map_err(|error| error.as_db_error().unwrap().clone().into())
}

#[test]
fn a_large_copy_keeps_its_order_and_reports_its_first_error() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE DOMAIN remark AS text CHECK (VALUE <> 'rude');
        CREATE TABLE plain (note text NOT NULL, id int PRIMARY KEY, day date, spare int);
        CREATE TABLE numbered (n serial, id int UNIQUE, day date, note remark NOT NULL)",
    );
    let long = format!("7000,2024-01-02,{}", "x".repeat(100_000));
    for table in ["plain", "numbered"] {
        for (edits, state, place) in [
            (
                &[(5000, "x,,a"), (5001, "1,,a"), (8000, "y,,a")][..],
                "22P02",
                "5000, column id: \"x\"",
            ),
            (&[(3000, "2999,,a"), (3001, "x,,a")], "23505", "3000"),
            (&[(4000, "4000,,"), (4002, "4002,,a\rb")], "23502", "4000"),
            (&[(2000, "2000,,\"a\nb\""), (4002, "4002,,a\rb")], "22P04", "4003"),
            (&[(8999, "8999,,a,b"), (9000, "9000,,\"a")], "22P04", "8999: \"8999,,a,b\""),
            (&[(6000, "6000,03/04/2024,a")], "22007", "6000, column day: \"03/04/2024\""),
        ] {
            let error = copy(&mut session, table, edits).unwrap_err();
            let context = format!("COPY {table}, line {place}");
            assert_eq!((error.code().code(), error.where_()), (state, Some(&*context)));
        }
        session.run(&format!("TRUNCATE {table} RESTART IDENTITY"));
        let edits = [(3000, "3000,2024-01-02,a\n"), (7000, &long), (8000, "8000,01/13/2024,a")];
        assert_eq!(copy(&mut session, table, &edits).unwrap(), 9000);
        let summary = "sum(id), max(day), count(*) FILTER (WHERE note = 'n,' || id)";
        let summary = session.value(&format!("SELECT {summary} FROM {table}"));
        assert_eq!(summary, "40504500|2024-01-13|8997");
    }
    assert_eq!(session.value("SELECT count(*) FROM numbered WHERE n = id"), "9000");
    session.run("TRUNCATE numbered");
    let error = copy(&mut session, "numbered", &[(5000, "5000,,rude")]).unwrap_err();
    assert_eq!(error.where_(), Some("COPY numbered, line 5000, column note: \"rude\""));
}

#[test]
fn a_large_copy_checks_its_keys_against_stored_rows_own_writes_and_locks() {
    let server = Server::start();
    let [mut session, mut other] = [(); 2].map(|()| server.connect());
    let query = "SELECT note, count(*), sum(id) FROM t WHERE note = 'old' OR id < 3 GROUP BY 1";
    session.run(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, day date, note text);
        INSERT INTO t VALUES (0, NULL, 'old'), (7000, NULL, 'old');
        CREATE MATERIALIZED VIEW v AS {query}; SET lock_timeout = '100ms'"
    ));
    let failure = |session: &mut Session| {
        let error = copy(session, "t", &[]).unwrap_err();
        format!("{} {}", error.code().code(), error.where_().unwrap())
    };
    assert_eq!(failure(&mut session), "23505 COPY t, line 7000");
    for id in [500, 5000] {
        other.run(&format!("BEGIN; INSERT INTO t VALUES ({id})"));
        assert_eq!(failure(&mut session), format!("55P03 COPY t, line {id}"));
        other.run("ROLLBACK");
    }
    other.run("BEGIN; INSERT INTO t SELECT -i FROM generate_series(1, 2000) i");
    other.run("INSERT INTO t VALUES (6000)");
    assert_eq!(failure(&mut session), "55P03 COPY t, line 6000");
    other.run("ROLLBACK");

    session.run("BEGIN; DELETE FROM t WHERE id = 7000");
    assert_eq!(copy(&mut session, "t", &[]).unwrap(), 9000);
    other.run("SET lock_timeout = '100ms'");
    assert_eq!(other.sqlstate("INSERT INTO t VALUES (8000)"), "55P03");
    session.run("COMMIT");
    assert_eq!(session.value("SELECT count(*), count(day) FROM t"), "9001|9000");
    session.assert_view_equals("v", query);
}

#[test]
fn rows_are_changed_by_long_lists_of_keys_whatever_columns_they_were_stored_with() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE t (a int, b int, u int UNIQUE, spare text, PRIMARY KEY (a, b));
        INSERT INTO t SELECT i / 4, i % 4, i, 'x' FROM generate_series(0, 15999) i;
        CREATE TABLE child (u int PRIMARY KEY REFERENCES t (u) ON DELETE CASCADE);
        INSERT INTO child SELECT u FROM t",
    );
    let changes = ["ADD empty int", "ADD seven int DEFAULT 7", "DROP spare"];
    for (round, change) in changes.into_iter().enumerate() {
        session.run(&format!("ALTER TABLE t {change}"));
        session.run("CREATE MATERIALIZED VIEW v AS SELECT * FROM t");
        let keys = |first| (first..4000).step_by(10).map(|a: usize| a.to_string());
        let [deleted, updated] = [round, round + 5].map(|it| Vec::from_iter(keys(it)).join(", "));
        session.run(&format!(
            "BEGIN; UPDATE t SET empty = u WHERE a IN ({updated}, {round}) AND b = 1;
            DELETE FROM t WHERE a IN ({deleted}) AND u >= 0; COMMIT"
        ));
        let (left, set) = (16_000 - 1600 * (round + 1), 400 * (round + 1));
        let counts = "SELECT count(*), count(empty), (SELECT count(*) FROM child) FROM t";
        assert_eq!(session.value(counts), format!("{left}|{set}|{left}"));
        session.assert_view_equals("v", "SELECT * FROM t");
        session.run("DROP MATERIALIZED VIEW v");
    }
    session.run("INSERT INTO t (a, b, u) VALUES (-1, 0, 40)");
}
