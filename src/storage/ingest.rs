//! Writing a large epoch as sorted files, which enter the store all at once.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use rocksdb::{DB, IngestExternalFileOptions, Options, SstFileWriter};

use super::batch::Entry;
use super::{Cursor, KeyRange, store_error};
use crate::config;
use crate::error::{Error, Result};

/// A file's filter and index are built in memory.
const MAX_FILE_BYTES: u64 = 32 << 20;
/// Fewer writes are not worth a thread and a file of their own.
const MIN_WRITES_PER_THREAD: usize = 30_000;
const PREFETCHED_WRITES: usize = 64;
const CACHE_LINE_BYTES: usize = 64;

/// The files of one ingestion. A later one overrides an earlier one.
pub struct Files<'a> {
    options: &'a Options,
    folder: &'a Path,
    paths: Vec<PathBuf>,
}

impl<'a> Files<'a> {
    pub fn clearing(cleared: &[KeyRange], options: &'a Options, folder: &'a Path) -> Result<Self> {
        let mut files = Self { options, folder, paths: Vec::new() };
        if !cleared.is_empty() {
            write_file(options, &files.next_path(), |file| {
                let mut ranges = cleared.iter();
                ranges.try_for_each(|it| file.delete_range(&it.start, &it.end)).map_err(store_error)
            })?;
        }
        Ok(files)
    }

    /// Shares sorted writes among the cores.
    pub fn add_writes(
        &mut self,
        writes: &[Entry<'_>],
        gives_way: Option<&AtomicBool>,
    ) -> Result<()> {
        let cores = config::cores() as usize;
        let threads = cores.min(writes.len() / MIN_WRITES_PER_THREAD).max(1);
        let options = self.options;
        let put = move |file: &mut SstFileWriter, writes| match gives_way
            .is_some_and(|flag| flag.load(Ordering::Relaxed))
        {
            true => Err(Error::internal("the epoch has given way")),
            false => put_all(file, prefetched(writes)),
        };
        std::thread::scope(|scope| {
            let mut writers = Vec::new();
            for share in writes.chunks(writes.len().div_ceil(threads)) {
                let path = self.next_path();
                let write = move || {
                    write_file(options, &path, |file| {
                        share.chunks(PREFETCHED_WRITES).try_for_each(|it| put(file, it))
                    })
                };
                writers.push(scope.spawn(write));
            }
            let panicked = |_| Error::internal("the writer of a sorted file panicked");
            writers.into_iter().try_for_each(|writer| writer.join().map_err(panicked)?)
        })
    }

    /// Adds all that a spill holds.
    pub fn add_spilled(&mut self, mut spilled: Cursor) -> Result<()> {
        fn entry<'a>((key, value): (&'a [u8], &'a [u8])) -> Entry<'a> {
            (key, Some(value).filter(|value| !value.is_empty()))
        }
        let mut is_open = true;
        while is_open && let Some((key, value)) = spilled.next()? {
            let first = (key.to_vec(), value.to_vec());
            write_file(self.options, &self.next_path(), |file| {
                put_all(file, &[entry((&first.0, &first.1))])?;
                while is_open && file.file_size() < MAX_FILE_BYTES {
                    match spilled.next()? {
                        Some(item) => put_all(file, &[entry(item)])?,
                        None => is_open = false,
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub fn ingest(self, db: &DB) -> Result<()> {
        let mut options = IngestExternalFileOptions::default();
        options.set_move_files(true);
        db.ingest_external_file_opts(&options, self.paths).map_err(store_error)
    }

    fn next_path(&mut self) -> PathBuf {
        let path = self.folder.join(format!("{}.sst", self.paths.len()));
        self.paths.push(path.clone());
        path
    }
}

fn write_file(
    options: &Options,
    path: &Path,
    fill: impl FnOnce(&mut SstFileWriter) -> Result<()>,
) -> Result<()> {
    let mut file = SstFileWriter::create(options);
    file.open(path).map_err(store_error)?;
    fill(&mut file)?;
    file.finish().map_err(store_error)
}

/// Sorted writes lie all over memory. In a tight loop their cache misses overlap.
fn prefetched<'w, 'a>(writes: &'w [Entry<'a>]) -> &'w [Entry<'a>] {
    let parts = writes.iter().flat_map(|(key, value)| [*key, value.unwrap_or_default()]);
    let lines = parts.flat_map(|part| part.iter().step_by(CACHE_LINE_BYTES));
    std::hint::black_box(lines.fold(0, |sum, byte| sum ^ byte));
    writes
}

fn put_all(file: &mut SstFileWriter, writes: &[Entry<'_>]) -> Result<()> {
    let put = |(key, value): &Entry<'_>| match value {
        Some(value) => file.put(key, value),
        None => file.delete(key),
    };
    writes.iter().try_for_each(put).map_err(store_error)
}
