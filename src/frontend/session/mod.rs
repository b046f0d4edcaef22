//! One client's state: its transaction, prepared statements and portals.
//!
//! Both protocols take the same road. Text becomes a [`Prepared`] statement, a statement with
//! values becomes a [`Portal`], and running a portal gives a tag or a lazy stream of rows.

mod allowance;
mod block;
mod context;
mod cursor;
mod env;
mod listing;
mod plan_cache;
mod portal;
mod prepared;

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;

use super::Frontend;
use super::backends::{Activity, BackendKey, StopReading};
use super::client::{Client, Tag};
use super::ddl::Temporaries;
use super::statements::{Outcome, Request};
use crate::batch::{Reservation, out_of_memory};
use crate::catalog::RoleId;
use crate::error::{Error, Interrupt, Result, sql_error};
use crate::parser::{self, Parsed};
use crate::storage::OpenScan;
use crate::sync::Mutex;
use crate::types::Timestamp;
use allowance::Allowance;
use block::Block;
pub use block::{Place, Status};
pub(super) use context::{Context, Shared};
pub(super) use cursor::Cursor;
pub(super) use env::StatementEnv;
use listing::{Listed, Listing};
use plan_cache::PlanCache;
use portal::Portal;
pub use prepared::RESULT_TYPE_CHANGED;
pub(super) use prepared::{Planned, Prepared};

/// About what a token comes to, with its part of the syntax tree and of the plan.
const TOKEN_BYTES: usize = 400;
/// So many are admitted however little memory is free.
const FREE_TOKENS: usize = 250_000;

/// Who asks for a session.
pub struct Login {
    pub user: String,
    /// The role that the client has shown itself to be, if there is one.
    pub role: Option<RoleId>,
    pub database: String,
    pub settings: Vec<(String, String)>,
}

/// A session's ties to its connection.
pub struct Link {
    pub client: Rc<dyn Client>,
    pub interrupt: Arc<Interrupt>,
    pub stop_reading: StopReading,
    pub peer: Option<SocketAddr>,
}

/// How a run ended. The caller tells the client.
pub enum Completion {
    Done(Tag),
    /// The portal gave all the rows that were asked for, and may have more.
    Suspended,
    /// There was no statement.
    Empty,
}

pub struct Session {
    pub(super) shared: Rc<Shared>,
    activity: Arc<Mutex<Activity>>,
    block: Option<Block>,
    /// The unnamed statement and portal have the empty name.
    statements: HashMap<String, (Rc<Prepared>, Option<Listed>)>,
    portals: HashMap<String, Portal>,
    portals_opened: u64,
    plan_cache: PlanCache,
    sql: Rc<str>,
    /// Of the latest text that was parsed.
    tokens: usize,
    allowance: Allowance,
    /// A cancel request that comes between two statements of this round trip still counts.
    keeps_cancel_requests: bool,
}

impl Session {
    pub fn open(frontend: Arc<Frontend>, login: Login, link: Link) -> Result<Self> {
        let (admission, settings) = frontend.admit(&login)?;
        let settings = RefCell::new(settings);
        let Link { client, interrupt, stop_reading, peer } = link;
        let activity = Arc::new(Mutex::new(Activity::new(admission.role, peer)));
        let key = frontend.backends.join(activity.clone(), interrupt.clone(), stop_reading)?;
        let sequences = RefCell::default();
        let shared = Shared {
            locks: frontend.transactions.session_locks(interrupt.clone()),
            temporaries: Temporaries::default(),
            frontend,
            client,
            interrupt,
            admission,
            key,
            settings,
            sequences,
            statements: Listing::default(),
            cursors: Listing::default(),
        };
        Ok(Self {
            shared: Rc::new(shared),
            activity,
            block: None,
            statements: HashMap::new(),
            portals: HashMap::new(),
            portals_opened: 0,
            plan_cache: PlanCache::default(),
            sql: "".into(),
            tokens: 0,
            allowance: Allowance::default(),
            keeps_cancel_requests: false,
        })
    }

    pub fn key(&self) -> BackendKey {
        self.shared.key
    }

    /// The text to which the position of the latest error refers.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// The client's turn has come. Gives the changed settings of which it must be told.
    pub fn become_idle(&mut self) -> Vec<(&'static str, String)> {
        OpenScan::pause_all();
        let changed = self.shared.settings.borrow_mut().take_unreported();
        let mut activity = self.activity.lock();
        if let Some((_, value)) = changed.iter().find(|(name, _)| *name == "application_name") {
            activity.application.clone_from(value);
        }
        activity.state = match self.status() {
            Status::Idle => "idle",
            Status::InBlock => "idle in transaction",
            Status::Failed => "idle in transaction (aborted)",
        };
        activity.state_changed_at = Timestamp::now();
        activity.transaction_started_at = self.block.as_ref().map(|it| it.context.started_at);
        changed
    }

    /// How long the client may now stay silent.
    pub fn idle_timeout(&self) -> Option<Duration> {
        let effects = &self.shared.values().effects;
        match self.block {
            Some(_) => effects.idle_in_transaction_timeout,
            None => effects.idle_session_timeout,
        }
    }

    pub fn idle_timeout_error(&self) -> Error {
        match self.block {
            Some(_) => sql_error!(
                IdleInTransactionSessionTimeout,
                "terminating connection due to idle-in-transaction timeout"
            ),
            None => {
                sql_error!(IdleSessionTimeout, "terminating connection due to idle-session timeout")
            }
        }
    }

    /// The simple protocol. The statements share one implicit transaction, which is committed
    /// before the last of them is reported done.
    pub fn run_script(&mut self, sql: &str) -> Result<Completion> {
        self.sql = sql.into();
        self.close_statement("");
        self.close_portal("");
        if let Some(tag) = self.run_cached(sql)? {
            return self.sync().map(|()| Completion::Done(tag));
        }
        let (statements, _memory) = self.parse(sql)?;
        let mut statements = statements.into_iter().peekable();
        let mut completion = Completion::Empty;
        while let Some(parsed) = statements.next() {
            let is_last = statements.peek().is_none();
            let tag = self.run_in_script(parsed, Place::Script { is_last })?;
            if is_last {
                completion = Completion::Done(tag);
            } else {
                self.shared.client.complete(tag)?;
            }
        }
        self.sync()?;
        Ok(completion)
    }

    /// A long text counts against the memory for queries, for as long as the reservation lives.
    fn parse(&mut self, sql: &str) -> Result<(Vec<Parsed>, Option<Reservation>)> {
        let (pool, mut memory) = (self.shared.frontend.query_memory(), None);
        let statements = parser::parse_metered(sql, |tokens| {
            self.tokens = tokens;
            if tokens <= FREE_TOKENS {
                return Ok(());
            }
            let memory = memory.get_or_insert_with(|| Reservation::new(pool));
            memory
                .cover((tokens - FREE_TOKENS) * TOKEN_BYTES)
                .map_err(|_| out_of_memory("the text of a query"))
        })?;
        Ok((statements, memory))
    }

    /// About what a statement takes that has just been parsed, perhaps as part of a script.
    fn weigh(&self, prepared: &Prepared) -> usize {
        let text_bytes = prepared.parsed.as_ref().map_or(0, |parsed| parsed.text.len());
        prepared.sql.len() + TOKEN_BYTES * self.tokens.min(text_bytes)
    }

    fn run_in_script(&mut self, parsed: Parsed, place: Place) -> Result<Tag> {
        let env = self.begin_statement(Some(&parsed.statement))?.env(Vec::new());
        self.run_and_send(&Prepared::direct(parsed, self.sql.clone()), env, place)
    }

    fn run_and_send(
        &mut self,
        prepared: &Prepared,
        env: Rc<StatementEnv>,
        place: Place,
    ) -> Result<Tag> {
        match self.run(Request { prepared, env, place })? {
            Outcome::Done(tag) => Ok(tag),
            Outcome::Rows(mut result) => {
                self.shared.client.describe(&result.shape)?;
                let count = self.shared.send_rows(&mut result.rows, &result.shape, None)?;
                Ok(result.tag.with_count(count))
            }
        }
    }

    /// Ends a round trip, and commits its transaction unless BEGIN has made that a block.
    pub fn sync(&mut self) -> Result<()> {
        self.keeps_cancel_requests = false;
        if self.status() == Status::Idle { self.commit() } else { Ok(()) }
    }

    /// A cancel request that comes while the session waits for its client is dropped.
    pub fn note_idle(&mut self) {
        self.keeps_cancel_requests = false;
    }

    /// Starts the clock of a statement, or of a message about one, in its transaction.
    fn begin_statement(&mut self, statement: Option<&parser::Statement>) -> Result<Rc<Context>> {
        if self.status() == Status::Failed && !statement.is_none_or(block::ends_failure) {
            return Err(block::aborted());
        }
        let values = self.shared.values();
        let timeout = values.effects.statement_timeout;
        if !self.keeps_cancel_requests || timeout.is_some() {
            self.shared.interrupt.arm(timeout);
        } else {
            self.shared.interrupt.check()?;
        }
        self.keeps_cancel_requests = timeout.is_none();
        let context = self.block()?.context.clone();
        context.transaction.set_lock_timeout(values.effects.lock_timeout);
        context.transaction.set_max_view_staleness(values.effects.max_view_staleness);
        self.activity.lock().start(&self.sql, context.started_at);
        Ok(context)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.rollback();
        if let Some(own) = self.shared.temporaries.schema() {
            self.shared.frontend.drop_temporary_schemas(|schema| schema == own);
        }
        self.shared.locks.release_since(0);
        self.shared.frontend.backends.leave(self.shared.key);
    }
}
