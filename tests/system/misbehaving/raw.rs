//! A connection that sends whatever bytes it is given.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use crate::harness::PATIENCE;

pub const STARTUP: &[u8] = b"\0\x03\0\0user\0root\0database\0dev\0\0";

pub struct Raw(TcpStream);

pub fn packet(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

pub fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [vec![kind], packet(body)].concat()
}

impl Raw {
    pub fn connect(port: u16) -> Self {
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(socket)
    }

    /// The error is what the server replied.
    pub fn try_log_in(port: u16) -> Result<Self, String> {
        let mut raw = Self::connect(port);
        raw.send(&packet(STARTUP));
        let replies = raw.replies();
        if replies.ends_with('Z') { Ok(raw) } else { Err(replies) }
    }

    #[track_caller]
    pub fn log_in(port: u16) -> Self {
        Self::try_log_in(port).unwrap()
    }

    /// False if the server has hung up.
    pub fn send(&mut self, bytes: &[u8]) -> bool {
        self.0.write_all(bytes).is_ok()
    }

    pub fn query(&mut self, sql: &str) {
        self.send(&message(b'Q', &[sql.as_bytes(), b"\0"].concat()));
    }

    pub fn ask(&mut self, sql: &str) -> String {
        self.query(sql);
        self.replies()
    }

    /// The type of the next message, `(SQLSTATE)` for an error, or `.` if the server hangs up.
    pub fn reply(&mut self) -> String {
        let mut header = [0; 5];
        if let Err(error) = self.0.read_exact(&mut header) {
            assert_ne!(error.kind(), ErrorKind::WouldBlock, "the server is silent");
            return ".".into();
        }
        let [kind, length @ ..] = header;
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        self.0.read_exact(&mut body).unwrap();
        if kind != b'E' {
            return char::from(kind).into();
        }
        let state = body.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(b"C"));
        format!("({})", String::from_utf8_lossy(state.unwrap()))
    }

    /// Up to ReadyForQuery or the end of the connection.
    pub fn replies(&mut self) -> String {
        let mut replies = String::new();
        while !replies.ends_with(['Z', '.']) {
            replies += &self.reply();
        }
        replies
    }
}
