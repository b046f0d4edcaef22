//! CREATE OR REPLACE of a materialized view, and of a plain view beneath one. `simulation` adds
//! crashes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::harness::{Server, Session, eventually, filled_table};
use crate::subscribe::{fetch, subscriber};

const SUMS: &str = "SELECT k, sum(n) AS total FROM t GROUP BY k";

fn replace(session: &mut Session, query: &str) {
    session.run(&format!("CREATE OR REPLACE MATERIALIZED VIEW v AS {query}"));
}

fn with_view(server: &Server, rows: u32) -> Session {
    let mut session = filled_table(server, rows);
    replace(&mut session, SUMS);
    session
}

#[test]
fn everything_but_the_query_stays() {
    let mut server = Server::start();
    let mut session = with_view(&server, 3);
    session.run(
        "CREATE ROLE keeper; CREATE ROLE reader LOGIN; GRANT SELECT ON t TO keeper;
         ALTER MATERIALIZED VIEW v OWNER TO keeper; GRANT SELECT ON v TO reader;
         ALTER MATERIALIZED VIEW v SET (max_lag = '1h', fillfactor = 70);
         CREATE UNIQUE INDEX by_k ON v (k); CREATE INDEX large ON v ((total * 2)) WHERE total > 7;
         COMMENT ON MATERIALIZED VIEW v IS 'view'; COMMENT ON COLUMN v.total IS 'column';
         COMMENT ON INDEX by_k IS 'index'",
    );
    let facts = "SELECT relname, relowner::regrole, relacl, reloptions, obj_description(oid),
                        pg_get_indexdef(oid),
                        (SELECT col_description(attrelid, attnum) FROM pg_attribute
                         WHERE attrelid = c.oid AND attname = 'total')
                 FROM pg_class c WHERE relname IN ('v', 'by_k', 'large') ORDER BY 1";
    let before = session.rows(facts);
    assert!(before[2].ends_with("{fillfactor=70,max_lag=1h}|view|NULL|column"), "{before:?}");
    replace(&mut session, "SELECT count(*), max(n) AS total, k FROM t GROUP BY k");
    assert_eq!(session.rows(facts), before);
    session.run("BEGIN");
    replace(&mut session, "SELECT k, 0 AS total FROM t");
    replace(&mut session, "SELECT -n AS total, k FROM t");
    assert_eq!(session.value("SELECT total FROM v WHERE k = 2"), "-14");
    session.run("COMMIT");
    assert_eq!(session.rows(facts), before);

    server.restart(&[]);
    server.connect().run("INSERT INTO t VALUES (4, 4, 1)");
    assert_eq!(server.connect().rows(facts), before);
    assert_eq!(server.connect_as("reader").value("SELECT total FROM v WHERE k = 4"), "-1");
    assert_eq!(server.connect().value("SELECT count(*) FROM rw_materialized_views"), "1");
}

#[test]
fn dependents_follow_moved_and_retyped_columns_and_can_be_dumped() {
    let server = Server::start();
    let mut session = with_view(&server, 2);
    session.run(
        "CREATE VIEW plain AS SELECT * FROM v;
         CREATE MATERIALIZED VIEW starred AS SELECT * FROM v;
         CREATE MATERIALIZED VIEW aliased AS SELECT a FROM v AS x (a);
         CREATE MATERIALIZED VIEW diamond AS
             SELECT k, p.total + s.total AS twice FROM plain p JOIN starred s USING (k);
         CREATE UNIQUE INDEX ON diamond (twice)",
    );
    replace(
        &mut session,
        "SELECT 'new' AS tag, sum(n) / 2.0::float8 AS total, k FROM t GROUP BY k",
    );
    session.run("INSERT INTO t VALUES (3, 3, 1)");
    let copy = Server::restored_from(&server.dump());
    for session in [&mut session, &mut copy.connect()] {
        for view in ["plain", "starred"] {
            assert_eq!(session.sorted(&format!("TABLE {view}")), ["1|3.5", "2|7", "3|0.5"]);
        }
        assert_eq!(session.sorted("TABLE aliased"), ["1", "2", "3"]);
        assert_eq!(session.sorted("TABLE diamond"), ["1|7", "2|14", "3|1"]);
    }
}

#[test]
fn a_plain_view_is_replaced_beneath_materialized_ones() {
    let server = Server::start();
    let mut session = filled_table(&server, 3);
    session.run(
        "CREATE VIEW p AS SELECT id, n FROM t; CREATE VIEW q AS TABLE p;
         CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM q; CREATE MATERIALIZED VIEW w AS TABLE v",
    );
    let mut follower = subscriber(&server, "w WITH (snapshot = false)");
    session.run("CREATE OR REPLACE VIEW p AS SELECT id, n, k FROM t WHERE id > 1");
    assert_eq!(fetch(&mut follower), "-1|42 1|35");
    session.run("DELETE FROM t WHERE id = 3");
    assert_eq!(session.value("TABLE w"), "14");
    let oid = session.value("SELECT 'v'::regclass::oid");
    session.run("CREATE OR REPLACE VIEW p AS SELECT id, n, k FROM t WHERE id > 1");
    assert_eq!(session.value("SELECT 'v'::regclass::oid"), oid);
    let volatile = "CREATE OR REPLACE VIEW p AS SELECT id, n, k FROM t WHERE random() < 2";
    assert_eq!(session.sqlstate(volatile), "0A000");
}

#[test]
fn a_view_created_meanwhile_is_not_left_with_the_old_query() {
    let server = Server::start();
    let (mut session, mut other) = (filled_table(&server, 3), server.connect());
    session.run("CREATE VIEW p AS SELECT id FROM t");
    session.run("BEGIN; CREATE OR REPLACE VIEW p AS SELECT id FROM t WHERE id = 1");
    other.run("CREATE MATERIALIZED VIEW v AS TABLE p");
    assert_eq!(session.sqlstate("COMMIT"), "40001");
    session.assert_view_equals("v", "TABLE p");

    session.run("BEGIN; CREATE MATERIALIZED VIEW w AS TABLE p");
    other.run("CREATE OR REPLACE VIEW p AS SELECT id FROM t WHERE id = 2");
    assert_eq!(session.sqlstate("COMMIT"), "40001");
}

#[test]
fn a_replacement_that_fails_changes_nothing() {
    let server = Server::start();
    let mut session = with_view(&server, 2);
    session
        .run("CREATE MATERIALIZED VIEW w AS SELECT total + 1 FROM v; CREATE UNIQUE INDEX ON v (k)");
    for (query, state) in [
        ("SELECT k FROM t", "2BP01"),
        ("SELECT n AS total FROM t", "2BP01"),
        ("SELECT k, 'x' AS total FROM t", "42883"),
        ("SELECT k, 1 / (k - 1) AS total FROM t", "22012"),
        ("SELECT 1 AS k, n AS total FROM t", "23505"),
        ("SELECT 1 AS k, 2 AS total FROM w", "42P17"),
        ("TABLE v", "42P17"),
    ] {
        let sql = format!("CREATE OR REPLACE MATERIALIZED VIEW v AS {query}");
        assert_eq!(session.sqlstate(&sql), state, "{query}");
    }
    assert_eq!(session.sqlstate("CREATE OR REPLACE MATERIALIZED VIEW t AS SELECT 1"), "42809");
    session.run("BEGIN; CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT 0 AS k, 0 AS total");
    assert_eq!(session.value("TABLE w"), "1");
    session.run("ROLLBACK; UPDATE t SET n = n * 2");
    assert_eq!(session.sorted("TABLE w"), ["15", "29"]);
    assert_eq!(session.value("SELECT count(DISTINCT job_id) FROM freshet_catalog.fragments"), "3");

    session.run(
        "CREATE ROLE other LOGIN; GRANT ALL ON SCHEMA public TO other; GRANT ALL ON t, v TO other",
    );
    let sql = format!("CREATE OR REPLACE MATERIALIZED VIEW v AS {SUMS}");
    assert_eq!(server.connect_as("other").sqlstate(&sql), "42501");
}

#[test]
fn a_subscriber_gets_the_difference_while_the_columns_stay() {
    let server = Server::start();
    let mut session = with_view(&server, 3);
    let mut follower = subscriber(&server, "v WITH (snapshot = false)");
    session.run("DELETE FROM t WHERE id = 3");
    replace(&mut session, "SELECT k, sum(least(n, 10)) AS total FROM t GROUP BY k");
    assert_eq!(fetch(&mut follower), "-1|3|21 / -1|2|14 1|2|10");
    session.run("INSERT INTO t VALUES (4, 4, 50)");
    assert_eq!(fetch(&mut follower), "1|4|10");

    replace(&mut session, "SELECT 0 AS k, 0::int8 AS total");
    replace(&mut session, "SELECT k, 7::int8 AS total FROM t, generate_series(1, 2) WHERE k = 1");
    assert_eq!(fetch(&mut follower), "-1|2|10 -1|4|10 1|1|7");

    session.run("DELETE FROM t WHERE k = 1");
    replace(&mut session, "SELECT k FROM t");
    assert_eq!(fetch(&mut follower), "-2|1|7");
    let error = follower.error("FETCH ALL c");
    assert_eq!(error.code().code(), "55000");
    assert!(error.message().ends_with("replaced by one with other columns"), "{error}");
}

#[test]
fn the_old_view_is_kept_current_while_the_new_one_fills() {
    let server = Server::start();
    let (mut session, mut other) = (with_view(&server, 3), server.connect());
    let mut old_snapshot = server.connect();
    old_snapshot.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    thread::scope(|scope| {
        scope.spawn(|| {
            other.run("SET backfill_rate_limit = 0");
            replace(&mut other, "SELECT k, -sum(n) AS total FROM t GROUP BY k");
        });
        eventually("the job has started", || session.jobs().pop());
        session.run("UPDATE t SET n = 1");
        assert_eq!(session.value("SELECT sum(total) FROM v"), "3");
        session.run("ALTER MATERIALIZED VIEW v SET backfill_rate_limit TO DEFAULT");
    });
    assert_eq!(session.value("SELECT sum(total) FROM v"), "-3");
    assert_eq!(old_snapshot.value("SELECT sum(total) FROM v"), "42");
}

#[test]
fn readers_and_subscribers_see_no_gap_under_writes() {
    let server = Server::start();
    let mut session = filled_table(&server, 200);
    let query = |factor| format!("SELECT id, {factor} AS factor, n * {factor} AS scaled FROM t");
    replace(&mut session, &query(1));
    session.run("CREATE MATERIALIZED VIEW w AS SELECT min(factor) AS factor, sum(scaled) FROM v");
    let (mut follower, is_done) = (subscriber(&server, "w"), AtomicBool::new(false));
    let repeat = |sql: &str, expected: &[&str]| {
        let mut session = server.connect();
        while !is_done.load(Ordering::Relaxed) {
            assert_eq!(session.rows(sql), expected);
        }
    };
    let agrees =
        "SELECT sum = factor * (SELECT sum(n) FROM t) AND sum = (SELECT sum(scaled) FROM v) FROM w";
    thread::scope(|scope| {
        scope.spawn(|| repeat("UPDATE t SET n = n + 1 WHERE k = 3", &[]));
        scope.spawn(|| repeat(agrees, &["t"]));
        let replaced = (2..8).try_for_each(|factor| {
            let sql = format!("CREATE OR REPLACE MATERIALIZED VIEW v AS {}", query(factor));
            session.try_rows(&sql).map(drop)
        });
        is_done.store(true, Ordering::Relaxed);
        replaced.unwrap();
    });
    let (last, mut held) = (session.value("TABLE w"), Vec::new());
    while held != [last.clone()] {
        for change in fetch(&mut follower).split(' ').filter(|it| *it != "/") {
            match change.split_once('|').unwrap() {
                ("1", row) => held.push(row.to_owned()),
                (diff, row) => assert_eq!((diff, Some(row)), ("-1", held.pop().as_deref())),
            }
        }
    }
}

#[test]
fn the_error_of_another_roles_view_shows_none_of_its_values() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE ROLE author LOGIN; GRANT ALL ON SCHEMA public TO author");
    let mut author = server.connect_as("author");
    replace(&mut author, "SELECT 1 AS id");
    session.run(
        "CREATE TABLE hidden (id int, word text); INSERT INTO hidden VALUES (1, '5'), (2, 'secret');
         CREATE MATERIALIZED VIEW w AS SELECT word::int FROM v JOIN hidden USING (id)",
    );
    let breaking = "CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT 2 AS id";
    let error = author.error(breaking);
    assert_eq!((error.message(), error.detail()), ("materialized view \"w\" fails on a row", None));
    assert!(session.error(breaking).message().contains("secret"));
    replace(&mut author, "SELECT 3 AS id");
    assert_eq!(session.value("SELECT count(*) FROM w"), "0");
}
