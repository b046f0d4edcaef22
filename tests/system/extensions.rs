//! Extensions and recorded indexes beneath live views, other sessions, restarts and pg_dump.
//! `e2e_test/postgres/` has what one session can compare with PostgreSQL.

use crate::harness::{Server, Session};

const NEAR: &str = "SELECT id, tools.similarity(name, 'anna') AS score, tools.show_trgm(name) AS \
                    grams FROM person";

fn with_schema(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(&format!(
        "CREATE SCHEMA tools; CREATE EXTENSION pg_trgm SCHEMA tools; CREATE EXTENSION pgcrypto;
         CREATE TABLE person (id int PRIMARY KEY, name text, salt text DEFAULT gen_salt('bf'));
         INSERT INTO person VALUES (1, 'anna'), (-2, 'hanna');
         ALTER TABLE person ADD CONSTRAINT positive CHECK (id > 0) NOT VALID;
         CREATE INDEX by_grams ON person USING gist (name tools.gist_trgm_ops (siglen = 20));
         CREATE VIEW alike AS SELECT id % 2 FROM person WHERE name OPERATOR(tools.%) 'anna';
         CREATE MATERIALIZED VIEW near AS {NEAR};
         CREATE INDEX by_score ON near USING brin (score)"
    ));
    session
}

#[test]
fn a_recorded_index_gives_a_notice_and_has_no_job_and_no_bytes() {
    let server = Server::start();
    let mut session = with_schema(&server);
    session.notices();
    session.run("CREATE INDEX on_view ON near USING gin (grams)");
    let notices = session.notices();
    assert!(notices.iter().any(|it| it.contains("reads do not use gin indexes")), "{notices:?}");
    assert_eq!(session.sorted("SELECT name FROM freshet_catalog.jobs"), ["near"]);
    let bytes = "SELECT pg_relation_size('by_grams') + pg_relation_size('on_view')";
    assert_eq!(session.value(bytes), "0");

    session.run(&format!("CREATE OR REPLACE MATERIALIZED VIEW near AS {NEAR} WHERE id > 0"));
    let indexes = "SELECT indexname FROM pg_indexes WHERE tablename = 'near'";
    assert_eq!(session.sorted(indexes), ["by_score", "on_view"]);
    assert_eq!(session.sorted("SELECT id FROM near WHERE score = 1"), ["1"]);
    session.run("DROP INDEX on_view; DROP MATERIALIZED VIEW near");
    assert!(session.rows(indexes).is_empty());
}

#[test]
fn a_view_goes_on_after_a_kill_and_a_dump_follows_a_renamed_schema() {
    let mut server = Server::start();
    with_schema(&server).run("ALTER SCHEMA tools RENAME TO kit");
    server.restart(&[]);
    server.connect().run("INSERT INTO person VALUES (3, 'annals')");
    let dump = server.dump();
    for part in ["kit.gist_trgm_ops (siglen='20')", "OPERATOR(kit.%)", "public.gen_salt("] {
        assert!(dump.contains(part), "{part} is not in {dump}");
    }
    let copy = Server::restored_from(&dump);
    for mut session in [server.connect(), copy.connect()] {
        session.assert_view_equals("near", &NEAR.replace("tools", "kit"));
        assert_eq!(session.value("SELECT count(*) FROM alike"), "3");
        assert_eq!(session.sqlstate("ALTER TABLE person VALIDATE CONSTRAINT positive"), "23514");
    }
}

#[test]
fn what_would_be_wrong_or_endless_is_refused() {
    let server = Server::start();
    let mut session = with_schema(&server);
    for (sql, state) in [
        ("CREATE MATERIALIZED VIEW m AS SELECT name % 'a' FROM person", "0A000"),
        ("CREATE MATERIALIZED VIEW m AS SELECT gen_random_bytes(id) FROM person", "0A000"),
        ("CREATE EXTENSION hstore", "0A000"),
        ("SELECT pgp_sym_encrypt('a', 'key')", "0A000"),
        ("SELECT gen_salt('des')", "0A000"),
        ("SELECT crypt('a', gen_salt('bf', 31))", "54000"),
        ("SELECT crypt(repeat('a', 100000), gen_salt('md5'))", "54000"),
        ("DROP EXTENSION freshet", "42501"),
    ] {
        assert_eq!(session.sqlstate(sql), state, "{sql}");
    }
}

#[test]
fn of_two_transactions_that_race_over_an_extension_the_second_fails() {
    let server = Server::start();
    let (mut first, mut second) = (server.connect(), server.connect());
    second.run("BEGIN; CREATE EXTENSION unaccent");
    first.run("CREATE EXTENSION unaccent");
    assert_eq!(second.sqlstate("COMMIT"), "42710");

    second.run("BEGIN; CREATE VIEW plain AS SELECT unaccent('é')");
    first.run("DROP EXTENSION unaccent");
    assert_eq!(second.sqlstate("COMMIT"), "42704");

    first.run("CREATE EXTENSION unaccent");
    second.run("BEGIN; DROP EXTENSION unaccent");
    first.run("CREATE VIEW plain AS SELECT unaccent('é')");
    assert_eq!(second.sqlstate("COMMIT"), "2BP01");
}

#[test]
fn a_role_with_create_on_the_database_may_create_and_own_a_trusted_extension() {
    let server = Server::start();
    let mut root = server.connect();
    root.run("CREATE USER ann; GRANT CREATE ON DATABASE dev TO ann");
    let mut ann = server.connect_as("ann");
    ann.run("CREATE EXTENSION pgcrypto");
    assert_eq!(ann.sqlstate("CREATE EXTENSION pg_stat_statements"), "42501");
    root.run("REVOKE CREATE ON DATABASE dev FROM ann");
    assert_eq!(root.sqlstate("DROP ROLE ann"), "2BP01");
    root.run("DROP OWNED BY ann; CREATE EXTENSION pg_stat_statements");
    assert_eq!(root.value("SELECT count(*) > 0 FROM public.pg_stat_statements"), "t");
    assert_eq!(root.sqlstate("SELECT digest('a', 'md5')"), "42883");
}

#[test]
fn a_new_case_of_a_citext_key_cascades() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE EXTENSION citext; CREATE TABLE parent (k citext PRIMARY KEY);
         CREATE TABLE child (k citext REFERENCES parent ON UPDATE CASCADE);
         INSERT INTO parent VALUES ('ann'); INSERT INTO child VALUES ('ann')",
    );
    session.run("UPDATE parent SET k = 'Ann'");
    assert_eq!(session.value("SELECT k::text FROM child"), "Ann");
}

#[test]
fn a_hash_index_that_asks_for_more_than_postgres_allows_is_a_btree() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE t (a int, b int); CREATE UNIQUE INDEX i ON t USING hash (a, b DESC)");
    assert_eq!(session.sqlstate("INSERT INTO t VALUES (1, 2), (1, 2)"), "23505");
    assert!(session.value("SELECT pg_get_indexdef('i'::regclass)").contains("USING btree"));
}
