//! A bare connection, and the steps of a script that are more than one message.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

use super::{replies, requests};
use crate::harness::{PATIENCE, eventually};

const CANCEL_CODE: i32 = 80_877_102;

/// A server on loopback.
pub struct Target {
    pub port: u16,
    pub user: String,
    pub database: String,
}

impl Target {
    pub fn of(url: &str) -> Self {
        let config: postgres::Config = url.parse().unwrap();
        let [user, database] = [config.get_user(), config.get_dbname()].map(|n| n.unwrap().into());
        Self { port: config.get_ports()[0], user, database }
    }

    fn connect(&self, packet: &[u8]) -> TcpStream {
        let mut socket = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        socket.write_all(&requests::with_length(packet)).unwrap();
        socket
    }
}

pub struct Link {
    target: Target,
    /// None once the server has hung up.
    socket: Option<TcpStream>,
    cancel_key: Vec<u8>,
    /// Until the first ReadyForQuery, what differs from server to server is passed over.
    is_starting: bool,
}

impl Link {
    pub fn open(target: Target) -> Self {
        let mut link = Self { target, socket: None, cancel_key: Vec::new(), is_starting: true };
        link.start(&Value::Null);
        assert_eq!(link.reply(PATIENCE).unwrap(), "ReadyForQuery I");
        link
    }

    /// Each line is a name and then JSON values. Messages that follow one another go in one write.
    pub fn send(&mut self, lines: &[&str]) {
        let mut unsent = Vec::new();
        for line in lines.iter().filter(|line| !line.starts_with('#')) {
            let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
            let values = serde_json::Deserializer::from_str(rest).into_iter();
            let arguments: Vec<Value> = values.collect::<Result<_, _>>().expect(line);
            if let Some(message) = requests::encode(name, &arguments) {
                unsent.extend(message);
                continue;
            }
            self.write(&std::mem::take(&mut unsent));
            match name {
                "Connect" => self.start(arguments.first().unwrap_or(&Value::Null)),
                "Cancel" => self.cancel(&self.cancel_key),
                "CancelWithWrongKey" => self.cancel(&[&self.cancel_key[..4], &[0; 4]].concat()),
                // A request that comes before its statement has begun is dropped.
                "CancelUntilReply" => eventually("the statement is cancelled", || {
                    self.cancel(&self.cancel_key);
                    self.is_readable(Duration::from_secs(1)).then_some(())
                }),
                _ => panic!("unknown step: {line}"),
            }
        }
        self.write(&unsent);
    }

    /// None if nothing comes in time.
    pub fn reply(&mut self, timeout: Duration) -> Option<String> {
        while self.is_readable(timeout) {
            let mut socket = self.socket.as_ref()?;
            socket.set_read_timeout(Some(PATIENCE)).unwrap();
            let mut header = [0; 5];
            if socket.read_exact(&mut header).is_err() {
                self.socket = None;
                return Some("Disconnected".into());
            }
            let [kind, length @ ..] = header;
            let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
            socket.read_exact(&mut body).unwrap();
            self.is_starting &= kind != b'Z';
            match kind {
                b'K' => self.cancel_key = body,
                b'R' | b'S' if self.is_starting => {}
                _ => return Some(replies::show(kind, &body)),
            }
        }
        None
    }

    fn start(&mut self, parameters: &Value) {
        self.socket = Some(self.target.connect(&requests::startup(&self.target, parameters)));
        self.is_starting = true;
    }

    /// The server hangs up once it has passed the request on.
    fn cancel(&self, key: &[u8]) {
        let mut socket = self.target.connect(&[&CANCEL_CODE.to_be_bytes(), key].concat());
        assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    }

    /// A lost connection shows in the replies.
    fn write(&self, bytes: &[u8]) {
        if let Some(mut socket) = self.socket.as_ref() {
            socket.write_all(bytes).ok();
        }
    }

    fn is_readable(&self, timeout: Duration) -> bool {
        let Some(socket) = &self.socket else { return false };
        socket.set_read_timeout(Some(timeout)).unwrap();
        let peeked = socket.peek(&mut [0]).map_err(|error| error.kind());
        !matches!(peeked, Err(ErrorKind::WouldBlock | ErrorKind::TimedOut))
    }
}
