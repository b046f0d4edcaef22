//! Reads that a key or an index can answer do not visit the other rows.

use crate::harness::{Server, Session};

/// This fails on the row in the middle of `t`, so a query that succeeds has not read that row.
const TRIPWIRE: &str = "1 / (n - 5000) < 2";

fn fill(session: &mut Session) {
    session.run("CREATE TABLE t (id int PRIMARY KEY, k int, n int, name varchar)");
    session.run("INSERT INTO t SELECT i, i / 6000, i, 'n' || i FROM generate_series(1, 10000) i");
    session.run("CREATE MATERIALIZED VIEW v AS SELECT * FROM t");
    for relation in ["t", "v"] {
        session.run(&format!("CREATE INDEX ON {relation} (k, n)"));
        session.run(&format!("CREATE INDEX ON {relation} (name)"));
    }
}

#[test]
fn the_first_rows_in_the_order_of_a_key_are_found_without_the_others() {
    let server = Server::start();
    let mut session = server.connect();
    fill(&mut session);
    for relation in ["t", "v"] {
        for (list, rest, expected) in [
            ("id", "ORDER BY id LIMIT 1", "1"),
            ("id", "ORDER BY id DESC LIMIT 1", "10000"),
            ("id", "AND id > 4000 ORDER BY id LIMIT 1", "4001"),
            ("id", "AND k = 1 ORDER BY id DESC LIMIT 1", "10000"),
            ("id", "ORDER BY name DESC NULLS LAST, id LIMIT 1", "9999"),
            ("id", "AND (k, n) > (0, 5500) ORDER BY k, n LIMIT 1", "5501"),
            ("id", "AND (k, n) < (0, 4500) ORDER BY k DESC, n DESC LIMIT 1", "4499"),
            ("max(id) - min(id)", "", "9999"),
            ("max(name)", "", "n9999"),
            ("count(*)", "AND name ~ '^n12'", "111"),
        ] {
            let query = format!("SELECT {list} FROM {relation} WHERE {TRIPWIRE} {rest}");
            assert_eq!(session.rows(&query), [expected], "{query}");
        }
    }
}

#[test]
fn a_view_with_its_own_order_is_read_from_an_index_in_that_order() {
    let server = Server::start();
    let mut session = server.connect();
    fill(&mut session);
    session.run("CREATE MATERIALIZED VIEW ranked AS SELECT id, n FROM t ORDER BY n DESC");
    session.run("CREATE INDEX ON ranked (n)");
    let first = format!("SELECT id FROM ranked WHERE {TRIPWIRE} LIMIT 2");
    assert_eq!(session.rows(&first), ["10000", "9999"]);
}

#[test]
fn an_old_snapshot_still_reads_the_rows_that_later_readers_skip() {
    let server = Server::start();
    let (mut old, mut new) = (server.connect(), server.connect());
    fill(&mut new);
    let head = "SELECT id FROM t ORDER BY k, n LIMIT 1";
    old.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
    assert_eq!(old.rows(head), ["1"]);
    new.run("DELETE FROM t WHERE id <= 3000");
    for _ in 0..2 {
        assert_eq!(new.rows(head), ["3001"]);
        assert_eq!(old.rows(head), ["1"]);
    }
}

#[test]
fn a_lookup_in_a_system_table_finds_what_a_scan_does() {
    let server = Server::start();
    let mut session = server.connect();
    for statement in [
        "CREATE TYPE mood AS ENUM ('calm')",
        "CREATE SEQUENCE numbers",
        "CREATE TABLE parent (id serial PRIMARY KEY, code text UNIQUE, m mood CHECK (m IS NOT NULL))",
        "CREATE TABLE child (id int GENERATED ALWAYS AS IDENTITY, p int REFERENCES parent,
             n int DEFAULT nextval('numbers'), code text REFERENCES parent (code))",
        "CREATE DOMAIN ticket AS int DEFAULT nextval('numbers')",
        "CREATE VIEW codes AS SELECT id, code FROM parent GROUP BY id",
        "CREATE MATERIALIZED VIEW counts AS SELECT p, count(*) FROM child GROUP BY p",
        "CREATE INDEX ON counts (p)",
        "COMMENT ON COLUMN parent.code IS 'short'",
        "COMMENT ON TYPE mood IS 'how it feels'",
    ] {
        session.run(statement);
    }
    for (table, column) in [
        ("pg_attrdef", "adrelid"),
        ("pg_attribute", "attrelid"),
        ("pg_class", "oid"),
        ("pg_class", "relname"),
        ("pg_constraint", "conrelid"),
        ("pg_constraint", "confrelid"),
        ("pg_depend", "refobjid"),
        ("pg_description", "objoid"),
        ("pg_index", "indexrelid"),
        ("pg_index", "indrelid"),
        ("pg_rewrite", "ev_class"),
        ("pg_sequence", "seqrelid"),
    ] {
        let counts = session.sorted(&format!("SELECT {column}, count(*) FROM {table} GROUP BY 1"));
        let lookups = format!(
            "SELECT value, (SELECT count(*) FROM (SELECT FROM {table} WHERE {column} = value LIMIT 999) s)
             FROM (SELECT DISTINCT {column} AS value FROM {table}) d"
        );
        let plan = session.rows(&format!("EXPLAIN {lookups}")).concat();
        assert!(plan.contains(&format!("Lookup {table}")), "{plan}");
        assert!(!counts.is_empty(), "{table}");
        assert_eq!(session.sorted(&lookups), counts, "{table}.{column}");
    }
}

#[test]
fn a_read_from_a_remembered_end_of_a_table_follows_its_changes() {
    let server = Server::start();
    let (mut session, mut old) = (server.connect(), server.connect());
    session.run("CREATE TABLE e (n int, id int PRIMARY KEY)");
    session.run("INSERT INTO e SELECT 0, generate_series(1, 20000)");
    let assert_ends = |session: &mut Session, least: [&str; 2], greatest: [&str; 2]| {
        for _ in 0..2 {
            assert_eq!(session.rows("SELECT id FROM e ORDER BY id LIMIT 2"), least);
            assert_eq!(session.rows("SELECT id FROM e ORDER BY id DESC LIMIT 2"), greatest);
        }
    };
    let bounded = "SELECT id FROM e WHERE id < 9.5 ORDER BY id DESC LIMIT 1";
    assert_eq!(session.value(bounded), "9");
    old.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
    assert_ends(&mut old, ["1", "2"], ["20000", "19999"]);
    session.run("BEGIN; INSERT INTO e VALUES (0, 90000); DELETE FROM e WHERE id = 1");
    assert_ends(&mut session, ["2", "3"], ["90000", "20000"]);
    session.run("COMMIT");
    assert_ends(&mut session, ["2", "3"], ["90000", "20000"]);
    assert_ends(&mut old, ["1", "2"], ["20000", "19999"]);
}
