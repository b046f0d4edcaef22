//! Passwords, TLS, and where the server is willing to listen.

use std::fs;
use std::process::Command;

use crate::harness::{Server, Session, certificate, openssl};

/// The SQLSTATE with which a login fails. `credentials` is `user` or `user:password`.
fn refusal(server: &Server, credentials: &str) -> String {
    let error = Session::connect(&server.url_for(credentials)).err().expect("a refusal");
    error.code().map_or("no password to give", |state| state.code()).to_owned()
}

/// What psql prints: its result, or else its complaint.
fn psql(url: &str, sql: &str) -> Result<String, String> {
    let mut command = Command::new("psql");
    command.args(["--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "-c", sql, url]);
    let output = command.output().expect("psql should be installed");
    let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn once_root_has_a_password_every_login_needs_one() {
    let server = Server::start();
    let mut root = server.connect();
    root.run("CREATE USER ann PASSWORD 'tulip'; CREATE USER bob; CREATE ROLE team PASSWORD 'x'");
    assert_eq!(server.connect_as("bob").value("SELECT current_user"), "bob");
    assert_eq!(refusal(&server, "ann:rose"), "28P01");
    assert_eq!(refusal(&server, "nobody"), "28000");

    root.run("ALTER USER root PASSWORD 'daisy'");
    assert_eq!(server.connect_as("ann:tulip").value("SELECT current_user"), "ann");
    assert_eq!(psql(&server.url_for("root:daisy"), "SELECT current_user").unwrap(), "root");
    assert_eq!(refusal(&server, "root"), "no password to give");
    // A stranger cannot tell which roles there are.
    for credentials in ["root:tulip", "bob:daisy", "nobody:daisy"] {
        assert_eq!(refusal(&server, credentials), "28P01", "{credentials}");
    }
    assert_eq!(refusal(&server, "team:x"), "28000");
    assert_eq!(root.sqlstate("ALTER USER root PASSWORD NULL"), "0A000");
}

#[test]
fn a_login_obeys_its_roles_limits_and_settings() {
    let server = Server::start();
    let mut root = server.connect();
    root.run("CREATE USER ann PASSWORD 'tulip' CONNECTION LIMIT 1");
    root.run("ALTER USER ann SET statement_timeout = '7s'");
    let mut ann = server.connect_as("ann:tulip");
    assert_eq!(ann.value("SHOW statement_timeout"), "7s");
    assert_eq!(refusal(&server, "ann:tulip"), "53300");

    ann.run("ALTER USER ann PASSWORD 'rose'");
    root.run("ALTER USER ann CONNECTION LIMIT -1; REVOKE CONNECT ON DATABASE dev FROM PUBLIC");
    assert_eq!(refusal(&server, "ann:rose"), "42501");
    root.run("ALTER USER ann VALID UNTIL '2001-01-01'");
    assert_eq!(refusal(&server, "ann:rose"), "28P01");
}

#[test]
fn a_verifier_made_by_the_client_is_taken_as_it_is() {
    let server = Server::start();
    let verifier = postgres_protocol::password::scram_sha_256("gänse".as_bytes());
    let mut root = server.connect();
    root.run(&format!("CREATE USER ann PASSWORD '{verifier}'"));
    assert_eq!(root.value("SELECT passwd FROM pg_shadow WHERE usename = 'ann'"), verifier);
    server.connect_as("ann:g%C3%A4nse");
}

#[test]
fn roles_and_grants_survive_a_crash_and_no_password_is_kept() {
    let mut server = Server::start();
    server.variables = vec![("FRESHET_ROOT_PASSWORD", "marigold"), ("FRESHET_LOG", "trace")];
    server.restart(&[]);
    let mut root = server.connect_as("root:marigold");
    root.run("CREATE TABLE t (id int); CREATE ROLE team; GRANT SELECT ON t TO team");
    root.run("ALTER USER root PASSWORD 'snowdrop'");
    assert_eq!(root.sqlstate("CREATE USER ann PASSWORD foxglove"), "42601");
    root.run("CREATE USER ann PASSWORD 'foxglove' IN ROLE team");
    let others = "SELECT query FROM pg_stat_activity WHERE pid <> pg_backend_pid()";
    let shown = server.connect_as("root:snowdrop").value(others);
    assert_eq!(shown, "CREATE USER ann PASSWORD ********");

    let files =
        fs::read_dir(server.data_dir()).unwrap().flat_map(|it| fs::read(it.unwrap().path()));
    let stored: String = files.map(|it| String::from_utf8_lossy(&it).into_owned()).collect();
    assert!(stored.contains("\"ann\""), "the write-ahead log should hold the catalog as text");

    // The variable sets only the first password.
    server.restart(&[]);
    assert_eq!(refusal(&server, "root:marigold"), "28P01");
    let mut ann = server.connect_as("ann:foxglove");
    assert_eq!(ann.value("SELECT count(*) FROM t"), "0");
    assert_eq!(ann.sqlstate("INSERT INTO t VALUES (1)"), "42501");
    for password in ["marigold", "snowdrop", "foxglove"] {
        assert!(!stored.contains(password) && !server.log().contains(password), "{password}");
    }
}

#[test]
fn psql_verifies_the_certificate_and_binds_its_login_to_it() {
    let folder = tempfile::tempdir().unwrap();
    let [cert, key] = certificate(folder.path());
    let mut server = Server::start();
    let url = |server: &Server, credentials| {
        let checks = "sslmode=verify-full&channel_binding=require";
        format!("{}?{checks}&sslrootcert={cert}", server.url_for(credentials))
    };
    server.connect().run("ALTER USER root PASSWORD 'daisy'");
    let complaint = psql(&url(&server, "root:daisy"), "SELECT 1").unwrap_err();
    assert!(complaint.contains("server does not support SSL"), "{complaint}");

    server.restart(&["--tls-cert", &cert, "--tls-key", &key]);
    let secure = url(&server, "root:daisy");
    // Both ways, a message is larger than a record of TLS.
    let long = "x".repeat(100_000);
    assert_eq!(psql(&secure, &format!("SELECT repeat('{long}', 9)")).unwrap(), long.repeat(9));
    let complaint = psql(&url(&server, "root:rose"), "SELECT 1").unwrap_err();
    assert!(complaint.contains("password authentication failed"), "{complaint}");
    assert_eq!(server.connect_as("root:daisy").value("SELECT 1"), "1");
}

#[test]
fn psql_binds_its_login_to_a_certificate_of_any_version_and_signature() {
    let folder = tempfile::tempdir().unwrap();
    let [cert, key] = certificate(folder.path());
    openssl(folder.path(), "req -new -key key.pem -subj /CN=freshet -out request.pem");
    let mut server = Server::start();
    server.connect().run("ALTER USER root PASSWORD 'daisy'");
    let pss =
        ["sha256", "sha384", "sha512"].map(|it| format!("-{it} -sigopt rsa_padding_mode:pss"));
    for signature in pss.iter().map(String::as_str).chain(["-sha224"]) {
        // Without extensions, OpenSSL before 3.2 makes a certificate of version 1.
        let signing =
            format!("x509 -req -in request.pem -signkey key.pem -out cert.pem {signature}");
        openssl(folder.path(), &signing);
        server.restart(&["--tls-cert", &cert, "--tls-key", &key]);
        let url = format!("{}?channel_binding=require", server.url_for("root:daisy"));
        let version = psql(&url, "SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
        assert_eq!(version.unwrap(), "TLSv1.3", "{signature}");
    }
}

#[test]
fn psql_logs_in_with_any_password_that_was_set() {
    let server = Server::start();
    let mut root = server.connect();
    root.run("CREATE USER ann");
    let passwords =
        ["x⅐y", "x½y", "a\u{a0}b", "a\u{ad}b", "\u{ad}", "e\u{340}", "ﬁ\u{7}", "א½", "א½ב", "ﬁ🙂"];
    for password in passwords {
        root.run(&format!("ALTER USER ann PASSWORD '{password}'"));
        let escaped: String =
            password.bytes().flat_map(|it| ["%".into(), hex::encode([it])]).collect();
        let url = server.url_for(&format!("ann:{escaped}"));
        assert_eq!(psql(&url, "SELECT current_user").as_deref(), Ok("ann"), "{password:?}");
    }
}

#[test]
fn a_key_that_is_not_the_certificates_is_refused() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let ([cert, _], [_, key]) = (certificate(folders[0].path()), certificate(folders[1].path()));
    let mut server = Server::start();
    assert!(!server.try_restart(&["--tls-cert", &cert, "--tls-key", &key]));
    server.kill();
    assert!(server.log().contains(&format!("cannot use {key} for TLS")), "{}", server.log());
}
