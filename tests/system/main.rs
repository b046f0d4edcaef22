//! Tests that run the real binary and talk to it as a client would. They are one program, because
//! linking RocksDB for each would take longer than running them.

mod harness;
