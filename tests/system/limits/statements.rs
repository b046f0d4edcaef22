//! Statements that are large but ordinary, and those that are too large.

use super::{assert_all_fail, list, nested};
use crate::harness::{Server, Session};

fn with_table(server: &Server) -> Session {
    let mut session = server.connect();
    session.run("CREATE TABLE t (a int PRIMARY KEY, b int); INSERT INTO t VALUES (1, 1), (2, 2)");
    session
}

#[test]
fn long_lists_work_in_queries_and_in_views() {
    let server = Server::start_with(&["--memory", "256MB"]);
    let mut session = with_table(&server);
    let evens = list(50_000, ", ", |i| (2 * i).to_string());
    let rows = list(10_000, ", ", |i| format!("({i}, 'row {i}')"));
    let queries = [
        format!("SELECT count(*) FROM t WHERE a IN ({evens})"),
        format!("SELECT count(*) FROM t WHERE b NOT IN ({evens})"),
        format!("SELECT count(name) FROM t JOIN (VALUES {rows}) v (a, name) USING (a)"),
    ];
    for (number, query) in queries.iter().enumerate() {
        session.run(&format!("CREATE MATERIALIZED VIEW v{number} AS {query}"));
    }
    session.run(&format!(
        "INSERT INTO t VALUES {}",
        list(10_000, ", ", |i| format!("({0}, {0})", i + 3))
    ));
    for (number, (query, expected)) in queries.iter().zip(["5001", "5001", "9999"]).enumerate() {
        assert_eq!(session.value(query), expected);
        assert_eq!(session.value(&format!("TABLE v{number}")), expected);
    }
}

#[test]
fn a_thousand_columns_work_in_queries_and_in_views() {
    let server = Server::start();
    let mut session = server.connect();
    let each = |item: &str| list(1000, ", ", |i| item.replace('@', &i.to_string()));
    session.run(&format!(
        "CREATE TABLE w ({}); INSERT INTO w VALUES ({})",
        each("c@ int"),
        each("@")
    ));
    let sums = format!("SELECT {} FROM w", each("sum(c@) AS s@"));
    session.run(&format!("CREATE MATERIALIZED VIEW sums AS {sums}"));
    session.run("CREATE MATERIALIZED VIEW once AS SELECT DISTINCT * FROM w");
    session.run(&format!("INSERT INTO w TABLE w; UPDATE w SET {}", each("c@ = c@ + 1")));
    assert_eq!(session.value("TABLE sums"), list(1000, "|", |i| (2 * i + 2).to_string()));
    assert_eq!(session.value(&sums), session.value("TABLE sums"));
    assert_eq!(session.value("TABLE once"), list(1000, "|", |i| (i + 1).to_string()));
}

#[test]
fn a_long_text_needs_memory_for_its_tokens_but_not_for_its_strings() {
    let server = Server::start_with(&["--memory", "32MB"]);
    let mut session = server.connect();
    let list = "1,".repeat(1_000_000);
    assert_eq!(session.sqlstate(&format!("SELECT 1 IN ({list} 1)")), "53200");
    assert_eq!(session.sqlstate(&"SELECT 1;".repeat(30_000)), "53200");
    assert_eq!(session.value(&format!("SELECT length('{list}')")), "2000000");
}

#[test]
fn what_is_too_deep_or_too_wide_is_refused() {
    let server = Server::start();
    let mut session = with_table(&server);
    let too_deep = [
        format!("SELECT {}", nested(5000, "(@)", "1")),
        format!("SELECT {}", nested(5000, "(SELECT @)", "1")),
        format!("SELECT {}", nested(5000, "CASE WHEN true THEN @ END", "1")),
        format!("SELECT {}", nested(5000, "ROW(@)", "1")),
        format!("SELECT {}", nested(5000, "NOT @", "true")),
        nested(5000, "SELECT * FROM (@) s", "TABLE t"),
        nested(5000, "WITH c AS (@) TABLE c", "TABLE t"),
        format!("SELECT 1{}", "+1".repeat(30_000)),
        format!("SELECT 1{}", "::int".repeat(30_000)),
        list(30_000, " UNION ", |_| "SELECT 1".into()),
        format!("SELECT {}", "(".repeat(200_000)),
        format!("SELECT FROM {}", list(1002, ",", |i| format!("t t{i}"))),
        format!("WITH {} SELECT", list(1001, ",", |i| format!("c{i} AS (SELECT)"))),
        format!("SELECT ARRAY[{}] FROM t", list(5001, ",", |i| format!("sum(a + {i})"))),
    ];
    assert_all_fail(&mut session, "54001", &too_deep);

    let ones = |count| list(count, ",", |_| "1".into());
    let keys = list(2000, ",", |i| format!("a + {i}"));
    let too_wide = [
        format!("SELECT {}", ones(1665)),
        format!("SELECT FROM t ORDER BY {keys}"),
        format!("SELECT FROM t GROUP BY {keys}"),
        format!("SELECT ARRAY[{}] FROM t", list(2000, ",", |i| format!("lag({i}) OVER ()"))),
    ];
    assert_all_fail(&mut session, "54011", &too_wide);
    assert_eq!(session.sqlstate(&format!("SELECT concat({})", ones(101))), "54023");
    let columns = list(1601, ",", |i| format!("c{i} int"));
    assert_eq!(session.sqlstate(&format!("CREATE TABLE w ({columns})")), "54011");
}

#[test]
fn what_doubles_with_each_level_is_shared_or_refused() {
    let server = Server::start();
    let mut session = with_table(&server);
    let doubling = [
        nested(40, "(true BETWEEN SYMMETRIC @ AND true)", "(a > 0)"),
        nested(40, "((@, a) < (true, b))", "a > 0"),
        nested(40, "((@, a) IN ((true, 1), (false, 2)))", "a > 0"),
        nested(40, "ROW((coalesce(@)).*)", "ROW(a, b)"),
    ];
    assert_all_fail(&mut session, "54001", &doubling.map(|it| format!("SELECT {it} FROM t")));

    let cubes =
        nested(6, "SELECT a, b FROM (@) s GROUP BY CUBE (a, b, a + 1, a + 2, a + 3)", "TABLE t");
    assert_eq!(session.sqlstate(&cubes), "54001");

    let step = |i| format!("c{} AS NOT MATERIALIZED (TABLE c{i} INTERSECT TABLE c{i})", i + 1);
    let chain = format!("WITH c0 AS (TABLE t), {} TABLE c40", list(40, ", ", step));
    assert_eq!(session.sorted(&chain), ["1|1", "2|2"]);
    session.run(&format!("CREATE MATERIALIZED VIEW m AS {chain}"));
    assert_eq!(session.sorted("TABLE m"), ["1|1", "2|2"]);

    let view = |i| format!("CREATE VIEW v{} AS TABLE v{i} UNION ALL TABLE v{i}", i + 1);
    assert_eq!(
        session.sqlstate(&format!("CREATE VIEW v0 AS TABLE t; {}", list(40, ";", view))),
        "54001"
    );
}
