//! Reading a view by key while it is behind.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::harness::{Server, Session, eventually};

const SUMS: &str = "SELECT k, count(*), max(n), sum(n), avg(amount) FROM t GROUP BY k";

/// Creates `v`, and stops its job for good in the step that applies `change`.
fn held_view(server: &Server, query: &str, change: &str) -> Session {
    let mut session = server.connect();
    session
        .run("CREATE TABLE t (id int PRIMARY KEY, k int, n int, amount numeric(8, 2), x numeric)");
    session.run("INSERT INTO t SELECT i, i % 10, i, i, i FROM generate_series(1, 100) i");
    session.run(&format!("CREATE MATERIALIZED VIEW v AS {query}"));
    session.run("FLUSH");
    server.arm("hold fragment-runs");
    session.run(change);
    eventually("the job is held", || (!server.is_armed()).then_some(()));
    session
}

fn waits(session: &mut Session, read: &str) -> bool {
    let outcome = session.try_rows(&format!("SET LOCAL statement_timeout = 300; {read}"));
    outcome.is_err_and(|error| error.code().unwrap().code() == "57014")
}

#[test]
fn only_the_keys_that_a_backlog_touches_wait_for_it() {
    let server = Server::start();
    let mut session = held_view(&server, SUMS, "UPDATE t SET k = 2 WHERE id = 1");
    for keys in ["= 3", "= 3::bigint", "IN (3, 4)", "= ANY ('{5, 77}')"] {
        let expected = session.sorted(&format!("SELECT * FROM ({SUMS}) q WHERE k {keys}"));
        assert_eq!(session.sorted(&format!("SELECT * FROM v WHERE k {keys}")), expected);
    }
    session.run("INSERT INTO t VALUES (101, 77, 0); DELETE FROM t WHERE id = 4");
    for keys in ["= 1", "= 2::bigint", "IN (3, 4)", "= 77", "> 8", "= (SELECT 1)"] {
        assert!(waits(&mut session, &format!("SELECT * FROM v WHERE k {keys}")), "{keys}");
    }
    assert!(waits(&mut session, "SELECT * FROM v a, v b WHERE a.k = 3 AND b.k = 1"));
    assert_eq!(session.value("SELECT count FROM v WHERE k = 3"), "10");
    session.run("TRUNCATE t");
    assert!(waits(&mut session, "SELECT * FROM v WHERE k = 3"));
}

#[test]
fn every_key_waits_where_a_change_may_reach_others_or_fail() {
    for query in [
        "SELECT k, max(100 / n) FROM t GROUP BY k",
        "SELECT k, sum(x) FROM t GROUP BY k",
        "SELECT id AS k FROM t ORDER BY n LIMIT 5",
        "SELECT count(*)::int AS k FROM t GROUP BY t.k",
        "SELECT a.id AS k, b.n FROM t a JOIN t b ON b.id = a.k",
    ] {
        let server = Server::start();
        let mut session = held_view(&server, query, "INSERT INTO t VALUES (0, 0, 0)");
        assert!(waits(&mut session, "SELECT * FROM v WHERE k = 5"), "{query}");
    }
}

#[test]
fn a_read_by_key_sees_every_acknowledged_write() {
    let server = Server::start();
    let (mut writer, mut reader) = (server.connect(), server.connect());
    writer.run("CREATE TABLE t (id int PRIMARY KEY, k int, n int, amount numeric(8, 2))");
    let queries = [
        ("k", SUMS),
        ("id", "SELECT id, n FROM t WHERE n > 2"),
        ("k", "SELECT DISTINCT ON (k) k, n FROM t ORDER BY k, n, id"),
        ("amount", "SELECT amount, count(DISTINCT n) FROM t GROUP BY amount"),
    ];
    for (number, (_, query)) in queries.iter().enumerate() {
        writer.run(&format!("CREATE MATERIALIZED VIEW v{number} AS {query}"));
    }
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..400 {
        let [id, k, n, wanted] = [30, 12, 9, 12].map(|most| rng.random_range(0..most));
        writer.run(&match rng.random_range(0..4) {
            0 => format!("DELETE FROM t WHERE id = {id}"),
            _ => format!(
                "INSERT INTO t VALUES ({id}, {k}, {n}, {k}) \
                 ON CONFLICT (id) DO UPDATE SET k = {k}, n = {n}, amount = {n}"
            ),
        });
        for (number, (key, query)) in queries.iter().enumerate() {
            assert_eq!(
                reader.sorted(&format!("SELECT * FROM v{number} WHERE {key} = {wanted}")),
                reader.sorted(&format!("SELECT * FROM ({query}) q WHERE {key} = {wanted}")),
                "{query}"
            );
        }
    }
}

#[test]
fn a_key_that_was_read_before_shows_every_change() {
    let server = Server::start();
    let (mut session, mut writer) = (server.connect(), server.connect());
    session.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 1)");
    session.run("CREATE MATERIALIZED VIEW v AS SELECT n, count(*), max(100 / n) FROM t GROUP BY n");
    session.run("CREATE MATERIALIZED VIEW twice AS SELECT n FROM t");
    session.run("PREPARE counted (int) AS SELECT count, n FROM v WHERE n = $1 AND count < 4");
    assert_eq!(session.rows("SELECT * FROM twice WHERE n = 1"), ["1", "1"]);
    for (change, expected) in [
        ("SELECT", &["2|1"][..]),
        ("INSERT INTO t VALUES (3, 1)", &["3|1"]),
        ("RECOVER", &["3|1"]),
        ("INSERT INTO t VALUES (4, 1)", &[]),
        ("DELETE FROM t WHERE id > 1", &["1|1"]),
        ("TRUNCATE t", &[]),
    ] {
        writer.run(change);
        for _ in 0..2 {
            assert_eq!(session.rows("EXECUTE counted (1)"), expected, "after {change}");
        }
    }
    assert!(session.rows("EXECUTE counted (NULL)").is_empty());
    assert_eq!(session.rows("BEGIN; INSERT INTO t VALUES (1, 1); EXECUTE counted (1)"), ["1|1"]);
    session.run("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
    writer.run("INSERT INTO t VALUES (1, 1); FLUSH");
    assert!(session.rows("EXECUTE counted (1); SELECT * FROM t WHERE id = 1").is_empty());
    session.run("COMMIT; INSERT INTO t VALUES (2, 0)");
    session.run("FLUSH");
    assert_eq!(session.sqlstate("EXECUTE counted (1)"), "22012");
}
