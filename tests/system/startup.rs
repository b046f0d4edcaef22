//! Starting and stopping, and the one line that says why a server cannot start.

use std::ffi::OsStr;
use std::fs;

use crate::harness::{Server, filled_table};

/// The one line with which the server gives up.
fn refusal(data_dir: impl AsRef<OsStr>, listen: &str) -> String {
    let output =
        Server::command().args(["--listen", listen, "--data-dir"]).arg(data_dir).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    message
}

#[test]
fn a_folder_in_use_is_refused() {
    let server = Server::start();
    assert!(
        refusal(server.data_dir(), "127.0.0.1:0").contains("is in use by another Freshet server")
    );
    assert_eq!(server.connect().value("SELECT 1"), "1");
}

#[test]
fn a_port_in_use_is_refused() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let address = format!("127.0.0.1:{}", server.port());
    assert!(
        refusal(folder.path(), &address).contains(&format!("cannot listen on {address}: Address"))
    );
}

/// The address is reserved for documentation and is no machine's own, so it could not be bound even
/// if the guard failed.
#[test]
fn listening_beyond_loopback_is_refused_until_root_has_a_password() {
    let folder = tempfile::tempdir().unwrap();
    let message = refusal(folder.path(), "192.0.2.1:0");
    assert!(message.contains("while root has no password"), "{message}");
    assert!(message.contains("FRESHET_ROOT_PASSWORD"), "{message}");

    let mut server = Server::start();
    assert!(!server.try_restart(&["--http", "192.0.2.1:0"]));
    assert!(server.log().contains("while root has no password"), "{}", server.log());
}

#[test]
fn a_folder_that_cannot_be_written_is_refused() {
    // Not even root can make a folder inside a file.
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(
        refusal(file.path().join("data"), "127.0.0.1:0")
            .contains("cannot write to the data folder")
    );
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("FRESHET"), "format 999\n").unwrap();
    assert!(refusal(folder.path(), "127.0.0.1:0").contains("has format 999"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn sigterm_stops_it_cleanly_with_sessions_open() {
    let mut server = Server::start();
    let mut session = filled_table(&server, 10);
    session.run("BEGIN; DELETE FROM t");
    assert!(server.terminate());
    assert_eq!(server.faults(), "");
    server.restart(&[]);
    assert_eq!(server.connect().value("SELECT count(*) FROM t"), "10");
}
