//! Foreign keys between sessions. What one session alone sees is in `e2e_test/postgres/`.

use std::io::Write;
use std::thread;

use postgres::{Client, NoTls};

use crate::harness::{Server, Session};

const ORPHANS: &str = "SELECT count(*) FROM child WHERE parent NOT IN (SELECT id FROM parent)";

fn family(clauses: &str) -> (Server, Session, Session) {
    let server = Server::start();
    let (mut first, mut second) = (server.connect(), server.connect());
    first.run(&format!(
        "CREATE TABLE parent (id int PRIMARY KEY, note text);
         CREATE TABLE child (parent int REFERENCES parent {clauses});
         INSERT INTO parent VALUES (1), (2)"
    ));
    second.run("SET lock_timeout = '20ms'");
    (server, first, second)
}

#[test]
fn only_a_change_of_the_key_waits_for_a_new_child() {
    let (_server, mut first, mut second) = family("");
    first.run("BEGIN; INSERT INTO child VALUES (1)");
    second.run("INSERT INTO child VALUES (1); UPDATE parent SET note = 'busy'; DELETE FROM child");
    assert_eq!(second.sqlstate("DELETE FROM parent WHERE id = 1"), "55P03");
    first.run("COMMIT; BEGIN; DELETE FROM parent WHERE id = 2");
    assert_eq!(second.sqlstate("DELETE FROM parent WHERE id = 1"), "23503");
    assert_eq!(second.sqlstate("INSERT INTO child VALUES (2)"), "55P03");
    first.run("COMMIT; BEGIN; DELETE FROM child");
    assert_eq!(second.sqlstate("INSERT INTO child VALUES (2)"), "23503");
    assert_eq!(second.sqlstate("DELETE FROM parent WHERE id = 1"), "55P03");
}

#[test]
fn an_old_snapshot_does_not_hide_a_child_or_a_key() {
    let (_server, mut first, mut second) = family("");
    first.run("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE parent");
    second.run("INSERT INTO child VALUES (1)");
    assert_eq!(first.sqlstate("DELETE FROM parent WHERE id = 1"), "23503");
    first.run("ROLLBACK");
    first.run("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE parent");
    second.run("CREATE TABLE late (id int REFERENCES parent); INSERT INTO late VALUES (2)");
    assert_eq!(first.sqlstate("DELETE FROM parent WHERE id = 2"), "40001");
}

#[test]
fn racing_parents_and_children_leave_no_orphan() {
    for clauses in ["ON DELETE CASCADE", "DEFERRABLE INITIALLY DEFERRED"] {
        let (server, mut first, _) = family(clauses);
        let statements = [
            "INSERT INTO child VALUES (1)",
            "DELETE FROM child",
            "DELETE FROM parent WHERE id = 1",
            "INSERT INTO parent VALUES (1) ON CONFLICT DO NOTHING",
        ];
        thread::scope(|scope| {
            for sql in statements {
                let mut session = server.connect();
                scope.spawn(move || {
                    for _ in 0..100 {
                        if let Err(error) = session.try_rows(sql) {
                            let state = error.code().unwrap().code();
                            assert!(["23503", "40P01"].contains(&state), "{sql}: {state}");
                        }
                        assert_eq!(session.value(ORPHANS), "0");
                    }
                });
            }
        });
        assert_eq!(first.value(ORPHANS), "0");
    }
}

#[test]
fn copy_is_checked_and_keys_outlive_a_crash() {
    let (mut server, ..) = family("");
    server.restart(&[]);
    let mut client = Client::connect(&server.url(), NoTls).unwrap();
    let mut copy = |rows: &str| {
        let mut writer = client.copy_in("COPY child FROM STDIN").unwrap();
        writer.write_all(rows.as_bytes()).unwrap();
        writer.finish().map_err(|error| error.code().unwrap().code().to_owned())
    };
    assert_eq!(copy("1\n3\n"), Err("23503".into()));
    assert_eq!(copy("1\n2\n"), Ok(2));
}

#[test]
fn keys_and_merges_respect_privileges() {
    let (server, mut root, _) = family("DEFERRABLE INITIALLY DEFERRED");
    root.run(
        "INSERT INTO child VALUES (2); CREATE USER ann; GRANT CREATE ON SCHEMA public TO ann;
         GRANT DELETE, TRUNCATE ON parent TO ann",
    );
    let mut ann = server.connect_as("ann");
    assert_eq!(ann.sqlstate("CREATE TABLE own (id int REFERENCES parent)"), "42501");
    assert_eq!(ann.sqlstate("TRUNCATE parent CASCADE"), "42501");
    let error = ann.error("DELETE FROM parent");
    assert_eq!(error.detail(), Some("Key is still referenced from table \"child\"."));
    root.run("GRANT SELECT ON parent TO ann");
    let merge = "MERGE INTO parent USING (VALUES (1)) s (n) ON id = n WHEN MATCHED THEN";
    assert_eq!(ann.sqlstate(&format!("{merge} UPDATE SET note = 'x'")), "42501");
    ann.run(&format!("{merge} DELETE"));
}
