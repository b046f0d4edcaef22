//! A transaction reads its own uncommitted writes in materialized views.

use crate::harness::{Server, Session};

const VIEWS: [(&str, &str); 6] = [
    ("totals", "SELECT g, count(*) AS n, sum(v) AS s, max(v) AS m FROM t GROUP BY g"),
    ("named", "SELECT name, s FROM totals JOIN names USING (g)"),
    ("above", "SELECT id, s FROM t JOIN totals USING (g) WHERE v = m"),
    ("best", "SELECT id, v FROM t ORDER BY v DESC, id LIMIT 3"),
    ("lonely", "SELECT g FROM names WHERE NOT EXISTS (SELECT FROM t WHERE t.g = names.g)"),
    (
        "chain",
        "WITH RECURSIVE r (id) AS (SELECT g FROM names WHERE g = 1
            UNION SELECT t.v FROM r JOIN t USING (id)) SELECT id FROM r",
    ),
];

/// Each view has a plain twin, whose name ends in `_query`.
fn with_views(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(
        "CREATE TABLE t (id int PRIMARY KEY, g int, v int);
        CREATE TABLE names (g int PRIMARY KEY, name text);
        INSERT INTO t SELECT i, i % 8, i * 7 % 40 FROM generate_series(1, 40) i;
        INSERT INTO names SELECT i, 'n' || i FROM generate_series(0, 11) i",
    );
    for (name, query) in VIEWS {
        session.run(&format!("CREATE MATERIALIZED VIEW {name} AS {query}"));
        let query = query.replace("totals", "totals_query");
        session.run(&format!("CREATE VIEW {name}_query AS {query}"));
    }
    session.run("CREATE INDEX ON named (name)");
    session
}

#[track_caller]
fn check(session: &mut Session) {
    for (name, _) in VIEWS {
        let expected = session.sorted(&format!("TABLE {name}_query"));
        assert_eq!(session.sorted(&format!("TABLE {name}")), expected, "{name}");
    }
    let by_index = |view| format!("SELECT * FROM {view} WHERE name IN ('n1', 'n9')");
    assert_eq!(session.sorted(&by_index("named")), session.sorted(&by_index("named_query")));
}

/// A step that is given up makes the rest of the transaction evaluate, which the plan then shows.
fn evaluates(session: &mut Session, view: &str) -> bool {
    session.run(&format!("TABLE {view}"));
    !session.rows(&format!("EXPLAIN SELECT * FROM {view}")).concat().contains(view)
}

#[test]
fn views_follow_a_transaction_through_savepoints_and_others_commits() {
    let server = Server::start();
    let (mut session, mut other) = (with_views(&server), server.connect());
    for (round, isolation) in ["READ COMMITTED", "REPEATABLE READ"].into_iter().enumerate() {
        let id = 100 + round;
        session.run(&format!("BEGIN ISOLATION LEVEL {isolation}"));
        for sql in [
            &format!("INSERT INTO t VALUES ({id}, 9, 500)"),
            "UPDATE t SET v = v + 1 WHERE id < 20",
            "SAVEPOINT s",
            "DELETE FROM t WHERE g = 1 AND id < 30",
            "ROLLBACK TO s; DELETE FROM t WHERE id IN (2, 3, 4, 5, 6)",
            "UPDATE t SET id = -id, g = 10 WHERE id IN (7, -7)",
            "UPDATE names SET name = 'n9' WHERE g = 2",
            "CREATE TEMP TABLE aside AS SELECT * FROM totals; DROP TABLE aside",
            "UPDATE t SET v = s % 30 FROM totals WHERE totals.g = t.g AND id BETWEEN 8 AND 15",
        ] {
            session.run(sql);
            check(&mut session);
            if sql.starts_with("UPDATE") {
                other.run("UPDATE t SET v = v + 3, g = g % 7 + 1 WHERE id BETWEEN 35 AND 40");
                check(&mut session);
                check(&mut other);
            }
        }
        assert!(VIEWS.iter().all(|(view, _)| !evaluates(&mut session, view)), "{isolation}");
        session.run("COMMIT");
        check(&mut session);
    }
}

#[test]
fn repeatable_read_may_insert_a_key_that_its_snapshot_still_has() {
    let server = Server::start();
    let mut session = with_views(&server);
    session.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    server.connect().run("DELETE FROM t WHERE id = 1");
    session.run("INSERT INTO t VALUES (1, 11, 77)");
    check(&mut session);
    assert!(!evaluates(&mut session, "totals"));
}

#[test]
fn the_query_is_evaluated_where_a_step_would_be_wrong_or_cost_more() {
    let server = Server::start();
    let mut session = with_views(&server);
    for sql in [
        "TRUNCATE t; INSERT INTO t VALUES (1, 1, 1)",
        "INSERT INTO t SELECT i, i % 9, i FROM generate_series(100, 999) i",
        "ALTER TABLE t ADD w int DEFAULT 3; DELETE FROM t WHERE id = 1",
        "SET LOCAL max_view_staleness = '1s'; DELETE FROM t WHERE id = 1",
    ] {
        session.run(&format!("BEGIN; {sql}"));
        check(&mut session);
        assert!(evaluates(&mut session, "totals"), "{sql}");
        session.run("ROLLBACK");
    }

    session.run("CREATE MATERIALIZED VIEW ratios AS SELECT id, 100 / g AS r FROM t WHERE id > 40");
    session.run("BEGIN; INSERT INTO t VALUES (41, 4, 0)");
    assert_eq!(session.rows("TABLE ratios"), ["41|25"]);
    session.run("INSERT INTO t VALUES (42, 0, 0)");
    assert_eq!(session.sqlstate("TABLE ratios"), "22012");
    session.run("ROLLBACK");
    assert!(session.rows("TABLE ratios").is_empty());
}

#[test]
fn a_prepared_read_goes_back_to_the_view_after_a_transaction_that_evaluated_it() {
    let server = Server::start();
    let mut session = with_views(&server);
    session.run("PREPARE q AS SELECT n FROM totals WHERE g = 9");
    for (rows, is_stored) in [(1, true), (300, false), (2, true)] {
        session
            .run(&format!("BEGIN; INSERT INTO t SELECT -i, 9 FROM generate_series(1, {rows}) i"));
        assert_eq!(session.value("EXECUTE q"), rows.to_string());
        assert_eq!(session.rows("EXPLAIN EXECUTE q").concat().contains("totals"), is_stored);
        session.run("ROLLBACK");
    }
}
