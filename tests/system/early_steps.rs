//! Steps that run while their epoch is still being written.

use std::thread;

use crate::harness::{Server, Session, eventually};

const JOIN: &str = "SELECT a.id % 7 AS k, count(b.id), sum(a.n + b.n) FROM t a
    LEFT JOIN t b ON b.id = a.n GROUP BY 1";
const TOTAL: &str = "SELECT sum(count) AS count, sum(sum) AS sum FROM v";

fn views(server: &Server) -> Session {
    let mut session = server.connect();
    session.run("CREATE TABLE t (id int PRIMARY KEY, n int)");
    session.run("INSERT INTO t SELECT i, i * 3 % 9000 FROM generate_series(1, 8000) i");
    session.run(&format!("CREATE MATERIALIZED VIEW v AS {JOIN}"));
    session.run(&format!("CREATE MATERIALIZED VIEW total AS {TOTAL}"));
    session.run("FLUSH");
    session
}

#[test]
fn a_step_runs_before_its_epoch_is_durable_and_is_not_seen_until_then() {
    let server = Server::start();
    let mut reader = views(&server);
    let before = reader.sorted("SELECT * FROM v");
    let mut writer = server.connect();
    server.arm("pause epoch-syncing");
    let commit = thread::spawn(move || writer.run("UPDATE t SET n = n + 1 WHERE id % 2 = 0"));
    eventually("the epoch waits for its sync", || (!server.is_armed()).then_some(()));
    eventually("the step has read the changes", || {
        let lines = reader.rows("EXPLAIN ANALYZE MATERIALIZED VIEW v");
        lines.iter().any(|line| line.contains("out=8000")).then_some(())
    });
    for _ in 0..50 {
        assert_eq!(reader.sorted("SELECT * FROM v"), before);
    }
    server.arm("go on");
    commit.join().unwrap();
    assert_ne!(reader.sorted("SELECT * FROM v"), before);
    reader.assert_view_equals("v", JOIN);
}

#[test]
fn small_and_large_commits_change_both_sides_of_a_lookup() {
    let mut server = Server::start();
    let mut session = views(&server);
    let mut old = server.connect();
    for change in [
        "UPDATE t SET n = n + 1 WHERE id <= 1500",
        "DELETE FROM t WHERE id % 3 = 0; INSERT INTO t SELECT i, i FROM generate_series(8001, 9500) i",
        "UPDATE t SET n = id * 5 % 9700",
        "TRUNCATE t; INSERT INTO t SELECT i, 2000 - i FROM generate_series(1, 1500) i",
    ] {
        let before = session.sorted("SELECT * FROM v");
        old.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM t LIMIT 1");
        session.run(change);
        session.assert_view_equals("v", JOIN);
        session.assert_view_equals("total", TOTAL);
        assert_eq!(old.sorted("SELECT * FROM v"), before);
        old.run("COMMIT");
    }
    server.restart(&[]);
    server.connect().assert_view_equals("v", JOIN);
}
