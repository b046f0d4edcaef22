//! Transaction control and LOCK.

use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{IsolationLevel, LockMode, Statement, Transaction, TransactionModes};
use crate::error::{Error, Result};

const ISOLATION_LEVELS: [(&str, IsolationLevel); 4] = [
    ("read uncommitted", IsolationLevel::ReadUncommitted),
    ("read committed", IsolationLevel::ReadCommitted),
    ("repeatable read", IsolationLevel::RepeatableRead),
    ("serializable", IsolationLevel::Serializable),
];

const LOCK_MODES: [(&str, LockMode); 8] = [
    ("access share mode", LockMode::AccessShare),
    ("row share mode", LockMode::RowShare),
    ("row exclusive mode", LockMode::RowExclusive),
    ("share update exclusive mode", LockMode::ShareUpdateExclusive),
    ("share mode", LockMode::Share),
    ("share row exclusive mode", LockMode::ShareRowExclusive),
    ("exclusive mode", LockMode::Exclusive),
    ("access exclusive mode", LockMode::AccessExclusive),
];

const NOISE: [&str; 2] = ["work", "transaction"];

impl StatementParser<'_> {
    pub fn transaction_statement(&mut self) -> Result<Option<Statement>> {
        let control = if self.eat("begin") {
            self.eat_any(&NOISE);
            Transaction::Begin(self.transaction_modes()?)
        } else if self.eat("start transaction") {
            Transaction::Start(self.transaction_modes()?)
        } else if self.eat_any(&["commit", "end"]) {
            self.eat_any(&NOISE);
            Transaction::Commit { chain: self.chain() }
        } else if self.eat_any(&["rollback prepared", "prepare transaction"]) {
            return Err(Error::unsupported("two-phase commit"));
        } else if self.eat_any(&["rollback", "abort"]) {
            self.eat_any(&NOISE);
            match self.eat("to") {
                true => Transaction::RollbackTo(self.savepoint_name()?),
                false => Transaction::Rollback { chain: self.chain() },
            }
        } else if self.eat("savepoint") {
            Transaction::Savepoint(self.identifier()?)
        } else if self.eat("release") {
            Transaction::Release(self.savepoint_name()?)
        } else if self.eat("set constraints") {
            let names = if self.eat("all") { Vec::new() } else { self.list(Self::name)? };
            let is_deferred = self.expect_choice(&[("deferred", true), ("immediate", false)])?;
            return Ok(Some(Statement::SetConstraints { names, is_deferred }));
        } else if self.eat("set transaction snapshot") {
            return Err(Error::unsupported("SET TRANSACTION SNAPSHOT"));
        } else if self.eat_any(&[
            "set transaction",
            "set local transaction",
            "set session transaction",
        ]) {
            Transaction::SetModes(self.transaction_modes()?)
        } else if self.eat("set session characteristics as transaction") {
            Transaction::SetDefaultModes(self.transaction_modes()?)
        } else {
            return self.eat("lock").then(|| self.lock()).transpose();
        };
        Ok(Some(Statement::Transaction(control)))
    }

    fn chain(&mut self) -> bool {
        !self.eat("and no chain") && self.eat("and chain")
    }

    fn savepoint_name(&mut self) -> Result<String> {
        self.eat("savepoint");
        self.identifier()
    }

    fn transaction_modes(&mut self) -> Result<TransactionModes> {
        let mut modes = TransactionModes::default();
        while !self.is_at_statement_end() {
            if self.eat("isolation level") {
                modes.isolation = Some(self.expect_choice(&ISOLATION_LEVELS)?);
            } else if !self.eat_any(&["deferrable", "not deferrable"]) {
                let access = [("read only", true), ("read write", false)];
                modes.read_only = Some(self.expect_choice(&access)?);
            }
            self.eat_token(&Token::Comma);
        }
        Ok(modes)
    }

    fn lock(&mut self) -> Result<Statement> {
        self.eat("table");
        let tables = self.list(|parser| {
            parser.eat("only");
            parser.name()
        })?;
        let mode = match self.eat("in") {
            true => self.expect_choice(&LOCK_MODES)?,
            false => LockMode::AccessExclusive,
        };
        Ok(Statement::Lock { tables, mode, nowait: self.eat("nowait") })
    }
}
