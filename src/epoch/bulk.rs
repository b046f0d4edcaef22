//! Changes that are too many to go through the views at once.
//!
//! They go in pieces. A piece holds whole changes of rows, so between any two the tables are in a
//! state that they could have been in, and the operators cannot tell a piece from an epoch. Its
//! writes go to a spill, which the next piece reads over the store. The spill is ingested whole,
//! so no one else ever sees those states.

use super::compute::Work;
use super::request::RowStream;
use crate::error::Result;
use crate::plan::RelationId;
use crate::storage::RowWrite;

#[derive(Default)]
pub(super) struct Bulk {
    streams: Vec<Stream>,
    exhausted: usize,
}

struct Stream {
    table: RelationId,
    rows: RowStream,
    piece_bytes: usize,
}

impl Bulk {
    pub fn add(&mut self, table: RelationId, rows: RowStream, piece_bytes: usize) {
        self.streams.push(Stream { table, rows, piece_bytes });
    }

    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    pub fn changes(&self, table: RelationId) -> bool {
        self.streams.iter().any(|stream| stream.table == table)
    }

    pub fn next_piece(&mut self) -> Result<Option<Work>> {
        while let Some(Stream { table, rows, piece_bytes }) = self.streams.get_mut(self.exhausted) {
            let piece = Self::take_piece(rows, *piece_bytes)?;
            if !piece.is_empty() {
                return Ok(Some(Work::of_rows(*table, piece)));
            }
            self.exhausted += 1;
        }
        Ok(None)
    }

    pub fn take_piece(rows: &mut RowStream, piece_bytes: usize) -> Result<Vec<RowWrite>> {
        let (mut piece, mut bytes) = (Vec::new(), 0);
        while bytes < piece_bytes
            && let Some(row) = rows.next().transpose()?
        {
            bytes += row.memory_bytes();
            piece.push(row);
        }
        Ok(piece)
    }
}
