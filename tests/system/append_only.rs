//! Tables to which rows can only be added.

use crate::harness::{Server, Session, eventually, hold_at, start_view};

const BEST: &str = "SELECT k, min(v), max(v) FROM t GROUP BY k";
const TOP: &str = "SELECT id FROM t ORDER BY v DESC, id LIMIT 2";

fn with_table(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(
        "CREATE TYPE mood AS ENUM ('low');
         CREATE TABLE t (id int PRIMARY KEY, k int, v int, m mood DEFAULT 'low') APPEND ONLY;
         INSERT INTO t SELECT i, i % 3, i FROM generate_series(1, 300) i",
    );
    session
}

fn is_planned_for_growth(session: &mut Session) -> bool {
    let plan = session.rows(&format!("EXPLAIN CREATE MATERIALIZED VIEW x AS {BEST}")).concat();
    plan.contains("append-only") && !plan.contains("inputs")
}

#[test]
fn nothing_changes_or_removes_its_rows() {
    let server = Server::start();
    let mut session = with_table(&server);
    let merge = "MERGE INTO t USING (VALUES (1), (400)) s (id) ON t.id = s.id WHEN";
    for sql in [
        "UPDATE t SET v = 0",
        "DELETE FROM t WHERE false",
        "WITH gone AS (DELETE FROM t RETURNING id) SELECT * FROM gone",
        "TRUNCATE t",
        "INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET v = 0",
        &format!("{merge} MATCHED THEN DELETE"),
        &format!("{merge} MATCHED THEN UPDATE SET v = 0"),
        "ALTER TABLE t ALTER v TYPE bigint",
        "ALTER TABLE t ADD r float DEFAULT random()",
        "ALTER TABLE t DROP CONSTRAINT t_pkey",
        "ALTER TYPE mood RENAME VALUE 'low' TO 'high'",
    ] {
        let error = session.error(sql);
        assert_eq!(error.code().code(), "42809", "{sql}");
        assert!(error.message().ends_with("table \"t\", which is append-only"), "{sql}");
    }
    session.run("CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (0), (1), (2)");
    session.run("ALTER TABLE t ADD at date, ADD FOREIGN KEY (k) REFERENCES p");
    for sql in [
        "ALTER TABLE t SET (retention = '1 day', retention_column = at)",
        "ALTER TABLE t ADD FOREIGN KEY (k) REFERENCES p ON DELETE CASCADE",
        "CREATE TABLE c (k int REFERENCES p ON UPDATE SET NULL) APPEND ONLY",
        "CREATE TABLE c (k int REFERENCES p ON DELETE CASCADE); ALTER TABLE c SET (append_only)",
    ] {
        assert_eq!(session.sqlstate(sql), "42P16", "{sql}");
    }
    assert_eq!(session.sqlstate("TRUNCATE p CASCADE"), "42809");
    assert_eq!(session.sqlstate("ALTER TABLE t SET (append_only = maybe)"), "22023");
    session.run(&format!(
        "{merge} NOT MATCHED THEN INSERT VALUES (s.id);
         INSERT INTO t VALUES (1), (401) ON CONFLICT DO NOTHING; SELECT FROM t FOR UPDATE"
    ));
    assert_eq!(session.value("SELECT count(*) FROM t"), "302");
}

#[test]
fn it_survives_restarts_and_dumps_and_is_not_copied_by_like() {
    let mut server = Server::start();
    let mut session = with_table(&server);
    session.run(&format!("CREATE MATERIALIZED VIEW best AS {BEST}"));
    session.run("CREATE TABLE alike (LIKE t INCLUDING ALL); DELETE FROM alike");
    session.run("CREATE TABLE copied APPEND ONLY AS TABLE t");
    assert!(session.value("SHOW CREATE TABLE t").ends_with("WITH (append_only = 'true')"));
    let copy = Server::restored_from(&server.dump());
    assert!(server.terminate());
    server.restart(&[]);
    for mut session in [server.connect(), copy.connect()] {
        assert_eq!(session.sqlstate("DELETE FROM copied"), "42809");
        assert!(is_planned_for_growth(&mut session));
        session.run("INSERT INTO t VALUES (0, 0, -5)");
        session.assert_view_equals("best", BEST);
    }
}

#[test]
fn a_backfill_takes_inserts_and_never_sees_those_that_are_rolled_back() {
    let server = Server::start();
    let mut session = with_table(&server);
    start_view(&mut session, "best", 100, BEST);
    hold_at(&mut session, "best", 1);
    server.connect().run(&format!(
        "BEGIN; INSERT INTO t VALUES (-1, 0, 500), (1000, 1, -1); CREATE MATERIALIZED VIEW top AS {TOP};
         SAVEPOINT s; INSERT INTO t VALUES (-2, 0, 900); ROLLBACK TO s; COMMIT"
    ));
    session.run("ALTER MATERIALIZED VIEW best SET backfill_rate_limit TO DEFAULT; WAIT");
    session.assert_view_equals("best", BEST);
    assert_eq!(session.sorted("TABLE top"), ["-1", "300"]);
    assert_eq!(server.faults(), "");
}

#[test]
fn ending_it_rebuilds_the_views_that_rely_on_it() {
    let server = Server::start();
    let mut session = with_table(&server);
    session.run(&format!("CREATE MATERIALIZED VIEW best AS {BEST}; CREATE INDEX ON best (max)"));
    session.run("CREATE MATERIALIZED VIEW above AS SELECT sum(max) FROM best");
    session.run(&format!(
        "BEGIN; CREATE MATERIALIZED VIEW top AS {TOP}; ALTER TABLE t RESET (append_only);
         DELETE FROM t WHERE v > 200; COMMIT"
    ));
    assert!(!is_planned_for_growth(&mut session));
    session.run("DELETE FROM t WHERE v > 100");
    assert_eq!(session.value("TABLE above"), "297");
    assert_eq!(session.sorted("TABLE top"), ["100", "99"]);

    assert_eq!(session.sqlstate("DELETE FROM t; ALTER TABLE t SET (append_only)"), "55006");
    session.run("PREPARE wipe AS DELETE FROM t WHERE v = 100; EXECUTE wipe");
    server.connect().run("ALTER TABLE t SET (append_only)");
    assert_eq!(session.sqlstate("EXECUTE wipe"), "42809");
    assert!(is_planned_for_growth(&mut session));
    session.assert_view_equals("best", BEST);
    assert_eq!(server.faults(), "");
}

#[test]
fn a_transaction_that_races_with_a_change_of_it_fails() {
    let server = Server::start();
    let (mut first, mut second) = (with_table(&server), server.connect());
    first.run(&format!("BEGIN; CREATE MATERIALIZED VIEW best AS {BEST}"));
    second.run("ALTER TABLE t RESET (append_only)");
    assert_eq!(first.sqlstate("COMMIT"), "40001");

    first.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    second.run("ALTER TABLE t SET (append_only)");
    assert_eq!(first.sqlstate("DELETE FROM t"), "40001");

    first.run("ROLLBACK; BEGIN; ALTER TABLE t RESET (append_only)");
    second.run(&format!("CREATE MATERIALIZED VIEW best AS {BEST}"));
    assert_eq!(first.sqlstate("COMMIT"), "40001");
}

#[test]
fn ending_it_while_a_view_is_being_planned_anew_discards_that_plan() {
    let server = Server::start();
    let (mut session, mut other) = (with_table(&server), server.connect());
    let query = format!("SELECT k, max, n FROM ({BEST}) best JOIN u ON n = k");
    session.run("CREATE TABLE u AS SELECT 0 AS n");
    session.run(&format!("CREATE MATERIALIZED VIEW best AS {query}"));
    server.arm("pause job-planned");
    let altering = std::thread::spawn(move || other.run("ALTER TABLE u ALTER n TYPE bigint"));
    eventually("the view is planned", || (!server.is_armed()).then_some(()));
    session.run("ALTER TABLE t RESET (append_only)");
    server.arm("go on");
    altering.join().unwrap();
    session.run("DELETE FROM t WHERE v > 100");
    assert_eq!(session.rows("TABLE best"), ["0|99|0"]);
    assert_eq!(server.faults(), "");
}

#[test]
fn a_transaction_reads_its_own_inserts_until_it_rolls_them_back() {
    let server = Server::start();
    let mut session = with_table(&server);
    session.run("INSERT INTO t SELECT i, 1, 1 FROM generate_series(1000, 6000) i");
    session.run(&format!("CREATE MATERIALIZED VIEW best AS {BEST}"));
    for (sql, most) in [
        ("BEGIN; INSERT INTO t VALUES (-1, 0, 500)", "500"),
        ("SAVEPOINT s; INSERT INTO t VALUES (-2, 0, 900)", "900"),
        ("ROLLBACK TO s", "500"),
        ("ALTER TABLE t RESET (append_only); DELETE FROM t WHERE v >= 300", "297"),
        ("ROLLBACK TO s; COMMIT", "500"),
    ] {
        session.run(sql);
        assert_eq!(session.value("SELECT max FROM best WHERE k = 0"), most, "{sql}");
    }
    assert_eq!(server.faults(), "");
}
