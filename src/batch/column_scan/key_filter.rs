//! A bitmap of the integers that one side of a join has in a key. Other integers may pass it too.

use crate::expr::retain;
use crate::types::row::Column;

/// Keys get a bit each if they span no more than this, or than the bits that hashing would use.
const MIN_DENSE_BITS: u64 = 1 << 20;
const HASHED_BITS_PER_KEY: u64 = 32;
/// Two to the 64th over the golden ratio, which spreads regular keys evenly.
const HASH_FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

pub struct KeyFilter {
    least: i64,
    /// A key's bit is its distance from `least`, times `factor`, shifted right by `shift`.
    factor: u64,
    shift: u32,
    bits: Vec<u64>,
}

impl KeyFilter {
    pub fn new(keys: &[i64]) -> Self {
        let [least, greatest] = [keys.iter().min(), keys.iter().max()].map(|it| *it.unwrap_or(&0));
        let hashed_bits = (HASHED_BITS_PER_KEY * keys.len() as u64).next_power_of_two();
        let (factor, shift, last_bit) = match greatest.abs_diff(least) {
            span if span < hashed_bits.max(MIN_DENSE_BITS) => (1, 0, span),
            _ => (HASH_FACTOR, u64::BITS - hashed_bits.ilog2(), hashed_bits - 1),
        };
        let mut filter = Self { least, factor, shift, bits: vec![0; last_bit as usize / 64 + 2] };
        for key in keys {
            let bit = filter.bit_of(*key);
            filter.bits[(bit / 64) as usize] |= 1 << (bit % 64);
        }
        filter
    }

    #[inline]
    fn bit_of(&self, key: i64) -> u64 {
        (key.wrapping_sub(self.least) as u64).wrapping_mul(self.factor) >> self.shift
    }

    /// Keys beyond the bitmap read its last word, which is empty, so that there is no branch.
    #[inline]
    fn admits(&self, key: i64) -> bool {
        let bit = self.bit_of(key);
        self.bits[(bit / 64).min(self.bits.len() as u64 - 1) as usize] >> (bit % 64) & 1 == 1
    }

    pub(super) fn narrow(&self, column: &Column, selection: &mut Vec<u32>) {
        if let Column::Words { kind, words } = column
            && kind.is_integer()
        {
            retain(selection, |row| self.admits(words[row]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_its_keys_pass_and_few_others() {
        for (step, most_others) in [(3, 0), (1 << 40, 200), (i64::MAX / 500, 200)] {
            let keys: Vec<_> = (-500..500).map(|number| number * step).collect();
            let filter = KeyFilter::new(&keys);
            assert!(keys.iter().all(|key| filter.admits(*key)));
            let others = keys.iter().flat_map(|key| [key + 1, key + 2]).chain([i64::MAX, i64::MIN]);
            assert!(others.filter(|key| filter.admits(*key)).count() <= most_others);
        }
        assert!(!KeyFilter::new(&[]).admits(0));
    }
}
