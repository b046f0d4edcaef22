//! OFFSET, LIMIT and DISTINCT ON: the first rows of each partition in some order.

use super::keys::Key;
use super::scope::Scope;
use super::sort::{self, KeyedRows, SortBound};
use super::{Rows, no_rows, ordered, rows_from};
use crate::error::{Result, bail};
use crate::expr::{Expr, SortKey};
use crate::plan::Plan;

/// The values of OFFSET and LIMIT.
#[derive(Clone, Copy)]
pub struct RowLimit {
    offset: usize,
    limit: usize,
    with_ties: bool,
}

impl RowLimit {
    pub fn new(
        scope: &Scope,
        offset: Option<&Expr>,
        limit: Option<&Expr>,
        with_ties: bool,
    ) -> Result<Self> {
        let count = |expr: Option<&Expr>| -> Result<Option<i64>> {
            Ok(expr.map(|expr| expr.eval(&[], scope)).transpose()?.and_then(|n| n.as_i64()))
        };
        let Ok(offset) = count(offset)?.map_or(Ok(0), usize::try_from) else {
            bail!(InvalidRowCountInResultOffsetClause, "OFFSET must not be negative");
        };
        let Ok(limit) = count(limit)?.map_or(Ok(usize::MAX), usize::try_from) else {
            bail!(InvalidRowCountInLimitClause, "LIMIT must not be negative");
        };
        Ok(Self { offset, limit, with_ties })
    }

    fn end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }
}

pub fn open<'q>(
    scope: &Scope<'q>,
    input: &'q Plan,
    partition: &[Expr],
    order: &'q [SortKey],
    cut: RowLimit,
) -> Result<Rows<'q>> {
    if cut.limit == 0 {
        return Ok(no_rows());
    }
    let is_global = partition.is_empty();
    if is_global && order.is_empty() && !cut.with_ties {
        // `skip` would swallow an error among the skipped rows.
        let rows = scope.open(input)?.take(cut.end()).enumerate();
        let kept = rows.filter(move |(rank, row)| *rank >= cut.offset || row.is_err());
        return Ok(Box::new(kept.map(|(_, row)| row)));
    }
    let mut sorted: KeyedRows = if is_global {
        let bound = SortBound { rows: cut.end(), with_ties: cut.with_ties };
        // The row after the last may be costly to find, and only ties need it.
        let wanted = if cut.with_ties { usize::MAX } else { cut.end() };
        Box::new(ordered::sorted(scope, input, order, Some(bound))?.take(wanted))
    } else {
        Box::new(sort::sorted(scope, input, partition, order, None)?)
    };
    // `last` is the key of the latest row within the limit, and `rank` counts its partition's rows.
    let (mut last, mut rank) = (Key::new(), 0);
    Ok(rows_from(move || {
        for keyed in &mut sorted {
            let keyed = keyed?;
            rank = if last.starts_with(keyed.partition()) { rank + 1 } else { 1 };
            if rank > cut.end() && !(cut.with_ties && keyed.key == last) {
                if is_global {
                    break;
                }
                continue;
            }
            last = keyed.key;
            if rank > cut.offset {
                return Ok(Some(keyed.row));
            }
        }
        Ok(None)
    }))
}
