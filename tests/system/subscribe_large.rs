//! SUBSCRIBE reads a change log on disk, so a commit may be of any size and epochs are lasting.

use std::ops::RangeInclusive;

use crate::harness::{Server, Session, filled_table};
use crate::stuck::patient;

/// With their fillers, these come to more than the server's memory.
const ROWS: i32 = 3500;
const FILLER_BYTES: usize = 10_000;

fn subscriber(server: &Server, subject: &str) -> Session {
    let mut session = patient(server);
    session.run(&format!("DECLARE c CURSOR WITH HOLD FOR SUBSCRIBE {subject}"));
    session
}

/// The next changes must be of one epoch, and give this `diff` to each of the ids once.
#[track_caller]
fn assert_next_epoch(session: &mut Session, diff: i32, ids: RangeInclusive<i32>) {
    let expected: Vec<_> = ids.map(|id| (diff, id)).collect();
    let (mut epochs, mut changes) = (Vec::new(), Vec::new());
    while changes.len() < expected.len() {
        for row in session.rows(&format!("FETCH {} c", expected.len() - changes.len())) {
            let fields: Vec<_> = row.split('|').collect();
            assert_eq!(fields[3].len(), FILLER_BYTES);
            epochs.push(fields[0].to_owned());
            changes.push((fields[1].parse::<i32>().unwrap(), fields[2].parse::<i32>().unwrap()));
        }
    }
    epochs.dedup();
    changes.sort_unstable();
    assert_eq!(changes, expected);
    assert_eq!(epochs.len(), 1, "{epochs:?}");
}

fn large_commits_arrive_whole_and_net(subject: &str) {
    let server = Server::start_with(&["--workers", "2", "--memory", "32MB"]);
    let mut writer = patient(&server);
    writer.run("CREATE TABLE t (id int, filler text)");
    if subject == "v" {
        writer.run("CREATE MATERIALIZED VIEW v AS SELECT id, filler FROM t");
    }
    let mut session = subscriber(&server, subject);
    let insert = |rows: i32| {
        format!(
            "INSERT INTO t SELECT i, repeat('x', {FILLER_BYTES}) FROM generate_series(1, {rows}) i"
        )
    };
    writer.run(&insert(ROWS));
    assert_next_epoch(&mut session, 1, 1..=ROWS);
    // The rows that come back have new hidden keys, and still cancel their deletions.
    writer.run(&format!("TRUNCATE t; {}", insert(1000)));
    assert_next_epoch(&mut session, -1, 1001..=ROWS);
    writer.run("TRUNCATE t");
    assert_next_epoch(&mut session, -1, 1..=1000);
    writer.run(&insert(1));
    assert_next_epoch(&mut session, 1, 1..=1);
}

#[test]
fn large_commits_to_a_table_arrive_whole_and_net() {
    large_commits_arrive_whole_and_net("t");
}

#[test]
fn large_changes_of_a_view_arrive_whole_and_net() {
    large_commits_arrive_whole_and_net("v");
}

#[test]
fn epochs_keep_rising_across_restarts() {
    let mut server = Server::start();
    filled_table(&server, 1).run("CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM t");
    let mut last = 0;
    for round in 0..4 {
        let mut sessions = ["t", "v"].map(|subject| subscriber(&server, subject));
        let epoch = |session: &mut Session| -> u64 {
            session.value("FETCH 1 c").split_once('|').unwrap().0.parse().unwrap()
        };
        assert!(sessions.each_mut().map(epoch).iter().all(|first| *first >= last));
        server.connect().run("UPDATE t SET n = n + 1");
        let [of_table, of_view] = sessions.each_mut().map(epoch);
        assert!(of_table > last && of_view >= of_table, "{last}, {of_table}, {of_view}");
        last = of_view;
        if round % 2 == 1 {
            assert!(server.terminate());
        }
        server.restart(&[]);
    }
}
