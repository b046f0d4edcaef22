//! Gives the WAL files their full size early, as PostgreSQL does by filling its own with zeros.
//!
//! Syncing a file that is overwritten takes about half as long as syncing one that grows. RocksDB
//! overwrites a WAL only once a memtable's worth of commits has gone into each of two files, which
//! takes about 100,000 small ones. So when commits keep coming, some of them carry padding, which
//! RocksDB logs and otherwise ignores, and the WAL is switched as soon as it is full.

use std::path::Path;

use super::witness;

/// The WAL's size is looked at after this many writes, so a server that commits little pads nothing.
const WRITES_PER_CHECK: u32 = 256;
/// RocksDB keeps two files to reuse beside the one that it writes.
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

/// What to do with the next write.
#[derive(PartialEq, Eq)]
pub(super) enum Extra {
    Nothing,
    Pad,
    SwitchFirst,
}

impl Padder {
    /// A size of 0 pads nothing.
    pub fn new(full_bytes: u64) -> Self {
        let files_left = if full_bytes > 0 { MAX_PADDED_FILES } else { 0 };
        Self { full_bytes, files_left, phase: Phase::Waiting { writes: 0 } }
    }

    pub fn next(&mut self, folder: &Path) -> Extra {
        match &mut self.phase {
            _ if self.files_left == 0 => {}
            Phase::Waiting { writes: writes @ ..WRITES_PER_CHECK } => *writes += 1,
            Phase::Waiting { .. } => {
                self.phase = match witness::newest_log_bytes(folder) {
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
