//! CREATE, ALTER, DROP and COMMENT ON for enums and domains.

use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{Name, RoleName, Statement};
use crate::error::{Error, Result, bail};

#[derive(Clone, Debug)]
pub struct TypeStatement {
    /// The statement says DOMAIN, and so applies to nothing else. TYPE applies to a domain too.
    pub says_domain: bool,
    pub action: TypeAction,
}

#[derive(Clone, Debug)]
pub enum TypeAction {
    CreateEnum { name: Name, labels: Vec<String> },
    CreateDomain(Box<CreateDomain>),
    Alter { name: Name, change: TypeChange },
    Drop { names: Vec<Name>, if_exists: bool, cascade: bool },
    Comment { name: Name, text: Option<String> },
}

#[derive(Clone, Debug)]
pub struct CreateDomain {
    pub name: Name,
    pub base: ast::DataType,
    pub collation: Option<Name>,
    pub default: Option<ast::Expr>,
    pub is_not_null: bool,
    pub checks: Vec<DomainCheckDefinition>,
}

#[derive(Clone, Debug)]
pub struct DomainCheckDefinition {
    pub name: Option<String>,
    pub condition: Box<ast::Expr>,
}

#[derive(Clone, Debug)]
pub enum TypeChange {
    Rename(String),
    SetSchema(String),
    OwnerTo(RoleName),
    /// Without a neighbour, the value goes last.
    AddValue {
        label: String,
        if_not_exists: bool,
        neighbour: Option<(Placement, String)>,
    },
    RenameValue {
        from: String,
        to: String,
    },
    Domain(DomainChange),
}

/// On which side of its neighbour a new value goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Before,
    After,
}

#[derive(Clone, Debug)]
pub enum DomainChange {
    /// `None` is DROP DEFAULT.
    SetDefault(Option<Box<ast::Expr>>),
    SetNotNull(bool),
    AddCheck {
        check: DomainCheckDefinition,
        is_valid: bool,
    },
    DropCheck {
        name: String,
        if_exists: bool,
    },
    RenameCheck {
        from: String,
        to: String,
    },
    ValidateCheck(String),
}

impl TypeStatement {
    pub fn command(&self) -> String {
        let verb = match self.action {
            TypeAction::CreateEnum { .. } | TypeAction::CreateDomain(_) => "CREATE",
            TypeAction::Alter { .. } => "ALTER",
            TypeAction::Drop { .. } => "DROP",
            TypeAction::Comment { .. } => return "COMMENT".into(),
        };
        format!("{verb} {}", if self.says_domain { "DOMAIN" } else { "TYPE" })
    }

    /// The name of the type that the statement creates.
    pub fn new_name(&self) -> Option<&Name> {
        match &self.action {
            TypeAction::CreateEnum { name, .. } => Some(name),
            TypeAction::CreateDomain(domain) => Some(&domain.name),
            _ => None,
        }
    }
}

impl StatementParser<'_> {
    pub fn type_statement(&mut self) -> Result<Option<Statement>> {
        type Read = fn(&mut StatementParser, bool) -> Result<TypeAction>;
        let verbs: [(&str, Read); 4] = [
            (
                "create",
                |it, is_domain| if is_domain { it.create_domain() } else { it.create_type() },
            ),
            ("alter", |it, is_domain| it.alter_type(is_domain)),
            ("drop", |it, _| it.drop_types()),
            ("comment on", |it, _| it.comment_on_type()),
        ];
        let start = self.mark();
        let read = self.choose(&verbs);
        let Some((read, says_domain)) = read.zip(self.choose(&[("type", false), ("domain", true)]))
        else {
            self.rewind(start);
            return Ok(None);
        };
        let action = read(self, says_domain)?;
        Ok(Some(Statement::Type(Box::new(TypeStatement { says_domain, action }))))
    }

    fn create_type(&mut self) -> Result<TypeAction> {
        let name = self.name()?;
        if !self.eat("as enum") {
            let forms = [("as range", "a range type"), ("as (", "a composite type")];
            let form = forms.iter().find(|(start, _)| self.follows(start));
            return Err(match (form, self.peek()) {
                (Some((_, form)), _) => Error::unsupported(form),
                (None, Token::LParen | Token::SemiColon | Token::EOF) => {
                    Error::unsupported("a base type or a shell type")
                }
                (None, _) => self.unexpected(),
            });
        }
        self.expect_token(&Token::LParen)?;
        let labels = if self.is_at_item_end() { Vec::new() } else { self.list(Self::string)? };
        self.expect_token(&Token::RParen)?;
        Ok(TypeAction::CreateEnum { name, labels })
    }

    fn create_domain(&mut self) -> Result<TypeAction> {
        let name = self.name()?;
        self.eat("as");
        let base = self.data_type()?;
        let (mut collation, mut default, mut not_null, mut checks) = (None, None, None, Vec::new());
        while !self.is_at_statement_end() {
            let name = self.eat("constraint").then(|| self.identifier()).transpose()?;
            if self.eat("collate") {
                collation = Some(self.name()?);
            } else if let Some(is_set) = self.choose(&[("not null", true), ("null", false)]) {
                if not_null.replace(is_set) == Some(!is_set) {
                    bail!(SyntaxError, "conflicting NULL/NOT NULL constraints");
                }
            } else if !self.follows("default") {
                checks.push(self.domain_check(name)?);
            } else if default.replace(self.domain_default()?).is_some() {
                bail!(SyntaxError, "multiple default expressions");
            }
        }
        let is_not_null = not_null == Some(true);
        let domain = CreateDomain { name, base, collation, default, is_not_null, checks };
        Ok(TypeAction::CreateDomain(Box::new(domain)))
    }

    /// Reads a default as that of a column, which ends before a NOT NULL.
    fn domain_default(&mut self) -> Result<ast::Expr> {
        match self.sqlparser(Parser::parse_optional_column_option)? {
            Some(ast::ColumnOption::Default(value)) => Ok(value),
            _ => Err(self.unexpected()),
        }
    }

    fn domain_check(&mut self, name: Option<String>) -> Result<DomainCheckDefinition> {
        let keys =
            [("unique", "unique"), ("primary key", "primary key"), ("references", "foreign key")];
        if let Some(kind) = self.choose(&keys) {
            bail!(SyntaxError, "{kind} constraints not possible for domains");
        }
        self.expect("check")?;
        self.expect_token(&Token::LParen)?;
        let condition = Box::new(self.expression()?);
        self.expect_token(&Token::RParen)?;
        Ok(DomainCheckDefinition { name, condition })
    }

    fn alter_type(&mut self, is_domain: bool) -> Result<TypeAction> {
        let name = self.name()?;
        let change = if self.eat("rename to") {
            TypeChange::Rename(self.identifier()?)
        } else if self.eat("set schema") {
            TypeChange::SetSchema(self.identifier()?)
        } else if self.eat("owner to") {
            TypeChange::OwnerTo(self.role_name()?)
        } else if is_domain {
            TypeChange::Domain(self.domain_change()?)
        } else {
            self.enum_change()?
        };
        Ok(TypeAction::Alter { name, change })
    }

    fn enum_change(&mut self) -> Result<TypeChange> {
        if self.eat("add value") {
            let (if_not_exists, label) = (self.eat("if not exists"), self.string()?);
            let side = self.choose(&[("before", Placement::Before), ("after", Placement::After)]);
            let neighbour = side.map(|side| self.string().map(|it| (side, it))).transpose()?;
            Ok(TypeChange::AddValue { label, if_not_exists, neighbour })
        } else if self.eat("rename value") {
            let from = self.string()?;
            self.expect("to")?;
            Ok(TypeChange::RenameValue { from, to: self.string()? })
        } else if self.eat_any(&[
            "add attribute",
            "alter attribute",
            "drop attribute",
            "rename attribute",
            "set",
        ]) {
            Err(Error::unsupported("this form of ALTER TYPE"))
        } else {
            Err(self.unexpected())
        }
    }

    fn domain_change(&mut self) -> Result<DomainChange> {
        use DomainChange::*;
        let fixed = [
            ("drop default", SetDefault(None)),
            ("set not null", SetNotNull(true)),
            ("drop not null", SetNotNull(false)),
        ];
        Ok(if let Some(change) = self.choose(&fixed) {
            change
        } else if self.eat("set default") {
            SetDefault(Some(Box::new(self.expression()?)))
        } else if self.eat("add") {
            let name = self.eat("constraint").then(|| self.identifier()).transpose()?;
            AddCheck { check: self.domain_check(name)?, is_valid: !self.eat("not valid") }
        } else if self.eat("drop constraint") {
            let (if_exists, name) = (self.eat("if exists"), self.identifier()?);
            // Nothing can depend on a domain's constraint.
            self.eat_any(&["restrict", "cascade"]);
            DropCheck { name, if_exists }
        } else if self.eat("rename constraint") {
            let from = self.identifier()?;
            self.expect("to")?;
            RenameCheck { from, to: self.identifier()? }
        } else {
            self.expect("validate constraint")?;
            ValidateCheck(self.identifier()?)
        })
    }

    fn drop_types(&mut self) -> Result<TypeAction> {
        let (if_exists, names) = (self.eat("if exists"), self.list(Self::name)?);
        let cascade = !self.eat("restrict") && self.eat("cascade");
        Ok(TypeAction::Drop { names, if_exists, cascade })
    }

    fn comment_on_type(&mut self) -> Result<TypeAction> {
        Ok(TypeAction::Comment { name: self.name()?, text: self.comment_text()? })
    }
}
