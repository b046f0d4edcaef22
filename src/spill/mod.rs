//! Moves data to disk when it does not fit in memory.
//!
//! There are two mechanisms. Data that is read back in the order in which it was written goes to an
//! append-only [`RunFile`]. Data that is read by key, or in key order, goes into an [`Overlay`].
//! Both keep their files under `spill/` in the data folder, and neither survives a restart.

mod overflow;
mod overlay;
mod run_file;
mod shared_spill;

pub use overflow::Overflow;
pub use overlay::Overlay;
pub use run_file::{Extent, RunFile, SpoolFile};
pub use shared_spill::{SpillLease, SpillPool};
