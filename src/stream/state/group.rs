//! The rows of an internal table that share the start of their key: a join key, or a group's.
//!
//! RocksDB's costs go by the key, hardly by the byte, and a seek costs several gets. So while a
//! group is small its rows are *packed* into one value under the group's key, which one get reads.
//! A group that outgrows that is *spread* over a key for each row, so that a change to it still
//! costs one row's worth, and stays so until it is empty.

use super::{State, Table};
use crate::error::{Error, Result};
use crate::format::{Bytes, KeyRange, Pack, Packing, prefix_end};
use crate::storage::Direction;
use crate::types::{Datum, Row, row};

/// A change to one row rewrites up to this much.
const MAX_PACK_BYTES: usize = if cfg!(test) { 48 } else { 2048 };

/// Rows go by the *suffix* that follows the group's key. Changes last once it has been saved.
pub struct Group {
    /// As stored.
    key: Bytes,
    packing: Packing,
    is_changed: bool,
}

/// A suffix and its row.
pub type Member = (Bytes, Row);

impl State<'_> {
    /// `keys` are sorted.
    pub fn groups(&mut self, table: Table, keys: &[&[u8]]) -> Result<Vec<Group>> {
        let packings = self.values(table, keys, Packing::decode)?;
        let group = |(key, packing): (&&[u8], Option<_>)| match packing {
            Some(packing) => Group { packing, ..self.empty_group(table, key) },
            None => self.empty_group(table, key),
        };
        Ok(keys.iter().zip(packings).map(group).collect())
    }

    /// For a group that has no rows, or none that its changes do not replace.
    pub fn empty_group(&self, table: Table, key: &[u8]) -> Group {
        let packing = Packing::Packed(Pack::default());
        Group { key: self.key(table, key), packing, is_changed: false }
    }
}

/// The members of a group whose suffixes run from `from` up to but excluding `to`, or to the end.
#[derive(Clone, Default)]
pub struct GroupSpan {
    pub from: Vec<u8>,
    pub to: Option<Vec<u8>>,
}

impl GroupSpan {
    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.to.as_deref().is_none_or(|to| key < to)
    }

    /// Sorted spans that do not overlap, and cover the same keys.
    pub fn union(mut spans: Vec<Self>) -> Vec<Self> {
        spans.retain(|span| span.ends_after(&span.from));
        spans.sort_unstable_by(|a, b| a.from.cmp(&b.from));
        spans.dedup_by(|next, kept| {
            let overlaps = kept.ends_after(&next.from);
            if overlaps {
                kept.to = kept.to.take().zip(next.to.take()).map(|(a, b)| a.max(b));
            }
            overlaps
        });
        spans
    }
}

impl Group {
    /// Whether reading a row costs nothing more.
    pub fn is_packed(&self) -> bool {
        matches!(self.packing, Packing::Packed(_))
    }

    /// Whether it will be, once it is saved.
    pub fn stays_packed(&self) -> bool {
        matches!(&self.packing, Packing::Packed(pack) if !pack.exceeds(MAX_PACK_BYTES))
    }

    /// `suffixes` are sorted.
    pub fn get_many(&self, suffixes: &[&[u8]], state: &State<'_>) -> Result<Vec<Option<Row>>> {
        if let Packing::Packed(pack) = &self.packing {
            let mut entries = pack.entries().peekable();
            let row_of = |wanted: &&[u8]| {
                while entries.next_if(|(suffix, _)| suffix < wanted).is_some() {}
                let found = entries.peek().filter(|(suffix, _)| suffix == wanted);
                found.map(|(_, row)| decode(row)).transpose()
            };
            return suffixes.iter().map(row_of).collect();
        }
        let keys: Vec<_> = suffixes.iter().map(|suffix| self.key_of(suffix)).collect();
        state.read_keys(&keys, decode_spread)
    }

    /// `existed` tells whether there was a row with this suffix.
    pub fn set(
        &mut self,
        suffix: &[u8],
        values: Option<&[Datum]>,
        existed: bool,
        state: &mut State<'_>,
    ) {
        let encoded = values.map(|values| state.encode(|out| row::encode(values, out)));
        self.set_encoded(suffix, encoded, existed, state);
    }

    pub fn set_encoded(
        &mut self,
        suffix: &[u8],
        encoded: Option<Bytes>,
        existed: bool,
        state: &mut State<'_>,
    ) {
        let rows = match &mut self.packing {
            Packing::Packed(pack) => {
                self.is_changed = true;
                return pack.set(suffix, encoded);
            }
            Packing::Spread { rows } => rows,
        };
        *rows = (*rows + u64::from(encoded.is_some())).saturating_sub(existed.into());
        self.is_changed |= existed != encoded.is_some();
        self.write_spread(suffix, encoded.as_deref(), state);
    }

    pub fn scan<'a>(
        &'a self,
        span: &GroupSpan,
        direction: Direction,
        state: &'a State<'_>,
    ) -> Box<dyn Iterator<Item = Result<Member>> + 'a> {
        let Packing::Packed(pack) = &self.packing else {
            let member = |key: &[u8], value: &[u8]| {
                Ok((Bytes::from_slice(&key[self.key.len()..]), decode_spread(value)?))
            };
            return Box::new(state.scan_keys(&self.range_of(span), direction, member));
        };
        let span = span.clone();
        let members = pack.entries().skip_while(move |(suffix, _)| **suffix < *span.from);
        let members =
            members.take_while(move |(suffix, _)| span.to.as_deref().is_none_or(|to| *suffix < to));
        let member = |(suffix, encoded)| Ok((Bytes::from_slice(suffix), decode(encoded)?));
        match direction {
            Direction::Forward => Box::new(members.map(member)),
            Direction::Backward => {
                Box::new(members.collect::<Vec<_>>().into_iter().rev().map(member))
            }
        }
    }

    pub fn save(self, state: &mut State<'_>) {
        let packing = match self.packing {
            _ if !self.is_changed => return,
            Packing::Spread { rows } => (rows > 0).then_some(self.packing),
            Packing::Packed(ref pack) if pack.exceeds(MAX_PACK_BYTES) => {
                pack.entries()
                    .for_each(|(suffix, row)| self.write_spread(suffix, Some(row), state));
                Some(Packing::Spread { rows: pack.entries().count() as u64 })
            }
            Packing::Packed(mut pack) => {
                if state.hot.is_some() {
                    pack.compact(&mut state.scratch);
                }
                (!pack.is_empty()).then_some(Packing::Packed(pack))
            }
        };
        state.write_value(self.key, packing);
    }

    /// Spread rows are scanned, so they are always written encoded.
    fn write_spread(&self, suffix: &[u8], encoded: Option<&[u8]>, state: &mut State<'_>) {
        let value = encoded.map(|row| state.encode(|out| Pack::encode([(&[][..], row)], out)));
        state.writes.write(self.key_of(suffix), value);
    }

    fn key_of(&self, suffix: &[u8]) -> Bytes {
        let mut key = self.key.clone();
        key.extend_from_slice(suffix);
        key
    }

    /// Of two rows or more none has an empty suffix, so this leaves out only the group's own key.
    fn range_of(&self, span: &GroupSpan) -> KeyRange {
        let start = self.key_of(span.from.as_slice().max(&[0]));
        let end = match &span.to {
            Some(to) => self.key_of(to),
            None => prefix_end(&self.key).unwrap_or_default().into(),
        };
        KeyRange { start, end }
    }
}

fn decode(mut encoded: &[u8]) -> Result<Row> {
    row::decode(&mut encoded)
}

fn decode_spread(value: &[u8]) -> Result<Row> {
    decode(Pack::rows(value).next().ok_or_else(|| Error::internal("a spread row is empty"))??)
}
