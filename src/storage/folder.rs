//! The data folder's *claim file*, `FRESHET`. It holds the format version, and a running server
//! keeps it locked.
//!
//! It is read before RocksDB is opened, because opening already writes. A folder in a newer format
//! is thus refused untouched.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::error::{Result, bail, sql_error};

const FORMAT_VERSION: u32 = 2;
const CLAIM_FILE: &str = "FRESHET";
const UNFINISHED_BACKUP: &str = "unfinished backup\n";

/// Fsyncs a folder and its ancestors, which may be new too, so that the claim file's path is
/// durable.
fn sync_names(folder: &Path) -> io::Result<()> {
    // An ancestor that cannot be opened is skipped, since the server cannot have created it.
    for parent in folder.canonicalize()?.ancestors().skip(1).flat_map(File::open) {
        parent.sync_all().ok();
    }
    File::open(folder)?.sync_all()
}

/// Fsyncs a folder's parent, so that the folder's name is durable.
pub(super) fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.join("..")).and_then(|parent| parent.sync_all())
}

/// Checks or creates the claim file, and locks it. The lock lasts until the returned file is
/// closed.
pub fn claim(folder: &Path) -> Result<File> {
    let shown = folder.display();
    let unwritable =
        |error: io::Error| sql_error!(IoError, "cannot write to the data folder {shown}: {error}");
    let path = folder.join(CLAIM_FILE);
    if !path.exists() && folder.join("CURRENT").exists() {
        bail!(
            IoError,
            "the data folder {shown} holds a RocksDB database that is not Freshet's: it has no \
             file {CLAIM_FILE}"
        );
    }
    fs::create_dir_all(folder).map_err(unwritable)?;
    let mut options = File::options();
    let mut file = options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .map_err(unwritable)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            bail!(ObjectInUse, "the data folder {shown} is in use by another Freshet server")
        }
        Err(TryLockError::Error(error)) => return Err(unwritable(error)),
    }

    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(unwritable)?;
    let text = String::from_utf8_lossy(&bytes);
    if text.is_empty() && !folder.join("CURRENT").exists() {
        sync_names(folder).map_err(unwritable)?;
        write_synced(&mut file, &format_line()).map_err(unwritable)?;
        return Ok(file);
    }
    if text == UNFINISHED_BACKUP {
        bail!(DataCorrupted, "the data folder {shown} holds a backup that was not finished");
    }
    match text.trim().strip_prefix("format ").and_then(|version| version.parse::<u32>().ok()) {
        Some(FORMAT_VERSION) => Ok(file),
        // Older releases must not open a folder whose upgrade has begun, so the version is raised
        // first. Only one byte changes, so the write cannot be torn.
        Some(1) => {
            let marked = file.write_all_at(format_line().as_bytes(), 0);
            marked.and_then(|()| file.sync_all()).map(|()| file).map_err(unwritable)
        }
        Some(version) => bail!(
            FeatureNotSupported,
            "the data folder {shown} has format {version}, and this Freshet reads format \
             {FORMAT_VERSION}: use a newer release"
        ),
        None => bail!(DataCorrupted, "the file {CLAIM_FILE} in the data folder {shown} is damaged"),
    }
}

/// Writes a claim file that marks an unfinished backup, on which no server starts, and returns its
/// path. If two backups race for one folder, one of them fails here.
pub fn begin_backup(folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join(CLAIM_FILE);
    draft(folder, UNFINISHED_BACKUP)?.persist_noclobber(&path)?;
    File::open(folder)?.sync_all().map(|()| path)
}

/// Marks a backup as finished. The caller must have synced all its other files.
pub fn finish_backup(folder: &Path) -> io::Result<()> {
    sync_names(folder)?;
    draft(folder, &format_line())?.persist(folder.join(CLAIM_FILE))?;
    File::open(folder)?.sync_all()
}

fn draft(folder: &Path, text: &str) -> io::Result<tempfile::NamedTempFile> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    write_synced(draft.as_file_mut(), text).map(|()| draft)
}

fn format_line() -> String {
    format!("format {FORMAT_VERSION}\n")
}

fn write_synced(file: &mut File, text: &str) -> io::Result<()> {
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all())
}
