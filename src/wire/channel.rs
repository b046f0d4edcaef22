//! A connection as a session sees it. Replies collect in one buffer, in order, which is written
//! once per round trip, or whenever it fills up.

use std::cell::{Cell, OnceCell, RefCell};
use std::io::{self, ErrorKind, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes, BytesMut};
use pgwire::messages::copy::{
    CopyDone, CopyInResponse, CopyOutResponse, MESSAGE_TYPE_BYTE_COPY_DATA,
};
use pgwire::messages::data::{MESSAGE_TYPE_BYTE_DATA_ROW, MESSAGE_TYPE_BYTE_ROW_DESCRITION};
use pgwire::messages::extendedquery::MESSAGE_TYPE_BYTE_SYNC;
use pgwire::messages::response::{
    MESSAGE_TYPE_BYTE_COMMAND_COMPLETE, MESSAGE_TYPE_BYTE_ERROR_RESPONSE,
    MESSAGE_TYPE_BYTE_NOTICE_RESPONSE,
};
use pgwire::messages::startup::MESSAGE_TYPE_BYTE_PARAMETER_STATUS;
use pgwire::messages::{Message, PgWireFrontendMessage};
use socket2::{SockRef, TcpKeepalive};

use super::inbox::{Inbox, client_lost};
use super::report;
use super::tls::Cipher;
use crate::client::{Client, Format, RowShape, Severity, Tag};
use crate::error::{Error, Interrupt, Result, SqlState, WaitEvent, bail, sql_error};
use crate::limits::CANCELLED_SEND_GRACE;
use crate::memory::Pool;
use crate::sync::{Mutex, MutexGuard};
use crate::types::{Datum, Encoding, TimeZone};

const FLUSH_BYTES: usize = 64 << 10;
/// How long a wait on the socket may last before it looks for an interrupt.
const SOCKET_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// After so much silence the kernel asks whether the client's machine is still there.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(60);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Channel {
    pub socket: Arc<TcpStream>,
    pub interrupt: Arc<Interrupt>,
    /// A request came in mid-COPY and was lost, so later replies would answer the wrong ones.
    pub is_out_of_step: Cell<bool>,
    pub cipher: Arc<Cipher>,
    /// Reads the session's `client_encoding`, once there is a session.
    pub session_encoding: OnceCell<Box<dyn Fn() -> Option<Encoding>>>,
    last_encoding: Cell<Encoding>,
    inbox: Arc<Mutex<Inbox>>,
    send_timeout: Duration,
    /// The buffered replies. It holds only whole messages, even after a panic.
    outbox: RefCell<Vec<u8>>,
    message: RefCell<BytesMut>,
    body: RefCell<Vec<u8>>,
}

impl Channel {
    pub fn new(socket: Arc<TcpStream>, memory: &Pool, send_timeout: Duration) -> io::Result<Self> {
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(SOCKET_POLL_INTERVAL))?;
        let keepalive = TcpKeepalive::new().with_time(KEEPALIVE_IDLE);
        SockRef::from(&*socket).set_tcp_keepalive(&keepalive.with_interval(KEEPALIVE_INTERVAL))?;
        let cipher = Arc::<Cipher>::default();
        let inbox =
            Arc::new(Mutex::new(Inbox::new(socket.clone(), cipher.clone(), memory, send_timeout)));
        let watched = inbox.clone();
        let is_gone = move || watched.try_lock().is_some_and(|mut inbox| inbox.is_closed());
        Ok(Self {
            socket,
            interrupt: Arc::new(Interrupt::watching(is_gone)),
            is_out_of_step: Cell::new(false),
            cipher,
            session_encoding: OnceCell::new(),
            last_encoding: Cell::new(Encoding::UTF8),
            inbox,
            send_timeout,
            outbox: RefCell::default(),
            message: RefCell::default(),
            body: RefCell::default(),
        })
    }

    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock()
    }

    pub fn send(&self, message: impl Message) -> Result<()> {
        let mut encoded = self.message.borrow_mut();
        encoded.clear();
        message
            .encode(&mut encoded)
            .map_err(|error| sql_error!(ProgramLimitExceeded, "{error}"))?;
        self.append(&[&encoded])
    }

    pub fn send_error(&self, severity: &str, error: &Error, sql: Option<&str>) -> Result<()> {
        self.send_report(MESSAGE_TYPE_BYTE_ERROR_RESPONSE, report::fields(severity, error, sql))
    }

    /// A character that the client's encoding lacks becomes `?`, which keeps the report useful.
    fn send_report(&self, kind: u8, fields: Vec<(u8, String)>) -> Result<()> {
        let encoding = self.encoding();
        self.send_with(kind, |body| {
            for (code, text) in fields {
                body.put_u8(code);
                body.extend(encoding.encode_lossily(&text));
                body.put_u8(0);
            }
            body.put_u8(0);
            Ok(())
        })?;
        self.flush()
    }

    pub fn send_setting(&self, name: &str, value: &str) -> Result<()> {
        let value = self.encoding().encode_lossily(value);
        self.send_body(
            MESSAGE_TYPE_BYTE_PARAMETER_STATUS,
            &[name.as_bytes(), b"\0", &value[..], b"\0"].concat(),
        )
    }

    pub fn encoding(&self) -> Encoding {
        if let Some(current) = self.session_encoding.get().and_then(|read| read()) {
            self.last_encoding.set(current);
        }
        self.last_encoding.get()
    }

    /// Ends TLS with close_notify, without which libpq takes the end of the connection for a fault.
    pub fn close(&self) {
        if self.flush().is_ok() && self.cipher.close() {
            self.flush().ok();
        }
    }

    /// Blocks while the client does not read, which is what holds back a large result.
    pub fn flush(&self) -> Result<()> {
        let mut outbox = self.outbox.borrow_mut();
        self.cipher.seal(&mut outbox).map_err(|_| client_lost())?;
        let (mut unsent, mut stalled_since) = (&outbox[..], None);
        while !unsent.is_empty() {
            // A short reply fits into the socket's buffer, unless a write has already timed out.
            let _waiting = (outbox.len() >= FLUSH_BYTES || stalled_since.is_some())
                .then(|| self.interrupt.waiting(WaitEvent::ClientWrite));
            match (&*self.socket).write(unsent).map_err(|error| error.kind()) {
                Ok(count @ 1..) => (unsent, stalled_since) = (&unsent[count..], None),
                Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
                    if self.may_wait(stalled_since.get_or_insert_with(Instant::now).elapsed()) => {}
                _ => {
                    // Half a message may be out, so nothing more can follow it.
                    self.socket.shutdown(Shutdown::Both).ok();
                    outbox.clear();
                    return Err(client_lost());
                }
            }
        }
        outbox.clear();
        outbox.shrink_to(2 * FLUSH_BYTES);
        Ok(())
    }

    /// Tells whether a blocked send may go on waiting. A cancelled statement waits a little longer,
    /// because the connection survives only if its message is sent whole.
    fn may_wait(&self, waited: Duration) -> bool {
        match self.interrupt.check() {
            Ok(()) => waited < self.send_timeout,
            Err(error) => error.state == SqlState::QueryCanceled && waited < CANCELLED_SEND_GRACE,
        }
    }

    /// Sends a message without allocating, for those that come by the million.
    fn send_with(&self, kind: u8, fill: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let mut body = self.body.borrow_mut();
        body.clear();
        let sent = fill(&mut body).and_then(|()| self.send_body(kind, &body));
        body.clear();
        body.shrink_to(FLUSH_BYTES);
        sent
    }

    fn send_body(&self, kind: u8, body: &[u8]) -> Result<()> {
        let Ok(length) = i32::try_from(body.len() + 4) else {
            bail!(ProgramLimitExceeded, "row is too large to send");
        };
        self.append(&[&[kind], &length.to_be_bytes(), body])
    }

    fn append(&self, parts: &[&[u8]]) -> Result<()> {
        let mut outbox = self.outbox.borrow_mut();
        parts.iter().for_each(|part| outbox.extend_from_slice(part));
        let is_full = outbox.len() >= FLUSH_BYTES;
        drop(outbox);
        if is_full { self.flush() } else { Ok(()) }
    }
}

impl Client for Channel {
    fn notify(&self, severity: Severity, notice: &Error) {
        let notice = report::fields(severity.name(), notice, None);
        // A lost client is found by the statement's next look at its interrupt.
        self.send_report(MESSAGE_TYPE_BYTE_NOTICE_RESPONSE, notice).ok();
    }

    fn describe(&self, shape: &RowShape) -> Result<()> {
        let (encoding, mut name) = (self.encoding(), Vec::new());
        self.send_with(MESSAGE_TYPE_BYTE_ROW_DESCRITION, |body| {
            body.put_i16(shape.columns.len() as i16);
            for (column, format) in shape.columns() {
                let (table, number) =
                    column.origin.map_or((0, 0), |(table, id)| (table.0, id.0 as i16 + 1));
                // As in PostgreSQL, a domain is described as the type beneath it.
                let ty = column.ty.base();
                let typmod =
                    if ty == column.ty { column.typmod } else { column.ty.domain_typmod() };
                column.name.as_bytes().clone_into(&mut name);
                encoding.encode(&mut name)?;
                body.put_slice(&name);
                body.put_u8(0);
                body.put_u32(table);
                body.put_i16(number);
                body.put_u32(ty.oid());
                body.put_i16(ty.length());
                body.put_i32(typmod.0);
                body.put_i16(format as i16);
            }
            Ok(())
        })
    }

    fn send_row(&self, row: &[Datum], shape: &RowShape, zone: &TimeZone) -> Result<()> {
        self.send_with(MESSAGE_TYPE_BYTE_DATA_ROW, |body| {
            shape.encode(row, zone, self.encoding(), body)
        })
    }

    fn complete(&self, tag: Tag) -> Result<()> {
        self.send_with(MESSAGE_TYPE_BYTE_COMMAND_COMPLETE, |body| {
            body.put_slice(tag.command.as_bytes());
            if let Some(rows) = tag.rows {
                body.put_u8(b' ');
                body.put_slice(itoa::Buffer::new().format(rows).as_bytes());
            }
            body.put_u8(0);
            Ok(())
        })
    }

    fn flush(&self) -> Result<()> {
        Channel::flush(self)
    }

    fn is_sync_next(&self) -> Result<bool> {
        Ok(self.inbox().peek_kind()? == MESSAGE_TYPE_BYTE_SYNC)
    }

    fn addresses(&self) -> Option<(SocketAddr, SocketAddr)> {
        self.socket.peer_addr().ok().zip(self.socket.local_addr().ok())
    }

    fn begin_copy_in(&self, format: Format, width: usize) -> Result<()> {
        self.send(CopyInResponse::new(format as i8, width as i16, vec![format as i16; width]))?;
        self.flush()
    }

    fn receive_copy_data(&self) -> Result<Option<Bytes>> {
        let _waiting = self.interrupt.waiting(WaitEvent::ClientRead);
        loop {
            self.interrupt.check()?;
            let received = self.inbox().receive(Some(SOCKET_POLL_INTERVAL), self.encoding());
            let Some(incoming) = received? else { continue };
            match incoming.message? {
                PgWireFrontendMessage::CopyData(copy) => return Ok(Some(copy.data)),
                PgWireFrontendMessage::CopyDone(_) => return Ok(None),
                PgWireFrontendMessage::CopyFail(failure) => {
                    bail!(QueryCanceled, "COPY from stdin failed: {}", failure.message)
                }
                // Drivers send these behind every Execute, not knowing that it is a COPY.
                PgWireFrontendMessage::Flush(_) | PgWireFrontendMessage::Sync(_) => {}
                _ => {
                    self.is_out_of_step.set(true);
                    let kind = incoming.kind;
                    bail!(
                        ProtocolViolation,
                        "unexpected message type 0x{kind:02X} during COPY from stdin"
                    )
                }
            }
        }
    }

    fn begin_copy_out(&self, format: Format, width: usize) -> Result<()> {
        self.send(CopyOutResponse::new(format as i8, width as i16, vec![format as i16; width]))
    }

    fn send_copy_data(&self, data: &[u8]) -> Result<()> {
        self.send_body(MESSAGE_TYPE_BYTE_COPY_DATA, data)
    }

    fn end_copy_out(&self) -> Result<()> {
        self.send(CopyDone::new())
    }
}
