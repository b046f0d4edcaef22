//! Values that are too large for any server, or for this one's memory.

use super::{assert_all_fail, list, nested};
use crate::harness::Server;

/// `m` is a megabyte.
const TABLE: &str = "CREATE TABLE t AS SELECT repeat('x', 1000000) AS m";

#[test]
fn a_value_beyond_the_limit_is_refused_before_it_is_built() {
    let server = Server::start_with(&["--memory", "4GB"]);
    let mut session = server.connect();
    session.run(TABLE);
    let expressions = [
        "repeat(m, 300)",
        "lpad(m, 300000000)",
        "rpad(m, 100000000, '€')",
        "replace(m, 'x', m)",
        "regexp_replace(m, 'x', m, 'g')",
        "format('%300000000s', m)",
        "format(repeat('%1$s', 300), m)",
        "array_fill(1, ARRAY[100000000])",
        "array_fill(m, ARRAY[300])",
        "array_replace(array_fill('a'::text, ARRAY[300]), 'a', m)",
        "array_to_string(array_fill(1, ARRAY[300]), m)",
        "array_fill('a'::text, ARRAY[30])::char(10000000)[]",
        "to_char(now(), m)",
        "to_char(1, m)",
        "to_date(m, m)",
        "(SELECT string_agg(m, i::text) FROM generate_series(1, 300) i)",
        "ARRAY(SELECT m FROM generate_series(1, 300))",
        &format!("ARRAY[{}]", list(300, ",", |_| "m".into())),
        &list(300, ",", |_| "m".into()),
        // Each level doubles the quotes.
        &nested(40, "ROW(@)", "' '::text"),
        &format!("length({}::text)", nested(40, "ROW(@)", "' '::text")),
    ];
    assert_all_fail(&mut session, "54000", &expressions.map(|it| format!("SELECT {it} FROM t")));

    session.run("CREATE TABLE u AS SELECT '[]'::jsonb AS j, '{}'::int[] AS a");
    let writes = ["UPDATE u SET j[30000000] = '1'", "UPDATE u SET a[1] = 1, a[100000000] = 1"];
    assert_all_fail(&mut session, "54000", &writes);
}

#[test]
fn in_a_view_a_value_beyond_the_limit_is_an_error_of_its_row() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE t AS SELECT 2 AS n");
    session.run("CREATE MATERIALIZED VIEW v AS SELECT repeat('x', n) FROM t");
    session.run("INSERT INTO t VALUES (1000000000)");
    assert_eq!(session.sqlstate("TABLE v"), "54000");
    session.run("DELETE FROM t WHERE n > 2");
    assert_eq!(session.value("TABLE v"), "xx");
}

#[test]
fn whatever_a_query_builds_or_keeps_counts_against_memory() {
    let server = Server::start_with(&["--memory", "32MB"]);
    let mut session = server.connect();
    session.run(TABLE);
    let values = [
        "repeat('x', 100000000)",
        "repeat(m, 100)",
        "string_to_array(m, NULL)",
        "regexp_split_to_array(m, '')",
        "('{' || repeat('1,', 500000) || '1}')::int[]",
        "('[' || repeat('1,', 500000) || '1]')::jsonb",
        "jsonb_pretty((repeat('[', 400) || repeat('1,', 20000) || 1 || repeat(']', 400))::jsonb)",
        "jsonb_path_query_array((repeat('[', 100) || repeat(']', 100))::jsonb, '$.**.**.**.**')",
        &nested(40, "quote_literal(@)", "left(m, 1)"),
        &format!("jsonb_build_array({})", list(99, ",", |_| "m".into())),
        &nested(100, "upper(m) < (@)::text", "m"),
        &list(100, ",", |i| format!("length(m || (SELECT {i}))")),
    ];
    assert_all_fail(&mut session, "53200", &values.map(|it| format!("SELECT {it} FROM t")));

    let rows = "FROM generate_series(1, 1000000) i";
    let wide_rows = "FROM generate_series(1, 20000) i";
    let queries = [
        format!("SELECT array_agg(i) {rows}"),
        format!("SELECT string_agg('a', ',') {rows}"),
        format!("SELECT jsonb_agg(i) {rows}"),
        format!("SELECT array_agg(DISTINCT i) {rows}"),
        format!("SELECT mode() WITHIN GROUP (ORDER BY i) {rows}"),
        format!("SELECT ARRAY(SELECT i {rows})"),
        format!("SELECT array_agg(lpad('', 1000, i::text)) {wide_rows} GROUP BY i % 2"),
        format!("SELECT array_agg(i ORDER BY lpad('', 1000, i::text)) {wide_rows}"),
        format!("SELECT array_agg(i) OVER (ORDER BY i) {wide_rows}"),
        format!("SELECT lag(lpad('', 5000, i::text)) OVER () {wide_rows}"),
        format!("SELECT ARRAY(SELECT to_jsonb(lpad('', 1000, i::text)) {wide_rows})"),
        format!("DECLARE c SCROLL CURSOR FOR SELECT i {rows}; MOVE ALL c"),
        format!("INSERT INTO t SELECT i {wide_rows} RETURNING lpad('', 1000, m)"),
        "WITH RECURSIVE r (s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT count(s) FROM r"
            .into(),
        "WITH RECURSIVE r (j) AS (SELECT '[1]'::jsonb UNION ALL SELECT j || j FROM r)
         SELECT count(j) FROM r"
            .into(),
    ];
    assert_all_fail(&mut session, "53200", &queries);

    // What one row made is gone by the next, and what a subquery answered can be forgotten.
    let passing = "SELECT sum(length((SELECT m || i))) FROM t, generate_series(10, 49) i";
    assert_eq!(session.value(passing), "40000080");
}

#[test]
fn depth_digits_and_patterns_are_bounded() {
    let server = Server::start();
    let mut session = server.connect();
    let growing = |seed: &str, step: &str| {
        format!(
            "WITH RECURSIVE r (v) AS (SELECT {seed} UNION ALL SELECT {step} FROM r) \
             SELECT count(v) FROM r"
        )
    };
    let too_deep = [
        "SELECT (repeat('[', 501) || repeat(']', 501))::jsonb".into(),
        "SELECT to_jsonb((repeat('[', 100000) || repeat(']', 100000))::json)".into(),
        "SELECT jsonb_path_query('1', repeat('(', 100000))".into(),
        "SELECT jsonb_path_query('1', '$' || repeat('.a', 100000))".into(),
        growing("'1'::jsonb", "jsonb_build_array(v)"),
        growing("ROW(1)", "ROW(v)"),
        growing("ROW(1)", "ROW(ARRAY[v])"),
    ];
    assert_all_fail(&mut session, "54001", &too_deep);
    session.run("SELECT (repeat('[', 500) || repeat(']', 500))::jsonb");

    let numbers = [
        "1e131072",
        "1e-16384",
        "repeat('9', 1000000)::numeric",
        "10::numeric ^ 1000000000",
        "1.0001 ^ 1e30",
        "exp(1e9)",
        "factorial(1000000)",
        "'[1e999999999]'::jsonb",
    ];
    assert_all_fail(&mut session, "22003", &numbers.map(|it| format!("SELECT {it}")));
    assert_eq!(
        session.value("SELECT round(1.5, -2000000000), scale(round(1.5, 2000000000)) < 16384"),
        "0|t"
    );

    let patterns = [
        "repeat('a', 300000)",
        "repeat('(', 100) || repeat(')', 100)",
        "'a{256}'",
        "'(((a{255}){255}){255}){255}'",
        "'^(a*)*(a*)*\\1\\2b'",
    ];
    let matches = patterns.map(|it| format!("SELECT repeat('a', 50) ~ ({it})"));
    assert_all_fail(&mut session, "2201B", &matches);
}
