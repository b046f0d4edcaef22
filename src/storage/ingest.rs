//! SST files that are written on any thread, and then enter a store all at once.

use std::path::{Path, PathBuf};

use rocksdb::{DB, IngestExternalFileOptions, Options, SstFileWriter};
use tempfile::TempDir;

use super::batch::Entry;
use super::{Cursor, KeyRange, store_error};
use crate::config;
use crate::error::{Error, Result};

/// A file's filter and index are built in memory, so the first files are no larger than this.
const FIRST_FILE_BYTES: u64 = 32 << 20;
/// Every file may land in L0. So sizes double after this many files, and their number grows only
/// with the logarithm of the data.
const FILES_PER_DOUBLING: usize = 3;
/// For the same reason, more cores than this do not make more files.
const MAX_THREADS: usize = 4;
/// Fewer writes are not worth a thread and a file of their own.
const MIN_WRITES_PER_THREAD: usize = 30_000;
const PREFETCHED_WRITES: usize = 64;
const CACHE_LINE_BYTES: usize = 64;

/// Finished files, of which a later one overrides an earlier one. Dropping them deletes them.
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

    /// Keys come in order. An empty value is a deletion.
    #[inline]
    pub fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let file = match &mut self.open {
            Some(file) => file,
            none => none.insert(open_file(self.options, &self.files.next_path())?),
        };
        put_all(file, &[(key, Some(value).filter(|value| !value.is_empty()))])?;
        let doublings = (self.files.count() - 1) / FILES_PER_DOUBLING;
        if file.file_size() >= FIRST_FILE_BYTES << doublings { self.end_file() } else { Ok(()) }
    }

    /// Adds all that a cursor gives. `check` is called for each entry, and may end the work.
    pub fn put_from(
        &mut self,
        mut cursor: Cursor<'_>,
        check: impl Fn() -> Result<()>,
    ) -> Result<()> {
        while let Some((key, value)) = cursor.next()? {
            check()?;
            self.put(key, value)?;
        }
        Ok(())
    }

    /// Shares sorted writes among the cores.
    pub(super) fn put_sorted(&mut self, writes: &[Entry<'_>]) -> Result<()> {
        let cores = MAX_THREADS.min(config::cores() as usize);
        let threads = cores.min(writes.len() / MIN_WRITES_PER_THREAD).max(1);
        let options = self.options;
        std::thread::scope(|scope| {
            let mut writers = Vec::new();
            for share in writes.chunks(writes.len().div_ceil(threads).max(1)) {
                let path = self.files.next_path();
                writers.push(scope.spawn(move || {
                    let mut file = open_file(options, &path)?;
                    let mut groups = share.chunks(PREFETCHED_WRITES);
                    groups.try_for_each(|group| put_all(&mut file, prefetched(group)))?;
                    file.finish().map_err(store_error)
                }));
            }
            let panicked = |_| Error::internal("the writer of a sorted file panicked");
            writers.into_iter().try_for_each(|writer| writer.join().map_err(panicked)?)
        })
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

fn open_file<'a>(options: &'a Options, path: &Path) -> Result<SstFileWriter<'a>> {
    let file = SstFileWriter::create(options);
    file.open(path).map_err(store_error)?;
    Ok(file)
}

/// Sorted writes lie all over memory. In a tight loop their cache misses overlap.
fn prefetched<'w, 'a>(writes: &'w [Entry<'a>]) -> &'w [Entry<'a>] {
    let parts = writes.iter().flat_map(|(key, value)| [*key, value.unwrap_or_default()]);
    let lines = parts.flat_map(|part| part.iter().step_by(CACHE_LINE_BYTES));
    std::hint::black_box(lines.fold(0, |sum, byte| sum ^ byte));
    writes
}

#[inline]
fn put_all(file: &mut SstFileWriter, writes: &[Entry<'_>]) -> Result<()> {
    let put = |(key, value): &Entry<'_>| match value {
        Some(value) => file.put(key, value),
        None => file.delete(key),
    };
    writes.iter().try_for_each(put).map_err(store_error)
}
