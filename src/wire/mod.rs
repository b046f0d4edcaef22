//! The connection loop: Postgres messages in, Postgres messages out.
