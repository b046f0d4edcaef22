//! One table within a pipeline: where its changes go, and the state of its copy.

use std::sync::Arc;

use bytes::Bytes;

use super::context::Context;
use super::copy::{ChunkedCopy, Landing, Reader, Request, WholeCopy};
use super::exit::Exit;
use super::mirror::Mirror;
use super::options::Config;
use super::row_codec::RowCodec;
use crate::catalog::{CopyJob, CopyKind, OriginState, Relation};
use crate::epoch::{Commit, TableRows, TableWrites};
use crate::error::{Result, bail};
use crate::format::CopyProgress;
use crate::remote::Lsn;
use crate::remote::pgoutput::{Begin, Message};
use crate::txn::UncheckedWrites;
use crate::types::Timestamp;

pub struct Followed {
    mirror: Mirror,
    /// The last Relation message, with which a whole copy's spool begins.
    relation: Bytes,
    copy: Option<Copy>,
    /// The table is as of the source's position, and takes the stream's changes.
    is_in_step: bool,
}

struct Copy {
    /// The job's `started_at`.
    build: Timestamp,
    /// A chunked copy has none while it is paused or queued, but still takes the stream's changes.
    reader: Option<Reader>,
    kind: Kind,
}

enum Kind {
    Chunked(ChunkedCopy),
    Whole(Box<WholeCopy>),
}

fn mirror_of(table: &Arc<Relation>, relation: &Bytes, context: &Context) -> Result<Mirror> {
    let target = context.handle.services.host()?.write_target(table)?;
    Ok(Mirror::new(RowCodec::new(table.clone(), target)?, relation.clone()))
}

impl Followed {
    /// `earlier` is the same table under an older catalog, whose copy goes on if it is the same.
    pub fn new(
        table: &Arc<Relation>,
        relation: Bytes,
        mut earlier: Option<Self>,
        context: &Context,
    ) -> Result<Self> {
        if let Some(unchanged) = earlier.take_if(|earlier| Arc::ptr_eq(earlier.table(), table)) {
            return Ok(unchanged);
        }
        let mirror = mirror_of(table, &relation, context)?;
        let origin = &mirror.codec.origin;
        let build = origin.copy().map(|copy| copy.job.started_at);
        let copy =
            earlier.and_then(|earlier| earlier.copy).filter(|copy| Some(copy.build) == build);
        Ok(Self { is_in_step: origin.is_in_step(), mirror, relation, copy })
    }

    pub fn table(&self) -> &Arc<Relation> {
        &self.mirror.codec.relation
    }

    /// Fails for a change to a partition that no poll has seen. It may have been dropped since, and
    /// nothing would then remove its rows.
    pub fn check_partition(&self, oid: u32, transaction: &Begin) -> Result<()> {
        let origin = &self.mirror.codec.origin;
        let is_known = oid == origin.shape.oid || origin.shape.files.contains_key(&oid);
        if !is_known && transaction.commit >= origin.since {
            bail!(FdwError, "upstream table {} had an unknown partition", origin.shape.sql_name());
        }
        Ok(())
    }

    /// Takes a Relation, a change or a Truncate message about the table.
    pub fn take(
        &mut self,
        message: &Message,
        bytes: &Bytes,
        transaction: &Begin,
        writes: &mut UncheckedWrites,
    ) -> Result<()> {
        if let Message::Relation { .. } = message {
            // A slice would keep the whole buffer of the socket alive.
            self.relation = Bytes::copy_from_slice(bytes);
            self.mirror.describe(self.relation.clone());
        } else if transaction.commit < self.mirror.codec.origin.since {
            return Ok(());
        }
        let chunked = match self.copy.as_mut().map(|copy| &mut copy.kind) {
            Some(Kind::Chunked(chunked)) => Some(chunked),
            Some(Kind::Whole(whole)) => whole.spool(bytes, transaction).map(|()| None)?,
            None => None,
        };
        match message {
            _ if !self.is_in_step && chunked.is_none() => {}
            Message::Change { change, .. } => {
                self.mirror.apply(change, transaction, writes, chunked)?
            }
            Message::Truncate { .. } => {
                chunked.into_iter().for_each(|copy| copy.note_untracked(transaction.xid));
                writes.truncate(self.mirror.codec.table());
            }
            _ => {}
        }
        Ok(())
    }

    /// Starts, pauses or advances the table's copy. The stream must be between transactions, and
    /// all before `position` must be committed. Returns whether there may be more to do at once.
    pub fn tend_copy(
        &mut self,
        is_admitted: bool,
        position: Lsn,
        context: &Context,
        config: &Config,
    ) -> Result<bool, Exit> {
        let Some(job) = self.mirror.codec.origin.copy() else { return Ok(false) };
        if self.copy.is_none() {
            self.copy = self.open_copy(job, is_admitted, context)?;
        }
        let Some(copy) = &mut self.copy else { return Ok(false) };
        let (codec, services) = (&mut self.mirror.codec, &context.handle.services);
        let (table, stored) = (codec.table(), services.committer.snapshot());
        let blame = |error| Exit::blaming(table, true, error);
        let landing = match (&mut copy.reader, &mut copy.kind) {
            (reader, Kind::Chunked(chunked)) if !is_admitted => {
                *reader = None;
                chunked.forget_removals();
                return Ok(false);
            }
            // A paused copy must not keep its snapshot, which holds back the upstream's VACUUM.
            (_, Kind::Whole(_)) if !is_admitted => {
                self.copy = None;
                return Ok(false);
            }
            (None, kind) => {
                let request = match kind {
                    Kind::Chunked(chunked) => chunked.next_request(codec, &stored)?,
                    Kind::Whole(_) => Some(Request::Everything),
                };
                copy.reader =
                    request.map(|request| Reader::start(&context.handle, config, codec, request));
                if copy.reader.is_some() {
                    return Ok(false);
                }
                Landing::Done(Commit::default())
            }
            (Some(reader), kind) => match (reader.take_due(position).map_err(blame)?, kind) {
                (None, _) => return Ok(false),
                (Some(chunk), Kind::Chunked(chunked)) => {
                    chunked.land(&chunk, codec, &stored).map_err(blame)?
                }
                (Some(chunk), Kind::Whole(whole)) => {
                    let progress = whole.stage(&chunk).map_err(blame)?;
                    if !chunk.is_last {
                        Landing::Progress(progress)
                    } else {
                        context.commit(progress)?;
                        whole
                            .finish(&chunk.snapshot, &stored)
                            .map_err(|error| Exit::blaming(table, false, error))?
                    }
                }
            },
        };
        match landing {
            Landing::Progress(commit) => context.commit(commit)?,
            Landing::ReadAgain(commit) => context.commit(commit).map(|()| copy.reader = None)?,
            Landing::Done(commit) => {
                let commit = Commit { generation: Some(context.generation.get()), ..commit };
                context.handle.set_table_state(
                    &codec.relation,
                    &OriginState::Following,
                    &commit,
                    &context.interrupt,
                )?;
                tracing::info!("table \"{}\" has been copied", codec.relation.name);
            }
        }
        Ok(true)
    }

    fn open_copy(
        &self,
        job: &CopyJob,
        is_admitted: bool,
        context: &Context,
    ) -> Result<Option<Copy>> {
        let (codec, services, build) =
            (&self.mirror.codec, &context.handle.services, job.job.started_at);
        let (table, snapshot) = (codec.table(), services.committer.snapshot());
        let is_chunked = job.kind == CopyKind::First && ChunkedCopy::suits(codec);
        let kind = match snapshot.store.copy_progress(&job.job)? {
            Some(progress) if is_chunked => Kind::Chunked(ChunkedCopy::resume(progress)),
            _ if !is_admitted => return Ok(None),
            _ => {
                let progress = CopyProgress::new(build, job.estimated_rows);
                let mut commit =
                    Commit { records: vec![(table, progress.write(table)?)], ..Commit::default() };
                if job.kind == CopyKind::First && snapshot.row_count(table) > 0 {
                    let rows = TableRows::Held(Arc::default());
                    commit.tables.push(TableWrites {
                        table,
                        truncate: true,
                        rows,
                        made: 0,
                        leaves: Vec::new(),
                    });
                }
                context.commit(commit)?;
                match is_chunked {
                    true => Kind::Chunked(ChunkedCopy::begin(progress)),
                    false => {
                        let mirror = mirror_of(&codec.relation, &self.relation, context)?;
                        Kind::Whole(Box::new(WholeCopy::new(progress, mirror, services)))
                    }
                }
            }
        };
        Ok(Some(Copy { build, reader: None, kind }))
    }
}
