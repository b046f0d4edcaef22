//! Incremental execution: the changes of one epoch go in, and the writes that keep every view
//! equal to its query come out.
//!
//! ```text
//!            stage 0         stage 1          stage 2
//! orders ──► scan ─┐
//!                  ├─ exchange ─► join ─ exchange ─► aggregate ─► view ──► scans of that view
//! customers► scan ─┘
//! ```
//!
//! Nothing here writes to the store or remembers an epoch. A fragment reads the last snapshot
//! written and returns an [`Outcome`], so an epoch can be thrown away or run again, and a vnode
//! changes hands by a change of the [`Routes`] alone.

pub mod backfill;
mod context;
mod failures;
mod materialize;
mod meter;
mod operator;
pub mod operators;
mod outlet;
mod packet;
mod parcel;
mod routes;
mod run;
mod state;
#[cfg(test)]
pub mod testing;
mod upstream;
mod workers;

pub use context::Context;
pub use failures::NetErrors;
pub use meter::Reading;
pub use operator::{Change, Operator, Slices};
pub use packet::{Packet, Payload, Placement};
pub use routes::{Route, Routes};
pub use run::{EpochInput, Outcome, run_inline};
pub use state::{Group, GroupSpan, State};
pub use workers::Workers;
