//! Functions of binary strings.

use memchr::memmem;

use super::string::{count, overlay_bounds, substring_range};
use crate::expr::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("||", &[BYTEA, BYTEA], BYTEA, |call| {
        concatenate(call, &[call.bytes(0)?, call.bytes(1)?])
    }),
    scalar("length", &[BYTEA], INT4, |call| count(call.bytes(0)?.len())).infallible(),
    scalar("octet_length", &[BYTEA], INT4, |call| count(call.bytes(0)?.len())).infallible(),
    scalar("bit_length", &[BYTEA], INT4, |call| count(call.bytes(0)?.len() * 8)),
    scalar("bit_count", &[BYTEA], INT8, |call| {
        ok(call.bytes(0)?.iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>())
    }),
    scalar("substr", &[BYTEA, INT4, INT4], BYTEA, substring).optional(1),
    scalar("substring", &[BYTEA, INT4, INT4], BYTEA, substring).optional(1),
    scalar("overlay", &[BYTEA, BYTEA, INT4, INT4], BYTEA, overlay).optional(1),
    scalar("position", &[BYTEA, BYTEA], INT4, |call| {
        count(memmem::find(call.bytes(0)?, call.bytes(1)?).map_or(0, |offset| offset + 1))
    }),
    scalar("ltrim", &[BYTEA, BYTEA], BYTEA, |call| bytea(trim_start(call)?)),
    scalar("rtrim", &[BYTEA, BYTEA], BYTEA, |call| trim_end(call.bytes(0)?, call.bytes(1)?)),
    scalar("btrim", &[BYTEA, BYTEA], BYTEA, |call| trim_end(trim_start(call)?, call.bytes(1)?)),
    scalar("get_byte", &[BYTEA, INT4], INT4, |call| get(call, 8)),
    scalar("get_bit", &[BYTEA, INT8], INT4, |call| get(call, 1)),
    scalar("set_byte", &[BYTEA, INT4, INT4], BYTEA, |call| put(call, 8)),
    scalar("set_bit", &[BYTEA, INT8, INT4], BYTEA, |call| put(call, 1)),
];

pub(super) fn bytea(bytes: &[u8]) -> Result<Datum> {
    Ok(Datum::Bytea(bytes.into()))
}

fn concatenate(call: &Call, parts: &[&[u8]]) -> Result<Datum> {
    call.check_size(parts.iter().map(|part| part.len()).sum())?;
    bytea(&parts.concat())
}

fn substring(call: &Call) -> Result<Datum> {
    let (bytes, range) = (call.bytes(0)?, substring_range(call)?);
    bytea(&bytes[range.start.min(bytes.len())..range.end.min(bytes.len())])
}

fn overlay(call: &Call) -> Result<Datum> {
    let (bytes, new) = (call.bytes(0)?, call.bytes(1)?);
    let (head, tail) = overlay_bounds(call, new.len())?;
    concatenate(call, &[&bytes[..head.min(bytes.len())], new, &bytes[tail.min(bytes.len())..]])
}

fn byte_set(bytes: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    bytes.iter().for_each(|byte| set[usize::from(*byte)] = true);
    set
}

fn trim_start<'a>(call: &Call<'a>) -> Result<&'a [u8]> {
    let (bytes, unwanted) = (call.bytes(0)?, byte_set(call.bytes(1)?));
    Ok(&bytes[bytes.iter().take_while(|byte| unwanted[usize::from(**byte)]).count()..])
}

fn trim_end(bytes: &[u8], unwanted: &[u8]) -> Result<Datum> {
    let unwanted = byte_set(unwanted);
    let last_kept = bytes.iter().rposition(|byte| !unwanted[usize::from(*byte)]);
    bytea(&bytes[..last_kept.map_or(0, |last| last + 1)])
}

/// The byte, the shift and the mask of the field that `(bytes, index)` names, where a field is
/// `width_bits` wide. Bits count from the low end of each byte.
fn locate(call: &Call, width_bits: usize) -> Result<(usize, usize, u8)> {
    let (fields, index) = (call.bytes(0)?.len() * 8 / width_bits, call.integer(1)?);
    let Some(field) = usize::try_from(index).ok().filter(|&field| field < fields) else {
        bail!(ArraySubscriptError, "index {index} out of valid range, 0..{}", fields as i64 - 1);
    };
    Ok((field * width_bits / 8, field * width_bits % 8, u8::MAX >> (8 - width_bits)))
}

fn get(call: &Call, width_bits: usize) -> Result<Datum> {
    let (offset, shift, mask) = locate(call, width_bits)?;
    ok(i32::from((call.bytes(0)?[offset] >> shift) & mask))
}

fn put(call: &Call, width_bits: usize) -> Result<Datum> {
    let (offset, shift, mask) = locate(call, width_bits)?;
    let value = call.int4(2)?;
    if width_bits == 1 && !matches!(value, 0 | 1) {
        bail!(InvalidParameterValue, "new bit must be 0 or 1");
    }
    let mut bytes = call.bytes(0)?.to_vec();
    bytes[offset] = (bytes[offset] & !(mask << shift)) | ((value as u8) << shift);
    bytea(&bytes)
}
