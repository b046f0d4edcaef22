//! The rows of an internal table that share the start of their key: a join key, or a group's.
//!
//! RocksDB's costs go by the key, hardly by the byte, and a seek costs several gets. So while a
//! group is small its rows are *packed* into one value under the group's key, which one get reads.
//! A group that outgrows that is *spread* over a key for each row, so that a change to it still
//! costs one row's worth, and stays so until it is empty.

use super::table::decode;
use super::{EncodeAs, GroupTable, OperatorState, StateRow, damaged_state};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::{Bytes, KeyRange, Pack, Packing, prefix_end};
use crate::storage::Direction;

/// A group is spread once it is larger than this, because a change to one row rewrites the whole
/// pack.
const MAX_PACK_BYTES: usize = if cfg!(test) { 48 } else { 2048 };

/// One group's rows. Each is identified by its *suffix*, which is the part of its key after the
/// group's key. The caller must [`save`](Self::save) a group that it has changed.
pub struct Group<T: StateRow> {
    /// The group's whole stored key, with its table and vnode.
    key: Bytes,
    shape: T::Shape,
    packing: Packing,
    is_changed: bool,
}

/// A suffix and its row.
pub type GroupMember<T> = (Bytes, T);

impl OperatorState<'_> {
    /// Reads the groups with these keys, which must be sorted and distinct.
    pub fn groups<T: StateRow>(
        &mut self,
        table: &GroupTable<T>,
        vnode: Vnode,
        keys: &[&[u8]],
    ) -> Result<Vec<Group<T>>> {
        let packings = self.read_values((table.0.slot, vnode), keys, Packing::decode)?;
        let group = |(key, packing): (&&[u8], Option<_>)| match packing {
            Some(packing) => Group { packing, ..self.empty_group(table, vnode, key) },
            None => self.empty_group(table, vnode, key),
        };
        Ok(keys.iter().zip(packings).map(group).collect())
    }

    /// Returns an empty group without reading the store. The stored group must be empty, or hold
    /// only rows that the caller is about to replace.
    pub fn empty_group<T: StateRow>(
        &self,
        GroupTable(table): &GroupTable<T>,
        vnode: Vnode,
        key: &[u8],
    ) -> Group<T> {
        let packing = Packing::Packed(Pack::default());
        Group {
            key: self.key((table.slot, vnode), key),
            shape: table.shape,
            packing,
            is_changed: false,
        }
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

    /// Merges spans into sorted, disjoint ones that cover the same keys.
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

impl<T: StateRow> Group<T> {
    /// Whether the rows are in one value, and so are already in memory.
    pub fn is_packed(&self) -> bool {
        matches!(self.packing, Packing::Packed(_))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(&self.packing, Packing::Packed(pack) if pack.is_empty())
    }

    /// Whether the group will still be packed after [`Self::save`].
    pub fn stays_packed(&self) -> bool {
        matches!(&self.packing, Packing::Packed(pack) if !pack.exceeds(MAX_PACK_BYTES))
    }

    /// Reads the rows with these suffixes, which must be sorted.
    pub fn get_many(
        &self,
        suffixes: &[&[u8]],
        state: &OperatorState<'_>,
    ) -> Result<Vec<Option<T>>> {
        if let Packing::Packed(pack) = &self.packing {
            let mut entries = pack.entries().peekable();
            let row_of = |wanted: &&[u8]| {
                while entries.next_if(|(suffix, _)| suffix < wanted).is_some() {}
                let found = entries.peek().filter(|(suffix, _)| suffix == wanted);
                found.map(|(_, row)| decode(row, self.shape)).transpose()
            };
            return suffixes.iter().map(row_of).collect();
        }
        let keys: Vec<_> = suffixes.iter().map(|suffix| self.key_of(suffix)).collect();
        state.read_keys(&keys, |value| decode_spread(value, self.shape))
    }

    /// Replaces the row with this suffix, or deletes it if given None. `existed` says whether there
    /// was such a row, so that a spread group can count its rows without a read.
    pub fn set(
        &mut self,
        suffix: &[u8],
        row: Option<&impl EncodeAs<T>>,
        existed: bool,
        state: &mut OperatorState<'_>,
    ) -> Result<()> {
        let encoded = row.map(|row| state.encode(|out| row.encode(out)));
        let Packing::Packed(pack) = &mut self.packing else {
            return self.set_sorted([(suffix, encoded.as_deref(), existed)].into_iter(), state);
        };
        self.is_changed = true;
        pack.set(suffix, encoded);
        Ok(())
    }

    /// Does what [`Self::set`] does, for encoded rows in the order of their suffixes.
    pub fn set_sorted<'r>(
        &mut self,
        changes: impl ExactSizeIterator<Item = (&'r [u8], Option<&'r [u8]>, bool)>,
        state: &mut OperatorState<'_>,
    ) -> Result<()> {
        let mut rows = match &mut self.packing {
            Packing::Packed(pack) => {
                self.is_changed = true;
                let changes = changes.map(|(suffix, row, _)| (suffix, row));
                // Only a pack in the hot state gains from sharing its base with older versions.
                if state.hot.is_some() && pack.has_room_for(changes.len()) {
                    changes.for_each(|(suffix, row)| pack.set(suffix, row.map(Bytes::from_slice)));
                } else {
                    pack.merge(changes, &mut state.scratch);
                }
                return Ok(());
            }
            Packing::Spread { rows } => *rows,
        };
        for (suffix, row, existed) in changes {
            let added = i64::from(row.is_some()) - i64::from(existed);
            rows = rows.checked_add_signed(added).ok_or_else(damaged_state)?;
            self.is_changed |= added != 0;
            self.write_spread(suffix, row, state);
        }
        self.packing = Packing::Spread { rows };
        Ok(())
    }

    pub fn scan<'a>(
        &'a self,
        span: &GroupSpan,
        direction: Direction,
        state: &'a OperatorState<'_>,
    ) -> Box<dyn Iterator<Item = Result<GroupMember<T>>> + 'a> {
        let Packing::Packed(pack) = &self.packing else {
            let member = |key: &[u8], value: &[u8]| {
                Ok((Bytes::from_slice(&key[self.key.len()..]), decode_spread(value, self.shape)?))
            };
            return Box::new(state.scan_keys(&self.range_of(span), direction, member));
        };
        let span = span.clone();
        let members = pack.entries().skip_while(move |(suffix, _)| **suffix < *span.from);
        let members =
            members.take_while(move |(suffix, _)| span.to.as_deref().is_none_or(|to| *suffix < to));
        let member =
            |(suffix, encoded)| Ok((Bytes::from_slice(suffix), decode(encoded, self.shape)?));
        match direction {
            Direction::Forward => Box::new(members.map(member)),
            Direction::Backward => {
                Box::new(members.collect::<Vec<_>>().into_iter().rev().map(member))
            }
        }
    }

    pub fn save(self, state: &mut OperatorState<'_>) {
        let packing = match self.packing {
            _ if !self.is_changed => return,
            Packing::Spread { rows } => (rows > 0).then_some(self.packing),
            Packing::Packed(ref pack) if pack.exceeds(MAX_PACK_BYTES) => {
                let rows = pack.entries().count() as u64;
                state.write_value(self.key.clone(), Some(Packing::Spread { rows }));
                let spread = |(suffix, row)| self.write_spread(suffix, Some(row), state);
                return pack.entries().for_each(spread);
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

    /// Writes a row under its own key. Such rows bypass the hot state, because scans do not see it.
    fn write_spread(&self, suffix: &[u8], encoded: Option<&[u8]>, state: &mut OperatorState<'_>) {
        let encode = encoded.map(|row| move |out: &mut _| Pack::encode([(&[][..], row)], out));
        state.write_with([&self.key, suffix], encode);
    }

    fn key_of(&self, suffix: &[u8]) -> Bytes {
        let mut key = self.key.clone();
        key.extend_from_slice(suffix);
        key
    }

    /// Returns the stored keys of a span. The range leaves out the empty suffix, which is the
    /// group's own key. No spread row has that suffix, since only a group's sole row can.
    fn range_of(&self, span: &GroupSpan) -> KeyRange {
        let start = self.key_of(span.from.as_slice().max(&[0]));
        let end = match &span.to {
            Some(to) => self.key_of(to),
            None => prefix_end(&self.key).expect("no relation has the greatest id").into(),
        };
        KeyRange { start, end }
    }
}

fn decode_spread<T: StateRow>(value: &[u8], shape: T::Shape) -> Result<T> {
    decode(Pack::rows(value).next().ok_or_else(damaged_state)??, shape)
}
