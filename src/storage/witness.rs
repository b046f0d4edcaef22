//! The file `SYNCED`, which tells damage from a torn write.
//!
//! RocksDB takes a bad record in its log, or a short MANIFEST, for the end of a write that a crash
//! cut off. It opens with what came before, and deletes the rest. Only a note kept elsewhere can
//! tell that the rest had been acknowledged.
//!
//! The note is written after each sync of the log, and is not itself synced. So it never claims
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

const WITNESS_FILE: &str = "SYNCED";
/// Looking at the MANIFEST is a system call, which not every commit should wait for.
const MANIFEST_INTERVAL: Duration = Duration::from_millis(10);

/// What is known to be on the disk.
#[derive(Clone, Copy, Default)]
struct Note {
    /// RocksDB's number for the last write.
    sequence: u64,
    newest_log: u64,
    manifest: u64,
    manifest_bytes: u64,
    manifest_hash: u64,
    /// What follows in the MANIFEST may be an ingestion that has failed.
    is_ingesting: bool,
}

pub(super) struct Witness {
    folder: PathBuf,
    file: File,
    note: Note,
    manifest_path: PathBuf,
    manifest_hasher: Box<Xxh3>,
    /// None if the next sync must look at the MANIFEST.
    manifest_seen_at: Option<Instant>,
}

impl Witness {
    /// Fails if the store lacks something that was synced, and then changes nothing. False if there
    /// is no note to judge by.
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

    /// For a store that has just been opened, which makes all that it holds durable.
    pub fn begin(folder: &Path, db: &DB) -> Result<Self> {
        let path = folder.join(WITNESS_FILE);
        let failed = |error| file_error(&path, &error);
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let mut witness = Self {
            folder: folder.into(),
            file: file.map_err(failed)?,
            note: Note::default(),
            manifest_path: PathBuf::new(),
            manifest_hasher: Box::default(),
            manifest_seen_at: None,
        };
        witness.note_synced(db.latest_sequence_number(), db);
        witness.sync();
        File::open(folder).and_then(|names| names.sync_all()).map_err(failed)?;
        Ok(witness)
    }

    /// An error here leaves an older note, which is still true.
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

    /// Only after a success.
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

    /// It grows with each flush, compaction and ingestion, and now and then is replaced.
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
        // RocksDB may be about to sync these bytes. If it has failed to, this sync proves nothing.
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
    /// With a checksum. It is far smaller than a sector, so it cannot be torn.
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
        let path = folder.join(WITNESS_FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes.map_err(|error| file_error(&path, &error))?,
        };
        // A power cut can leave a new file so.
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
            let error = sql_error!(DataCorrupted, "the file {WITNESS_FILE} is damaged");
            return Err(error.with_hint("It holds no data, and may be deleted."));
        }
        Ok(Some(note))
    }
}

/// Replays the logs without touching them. Nothing is looked up, so the memtable need not sort.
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

/// The numbers of RocksDB's files of one kind.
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
        "Restore a backup. To salvage what is left, copy the folder and delete {WITNESS_FILE}."
    ))
}
