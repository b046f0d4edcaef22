//! SQL functions beneath views and indexes, between sessions, across restarts and through pg_dump.
//! `e2e_test/postgres/sql_functions.sql` has what one session can compare with PostgreSQL.

use crate::harness::{Server, Session};

fn with_table(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(
        "CREATE TABLE t (k int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 10), (2, 20);
         CREATE FUNCTION scaled(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';
         CREATE FUNCTION total() RETURNS bigint LANGUAGE sql AS 'SELECT sum(scaled(n)) FROM t'",
    );
    session
}

fn scale_by(factor: i32) -> String {
    format!("CREATE OR REPLACE FUNCTION scaled(n int) RETURNS int RETURN n * {factor}")
}

#[test]
fn a_view_keeps_what_its_functions_read() {
    let mut server = Server::start();
    let mut session = with_table(&server);
    session.run("CREATE MATERIALIZED VIEW v AS SELECT total()");
    for drop in ["DROP TABLE t", "ALTER TABLE t DROP n", "DROP FUNCTION scaled"] {
        assert_eq!(session.sqlstate(drop), "2BP01", "{drop}");
    }
    session.run("ALTER TABLE t RENAME TO u; CREATE TABLE t (n int)");
    server.restart(&[]);
    let mut session = server.connect();
    session.run(&format!("{}; INSERT INTO u VALUES (3, 1)", scale_by(3)));
    assert_eq!(session.value("SELECT * FROM v"), "93");
    session.run("DROP FUNCTION scaled CASCADE");
    assert_eq!(session.sqlstate("SELECT * FROM v"), "42P01");
}

#[test]
fn a_replacement_that_a_view_cannot_take_changes_nothing() {
    let server = Server::start();
    let mut session = with_table(&server);
    session.run("CREATE MATERIALIZED VIEW v AS SELECT total()");
    let id = session.value("SELECT 'v'::regclass::oid");
    let replace = |body: &str| {
        format!("CREATE OR REPLACE FUNCTION scaled(n int) RETURNS int LANGUAGE sql AS '{body}'")
    };
    assert_eq!(session.sqlstate(&replace("SELECT n * random()")), "0A000");
    assert_eq!(session.sqlstate(&replace("SELECT n / (n - 10)")), "22012");
    assert_eq!(session.sqlstate(&replace("SELECT total FROM v")), "42P17");
    session.run(&replace("SELECT n * 2"));
    assert_eq!(session.value("SELECT 'v'::regclass::oid"), id);
    assert_eq!(session.value("SELECT * FROM v"), "60");
}

#[test]
fn stored_results_refuse_a_new_body_and_checks_take_it() {
    let server = Server::start();
    let mut session = with_table(&server);
    session.run("CREATE INDEX i ON t (scaled(n))");
    assert_eq!(session.sqlstate(&scale_by(3)), "0A000");
    session.run(&format!("{}; DROP INDEX i", scale_by(2)));
    session.run("ALTER TABLE t ADD g int GENERATED ALWAYS AS (scaled(n)) STORED");
    assert_eq!(session.sqlstate(&scale_by(3)), "0A000");
    session.run("ALTER TABLE t DROP g, ADD CHECK (scaled(n) < 100)");
    session.run(&scale_by(3));
    assert_eq!(session.sqlstate("INSERT INTO t VALUES (3, 40)"), "23514");
    assert_eq!(session.sqlstate("ALTER TABLE t ADD CHECK (total() > 0)"), "0A000");
    assert_eq!(session.sqlstate("ALTER TABLE t ADD m bigint DEFAULT total()"), "0A000");
    session.run("CREATE TABLE p (n int) PARTITION BY LIST (scaled(n))");
    assert_eq!(session.sqlstate(&scale_by(4)), "0A000");
    session.run("DROP FUNCTION scaled CASCADE; INSERT INTO t VALUES (3, 40)");
    assert_eq!(session.sqlstate("SELECT * FROM p"), "42P01");
}

#[test]
fn of_a_new_view_and_a_new_body_the_later_commit_fails() {
    let server = Server::start();
    let (mut first, mut second) = (with_table(&server), server.connect());
    let create = "CREATE MATERIALIZED VIEW v AS SELECT total()";
    first.run(&format!("BEGIN; {create}"));
    second.run(&scale_by(3));
    assert_eq!(first.sqlstate("COMMIT"), "40001");
    first.run(&format!("BEGIN; {}", scale_by(4)));
    second.run(create);
    assert_eq!(first.sqlstate("COMMIT"), "40001");
    assert_eq!(first.value("SELECT * FROM v"), "90");
}

#[test]
fn a_function_follows_the_view_that_it_reads_through_a_replacement() {
    let server = Server::start();
    let mut session = with_table(&server);
    session.run(
        "CREATE MATERIALIZED VIEW v AS SELECT k FROM t;
         CREATE FUNCTION keys() RETURNS SETOF v BEGIN ATOMIC SELECT k FROM v; END;
         CREATE MATERIALIZED VIEW w AS SELECT sum(k) FROM keys()",
    );
    session.run("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT k * 10 AS k FROM t");
    assert_eq!(session.value("SELECT * FROM w"), "30");
    assert_eq!(session.value("SELECT max(k) FROM keys()"), "20");
}

#[test]
fn inlining_is_bounded() {
    let server = Server::start();
    let mut session = with_table(&server);
    session.run(
        "CREATE FUNCTION doubled(n int) RETURNS int RETURN n + n;
         CREATE FUNCTION joined(m int) RETURNS int LANGUAGE sql AS 'SELECT count(*) + m + m FROM t'",
    );
    for name in ["doubled(", "joined("] {
        let nested = format!("SELECT {}k{} FROM t", name.repeat(40), ")".repeat(40));
        assert_eq!(session.sqlstate(&nested), "54001");
    }
    session.run("SET check_function_bodies = off");
    for level in 0..=101 {
        let next = level + 1;
        session.run(&format!(
            "CREATE FUNCTION f{level}() RETURNS int LANGUAGE sql AS 'SELECT f{next}()'"
        ));
    }
    assert_eq!(session.sqlstate("SELECT f0()"), "54001");
    session.run("CREATE FUNCTION f102() RETURNS int LANGUAGE sql AS 'SELECT f100()'");
    assert_eq!(session.sqlstate("SELECT f100()"), "0A000");
}

#[test]
fn a_dump_restores() {
    let server = Server::start();
    let mut session = with_table(&server);
    session.run(
        "CREATE SCHEMA s; CREATE TYPE mood AS ENUM ('low', 'high');
         CREATE FUNCTION pick(m mood DEFAULT 'high', VARIADIC ks int[] DEFAULT '{1}') RETURNS SETOF t
             STABLE ROWS 5 SET search_path = public
             BEGIN ATOMIC SELECT * FROM t WHERE k = ANY (pick.ks) AND m = 'high'; END;
         CREATE FUNCTION half(n int) RETURNS int IMMUTABLE STRICT RETURN n / 2;
         CREATE TABLE a (n int DEFAULT half(8) CHECK (half(n) > 0),
                         g int GENERATED ALWAYS AS (scaled(n)) STORED);
         INSERT INTO a DEFAULT VALUES; CREATE INDEX ON a (half(n));
         CREATE VIEW b AS SELECT total(), pick.n FROM pick ();
         CREATE VIEW d AS SELECT half.half FROM half(half(8)) WITH ORDINALITY;
         CREATE MATERIALIZED VIEW c AS SELECT half(total()::int);
         COMMENT ON FUNCTION half IS 'rounds down'; REVOKE ALL ON FUNCTION total FROM PUBLIC;
         ALTER FUNCTION half RENAME TO halved; ALTER FUNCTION pick RENAME TO chosen;
         ALTER FUNCTION halved SET SCHEMA s",
    );
    let dump = server.dump();
    let restored = Server::restored_from(&dump);
    assert_eq!(restored.dump(), dump);
    let everything = "SELECT * FROM a, b, c, d";
    assert_eq!(restored.connect().rows(everything), ["4|8|60|10|30|2"]);
}

#[test]
fn a_new_body_cannot_make_a_view_read_what_its_author_may_not() {
    let server = Server::start();
    let mut root = with_table(&server);
    root.run("CREATE USER ann; GRANT CREATE ON SCHEMA public TO ann");
    let mut ann = server.connect_as("ann");
    ann.run("CREATE FUNCTION peek() RETURNS int LANGUAGE sql AS 'SELECT 0'");
    root.run("CREATE MATERIALIZED VIEW v AS SELECT peek(); GRANT SELECT ON v TO ann");
    let replace =
        "CREATE OR REPLACE FUNCTION peek() RETURNS int LANGUAGE sql AS 'SELECT max(n) FROM t'";
    assert_eq!(ann.sqlstate(replace), "42501");
    assert_eq!(ann.value("SELECT * FROM v"), "0");
    ann.run(
        "CREATE VIEW own AS SELECT 0 AS n; CREATE MATERIALIZED VIEW above AS SELECT n FROM own",
    );
    assert_eq!(ann.sqlstate("CREATE OR REPLACE VIEW own AS SELECT n FROM t"), "42501");
    root.run("GRANT SELECT ON t TO ann");
    ann.run(replace);
    assert_eq!(ann.value("SELECT * FROM v"), "20");
}
