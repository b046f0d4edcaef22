//! Collects the logged changes for one piece.
//!
//! A piece reads and writes each group that it touches once, so a few large pieces cost far less
//! than many small ones. Changes that do not fit in memory therefore wait in the piece's run file.

use std::sync::Arc;

use crate::catalog::FragmentId;
use crate::error::Result;
use crate::format::changes::RECORD_WEIGHT;
use crate::format::{Changes, log};
use crate::spill::Overflow;
use crate::storage::Extent;
use crate::stream::{Packet, Payload, Placement, Routes};

/// A piece moves its changes to disk up to this many times, which bounds its temporary files.
const MAX_MOVES: usize = 64;

pub(super) struct Piece {
    pub overflow: Arc<Overflow>,
    parts: Vec<Part>,
    /// The weight of the changes in memory.
    weight: usize,
    moves: usize,
}

/// Changes of one input, and the scans that get them.
struct Part {
    scans: Vec<FragmentId>,
    held: Vec<Arc<Changes>>,
    moved: Vec<Extent>,
}

impl Piece {
    pub fn new(overflow: Arc<Overflow>) -> Self {
        Self { overflow, parts: Vec::new(), weight: 0, moves: 0 }
    }

    /// Adds a block, and returns the number of its changes.
    pub fn add(&mut self, scans: &[FragmentId], block: Arc<Changes>) -> usize {
        let changes = block.records().count();
        self.weight += block.as_bytes().len() + changes * RECORD_WEIGHT;
        match self.parts.last_mut().filter(|part| part.scans == scans) {
            Some(part) => part.held.push(block),
            None => {
                self.parts.push(Part { scans: scans.into(), held: vec![block], moved: Vec::new() })
            }
        }
        changes
    }

    pub fn fills_memory(&self) -> bool {
        self.weight >= self.overflow.memory().piece_weight()
    }

    /// Moves the changes to disk. Returns false if the piece must run now, as on a full disk.
    pub fn make_room(&mut self) -> bool {
        (self.weight, self.moves) = (0, self.moves + 1);
        self.moves <= MAX_MOVES
            && self.parts.iter_mut().all(|part| part.move_to_disk(&self.overflow).is_ok())
    }

    pub fn into_packets(self, routes: &Routes, placement: Placement) -> Vec<Packet> {
        let mut packets = Vec::new();
        for Part { scans, held, moved } in self.parts {
            let changes = Payload::Logged { moved, held: Arc::new(held) };
            for scan in scans {
                packets.extend(placement.fan_out(routes.of(scan), &changes));
            }
        }
        packets
    }
}

impl Part {
    /// If this fails, the changes are all still held.
    fn move_to_disk(&mut self, overflow: &Overflow) -> Result<()> {
        let (mut extents, mut joined) = (Vec::new(), Changes::default());
        for (block, number) in self.held.iter().zip(1..) {
            joined.append(block);
            if joined.as_bytes().len() >= log::BLOCK_BYTES || number == self.held.len() {
                extents.push(overflow.file.append(std::mem::take(&mut joined).as_bytes())?);
            }
        }
        self.held.clear();
        self.moved.append(&mut extents);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Store;

    #[test]
    fn changes_beyond_memory_wait_on_disk_in_order_up_to_a_limit() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 1 << 20).unwrap();
        let mut piece = Piece::new(Overflow::new(store.scratch().clone(), Arc::default()).into());
        let mut expected = Changes::default();
        for number in 0_u32.. {
            let mut block = Changes::default();
            block.push((&number.to_be_bytes(), 1));
            expected.append(&block);
            assert_eq!(piece.add(&[FragmentId(1)], block.into()), 1);
            if piece.fills_memory() && !piece.make_room() {
                break;
            }
        }
        let [part] = &piece.parts[..] else { panic!() };
        assert_eq!(part.moved.len(), MAX_MOVES);
        let moved = part.moved.iter().flat_map(|extent| piece.overflow.file.read(extent).unwrap());
        let held = part.held.iter().flat_map(|block| block.as_bytes().iter().copied());
        assert!(moved.chain(held).eq(expected.as_bytes().iter().copied()));
    }
}
