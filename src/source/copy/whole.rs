//! A copy from a single snapshot, of which only the difference to the stored table is committed.
//!
//! The rows are staged apart from the table, and the stream's changes to the table are spooled
//! meanwhile. Once the stream has passed the snapshot, the transactions that the snapshot did not
//! see are replayed on the staged rows, which are then as of the source's position.

use std::iter::Peekable;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};

use super::{Chunk, Landing};
use crate::epoch::{Commit, RowStream, Snapshot, TableRows, TableWrites};
use crate::error::Result;
use crate::format::{CopyProgress, KeyRange, RowWrite, RowWriteRef, keys};
use crate::remote::pgoutput::{self, Begin, Message};
use crate::remote::{Lsn, Visibility, Xid};
use crate::source::handle::Services;
use crate::source::mirror::Mirror;
use crate::source::row_codec::decode_padded;
use crate::storage::{Direction, Extent, RunFile, StoreSnapshot};
use crate::txn::UncheckedWrites;
use crate::types::{Row, Timestamp};

const SPOOL_BLOCK_BYTES: usize = 1 << 20;
/// The stored rows are read this many at a time, so that no iterator of the store lives long.
const STORED_BATCH_BYTES: usize = 1 << 20;

pub struct WholeCopy {
    progress: CopyProgress,
    staged: Option<UncheckedWrites>,
    mirror: Mirror,
    spool: Spool,
}

/// Messages of the stream, each with its transaction's id and position.
struct Spool {
    file: RunFile,
    blocks: Vec<Extent>,
    open_block: Vec<u8>,
}

impl WholeCopy {
    pub fn new(progress: CopyProgress, mirror: Mirror, services: &Services) -> Self {
        let mut staged = UncheckedWrites::new(&services.transactions);
        staged.truncate(mirror.codec.table());
        let file = RunFile::new(services.committer.scratch().clone());
        let spool = Spool { file, blocks: Vec::new(), open_block: Vec::new() };
        Self { progress, staged: Some(staged), mirror, spool }
    }

    /// Keeps a Relation, a change or a Truncate message about the table.
    pub fn spool(&mut self, message: &[u8], transaction: &Begin) -> Result<()> {
        let block = &mut self.spool.open_block;
        block.put_u32(transaction.xid.0);
        block.put_u64(transaction.commit.0);
        block.put_u64(message.len() as u64);
        block.put_slice(message);
        if block.len() >= SPOOL_BLOCK_BYTES {
            self.spool.blocks.push(self.spool.file.append(&std::mem::take(block))?);
        }
        Ok(())
    }

    /// Stages the chunk's rows. After the last chunk, the caller goes on to [`Self::finish`].
    pub fn stage(&mut self, chunk: &Chunk) -> Result<Commit> {
        let (table, mut row) = (self.mirror.codec.table(), self.mirror.codec.missing().clone());
        if let Some(staged) = &mut self.staged {
            for body in chunk.bodies() {
                self.mirror.codec.read_copied(body, &mut row)?;
                self.mirror.insert(&mut row, staged)?;
            }
        }
        self.progress.advance(chunk.count, chunk.total, chunk.is_last);
        Ok(Commit { records: vec![(table, self.progress.write(table)?)], ..Commit::default() })
    }

    /// Returns the writes that make the stored table equal to the upstream's.
    pub fn finish(&mut self, snapshot: &Visibility, stored: &Snapshot) -> Result<Landing> {
        let mut commit = Commit::default();
        let Some(mut staged) = self.staged.take() else { return Ok(Landing::Done(commit)) };
        for extent in std::mem::take(&mut self.spool.blocks) {
            self.replay(self.spool.file.read(&extent)?.into(), snapshot, &mut staged)?;
        }
        let open_block = std::mem::take(&mut self.spool.open_block);
        self.replay(open_block.into(), snapshot, &mut staged)?;
        for TableWrites { table, rows, made, .. } in staged.finish()? {
            let rows = match stored.row_count(table) {
                0 => rows,
                _ => difference(
                    rows,
                    &stored.store,
                    keys::relation_range(table),
                    self.mirror.codec.missing(),
                ),
            };
            commit.tables.push(TableWrites {
                table,
                truncate: false,
                rows,
                made,
                leaves: Vec::new(),
            });
        }
        Ok(Landing::Done(commit))
    }

    fn replay(
        &mut self,
        mut block: Bytes,
        snapshot: &Visibility,
        staged: &mut UncheckedWrites,
    ) -> Result<()> {
        while !block.is_empty() {
            let (xid, commit, length) =
                (Xid(block.get_u32()), Lsn(block.get_u64()), block.get_u64());
            let (transaction, message) = (
                Begin { xid, commit, committed_at: Timestamp(0) },
                block.split_to(length as usize),
            );
            match pgoutput::decode(&message)? {
                Message::Relation { .. } => self.mirror.describe(message.clone()),
                _ if snapshot.sees(xid) => {}
                Message::Change { change, .. } => {
                    self.mirror.apply(&change, &transaction, staged, None)?
                }
                _ => staged.truncate(self.mirror.codec.table()),
            }
        }
        Ok(())
    }
}

/// Returns the writes that turn the stored rows into the wanted ones. They are computed as they are
/// read, because there may be more than fit in memory.
fn difference(
    wanted: TableRows,
    store: &StoreSnapshot,
    range: KeyRange,
    missing: &Row,
) -> TableRows {
    let wanted: Arc<dyn Fn() -> RowStream + Send + Sync> = match wanted {
        TableRows::Spilled(read) => read,
        TableRows::Held(rows) => {
            let mut rows: Vec<_> = rows.iter().map(RowWriteRef::owned).collect();
            rows.sort_unstable_by(|a, b| a.key.cmp(&b.key));
            Arc::new(move || Box::new(rows.clone().into_iter().map(Ok)))
        }
    };
    let (store, missing) = (store.clone(), missing.clone());
    TableRows::Spilled(Arc::new(move || {
        let (store, unread, missing) = (store.clone(), range.clone(), missing.clone());
        let mut merge =
            Merge { wanted: wanted().peekable(), store, unread, stored: Vec::new(), missing };
        Box::new(std::iter::from_fn(move || merge.next().transpose()))
    }))
}

struct Merge {
    wanted: Peekable<RowStream>,
    store: StoreSnapshot,
    unread: KeyRange,
    /// Deletions of the next stored rows, the last first.
    stored: Vec<RowWrite>,
    missing: Row,
}

impl Merge {
    fn next(&mut self) -> Result<Option<RowWrite>> {
        loop {
            self.read_stored()?;
            let stored = self.stored.last();
            let is_first = |next: &Result<RowWrite>| {
                next.as_ref()
                    .ok()
                    .zip(stored)
                    .is_none_or(|(wanted, stored)| wanted.key <= stored.key)
            };
            let Some(wanted) = self.wanted.next_if(is_first).transpose()? else {
                return Ok(self.stored.pop());
            };
            let old =
                self.stored.pop_if(|stored| stored.key == wanted.key).and_then(|stored| stored.old);
            let is_same = match (&old, &wanted.new) {
                (old, new) if old == new => true,
                (Some(old), Some(new)) => {
                    decode_padded(old, &self.missing)? == decode_padded(new, &self.missing)?
                }
                _ => false,
            };
            if !is_same {
                return Ok(Some(RowWrite { old, ..wanted }));
            }
        }
    }

    fn read_stored(&mut self) -> Result<()> {
        if !self.stored.is_empty() || self.unread.start == self.unread.end {
            return Ok(());
        }
        let (mut cursor, mut bytes) = (self.store.cursor(&self.unread, Direction::Forward), 0);
        self.unread.start = self.unread.end.clone();
        while let Some((key, value)) = cursor.next()? {
            if bytes >= STORED_BATCH_BYTES {
                self.unread.start = key.into();
                break;
            }
            bytes += key.len() + value.len();
            self.stored.push(RowWrite { key: key.into(), old: Some(value.into()), new: None });
        }
        self.stored.reverse();
        Ok(())
    }
}
