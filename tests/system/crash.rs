//! kill -9 in mid-backfill, under writes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::harness::{Server, Session, eventually, filled_table, start_view};

const ROWS: u32 = 12_000;
const QUERY: &str =
    "SELECT a.k, count(*), sum(a.n), max(b.n) FROM t a LEFT JOIN t b ON b.id = a.n GROUP BY a.k";

/// Inserts, updates and deletes until told to stop, and gives the ids whose insert was acknowledged.
fn write(url: &Mutex<String>, stop: &AtomicBool, first_id: i32, step: i32) -> Vec<i32> {
    let (mut acknowledged, mut id) = (Vec::new(), first_id);
    while !stop.load(Ordering::Relaxed) {
        let Ok(mut session) = Session::connect(&url.lock().unwrap()) else { continue };
        while !stop.load(Ordering::Relaxed) {
            id += step;
            let old = id.abs() * 37 % ROWS as i32;
            let insert = format!("INSERT INTO t VALUES ({id}, {}, {old})", old % 10);
            let other = match id % 3 {
                0 => format!("DELETE FROM t WHERE id = {old}"),
                _ => format!("UPDATE t SET n = n + 1, k = (k + 1) % 10 WHERE id = {old}"),
            };
            match session.try_rows(&format!("{insert}; {other}")) {
                Ok(_) => acknowledged.push(id),
                Err(error) => {
                    assert!(error.as_db_error().is_none(), "{error:?}");
                    break;
                }
            }
            thread::sleep(std::time::Duration::from_millis(2));
        }
    }
    acknowledged
}

/// Stops the writers even if an assertion fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn a_backfill_survives_three_kills_with_changing_workers() {
    let flags = |workers| ["--workers", workers, "--inline-rows", "2"];
    let mut server = Server::start_with(&flags("2"));
    let mut session = filled_table(&server, ROWS);
    start_view(&mut session, "v", 1500, QUERY);

    let (url, stop) = (Mutex::new(server.url()), AtomicBool::new(false));
    let acknowledged: Vec<_> = thread::scope(|scope| {
        let stopper = StopOnDrop(&stop);
        // One writer appends, and the other inserts before all keys.
        let writers = [(100_000, 1), (0, -1)].map(|(first, step)| {
            let (url, stop) = (&url, &stop);
            scope.spawn(move || write(url, stop, first, step))
        });
        let mut done = 0;
        for workers in ["5", "1", "3"] {
            let target = done + 1500;
            while done < target {
                let now = session.jobs()[0].done;
                assert!(now >= done, "rows done fell from {done} to {now}");
                done = now;
            }
            server.restart(&flags(workers));
            *url.lock().unwrap() = server.url();
            session = server.connect();
            let resumed = session.jobs()[0].done;
            assert!(resumed >= done, "rows done fell from {done} to {resumed} in a restart");
            assert_eq!(
                session.value("SELECT max(parallelism) FROM freshet_catalog.fragments"),
                workers
            );
        }
        eventually("the job ends", || session.jobs().is_empty().then_some(()));
        drop(stopper);
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });

    assert!(acknowledged.len() > 20);
    let stored = session.sorted("SELECT id FROM t");
    let lost: Vec<_> =
        acknowledged.iter().filter(|id| stored.binary_search(&id.to_string()).is_err()).collect();
    assert_eq!(lost, [&0; 0]);
    session.assert_view_equals("v", QUERY);
}

#[test]
fn a_panic_has_its_view_and_those_on_it_rebuilt() {
    let (counts, total) = ("SELECT k, count(*) FROM t GROUP BY k", "SELECT count(*) FROM t");
    let mut server = Server::start_with(&["--workers", "2", "--inline-rows", "0"]);
    let mut session = filled_table(&server, 100);
    session.run(&format!("CREATE MATERIALIZED VIEW v AS {counts}"));
    session.run("CREATE MATERIALIZED VIEW above AS SELECT sum(count) FROM v");
    // The rebuild then begins paused.
    session.run("ALTER MATERIALIZED VIEW v SET backfill_rate_limit TO 0");
    server.arm("panic fragment-runs");
    session.run("INSERT INTO t VALUES (0, 0, 0)");
    session.assert_view_equals("above", total);
    session.run(&format!("CREATE MATERIALIZED VIEW sound AS {total}"));
    for _ in 0..2 {
        let unfinished = "SELECT name FROM freshet_catalog.jobs WHERE ended_at IS NULL";
        assert_eq!(session.sorted(unfinished), ["above", "v"]);
        session.run("UPDATE t SET k = k + 1");
        session.assert_view_equals("v", counts);
        assert_eq!(session.value("SELECT * FROM sound"), "101");
        server.restart(&[]);
        session = server.connect();
    }
    session.run("ALTER MATERIALIZED VIEW v SET backfill_rate_limit TO DEFAULT; WAIT");
    session.run("DELETE FROM t WHERE id < 10");
    assert!(session.rows("EXPLAIN SELECT * FROM above").concat().contains("Scan above"));
    session.assert_view_equals("above", total);
}

#[test]
fn a_panic_in_the_commit_loop_ends_the_process() {
    let mut server = Server::start();
    filled_table(&server, 10);
    // The first is written on its session's thread, and the second on the loop's own.
    for sql in ["DELETE FROM t", "DROP TABLE t"] {
        server.arm("panic epoch-computed");
        assert!(server.connect().try_rows(sql).unwrap_err().is_closed());
        eventually("the process ends", || Session::connect(&server.url()).err());
        server.restart(&[]);
        assert_eq!(server.connect().value("SELECT count(*) FROM t"), "10");
    }
}

#[test]
fn a_transaction_with_ddl_lands_whole_or_not_at_all() {
    let transaction = "BEGIN; CREATE TABLE u AS SELECT * FROM t; DELETE FROM t WHERE id > 50; \
                       CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t JOIN u USING (id); COMMIT";
    let mut server = Server::start();
    filled_table(&server, 100);
    for point in ["job-reserved", "job-placed", "job-started", "job-finished", "ddl-publishing"] {
        server.arm(&format!("crash {point}"));
        assert!(server.connect().try_rows(transaction).is_err());
        server.restart(&[]);
        assert_eq!(server.connect().value("SELECT count(*) FROM t"), "100");
        server.await_stored_relations(1);
    }
    server.connect().run(transaction);
    server.restart(&[]);
    assert_eq!(server.connect().value("SELECT * FROM v"), "50");
}

#[test]
fn a_worker_that_dies_ends_the_process_rather_than_hang_the_readers() {
    let mut server = Server::start_with(&["--workers", "2", "--inline-rows", "128"]);
    let mut session = filled_table(&server, 1000);
    let query = "SELECT count(*), sum(id) FROM t";
    session.run(&format!("CREATE MATERIALIZED VIEW v AS {query}"));
    server.arm("panic worker-woken");
    session.run("DELETE FROM t WHERE id > 500");
    assert!(session.try_rows("SELECT * FROM v").unwrap_err().is_closed());
    server.restart(&[]);
    session = server.connect();
    assert_eq!(session.value("SELECT count(*) FROM t"), "500");
    session.assert_view_equals("v", query);
}
