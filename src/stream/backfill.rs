//! Backfill: feeding a new view the rows that its upstream already has, while they change.
//!
//! There is no snapshot to hold and no log to catch up on. For each vnode of the upstream, a scan
//! keeps two keys: its *position*, and the *last* key that the vnode had when the job began.
//!
//! ```text
//!            position                    last
//!  ─────────────┤━━━━━━━━━━━━━━━━━━━━━━━━━┤──────────────►  the vnode's keys
//!     passed              ahead               passed
//! ```
//!
//! **Invariant: after every epoch, downstream holds exactly the upstream rows that are not ahead.**
//!
//! An epoch keeps it in three steps, whose order matters:
//!
//! 1. Read a chunk of the rows ahead, as the *previous* epoch left them, and send it downstream.
//! 2. Advance the position over the chunk. The invariant now holds for the previous epoch's rows.
//! 3. Pass on this epoch's changes unless they are ahead. One that is dropped is not lost: it is
//!    in the store by the time the scan gets there.
//!
//! Filtering before advancing would drop a change to a row of the chunk, which the scan has just
//! read in its old form and will never read again.
//!
//! Everything else follows from the invariant:
//!
//! - Positions are written in the same atomic epoch as the view's rows, so after a crash they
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
use super::upstream::{StoredChange, Upstream};
use crate::catalog::{Fragment, Vnode};
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::storage::{
    Direction, KeyRange, Projection, Record, ScanTally, StoreSnapshot, Write, keys,
};
use crate::types::{Datum, Row};

/// The slot of a scan's one internal table.
const POSITIONS: usize = 0;
/// How many rows a chunk reads between two looks at whether it should give way.
const GIVE_WAY_EVERY_ROWS: i64 = 1024;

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
        let successor = |key: &[u8]| [key, &[0]].concat();
        let from = self.position.as_deref().map(successor).unwrap_or_default();
        keys::vnode_range(upstream, vnode, &from, Some(&successor(&self.last)))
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
    pub projection: Projection,
}

/// An order to read about `rows` rows from these vnodes, one vnode after another.
pub struct Chunk<'a> {
    pub vnodes: &'a [Vnode],
    pub rows: i64,
    /// Whether to stop early, because a writer is waiting.
    pub gives_way: &'a dyn Fn() -> bool,
}

impl Chunk<'_> {
    fn is_full(&self, rows: i64) -> bool {
        let gives_way = rows % GIVE_WAY_EVERY_ROWS == 0 && (self.gives_way)();
        rows >= self.rows || gives_way
    }
}

/// What one epoch did to a scan.
#[derive(Debug, Default)]
pub struct Advance {
    /// To be added to the scan's tally.
    pub tally: ScanTally,
    pub finished: Vec<Vnode>,
}

impl Scan {
    /// One epoch of a scan whose job is still creating.
    pub fn backfill(
        &self,
        snapshot: &StoreSnapshot,
        chunk: Option<Chunk<'_>>,
        changes: &Upstream<'_>,
        context: &mut Context<'_>,
    ) -> Result<Advance> {
        let mut advance = Advance::default();
        if let Some(chunk) = chunk {
            self.read_chunk(snapshot, &chunk, &mut advance, context)?;
        }
        self.filter(changes, &mut advance, context)?;
        Ok(advance)
    }

    /// Once nothing is ahead, this is all that a scan does.
    pub fn follow(&self, changes: &Upstream<'_>, context: &mut Context<'_>) -> Result<()> {
        let mut row = Row::new();
        changes.for_each(|change| self.pass(change, &mut row, context))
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

    /// Steps 1 and 2.
    fn read_chunk(
        &self,
        snapshot: &StoreSnapshot,
        chunk: &Chunk<'_>,
        advance: &mut Advance,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (mut read, mut row) = (0, Row::new());
        for &vnode in chunk.vnodes {
            let Some(mut ahead) = Ahead::load(context, vnode)? else { continue };
            let mut cursor =
                snapshot.cursor(&ahead.range(self.upstream, vnode), Direction::Forward);
            let mut stopped_at = None;
            while let Some((key, value)) = cursor.next()? {
                self.projection.decode_into(key, value, &mut row, |row, count| {
                    read += count;
                    context.emit(vnode, row, count);
                })?;
                if chunk.is_full(read) {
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

    /// Step 3. The positions that it loads are those that step 2 has just written.
    fn filter(
        &self,
        changes: &Upstream<'_>,
        advance: &mut Advance,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (mut loaded, mut row) = (HashMap::new(), Row::new());
        changes.for_each(|change| {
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
        let mut state = super::State::new(snapshot, &fragment.tables);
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

/// Where a scan stands. This is all that recovery needs, and all of it is in the store.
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

    /// Takes in one epoch's advances, and gives the writes that record them.
    pub fn advance(&mut self, scan: &Fragment, advance: &Advance) -> Vec<Write> {
        let positions = scan.tables[POSITIONS];
        self.tally += advance.tally;
        for vnode in &advance.finished {
            self.unfinished.remove(vnode);
        }
        let mut writes = vec![self.tally.write(positions)];
        // The positions must go in this very epoch, or a later insert could land ahead of them.
        if self.tally.ahead == 0 {
            let unfinished = std::mem::take(&mut self.unfinished).into_iter();
            writes.extend(unfinished.map(|vnode| (keys::stored(positions, vnode, &[]), None)));
        }
        writes
    }
}
