//! Reads morsels from the store on several threads, and hands their batches over in order.
//!
//! The morsels are dealt to the threads in turn, and each thread has a bounded channel of its own.
//! A thread ends after its last morsel, or when the scan has been dropped.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};

use super::TableRead;
use super::cache::Admission;
use super::morsel::{Contents, Division};
use crate::config;
use crate::error::{Error, Result};
use crate::format::{BatchBuilder, ColumnBatch};
use crate::limits::MAX_THREADS_PER_SCAN;
use crate::memory::{Claim, Memory};
use crate::storage::scanner::Walk;

/// The least capacity of a channel, which takes one batch and the end of its morsel.
const MIN_SLOTS: usize = 2;

enum Message {
    Batch(Arc<ColumnBatch>),
    /// Follows an oversized batch, so that the channel's capacity bounds its bytes.
    Padding,
    EndOfMorsel,
}

pub struct Loaders {
    channels: Vec<Receiver<Result<Message>>>,
    /// How many morsels have been received whole.
    ended: usize,
    _memory: Claim,
}

struct Loader {
    read: TableRead,
    division: Division,
    admission: Option<Admission>,
    sender: Sender<Result<Message>>,
}

impl Loaders {
    /// Returns None if there is no memory to read ahead.
    pub fn start(
        (read, division): (&TableRead, Division),
        admission: Option<&Admission>,
        morsels: &[usize],
        memory: &Memory,
    ) -> Result<Option<Self>> {
        let threads = morsels.len().min(MAX_THREADS_PER_SCAN).min(config::cores() as usize);
        // A thread works all the time only if its channel can take a whole morsel.
        let wanted = 4 * MIN_SLOTS * division.rows_per_morsel.div_ceil(ColumnBatch::MAX_ROWS);
        let allowed = memory.read_ahead_bytes() / ColumnBatch::FULL_BYTES / threads;
        let (slots, mut claim) = (wanted.min(allowed).max(MIN_SLOTS), memory.read_ahead.claim());
        if !claim.try_grow(threads * slots * ColumnBatch::FULL_BYTES) {
            return Ok(None);
        }
        let start = |first: usize| {
            let (sender, receiver) = crossbeam_channel::bounded(slots);
            let (read, admission) = (read.clone(), admission.cloned());
            let own: Vec<_> = morsels[first..].iter().copied().step_by(threads).collect();
            let loader = Loader { read, division, admission, sender };
            crate::threads::detach("column-scan", move || loader.run(own)).map(|()| receiver)
        };
        let channels = (0..threads).map(start).collect::<Result<_>>()?;
        Ok(Some(Self { channels, ended: 0, _memory: claim }))
    }

    /// Returns None at the end of each morsel.
    pub fn next(&mut self) -> Result<Option<Arc<ColumnBatch>>> {
        for message in &self.channels[self.ended % self.channels.len()] {
            match message? {
                Message::Batch(batch) => return Ok(Some(batch)),
                Message::Padding => {}
                Message::EndOfMorsel => {
                    self.ended += 1;
                    return Ok(None);
                }
            }
        }
        Err(Error::internal("a scan's thread has stopped"))
    }
}

impl Loader {
    fn run(self, morsels: Vec<usize>) {
        for morsel in morsels {
            match self.load(morsel) {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => return drop(self.sender.send(Err(error))),
            }
        }
    }

    /// Sends a morsel's batches, and caches them if they fit. Returns false if the scan has ended.
    fn load(&self, morsel: usize) -> Result<bool> {
        let columns = self.admission.as_ref().map_or(&self.read.columns, |it| &it.table.columns);
        let mut walk = Walk::new(self.read.store.clone(), vec![self.division.range(morsel)]);
        let mut kept = self.admission.as_ref().map(|it| (it, it.charge(), Vec::new()));
        loop {
            let mut builder = BatchBuilder::new(columns, ColumnBatch::MAX_ROWS);
            while !builder.is_full()
                && let Some((key, value)) = walk.next()?
            {
                builder.push(key, value)?;
            }
            let Some(batch) = builder.finish() else { break };
            let bytes = batch.memory_bytes();
            kept.take_if(|(admission, charge, batches)| {
                batches.push(batch.clone());
                !admission.grow(charge, bytes)
            });
            let padding = (1..bytes / ColumnBatch::FULL_BYTES).map(|_| Message::Padding);
            let mut messages = [Message::Batch(batch)].into_iter().chain(padding);
            if !messages.all(|message| walk.hand_over(&self.sender, Ok(message))) {
                return Ok(false);
            }
        }
        if let Some((admission, _charge, batches)) = kept {
            let contents = Contents { batches, changed_at: self.read.edition.changed_at, _charge };
            admission.table.morsels.lock()[morsel].keep(contents);
        }
        Ok(self.sender.send(Ok(Message::EndOfMorsel)).is_ok())
    }
}
