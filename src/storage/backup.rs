//! Online backup: a copy of both stores that can be served as a data folder.
//!
//! RocksDB first hard-links each store's files into a folder under `spill/`, which is quick and
//! fixes the backup's contents. The files are then linked or copied to the backup's folder while
//! writes go on. The backup's claim file marks it as unfinished until they have all been synced.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use rocksdb::checkpoint::Checkpoint;

use super::view_store::VIEWS_FOLDER;
use super::{Store, file_error, folder, store_error};
use crate::error::{Error, Interrupt, Result, SqlState, bail, sql_error};

/// Copying a file checks for a cancel request after every this many bytes.
const BYTES_PER_INTERRUPT_CHECK: u64 = 8 << 20;

/// An empty file that tells the first server that opens a backup to begin a new timeline. The
/// module `view_store` explains timelines.
pub(super) const MARKER_FILE: &str = "BACKUP";

impl Store {
    /// Backs up this table store and its view store, with everything that was written before the
    /// call. `stop_trimming` returns a guard that holds off checkpoints and the trimming of change
    /// logs.
    pub fn back_up<G>(
        &self,
        views: &Self,
        to: &Path,
        interrupt: &Interrupt,
        stop_trimming: impl FnOnce() -> Result<G>,
    ) -> Result<()> {
        let mut backup = Backup::begin(to, self.folder())?;
        let staging = self.scratch().folder()?;
        let [of_views, of_tables] = [VIEWS_FOLDER, "tables"].map(|name| staging.path().join(name));
        // The view store goes first, so the tables' copy is the newer one. Its change logs then
        // hold all that the views need to catch up.
        let guard = stop_trimming()?;
        views.link_files(&of_views)?;
        self.link_files(&of_tables)?;
        drop(guard);

        let failed = |error| failure(to, error);
        File::create_new(of_tables.join(MARKER_FILE)).map_err(failed)?;
        let subfolder = backup.folder.join(VIEWS_FOLDER);
        fs::create_dir(&subfolder).map_err(failed)?;
        for (source, target) in [(of_tables, backup.folder.clone()), (of_views, subfolder)] {
            for entry in fs::read_dir(source).map_err(failed)? {
                backup.add(&entry.map_err(failed)?.path(), &target, interrupt)?;
                fail::fail_point!("backup-copying");
            }
            File::open(target).and_then(|names| names.sync_all()).map_err(failed)?;
        }
        backup.finish().map_err(failed)
    }

    /// Makes a RocksDB checkpoint: a new folder with hard links to the store's present files.
    pub(super) fn link_files(&self, to: &Path) -> Result<()> {
        // If an epoch were ingested meanwhile, the copy could have it and yet lack an earlier epoch
        // that was still in the memtable.
        self.without_ingestion(|db| {
            Checkpoint::new(db).and_then(|it| it.create_checkpoint(to)).map_err(store_error)
        })?;
        // The copied WAL files are deleted. RocksDB has flushed the memtable, so they hold only
        // later epochs. They were also copied while those epochs overwrote a recycled file, and may
        // hold any mixture of old and new records.
        let remove_logs = || {
            for entry in fs::read_dir(to)? {
                let path = entry?.path();
                if path.extension().is_some_and(|extension| extension == "log") {
                    fs::remove_file(path)?;
                }
            }
            Ok(())
        };
        remove_logs().map_err(|error| file_error(to, &error))
    }
}

/// A backup that is being written. If it is dropped before [`Self::finish`], it deletes its files.
struct Backup {
    folder: PathBuf,
    is_new_folder: bool,
    /// The files made so far. The first is the claim file, which is deleted last so that a partly
    /// deleted backup is still marked as unfinished.
    files: Vec<PathBuf>,
}

impl Backup {
    fn begin(to: &Path, data_folder: &Path) -> Result<Self> {
        if to.as_os_str().is_empty() {
            bail!(InvalidParameterValue, "the name of a backup's folder cannot be empty");
        }
        let failed = |error| failure(to, error);
        let folder = resolved(to).map_err(failed)?;
        if folder.starts_with(resolved(data_folder).map_err(failed)?) {
            let to = to.display();
            bail!(InvalidParameterValue, "cannot back up to \"{to}\": it lies in the data folder");
        }
        let is_new_folder = !folder.exists();
        // Only the owner may read the folder, which will hold every row and every password
        // verifier.
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(failed)?;
        let mut backup = Self { folder, is_new_folder, files: Vec::new() };
        if backup.folder.read_dir().map_err(failed)?.next().is_some() {
            return Err(failed(ErrorKind::AlreadyExists.into()));
        }
        backup.files.push(folder::begin_backup(&backup.folder).map_err(failed)?);
        Ok(backup)
    }

    /// Adds a file to the backup. RocksDB never changes a checkpoint's files, so a hard link is as
    /// good as a copy.
    fn add(&mut self, source: &Path, folder: &Path, interrupt: &Interrupt) -> Result<()> {
        interrupt.check()?;
        let target = folder.join(source.file_name().expect("an entry of a folder has a name"));
        self.files.push(target.clone());
        if fs::hard_link(source, &target).is_ok() {
            return Ok(());
        }
        let failed = |error| failure(&self.folder, error);
        let source = File::open(source).map_err(failed)?;
        let mut target = File::create_new(target).map_err(failed)?;
        while io::copy(&mut (&source).take(BYTES_PER_INTERRUPT_CHECK), &mut target)
            .map_err(failed)?
            > 0
        {
            interrupt.check()?;
        }
        target.sync_all().map_err(failed)
    }

    fn finish(mut self) -> io::Result<()> {
        folder::finish_backup(&self.folder)?;
        (self.is_new_folder, self.files) = (false, Vec::new());
        Ok(())
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        let is_gone = |file| fs::remove_file(file).is_ok() || !Path::exists(file);
        let Some((claim, others)) = self.files.split_first() else {
            if self.is_new_folder {
                fs::remove_dir(&self.folder).ok();
            }
            return;
        };
        let is_emptied = others.iter().map(PathBuf::as_path).all(is_gone);
        fs::remove_dir(self.folder.join(VIEWS_FOLDER)).ok();
        if is_emptied && is_gone(claim) && self.is_new_folder {
            fs::remove_dir(&self.folder).ok();
        }
    }
}

/// Makes a path absolute and resolves its symbolic links. Its last components need not exist.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

fn failure(to: &Path, error: io::Error) -> Error {
    let to = to.display();
    let state = match error.kind() {
        ErrorKind::AlreadyExists => {
            return sql_error!(
                DuplicateFile,
                "cannot back up to \"{to}\": it exists and is not an empty folder"
            );
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => SqlState::DiskFull,
        _ => SqlState::IoError,
    };
    Error::new(state, format!("cannot back up to \"{to}\": {error}"))
}
