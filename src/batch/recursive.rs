//! WITH RECURSIVE. Rows are returned as they are found, so a LIMIT ends an endless recursion.

use std::mem;
use std::rc::Rc;

use super::keys::{self, Key, KeyMap};
use super::memory::Reservation;
use super::scope::{Binding, Scope};
use super::{Rows, no_rows, rows_from};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::types::Datum;

pub fn open<'q>(
    scope: Scope<'q>,
    id: usize,
    seed: &'q Plan,
    step: &'q Plan,
    distinct: bool,
) -> Result<Rows<'q>> {
    let mut round = scope.open(seed)?;
    let (mut found, mut memory) = (Vec::new(), scope.reserve());
    let (mut seen, mut has_stepped) = (SeenRows::new(&scope), false);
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
            // As in PostgreSQL, the step runs once even if the seed is empty.
            if mem::replace(&mut has_stepped, true) && found.is_empty() {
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

/// The distinct rows that a recursive UNION has found. They cannot spill, because each round needs
/// to know at once which of its rows are new.
struct SeenRows {
    keys: KeyMap<()>,
    key: Vec<u8>,
    memory: Reservation,
}

impl SeenRows {
    fn new(scope: &Scope) -> Self {
        Self { keys: KeyMap::default(), key: Vec::new(), memory: scope.reserve() }
    }

    fn is_first(&mut self, row: &[Datum]) -> Result<bool> {
        keys::of_values(row, &mut self.key);
        let is_first = !self.keys.contains_key(&self.key[..]);
        if is_first {
            self.memory.hold_bytes(size_of::<Key>() + self.key.len())?;
            self.keys.insert(Key::from_slice(&self.key), ());
        }
        Ok(is_first)
    }
}
