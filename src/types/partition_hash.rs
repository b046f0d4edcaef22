//! The hash by which PostgreSQL assigns a row to a partition.
//!
//! A dump loads rows straight into their partitions, so each value must hash exactly as it does
//! there on a little-endian machine. Stored rows rely on it too, so it can never change.

use super::{DataType, Datum, Locale, Numeric};
use crate::error::{Error, Result};

const SEED: u64 = 0x7A5B_2236_7996_DCFD;

impl DataType {
    /// Whether [`partition_hash`] takes values of this type.
    pub fn has_partition_hash(self) -> bool {
        use DataType::*;
        let ty = self.base();
        ty.is_integer()
            || matches!(ty, Bool | Float4 | Float8 | Numeric | Oid | Uuid | Bytea)
            || matches!(ty, Text | Varchar | Bpchar | Name)
            || ty.is_citext()
            || matches!(ty, Date | Time | Timestamp | Timestamptz | Interval)
            || matches!(ty, Timetz | Inet | Cidr | Macaddr | Macaddr8)
    }
}

/// Hashes the values of a partition key. NULLs leave the hash as it is.
pub fn partition_hash<'a>(key: impl IntoIterator<Item = &'a Datum>) -> Result<u64> {
    key.into_iter().filter(|value| !value.is_null()).try_fold(0u64, |sum, value| {
        let terms = [of_value(value)?, 0x49A0_F4DD_15E5_A8E3, sum << 54, sum >> 7];
        Ok(sum ^ terms.into_iter().fold(0, u64::wrapping_add))
    })
}

fn of_value(value: &Datum) -> Result<u64> {
    Ok(match value {
        Datum::Bool(value) => of_integer((*value).into()),
        Datum::Int2(value) => of_integer((*value).into()),
        Datum::Int4(value) => of_integer((*value).into()),
        Datum::Int8(value) => of_integer(*value),
        Datum::Oid(value) => of_integer((*value).into()),
        Datum::Float4(value) => of_float((*value).into()),
        Datum::Float8(value) => of_float(*value),
        Datum::Numeric(value) => of_numeric(value),
        Datum::Text(_) | Datum::Bpchar(_) => lookup3(value.unpadded().unwrap_or("").as_bytes()),
        Datum::Citext(text) => lookup3(Locale::current().lower(text).as_bytes()),
        Datum::Bytea(bytes) => lookup3(bytes),
        Datum::Uuid(bytes) => lookup3(bytes),
        Datum::Date(date) => of_integer(date.0.into()),
        Datum::Time(time) => of_integer(time.0),
        Datum::Timestamp(time) | Datum::Timestamptz(time) => of_integer(time.0),
        Datum::Interval(interval) => of_integer(interval.span() as i64),
        Datum::Timetz(it) => of_integer(it.time.0) ^ of_integer(-i64::from(it.offset)),
        Datum::Inet(inet) => {
            let mut bytes = vec![inet.family(), inet.prefix];
            inet.write_octets(&mut bytes);
            lookup3(&bytes)
        }
        Datum::Mac(mac) => lookup3(mac.bytes()),
        _ => return Err(Error::unsupported("hash partitioning by a value of this type")),
    })
}

/// The halves are folded so that a value has one hash in all integer types.
fn of_integer(value: i64) -> u64 {
    let high = (value >> 32) as u32;
    lookup3(&(value as u32 ^ if value < 0 { !high } else { high }).to_le_bytes())
}

fn of_float(value: f64) -> u64 {
    match value {
        0.0 => SEED,
        _ if value.is_nan() => lookup3(&0x7FF8_0000_0000_0000_u64.to_le_bytes()),
        _ => lookup3(&value.to_le_bytes()),
    }
}

/// A number is hashed as its significant digits in base 10,000, and the exponent of the first.
fn of_numeric(value: &Numeric) -> u64 {
    let Some((coefficient, scale)) = value.to_big() else { return SEED };
    let padding = scale.next_multiple_of(4) - scale;
    let decimals = format!("{}{}", coefficient.magnitude(), "0".repeat(padding as usize));
    let digit = |group: &[u8]| group.iter().fold(0, |sum, it| sum * 10 + u16::from(it - b'0'));
    let mut digits: Vec<u16> = decimals.as_bytes().rchunks(4).rev().map(digit).collect();
    let exponent = digits.len() as i64 - 1 - i64::from(scale.div_ceil(4));
    let Some(last) = digits.iter().rposition(|digit| *digit != 0) else { return SEED - 1 };
    digits.truncate(last + 1);
    lookup3(&Vec::from_iter(digits.into_iter().flat_map(u16::to_le_bytes))) ^ exponent as u64
}

/// Bob Jenkins's hash, with the seed, the initial state and the last block of PostgreSQL's variant.
fn lookup3(bytes: &[u8]) -> u64 {
    let mut state = [(0x9E37_79B9_u32 + 3_923_095).wrapping_add(bytes.len() as u32); 3];
    add(&mut state, [(SEED >> 32) as u32, SEED as u32, 0]);
    mix(&mut state);

    let words = |block: &[u8; 12]| -> [u32; 3] {
        std::array::from_fn(|at| u32::from_le_bytes(block.as_chunks().0[at]))
    };
    let (blocks, rest) = bytes.as_chunks();
    for block in blocks {
        add(&mut state, words(block));
        mix(&mut state);
    }
    let mut last = [0; 12];
    last[..rest.len()].copy_from_slice(rest);
    let [a, b, c] = words(&last);
    add(&mut state, [a, b, c << 8]);

    for (round, bits) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (to, from) = ((round + 2) % 3, state[(round + 1) % 3]);
        state[to] = (state[to] ^ from).wrapping_sub(from.rotate_left(bits));
    }
    u64::from(state[1]) << 32 | u64::from(state[2])
}

fn add(state: &mut [u32; 3], words: [u32; 3]) {
    *state = std::array::from_fn(|at| state[at].wrapping_add(words[at]));
}

fn mix(state: &mut [u32; 3]) {
    for (round, bits) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
        let [to, next, from] = [0, 1, 2].map(|offset| (round + offset) % 3);
        state[to] = state[to].wrapping_sub(state[from]) ^ state[from].rotate_left(bits);
        state[from] = state[from].wrapping_add(state[next]);
    }
}
