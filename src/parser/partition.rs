//! PARTITION BY, PARTITION OF, and the bounds of partitions.

use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::index::indexed_value;
use super::statement_parser::StatementParser;
use super::{
    ConstraintDefinition, CreateTable, IndexedValue, Name, Refusable, Statement, TableChange,
    TableElement,
};
use crate::error::{Error, Result, bail};

#[derive(Clone, Debug)]
pub struct PartitionBy {
    /// It is any word, until the statement runs.
    pub strategy: String,
    pub keys: Vec<IndexedValue>,
}

#[derive(Clone, Debug)]
pub struct PartitionOf {
    pub parent: Name,
    pub bound: BoundDefinition,
}

#[derive(Clone, Debug)]
pub enum BoundDefinition {
    Default,
    List(Vec<ast::Expr>),
    /// MINVALUE and MAXVALUE are read as names.
    Range {
        from: Vec<ast::Expr>,
        to: Vec<ast::Expr>,
    },
    Hash {
        modulus: i32,
        remainder: i32,
    },
}

impl StatementParser<'_> {
    pub fn partition_by(&mut self) -> Result<Option<PartitionBy>> {
        if !self.eat("partition by") {
            return Ok(None);
        }
        let strategy = self.identifier()?;
        Ok(Some(PartitionBy { strategy, keys: self.required_list(Self::partition_key)? }))
    }

    /// Reads what follows PARTITION OF. Its columns have options, but no types.
    pub fn create_partition(&mut self, name: Name, if_not_exists: bool) -> Result<Statement> {
        let (parent, elements) = (self.name()?, self.optional_list(Self::partition_element)?);
        let partition_of = Some(PartitionOf { parent, bound: self.partition_bound()? });
        self.end_table((name, if_not_exists), elements, partition_of)
    }

    /// Reads the clauses with which a table and a partition both end.
    pub fn end_table(
        &mut self,
        (name, if_not_exists): (Name, bool),
        elements: Vec<Refusable<TableElement>>,
        partition_of: Option<PartitionOf>,
    ) -> Result<Statement> {
        let partition_by = self.partition_by()?;
        let (options, is_dropped_at_commit) = self.storage_clauses(&name)?;
        Ok(Statement::CreateTable(CreateTable {
            name,
            if_not_exists,
            is_dropped_at_commit,
            elements,
            options,
            partition_by,
            partition_of,
        }))
    }

    /// Reads ATTACH PARTITION or DETACH PARTITION. It consumes nothing if it returns `None`.
    pub fn partition_change(&mut self) -> Result<Option<TableChange>> {
        if self.eat("attach partition") {
            let (table, bound) = (self.name()?, self.partition_bound()?);
            return Ok(Some(TableChange::AttachPartition { table, bound }));
        }
        if !self.eat("detach partition") {
            return Ok(None);
        }
        let table = self.name()?;
        if self.eat("finalize") {
            let table = table.join(".");
            bail!(ObjectNotInPrerequisiteState, "cannot complete detaching partition \"{table}\"");
        }
        Ok(Some(TableChange::DetachPartition { table, is_concurrent: self.eat("concurrently") }))
    }

    fn partition_key(&mut self) -> Result<IndexedValue> {
        let key = indexed_value(self.expression()?)?;
        let has_order = ["asc", "desc", "nulls"].iter().any(|word| self.follows(word));
        if matches!(self.peek(), Token::Word(_)) && !has_order {
            return Err(Error::unsupported("an operator class in a partition key"));
        }
        Ok(key)
    }

    fn partition_element(&mut self) -> Result<Refusable<TableElement>> {
        if let Some(constraint) = self.sqlparser(Parser::parse_optional_table_constraint)? {
            let constraint = ConstraintDefinition::of_table(constraint);
            return Ok(Refusable(constraint.map(TableElement::Constraint)));
        }
        let quoted = |name: String| ast::Ident::with_quote('"', name);
        let (name, mut options) = (quoted(self.identifier()?), Vec::new());
        self.eat("with options");
        while !self.is_at_item_end() {
            let name = self.eat("constraint").then(|| self.identifier()).transpose()?.map(quoted);
            let option = self.sqlparser(Parser::parse_optional_column_option)?;
            options.push(ast::ColumnOptionDef {
                name,
                option: option.ok_or_else(|| self.unexpected())?,
            });
        }
        let column = ast::ColumnDef { name, data_type: ast::DataType::Unspecified, options };
        Ok(Refusable(Ok(TableElement::Column(Box::new(column.into())))))
    }

    fn partition_bound(&mut self) -> Result<BoundDefinition> {
        if self.eat("default") {
            return Ok(BoundDefinition::Default);
        }
        self.expect("for values")?;
        if self.eat("in") {
            return self.required_list(Self::expression).map(BoundDefinition::List);
        }
        if self.eat("from") {
            let from = self.required_list(Self::expression)?;
            self.expect("to")?;
            return Ok(BoundDefinition::Range { from, to: self.required_list(Self::expression)? });
        }
        self.expect("with")?;
        let (mut modulus, mut remainder) = (None, None);
        for (name, value) in self.required_list(|it| Ok((it.word()?, it.integer()?)))? {
            let slot = match name.as_str() {
                "modulus" => &mut modulus,
                "remainder" => &mut remainder,
                _ => {
                    bail!(SyntaxError, "unrecognized hash partition bound specification \"{name}\"")
                }
            };
            let Ok(value @ 0..) = i32::try_from(value) else {
                bail!(SyntaxError, "syntax error at or near \"{value}\"");
            };
            if slot.replace(value).is_some() {
                bail!(DuplicateObject, "{name} for hash partition provided more than once");
            }
        }
        match (modulus, remainder) {
            (Some(modulus), Some(remainder)) => Ok(BoundDefinition::Hash { modulus, remainder }),
            (None, _) => bail!(SyntaxError, "modulus for hash partition must be specified"),
            (_, None) => bail!(SyntaxError, "remainder for hash partition must be specified"),
        }
    }

    fn required_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.peek() == &Token::LParen {
            self.optional_list(item)
        } else {
            Err(self.unexpected())
        }
    }
}
