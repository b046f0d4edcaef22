//! The defaults that ALTER SYSTEM gives to the settings of sessions.

use crate::harness::{Server, Session};

const TIMEOUT: &str =
    "SELECT setting, source, reset_val FROM pg_settings WHERE name = 'lock_timeout'";

#[test]
fn a_default_lasts_and_yields_to_the_role_the_client_and_set() {
    let mut server = Server::start();
    let mut root = server.connect();
    root.run("CREATE USER ann; ALTER USER ann SET lock_timeout = '2s'");
    root.run("ALTER SYSTEM SET lock_timeout = '1s'");
    root.run("ALTER SYSTEM SET search_path = \"A b\", public");
    server.restart(&[]);
    let mut root = server.connect();
    assert_eq!(root.value(TIMEOUT), "1000|configuration file|1000");
    assert_eq!(root.value("SHOW search_path"), "\"A b\", public");
    assert_eq!(server.connect_as("ann").value(TIMEOUT), "2000|user|2000");
    let url = format!("{}?options=-clock_timeout%3D3s", server.url_for("ann"));
    let mut ann = Session::connect(&url).unwrap();
    assert_eq!(ann.value(&format!("SET lock_timeout = 4; {TIMEOUT}")), "4|session|3000");
    assert_eq!(ann.value(&format!("RESET lock_timeout; {TIMEOUT}")), "3000|client|3000");

    root.run("CREATE DATABASE other");
    root.run("ALTER DATABASE other SET lock_timeout = 5");
    let in_other = |user| {
        Session::connect(&server.url_for(user).replace("/dev", "/other")).unwrap().value(TIMEOUT)
    };
    assert_eq!([in_other("root"), in_other("ann")], ["5|database|5", "2000|user|2000"]);
    root.run("ALTER USER ann IN DATABASE other SET lock_timeout = 6");
    assert_eq!(in_other("ann"), "6|database user|6");

    root.run("ALTER SYSTEM SET max_log_size = '1GB'");
    assert_eq!(root.rows("SELECT name FROM pg_file_settings"), ["lock_timeout", "search_path"]);
    root.run("ALTER SYSTEM RESET ALL");
    assert_eq!(root.value("SHOW max_log_size"), "8GB");
    assert_eq!(server.connect().value(TIMEOUT), "0|default|0");
}

#[test]
fn a_reload_reaches_open_sessions_between_their_transactions() {
    let server = Server::start();
    let [mut root, mut busy, mut own] = [(); 3].map(|()| server.connect());
    busy.run("BEGIN");
    own.run("SET lock_timeout = 5");
    root.run("ALTER SYSTEM SET lock_timeout = '1s'");
    assert_eq!(root.value(TIMEOUT), "0|default|0");
    assert_eq!(root.value("SELECT pg_reload_conf()"), "t");
    assert_eq!(root.value(TIMEOUT), "1000|configuration file|1000");
    assert_eq!(own.value(TIMEOUT), "5|session|1000");
    assert_eq!(busy.value(TIMEOUT), "0|default|0");
    assert_eq!(busy.value(&format!("ROLLBACK; {TIMEOUT}")), "1000|configuration file|1000");
    root.run("ALTER SYSTEM SET lock_timeout TO DEFAULT");
    root.run("SELECT pg_reload_conf()");
    assert_eq!(root.value(TIMEOUT), "0|default|0");
}

#[test]
fn mistakes_are_refused_and_only_a_superuser_steers_the_log() {
    let server = Server::start();
    let mut root = server.connect();
    for (change, state) in [
        ("SET lock_timeout = 'soon'", "22023"),
        ("SET lock_timeout = 1, 2", "22023"),
        ("SET server_version = '1'", "55P02"),
        ("SET role = root", "55P02"),
        ("SET app.tenant = 1", "42704"),
        ("RESET nonesuch", "42704"),
    ] {
        assert_eq!(root.sqlstate(&format!("ALTER SYSTEM {change}")), state, "{change}");
    }
    root.run("CREATE USER ann; ALTER USER ann SET log_statement = 'all'");
    let mut ann = server.connect_as("ann");
    for sql in [
        "SET log_statement = none",
        "SELECT set_config('log_min_duration_statement', '0', true)",
        "ALTER USER ann RESET log_statement",
        "SELECT pg_reload_conf()",
    ] {
        assert_eq!(ann.sqlstate(sql), "42501", "{sql}");
    }
    ann.run("ALTER USER ann RESET ALL");
    assert_eq!(server.connect_as("ann").value("SHOW log_statement"), "all");
    let url = format!("{}?options=-clog_statement%3Dnone", server.url_for("ann"));
    assert_eq!(Session::connect(&url).err().unwrap().code().unwrap().code(), "42501");
}
