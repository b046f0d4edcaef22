//! Sessions, and everything between a statement's text and its rows.
//!
//! A [`Session`] lives on its connection's thread, and all sessions share one [`Frontend`].
//! Each submodule imports only those listed after it, which `tests/system/layers.rs` checks.
//!
//! | submodule | what it holds |
//! |---|---|
//! | `startup` | the making of the [`Frontend`], and the work that precedes the first session |
//! | `protocol` | what the Query, Parse, Bind, Describe and Execute messages do |
//! | `statements` | what each SQL statement does |
//! | `session` | a session's transaction block, prepared statements, portals and plan cache |
//! | `subscription` | SUBSCRIBE, as an endless result |
//! | `context` | the parts of a session that a running query holds on to |
//! | `definer` | DDL outside any session's transaction, for sources |
//! | `retention` | the thread that deletes expired rows |
//! | `overview`, `profile` | the figures that the monitor and EXPLAIN ANALYZE show |
//! | `transaction` | a transaction's snapshot, private catalog, view reads and commit |
//! | `services` | the [`Frontend`] itself: the handles that sessions share |
//! | `settings`, `catalog_cache` | a session's settings; the frontend's copy of the catalog |

mod catalog_cache;
mod context;
mod definer;
mod overview;
mod profile;
pub mod protocol;
mod retention;
mod services;
mod session;
mod settings;
mod startup;
mod statements;
mod subscription;
mod transaction;

pub use overview::{Detail, Footprint, JobSummary, Overview, RelationSummary, SourceSummary};
pub use retention::Sweeper;
pub use services::Frontend;
pub use session::{Link, RESULT_TYPE_CHANGED, Session, Status};
