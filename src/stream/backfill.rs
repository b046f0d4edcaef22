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

mod partitions;

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::TurnContext;
use super::state::{EncodeAs, StateRow, StateTable, damaged_state};
use super::tables::{BatchEmitter, Tables};
use crate::catalog::{Fragment, Vnode};
use crate::error::{Control, Error, Result};
use crate::expr::Expr;
use crate::format::{
    BatchRows, KeyRange, Projection, RelationRecord, ScanTally, StoredChange, Write, keys,
};
use crate::plan::{ColumnId, RelationId};
use crate::storage::{Direction, StoreSnapshot, TableColumns};
use crate::types::{Datum, Row, row};

/// A scan's only internal table. Each unfinished vnode has one row, under the empty key.
const POSITIONS: &StateTable<Ahead> = &StateTable::new(0, ());

/// The keys of one vnode that a scan has yet to read.
#[derive(Clone, Debug, PartialEq)]
struct Ahead {
    vnode: Vnode,
    /// The last key that the scan has read, or None if it has read none in this vnode.
    position: Option<Arc<[u8]>>,
    last: Arc<[u8]>,
}

impl Ahead {
    fn contains(&self, key: &[u8]) -> bool {
        self.position.as_deref().is_none_or(|position| position < key) && key <= &*self.last
    }

    /// The range starts at the position, so that no chunk crosses the tombstones that an earlier
    /// one has crossed.
    fn range(&self, upstream: RelationId) -> KeyRange {
        let from = self.position.as_deref().map(keys::successor).unwrap_or_default();
        keys::vnode_range(upstream, self.vnode, &from, Some(&keys::successor(&self.last)))
    }

    fn load(context: &TurnContext<'_>, vnode: Vnode) -> Result<Option<Self>> {
        context.state.get(POSITIONS, vnode, &[])
    }
}

impl StateRow for Ahead {
    type Shape = ();

    fn decode(stored: Row, (): ()) -> Result<Self> {
        let [Datum::Int4(vnode), position @ (Datum::Null | Datum::Bytea(_)), Datum::Bytea(last)] =
            &stored[..]
        else {
            return Err(damaged_state());
        };
        let vnode = Vnode((*vnode).try_into().map_err(|_| damaged_state())?);
        Ok(Self { vnode, position: position.as_bytes().map(Arc::from), last: last.clone() })
    }
}

impl EncodeAs<Self> for Ahead {
    fn encode(&self, out: &mut Vec<u8>) {
        let position = self.position.clone().map_or(Datum::Null, Datum::Bytea);
        row::encode(
            &[Datum::Int4(self.vnode.0.into()), position, Datum::Bytea(self.last.clone())],
            out,
        );
    }
}

/// The head of a fragment that reads a table or a view.
pub struct UpstreamScan {
    pub upstream: RelationId,
    pub phase: u32,
    pub is_looked_up: bool,
    /// The columns that `projection` decodes.
    pub columns: Vec<(ColumnId, Datum)>,
    pub projection: Projection,
    /// The filter that the emitted rows meet first, if there is one.
    pub filter: Option<Expr>,
    /// It is 1 if the fragment's first transform only reorders columns, which `projection` then does.
    pub applied_transforms: usize,
}

/// The progress that a scan has made in one piece.
#[derive(Debug, Default)]
pub struct Advance {
    /// The change in the scan's counts of rows read and rows ahead.
    pub tally: ScanTally,
    pub finished: Vec<Vnode>,
}

impl UpstreamScan {
    /// Passes every logged change downstream. This is all that a scan does after its backfill.
    pub(super) fn follow<'c>(
        &self,
        mut changes: impl Iterator<Item = Result<StoredChange<'c>>>,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let mut row = Row::new();
        changes.try_for_each(|change| self.pass(change?, &mut row, context))
    }

    #[inline]
    fn pass(
        &self,
        change: StoredChange<'_>,
        row: &mut Row,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let vnode = keys::vnode(change.key);
        self.projection.decode_into(change.key, change.value, row, |row, count| {
            context.emit(vnode, row, change.count.wrapping_mul(count));
        })
    }

    /// Sends about `rows` of the rows ahead downstream, one vnode after another, and advances the
    /// positions over them. These are parts 2 and 3 of a step.
    pub(super) fn read_chunk(
        &self,
        snapshot: &StoreSnapshot,
        (vnodes, rows): (&[Vnode], i64),
        advance: &mut Advance,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let (tables, control) = (context.tables, &*context.overflow.control);
        let mut cached = tables.columns_of(self.upstream).map(TableColumns::reader).transpose()?;
        let mut emitter = BatchEmitter::new(&self.columns, self.filter.as_ref(), context.env);
        let (leaves, mut left) = (tables.leaves_of(self.upstream), rows);
        for &vnode in vnodes {
            let lost = || Error::internal("an unfinished vnode has no backfill position");
            let mut ahead = Ahead::load(context, vnode)?.ok_or_else(lost)?;
            let range = ahead.range(self.upstream);
            let parts = cached.as_mut().map(|cached| cached.rows(&range, rows as usize, control));
            let stopped_at = match parts.transpose()?.flatten() {
                Some(parts) => read_cached((parts, &mut emitter), vnode, &mut left, context)?,
                None if let Some(leaves) = &leaves => {
                    self.read_leaves((snapshot, leaves), &ahead, &mut left, context)?
                }
                None => self.read_stored((snapshot, &range), vnode, &mut left, context)?,
            };
            let has_stopped = stopped_at.is_some();
            ahead.position = stopped_at.filter(|position| *position != ahead.last);
            let is_finished = ahead.position.is_none();
            context.state.set(POSITIONS, vnode, &[], (!is_finished).then_some(&ahead));
            advance.finished.extend(is_finished.then_some(vnode));
            if has_stopped {
                break;
            }
        }
        advance.tally += ScanTally { done: rows - left, ahead: left - rows };
        Ok(())
    }

    /// Emits the rows of a range, and counts them off `left`. If that runs out, it stops and returns
    /// the last key that it has read.
    fn read_stored(
        &self,
        (snapshot, range): (&StoreSnapshot, &KeyRange),
        vnode: Vnode,
        left: &mut i64,
        context: &mut TurnContext<'_>,
    ) -> Result<Option<Arc<[u8]>>> {
        let (mut cursor, mut row) = (snapshot.cursor(range, Direction::Forward), Row::new());
        while let Some((key, value)) = cursor.next()? {
            context.state.check_wanted()?;
            self.projection.decode_into(key, value, &mut row, |row, count| {
                *left -= count;
                context.emit(vnode, row, count);
            })?;
            if *left <= 0 {
                return Ok(Some(keys::suffix(key).into()));
            }
        }
        Ok(None)
    }

    /// Passes on the logged changes that are not ahead of the scan, and counts the others. This is
    /// part 1 of a step.
    pub(super) fn filter<'c>(
        &self,
        mut changes: impl Iterator<Item = Result<StoredChange<'c>>>,
        advance: &mut Advance,
        context: &mut TurnContext<'_>,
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

    /// Returns the writes that begin a backfill, with all `upstream_rows` rows in `snapshot` ahead.
    pub fn begin(
        &self,
        fragment: &Fragment,
        (snapshot, tables): (&StoreSnapshot, &Tables),
        upstream_rows: i64,
    ) -> Result<Vec<Write>> {
        let control = Control::default();
        let mut state = super::OperatorState::new(snapshot, &fragment.tables, &control);
        // Nothing has reached a new join, so the rows that it looks up have no partners yet.
        let upstream_rows = if self.is_looked_up { 0 } else { upstream_rows };
        let mut note_last = |key: &[u8]| {
            let vnode = keys::vnode(key);
            let ahead = Ahead { vnode, position: None, last: keys::suffix(key).into() };
            state.set(POSITIONS, vnode, &[], Some(&ahead));
        };
        let cached = tables.columns_of(self.upstream).filter(|_| upstream_rows > 0);
        if let Some(keys) = cached.and_then(TableColumns::last_keys) {
            keys.iter().for_each(|key| note_last(key));
        } else if let Some(leaves) = tables.leaves_of(self.upstream) {
            let keys = partitions::last_keys(snapshot, &leaves, fragment.vnode_count)?;
            keys.iter().for_each(|key| note_last(key));
        } else if upstream_rows > 0 {
            let mut remaining = keys::relation_range(self.upstream);
            // Each backward seek finds the last key of one vnode, and skips the empty vnodes.
            while let Some((key, _)) = snapshot.cursor(&remaining, Direction::Backward).next()? {
                note_last(key);
                remaining.end = keys::stored(self.upstream, keys::vnode(key), &[]);
            }
        }
        let tally = ScanTally { done: 0, ahead: upstream_rows };
        Ok(state.take_writes().chain([tally.write(POSITIONS.relation_in(fragment))]).collect())
    }
}

/// Does what [`UpstreamScan::read_stored`] does, for rows from the column cache.
fn read_cached(
    (parts, emitter): (Vec<BatchRows>, &mut BatchEmitter<'_>),
    vnode: Vnode,
    left: &mut i64,
    context: &mut TurnContext<'_>,
) -> Result<Option<Arc<[u8]>>> {
    for mut part in parts {
        part.rows.end = part.rows.end.min(part.rows.start + *left as usize);
        emitter.emit(vnode, &part, context)?;
        *left -= part.rows.len() as i64;
        if *left == 0 {
            return Ok(Some(keys::suffix(part.batch.key(part.rows.end - 1)).into()));
        }
    }
    Ok(None)
}

/// A scan's progress. It is all that recovery needs to resume the scan, and all of it is in the
/// view store.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    pub tally: ScanTally,
    /// The vnodes that still have a position.
    pub unfinished: BTreeSet<Vnode>,
}

impl Standing {
    pub fn load(scan: &Fragment, snapshot: &StoreSnapshot) -> Result<Self> {
        let positions = POSITIONS.relation_in(scan);
        let mut unfinished = BTreeSet::new();
        let mut cursor = snapshot.cursor(&keys::relation_range(positions), Direction::Forward);
        while let Some((key, _)) = cursor.next()? {
            unfinished.insert(keys::vnode(key));
        }
        Ok(Self { tally: snapshot.record(positions)?.unwrap_or_default(), unfinished })
    }

    /// Adds one piece's progress, and returns the writes that record it.
    pub fn advance(&mut self, scan: &Fragment, advance: &Advance) -> Result<Vec<Write>> {
        let positions = POSITIONS.relation_in(scan);
        self.tally += advance.tally;
        if self.tally.ahead < 0 {
            return Err(Error::internal("a scan has passed more rows than its upstream had"));
        }
        for vnode in &advance.finished {
            self.unfinished.remove(vnode);
        }
        let mut writes = vec![self.tally.write(positions)];
        // With no rows ahead, the scan is finished. Its positions must be deleted in this same
        // piece, or a later insert could land ahead of one and be dropped.
        if self.tally.ahead == 0 {
            let unfinished = std::mem::take(&mut self.unfinished).into_iter();
            writes.extend(unfinished.map(|vnode| (keys::stored(positions, vnode, &[]), None)));
        }
        Ok(writes)
    }
}
