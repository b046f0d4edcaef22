//! Counts values that are equal to SQL, yet may print differently.

use smallvec::SmallVec;

use crate::error::Result;
use crate::stream::operators::arranged::{damaged_state, pop_count};
use crate::types::{Datum, Row, row};

/// The forms of one value (1.0, 1.00), oldest first, each with its count. The oldest that is still
/// present stands for them all.
#[derive(Clone, Default)]
pub struct Tally {
    forms: SmallVec<[(Row, i64); 1]>,
}

impl Tally {
    /// Takes a tally off the end of a stored row: `width` values, their count, and the other forms.
    pub fn take_from(stored: &mut Row, width: usize) -> Result<Self> {
        let others = stored.pop().ok_or_else(damaged_state)?;
        let count = pop_count(stored)?;
        let start = stored.len().checked_sub(width).ok_or_else(damaged_state)?;
        let mut tally = Self::default();
        tally.forms.push((stored.split_off(start), count));
        let mut others = others.as_bytes().unwrap_or_default();
        while !others.is_empty() {
            let mut form = row::decode(&mut others)?;
            let count = pop_count(&mut form)?;
            tally.forms.push((form, count));
        }
        tally.settle();
        Ok(tally)
    }

    /// Encodes a row that ends with this tally. An empty tally has no values to store, so it can
    /// only be that of an empty key.
    pub fn encode_after(&self, start: &[Datum], out: &mut Vec<u8>) {
        let mut others = Vec::new();
        for (form, count) in self.forms.iter().skip(1) {
            row::encode_parts(&[form, &[Datum::Int8(*count)]], &mut others);
        }
        let count = Datum::Int8(self.forms.first().map_or(0, |(_, count)| *count));
        let others = if others.is_empty() { Datum::Null } else { Datum::Bytea(others.into()) };
        row::encode_parts(&[start, self.shown().unwrap_or_default(), &[count, others]], out);
    }

    pub fn heap_bytes(&self) -> usize {
        self.forms.iter().map(|(form, _)| row::heap_bytes(form)).sum()
    }

    /// Counts the given columns of `row`. Call [`Self::settle`] after the last.
    pub fn add(&mut self, row: &[Datum], columns: &[usize], count: i64) {
        let values = columns.iter().map(|&column| &row[column]);
        match self.forms.iter_mut().find(|(form, _)| form.iter().eq(values.clone())) {
            Some((_, total)) => *total = total.wrapping_add(count),
            None => self.forms.push((values.cloned().collect(), count)),
        }
    }

    /// Forgets the forms that are gone.
    pub fn settle(&mut self) {
        self.forms.retain(|(_, count)| *count != 0);
    }

    pub fn shown(&self) -> Option<&[Datum]> {
        self.forms.first().map(|(form, _)| form.as_slice())
    }

    pub fn into_forms(self) -> impl Iterator<Item = (Row, i64)> {
        self.forms.into_iter()
    }
}
