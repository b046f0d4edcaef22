//! What `docs/guide/limits.md` lists. Each refusal leaves the session usable.

mod statements;
mod values;

use crate::harness::{Server, Session};

/// `item` for each number below `count`.
fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// `core` within `depth` copies of `wrapper`, in which `@` stands for what is inside.
fn nested(depth: usize, wrapper: &str, core: &str) -> String {
    let (before, after) = wrapper.split_once('@').unwrap();
    [&before.repeat(depth), core, &after.repeat(depth)].concat()
}

#[track_caller]
fn assert_all_fail(session: &mut Session, state: &str, statements: &[impl AsRef<str>]) {
    let mut wrong = Vec::new();
    for sql in statements.iter().map(AsRef::as_ref) {
        let error = session.try_rows(sql).err();
        let got = error.as_ref().map(|error| error.as_db_error().expect("the connection lives"));
        if got.is_none_or(|error| error.code().code() != state) {
            wrong.push(format!("{sql:.120}: {:?}", got.map(|error| error.message())));
        }
    }
    assert!(wrong.is_empty(), "these should fail with {state}:\n{}", wrong.join("\n"));
}

#[test]
fn a_session_cannot_pile_up_statements_cursors_or_savepoints() {
    let server = Server::start();
    let mut session = server.connect();
    // Each keeps the text that made it.
    let padding = "x".repeat(1 << 20);
    let mut fill = |statement: &str| {
        let script = list(300, ";", |i| statement.replace('@', &i.to_string()));
        assert_eq!(session.sqlstate(&format!("BEGIN; {script} -- {padding}")), "53200");
        assert_eq!(server.connect().value("PREPARE p AS SELECT 1; EXECUTE p"), "1");
        session.run("ROLLBACK");
    };
    fill("DECLARE c@ CURSOR FOR SELECT 1");
    fill("PREPARE p@ AS SELECT 1");
    // The prepared statements have left room for only a few thousand.
    assert_eq!(session.sqlstate(&format!("BEGIN; {}", "SAVEPOINT s;".repeat(5000))), "53200");
    session.run("ROLLBACK; DEALLOCATE ALL");
    session.run(&format!("BEGIN; {} COMMIT", "SAVEPOINT s;".repeat(5000)));
}

#[test]
fn a_session_cannot_pile_up_locks_or_settings() {
    let server = Server::start();
    let mut session = server.connect();
    let many = |call| format!("SELECT count({call}) FROM generate_series(1, 200000) i");
    let locks = ["pg_try_advisory_xact_lock(i)", "pg_try_advisory_lock(i)"].map(many);
    assert_all_fail(&mut session, "53200", &locks);
    let settings =
        ["set_config('a.b' || i, '', true)", "set_config('a.b', repeat('x', 2000000), true)"];
    assert_all_fail(&mut session, "54000", &settings.map(many));
    // The client is told of this one, in a message that must be short.
    session.run("SELECT set_config('application_name', repeat('x', 50000), false)");
    assert_eq!(session.value("SHOW application_name").len(), 63);
}

#[test]
fn a_timeout_reaches_every_long_loop() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE t AS SELECT repeat('a', 3000000) AS a, repeat('a', 200000) || 'b' AS b,
             array_fill(1, ARRAY[200000]) AS ones, array_fill(2, ARRAY[200000]) || 1 AS twos",
    );
    session.run("ALTER TABLE t ADD j jsonb, ADD k jsonb");
    session.run("UPDATE t SET j = to_jsonb(ones), k = to_jsonb(twos); SET statement_timeout = 500");
    let each_would_take_minutes = [
        "SELECT a LIKE '%' || b FROM t",
        "SELECT translate(a, replace(b, 'a', 'c'), '') FROM t",
        "SELECT twos @> ones FROM t",
        "SELECT k @> j FROM t",
        "SELECT k ?| ones::text[] FROM t",
        "SELECT regexp_count(a, 'a*b|a') FROM t",
        "SELECT jsonb_path_exists(j, '$[*] ? (@ > $[*])') FROM t",
        "SELECT count(factorial(3000 + i % 2)) FROM generate_series(1, 100000000) i",
        "SELECT count(md5(a || i)) FROM t, generate_series(1, 100000000) i",
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
    ];
    assert_all_fail(&mut session, "57014", &each_would_take_minutes);
}
