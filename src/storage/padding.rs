//! Grows the WAL files to their full size early, as PostgreSQL does by filling its own with zeros.
//!
//! An fsync of a file that is being overwritten takes about half as long as that of a growing file.
//! RocksDB recycles a WAL file only after a memtable's worth of commits has gone into each of two
//! files, which takes about 100,000 small commits. So when commits keep coming, some of them carry
//! padding, which RocksDB writes to the WAL and otherwise ignores. As soon as the file is full, the
//! store switches to the next one.

use std::path::Path;

use super::sync_mark;

/// The WAL's size is checked only after this many writes, so a server that rarely commits never
/// pads.
const WRITES_PER_CHECK: u32 = 256;
/// RocksDB keeps two WAL files for recycling, beside the one that it is writing.
const MAX_PADDED_FILES: u32 = 3;
pub(super) static PADDING: [u8; 128 << 10] = [0; _];

pub(super) struct Padder {
    full_bytes: u64,
    files_left: u32,
    phase: Phase,
}

enum Phase {
    Waiting { writes: u32 },
    Padding { bytes_left: u64 },
}

/// What the store must do in addition to its next write.
#[derive(PartialEq, Eq)]
pub(super) enum Extra {
    Nothing,
    Pad,
    /// Switch to a new WAL file before the write.
    SwitchFirst,
}

impl Padder {
    /// `full_bytes` is the size to which WAL files are padded. Zero turns padding off.
    pub fn new(full_bytes: u64) -> Self {
        let files_left = if full_bytes > 0 { MAX_PADDED_FILES } else { 0 };
        Self { full_bytes, files_left, phase: Phase::Waiting { writes: 0 } }
    }

    pub fn next(&mut self, folder: &Path) -> Extra {
        match &mut self.phase {
            _ if self.files_left == 0 => {}
            Phase::Waiting { writes: writes @ ..WRITES_PER_CHECK } => *writes += 1,
            Phase::Waiting { .. } => {
                self.phase = match sync_mark::newest_log_bytes(folder) {
                    Some(bytes) if bytes < self.full_bytes / 2 => {
                        Phase::Padding { bytes_left: self.full_bytes - bytes }
                    }
                    _ => Phase::Waiting { writes: 0 },
                };
            }
            Phase::Padding { bytes_left: 0 } => {
                (self.phase, self.files_left) = (Phase::Waiting { writes: 0 }, self.files_left - 1);
                return Extra::SwitchFirst;
            }
            Phase::Padding { bytes_left } => {
                *bytes_left = bytes_left.saturating_sub(PADDING.len() as u64);
                return Extra::Pad;
            }
        }
        Extra::Nothing
    }
}
