//! What the frontend does before it admits the first session.

use std::sync::Arc;
use std::thread;

use super::catalog_cache::CatalogCache;
use super::services::Frontend;
use super::session::drop_temporary_schemas;
use super::transaction::{Isolation, Transaction};
use crate::access::{Logins, verifier_of};
use crate::backends::Backends;
use crate::catalog::{JobState, Role, RoleId};
use crate::config::THREAD_STACK_BYTES;
use crate::epoch::Committer;
use crate::error::{Error, Result};
use crate::maintain::Maintainer;
use crate::meta::MetaClient;
use crate::types::Timestamp;
use crate::{ddl, system, txn};

impl Frontend {
    /// Also drops the temporary tables that a crash left, and plans the jobs of an older release.
    pub fn new(
        committer: Committer,
        maintainer: Maintainer,
        meta: MetaClient,
    ) -> Result<Arc<Self>> {
        let catalogs = CatalogCache::new(committer.clone(), meta.subscribe()?, system::entries()?)?;
        let transactions = txn::Manager::new(committer.clone());
        let frontend = Arc::new(Self {
            meta,
            committer,
            maintainer,
            catalogs,
            transactions,
            started_at: Timestamp::now(),
            logins: Logins::default(),
            backends: Backends::default(),
        });
        drop_temporary_schemas(&frontend, |_| true);
        replan_jobs(&frontend)?;
        Ok(frontend)
    }

    /// Gives root a password, unless it has one already.
    pub fn set_first_password(self: &Arc<Self>, password: &str) -> Result<()> {
        let transaction =
            Transaction::begin(self.clone(), Arc::default(), Isolation::ReadCommitted, false);
        let catalog = transaction.catalog();
        if let Some(root) = catalog.role(RoleId::ROOT).filter(|root| root.verifier.is_none()) {
            transaction.stage(Role { verifier: Some(verifier_of(password)?), ..Role::clone(root) });
        }
        transaction.commit()
    }
}

/// Plans the jobs of an older release again. This precedes the first session, because no index may
/// miss a write.
fn replan_jobs(frontend: &Arc<Frontend>) -> Result<()> {
    let catalog = frontend.catalog();
    let jobs = catalog.jobs().filter(|job| matches!(job.state, JobState::Unplanned { .. }));
    // A view is younger than all that it reads, so the order of ids is upstream first.
    let ids: Vec<_> = jobs.map(|job| job.id).collect();
    if ids.is_empty() {
        return Ok(());
    }
    let plan = |id| {
        let transaction =
            Transaction::begin(frontend.clone(), Arc::default(), Isolation::ReadCommitted, true);
        ddl::replan_job(id, &transaction.reader(), &transaction.facts())
    };
    let replan_all = || ids.iter().try_for_each(|id| frontend.meta.replan(*id, plan(*id)));
    // The binder recurses, so it needs a stack as large as a session's.
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(THREAD_STACK_BYTES);
        let outcome = builder.spawn_scoped(scope, replan_all).ok()?;
        outcome.join().ok()
    })
    .unwrap_or_else(|| Err(Error::internal("the views could not be planned again")))
}
