//! The rights that statements need which neither run a query nor define anything.

use crate::catalog::{Authority, Privileges, Relation, RoleId};
use crate::error::{Result, bail};
use crate::frontend::Frontend;
use crate::frontend::session::Context;
use crate::meta::JobStatus;
use crate::parser::{AlterAction, Name, Show, Statement};
use crate::plan::RelationId;

impl Frontend {
    /// A job's error may quote a row, so a job is shown to its owner and to those who monitor.
    pub(in crate::frontend) fn jobs_seen_by(&self, user: &Authority) -> Result<Vec<JobStatus>> {
        let mut jobs = self.meta.jobs()?;
        jobs.retain(|status| user.acts_as(RoleId::READ_ALL_STATS) || user.owns_job(&status.job));
        Ok(jobs)
    }
}

impl Context {
    /// A name that leads nowhere is left for the statement itself to report.
    pub fn check_statement(&self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::AlterSystem { .. } => self.check(|it| it.require_superuser("ALTER SYSTEM")),
            Statement::Recover => self.check(|user| user.require_superuser("RECOVER")),
            Statement::Backup(_) => self.check(|user| user.require_superuser("BACKUP")),
            Statement::Checkpoint => self.check(|user| user.require_superuser("do CHECKPOINT")),
            Statement::CancelJobs(ids) => {
                self.check(|user| ids.iter().try_for_each(|id| check_job(user, RelationId(*id))))
            }
            Statement::Refresh(name)
            | Statement::Alter {
                name,
                action:
                    AlterAction::SetRateLimit(_)
                    | AlterAction::SetMaxLag(_)
                    | AlterAction::SetParallelism { .. },
                ..
            } => self.check_named(name, |user, relation| user.require_ownership(relation)),
            Statement::Wait(Some(name)) => {
                self.check_named(name, |user, view| user.require(view, Privileges::SELECT))
            }
            Statement::Describe(name) | Statement::Show(Show::Create(_, name)) => {
                self.check_named(name, |_, _| Ok(()))
            }
            _ => Ok(()),
        }
    }

    fn check_named(
        &self,
        name: &Name,
        check: impl FnOnce(&Authority, &Relation) -> Result<()>,
    ) -> Result<()> {
        self.check(|user| {
            let Some(relation) = self.look_up(|binder| binder.find_relation(name))? else {
                return Ok(());
            };
            user.require_path_to(&relation)?;
            check(user, user.latest(&relation))
        })
    }
}

/// An id that is no job yet could become another's before the request arrives, so it is refused too.
fn check_job(user: &Authority, id: RelationId) -> Result<()> {
    let ended = user.catalog.ended_job(id).map(|ended| &ended.job);
    let job = user.catalog.job(id).map(|job| &**job).or(ended);
    if !job.is_some_and(|job| user.owns_job(job)) {
        bail!(InsufficientPrivilege, "must be owner of job {id}");
    }
    Ok(())
}
