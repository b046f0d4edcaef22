//! CREATE, ALTER, DROP and COMMENT ON EXTENSION.

use super::Statement;
use super::statement_parser::StatementParser;
use crate::error::{Error, Result, bail};

#[derive(Clone, Debug)]
pub enum ExtensionStatement {
    Create {
        name: String,
        if_not_exists: bool,
        schema: Option<String>,
        version: Option<String>,
    },
    SetSchema {
        name: String,
        schema: String,
    },
    /// Without a version, it updates to the default one.
    Update {
        name: String,
        version: Option<String>,
    },
    Drop {
        names: Vec<String>,
        if_exists: bool,
        cascade: bool,
    },
    Comment {
        name: String,
        text: Option<String>,
    },
}

impl ExtensionStatement {
    pub fn command(&self) -> &'static str {
        match self {
            Self::Create { .. } => "CREATE EXTENSION",
            Self::SetSchema { .. } | Self::Update { .. } => "ALTER EXTENSION",
            Self::Drop { .. } => "DROP EXTENSION",
            Self::Comment { .. } => "COMMENT",
        }
    }
}

impl StatementParser<'_> {
    pub fn extension_statement(&mut self) -> Result<Option<Statement>> {
        let statement = if self.eat("create extension") {
            self.create_extension()?
        } else if self.eat("alter extension") {
            self.alter_extension()?
        } else if self.eat("drop extension") {
            let (if_exists, names) = (self.eat("if exists"), self.list(Self::identifier)?);
            let cascade = !self.eat("restrict") && self.eat("cascade");
            ExtensionStatement::Drop { names, if_exists, cascade }
        } else if self.eat("comment on extension") {
            ExtensionStatement::Comment { name: self.identifier()?, text: self.comment_text()? }
        } else {
            return Ok(None);
        };
        Ok(Some(Statement::Extension(statement)))
    }

    fn create_extension(&mut self) -> Result<ExtensionStatement> {
        let (if_not_exists, name) = (self.eat("if not exists"), self.identifier()?);
        self.eat("with");
        // No extension here requires another, so CASCADE has nothing to create.
        let (mut schema, mut version, mut cascade) = (None, None, false);
        while !self.is_at_statement_end() {
            let is_repeated = if self.eat("schema") {
                schema.replace(self.identifier()?).is_some()
            } else if self.eat("version") {
                version.replace(self.value()?).is_some()
            } else {
                self.expect("cascade")?;
                std::mem::replace(&mut cascade, true)
            };
            if is_repeated {
                bail!(SyntaxError, "conflicting or redundant options");
            }
        }
        Ok(ExtensionStatement::Create { name, if_not_exists, schema, version })
    }

    fn alter_extension(&mut self) -> Result<ExtensionStatement> {
        let name = self.identifier()?;
        if self.eat("set schema") {
            return Ok(ExtensionStatement::SetSchema { name, schema: self.identifier()? });
        }
        if self.eat_any(&["add", "drop"]) {
            return Err(Error::unsupported("changing the members of an extension"));
        }
        self.expect("update")?;
        let version = self.eat("to").then(|| self.value()).transpose()?;
        Ok(ExtensionStatement::Update { name, version })
    }
}
