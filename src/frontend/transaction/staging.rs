//! The transaction's private catalog, and the table locks that keep definitions still.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Isolation, Transaction};
use crate::catalog::{Catalog, CatalogChange, JobOptions, Relation, StagedChanges};
use crate::error::{Result, bail};
use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::plan::fragment::JobGraph;
use crate::txn::{LockOutcome, Reader, Workspace};

static NEXT_EDITION: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Default)]
pub(super) struct Staged {
    pub changes: StagedChanges,
    /// In order of creation, and so upstream first.
    pub jobs: Vec<Rc<PlannedJob>>,
    /// Tells these changes from all others, for the sake of cached plans.
    pub edition: u64,
}

/// A job that starts at the commit, if its relation is still there.
pub struct PlannedJob {
    pub relation: RelationId,
    pub graph: JobGraph,
    pub statement: String,
    pub options: JobOptions,
}

impl Staged {
    pub fn applied(staged: Option<&Self>, committed: &Arc<Catalog>) -> Arc<Catalog> {
        match staged {
            Some(staged) => Arc::new(committed.with(staged.changes.changes())),
            None => committed.clone(),
        }
    }
}

impl Transaction {
    /// For a relation or a schema.
    pub fn new_id(&self) -> Result<u32> {
        self.frontend.meta.new_id()
    }

    pub fn stage(&self, change: impl Into<CatalogChange>) {
        let change = change.into();
        let mut seen = self.seen.borrow_mut();
        self.edit_staged(|staged| staged.changes.stage(&seen.catalog, change.clone()));
        Arc::make_mut(&mut seen.catalog).apply(&change);
    }

    pub fn stage_job(&self, job: PlannedJob) {
        self.edit_staged(|staged| staged.jobs.push(Rc::new(job)));
    }

    fn edit_staged(&self, edit: impl FnOnce(&mut Staged)) {
        let mut staged = self.staged.borrow_mut();
        let staged = Rc::make_mut(staged.get_or_insert_default());
        staged.edition = NEXT_EDITION.fetch_add(1, Ordering::Relaxed);
        edit(staged);
    }

    pub(super) fn set_staged(&self, staged: Option<Rc<Staged>>) {
        let mut current = self.staged.borrow_mut();
        if current.as_ref().map(Rc::as_ptr) != staged.as_ref().map(Rc::as_ptr) {
            let mut seen = self.seen.borrow_mut();
            seen.catalog = Staged::applied(staged.as_deref(), &seen.committed);
            *current = staged;
        }
    }

    /// Whether no one else knows the relation yet.
    pub fn creates(&self, relation: RelationId) -> bool {
        self.staged.borrow().as_ref().is_some_and(|staged| staged.changes.creates(relation))
    }

    /// With the staged changes, whatever the snapshot: what privileges are judged by.
    pub fn latest_catalog(&self) -> Arc<Catalog> {
        let (_, latest) = self.frontend.catalogs.snapshot();
        match Arc::ptr_eq(&latest, &self.seen.borrow().committed) {
            true => self.catalog(),
            false => Staged::applied(self.staged.borrow().as_deref(), &latest),
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Locks a relation, and makes sure that the statement knows its present definition.
    pub fn lock(&self, relation: &Relation, mode: LockMode, waits: bool) -> Result<()> {
        let grant = self.workspace.lock_table(relation.id, mode, waits)?;
        if grant == LockOutcome::Refused {
            bail!(LockNotAvailable, "could not obtain lock on relation \"{}\"", relation.name);
        }
        // The statement should also see the rows of those that it waited for.
        let is_behind =
            grant == LockOutcome::AfterWaiting && self.isolation() == Isolation::ReadCommitted;
        if is_behind || self.was_redefined(relation.id) {
            return Err(self.workspace.lose_race());
        }
        Ok(())
    }

    fn was_redefined(&self, relation: RelationId) -> bool {
        let seen = &self.seen.borrow().committed;
        if self.workspace.latest().catalog.version == seen.version {
            return false;
        }
        let (_, latest) = self.frontend.catalogs.snapshot();
        let unique_indexes = |catalog: &Catalog| -> Vec<RelationId> {
            let indexes = catalog.indexes_on(relation);
            let enforced = indexes.filter(|(it, index)| it.is_published && index.is_unique);
            enforced.map(|(it, _)| it.id).collect()
        };
        let is_same = seen.relation(relation) == latest.relation(relation)
            && unique_indexes(seen) == unique_indexes(&latest)
            && seen
                .references_to(relation)
                .map(|it| it.1)
                .eq(latest.references_to(relation).map(|it| it.1));
        !is_same && !self.creates(relation)
    }

    /// All committed rows and the transaction's own, whatever its snapshot: what a new constraint
    /// must hold for. It stays true of a table whose writers are locked out.
    pub fn latest_reader(&self) -> Reader {
        Reader { snapshot: self.workspace.latest(), ..self.reader() }
    }

    pub fn reader(&self) -> Reader {
        let (own, views) = (self.workspace.mark(), Default::default());
        Reader { snapshot: self.snapshot(), views, catalog: self.catalog(), own }
    }
}
