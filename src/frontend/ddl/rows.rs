//! The rows of a table whose definition changes. The caller has locked its writers out.

use super::Ddl;
use crate::catalog::Relation;
use crate::error::Result;
use crate::plan::RelationId;
use crate::types::{Datum, Row};

const ROWS_PER_INTERRUPT_CHECK: u64 = 1024;

impl Ddl<'_> {
    pub(super) fn all_rows(
        &self,
        table: &Relation,
        test: impl Fn(&[Datum]) -> Result<bool>,
    ) -> Result<bool> {
        for row in self.transaction.latest_reader().scan_table(table)? {
            self.env.check_interrupt()?;
            if !test(&row?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Inserts whole table rows, and gives their count.
    pub(super) fn fill(
        &self,
        table: RelationId,
        rows: impl Iterator<Item = Result<Row>>,
    ) -> Result<u64> {
        let target = self.binder(&self.catalog()).write_target(&*self.relation(table)?)?;
        let loader = self.transaction.load(target)?;
        let mut count = 0;
        for row in rows {
            if count % ROWS_PER_INTERRUPT_CHECK == 0 {
                self.env.check_interrupt()?;
            }
            loader.insert(&mut row?, self.env)?;
            count += 1;
        }
        Ok(count)
    }

    /// Stores every row anew under the staged definition, after `change` has seen it.
    pub(super) fn rewrite(
        &self,
        table: RelationId,
        change: impl Fn(&mut Row) -> Result<()>,
    ) -> Result<()> {
        let old_rows = self.transaction.latest_reader().scan_table(&*self.relation(table)?)?;
        self.transaction.workspace().truncate(table, &self.catalog());
        let new_rows = old_rows.map(|row| {
            let mut row = row?;
            let _locator = row.pop();
            change(&mut row).map(|()| row)
        });
        self.fill(table, new_rows).map(drop)
    }
}
