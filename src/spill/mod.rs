//! Moves data to disk when it does not fit in memory.
//!
//! There are two mechanisms. Data that is read back in the order in which it was written goes to an
//! append-only [`RunFile`](crate::storage::RunFile). Data that is read by key, or in key order,
//! goes into an [`Overlay`], which sorts it first.
//!
//! Both keep their files under `spill/` in the data folder, and neither survives a restart.

mod disk_runs;
mod lease;
mod overflow;
mod overlay;
mod spool_file;

pub use lease::{SpillLease, SpillPool};
pub use overflow::Overflow;
pub use overlay::Overlay;
pub use spool_file::SpoolFile;
