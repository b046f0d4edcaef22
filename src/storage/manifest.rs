//! Takes a failed ingestion out of RocksDB's MANIFEST.
//!
//! When the sync of an ingestion's record fails, RocksDB deletes the ingested files although the
//! record may have been written. It would then never open the folder again.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

const BLOCK_BYTES: usize = 32 << 10;
/// A checksum, a length of two bytes, and a kind.
const HEADER_BYTES: usize = 7;
const WHOLE_RECORD: u8 = 1;
const FIRST_PART: u8 = 2;

/// Cuts off one record after another, of those from `sound_bytes` on, until `opens` holds. If it
/// never does, the file is put back as it was.
pub(super) fn cut_until(
    path: &Path,
    sound_bytes: u64,
    opens: impl Fn() -> bool,
) -> io::Result<bool> {
    let (bytes, file) = (fs::read(path)?, File::options().write(true).open(path)?);
    let mut length = bytes.len();
    for start in record_starts(&bytes).into_iter().rev().take_while(|it| *it as u64 >= sound_bytes)
    {
        length = start;
        file.set_len(length as u64)?;
        if opens() {
            return file.sync_all().map(|()| true);
        }
    }
    file.write_all_at(&bytes[length..], length as u64).map(|()| false)
}

fn record_starts(bytes: &[u8]) -> Vec<usize> {
    let (mut starts, mut at) = (Vec::new(), 0);
    while let Some(&[.., low, high, kind]) = bytes.get(at..at + HEADER_BYTES) {
        if BLOCK_BYTES - at % BLOCK_BYTES < HEADER_BYTES {
            at = at.next_multiple_of(BLOCK_BYTES);
            continue;
        }
        starts.extend(matches!(kind, WHOLE_RECORD | FIRST_PART).then_some(at));
        at += HEADER_BYTES + usize::from(u16::from_le_bytes([low, high]));
    }
    starts
}
