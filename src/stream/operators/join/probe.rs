//! Chooses the stored rows against which a join's changes must be matched.
//!
//! Without an inequality, those are all rows of the same key. With one, the other side is stored
//! in the order of the compared column, and a change meets only the band that it could match.
//!
//! A threshold that merely moves needs less still. For `value > average`, with the average going
//! from 10 to 12, the rows above 12 would be retracted and added again:
//!
//! ```text
//!            10      12
//! retract    |------------------->
//! add                |----------->
//! net        |-------|
//! ```
//!
//! So changes that differ only in the threshold, and whose counts cancel, meet only the rows
//! between the least and the greatest of their thresholds.

use std::cmp::Ordering;
use std::ops::Range;

use hashbrown::HashMap;

use super::Arrival;
use crate::format::prefix_end;
use crate::plan::fragment::Band;
use crate::stream::GroupSpan;
use crate::types::{Datum, SortOrder, key};

/// Some consecutive changes, and the keys of the other side that they must be matched against.
pub struct SpanProbe {
    pub arrivals: Range<usize>,
    pub span: GroupSpan,
}

/// Returns probes that cover all of `arrivals`, which share one join key. `band` is the inequality
/// by whose column the other side is sorted.
pub(super) fn plan(band: Option<&Band>, arrivals: &[Arrival<'_>]) -> Vec<SpanProbe> {
    let all = |span| vec![SpanProbe { arrivals: 0..arrivals.len(), span }];
    match band {
        _ if arrivals.iter().all(|arrival| arrival.weight == 0) => {
            all(GroupSpan { from: Vec::new(), to: Some(Vec::new()) })
        }
        None => all(GroupSpan::default()),
        Some(band) => {
            let probe = |(at, values): (_, ValueRange)| SpanProbe {
                arrivals: at..at + 1,
                span: values.keys(),
            };
            bands(band, arrivals).into_iter().enumerate().map(probe).collect()
        }
    }
}

/// An inclusive range of values of the band's column. None leaves that end open.
struct ValueRange<'a> {
    least: Option<&'a Datum>,
    greatest: Option<&'a Datum>,
}

impl ValueRange<'_> {
    fn keys(&self) -> GroupSpan {
        let encoded = |value: Option<&Datum>| {
            let mut bytes = Vec::new();
            if let Some(value) = value {
                key::encode(value, SortOrder::default(), &mut bytes);
            }
            bytes
        };
        GroupSpan { from: encoded(self.least), to: prefix_end(&encoded(self.greatest)) }
    }
}

/// Returns the range of values that each change of one join key could match.
fn bands<'a>(band: &Band, group: &[Arrival<'a>]) -> Vec<ValueRange<'a>> {
    let span = |arrival: &Arrival<'a>| {
        let row = &arrival.entry.row;
        ValueRange {
            least: band.lower.iter().map(|&column| &row[column]).max_by(compare),
            greatest: band.upper.iter().map(|&column| &row[column]).min_by(compare),
        }
    };
    let mut spans: Vec<_> = group.iter().map(span).collect();
    let can_cancel = band.is_threshold && group.iter().any(|arrival| arrival.weight < 0);
    if let Some(&threshold) = band.lower.iter().chain(&band.upper).next().filter(|_| can_cancel) {
        narrow_to_moves(threshold, group, &mut spans);
    }
    spans
}

/// Narrows the spans of changes that only move a threshold, as the module's header describes.
fn narrow_to_moves<'a>(threshold: usize, group: &[Arrival<'a>], spans: &mut [ValueRange<'a>]) {
    let mut alike: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, arrival) in group.iter().enumerate() {
        let row = &arrival.entry.row;
        alike.entry((&row[..threshold], &row[threshold + 1..])).or_default().push(index);
    }
    for members in alike.into_values() {
        if members.iter().fold(0i64, |sum, &index| sum.wrapping_add(group[index].weight)) != 0 {
            continue;
        }
        let thresholds = members.iter().map(|&index| &group[index].entry.row[threshold]);
        let least = thresholds.clone().min_by(compare);
        let greatest = thresholds.max_by(compare);
        for index in members {
            spans[index] = ValueRange { least, greatest };
        }
    }
}

fn compare(a: &&Datum, b: &&Datum) -> Ordering {
    a.compare(b)
}
