//! Work that is larger than the memory that the server is given.

use crate::harness::{Server, Session, eventually};

/// With it, a transaction spills after about 2 MB, and an epoch's pieces are a quarter of that.
const SMALL: &[&str] = &["--workers", "2", "--memory", "32MB"];
const FILL: &str =
    "INSERT INTO t SELECT i, i % 100, repeat('x', 100) || i FROM generate_series(1, 30000) i";
const VIEWS: [(&str, &str); 3] = [
    ("grouped", "SELECT k, count(*), max(id) FROM t GROUP BY k"),
    ("joined", "SELECT name, count(t.id) FROM d LEFT JOIN t USING (k) GROUP BY name"),
    ("first", "SELECT id FROM t ORDER BY id DESC LIMIT 5"),
];

fn tables_under_views(server: &Server) -> Session {
    let mut session = server.connect();
    session.run("CREATE TABLE t (id int PRIMARY KEY, k int, note text UNIQUE)");
    session
        .run("CREATE TABLE d AS SELECT k, 'name ' || k % 7 AS name FROM generate_series(0, 120) k");
    for (name, query) in VIEWS {
        session.run(&format!("CREATE MATERIALIZED VIEW {name} AS {query}"));
    }
    session
}

fn check_views(session: &mut Session) {
    VIEWS.iter().for_each(|(name, query)| session.assert_view_equals(name, query));
}

fn spills(server: &Server) -> usize {
    server.data_dir().join("spill").read_dir().map_or(0, Iterator::count)
}

#[test]
fn a_spilled_transaction_reads_its_writes_rolls_back_and_commits() {
    let mut server = Server::start_with(SMALL);
    let mut session = tables_under_views(&server);
    session.run(&format!("BEGIN; {FILL}; SAVEPOINT filled"));
    assert!(spills(&server) > 0);
    assert_eq!(session.sqlstate("INSERT INTO t VALUES (1, 0, 'new')"), "23505");
    session.run("ROLLBACK TO filled");
    assert_eq!(session.sqlstate("INSERT INTO t VALUES (0, 0, repeat('x', 100) || 1)"), "23505");
    session.run("ROLLBACK TO filled; UPDATE t SET k = 0; ROLLBACK TO filled");
    session.run("UPDATE t SET k = k + 1 WHERE id % 2 = 0; DELETE FROM t WHERE id > 29000");
    let expected = "29000|1450000";
    assert_eq!(session.value("SELECT count(*), sum(k) FROM t"), expected);
    assert_eq!(server.connect().value("SELECT count(*) FROM t"), "0");

    session.run("COMMIT");
    eventually("the spills are deleted", || (spills(&server) == 0).then_some(()));
    server.restart(SMALL);
    session = server.connect();
    assert_eq!(session.value("SELECT count(*), sum(k) FROM t"), expected);
    check_views(&mut session);

    session.run("BEGIN; TRUNCATE t; INSERT INTO t VALUES (7, 7, 'only'); COMMIT");
    assert_eq!(session.value("SELECT * FROM grouped"), "7|1|7");
    check_views(&mut session);
}

#[test]
fn a_crash_among_the_pieces_of_an_epoch_leaves_none_of_them() {
    let mut server = Server::start_with(SMALL);
    let mut session = tables_under_views(&server);
    server.arm("crash epoch-computed");
    assert!(session.try_rows(FILL).is_err());
    server.restart(SMALL);
    assert_eq!(spills(&server), 0);
    session = server.connect();
    assert_eq!(session.value("SELECT count(*) FROM t"), "0");
    check_views(&mut session);
}

#[test]
fn a_large_commit_passes_through_a_backfill_and_keeps_its_errors() {
    let server = Server::start_with(SMALL);
    let mut session = server.connect();
    session.run(&format!("CREATE TABLE t (id int PRIMARY KEY, k int, note text); {FILL}"));
    let query = "SELECT k, sum(1000 / (k + 1)) FROM t GROUP BY k";
    crate::harness::start_view(&mut session, "v", 20_000, query);
    crate::harness::hold_at(&mut session, "v", 1000);
    session.run("UPDATE t SET k = k - 1");
    session.run("ALTER MATERIALIZED VIEW v SET backfill_rate_limit TO DEFAULT");
    session.run("WAIT");
    assert_eq!(session.sqlstate("SELECT * FROM v"), "22012");
    session.run("UPDATE t SET k = k + 2");
    session.assert_view_equals("v", query);
}

#[test]
fn a_query_that_needs_too_much_memory_fails_alone() {
    let server = Server::start_with(SMALL);
    let mut session = server.connect();
    let array =
        |rows| format!("SELECT cardinality(array_agg(i)) FROM generate_series(1, {rows}) i");
    assert_eq!(session.sqlstate(&array(1_000_000)), "53200");
    assert_eq!(session.value(&array(20_000)), "20000");
}

#[test]
fn a_transaction_has_one_spill_and_reads_it_by_index_and_by_range() {
    let server = Server::start_with(SMALL);
    let mut session = server.connect();
    session
        .run("CREATE TABLE t (id int PRIMARY KEY, k int, note text UNIQUE); CREATE INDEX ON t (k)");
    session.run("CREATE TABLE lines (id int, n int, note text, PRIMARY KEY (id, n))");
    session.run(&format!("BEGIN; {FILL}; INSERT INTO lines SELECT id / 3, id, note FROM t"));
    let check = |session: &mut Session| {
        let reads = [("t", "k", "= 7"), ("t", "id", "BETWEEN 90 AND 120"), ("lines", "id", "= 50")];
        for (table, column, test) in reads {
            let read = |column: &str| format!("SELECT * FROM {table} WHERE {column} {test}");
            let plans = [column, &format!("{column} + 0")]
                .map(|it| session.rows(&format!("EXPLAIN {}", read(it))));
            assert!(
                plans[0].concat().contains("Lookup") && !plans[1].concat().contains("Lookup"),
                "{plans:?}"
            );
            let found = session.sorted(&read(column));
            assert!(!found.is_empty() && found == session.sorted(&read(&format!("{column} + 0"))));
        }
    };
    check(&mut session);
    session.run("SAVEPOINT sorted; UPDATE t SET k = k + 1; DELETE FROM t WHERE id % 3 = 0");
    check(&mut session);
    session.run("ROLLBACK TO sorted");
    check(&mut session);
    assert_eq!(spills(&server), 1);
    session.run("ROLLBACK");
    eventually("the spill is deleted", || (spills(&server) == 0).then_some(()));
}

#[test]
fn many_transactions_share_a_few_spills_and_see_only_their_own_rows() {
    let server = Server::start_with(SMALL);
    let mut sessions: Vec<_> = (0..10).map(|_| server.connect()).collect();
    server.connect().run("CREATE TABLE t (id int PRIMARY KEY, note text)");
    for (number, session) in sessions.iter_mut().enumerate() {
        let rows = format!("SELECT {number} + 10 * i, repeat('x', 1000)");
        session.run(&format!("BEGIN; INSERT INTO t {rows} FROM generate_series(1, 2200) i"));
    }
    assert_eq!(spills(&server), 4);
    for (number, session) in sessions.iter_mut().enumerate() {
        let found = session.value("SELECT count(*), min(id % 10), max(id % 10) FROM t");
        let committed = number.div_ceil(2);
        assert_eq!(found, format!("{}|0|{number}", 2200 * (committed + 1)));
        session.run(if number % 2 == 0 { "COMMIT" } else { "ROLLBACK" });
    }
    eventually("the spills are deleted", || (spills(&server) == 0).then_some(()));
}

#[test]
fn foreign_keys_hold_and_cascade_over_more_values_than_fit_in_memory() {
    let server = Server::start_with(SMALL);
    let mut session = server.connect();
    session.run("CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent SELECT generate_series(1, 20000)");
    session
        .run("CREATE TABLE child (id int PRIMARY KEY, of int REFERENCES parent ON UPDATE CASCADE)");
    let fill = |last| format!("INSERT INTO child SELECT i, i FROM generate_series(1, {last}) i");
    let error = session.error(&fill(20_001));
    assert_eq!(error.detail(), Some("Key (of)=(20001) is not present in table \"parent\"."));
    session.run(&fill(20_000));
    session.run("UPDATE parent SET id = -id");
    assert_eq!(session.value("SELECT count(*) FROM child WHERE of = -id"), "20000");

    session.run("DELETE FROM child WHERE id <> 12345");
    let error = session.error("DELETE FROM parent");
    assert_eq!(error.detail(), Some("Key (id)=(-12345) is still referenced from table \"child\"."));
    session.run("CREATE INDEX ON child (of)");
    assert_eq!(session.sqlstate("DELETE FROM parent"), "23503");
    session.run("DELETE FROM parent WHERE id <> -12345");
}

#[test]
fn one_changed_row_may_cause_more_changes_than_memory_holds() {
    let mut server = Server::start_with(SMALL);
    let mut session = server.connect();
    session.run("CREATE TABLE d (k int PRIMARY KEY, name text); INSERT INTO d VALUES (1, 'one')");
    session.run("CREATE TABLE t (id int PRIMARY KEY, k int)");
    session.run("INSERT INTO t SELECT i, 1 FROM generate_series(1, 12000) i");
    let views = [
        ("wide", "SELECT id, name FROM t LEFT JOIN d USING (k)"),
        ("repeated", "SELECT id % 5000 AS n, name FROM t JOIN d USING (k)"),
        ("on_wide", "SELECT name, count(DISTINCT id), min(id) FROM wide GROUP BY name"),
        ("last", "SELECT id, name FROM wide ORDER BY name, id DESC LIMIT 3"),
    ];
    for (name, query) in views {
        session.run(&format!("CREATE MATERIALIZED VIEW {name} AS {query}"));
    }
    session.run("CREATE INDEX ON wide (name, id)");
    for change in ["UPDATE d SET name = repeat('long', 50)", "UPDATE d SET k = 2, name = 'two'"] {
        session.run(change);
        views.iter().for_each(|(name, query)| session.assert_view_equals(name, query));
    }
    server.restart(SMALL);
    session = server.connect();
    session.run("UPDATE d SET k = 1");
    views.iter().for_each(|(name, query)| session.assert_view_equals(name, query));
    assert_eq!(session.value("SELECT count(*) FROM wide WHERE name = 'two'"), "12000");
}

#[test]
fn one_changed_row_may_cause_more_errors_than_memory_holds() {
    let mut server = Server::start_with(SMALL);
    let mut session = server.connect();
    let query = "SELECT id, CASE WHEN is_cast THEN left(note, cut)::int END FROM t, d";
    session.run(&format!("CREATE TABLE t (id int PRIMARY KEY, k int, note text); {FILL}"));
    session.run("CREATE TABLE d AS SELECT false AS is_cast, 200 AS cut");
    session.run(&format!("CREATE MATERIALIZED VIEW v AS {query}"));
    // The errors are first all different, and then each is that of many rows.
    for change in ["is_cast = true", "cut = 104"] {
        session.run(&format!("UPDATE d SET {change}"));
        assert_eq!(session.sqlstate("SELECT * FROM v"), "22P02");
    }
    assert_eq!(session.sqlstate(&format!("CREATE MATERIALIZED VIEW w AS {query}")), "22P02");
    server.restart(SMALL);
    session = server.connect();
    session.run("UPDATE t SET note = id WHERE id <> 77");
    assert!(session.error("SELECT * FROM v").message().ends_with("x77\""));
    session.run("UPDATE d SET is_cast = false");
    session.assert_view_equals("v", query);
}

#[test]
fn a_partition_and_a_head_may_be_larger_than_a_worker_holds() {
    let queries = [
        "SELECT id, rank() OVER (ORDER BY k), sum(id) OVER (ORDER BY k), lag(note, 3000) OVER \
         (ORDER BY k, id), min(id) FILTER (WHERE k > 3) OVER (ORDER BY k RANGE 9 PRECEDING) FROM t",
        "SELECT id, lead(note, 2500) OVER (ORDER BY id) FROM t",
        "SELECT * FROM t ORDER BY k, id LIMIT 5000 OFFSET 10",
    ];
    let mut server = Server::start_with(SMALL);
    let mut session = server.connect();
    session.run("CREATE TABLE t (id int PRIMARY KEY, k int, note text)");
    for (number, query) in queries.iter().enumerate() {
        session.run(&format!("CREATE MATERIALIZED VIEW v{number} AS {query}"));
    }
    session.run(&FILL.replace("30000", "7000"));
    session.run("UPDATE t SET k = 50 WHERE id = 3000; DELETE FROM t WHERE id % 1000 = 1");
    eventually("the temporary files are deleted", || (spills(&server) == 0).then_some(()));
    // With ample memory, the queries check the views without spilling themselves.
    server.restart(&[]);
    for (number, query) in queries.iter().enumerate() {
        server.connect().assert_view_equals(&format!("v{number}"), query);
    }
}

#[test]
fn windows_take_more_changes_to_a_vnode_than_are_decoded_at_once() {
    let from = "FROM t JOIN d USING (k)";
    let queries = [
        format!("SELECT id, name, rank() OVER (ORDER BY id % 50) {from}"),
        format!("SELECT name, sum(id % 3) OVER (PARTITION BY part ORDER BY id % 3) {from}"),
        format!("SELECT id, name, count(*) OVER (PARTITION BY id % 2, part) {from}"),
    ];
    let mut server = Server::start_with(SMALL);
    let mut session = server.connect();
    session.run("CREATE TABLE d (k int PRIMARY KEY, part int, name text)");
    session.run("CREATE TABLE t (id int PRIMARY KEY, k int)");
    session.run("INSERT INTO t SELECT i, least(i % 600, 300) FROM generate_series(1, 1800) i");
    for (number, query) in queries.iter().enumerate() {
        session.run(&format!("CREATE MATERIALIZED VIEW v{number} AS {query}"));
    }
    for change in [
        "INSERT INTO d SELECT k, k, 'light' FROM generate_series(0, 299) k",
        "INSERT INTO d VALUES (300, 7, repeat('heavy', 500))",
        "UPDATE d SET name = name || '!' WHERE k > 290",
        "UPDATE d SET part = NULL WHERE k = 300",
        "DELETE FROM d WHERE k % 2 = 0",
    ] {
        session.run(change);
        // With ample memory, the queries check the views without spilling themselves.
        server.restart(&[]);
        for (number, query) in queries.iter().enumerate() {
            server.connect().assert_view_equals(&format!("v{number}"), query);
        }
        server.restart(SMALL);
        session = server.connect();
    }
}

#[test]
fn a_group_that_is_too_large_is_an_error_until_it_shrinks() {
    let server = Server::start_with(SMALL);
    let mut session = server.connect();
    let query = "SELECT k, length(string_agg(note, '')) FROM t GROUP BY k";
    session.run("CREATE TABLE t (id int PRIMARY KEY, k int, note text)");
    session.run(&format!("CREATE MATERIALIZED VIEW v AS {query}"));
    session.run("INSERT INTO t SELECT i, 0, repeat('x', 10000) FROM generate_series(1, 1000) i");
    assert_eq!(session.sqlstate("SELECT * FROM v"), "53200");
    session.run("DELETE FROM t WHERE id > 500");
    assert_eq!(session.value("SELECT * FROM v"), "0|5000000");
}
