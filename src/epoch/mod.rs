//! The commit loop, the only writer of the store.
//!
//! ```text
//! commits ──┐    commit loop                        syncer
//!           ├──► compute ─► write ─► compute ─► …
//! commands ─┘                 └───────────────────► sync ─► publish ─► acknowledge
//! ```
//!
//! An epoch takes every waiting commit and perhaps a chunk of backfill, sends the changes through
//! the views, and writes table rows, view rows, operator state and positions at once. So there is
//! no moment at which they disagree, and a restart has nothing to replay. There is no tick: the
//! loop sleeps until a commit, a command or the next chunk is due.
//!
//! A commit that finds both halves idle runs them on its own thread.
//!
//! A [`Command`] of the meta coprocessor gets an epoch to itself, so that it can be refused
//! without harm to others.

mod backfills;
mod bulk;
mod commit_loop;
mod committer;
mod compute;
mod feed;
mod meters;
mod outage;
mod pacer;
mod request;
mod snapshot;
mod subscribers;
mod syncer;

pub use committer::{Committer, Options, start};
pub use feed::{Delta, Feed};
pub use request::{Command, Commit, Event, Report, TableRows, TableWrites};
pub use snapshot::Snapshot;
