//! Replays `e2e_test/postgres/*.sql` against the results that `make record` took from PostgreSQL.
//! Statements are split and results compared by the rules of `tests/twin/twin.py`.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use bytes::BytesMut;
use fancy_regex::Regex;
use md5::{Digest, Md5};
use postgres::fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use serde::Deserialize;

use crate::harness::{PATIENCE, Server};

type Row = Vec<Option<String>>;

const RECORD_OID: u32 = 2249;
const FIRST_USER_OID: u32 = 16_384;

/// By type OID: real and double precision.
const FLOAT_TOLERANCES: [(u32, f64); 2] = [(700, 1e-6), (701, 1e-12)];

/// What one statement gave: an error, or a command tag with columns and rows.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outcome {
    sqlstate: Option<String>,
    message: String,
    tag: Option<String>,
    columns: Vec<(String, u32)>,
    rows: Vec<Row>,
}

/// A line of a recording.
#[derive(Deserialize)]
struct Recorded {
    /// The start of the statement's MD5.
    sql: String,
    #[serde(default)]
    ordered: bool,
    #[serde(flatten)]
    outcome: Outcome,
}

/// Speaks the protocol itself, because the `postgres` crate hides a simple query's types and tag.
struct Connection {
    socket: TcpStream,
    received: BytesMut,
}

impl Connection {
    fn open(server: &Server) -> Self {
        let socket = TcpStream::connect(("127.0.0.1", server.port())).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut connection = Self { socket, received: BytesMut::new() };
        let mut startup = BytesMut::new();
        let parameters = [("user", "root"), ("database", "dev"), ("TimeZone", "UTC")];
        frontend::startup_message(parameters, &mut startup).unwrap();
        assert_eq!(connection.exchange(&startup).unwrap().sqlstate, None);
        connection
    }

    /// None if the connection is lost.
    fn run(&mut self, sql: &str) -> Option<Outcome> {
        let mut query = BytesMut::new();
        frontend::query(sql, &mut query).unwrap();
        self.exchange(&query)
    }

    /// Of several statements on one line, the last one's outcome counts.
    fn exchange(&mut self, request: &[u8]) -> Option<Outcome> {
        self.socket.write_all(request).ok()?;
        let (mut last, mut open) = (Outcome::default(), Outcome::default());
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        loop {
            match self.receive()? {
                Message::RowDescription(body) => {
                    let columns =
                        body.fields().map(|f| Ok((f.name().to_owned(), comparable(f.type_oid()))));
                    open.columns = columns.collect().unwrap();
                }
                Message::DataRow(body) => {
                    let cells = body.ranges().map(|at| Ok(at.map(|at| text(&body.buffer()[at]))));
                    open.rows.push(cells.collect().unwrap());
                }
                Message::CommandComplete(body) => {
                    open.tag = Some(body.tag().unwrap().to_owned());
                    last = std::mem::take(&mut open);
                }
                Message::ErrorResponse(body) => {
                    let field = |code| {
                        let found = body.fields().find(|field| Ok(field.type_() == code)).unwrap();
                        found.map(|field| text(field.value_bytes()))
                    };
                    let (sqlstate, message) = (field(b'C'), field(b'M').unwrap_or_default());
                    last = Outcome { sqlstate, message, ..Outcome::default() };
                }
                Message::ReadyForQuery(_) => return Some(last),
                _ => {}
            }
        }
    }

    fn receive(&mut self) -> Option<Message> {
        loop {
            if let Some(message) = Message::parse(&mut self.received).unwrap() {
                return Some(message);
            }
            let mut bytes = [0; 8192];
            let length = self.socket.read(&mut bytes).ok().filter(|length| *length > 0)?;
            self.received.extend_from_slice(&bytes[..length]);
        }
    }
}

/// Each server numbers the types of users in its own way, so they all count as `record`.
fn comparable(oid: u32) -> u32 {
    if oid < FIRST_USER_OID { oid } else { RECORD_OID }
}

/// A statement ends with the line that ends in a semicolon.
fn statements(text: &str) -> Vec<String> {
    let is_code = |line: &&str| !["--", "\\"].iter().any(|m| line.trim_start().starts_with(m));
    let code = text.lines().filter(is_code).collect::<Vec<_>>().join("\n");
    let end = Regex::new(r"(?m);[ \t]*(?:--.*)?$").unwrap();
    let pieces = end.split(&code).map(|piece| piece.unwrap().trim().to_owned());
    pieces.filter(|sql| !sql.is_empty()).collect()
}

/// Floats may differ in their last digits, but equal ones must be printed alike.
fn same_cell(want: &Option<String>, got: &Option<String>, oid: u32) -> bool {
    let number = |cell: &Option<String>| cell.as_ref()?.parse::<f64>().ok();
    let tolerance = FLOAT_TOLERANCES.iter().find(|(float, _)| *float == oid);
    want == got
        || match (number(want), number(got), tolerance) {
            (Some(a), Some(b), Some((_, tolerance))) if a != b && (a - b).is_finite() => {
                (a - b).abs() <= tolerance * a.abs().max(b.abs())
            }
            _ => false,
        }
}

fn difference(mut want: Outcome, mut got: Outcome, ordered: bool) -> Option<String> {
    if want.sqlstate != got.sqlstate {
        return Some(format!("want {:?}; got {:?} {}", want.sqlstate, got.sqlstate, got.message));
    }
    if want.columns != got.columns {
        return Some(format!("want {:?}; got {:?}", want.columns, got.columns));
    }
    if want.tag.is_some() && want.tag != got.tag {
        return Some(format!("want {:?}; got {:?}", want.tag, got.tag));
    }
    if want.rows.len() != got.rows.len() {
        return Some(format!("want {} rows; got {}", want.rows.len(), got.rows.len()));
    }
    if !ordered {
        want.rows.sort();
        got.rows.sort();
    }
    let same = |a: &Row, b: &Row| {
        a.iter().zip(b).zip(&want.columns).all(|((a, b), (_, oid))| same_cell(a, b, *oid))
    };
    let (a, b) = want.rows.iter().zip(&got.rows).find(|(a, b)| !same(a, b))?;
    Some(format!("want {a:?}; got {b:?}"))
}

/// The differences in one file.
fn replay(path: &Path) -> Vec<String> {
    let statements = statements(&fs::read_to_string(path).unwrap());
    let recording = fs::read_to_string(path.with_extension("jsonl")).unwrap_or_default();
    let recording: Vec<Recorded> =
        recording.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let digests = statements.iter().map(|sql| hex::encode(&Md5::digest(sql)[..3]));
    if !digests.eq(recording.iter().map(|recorded| recorded.sql.as_str())) {
        return vec![format!("{} has changed: run `make record`", path.display())];
    }

    let server = Server::start();
    let mut connection = Connection::open(&server);
    let mut differences = Vec::new();
    for (sql, recorded) in statements.iter().zip(recording) {
        let got = connection.run(sql).unwrap_or_else(|| panic!("connection lost at: {sql}"));
        if let Some(difference) = difference(recorded.outcome, got, recorded.ordered) {
            differences.push(format!("{}: {sql}\n    {difference}", path.display()));
        }
    }
    differences
}

#[test]
fn results_equal_those_of_postgres() {
    let paths = fs::read_dir("e2e_test/postgres").unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|path| path.extension().is_some_and(|e| e == "sql")).collect();
    assert!(!files.is_empty());
    let differences: Vec<_> = files.iter().flat_map(|file| replay(file)).collect();
    assert!(differences.is_empty(), "{}\n{} differ", differences.join("\n"), differences.len());
}

#[test]
fn only_floats_are_compared_loosely() {
    let same = |want: &str, got: &str, oid| same_cell(&Some(want.into()), &Some(got.into()), oid);
    assert!(same("0.30000000000000004", "0.3", 701));
    assert!(!same("0.30000000000000004", "0.3", 1700));
    assert!(!same("0.3001", "0.3", 701));
    assert!(!same("1", "1.0", 701));
    assert!(!same("Infinity", "1e308", 701));
}
