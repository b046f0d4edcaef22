//! The view store is derived from the table store. It is used only if it is of the same history.

use std::fs;
use std::path::Path;

use crate::harness::{Server, Session, eventually, filled_table};
use crate::stuck::{metric, patient};

const SUMS: &str = "SELECT k, sum(n) AS total FROM t GROUP BY k";
/// A rebuild changes `started_at`.
const JOBS: &str = "SELECT id, name, state, extract(epoch FROM started_at), rows_done, rows_total
    FROM freshet_catalog.jobs ORDER BY id";

fn with_views(rows: u32) -> Server {
    let server = Server::start_with(&["--workers", "2", "--memory", "32MB"]);
    let mut session = filled_table(&server, rows);
    session.run("CREATE UNIQUE INDEX by_k ON t (k, id)");
    session.run(&format!("CREATE MATERIALIZED VIEW sums AS {SUMS}"));
    session.run("CREATE INDEX by_total ON sums (total)");
    session.run("CREATE MATERIALIZED VIEW overall AS SELECT sum(total) FROM sums");
    server
}

/// The views are right at once, and again after any rebuilds and a write.
#[track_caller]
fn check(server: &Server, rows: u32) -> Session {
    let mut session = patient(server);
    for next in ["WAIT", "UPDATE t SET n = n + 1 WHERE k = 3", "FLUSH"] {
        assert_eq!(session.value("SELECT count(*) FROM t"), rows.to_string());
        assert_eq!(session.value("SELECT count(*) FROM t WHERE k = 3"), (rows / 10).to_string());
        session.assert_view_equals("sums", SUMS);
        session.assert_view_equals("overall", "SELECT sum(n) FROM t");
        let total = session.value("SELECT sum(n) FROM t WHERE k = 3");
        assert!(
            session
                .rows(&format!("SELECT k FROM sums WHERE total = {total}"))
                .contains(&"3".to_owned())
        );
        session.run(next);
    }
    let plan = session.rows("EXPLAIN SELECT * FROM overall").concat();
    assert!(plan.contains("Scan overall"), "{plan}");
    session
}

/// Both servers are stopped.
fn move_views(from: &Server, to: &Server) {
    fs::remove_dir_all(to.data_dir().join("views")).unwrap();
    fs::rename(from.data_dir().join("views"), to.data_dir().join("views")).unwrap();
}

#[test]
fn deleting_the_view_store_loses_nothing() {
    let mut server = with_views(100);
    for is_killed in [true, false] {
        server.connect().run("UPDATE t SET n = n + id");
        if is_killed {
            server.kill();
        } else {
            assert!(server.terminate());
        }
        fs::remove_dir_all(server.data_dir().join("views")).unwrap();
        server.restart(&[]);
        check(&server, 100);
    }
}

#[test]
fn a_restored_backup_opens_with_no_job_rebuilt() {
    let (server, backup) = (with_views(100), tempfile::tempdir().unwrap());
    let mut session = patient(&server);
    session.run("DELETE FROM t WHERE id > 50");
    session.run(&format!("BACKUP TO '{}'", backup.path().display()));
    let jobs = session.rows(JOBS);
    let mut restored = Server::on_copy_of(backup.path());
    for _ in 0..2 {
        restored.restart(&[]);
        assert_eq!(check(&restored, 50).rows(JOBS), jobs);
    }
}

#[test]
fn the_view_store_of_another_folder_is_not_trusted() {
    let (mut ours, mut theirs) = (with_views(100), with_views(200));
    assert!(ours.terminate() && theirs.terminate());
    move_views(&theirs, &ours);
    ours.restart(&[]);
    check(&ours, 100);
}

/// The two have the same jobs and the same epochs, with other changes in them.
#[test]
fn the_view_store_of_a_backups_origin_is_not_trusted() {
    let (mut origin, backup) = (with_views(100), tempfile::tempdir().unwrap());
    origin.connect().run(&format!("BACKUP TO '{}'", backup.path().display()));
    let mut restored = Server::on_copy_of(backup.path());
    restored.restart(&[]);
    for (server, factor) in [(&mut origin, 2), (&mut restored, 3)] {
        server.connect().run(&format!("UPDATE t SET n = n * {factor}"));
        server.connect().run("FLUSH");
        assert!(server.terminate());
    }
    move_views(&origin, &restored);
    restored.restart(&[]);
    check(&restored, 100);
}

#[test]
fn an_older_copy_of_the_view_store_is_not_trusted_once_the_log_is_trimmed() {
    let flags = ["--memory", "32MB", "--http", "127.0.0.1:0"];
    let mut server = with_views(100);
    server.connect().run("ALTER TABLE t ADD COLUMN filler text");
    // A column is logged only if some view reads it.
    server.connect().run("CREATE MATERIALIZED VIEW filled AS SELECT count(filler) FROM t");
    assert!(server.terminate());
    let older = Server::on_copy_of(&server.data_dir());
    server.restart(&flags);
    let mut session = patient(&server);
    session.run("UPDATE t SET n = n + id, filler = repeat('x', 20000)");
    session.run("FLUSH");
    eventually("the log is trimmed", || {
        (metric(&server, "freshet_change_log_bytes") < 1e6).then_some(())
    });
    let jobs = session.rows(JOBS);
    assert!(server.terminate());
    move_views(&older, &server);
    server.restart(&flags);
    assert_ne!(check(&server, 100).rows(JOBS), jobs);
}

#[test]
fn a_crash_in_a_checkpoint_neither_loses_nor_repeats_a_change() {
    let mut server = with_views(100);
    let jobs = server.connect().rows(JOBS);
    for point in ["checkpoint-written", "checkpoint-synced"] {
        let mut session = patient(&server);
        session.run("UPDATE t SET n = n + id");
        server.arm(&format!("crash {point}"));
        eventually("the server crashes", || session.try_rows("UPDATE t SET n = n + 1").err());
        assert!(server.disarm(), "{point}");
        server.restart(&[]);
        assert_eq!(check(&server, 100).rows(JOBS), jobs, "{point}");
    }
}

#[test]
fn an_upgrade_from_one_store_to_two_survives_crashes() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1/killed");
    let recorded = fs::read_to_string(fixture.with_extension("jobs")).unwrap();
    let [mut calm, mut crashed] = [(); 2].map(|()| Server::on_copy_of(&fixture));
    for point in ["upgrade-cloned", "upgrade-divided", "upgrade-divided", "upgrade-cloned"] {
        crashed.arm(&format!("crash {point}"));
        assert!(!crashed.try_restart(&[]) && crashed.disarm(), "{point}");
    }
    let mut sessions = [&mut calm, &mut crashed].map(|server| {
        server.restart(&[]);
        patient(server)
    });
    for session in &mut sessions {
        assert_eq!(session.rows(JOBS), recorded.lines().collect::<Vec<_>>());
        session.run("ALTER MATERIALIZED VIEW unfinished SET backfill_rate_limit TO DEFAULT; WAIT");
    }
    let checks = fs::read_to_string(fixture.with_file_name("check.sql")).unwrap();
    for line in checks.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
        if let Some((sql, state)) = line.split_once(" -- ") {
            sessions.iter_mut().for_each(|it| assert_eq!(it.sqlstate(sql), state, "{sql}"));
        } else {
            let [expected, found] = sessions.each_mut().map(|session| session.sorted(line));
            assert_eq!(found, expected, "{line}");
        }
    }
}
