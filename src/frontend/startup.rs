//! What the frontend does before it admits the first session.

use std::sync::{Arc, Weak};

use super::catalog_cache::CatalogCache;
use super::services::Frontend;
use super::session::drop_temporary_schemas;
use super::transaction::{Isolation, Transaction, replan_jobs};
use crate::access::{Logins, verifier_of};
use crate::backends::Backends;
use crate::catalog::{Role, RoleId};
use crate::epoch::Committer;
use crate::error::Result;
use crate::maintain::Maintainer;
use crate::meta::MetaClient;
use crate::source::{Services, Sources};
use crate::types::Timestamp;
use crate::{system, threads, txn};

impl Frontend {
    /// Also drops the temporary tables that a crash left, and plans the jobs of an older release.
    pub fn new(
        committer: Committer,
        maintainer: Maintainer,
        meta: MetaClient,
    ) -> Result<Arc<Self>> {
        let catalogs = CatalogCache::new(committer.clone(), meta.subscribe()?, system::entries()?)?;
        let transactions = txn::Manager::new(committer.clone());
        let timeline = committer.snapshot().store.timeline_id()?;
        let frontend = Arc::new_cyclic(|host: &Weak<Self>| Self {
            sources: Sources::new(Services {
                committer: committer.clone(),
                maintainer: maintainer.clone(),
                meta: meta.clone(),
                transactions: transactions.clone(),
                host: host.clone(),
                timeline,
            }),
            meta,
            committer,
            maintainer,
            catalogs,
            transactions,
            started_at: Timestamp::now(),
            logins: Logins::default(),
            statements: Default::default(),
            reloads: Default::default(),
            restoring: Default::default(),
            backends: Backends::default(),
        });
        let host = Arc::downgrade(&frontend);
        frontend.transactions.log_lock_waits_with(Box::new(move |waiter, waited| {
            if let Some(host) = host.upgrade() {
                system::log_lock_wait(host.server_state(), &host.catalog(), waiter, waited);
            }
        }));
        drop_temporary_schemas(&frontend, |_| true);
        // No index may miss a write, so this precedes the first session and the sources.
        threads::in_background("planner", || replan_jobs(&frontend))?;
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
