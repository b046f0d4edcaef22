//! What an expression needs from outside.

use std::cell::Cell;
use std::net::SocketAddr;

use super::CatalogFunction;
use crate::error::{Error, Interrupt, Result, bail};
use crate::types::datetime::Styles;
use crate::types::{Datum, RegKind, Row, TimeZone, Timestamp};

/// What an expression may ask of its surroundings. In a view that is only the time zone.
pub trait Env {
    fn time_zone(&self) -> &TimeZone;

    fn parameter(&self, index: usize) -> Result<Datum> {
        Err(Error::internal(format!("parameter ${} has no value here", index + 1)))
    }

    fn outer(&self, index: usize) -> Result<Datum> {
        Err(Error::internal(format!("outer value {index} has no value here")))
    }

    fn subquery(&self, _id: usize, _args: &[Datum]) -> Result<Datum> {
        Err(Error::unsupported("a subquery in this context"))
    }

    fn check_interrupt(&self) -> Result<()> {
        Ok(())
    }

    /// Fails if there is no memory for a value that is about to be made.
    fn make_room(&self, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Accounts for a value that has been made and lasts until the next row, and fails if there is
    /// no memory for it.
    fn count_value(&self, bytes: usize) -> Result<()> {
        self.make_room(bytes)
    }

    fn session(&self) -> Result<&dyn SessionEnv> {
        Err(Error::unsupported("in this context, a function that depends on the session"))
    }
}

/// The environment of a view, which has only a time zone.
pub struct ZoneEnv(pub TimeZone);

impl Env for ZoneEnv {
    fn time_zone(&self) -> &TimeZone {
        &self.0
    }
}

/// Evaluates what must not depend on the writer's `DateStyle` and `IntervalStyle`, such as an
/// index's key.
#[inline]
pub fn unstyled<T>(env: &dyn Env, evaluate: impl FnOnce(&dyn Env) -> T) -> T {
    let zone = env.time_zone();
    if zone.styles == Styles::DEFAULT { evaluate(env) } else { evaluate(&ZoneEnv(zone.unstyled())) }
}

/// The environment of constant folding. A plan's constants are not counted against any memory
/// limit, so a large one fails with 53200 here, and is left to be computed when the query runs.
pub struct FoldingEnv {
    zone: TimeZone,
    made_bytes: Cell<usize>,
}

impl FoldingEnv {
    /// An IN list is one value, though no larger than its syntax tree.
    const MAX_VALUE_BYTES: usize = 64 << 20;
    const MAX_MADE_BYTES: usize = 8 << 20;

    pub fn new(zone: TimeZone) -> Self {
        Self { zone, made_bytes: Cell::new(0) }
    }
}

impl Env for FoldingEnv {
    fn time_zone(&self) -> &TimeZone {
        &self.zone
    }

    fn make_room(&self, bytes: usize) -> Result<()> {
        if bytes > Self::MAX_VALUE_BYTES || self.made_bytes.get() > Self::MAX_MADE_BYTES {
            bail!(OutOfMemory, "constant is too large to fold");
        }
        Ok(())
    }

    fn count_value(&self, bytes: usize) -> Result<()> {
        self.made_bytes.update(|made| made + bytes);
        self.make_room(bytes)
    }
}

/// A database's OID, and one number or two. A key of one kind never equals a key of the other.
pub type AdvisoryKey = (u32, i64, Option<i32>);

#[derive(Clone, Copy)]
pub struct AdvisoryLock {
    pub key: AdvisoryKey,
    pub is_exclusive: bool,
}

/// How long an advisory lock lasts.
#[derive(Clone, Copy)]
pub enum LockScope {
    Session,
    Transaction,
}

/// What only a session knows: its clock, its settings, its sequences and its catalog.
pub trait SessionEnv {
    fn transaction_time(&self) -> Timestamp;
    fn statement_time(&self) -> Timestamp;

    fn setting(&self, name: &str) -> Result<String>;
    /// Returns where a setting's value comes from, and the value that RESET would give it.
    fn setting_origin(&self, name: &str) -> Result<(&'static str, String)>;
    /// Returns the value as it will be shown.
    fn set_setting(&self, name: &str, value: &str, is_local: bool) -> Result<String>;
    fn database(&self) -> String;
    fn database_id(&self) -> u32;
    fn user(&self) -> String;
    fn user_id(&self) -> u32;
    /// The user before any SET ROLE.
    fn session_user(&self) -> String;
    fn backend_id(&self) -> i32;
    fn interrupt(&self) -> &Interrupt;
    fn search_path(&self, with_implicit: bool) -> Vec<String>;
    /// The rows of `pg_prepared_statements`.
    fn prepared_statements(&self) -> Vec<Row>;
    /// The rows of `pg_cursors`.
    fn cursors(&self) -> Vec<Row>;

    /// The client's end of the connection.
    fn client_address(&self) -> Option<SocketAddr>;
    fn server_address(&self) -> Option<SocketAddr>;
    /// The rows of a table of `pg_catalog`.
    fn system_rows(&self, table: &str) -> Result<Vec<Row>>;

    /// The transaction's id, which the first call assigns.
    fn transaction_id(&self) -> Result<u64>;
    /// Whether the transaction has written or has asked for its id, as it has in PostgreSQL then.
    fn has_transaction_id(&self) -> bool;
    /// The id from which `age` counts: the transaction's own if it has asked for it.
    fn newest_transaction_id(&self) -> u64;
    /// The id of the last change of an object in the catalog.
    fn last_change_of(&self, oid: u32) -> Result<u64>;

    fn next_value(&self, sequence: u32) -> Result<i64>;
    /// The value that `sequence` last gave to this session, or that any sequence did if it is
    /// `None`.
    fn current_value(&self, sequence: Option<u32>) -> Result<i64>;
    fn set_value(&self, sequence: u32, value: i64, is_called: bool) -> Result<()>;

    /// Takes an advisory lock. It returns false if another session holds the lock and `waits` is
    /// false.
    fn lock(&self, lock: AdvisoryLock, scope: LockScope, waits: bool) -> Result<bool>;
    /// Undoes one [`Self::lock`] for the session. False if there was none.
    fn unlock(&self, lock: AdvisoryLock) -> bool;
    fn unlock_all(&self);

    fn reg_oid(&self, kind: RegKind, name: &str) -> Result<u32>;
    fn reg_name(&self, kind: RegKind, oid: u32) -> Option<String>;
    /// The body of a function that reads the catalog, such as `pg_get_viewdef`.
    fn catalog_function(&self, function: CatalogFunction, args: &[Datum]) -> Result<Datum>;
}
