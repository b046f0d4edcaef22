//! Counts the *forms* of a value: the variants that are equal in SQL but print differently, such as
//! 1.0 and 1.00.

use smallvec::SmallVec;

use crate::error::Result;

use crate::stream::state::{EncodeAs, StateRow, damaged_state};
use crate::types::{Datum, Row, row};

/// The forms of one value, oldest first, each with its count. The view shows the oldest form that
/// is still present.
#[derive(Clone, Default)]
pub struct ValueForms {
    forms: SmallVec<[(Row, i64); 1]>,
}

impl ValueForms {
    /// Removes the forms from the end of a stored row. They are stored as the `width` values of the
    /// oldest form, its count, and a `bytea` that holds any other forms.
    pub fn take_from(stored: &mut Row, width: usize) -> Result<Self> {
        let (Some(others @ (Datum::Null | Datum::Bytea(_))), Some(Datum::Int8(count))) =
            (stored.pop(), stored.pop())
        else {
            return Err(damaged_state());
        };
        let start = stored.len().checked_sub(width).ok_or_else(damaged_state)?;
        let mut value = Self::default();
        value.forms.push((stored.split_off(start), count));
        let mut others = others.as_bytes().unwrap_or_default();
        while !others.is_empty() {
            let mut form = row::decode(&mut others)?;
            match form.pop() {
                Some(Datum::Int8(count)) if form.len() == width => value.forms.push((form, count)),
                _ => return Err(damaged_state()),
            }
        }
        value.settle();
        Ok(value)
    }

    /// Encodes a row that consists of `start` and then the forms. There may be no form only if the
    /// value has no columns, as in an aggregate without GROUP BY.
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

    /// Adds `count` to the form that these columns of `row` have. Call [`Self::settle`] after the
    /// last change.
    pub fn add(&mut self, row: &[Datum], columns: &[usize], count: i64) {
        let values = columns.iter().map(|&column| &row[column]);
        match self.forms.iter_mut().find(|(form, _)| form.iter().eq(values.clone())) {
            Some((_, total)) => *total = total.wrapping_add(count),
            None => self.forms.push((values.cloned().collect(), count)),
        }
    }

    /// Removes the forms whose count has reached zero.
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

/// A row of a bag is the forms of one value, and nothing else.
impl StateRow for ValueForms {
    /// The number of the bag's columns.
    type Shape = usize;

    fn decode(mut stored: Row, width: usize) -> Result<Self> {
        let value = Self::take_from(&mut stored, width)?;
        if stored.is_empty() && !value.forms.is_empty() { Ok(value) } else { Err(damaged_state()) }
    }
}

impl EncodeAs<Self> for ValueForms {
    fn encode(&self, out: &mut Vec<u8>) {
        self.encode_after(&[], out);
    }
}
