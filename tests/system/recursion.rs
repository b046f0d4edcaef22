//! WITH RECURSIVE in a view: its limit, its cost and its recovery. `e2e_test/views/recursion.sql`
//! compares its results with PostgreSQL's.

use crate::harness::Server;

const REACH: &str = "WITH RECURSIVE r AS (
    SELECT a, b FROM link UNION SELECT r.a, l.b FROM r JOIN link l ON l.a = r.b) SELECT * FROM r";

#[test]
fn an_endless_recursion_is_an_error_until_its_cause_is_removed() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE link (a int, b int);
         INSERT INTO link VALUES (1, 2), (1, 2), (2, 3), (2, 3);
         CREATE MATERIALIZED VIEW walks AS WITH RECURSIVE w (id) AS (
           SELECT 1 UNION ALL SELECT b FROM w JOIN link ON a = id) SELECT id, count(*) FROM w GROUP BY id",
    );
    for _ in 0..2 {
        session.run("INSERT INTO link VALUES (3, 1)");
        let error = session.error("TABLE walks");
        assert_eq!(error.code().code(), "54000");
        assert!(error.message().starts_with("recursive query does not end"), "{error:?}");
        session.run("DELETE FROM link WHERE a = 3");
        assert_eq!(session.sorted("TABLE walks"), ["1|1", "2|2", "3|4"]);
    }
    let held = session.rows("SHOW INTERNAL TABLES").into_iter().find(|it| it.contains("_held_"));
    assert_eq!(session.value(&format!("SELECT count(*) FROM {}", held.unwrap())), "0");
}

#[test]
fn a_round_that_falls_below_the_limit_goes_on_from_where_it_stopped() {
    let server = Server::start();
    let mut session = server.connect();
    // Each round has as many copies of its row as the table's rows squared.
    session.run(
        "CREATE TABLE copy (id int);
         INSERT INTO copy SELECT generate_series(1, 100);
         CREATE MATERIALIZED VIEW deep AS WITH RECURSIVE n (i) AS (
           SELECT 1 FROM (SELECT 1 FROM copy) a, (SELECT 1 FROM copy) b UNION ALL SELECT i + 1 FROM n WHERE i < 400)
           SELECT max(i), count(*) FROM n",
    );
    session.run("INSERT INTO copy SELECT generate_series(101, 300)");
    assert_eq!(session.sqlstate("TABLE deep"), "54000");
    session.run("DELETE FROM copy WHERE id > 200");
    assert_eq!(session.value("TABLE deep"), "400|16000000");
}

#[test]
fn a_cycle_that_a_change_cuts_off_is_not_followed() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE staff (id int PRIMARY KEY, boss int);
         INSERT INTO staff VALUES (1, NULL), (2, 1), (3, 2), (4, 3);
         CREATE MATERIALIZED VIEW chart AS WITH RECURSIVE t AS (
           SELECT id, 0 AS depth FROM staff WHERE boss IS NULL
           UNION ALL SELECT s.id, depth + 1 FROM staff s JOIN t ON s.boss = t.id) SELECT * FROM t;",
    );
    session.run("DECLARE c CURSOR WITH HOLD FOR SUBSCRIBE chart WITH (snapshot = false)");
    session.run("UPDATE staff SET boss = 4 WHERE id = 2");
    let mut changes = session.rows("FETCH ALL c");
    changes.sort();
    let changes: Vec<_> = changes.iter().map(|row| row.split_once('|').unwrap().1).collect();
    assert_eq!(changes, ["-1|2|1", "-1|3|2", "-1|4|3"]);
}

#[test]
fn a_recursion_survives_a_crash_and_large_steps() {
    let mut server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE link (a int, b int);
         INSERT INTO link SELECT i, i / 30 * 30 + (i * 7 + 1) % 30 FROM generate_series(0, 899) i",
    );
    session.run(&format!("CREATE MATERIALIZED VIEW reach AS {REACH}"));
    session.run("INSERT INTO link SELECT i, i + 1 FROM generate_series(0, 899, 4) i");
    session.assert_view_equals("reach", REACH);
    session.run("DELETE FROM link WHERE a % 5 = 0");
    server.kill();
    server.restart(&[]);
    server.connect().assert_view_equals("reach", REACH);
}
