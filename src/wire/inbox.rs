//! The receiving half of a connection: bytes in, whole messages out.

use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use pgwire::error::PgWireError;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::{GssEncRequest, PasswordMessageFamily, SslRequest, Startup};
use pgwire::messages::{DecodeContext, Message, PgWireFrontendMessage, ProtocolVersion};

use super::layout::{self, MessageLayout, malformed};
use super::tls::{Cipher, Tls};
use crate::batch::out_of_memory;
use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_SMALL_MESSAGE_BYTES;
use crate::memory::{Claim, Pool};
use crate::types::Encoding;

const READ_BYTES: usize = 64 << 10;
/// A message counts against the memory for queries as far as it is longer than this.
const FREE_MESSAGE_BYTES: usize = 8 << 20;
/// While a statement runs, at most this much is read ahead to learn whether the client has hung up.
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
    memory: Claim,
    claimed_bytes: usize,
    claimed_at: Instant,
    /// How long a message that has stopped arriving may keep its memory.
    patience: Duration,
    /// The type of a message that there was no memory for, and how much of it is still to come.
    skipped: Option<(u8, usize)>,
}

impl Inbox {
    pub fn new(
        socket: Arc<TcpStream>,
        cipher: Arc<Cipher>,
        memory: &Pool,
        patience: Duration,
    ) -> Self {
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_ssl = false;
        context.awaiting_frontend_startup = false;
        let scratch = vec![0; READ_BYTES].into();
        Self {
            socket,
            cipher,
            buffer: BytesMut::new(),
            scratch,
            context,
            timeout: None,
            memory: memory.claim(),
            claimed_bytes: 0,
            claimed_at: Instant::now(),
            patience,
            skipped: None,
        }
    }

    pub fn opening(&mut self) -> Result<Opening> {
        let mut frame = self.small_frame(0, 8)?;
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
        layout::check_parameters(&frame[8..])?;
        whole(Startup::decode(&mut frame, &self.context)).map(Opening::Startup)
    }

    /// Runs the handshake, once the client has been told that its request for TLS is accepted.
    pub fn start_tls(&mut self, tls: &Tls) -> Result<()> {
        // Bytes that came before the handshake would later be mistaken for encrypted ones.
        if !self.buffer.is_empty() {
            bail!(ProtocolViolation, "received unencrypted data after SSL request");
        }
        let shaken = self.cipher.shake_hands(tls, &self.socket);
        // The first message may have come together with the end of the handshake.
        shaken
            .and_then(|()| self.cipher.open(&[], &mut self.buffer))
            .map_err(|cause| sql_error!(ConnectionFailure, "TLS handshake failed: {cause}"))
    }

    /// Reads one message of authentication. Its sender is still unknown, so it must be small.
    pub fn credentials(&mut self) -> Result<PasswordMessageFamily> {
        match self.small_frame(1, 4)? {
            mut frame if frame[0] == b'p' => Ok(PasswordMessageFamily::Raw(frame.split_off(5))),
            _ => bail!(ProtocolViolation, "expected SASL response"),
        }
    }

    /// Returns `None` if the client stays silent for `timeout`. An error here ends the connection.
    pub fn receive(
        &mut self,
        timeout: Option<Duration>,
        encoding: Encoding,
    ) -> Result<Option<Incoming>> {
        if self.buffer.len() < FREE_MESSAGE_BYTES {
            self.release_memory();
        }
        let mut has_stalled = false;
        loop {
            if let Some(incoming) = self.take_message(has_stalled, encoding)? {
                return Ok(Some(incoming));
            }
            let patience = (self.claimed_bytes > 0).then_some(self.patience);
            let wait = timeout.into_iter().chain(patience).min();
            if self.timeout != wait {
                self.socket.set_read_timeout(wait).map_err(|_| client_lost())?;
                self.timeout = wait;
            }
            let is_silent = !self.fill()?;
            has_stalled = is_silent
                && patience.is_some_and(|it| wait == patience || self.claimed_at.elapsed() >= it);
            if is_silent && !has_stalled {
                return Ok(None);
            }
        }
    }

    /// Takes the next message from the buffer, or returns `None` until all of it has arrived.
    fn take_message(&mut self, has_stalled: bool, encoding: Encoding) -> Result<Option<Incoming>> {
        if let Some((kind, bytes)) = self.skipped {
            return Ok(self.skip(kind, bytes));
        }
        let Some(&kind) = self.buffer.first() else { return Ok(None) };
        let Some(layout) = MessageLayout::of(kind) else {
            bail!(ProtocolViolation, "invalid frontend message type {kind}");
        };
        let Some(bytes) = self.frame_bytes(1, 4..=layout.max_bytes)? else { return Ok(None) };
        if has_stalled {
            return Ok(self.skip(kind, bytes));
        }
        let wanted = bytes.min(self.buffer.len()).saturating_sub(FREE_MESSAGE_BYTES);
        if wanted > self.claimed_bytes {
            let more = wanted - std::mem::replace(&mut self.claimed_bytes, wanted);
            self.claimed_at = Instant::now();
            if !self.memory.grow(more) {
                return Ok(self.skip(kind, bytes));
            }
        }
        if self.buffer.len() < bytes {
            return Ok(None);
        }
        let mut frame = self.buffer.split_to(bytes);
        if bytes > MAX_READ_AHEAD_BYTES {
            // Lets go of the large allocation together with the frame.
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        let message = layout.check(&mut frame, encoding).and_then(|()| match kind {
            b'F' => Err(Error::unsupported("a fast-path function call")),
            _ => whole(PgWireFrontendMessage::decode(&mut frame, &self.context)),
        });
        Ok(Some(Incoming { kind, message }))
    }

    /// Throws away a message as it arrives, which keeps the connection in step.
    fn skip(&mut self, kind: u8, bytes: usize) -> Option<Incoming> {
        let arrived = bytes.min(self.buffer.len());
        self.buffer.advance(arrived);
        self.buffer = BytesMut::from(&self.buffer[..]);
        self.release_memory();
        self.skipped = (arrived < bytes).then_some((kind, bytes - arrived));
        self.skipped.is_none().then(|| Incoming { kind, message: Err(out_of_memory("a message")) })
    }

    fn release_memory(&mut self) {
        self.memory.release();
        self.claimed_bytes = 0;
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

    /// Waits for a frame of the login, for as long as the lobby allows.
    fn small_frame(&mut self, offset: usize, min_bytes: usize) -> Result<BytesMut> {
        loop {
            match self.frame_bytes(offset, min_bytes..=MAX_SMALL_MESSAGE_BYTES)? {
                Some(bytes) if bytes <= self.buffer.len() => {
                    return Ok(self.buffer.split_to(bytes));
                }
                _ => _ = self.fill()?,
            }
        }
    }

    /// The size of the frame whose length word is at `offset`. The buffer grows only with the
    /// bytes that really arrive, whatever length is claimed.
    fn frame_bytes(&self, offset: usize, lengths: RangeInclusive<usize>) -> Result<Option<usize>> {
        let Some(word) = self.buffer.get(offset..).and_then(<[u8]>::first_chunk) else {
            return Ok(None);
        };
        let length = u32::from_be_bytes(*word) as usize;
        if !lengths.contains(&length) {
            let error = sql_error!(ProtocolViolation, "invalid message length {length}");
            let detail = format!("This message may hold up to {} bytes.", lengths.end());
            return Err(error.with_detail(detail));
        }
        Ok(Some(offset + length))
    }

    /// Reads from the socket into the buffer. Returns false if nothing came in time.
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
