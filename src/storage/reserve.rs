//! The file `RESERVE`, which keeps enough of the disk free for a DROP.
//!
//! A store that has filled the disk must be reopened before it takes any write, and reopening needs
//! room for a WAL and a flush. So the file is deleted when an opening fails for lack of space.
//! Until it can be made again, only writes that may free space are allowed.
//!
//! The file's blocks are allocated beyond its end, so its length is 0 and a copy of the data folder
//! does not pay for them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{FallocateFlags, fallocate};

use super::file_error;
use crate::error::{Result, SqlState, sql_error};
use crate::memory::Memory;
use crate::sync::Mutex;

const RESERVE_FILE: &str = "RESERVE";
/// The size of the reserve, in memtables.
const MEMTABLES: u64 = 4;

pub(super) struct Reserve {
    path: Mutex<PathBuf>,
    bytes: u64,
    /// The file is known to have its full size.
    is_whole: AtomicBool,
}

impl Reserve {
    pub fn new(folder: &Path, memory: &Memory) -> Self {
        let bytes = MEMTABLES * memory.memtable_bytes() as u64;
        Self { path: Mutex::new(folder.join(RESERVE_FILE)), bytes, is_whole: false.into() }
    }

    /// Runs `open`. If that fails because the disk is full, it deletes the reserve and tries again.
    pub fn lend<T>(&self, open: impl Fn() -> Result<T>) -> Result<T> {
        let opened = match open() {
            Err(error) if error.state == SqlState::DiskFull && self.give_up() => open(),
            opened => opened,
        };
        opened.inspect(|_| drop(self.check()))
    }

    /// Makes the reserve if it is missing, and fails if the disk has no room for it.
    pub fn check(&self) -> Result<()> {
        if self.is_whole.load(Relaxed) {
            return Ok(());
        }
        let path = self.path.lock();
        let made = File::create(&*path).and_then(|file| {
            // The free space is checked first, because filling the disk even for a moment could
            // fail the write of a DROP.
            let free = rustix::fs::fstatvfs(&file).map(|it| it.f_bavail * it.f_frsize)?;
            match free > self.bytes {
                true => Ok(fallocate(&file, FallocateFlags::KEEP_SIZE, 0, self.bytes)?),
                false => Err(std::io::ErrorKind::StorageFull.into()),
            }
        });
        // Other errors are ignored, so a file system without `fallocate` goes without a reserve.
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
