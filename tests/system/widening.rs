//! ALTER COLUMN TYPE on a table that materialized views read.

use crate::harness::{Server, Session, filled_table};
use crate::subscribe::{fetch, subscriber};

fn with_views(server: &Server) -> Session {
    let mut session = filled_table(server, 3);
    session.run(
        "CREATE VIEW p AS SELECT id, n FROM t;
         CREATE MATERIALIZED VIEW v AS SELECT id, n + 1 AS next FROM p;
         CREATE MATERIALIZED VIEW w AS SELECT max(next), sum(p.n) FROM v JOIN p USING (id);
         CREATE MATERIALIZED VIEW other AS SELECT count(k) FROM t;
         CREATE UNIQUE INDEX by_next ON v (next)",
    );
    session
}

#[test]
fn the_views_take_the_new_type() {
    let mut server = Server::start();
    let mut session = with_views(&server);
    let mut unaffected = subscriber(&server, "other WITH (snapshot = false)");
    session.run("ALTER TABLE t ALTER n TYPE bigint, ALTER id TYPE bigint");
    assert_eq!(session.jobs(), []);
    session.run("INSERT INTO t VALUES (5000000000, 1, 5000000000)");
    assert_eq!(session.value("SELECT *, pg_typeof(max) FROM w"), "5000000001|5000000042|bigint");
    assert_eq!(session.value("SELECT id FROM v WHERE next = 5000000001"), "5000000000");
    assert_eq!(fetch(&mut unaffected), "-1|3 1|4");

    session.run("ALTER TABLE t ALTER n TYPE numeric(12, 1) USING n / 2.0");
    assert_eq!(session.value("TABLE w"), "2500000001.0|2500000021.0");
    server.restart(&[]);
    let copy = Server::restored_from(&server.dump());
    for mut session in [server.connect(), copy.connect()] {
        session.run("DELETE FROM t WHERE id > 1");
        assert_eq!(session.value("TABLE w"), "4.5|3.5");
        session.run("INSERT INTO t VALUES (2, 0, 3.5)");
        assert_eq!(session.sqlstate("TABLE v"), "23505");
    }
}

#[test]
fn a_type_that_a_view_cannot_take_is_refused() {
    let server = Server::start();
    let mut session = with_views(&server);
    let error = session.error("ALTER TABLE t ALTER n TYPE text");
    assert!(error.message().starts_with("materialized view v cannot take"), "{error}");
    session.run("BEGIN; ALTER TABLE t ALTER n TYPE bigint USING 0 - n");
    assert_eq!(session.value("TABLE w"), "-6|-42");
    session.run("ROLLBACK");
    assert_eq!(session.value("SELECT *, pg_typeof(max) FROM w"), "22|42|integer");
}

#[test]
fn one_transaction_may_create_replace_and_drop_views_around_it() {
    let server = Server::start();
    let mut session = with_views(&server);
    session.run(
        "BEGIN;
         CREATE MATERIALIZED VIEW early AS SELECT sum(n) FROM t;
         ALTER TABLE t ALTER n TYPE numeric USING n + 0.5;
         CREATE MATERIALIZED VIEW late AS SELECT sum(n) FROM t;
         CREATE MATERIALIZED VIEW above AS SELECT min(next) FROM v;
         CREATE OR REPLACE MATERIALIZED VIEW early AS SELECT sum(n), max(n) FROM t;
         DROP MATERIALIZED VIEW w;
         COMMIT",
    );
    session.run("INSERT INTO t VALUES (4, 0, 0.25)");
    assert_eq!(session.value("SELECT * FROM early, late, above"), "43.75|21.5|43.75|1.25");
    assert_eq!(session.jobs(), []);
    assert_eq!(server.faults(), "");
}

#[test]
fn a_crash_right_after_the_commit_leaves_the_rebuild_to_the_next_start() {
    let mut server = Server::start();
    let mut session = with_views(&server);
    server.arm("crash job-replanned");
    assert!(session.try_rows("ALTER TABLE t ALTER n TYPE bigint").is_err());
    server.restart(&[]);
    let mut session = server.connect();
    session.run("WAIT; INSERT INTO t VALUES (4, 0, 5000000000)");
    assert_eq!(fetch(&mut subscriber(&server, "w")), "1|5000000001|5000000042");
}

#[test]
fn a_view_created_meanwhile_is_not_left_with_the_old_type() {
    let server = Server::start();
    let (mut session, mut other) = (filled_table(&server, 3), server.connect());
    session.run("BEGIN; CREATE MATERIALIZED VIEW v AS SELECT n FROM t");
    other.run("ALTER TABLE t ALTER n TYPE bigint");
    assert_eq!(session.sqlstate("COMMIT"), "40001");

    session.run("BEGIN; ALTER TABLE t ALTER n TYPE numeric");
    other.run("CREATE MATERIALIZED VIEW v AS SELECT n FROM t");
    assert_eq!(session.sqlstate("COMMIT"), "40001");
    session.assert_view_equals("v", "SELECT n FROM t");
}

#[test]
fn a_subscriber_goes_on_unless_its_own_columns_change() {
    let server = Server::start();
    let mut session = with_views(&server);
    session.run("CREATE MATERIALIZED VIEW large AS SELECT count(*) FROM t WHERE n > 10");
    let [mut same, mut retyped] =
        ["large", "v"].map(|view| subscriber(&server, &format!("{view} WITH (snapshot = false)")));
    session.run("ALTER TABLE t ALTER n TYPE bigint USING n * 2");
    assert_eq!(fetch(&mut same), "-1|2 1|3");
    session.run("DELETE FROM t WHERE id = 1");
    assert_eq!(fetch(&mut same), "-1|3 1|2");
    assert_eq!(retyped.sqlstate("FETCH ALL c"), "55000");
}

#[test]
fn a_view_that_is_created_after_it_never_meets_the_old_rows() {
    let server = Server::start();
    let mut session = filled_table(&server, 6);
    let query = "SELECT a.k FROM t a JOIN t b ON a.k = b.k AND a.k <= b.k ORDER BY 1 LIMIT 2";
    session.run(&format!(
        "BEGIN; ALTER TABLE t ALTER k TYPE bigint; CREATE MATERIALIZED VIEW v AS {query}; COMMIT"
    ));
    assert_eq!(session.rows("TABLE v"), ["1", "2"]);
    assert_eq!(server.faults(), "");
}
