//! Reads either all of a relation or the rows that a lookup finds.

use std::cmp::Ordering;
use std::ops::Bound;
use std::{iter, ptr, slice};

use smallvec::SmallVec;

use super::scope::{Binding, Scope};
use super::{Rows, no_rows};
use crate::error::{Error, Result};
use crate::expr::{Env, Expr};
use crate::plan::{ColumnId, Lookup, Scan};
use crate::types::{Datum, Row};

/// IN lists on several columns multiply. Past this many prefixes a scan reads everything instead.
const MAX_PREFIXES: usize = 1 << 20;
/// Lookups are first compared up to this cost, and then up to four times as much, and so on.
const FIRST_COST_LIMIT: u64 = 256;

pub fn open<'q>(scope: &Scope<'q>, scan: &'q Scan) -> Result<Rows<'q>> {
    let mut narrowed = None;
    for binding in scope.bindings() {
        match binding {
            Binding::Supplied { scan: target, rows } if ptr::eq(*target, scan) => {
                return rows.take().ok_or_else(|| Error::internal("a scan was opened twice"));
            }
            Binding::Narrowed { scan: target, lookup } if ptr::eq(*target, scan) => {
                narrowed = narrowed.or(Some(&**lookup));
            }
            _ => {}
        }
    }
    let own = scan.lookup.as_ref().map(|lookup| cheapest(scope, scan, lookup)).transpose()?;
    let lookup = own.as_ref().and_then(Option::as_ref).or(narrowed);
    if lookup.is_some_and(|lookup| lookup.prefixes.is_empty()) {
        return Ok(no_rows());
    }
    Ok(scope.ticking(scope.statement.source.scan(scan.relation, &column_ids(scan), lookup)?))
}

pub fn column_ids(scan: &Scan) -> SmallVec<[ColumnId; 32]> {
    scan.columns.iter().map(|(id, _)| *id).collect()
}

/// Chooses among a lookup and its alternatives. The limit on their costs rises in steps, so that
/// choosing takes time in proportion to the cheapest.
fn cheapest(scope: &Scope, scan: &Scan, lookup: &Lookup<Expr>) -> Result<Option<Lookup<Datum>>> {
    let first = evaluate(scope, lookup)?.filter(Lookup::narrows);
    if lookup.alternatives.is_empty() {
        return Ok(first);
    }
    let mut all: Vec<_> =
        first.into_iter().chain(evaluate_all(scope, &lookup.alternatives)?).collect();
    let source = scope.statement.source;
    let (mut limit, scan_cost) = (FIRST_COST_LIMIT, source.cost(scan.relation, None, u64::MAX)?);
    while all.len() > 1 && limit < scan_cost {
        for place in 0..all.len() {
            if source.cost(scan.relation, Some(&all[place]), limit)? < limit {
                return Ok(Some(all.swap_remove(place)));
            }
        }
        scope.check_interrupt()?;
        limit *= 4;
    }
    Ok(all.into_iter().next())
}

/// Evaluates lookups, and keeps those that narrow the scan.
pub fn evaluate_all(scope: &Scope, lookups: &[Lookup<Expr>]) -> Result<Vec<Lookup<Datum>>> {
    let narrowing = |lookup| Ok(evaluate(scope, lookup)?.filter(Lookup::narrows));
    lookups.iter().map(narrowing).filter_map(Result::transpose).collect()
}

/// Evaluates a lookup, or returns None if it has too many prefixes. A comparison with NULL is never
/// true, so prefixes that contain a NULL are dropped, and a NULL bound drops them all.
pub fn evaluate(scope: &Scope, lookup: &Lookup<Expr>) -> Result<Option<Lookup<Datum>>> {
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
    let tail = |exprs| -> Result<Row> {
        Ok(scope.eval_all(exprs, &[])?.into_iter().take_while(|it| !it.is_null()).collect())
    };
    let mut found = Lookup {
        lower,
        upper,
        lower_tail: tail(&lookup.lower_tail)?,
        upper_tail: tail(&lookup.upper_tail)?,
        skips_nulls: lookup.skips_nulls,
        order: lookup.order.clone(),
        ..Lookup::new(lookup.index, prefixes)
    };
    if let Some((test, pattern)) = &lookup.pattern {
        match pattern.eval(&[], scope)?.as_str().zip(test.text_prefix) {
            Some((pattern, prefix_of)) => narrow_to_prefix(&mut found, prefix_of(pattern)),
            None => found.prefixes.clear(),
        }
    }
    Ok(Some(found))
}

/// Tightens the bounds to the texts that begin with `prefix`.
fn narrow_to_prefix(lookup: &mut Lookup<Datum>, mut prefix: String) {
    let is_tighter = |new: &Datum, old: &Bound<Datum>, side| match old {
        Bound::Included(old) | Bound::Excluded(old) => new.compare(old) == side,
        Bound::Unbounded => true,
    };
    let first = Datum::from(prefix.as_str());
    if !prefix.is_empty() && is_tighter(&first, &lookup.lower, Ordering::Greater) {
        (lookup.lower, lookup.lower_tail) = (Bound::Included(first), Row::new());
    }
    // Texts sort by their bytes, which in UTF-8 is the order of their characters.
    let next = iter::from_fn(|| prefix.pop()).find_map(|last| (last..=char::MAX).nth(1));
    if let Some(end) = next.map(|next| Datum::from(format!("{prefix}{next}")))
        && is_tighter(&end, &lookup.upper, Ordering::Less)
    {
        (lookup.upper, lookup.upper_tail) = (Bound::Excluded(end), Row::new());
    }
}

fn extended(prefixes: &[Row], choices: &[Datum]) -> Vec<Row> {
    let choices = choices.iter().filter(|choice| !choice.is_null());
    choices
        .flat_map(|choice| prefixes.iter().map(|prefix| [prefix, slice::from_ref(choice)].concat()))
        .collect()
}
