//! What the person who runs the server sees: the HTTP side, EXPLAIN ANALYZE of a view, and the log.
//! `tests/page/` tries the page in a browser.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::harness::{Server, Session, certificate, eventually, filled_table, hold_at, start_view};

const FLAGS: [&str; 4] = ["--workers", "2", "--http", "127.0.0.1:0"];

/// The status code and the body.
fn ask(server: &Server, request: &str, headers: &str) -> (u16, String) {
    let mut socket = TcpStream::connect(server.monitor_url().split('/').nth(2).unwrap()).unwrap();
    // One write sends it all, because the server closes the connection at the first bad line.
    let text = format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n");
    socket.write_all(text.as_bytes()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
}

fn get(server: &Server, path: &str) -> (u16, String) {
    ask(server, &format!("GET {path}"), "Host: localhost")
}

fn metric(server: &Server, series: &str) -> Option<f64> {
    let (_, text) = get(server, "/metrics");
    let sample = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
    text.lines().find_map(|line| sample(line.strip_prefix("freshet_")?))
}

#[test]
fn metrics_follow_commits_views_and_jobs() {
    let server = Server::start_with(&FLAGS);
    let mut session = filled_table(&server, 1000);
    session.run(
        "CREATE MATERIALIZED VIEW \"a\"\"\\\nb\" AS SELECT k, sum(9 / (n + 1)) FROM t GROUP BY k",
    );
    let of_view = |name: &str| {
        let labels = r#"kind="materialized view",name="a\"\\\nb",schema="public""#;
        metric(&server, &format!("relation_{name}{{{labels}}}"))
    };
    let commits = metric(&server, "commits_total").unwrap();
    session.run("INSERT INTO t VALUES (0, 10, 1), (-1, 11, 1)");
    assert_eq!(metric(&server, "commits_total"), Some(commits + 1.0));
    assert_eq!(metric(&server, "commit_duration_seconds_count"), Some(commits + 1.0));
    assert_eq!(metric(&server, "connections"), Some(1.0));
    let table = r#"relation_changes_total{kind="table",name="t",schema="public"}"#;
    assert_eq!(metric(&server, table), Some(1002.0));
    assert_eq!([of_view("rows"), of_view("changes_total")], [Some(12.0), Some(2.0)]);
    eventually("the view has a size", || of_view("state_bytes").filter(|bytes| *bytes > 0.0));
    for name in ["resident_bytes", "block_cache_capacity_bytes", "memtable_bytes", "disk_bytes"] {
        assert!(metric(&server, name).unwrap() > 0.0, "{name}");
    }
    assert_eq!(of_view("has_error"), Some(0.0));
    session.run("UPDATE t SET n = -1 WHERE id = 0");
    assert_eq!(of_view("has_error"), Some(1.0));

    start_view(&mut session, "slow", 200, "SELECT * FROM t");
    let job = hold_at(&mut session, "slow", 1);
    let of_job =
        |name: &str| metric(&server, &format!("job_{name}{{id=\"{}\",name=\"slow\"}}", job.id));
    assert_eq!(of_job("rows_done"), Some(job.done as f64));
    assert_eq!(of_job("rows_remaining"), Some((job.total - job.done) as f64));
    session.run("DROP TABLE t CASCADE");
    assert_eq!([of_job("rows_done"), of_view("rows")], [None, None]);
}

#[test]
fn relations_whose_labels_run_together_keep_their_own_series_and_sizes() {
    let mut server = Server::start_with(&FLAGS);
    server.connect().run(
        "CREATE SCHEMA shop; CREATE TABLE shop.sales AS SELECT 1 AS n;
         CREATE SCHEMA shops; CREATE TABLE shops.ales AS VALUES (1), (2)",
    );
    server.restart(&FLAGS);
    for (schema, name, rows) in [("shop", "sales", 1.0), ("shops", "ales", 2.0)] {
        let labels = format!(r#"{{kind="table",name="{name}",schema="{schema}"}}"#);
        assert_eq!(metric(&server, &format!("relation_rows{labels}")), Some(rows));
        assert!(metric(&server, &format!("relation_bytes{labels}")).unwrap() > 0.0);
    }
}

#[test]
fn only_relations_outside_dev_are_labelled_with_their_database() {
    let server = Server::start_with(&FLAGS);
    server.connect().run("CREATE TABLE t AS SELECT 1 AS n");
    let mut other = Session::connect(&server.url().replace("/dev", "/postgres")).unwrap();
    other.run("CREATE TABLE t AS VALUES (1), (2)");
    for (database, rows) in [("", 1.0), (r#"database="postgres","#, 2.0)] {
        let series = format!(r#"relation_rows{{{database}kind="table",name="t",schema="public"}}"#);
        assert_eq!(metric(&server, &series), Some(rows));
    }
}

#[test]
fn odd_requests_are_refused() {
    let server = Server::start_with(&FLAGS);
    assert_eq!(get(&server, "/healthz"), (200, "ok\n".into()));
    assert_eq!(get(&server, "/other").0, 404);
    assert_eq!(ask(&server, "POST /", "Host: localhost").0, 405);
    assert_eq!(ask(&server, "GET /metrics", "Host: site.example").0, 403);
    assert_eq!(ask(&server, "GET /metrics", "Host: [::1]:80").0, 200);
    assert_eq!(ask(&server, "no request at all", "Host: localhost").0, 400);
    for id in ["1259", "99999", "99999999999", "x"] {
        let (_, json) = get(&server, &format!("/status.json?id={id}"));
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["detail"], Value::Null);
    }
}

#[test]
fn once_root_has_a_password_only_the_health_check_is_open() {
    let server = Server::start_with(&FLAGS);
    server.connect().run(
        "ALTER USER root PASSWORD 'daisy'; CREATE USER ann PASSWORD 'tulip';
         CREATE USER scraper PASSWORD 'a:b' IN ROLE pg_read_all_stats;
         CREATE USER expired PASSWORD 'x' VALID UNTIL '2001-01-01' SUPERUSER;
         CREATE ROLE nologin PASSWORD 'x' SUPERUSER; CREATE USER without SUPERUSER",
    );
    assert_eq!(get(&server, "/healthz").0, 200);
    for path in ["/", "/metrics", "/status.json"] {
        let status = |login: &str| {
            let header = format!("Authorization: Basic {}", STANDARD.encode(login));
            ask(&server, &format!("GET {path}"), &header).0
        };
        assert_eq!(get(&server, path).0, 401);
        assert_eq!([status("root:daisy"), status("scraper:a:b")], [200, 200]);
        for login in ["root:x", "root", "ann:tulip", "expired:x", "nologin:x", "without:", "x:x"] {
            assert_eq!(status(login), 401, "{login}");
        }
    }
}

#[test]
fn with_a_certificate_it_speaks_https() {
    let folder = tempfile::tempdir().unwrap();
    let [cert, key] = certificate(folder.path());
    let server =
        Server::start_with(&[&FLAGS[..], &["--tls-cert", &cert, "--tls-key", &key]].concat());
    let url = format!("{}healthz", server.monitor_url());
    assert!(url.starts_with("https://127.0.0.1:"), "{url}");
    let options = ["--silent", "--noproxy", "127.0.0.1", "--cacert", &cert, &url];
    let output = Command::new("curl").args(options).output().expect("curl should be installed");
    assert_eq!(output.stdout, b"ok\n");
}

#[test]
fn explain_analyze_counts_each_operators_rows_since_the_backfill() {
    let server = Server::start();
    let mut session = filled_table(&server, 1000);
    session.run("CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM t WHERE n >= 0 GROUP BY k");
    let plain = session.rows("EXPLAIN MATERIALIZED VIEW v").join("\n");
    assert!(plain.contains("Aggregate by") && !plain.contains("rows"), "{plain}");

    // The first is computed on the commit loop's thread, and the second by the workers.
    session.run("INSERT INTO t VALUES (0, 1, 1), (-1, 1, 1), (-2, 1, -1)");
    session.run("INSERT INTO t SELECT i, 50 + i % 2, 1 FROM generate_series(2001, 3000) i");
    let lines = session.rows("EXPLAIN ANALYZE MATERIALIZED VIEW v");
    let has = |start: &str, end: &str| {
        let found = lines.iter().any(|line| line.trim().starts_with(start) && line.ends_with(end));
        assert!(found, "{start}…{end} is not in\n{}", lines.join("\n"));
    };
    has("Scan t", "(rows out=1003)");
    has("", "(rows out=1002)");
    has("Aggregate", "(rows in=1002 out=4)");
    has("State:", " bytes)");
    has("Stored: 12 rows", "");
    assert!(!lines.concat().contains("time=0.000"));

    session.run("CREATE INDEX i ON t (n)");
    assert!(session.rows("EXPLAIN (ANALYZE) INDEX i").concat().contains("Stored: 2003 rows"));
    assert_eq!(session.sqlstate("EXPLAIN MATERIALIZED VIEW t"), "42809");
    assert_eq!(session.sqlstate("EXPLAIN INDEX t_pkey"), "55000");
}

#[test]
fn a_size_counts_both_the_files_and_what_is_still_in_memory() {
    let mut server = Server::start();
    filled_table(&server, 1000);
    // Recovery moves the log into a file.
    server.restart(&[]);
    let mut session = server.connect();
    let size = "SELECT pg_relation_size('t')";
    let before: u64 = session.value(size).parse().unwrap();
    session.run("INSERT INTO t SELECT i, 1, 1 FROM generate_series(1001, 2000) i");
    assert!(before > 0 && session.value(size).parse::<u64>().unwrap() > before + 10_000);
}

#[test]
fn a_json_log_has_nothing_but_json_even_after_a_panic_or_a_refusal() {
    let mut server = Server::start_with(&["--log-format", "json"]);
    let mut session = filled_table(&server, 10);
    session.run("CREATE MATERIALIZED VIEW v AS SELECT * FROM t");
    assert_eq!(server.faults(), "");
    server.arm("panic fragment-runs");
    session.run("DELETE FROM t");
    session.run("FLUSH; WAIT");
    assert!(!server.try_restart(&["--log-format", "json", "--http", "no port"]));

    let log = server.log();
    let message = |line| serde_json::from_str::<Value>(line).expect(line)["message"].to_string();
    let messages: String = log.lines().map(message).collect();
    for expected in ["panicked", "the job has failed", "cannot listen on no port"] {
        assert!(messages.contains(expected), "{log}");
    }
}
