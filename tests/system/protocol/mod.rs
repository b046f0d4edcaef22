//! Conversations with the server, message by message, against replies recorded from PostgreSQL.
//!
//! A script in `e2e_test/protocol` is a series of exchanges with a blank line between them. Each
//! lists the messages to send, and then the replies, marked with `<`. `make record-protocol` asks
//! PostgreSQL and writes the replies in.

mod link;
mod replies;
mod requests;

use std::fs;
use std::time::Duration;

use crate::harness::{PATIENCE, Server, Session};
use link::{Link, Target};

/// When it is not known how many replies will come, so much silence ends them.
const SILENCE: Duration = Duration::from_millis(400);

#[test]
fn simple_queries() {
    run("simple");
}

#[test]
fn statements_and_parameters() {
    run("statements");
}

#[test]
fn pipelines_and_sync() {
    run("pipelines");
}

#[test]
fn portals_and_cursors() {
    run("portals");
}

#[test]
fn copy_in_and_out() {
    run("copy");
}

#[test]
fn client_encodings() {
    run("encodings");
}

#[test]
fn cancel_requests() {
    run("cancel");
}

#[test]
fn start_up_and_reset() {
    run("sessions");
}

fn run(name: &str) {
    let path = format!("{}/e2e_test/protocol/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    let script = fs::read_to_string(&path).unwrap();
    match std::env::var("RECORD_FROM") {
        Ok(url) => fs::write(path, record(&script, &url, &format!("protocol_{name}"))).unwrap(),
        Err(_) => replay(&script),
    }
}

/// The lines of each exchange: its requests with their comments, and its replies.
fn exchanges(script: &str) -> impl Iterator<Item = (Vec<&str>, Vec<&str>)> {
    script.split("\n\n").map(|exchange| {
        let requests = exchange.lines().filter(|line| !line.starts_with("< "));
        (requests.collect(), exchange.lines().filter_map(|line| line.strip_prefix("< ")).collect())
    })
}

fn transcript(requests: &[&str], replies: &[impl AsRef<str>]) -> String {
    let replies = replies.iter().map(|reply| format!("< {}\n", reply.as_ref()));
    requests.iter().map(|request| format!("{request}\n")).chain(replies).collect()
}

fn record(script: &str, url: &str, database: &str) -> String {
    let mut administrator = Session::connect(url).unwrap();
    administrator.run(&format!("DROP DATABASE IF EXISTS {database}"));
    administrator.run(&format!("CREATE DATABASE {database}"));
    let mut link = Link::open(Target { database: database.into(), ..Target::of(url) });
    let recorded = exchanges(script).map(|(requests, _)| {
        link.send(&requests);
        transcript(&requests, &std::iter::from_fn(|| link.reply(SILENCE)).collect::<Vec<_>>())
    });
    recorded.collect::<Vec<_>>().join("\n")
}

fn replay(script: &str) {
    let server = Server::start();
    let mut link = Link::open(Target::of(&server.url()));
    let mut differences = String::new();
    for (requests, expected) in exchanges(script) {
        link.send(&requests);
        let mut replies = Vec::new();
        // A reply too many is found by the next exchange.
        while replies != expected {
            let agrees = expected.get(..replies.len()).is_some_and(|start| replies == start);
            let Some(reply) = link.reply(if agrees { PATIENCE / 6 } else { SILENCE }) else {
                let (wanted, got) = (transcript(&requests, &expected), transcript(&[], &replies));
                differences += &format!("\n{wanted}but Freshet replies\n{got}");
                break;
            };
            replies.push(reply);
        }
    }
    assert!(differences.is_empty(), "{differences}");
    assert_eq!(link.reply(SILENCE), None, "after the last exchange");
}
