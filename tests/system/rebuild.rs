//! Starting on jobs whose layout is another release's.

use crate::harness::{Server, Session, eventually, filled_table, outdate};

const SUMS: &str = "SELECT k, sum(n), max(id) FROM t GROUP BY k";
const BEST: &str = "SELECT k, sum FROM sums ORDER BY sum DESC, k LIMIT 3";
const BEST_FROM_TABLE: &str = "SELECT k, sum(n) FROM t GROUP BY k ORDER BY 2 DESC, k LIMIT 3";

/// A rebuild of `sums`, or of the index on an expression, begins paused.
fn views_and_indexes() -> Server {
    let server = Server::start();
    let mut session = filled_table(&server, 2000);
    session.run("ALTER TABLE t ADD code int UNIQUE, ADD name text");
    session.run("UPDATE t SET code = id, name = 'Name ' || id");
    session.run("CREATE UNIQUE INDEX folded ON t (lower(name))");
    session.run(&format!("CREATE MATERIALIZED VIEW sums AS {SUMS}"));
    session.run("CREATE INDEX by_max ON sums (max)");
    session.run(&format!("CREATE MATERIALIZED VIEW best AS {BEST}"));
    session.run("ALTER MATERIALIZED VIEW sums SET backfill_rate_limit TO 0");
    session.run("ALTER INDEX folded SET backfill_rate_limit TO 0");
    server
}

fn unfinished(session: &mut Session) -> Vec<String> {
    session.sorted("SELECT name FROM freshet_catalog.jobs WHERE ended_at IS NULL")
}

fn write_and_check(session: &mut Session, id: u32) {
    session.run(&format!("INSERT INTO t VALUES ({id}, 3, {id}, {id}, 'Name {id}')"));
    session.run("UPDATE t SET n = n + k WHERE id % 7 = 0");
    assert_eq!(session.sqlstate("INSERT INTO t (id, code) VALUES (0, 1999)"), "23505");
    for taken in [1999, id] {
        let insert = format!("INSERT INTO t (id, name) VALUES (0, 'NAME {taken}')");
        assert_eq!(session.sqlstate(&insert), "23505");
        let upsert = format!("{insert} ON CONFLICT (lower(name)) DO UPDATE SET n = 1 RETURNING id");
        assert_eq!(session.value(&upsert), taken.to_string());
    }
    session.assert_view_equals("sums", SUMS);
    session.assert_view_equals("best", BEST_FROM_TABLE);
    assert_eq!(session.value(&format!("SELECT k FROM sums WHERE max = {id}")), "3");
}

fn finish(session: &mut Session) {
    session.run("ALTER MATERIALIZED VIEW sums SET backfill_rate_limit TO DEFAULT");
    session.run("ALTER INDEX folded SET backfill_rate_limit TO DEFAULT");
    session.run("WAIT");
    assert!(session.rows("EXPLAIN SELECT * FROM best").concat().contains("Scan best"));
}

#[test]
fn a_rebuild_survives_crashes_while_reads_and_writes_go_on() {
    let mut server = views_and_indexes();
    let old_state = server.connect().rows("SELECT id FROM freshet_catalog.internal_tables");
    server.edit_catalog(outdate);
    for point in ["upgrade-discarded", "job-replanned", "job-replanned"] {
        server.arm(&format!("crash {point}"));
        assert!(!server.try_restart(&[]), "{point}");
    }
    server.restart(&[]);
    let mut session = server.connect();
    assert_eq!(unfinished(&mut session), ["best", "by_max", "folded", "sums"]);
    write_and_check(&mut session, 5000);
    let jobs = session.jobs();
    assert_eq!(session.sqlstate(&format!("CANCEL JOBS {}", jobs[1].id)), "55000");
    assert_eq!(session.sqlstate("SUBSCRIBE sums"), "55000");
    assert_eq!(session.value("SELECT bool_and(indisvalid) FROM pg_index"), "t");

    session.run("ALTER MATERIALIZED VIEW sums SET backfill_rate_limit TO 200");
    eventually("the rebuild is under way", || (session.jobs()[1].done >= 50).then_some(()));
    session.run("ALTER MATERIALIZED VIEW sums SET backfill_rate_limit TO 0");
    write_and_check(&mut session, 5001);
    let held = session.jobs();
    server.restart(&["--workers", "3"]);
    session = server.connect();
    assert_eq!(session.jobs(), held);
    write_and_check(&mut session, 5002);

    finish(&mut session);
    write_and_check(&mut session, 5003);
    server.restart(&[]);
    session = server.connect();
    assert_eq!(session.jobs(), []);
    write_and_check(&mut session, 5004);
    assert!(server.stored_relations().iter().all(|id| !old_state.contains(&id.to_string())));
}

#[test]
fn only_an_outdated_job_and_those_built_on_it_are_rebuilt() {
    let mut server = views_and_indexes();
    server.edit_catalog(|entry| {
        if entry["Job"]["statement"].as_str().is_some_and(|sql| sql.contains("VIEW sums")) {
            outdate(entry);
        }
    });
    server.restart(&[]);
    let mut session = server.connect();
    assert_eq!(unfinished(&mut session), ["best", "by_max", "sums"]);
    finish(&mut session);
    write_and_check(&mut session, 5000);
}

#[test]
fn a_rebuild_that_fails_leaves_its_view_readable() {
    let mut server = views_and_indexes();
    server.edit_catalog(outdate);
    server.restart(&[]);
    let mut session = server.connect();
    server.arm("panic fragment-runs");
    session.run("ALTER MATERIALIZED VIEW sums SET backfill_rate_limit TO DEFAULT");
    session.run("WAIT MATERIALIZED VIEW sums");
    assert_eq!(
        session.value("SELECT state FROM freshet_catalog.jobs WHERE name = 'sums'"),
        "failed"
    );
    session.assert_view_equals("sums", SUMS);
}

#[test]
fn a_view_that_this_release_cannot_maintain_is_evaluated() {
    let mut server = views_and_indexes();
    server.edit_catalog(|entry| {
        outdate(entry);
        if let Some(sql) = entry.pointer_mut("/Relation/kind/MaterializedView/definition/sql") {
            *sql = sql.as_str().unwrap().replace("GROUP BY", "WHERE random() < 2 GROUP BY").into();
        }
    });
    for id in [5000, 5001] {
        server.restart(&[]);
        let mut session = server.connect();
        let failed = "SELECT name FROM freshet_catalog.jobs WHERE state = 'failed'";
        assert_eq!(session.sorted(failed), ["best", "by_max", "sums"]);
        write_and_check(&mut session, id);
    }
    assert!(server.log().contains("\"sums\" cannot be rebuilt"), "{}", server.log());
    let mut session = server.connect();
    assert_eq!(session.sqlstate("CREATE MATERIALIZED VIEW more AS TABLE sums"), "55000");
    session.run("DROP MATERIALIZED VIEW sums CASCADE");
}

#[test]
fn an_outdated_job_that_only_a_session_owned_is_removed() {
    let mut server = Server::start();
    let mut session = filled_table(&server, 100);
    server.arm("crash job-started");
    assert!(session.try_rows(&format!("CREATE MATERIALIZED VIEW sums AS {SUMS}")).is_err());
    server.edit_catalog(outdate);
    server.restart(&[]);
    assert_eq!(server.connect().sqlstate("SELECT * FROM sums"), "42P01");
}
