//! All access to RocksDB.
