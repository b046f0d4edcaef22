//! Data folders that earlier releases wrote. Each has the script that wrote it, and what to check.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Server, Session, outdate};

const RESUME: &str = "ALTER MATERIALIZED VIEW unfinished SET backfill_rate_limit TO DEFAULT; WAIT";
const BUILT_IN: &str = "SELECT attrelid::int, relname::text, attnum, attname::text
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid";

fn first_format() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1")
}

fn check(mut old: Server) {
    old.restart(&[]);
    let new = Server::start();
    new.run_script(&first_format().join("write.sql"));
    let mut sessions = [old.connect(), new.connect()];
    for session in &mut sessions {
        assert_eq!(session.sqlstate("SELECT * FROM unfinished"), "55000");
        session.run(RESUME);
    }
    let checks = fs::read_to_string(first_format().join("check.sql")).unwrap();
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
    assert_eq!(old.log(), "");
}

/// If this fails on a fragment or on a view's rows, raise `JOB_LAYOUT`.
#[test]
fn the_first_format_holds_what_its_script_wrote() {
    check(Server::on_copy_of(&first_format().join("data")));
}

#[test]
fn the_first_format_does_so_with_every_job_outdated() {
    let mut server = Server::on_copy_of(&first_format().join("data"));
    server.edit_catalog(outdate);
    check(server);
}

#[test]
fn a_newer_format_is_refused_with_no_byte_changed() {
    let mut server = Server::on_copy_of(&first_format().join("data"));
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
