//! What `docs/guide/sql.md` says of the differences from PostgreSQL.

use crate::harness::Server;

const REFUSED: &[&str] = &[
    "CREATE FUNCTION f() RETURNS trigger AS 'BEGIN RETURN NEW; END' LANGUAGE plpgsql",
    "CREATE FUNCTION f() RETURNS void AS 'DELETE FROM t' LANGUAGE sql",
    "CREATE FUNCTION f() RETURNS int AS 'SELECT 1; SELECT 2' LANGUAGE sql",
    "CREATE FUNCTION f() RETURNS int AS 'SELECT f()' LANGUAGE sql",
    "CREATE FUNCTION f() RETURNS int SET timezone = 'UTC' RETURN 1",
    "CREATE PROCEDURE p() AS 'SELECT 1' LANGUAGE sql",
    "CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()",
    "CREATE TYPE pair AS (a int, b int)",
    "CREATE TYPE span AS RANGE (subtype = int)",
    "CREATE TYPE shell",
    "CREATE EXTENSION e",
    "CREATE TABLE k (n numeric PRIMARY KEY, up int REFERENCES k)",
    "CREATE TEMP TABLE u (a int) ON COMMIT DELETE ROWS",
    "CREATE TABLE u (a int GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME s))",
    "CREATE TABLE u (a int REFERENCES t ON DELETE SET NULL (a))",
    "CREATE TABLE u (a text COMPRESSION pglz)",
    "CREATE TABLE u (a nchar varying(2))",
    "CREATE SCHEMA s CREATE TABLE u (a int)",
    "ALTER TABLE t ALTER list TYPE text COLLATE \"C\"",
    "SELECT U&'!0061' UESCAPE '!'",
    "SELECT 1 AS U&\"a\"",
    "SELECT COLLATION FOR ('a')",
    "CREATE TABLE u (a int) INHERITS (t)",
    "CREATE TABLE u (a int[]) PARTITION BY HASH (a)",
    "SELECT pg_export_snapshot()",
    "SELECT txid_current_snapshot()",
    "CREATE TABLE u (a int, EXCLUDE USING btree (a WITH =))",
    "CREATE TABLE u (a int UNIQUE DEFERRABLE)",
    "ALTER TABLE t ALTER CONSTRAINT t_pkey DEFERRABLE",
    "ALTER TABLE t ALTER word TYPE varchar",
    "ALTER TABLE t DROP CONSTRAINT t_pkey",
    "INSERT INTO v VALUES (1)",
    "UPDATE v SET id = 1",
    "DELETE FROM v",
    "CREATE VIEW w AS TABLE t WITH CHECK OPTION",
    "CREATE VIEW w WITH (security_barrier) AS TABLE t",
    "CREATE INDEX ON t (id) TABLESPACE fast",
    "CREATE TABLE u (a int4range, EXCLUDE USING gist (a WITH &&))",
    "SELECT '(1,2)'::point",
    "SELECT B'101'",
    "SELECT 1::money",
    "SELECT '<a/>'::xml",
    "SELECT 'a' COLLATE \"en_US\"",
    "SELECT * FROM string_to_array('a', ',') WITH ORDINALITY",
    "SELECT * FROM t TABLESAMPLE SYSTEM (1)",
    "DELETE FROM t WHERE CURRENT OF c",
    "SELECT concat(VARIADIC list) FROM t",
    "SELECT jsonb_path_query_tz('{}', '$')",
    "SELECT '{}'::jsonb @? '$.datetime()'",
    "SELECT '$'::jsonpath",
    "SELECT 'a'::text @@ 'a'",
    "SELECT * FROM t, json_populate_record(t, '{}')",
    "CREATE VIEW w AS SELECT * FROM json_populate_record(NULL::t, '{}')",
    "SELECT json_populate_record(NULL::t, '{}')",
    "SELECT to_tsvector('a')",
    "SELECT normalize('a')",
    "SELECT to_ascii('a')",
    "SELECT setseed(0)",
    "SELECT regexp_match('a', 'a', 'b')",
    "SELECT regexp_match('a', 'a', 'e')",
    "BEGIN ISOLATION LEVEL SERIALIZABLE",
    "PREPARE TRANSACTION 'x'",
    "SET TRANSACTION SNAPSHOT 'x'",
    "LISTEN c",
    "NOTIFY c",
    "DO 'BEGIN END'",
    "SET client_encoding = JOHAB",
    "SET bytea_output = escape",
    "EXPLAIN (FORMAT json) CREATE MATERIALIZED VIEW planned AS SELECT 1",
];

#[test]
fn what_is_lacking_is_refused() {
    let server = Server::start();
    server.connect().run(
        "CREATE TABLE t (id int PRIMARY KEY, word text, list int[]);
         CREATE INDEX ON t (lower(word));
         CREATE VIEW v AS SELECT id FROM t;
         CREATE MATERIALIZED VIEW m AS TABLE v",
    );
    let otherwise = REFUSED.iter().filter_map(|sql| {
        let error = server.connect().try_rows(sql).err();
        let state = error.as_ref().and_then(|error| error.code()).map(|state| state.code());
        (state != Some("0A000")).then(|| format!("{sql}: {state:?}"))
    });
    assert_eq!(otherwise.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn rows_are_records_and_subqueries_need_no_alias() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE t AS SELECT * FROM (SELECT 1 AS n)");
    assert_eq!(session.value("SELECT pg_typeof(t) FROM t"), "record");
}

#[test]
fn regular_expressions_differ_only_as_documented() {
    let server = Server::start();
    let mut session = server.connect();
    assert_eq!(session.value("SELECT substring('ab' FROM 'a|ab')"), "ab");
    assert_eq!(session.value("SELECT substring('ab' FROM '(?=a)(?:a|ab)')"), "a");
    let nested = |depth| format!("SELECT 'a' ~ '{}a{}'", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(session.value(&nested(60)), "t");
    assert_eq!(session.sqlstate(&nested(61)), "2201B");
}

#[test]
fn readers_never_wait_and_shared_row_locks_are_exclusive() {
    let server = Server::start();
    let (mut first, mut second) = (server.connect(), server.connect());
    first.run("CREATE TABLE t AS SELECT 1 AS n");
    first.run("BEGIN; SELECT * FROM t FOR SHARE");
    assert_eq!(second.sqlstate("SELECT * FROM t FOR SHARE NOWAIT"), "55P03");
    first.run("DROP TABLE t");
    assert_eq!(second.value("TABLE t"), "1");
}

#[test]
fn transactions_meet_each_others_ddl_late() {
    let server = Server::start();
    let (mut first, mut second) = (server.connect(), server.connect());
    first.run("BEGIN; CREATE TABLE t AS SELECT 1 AS n");
    second.run("BEGIN; CREATE TABLE t AS SELECT 2 AS n");
    first.run("COMMIT");
    assert_eq!(second.sqlstate("COMMIT"), "42P07");

    first.run("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t");
    second.run("ALTER TABLE t ADD extra int");
    assert_eq!(first.value("TABLE t"), "1");
    assert_eq!(first.sqlstate("INSERT INTO t VALUES (3)"), "40001");
}
