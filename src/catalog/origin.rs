//! A followed table's origin: the upstream table that it mirrors, and whether it does so just now.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Catalog, Job, Relation, RelationKind, SourceId, Stop};
use crate::error::{Result, sql_error};
use crate::plan::{ColumnId, RelationId};
use crate::remote::Lsn;
use crate::types::{Typmod, quote_identifier};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub source: SourceId,
    pub shape: Shape,
    /// When `shape` got its present columns. Transactions before this may have had other ones.
    pub shaped_at: Lsn,
    pub columns: Vec<FollowedColumn>,
    /// The key's columns in the order of the upstream's index. Without any, the table is a bag.
    pub key: Vec<ColumnId>,
    /// The table was created with `(*)`, so it can gain the upstream's new columns.
    pub has_all_columns: bool,
    /// The stream's transactions before this position are ignored, because the copy has them.
    pub since: Lsn,
    pub state: OriginState,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FollowedColumn {
    pub local: ColumnId,
    /// The upstream's `attnum`.
    pub number: i16,
    /// In transactions before this position, the upstream table may lack the column.
    pub added_at: Lsn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum OriginState {
    Copying(CopyJob),
    Following,
    Stopped(Stop),
}

/// The job that copies a table. It has no fragments, and its source runs it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyJob {
    pub job: Job,
    pub kind: CopyKind,
    /// The upstream's estimate, which stands until the copy has counted the rows.
    pub estimated_rows: u64,
}

/// The kinds are ordered by how little of the table can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CopyKind {
    /// Like `Verify`, but only a user has asked for it, so it can be cancelled without harm.
    Requested,
    /// The table goes on following, and can be read, while a copy looks for differences.
    Verify,
    /// The table stands still, and cannot be read, until the copy has corrected it.
    Repair,
    /// The table has never been complete.
    First,
}

/// An upstream table as its catalog last described it. PostgreSQL replicates no DDL, so comparing
/// two shapes is the only way to learn of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub is_partitioned: bool,
    pub columns: Vec<ShapeColumn>,
    /// The greatest `attnum` that has been given out, dropped columns included.
    pub last_number: i16,
    /// The `relfilenode` of the table, or of each partition, by OID. A rewrite changes it. A
    /// partition's is followed by the ids of the transactions that attached it and its ancestors.
    pub files: BTreeMap<u32, String>,
    /// The OID of its row in `pg_publication_rel`, which changes if it leaves and joins again.
    pub membership: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShapeColumn {
    pub number: i16,
    pub name: String,
    pub type_oid: u32,
    pub typmod: Typmod,
    pub base: BaseType,
    /// The expression of a generated column.
    pub generated: Option<String>,
    /// The `xmin` of its row in `pg_attribute`, which every ALTER COLUMN changes.
    pub version: String,
    /// Its value in the rows that are older than the column.
    pub missing: Option<String>,
}

/// What is left of an upstream type once domains and arrays are unwrapped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaseType {
    pub oid: u32,
    pub typmod: Typmod,
    pub schema: String,
    pub name: String,
    /// How many arrays were unwrapped.
    pub arrays: u8,
    /// An enum's labels in their order, each with its OID.
    pub labels: Option<Vec<(u32, String)>>,
}

impl Origin {
    pub fn copy(&self) -> Option<&CopyJob> {
        if let OriginState::Copying(copy) = &self.state { Some(copy) } else { None }
    }

    pub fn stop(&self) -> Option<&Stop> {
        if let OriginState::Stopped(stop) = &self.state { Some(stop) } else { None }
    }

    /// Tells whether the table is as of its source's position, and so may be read.
    pub fn is_in_step(&self) -> bool {
        self.stop().is_none() && self.copy().is_none_or(|copy| copy.kind <= CopyKind::Verify)
    }

    pub fn state_name(&self) -> &'static str {
        match &self.state {
            OriginState::Copying(CopyJob { kind: CopyKind::First, .. }) => "copying",
            OriginState::Copying(_) => "resyncing",
            OriginState::Following => "following",
            OriginState::Stopped(_) => "stopped",
        }
    }
}

impl Shape {
    pub fn column(&self, number: i16) -> Option<&ShapeColumn> {
        self.columns.iter().find(|column| column.number == number)
    }

    pub fn column_named(&self, name: &str) -> Option<&ShapeColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The qualified name, quoted for SQL.
    pub fn sql_name(&self) -> String {
        format!("{}.{}", quote_identifier(&self.schema), quote_identifier(&self.name))
    }
}

impl Relation {
    pub fn origin(&self) -> Option<&Origin> {
        self.as_table()?.origin.as_deref()
    }

    pub fn origin_mut(&mut self) -> Option<&mut Origin> {
        let RelationKind::Table(table) = &mut self.kind else { return None };
        table.origin.as_deref_mut()
    }

    /// Fails for a followed table, which only its source may change. `action` is what was tried.
    pub fn check_is_local(&self, action: &str) -> Result<()> {
        let Some(origin) = self.origin() else { return Ok(()) };
        let (name, upstream) = (&self.name, origin.shape.sql_name());
        let error =
            sql_error!(WrongObjectType, "cannot {action} table \"{name}\", which is read-only");
        Err(error
            .with_detail(format!("It follows {upstream} of a source."))
            .with_hint("Make the change on the upstream database."))
    }
}

impl Catalog {
    pub fn copy(&self, table: RelationId) -> Option<&CopyJob> {
        self.relations.get(&table)?.origin()?.copy()
    }

    pub fn job_or_copy(&self, id: RelationId) -> Option<&Job> {
        self.job(id).map(|job| &**job).or_else(|| Some(&self.copy(id)?.job))
    }

    /// The unfinished copies of all sources.
    pub fn copies(&self) -> impl Iterator<Item = &CopyJob> {
        self.followed.iter().filter_map(|(_, table)| self.copy(*table))
    }

    /// The tables whose copies may read from the upstream: the oldest that are not paused.
    pub fn admitted_copies(&self, source: SourceId) -> impl Iterator<Item = RelationId> {
        let copies = self.tables_of(source).filter_map(|(_, origin)| origin.copy());
        let unpaused = copies.filter(|copy| copy.job.options.rate_limit != Some(0));
        unpaused.map(|copy| copy.job.id).take(self.system.max_creating_jobs as usize)
    }

    /// Finds a table that is out of step with its source, among a relation and all that feed it.
    pub fn out_of_step_beneath(&self, id: RelationId) -> Option<&Arc<Relation>> {
        if self.out_of_step.is_empty() {
            return None;
        }
        self.relation(self.lineage(id).into_iter().find(|id| self.out_of_step.contains(id))?)
    }
}
