//! A session on another server, which runs simple queries.

use std::str::FromStr;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::{SinkExt, StreamExt};
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;
use tokio_util::codec::Framed;

use super::frames::{Codec, Frames, malformed, row_values};
use super::login::{self, Socket};
use super::report::{io_error, lost_connection, pooler_in_the_way, server_error};
use super::{Address, Lsn};
use crate::error::{Result, sql_error};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);

/// The server's and the role's defaults would otherwise change how values are written, hide rows,
/// or end a long copy. Our own commits need no standby, and waiting for one would hold their locks.
///
/// They are sent with the login. Behind a pooler, SET would change the sessions of its other
/// clients.
const SETTINGS: [&str; 18] = [
    "search_path=pg_catalog",
    "row_security=off",
    "DateStyle=ISO,MDY",
    "IntervalStyle=postgres",
    "TimeZone=UTC",
    "extra_float_digits=3",
    "bytea_output=hex",
    "standard_conforming_strings=on",
    "lc_monetary=C",
    "quote_all_identifiers=off",
    "statement_timeout=0",
    "lock_timeout=10s",
    "idle_in_transaction_session_timeout=0",
    "wal_sender_timeout=60s",
    "jit=off",
    "default_transaction_read_only=off",
    "default_transaction_isolation=read\\ committed",
    "synchronous_commit=local",
];

/// A server that lacks one of these timeouts would refuse a login that names it. A SQL_ASCII server
/// is not asked to convert, because one bad byte would then end the stream of all tables.
const LATER_SETTINGS: &str = "
    SELECT set_config(name, '0', false)
    FROM unnest('{idle_session_timeout,transaction_timeout}'::text[]) name
    WHERE current_setting(name, true) IS NOT NULL;
    SELECT set_config('client_encoding', 'SQL_ASCII', false)
    WHERE current_setting('server_encoding') = 'SQL_ASCII'";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Queries,
    /// The session is a walsender's, which also takes the commands of logical replication.
    Replication,
}

pub struct Connection {
    socket: Framed<Box<dyn Socket>, Codec>,
    received: Frames,
}

pub type TextRow = Vec<Option<String>>;

impl Connection {
    /// `application` is the name that the server shows in `pg_stat_activity`.
    pub async fn open(address: &Address, purpose: Purpose, application: &str) -> Result<Self> {
        let opened =
            tokio::time::timeout(LOGIN_TIMEOUT, Self::log_in(address, purpose, application));
        opened.await.unwrap_or_else(|_| {
            let Address { host, port, .. } = address;
            Err(sql_error!(UnableToConnect, "the upstream at {host}:{port} does not answer")
                .with_hint("Check the host and the port, and any firewall on the way."))
        })
    }

    async fn log_in(address: &Address, purpose: Purpose, application: &str) -> Result<Self> {
        let (socket, end_point_hash) = login::dial(address).await?;
        let mut this = Self { socket: Framed::new(socket, Codec), received: Frames::default() };
        let options = SETTINGS.map(|setting| format!("-c {setting}")).join(" ");
        let parameters = [
            ("options", options.as_str()),
            ("user", address.user.as_str()),
            ("database", address.database()),
            ("client_encoding", "UTF8"),
            ("application_name", application),
        ];
        let replication = (purpose == Purpose::Replication).then_some(("replication", "database"));
        this.send(|out| frontend::startup_message(parameters.into_iter().chain(replication), out))
            .await?;
        login::authenticate(&mut this, address, end_point_hash).await?;
        this.await_ready().await?;
        if this.query_value::<String>("SHOW search_path", 0).await? != "pg_catalog" {
            return Err(pooler_in_the_way("The settings of the login were ignored."));
        }
        this.query(LATER_SETTINGS).await?;
        Ok(this)
    }

    /// Runs a script, and returns the rows of all its statements.
    pub async fn query(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        self.start_query(sql).await?;
        let mut rows = Vec::new();
        while let Some(frames) = self.next_rows().await? {
            for body in frames.bodies() {
                let values = row_values(body)?.map(|value| Ok(value?.map(str::to_owned)));
                rows.push(values.collect::<Result<_>>()?);
            }
        }
        Ok(rows)
    }

    /// Runs a script, and returns all its values that are not NULL.
    pub async fn query_texts(&mut self, sql: &str) -> Result<Vec<String>> {
        Ok(self.query(sql).await?.into_iter().flatten().flatten().collect())
    }

    /// Runs a script, and parses the value in this column of its first row.
    pub async fn query_value<T: FromStr>(&mut self, sql: &str, column: usize) -> Result<T> {
        let rows = self.query(sql).await?;
        let value = rows.first().and_then(|row| row.get(column)?.as_ref()?.parse().ok());
        value.ok_or_else(|| malformed("result"))
    }

    /// Runs one SELECT, and fills a value from each row by the names of its columns.
    pub async fn select<T: DeserializeOwned>(&mut self, sql: &str) -> Result<Vec<T>> {
        let rows = self.query_texts(&format!("SELECT to_json(result) FROM ({sql}) result")).await?;
        let parse = |json: String| {
            serde_json::from_str(&json).map_err(|cause| malformed(&format!("result ({cause})")))
        };
        rows.into_iter().map(parse).collect()
    }

    /// Like [`Self::select`], for a query that gives exactly one row.
    pub async fn select_one<T: DeserializeOwned>(&mut self, sql: &str) -> Result<T> {
        self.select(sql).await?.pop().ok_or_else(|| malformed("result"))
    }

    /// Returns a position that is after every commit so far, and that a walsender will soon reach.
    /// It reads only flushed WAL, so the rest is flushed by committing an empty message.
    pub async fn barrier(&mut self) -> Result<Lsn> {
        let sql = "SELECT CASE WHEN pg_current_wal_insert_lsn() <= pg_current_wal_flush_lsn()
                   THEN pg_current_wal_flush_lsn()
                   ELSE pg_logical_emit_message(true, 'freshet', ''::text) END";
        self.query_value(sql, 0).await
    }

    /// Sends a script whose rows the caller then takes with [`Self::next_rows`].
    pub async fn start_query(&mut self, sql: &str) -> Result<()> {
        self.send(|out| frontend::query(sql, out)).await
    }

    /// Returns some DataRow messages, or `None` when the script has ended. After an error of the
    /// server, the connection can take the next query.
    pub async fn next_rows(&mut self) -> Result<Option<Frames>> {
        loop {
            self.fill().await?;
            let rows = self.received.take_tagged(b'D');
            if !rows.is_empty() {
                return Ok(Some(rows));
            }
            match self.received.next() {
                Some((b'Z', _)) => return Ok(None),
                Some((b'E', body)) => {
                    // A fatal error closes the connection instead, and is the better report.
                    self.await_ready().await.ok();
                    return Err(server_error(&body));
                }
                _ => {}
            }
        }
    }

    async fn await_ready(&mut self) -> Result<()> {
        while self.receive().await?.0 != b'Z' {}
        Ok(())
    }

    pub(super) async fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<()> {
        let mut request = BytesMut::new();
        write(&mut request).map_err(io_error)?;
        self.socket.send(request).await.map_err(io_error)
    }

    /// Returns the next message that is neither a notice nor an error.
    pub(super) async fn receive(&mut self) -> Result<(u8, Bytes)> {
        loop {
            self.fill().await?;
            match self.received.next() {
                Some((b'E', body)) => return Err(server_error(&body)),
                Some((b'N', _)) | None => {}
                Some(message) => return Ok(message),
            }
        }
    }

    /// Returns all the messages that have arrived, and waits if there are none. It is cancel safe.
    pub(super) async fn receive_all(&mut self) -> Result<Frames> {
        self.fill().await?;
        Ok(std::mem::take(&mut self.received))
    }

    async fn fill(&mut self) -> Result<()> {
        if self.received.is_empty() {
            let frames = self.socket.next().await;
            let frames = frames.ok_or_else(|| lost_connection("the server has closed it"))?;
            self.received = frames.map_err(io_error)?;
        }
        Ok(())
    }

    /// Says goodbye, so that the server does not log a broken connection.
    pub async fn close(mut self) {
        let terminate = |out: &mut BytesMut| {
            frontend::terminate(out);
            Ok(())
        };
        self.send(terminate).await.ok();
    }
}
