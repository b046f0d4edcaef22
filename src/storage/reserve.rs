//! The file `RESERVE`, which keeps enough of the disk free for a DROP.
//!
//! A store that has filled the disk must be opened again before it takes any write, and that needs
//! room for its WAL and a flush. So the file is given up when an opening fails for lack of space.
//! Until it can be made again, only writes that may free space are allowed. Its blocks lie beyond
//! its end, so its length is 0 and copying it costs nothing.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{FallocateFlags, fallocate};

use super::{Memory, file_error};
use crate::error::{Result, SqlState, sql_error};
use crate::sync::Mutex;

const RESERVE_FILE: &str = "RESERVE";
const MEMTABLES: u64 = 4;

pub(super) struct Reserve {
    path: Mutex<PathBuf>,
    bytes: u64,
    is_whole: AtomicBool,
}

impl Reserve {
    pub fn new(folder: &Path, memory: &Memory) -> Self {
        let bytes = MEMTABLES * memory.memtable_bytes() as u64;
        Self { path: Mutex::new(folder.join(RESERVE_FILE)), bytes, is_whole: false.into() }
    }

    /// Runs `open`, and once more with the reserve's space if the disk is full.
    pub fn lend<T>(&self, open: impl Fn() -> Result<T>) -> Result<T> {
        let opened = match open() {
            Err(error) if error.state == SqlState::DiskFull && self.give_up() => open(),
            opened => opened,
        };
        opened.inspect(|_| drop(self.check()))
    }

    /// Fails unless the reserve is there, or can be made again.
    pub fn check(&self) -> Result<()> {
        if self.is_whole.load(Relaxed) {
            return Ok(());
        }
        let path = self.path.lock();
        let made = File::create(&*path).and_then(|file| {
            // Filling the disk even for a moment could fail the write of a DROP.
            let free = rustix::fs::fstatvfs(&file).map(|it| it.f_bavail * it.f_frsize)?;
            match free > self.bytes {
                true => Ok(fallocate(&file, FallocateFlags::KEEP_SIZE, 0, self.bytes)?),
                false => Err(std::io::ErrorKind::StorageFull.into()),
            }
        });
        // A file system that cannot allocate ahead goes without a reserve.
        if made.is_err_and(|error| file_error(&path, &error).state == SqlState::DiskFull) {
            fs::remove_file(&*path).ok();
            let error = sql_error!(DiskFull, "the disk of the data folder is full");
            return Err(error.with_hint("Free some space, or DROP a table or a view."));
        }
        self.is_whole.store(true, Relaxed);
        Ok(())
    }

    fn give_up(&self) -> bool {
        let path = self.path.lock();
        self.is_whole.store(false, Relaxed);
        fs::remove_file(&*path).is_ok()
    }
}
