//! The life of a session's transaction.
//!
//! Every statement runs in a transaction. One that begins implicitly ends with the round trip.
//! BEGIN turns it into a block, which lasts until COMMIT or ROLLBACK. An error ends an implicit
//! transaction, but leaves a block failed: it then accepts only its end or a ROLLBACK TO.
//!
//! Portals end with the transaction or savepoint in which they were opened, so the methods that end
//! either take the session's [`Portals`].

use std::rc::Rc;

use super::portals::Portals;
use crate::client::Severity;
use crate::error::{Error, Result, bail, sql_error};
use crate::frontend::context::{Charge, SharedSession, TransactionContext};
use crate::frontend::settings::SettingsMark;
use crate::parser::{Statement, Transaction as Control, TransactionModes};
use crate::types::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// There is no block, though an implicit transaction may be under way.
    Idle,
    InBlock,
    Failed,
}

/// The kind of round trip that a statement is part of.
#[derive(Clone, Copy)]
pub enum RoundTrip {
    /// A Query message, which may hold several statements.
    Script { is_last: bool },
    /// The messages of the extended protocol up to a Sync.
    Pipeline,
}

pub struct TransactionBlock {
    shared: Rc<SharedSession>,
    open: Option<OpenTransaction>,
}

struct OpenTransaction {
    context: Rc<TransactionContext>,
    status: Status,
    /// A statement other than SET has run.
    has_work: bool,
    /// The session's part of each savepoint, at the same index as the transaction's part.
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    settings: SettingsMark,
    portals_opened: u64,
    _charge: Charge,
}

pub fn aborted() -> Error {
    sql_error!(
        InFailedSqlTransaction,
        "current transaction is aborted, commands ignored until end of transaction block"
    )
}

pub fn ends_failure(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::Transaction(
            Control::Commit { .. } | Control::Rollback { .. } | Control::RollbackTo(_)
        )
    )
}

impl TransactionBlock {
    pub fn new(shared: Rc<SharedSession>) -> Self {
        Self { shared, open: None }
    }

    pub fn status(&self) -> Status {
        self.open.as_ref().map_or(Status::Idle, |open| open.status)
    }

    /// Returns `None` between transactions.
    pub fn started_at(&self) -> Option<Timestamp> {
        self.open.as_ref().map(|open| open.context.started_at)
    }

    /// Returns the open transaction, and begins an implicit one if there is none.
    pub fn context(&mut self) -> Result<&Rc<TransactionContext>> {
        self.open_or_begin().map(|open| &open.context)
    }

    fn open_or_begin(&mut self) -> Result<&mut OpenTransaction> {
        let open = match self.open.take() {
            Some(open) => open,
            None => OpenTransaction {
                context: TransactionContext::begin(self.shared.clone())?,
                status: Status::Idle,
                has_work: false,
                savepoints: Vec::new(),
            },
        };
        Ok(self.open.insert(open))
    }

    pub fn note_work(&mut self) {
        if let Some(open) = &mut self.open {
            open.has_work = true;
        }
    }

    /// Tells whether the statement is outside a block, and only SET has preceded it.
    pub fn is_first(&self) -> bool {
        self.open.as_ref().is_none_or(|open| open.status == Status::Idle && !open.has_work)
    }

    /// Tells whether the statement is all of its transaction.
    pub fn is_alone(&self, round_trip: RoundTrip) -> Result<bool> {
        match round_trip {
            _ if !self.is_first() => Ok(false),
            RoundTrip::Script { is_last } => Ok(is_last),
            RoundTrip::Pipeline => self.shared.client.is_sync_next(),
        }
    }

    /// Fails inside a block. A command that a rollback could not take back calls this.
    pub fn refuse_in_block(&self, command: &str) -> Result<()> {
        if self.status() != Status::Idle {
            bail!(ActiveSqlTransaction, "{command} cannot run inside a transaction block");
        }
        Ok(())
    }

    /// Fails inside a block, and also after other work in the same round trip.
    pub fn refuse_after_work(&self, command: &str, round_trip: RoundTrip) -> Result<()> {
        self.refuse_in_block(command)?;
        match round_trip {
            _ if self.is_first() => Ok(()),
            RoundTrip::Script { .. } => {
                bail!(ActiveSqlTransaction, "{command} cannot run inside a transaction block")
            }
            RoundTrip::Pipeline => {
                bail!(ActiveSqlTransaction, "{command} cannot be executed within a pipeline")
            }
        }
    }

    /// Warns if a command whose effect ends with the transaction is all of that transaction.
    pub fn warn_if_alone(&self, command: &str, round_trip: RoundTrip) -> Result<()> {
        if self.is_alone(round_trip)? {
            let warning = sql_error!(
                NoActiveSqlTransaction,
                "{command} can only be used in transaction blocks"
            );
            self.shared.notify(Severity::Warning, warning);
        }
        Ok(())
    }

    /// Marks a block as failed after an error, or rolls back an implicit transaction.
    pub fn fail(&mut self, portals: &mut Portals) {
        match &mut self.open {
            Some(open) if open.status != Status::Idle => {
                open.status = Status::Failed;
                open.context.transaction.fail();
            }
            _ => self.rollback(portals),
        }
    }

    pub fn commit(&mut self, portals: &mut Portals) -> Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        // If the commit panics, `fail` must roll back what is left and not keep a failed block.
        open.status = Status::Idle;
        let transaction = &open.context.transaction;
        let dropped = self.shared.temporaries.drop_at_commit(transaction);
        let outcome = dropped.and_then(|()| transaction.commit());
        match outcome {
            Ok(()) => self.close(true, portals),
            Err(_) => self.rollback(portals),
        }
        outcome
    }

    pub fn rollback(&mut self, portals: &mut Portals) {
        if let Some(open) = &self.open {
            open.context.transaction.rollback();
            self.close(false, portals);
        }
    }

    fn close(&mut self, is_committed: bool, portals: &mut Portals) {
        portals.end_transaction(is_committed);
        self.shared.settings.borrow_mut().end_transaction(is_committed);
        self.open = None;
    }

    /// Runs BEGIN.
    pub fn begin(&mut self, modes: TransactionModes) -> Result<()> {
        if self.status() == Status::InBlock {
            let warning =
                sql_error!(ActiveSqlTransaction, "there is already a transaction in progress");
            self.shared.notify(Severity::Warning, warning);
        }
        let open = self.open_or_begin()?;
        open.context.set_modes(modes)?;
        open.status = Status::InBlock;
        Ok(())
    }

    /// Runs COMMIT or ROLLBACK, and returns the tag of the one that took place. A failed block
    /// rolls back either way.
    pub fn end(
        &mut self,
        commits: bool,
        chain: bool,
        portals: &mut Portals,
    ) -> Result<&'static str> {
        let name = |commits| if commits { "COMMIT" } else { "ROLLBACK" };
        let next_modes = match chain {
            true => {
                Some(self.require_block(&format!("{} AND CHAIN", name(commits)))?.context.modes())
            }
            false => None,
        };
        if self.status() == Status::Idle {
            let warning = sql_error!(NoActiveSqlTransaction, "there is no transaction in progress");
            self.shared.notify(Severity::Warning, warning);
        }
        let commits = commits && self.status() != Status::Failed;
        match commits {
            true => self.commit(portals)?,
            false => self.rollback(portals),
        }
        next_modes.map_or(Ok(()), |modes| self.begin(modes))?;
        Ok(name(commits))
    }

    pub fn savepoint(&mut self, name: &str, portals: &Portals) -> Result<()> {
        let savepoint = Savepoint {
            settings: self.shared.settings.borrow().mark(),
            portals_opened: portals.opened(),
            _charge: self.shared.allowance.charge(0)?,
        };
        let open = self.require_block("SAVEPOINT")?;
        open.context.transaction.savepoint(name);
        open.savepoints.push(savepoint);
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        let open = self.require_block("RELEASE SAVEPOINT")?;
        open.savepoints.truncate(open.context.transaction.release(name)?);
        Ok(())
    }

    pub fn rollback_to(&mut self, name: &str, portals: &mut Portals) -> Result<()> {
        let open = self.require_block("ROLLBACK TO SAVEPOINT")?;
        let index = open.context.transaction.rollback_to(name)?;
        open.savepoints.truncate(index + 1);
        open.status = Status::InBlock;
        let savepoint = &open.savepoints[index];
        open.context.shared.settings.borrow_mut().restore(savepoint.settings.clone());
        portals.close_since(savepoint.portals_opened);
        Ok(())
    }

    fn require_block(&mut self, command: &str) -> Result<&mut OpenTransaction> {
        match &mut self.open {
            Some(open) if open.status != Status::Idle => Ok(open),
            _ => bail!(NoActiveSqlTransaction, "{command} can only be used in transaction blocks"),
        }
    }
}
