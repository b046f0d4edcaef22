//! What the log tells of the server, its jobs, its views and its statements, and what it withholds.

use crate::harness::{Server, eventually, filled_table, start_view};
use crate::stuck::{JAM, Waiter, gated_view};

fn lines_with(server: &Server, parts: &[&str]) -> usize {
    server.log().lines().filter(|line| parts.iter().all(|part| line.contains(part))).count()
}

#[track_caller]
fn await_line(server: &Server, parts: &[&str]) {
    eventually(&format!("{parts:?} is logged"), || (lines_with(server, parts) > 0).then_some(()));
}

#[test]
fn the_lives_of_the_server_and_its_jobs_are_logged_by_name() {
    let mut server = Server::start();
    let mut session = filled_table(&server, 1000);
    session.run("CREATE MATERIALIZED VIEW quick AS SELECT * FROM t");
    session.run("DROP MATERIALIZED VIEW quick");
    start_view(&mut session, "slow", 1, "SELECT * FROM t");
    server.restart(&[]);
    let mut session = server.connect();
    session.run("ALTER MATERIALIZED VIEW slow SET backfill_rate_limit = 0");
    let job = session.jobs()[0].id;
    session.run(&format!("CANCEL JOBS {job}"));
    assert!(server.terminate());
    let events: [&[&str]; 7] = [
        &["the job has started", "public.quick"],
        &["the job has finished", "public.quick", "rows=1000"],
        &["dropped", "public.quick"],
        &["resumes", "public.slow"],
        &["altered", "public.slow", "rate_limit=0"],
        &["cancelled", "public.slow"],
        &["the server has stopped"],
    ];
    for parts in events {
        assert_eq!(lines_with(&server, parts), 1, "{parts:?}");
    }
    assert_eq!(lines_with(&server, &["INFO", "the server is ready"]), 2);
    assert_eq!(server.faults(), "");
}

#[test]
fn a_view_is_named_while_its_step_is_still_running() {
    let server = Server::start();
    let mut session = gated_view(&server, "");
    session.run("CREATE MATERIALIZED VIEW above AS SELECT c FROM stuck");
    session.run(JAM);
    await_line(&server, &["WARN", "lagging", r#"name="public.stuck""#]);
    await_line(&server, &["lagging", "public.above", r#"waits_for="public.stuck""#]);
}

#[test]
fn a_view_that_catches_up_or_is_corrected_says_so() {
    let server = Server::start();
    let mut session = filled_table(&server, 1);
    session.run("CREATE MATERIALIZED VIEW v AS SELECT 9 / (n + 1) AS ratio FROM t");
    server.arm("pause fragment-runs");
    session.run("UPDATE t SET n = -1");
    await_line(&server, &["WARN", "lagging", "public.v"]);
    server.arm("");
    await_line(&server, &["INFO", "caught up", "public.v"]);
    await_line(&server, &["WARN", "failing: division by zero", "public.v", "22012"]);
    session.run("UPDATE t SET n = 1");
    await_line(&server, &["INFO", "recovered", "public.v"]);
    assert_eq!(lines_with(&server, &["failing"]), 1);
}

#[test]
fn statements_are_logged_by_kind_or_by_duration() {
    let server = Server::start();
    let mut session = filled_table(&server, 1);
    session.run("SET log_statement = mod; PREPARE wipe AS DELETE FROM t");
    session.run("SELECT 'read'; WITH d AS (DELETE FROM t) SELECT 'write'; EXECUTE wipe");
    let started = |text| lines_with(&server, &["has started", r#"user="root""#, text]);
    assert_eq!(["'read'", "'write'", "EXECUTE wipe", "PREPARE"].map(started), [0, 1, 1, 0]);

    session.run("RESET log_statement; SET log_min_duration_statement = '1h'; SELECT 'brief'");
    session.run("SET log_min_duration_statement = 20");
    session.client.query("SELECT pg_sleep($1)", &[&0.02f64]).unwrap();
    assert_eq!(session.sqlstate("SELECT 1 / length(pg_sleep(0.02)::text)"), "22012");
    let slow =
        |parts: &[&str]| lines_with(&server, &[&["has ended", "duration_ms="], parts].concat());
    assert_eq!([slow(&["brief"]), slow(&["pg_sleep($1)", "rows=1"]), slow(&["22012"])], [0, 1, 1]);
}

#[test]
fn a_long_wait_for_a_lock_names_the_table_and_the_holder() {
    let server = Server::start();
    let mut holder = filled_table(&server, 1);
    holder.run("BEGIN; DELETE FROM t");
    let mut session = server.connect();
    session.run("SET log_lock_waits = on; SET deadlock_timeout = 1");
    let waiter = Waiter::awaiting("Lock|transactionid", &server, session, "DELETE FROM t");
    let blocker = format!("blocked_by=[{}]", holder.value("SELECT pg_backend_pid()"));
    await_line(&server, &[&format!("pid={}", waiter.pid), "a row of public.t", &blocker]);
    holder.run("COMMIT");
    await_line(&server, &["acquired the lock"]);
    assert_eq!(lines_with(&server, &["still waiting"]), 1);
}

#[test]
fn no_secret_is_logged_or_counted_and_no_line_is_forged() {
    let mut server = Server::start();
    server.variables = vec![("FRESHET_LOG", "debug")];
    server.restart(&[]);
    let mut session = server.connect();
    session.run("SET log_statement = 'all'; SET log_min_duration_statement = 0");
    session.run("CREATE USER ann PASSWORD 'tulip'; CREATE SECRET s AS 'tulip'");
    session.client.execute("ALTER USER ann PASSWORD $$tulip$$", &[]).unwrap();
    session.run("CREATE TABLE logins (password text)");
    session.run("INSERT INTO logins (password) VALUES ('tulip')");
    session.error("CREATE SOURCE s WITH (connector = 'none', url = 'postgres://a:tulip@/')");
    assert!(!session.rows("SELECT query FROM pg_stat_statements").concat().contains("tulip"));

    session.run("CREATE MATERIALIZED VIEW \"\nforged\" AS SELECT password::int FROM logins WHERE password > 'z'");
    session.run(
        "CREATE TABLE notes (body text); CREATE MATERIALIZED VIEW v AS SELECT body::int FROM notes",
    );
    session.run("INSERT INTO notes VALUES ('\r\nforged\u{1b}[2J\u{2028}')");
    await_line(&server, &["failing", "forged"]);
    let log = server.log();
    assert!(!log.contains("tulip") && !log.contains(['\r', '\u{1b}', '\u{2028}']));
    assert!(log.lines().all(|line| line.starts_with(char::is_numeric)));
    for span in ["statement{query_id=", "step{job=", "checkpoint{jobs="] {
        assert!(log.contains(span), "{span}");
    }
}
