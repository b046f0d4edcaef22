//! Sorts an aggregate's changes into groups, with no allocation for each change or group.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::combiner::PARTIAL_PORT;
use crate::catalog::Vnode;
use crate::format::leading_bytes;
use crate::stream::ChangeRef;
use crate::stream::operators::arranged::encode_columns;
use crate::types::key;

/// The changes of one group.
pub struct Changed<'a> {
    pub vnode: Vnode,
    pub key: &'a [u8],
    pub partials: &'a [&'a ChangeRef<'a>],
    pub rows: &'a [&'a ChangeRef<'a>],
}

pub struct Grouping<'a> {
    /// The encoded keys of all changes, end to end.
    keys: Vec<u8>,
    /// The groups, sorted by vnode and key, because their states are read and written so.
    groups: Vec<Entry>,
    /// The changes, one group's after another's.
    changes: Vec<&'a ChangeRef<'a>>,
}

struct Entry {
    /// The vnode and the first bytes of the key, which decide most comparisons.
    leading: u128,
    vnode: Vnode,
    key: Range<usize>,
    /// The group's place in the order of first appearance.
    number: u32,
    partials: u32,
    changes: u32,
}

impl<'a> Grouping<'a> {
    /// `columns` has the key of a plain row. A partial starts with its key.
    pub fn new(changes: &'a [ChangeRef<'a>], columns: &[usize]) -> Self {
        let (mut keys, mut ends) = (Vec::new(), Vec::with_capacity(changes.len()));
        for change in changes {
            match change.port {
                PARTIAL_PORT => key::encode_all(&change.row[..columns.len()], &mut keys),
                _ => encode_columns(change.row, columns, &mut keys),
            }
            ends.push(keys.len());
        }
        let (hasher, mut table) = (RandomState::default(), HashTable::with_capacity(changes.len()));
        let (mut groups, mut start) = (Vec::<Entry>::new(), 0);
        let mut numbers = Vec::with_capacity(changes.len());
        for (change, end) in changes.iter().zip(ends) {
            let range = std::mem::replace(&mut start, end)..end;
            let (key, vnode) = (&keys[range.clone()], change.vnode);
            let leading = u128::from(vnode.0) << 112 | leading_bytes(key) >> 16;
            let key_of = |number: &u32| &keys[groups[*number as usize].key.clone()];
            // No key is a prefix of another, so one that fits in `leading` is settled by it.
            let is_own = |number: &u32| {
                groups[*number as usize].leading == leading
                    && (key.len() <= 14 || key_of(number) == key)
            };
            let slot = table.entry(hasher.hash_one(key), is_own, |it| hasher.hash_one(key_of(it)));
            let number = *slot.or_insert(groups.len() as u32).get();
            if number as usize == groups.len() {
                groups.push(Entry { leading, vnode, key: range, number, partials: 0, changes: 0 });
            }
            let group = &mut groups[number as usize];
            group.changes += 1;
            group.partials += u32::from(change.port == PARTIAL_PORT);
            numbers.push(number);
        }
        groups.sort_unstable_by(|a, b| {
            a.leading.cmp(&b.leading).then_with(|| keys[a.key.clone()].cmp(&keys[b.key.clone()]))
        });

        // Each group's next free places, for a plain row and for a partial.
        let (mut free, mut start) = (vec![[0; 2]; groups.len()], 0);
        for group in &groups {
            free[group.number as usize] = [start + group.partials, start];
            start += group.changes;
        }
        let mut sorted: Vec<_> = changes.iter().collect();
        for (change, number) in changes.iter().zip(numbers) {
            let place = &mut free[number as usize][usize::from(change.port == PARTIAL_PORT)];
            sorted[*place as usize] = change;
            *place += 1;
        }
        Self { keys, groups, changes: sorted }
    }

    pub fn groups(&self) -> Vec<Changed<'_>> {
        let mut rest = &self.changes[..];
        let changed = |group: &Entry| {
            let own = rest.split_off(..group.changes as usize).expect("the counts add up");
            let (partials, rows) = own.split_at(group.partials as usize);
            Changed { vnode: group.vnode, key: &self.keys[group.key.clone()], partials, rows }
        };
        self.groups.iter().map(changed).collect()
    }
}
