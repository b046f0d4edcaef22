//! Ranges and multiranges as sets of values.

use super::{Cut, RangeValue, Span, Spans};
use crate::types::Datum;

impl RangeValue {
    pub fn contains_value(&self, value: &Datum) -> bool {
        self.covers(&Cut::Before(value.clone()), &Cut::After(value.clone()))
    }

    pub fn contains(&self, other: &Self) -> bool {
        other.spans.iter().all(|span| self.covers(&span.start, &span.end))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        other.spans.iter().any(|span| self.overlapping(span).next().is_some())
    }

    pub fn union(&self, other: &Self) -> Spans {
        merged(other.spans.iter().chain(&self.spans).cloned().collect())
    }

    pub fn intersection(&self, other: &Self) -> Spans {
        let pieces = other.spans.iter().flat_map(|theirs| {
            self.overlapping(theirs).map(move |ours| {
                let starts_within = ours.start.compare(&theirs.start).is_ge();
                let ends_within = ours.end.compare(&theirs.end).is_le();
                Span {
                    start: if starts_within { &ours.start } else { &theirs.start }.clone(),
                    end: if ends_within { &ours.end } else { &theirs.end }.clone(),
                }
            })
        });
        pieces.collect()
    }

    pub fn difference(&self, other: &Self) -> Spans {
        let mut rest = Spans::new();
        for span in &self.spans {
            let mut start = &span.start;
            for hole in other.overlapping(span) {
                rest.extend(Span::between(start, &hole.start));
                start = &hole.end;
            }
            rest.extend(Span::between(start, &span.end));
        }
        rest
    }

    /// The smallest range that contains this value and the other.
    pub fn hull(&self, other: &Self) -> Self {
        let start = other.start().into_iter().chain(self.start()).min_by(|a, b| a.compare(b));
        let end = self.end().into_iter().chain(other.end()).max_by(|a, b| a.compare(b));
        Self::single(self.kind, start.zip(end).and_then(|(start, end)| Span::between(start, end)))
    }

    /// The spans that end after a cut.
    fn spans_beyond(&self, cut: &Cut) -> &[Span] {
        &self.spans[self.spans.partition_point(|span| span.end.compare(cut).is_le())..]
    }

    fn covers(&self, start: &Cut, end: &Cut) -> bool {
        let candidate = self.spans_beyond(start).first();
        candidate.is_some_and(|it| it.start.compare(start).is_le() && it.end.compare(end).is_ge())
    }

    fn overlapping<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = &'a Span> {
        self.spans_beyond(&span.start).iter().take_while(|it| it.start.compare(&span.end).is_lt())
    }
}

/// Sorts spans, and joins those that overlap or touch.
pub(super) fn merged(mut spans: Spans) -> Spans {
    spans.sort_by(Span::compare);
    let mut joined = Spans::new();
    for span in spans {
        match joined.last_mut() {
            Some(last) if span.start.compare(&last.end).is_le() => {
                if span.end.compare(&last.end).is_gt() {
                    last.end = span.end;
                }
            }
            _ => joined.push(span),
        }
    }
    joined
}
