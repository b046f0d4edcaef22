//! The meta coprocessor: one task that owns the catalog and the jobs.
//!
//! ```text
//!           requests                 commands
//! frontend ──────────► coprocessor ──────────► commit loop
//!          ◄──────────             ◄────────── jobs
//!         notifications              events
//! ```
//!
//! It handles one message at a time, to the end, so requests cannot race or deadlock with each
//! other. It waits for its own epochs, but never for a backfill: whoever wants a job's end leaves
//! a reply to be sent then.
//!
//! ```text
//! Initial ──► Waiting ──► Creating ──► Created
//!    └───────────┴───────────┴──► aborted: the job, its relation and its state are gone
//! ```

mod client;
mod copies;
mod coprocessor;
mod ddl;
mod events;
mod jobs;
mod placement;
mod rebuild;
mod recovery;
mod removal;
mod request;
mod resume;
mod status;
mod tracker;

pub use client::MetaClient;
pub use coprocessor::{Mailbox, start};
pub use placement::{check_options, planned_key};
pub use recovery::WorkerCount;
pub use request::{DdlCommit, JobChange, JobDraft, Notification, SystemChange};
pub use status::{ActorStatus, JobStatus};
pub use tracker::Progress;
