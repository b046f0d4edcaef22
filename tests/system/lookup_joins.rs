//! Joins that read one side from its table, which is only ever as of the end of a step.

use crate::harness::{Server, Session, eventually, filled_table, hold_at, start_view};

const CHAIN: &str = "SELECT a.k, count(c.id), sum(b.n + c.n) FROM t a
    JOIN t b ON b.id = a.n LEFT JOIN t c ON c.id = b.n GROUP BY a.k";

fn plan(session: &mut Session, query: &str) -> String {
    session.rows(&format!("EXPLAIN CREATE MATERIALIZED VIEW x AS {query}")).join("\n")
}

#[test]
fn a_backlog_of_many_pieces_changes_both_sides() {
    // A piece then holds about 10,000 changes.
    let mut server = Server::start_with(&["--memory", "32MB"]);
    let mut session = filled_table(&server, 12_000);
    assert_eq!(plan(&mut session, CHAIN).matches("Lookup Join").count(), 2);
    start_view(&mut session, "v", 4000, CHAIN);
    assert_eq!(hold_at(&mut session, "v", 1000).total, 12_000);
    session.run("UPDATE t SET n = id * 7 % 13000; DELETE FROM t WHERE id % 9 = 0");
    session.run("ALTER MATERIALIZED VIEW v SET backfill_rate_limit TO 1000000");
    eventually("the backfill ends", || session.jobs().is_empty().then_some(()));
    session.assert_view_equals("v", CHAIN);

    for factor in [3, 5] {
        session.run(&format!("UPDATE t SET n = id * {factor} % 13000"));
    }
    server.restart(&["--memory", "32MB"]);
    server.connect().assert_view_equals("v", CHAIN);
}

#[test]
fn a_trial_looks_up_the_rows_of_its_commit() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE d (id int PRIMARY KEY, n int); CREATE TABLE f (id int, n int)");
    session.run("INSERT INTO d VALUES (1, 1)");
    let query = "SELECT f.n / d.n FROM f JOIN d USING (id)";
    assert!(plan(&mut session, query).contains("Lookup Join"));
    let create =
        format!("BEGIN; CREATE MATERIALIZED VIEW v AS {query}; INSERT INTO f VALUES (1, 6)");
    session.run(&format!("{create}; UPDATE d SET n = 0"));
    assert_eq!(session.sqlstate("COMMIT"), "22012");
    session.run("UPDATE d SET n = 0");
    session.run(&format!("{create}; UPDATE d SET n = 2; COMMIT"));
    assert_eq!(session.rows("TABLE v"), ["3"]);
}

#[test]
fn append_only_rows_are_stored_only_while_their_key_is_missing() {
    let server = Server::start();
    let mut session = server.connect();
    let query = "SELECT f.id, d.n FROM f LEFT JOIN d ON d.id = f.id AND d.n > 0";
    session.run(&format!(
        "CREATE TABLE d (id int PRIMARY KEY, n int) APPEND ONLY; CREATE TABLE f (id int) APPEND ONLY;
         CREATE MATERIALIZED VIEW v AS {query};
         INSERT INTO d VALUES (1, 1), (2, 0); INSERT INTO f VALUES (1), (2), (3)"
    ));
    session.assert_view_equals("v", query);
    let tables = session.rows("SHOW INTERNAL TABLES");
    let left = tables.iter().find(|name| name.contains("_left_")).unwrap();
    assert_eq!(session.rows(&format!("SELECT c0 FROM {left}")), ["3"]);
    session.run("INSERT INTO d VALUES (3, 3)");
    session.assert_view_equals("v", query);
    session.run("ALTER TABLE d RESET (append_only)");
    session.run("UPDATE d SET n = 1 - n");
    session.assert_view_equals("v", query);
}

#[test]
fn part_of_a_key_is_looked_up_only_if_few_rows_share_it() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE o (a int); CREATE TABLE t (a int, b int, PRIMARY KEY (a, b))");
    let query = "SELECT * FROM o WHERE a IN (SELECT a FROM t)";
    assert!(!plan(&mut session, query).contains("Lookup"));
    for (rows_per_key, is_looked_up) in [(5, true), (500, false)] {
        session.run(&format!(
            "TRUNCATE t; INSERT INTO t SELECT i / {rows_per_key}, i FROM generate_series(0, 1999) i"
        ));
        assert_eq!(plan(&mut session, query).contains("Lookup"), is_looked_up);
    }
}

#[test]
fn part_of_a_key_is_not_looked_up_where_most_of_its_rows_would_be_wasted() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE users (tenant int, id int, email text, PRIMARY KEY (tenant, id));
         CREATE TABLE visits (tenant int, email text);
         INSERT INTO users SELECT i / 2, i, 'e' || i FROM generate_series(10, 10000) i",
    );
    let by_email = "SELECT id FROM visits JOIN users USING (tenant, email)";
    let exists = "SELECT * FROM visits WHERE tenant IN (SELECT tenant FROM users)";
    assert!(!plan(&mut session, by_email).contains("Lookup Join"));
    assert!(plan(&mut session, exists).contains("Lookup Join"));
    session.run("INSERT INTO users SELECT 1, i, 'e' || i FROM generate_series(1, 20000) i");
    assert!(!plan(&mut session, exists).contains("Lookup Join"));
}
