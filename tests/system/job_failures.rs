//! The ways in which backfills are known to go wrong, one test each.

use std::thread;

use crate::harness::{Server, Session, eventually, filled_table, hold_at, start_view};

const ALL: &str = "SELECT * FROM t";

fn actors(session: &mut Session) -> String {
    session.value("SELECT count(*) FROM freshet_catalog.actors")
}

fn finish(session: &mut Session, query: &str) {
    session.run("ALTER MATERIALIZED VIEW v SET backfill_rate_limit TO DEFAULT");
    eventually("the job ends", || session.jobs().is_empty().then_some(()));
    session.assert_view_equals("v", query);
}

fn rows_done(session: &mut Session) -> String {
    session.value("SELECT rows_done, rows_total, state FROM freshet_catalog.jobs WHERE name = 'v'")
}

#[test]
fn recovery_onto_fewer_workers_builds_a_new_tracker() {
    let server = Server::start_with(&["--workers", "6", "--inline-rows", "0"]);
    let mut session = filled_table(&server, 1000);
    start_view(&mut session, "v", 200, ALL);
    assert_eq!(actors(&mut session), "6");
    eventually("the job has begun", || (session.jobs()[0].done > 0).then_some(()));

    session.run("ALTER SYSTEM SET workers = 2");
    assert_eq!(actors(&mut session), "2");
    eventually("the job ends", || {
        let jobs = session.jobs();
        assert!(jobs.iter().all(|job| job.done < job.total), "the job is stuck at 100%");
        jobs.is_empty().then_some(())
    });
    session.assert_view_equals("v", ALL);
    assert_eq!(rows_done(&mut session), "1000|1000|finished");
}

#[test]
fn finished_vnodes_are_not_scanned_again_after_scaling_in() {
    let server = Server::start_with(&["--workers", "4", "--inline-rows", "0"]);
    let mut session = filled_table(&server, 2000);
    start_view(&mut session, "v", 1000, ALL);
    hold_at(&mut session, "v", 600);
    session.run("ALTER MATERIALIZED VIEW v SET PARALLELISM = 1");
    assert_eq!(actors(&mut session), "1");
    finish(&mut session, ALL);
    assert_eq!(rows_done(&mut session), "2000|2000|finished");
}

#[test]
fn a_change_just_ahead_of_the_scan_is_kept() {
    let server = Server::start();
    let mut session = filled_table(&server, 300);
    start_view(&mut session, "v", 400, ALL);
    // Each commit changes every row, so one that shares an epoch with a chunk changes the chunk.
    thread::scope(|scope| {
        for writer in 0..4 {
            let mut session = server.connect();
            scope.spawn(move || {
                while !session.jobs().is_empty() {
                    session.run(&format!("UPDATE t SET n = n + 1 WHERE id % 4 = {writer}"));
                }
            });
        }
    });
    session.assert_view_equals("v", ALL);
}

#[test]
fn an_update_may_move_a_key_across_the_position() {
    let server = Server::start();
    let mut session = server.connect();
    // One vnode, so that the position is a plain id.
    session.run("SET streaming_max_parallelism = 1");
    session.run("CREATE TABLE t (id int PRIMARY KEY, n int)");
    session.run("INSERT INTO t SELECT i * 10, i FROM generate_series(1, 1000) i");
    session
        .run("CREATE MATERIALIZED VIEW descending AS SELECT * FROM t ORDER BY id DESC LIMIT 900");
    start_view(&mut session, "v", 300, ALL);
    let before = hold_at(&mut session, "v", 100);
    start_view(&mut session, "w", 300, "SELECT * FROM descending");
    hold_at(&mut session, "w", 100);

    session.run("UPDATE t SET id = 9995 WHERE id = 10; UPDATE t SET id = 9985 WHERE id = 20");
    session.run("UPDATE t SET id = 15 WHERE id = 9990; UPDATE t SET id = 20000 WHERE id = 9980");
    session.run("UPDATE t SET id = 25 WHERE id = 9970");
    let after = session.jobs()[0];
    assert_eq!((after.done, after.total), (before.done, before.total + 2 - 3));
    session.run("ALTER MATERIALIZED VIEW w SET backfill_rate_limit TO DEFAULT");
    finish(&mut session, ALL);
    session.assert_view_equals("w", "SELECT * FROM t ORDER BY id DESC LIMIT 900");
}

#[test]
fn the_upstream_may_hold_duplicates_and_be_distributed_by_another_key() {
    let server = Server::start();
    let mut session = filled_table(&server, 600);
    let upstream = "SELECT a.n % 3 AS x, b.k FROM t a JOIN t b ON a.n = b.id";
    session.run(&format!("CREATE MATERIALIZED VIEW up AS {upstream}"));
    start_view(&mut session, "v", 400, "SELECT * FROM up");
    let held = hold_at(&mut session, "v", 100);
    assert_eq!(held.total.to_string(), session.value("SELECT count(*) FROM up"));
    session.run("DELETE FROM t WHERE id % 5 = 0; UPDATE t SET n = 7 WHERE id % 3 = 0");
    finish(&mut session, upstream);
}

#[test]
fn a_mass_delete_leaves_only_the_rows_that_remain_ahead() {
    let server = Server::start();
    let mut session = filled_table(&server, 20_000);
    start_view(&mut session, "v", 0, ALL);
    session.run("DELETE FROM t WHERE id % 1000 <> 0");
    assert_eq!(session.jobs()[0].total, 20);

    // A vnode's position only moves on, so its tombstones are crossed once.
    let table = session.value("SHOW INTERNAL TABLES");
    let positions = format!("SELECT count(*) FROM {table}");
    assert_eq!(session.value(&positions), "256");
    session.run("ALTER MATERIALIZED VIEW v SET backfill_rate_limit TO 10");
    hold_at(&mut session, "v", 5);
    assert!(session.value(&positions).parse::<u32>().unwrap() < 250);
    finish(&mut session, ALL);
    assert_eq!(rows_done(&mut session), "20|20|finished");
}

#[test]
fn rescaling_and_recovery_keep_the_rate_limit_and_the_row_count() {
    let mut server = Server::start();
    let mut session = filled_table(&server, 1000);
    start_view(&mut session, "v", 500, ALL);
    let held = hold_at(&mut session, "v", 50);
    let expected = format!("{}|1000|paused", held.done);
    for statement in
        ["ALTER MATERIALIZED VIEW v SET PARALLELISM = 5", "RECOVER", "ALTER SYSTEM SET workers = 3"]
    {
        session.run(statement);
        assert_eq!(rows_done(&mut session), expected, "after {statement}");
    }
    server.restart(&["--workers", "1"]);
    let mut session = server.connect();
    assert_eq!(rows_done(&mut session), expected);
    assert_eq!(session.value("SELECT rate_limit FROM freshet_catalog.jobs"), "0");
    finish(&mut session, ALL);
}

#[test]
fn a_job_with_nothing_to_scan_finishes_after_a_crash() {
    for point in ["job-placed", "job-started", "job-scanned"] {
        for query in ["SELECT count(*) FROM t", "VALUES (1), (2)"] {
            let mut server = Server::start();
            let mut session = filled_table(&server, 0);
            session.run("SET background_ddl = true; SET backfill_rate_limit = 0");
            server.arm(&format!("crash {point}"));
            assert!(session.try_rows(&format!("CREATE MATERIALIZED VIEW v AS {query}")).is_err());
            server.restart(&[]);
            let mut session = server.connect();
            assert_eq!(session.jobs(), []);
            session.assert_view_equals("v", query);
        }
    }
}

#[test]
fn a_frontend_that_subscribes_in_mid_backfill_has_the_internal_tables() {
    let query = "SELECT k, max(n) FROM t GROUP BY k";
    let mut server = Server::start();
    let mut session = filled_table(&server, 500);
    start_view(&mut session, "v", 0, query);
    start_view(&mut session, "doomed", 0, query);
    let tables = session.sorted("SHOW INTERNAL TABLES");

    server.restart(&[]);
    let mut session = server.connect();
    assert_eq!(session.sorted("SHOW INTERNAL TABLES"), tables);
    session.run("DROP MATERIALIZED VIEW doomed");
    finish(&mut session, query);
    let left = session.rows("SHOW INTERNAL TABLES");
    assert_eq!(left.len() * 2, tables.len());
    left.iter().for_each(|table| session.run(&format!("SELECT * FROM {table}")));
}

#[test]
fn a_job_that_was_never_announced_can_be_aborted() {
    let mut server = Server::start();
    let mut session = filled_table(&server, 10);
    session.run("SET background_ddl = true");
    server.arm("crash job-reserved");
    assert!(session.try_rows("CREATE MATERIALIZED VIEW v AS SELECT * FROM t").is_err());
    server.restart(&[]);
    let mut session = server.connect();
    assert_eq!(session.rows("SHOW MATERIALIZED VIEWS"), [""; 0]);
    session.run("CREATE MATERIALIZED VIEW v AS SELECT * FROM t");
    session.assert_view_equals("v", ALL);
}

#[test]
fn cancel_and_drop_cascade_leave_nothing_behind() {
    let mut server = Server::start();
    let mut session = filled_table(&server, 1000);
    start_view(&mut session, "v", 500, "SELECT a.id, b.n FROM t a JOIN t b ON a.n = b.id");
    let id = hold_at(&mut session, "v", 100).id;
    assert_eq!(session.value(&format!("CANCEL JOB {id}")), id.to_string());
    assert_eq!(session.jobs(), []);
    assert_eq!(session.rows("SHOW INTERNAL TABLES"), [""; 0]);
    server.await_stored_relations(1);

    start_view(&mut session, "v", 0, ALL);
    start_view(&mut session, "on_v", 0, "SELECT * FROM v");
    assert_eq!(session.sqlstate("DROP TABLE t"), "2BP01");
    session.run("DROP TABLE t CASCADE");
    assert_eq!(session.jobs(), []);
    server.restart(&[]);
    server.await_stored_relations(0);
}

#[test]
fn rescale_drop_cancel_and_recover_may_race() {
    let server = Server::start();
    let mut session = filled_table(&server, 500);
    for _ in 0..15 {
        start_view(&mut session, "v", 100, "SELECT k, count(*) FROM t GROUP BY k");
        let cancel = format!("CANCEL JOB {}", session.jobs()[0].id);
        let rescale = "ALTER MATERIALIZED VIEW v SET PARALLELISM = 3";
        thread::scope(|scope| {
            for statement in [rescale, "DROP MATERIALIZED VIEW v", &cancel, "RECOVER", rescale] {
                let mut session = server.connect();
                scope.spawn(move || {
                    if let Err(error) = session.try_rows(statement) {
                        assert_eq!(
                            error.code().map(|code| code.code()),
                            Some("42P01"),
                            "{error:?}"
                        );
                    }
                });
            }
        });
        assert_eq!(session.jobs(), []);
        assert_eq!(actors(&mut session), "0");
    }
    session.run("SET background_ddl = false; SET backfill_rate_limit = -1");
    session.run("CREATE MATERIALIZED VIEW v AS SELECT * FROM t");
    session.assert_view_equals("v", ALL);
}

#[test]
fn a_transaction_that_began_before_create_reaches_the_view() {
    let server = Server::start();
    let mut session = filled_table(&server, 100);
    let mut earlier = server.connect();
    earlier.run("BEGIN; INSERT INTO t VALUES (0, 0, 0), (500, 1, 1); DELETE FROM t WHERE id = 7");
    session.run("CREATE MATERIALIZED VIEW done AS SELECT * FROM t");
    session.run("CREATE INDEX ON t (n)");
    start_view(&mut session, "v", 0, ALL);
    earlier.run("COMMIT");
    finish(&mut session, ALL);
    session.assert_view_equals("done", ALL);
    assert_eq!(session.value("SELECT count(*), max(id) FROM v"), "101|500");
    assert_eq!(
        session.sorted("SELECT id FROM t WHERE n = 1"),
        session.sorted("SELECT id FROM t WHERE n + 0 = 1")
    );
}

#[test]
fn a_job_that_is_dropped_writes_no_partial_output() {
    let query = "SELECT count(*), sum(n) FROM t";
    let server = Server::start();
    let mut session = filled_table(&server, 1000);
    start_view(&mut session, "v", 300, query);
    start_view(&mut session, "on_v", -1, "SELECT * FROM v");
    eventually("the job has begun", || (session.jobs()[0].done > 0).then_some(()));
    session.run("DROP MATERIALIZED VIEW v CASCADE");
    assert_eq!(session.rows("SELECT state FROM freshet_catalog.jobs"), ["cancelled", "cancelled"]);
    session.run("INSERT INTO t VALUES (0, 0, 0)");
    server.await_stored_relations(1);
    start_view(&mut session, "v", -1, query);
    finish(&mut session, query);
}

#[test]
fn an_error_on_partial_input_does_not_abort_the_job() {
    let query = "SELECT 1000 / count(*), 7 / (count(*) / 1000) AS late FROM t";
    let server = Server::start();
    let mut session = filled_table(&server, 1000);
    session
        .run(&format!("CREATE MATERIALIZED VIEW v WITH (backfill_rate_limit = 2000) AS {query}"));
    assert_eq!(session.value("SELECT * FROM v"), "1|7");
}
