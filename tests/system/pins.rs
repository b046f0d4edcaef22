//! A statement, a REPEATABLE READ transaction and a cursor each see one epoch of all views.

use std::thread;

use crate::harness::{Server, Session, filled_table};
use crate::stuck::patient;

/// The total of `t.n`, four times over: from the table, each side of the diamond, and its top.
const TOTALS: &str = "SELECT (SELECT sum(n) FROM t), (SELECT sum(total) FROM sums),
    (SELECT sum(n) FROM copied), (SELECT sum(n) FROM top WHERE total >= n)";
const TOP: &str = "SELECT id, n, total FROM top ORDER BY id";

fn diamond(server: &Server) -> Session {
    filled_table(server, 100);
    let mut session = patient(server);
    session.run("CREATE MATERIALIZED VIEW sums AS SELECT k, sum(n) AS total FROM t GROUP BY k");
    session.run("CREATE MATERIALIZED VIEW copied AS SELECT id, k, n FROM t");
    session
        .run("CREATE MATERIALIZED VIEW top AS SELECT id, n, total FROM copied JOIN sums USING (k)");
    session
}

#[track_caller]
fn agreed_total(session: &mut Session) -> String {
    let row = session.value(TOTALS);
    let totals: Vec<_> = row.split('|').collect();
    assert_eq!(totals, [totals[0]; 4]);
    totals[0].to_owned()
}

/// Moves the views on through writes, a checkpoint and a recovery, and then drops them.
fn leave_the_epoch_behind(server: &Server, mut after_each: impl FnMut()) {
    let mut writer = patient(server);
    writer.run("UPDATE t SET n = n + 1");
    writer.run("FLUSH");
    after_each();
    // The job is finished only by a checkpoint, which includes the views that it reads.
    writer.run("CREATE MATERIALIZED VIEW later AS SELECT count(*) FROM top");
    after_each();
    writer.run("DELETE FROM t WHERE id % 2 = 0");
    writer.run("RECOVER");
    agreed_total(&mut writer);
    after_each();
    writer.run("DROP MATERIALIZED VIEW sums, copied CASCADE");
    after_each();
}

#[test]
fn a_statement_sees_one_epoch_under_a_writer() {
    let server = Server::start();
    let (mut reader, mut writer) = (diamond(&server), patient(&server));
    let first: i64 = agreed_total(&mut reader).parse().unwrap();
    let writing = thread::spawn(move || {
        (1..=100).for_each(|id| writer.run(&format!("UPDATE t SET n = n + 1 WHERE id = {id}")));
    });
    while !writing.is_finished() {
        agreed_total(&mut reader);
    }
    writing.join().unwrap();
    assert_eq!(agreed_total(&mut reader), (first + 100).to_string());
}

#[test]
fn repeatable_read_keeps_its_epoch() {
    let server = Server::start();
    let (mut early, mut late) = (diamond(&server), patient(&server));
    early.run("UPDATE t SET n = n * 2");
    for session in [&mut early, &mut late] {
        session.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
    }
    let total = late.value("SELECT sum(n) FROM t");
    assert_eq!(agreed_total(&mut early), total);
    leave_the_epoch_behind(&server, || assert_eq!(agreed_total(&mut early), total));
    // This one reads the views for the first time when they are gone.
    assert_eq!(agreed_total(&mut late), total);
    late.run("COMMIT");
    assert_eq!(late.sqlstate(TOP), "42P01");
}

#[test]
fn a_cursor_keeps_its_epoch() {
    let server = Server::start();
    let mut reader = diamond(&server);
    reader.run("UPDATE t SET n = n * 2");
    reader.run("BEGIN");
    reader.run("DECLARE of_view CURSOR FOR SELECT id, n, total FROM top");
    reader.run(&format!("DECLARE of_all CURSOR FOR {TOTALS}"));
    let mut other = patient(&server);
    let (expected, totals) = (other.sorted(TOP), other.value(TOTALS));
    let mut fetched = Vec::new();
    leave_the_epoch_behind(&server, || fetched.extend(reader.rows("FETCH 25 of_view")));
    fetched.sort();
    assert_eq!(fetched, expected);
    assert_eq!(reader.value("FETCH ALL of_all"), totals);
}
