//! The two ways in which a view may slow its writers: its `max_lag`, and a full change log.

use std::sync::mpsc::Receiver;

use crate::harness::{Server, filled_table};
use crate::stuck::{JAM, Waiter, gated_view, overheard, patient};

const WRITE: &str = "INSERT INTO gate VALUES (0)";
/// A column is logged only if some view reads it.
const LOG_FILLER: &str = "CREATE MATERIALIZED VIEW prompt AS SELECT count(filler) FROM gate";
const BRAKED: &str = "IPC|BackPressure";
const GAVE_UP: &str = "WARNING: stopped waiting for materialized view \"stuck\"";
const SLOWED: &str = "WARNING: writes are slowed because materialized view \"stuck\" is far behind";

#[track_caller]
fn assert_gave_up(notices: &Receiver<String>, reason: &str) {
    let warnings: Vec<_> = notices.try_iter().filter(|it| it.starts_with("WARNING")).collect();
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert!(warnings[0].starts_with(GAVE_UP) && warnings[0].contains(reason), "{warnings:?}");
}

#[test]
fn with_no_lag_allowed_a_commit_returns_once_the_view_has_it() {
    let server = Server::start();
    let mut session = filled_table(&server, 0);
    session.run("CREATE MATERIALIZED VIEW below AS SELECT id FROM t");
    session.run("CREATE MATERIALIZED VIEW v WITH (max_lag = '0') AS SELECT count(*) FROM below");
    // So the reads do not wait, and only the commits can have done so.
    session.run("SET max_view_staleness = '1h'");
    for id in 1..=20 {
        session.run(&format!("INSERT INTO t VALUES ({id}, 0, 0)"));
        assert_eq!(session.value("SELECT * FROM v"), id.to_string());
    }
}

#[test]
fn a_waiting_commit_stands_and_holds_no_lock() {
    let server = Server::start();
    let mut other = gated_view(&server, "WITH (max_lag = '0')");
    other.run("CREATE TABLE aside (id int PRIMARY KEY, n int); INSERT INTO aside VALUES (1, 0)");
    let (writer, notices) = overheard(&server);
    let waiter =
        Waiter::awaiting(BRAKED, &server, writer, &format!("UPDATE aside SET n = n + 1; {JAM}"));
    assert_eq!(other.value("SELECT count(*) FROM gate"), "2");
    assert_eq!(other.value("UPDATE aside SET n = n + 1 RETURNING n"), "2");

    let (mut writer, outcome) = waiter.cancel(&server);
    outcome.unwrap();
    assert_gave_up(&notices, "user request");
    writer.run("SET statement_timeout = '1s'");
    writer.run(WRITE);
    assert_gave_up(&notices, "statement timeout");
    assert_eq!(other.value("SELECT count(*) FROM gate"), "3");
}

#[test]
fn max_lag_can_be_altered_and_survives_a_restart() {
    let mut server = Server::start();
    let mut session = gated_view(&server, "WITH (max_lag = '1h')");
    session.run(JAM);
    session.run(WRITE);
    assert_eq!(session.notices(), [""; 0]);
    session.run("ALTER MATERIALIZED VIEW stuck SET max_lag TO '0'");

    server.restart(&[]);
    let mut session = patient(&server);
    for release in [
        "ALTER MATERIALIZED VIEW stuck SET max_lag TO '1h'",
        "ALTER MATERIALIZED VIEW stuck SET max_lag TO DEFAULT",
    ] {
        let waiter = Waiter::awaiting(BRAKED, &server, server.connect(), WRITE);
        session.run(release);
        waiter.finish().1.unwrap();
        session.run(WRITE);
        assert_eq!(session.notices(), [""; 0]);
        session.run("ALTER MATERIALIZED VIEW stuck SET max_lag TO 0");
    }
    let waiter = Waiter::awaiting(BRAKED, &server, server.connect(), WRITE);
    session.run("DROP MATERIALIZED VIEW stuck");
    waiter.finish().1.unwrap();
    assert_eq!(session.value("SELECT count(*) FROM gate"), "8");
}

#[test]
fn bad_values_and_other_users_are_refused() {
    let server = Server::start();
    let mut session = gated_view(&server, "");
    session.run("CREATE INDEX by_count ON stuck (c)");
    for (sql, state) in [
        ("CREATE MATERIALIZED VIEW v WITH (max_lag = 'soon') AS SELECT 1", "22023"),
        ("ALTER MATERIALIZED VIEW stuck SET max_lag TO 'soon'", "22023"),
        ("ALTER MATERIALIZED VIEW stuck SET max_lag TO '-1s'", "22023"),
        ("ALTER MATERIALIZED VIEW missing SET max_lag TO '1s'", "42P01"),
        ("ALTER INDEX by_count SET max_lag TO '1s'", "42809"),
        ("ALTER SYSTEM SET max_log_size = '1023kB'", "22023"),
        ("ALTER SYSTEM SET max_log_size = 'plenty'", "22023"),
    ] {
        assert_eq!(session.sqlstate(sql), state, "{sql}");
    }
    session.run("CREATE USER ada PASSWORD 'lovelace'");
    session.run("GRANT SELECT ON stuck TO ada");
    let mut ada = server.connect_as("ada:lovelace");
    let alter = "ALTER MATERIALIZED VIEW stuck SET max_lag TO '1s'";
    assert_eq!(ada.sqlstate(alter), "42501");
    assert_eq!(ada.sqlstate("ALTER SYSTEM SET max_log_size = '1MB'"), "42501");
    session.run("ALTER MATERIALIZED VIEW stuck OWNER TO ada");
    ada.run(alter);
}

#[test]
fn a_view_that_fills_the_log_slows_only_its_own_writers() {
    let mut server = Server::start();
    gated_view(&server, "").run("ALTER SYSTEM SET max_log_size = '1MB'");
    server.restart(&[]);
    let (mut writer, notices) = overheard(&server);
    assert_eq!(writer.value("SHOW max_log_size"), "1MB");
    writer.run("CREATE TABLE aside (n int)");
    writer.run("CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM aside");
    writer.run(LOG_FILLER);
    writer.run(JAM);
    let warned = (1..=12).find_map(|commits| {
        writer.run("INSERT INTO gate VALUES (0, repeat('x', 100000))");
        // The size of the log is brought up to date by a read, or else every 100 ms.
        writer.run("SELECT * FROM prompt");
        notices.try_recv().ok().map(|warning| (commits, warning))
    });
    let (commits, warning) = warned.expect("the log should be full");
    assert!(commits > 7, "the log has room after {commits} commits");
    assert_eq!(warning, SLOWED);
    assert_eq!(writer.value("SELECT count(filler) FROM gate"), commits.to_string());

    writer.run("INSERT INTO aside VALUES (1)");
    assert_eq!(notices.try_iter().count(), 0);
    writer.run("DROP MATERIALIZED VIEW stuck");
    writer.run(WRITE);
    assert_eq!(notices.try_iter().count(), 0);
}

#[test]
fn one_large_transaction_does_not_fill_the_log() {
    let server = Server::start();
    let mut session = gated_view(&server, "");
    session.run(LOG_FILLER);
    session.run("ALTER SYSTEM SET max_log_size = '1MB'");
    session.run(JAM);
    session.run("INSERT INTO gate SELECT 0, repeat('x', 100000) FROM generate_series(1, 50)");
    session.run(WRITE);
    assert_eq!(session.notices(), [""; 0]);
}

#[test]
fn a_full_log_is_still_full_after_a_restart() {
    let mut server = Server::start();
    let mut session = gated_view(&server, "");
    session.run(LOG_FILLER);
    session.run(JAM);
    for _ in 0..40 {
        session.run("INSERT INTO gate SELECT 0, md5(random()::text) FROM generate_series(1, 3000)");
    }
    session.run("ALTER SYSTEM SET max_log_size = '1MB'");
    server.restart(&[]);
    let (mut writer, notices) = overheard(&server);
    // Until it has replayed the log, this view is as far behind as the other.
    writer.run("REFRESH MATERIALIZED VIEW prompt");
    writer.run("SET statement_timeout = '1s'");
    writer.run(WRITE);
    assert!(notices.try_iter().any(|warning| warning == SLOWED));
}
