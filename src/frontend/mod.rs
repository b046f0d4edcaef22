//! Sessions, and everything between a statement's text and its rows.
//!
//! A [`Session`] lives on its connection's thread. What sessions share is the [`Frontend`]: the
//! way to the meta coprocessor, the cache of its catalog, the views and the locks.

mod access;
mod backends;
mod catalog_cache;
mod client;
mod copy;
mod ddl;
mod encoding;
mod overview;
mod profile;
mod session;
mod settings;
mod statements;
mod subscription;
mod system;
mod transaction;

use std::sync::Arc;

pub use access::Challenge;
pub use backends::BackendKey;
use backends::Backends;
use catalog_cache::CatalogCache;
pub use client::{Client, Format, Formats, RowShape, Severity, Tag};
#[cfg(any(test, feature = "fuzz"))]
pub use copy::fuzz as fuzz_copy;
pub use overview::{Detail, Footprint, JobSummary, Overview, RelationSummary};
pub use session::{Completion, Link, Login, RESULT_TYPE_CHANGED, Session, Status};

use crate::epoch::Committer;
use crate::error::Result;
use crate::maintain::Maintainer;
use crate::meta::MetaClient;
use crate::txn;
use crate::types::Timestamp;

pub struct Frontend {
    meta: MetaClient,
    committer: Committer,
    maintainer: Maintainer,
    catalogs: CatalogCache,
    transactions: Arc<txn::Manager>,
    started_at: Timestamp,
    logins: access::Logins,
    pub backends: Backends,
}

impl Frontend {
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
            logins: access::Logins::default(),
            backends: Backends::default(),
        });
        frontend.drop_temporary_schemas(|_| true);
        frontend.replan_jobs()?;
        Ok(frontend)
    }

    /// The share of `--memory` on which statements draw.
    pub fn query_memory(&self) -> &crate::storage::Pool {
        &self.committer.scratch().memory().queries
    }

    /// Ends every session and admits no more. A commit that is under way finishes first.
    pub fn terminate_sessions(&self) {
        self.backends.terminate_all();
    }
}
