//! SUBSCRIBE: every committed change once, in order, and nothing else.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::thread;

use postgres::NoTls;
use postgres::fallible_iterator::FallibleIterator;

use crate::harness::{Server, Session, eventually, filled_table, start_view};
use crate::stuck::{JAM, gated_view};

pub fn subscriber(server: &Server, subject: &str) -> Session {
    let mut session = server.connect();
    session.run(&format!("DECLARE c CURSOR WITH HOLD FOR SUBSCRIBE {subject}"));
    session.run("SET statement_timeout = '100s'");
    session
}

/// What one FETCH gives, without the epochs: sorted within each, and with a `/` between two.
#[track_caller]
pub fn fetch(session: &mut Session) -> String {
    let rows = session.rows("FETCH ALL c");
    let rows: Vec<_> = rows.iter().map(|row| row.split_once('|').unwrap()).collect();
    let epochs = rows.chunk_by(|a, b| a.0 == b.0).map(|epoch| {
        assert!(epoch.is_sorted_by_key(|(_, change)| !change.starts_with('-')), "{epoch:?}");
        let mut changes: Vec<_> = epoch.iter().map(|(_, change)| *change).collect();
        changes.sort();
        changes.join(" ")
    });
    epochs.collect::<Vec<_>>().join(" / ")
}

#[test]
fn a_cursor_gives_the_rows_and_then_each_commit() {
    let server = Server::start();
    let mut writer = filled_table(&server, 2);
    writer.run("CREATE MATERIALIZED VIEW v AS SELECT k, sum(n) FROM t GROUP BY k");
    let mut whole = subscriber(&server, "v");
    let mut later = subscriber(&server, "v WITH (snapshot = false)");
    writer.run("UPDATE t SET n = 0 WHERE id = 1");
    writer.run("BEGIN; DELETE FROM t; ROLLBACK");
    writer.run("DELETE FROM t WHERE id = 2");
    assert_eq!(fetch(&mut whole), "1|1|7 1|2|14 / -1|1|7 1|1|0 / -1|2|14");
    assert!(later.value("FETCH 1 c").ends_with("|-1|1|7"));
    assert_eq!(fetch(&mut later), "1|1|0 / -1|2|14");
    assert_eq!(later.sqlstate("FETCH PRIOR c"), "0A000");
}

#[test]
fn an_epochs_changes_are_net() {
    let server = Server::start();
    let mut writer = server.connect();
    writer.run("CREATE TABLE t (a numeric, b int); INSERT INTO t VALUES (1.0, 1), (2, 2)");
    writer.run("CREATE MATERIALIZED VIEW v AS SELECT a FROM t");
    let mut table = subscriber(&server, "t WITH (snapshot = false)");
    let mut view = subscriber(&server, "v WITH (snapshot = false)");
    writer.run("DELETE FROM t WHERE b = 2; INSERT INTO t VALUES (2, 2); UPDATE t SET b = b");
    writer.run("UPDATE t SET a = 1.00 WHERE b = 1");
    writer.run("TRUNCATE t; INSERT INTO t VALUES (2, 2), (3, 3), (3, 3)");
    assert_eq!(fetch(&mut table), "-1|1.0|1 1|1.00|1 / -1|1.00|1 2|3|3");
    assert_eq!(fetch(&mut view), "-1|1.0 1|1.00 / -1|1.00 2|3");
}

#[test]
fn copy_and_a_bare_statement_stream_without_being_asked() {
    let server = Server::start();
    let mut writer = filled_table(&server, 1);
    let (mut copying, mut querying) = (server.connect(), server.connect());
    let canceller = copying.client.cancel_token();
    let copy = copying.client.copy_out("COPY (SUBSCRIBE t) TO STDOUT (FORMAT csv, HEADER)");
    let mut lines = BufReader::new(copy.unwrap()).lines();
    let mut rows = querying.client.query_raw("SUBSCRIBE t", [0; 0]).unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), "epoch,diff,id,k,n");
    for id in 1..4 {
        assert!(lines.next().unwrap().unwrap().ends_with(&format!(",1,{id},1,7")));
        let row = rows.next().unwrap().unwrap();
        assert_eq!((row.get::<_, i64>("diff"), row.get::<_, i32>("id")), (1, id));
        writer.run(&format!("INSERT INTO t VALUES ({id} + 1, 1, 7)"));
    }
    canceller.cancel_query(NoTls).unwrap();
    assert!(lines.any(|line| line.is_err()));
    drop(lines);
    assert_eq!(copying.value("SELECT 1"), "1");
    writer.run("DROP TABLE t");
    assert_eq!(rows.count().unwrap_err().code().unwrap().code(), "42P01");
}

#[test]
fn a_waiting_fetch_can_be_cancelled_and_loses_nothing() {
    let server = Server::start();
    let mut writer = filled_table(&server, 0);
    let mut session = subscriber(&server, "t");
    let canceller = session.client.cancel_token();
    thread::scope(|scope| {
        let waiting = scope.spawn(|| session.error("FETCH c"));
        eventually("the FETCH is cancelled", || {
            canceller.cancel_query(NoTls).unwrap();
            waiting.is_finished().then_some(())
        });
        assert!(waiting.join().unwrap().message().contains("user request"));
    });
    assert_eq!(session.sqlstate("SET LOCAL statement_timeout = 50; FETCH c"), "57014");
    thread::scope(|scope| {
        let waiting = scope.spawn(|| fetch(&mut session));
        writer.run("INSERT INTO t VALUES (1, 2, 3)");
        assert_eq!(waiting.join().unwrap(), "1|1|2|3");
    });
}

#[test]
fn nothing_is_missed_or_repeated_across_rescaling_and_recovery() {
    let server = Server::start_with(&["--workers", "3", "--inline-rows", "2"]);
    let mut session = filled_table(&server, 300);
    session
        .run("CREATE MATERIALIZED VIEW v AS SELECT k, n % 5 AS m, count(*) FROM t GROUP BY 1, 2");
    let mut subscribers = Vec::new();
    thread::scope(|scope| {
        for first in 0..2 {
            let mut writer = server.connect();
            scope.spawn(move || {
                for step in 0..150 {
                    let k = first + step % 5 * 2;
                    writer.run(&format!("UPDATE t SET n = n + id WHERE k = {k} AND id < {step}"));
                }
            });
        }
        for actors in [1, 3, 2, 3] {
            subscribers.push(subscriber(&server, "v"));
            session.run(&format!("ALTER MATERIALIZED VIEW v SET PARALLELISM = {actors}"));
            session.run("RECOVER");
        }
    });
    session.run("INSERT INTO t VALUES (0, 99, 0)");
    let expected: BTreeMap<_, _> =
        session.rows("SELECT * FROM v").into_iter().map(|row| (row, 1)).collect();
    for mut subscriber in subscribers {
        let (mut copy, mut last_epoch) = (BTreeMap::<String, i64>::new(), 0);
        for row in subscriber.rows("FETCH ALL c") {
            let [epoch, diff, row] = row.splitn(3, '|').collect::<Vec<_>>()[..] else { panic!() };
            let epoch: u64 = epoch.parse().unwrap();
            assert!(std::mem::replace(&mut last_epoch, epoch) <= epoch);
            let count = copy.entry(row.into()).or_default();
            *count += diff.parse::<i64>().unwrap();
            assert!(matches!(*count, 0 | 1), "{row} is there {count} times in epoch {epoch}");
        }
        copy.retain(|_, count| *count != 0);
        assert_eq!(copy, expected);
    }
}

#[test]
fn an_epoch_that_is_not_yet_durable_is_not_delivered() {
    let server = Server::start();
    let mut writer = filled_table(&server, 0);
    let mut session = subscriber(&server, "t");
    server.arm("crash epoch-synced");
    let waiting = thread::spawn(move || session.try_rows("FETCH c"));
    assert!(writer.try_rows("INSERT INTO t VALUES (1, 1, 1)").is_err());
    assert!(waiting.join().unwrap().is_err());
}

#[test]
fn the_changes_before_an_error_or_a_drop_still_arrive() {
    let server = Server::start();
    let mut writer = filled_table(&server, 0);
    writer.run("CREATE MATERIALIZED VIEW v AS SELECT 10 / n AS q FROM t");
    writer.run("CREATE MATERIALIZED VIEW above AS SELECT q + 1 FROM v");
    let [mut table, mut view, mut above] = ["t", "v", "above"].map(|s| subscriber(&server, s));
    writer.run("INSERT INTO t VALUES (1, 1, 5)");
    writer.run("INSERT INTO t VALUES (2, 2, 0), (3, 3, 1)");
    assert_eq!(writer.sqlstate("SUBSCRIBE above"), "22012");
    writer.run("DELETE FROM t WHERE id = 2");
    assert_eq!((fetch(&mut view), view.sqlstate("FETCH c")), ("1|2".into(), "22012".into()));
    assert_eq!((fetch(&mut above), above.sqlstate("FETCH c")), ("1|3".into(), "22012".into()));

    let mut again = subscriber(&server, "above");
    writer.run("DROP MATERIALIZED VIEW v CASCADE");
    assert_eq!(fetch(&mut again), "1|11 1|3");
    assert_eq!(again.error("FETCH c").message(), "materialized view \"above\" has been dropped");

    fetch(&mut table);
    writer.run("ALTER TABLE t ADD COLUMN extra int DEFAULT 9");
    writer.run("INSERT INTO t VALUES (4, 4, 4, 4)");
    writer.run("ALTER TABLE t DROP COLUMN k");
    assert_eq!((fetch(&mut table), table.sqlstate("FETCH c")), ("1|4|4|4".into(), "55000".into()));
}

#[test]
fn a_subscriber_that_does_not_read_is_cut_off_and_one_that_does_is_not() {
    let server = Server::start();
    let mut writer = server.connect();
    writer.run("ALTER SYSTEM SET max_log_size = '64MB'");
    writer.run("CREATE TABLE t (id int, filler text)");
    let [mut idle, mut reading] = ["t", "t"].map(|table| subscriber(&server, table));
    for rows in [70, 35, 35] {
        writer.run(&format!(
            "INSERT INTO t SELECT i, repeat('x', 1000000) FROM generate_series(1, {rows}) i"
        ));
        assert_eq!(reading.client.execute("MOVE ALL c", &[]).unwrap(), rows);
    }
    assert_eq!(idle.sqlstate("FETCH c"), "54000");
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let server = Server::start();
    let mut session = filled_table(&server, 100);
    session.run("CREATE VIEW plain AS SELECT * FROM t");
    start_view(&mut session, "unfinished", 0, "SELECT * FROM t");
    for (sql, state) in [
        ("SUBSCRIBE missing", "42P01"),
        ("SUBSCRIBE plain", "42809"),
        ("SUBSCRIBE unfinished", "55000"),
        ("SUBSCRIBE t WITH (progress)", "42601"),
        ("SUBSCRIBE t WITH (snapshot = maybe)", "42601"),
        ("DECLARE c SCROLL CURSOR WITH HOLD FOR SUBSCRIBE t", "0A000"),
        ("CREATE TABLE fresh (a int); SUBSCRIBE fresh", "0A000"),
    ] {
        assert_eq!(session.sqlstate(sql), state, "{sql}");
    }
}

#[test]
fn a_dropped_view_first_sends_the_commits_before_the_drop() {
    let server = Server::start();
    let mut writer = filled_table(&server, 0);
    for id in 1..=20 {
        writer.run("CREATE MATERIALIZED VIEW v AS SELECT id FROM t");
        let mut session = subscriber(&server, "v WITH (snapshot = false)");
        writer.run(&format!("INSERT INTO t VALUES ({id}, 0, 0); COMMIT; DROP MATERIALIZED VIEW v"));
        assert_eq!(fetch(&mut session), format!("1|{id}"));
        assert_eq!(session.sqlstate("FETCH c"), "42P01");
    }
}

#[test]
fn a_view_that_is_dropped_while_behind_says_so() {
    let server = Server::start();
    let mut writer = gated_view(&server, "");
    let mut session = subscriber(&server, "stuck WITH (snapshot = false)");
    writer.run(JAM);
    writer.run("DROP MATERIALIZED VIEW stuck");
    let error = session.error("FETCH c");
    assert_eq!(error.detail(), Some("It was behind, and its last changes were not sent."));
}
