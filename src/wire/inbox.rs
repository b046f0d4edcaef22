//! The receiving half of a connection: bytes in, whole messages out.

use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use pgwire::error::PgWireError;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::{GssEncRequest, PasswordMessageFamily, SslRequest, Startup};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};

use super::tls::{Cipher, Tls};
use crate::error::{Error, Result, bail, sql_error};
use crate::types::utf8;

const READ_BYTES: usize = 64 << 10;
const MAX_OPENING_BYTES: usize = 10_000;
const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// How much is taken from the socket, in search of its end, while a statement runs.
const MAX_READ_AHEAD_BYTES: usize = 1 << 20;

/// The first packet of a connection, which has no type byte.
pub enum Opening {
    Tls,
    Gssapi,
    Cancel(CancelRequest),
    Startup(Startup),
}

/// A message that was framed well. If its content is bad, the connection can still go on.
pub struct Incoming {
    pub kind: u8,
    pub message: Result<PgWireFrontendMessage>,
}

pub struct Inbox {
    socket: Arc<TcpStream>,
    cipher: Arc<Cipher>,
    buffer: BytesMut,
    scratch: Box<[u8]>,
    context: DecodeContext,
    timeout: Option<Duration>,
}

impl Inbox {
    pub fn new(socket: Arc<TcpStream>, cipher: Arc<Cipher>) -> Self {
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_ssl = false;
        context.awaiting_frontend_startup = false;
        let scratch = vec![0; READ_BYTES].into();
        Self { socket, cipher, buffer: BytesMut::new(), scratch, context, timeout: None }
    }

    pub fn opening(&mut self, timeout: Duration) -> Result<Opening> {
        let Some(mut frame) = self.frame(0, 8..=MAX_OPENING_BYTES, Some(timeout))? else {
            bail!(ConnectionFailure, "the client sent no startup packet in time");
        };
        if SslRequest::is_ssl_request_packet(&frame) {
            return Ok(Opening::Tls);
        }
        if GssEncRequest::is_gss_enc_request_packet(&frame) {
            return Ok(Opening::Gssapi);
        }
        if CancelRequest::is_cancel_request_packet(&frame) {
            return whole(CancelRequest::decode(&mut frame, &self.context)).map(Opening::Cancel);
        }
        if let [_, _, _, _, major_high, major_low, ..] = frame[..]
            && let major = u16::from_be_bytes([major_high, major_low])
            && major != 3
        {
            bail!(FeatureNotSupported, "unsupported frontend protocol {major}: server supports 3");
        }
        whole(Startup::decode(&mut frame, &self.context)).map(Opening::Startup)
    }

    /// Follows the reply that accepts a request for TLS.
    pub fn start_tls(&mut self, tls: &Tls) -> Result<()> {
        // It would later pass for something that came encrypted.
        if !self.buffer.is_empty() {
            bail!(ProtocolViolation, "received unencrypted data after SSL request");
        }
        let shaken = self.cipher.shake_hands(tls, &self.socket);
        // The first message may have come together with the end of the handshake.
        shaken
            .and_then(|()| self.cipher.open(&[], &mut self.buffer))
            .map_err(|cause| sql_error!(ConnectionFailure, "TLS handshake failed: {cause}"))
    }

    /// A step of authentication. Whoever sends it is still unknown, so it has to be small.
    pub fn credentials(&mut self, timeout: Duration) -> Result<PasswordMessageFamily> {
        let frame = self.frame(1, 4..=MAX_OPENING_BYTES, Some(timeout))?;
        match frame.ok_or_else(client_lost)? {
            mut frame if frame[0] == b'p' => Ok(PasswordMessageFamily::Raw(frame.split_off(5))),
            _ => bail!(ProtocolViolation, "expected SASL response"),
        }
    }

    /// None if the client stays silent for `timeout`. An error here ends the connection.
    pub fn receive(&mut self, timeout: Option<Duration>) -> Result<Option<Incoming>> {
        let Some(mut frame) = self.frame(1, 4..=MAX_MESSAGE_BYTES, timeout)? else {
            return Ok(None);
        };
        let kind = frame[0];
        if let Err(error) = check_sql_encoding(kind, &frame[5..]) {
            return Ok(Some(Incoming { kind, message: Err(error) }));
        }
        match PgWireFrontendMessage::decode(&mut frame, &self.context) {
            Err(PgWireError::InvalidMessageType(b'F')) => {
                let message = Err(Error::unsupported("a fast-path function call"));
                Ok(Some(Incoming { kind, message }))
            }
            Err(PgWireError::InvalidMessageType(_)) => {
                bail!(ProtocolViolation, "invalid frontend message type {kind}")
            }
            decoded => Ok(Some(Incoming { kind, message: whole(decoded) })),
        }
    }

    /// Whether the next message has yet to be read from the socket.
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// The type of the next message, once it has begun to arrive.
    pub fn peek_kind(&mut self) -> Result<u8> {
        while self.buffer.is_empty() {
            self.fill()?;
        }
        Ok(self.buffer[0])
    }

    /// Whether the client has hung up. What it sent before that is kept for later.
    pub fn is_closed(&mut self) -> bool {
        if self.socket.set_nonblocking(true).is_err() {
            return true;
        }
        let mut filled = Ok(true);
        while filled == Ok(true) && self.buffer.len() < MAX_READ_AHEAD_BYTES {
            filled = self.fill();
        }
        self.socket.set_nonblocking(false).is_err() || filled.is_err()
    }

    /// Waits for a frame whose length word is at `offset`. The buffer grows only with the bytes
    /// that really arrive, whatever length is claimed.
    fn frame(
        &mut self,
        offset: usize,
        lengths: std::ops::RangeInclusive<usize>,
        timeout: Option<Duration>,
    ) -> Result<Option<BytesMut>> {
        loop {
            if let Some(word) = self.buffer.get(offset..).and_then(<[u8]>::first_chunk) {
                let length = u32::from_be_bytes(*word) as usize;
                if !lengths.contains(&length) {
                    let error = sql_error!(ProtocolViolation, "invalid message length {length}");
                    let detail = format!("This message may hold up to {} bytes.", lengths.end());
                    return Err(error.with_detail(detail));
                }
                if self.buffer.len() >= offset + length {
                    let frame = self.buffer.split_to(offset + length);
                    if length > MAX_READ_AHEAD_BYTES {
                        // Lets go of the large allocation together with the frame.
                        self.buffer = BytesMut::from(&self.buffer[..]);
                    }
                    return Ok(Some(frame));
                }
            }
            if self.timeout != timeout {
                self.socket.set_read_timeout(timeout).map_err(|_| client_lost())?;
                self.timeout = timeout;
            }
            if !self.fill()? {
                return Ok(None);
            }
        }
    }

    /// False if nothing came in time.
    fn fill(&mut self) -> Result<bool> {
        match (&*self.socket).read(&mut self.scratch) {
            Ok(0) => Err(client_lost()),
            Ok(count) => {
                let opened = self.cipher.open(&self.scratch[..count], &mut self.buffer);
                opened.map(|()| true).map_err(|_| client_lost())
            }
            Err(error) => match error.kind() {
                ErrorKind::Interrupted => Ok(true),
                ErrorKind::WouldBlock | ErrorKind::TimedOut => Ok(false),
                _ => Err(client_lost()),
            },
        }
    }
}

pub fn client_lost() -> Error {
    sql_error!(ConnectionFailure, "connection to client lost")
}

fn whole<M>(decoded: Result<Option<M>, PgWireError>) -> Result<M> {
    decoded.map_err(|cause| malformed().with_detail(cause.to_string()))?.ok_or_else(malformed)
}

fn malformed() -> Error {
    sql_error!(ProtocolViolation, "invalid message format")
}

/// The codec would replace bad bytes in SQL, and take a string without its end for an empty one.
fn check_sql_encoding(kind: u8, mut body: &[u8]) -> Result<()> {
    let strings = match kind {
        b'Q' => 1,
        b'P' => 2,
        _ => 0,
    };
    for _ in 0..strings {
        let end = memchr::memchr(0, body).ok_or_else(malformed)?;
        utf8(&body[..end])?;
        body = &body[end + 1..];
    }
    Ok(())
}
