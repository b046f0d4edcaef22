//! The lists of CREATE TABLE and ALTER TABLE. sqlparser reads the entries that it knows.

use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::reader::Reader;
use super::{Name, SequenceOption, is_temporary_name, keywords};
use crate::error::{Error, Result, bail};

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub name: Name,
    pub if_not_exists: bool,
    pub is_dropped_at_commit: bool,
    pub elements: Vec<TableElement>,
}

#[derive(Clone, Debug)]
pub enum TableElement {
    Column(Box<ast::ColumnDef>),
    Constraint(Box<ast::TableConstraint>),
    Like { source: Name, including: Vec<Copied> },
}

/// What LIKE can copy besides names, types and NOT NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copied {
    Comments,
    Constraints,
    Defaults,
    Generated,
    Identity,
    Indexes,
}

#[derive(Clone, Debug)]
pub struct AlterTable {
    pub name: Name,
    pub if_exists: bool,
    pub changes: Vec<TableChange>,
}

#[derive(Clone, Debug)]
pub enum TableChange {
    Sql(Box<ast::AlterTableOperation>),
    Identity {
        column: String,
        change: IdentityChange,
    },
    /// A setting of PostgreSQL's heap, of a column or of the table. It changes no result.
    Storage(Option<String>),
}

#[derive(Clone, Debug)]
pub enum IdentityChange {
    Add { is_always: bool, sequence: Option<Name>, options: Vec<SequenceOption> },
    Set { is_always: Option<bool>, options: Vec<SequenceOption> },
    Drop { if_exists: bool },
}

const GENERATED: [(&str, bool); 2] = [("always", true), ("by default", false)];

impl Reader<'_> {
    /// From the opening parenthesis on.
    pub fn table_elements(&mut self) -> Result<Vec<TableElement>> {
        self.expect_token(&Token::LParen)?;
        let is_empty = self.peek() == &Token::RParen;
        let elements = if is_empty { Vec::new() } else { self.list(Self::table_element)? };
        self.expect_token(&Token::RParen)?;
        let refused = [("inherits", "table inheritance"), ("partition by", "a partitioned table")];
        if let Some(construct) = self.choose(&refused) {
            return Err(Error::unsupported(construct));
        }
        Ok(elements)
    }

    /// Gives whether they say ON COMMIT DROP. The others describe PostgreSQL's heap.
    pub fn storage_clauses(&mut self, table: &[String]) -> Result<bool> {
        self.eat("using heap");
        if !self.eat("without oids") && self.eat("with") {
            self.options()?;
        }
        if self.follows("on commit") && !is_temporary_name(table) {
            bail!(InvalidTableDefinition, "ON COMMIT can only be used on temporary tables");
        }
        if self.eat("on commit delete rows") {
            return Err(Error::unsupported("ON COMMIT DELETE ROWS"));
        }
        let is_dropped = !self.eat("on commit preserve rows") && self.eat("on commit drop");
        self.eat("tablespace pg_default");
        match ["using", "tablespace"].iter().find(|clause| self.follows(clause)) {
            Some(clause) => Err(Error::unsupported(format!("{} here", clause.to_uppercase()))),
            None => Ok(is_dropped),
        }
    }

    fn table_element(&mut self) -> Result<TableElement> {
        if self.eat("like") {
            return Ok(TableElement::Like { source: self.name()?, including: self.copied()? });
        }
        if let Some(constraint) = self.sqlparser(Parser::parse_optional_table_constraint)? {
            if self.eat("with") {
                self.options()?;
            }
            return Ok(TableElement::Constraint(Box::new(constraint)));
        }
        if !matches!(self.peek(), Token::Word(word) if !keywords::is_reserved(word.keyword)) {
            return Err(self.unexpected());
        }
        Ok(TableElement::Column(Box::new(self.sqlparser(Parser::parse_column_def)?)))
    }

    fn copied(&mut self) -> Result<Vec<Copied>> {
        use Copied::*;
        const CHOICES: [(&str, &[Copied]); 10] = [
            ("all", &[Comments, Constraints, Defaults, Generated, Identity, Indexes]),
            ("comments", &[Comments]),
            ("constraints", &[Constraints]),
            ("defaults", &[Defaults]),
            ("identity", &[Identity]),
            ("indexes", &[Indexes]),
            ("compression", &[]),
            ("generated", &[Generated]),
            ("statistics", &[]),
            ("storage", &[]),
        ];
        let mut copied = Vec::new();
        while let Some(includes) = self.choose(&[("including", true), ("excluding", false)]) {
            let named = self.expect_choice(&CHOICES)?;
            copied.retain(|earlier| !named.contains(earlier));
            copied.extend(named.iter().filter(|_| includes));
        }
        Ok(copied)
    }

    pub fn table_change(&mut self) -> Result<TableChange> {
        let start = self.mark();
        if self.eat_any(&["alter column", "alter"]) && !self.follows("constraint") {
            let column = self.identifier()?;
            if self.eat_any(&["set statistics", "set storage", "set compression"]) {
                return self.value().map(|_| TableChange::Storage(Some(column)));
            }
            if self.storage_parameters()? {
                return Ok(TableChange::Storage(Some(column)));
            }
            if let Some(change) = self.identity_change()? {
                return Ok(TableChange::Identity { column, change });
            }
        }
        self.rewind(start);
        let settings = [
            "replica identity default",
            "replica identity full",
            "replica identity nothing",
            "set tablespace pg_default",
            "set without cluster",
        ];
        if self.eat_any(&settings) || self.storage_parameters()? {
            return Ok(TableChange::Storage(None));
        }
        if let Some(refused) =
            ["alter constraint", "cluster on", "set tablespace"].iter().find(|it| self.follows(it))
        {
            return Err(Error::unsupported(refused.to_uppercase()));
        }
        if self.eat_any(&["inherit", "no inherit"]) {
            return Err(Error::unsupported("table inheritance"));
        }
        let operation = self.sqlparser(Parser::parse_alter_table_operation)?;
        if self.follows("collate") {
            return Err(Error::unsupported("COLLATE in a change of type"));
        }
        Ok(TableChange::Sql(Box::new(operation)))
    }

    /// `SET (...)` or `RESET (...)`.
    fn storage_parameters(&mut self) -> Result<bool> {
        let start = self.mark();
        if self.eat_any(&["set", "reset"]) && self.peek() == &Token::LParen {
            return self.options().map(|_| true);
        }
        self.rewind(start);
        Ok(false)
    }

    fn identity_change(&mut self) -> Result<Option<IdentityChange>> {
        if self.eat("drop identity") {
            return Ok(Some(IdentityChange::Drop { if_exists: self.eat("if exists") }));
        }
        if self.eat("add generated") {
            let is_always = self.expect_choice(&GENERATED)?;
            self.expect("as identity")?;
            let (mut sequence, mut options) = (None, Vec::new());
            if self.eat_token(&Token::LParen) {
                sequence = self.eat("sequence name").then(|| self.name()).transpose()?;
                options = self.sequence_options()?;
                self.expect_token(&Token::RParen)?;
            }
            return Ok(Some(IdentityChange::Add { is_always, sequence, options }));
        }
        let (mut is_always, mut options) = (None, Vec::new());
        loop {
            if self.eat("set generated") {
                is_always = Some(self.expect_choice(&GENERATED)?);
            } else if (self.follows("restart") || self.eat("set"))
                && let Some(option) = self.sequence_option()?
            {
                options.push(option);
            } else {
                break;
            }
        }
        let has_changes = is_always.is_some() || !options.is_empty();
        Ok(has_changes.then_some(IdentityChange::Set { is_always, options }))
    }
}
