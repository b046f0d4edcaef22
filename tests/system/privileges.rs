//! What a role is refused, with the statements and relations that PostgreSQL lacks.
//! `e2e_test/postgres/access.sql` compares the rules themselves with PostgreSQL's.

use std::thread;

use crate::harness::{Server, Session, eventually, filled_table, start_view};

/// Root's objects, among them a paused job, and a user `ann` who has no right to any.
fn with_a_stranger(server: &Server) -> (Session, Session) {
    let mut root = filled_table(server, 10);
    root.run(
        "CREATE INDEX i ON t (k); CREATE VIEW v AS SELECT * FROM t; CREATE SEQUENCE s;
         CREATE MATERIALIZED VIEW m AS SELECT k, sum(n) FROM t GROUP BY k;
         CREATE MATERIALIZED VIEW m2 AS SELECT id FROM t;
         CREATE SCHEMA closed; CREATE TABLE closed.t (id int);
         CREATE EXTENSION unaccent;
         CREATE USER ann; CREATE USER bob; GRANT ALL ON closed.t TO ann",
    );
    start_view(&mut root, "paused", 0, "SELECT * FROM t");
    (root, server.connect_as("ann"))
}

fn state_of(root: &mut Session, view: &str) -> String {
    root.value(&format!(
        "SELECT quote_ident(name) FROM freshet_catalog.internal_tables
         WHERE job_id = '{view}'::regclass::oid::int ORDER BY id DESC LIMIT 1"
    ))
}

/// `{state}` is an internal table, `{job}` the paused job and `{pid}` root's session.
const REFUSED: &str = "
    SELECT * FROM t; SELECT * FROM v; SELECT * FROM m; SELECT * FROM {state}; TABLE closed.t;
    SELECT * FROM t WHERE k = 1; SELECT * FROM t FOR UPDATE; SELECT * FROM pg_authid;
    SELECT * FROM pg_shadow; SELECT nextval('s'); SELECT setval('s', 1); SELECT currval('s');
    SELECT pg_cancel_backend({pid}); SELECT pg_terminate_backend({pid});
    SELECT set_config('role', 'root', false); SELECT set_config('session_authorization', 'root', false);
    INSERT INTO t VALUES (0); UPDATE t SET n = 0; DELETE FROM t; TRUNCATE t; DELETE FROM pg_class;
    MERGE INTO t USING (VALUES (1)) s ON true WHEN MATCHED THEN DELETE;
    COPY t FROM STDIN; COPY t TO STDOUT; COPY m TO STDOUT; COPY (SELECT * FROM v) TO STDOUT;
    COPY (DELETE FROM t RETURNING 1) TO STDOUT;
    SUBSCRIBE t; SUBSCRIBE m; SUBSCRIBE closed.t; COPY (SUBSCRIBE m) TO STDOUT;
    DECLARE c CURSOR WITH HOLD FOR SELECT * FROM t; BEGIN & DECLARE c CURSOR FOR SUBSCRIBE m;
    PREPARE p AS SELECT * FROM t & EXECUTE p; EXPLAIN EXECUTE p; BEGIN & LOCK t;
    EXPLAIN SELECT * FROM t; EXPLAIN ANALYZE DELETE FROM t;
    EXPLAIN ANALYZE MATERIALIZED VIEW m; EXPLAIN INDEX i;
    EXPLAIN CREATE MATERIALIZED VIEW x AS SELECT * FROM t;
    CREATE TABLE x (id int); CREATE TABLE x AS SELECT 1; SELECT 1 INTO x; CREATE SEQUENCE x;
    CREATE VIEW x AS SELECT 1; CREATE OR REPLACE VIEW v AS SELECT * FROM t;
    CREATE MATERIALIZED VIEW x AS SELECT 1; CREATE INDEX ON t (n); CREATE INDEX ON m (sum);
    CREATE SCHEMA x; CREATE TABLE pg_catalog.x (id int);
    ALTER TABLE t ADD c int; ALTER TABLE t DROP n; ALTER TABLE t RENAME TO x;
    ALTER TABLE t RENAME n TO x; ALTER TABLE t ADD CHECK (false); ALTER TABLE t OWNER TO ann;
    ALTER TABLE t SET SCHEMA closed; ALTER VIEW v RENAME TO x; ALTER INDEX i RENAME TO x;
    ALTER SEQUENCE s RESTART; ALTER SCHEMA closed RENAME TO x; ALTER SCHEMA closed OWNER TO ann;
    ALTER MATERIALIZED VIEW m RENAME TO x; ALTER MATERIALIZED VIEW m SWAP WITH m2;
    ALTER MATERIALIZED VIEW m OWNER TO ann; ALTER MATERIALIZED VIEW m SET PARALLELISM = 1;
    ALTER MATERIALIZED VIEW paused SET backfill_rate_limit TO 5; ALTER INDEX i SET PARALLELISM = 1;
    DROP TABLE t CASCADE; DROP VIEW v; DROP MATERIALIZED VIEW m; DROP MATERIALIZED VIEW paused;
    DROP INDEX i; DROP SEQUENCE s; DROP SCHEMA closed CASCADE;
    COMMENT ON TABLE t IS 'x'; COMMENT ON COLUMN t.n IS 'x'; COMMENT ON SCHEMA closed IS 'x';
    COMMENT ON ROLE bob IS 'x'; REFRESH MATERIALIZED VIEW m; DESCRIBE closed.t;
    SHOW CREATE TABLE closed.t; WAIT MATERIALIZED VIEW paused; CANCEL JOBS {job};
    CREATE EXTENSION pgcrypto; DROP EXTENSION unaccent; ALTER EXTENSION unaccent UPDATE;
    COMMENT ON EXTENSION unaccent IS 'x'; COMMENT ON CONSTRAINT t_pkey ON t IS 'x';
    CREATE DATABASE x; DROP DATABASE postgres; ALTER DATABASE postgres RENAME TO x;
    ALTER DATABASE dev OWNER TO ann; ALTER DATABASE dev SET jit = on; COMMENT ON DATABASE dev IS 'x';
    RECOVER; CHECKPOINT; ALTER SYSTEM SET workers = 1;
    CREATE ROLE x; CREATE USER x SUPERUSER; DROP ROLE bob; ALTER ROLE bob PASSWORD 'x';
    ALTER ROLE root PASSWORD 'x'; ALTER ROLE ann SUPERUSER; ALTER ROLE ann CREATEROLE;
    ALTER ROLE bob RENAME TO x; ALTER ROLE bob SET search_path = closed;
    GRANT SELECT ON t TO ann; REVOKE SELECT ON t FROM root; GRANT USAGE ON SCHEMA closed TO ann;
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO ann; GRANT SELECT ON pg_authid TO ann;
    GRANT bob TO ann; GRANT root TO ann; GRANT pg_read_all_data TO ann; REVOKE bob FROM ann;
    ALTER DEFAULT PRIVILEGES FOR ROLE root GRANT SELECT ON TABLES TO ann;
    REASSIGN OWNED BY bob TO ann; DROP OWNED BY bob;
    SET ROLE root; SET ROLE bob; SET SESSION AUTHORIZATION root";

#[test]
fn every_kind_of_statement_is_refused_without_the_right() {
    let server = Server::start();
    let (mut root, mut ann) = with_a_stranger(&server);
    let statements = REFUSED
        .replace("{state}", &state_of(&mut root, "m"))
        .replace("{job}", &root.jobs()[0].id.to_string())
        .replace("{pid}", &root.value("SELECT pg_backend_pid()"));
    let mut wrong = Vec::new();
    for sql in statements.split(';').map(|sql| sql.trim().replace('&', ";")) {
        match ann.try_rows(&sql) {
            Err(error) if error.code().is_some_and(|state| state.code() == "42501") => {}
            other => wrong.push(format!("{sql}: {other:?}")),
        }
        ann.run("ROLLBACK");
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(root.value("SELECT count(*) FROM t"), "10");
    assert_eq!(root.jobs().len(), 1);
}

#[test]
fn a_read_only_login_sees_old_and_new_views_and_changes_nothing() {
    let server = Server::start();
    let (mut root, mut ann) = with_a_stranger(&server);
    root.run(
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO ann;
         ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO ann",
    );
    root.run("SET background_ddl = false; RESET backfill_rate_limit");
    root.run("CREATE MATERIALIZED VIEW later AS SELECT count(*) FROM t");
    assert_eq!(ann.value("SELECT count(*) FROM m"), "10");
    assert_eq!(ann.value("TABLE later"), "10");
    for sql in ["DELETE FROM t", "CREATE TABLE x (id int)", "DROP MATERIALIZED VIEW later"] {
        assert_eq!(ann.sqlstate(sql), "42501", "{sql}");
    }
    // The state may hold columns that the view does not show.
    assert_eq!(ann.sqlstate(&format!("TABLE {}", state_of(&mut root, "m"))), "42501");
}

#[test]
fn a_live_view_stops_showing_what_its_owner_may_no_longer_read() {
    let server = Server::start();
    let (mut root, mut ann) = with_a_stranger(&server);
    root.run("GRANT CREATE ON SCHEMA public TO ann");
    let create = "CREATE MATERIALIZED VIEW mine AS SELECT k, max(n) FROM v GROUP BY k";
    assert_eq!(ann.sqlstate(create), "42501");
    root.run("GRANT SELECT ON v TO ann");
    ann.run(create);
    let reads = ["TABLE mine".to_owned(), format!("TABLE {}", state_of(&mut root, "mine"))];
    reads.iter().for_each(|sql| assert!(!ann.rows(sql).is_empty()));
    root.run("REVOKE SELECT ON v FROM ann");
    reads.iter().for_each(|sql| assert_eq!(ann.sqlstate(sql), "42501"));
}

#[test]
fn a_revoke_reaches_cached_plans_old_snapshots_and_subscriptions() {
    let server = Server::start();
    let (mut root, mut ann) = with_a_stranger(&server);
    root.run("GRANT SELECT ON m TO ann");
    let prepared = ann.client.prepare("SELECT * FROM m").unwrap();
    ann.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
    assert_eq!(ann.client.query(&prepared, &[]).unwrap().len(), 10);
    let mut subscriber = server.connect_as("ann");
    subscriber.run("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE m");
    assert_eq!(subscriber.rows("FETCH 10 c").len(), 10);

    root.run("REVOKE SELECT ON m FROM ann");
    root.run("UPDATE t SET n = n + 1");
    let refusal = ann.client.query(&prepared, &[]).unwrap_err();
    assert_eq!(refusal.code().unwrap().code(), "42501");
    assert_eq!(subscriber.sqlstate("FETCH 1 c"), "42501");
}

#[test]
fn a_job_is_shown_to_its_owner_who_may_steer_it() {
    let server = Server::start();
    let (mut root, mut ann) = with_a_stranger(&server);
    root.run("GRANT CREATE ON SCHEMA public TO ann; GRANT SELECT ON t TO ann");
    start_view(&mut ann, "mine", 0, "SELECT * FROM t");
    assert_eq!(ann.rows("SELECT name FROM freshet_catalog.jobs"), ["mine"]);
    assert_eq!((ann.jobs().len(), root.jobs().len()), (1, 2));
    root.run("GRANT pg_read_all_stats TO bob");
    assert_eq!(server.connect_as("bob").jobs().len(), 2);

    ann.run("ALTER MATERIALIZED VIEW mine SET PARALLELISM = 1");
    let id = ann.jobs()[0].id;
    assert_eq!(ann.value(&format!("CANCEL JOBS {id}")), id.to_string());
    assert_eq!(ann.rows("SELECT state FROM freshet_catalog.jobs"), ["cancelled"]);
}

#[test]
fn an_error_quotes_a_row_only_to_one_who_may_read_it() {
    let server = Server::start();
    let (mut root, mut ann) = with_a_stranger(&server);
    root.run("ALTER TABLE t ADD CHECK (k >= 0); GRANT UPDATE ON t TO ann");
    let error = ann.error("UPDATE t SET k = -1");
    assert_eq!((error.code().code(), error.detail()), ("23514", None));
    root.run("GRANT SELECT ON t TO ann");
    assert!(ann.error("UPDATE t SET k = -1").detail().unwrap().starts_with("Failing row"));
}

#[test]
fn another_users_statements_are_hidden() {
    let server = Server::start();
    let (_root, mut ann) = with_a_stranger(&server);
    let sql = "SELECT query FROM pg_stat_activity WHERE usename = 'root'";
    assert_eq!(ann.value(sql), "<insufficient privilege>");
}

#[test]
fn of_two_changes_to_one_list_of_grants_neither_is_lost() {
    let server = Server::start();
    let (mut first, mut ann) = with_a_stranger(&server);
    first.run("GRANT SELECT ON t TO ann");
    first.run("BEGIN; REVOKE SELECT ON t FROM ann");
    let mut second = server.connect();
    let waiting = thread::spawn(move || second.run("GRANT SELECT ON t TO bob"));
    let sql = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'GRANT%'";
    eventually("the second has begun", || first.rows(sql).pop());
    first.run("COMMIT");
    waiting.join().unwrap();
    assert_eq!(ann.sqlstate("TABLE t"), "42501");
    assert_eq!(server.connect_as("bob").rows("TABLE t").len(), 10);
}

#[test]
fn everyone_may_read_the_catalog_but_no_verifier() {
    let server = Server::start();
    let (mut root, mut ann) = with_a_stranger(&server);
    root.run("ALTER USER bob PASSWORD 'tulip'");
    let built_in = "SELECT oid::regclass FROM pg_class WHERE oid < 16384 AND relkind IN ('r', 'v')";
    let mut refused = root.sorted(built_in);
    assert!(refused.len() > 50);
    refused.retain(|name| match ann.try_rows(&format!("TABLE {name}")) {
        Ok(rows) => rows.iter().any(|row| row.contains("SCRAM-SHA-256$")),
        Err(_) => true,
    });
    assert_eq!(refused, ["pg_authid", "pg_shadow"]);
}
