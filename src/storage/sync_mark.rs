//! The *sync mark*, the file `SYNCED`, which lets start-up tell damaged data from a torn write.
//!
//! RocksDB assumes that a bad record in its WAL, or a short MANIFEST, is a write that a crash cut
//! off. It recovers what came before and deletes the rest. If the rest had been acknowledged, that
//! loses commits silently. So the sync mark keeps a note of how much has been synced, and start-up
//! refuses a store that holds less.
//!
//! The note is written after each fsync of the WAL, and is not itself synced. So it never claims
//! too much, and claims too little only after a power cut.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rocksdb::{DB, MemtableFactory, Options, properties};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{file_error, manifest, store_error};
use crate::error::{Error, Result, sql_error};

const SYNC_MARK_FILE: &str = "SYNCED";
/// The MANIFEST is checked for growth at most this often, to spare most commits the system call.
const MANIFEST_INTERVAL: Duration = Duration::from_millis(10);

/// What is known to be durable. It is the content of the file `SYNCED`.
#[derive(Clone, Copy, Default)]
struct Note {
    /// RocksDB's sequence number of the last synced write.
    sequence: u64,
    /// The number of the newest WAL file. Only error messages use it.
    newest_log: u64,
    /// The number of the current MANIFEST.
    manifest: u64,
    /// The length of the MANIFEST's synced part, whose hash is `manifest_hash`.
    manifest_bytes: u64,
    manifest_hash: u64,
    /// An ingestion has begun and not succeeded, so the rest of the MANIFEST may hold its record.
    is_ingesting: bool,
}

pub(super) struct SyncMark {
    folder: PathBuf,
    file: File,
    note: Note,
    manifest_path: PathBuf,
    manifest_hasher: Box<Xxh3>,
    /// When the MANIFEST was last checked. It is None if the next sync must check it.
    manifest_seen_at: Option<Instant>,
}

impl SyncMark {
    /// Checks a store's files against the note before the store is opened. If something that was
    /// synced is missing, it fails and leaves the files as they are. It returns false if there is
    /// no note.
    pub fn check(folder: &Path, options: &Options) -> Result<bool> {
        let note = Note::read(folder)?;
        if !folder.join("CURRENT").exists() {
            let is_new = note.is_none() && numbered(folder, "sst").is_empty();
            return if is_new { Ok(false) } else { Err(unusable("the file CURRENT is missing")) };
        }
        let manifest = current_manifest(folder)
            .map_err(|error| unusable(format_args!("the file CURRENT is damaged: {error}")))?;
        let name = manifest_name(manifest);
        let bytes = fs::read(folder.join(&name)).map_err(|error| {
            unusable(format_args!("cannot read {name}, which the file CURRENT names: {error}"))
        })?;
        let Some(note) = note else { return Ok(false) };
        let synced = bytes.get(..note.manifest_bytes as usize);
        if note.manifest == manifest && synced.map(xxh3_64) != Some(note.manifest_hash) {
            return Err(incomplete(format_args!("the file {name} is damaged or cut short")));
        }
        let is_whole = || last_readable_sequence(folder, options).map(|last| last >= note.sequence);
        match is_whole() {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(error) if note.is_ingesting && note.manifest == manifest && lacks_file(&error) => {
                let path = folder.join(&name);
                let cut =
                    manifest::cut_until(&path, note.manifest_bytes, || is_whole() == Ok(true));
                if !cut.map_err(|error| file_error(&path, &error))? {
                    return Err(error);
                }
                tracing::warn!("a large write that had failed was taken out of {name}");
                return Ok(true);
            }
            Err(error) => return Err(error),
        }
        let mut logs = numbered(folder, "log");
        logs.insert(note.newest_log);
        let names: Vec<_> = logs.iter().rev().map(|log| format!("{log:06}.log")).collect();
        Err(incomplete(format_args!(
            "the log {} is damaged, cut short or missing",
            names.join(" or ")
        )))
    }

    /// Starts a new note for a store that has just been opened. Opening has made all its data
    /// durable.
    pub fn begin(folder: &Path, db: &DB) -> Result<Self> {
        let path = folder.join(SYNC_MARK_FILE);
        let failed = |error| file_error(&path, &error);
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let mut sync_mark = Self {
            folder: folder.into(),
            file: file.map_err(failed)?,
            note: Note::default(),
            manifest_path: PathBuf::new(),
            manifest_hasher: Box::default(),
            manifest_seen_at: None,
        };
        sync_mark.note_synced(db.latest_sequence_number(), db);
        sync_mark.sync();
        File::open(folder).and_then(|names| names.sync_all()).map_err(failed)?;
        Ok(sync_mark)
    }

    /// Notes that the WAL is durable up to `sequence`. Errors are ignored, because they leave an
    /// older note that is still true.
    pub fn note_synced(&mut self, sequence: u64, db: &DB) {
        self.note.sequence = sequence;
        let is_due = self.manifest_seen_at.is_none_or(|time| time.elapsed() >= MANIFEST_INTERVAL);
        if is_due && !self.note.is_ingesting {
            self.manifest_seen_at = Some(Instant::now());
            self.follow_manifest(db).ok();
        }
        self.write();
    }

    pub fn begin_ingestion(&mut self, db: &DB) {
        self.follow_manifest(db).ok();
        self.note.is_ingesting = true;
        self.write();
    }

    /// Notes that the ingestion has succeeded. It must not be called after a failed one.
    pub fn end_ingestion(&mut self) {
        (self.note.is_ingesting, self.manifest_seen_at) = (false, None);
        self.write();
    }

    fn write(&self) {
        self.file.write_all_at(self.note.encode().as_flattened(), 0).ok();
    }

    pub fn sync(&self) {
        self.file.sync_data().ok();
    }

    /// Brings the note up to date with the MANIFEST, which grows with each flush, compaction and
    /// ingestion, and which RocksDB now and then replaces by a new file.
    fn follow_manifest(&mut self, db: &DB) -> io::Result<()> {
        let length = match fs::metadata(&self.manifest_path) {
            Ok(metadata) => metadata.len(),
            Err(_) => {
                let manifest = current_manifest(&self.folder)?;
                self.manifest_path = self.folder.join(manifest_name(manifest));
                self.manifest_hasher.reset();
                let manifest_hash = self.manifest_hasher.digest();
                self.note = Note { manifest, manifest_bytes: 0, manifest_hash, ..self.note };
                fs::metadata(&self.manifest_path)?.len()
            }
        };
        let is_sound = || db.property_int_value(properties::BACKGROUND_ERRORS) == Ok(Some(0));
        if length <= self.note.manifest_bytes || !is_sound() {
            return Ok(());
        }
        self.note.newest_log = numbered(&self.folder, "log").pop_last().unwrap_or_default();
        let manifest = File::open(&self.manifest_path)?;
        let mut added = vec![0; (length - self.note.manifest_bytes) as usize];
        manifest.read_exact_at(&mut added, self.note.manifest_bytes)?;
        // RocksDB may not have synced these bytes yet, so they are synced here. If RocksDB's own
        // fsync has failed, this one can succeed without them, so `is_sound` is asked again.
        manifest.sync_data()?;
        if is_sound() {
            self.manifest_hasher.update(&added);
            self.note.manifest_bytes = length;
            self.note.manifest_hash = self.manifest_hasher.digest();
        }
        Ok(())
    }
}

impl Note {
    /// Encodes the note with a checksum. It is far smaller than a sector, so its write cannot be
    /// torn.
    fn encode(&self) -> [[u8; 8]; 7] {
        let Self { sequence, newest_log, manifest, manifest_bytes, manifest_hash, is_ingesting } =
            *self;
        let mut words =
            [sequence, newest_log, manifest, manifest_bytes, manifest_hash, is_ingesting.into(), 0]
                .map(u64::to_be_bytes);
        words[6] = xxh3_64(words[..6].as_flattened()).to_be_bytes();
        words
    }

    fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(SYNC_MARK_FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes.map_err(|error| file_error(&path, &error))?,
        };
        // A power cut can leave a new file empty or filled with zeros.
        if bytes.iter().all(|byte| *byte == 0) {
            return Ok(None);
        }
        let word = |at: usize| bytes.as_chunks().0.get(at).copied().map_or(0, u64::from_be_bytes);
        let [sequence, newest_log, manifest, manifest_bytes, manifest_hash, ingestions] =
            std::array::from_fn(word);
        let is_ingesting = ingestions > 0;
        let note =
            Self { sequence, newest_log, manifest, manifest_bytes, manifest_hash, is_ingesting };
        if note.encode().as_flattened() != bytes {
            let error = sql_error!(DataCorrupted, "the file {SYNC_MARK_FILE} is damaged");
            return Err(error.with_hint("It holds no data, and may be deleted."));
        }
        Ok(Some(note))
    }
}

/// Opens the store read-only to replay its WAL, and returns the last sequence number. No key is
/// looked up, so an unsorted memtable is enough.
fn last_readable_sequence(folder: &Path, options: &Options) -> Result<u64> {
    let mut options = options.clone();
    options.set_memtable_factory(MemtableFactory::Vector);
    options.set_memtable_prefix_bloom_ratio(0.0);
    options.set_max_open_files(32);
    let db = DB::open_for_read_only(&options, folder, false).map_err(store_error)?;
    Ok(db.latest_sequence_number())
}

fn lacks_file(error: &Error) -> bool {
    error.to_string().contains("No such file")
}

fn current_manifest(folder: &Path) -> io::Result<u64> {
    let line = fs::read_to_string(folder.join("CURRENT"))?;
    let number = line.strip_prefix("MANIFEST-").and_then(|rest| rest.strip_suffix('\n'));
    number.and_then(|it| it.parse().ok()).ok_or_else(|| io::Error::other("it names no MANIFEST"))
}

pub(super) fn newest_log_bytes(folder: &Path) -> Option<u64> {
    let log = numbered(folder, "log").pop_last()?;
    fs::metadata(folder.join(format!("{log:06}.log"))).ok().map(|metadata| metadata.len())
}

fn manifest_name(number: u64) -> String {
    format!("MANIFEST-{number:06}")
}

/// The numbers in the names of RocksDB's files that have this extension.
fn numbered(folder: &Path, extension: &str) -> BTreeSet<u64> {
    let number = |entry: fs::DirEntry| {
        entry.file_name().to_str()?.strip_suffix(extension)?.strip_suffix('.')?.parse().ok()
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(number).collect()
}

fn unusable(what: impl std::fmt::Display) -> Error {
    sql_error!(DataCorrupted, "{what}").with_hint("Restore a backup.")
}

fn incomplete(what: impl std::fmt::Display) -> Error {
    sql_error!(DataCorrupted, "{what}, and acknowledged writes would be lost").with_hint(format!(
        "Restore a backup. To salvage what is left, copy the folder and delete {SYNC_MARK_FILE}."
    ))
}
