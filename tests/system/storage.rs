//! What is no longer needed leaves the disk: tombstones, and the change logs.

use std::path::Path;

use crate::harness::{Server, Session, eventually};
use crate::stuck::{metric, patient};

/// A transaction that changes this many rows is ingested as SST files.
const ROWS: u64 = 45_000;

/// None if the live server removed a file while it was being opened.
fn open_read_only(folder: &Path) -> Option<rocksdb::DB> {
    let mut options = rocksdb::Options::default();
    options.set_track_and_verify_wals_in_manifest(true);
    rocksdb::DB::open_for_read_only(&options, folder, false).ok()
}

/// The entries in the table store's SST files, and how many of them are tombstones.
fn entries_and_tombstones(server: &Server) -> (u64, u64) {
    let files =
        eventually("the store opens", || open_read_only(&server.data_dir())?.live_files().ok());
    let entries = files.iter().map(|file| file.num_entries).sum();
    (entries, files.iter().map(|file| file.num_deletions).sum())
}

fn ingested_rows(server: &Server) -> Session {
    let mut session = patient(server);
    session.run("CREATE TABLE t (id int PRIMARY KEY)");
    session.run(&format!("INSERT INTO t SELECT generate_series(1, {ROWS})"));
    assert!(entries_and_tombstones(server).0 >= ROWS, "the rows should have been ingested");
    session
}

#[track_caller]
fn await_purge(server: &Server) {
    eventually("the rows and their tombstones are compacted away", || {
        let (entries, tombstones) = entries_and_tombstones(server);
        (entries < 1000 && tombstones < 100).then_some(())
    });
    assert_eq!(patient(server).value("SELECT count(*), max(id) FROM t"), "10|10");
}

#[test]
fn the_tombstones_of_a_mass_delete_are_compacted_away() {
    let server = Server::start();
    ingested_rows(&server).run("DELETE FROM t WHERE id > 10");
    await_purge(&server);
}

#[test]
fn they_are_also_compacted_away_after_a_kill() {
    let mut server = Server::start();
    ingested_rows(&server).run("DELETE FROM t WHERE id > 10");
    server.restart(&[]);
    await_purge(&server);
}

#[test]
fn the_old_rows_of_a_mass_update_are_compacted_away() {
    let server = Server::start();
    let mut session = patient(&server);
    session.run("CREATE TABLE t (id int PRIMARY KEY, n int)");
    session.run(&format!("INSERT INTO t SELECT generate_series(1, {ROWS}), 1"));
    session.run("UPDATE t SET n = 2");
    eventually("one version of each row is left", || {
        (entries_and_tombstones(&server).0 < ROWS + 1000).then_some(())
    });
    assert_eq!(session.value("SELECT sum(n) FROM t"), (2 * ROWS).to_string());
}

/// The size of the change logs in one store. `src/format/log.rs` describes their keys.
fn logged_bytes(folder: &Path) -> Option<usize> {
    let db = open_read_only(folder)?;
    let mut bytes = 0;
    for entry in db.iterator(rocksdb::IteratorMode::Start) {
        let (key, value) = entry.ok()?;
        if matches!(key.get(4..7), Some([0xFF, 0xFF, b'l' | b'b'])) {
            bytes += value.len();
        }
    }
    Some(bytes)
}

#[test]
fn change_logs_are_kept_for_a_follower_and_then_trimmed() {
    let server = Server::start_with(&["--memory", "32MB", "--http", "127.0.0.1:0"]);
    let (mut session, mut follower) = (patient(&server), patient(&server));
    session.run("CREATE TABLE t (id int PRIMARY KEY, filler text)");
    session.run("CREATE MATERIALIZED VIEW copied AS SELECT * FROM t");
    session.run("CREATE MATERIALIZED VIEW sized AS SELECT sum(length(filler)) FROM copied");
    follower.run("DECLARE c CURSOR WITH HOLD FOR SUBSCRIBE t");
    for id in 0..40 {
        session.run(&format!("INSERT INTO t VALUES ({id}, repeat('x', 100000))"));
    }
    assert_eq!(session.value("SELECT * FROM sized"), "4000000");
    let stores = [server.data_dir(), server.data_dir().join("views")];
    assert!(eventually("the store opens", || logged_bytes(&stores[0])) >= 3_000_000);

    follower.run("CLOSE c");
    // A short log is not worth a range tombstone, so a little may stay.
    eventually("the logs are trimmed", || {
        let stored = logged_bytes(&stores[0])? + logged_bytes(&stores[1])?;
        (stored < 1_000_000 && metric(&server, "freshet_change_log_bytes") < 1e6).then_some(())
    });
}
