//! The greatest keys in a write log. A greater key cannot be in the log, so writes in key order never
//! have to look one up.

use crate::format::{Bytes, keys};

#[derive(Default)]
pub struct Ceiling {
    /// The greatest key without its header, for a load, whose keys go from vnode to vnode.
    suffix: Suffix,
    /// The greatest header and its greatest key, for an update or a deletion that follows a scan.
    whole: (u64, Suffix),
}

/// A key's [`keys::suffix_word`], and the bytes after it, which most keys lack.
#[derive(Default)]
struct Suffix {
    word: u64,
    rest: Bytes,
}

impl Ceiling {
    #[inline]
    pub fn is_below(&self, key: &[u8]) -> bool {
        self.suffix.is_below(key) || self.is_whole_below(key)
    }

    #[inline]
    pub fn raise(&mut self, key: &[u8]) {
        if self.suffix.is_below(key) {
            self.suffix.set(key);
        }
        if self.is_whole_below(key) {
            self.whole.0 = keys::header(key);
            self.whole.1.set(key);
        }
    }

    #[inline]
    fn is_whole_below(&self, key: &[u8]) -> bool {
        let (header, (greatest, suffix)) = (keys::header(key), &self.whole);
        header > *greatest || (header == *greatest && suffix.is_below(key))
    }
}

impl Suffix {
    #[inline]
    fn is_below(&self, key: &[u8]) -> bool {
        let word = keys::suffix_word(key);
        word > self.word || (word == self.word && *rest_of(key) > *self.rest)
    }

    #[inline]
    fn set(&mut self, key: &[u8]) {
        self.word = keys::suffix_word(key);
        if !(rest_of(key).is_empty() && self.rest.is_empty()) {
            self.rest = Bytes::from_slice(rest_of(key));
        }
    }
}

#[inline]
fn rest_of(key: &[u8]) -> &[u8] {
    key.get(keys::HEADER_BYTES + size_of::<u64>()..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::catalog::Vnode;
    use crate::plan::RelationId;

    proptest! {
        #[test]
        fn it_is_below_the_keys_that_exceed_all_earlier_ones(
            written in vec((0..3u16, 0..10usize, vec(1..3u8, 1..3)), 1..12),
        ) {
            let (mut ceiling, mut earlier) = (Ceiling::default(), Vec::<Bytes>::new());
            for (vnode, shared, own) in written {
                let key = keys::stored(RelationId(1), Vnode(vnode), &[vec![1; shared], own].concat());
                let is_greatest = earlier.iter().all(|other| key > *other)
                    || earlier.iter().all(|other| keys::suffix(&key) > keys::suffix(other));
                prop_assert_eq!(ceiling.is_below(&key), is_greatest);
                ceiling.raise(&key);
                earlier.push(key);
            }
        }
    }
}
