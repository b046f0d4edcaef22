//! The tables of `pg_catalog`, with the columns that PostgreSQL 15 gives them.
//!
//! Types that only the catalog has there stand in as others: `pg_node_tree` is the SQL as `text`,
//! and `aclitem` and `pg_lsn` are `text`.

mod absent;
pub(super) mod constraints;
mod dependencies;
pub(super) mod descriptions;
pub(super) mod extensions;
mod monitoring;
pub(super) mod procedures;
mod relations;
pub(super) mod roles;
mod server;
pub(super) mod types;
pub(super) mod user_types;

use super::table::SystemTable;
use super::{activity, locks, partitions, statements};
use crate::catalog::SchemaId;
use crate::plan::{ColumnId, RelationId};

pub(super) const FAMILIES: &[&[SystemTable]] = &[
    absent::TABLES,
    activity::TABLES,
    constraints::TABLES,
    dependencies::TABLES,
    descriptions::TABLES,
    extensions::TABLES,
    locks::TABLES,
    monitoring::TABLES,
    partitions::TABLES,
    procedures::TABLES,
    relations::TABLES,
    roles::TABLES,
    server::TABLES,
    statements::TABLES,
    types::TABLES,
    user_types::TABLES,
];

// The tables by which `pg_depend` and `pg_description` tell kinds of object apart.
const PG_ATTRDEF: u32 = 2604;
const PG_CLASS: u32 = 1259;
const PG_CONSTRAINT: u32 = 2606;
const PG_EXTENSION: u32 = 3079;
const PG_NAMESPACE: u32 = 2615;
const PG_OPCLASS: u32 = 2616;
const PG_OPFAMILY: u32 = 2753;
const PG_PROC: u32 = 1255;
const PG_REWRITE: u32 = 2618;
const PG_TYPE: u32 = 1247;

const PG_CATALOG: u32 = SchemaId::PG_CATALOG.0;
const HEAP: u32 = 2;

/// The OID of a default or of a check, which have no id of their own. It lies above those of
/// relations, and below 2^31 because drivers read OIDs as signed.
fn part_oid(relation: RelationId, place: usize) -> u32 {
    const FIRST: u32 = 1 << 30;
    const PARTS_PER_RELATION: u32 = 2048;
    FIRST + relation.0.wrapping_mul(PARTS_PER_RELATION).wrapping_add(place as u32) % FIRST
}

/// `pg_attribute.attnum`.
pub(super) fn column_number(column: ColumnId) -> i16 {
    column.0 as i16 + 1
}
