//! Jobs and their fragments. A job fills and then maintains the relation whose id it shares.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Authority, CORRECTION_COUNT, Catalog, DatabaseId, JOB_LAYOUT, Privileges, Relation, RoleId,
};
use crate::error::Error;
use crate::plan::RelationId;
use crate::plan::fragment::{Distribution, FragmentPlan, Head};
use crate::types::Timestamp;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: RelationId,
    #[serde(default)]
    pub database: DatabaseId,
    pub statement: String,
    pub state: JobState,
    pub options: JobOptions,
    /// When it was created or last rebuilt, which also tells its state from that of an earlier build.
    pub started_at: Timestamp,
    /// Who answers for it once its relation is gone.
    #[serde(default)]
    pub first_owner: RoleId,
    /// The [`super::JOB_LAYOUT`] of the release that planned it.
    #[serde(default)]
    pub layout: u32,
    /// How many [corrections](super::corrections) that release had.
    #[serde(default)]
    pub corrections: usize,
    /// Its relation was complete once, and is not yet complete again.
    #[serde(default)]
    pub is_rebuild: bool,
    /// The release of the time zone database that it was planned with, if its results depend on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone_database: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobState {
    /// The name and the dependencies are reserved.
    Initial,
    /// The fragments are stored, but a view that they read is still creating.
    Waiting,
    /// The fragments run, and their scans have rows ahead.
    Creating,
    Created,
    /// Even its rebuild has failed. The job no longer runs, and reads evaluate its query.
    Failed,
    /// Its outdated fragments are gone, and start-up has not yet been able to make new ones.
    Unplanned {
        keeps_rows: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobOptions {
    /// Outlives its session, and recovery.
    pub is_background: bool,
    /// Rows a second for the whole job. Zero pauses it.
    pub rate_limit: Option<u64>,
    pub parallelism: Parallelism,
    /// Of the fragments that neither scan nor are singletons.
    pub vnode_count: u32,
    /// Commits beneath the finished view return only once it is no further behind than this.
    #[serde(default)]
    pub max_lag: Option<Duration>,
}

/// Actors per fragment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Parallelism {
    /// One per worker.
    Adaptive,
    Fixed(u32),
}

/// What is remembered of a job once it is no longer creating.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndedJob {
    pub job: Job,
    pub name: String,
    pub ending: Ending,
    pub rows_done: u64,
    pub rows_total: u64,
    pub ended_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Finished,
    Cancelled,
    Failed(Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FragmentId(pub u32);

/// A fragment as the scheduler completed it. Its actors are in its [`super::VnodeMapping`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fragment {
    pub id: FragmentId,
    pub job: RelationId,
    /// Its number within the job. A job's fragments have consecutive ids.
    pub number: u32,
    pub distribution: Distribution,
    pub vnode_count: u32,
    pub flags: FragmentFlags,
    /// The fragments of the same job that send to this one.
    pub upstream: Vec<FragmentId>,
    /// Its internal tables, by slot.
    pub tables: Vec<RelationId>,
    pub plan: FragmentPlan,
}

/// What recovery and the tracker need to know of a fragment without reading its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FragmentFlags {
    pub scans: bool,
    pub materializes: bool,
    pub reads_clock: bool,
}

impl Job {
    /// A job that has no fragments yet.
    pub fn new(
        database: DatabaseId,
        relation: &Relation,
        statement: String,
        options: JobOptions,
    ) -> Self {
        Self {
            id: relation.id,
            database,
            statement,
            state: JobState::Initial,
            options,
            started_at: Timestamp::now(),
            first_owner: relation.access.owner,
            layout: JOB_LAYOUT,
            corrections: CORRECTION_COUNT,
            is_rebuild: false,
            zone_database: relation.zone_database(),
        }
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.state, JobState::Initial | JobState::Waiting | JobState::Creating)
    }

    /// Its relation has never been complete, and cannot be read.
    pub fn is_first_backfill(&self) -> bool {
        self.is_unfinished() && !self.is_rebuild
    }

    /// Its relation can be read, but only by computing it from its definition.
    pub fn is_bypassed(&self) -> bool {
        self.is_rebuild
            || matches!(self.state, JobState::Failed | JobState::Unplanned { keeps_rows: false })
    }

    /// Whether it goes at a recovery, having never been placed or having only a session for owner.
    pub fn is_abandoned(&self) -> bool {
        self.state == JobState::Initial || (self.is_unfinished() && !self.options.is_background)
    }

    /// Whether changes flow through its fragments.
    pub fn is_running(&self) -> bool {
        matches!(self.state, JobState::Creating | JobState::Created)
    }
}

impl Catalog {
    /// Names a relation in the log, with its schema, and with its database unless that is the first.
    pub fn logged_name(&self, id: RelationId) -> String {
        let Some(relation) = self.relation(id) else { return id.to_string() };
        let Some(schema) = self.schema(relation.schema) else { return relation.name.clone() };
        match self.database_with_id(schema.database).filter(|it| it.id != DatabaseId::FIRST) {
            Some(database) => format!("{}.{}.{}", database.name, schema.name, relation.name),
            None => format!("{}.{}", schema.name, relation.name),
        }
    }

    /// Whether a role may see the rows on which a job fails. It must be able to read every relation
    /// that the job scans, because a row can have columns that neither the job's view nor a plain
    /// view beneath it shows.
    pub fn may_see_failing_rows(&self, user: &Authority, job: RelationId) -> bool {
        self.fragments_of(job).all(|fragment| match &fragment.plan.head {
            Head::Scan(scan) => self.relation(scan.relation).is_some_and(|input| {
                let input = user.latest(input);
                user.require_path_to(input).and(user.require_all(input, Privileges::SELECT)).is_ok()
            }),
            Head::Operator(_) => true,
        })
    }

    /// Names the view that holds an error, for the session that is creating these views.
    pub fn explain_to_creator(&self, error: Error, created: &[RelationId]) -> Error {
        match error.view.and_then(|id| self.relation(RelationId(id))) {
            Some(view) if view.as_index().is_none() => {
                let owner = self.authority(view.access.owner);
                let shows_row =
                    created.contains(&view.id) && self.may_see_failing_rows(&owner, view.id);
                error.naming_view(&view.name, shows_row)
            }
            _ => error,
        }
    }
}

impl Fragment {
    /// The id of the same job's fragment with this number.
    pub fn sibling(&self, number: usize) -> FragmentId {
        FragmentId(self.id.0 - self.number + number as u32)
    }
}

impl FragmentFlags {
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        [(self.scans, "SCAN"), (self.materializes, "MATERIALIZE"), (self.reads_clock, "CLOCK")]
            .into_iter()
            .filter_map(|(is_set, name)| is_set.then_some(name))
    }
}

impl fmt::Display for Parallelism {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Adaptive => formatter.write_str("ADAPTIVE"),
            Self::Fixed(actors) => write!(formatter, "FIXED({actors})"),
        }
    }
}
