//! The privileges needed by statements that neither run a query nor define anything.

use std::sync::Arc;

use super::Checker;
use crate::catalog::{Authority, Privileges, Relation, RoleId};
use crate::error::{Result, bail};
use crate::meta::{JobStatus, MetaClient};
use crate::parser::{AlterAction, Name, Show, SourceStatement, Statement};
use crate::plan::RelationId;

/// Looks up a name that a statement mentions.
type FindRelation<'a> = &'a dyn Fn(&Name) -> Result<Option<Arc<Relation>>>;

/// A job's error may quote a row, so a job is shown only to its owner and to roles that monitor.
pub fn jobs_seen_by(meta: &MetaClient, user: &Authority) -> Result<Vec<JobStatus>> {
    let mut jobs = meta.jobs()?;
    jobs.retain(|status| status.job.database == user.catalog.database().id);
    jobs.retain(|status| user.acts_as(RoleId::READ_ALL_STATS) || user.owns_job(&status.job));
    Ok(jobs)
}

/// Checks the right to cancel or end a session that logged in as `target`.
pub fn check_may_signal(user: &Authority, target: RoleId) -> Result<()> {
    if user.catalog.authority(target).is_superuser {
        user.require_superuser("signal a superuser's session")?;
    }
    if !user.acts_as(target) && !user.acts_as(RoleId::SIGNAL_BACKEND) {
        bail!(
            InsufficientPrivilege,
            "must be a member of the session's role or of pg_signal_backend"
        );
    }
    Ok(())
}

impl Checker<'_> {
    /// An unknown name passes, because the statement itself reports it.
    pub fn check_statement(&self, statement: &Statement, find: FindRelation) -> Result<()> {
        match statement {
            Statement::AlterSystem { .. } => self.check(|it| it.require_superuser("ALTER SYSTEM")),
            Statement::Recover => self.check(|user| user.require_superuser("RECOVER")),
            Statement::Backup(_) => self.check(|user| user.require_superuser("BACKUP")),
            Statement::Checkpoint => self.check(|user| user.require_superuser("do CHECKPOINT")),
            Statement::Source(statement) if !matches!(**statement, SourceStatement::WaitFor(_)) => {
                self.check(|user| user.require_superuser("manage a source or its tables"))
            }
            Statement::Show(Show::CreateSource(_)) => {
                self.check(|user| user.require_superuser("SHOW CREATE SOURCE"))
            }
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
            } => self.check_named(name, find, |user, relation| user.require_ownership(relation)),
            Statement::Wait(Some(name)) => {
                self.check_named(name, find, |user, view| user.require(view, Privileges::SELECT))
            }
            Statement::Describe(name) | Statement::Show(Show::Create(_, name)) => {
                self.check_named(name, find, |_, _| Ok(()))
            }
            _ => Ok(()),
        }
    }

    fn check_named(
        &self,
        name: &Name,
        find: FindRelation,
        check: impl FnOnce(&Authority, &Relation) -> Result<()>,
    ) -> Result<()> {
        self.check(|user| {
            let Some(relation) = find(name)? else {
                return Ok(());
            };
            user.require_path_to(&relation)?;
            check(user, user.latest(&relation))
        })
    }
}

/// Requires ownership of a job. An unknown id is refused too, because another role's job could take
/// it before the request reaches the coprocessor.
fn check_job(user: &Authority, id: RelationId) -> Result<()> {
    let ended = user.catalog.ended_job(id).map(|ended| &ended.job);
    let job = user.catalog.job_or_copy(id).or(ended);
    if !job.is_some_and(|job| user.owns_job(job)) {
        bail!(InsufficientPrivilege, "must be owner of job {id}");
    }
    Ok(())
}
