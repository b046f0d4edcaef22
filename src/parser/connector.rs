//! The statements about sources, their secrets and the tables that follow them.

use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{Name, NamedOption, Refusable, Statement, TableElement};
use crate::error::{Error, Result, SqlState, bail};
use crate::types::parse_bool;

#[derive(Clone, Debug)]
pub enum SourceStatement {
    Create { name: String, if_not_exists: bool, options: Vec<SourceOption> },
    Alter { name: String, change: SourceChange },
    Drop { names: Vec<String>, if_exists: bool, cascade: bool },
    WaitFor(String),
    CreateTable(FollowTable),
    ResyncTable(Name),
    Import(Import),
}

#[derive(Clone, Debug)]
pub enum SourceChange {
    Pause,
    Resume,
    Resync,
    Set(Vec<SourceOption>),
}

#[derive(Clone, Debug)]
pub enum SecretStatement {
    Create { name: String, if_not_exists: bool, value: String },
    Alter { name: String, value: String },
    Drop { names: Vec<String>, if_exists: bool },
}

#[derive(Clone, Debug)]
pub struct SourceOption {
    /// It is in lower case, and may have dots.
    pub name: String,
    pub value: GivenValue,
}

#[derive(Clone, Debug)]
pub enum GivenValue {
    Text(String),
    Secret(String),
    Default,
}

/// `CREATE TABLE … FROM source TABLE 'name'`.
#[derive(Clone, Debug)]
pub struct FollowTable {
    pub name: Name,
    pub if_not_exists: bool,
    /// `None` is `(*)`.
    pub elements: Option<Vec<Refusable<TableElement>>>,
    pub source: String,
    pub upstream: String,
}

/// IMPORT FOREIGN SCHEMA.
#[derive(Clone, Debug)]
pub struct Import {
    pub upstream_schema: String,
    /// `None` means all but those of `except`.
    pub limit_to: Option<Vec<String>>,
    pub except: Vec<String>,
    pub source: String,
    pub local_schema: String,
    pub has_views: bool,
}

impl SourceStatement {
    pub fn command(&self) -> &'static str {
        match self {
            Self::Create { .. } => "CREATE SOURCE",
            Self::Alter { .. } => "ALTER SOURCE",
            Self::Drop { .. } => "DROP SOURCE",
            Self::WaitFor(_) => "WAIT",
            Self::CreateTable(_) => "CREATE TABLE",
            Self::ResyncTable(_) => "ALTER TABLE",
            Self::Import(_) => "IMPORT FOREIGN SCHEMA",
        }
    }
}

impl SecretStatement {
    pub fn command(&self) -> &'static str {
        match self {
            Self::Create { .. } => "CREATE SECRET",
            Self::Alter { .. } => "ALTER SECRET",
            Self::Drop { .. } => "DROP SECRET",
        }
    }
}

impl From<SourceStatement> for Statement {
    fn from(statement: SourceStatement) -> Self {
        Self::Source(Box::new(statement))
    }
}

impl StatementParser<'_> {
    pub fn connector_statement(&mut self) -> Result<Option<Statement>> {
        Ok(Some(if self.eat("create source") {
            self.without_quoting(|this| {
                let (if_not_exists, name) = (this.eat("if not exists"), this.source_name()?);
                this.expect("with")?;
                Ok(SourceStatement::Create { name, if_not_exists, options: this.source_options()? }
                    .into())
            })?
        } else if self.eat("alter source") {
            self.without_quoting(|this| {
                Ok(SourceStatement::Alter {
                    name: this.source_name()?,
                    change: this.source_change()?,
                }
                .into())
            })?
        } else if self.eat("drop source") {
            let (if_exists, names) = (self.eat("if exists"), self.list(Self::source_name)?);
            let cascade = self.choose(&[("cascade", true), ("restrict", false)]) == Some(true);
            SourceStatement::Drop { names, if_exists, cascade }.into()
        } else if self.eat("wait for source") {
            SourceStatement::WaitFor(self.source_name()?).into()
        } else if self.eat("import foreign schema") {
            SourceStatement::Import(self.import()?).into()
        } else if self.eat("create secret") {
            self.without_quoting(|this| {
                let (if_not_exists, name) = (this.eat("if not exists"), this.source_name()?);
                Ok(Statement::Secret(SecretStatement::Create {
                    name,
                    if_not_exists,
                    value: this.secret_value()?,
                }))
            })?
        } else if self.eat("alter secret") {
            self.without_quoting(|this| {
                Ok(Statement::Secret(SecretStatement::Alter {
                    name: this.source_name()?,
                    value: this.secret_value()?,
                }))
            })?
        } else if self.eat("drop secret") {
            let (if_exists, names) = (self.eat("if exists"), self.list(Self::source_name)?);
            Statement::Secret(SecretStatement::Drop { names, if_exists })
        } else {
            return Ok(None);
        }))
    }

    /// Reads what follows FROM in CREATE TABLE.
    pub fn follow_table(
        &mut self,
        (name, if_not_exists): (Name, bool),
        elements: Option<Vec<Refusable<TableElement>>>,
    ) -> Result<Statement> {
        let source = self.source_name()?;
        self.expect("table")?;
        let table = FollowTable { name, if_not_exists, elements, source, upstream: self.string()? };
        Ok(SourceStatement::CreateTable(table).into())
    }

    /// Reads the name of a source or a secret, which are in no schema.
    pub fn source_name(&mut self) -> Result<String> {
        match &self.name()?[..] {
            [name] => Ok(name.clone()),
            _ => Err(Error::unsupported("a schema in the name of a source or a secret")),
        }
    }

    /// Reads the rest of a statement that may hold a password, which its errors must not quote.
    fn without_quoting(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<Statement>,
    ) -> Result<Statement> {
        let statement = read(self);
        let whole = |statement| {
            if self.is_at_statement_end() { Ok(statement) } else { Err(self.unexpected()) }
        };
        statement.and_then(whole).map_err(|error| match error.state {
            SqlState::SyntaxError => Error::new(error.state, "syntax error").with_hint(
                "The statement is not quoted, because it may hold a password. Options are written \
                 as WITH (name = 'value', …), and a secret as CREATE SECRET name AS 'value'.",
            ),
            _ => error,
        })
    }

    fn source_change(&mut self) -> Result<SourceChange> {
        use SourceChange::{Pause, Resume, Resync, Set};
        if self.eat_any(&["set", "connector with"]) {
            return match self.peek() {
                Token::LParen => self.source_options().map(Set),
                _ => Ok(Set(vec![self.source_option()?])),
            };
        }
        self.expect_choice(&[("pause", Pause), ("resume", Resume), ("resync", Resync)])
    }

    fn source_options(&mut self) -> Result<Vec<SourceOption>> {
        self.expect_token(&Token::LParen)?;
        let mut options = Vec::new();
        while self.peek() != &Token::RParen {
            options.push(self.source_option()?);
            if !self.eat_token(&Token::Comma) {
                break;
            }
        }
        self.expect_token(&Token::RParen).map(|()| options)
    }

    fn source_option(&mut self) -> Result<SourceOption> {
        let mut name = self.word()?;
        while self.eat_token(&Token::Period) {
            name = format!("{name}.{}", self.word()?);
        }
        self.expect_assignment()?;
        let value = if self.eat("secret") {
            GivenValue::Secret(self.source_name()?)
        } else if self.eat("default") {
            GivenValue::Default
        } else {
            GivenValue::Text(self.value()?)
        };
        Ok(SourceOption { name: name.to_ascii_lowercase(), value })
    }

    fn secret_value(&mut self) -> Result<String> {
        let options = if self.eat("with") { self.source_options()? } else { Vec::new() };
        for SourceOption { name, value } in options {
            match value {
                _ if name != "backend" => bail!(InvalidParameterValue, "unknown option \"{name}\""),
                GivenValue::Text(backend) if backend.eq_ignore_ascii_case("meta") => {}
                _ => return Err(Error::unsupported("a backend other than 'meta'")),
            }
        }
        self.expect("as")?;
        self.string()
    }

    fn import(&mut self) -> Result<Import> {
        let upstream_schema = self.identifier()?;
        let names = |this: &mut Self| match this.peek() {
            Token::LParen => this.optional_list(Self::identifier),
            _ => Err(this.unexpected()),
        };
        let limit_to = self.eat("limit to").then(|| names(self)).transpose()?;
        let except =
            if limit_to.is_none() && self.eat("except") { names(self)? } else { Vec::new() };
        self.expect("from server")?;
        let source = self.source_name()?;
        self.expect("into")?;
        let (local_schema, mut has_views) = (self.identifier()?, false);
        for NamedOption { name, value } in
            if self.eat("options") { self.options()? } else { Vec::new() }
        {
            has_views = match value.as_deref().and_then(parse_bool) {
                _ if name != "views" => bail!(InvalidParameterValue, "unknown option \"{name}\""),
                Some(is_on) => is_on,
                None => bail!(InvalidParameterValue, "option \"views\" must be 'true' or 'false'"),
            };
        }
        Ok(Import { upstream_schema, limit_to, except, source, local_schema, has_views })
    }
}
