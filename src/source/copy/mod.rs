//! Copying a table's rows, and joining the copy to the stream without a gap or a repeat.
//!
//! No position in the WAL separates the transactions that a snapshot sees from the others, because
//! a commit is written some time before it becomes visible. Both kinds of copy therefore test each
//! transaction's id against the snapshot. A copy also begins by waiting for the transactions that
//! hold write locks on the table. After that, every snapshot sees all that the stream brought
//! before the copy began, and all that was written before the table was published.
//!
//! The first copy of a table with a key is a [`ChunkedCopy`], which resumes after a crash. Any
//! other is a [`WholeCopy`], which reads one snapshot and commits only the difference.

mod chunk;
mod chunked;
mod reader;
mod whole;

pub use chunk::Chunk;
pub use chunked::ChunkedCopy;
pub use reader::{Reader, Request};
pub use whole::WholeCopy;

use crate::epoch::Commit;

/// What the pipeline must do once a copy has taken a chunk.
pub enum Landing {
    /// It commits this, and the copy goes on.
    Progress(Commit),
    /// It commits this, and replaces the copy's reader.
    ReadAgain(Commit),
    /// It commits this, and the table is then in step with the source.
    Done(Commit),
}
