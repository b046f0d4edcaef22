//! The stored forms of rows, and the decoding of only those columns that a reader wants.

use super::{Bytes, Pack, damaged};
use crate::catalog::{Relation, RelationKind};
use crate::error::Result;
use crate::plan::ColumnId;
use crate::types::{Datum, Row, row};

/// How rows are laid out in the values of a relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One row. Columns are only ever appended to a table, so the row's number of values tells
    /// which columns it has.
    Row,
    /// A [`bag`] of the rows that share the key.
    Bag,
    /// A [`Pack`] of the rows whose keys begin with the key.
    Pack,
}

impl Layout {
    pub fn of(relation: &Relation) -> Self {
        match &relation.kind {
            RelationKind::MaterializedView(_) | RelationKind::Index(_) => Self::Bag,
            RelationKind::Internal(table) if table.is_packed => Self::Pack,
            _ => Self::Row,
        }
    }

    /// How many rows a value holds.
    pub fn count(self, value: &[u8]) -> Result<i64> {
        match self {
            Self::Row => Ok(1),
            Self::Bag => bag::entries(value).try_fold(0i64, |sum, entry| {
                sum.checked_add(entry?.1).ok_or_else(|| damaged("bag"))
            }),
            Self::Pack => Pack::rows(value).map(|row| row.map(|_| 1)).sum(),
        }
    }
}

/// A *bag* is a sequence of encoded rows, each preceded by its positive count. A view stores a bag
/// under each key, because its rows may repeat, and rows with equal keys may still differ (1.0 and
/// 1.00). Nearly every bag has one entry.
pub mod bag {
    use super::{Bytes, Result, damaged, row};

    pub fn push(bag: &mut Bytes, encoded_row: &[u8], count: u64) {
        assert!(count > 0, "a bag holds no row zero times");
        let mut rest = count;
        while rest >= 0x80 {
            bag.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bag.push(rest as u8);
        bag.extend_from_slice(encoded_row);
    }

    pub fn entries(mut bag: &[u8]) -> impl Iterator<Item = Result<(&[u8], i64)>> {
        std::iter::from_fn(move || {
            let entry = (!bag.is_empty()).then(|| take_entry(&mut bag))?;
            Some(entry.inspect_err(|_| bag = &[]))
        })
    }

    #[inline]
    pub(super) fn take_count(bag: &mut &[u8]) -> Result<i64> {
        let count = i64::try_from(row::take_varint(bag)?).ok();
        count.filter(|count| *count > 0).ok_or_else(|| damaged("bag"))
    }

    fn take_entry<'a>(bag: &mut &'a [u8]) -> Result<(&'a [u8], i64)> {
        let count = take_count(bag)?;
        let rest = row::RowDecoder::new(bag)?.rest()?;
        let encoded_row = &bag[..bag.len() - rest.len()];
        *bag = rest;
        Ok((encoded_row, count))
    }
}

/// Decodes chosen columns from stored values, and skips the others.
#[derive(Clone, Debug)]
pub struct Projection {
    layout: Layout,
    /// One pick for each output column, sorted by stored column so that a row is read in one pass.
    picks: Vec<Pick>,
}

#[derive(Clone, Debug)]
struct Pick {
    column: ColumnId,
    output: usize,
    /// The column's value in rows that were stored before the column was added.
    missing: Datum,
}

impl Projection {
    /// Each of `columns` comes with the value that it has in rows stored before it was added.
    pub fn new(layout: Layout, columns: &[(ColumnId, Datum)]) -> Self {
        let pick = |(output, (column, missing))| Pick { column, output, missing };
        let mut picks: Vec<_> = columns.iter().cloned().enumerate().map(pick).collect();
        picks.sort_by_key(|pick| pick.column);
        Self { layout, picks }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn decode(&self, key: &[u8], value: &[u8], mut emit: impl FnMut(Row, i64)) -> Result<()> {
        self.decode_into(key, value, &mut Row::new(), |row, count| emit(std::mem::take(row), count))
    }

    /// Like [`Self::decode`], but decodes every row into `picked` to reuse its allocation.
    #[inline(always)]
    pub fn decode_into(
        &self,
        key: &[u8],
        mut value: &[u8],
        picked: &mut Row,
        mut emit: impl FnMut(&mut Row, i64),
    ) -> Result<()> {
        match self.layout {
            Layout::Row => {
                self.pick((key, value), &mut row::RowDecoder::new(value)?, picked)?;
                emit(picked, 1);
            }
            Layout::Bag => {
                while !value.is_empty() {
                    let count = bag::take_count(&mut value)?;
                    let mut reader = row::RowDecoder::new(value)?;
                    self.pick((key, value), &mut reader, picked)?;
                    emit(picked, count);
                    value = reader.rest()?;
                }
            }
            Layout::Pack => {
                for encoded in Pack::rows(value) {
                    self.pick((key, value), &mut row::RowDecoder::new(encoded?)?, picked)?;
                    emit(picked, 1);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn pick(
        &self,
        (key, value): (&[u8], &[u8]),
        reader: &mut row::RowDecoder<'_>,
        picked: &mut Row,
    ) -> Result<()> {
        picked.clear();
        picked.reserve_exact(self.picks.len());
        picked.resize_with(self.picks.len(), Datum::default);
        let (width, mut previous_output) = (reader.remaining(), 0);
        for pick in &self.picks {
            let (column, passed) = (usize::from(pick.column.0), width - reader.remaining());
            if (passed..width).contains(&column) {
                reader.skip(column - passed)?;
                reader.read(&mut picked[pick.output])?;
            } else if pick.column == ColumnId::LOCATOR {
                picked[pick.output] = Datum::Bytea(key.into());
            } else if pick.column == ColumnId::STORED_VALUE {
                picked[pick.output] = Datum::Bytea(value.into());
            } else if pick.column == ColumnId::PARTITION {
                picked[pick.output] = Datum::Oid(super::partition::leaf_of(key)?.0);
            } else if column >= width {
                picked[pick.output] = pick.missing.clone();
            } else {
                picked[pick.output] = picked[previous_output].clone();
            }
            previous_output = pick.output;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bag_whose_count_is_not_positive_is_damaged() {
        for count in [0, 1 << 63] {
            let mut value = Vec::new();
            row::put_varint(count, &mut value);
            row::encode(&[], &mut value);
            assert_eq!(Layout::Bag.count(&value), Err(damaged("bag")));
            let decoded = Projection::new(Layout::Bag, &[]).decode(b"key", &value, |_, _| {});
            assert_eq!(decoded, Err(damaged("bag")));
        }
    }
}
