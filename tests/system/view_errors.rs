//! What a view's error tells its reader.

use crate::harness::{Server, Session};

fn with_failing_view(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(
        "CREATE TABLE part (id int PRIMARY KEY, name text, stock int);
         CREATE MATERIALIZED VIEW ratio AS SELECT id, name, 100 / stock AS per FROM part;
         CREATE MATERIALIZED VIEW total AS SELECT sum(per) FROM ratio",
    );
    session.run("INSERT INTO part VALUES (7, NULL, 0)");
    session
}

const WITH_ROW: &str = r#"Materialized view "ratio" fails on a row that contains (7, null, 0)."#;

#[test]
fn the_detail_names_the_view_and_a_row_that_still_fails() {
    let server = Server::start();
    let mut session = with_failing_view(&server);
    for read in ["TABLE ratio", "TABLE total", "SUBSCRIBE total"] {
        assert_eq!(session.error(read).detail(), Some(WITH_ROW), "{read}");
    }
    session.run("INSERT INTO part VALUES (8, repeat('é', 40), 0); DELETE FROM part WHERE id = 7");
    let detail = session.error("TABLE ratio").detail().unwrap().to_owned();
    assert!(detail.ends_with(&format!("(8, {}..., 0).", "é".repeat(32))), "{detail}");
    session.run("UPDATE part SET stock = 5");
    assert_eq!(session.value("TABLE total"), "20");
}

#[test]
fn only_a_reader_of_the_inputs_sees_the_row() {
    let server = Server::start();
    let mut session = with_failing_view(&server);
    session.run("CREATE ROLE clerk; GRANT SELECT ON ratio, total TO clerk; SET ROLE clerk");
    for read in ["TABLE ratio", "TABLE total", "SUBSCRIBE total"] {
        let hidden = r#"Materialized view "ratio" fails until its input is corrected."#;
        assert_eq!(session.error(read).detail(), Some(hidden), "{read}");
    }
    session.run("RESET ROLE; GRANT SELECT ON part TO clerk; SET ROLE clerk");
    assert_eq!(session.error("TABLE total").detail(), Some(WITH_ROW));
}

#[test]
fn a_view_that_cannot_be_created_quotes_the_row() {
    let server = Server::start();
    let mut session = with_failing_view(&server);
    let create = "CREATE MATERIALIZED VIEW other AS SELECT id, 1 / stock FROM part";
    let detail = r#"Materialized view "other" fails on a row that contains (7, 0)."#;
    assert_eq!(session.error(create).detail(), Some(detail));
    assert_eq!(session.error(&format!("BEGIN; {create}; COMMIT")).detail(), Some(detail));
}

#[test]
fn a_join_fails_only_for_a_row_that_the_query_would_reach() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE a (k int, code text); CREATE TABLE b (k int, n int);
         INSERT INTO a VALUES (1, '5'), (2, 'none');
         CREATE MATERIALIZED VIEW by_code AS SELECT a.k FROM a JOIN b ON code::int = n;
         CREATE MATERIALIZED VIEW filtered AS SELECT n FROM a JOIN b USING (k) WHERE code::int > 0;
         CREATE MATERIALIZED VIEW by_both AS SELECT a.k, n FROM a LEFT JOIN b ON a.k = b.k AND code::int = n",
    );
    session.run("INSERT INTO b VALUES (1, 5)");
    assert_eq!(session.sqlstate("TABLE by_code"), "22P02");
    assert_eq!(session.sqlstate("TABLE filtered"), "22P02");
    assert_eq!(session.sorted("TABLE by_both"), ["1|5", "2|NULL"]);
    session.run("UPDATE b SET k = 2");
    assert_eq!(session.sqlstate("TABLE by_both"), "22P02");
    session.run("DELETE FROM b");
    assert!(session.rows("TABLE by_code").is_empty());
    assert_eq!(session.sorted("TABLE by_both"), ["1|NULL", "2|NULL"]);
}

#[test]
fn a_row_shows_no_column_that_a_plain_view_hides() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE staff (id int, secret text);
         CREATE VIEW masked AS SELECT id, right(secret, 1) AS tail FROM staff;
         CREATE MATERIALIZED VIEW theirs AS SELECT tail, 1 / id FROM masked;
         CREATE ROLE clerk; GRANT CREATE ON SCHEMA public TO clerk; GRANT SELECT ON masked, theirs TO clerk",
    );
    session.run("INSERT INTO staff VALUES (0, 'hidden'); SET ROLE clerk");
    let create = "CREATE MATERIALIZED VIEW own AS SELECT tail, 1 / id FROM masked";
    for sql in ["TABLE theirs", create, &format!("BEGIN; {create}; COMMIT")] {
        let detail = session.error(sql).detail().unwrap().to_owned();
        assert!(detail.ends_with("fails until its input is corrected."), "{detail}");
    }
}

#[test]
fn a_select_list_fails_only_within_the_limit() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE t (id int PRIMARY KEY, d int); INSERT INTO t VALUES (1, 1), (2, 0);
         CREATE MATERIALIZED VIEW first AS SELECT 6 / d FROM t ORDER BY id LIMIT 1",
    );
    assert_eq!(session.value("TABLE first"), "6");
    session.run("DELETE FROM t WHERE id = 1");
    assert_eq!(session.sqlstate("TABLE first"), "22012");
}
