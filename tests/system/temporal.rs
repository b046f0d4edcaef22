//! Views that depend on time: uses of the clock, and TUMBLE and HOP, which PostgreSQL lacks.

use std::thread::sleep;
use std::time::Duration;

use crate::harness::{Server, Session, eventually};

const FLAGS: &[&str] = &["--workers", "2"];

/// A row is in `current` for two seconds from its `at`.
fn with_current_view(server: &Server) -> Session {
    let mut session = server.connect();
    session.run("CREATE TABLE event (name text PRIMARY KEY, at timestamptz)");
    session.run(
        "CREATE MATERIALIZED VIEW current AS SELECT name FROM event
         WHERE at <= now() AND (name = 'pinned' OR at > now() - interval '2 seconds')",
    );
    session.run("CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM current");
    session
}

#[track_caller]
fn await_names(session: &mut Session, names: &[&str]) {
    let what = format!("the view holds {names:?}");
    eventually(&what, || (session.sorted("SELECT name FROM current") == names).then_some(()));
}

fn age_seconds(session: &mut Session, name: &str) -> f64 {
    let age = format!("SELECT extract(epoch FROM now() - at) FROM event WHERE name = '{name}'");
    session.value(&age).parse().unwrap()
}

#[test]
fn rows_enter_and_leave_without_a_write() {
    let server = Server::start_with(FLAGS);
    let mut session = with_current_view(&server);
    session.run(
        "INSERT INTO event VALUES ('pinned', now() - interval '1 day'), ('unknown', NULL),
         ('past', now() - interval '1 day'), ('soon', now() + interval '2 seconds')",
    );
    await_names(&mut session, &["pinned", "soon"]);
    let entered_late = age_seconds(&mut session, "soon");
    await_names(&mut session, &["pinned"]);
    let left_late = age_seconds(&mut session, "soon") - 2.0;
    // A busy machine may hold up one of the two looks.
    assert!((0.0..1.0).contains(&entered_late.min(left_late)), "{entered_late}, {left_late}");
    assert_eq!(session.value("SELECT * FROM counted"), "1");

    // A row that has left is not taken out a second time.
    session.run("DELETE FROM event WHERE name = 'soon'");
    assert_eq!(session.value("SELECT * FROM counted"), "1");
}

#[test]
fn time_passes_while_the_server_is_down_and_after() {
    let mut server = Server::start_with(FLAGS);
    let mut session = with_current_view(&server);
    session.run(
        "INSERT INTO event VALUES ('leaves', now() - interval '0.1 seconds'),
         ('missed', now() + interval '0.5 seconds'), ('pinned', now() + interval '2 seconds'),
         ('later', now() + interval '8 seconds')",
    );
    assert!(session.rows("SELECT name FROM current").contains(&"leaves".into()));
    server.kill();
    sleep(Duration::from_secs(3));
    server.restart(FLAGS);

    let mut session = server.connect();
    await_names(&mut session, &["pinned"]);
    await_names(&mut session, &["later", "pinned"]);
    session.run("RECOVER");
    await_names(&mut session, &["pinned"]);
    assert_eq!(session.value("SELECT * FROM counted"), "1");
}

#[test]
fn a_comparison_with_the_clock_changes_by_itself_anywhere() {
    let server = Server::start_with(FLAGS);
    let mut session = with_current_view(&server);
    session.run(
        "CREATE MATERIALIZED VIEW states AS
         SELECT CASE WHEN now() - at < '2 seconds' THEN 'new' WHEN at <= now() THEN 'old' END AS state,
                count(*) AS events, count(*) FILTER (WHERE NOT at > now() - interval '2 seconds')
         FROM event GROUP BY 1",
    );
    session.run("INSERT INTO event VALUES ('a', now()), ('b', '2000-01-01'), ('c', NULL)");
    let mut states =
        || session.rows("SELECT coalesce(state, '?'), events, count FROM states ORDER BY 1");
    assert_eq!(states(), ["?|1|0", "new|1|0", "old|1|1"]);
    eventually("a is old", || (states() == ["?|1|0", "old|2|2"]).then_some(()));
}

#[test]
fn a_value_of_the_clock_advances_by_itself_and_across_a_restart() {
    let mut server = Server::start_with(FLAGS);
    let mut session = with_current_view(&server);
    session.run(
        "CREATE MATERIALIZED VIEW ages AS SELECT name, now() AS time, now() - at AS age,
         sqrt(extract(epoch FROM now() - at)) FROM event WHERE at <= now()",
    );
    session.run("INSERT INTO event VALUES ('a', now()), ('b', now() + interval '0.3 seconds')");
    let await_next_second = |session: &mut Session| {
        let since = session.value("SELECT now()");
        // The square root would fail if the filter and the subtraction saw different times.
        let later = format!(
            "SELECT name FROM ages JOIN event USING (name)
             WHERE time > '{since}' AND time <= clock_timestamp() AND age = time - at"
        );
        eventually("time passes", || (session.sorted(&later) == ["a", "b"]).then_some(()));
        assert_eq!(session.value("SELECT count(*) FROM ages"), "2");
    };
    await_next_second(&mut session);
    await_next_second(&mut session);
    server.kill();
    server.restart(FLAGS);
    await_next_second(&mut server.connect());
}

#[test]
fn the_date_changes_at_midnight_in_the_zone_of_the_view() {
    let server = Server::start();
    let mut session = server.connect();
    // In this zone, midnight is three seconds away.
    let offset = session.value("SELECT '24:00'::time - localtime(0) - '3 seconds'::interval");
    session.run(&format!("SET TIME ZONE INTERVAL '{offset}'"));
    let tomorrow = session.value("SELECT (now() + '1 hour')::date");
    session.run(
        "CREATE MATERIALIZED VIEW days AS
         SELECT day::date FROM generate_series(current_date - 1, current_date, '1 day') day",
    );
    let mut other = server.connect();
    let days = format!("SELECT day - '{tomorrow}' FROM days ORDER BY 1");
    eventually("it is tomorrow", || (other.rows(&days) == ["-1", "0"]).then_some(()));
}

#[test]
fn a_notice_says_how_often_a_costly_view_is_recomputed() {
    let server = Server::start();
    let mut session = with_current_view(&server);
    session.run("CREATE TABLE many AS SELECT current_date AS day FROM generate_series(1, 100000)");
    for (query, period) in [
        ("SELECT now() - at FROM event", Some("second")),
        ("SELECT name FROM event WHERE at > now() - length(name) * interval '1s'", Some("second")),
        ("SELECT date_trunc('hour', now()) - at FROM event", Some("hour")),
        ("SELECT name || to_char(now(), 'HH24:MI') FROM event", Some("minute")),
        ("SELECT date_bin('5 min', now(), '2000-01-01') - at FROM event", Some("5 minutes")),
        ("SELECT max(current_date - day) FROM many", Some("day")),
        ("SELECT age(at) FROM event", None),
        ("SELECT now() - max(at) FROM event", None),
        ("SELECT now()", None),
        ("SELECT name FROM event WHERE now() - at > length(name) * interval '1s'", None),
        ("SELECT name FROM event WHERE extract(epoch FROM now() - at) > 60", None),
        ("SELECT name FROM event WHERE coalesce(at, now()) > '2020-01-01'", None),
    ] {
        session.run(&format!("CREATE MATERIALIZED VIEW v AS {query}"));
        let notice = |period| {
            format!("materialized view \"v\" recomputes its rows as often as every {period}")
        };
        assert_eq!(session.notices(), Vec::from_iter(period.map(notice)), "{query}");
        session.run("DROP MATERIALIZED VIEW v");
    }
}

#[test]
fn tumble_and_hop_put_rows_in_their_windows() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE bid (id int PRIMARY KEY, at timestamp, price int)");
    session.run(
        "INSERT INTO bid VALUES (1, '2024-05-01 10:00', 1), (2, '2024-05-01 10:09:59', 2),
         (3, '2024-05-01 10:10', 4), (4, NULL, 8), (5, '1969-12-31 23:59', 16)",
    );
    let sums = |source: &str| {
        format!(
            "SELECT window_start::time AS opens, window_end::time AS closes, sum(price)
             FROM {source} WHERE at IS NOT NULL GROUP BY window_start, window_end"
        )
    };
    let tumbling = sums("TUMBLE(bid, at, interval '10 minutes')");
    let hopping = sums("HOP(bid, at, interval '5 minutes', interval '10 minutes')");
    session.run(&format!("CREATE MATERIALIZED VIEW tumbling AS {tumbling}"));
    session.run(&format!("CREATE MATERIALIZED VIEW hopping AS {hopping}"));
    assert_eq!(
        session.sorted("SELECT * FROM tumbling"),
        ["10:00:00|10:10:00|3", "10:10:00|10:20:00|4", "23:50:00|00:00:00|16"]
    );

    session.run("UPDATE bid SET at = '2024-05-01 10:14' WHERE id = 4");
    session.run("DELETE FROM bid WHERE id IN (1, 5)");
    assert_eq!(
        session.sorted("SELECT * FROM hopping"),
        ["10:00:00|10:10:00|2", "10:05:00|10:15:00|14", "10:10:00|10:20:00|12"]
    );
    session.assert_view_equals("tumbling", &tumbling);
    session.assert_view_equals("hopping", &hopping);
}
