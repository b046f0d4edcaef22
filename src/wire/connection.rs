//! The message loop of an open session.
//!
//! A Query is a round trip of its own. The messages of the extended protocol run one after
//! another in one implicit transaction until a Sync commits it; after an error they are skipped
//! up to that Sync.

use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    BindComplete, CloseComplete, ParseComplete, PortalSuspended, TARGET_TYPE_BYTE_PORTAL,
    TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery, TransactionStatus};

use super::channel::Channel;
use super::inbox::{Incoming, client_lost};
use super::lobby::Ticket;
use super::{Service, startup};
use crate::client::{Client, Formats, RowShape};
use crate::error::{Error, Result, SqlState, WaitEvent, bail};
use crate::frontend::protocol::{self, Completion};
use crate::frontend::{Session, Status};

const QUERY: u8 = b'Q';
const FUNCTION_CALL: u8 = b'F';
const SYNC: u8 = b'S';
const TERMINATE: u8 = b'X';

/// Serves one client until it leaves or a fatal error ends the connection.
pub(super) fn run(socket: Arc<TcpStream>, mut ticket: Ticket, service: &Service) -> Result<()> {
    let Service { frontend, tls, send_timeout } = service;
    let channel = Channel::new(socket, frontend.query_memory(), *send_timeout);
    let channel = Rc::new(channel.map_err(|_| client_lost())?);
    let outcome = startup::open(&channel, frontend.clone(), tls.as_deref()).and_then(|session| {
        let Some(session) = session else { return Ok(()) };
        ticket.log_in();
        channel.session_encoding.get_or_init(|| session.watch_encoding());
        Connection { channel: channel.clone(), session }.serve()
    });
    let outcome = outcome.map_err(|error| {
        // A session is terminated by ending its input, which looks like a lost client.
        let termination = channel.interrupt.check().err();
        let error = termination.filter(|t| t.state == SqlState::AdminShutdown).unwrap_or(error);
        channel.send_error("FATAL", &error, None).ok();
        error
    });
    channel.close();
    outcome
}

struct Connection {
    channel: Rc<Channel>,
    session: Session,
}

impl Connection {
    fn serve(mut self) -> Result<()> {
        let mut is_skipping = false;
        self.ready()?;
        loop {
            let Incoming { kind, message } = self.receive()?;
            match kind {
                TERMINATE => return Ok(()),
                SYNC => is_skipping = false,
                _ if is_skipping => continue,
                _ => {}
            }
            let ends_round_trip = matches!(kind, QUERY | FUNCTION_CALL | SYNC);
            if let Err(error) = message.and_then(|request| self.handle_without_panic(request)) {
                if is_fatal(&error) {
                    return Err(error);
                }
                self.session.fail();
                self.channel.send_error("ERROR", &error, Some(self.session.sql()))?;
                if self.channel.is_out_of_step.get() {
                    bail!(
                        ProtocolViolation,
                        "terminating connection because protocol synchronization was lost"
                    );
                }
                is_skipping = !ends_round_trip;
            }
            if ends_round_trip {
                self.ready()?;
            }
        }
    }

    fn receive(&mut self) -> Result<Incoming> {
        if self.channel.inbox().is_empty() {
            self.session.note_idle();
        }
        let _waiting = self.channel.interrupt.waiting(WaitEvent::ClientRead);
        let incoming =
            self.channel.inbox().receive(self.session.idle_timeout(), self.channel.encoding())?;
        incoming.ok_or_else(|| self.session.idle_timeout_error())
    }

    fn ready(&mut self) -> Result<()> {
        for (name, value) in self.session.become_idle() {
            self.channel.send_setting(name, &value)?;
        }
        self.channel.send(ReadyForQuery::new(match self.session.block.status() {
            Status::Idle => TransactionStatus::Idle,
            Status::InBlock => TransactionStatus::Transaction,
            Status::Failed => TransactionStatus::Error,
        }))?;
        self.channel.flush()
    }

    /// A fault of the server's costs the client its statement, like any other error.
    fn handle_without_panic(&mut self, request: Request) -> Result<()> {
        catch_unwind(AssertUnwindSafe(|| self.handle(request))).unwrap_or_else(|panic| {
            let literal = panic.downcast_ref::<&str>().copied();
            let cause = literal.or(panic.downcast_ref::<String>().map(String::as_str));
            Err(Error::internal(format!("internal error: {}", cause.unwrap_or("panic"))))
        })
    }

    fn handle(&mut self, request: Request) -> Result<()> {
        let Self { channel, session } = self;
        match request {
            Request::Query(query) => {
                let completion = protocol::query(session, &query.query)?;
                self.complete(completion)
            }
            Request::Parse(parse) => {
                protocol::parse(session, name(&parse.name), &parse.query, &parse.type_oids)?;
                channel.send(ParseComplete::new())
            }
            Request::Bind(bind) => {
                protocol::bind(
                    session,
                    name(&bind.portal_name),
                    name(&bind.statement_name),
                    &bind.parameters,
                    &Formats::from_codes(&bind.parameter_format_codes)?,
                    Formats::from_codes(&bind.result_column_format_codes)?,
                )?;
                channel.send(BindComplete::new())
            }
            Request::Describe(describe) => {
                self.describe(describe.target_type, name(&describe.name))
            }
            Request::Execute(execute) => {
                let limit = u64::try_from(execute.max_rows).ok().filter(|&rows| rows > 0);
                let completion = protocol::execute(session, name(&execute.name), limit)?;
                self.complete(completion)
            }
            Request::Close(close) => {
                match close.target_type {
                    TARGET_TYPE_BYTE_STATEMENT => session.statements.close(name(&close.name)),
                    TARGET_TYPE_BYTE_PORTAL => session.portals.close(name(&close.name)),
                    other => bail!(ProtocolViolation, "invalid CLOSE message subtype {other}"),
                }
                channel.send(CloseComplete::new())
            }
            Request::Flush(_) => channel.flush(),
            Request::Sync(_) => session.sync(),
            // The rest of a COPY that has already failed.
            Request::CopyData(_) | Request::CopyDone(_) | Request::CopyFail(_) => Ok(()),
            _ => bail!(ProtocolViolation, "unexpected message in an open session"),
        }
    }

    fn describe(&mut self, target: u8, name: &str) -> Result<()> {
        let shape: Option<RowShape> = match target {
            TARGET_TYPE_BYTE_STATEMENT => {
                let parameters = protocol::describe_parameters(&self.session, name)?;
                let oids = parameters.iter().map(|ty| ty.oid()).collect();
                self.channel.send(ParameterDescription::new(oids))?;
                protocol::describe_result(&mut self.session, name)?
            }
            TARGET_TYPE_BYTE_PORTAL => protocol::describe_portal(&mut self.session, name)?,
            other => bail!(ProtocolViolation, "invalid DESCRIBE message subtype {other}"),
        };
        match shape {
            Some(shape) => self.channel.describe(&shape),
            None => self.channel.send(NoData::new()),
        }
    }

    fn complete(&self, completion: Completion) -> Result<()> {
        match completion {
            Completion::Done(tag) => self.channel.complete(tag),
            Completion::Suspended => self.channel.send(PortalSuspended::new()),
            Completion::Empty => self.channel.send(EmptyQueryResponse::new()),
        }
    }
}

/// The unnamed statement and portal go by the empty name.
fn name(name: &Option<String>) -> &str {
    name.as_deref().unwrap_or_default()
}

/// Where the outcome of a commit is unknown, an ERROR would claim that it failed.
fn is_fatal(error: &Error) -> bool {
    error.is_in_doubt
        || matches!(error.state, SqlState::AdminShutdown | SqlState::ConnectionFailure)
}
