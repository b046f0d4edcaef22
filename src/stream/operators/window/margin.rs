//! How much of a partition around a change must be evaluated again.

use crate::plan::fragment::WindowPlan;
use crate::types::Datum;

/// A position is rounded, so distances are widened by this share of the numbers involved.
const ROUNDING: f64 = 1e-14;

/// The unchanged rows that a segment needs on each side of a change.
#[derive(Clone, Copy)]
pub enum Margin {
    Rows(usize),
    /// The rows whose value in `column` is within `distance` of the change's.
    Keys {
        column: usize,
        distance: f64,
    },
    Partition,
}

impl Margin {
    pub fn of(plan: &WindowPlan) -> Self {
        if let (Some(bits), [(column, _)]) = (plan.key_margin, &plan.rows.order[..]) {
            return Self::Keys { column: *column, distance: f64::from_bits(bits) };
        }
        let reaches = plan.calls.iter().map(|call| call.row_reach()).collect::<Option<Vec<_>>>();
        let Some(reaches) = reaches else { return Self::Partition };
        let first = reaches.iter().map(|reach| reach.0).fold(0, i64::min);
        let last = reaches.iter().map(|reach| reach.1).fold(0, i64::max);
        Self::Rows(last.abs_diff(first) as usize)
    }

    pub fn is_partition(self) -> bool {
        matches!(self, Self::Partition)
    }

    /// Whether `row` is needed for a change to `changed`, with so many distinct rows between them.
    pub fn covers(self, changed: &[Datum], between: usize, row: &[Datum]) -> bool {
        match self {
            Self::Rows(rows) => between < rows,
            Self::Keys { column, distance } => {
                match (changed[column].position(), row[column].position()) {
                    // An infinite position may stand for a finite `numeric` beyond a float's range.
                    (Some(a), Some(b)) => {
                        let (a, b) = (a.clamp(f64::MIN, f64::MAX), b.clamp(f64::MIN, f64::MAX));
                        (a - b).abs() <= distance + ROUNDING * a.abs().max(b.abs()).max(distance)
                    }
                    (a, b) => a == b,
                }
            }
            Self::Partition => true,
        }
    }
}
