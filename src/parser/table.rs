//! What follows the name in CREATE TABLE. sqlparser reads the columns and the constraints.

use sqlparser::ast::TableConstraint;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{
    ColumnDefinition, ConstraintDefinition, Name, NamedOption, PartitionBy, PartitionOf, Refusable,
    is_temporary_name, keywords,
};
use crate::error::{Error, Result, bail};

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub name: Name,
    pub if_not_exists: bool,
    pub is_dropped_at_commit: bool,
    pub elements: Vec<Refusable<TableElement>>,
    pub options: Vec<NamedOption>,
    pub partition_by: Option<PartitionBy>,
    pub partition_of: Option<PartitionOf>,
}

#[derive(Clone, Debug)]
pub enum TableElement {
    Column(Box<ColumnDefinition>),
    Constraint(ConstraintDefinition),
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

impl StatementParser<'_> {
    /// Reads the list of columns and constraints, with its parentheses.
    pub fn table_elements(&mut self) -> Result<Vec<Refusable<TableElement>>> {
        self.expect_token(&Token::LParen)?;
        let is_empty = self.peek() == &Token::RParen;
        let elements = if is_empty { Vec::new() } else { self.list(Self::table_element)? };
        self.expect_token(&Token::RParen)?;
        if self.eat("inherits") {
            return Err(Error::unsupported("table inheritance"));
        }
        Ok(elements)
    }

    /// Reads the clauses after the columns, and returns the options and whether there is ON COMMIT
    /// DROP. APPEND ONLY is another spelling of an option. The other accepted clauses describe
    /// PostgreSQL's heap, and change nothing here.
    pub fn storage_clauses(&mut self, table: &[String]) -> Result<(Vec<NamedOption>, bool)> {
        let is_append_only = self.eat("append only");
        self.eat("using heap");
        let has_options = !self.eat("without oids") && self.eat("with");
        let mut options = if has_options { self.options()? } else { Vec::new() };
        if is_append_only || self.eat("append only") {
            options.push(NamedOption { name: "append_only".into(), value: None });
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
            None => Ok((options, is_dropped)),
        }
    }

    fn table_element(&mut self) -> Result<Refusable<TableElement>> {
        if self.eat("like") {
            let like = TableElement::Like { source: self.name()?, including: self.copied()? };
            return Ok(Refusable(Ok(like)));
        }
        if let Some(constraint) = self.sqlparser(Parser::parse_optional_table_constraint)? {
            if self.eat("with") {
                self.options()?;
            }
            // A new table has no rows, so its constraints are valid all the same.
            if matches!(constraint, TableConstraint::Check(_) | TableConstraint::ForeignKey(_)) {
                self.eat("not valid");
            }
            return Ok(Refusable(
                ConstraintDefinition::of_table(constraint).map(TableElement::Constraint),
            ));
        }
        if !matches!(self.peek(), Token::Word(word) if !keywords::is_reserved(word.keyword)) {
            return Err(self.unexpected());
        }
        let column = self.sqlparser(Parser::parse_column_def)?;
        Ok(Refusable(Ok(TableElement::Column(Box::new(column.into())))))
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
}
