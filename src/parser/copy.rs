//! COPY, with its options in both the parenthesized syntax and the older one.

use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{
    ColumnChoice, Copy, CopyDirection, CopyFormat, CopyHeader, CopyOptions, DateOrder, Statement,
};
use crate::error::{Error, Result, bail};

/// The options so far, and the names of those that were given.
#[derive(Default)]
struct Given {
    options: CopyOptions,
    names: Vec<String>,
}

impl Given {
    fn once(&mut self, name: &str) -> Result<&mut CopyOptions> {
        if self.names.iter().any(|given| given == name) {
            bail!(SyntaxError, "conflicting or redundant options");
        }
        self.names.push(name.to_owned());
        Ok(&mut self.options)
    }
}

impl StatementParser<'_> {
    pub fn copy_statement(&mut self) -> Result<Option<Statement>> {
        if !self.eat("copy") {
            return Ok(None);
        }
        let mut given = Given::default();
        if self.eat("binary") {
            given.once("format")?.format = CopyFormat::Binary;
        }
        let mut direction = self.copy_direction()?;
        if !self.eat_any(&["stdin", "stdout"]) {
            self.eat("program");
            self.string()?;
            return Err(Error::unsupported("COPY with a file or a program on the server")
                .with_hint("Use STDIN or STDOUT, or psql's \\copy."));
        }
        self.eat("with");
        self.optional_list(|parser| {
            let name = parser.word()?;
            parser.copy_option(&name, given.once(&name)?)
        })?;
        while self.older_copy_option(&mut given)? {}
        if let CopyDirection::From { table: _, columns: _, filter } = &mut direction
            && self.eat("where")
        {
            *filter = Some(Box::new(self.expression()?));
        }
        Ok(Some(Statement::Copy(Box::new(Copy { direction, options: given.options }))))
    }

    fn copy_direction(&mut self) -> Result<CopyDirection> {
        if self.eat_token(&Token::LParen) {
            let direction = match self.subscribe()? {
                Some(subscribe) => CopyDirection::SubscriptionTo(subscribe),
                None => CopyDirection::QueryTo(Box::new(self.query_or_write()?)),
            };
            self.expect_token(&Token::RParen)?;
            self.expect("to")?;
            return Ok(direction);
        }
        let (table, columns) = (self.name()?, self.optional_list(Self::identifier)?);
        Ok(match self.expect_choice(&[("from", true), ("to", false)])? {
            true => CopyDirection::From { table, columns, filter: None },
            false => CopyDirection::TableTo { table, columns },
        })
    }

    fn copy_option(&mut self, name: &str, options: &mut CopyOptions) -> Result<()> {
        match name {
            "format" => {
                options.format = match self.value()?.as_str() {
                    "text" => CopyFormat::Text,
                    "csv" => CopyFormat::Csv,
                    "binary" => CopyFormat::Binary,
                    other => bail!(InvalidParameterValue, "COPY format \"{other}\" not recognized"),
                }
            }
            "delimiter" => options.delimiter = Some(self.value()?),
            "null" => options.null = Some(self.value()?),
            "quote" => options.quote = Some(self.value()?),
            "escape" => options.escape = Some(self.value()?),
            "encoding" => options.encoding = Some(self.value()?),
            "date_order" => {
                options.date_order = Some(match self.value()?.to_ascii_lowercase().as_str() {
                    "dmy" => DateOrder::DayFirst,
                    "mdy" => DateOrder::MonthFirst,
                    _ => bail!(InvalidParameterValue, "COPY date order must be 'DMY' or 'MDY'"),
                })
            }
            "header" if self.eat("match") => options.header = CopyHeader::Match,
            "header" if self.copy_flag(name)? => options.header = CopyHeader::Present,
            "header" => options.header = CopyHeader::Absent,
            // Rows have no visibility stamps to freeze.
            "freeze" => drop(self.copy_flag(name)?),
            "force_quote" if self.eat_token(&Token::Mul) => {
                options.force_quote = Some(ColumnChoice::All);
            }
            "force_quote" => options.force_quote = Some(ColumnChoice::Named(self.copy_columns()?)),
            "force_not_null" => options.force_not_null = self.copy_columns()?,
            "force_null" => options.force_null = self.copy_columns()?,
            _ => bail!(SyntaxError, "option \"{name}\" not recognized"),
        }
        Ok(())
    }

    fn copy_flag(&mut self, name: &str) -> Result<bool> {
        if self.is_at_item_end() {
            return Ok(true);
        }
        match self.value()?.to_ascii_lowercase().as_str() {
            "true" | "on" | "1" => Ok(true),
            "false" | "off" | "0" => Ok(false),
            _ => bail!(SyntaxError, "{name} requires a Boolean value"),
        }
    }

    fn copy_columns(&mut self) -> Result<Vec<String>> {
        match self.peek() {
            Token::LParen => self.optional_list(Self::identifier),
            _ => self.list(Self::identifier),
        }
    }

    fn older_copy_option(&mut self, given: &mut Given) -> Result<bool> {
        let with_values = [
            ("delimiter", "delimiter"),
            ("using delimiters", "delimiter"),
            ("delimiters", "delimiter"),
            ("null", "null"),
            ("quote", "quote"),
            ("escape", "escape"),
            ("encoding", "encoding"),
            ("force quote", "force_quote"),
            ("force not null", "force_not_null"),
            ("force null", "force_null"),
        ];
        let formats = [("csv", CopyFormat::Csv), ("binary", CopyFormat::Binary)];
        if let Some(name) = self.choose(&with_values) {
            self.eat("as");
            self.copy_option(name, given.once(name)?)?;
        } else if let Some(format) = self.choose(&formats) {
            given.once("format")?.format = format;
        } else if self.eat("header") {
            given.once("header")?.header = CopyHeader::Present;
        } else {
            return Ok(self.eat("freeze"));
        }
        Ok(true)
    }
}
