//! How long a table keeps its rows.

use serde::{Deserialize, Serialize};

use super::Relation;
use crate::error::{Result, bail};
use crate::plan::ColumnId;
use crate::types::{DataType, Datum, Interval, TimeZone, Timestamp};

/// A row expires once its value in `column` is more than `period` in the past.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// An interval, as it was written.
    pub period: String,
    pub column: ColumnId,
}

impl Retention {
    /// Returns the least value of the column that has not expired at `now`. A value without a time
    /// zone is in UTC. It fails if the period or the column does not suit a retention.
    pub fn cutoff(&self, table: &Relation, now: Timestamp) -> Result<Datum> {
        let period = Interval::parse(&self.period)?;
        let (months, days, micros) = period.parts();
        if months.min(days).min(micros) < 0 || period.span() == 0 {
            bail!(InvalidParameterValue, "retention must be a positive interval");
        }
        let cutoff = now.add_interval_in(period.neg()?, &TimeZone::utc())?;
        let column = &table.columns[usize::from(self.column.0)];
        Ok(match column.ty.base() {
            DataType::Timestamptz => Datum::Timestamptz(cutoff),
            DataType::Timestamp => Datum::Timestamp(cutoff),
            DataType::Date => cutoff.date().into(),
            ty => bail!(
                DatatypeMismatch,
                "retention column \"{}\" must be a timestamp or a date, not type {ty}",
                column.name
            ),
        })
    }
}

impl Relation {
    pub fn retention(&self) -> Option<&Retention> {
        self.as_table()?.retention.as_ref()
    }
}
