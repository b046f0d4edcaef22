//! Tests that run the real binary and talk to it as a client would. They are one program, because
//! linking RocksDB for each would take longer than running them.

mod backup;
mod catalog;
mod concurrency;
mod copy;
mod crash;
mod differences;
mod examples;
mod foreign_keys;
mod formats;
mod harness;
mod job_control;
mod job_failures;
mod layers;
mod limits;
mod logins;
mod memory;
mod misbehaving;
mod monitor;
mod privileges;
mod protocol;
mod quickstart;
mod rebuild;
mod recorded;
mod simulation;
mod slt;
mod startup;
mod subscribe;
mod temporal;
mod view_plans;
