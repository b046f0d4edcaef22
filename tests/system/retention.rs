//! Tables that delete their expired rows.

use crate::harness::{Server, Session, eventually};
use crate::subscribe::{fetch, subscriber};

const OLD: &str = "now() - interval '40 days'";

fn with_events(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(
        "CREATE TABLE events (id int PRIMARY KEY, at timestamptz)
             WITH (retention = '30 days', retention_column = at)",
    );
    session
}

#[track_caller]
fn await_ids(session: &mut Session, table: &str, ids: &str) {
    let sql = format!("SELECT array_agg(id ORDER BY id) FROM {table}");
    eventually(&format!("{table} holds {ids}"), || (session.value(&sql) == ids).then_some(()));
}

#[test]
fn expired_rows_go_in_batches_that_views_and_subscribers_see() {
    let server = Server::start();
    let mut session = with_events(&server);
    session.run("CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM events");
    let mut follower = subscriber(&server, "v WITH (snapshot = false)");
    session.run(&format!(
        "INSERT INTO events SELECT i, {OLD} FROM generate_series(4, 2503) i UNION ALL
         VALUES (1, now() - interval '29 days'), (2, NULL), (3, 'infinity')"
    ));
    await_ids(&mut session, "events", "{1,2,3}");
    let expected = "-1|0 1|2503 / -1|2503 1|1503 / -1|1503 1|503 / -1|503 1|3";
    assert_eq!(fetch(&mut follower), expected);
    assert_eq!(server.faults(), "");
}

#[test]
fn it_survives_renames_restarts_and_dumps() {
    let mut server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE t (id int, day date); CREATE INDEX ON t (day);
         ALTER TABLE t SET (retention = '1 year', retention_column = 'day', fillfactor = 90);
         ALTER TABLE t SET (retention = '1 month'); ALTER TABLE t RENAME day TO \"The Day\"",
    );
    assert!(server.connect().value("SHOW CREATE TABLE t").ends_with(
        "WITH (fillfactor = '90', retention = '1 month', retention_column = 'The Day')"
    ));
    let copy = Server::restored_from(&server.dump());
    assert!(server.terminate());
    server.restart(&[]);
    for mut session in [server.connect(), copy.connect()] {
        session.run(&format!("INSERT INTO t VALUES (1, {OLD}), (2, now())"));
        await_ids(&mut session, "t", "{2}");
    }
}

#[test]
fn a_referenced_or_locked_row_does_not_keep_the_others() {
    let server = Server::start();
    let (mut session, mut locker) = (server.connect(), server.connect());
    session.run(&format!(
        "CREATE TABLE events (id int PRIMARY KEY, at timestamp, up int REFERENCES events);
         INSERT INTO events SELECT i, {OLD} FROM generate_series(1, 1500) i;
         INSERT INTO events VALUES (0, now(), 4);
         CREATE TABLE keeps (id int8 REFERENCES events DEFERRABLE INITIALLY DEFERRED);
         CREATE TABLE follows (id int PRIMARY KEY REFERENCES events ON DELETE CASCADE);
         CREATE TABLE keeps_follower (id int REFERENCES follows);
         INSERT INTO keeps VALUES (1); INSERT INTO follows VALUES (2), (9);
         INSERT INTO keeps_follower VALUES (2)"
    ));
    session.run("BEGIN; ALTER TABLE events SET (retention = '1 day', retention_column = at)");
    locker.run("BEGIN; SET lock_timeout = '100s'");
    std::thread::scope(|scope| {
        scope.spawn(|| locker.run("UPDATE events SET at = now() WHERE id = 3"));
        let waiting = "SELECT FROM pg_locks WHERE NOT granted";
        eventually("the update waits", || server.connect().rows(waiting).pop());
        session.run("COMMIT");
    });
    await_ids(&mut session, "events", "{0,1,2,3,4}");
    assert_eq!(session.value("TABLE follows"), "2");
    locker.run("COMMIT; DELETE FROM keeps; DELETE FROM keeps_follower");
    await_ids(&mut session, "events", "{0,3,4}");
    assert_eq!(server.faults(), "");
}

#[test]
fn many_locked_children_keep_only_their_own_parents() {
    let server = Server::start();
    let (mut session, mut locker) = (with_events(&server), server.connect());
    session.run(
        "CREATE TABLE child (id int REFERENCES events ON DELETE CASCADE);
         INSERT INTO events SELECT i, now() FROM generate_series(1, 300) i;
         INSERT INTO child SELECT id FROM events",
    );
    locker.run("BEGIN; SELECT FROM child WHERE id <= 60 FOR UPDATE");
    session.run(&format!("UPDATE events SET at = {OLD}"));
    let locked = session.value("SELECT array_agg(i) FROM generate_series(1, 60) i");
    await_ids(&mut session, "events", &locked);
    locker.run("COMMIT");
    eventually("the rest expire", || session.rows("TABLE events").is_empty().then_some(()));
    assert_eq!(server.faults(), "");
}

#[test]
fn nothing_expires_while_its_table_is_being_restored() {
    let server = Server::start();
    let (mut session, mut restorer) = (with_events(&server), server.connect());
    restorer.run(&format!(
        "SET check_function_bodies = false;
         CREATE TABLE t (id int, at date) WITH (retention = '1 day', retention_column = at);
         INSERT INTO t VALUES (1, {OLD}), (2, {OLD})"
    ));
    // Two sweeps of another table take longer than the first one of `t` would.
    for _ in 0..2 {
        session.run(&format!("INSERT INTO events VALUES (1, {OLD})"));
        await_ids(&mut session, "events", "NULL");
    }
    restorer.run(
        "ALTER TABLE t ADD PRIMARY KEY (id); CREATE TABLE keeps (id int REFERENCES t);
         INSERT INTO keeps VALUES (1)",
    );
    drop(restorer);
    await_ids(&mut session, "t", "{1}");
}

#[test]
fn its_options_and_its_column_are_checked() {
    let server = Server::start();
    let mut session = with_events(&server);
    for (options, state) in [
        ("retention = '1 day'", "22023"),
        ("retention_column = at", "22023"),
        ("retention = 'long', retention_column = at", "22007"),
        ("retention = '-1 day', retention_column = at", "22023"),
        ("retention = 30, retention_column = at", "22023"),
        ("retention = '1 day 1.5', retention_column = at", "22023"),
        ("retention = '0 days', retention_column = at", "22023"),
        ("retention = '0', retention_column = at", "22023"),
        ("retention = '1000000 years', retention_column = at", "22008"),
        ("retention = '1 day', retention_column = missing", "42703"),
        ("retention = '1 day', retention_column = id", "42804"),
        ("fillfactor = 1", "22023"),
    ] {
        let sql = format!("CREATE TABLE t (id int, at date) WITH ({options})");
        assert_eq!(session.sqlstate(&sql), state, "{options}");
    }
    assert_eq!(session.sqlstate("ALTER TABLE events DROP at"), "2BP01");
    assert_eq!(session.sqlstate("ALTER TABLE events ALTER at TYPE text"), "42804");
    let options = "SELECT reloptions FROM pg_class WHERE relname = 'events'";
    for ending in ["RESET (retention)", "DROP at CASCADE"] {
        session.run(&format!("BEGIN; ALTER TABLE events {ending}"));
        assert_eq!(session.value(options), "NULL");
        session.run("ROLLBACK");
    }
    session.notices();
    session.run("CREATE TABLE t (n int) WITH (retention_seconds = 1, autovacuum_enabled = off)");
    session.run("ALTER TABLE t SET (ttl = 1)");
    let ignored = |name| format!("unrecognized parameter \"{name}\" is ignored");
    assert_eq!(session.notices(), [ignored("retention_seconds"), ignored("ttl")]);
}
