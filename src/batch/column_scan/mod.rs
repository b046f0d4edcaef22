//! Scans a large table as column batches, together with the filter and the choice of columns above
//! the scan.
//!
//! The *selection* lists the rows of a batch that may still pass. The filter's leading terms narrow
//! it a column at a time where they can ([`ColumnTerm`]), and so do the [`KeyFilter`]s of the joins above.
//! None of those can fail or has an effect. The other terms run in their order, on one selected row
//! at a time and only when a row is wanted, so a LIMIT still stops them early. A value is decoded
//! only if such a term reads it, or its row has passed.

mod key_filter;

use std::cell::OnceCell;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

pub use key_filter::KeyFilter;

use super::scope::{Binding, Scope};
use super::{Batches, Rows, scan};
use crate::error::{Error, Result};
use crate::expr::{ColumnTerm, Env};
use crate::format::{BatchRows, ColumnBatch};
use crate::plan::{Plan, Scan, as_column, conjuncts, reads_columns};
use crate::types::{Datum, Row, row};

/// Returns None unless the plan is such a scan, and the source can read it so.
pub fn open<'q>(scope: &Scope<'q>, top: &'q Plan) -> Option<Rows<'q>> {
    let (exprs, filtered) = match top {
        Plan::Project { input, exprs } => (Some(exprs), &**input),
        _ => (None, top),
    };
    let (predicate, scanned) = match filtered {
        Plan::Filter { input, predicate } => (Some(predicate), &**input),
        _ => (None, filtered),
    };
    let Plan::Scan(scan) = scanned else { return None };
    rows_of(scope, scan)?;
    if predicate.is_some_and(|predicate| !reads_columns(predicate)) {
        return None;
    }
    let outputs = match exprs {
        Some(exprs) => exprs.iter().map(as_column).collect::<Option<_>>()?,
        None => (0..scan.columns.len()).collect(),
    };
    let key_filters = scope.bindings().filter_map(|binding| match binding {
        Binding::Filtered { scan: target, column, filter } if ptr::eq(*target, scan) => {
            Some((*column, filter.clone()))
        }
        _ => None,
    });
    let terms = predicate.map_or(&[][..], conjuncts);
    // The nodes beneath the top one are never opened by themselves, so they are measured here.
    let profile = scope.statement.source.profile();
    let mut batches =
        scope.statement.source.scan_columns(scan.relation, &scan::column_ids(scan))?;
    if let Some(profile) = profile.filter(|_| !ptr::eq(scanned, top)) {
        batches =
            profile.measure(scanned, |part: &BatchRows| part.rows.len(), || Ok(batches)).ok()?;
    }
    let rows: Rows<'q> = Box::new(FilteredScan {
        batches,
        terms: ColumnTerm::all(terms, scope, &|expr| scope.statement.volatiles.in_expr(expr)),
        key_filters: key_filters.collect(),
        outputs,
        batch: None,
        places: Vec::new(),
        selection: Vec::new(),
        next_selected: 0,
        late_terms: Vec::new(),
        scratch: row::nulls(scan.columns.len()),
        scope: scope.clone(),
        scan,
    });
    match profile.filter(|_| exprs.is_some() && predicate.is_some()) {
        Some(profile) => profile.measure(filtered, |_| 1, || Ok(rows)).ok(),
        None => Some(rows),
    }
}

/// The size of the table, if the scan would read all of it as column batches.
pub fn rows_of(scope: &Scope, scan: &Scan) -> Option<u64> {
    let is_taken_over = |binding: &Binding| match binding {
        Binding::Narrowed { scan: target, .. } | Binding::Supplied { scan: target, .. } => {
            ptr::eq(*target, scan)
        }
        _ => false,
    };
    if scan.lookup.as_ref().is_some_and(|it| it.narrows() || !it.alternatives.is_empty())
        || scope.bindings().any(is_taken_over)
    {
        return None;
    }
    scope.statement.source.column_scan_rows(scan.relation, &scan::column_ids(scan))
}

struct FilteredScan<'q> {
    scope: Scope<'q>,
    scan: &'q Scan,
    batches: Batches,
    terms: Vec<ColumnTerm<'q>>,
    key_filters: Vec<(usize, Rc<OnceCell<KeyFilter>>)>,
    /// The scan's columns that make up an output row.
    outputs: Vec<usize>,
    batch: Option<Arc<ColumnBatch>>,
    /// For each of the scan's columns, its place in the batch.
    places: Vec<usize>,
    selection: Vec<u32>,
    next_selected: usize,
    /// The numbers of the terms that the selected rows have yet to pass.
    late_terms: Vec<usize>,
    /// The row on which terms are evaluated. It holds only NULLs between two rows.
    scratch: Row,
}

impl FilteredScan<'_> {
    fn select(&mut self, BatchRows { batch, rows }: BatchRows) -> Result<()> {
        self.scope.check_interrupt()?;
        self.scope.tick()?;
        self.places.clear();
        for (id, _) in &self.scan.columns {
            let place = batch.place_of(*id);
            self.places.push(place.ok_or_else(|| Error::internal("a batch lacks a column"))?);
        }
        let column = |number: usize| &batch.columns()[self.places[number]];
        self.selection.clear();
        self.selection.extend(rows.start as u32..rows.end as u32);
        for (number, filter) in &self.key_filters {
            filter.get().inspect(|filter| filter.narrow(column(*number), &mut self.selection));
        }
        self.late_terms.clear();
        for (number, term) in self.terms.iter_mut().enumerate() {
            if !term.narrow(&column, &mut self.selection, &mut self.scratch, &self.scope)? {
                self.late_terms.push(number);
            }
        }
        (self.batch, self.next_selected) = (Some(batch), 0);
        Ok(())
    }

    /// Returns the next selected row that passes the late terms.
    #[inline]
    fn next_in_batch(&mut self) -> Result<Option<Row>> {
        let Self { scope, places, scratch, terms, late_terms, outputs, .. } = self;
        let Some(columns) = self.batch.as_ref().map(|batch| batch.columns()) else {
            return Ok(None);
        };
        while let Some(row) = self.selection.get(self.next_selected).map(|row| *row as usize) {
            self.next_selected += 1;
            scope.tick()?;
            let late = late_terms.iter().map(|number| &terms[*number]);
            let mut passes = true;
            for term in late.clone() {
                for number in term.columns.iter().copied() {
                    if scratch[number].is_null() {
                        columns[places[number]].read(row, &mut scratch[number])?;
                    }
                }
                if !term.expr.holds(scratch, scope)? {
                    passes = false;
                    break;
                }
            }
            let mut output = passes.then(|| row::nulls(outputs.len()));
            if let Some(output) = &mut output {
                for (slot, number) in output.iter_mut().zip(&*outputs) {
                    match &mut scratch[*number] {
                        Datum::Null => columns[places[*number]].read(row, slot)?,
                        decoded => std::mem::swap(decoded, slot),
                    }
                }
            }
            for term in late {
                term.columns.iter().for_each(|number| scratch[*number] = Datum::Null);
            }
            if output.is_some() {
                return Ok(output);
            }
        }
        Ok(None)
    }
}

impl Iterator for FilteredScan<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        loop {
            if let Some(row) = self.next_in_batch().transpose() {
                return Some(row);
            }
            if let Err(error) = self.batches.next()?.and_then(|part| self.select(part)) {
                return Some(Err(error));
            }
        }
    }
}
