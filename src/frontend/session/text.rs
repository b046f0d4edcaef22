//! The SQL text that a session is working on, and the memory that parsing it takes.

use std::rc::Rc;

use super::Prepared;
use crate::batch::{Reservation, out_of_memory};
use crate::error::Result;
use crate::memory::Pool;
use crate::parser::{self, Parsed};

/// An estimate of the memory that a token takes, with its part of the syntax tree and of the plan.
const TOKEN_BYTES: usize = 400;
/// A text of up to this many tokens is parsed however little memory is free.
const FREE_TOKENS: usize = 250_000;

#[derive(Default)]
pub struct QueryText {
    /// The text to which the position of an error refers.
    pub sql: Rc<str>,
    /// The number of tokens in the text that was last parsed.
    tokens: usize,
}

impl QueryText {
    /// Parses `self.sql`. A long text counts against `pool` for as long as the reservation lives.
    pub fn parse(&mut self, pool: &Pool) -> Result<(Vec<Parsed>, Option<Reservation>)> {
        let mut memory = None;
        let statements = parser::parse_metered(&self.sql, |tokens| {
            self.tokens = tokens;
            if tokens <= FREE_TOKENS {
                return Ok(());
            }
            let memory = memory.get_or_insert_with(|| Reservation::new(pool));
            memory
                .cover((tokens - FREE_TOKENS) * TOKEN_BYTES)
                .map_err(|_| out_of_memory("the text of a query"))
        })?;
        Ok((statements, memory))
    }

    /// Estimates the memory of a statement that has just been parsed, perhaps as part of a script.
    pub fn weigh(&self, prepared: &Prepared) -> usize {
        let text_bytes = prepared.parsed.as_ref().map_or(0, |parsed| parsed.text.len());
        prepared.sql.len() + TOKEN_BYTES * self.tokens.min(text_bytes)
    }
}
