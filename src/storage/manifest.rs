//! Removes the record of a failed ingestion from RocksDB's MANIFEST.
//!
//! When the fsync of an ingestion's MANIFEST record fails, RocksDB deletes the ingested files,
//! although the record may have reached the disk. The MANIFEST then names missing files, and
//! RocksDB refuses to open the folder.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

const BLOCK_BYTES: usize = 32 << 10;
/// A record's header has a checksum of four bytes, a length of two bytes and a kind of one byte.
const HEADER_BYTES: usize = 7;
const WHOLE_RECORD: u8 = 1;
const FIRST_PART: u8 = 2;

/// Truncates the MANIFEST one record at a time until `opens` returns true, but never to less than
/// `sound_bytes`. If that does not help, it restores the file and returns false.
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
