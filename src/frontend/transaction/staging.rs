//! A transaction's private catalog: the committed one, with the DDL that it has staged.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::catalog::{Catalog, CatalogChange, StagedChanges};
use crate::ddl::PlannedJob;
use crate::plan::RelationId;

static NEXT_EDITION: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Default)]
pub(super) struct Staged {
    pub changes: StagedChanges,
    /// The jobs are in order of creation, so each comes after those that it reads.
    pub jobs: Vec<Rc<PlannedJob>>,
    /// This number is unique to the changes, so that a cached plan can tell when they differ.
    edition: u64,
}

pub(super) struct PrivateCatalog {
    /// The catalog of the current statement's snapshot.
    committed: Arc<Catalog>,
    /// `committed` with the staged changes applied.
    current: Arc<Catalog>,
    /// Savepoints share this, so it is copied on write.
    staged: Option<Rc<Staged>>,
}

impl PrivateCatalog {
    pub fn new(committed: Arc<Catalog>) -> Self {
        Self { current: committed.clone(), committed, staged: None }
    }

    pub fn committed(&self) -> &Catalog {
        &self.committed
    }

    pub fn current(&self) -> &Arc<Catalog> {
        &self.current
    }

    pub fn staged(&self) -> Option<&Rc<Staged>> {
        self.staged.as_ref()
    }

    /// Two private catalogs with the same version have the same contents.
    pub fn version(&self) -> (u64, Option<u64>) {
        (self.committed.version, self.staged.as_ref().map(|staged| staged.edition))
    }

    pub fn creates(&self, relation: RelationId) -> bool {
        self.staged.as_ref().is_some_and(|staged| staged.changes.creates(relation))
    }

    pub fn stage(&mut self, change: CatalogChange) {
        edit(&mut self.staged).changes.stage(&self.current, change.clone());
        Arc::make_mut(&mut self.current).apply(&change);
    }

    pub fn stage_job(&mut self, job: PlannedJob) {
        let jobs = &mut edit(&mut self.staged).jobs;
        match jobs.iter_mut().find(|earlier| earlier.relation == job.relation) {
            Some(earlier) => *earlier = Rc::new(job),
            None => jobs.push(Rc::new(job)),
        }
    }

    /// Goes back to the changes that were staged at some earlier point.
    pub fn restore(&mut self, staged: Option<Rc<Staged>>) {
        if self.staged.as_ref().map(Rc::as_ptr) != staged.as_ref().map(Rc::as_ptr) {
            self.staged = staged;
            self.current = self.apply(&self.committed);
        }
    }

    /// Moves the staged changes onto the catalog of a newer snapshot.
    pub fn rebase(&mut self, committed: Arc<Catalog>) {
        if !Arc::ptr_eq(&self.committed, &committed) {
            self.current = self.apply(&committed);
            self.committed = committed;
        }
    }

    /// Returns what [`Self::current`] would be after a [`Self::rebase`] onto `committed`.
    pub fn applied_to(&self, committed: &Arc<Catalog>) -> Arc<Catalog> {
        match Arc::ptr_eq(&self.committed, committed) {
            true => self.current.clone(),
            false => self.apply(committed),
        }
    }

    fn apply(&self, committed: &Arc<Catalog>) -> Arc<Catalog> {
        match &self.staged {
            Some(staged) => Arc::new(committed.with(staged.changes.changes())),
            None => committed.clone(),
        }
    }

    /// Tells whether `latest` differs in anything that a writer of the relation relies on: its
    /// definition, its types, its unique indexes, its place among partitions or the foreign keys that
    /// refer to it.
    pub fn is_redefined_in(&self, latest: &Catalog, relation: RelationId) -> bool {
        let seen = self.committed();
        let unique_indexes = |catalog: &Catalog| -> Vec<RelationId> {
            let indexes = catalog.indexes_on(relation);
            let enforced = indexes.filter(|(it, index)| it.is_published && index.is_unique);
            enforced.map(|(it, _)| it.id).collect()
        };
        let revisions = |catalog: &Catalog| -> u64 {
            let columns = catalog.relation(relation).into_iter().flat_map(|it| &it.columns);
            columns.map(|column| column.ty.revision()).sum()
        };
        let is_same = seen.relation(relation) == latest.relation(relation)
            && revisions(seen) == revisions(latest)
            && unique_indexes(seen) == unique_indexes(latest)
            && seen.placement(relation) == latest.placement(relation)
            && seen
                .references_into(relation)
                .map(|it| it.1)
                .eq(latest.references_into(relation).map(|it| it.1));
        !is_same && !self.creates(relation)
    }
}

fn edit(staged: &mut Option<Rc<Staged>>) -> &mut Staged {
    let staged = Rc::make_mut(staged.get_or_insert_default());
    staged.edition = NEXT_EDITION.fetch_add(1, Ordering::Relaxed);
    staged
}
