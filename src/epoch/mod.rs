//! The commit loop, the only writer of the table store.
//!
//! ```text
//!  prepare ─► small commits ────────────────► one epoch for all ─┐
//!                                                                ├─► sync ─► publish ─► acknowledge
//!  prepare ─► a large commit, a command, … ─► an epoch for each ─┘             └──► news for the jobs
//! ```
//!
//! An epoch is one atomic write of the commits that are waiting: their rows, their index entries,
//! and a change log entry for each table that has followers. Views are no part of it. The loop
//! evaluates no expression and does no work that grows with a transaction, because each session
//! has [`PreparedCommit`] its own commit, as SST files if it is large.
//!
//! Small commits gather while a sync is under way, and then share the next epoch and its sync. One
//! that finds no sync under way does all of that on its own thread. A large commit, a chunk of an
//! index and a [`CatalogCommand`] each get an epoch to themselves, so that they fail alone.

mod commit;
mod commit_loop;
mod committer;
mod duties;
mod forecast;
mod journal;
mod logged_columns;
mod meters;
mod news;
mod outage;
mod partitions;
mod prepare;
mod request;
mod snapshot;
mod syncer;
mod work;

pub use commit::{Commit, RowStream, TableRows, TableWrites};
pub use committer::{Committer, Following, start};
pub use forecast::Forecast;
pub use logged_columns::LoggedColumns;
pub use news::{LogEntry, News};
pub use partitions::as_changes_of_table;
pub use prepare::{CommitPart, PreparedCommit};
pub use request::{CatalogCommand, Trim, Verdict};
pub use snapshot::{KeyEnds, Snapshot};
