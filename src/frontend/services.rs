//! The handles that all sessions share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::catalog_cache::CatalogCache;
use super::settings;
use crate::access::Logins;
use crate::backends::Backends;
use crate::catalog::{Catalog, DatabaseId};
use crate::epoch::Committer;
use crate::maintain::Maintainer;
use crate::memory::Pool;
use crate::meta::MetaClient;
use crate::plan::RelationId;
use crate::source::Sources;
use crate::sync::Mutex;
use crate::system::{ServerState, StatementStats};
use crate::txn;
use crate::types::Timestamp;

pub struct Frontend {
    pub(super) meta: MetaClient,
    pub(super) committer: Committer,
    pub(super) maintainer: Maintainer,
    pub(super) catalogs: CatalogCache,
    pub(super) transactions: Arc<txn::Manager>,
    pub(super) started_at: Timestamp,
    pub(super) logins: Logins,
    pub(super) statements: StatementStats,
    /// How often `pg_reload_conf` has been called.
    pub(super) reloads: AtomicU64,
    /// The tables whose retention is on hold, each with the id of the session that restores it.
    pub(super) restoring: Mutex<BTreeMap<RelationId, i32>>,
    pub backends: Backends,
    pub sources: Sources,
}

impl Frontend {
    /// Returns the catalog of all databases as of the latest commit.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalogs.snapshot().1
    }

    /// Returns what the sessions of one database see of [`Self::catalog`].
    pub(super) fn catalog_in(&self, database: DatabaseId) -> Arc<Catalog> {
        self.catalogs.snapshot_in(Some(database)).1
    }

    /// Returns the share of `--memory` on which statements draw.
    pub fn query_memory(&self) -> &Pool {
        &self.committer.scratch().memory().queries
    }

    pub(super) fn server_state(&self) -> ServerState<'_> {
        ServerState {
            meta: &self.meta,
            maintainer: &self.maintainer,
            transactions: &self.transactions,
            backends: &self.backends,
            sources: &self.sources,
            statements: &self.statements,
            reloads: &self.reloads,
            started_at: self.started_at,
            settings: settings::listed,
        }
    }
}
