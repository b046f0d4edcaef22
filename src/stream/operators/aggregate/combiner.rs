//! Pre-aggregates rows before an exchange, so that each worker sends few rows for each group.
//!
//! Such a row is a *partial*. It consists of the group's key, followed by a [`Summary`] for each
//! aggregate call. Its count is that of all the rows that it stands for.
//!
//! Only insertions are combined. Partials go to a port of their own, which is fed first, so a
//! retraction always follows the insertion that it cancels, however the input is sliced.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::summary::{Summary, SummaryKind};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::plan::fragment::{AggregatePlan, Head, OperatorPlan};
use crate::spill::Overflow;
use crate::stream::parcel::{Packer, Parcel};
use crate::stream::picked::{Pick, Picks, Sources};
use crate::types::{Datum, Row, key, row};

pub const PARTIAL_PORT: usize = 1;
/// A combiner reviews its use at this many groups, and again whenever their number has doubled.
const FIRST_REVIEW_GROUPS: usize = 4096;
/// It gives up unless one row in this many has joined an existing group.
const MAX_GROUPS_PER_SHARED_ROW: usize = 50;
/// The groups are sent unless one in this many second rows has joined the older half of them. That
/// keeps them in the processor's cache if the rows come clustered by their key.
const MAX_SECOND_ROWS_PER_DISTANT: usize = 8;

pub struct Combiner<'a> {
    plan: &'a AggregatePlan,
    key: Vec<Pick<'a>>,
    kinds: Vec<SummaryKind>,
    /// The calls that can get inputs from this sender.
    feeds: Vec<Feed<'a>>,
    /// Keys are compared by identity, which keeps 1.0 apart from 1.00.
    groups: HashTable<Slot>,
    hasher: RandomState,
    /// The groups' keys, their row counts, and a summary for each of their feeds. Each list is in
    /// the order of the groups' numbers.
    keys: Vec<Datum>,
    counts: Vec<i64>,
    summaries: Vec<Summary>,
    tally: Tally,
    most_bytes: usize,
    has_given_up: bool,
    partials: Packer<'a>,
    vnode_count: u32,
    args: Row,
}

/// Where one call finds its filter and its arguments.
struct Feed<'a> {
    call: usize,
    kind: SummaryKind,
    filter: Option<Pick<'a>>,
    /// The first argument, or a constant if there is none.
    first: Pick<'a>,
    others: Vec<Pick<'a>>,
}

struct Slot {
    hash: u32,
    group: u32,
}

/// What has happened since the groups were last sent.
#[derive(Clone, Copy, Default)]
struct Tally {
    bytes: usize,
    /// How many rows have joined an existing group.
    shared: usize,
    /// Since the last review, how many rows were their group's second, and how many of those groups
    /// were in the older half.
    seconds: usize,
    distant: usize,
}

/// Returns the head's plan if its input can be combined, which requires an aggregate that keeps
/// only running states.
pub fn combinable(head: &Head) -> Option<&AggregatePlan> {
    match head {
        Head::Operator(OperatorPlan::Aggregate(plan)) if plan.bags.is_empty() => Some(plan),
        _ => None,
    }
}

impl<'a> Combiner<'a> {
    /// `picks` has the columns of the aggregate's input. Returns None if a call has an expression
    /// that is neither a column nor a literal.
    pub(in crate::stream) fn new(
        plan: &'a AggregatePlan,
        picks: &Picks<'a>,
        vnode_count: u32,
        overflow: &'a Overflow,
    ) -> Option<Self> {
        static NO_ARGUMENT: Datum = Datum::Bool(true);
        let kinds: Vec<_> = plan.calls.iter().map(SummaryKind::of).collect();
        let mut feeds = Vec::new();
        for (number, (call, _)) in plan.calls.iter().enumerate() {
            let filter = call.filter.as_ref().map_or(Some(None), |it| picks.of(it).map(Some))?;
            let mut others = call.args.iter().map(|it| picks.of(it)).collect::<Option<Vec<_>>>()?;
            // A branch of a union pads the columns of the other branches with NULL.
            if !others.iter().chain(&filter).any(|it| matches!(it, Pick::Literal(Datum::Null))) {
                let first = others.drain(..others.len().min(1)).next();
                let first = first.unwrap_or(Pick::Literal(&NO_ARGUMENT));
                feeds.push(Feed { call: number, kind: kinds[number], filter, first, others });
            }
        }
        let (groups, hasher, keys, counts, summaries, tally, args) = Default::default();
        Some(Self {
            plan,
            key: plan.key.iter().map(|&column| picks.column(column)).collect(),
            kinds,
            feeds,
            groups,
            hasher,
            keys,
            counts,
            summaries,
            tally,
            most_bytes: overflow.memory().combiner_bytes(),
            has_given_up: false,
            partials: Packer::new(overflow),
            vnode_count,
            args,
        })
    }

    /// Adds a change to its group. Returns false if it was not combined, and the caller must send
    /// it.
    #[inline]
    pub(in crate::stream) fn absorb(&mut self, row: Sources<'_>, count: i64) -> Result<bool> {
        if count <= 0 || self.has_given_up {
            return Ok(false);
        }
        let (group, is_new) = self.group_of(row);
        self.counts[group] = self.counts[group].wrapping_add(count);
        let (summaries, bytes) =
            (&mut self.summaries[group * self.feeds.len()..], &mut self.tally.bytes);
        for (feed, summary) in self.feeds.iter().zip(summaries) {
            let first = row.get(feed.first);
            if feed.filter.is_some_and(|filter| !matches!(row.get(filter), Datum::Bool(true)))
                || first.is_null()
                || feed.others.iter().any(|arg| row.get(*arg).is_null())
            {
                continue;
            }
            if !summary.try_add(feed.kind, first, count, bytes) {
                self.args.clear();
                self.args.push(first.clone());
                self.args.extend(feed.others.iter().map(|arg| row.get(*arg).clone()));
                summary.state(&self.plan.calls[feed.call], bytes)?.update(&self.args, count);
            }
        }
        let groups = self.counts.len();
        if self.tally.bytes > self.most_bytes
            || (is_new && groups >= FIRST_REVIEW_GROUPS && groups.is_power_of_two())
        {
            self.review()?;
        }
        Ok(true)
    }

    /// Sends the remaining groups, and returns the parcels of all partials.
    pub(in crate::stream) fn finish(mut self) -> Result<Vec<Parcel>> {
        self.send().map(|()| self.partials.take())
    }

    /// Returns the number of a row's group, and whether the row has opened it.
    #[inline(always)]
    fn group_of(&mut self, row: Sources<'_>) -> (usize, bool) {
        let mut hasher = self.hasher.build_hasher();
        self.key.iter().for_each(|pick| hash_value(row.get(*pick), &mut hasher));
        let hash = hasher.finish() as u32;
        let is_own = |slot: &Slot| slot.hash == hash && self.has_key(slot.group as usize, row);
        let Some(slot) = self.groups.find(widened(hash), is_own) else {
            return (self.open_group(row, hash), true);
        };
        let group = slot.group as usize;
        self.tally.shared += 1;
        if self.counts[group] == 1 {
            self.tally.seconds += 1;
            self.tally.distant += usize::from(group < self.counts.len() / 2);
        }
        (group, false)
    }

    #[inline(always)]
    fn has_key(&self, group: usize, row: Sources<'_>) -> bool {
        let key = &self.keys[group * self.key.len()..];
        (0..self.key.len()).all(|at| is_same(row.get(self.key[at]), &key[at]))
    }

    fn open_group(&mut self, row: Sources<'_>, hash: u32) -> usize {
        let (group, bytes) = (self.counts.len(), &mut self.tally.bytes);
        // The lists may have twice the capacity that they use.
        *bytes += 2 * (2 * size_of::<Slot>() + size_of::<i64>());
        *bytes +=
            2 * (self.key.len() * size_of::<Datum>() + self.feeds.len() * size_of::<Summary>());
        for value in self.key.iter().map(|pick| row.get(*pick)) {
            *bytes += value.heap_bytes();
            self.keys.push(value.clone());
        }
        for feed in &self.feeds {
            self.summaries.push(feed.kind.start(&self.plan.calls[feed.call], bytes));
        }
        self.counts.push(0);
        let slot = Slot { hash, group: group as u32 };
        self.groups.insert_unique(widened(hash), slot, |slot| widened(slot.hash));
        group
    }

    /// Decides whether to keep the groups, to send them, or to send them and combine no more.
    fn review(&mut self) -> Result<()> {
        let (Tally { bytes, shared, seconds, distant }, groups) = (self.tally, self.counts.len());
        let is_full = bytes > self.most_bytes;
        self.has_given_up = groups > shared * if is_full { 2 } else { MAX_GROUPS_PER_SHARED_ROW };
        (self.tally.seconds, self.tally.distant) = (0, 0);
        if is_full || self.has_given_up || distant * MAX_SECOND_ROWS_PER_DISTANT <= seconds {
            self.send()?;
        }
        Ok(())
    }

    /// Packs a partial for each group, and forgets the groups.
    fn send(&mut self) -> Result<()> {
        let (key_width, mut record) = (self.key.len(), Vec::new());
        let width = key_width + self.kinds.iter().map(|kind| kind.width()).sum::<usize>();
        for (group, count) in self.counts.iter().enumerate() {
            let key = &self.keys[group * key_width..][..key_width];
            record.clear();
            key::encode_all(key, &mut record);
            let key_bytes = record.len();
            row::put_varint(width as u64, &mut record);
            key.iter().for_each(|value| row::put_value(value, &mut record));
            let summaries = &self.summaries[group * self.feeds.len()..];
            let mut next = 0;
            for (call, kind) in self.kinds.iter().enumerate() {
                if self.feeds.get(next).is_some_and(|feed| feed.call == call) {
                    summaries[next].encode(*kind, &mut record);
                    next += 1;
                } else {
                    (0..kind.width()).for_each(|_| row::put_null(&mut record));
                }
            }
            let (key, partial) = record.split_at(key_bytes);
            self.partials.push(Vnode::of(key, self.vnode_count), (partial, *count))?;
        }
        self.groups.clear();
        self.keys.clear();
        self.counts.clear();
        self.summaries.clear();
        self.tally = Tally::default();
        Ok(())
    }
}

/// The hash table reads both the lowest and the highest bits of a hash.
#[inline(always)]
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// Hashes the commonest types of key without a call.
#[inline(always)]
fn hash_value(value: &Datum, hasher: &mut impl Hasher) {
    match value {
        Datum::Int4(number) => hasher.write_i32(*number),
        Datum::Int8(number) => hasher.write_i64(*number),
        Datum::Text(text) | Datum::Bpchar(text) => hasher.write(text.as_bytes()),
        _ => value.hash(hasher),
    }
}

#[inline(always)]
fn is_same(a: &Datum, b: &Datum) -> bool {
    match (a, b) {
        (Datum::Int4(a), Datum::Int4(b)) => a == b,
        (Datum::Int8(a), Datum::Int8(b)) => a == b,
        (Datum::Text(a), Datum::Text(b)) => a == b,
        _ => a == b,
    }
}
