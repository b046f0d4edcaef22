//! What the programs in `fuzz/` call, one [`Target`] for each parser.
//!
//! A target takes any bytes. It may refuse them, but it panics if what it accepts does not survive
//! being written and read again.

mod replication;
mod stored;
#[cfg(test)]
mod tests;
mod values;

use std::path::Path;

use crate::{copy, parser};

pub struct Target {
    pub run: fn(&[u8]),
    seeds: fn() -> Vec<Vec<u8>>,
}

pub const TEXT: Target = Target { run: values::text, seeds: values::text_seeds };
pub const BINARY: Target = Target { run: values::binary, seeds: values::binary_seeds };
pub const STORED: Target = Target { run: stored::run, seeds: stored::seeds };
pub const COPY: Target = Target { run: copy::fuzz::run, seeds: copy::fuzz::seeds };
pub const REPLICATION: Target = Target { run: replication::run, seeds: replication::seeds };
pub const STATEMENTS: Target = Target { run: statements, seeds: statement_seeds };

impl Target {
    /// Into the folder that `FRESHET_CORPUS` names, if it is set.
    pub fn write_seeds(&self) {
        let Some(corpus) = std::env::var_os("FRESHET_CORPUS") else { return };
        for (number, seed) in (self.seeds)().into_iter().enumerate() {
            std::fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

/// The text that a statement keeps is shown and parsed again, so it must stand by itself.
fn statements(data: &[u8]) {
    let Ok(sql) = crate::types::utf8(data) else { return };
    parser::loggable(sql, 100);
    parser::normalized(sql, parser::Constants::All, 100);
    for parsed in parser::parse(sql).unwrap_or_default() {
        let again = parser::parse(&parsed.text).map(|statements| statements.len());
        assert_eq!(again, Ok(1), "{:?} of {sql:?}", parsed.text);
    }
}

fn statement_seeds() -> Vec<Vec<u8>> {
    include_str!("../../fuzz/seeds/statements.sql").lines().map(Vec::from).collect()
}
