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
//!
//! A side whose rows are ranges, as in `x BETWEEN low AND high`, is stored by the class of their
//! [width](super::widths) and then by start. A change meets one band in each class.

use std::cmp::{Ordering, max_by, min_by};
use std::ops::Range;

use hashbrown::HashMap;

use super::arrivals::Arrivals;
use super::widths::{Occupied, Widths};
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
/// by whose column the other side is sorted, and `own` is that of the arrivals' side. With a band,
/// the arrivals must have been decoded.
pub(super) fn plan(
    (own, band): (Option<&Band>, Option<&Band>),
    arrivals: &Arrivals<'_>,
    widths: &Widths,
) -> Vec<SpanProbe> {
    let all = |span| vec![SpanProbe { arrivals: 0..arrivals.list.len(), span }];
    let probe = |at: usize, span| SpanProbe { arrivals: at..at + 1, span };
    let range_key = own.filter(|own| own.is_of_ranges).map(|own| own.column);
    match band {
        _ if arrivals.list.iter().all(|arrival| arrival.weight == 0) => {
            all(GroupSpan { from: Vec::new(), to: Some(Vec::new()) })
        }
        None => all(GroupSpan::default()),
        Some(band) if band.is_of_ranges => {
            let bands = bands(band, range_key, arrivals).into_iter().enumerate();
            bands
                .flat_map(|(at, values)| {
                    widths.0.iter().map(move |it| probe(at, values.ranges(it)))
                })
                .collect()
        }
        Some(band) => {
            let bands = bands(band, range_key, arrivals).into_iter().enumerate();
            bands.map(|(at, values)| probe(at, values.keys())).collect()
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

    /// The keys of the ranges of one class that can overlap these values.
    fn ranges(&self, Occupied { class, first, last, .. }: &Occupied) -> GroupSpan {
        let least = self.least.and_then(Datum::position).unwrap_or(f64::NEG_INFINITY);
        let greatest = self.greatest.and_then(Datum::position).unwrap_or(f64::INFINITY);
        let (from, to) = (class.key(class.earliest_start(least)), class.key(greatest));
        let (from, to) = (max_by(&from, first, compare), min_by(&to, last, compare));
        ValueRange { least: Some(from), greatest: Some(to) }.keys()
    }
}

/// Returns the range of values that each change of one join key could match.
fn bands<'a>(
    band: &Band,
    range_key: Option<usize>,
    group: &'a Arrivals<'_>,
) -> Vec<ValueRange<'a>> {
    let span = |at: usize| {
        let row = group.row(at);
        let value = |&column: &usize| Some(&row[column]).filter(|value| !value.is_null());
        ValueRange {
            least: band.lower.iter().filter_map(value).max_by(compare),
            greatest: band.upper.iter().filter_map(value).min_by(compare),
        }
    };
    let mut spans: Vec<_> = (0..group.list.len()).map(span).collect();
    let sole = band.lower.iter().chain(&band.upper).next().filter(|_| band.is_threshold);
    if let Some(threshold) = sole.copied().or(band.moving)
        && group.list.iter().any(|arrival| arrival.weight < 0)
    {
        narrow_to_moves((threshold, range_key), band.lower.contains(&threshold), group, &mut spans);
    }
    spans
}

/// Narrows the spans of changes that only move a threshold, as the module's header describes.
fn narrow_to_moves<'a>(
    (threshold, range_key): (usize, Option<usize>),
    is_lower: bool,
    group: &'a Arrivals<'_>,
    spans: &mut [ValueRange<'a>],
) {
    let mut alike: HashMap<_, Vec<usize>> = HashMap::new();
    for index in 0..group.list.len() {
        // The key of a range follows from the row's other columns.
        let columns = group.row(index).iter().enumerate();
        let rest = columns.filter(|(at, _)| *at != threshold && Some(*at) != range_key);
        alike.entry(rest.collect::<Vec<_>>()).or_default().push(index);
    }
    for members in alike.into_values() {
        if members.iter().fold(0i64, |sum, &index| sum.wrapping_add(group.list[index].weight)) != 0
        {
            continue;
        }
        // A span already ends at its own threshold, so only its other end is drawn in.
        let thresholds = members.iter().map(|&index| &group.row(index)[threshold]);
        let thresholds = thresholds.filter(|value| !value.is_null());
        let tightest =
            if is_lower { thresholds.max_by(compare) } else { thresholds.min_by(compare) };
        for index in members {
            let ValueRange { least, greatest } = &mut spans[index];
            if is_lower {
                *greatest = greatest.iter().copied().chain(tightest).min_by(compare);
            } else {
                *least = least.iter().copied().chain(tightest).max_by(compare);
            }
        }
    }
}

fn compare(a: &&Datum, b: &&Datum) -> Ordering {
    a.compare(b)
}
