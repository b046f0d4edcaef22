//! Freshet keeps materialized views up to date behind the Postgres protocol.
//!
//! The product is the `freshet` binary. `docs/internals/architecture.md` explains the modules.

mod access;
mod backends;
mod batch;
mod binder;
mod catalog;
mod client;
mod config;
mod copy;
mod ddl;
mod epoch;
mod error;
mod expr;
mod format;
mod frontend;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
#[cfg(test)]
#[path = "../tests/plans/mod.rs"]
mod golden_plans;
mod limits;
mod maintain;
mod memory;
mod meta;
mod monitor;
mod parser;
mod plan;
mod remote;
mod scram;
mod server;
mod source;
mod spill;
mod storage;
mod stream;
mod sync;
mod system;
mod threads;
mod txn;
mod types;
mod wire;

pub use server::main;
