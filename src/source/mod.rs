//! Sources, which keep local tables equal to those of a PostgreSQL database.
//!
//! ```text
//!              ┌─ replication stream ─┐
//!  PostgreSQL ─┼─ catalog poller ─────┼─► pipeline ─► commit loop
//!              └─ readers of copies ──┘
//!                   tokio tasks           one thread for each source
//! ```
//!
//! A source has one *position* in the upstream's WAL. Every table that can be read holds exactly
//! the transactions that committed before it. The pipeline keeps this true by writing whole
//! transactions, and the position after them, in one epoch. It confirms a position to the upstream
//! only once that epoch is durable, and it always resumes from the stored one. So each transaction
//! is applied once, whichever side crashes.
//!
//! There is a single way to recover. After a lost connection, an error or a change of schema, the
//! runner throws away all that is uncommitted. It then brings the local catalog into line with the
//! upstream's, and starts a new pipeline from what is stored.

mod alteration;
mod bag;
mod column_map;
mod column_type;
mod context;
mod control;
mod copy;
mod describe;
mod exit;
mod followed;
mod handle;
mod link;
mod listing;
mod mirror;
mod options;
mod pipeline;
mod poller;
mod publication;
mod resync;
mod row_codec;
mod runner;
mod server;
mod setup;
mod slot;
mod status;
mod teardown;
mod wait;

pub use alteration::{Alteration, ColumnEdit};
pub use column_type::{LocalType, can_hold};
pub use control::Sources;
pub use describe::Description;
pub use exit::may_pass;
pub use handle::{Host, Services};
pub use link::SourceLink;
pub use listing::{Listed, ListedIndex, ListedType};
pub use options::create_source_statement;
pub use status::SourceStatus;
