//! The rows of a table whose definition changes. The caller has locked its writers out.

use super::DdlContext;
use crate::catalog::Relation;
use crate::error::{Error, Result};
use crate::plan::{RelationId, WriteTarget};
use crate::types::{Datum, Row};

const ROWS_PER_INTERRUPT_CHECK: u64 = 1024;

pub fn all_rows_satisfy(
    ddl: &DdlContext,
    table: &Relation,
    test: impl Fn(&[Datum]) -> Result<bool>,
) -> Result<bool> {
    for row in ddl.host.latest_reader().scan_table(table)? {
        ddl.env.check_interrupt()?;
        if !test(&row?)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Inserts whole table rows, and gives their count.
pub fn insert_rows(
    ddl: &DdlContext,
    table: RelationId,
    rows: impl Iterator<Item = Result<Row>>,
) -> Result<u64> {
    let table = ddl.relation(table)?;
    let mut target = ddl.binder(&ddl.catalog()).write_target(&table)?;
    // Rows that are stored anew may be older than a check that is NOT VALID.
    let checks = table.as_table().into_iter().flat_map(|table| &table.checks);
    for check in checks.filter(|check| check.is_unvalidated) {
        target.checks.retain(|(name, _)| *name != check.name);
    }
    let loader = ddl.host.load(target)?;
    let mut count = 0;
    for row in rows {
        if count % ROWS_PER_INTERRUPT_CHECK == 0 {
            ddl.env.check_interrupt()?;
        }
        loader.insert(&mut row?, &*ddl.env)?;
        count += 1;
    }
    Ok(count)
}

/// Updates the rows to which `change` gives another form of the same values. Their keys stay the
/// same, and no constraint is tested again.
pub fn restate_rows(ddl: &DdlContext, table: &Relation, change: impl Fn(&mut Row)) -> Result<()> {
    let target = ddl.binder(&ddl.catalog()).write_target(table)?;
    let loader = ddl.host.load(WriteTarget { checks: Vec::new(), ..target })?;
    for row in ddl.host.latest_reader().scan_table(table)? {
        ddl.env.check_interrupt()?;
        let mut old = row?;
        let locator = old.pop().unwrap_or_default();
        let locator = locator.as_bytes().ok_or_else(|| Error::internal("a row has no locator"))?;
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            table.check_may_lose_rows("rewrite")?;
            loader.restate(locator, (&old, &new), &*ddl.env)?;
        }
    }
    Ok(())
}

/// Stores every row anew under the staged definition, after `change` has seen it.
pub fn rewrite_rows(
    ddl: &DdlContext,
    table: RelationId,
    change: impl Fn(&mut Row) -> Result<()>,
) -> Result<()> {
    let relation = ddl.relation(table)?;
    relation.check_may_lose_rows("rewrite")?;
    let old_rows = ddl.host.latest_reader().scan_table(&relation)?;
    ddl.host.workspace().truncate(table, &ddl.catalog());
    let new_rows = old_rows.map(|row| {
        let mut row = row?;
        let _locator = row.pop();
        change(&mut row).map(|()| row)
    });
    insert_rows(ddl, table, new_rows).map(drop)
}
