//! One client's state: its transaction block, prepared statements and portals.
//!
//! The simple and the extended protocol work alike. Text becomes a [`Prepared`] statement, a
//! statement with values becomes a portal, and running a portal gives a tag or a lazy stream of
//! rows.

mod block;
mod cursor;
mod execution;
mod plan_cache;
mod portals;
mod prepared;
mod prepared_statements;
mod text;

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tracing::span::EnteredSpan;

use super::context::{SharedSession, TransactionContext};
use super::services::Frontend;
use super::settings::Settings;
use super::transaction::{Isolation, Transaction};
use crate::access::Login;
use crate::backends::{Activity, BackendKey, Encryption, StopReading};
use crate::catalog::SchemaId;
use crate::client::Client;
use crate::ddl;
use crate::error::{Error, Interrupt, Result, sql_error};
use crate::parser::Statement;
use crate::storage::OpenScan;
use crate::sync::Mutex;
use crate::types::{Encoding, Timestamp};
use block::TransactionBlock;
pub use block::{RoundTrip, Status, aborted};
pub use cursor::Cursor;
pub use execution::Execution;
use plan_cache::PlanCache;
use portals::Portals;
pub use portals::{Lifetime, PortalState, cannot_run, select_tag};
pub use prepared::{Planned, Prepared, RESULT_TYPE_CHANGED, holds_query};
use prepared_statements::PreparedStatements;
use text::QueryText;

/// A session's ties to its connection.
pub struct Link {
    pub client: Rc<dyn Client>,
    pub interrupt: Arc<Interrupt>,
    pub stop_reading: StopReading,
    pub peer: Option<SocketAddr>,
    pub encryption: Option<Encryption>,
}

pub struct Session {
    pub(super) shared: Rc<SharedSession>,
    pub block: TransactionBlock,
    pub statements: PreparedStatements,
    pub portals: Portals,
    pub(super) plan_cache: PlanCache,
    pub(super) text: QueryText,
    activity: Arc<Mutex<Activity>>,
    /// A round trip is under way, so a cancel request that comes between two statements counts.
    keeps_cancel_requests: bool,
    /// The latest statement, if it has ended. A commit that follows it counts towards its time.
    pub(super) ended: Option<Execution>,
    /// The calls of `pg_reload_conf` that the session has obeyed.
    reloads: u64,
    /// Adds the session's id and user to all that its thread logs.
    _span: EnteredSpan,
}

impl Session {
    pub fn open(frontend: Arc<Frontend>, login: Login, link: Link) -> Result<Self> {
        let reloads = frontend.reloads.load(Ordering::Acquire);
        let catalog = frontend.catalog();
        let (admission, role) = frontend.logins.admit(&catalog, &login)?;
        let settings = Settings::for_login(&catalog, &role, &login)?;
        let Link { client, interrupt, stop_reading, peer, encryption } = link;
        let activity =
            Arc::new(Mutex::new(Activity::new(admission.role, admission.database, peer)));
        activity.lock().encryption = encryption;
        let key = frontend.backends.join(activity.clone(), interrupt.clone(), stop_reading)?;
        let _span = tracing::warn_span!("session", pid = key.id, user = login.user).entered();
        tracing::debug!(?peer, "the session has begun");
        let shared =
            Rc::new(SharedSession::new(frontend, client, interrupt, admission, key, settings));
        let session = Self {
            block: TransactionBlock::new(shared.clone()),
            statements: PreparedStatements::new(shared.clone()),
            portals: Portals::new(shared.clone()),
            shared,
            plan_cache: PlanCache::default(),
            text: QueryText::default(),
            activity,
            keeps_cancel_requests: false,
            ended: None,
            reloads,
            _span,
        };
        let SharedSession { frontend, admission, .. } = &*session.shared;
        let sessions = || frontend.backends.sessions_in(admission.database).len();
        admission.confirm(&frontend.catalog(), &login, sessions)?;
        Ok(session)
    }

    pub fn key(&self) -> BackendKey {
        self.shared.key
    }

    /// Returns a reader of `client_encoding`, which can change in mid-statement. It gives `None`
    /// once the session has ended.
    pub fn watch_encoding(&self) -> Box<dyn Fn() -> Option<Encoding>> {
        let shared = Rc::downgrade(&self.shared);
        Box::new(move || {
            Some(shared.upgrade()?.settings.try_borrow().ok()?.current().effects.encoding)
        })
    }

    /// Returns the text to which the position of the latest error refers.
    pub fn sql(&self) -> &str {
        &self.text.sql
    }

    /// Prepares to wait for the client. Returns the changed settings of which it must be told.
    pub fn become_idle(&mut self) -> Vec<(&'static str, String)> {
        OpenScan::pause_all();
        let changed = self.shared.settings.borrow_mut().take_unreported();
        let mut activity = self.activity.lock();
        if let Some((_, value)) = changed.iter().find(|(name, _)| *name == "application_name") {
            activity.application.clone_from(value);
        }
        activity.state = match self.block.status() {
            Status::Idle => "idle",
            Status::InBlock => "idle in transaction",
            Status::Failed => "idle in transaction (aborted)",
        };
        activity.state_changed_at = Timestamp::now();
        activity.transaction_started_at = self.block.started_at();
        changed
    }

    /// Returns how long the client may now stay silent.
    pub fn idle_timeout(&self) -> Option<Duration> {
        let effects = &self.shared.values().effects;
        match self.block.started_at() {
            Some(_) => effects.idle_in_transaction_timeout,
            None => effects.idle_session_timeout,
        }
    }

    pub fn idle_timeout_error(&self) -> Error {
        match self.block.started_at() {
            Some(_) => sql_error!(
                IdleInTransactionSessionTimeout,
                "terminating connection due to idle-in-transaction timeout"
            ),
            None => {
                sql_error!(IdleSessionTimeout, "terminating connection due to idle-session timeout")
            }
        }
    }

    /// Ends a round trip, and commits its transaction unless BEGIN has made that a block.
    pub fn sync(&mut self) -> Result<()> {
        self.keeps_cancel_requests = false;
        match self.ended.take() {
            _ if self.block.status() != Status::Idle => Ok(()),
            Some(mut execution) => execution.measure(|| self.commit()),
            None => self.commit(),
        }
    }

    /// The connection calls this after every error that it reports to the client.
    pub fn fail(&mut self) {
        self.keeps_cancel_requests = false;
        self.ended = None;
        self.block.fail(&mut self.portals);
    }

    /// Notes that the session waits for its client. A cancel request that comes now is dropped.
    pub fn note_idle(&mut self) {
        self.keeps_cancel_requests = false;
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        self.block.commit(&mut self.portals)
    }

    /// Starts the timeout of a statement, or of a message about one, and returns its transaction.
    /// In a failed block, a statement that is given must be one that ends the failure.
    pub(super) fn begin_statement(
        &mut self,
        statement: Option<&Statement>,
    ) -> Result<Rc<TransactionContext>> {
        if self.block.status() == Status::Failed && !statement.is_none_or(block::ends_failure) {
            return Err(aborted());
        }
        self.ended = None;
        self.reload_settings_if_asked();
        let values = self.shared.values();
        let timeout = values.effects.statement_timeout;
        if !self.keeps_cancel_requests || timeout.is_some() {
            self.shared.interrupt.arm(timeout);
        } else {
            self.shared.interrupt.check()?;
        }
        self.keeps_cancel_requests = timeout.is_none();
        let context = self.block.context()?.clone();
        context.transaction.set_lock_timeout(values.effects.lock_timeout);
        let logged_wait = values.effects.diagnosis.logged_lock_wait();
        context.transaction.workspace().locks.log_waits_of(logged_wait);
        self.shared.locks.log_waits_of(logged_wait);
        context.transaction.set_max_view_staleness(values.effects.max_view_staleness);
        self.activity.lock().start(&self.text.sql, context.started_at);
        Ok(context)
    }

    /// Begins to measure a statement. `text` is what the client sent, if the statement was made from
    /// a template of that. Returns `None` if there is no statement.
    pub(super) fn begin_execution(
        &self,
        prepared: &Prepared,
        text: Option<Rc<str>>,
    ) -> Option<Execution> {
        let mut identity = prepared.identity()?.clone();
        identity.text = text.unwrap_or(identity.text);
        let named = match prepared.statement() {
            Some(Statement::Execute { name, .. }) => self.statements.get(name).ok(),
            _ => None,
        };
        let executed = named.as_deref().unwrap_or(prepared);
        let mut execution = Execution::begin(&self.shared, identity, executed);
        if let Some(identity) = named.as_deref().and_then(Prepared::identity) {
            execution.count_as(identity);
        }
        self.activity.lock().query_id = execution.query_id();
        Some(execution)
    }

    /// A transaction keeps the defaults with which it began.
    fn reload_settings_if_asked(&mut self) {
        let reloads = self.shared.frontend.reloads.load(Ordering::Acquire);
        if reloads != self.reloads && self.block.started_at().is_none() {
            self.reloads = reloads;
            let catalog = self.shared.frontend.catalog();
            self.shared.settings.borrow_mut().reload(&catalog.session_defaults);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.block.rollback(&mut self.portals);
        if let Some(own) = self.shared.temporaries.schema() {
            drop_temporary_schemas(&self.shared.frontend, |schema| schema == own);
        }
        self.shared.locks.release_since(0);
        self.shared.frontend.restoring.lock().retain(|_, session| *session != self.shared.key.id);
        self.shared.frontend.backends.leave(self.shared.key);
    }
}

/// Drops the temporary schemas of sessions that have ended, in a transaction of its own. A failure
/// leaves them to the next start.
pub fn drop_temporary_schemas(frontend: &Arc<Frontend>, is_abandoned: impl Fn(SchemaId) -> bool) {
    let transaction =
        Transaction::begin(frontend.clone(), Arc::default(), Isolation::ReadCommitted, false);
    let dropped = ddl::drop_temporary_schemas(&transaction, is_abandoned);
    if let Err(error) = dropped.and_then(|()| transaction.commit()) {
        tracing::warn!(%error, "could not drop temporary tables");
    }
}
