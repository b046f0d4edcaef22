//! WITH RECURSIVE. Rows are given as they are found, so a LIMIT ends an endless recursion.

use std::mem;
use std::rc::Rc;

use super::aggregate::Seen;
use super::scope::{Binding, Scope};
use super::{Rows, no_rows, rows_from};
use crate::error::{Error, Result};
use crate::plan::Plan;

pub fn open<'q>(
    scope: Scope<'q>,
    id: usize,
    seed: &'q Plan,
    step: &'q Plan,
    distinct: bool,
) -> Result<Rows<'q>> {
    let mut round = scope.open(seed)?;
    let (mut found, mut memory) = (Vec::new(), scope.reserve());
    let mut seen = Seen::new(&scope);
    Ok(rows_from(move || {
        loop {
            for row in &mut round {
                let row = row?;
                if !distinct || seen.is_first(&row)? {
                    memory.hold(&row)?;
                    found.push(row.clone());
                    return Ok(Some(row));
                }
            }
            round = no_rows();
            if found.is_empty() {
                return Ok(None);
            }
            memory.release();
            let rows = Rc::new(mem::take(&mut found));
            round = scope.with(Binding::WorkTable { id, rows }).open(step)?;
        }
    }))
}

pub fn work_table<'q>(scope: &Scope<'q>, id: usize) -> Result<Rows<'q>> {
    let rows = scope.bindings().find_map(|binding| match binding {
        Binding::WorkTable { id: bound, rows } if *bound == id => Some(rows.clone()),
        _ => None,
    });
    let rows = rows.ok_or_else(|| Error::internal("a work table outside its recursive query"))?;
    Ok(scope.ticking((0..rows.len()).map(move |index| Ok(rows[index].clone()))))
}
