//! A COMMIT that creates a view or an index tries the transaction's own rows on it first.

use crate::harness::{Server, Session, filled_table};
use crate::stuck::patient;

/// Each of these fails on a row of `t` whose `n` is 0.
const CREATIONS: [(&str, &str); 3] = [
    ("MATERIALIZED VIEW", "AS SELECT id, 1000 / n AS q FROM t"),
    ("MATERIALIZED VIEW", "AS SELECT id, 1000 / n AS q FROM below"),
    ("INDEX", "ON t ((1000 / n))"),
];

fn table_and_view(server: &Server) -> Session {
    filled_table(server, 20);
    let mut session = patient(server);
    session.run("CREATE MATERIALIZED VIEW below AS SELECT id, n FROM t");
    session
}

#[test]
fn a_commit_whose_rows_break_what_it_creates_fails_whole() {
    let server = Server::start();
    let mut session = table_and_view(&server);
    let before = session.sorted("SELECT id, n FROM t");
    for (kind, definition) in CREATIONS {
        session.run("BEGIN");
        session.run(&format!("CREATE {kind} fresh {definition}"));
        session.run("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (0, 0, 0)");
        assert_eq!(session.sqlstate("COMMIT"), "22012", "{definition}");
        assert_eq!(session.value("SELECT count(*) FROM pg_class WHERE relname = 'fresh'"), "0");
        assert_eq!(session.sorted("SELECT id, n FROM t"), before);
        assert_eq!(session.sorted("SELECT * FROM below"), before);
        assert_eq!(session.jobs(), []);
    }
}

#[test]
fn a_commit_whose_rows_repair_what_it_creates_succeeds() {
    let server = Server::start();
    let mut session = table_and_view(&server);
    for (kind, definition) in CREATIONS {
        session.run("UPDATE t SET n = 0 WHERE id = 1");
        session.run("BEGIN");
        session.run("UPDATE t SET n = 1 WHERE id = 1");
        session.run(&format!("CREATE {kind} fresh {definition}"));
        session.run("COMMIT");
        assert_eq!(session.value("SELECT id FROM t WHERE 1000 / n = 1000"), "1");
        if kind != "INDEX" {
            session.assert_view_equals("fresh", "SELECT id, 1000 / n FROM t");
        }
        session.run(&format!("DROP {kind} fresh"));
    }
}
