//! Functions about partitioned tables.

use super::catalog::delegate;
use crate::expr::CatalogFunction;
use crate::expr::cast::reg_by_oid;
use crate::expr::prelude::*;
use crate::types::{RegKind, partition_hash};

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("satisfies_hash_partition", &[OID, INT4, INT4, ANY], BOOL, satisfies_hash)
        .variadic()
        .takes_nulls(),
    scalar("pg_get_partkeydef", &[OID], TEXT, |call| delegate(call, CatalogFunction::PartitionKey))
        .stable(),
    scalar("pg_get_partition_constraintdef", &[OID], TEXT, |call| {
        delegate(call, CatalogFunction::PartitionConstraint)
    })
    .stable(),
    scalar("pg_partition_root", &[REGCLASS], REGCLASS, |call| {
        Ok(listed(call, CatalogFunction::PartitionAncestors)?.pop().unwrap_or_default())
    })
    .stable(),
    set("pg_partition_ancestors", &[REGCLASS], &[REGCLASS], |call| {
        column_of(listed(call, CatalogFunction::PartitionAncestors)?)
    })
    .columns(&["relid"])
    .stable(),
    set("pg_partition_tree", &[REGCLASS], &[REGCLASS, REGCLASS, BOOL, INT4], tree)
        .columns(&["relid", "parentrelid", "isleaf", "level"])
        .stable(),
];

fn satisfies_hash(call: &Call) -> Result<Datum> {
    if (0..3).any(|place| call.arg(place).is_null()) {
        return ok(false);
    }
    let (modulus, remainder) = (call.int4(1)?, call.int4(2)?);
    if !(0..modulus).contains(&remainder) {
        bail!(InvalidParameterValue, "remainder for hash partition must be less than modulus");
    }
    ok(partition_hash(call.args[3..].iter().copied())? % modulus as u64 == remainder as u64)
}

fn tree(call: &Call) -> Result<Rows> {
    let values = listed(call, CatalogFunction::PartitionTree)?;
    let rows: Vec<_> = values.chunks(4).map(|row| Ok(row.to_vec())).collect();
    Ok(Box::new(rows.into_iter()))
}

/// Runs a catalog function that gives an array, and turns the OIDs in it into `regclass` values.
fn listed(call: &Call, function: CatalogFunction) -> Result<Vec<Datum>> {
    let Datum::Array(array) = delegate(call, function)? else { return Ok(Vec::new()) };
    let named = |value: &Datum| match value {
        Datum::Oid(oid) => reg_by_oid(RegKind::Class, *oid, call.env),
        other => Ok(other.clone()),
    };
    array.items.iter().map(named).collect()
}
