//! Ranges and multiranges as text: `[1,5)`, `empty` and `{[1,5),[8,)}`.

use super::{Cut, RangeKind, RangeValue, Span, Spans, push_checked};
use crate::error::{Error, Result, sql_error};
use crate::types::text::is_space;
use crate::types::{Datum, TimeZone};

const EMPTY: &str = "empty";
const UNEXPECTED_END: &str = "Unexpected end of input.";

impl RangeValue {
    pub(in crate::types) fn parse(text: &str, kind: RangeKind, zone: &TimeZone) -> Result<Self> {
        let mut reader = Reader { whole: text, rest: text, noun: "range" };
        let bounds = reader.range()?;
        reader.finish(match bounds {
            Some(_) => "Junk after right parenthesis or bracket.",
            None => "Junk after \"empty\" key word.",
        })?;
        Ok(Self::single(kind, span_of(bounds, kind, zone)?))
    }

    pub(in crate::types) fn parse_multi(
        text: &str,
        kind: RangeKind,
        zone: &TimeZone,
    ) -> Result<Self> {
        let mut reader = Reader { whole: text, rest: text, noun: "multirange" };
        if !reader.eat("{") {
            return Err(reader.malformed("Missing left brace."));
        }
        let mut spans = Spans::new();
        let mut is_closed = reader.eat("}");
        while !is_closed {
            if let Some(span) = span_of(reader.range()?, kind, zone)? {
                push_checked(&mut spans, span)?;
            }
            is_closed = reader.eat("}");
            if !is_closed && !reader.eat(",") {
                return Err(reader.malformed(match reader.rest {
                    "" => UNEXPECTED_END,
                    _ => "Expected comma or end of multirange.",
                }));
            }
        }
        reader.finish("Junk after closing right brace.")?;
        Self::multi(kind, spans)
    }

    pub(in crate::types) fn write_text(&self, zone: &TimeZone, out: &mut Vec<u8>) {
        if !self.is_multi && self.spans.is_empty() {
            return out.extend_from_slice(EMPTY.as_bytes());
        }
        out.extend(self.is_multi.then_some(b'{'));
        for (index, span) in self.spans.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            out.push(if span.includes_start() { b'[' } else { b'(' });
            write_bound(&span.start, zone, out);
            out.push(b',');
            write_bound(&span.end, zone, out);
            out.push(if span.includes_end() { b']' } else { b')' });
        }
        out.extend(self.is_multi.then_some(b'}'));
    }
}

/// Of the characters that call for quotes, a number, a date or a timestamp can only have a space.
fn write_bound(cut: &Cut, zone: &TimeZone, out: &mut Vec<u8>) {
    let Some(value) = cut.value() else { return };
    let start = out.len();
    value.write_text(zone, out);
    if out[start..].contains(&b' ') {
        out.insert(start, b'"');
        out.push(b'"');
    }
}

/// A bound as it was written, without its quotes. A bound that was left out has no text.
struct Bound {
    text: Option<String>,
    is_inclusive: bool,
}

fn span_of(bounds: Option<[Bound; 2]>, kind: RangeKind, zone: &TimeZone) -> Result<Option<Span>> {
    let Some([lower, upper]) = bounds else { return Ok(None) };
    let value = |bound: &Bound| {
        bound.text.as_ref().map_or(Ok(Datum::Null), |text| Datum::parse(text, kind.subtype(), zone))
    };
    let start = Cut::lower(value(&lower)?, lower.is_inclusive);
    Span::checked(start, Cut::upper(value(&upper)?, upper.is_inclusive))
}

struct Reader<'a> {
    whole: &'a str,
    rest: &'a str,
    noun: &'static str,
}

impl Reader<'_> {
    /// Returns `None` for the word `empty`.
    fn range(&mut self) -> Result<Option<[Bound; 2]>> {
        if self.eat(EMPTY) {
            return Ok(None);
        }
        let includes_lower = self.eat("[");
        if !includes_lower && !self.eat("(") {
            return Err(self.malformed("Missing left parenthesis or bracket."));
        }
        let (lower, ',') = self.bound()? else {
            return Err(self.malformed("Missing comma after lower bound."));
        };
        let (upper, closing @ (')' | ']')) = self.bound()? else {
            return Err(self.malformed("Too many commas."));
        };
        let lower = Bound { text: lower, is_inclusive: includes_lower };
        Ok(Some([lower, Bound { text: upper, is_inclusive: closing == ']' }]))
    }

    /// Reads a bound's text, and the character that ends it.
    fn bound(&mut self) -> Result<(Option<String>, char)> {
        let (mut text, mut is_quoted) = (None::<String>, false);
        loop {
            let next = self.next_char()?;
            if !is_quoted && matches!(next, ',' | ')' | ']') {
                return Ok((text, next));
            }
            let text = text.get_or_insert_default();
            match next {
                '\\' => text.push(self.next_char()?),
                '"' if is_quoted && self.rest.starts_with('"') => text.push(self.next_char()?),
                '"' => is_quoted = !is_quoted,
                _ => text.push(next),
            }
        }
    }

    fn next_char(&mut self) -> Result<char> {
        let next = self.rest.chars().next().ok_or_else(|| self.malformed(UNEXPECTED_END))?;
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    /// Skips spaces, and then `word` if it is next.
    fn eat(&mut self, word: &str) -> bool {
        self.rest = self.rest.trim_start_matches(is_space);
        let is_next = self.rest.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
        if is_next {
            self.rest = &self.rest[word.len()..];
        }
        is_next
    }

    fn finish(&self, complaint: &str) -> Result<()> {
        if self.rest.chars().all(is_space) { Ok(()) } else { Err(self.malformed(complaint)) }
    }

    fn malformed(&self, detail: &str) -> Error {
        sql_error!(InvalidTextRepresentation, "malformed {} literal: \"{}\"", self.noun, self.whole)
            .with_detail(detail)
    }
}
