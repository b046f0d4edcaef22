//! Which stored rows a join's changes must meet.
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
use crate::plan::fragment::Band;
use crate::storage::prefix_end;
use crate::stream::operators::arranged::Arranged;
use crate::stream::operators::ranges::KeyRange;
use crate::types::{Datum, SortOrder, key};

/// A run of changes, and the keys of the other side that they must meet.
pub struct Probe {
    pub arrivals: Range<usize>,
    pub range: KeyRange,
}

/// Probes that cover all of `arrivals`, in order. `band` is that of the other side.
pub(super) fn plan(
    band: Option<&Band>,
    changes: &Arranged,
    arrivals: &[Arrival<'_>],
) -> Vec<Probe> {
    let group_key = |arrival: &Arrival<'_>| changes.group_key(arrival.entry);
    let mut probes = Vec::new();
    let mut next = 0;
    let mut push = |length: usize, range| {
        probes.push(Probe { arrivals: next..next + length, range });
        next += length;
    };
    for group in arrivals.chunk_by(|a, b| group_key(a) == group_key(b)) {
        let prefix = group_key(&group[0]);
        match band {
            _ if group.iter().all(|arrival| arrival.weight == 0) => {
                push(group.len(), KeyRange { from: Vec::new(), to: Some(Vec::new()) });
            }
            None => push(group.len(), KeyRange::with_prefix(prefix)),
            Some(band) => {
                bands(band, group).into_iter().for_each(|span| push(1, span.keys(prefix)));
            }
        }
    }
    probes
}

/// Values of the band's column, both ends included.
struct Span<'a> {
    least: Option<&'a Datum>,
    greatest: Option<&'a Datum>,
}

impl Span<'_> {
    fn keys(&self, prefix: &[u8]) -> KeyRange {
        let extended = |value: Option<&Datum>| {
            let mut bytes = prefix.to_vec();
            if let Some(value) = value {
                key::encode(value, SortOrder::default(), &mut bytes);
            }
            bytes
        };
        KeyRange { from: extended(self.least), to: prefix_end(&extended(self.greatest)) }
    }
}

/// The span that each change of one key must meet.
fn bands<'a>(band: &Band, group: &[Arrival<'a>]) -> Vec<Span<'a>> {
    let span = |arrival: &Arrival<'a>| {
        let row = &arrival.entry.row;
        Span {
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

fn narrow_to_moves<'a>(threshold: usize, group: &[Arrival<'a>], spans: &mut [Span<'a>]) {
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
            spans[index] = Span { least, greatest };
        }
    }
}

fn compare(a: &&Datum, b: &&Datum) -> Ordering {
    a.compare(b)
}
