//! `SUBSCRIBE [TO] name [WITH (snapshot = false)]`, alone or within COPY or DECLARE.

use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{NamedOption, Statement, Subscribe};
use crate::error::{Result, bail};

impl StatementParser<'_> {
    pub fn subscribe_statement(&mut self) -> Result<Option<Statement>> {
        Ok(self.subscribe()?.map(Statement::Subscribe))
    }

    pub fn subscribe(&mut self) -> Result<Option<Subscribe>> {
        if !self.eat("subscribe") {
            return Ok(None);
        }
        self.eat("to");
        let mut subscribe = Subscribe { relation: self.name()?, snapshot: true };
        if !self.eat("with") {
            return Ok(Some(subscribe));
        }
        if *self.peek() != Token::LParen {
            return Err(self.unexpected());
        }
        for NamedOption { name, value } in self.options()? {
            if name != "snapshot" {
                bail!(SyntaxError, "option \"{name}\" not recognized");
            }
            subscribe.snapshot = match value.map(|value| value.to_ascii_lowercase()).as_deref() {
                None | Some("true" | "on" | "1") => true,
                Some("false" | "off" | "0") => false,
                Some(_) => bail!(SyntaxError, "{name} requires a Boolean value"),
            };
        }
        Ok(Some(subscribe))
    }
}
