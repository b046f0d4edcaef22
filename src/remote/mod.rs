//! The client of another PostgreSQL server: logging in, simple queries, and logical replication.
//!
//! `tokio-postgres` cannot enter the CopyBoth mode that replication needs, so this module speaks
//! the protocol itself, with `postgres-protocol` for the requests and for SCRAM. Every value
//! travels as text, under the settings that [`Connection::open`] fixes.
//!
//! Nothing that the server sends is trusted. A malformed message is an error, and never a panic.

mod address;
mod connection;
mod frames;
mod login;
mod lsn;
pub mod pgoutput;
mod replication;
mod report;
mod tls;
mod visibility;

pub use address::{Address, SslMode, without_password};
pub use connection::{Connection, Purpose};
pub use frames::{Frames, row_values};
pub use lsn::Lsn;
pub use replication::{Event, ReplicationStream};
pub use report::pooler_in_the_way;
pub use visibility::{Visibility, Xid};
