//! A WITH query (CTE) is computed once, and only as far as its furthest reader has come. Its rows
//! are kept in a spool for the other readers.

use std::iter::Fuse;

use self_cell::self_cell;

use super::scope::Scope;
use super::spool_disk::SpoolDisk;
use super::{Rows, rows_from};
use crate::error::{Error, Result};
use crate::expr::Spool;
use crate::plan::Plan;
use crate::types::Row;

pub struct CteRows<'q> {
    computed: OwnedSpool,
    rest: Fuse<Rows<'q>>,
}

self_cell!(
    struct OwnedSpool {
        owner: SpoolDisk,
        #[covariant]
        dependent: Spool,
    }
);

impl<'q> CteRows<'q> {
    fn open(top: &Scope<'q>, index: usize) -> Result<Self> {
        let rest = top.open(&top.statement.query.ctes[index])?.fuse();
        let computed = OwnedSpool::new(SpoolDisk::new(top), |disk| Spool::new(Some(disk)));
        Ok(Self { computed, rest })
    }

    /// A reader asks for the rows in order, so `position` is at most one past those computed.
    fn get(&mut self, position: usize) -> Result<Option<Row>> {
        let spool = self.computed.borrow_dependent();
        if position < spool.len() {
            return Ok(Some(spool.get(position)?.to_vec()));
        }
        let Some(row) = self.rest.next().transpose()? else { return Ok(None) };
        self.computed.with_dependent_mut(|_, spool| spool.push(row.iter().cloned()))?;
        Ok(Some(row))
    }
}

pub fn read<'q>(scope: &Scope<'q>, index: usize) -> Rows<'q> {
    let (top, mut position) = (scope.top(), 0);
    scope.ticking(rows_from(move || {
        let mut slot = top.statement.ctes[index]
            .try_borrow_mut()
            .map_err(|_| Error::internal("a WITH query reads itself"))?;
        let cte = match &mut *slot {
            Some(cte) => cte,
            none => none.insert(CteRows::open(&top, index)?),
        };
        position += 1;
        cte.get(position - 1)
    }))
}

/// Runs the WITH queries that write to their end. The last runs first, as in PostgreSQL.
pub fn finish_writes(scope: &Scope) -> Result<()> {
    for (index, plan) in scope.statement.query.ctes.iter().enumerate().rev() {
        if plan.any(&|node| matches!(node, Plan::Write(_))) {
            read(scope, index).try_for_each(|row| row.map(drop))?;
        }
    }
    Ok(())
}
