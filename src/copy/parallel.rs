//! Loads the lines of a COPY in chunks, with the help of other threads if there are several.
//!
//! The session cuts the data into chunks and queues them, and helpers parse them. The session takes
//! the results in the data's order and inserts them, so defaults, sequences and errors come in that
//! order too. Rather than wait for a result, it parses a queued chunk itself.

use std::collections::VecDeque;

use crossbeam_channel::{Receiver, Sender};

use super::from::Import;
use super::lines::Lines;
use super::parser::{CHUNK_BYTES, Chunk, ChunkParser, Parsed, ParsedChunk};
use super::text::LineLoader;
use crate::error::{Error, Result};
use crate::{config, threads};

/// The session cannot insert rows faster than this many threads parse them.
const MAX_THREADS: usize = 8;
/// This bounds the memory of the chunks that have been read but not yet inserted.
const CHUNKS_PER_THREAD: usize = 3;

type Task = (Chunk, Sender<(Chunk, ParsedChunk)>);

struct Pipeline<'a> {
    parser: &'a ChunkParser<'a>,
    queue: (Sender<Task>, Receiver<Task>),
    /// The results to come, in the data's order.
    pending: VecDeque<Receiver<(Chunk, ParsedChunk)>>,
}

/// Loads all remaining lines.
pub fn load(import: &mut Import, lines: &mut Lines, loader: &mut LineLoader) -> Result<()> {
    let parser = &import.chunk_parser(loader.dialect)?;
    let threads = MAX_THREADS.min(config::cores() as usize);
    std::thread::scope(|scope| {
        let queue = crossbeam_channel::unbounded();
        let mut pipeline = Pipeline { parser, queue, pending: VecDeque::new() };
        let mut absent_helpers = 1..threads;
        let (mut chunk, mut chunks, mut number) = (Chunk::default(), 0, import.line);
        loop {
            let line = match lines.next(&mut number) {
                Ok(Some(line)) if line.bytes.len() <= CHUNK_BYTES => line,
                // The end, an error, or a line too long to copy must wait for the earlier lines.
                other => {
                    pipeline.submit(std::mem::take(&mut chunk));
                    pipeline.load_until(0, import, loader)?;
                    import.line = number;
                    let Some(line) = other? else { return Ok(()) };
                    loader.load(import, line)?;
                    continue;
                }
            };
            chunk.push(number, line);
            if chunk.is_full(chunks) {
                chunks += 1;
                if absent_helpers.next().is_some() {
                    let tasks = pipeline.queue.1.clone();
                    let help = || tasks.into_iter().for_each(|task| run(parser, task));
                    // If the thread cannot start, the session does its share.
                    threads::help_in(scope, "copy", help).ok();
                }
                pipeline.submit(std::mem::take(&mut chunk));
                pipeline.load_until(threads * CHUNKS_PER_THREAD, import, loader)?;
            }
        }
    })
}

fn run(parser: &ChunkParser, (chunk, result): Task) {
    let parsed = parser.parse(&chunk);
    result.send((chunk, parsed)).ok();
}

impl Pipeline<'_> {
    fn submit(&mut self, chunk: Chunk) {
        if chunk.line_count() > 0 {
            let (sender, result) = crossbeam_channel::bounded(1);
            self.queue.0.send((chunk, sender)).expect("the pipeline has a receiver of its queue");
            self.pending.push_back(result);
        }
    }

    /// Inserts the oldest chunks until only `left` are pending.
    fn load_until(
        &mut self,
        left: usize,
        import: &mut Import,
        loader: &mut LineLoader,
    ) -> Result<()> {
        while self.pending.len() > left
            && let Some(result) = self.pending.pop_front()
        {
            while result.is_empty()
                && let Ok(task) = self.queue.1.try_recv()
            {
                run(self.parser, task);
            }
            let result = result.recv().map_err(|_| Error::internal("a parser panicked"))?;
            load_chunk(import, loader, result)?;
        }
        Ok(())
    }
}

fn load_chunk(
    import: &mut Import,
    loader: &mut LineLoader,
    (chunk, ParsedChunk { parts, encoded }): (Chunk, ParsedChunk),
) -> Result<()> {
    let mut first = 0;
    for part in parts {
        import.line = chunk.line(first).0;
        let (lines, loaded) = match part {
            Parsed::Encoded(places) => (places.len(), import.load_encoded(&encoded, places)?),
            Parsed::Values(values) => (1, import.load_values(values)?.into()),
            Parsed::Unparsed => (1, 0),
        };
        for (number, line) in (first + loaded..first + lines).map(|place| chunk.line(place)) {
            import.line = number;
            loader.load(import, line)?;
        }
        first += lines;
    }
    Ok(())
}
