//! Counts the *forms* of a value: the variants that are equal in SQL but print differently, such as
//! 1.0 and 1.00.

use smallvec::SmallVec;

use crate::error::Result;
use crate::stream::state::{StateRow, damaged_state};
use crate::types::{Datum, Row, row};

/// The forms of one value, oldest first, each with its count. The view shows the oldest form that
/// is still present.
///
/// They are stored as the values of the oldest form, its count, and a `bytea` that holds any other
/// forms.
#[derive(Clone, Default)]
pub struct ValueForms {
    /// A form whose count is zero is absent. It stays so that its row can be used again.
    forms: SmallVec<[(Row, i64); 1]>,
}

impl ValueForms {
    /// How many stored values the forms of `width` columns take.
    pub fn stored_width(width: usize) -> usize {
        width + 2
    }

    /// Appends the stored values of a single form.
    #[inline]
    pub fn encode_single<'a>(form: impl Iterator<Item = &'a Datum>, count: i64, out: &mut Vec<u8>) {
        form.for_each(|value| row::put_value(value, out));
        row::put_int8(count, out);
        row::put_null(out);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.forms.truncate(1);
        self.forms.iter_mut().for_each(|(_, count)| *count = 0);
    }

    /// Replaces the forms by those whose stored values are in `input`.
    pub fn decode_values(&mut self, mut input: &[u8], width: usize) -> Result<()> {
        self.forms.resize_with(1, Default::default);
        let (form, count) = &mut self.forms[0];
        form.clear();
        row::take_values(&mut input, width, form)?;
        *count = row::take_value(&mut input)?.as_i64().ok_or_else(damaged_state)?;
        self.decode_others(&row::take_value(&mut input)?, width)
    }

    fn decode_others(&mut self, others: &Datum, width: usize) -> Result<()> {
        let mut others = match others {
            Datum::Null => return Ok(()),
            Datum::Bytea(others) => &others[..],
            _ => return Err(damaged_state()),
        };
        while !others.is_empty() {
            let mut form = row::decode(&mut others)?;
            match form.pop() {
                Some(Datum::Int8(count)) if form.len() == width => self.forms.push((form, count)),
                _ => return Err(damaged_state()),
            }
        }
        Ok(())
    }

    /// Appends the stored values. There may be no form only if the value has no columns, as in an
    /// aggregate without GROUP BY.
    pub fn encode_values(&self, out: &mut Vec<u8>) {
        let mut present = self.present();
        let (shown, count) = present.next().unwrap_or_default();
        let mut others = Vec::new();
        for (form, count) in present {
            row::encode_parts(&[form, &[Datum::Int8(count)]], &mut others);
        }
        if others.is_empty() {
            return Self::encode_single(shown.iter(), count, out);
        }
        let last = [Datum::Int8(count), Datum::Bytea(others.into())];
        shown.iter().chain(&last).for_each(|value| row::put_value(value, out));
    }

    /// Adds `count` to the form that has these values.
    #[inline]
    pub fn add<'a>(&mut self, values: impl Iterator<Item = &'a Datum> + Clone, count: i64) {
        if let [(form, total @ 0)] = &mut self.forms[..] {
            form.clear();
            form.extend(values.cloned());
            *total = count;
            return;
        }
        match self.forms.iter_mut().find(|(form, _)| form.iter().eq(values.clone())) {
            Some((_, total)) => *total = total.wrapping_add(count),
            None => self.forms.push((values.cloned().collect(), count)),
        }
    }

    #[inline]
    pub fn shown(&self) -> Option<&[Datum]> {
        self.present().next().map(|(form, _)| form)
    }

    pub fn into_forms(self) -> impl Iterator<Item = (Row, i64)> {
        self.forms.into_iter().filter(|(_, count)| *count != 0)
    }

    #[inline]
    fn present(&self) -> impl Iterator<Item = (&[Datum], i64)> {
        self.forms.iter().filter(|(_, count)| *count != 0).map(|(form, count)| (&form[..], *count))
    }
}

/// A row of a bag is the forms of one value, and nothing else.
impl StateRow for ValueForms {
    /// The number of the bag's columns.
    type Shape = usize;

    fn decode(mut stored: Row, width: usize) -> Result<Self> {
        let (Some(others), Some(Datum::Int8(count))) = (stored.pop(), stored.pop()) else {
            return Err(damaged_state());
        };
        if stored.len() != width || count == 0 {
            return Err(damaged_state());
        }
        let mut value = Self { forms: SmallVec::from_buf([(stored, count)]) };
        value.decode_others(&others, width).map(|()| value)
    }
}
