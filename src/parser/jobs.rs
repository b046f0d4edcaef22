//! The statements that watch and steer jobs.

use super::statement_parser::StatementParser;
use super::{AlterAction, Statement};
use crate::error::{Error, Result, sql_error};

impl StatementParser<'_> {
    pub fn job_statement(&mut self) -> Result<Option<Statement>> {
        Ok(Some(if self.eat("wait") {
            let names_one = self.eat_any(&["materialized view", "index"]);
            Statement::Wait(names_one.then(|| self.name()).transpose()?)
        } else if self.eat_any(&["cancel jobs", "cancel job"]) {
            Statement::CancelJobs(self.list(Self::job_id)?)
        } else if self.eat("recover") {
            Statement::Recover
        } else if self.eat("flush") {
            Statement::Flush
        } else if self.eat("describe") {
            self.eat("table");
            Statement::Describe(self.name()?)
        } else if self.eat("refresh materialized view") {
            self.eat("concurrently");
            let name = self.name()?;
            self.with_data();
            Statement::Refresh(name)
        } else {
            return Ok(None);
        }))
    }

    fn job_id(&mut self) -> Result<u32> {
        let id = self.integer()?;
        u32::try_from(id).map_err(|_| sql_error!(UndefinedObject, "job {id} does not exist"))
    }

    /// What follows `ALTER ... SET`, if it concerns the job.
    pub fn job_change(&mut self) -> Result<Option<AlterAction>> {
        if self.eat("set backfill_rate_limit") {
            self.expect_assignment()?;
            let limit = if self.eat("default") { None } else { Some(self.count()?) };
            Ok(Some(AlterAction::SetRateLimit(limit.and_then(|limit| limit.try_into().ok()))))
        } else if self.eat("set max_lag") {
            self.expect_assignment()?;
            Ok(Some(AlterAction::SetMaxLag(
                (!self.eat("default")).then(|| self.value()).transpose()?,
            )))
        } else if self.eat("set parallelism") {
            self.expect_assignment()?;
            let count =
                if self.eat_any(&["adaptive", "auto", "default"]) { 0 } else { self.count()? };
            let actors = u64::try_from(count).map_err(|_| invalid_count(count))?;
            let deferred = self.eat("deferred");
            Ok(Some(AlterAction::SetParallelism {
                actors: (actors > 0).then_some(actors),
                deferred,
            }))
        } else {
            Ok(None)
        }
    }

    /// An integer, which like any setting's value may be quoted.
    fn count(&mut self) -> Result<i64> {
        let text = self.value()?;
        text.trim().parse().map_err(|_| invalid_count(text))
    }

    pub fn alter_system(&mut self) -> Result<Statement> {
        if self.eat("reset") {
            let name = (!self.eat("all")).then(|| self.setting_name()).transpose()?;
            return Ok(Statement::AlterSystem { name, values: Vec::new() });
        }
        self.expect("set")?;
        let name = self.setting_name()?;
        self.expect_assignment()?;
        let values = if self.eat("default") { Vec::new() } else { self.list(Self::value)? };
        Ok(Statement::AlterSystem { name: Some(name), values })
    }
}

fn invalid_count(value: impl std::fmt::Display) -> Error {
    sql_error!(InvalidParameterValue, "invalid value \"{value}\": expected a whole number")
}
