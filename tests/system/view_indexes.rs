//! Unique indexes on materialized views whose queries do not rule out duplicates.

use crate::harness::{Server, Session};

fn with_view(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(
        "CREATE TABLE t (id int PRIMARY KEY, word text, n numeric);
         INSERT INTO t VALUES (1, 'a', 1.0), (2, 'b', NULL), (3, 'B', NULL)",
    );
    session.run("CREATE MATERIALIZED VIEW v AS TABLE t");
    session
}

#[track_caller]
fn violation(session: &mut Session, sql: &str) -> String {
    let error = session.error(sql);
    assert_eq!(error.code().code(), "23505", "{error}");
    format!("{}: {}", error.message(), error.detail().unwrap())
}

#[test]
fn duplicates_fail_the_creation() {
    let server = Server::start();
    let mut session = with_view(&server);
    session.run("CREATE MATERIALIZED VIEW nulls AS SELECT n FROM t");
    session.run("SET background_ddl = true");
    for (sql, key) in [
        ("CREATE UNIQUE INDEX i ON v (lower(word))", "(lower(word))=(b)"),
        ("CREATE UNIQUE INDEX i ON nulls (n) NULLS NOT DISTINCT", "(n)=(null)"),
        (
            "BEGIN; CREATE UNIQUE INDEX i ON v (word); INSERT INTO t VALUES (4, 'a'); COMMIT",
            "(word)=(a)",
        ),
    ] {
        let expected = format!("could not create unique index \"i\": Key {key} is duplicated.");
        assert_eq!(violation(&mut session, sql), expected);
    }
    session.run("CREATE UNIQUE INDEX ON nulls (n)");
    session.run("CREATE UNIQUE INDEX i ON v (lower(word)) WHERE id < 3");
    session.run("REFRESH MATERIALIZED VIEW CONCURRENTLY v");
    assert_eq!(session.value("SELECT count(*) FROM v, nulls"), "9");
}

#[test]
fn a_later_duplicate_is_an_error_until_it_goes() {
    let mut server = Server::start();
    let mut session = with_view(&server);
    session.run("CREATE UNIQUE INDEX i ON v (n); ALTER INDEX i RENAME TO by_n");
    session.run("INSERT INTO t VALUES (4, 'c', 1.00), (5, 'd', 1)");
    let expected =
        "duplicate key value violates unique constraint \"by_n\": Key (n)=(1.0) is duplicated.";
    for read in ["TABLE v", "SELECT * FROM v WHERE id = 2", "SELECT * FROM v WHERE n = 1"] {
        assert_eq!(violation(&mut session, read), expected);
    }
    session.run("DELETE FROM t WHERE id = 1");
    server.restart(&[]);
    let mut session = server.connect();
    assert_eq!(violation(&mut session, "TABLE v"), expected);
    session.run("UPDATE t SET n = 2 WHERE id = 5");
    assert_eq!(session.value("SELECT word FROM v WHERE n = 1"), "c");
    session.run("UPDATE t SET n = 2");
    assert_eq!(session.sqlstate("TABLE v"), "23505");
    session.run("DROP INDEX by_n");
    assert_eq!(session.value("SELECT count(*) FROM v"), "4");
}

#[test]
fn a_dump_restores_them_even_in_one_transaction() {
    let server = Server::start();
    let mut session = with_view(&server);
    session.run(
        "CREATE UNIQUE INDEX ON v (id); CREATE UNIQUE INDEX ON v (word);
         CREATE MATERIALIZED VIEW repeats AS SELECT n FROM t; CREATE UNIQUE INDEX ON repeats (n)",
    );
    let dump = server.dump();
    for script in [dump.clone(), format!("BEGIN;\n{dump}COMMIT;\n")] {
        let copy = Server::restored_from(&script);
        assert_eq!(copy.dump(), dump);
        let mut restored = copy.connect();
        restored.run("INSERT INTO t VALUES (4, 'a')");
        assert_eq!(restored.value("SELECT count(*) FROM repeats"), "4");
        assert_eq!(restored.sqlstate("TABLE v"), "23505");
    }
}
