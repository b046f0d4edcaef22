//! CREATE, ALTER, DROP and COMMENT ON DATABASE.

use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{NamedOption, RoleName, Statement};
use crate::error::{Error, Result, bail};

#[derive(Clone, Debug)]
pub struct DatabaseStatement {
    pub name: String,
    pub action: DatabaseAction,
}

/// An option without a value was given as DEFAULT.
#[derive(Clone, Debug)]
pub enum DatabaseAction {
    Create(Vec<NamedOption>),
    Drop {
        if_exists: bool,
        force: bool,
    },
    Rename(String),
    OwnerTo(RoleName),
    Options(Vec<NamedOption>),
    /// No values means DEFAULT.
    Set {
        name: String,
        values: Vec<String>,
    },
    ResetAll,
    Comment(Option<String>),
}

impl DatabaseStatement {
    pub fn command(&self) -> &'static str {
        match self.action {
            DatabaseAction::Create(_) => "CREATE DATABASE",
            DatabaseAction::Drop { .. } => "DROP DATABASE",
            DatabaseAction::Comment(_) => "COMMENT",
            _ => "ALTER DATABASE",
        }
    }
}

impl StatementParser<'_> {
    pub fn database_statement(&mut self) -> Result<Option<Statement>> {
        let (name, action) = if self.eat("create database") {
            (self.identifier()?, DatabaseAction::Create(self.database_options()?))
        } else if self.eat("alter database") {
            (self.identifier()?, self.database_change()?)
        } else if self.eat("drop database") {
            let (if_exists, name) = (self.eat("if exists"), self.identifier()?);
            if self.eat("with") && self.peek() != &Token::LParen {
                return Err(self.unexpected());
            }
            let force = !self.optional_list(|parser| parser.expect("force"))?.is_empty();
            (name, DatabaseAction::Drop { if_exists, force })
        } else if self.eat("comment on database") {
            let name = self.identifier()?;
            self.expect("is")?;
            let text = (!self.eat("null")).then(|| self.string()).transpose()?;
            (name, DatabaseAction::Comment(text.filter(|text| !text.is_empty())))
        } else {
            return Ok(None);
        };
        Ok(Some(Statement::Database(Box::new(DatabaseStatement { name, action }))))
    }

    fn database_change(&mut self) -> Result<DatabaseAction> {
        if let Some(clause) =
            ["set tablespace", "refresh collation version"].into_iter().find(|it| self.follows(it))
        {
            return Err(Error::unsupported(format!("ALTER DATABASE {}", clause.to_uppercase())));
        }
        Ok(if self.eat("rename to") {
            DatabaseAction::Rename(self.identifier()?)
        } else if self.eat("owner to") {
            DatabaseAction::OwnerTo(self.role_name()?)
        } else if self.follows("set") || self.follows("reset") {
            match self.session_statement()? {
                Some(Statement::Set { name, values, local: false }) => {
                    DatabaseAction::Set { name, values }
                }
                Some(Statement::Reset(Some(name))) => {
                    DatabaseAction::Set { name, values: Vec::new() }
                }
                Some(Statement::Reset(None)) => DatabaseAction::ResetAll,
                _ => return Err(self.unexpected()),
            }
        } else {
            DatabaseAction::Options(self.database_options()?)
        })
    }

    fn database_options(&mut self) -> Result<Vec<NamedOption>> {
        self.eat("with");
        let mut options: Vec<NamedOption> = Vec::new();
        while !self.is_at_statement_end() {
            let name =
                if self.eat("connection limit") { "connection_limit".into() } else { self.word()? };
            self.eat_token(&Token::Eq);
            let value = (!self.eat("default")).then(|| self.value()).transpose()?;
            options.push(NamedOption { name, value });
        }
        let mut names: Vec<_> = options.iter().map(|option| &option.name).collect();
        names.sort_unstable();
        if names.windows(2).any(|pair| pair[0] == pair[1]) {
            bail!(SyntaxError, "conflicting or redundant options");
        }
        Ok(options)
    }
}
