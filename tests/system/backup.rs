//! `BACKUP TO`, and serving what it wrote.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::thread;

use crate::harness::{Server, eventually, filled_table, hold_at, start_view};

const SUMS: &str = "SELECT k, sum(n) FROM t GROUP BY k";

fn backup_to(folder: &Path) -> String {
    format!("BACKUP TO '{}'", folder.display())
}

fn restore(backup: &Path) -> Server {
    let mut server = Server::on_copy_of(backup);
    server.restart(&[]);
    server
}

/// Small commits go through the log, which a small memtable recycles often, and large ones are
/// ingested. A backup must have all up to some moment, and nothing after it.
#[test]
fn a_backup_under_writes_is_of_one_moment_and_has_all_that_was_acknowledged() {
    let (server, parent) =
        (Server::start_with(&["--memory", "32MB"]), tempfile::tempdir().unwrap());
    let mut session = server.connect();
    session
        .run("CREATE TABLE t (k int, n int, filler text); CREATE TABLE bulk (k int, filler text)");
    session.run(&format!("CREATE MATERIALIZED VIEW sums AS {SUMS}"));
    let (acknowledged, is_over) = (AtomicI64::new(0), AtomicBool::new(false));
    let mut backups = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut writer = server.connect();
            for k in (1..=2000).take_while(|_| !is_over.load(SeqCst)) {
                writer.run(&format!("INSERT INTO t VALUES ({k}, {k}, repeat('x', 200000))"));
                acknowledged.store(k, SeqCst);
                if k % 5 == 0 {
                    let rows = "repeat('y', 1000) FROM generate_series(1, 2500)";
                    writer.run(&format!("INSERT INTO bulk SELECT {k}, {rows}"));
                }
            }
        });
        for round in 1..=4 {
            let reached = || Some(acknowledged.load(SeqCst)).filter(|k| *k >= 13 * round);
            let (before, folder) =
                (eventually("it has written", reached), parent.path().join(round.to_string()));
            session.run(&backup_to(&folder));
            backups.push((before, folder));
        }
        is_over.store(true, SeqCst);
    });
    for (before, folder) in backups {
        let restored = restore(&folder);
        let mut session = restored.connect();
        let last: i64 = session.value("SELECT max(k) FROM t").parse().unwrap();
        assert!(last >= before);
        assert_eq!(session.value("SELECT count(*) FROM t"), last.to_string());
        let bulk = session.value("SELECT count(*), max(k) FROM bulk");
        let after = |k: i64| format!("{}|{}", k / 5 * 2500, k / 5 * 5);
        assert!([after(last - 1), after(last)].contains(&bulk), "{bulk} at {last}");
        session.assert_view_equals("sums", SUMS);
    }
}

#[test]
fn an_unfinished_job_goes_on_from_a_backup_on_any_file_system() {
    let server = Server::start();
    let mut session = filled_table(&server, 2000);
    start_view(&mut session, "sums", 500, SUMS);
    let held = hold_at(&mut session, "sums", 100);
    let near = tempfile::tempdir().unwrap();
    // On Linux that is another file system, to which nothing can be linked.
    let far = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    for folder in [near.path(), far.path()] {
        session.run(&backup_to(folder));
    }
    session.run("DELETE FROM t");
    drop(server);
    for folder in [near.path(), far.path()] {
        let restored = restore(folder);
        let mut session = restored.connect();
        assert_eq!(session.jobs(), [held]);
        session.run("ALTER MATERIALIZED VIEW sums SET backfill_rate_limit TO DEFAULT; WAIT");
        assert_eq!(session.value("SELECT count(*) FROM t"), "2000");
        session.assert_view_equals("sums", SUMS);
    }
}

#[test]
fn unfit_folders_and_users_are_refused() {
    let (server, parent) = (Server::start(), tempfile::tempdir().unwrap());
    let (mut session, at) = (server.connect(), |name| parent.path().join(name));
    fs::write(at("file"), "mine").unwrap();
    std::os::unix::fs::symlink(server.data_dir(), at("link")).unwrap();
    let refusals = [
        (parent.path().to_owned(), "58P02", "is not an empty folder"),
        (at("file"), "58P02", "is not an empty folder"),
        (at("file/below"), "58030", "Not a directory"),
        (server.data_dir(), "22023", "lies in the data folder"),
        (at("link/new/deeper"), "22023", "lies in the data folder"),
        (at("new/../link/new"), "22023", "lies in the data folder"),
        ("".into(), "22023", "cannot be empty"),
    ];
    for (folder, state, words) in refusals {
        let error = session.error(&backup_to(&folder));
        assert!(error.code().code() == state && error.message().contains(words), "{error:?}");
    }
    session.run("CREATE USER ada PASSWORD 'lovelace'");
    assert_eq!(server.connect_as("ada:lovelace").sqlstate(&backup_to(&at("new"))), "42501");
    assert_eq!(session.sqlstate(&format!("BEGIN; {}", backup_to(&at("new")))), "25001");
    assert_eq!(parent.path().read_dir().unwrap().count(), 2);
    assert_eq!(fs::read_to_string(at("file")).unwrap(), "mine");

    server.connect().run(&backup_to(&at("new/deeper")));
    assert_eq!(at("new/deeper").metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_backup_that_was_cut_short_is_removed_or_else_cannot_be_served() {
    let (server, parent) = (Server::start(), tempfile::tempdir().unwrap());
    let folder = parent.path().join("backup");
    server.arm("panic backup-copying");
    assert!(filled_table(&server, 10).try_rows(&backup_to(&folder)).is_err());
    assert!(!folder.exists());

    server.arm("crash backup-copying");
    assert!(server.connect().try_rows(&backup_to(&folder)).is_err());
    let mut restored = Server::on_copy_of(&folder);
    assert!(!restored.try_restart(&[]));
    assert!(restored.log().contains("a backup that was not finished"), "{}", restored.log());
}
