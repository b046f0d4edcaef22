//! Backfill: feeding a new view the rows that its upstream already has, while they change.
//!
//! A backfill holds no snapshot from one chunk to the next. For each vnode of the upstream, a scan
//! keeps two keys: its *position*, and the *last* key that the vnode had when the job began.
//!
//! ```text
//!            position                    last
//!  ─────────────┤━━━━━━━━━━━━━━━━━━━━━━━━━┤──────────────►  the vnode's keys
//!     passed              ahead               passed
//! ```
//!
//! **Invariant: at the job's frontier, downstream holds exactly the upstream rows that are not
//! ahead.**
//!
//! A step to a later epoch keeps it in three parts, whose order matters:
//!
//! 1. Pass on the logged changes up to that epoch, unless they are ahead. The invariant now holds
//!    at that epoch. A change that is dropped is not lost: it is in the epoch's snapshot.
//! 2. Read a chunk of the rows ahead from that snapshot, and send it downstream.
//! 3. Advance the position over the chunk.
//!
//! Advancing before filtering would pass on a change that the chunk already includes.
//!
//! Everything else follows from the invariant:
//!
//! - Positions are written in the same atomic checkpoint as the view's rows, so after a crash they
//!   still agree, and the scan simply goes on.
//! - Positions belong to vnodes, not to actors, so any actor can take over any vnode.
//! - An update that moves a row is a delete under one key and an insert under another, and each
//!   is filtered by itself.
//! - Rows appended beyond the last key pass at once, so writers cannot outrun the scan.
//! - The rows ahead can be counted exactly: the upstream's row count at the start, less the rows
//!   read, plus the changes dropped. When that is zero the scan is finished, wherever it stands.
//!
//! A vnode with nothing ahead has no stored position, so a finished scan leaves nothing behind.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::Context;
use crate::catalog::{Fragment, Vnode};
use crate::error::{Control, Error, Result};
use crate::format::{KeyRange, Projection, RelationRecord, ScanTally, StoredChange, Write, keys};
use crate::plan::RelationId;
use crate::storage::{Direction, StoreSnapshot};
use crate::types::{Datum, Row};

/// The slot of a scan's one internal table.
const POSITIONS: usize = 0;

/// The stretch of one vnode that a scan has yet to read.
#[derive(Clone, Debug, PartialEq)]
struct Ahead {
    /// The last key read. None before the first.
    position: Option<Arc<[u8]>>,
    last: Arc<[u8]>,
}

impl Ahead {
    fn contains(&self, key: &[u8]) -> bool {
        self.position.as_deref().is_none_or(|position| position < key) && key <= &*self.last
    }

    /// Starting from the position, a chunk never crosses the same tombstones twice.
    fn range(&self, upstream: RelationId, vnode: Vnode) -> KeyRange {
        let from = self.position.as_deref().map(keys::successor).unwrap_or_default();
        keys::vnode_range(upstream, vnode, &from, Some(&keys::successor(&self.last)))
    }

    fn load(context: &Context<'_>, vnode: Vnode) -> Result<Option<Self>> {
        let bytes = |value: &Datum| value.as_bytes().map(Arc::from);
        match context.state.get(POSITIONS, vnode, &[])?.as_deref() {
            None => Ok(None),
            Some([_, position, Datum::Bytea(last)]) => {
                Ok(Some(Self { position: bytes(position), last: last.clone() }))
            }
            Some(_) => Err(Error::internal("a backfill position is malformed")),
        }
    }

    fn into_row(self, vnode: Vnode) -> Row {
        let position = self.position.map_or(Datum::Null, Datum::Bytea);
        vec![Datum::Int4(vnode.0.into()), position, Datum::Bytea(self.last)]
    }
}

/// The head of a fragment that reads a table or a view.
pub struct Scan {
    pub upstream: RelationId,
    pub phase: u32,
    pub projection: Projection,
}

/// What one piece did to a scan.
#[derive(Debug, Default)]
pub struct Advance {
    /// To be added to the scan's tally.
    pub tally: ScanTally,
    pub finished: Vec<Vnode>,
}

impl Scan {
    /// Once nothing is ahead, this is all that a scan does.
    pub(super) fn follow<'c>(
        &self,
        mut changes: impl Iterator<Item = Result<StoredChange<'c>>>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let mut row = Row::new();
        changes.try_for_each(|change| self.pass(change?, &mut row, context))
    }

    fn pass(
        &self,
        change: StoredChange<'_>,
        row: &mut Row,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let vnode = keys::vnode(change.key);
        self.projection.decode_into(change.key, change.value, row, |row, count| {
            context.emit(vnode, row, change.count.wrapping_mul(count));
        })
    }

    /// Parts 2 and 3. It reads about `rows` rows, one vnode after another.
    pub(super) fn read_chunk(
        &self,
        snapshot: &StoreSnapshot,
        (vnodes, rows): (&[Vnode], i64),
        advance: &mut Advance,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (mut read, mut row) = (0, Row::new());
        for &vnode in vnodes {
            let Some(mut ahead) = Ahead::load(context, vnode)? else { continue };
            let mut cursor =
                snapshot.cursor(&ahead.range(self.upstream, vnode), Direction::Forward);
            let mut stopped_at = None;
            while let Some((key, value)) = cursor.next()? {
                context.state.check_wanted()?;
                self.projection.decode_into(key, value, &mut row, |row, count| {
                    read += count;
                    context.emit(vnode, row, count);
                })?;
                if read >= rows {
                    stopped_at = Some(Arc::from(keys::suffix(key)));
                    break;
                }
            }
            let has_stopped = stopped_at.is_some();
            ahead.position = stopped_at.filter(|position| *position != ahead.last);
            if ahead.position.is_some() {
                context.state.put(POSITIONS, vnode, &[], &ahead.into_row(vnode));
            } else {
                context.state.delete(POSITIONS, vnode, &[]);
                advance.finished.push(vnode);
            }
            if has_stopped {
                break;
            }
        }
        advance.tally += ScanTally { done: read, ahead: -read };
        Ok(())
    }

    /// Part 1.
    pub(super) fn filter<'c>(
        &self,
        mut changes: impl Iterator<Item = Result<StoredChange<'c>>>,
        advance: &mut Advance,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (mut loaded, mut row) = (HashMap::new(), Row::new());
        changes.try_for_each(|change| {
            let change = change?;
            let vnode = keys::vnode(change.key);
            let ahead = match loaded.entry(vnode) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(Ahead::load(context, vnode)?),
            };
            if !ahead.as_ref().is_some_and(|ahead| ahead.contains(keys::suffix(change.key))) {
                return self.pass(change, &mut row, context);
            }
            advance.tally.ahead += change.count * self.projection.layout().count(change.value)?;
            Ok(())
        })
    }

    /// The writes that begin a backfill, with all `upstream_rows` rows in `snapshot` ahead.
    pub fn begin(
        &self,
        fragment: &Fragment,
        snapshot: &StoreSnapshot,
        upstream_rows: i64,
    ) -> Result<Vec<Write>> {
        let control = Control::default();
        let mut state = super::State::new(snapshot, &fragment.tables, &control);
        let mut remaining = keys::relation_range(self.upstream);
        // One backward seek for each vnode that has rows.
        while upstream_rows > 0
            && let Some((key, _)) = snapshot.cursor(&remaining, Direction::Backward).next()?
        {
            let vnode = keys::vnode(key);
            let ahead = Ahead { position: None, last: keys::suffix(key).into() };
            state.put(POSITIONS, vnode, &[], &ahead.into_row(vnode));
            remaining.end = keys::stored(self.upstream, vnode, &[]);
        }
        let tally = ScanTally { done: 0, ahead: upstream_rows };
        Ok(state.take_writes().chain([tally.write(fragment.tables[POSITIONS])]).collect())
    }
}

/// Where a scan stands. This is all that recovery needs, and all of it is in the view store.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    pub tally: ScanTally,
    /// The vnodes that still have a position.
    pub unfinished: BTreeSet<Vnode>,
}

impl Standing {
    pub fn load(scan: &Fragment, snapshot: &StoreSnapshot) -> Result<Self> {
        let positions = scan.tables[POSITIONS];
        let mut unfinished = BTreeSet::new();
        let mut cursor = snapshot.cursor(&keys::relation_range(positions), Direction::Forward);
        while let Some((key, _)) = cursor.next()? {
            unfinished.insert(keys::vnode(key));
        }
        Ok(Self { tally: snapshot.record(positions)?.unwrap_or_default(), unfinished })
    }

    /// Takes in one piece's advances, and gives the writes that record them.
    pub fn advance(&mut self, scan: &Fragment, advance: &Advance) -> Vec<Write> {
        let positions = scan.tables[POSITIONS];
        self.tally += advance.tally;
        for vnode in &advance.finished {
            self.unfinished.remove(vnode);
        }
        let mut writes = vec![self.tally.write(positions)];
        // The positions must go in this very piece, or a later insert could land ahead of them.
        if self.tally.ahead == 0 {
            let unfinished = std::mem::take(&mut self.unfinished).into_iter();
            writes.extend(unfinished.map(|vnode| (keys::stored(positions, vnode, &[]), None)));
        }
        writes
    }
}
