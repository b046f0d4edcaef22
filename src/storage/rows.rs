//! Rows in their stored form, and decoding only the columns that a reader wants.

use serde::{Deserialize, Serialize};

use super::{Bytes, Pack, damaged};
use crate::catalog::{Relation, RelationKind};
use crate::error::Result;
use crate::plan::ColumnId;
use crate::types::{Datum, Row, row};

/// A change to what is stored under one key: the rows in `old` leave and those in `new` arrive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowWrite {
    pub key: Bytes,
    pub old: Option<Bytes>,
    pub new: Option<Bytes>,
}

impl RowWrite {
    pub fn memory_bytes(&self) -> usize {
        let heap = |bytes: &Bytes| if bytes.spilled() { bytes.capacity() } else { 0 };
        let values = [&self.old, &self.new].into_iter().flatten();
        size_of::<Self>() + heap(&self.key) + values.map(heap).sum::<usize>()
    }
}

/// What a stored value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One row. Its count of values is its schema version, since columns are only ever appended.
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

/// Encoded rows, each after its count. A view's rows may repeat, and rows with equal keys may
/// still differ (1.0 and 1.00), so a key of a view holds a bag. It nearly always has one entry.
pub mod bag {
    use super::{Bytes, Result, row};

    pub fn push(bag: &mut Bytes, encoded_row: &[u8], count: u64) {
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

    fn take_entry<'a>(bag: &mut &'a [u8]) -> Result<(&'a [u8], i64)> {
        let count = row::take_varint(bag)? as i64;
        let rest = row::Reader::new(bag)?.rest()?;
        let encoded_row = &bag[..bag.len() - rest.len()];
        *bag = rest;
        Ok((encoded_row, count))
    }
}

#[derive(Clone, Debug)]
pub struct Projection {
    layout: Layout,
    /// What to give for each output, in the order in which a stored row is walked.
    picks: Vec<Pick>,
}

#[derive(Clone, Debug)]
struct Pick {
    column: ColumnId,
    output: usize,
    missing: Datum,
}

impl Projection {
    /// Each column comes with its value in rows that were stored before it was added.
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

    /// Decodes each row in the same place.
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
                self.pick(key, &mut row::Reader::new(value)?, picked)?;
                emit(picked, 1);
            }
            Layout::Bag => {
                while !value.is_empty() {
                    let count = row::take_varint(&mut value)? as i64;
                    let mut reader = row::Reader::new(value)?;
                    self.pick(key, &mut reader, picked)?;
                    emit(picked, count);
                    value = reader.rest()?;
                }
            }
            Layout::Pack => {
                for encoded in Pack::rows(value) {
                    self.pick(key, &mut row::Reader::new(encoded?)?, picked)?;
                    emit(picked, 1);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn pick(&self, key: &[u8], reader: &mut row::Reader<'_>, picked: &mut Row) -> Result<()> {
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
