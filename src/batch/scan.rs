//! Reads either all of a relation or the rows that a lookup finds.

use std::ops::Bound;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::scope::{Binding, Scope};
use super::{Rows, no_rows};
use crate::error::Result;
use crate::expr::Expr;
use crate::plan::{ColumnId, Lookup, Scan};
use crate::types::{Datum, Row};

/// IN lists on several columns multiply. Past this many prefixes a scan reads everything instead.
const MAX_PREFIXES: usize = 1 << 20;

pub fn open<'q>(scope: &Scope<'q>, scan: &'q Scan) -> Result<Rows<'q>> {
    let own = scan.lookup.as_ref().map(|lookup| evaluate(scope, lookup)).transpose()?.flatten();
    let lookup = own.as_ref().or_else(|| {
        scope.bindings().find_map(|binding| match binding {
            Binding::Narrowed { scan: target, lookup } if ptr::eq(*target, scan) => Some(lookup),
            _ => None,
        })
    });
    if lookup.is_some_and(|lookup| lookup.prefixes.is_empty()) {
        return Ok(no_rows());
    }
    let columns: SmallVec<[ColumnId; 32]> = scan.columns.iter().map(|(id, _)| *id).collect();
    Ok(scope.ticking(scope.statement.source.scan(scan.relation, &columns, lookup)?))
}

/// Evaluates a lookup, or returns None if it has too many prefixes. A comparison with NULL is never
/// true, so prefixes that contain a NULL are dropped, and a NULL bound drops them all.
fn evaluate(scope: &Scope, lookup: &Lookup<Expr>) -> Result<Option<Lookup<Datum>>> {
    let mut prefixes = Vec::new();
    for exprs in &lookup.prefixes {
        let mut partial = vec![Row::new()];
        for expr in exprs {
            let value = expr.eval(&[], scope)?;
            let choices = match &value {
                Datum::Array(array) => &array.items,
                single => slice::from_ref(single),
            };
            if partial.len().saturating_mul(choices.len()) > MAX_PREFIXES {
                return Ok(None);
            }
            partial = extended(&partial, choices);
        }
        prefixes.append(&mut partial);
    }
    let mut bound = |bound: &Bound<Expr>| -> Result<Bound<Datum>> {
        let (Bound::Included(expr) | Bound::Excluded(expr)) = bound else {
            return Ok(Bound::Unbounded);
        };
        let value = expr.eval(&[], scope)?;
        if value.is_null() {
            prefixes.clear();
        }
        Ok(bound.as_ref().map(|_| value))
    };
    let (lower, upper) = (bound(&lookup.lower)?, bound(&lookup.upper)?);
    Ok(Some(Lookup { index: lookup.index, prefixes, lower, upper }))
}

fn extended(prefixes: &[Row], choices: &[Datum]) -> Vec<Row> {
    let choices = choices.iter().filter(|choice| !choice.is_null());
    choices
        .flat_map(|choice| prefixes.iter().map(|prefix| [prefix, slice::from_ref(choice)].concat()))
        .collect()
}
