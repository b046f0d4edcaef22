//! Incremental execution: changes to one job's inputs go in, and the writes that keep its view equal
//! to its query come out. One such pass is a *piece*, and a job's step is one piece or several.
//!
//! ```text
//!            stage 0         stage 1          stage 2
//! orders ──► scan ─┐
//!                  ├─ exchange ─► join ─ exchange ─► aggregate ─► view, and its change log
//! customers► scan ─┘
//! ```
//!
//! Nothing here writes to the store or remembers a piece. A fragment reads a snapshot of the job's
//! state and returns an [`PieceOutcome`], so a step can be thrown away or run again, and a vnode
//! changes hands by a change of the [`Routes`] alone.

pub mod backfill;
mod context;
mod exchange;
mod failures;
mod index;
mod materialize;
mod meter;
mod net;
mod operator;
pub mod operators;
mod outlet;
mod packet;
mod parcel;
mod picked;
mod rounds;
mod routes;
mod run;
mod state;
mod tables;
#[cfg(test)]
pub mod testing;
mod workers;

pub use context::TurnContext;
pub use failures::{Cause, first_error};
pub use index::IndexEncoder;
pub use meter::MeterReading;
pub use net::Net;
pub use operator::{Change, ChangeRef, Gathered, Operator, Slices};
pub use packet::{Packet, Payload, Placement};
pub use rounds::Rounds;
pub use routes::{Route, Routes};
pub use run::{LogTarget, PieceInput, PieceOutcome, run_inline};
pub use state::{Group, GroupSpan, OperatorState};
pub use tables::Tables;
pub use workers::Workers;
