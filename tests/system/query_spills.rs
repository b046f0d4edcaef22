//! Queries that sort and hash more than the memory that the server is given.

use crate::harness::{Server, Session, eventually};

/// Queries share 8 MB of this.
const SMALL: &[&str] = &["--memory", "32MB"];
const ROWS: usize = 40_000;

/// Creates a table of 40 MB.
fn large_table(server: &Server) -> Session {
    let mut session = server.connect();
    session.run("CREATE TABLE t (id int PRIMARY KEY, k int, note text)");
    session.run(&format!(
        "INSERT INTO t SELECT i, i % 100, lpad(i::text, 1000, '0') FROM generate_series(1, {ROWS}) i"
    ));
    session
}

fn temporary_files(server: &Server) -> usize {
    server.data_dir().join("spill").read_dir().map_or(0, Iterator::count)
}

fn await_no_temporary_files(server: &Server) {
    eventually("the files are deleted", || (temporary_files(server) == 0).then_some(()));
}

#[test]
fn an_ordered_export_is_complete_and_stable() {
    let server = Server::start_with(SMALL);
    let mut session = large_table(&server);
    let mut expected: Vec<_> = (1..=ROWS).rev().collect();
    expected.sort_by_key(|id| id % 100);
    let rows = session.rows("SELECT note FROM (SELECT * FROM t ORDER BY -id) s ORDER BY k");
    assert!(rows.iter().map(|note| note.parse::<usize>().unwrap()).eq(expected));
    await_no_temporary_files(&server);
}

#[test]
fn joins_groups_and_windows_may_be_larger_than_memory() {
    let server = Server::start_with(SMALL);
    let mut session = large_table(&server);
    let halves = "(SELECT note FROM t WHERE id > 10000) a FULL JOIN \
                  (SELECT note FROM t WHERE id <= 30000) b ON a.note = b.note";
    let one_key = "t a WHERE EXISTS (SELECT FROM t b WHERE b.id / 50000 = a.id / 50000 \
                   AND b.note <> a.note)";
    for (query, expected) in [
        (format!("SELECT count(*), count(a.note), count(b.note) FROM {halves}"), "40000|30000|30000"),
        (format!("SELECT count(*) FROM {one_key}"), "40000"),
        ("SELECT count(*), max(n) FROM (SELECT count(*) n FROM t GROUP BY note) s".into(), "40000|1"),
        ("SELECT count(*) FROM (SELECT note FROM t UNION SELECT note FROM t) s".into(), "40000"),
        ("SELECT count(*) FROM (TABLE t EXCEPT SELECT * FROM t WHERE k > 0) s".into(), "400"),
        ("SELECT count(DISTINCT note), count(*) FROM t".into(), "40000|40000"),
        (
            "SELECT sum(length(s)) FROM (SELECT string_agg(note, '') s FROM t GROUP BY id % 1000) g".into(),
            "40000000",
        ),
        (
            "SELECT count(*) FROM (SELECT max(note) m FROM t GROUP BY ROLLUP (k)) s WHERE m > ''".into(),
            "101",
        ),
        (
            "SELECT count(*) FROM (SELECT id, lag(note) OVER (ORDER BY id) FROM t) s \
             WHERE lag::int = id - 1".into(),
            "39999",
        ),
    ] {
        assert_eq!(session.value(&query), expected, "{query}");
    }
    await_no_temporary_files(&server);
}

#[test]
fn a_sort_takes_wide_rows_from_an_aggregate_that_holds_most_of_the_memory() {
    let server = Server::start_with(SMALL);
    let groups = "SELECT i % 14, string_agg(repeat('x', 12500), '') s \
                  FROM generate_series(1, 1000) i GROUP BY 1 ORDER BY 1 OFFSET 1";
    let total = server.connect().value(&format!("SELECT sum(length(s)) FROM ({groups}) g"));
    assert_eq!(total, ((1000 - 71) * 12500).to_string());
}

#[test]
fn a_query_that_ends_early_leaves_no_file() {
    let server = Server::start_with(SMALL);
    let mut session = server.connect();
    let rows =
        |count: u64| format!("SELECT i, lpad('', 1000) p FROM generate_series(1, {count}) i");
    session.run(&format!("BEGIN; DECLARE c CURSOR FOR {} ORDER BY -i; MOVE 1 IN c", rows(20_000)));
    assert!(temporary_files(&server) > 0);
    session.run("ROLLBACK");
    await_no_temporary_files(&server);

    let endless = rows(1 << 40);
    session.run("SET statement_timeout = 500");
    for query in [
        format!("{endless} ORDER BY -i"),
        format!("SELECT count(*) FROM ({endless}) s GROUP BY i, p"),
        format!("SELECT * FROM ({endless}) a JOIN ({endless}) b USING (i)"),
    ] {
        assert_eq!(session.sqlstate(&query), "57014");
        await_no_temporary_files(&server);
    }
}
