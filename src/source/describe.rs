//! Reads the definitions of upstream tables, and judges whether they can be followed.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::handle::Handle;
use super::options::Config;
use crate::catalog::{Shape, ShapeColumn};
use crate::error::{Error, Result, SqlState, sql_error};
use crate::remote::{Connection, Lsn};
use crate::types::quote_literal;

const TABLES: &str = include_str!("../../sql/source/tables.sql");
pub(super) const BASE_TYPE: &str = include_str!("../../sql/source/base_type.sql");

/// A row of `sql/source/tables.sql`.
#[derive(Deserialize)]
pub struct Description {
    pub shape: Shape,
    /// Where the upstream's WAL ended while this was the table's definition. Only
    /// [`describe_exactly`] sets it.
    #[serde(skip)]
    pub at: Lsn,
    kind: char,
    has_children: bool,
    is_readable: bool,
    has_row_security: bool,
    /// The source's role, quoted for SQL.
    pub(super) role: String,
    pub(super) is_published: bool,
    is_filtered: bool,
    publishes_all_changes: bool,
    has_unpublished_generated: bool,
    /// The columns of the replica identity and of the primary key, unless that is deferrable.
    keys: Vec<Vec<String>>,
    /// The partitions that hold rows, or else the table itself.
    leaves: Vec<Leaf>,
}

#[derive(Deserialize)]
struct Leaf {
    oid: u32,
    name: String,
    rows: u64,
    is_logged: bool,
    is_empty: bool,
    has_full_identity: bool,
    identity: Vec<String>,
}

/// The descriptions by OID. A table that has been dropped has none.
pub type Descriptions = BTreeMap<u32, Description>;

pub(super) fn oid_array(oids: impl Iterator<Item = u32>) -> String {
    format!("'{{{}}}'::oid[]", oids.map(|oid| oid.to_string()).collect::<Vec<_>>().join(","))
}

pub async fn describe(
    connection: &mut Connection,
    config: &Config,
    handle: &Handle,
    oids: &[u32],
) -> Result<Descriptions> {
    // Measuring a partition waits for its lock, so only new ones are measured.
    let catalog = handle.services.catalog();
    let known =
        catalog.tables_of(handle.id).flat_map(|(_, origin)| origin.shape.files.keys().copied());
    // The user's text goes in last, so that nothing within it is replaced.
    let sql = TABLES
        .replace(":base_type", BASE_TYPE)
        .replace(":tables", &oid_array(oids.iter().copied()))
        .replace(":known", &oid_array(known))
        .replace(":publication", &quote_literal(&config.publication));
    let described: Vec<Description> = connection.select(&sql).await?;
    Ok(described.into_iter().map(|it| (it.shape.oid, it)).collect())
}

/// Also finds a position at which the descriptions held, by reading them before and after it.
pub async fn describe_exactly(
    connection: &mut Connection,
    config: &Config,
    handle: &Handle,
    oids: &[u32],
) -> Result<Descriptions> {
    let mut before = describe(connection, config, handle, oids).await?;
    loop {
        let at = connection.query_value("SELECT pg_current_wal_insert_lsn()", 0).await?;
        let mut after = describe(connection, config, handle, oids).await?;
        let is_steady = |(oid, it): (&u32, &Description)| {
            before.get(oid).is_some_and(|before| has_same_columns(&before.shape, &it.shape))
        };
        if after.iter().all(is_steady) {
            after.values_mut().for_each(|description| description.at = at);
            return Ok(after);
        }
        before = after;
    }
}

/// Tells whether rows of both shapes look alike in the stream.
pub(super) fn has_same_columns(one: &Shape, other: &Shape) -> bool {
    let is_alike = |(a, b): (&ShapeColumn, &ShapeColumn)| {
        (a.number, &a.name, a.type_oid, a.typmod, &a.base, &a.generated)
            == (b.number, &b.name, b.type_oid, b.typmod, &b.base, &b.generated)
    };
    (one.oid, one.last_number) == (other.oid, other.last_number)
        && one.columns.len() == other.columns.len()
        && one.columns.iter().zip(&other.columns).all(is_alike)
}

impl Description {
    /// Gives the lists of columns by which every change identifies its row, the best first. An
    /// empty list means that changes carry the whole old row.
    pub fn usable_keys(&self) -> impl Iterator<Item = &[String]> {
        let is_sent = |name: &String| {
            self.shape.column_named(name).is_some_and(|column| column.generated.is_none())
                && self
                    .leaves
                    .iter()
                    .all(|leaf| leaf.has_full_identity || leaf.identity.contains(name))
        };
        let keys = self.keys.iter().map(Vec::as_slice).filter(move |key| key.iter().all(is_sent));
        keys.chain(self.leaves.iter().all(|leaf| leaf.has_full_identity).then_some(&[][..]))
    }

    pub fn estimated_rows(&self) -> u64 {
        self.leaves.iter().map(|leaf| leaf.rows).fold(0, u64::saturating_add)
    }

    pub(super) fn is_empty_partition(&self, oid: u32) -> bool {
        self.leaves.iter().any(|leaf| leaf.oid == oid && leaf.is_empty)
    }

    /// Checks that the table can be copied, and can be published without harm to its writers.
    pub(super) fn check(&self) -> Result<()> {
        use SqlState::{FeatureNotSupported, InsufficientPrivilege, WrongObjectType};
        let (name, role) = (self.shape.sql_name(), &self.role);
        let unready = SqlState::ObjectNotInPrerequisiteState;
        let (state, problem, remedy) = if !matches!(self.kind, 'r' | 'p') {
            let remedy = "IMPORT FOREIGN SCHEMA with OPTIONS (views 'true') creates views.";
            (WrongObjectType, "is not an ordinary table".into(), remedy.into())
        } else if self.has_children {
            let remedy = "Follow each child, and unite them in a view.";
            (FeatureNotSupported, "has inheritance children".into(), remedy.into())
        } else if let Some(leaf) = self.leaves.iter().find(|leaf| !leaf.is_logged) {
            let remedy = format!("Run ALTER TABLE {} SET LOGGED on the upstream.", leaf.name);
            (unready, "has rows that are not in the WAL".into(), remedy)
        } else if !self.is_readable {
            let remedy = format!(
                "On the upstream, GRANT SELECT ON {name} TO {role}, and USAGE on its schema. \
                 To publish the table, the role must also be a member of its owner's."
            );
            (InsufficientPrivilege, format!("cannot be read by {role}: permission denied"), remedy)
        } else if self.has_row_security {
            let remedy = format!("Run ALTER ROLE {role} BYPASSRLS on the upstream.");
            (InsufficientPrivilege, "has row-level security, which would hide rows".into(), remedy)
        } else {
            return self.check_identity();
        };
        Err(Error::new(state, format!("upstream table {name} {problem}")).with_hint(remedy))
    }

    /// Checks that changes identify their rows. The upstream refuses to update a published table
    /// whose replica identity is missing or incomplete.
    pub(super) fn check_identity(&self) -> Result<()> {
        let name = self.shape.sql_name();
        let (problem, remedy) = if self.usable_keys().next().is_none() {
            let mut partial = self.leaves.iter().filter(|leaf| !leaf.has_full_identity);
            let remedy = format!(
                "On the upstream, give it a primary key that is not deferrable and the default \
                 replica identity, or run ALTER TABLE {} REPLICA IDENTITY FULL.",
                partial.next().map_or(&name, |leaf| &leaf.name)
            );
            ("has no usable replica identity", remedy)
        } else if self.has_unpublished_generated
            && self.leaves.iter().any(|it| it.has_full_identity)
        {
            let remedy =
                "Use a key as its replica identity, or publish the columns if they are stored.";
            ("has unpublished generated columns in its replica identity", remedy.into())
        } else {
            return Ok(());
        };
        Err(sql_error!(ObjectNotInPrerequisiteState, "upstream table {name} {problem}")
            .with_hint(remedy))
    }

    /// Checks that the publication sends all of the table's changes, under the table's own name.
    pub(super) fn check_is_published(&self, config: &Config) -> Result<()> {
        let (name, publication) = (self.shape.sql_name(), &config.publication);
        let (problem, remedy) = if !self.is_published {
            let remedy = "Add it with ALTER PUBLICATION on the upstream. A partitioned table needs \
                          publish_via_partition_root, and its partitions cannot be followed \
                          beside it.";
            ("does not have", remedy)
        } else if self.is_filtered {
            ("filters the rows of", "Publish the table without WHERE, and filter it in a view.")
        } else if !self.publishes_all_changes {
            (
                "leaves out some changes to",
                "Set publish = 'insert, update, delete, truncate' on it.",
            )
        } else {
            return Ok(());
        };
        let error = sql_error!(
            ObjectNotInPrerequisiteState,
            "publication \"{publication}\" {problem} table {name}"
        );
        Err(error.with_hint(remedy))
    }
}
