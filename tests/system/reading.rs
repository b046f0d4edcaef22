//! Reading a view that is behind: the wait, the ways around it, and what reports on it.

use crate::harness::{PATIENCE, Server, eventually, filled_table};
use crate::stuck::{JAM, Waiter, gated_view, metric, overheard, patient};

const READ: &str = "SELECT c FROM stuck";

#[test]
fn a_waiting_read_obeys_its_timeout_and_a_cancel() {
    let server = Server::start();
    let mut session = gated_view(&server, "");
    session.run("CREATE MATERIALIZED VIEW above AS SELECT c + 1 AS d FROM stuck");
    session.run(JAM);
    for read in [READ, "SELECT d FROM above"] {
        let error = session.error(&format!("SET LOCAL statement_timeout = 100; {read}"));
        assert_eq!(error.code().code(), "57014");
        assert!(error.message().contains("statement timeout"), "{error:?}");

        let (mut reader, outcome) = Waiter::start(&server, server.connect(), read).cancel(&server);
        assert_eq!(outcome.unwrap_err(), "57014");
        assert_eq!(reader.value("SELECT count(*) FROM gate"), "2");
    }
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'MaterializedView'";
    assert_eq!(session.value(waiting), "0");
}

#[test]
fn a_long_wait_sends_one_notice_that_names_the_view() {
    let server = Server::start();
    gated_view(&server, "").run(JAM);
    let (reader, notices) = overheard(&server);
    let waiter = Waiter::start(&server, reader, READ);
    let notice = notices.recv_timeout(PATIENCE).unwrap();
    assert!(notice.starts_with("NOTICE: waiting for materialized view \"stuck\""), "{notice}");
    assert_eq!(waiter.cancel(&server).1.unwrap_err(), "57014");
    assert_eq!(notices.try_iter().count(), 0);
}

#[test]
fn a_view_within_max_view_staleness_is_read_as_it_is() {
    let server = Server::start();
    let mut session = gated_view(&server, "");
    session.run("CREATE INDEX by_count ON stuck (c)");
    let lookup = "SELECT c FROM stuck WHERE c = 2";
    assert!(session.rows(&format!("EXPLAIN {lookup}")).concat().contains("by_count"));
    session.run("INSERT INTO gate VALUES (1)");
    assert_eq!(session.value(lookup), "2");
    session.run(JAM);

    assert_eq!(session.value("SHOW max_view_staleness"), "0");
    assert_eq!(session.sqlstate("SET max_view_staleness = 'a while'"), "22023");
    session.run("SET max_view_staleness = '1h'");
    assert_eq!([session.value(READ), session.value(lookup)], ["2", "2"]);
    assert_eq!(session.value("SELECT c, (SELECT count(*) FROM gate) FROM stuck"), "2|3");

    let is_late = "SELECT lag > interval '10 ms' FROM freshet_catalog.views";
    eventually("the view is further behind", || (session.value(is_late) == "t").then_some(()));
    session.run("SET max_view_staleness = '10ms'");
    for read in [READ, lookup] {
        let sql = format!("SET LOCAL statement_timeout = 100; {read}");
        assert_eq!(session.sqlstate(&sql), "57014", "{read}");
    }
}

#[test]
fn flush_waits_for_every_view_and_refresh_for_its_own() {
    let server = Server::start();
    let mut session = gated_view(&server, "");
    session.run("CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM gate");
    session.run("SET max_view_staleness = '1h'");
    session.run("INSERT INTO gate VALUES (1)");
    session.run("FLUSH");
    assert_eq!([session.value(READ), session.value("SELECT * FROM counted")], ["2", "2"]);

    session.run(JAM);
    session.run("REFRESH MATERIALIZED VIEW counted");
    assert_eq!(session.value("SELECT * FROM counted"), "3");
    for sql in ["FLUSH", "REFRESH MATERIALIZED VIEW stuck"] {
        let waiter = Waiter::start(&server, server.connect(), sql);
        assert_eq!(waiter.cancel(&server).1.unwrap_err(), "57014", "{sql}");
    }
    let flush = Waiter::start(&server, server.connect(), "FLUSH");
    session.run("DROP MATERIALIZED VIEW stuck");
    flush.finish().1.unwrap();
}

#[test]
fn the_catalog_and_the_metrics_tell_how_far_behind_a_view_is() {
    let server = Server::start_with(&["--workers", "2", "--http", "127.0.0.1:0"]);
    let mut session = gated_view(&server, "");
    session.run("CREATE MATERIALIZED VIEW counted AS SELECT count(filler) FROM gate");
    session.run("INSERT INTO gate VALUES (1)");
    session.run("FLUSH");
    let current = "SELECT id = name::regclass::oid::int, schema_name, name, frontier > 0,
        lag = interval '0', busy_seconds > 0, error FROM freshet_catalog.views";
    assert_eq!(
        session.sorted(current),
        ["t|public|counted|t|t|t|NULL", "t|public|stuck|t|t|t|NULL"]
    );

    session.run(JAM);
    session.run("INSERT INTO gate VALUES (0, repeat('x', 100000))");
    session.run("REFRESH MATERIALIZED VIEW counted");
    let lagging = "SELECT name FROM freshet_catalog.views WHERE lag > interval '0'";
    assert_eq!(session.rows(lagging), ["stuck"]);
    let of_view = |series: &str, view: &str| {
        let labels = format!(r#"kind="materialized view",name="{view}",schema="public""#);
        metric(&server, &format!("freshet_relation_{series}{{{labels}}}"))
    };
    let frontier = session.value("SELECT frontier FROM freshet_catalog.views WHERE name = 'stuck'");
    assert_eq!(of_view("frontier", "stuck").to_string(), frontier);
    assert!(of_view("frontier", "counted") >= of_view("frontier", "stuck") + 2.0);
    assert!(of_view("lag_seconds", "stuck") > 0.0);
    assert_eq!(of_view("lag_seconds", "counted"), 0.0);
    assert!(metric(&server, "freshet_change_log_bytes") >= 100_000.0);
}

/// The message may quote a value from the view's tables.
#[test]
fn a_views_error_is_shown_only_to_those_who_may_read_the_view() {
    let server = Server::start();
    filled_table(&server, 3);
    let mut owner = patient(&server);
    owner.run("CREATE MATERIALIZED VIEW v AS SELECT 10 / n AS q FROM t");
    owner.run("CREATE USER ada PASSWORD 'lovelace'");
    owner.run("UPDATE t SET n = 0 WHERE id = 1");
    owner.run("FLUSH");
    let (mut ada, errors) =
        (server.connect_as("ada:lovelace"), "SELECT name, error FROM freshet_catalog.views");
    assert_eq!(owner.value(errors), "v|division by zero");
    assert_eq!(ada.value(errors), "v|<insufficient privilege>");
    owner.run("GRANT SELECT ON v TO ada");
    assert_eq!(ada.value(errors), "v|division by zero");
    owner.run("DELETE FROM t WHERE id = 1");
    owner.run("FLUSH");
    assert_eq!(ada.value(errors), "v|NULL");
}

#[test]
fn a_commit_that_began_before_a_view_logs_the_columns_that_the_view_reads() {
    let server = Server::start();
    let (mut session, mut writer) = (server.connect(), server.connect());
    session.run("CREATE TABLE t (id int PRIMARY KEY, a int, b int)");
    session.run("CREATE MATERIALIZED VIEW of_a AS SELECT sum(a) FROM t");
    writer.run("INSERT INTO t VALUES (1, 1, 10)");
    writer.run("BEGIN; INSERT INTO t VALUES (2, 2, 20); UPDATE t SET b = 11 WHERE id = 1");
    session.run("CREATE MATERIALIZED VIEW of_b AS SELECT sum(b) FROM t");
    writer.run("COMMIT");
    assert_eq!(session.value("SELECT * FROM of_a, of_b"), "3|31");
    session.run("DROP MATERIALIZED VIEW of_a; TRUNCATE t; INSERT INTO t VALUES (3, 3, 30)");
    assert_eq!(session.value("SELECT * FROM of_b"), "30");
}
