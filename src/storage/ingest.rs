//! Writes SST files, on any thread, for a store to ingest atomically. Large writes take this path
//! instead of the WAL and the memtable.

use std::path::{Path, PathBuf};

use rocksdb::{DB, IngestExternalFileOptions, Options, SstFileWriter};
use tempfile::TempDir;

use super::{Layer, WriteCursor, store_error};
use crate::error::Result;
use crate::format::{Bytes, KeyRange, WriteRef, keys};
use crate::{config, threads};

/// The size at which the first files are ended. It is small because a file's filter and index are
/// built in memory.
const FIRST_FILE_BYTES: u64 = 32 << 20;
/// The file size doubles after this many files. Every file may land in L0, where too many slow all
/// writers down, so their number must grow only with the logarithm of the data.
const FILES_PER_DOUBLING: usize = 3;
/// Each thread writes its own file, so this limit too keeps the number of files in L0 low.
const MAX_THREADS: usize = 4;
/// Fewer writes are not worth a thread and a file of their own.
const MIN_WRITES_PER_THREAD: usize = 30_000;
const PREFETCHED_WRITES: usize = 64;
const CACHE_LINE_BYTES: usize = 64;

/// Finished SST files, in which a later file overrides an earlier one. Dropping them deletes any
/// that have not been ingested.
pub struct Files {
    folder: TempDir,
    paths: Vec<PathBuf>,
}

pub struct FileWriter<'a> {
    options: &'a Options,
    open: Option<SstFileWriter<'a>>,
    files: Files,
}

impl Files {
    pub(super) fn count(&self) -> usize {
        self.paths.len()
    }

    pub(super) fn ingest(all: &[&Self], db: &DB) -> Result<()> {
        let mut options = IngestExternalFileOptions::default();
        options.set_move_files(true);
        let paths = all.iter().flat_map(|files| &files.paths).collect();
        db.ingest_external_file_opts(&options, paths).map_err(store_error)
    }

    fn next_path(&mut self) -> PathBuf {
        let path = self.folder.path().join(format!("{}.sst", self.paths.len()));
        self.paths.push(path.clone());
        path
    }
}

impl<'a> FileWriter<'a> {
    pub(super) fn new(options: &'a Options, folder: TempDir) -> Self {
        Self { options, open: None, files: Files { folder, paths: Vec::new() } }
    }

    /// Adds a write, whose key must be greater than all before it. None deletes the key.
    #[inline]
    pub fn put(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let file = match &mut self.open {
            Some(file) => file,
            none => none.insert(open_file(self.options, &self.files.next_path())?),
        };
        put_all(file, &[(key, value)])?;
        let doublings = (self.files.count() - 1) / FILES_PER_DOUBLING;
        if file.file_size() >= FIRST_FILE_BYTES << doublings { self.end_file() } else { Ok(()) }
    }

    /// Adds all writes of a cursor. `check` is called before each, and cancels the work by failing.
    pub fn put_from(
        &mut self,
        mut cursor: WriteCursor,
        check: impl Fn() -> Result<()>,
    ) -> Result<()> {
        while let Some((key, value)) = cursor.next()? {
            check()?;
            self.put(key, value)?;
        }
        Ok(())
    }

    /// Writes sorted writes to files, on several threads if there are many.
    pub(super) fn put_sorted(&mut self, writes: &[WriteRef<'_>]) -> Result<()> {
        let shares = writes.chunks(writes.len().div_ceil(writer_threads(writes.len())).max(1));
        let (options, shares) = (self.options, shares.map(|it| (it, self.files.next_path())));
        let written = threads::in_parallel(shares, |(share, path)| {
            let mut file = open_file(options, &path)?;
            let mut groups = share.chunks(PREFETCHED_WRITES);
            groups.try_for_each(|group| put_all(&mut file, prefetched(group)))?;
            file.finish().map_err(store_error)
        });
        written.map(drop)
    }

    pub(super) fn clear_ranges<'r>(
        &mut self,
        ranges: impl IntoIterator<Item = &'r KeyRange>,
    ) -> Result<()> {
        for range in ranges {
            let file = match &mut self.open {
                Some(file) => file,
                none => none.insert(open_file(self.options, &self.files.next_path())?),
            };
            file.delete_range(&range.start, &range.end).map_err(store_error)?;
        }
        self.end_file()
    }

    pub fn finish(mut self) -> Result<Files> {
        self.end_file().map(|()| self.files)
    }

    fn end_file(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |mut file| file.finish().map_err(store_error))
    }
}

/// Divides all keys into one range for each thread that should write these layers to files. The
/// largest run stands for all the layers, so the ranges are only roughly equal in size.
pub fn divide_among_writers(layers: &[Layer]) -> Vec<KeyRange> {
    let (mut rest, mut ranges) = (keys::everything(), Vec::new());
    if let Some(run) = layers.iter().filter_map(Layer::as_run).max_by_key(|run| run.len()) {
        let threads = writer_threads(run.len());
        for thread in 1..threads {
            let end = Bytes::from_slice(run.entry(run.len() * thread / threads).0);
            ranges.push(KeyRange { start: std::mem::replace(&mut rest.start, end.clone()), end });
        }
    }
    ranges.push(rest);
    ranges
}

fn writer_threads(writes: usize) -> usize {
    MAX_THREADS.min(config::cores() as usize).min(writes / MIN_WRITES_PER_THREAD).max(1)
}

fn open_file<'a>(options: &'a Options, path: &Path) -> Result<SstFileWriter<'a>> {
    let file = SstFileWriter::create(options);
    file.open(path).map_err(store_error)?;
    Ok(file)
}

/// Touches the bytes of some writes to bring them into the processor's cache. Once sorted, writes
/// lie scattered in memory, and this tight loop lets their cache misses overlap.
fn prefetched<'w, 'a>(writes: &'w [WriteRef<'a>]) -> &'w [WriteRef<'a>] {
    let parts = writes.iter().flat_map(|(key, value)| [*key, value.unwrap_or_default()]);
    let lines = parts.flat_map(|part| part.iter().step_by(CACHE_LINE_BYTES));
    std::hint::black_box(lines.fold(0, |sum, byte| sum ^ byte));
    writes
}

#[inline]
fn put_all(file: &mut SstFileWriter, writes: &[WriteRef<'_>]) -> Result<()> {
    let put = |(key, value): &WriteRef<'_>| match value {
        Some(value) => file.put(key, value),
        None => file.delete(key),
    };
    writes.iter().try_for_each(put).map_err(store_error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Run;

    #[test]
    fn the_writers_ranges_hold_every_write_once() {
        let (count, mut run) = (MAX_THREADS * MIN_WRITES_PER_THREAD, Run::default());
        let key = |number: usize| keys::temporary(&number.to_be_bytes());
        (0..count).for_each(|number| run.push(&key(number), None));
        let layers = [run.into()];
        let ranges = divide_among_writers(&layers);
        assert_eq!(ranges.len(), writer_threads(count));
        let (wanted, mut found) = (KeyRange { start: key(0), end: key(count) }, 0);
        for range in ranges {
            let mut cursor = Layer::writes(&layers, &range.intersection(&wanted));
            while let Some((written, _)) = cursor.next().unwrap() {
                assert_eq!(written, &key(found)[..]);
                found += 1;
            }
        }
        assert_eq!(found, count);
    }
}
