//! The life of a session's transaction.
//!
//! Every statement runs in one. It begins implicitly, and then ends with the round trip; BEGIN
//! turns it into a block, which lasts until COMMIT or ROLLBACK. An error ends an implicit
//! transaction, but leaves a block failed: it then takes nothing but its end or a ROLLBACK TO.

use std::rc::Rc;

use super::allowance::Charge;
use super::{Context, Session};
use crate::error::{Error, Result, bail, sql_error};
use crate::frontend::client::{Severity, Tag};
use crate::frontend::settings::{Mark, isolation_name};
use crate::parser::{Statement, Transaction as Control, TransactionModes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// No block. An implicit transaction may be under way.
    Idle,
    InBlock,
    Failed,
}

/// Where a statement stands in its round trip.
#[derive(Clone, Copy)]
pub enum Place {
    Script { is_last: bool },
    Pipeline,
}

pub struct Block {
    pub context: Rc<Context>,
    status: Status,
    /// Something other than a SET has run.
    has_work: bool,
    /// In step with the transaction's own stack.
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    settings: Mark,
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

impl Session {
    pub fn status(&self) -> Status {
        self.block.as_ref().map_or(Status::Idle, |block| block.status)
    }

    /// Follows every error that the client is told of.
    pub fn fail(&mut self) {
        self.keeps_cancel_requests = false;
        match &mut self.block {
            Some(block) if block.status != Status::Idle => {
                block.status = Status::Failed;
                block.context.transaction.fail();
            }
            _ => self.rollback(),
        }
    }

    /// The open transaction, begun now if there is none.
    pub(super) fn block(&mut self) -> Result<&mut Block> {
        let block = match self.block.take() {
            Some(block) => block,
            None => {
                let context = Context::begin(self.shared.clone())?;
                Block { context, status: Status::Idle, has_work: false, savepoints: Vec::new() }
            }
        };
        Ok(self.block.insert(block))
    }

    pub(in crate::frontend) fn note_work(&mut self) {
        if let Some(block) = &mut self.block {
            block.has_work = true;
        }
    }

    /// Whether a commit right after this statement would commit nothing else but settings.
    pub(in crate::frontend) fn is_first(&self) -> bool {
        self.block.as_ref().is_none_or(|block| block.status == Status::Idle && !block.has_work)
    }

    /// Whether the statement is all of its transaction.
    pub(in crate::frontend) fn is_alone(&self, place: Place) -> Result<bool> {
        match place {
            _ if !self.is_first() => Ok(false),
            Place::Script { is_last } => Ok(is_last),
            Place::Pipeline => self.shared.client.is_sync_next(),
        }
    }

    /// For what a rollback could not take back.
    pub(in crate::frontend) fn refuse_in_block(&self, command: &str) -> Result<()> {
        if self.status() != Status::Idle {
            bail!(ActiveSqlTransaction, "{command} cannot run inside a transaction block");
        }
        Ok(())
    }

    /// For what must also be the first of its round trip.
    pub(in crate::frontend) fn refuse_after_work(&self, command: &str, place: Place) -> Result<()> {
        self.refuse_in_block(command)?;
        match place {
            _ if self.is_first() => Ok(()),
            Place::Script { .. } => {
                bail!(ActiveSqlTransaction, "{command} cannot run inside a transaction block")
            }
            Place::Pipeline => {
                bail!(ActiveSqlTransaction, "{command} cannot be executed within a pipeline")
            }
        }
    }

    /// For what lasts only as long as the transaction.
    pub(in crate::frontend) fn warn_if_alone(&self, command: &str, place: Place) -> Result<()> {
        if self.is_alone(place)? {
            let warning = sql_error!(
                NoActiveSqlTransaction,
                "{command} can only be used in transaction blocks"
            );
            self.shared.notify(Severity::Warning, warning);
        }
        Ok(())
    }

    pub(in crate::frontend) fn commit(&mut self) -> Result<()> {
        let Some(block) = &mut self.block else { return Ok(()) };
        // Should the commit panic, what is left is rolled back and not kept as a failed block.
        block.status = Status::Idle;
        let transaction = &block.context.transaction;
        let dropped = self.shared.temporaries.drop_at_commit(transaction);
        match dropped.and_then(|()| transaction.commit()) {
            Ok(()) => self.end_transaction(true),
            Err(error) => {
                self.rollback();
                return Err(error);
            }
        }
        Ok(())
    }

    pub(super) fn rollback(&mut self) {
        if let Some(block) = &self.block {
            block.context.transaction.rollback();
            self.end_transaction(false);
        }
    }

    fn end_transaction(&mut self, is_committed: bool) {
        self.portals.retain(|_, portal| portal.survives(is_committed));
        self.shared.settings.borrow_mut().end_transaction(is_committed);
        self.block = None;
    }

    pub(in crate::frontend) fn control(&mut self, control: &Control, place: Place) -> Result<Tag> {
        Ok(Tag::from(match control {
            Control::Begin(modes) => self.begin_block(*modes).map(|()| "BEGIN")?,
            Control::Start(modes) => self.begin_block(*modes).map(|()| "START TRANSACTION")?,
            Control::Commit { chain } => self.end_block("COMMIT", *chain)?,
            Control::Rollback { chain } => self.end_block("ROLLBACK", *chain)?,
            Control::Savepoint(name) => {
                let settings = self.shared.settings.borrow().mark();
                let (portals_opened, _charge) = (self.portals_opened, self.allowance.charge(0)?);
                let savepoint = Savepoint { settings, portals_opened, _charge };
                let block = self.require_block("SAVEPOINT")?;
                block.context.transaction.savepoint(name);
                block.savepoints.push(savepoint);
                "SAVEPOINT"
            }
            Control::Release(name) => {
                let block = self.require_block("RELEASE SAVEPOINT")?;
                block.savepoints.truncate(block.context.transaction.release(name)?);
                "RELEASE"
            }
            Control::RollbackTo(name) => self.rollback_to(name).map(|()| "ROLLBACK")?,
            Control::SetModes(modes) => {
                self.warn_if_alone("SET TRANSACTION", place)?;
                self.block()?.context.set_modes(*modes).map(|()| "SET")?
            }
            Control::SetDefaultModes(modes) => self.set_default_modes(*modes).map(|()| "SET")?,
        }))
    }

    fn begin_block(&mut self, modes: TransactionModes) -> Result<()> {
        if self.status() == Status::InBlock {
            let warning =
                sql_error!(ActiveSqlTransaction, "there is already a transaction in progress");
            self.shared.notify(Severity::Warning, warning);
        }
        let block = self.block()?;
        block.context.set_modes(modes)?;
        block.status = Status::InBlock;
        Ok(())
    }

    /// Gives the command that really took place.
    fn end_block(&mut self, command: &'static str, chain: bool) -> Result<&'static str> {
        let next_modes = match chain {
            true => Some(self.require_block(&format!("{command} AND CHAIN"))?.context.modes()),
            false => None,
        };
        let command = match self.status() {
            Status::InBlock => command,
            Status::Failed => "ROLLBACK",
            Status::Idle => {
                let warning =
                    sql_error!(NoActiveSqlTransaction, "there is no transaction in progress");
                self.shared.notify(Severity::Warning, warning);
                command
            }
        };
        match command {
            "COMMIT" => self.commit()?,
            _ => self.rollback(),
        }
        next_modes.map_or(Ok(()), |modes| self.begin_block(modes))?;
        Ok(command)
    }

    fn rollback_to(&mut self, name: &str) -> Result<()> {
        let block = self.require_block("ROLLBACK TO SAVEPOINT")?;
        let index = block.context.transaction.rollback_to(name)?;
        block.savepoints.truncate(index + 1);
        block.status = Status::InBlock;
        let savepoint = &block.savepoints[index];
        let (settings, portals_opened) = (savepoint.settings.clone(), savepoint.portals_opened);
        self.shared.settings.borrow_mut().restore(settings);
        self.portals.retain(|_, portal| portal.number < portals_opened);
        Ok(())
    }

    fn set_default_modes(&mut self, modes: TransactionModes) -> Result<()> {
        let mut settings = self.shared.settings.borrow_mut();
        if let Some(level) = modes.isolation {
            settings.set("default_transaction_isolation", Some(isolation_name(level)), false)?;
        }
        if let Some(is_read_only) = modes.read_only {
            settings.set(
                "default_transaction_read_only",
                Some(&is_read_only.to_string()),
                false,
            )?;
        }
        Ok(())
    }

    fn require_block(&mut self, command: &str) -> Result<&mut Block> {
        match &mut self.block {
            Some(block) if block.status != Status::Idle => Ok(block),
            _ => bail!(NoActiveSqlTransaction, "{command} can only be used in transaction blocks"),
        }
    }
}
