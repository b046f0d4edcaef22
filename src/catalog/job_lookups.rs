//! Finds jobs, their fragments and relations, and the jobs that they read.

use std::sync::Arc;

use super::{
    Catalog, EndedJob, Fragment, FragmentId, Job, JobState, Relation, RelationKind, VnodeMapping,
};
use crate::plan::RelationId;

impl Catalog {
    pub fn jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.jobs.values()
    }

    pub fn job(&self, id: RelationId) -> Option<&Arc<Job>> {
        self.jobs.get(&id)
    }

    pub fn ended_jobs(&self) -> impl ExactSizeIterator<Item = &Arc<EndedJob>> {
        self.ended_jobs.values()
    }

    pub fn ended_job(&self, id: RelationId) -> Option<&Arc<EndedJob>> {
        self.ended_jobs.get(&id)
    }

    pub fn fragments(&self) -> impl Iterator<Item = &Arc<Fragment>> {
        self.fragments.values()
    }

    /// Upstream first.
    pub fn fragments_of(&self, job: RelationId) -> impl Iterator<Item = &Arc<Fragment>> {
        let pairs = self.job_fragments.range((job, FragmentId(0))..=(job, FragmentId(u32::MAX)));
        pairs.filter_map(|(_, id)| self.fragments.get(id))
    }

    /// The relations that a job scans, once for each scan.
    pub fn upstreams_of(&self, job: RelationId) -> impl Iterator<Item = RelationId> {
        self.fragments_of(job).filter_map(|fragment| match fragment.distribution {
            crate::plan::fragment::Distribution::Upstream(relation) => Some(relation),
            _ => None,
        })
    }

    /// The job's own relation and its internal tables, in order of id.
    pub fn relations_of(&self, job: RelationId) -> Vec<RelationId> {
        let tables = self.fragments_of(job).flat_map(|fragment| &fragment.tables);
        let mut relations: Vec<_> = tables.copied().chain([job]).collect();
        relations.sort_unstable();
        relations
    }

    /// The table that an index is on. None for an index on a view, and for any other relation.
    pub fn indexed_table(&self, id: RelationId) -> Option<RelationId> {
        let on = self.relation(id)?.as_index()?.on;
        self.relation(on)?.as_table().map(|_| on)
    }

    /// Whether a job follows the change logs of its inputs. That of a table's index does so only
    /// until the index is finished and published, and from then on leaves it to the writers.
    pub fn follows_inputs(&self, job: &Job) -> bool {
        let is_published = || self.relation(job.id).is_some_and(|relation| relation.is_published);
        match job.state {
            JobState::Created => self.indexed_table(job.id).is_none() || !is_published(),
            state => state == JobState::Creating,
        }
    }

    /// The job that keeps a relation's rows in the view store, if one does.
    pub fn keeper_of(&self, relation: &Relation) -> Option<RelationId> {
        match &relation.kind {
            RelationKind::MaterializedView(_) => Some(relation.id),
            RelationKind::Index(index) if index.form.method.is_only_recorded() => None,
            RelationKind::Index(_) if self.indexed_table(relation.id).is_none() => {
                Some(relation.id)
            }
            RelationKind::Internal(table) => Some(table.job),
            _ => None,
        }
    }

    /// A relation and all that feed it, directly or not, each once.
    pub fn lineage(&self, id: RelationId) -> Vec<RelationId> {
        let mut lineage = vec![id];
        let mut next = 0;
        while let Some(&relation) = lineage.get(next) {
            for upstream in self.upstreams_of(relation) {
                if !lineage.contains(&upstream) {
                    lineage.push(upstream);
                }
            }
            next += 1;
        }
        lineage
    }

    pub fn mapping(&self, fragment: FragmentId) -> Option<&Arc<VnodeMapping>> {
        self.mappings.get(&fragment)
    }
}
