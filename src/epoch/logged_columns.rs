//! The columns of a table that its change log must hold.
//!
//! A commit writes each row twice, to the table and to the log. Followers often read a few columns
//! of a wide row, so the log has NULL in place of the others.

use crate::error::Result;
use crate::plan::ColumnId;
use crate::types::row;

/// A bit for each column. The last bit stands for all the columns from there on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct LoggedColumns(u64);

impl LoggedColumns {
    pub const ALL: Self = Self(u64::MAX);

    pub(super) fn add(&mut self, column: ColumnId) {
        // The locator is the row's key, which is always logged.
        if column != ColumnId::LOCATOR {
            self.0 |= bit(column.0.into());
        }
    }

    pub(super) fn includes(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    /// Returns a stored row with NULL in the columns that are not logged. The row keeps its number
    /// of values, because that number is its schema version.
    #[inline]
    pub(super) fn narrow<'a>(self, stored: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let mut values = row::RowDecoder::new(stored)?;
        let width = values.remaining();
        let all = if width < 64 { (1 << width) - 1 } else { u64::MAX };
        if self.0 & all == all {
            return Ok(stored);
        }
        buffer.clear();
        row::put_varint(width as u64, buffer);
        let mut skipped = 0;
        for column in 0..width {
            if self.0 & bit(column) == 0 {
                row::put_null(buffer);
                skipped += 1;
            } else {
                values.skip(std::mem::take(&mut skipped))?;
                buffer.extend_from_slice(values.take_encoded()?);
            }
        }
        Ok(buffer)
    }
}

fn bit(column: usize) -> u64 {
    1 << column.min(63)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::Datum;

    #[test]
    fn only_the_columns_that_are_read_keep_their_values() {
        let mut stored = Vec::new();
        row::encode(&(0..70).map(Datum::Int4).collect::<Vec<_>>(), &mut stored);
        let mut columns = LoggedColumns::default();
        [ColumnId(2), ColumnId::LOCATOR].into_iter().for_each(|column| columns.add(column));
        let kept = |columns: LoggedColumns| {
            let row = row::decode(&mut columns.narrow(&stored, &mut Vec::new()).unwrap()).unwrap();
            assert_eq!(row.len(), 70);
            row.iter().filter_map(Datum::as_i64).collect::<Vec<_>>()
        };
        assert_eq!(kept(columns), [2]);

        let narrow = columns;
        columns.add(ColumnId(68));
        assert_eq!(kept(columns), [2, 63, 64, 65, 66, 67, 68, 69]);
        assert!(columns.includes(narrow) && !narrow.includes(columns));
    }
}
