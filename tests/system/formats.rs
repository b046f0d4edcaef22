//! Data folders that earlier releases wrote. Each has the script that wrote it, and what to check.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Server, Session, outdate};

const RESUME: &str = "ALTER MATERIALIZED VIEW unfinished SET backfill_rate_limit TO DEFAULT; WAIT";
const BUILT_IN: &str = "SELECT attrelid::int, relname::text, attnum, attname::text
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid";
/// What `scripts/write-format.sh` records beside a fixture. A rebuild changes `started_at`.
const JOBS: &str = "SELECT id, name, state, extract(epoch FROM started_at), rows_done, rows_total
    FROM freshet_catalog.jobs ORDER BY id";
const FINISHED_VIEWS: [&str; 6] = ["spend", "regions", "best", "past", "broken", "daily"];
/// The fixture that has this release's `FORMAT_VERSION` and `JOB_LAYOUT`.
const CURRENT: &str = "2/data";

fn fixture(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name);
    assert!(path.exists(), "{} is missing: see scripts/write-format.sh", path.display());
    path
}

/// Serves a copy of the fixture, whose jobs must all be as its script left them. The second start
/// follows a kill -9, so it finds only what the first one has stored.
fn opened_with_no_job_rebuilt(name: &str) -> Server {
    let mut server = Server::on_copy_of(&fixture(name));
    let recorded = fs::read_to_string(fixture(&format!("{name}.jobs"))).unwrap();
    for _ in 0..2 {
        server.restart(&[]);
        let mut session = server.connect();
        assert_eq!(session.rows(JOBS), recorded.lines().collect::<Vec<_>>());
        assert_eq!(session.jobs().len(), 2, "only `unfinished` and `waiting` are unfinished");
        for view in FINISHED_VIEWS {
            let plan = session.rows(&format!("EXPLAIN SELECT * FROM {view}")).concat();
            assert!(plan.contains(&format!("Scan {view}")), "{plan}");
        }
        let plan = session.rows("EXPLAIN SELECT who FROM spend WHERE total = 2500").concat();
        assert!(plan.contains("spend_total"), "{plan}");
    }
    server
}

/// The text of the folder's `FRESHET` file, and the layouts of its jobs.
fn format_and_layouts(mut server: Server) -> (String, BTreeSet<u64>) {
    let mut layouts = BTreeSet::new();
    server.edit_catalog(|entry| layouts.extend(entry["Job"]["layout"].as_u64()));
    (fs::read_to_string(server.data_dir().join("FRESHET")).unwrap(), layouts)
}

fn check(mut old: Server) {
    old.restart(&[]);
    let new = Server::start();
    new.run_script(&fixture("1/write.sql"));
    let mut sessions = [old.connect(), new.connect()];
    for session in &mut sessions {
        assert_eq!(session.sqlstate("SELECT * FROM unfinished"), "55000");
        session.run(RESUME);
    }
    let checks = fs::read_to_string(fixture("1/check.sql")).unwrap();
    for line in checks.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
        if let Some((sql, state)) = line.split_once(" -- ") {
            sessions.iter_mut().for_each(|it| assert_eq!(it.sqlstate(sql), state, "{sql}"));
        } else {
            let [old, new] = sessions.each_mut().map(|session| session.sorted(line));
            assert_eq!(old, new, "{line}");
            assert!(!old.is_empty() || !line.starts_with("SELECT"), "{line}");
        }
    }
    let moved = sessions[0].rows(&format!("SELECT * FROM built_in EXCEPT {BUILT_IN}"));
    assert!(moved.is_empty(), "stored views may have pinned these: {moved:?}");

    let mut ada = old.connect_as("ada:lovelace");
    assert_eq!(ada.value("SELECT count(*) FROM orders"), "541");
    assert_eq!(ada.sqlstate("SELECT * FROM customers"), "42501");
    assert!(Session::connect(&old.url_for("ada:byron")).is_err());
    assert_eq!(old.faults(), "");
}

/// Its jobs have layout 1, so they are rebuilt.
#[test]
fn the_first_format_holds_what_its_script_wrote() {
    check(Server::on_copy_of(&fixture("1/data")));
}

#[test]
fn the_first_format_does_so_with_every_job_outdated() {
    let mut server = Server::on_copy_of(&fixture("1/data"));
    server.edit_catalog(outdate);
    check(server);
}

/// All of its data is in the WAL. If this fails on a fragment or on a view's rows, raise
/// `JOB_LAYOUT`.
#[test]
fn the_first_format_is_upgraded_after_a_kill_with_no_job_rebuilt() {
    check(opened_with_no_job_rebuilt("1/killed"));
}

/// If this fails on a fragment or on a view's rows, raise `JOB_LAYOUT`.
#[test]
fn the_current_format_opens_with_no_job_rebuilt() {
    check(opened_with_no_job_rebuilt(CURRENT));
}

#[test]
fn the_current_format_holds_the_same_with_every_job_outdated() {
    let mut server = Server::on_copy_of(&fixture(CURRENT));
    server.edit_catalog(outdate);
    check(server);
}

/// An outdated fixture is rebuilt, so it cannot show that the stored state of jobs is still read.
#[test]
fn a_fixture_has_the_current_format_and_layout() {
    let new = Server::start();
    let mut session = new.connect();
    session.run("CREATE TABLE t (n int)");
    session.run("CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t");
    drop(session);
    let (format, layouts) = format_and_layouts(new);
    assert_eq!(layouts.len(), 1);
    assert_eq!(
        format_and_layouts(Server::on_copy_of(&fixture(CURRENT))),
        (format, layouts),
        "write a new fixture with scripts/write-format.sh, and name it in `CURRENT`"
    );
}

#[test]
fn a_newer_format_is_refused_with_no_byte_changed() {
    let mut server = Server::on_copy_of(&fixture("1/data"));
    let folder = server.data_dir();
    fs::write(folder.join("FRESHET"), "format 999\n").unwrap();
    let contents = || {
        let paths = folder.read_dir().unwrap().map(|file| file.unwrap().path());
        let mut files: Vec<_> = paths.map(|path| (fs::read(&path).unwrap(), path)).collect();
        files.sort();
        files
    };
    let before = contents();
    assert!(!server.try_restart(&[]));
    assert!(server.log().contains("has format 999"), "{}", server.log());
    assert!(before == contents());
}

#[test]
fn a_correction_rebuilds_only_the_views_that_it_may_concern_and_only_once() {
    let mut server = Server::start();
    server.connect().run(
        "CREATE TABLE t (k int, at timestamptz); INSERT INTO t VALUES (1, '2012-06-01 12:00+00');
         CREATE VIEW moscow AS SELECT at AT TIME ZONE 'MSK' AS local FROM t;
         CREATE MATERIALIZED VIEW dated AS SELECT local FROM moscow;
         CREATE MATERIALIZED VIEW above AS SELECT max(local) FROM dated;
         CREATE MATERIALIZED VIEW firsts AS SELECT DISTINCT ON (k) k, generate_series(1, 2) FROM t;
         CREATE MATERIALIZED VIEW spared AS SELECT DISTINCT k FROM t",
    );
    let builds = |server: &Server| {
        let mut session = server.connect();
        session.run("WAIT");
        session.rows("SELECT name, started_at FROM freshet_catalog.jobs ORDER BY id")
    };
    let before = builds(&server);
    server.edit_catalog(|entry| {
        entry.get_mut("Job").and_then(|job| job.as_object_mut()?.remove("corrections"));
    });
    server.restart(&[]);
    let after = builds(&server);
    let is_kept: Vec<_> = before.iter().map(|build| after.contains(build)).collect();
    assert_eq!(is_kept, [false, false, false, true]);
    assert_eq!(server.connect().value("SELECT max::text FROM above"), "2012-06-01 16:00:00");
    server.restart(&[]);
    assert_eq!(builds(&server), after);
}
