//! Ranges and multiranges in the binary format of the protocol and of COPY.
//!
//! A range is a byte of flags, and then each bound that it has, after its length. A multirange is a
//! count, and then each range after its length.

use super::{Cut, RangeKind, RangeValue, Span, Spans, push_checked};
use crate::error::Result;
use crate::types::Datum;
use crate::types::binary::{exactly, take, too_short, write_with_length};

const EMPTY: u8 = 0x01;
const INCLUDES_LOWER: u8 = 0x02;
const INCLUDES_UPPER: u8 = 0x04;
const NO_LOWER: u8 = 0x08;
const NO_UPPER: u8 = 0x10;

impl RangeValue {
    pub(in crate::types) fn from_binary(input: &[u8], kind: RangeKind) -> Result<Self> {
        Ok(Self::single(kind, read_span(input, kind)?))
    }

    pub(in crate::types) fn multi_from_binary(mut input: &[u8], kind: RangeKind) -> Result<Self> {
        let mut spans = Spans::new();
        for _ in 0..u32::from_be_bytes(take(&mut input)?) {
            if let Some(span) = read_span(take_with_length(&mut input)?, kind)? {
                push_checked(&mut spans, span)?;
            }
        }
        exactly::<0>(input)?;
        Self::multi(kind, spans)
    }

    pub(in crate::types) fn write_binary(&self, out: &mut Vec<u8>) {
        match &self.spans[..] {
            spans if self.is_multi => {
                out.extend((spans.len() as u32).to_be_bytes());
                for span in spans {
                    let range = Self::single(self.kind, Some(span.clone()));
                    let ty = range.data_type();
                    write_with_length(&range.into(), ty, out);
                }
            }
            [] => out.push(EMPTY),
            [span, ..] => {
                let flags = [
                    (span.includes_start(), INCLUDES_LOWER),
                    (span.includes_end(), INCLUDES_UPPER),
                    (span.start == Cut::BelowAll, NO_LOWER),
                    (span.end == Cut::AboveAll, NO_UPPER),
                ];
                out.push(flags.into_iter().filter(|(is_set, _)| *is_set).map(|it| it.1).sum());
                for bound in self.cuts().filter_map(Cut::value) {
                    write_with_length(bound, self.kind.subtype(), out);
                }
            }
        }
    }
}

fn read_span(mut input: &[u8], kind: RangeKind) -> Result<Option<Span>> {
    let [flags] = take(&mut input)?;
    let has = |flag: u8| flags & flag != 0;
    if has(EMPTY) {
        return exactly::<0>(input).map(|_| None);
    }
    let mut bound = |absent: u8| match has(absent) {
        true => Ok(Datum::Null),
        false => Datum::from_binary(take_with_length(&mut input)?, kind.subtype()),
    };
    let start = Cut::lower(bound(NO_LOWER)?, has(INCLUDES_LOWER));
    let end = Cut::upper(bound(NO_UPPER)?, has(INCLUDES_UPPER));
    exactly::<0>(input)?;
    Span::checked(start, end)
}

fn take_with_length<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = u32::from_be_bytes(take(input)?) as usize;
    input.split_off(..length).ok_or_else(too_short)
}
