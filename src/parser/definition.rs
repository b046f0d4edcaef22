//! CREATE, ALTER, DROP, TRUNCATE and COMMENT.

use std::mem::discriminant;

use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::statement_parser::StatementParser;
use super::{
    AlterAction, AlterTable, CommentTarget, CreateSchema, CreateTableAs, CreateView, Name,
    ObjectKind, Refusable, RoleName, SequenceOption, Statement, Truncate, identifier, name_parts,
    parse_query, temporary_name,
};
use crate::error::{Error, Result, bail, refuse};
use crate::types::quote_identifier;

const KINDS: [(&str, ObjectKind); 6] = [
    ("table", ObjectKind::Table),
    ("view", ObjectKind::View),
    ("materialized view", ObjectKind::MaterializedView),
    ("index", ObjectKind::Index),
    ("sequence", ObjectKind::Sequence),
    ("schema", ObjectKind::Schema),
];

/// The kinds of object that PostgreSQL has and these statements do not support.
#[rustfmt::skip]
const REFUSED_KINDS: [&str; 34] = [
    "access method", "aggregate", "cast", "collation", "constraint", "conversion", "database",
    "default", "domain", "event trigger", "extension", "foreign", "function", "group", "language",
    "large object", "operator", "owned", "policy", "procedure", "publication",
    "role", "routine", "rule", "server", "statistics", "subscription", "tablespace", "text search",
    "transform", "trigger", "trusted", "type", "user",
];

impl StatementParser<'_> {
    pub fn definition_statement(&mut self) -> Result<Option<Statement>> {
        let start = self.mark();
        let own = if let Some(is_unique) =
            self.choose(&[("create index", false), ("create unique index", true)])
        {
            Some(Statement::CreateIndex(Box::new(self.create_index(is_unique)?)))
        } else if self.eat("create") {
            self.create()?
        } else if self.eat("alter system") {
            Some(self.alter_system()?)
        } else if self.eat("alter") {
            Some(self.alter()?)
        } else if self.eat("drop") {
            Some(self.drop_objects()?)
        } else if self.eat("comment on") {
            Some(self.comment()?)
        } else if self.follows("truncate") {
            None
        } else {
            return Ok(None);
        };
        if own.is_some() {
            return Ok(own);
        }
        self.rewind(start);
        let statement = self.sqlparser(Parser::parse_statement)?;
        let has_elements = self.follows("create") || self.follows("grant");
        if has_elements && matches!(statement, ast::Statement::CreateSchema { .. }) {
            return Err(Error::unsupported("CREATE SCHEMA with statements in it"));
        }
        Ok(Some(match statement {
            ast::Statement::CreateSchema {
                schema_name,
                or_replace,
                if_not_exists,
                with,
                options,
                default_collate_spec,
                clone,
            } => {
                let has_options =
                    with.is_some() || options.is_some() || default_collate_spec.is_some();
                let checked = refuse(
                    or_replace || has_options || clone.is_some(),
                    "this form of CREATE SCHEMA",
                );
                Statement::CreateSchema(Refusable(
                    checked.and_then(|()| create_schema(&schema_name, if_not_exists)),
                ))
            }
            ast::Statement::Truncate(statement) => {
                Statement::Truncate(Refusable(truncate(statement)))
            }
            _ => return Err(Error::unsupported("this statement")),
        }))
    }

    pub fn object_kind(&mut self, verb: &str) -> Result<ObjectKind> {
        match REFUSED_KINDS.iter().find(|kind| self.follows(kind)) {
            Some(kind) => Err(Error::unsupported(format!("{verb} {}", kind.to_uppercase()))),
            None => self.expect_choice(&KINDS),
        }
    }

    /// Returns `None` for a schema, which sqlparser reads.
    fn create(&mut self) -> Result<Option<Statement>> {
        let or_replace = self.eat("or replace");
        let has_scope = self.eat_any(&["global", "local"]);
        let temporary = self.eat_any(&["temporary", "temp"]);
        if has_scope && !temporary {
            return Err(self.unexpected());
        }
        self.eat("unlogged");
        let is_recursive = self.follows("recursive view") && self.eat("recursive");
        if self.follows("constraint trigger") {
            return Err(Error::unsupported("CREATE TRIGGER"));
        }
        let kind = self.object_kind("CREATE")?;
        if or_replace && !matches!(kind, ObjectKind::View | ObjectKind::MaterializedView) {
            bail!(SyntaxError, "only a view can be created with OR REPLACE");
        }
        if temporary && !matches!(kind, ObjectKind::Table | ObjectKind::View | ObjectKind::Sequence)
        {
            bail!(SyntaxError, "only a table, a plain view or a sequence can be temporary");
        }
        let if_not_exists = self.eat("if not exists");
        if or_replace && if_not_exists {
            bail!(SyntaxError, "OR REPLACE and IF NOT EXISTS cannot be used together");
        }
        match kind {
            ObjectKind::Table => self.create_table(temporary, if_not_exists).map(Some),
            ObjectKind::Index => Err(self.unexpected()),
            ObjectKind::Schema => Ok(None),
            ObjectKind::Sequence => {
                let (name, options) = (self.new_name(temporary)?, self.sequence_options()?);
                Ok(Some(Statement::CreateSequence { name, if_not_exists, options }))
            }
            ObjectKind::View | ObjectKind::MaterializedView => {
                let materialized = kind == ObjectKind::MaterializedView;
                let (name, columns) =
                    (self.new_name(temporary)?, self.optional_list(Self::identifier)?);
                if materialized {
                    self.eat("using heap");
                }
                let options = if self.eat("with") { self.options()? } else { Vec::new() };
                self.expect("as")?;
                let (mut query, mut query_text) = self.with_text(Self::query)?;
                if is_recursive {
                    query_text = recursive_query(&name, &columns, &query_text);
                    query = parse_query(&query_text)?;
                }
                if materialized {
                    self.with_data();
                } else if self.eat_any(&["with check", "with local", "with cascaded"]) {
                    return Err(Error::unsupported("WITH CHECK OPTION"));
                }
                Ok(Some(Statement::CreateView(Box::new(CreateView {
                    name,
                    materialized,
                    or_replace,
                    if_not_exists,
                    columns,
                    options,
                    query,
                    query_text,
                }))))
            }
        }
    }

    pub fn with_data(&mut self) -> bool {
        self.choose(&[("with data", true), ("with no data", false)]).unwrap_or(true)
    }

    fn new_name(&mut self, temporary: bool) -> Result<Name> {
        if temporary { temporary_name(self.name()?) } else { self.name() }
    }

    fn create_table(&mut self, temporary: bool, if_not_exists: bool) -> Result<Statement> {
        let name = self.new_name(temporary)?;
        if self.eat("partition of") {
            return self.create_partition(name, if_not_exists);
        }
        if self.eat("of") {
            return Err(Error::unsupported("a typed table"));
        }
        let start = self.mark();
        let star = [Token::LParen, Token::Mul, Token::RParen];
        if star.iter().all(|token| self.eat_token(token))
            || (self.mark() == start && self.follows("from"))
        {
            self.expect("from")?;
            return self.follow_table((name, if_not_exists), None);
        }
        self.rewind(start);
        // Columns that have types make it a plain CREATE TABLE.
        let Ok(columns) = self.optional_list(Self::identifier) else {
            self.rewind(start);
            let elements = self.table_elements()?;
            if self.eat("from") {
                return self.follow_table((name, if_not_exists), Some(elements));
            }
            return self.end_table((name, if_not_exists), elements, None);
        };
        let (options, is_dropped_at_commit) = self.storage_clauses(&name)?;
        self.expect("as")?;
        if self.follows("execute") {
            return Err(Error::unsupported("CREATE TABLE AS EXECUTE"));
        }
        let (query, with_data) = (self.query()?, self.with_data());
        let table = CreateTableAs {
            name,
            is_dropped_at_commit,
            if_not_exists,
            columns,
            options,
            query,
            with_data,
        };
        Ok(Statement::CreateTableAs(Box::new(table)))
    }

    /// Turns `SELECT ... INTO t` into CREATE TABLE AS, and passes anything else on.
    pub fn select_into(mut statement: ast::Statement) -> Result<Statement> {
        let ast::Statement::Query(query) = &mut statement else {
            return Ok(Statement::Sql(Box::new(statement)));
        };
        let mut first = &mut *query.body;
        while let ast::SetExpr::SetOperation { left, .. } = first {
            first = left;
        }
        let into = if let ast::SetExpr::Select(select) = first { select.into.take() } else { None };
        let Some(ast::SelectInto { temporary, unlogged: _, table: _, targets }) = into else {
            return Ok(Statement::Sql(Box::new(statement)));
        };
        let name = match targets.as_slice() {
            [ast::Expr::Identifier(name)] => vec![identifier(name)],
            [ast::Expr::CompoundIdentifier(parts)] => parts.iter().map(identifier).collect(),
            _ => bail!(SyntaxError, "SELECT INTO needs the name of one table"),
        };
        Ok(Statement::CreateTableAs(Box::new(CreateTableAs {
            name: if temporary { temporary_name(name)? } else { name },
            is_dropped_at_commit: false,
            if_not_exists: false,
            columns: Vec::new(),
            options: Vec::new(),
            query: (**query).clone(),
            with_data: true,
        })))
    }

    pub fn sequence_options(&mut self) -> Result<Vec<SequenceOption>> {
        let mut options = Vec::new();
        while let Some(option) = self.sequence_option()? {
            if options.iter().any(|earlier| discriminant(earlier) == discriminant(&option)) {
                bail!(SyntaxError, "conflicting or redundant options");
            }
            options.push(option);
        }
        Ok(options)
    }

    pub fn sequence_option(&mut self) -> Result<Option<SequenceOption>> {
        use SequenceOption::*;
        let fixed = [
            ("no minvalue", MinValue(None)),
            ("no maxvalue", MaxValue(None)),
            ("no cycle", Cycle(false)),
            ("cycle", Cycle(true)),
            ("owned by none", OwnedBy(None)),
        ];
        type WithNumber = fn(i64) -> SequenceOption;
        let numbered: [(&str, WithNumber); 8] = [
            ("increment by", Increment),
            ("increment", Increment),
            ("minvalue", |value| MinValue(Some(value))),
            ("maxvalue", |value| MaxValue(Some(value))),
            ("start with", Start),
            ("start", Start),
            ("restart with", |value| Restart(Some(value))),
            ("cache", Cache),
        ];
        Ok(Some(if let Some(option) = self.choose(&fixed) {
            option
        } else if let Some(option) = self.choose(&numbered) {
            option(self.integer()?)
        } else if self.eat("restart") {
            Restart(self.is_at_number().then(|| self.integer()).transpose()?)
        } else if self.eat("as") {
            As(self.data_type()?)
        } else if self.eat("owned by") {
            OwnedBy(Some(self.name()?))
        } else {
            return Ok(None);
        }))
    }

    fn alter(&mut self) -> Result<Statement> {
        let kind = self.object_kind("ALTER")?;
        let if_exists = self.eat("if exists");
        let is_only = self.eat("only");
        let name = self.name()?;
        let action = if self.eat("set schema") {
            AlterAction::SetSchema(self.identifier()?)
        } else if kind == ObjectKind::Table && self.eat("resync") {
            return Ok(super::SourceStatement::ResyncTable(name).into());
        } else if kind == ObjectKind::Table && !self.follows("set backfill_rate_limit") {
            let changes = self.list(Self::table_change)?;
            return Ok(Statement::AlterTable(AlterTable { name, if_exists, is_only, changes }));
        } else if kind == ObjectKind::Index && self.eat("attach partition") {
            AlterAction::AttachPartition(self.name()?)
        } else if self.eat("rename to") {
            AlterAction::Rename(self.identifier()?)
        } else if self.eat_any(&["rename column", "rename"]) {
            let from = self.identifier()?;
            self.expect("to")?;
            AlterAction::RenameColumn { from, to: self.identifier()? }
        } else if self.eat("owner to") {
            AlterAction::OwnerTo(self.role_name()?)
        } else if self.eat("swap with") {
            AlterAction::SwapWith(self.name()?)
        } else if matches!(
            kind,
            ObjectKind::View | ObjectKind::MaterializedView | ObjectKind::Index
        ) && let Some(change) = self.option_change()?
        {
            AlterAction::Options(change)
        } else if matches!(kind, ObjectKind::MaterializedView | ObjectKind::Index)
            && let Some(hint) = self.storage_hint()?
        {
            AlterAction::Hint(hint)
        } else if let Some(change) = self.job_change()? {
            change
        } else if kind == ObjectKind::Sequence && self.eat_any(&["set logged", "set unlogged"]) {
            AlterAction::Hint(super::StorageHint::Relation)
        } else if kind == ObjectKind::Sequence && !self.is_at_statement_end() {
            AlterAction::Sequence(self.sequence_options()?)
        } else if self.eat_any(&["alter", "attach", "cluster", "depends", "reset", "set"]) {
            return Err(Error::unsupported("this form of ALTER"));
        } else {
            return Err(self.unexpected());
        };
        Ok(Statement::Alter { kind, name, if_exists, action })
    }

    fn drop_objects(&mut self) -> Result<Statement> {
        let kind = self.object_kind("DROP")?;
        if kind == ObjectKind::Index {
            self.eat("concurrently");
        }
        let if_exists = self.eat("if exists");
        let names = self.list(Self::name)?;
        let cascade = !self.eat("restrict") && self.eat("cascade");
        Ok(Statement::Drop { kind, names, if_exists, cascade })
    }

    fn comment(&mut self) -> Result<Statement> {
        let target = if self.eat("column") {
            let mut relation = self.name()?;
            match relation.pop() {
                Some(column) if !relation.is_empty() => CommentTarget::Column { relation, column },
                _ => bail!(SyntaxError, "column name must be qualified"),
            }
        } else if self.eat("constraint") {
            let name = self.identifier()?;
            self.expect("on")?;
            match self.follows("domain is") || !self.eat("domain") {
                true => CommentTarget::Constraint { table: self.name()?, name },
                false => CommentTarget::DomainConstraint { domain: self.name()?, name },
            }
        } else {
            CommentTarget::Object(self.object_kind("COMMENT ON")?, self.name()?)
        };
        Ok(Statement::Comment { target, text: self.comment_text()? })
    }

    /// Reads `IS 'text'`. Returns `None` for NULL or an empty text, which remove a comment.
    pub fn comment_text(&mut self) -> Result<Option<String>> {
        self.expect("is")?;
        let text = (!self.eat("null")).then(|| self.string()).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }
}

fn create_schema(written: &ast::SchemaName, if_not_exists: bool) -> Result<CreateSchema> {
    let (name, owner) = match written {
        ast::SchemaName::Simple(name) => (Some(name), RoleName::CurrentUser),
        ast::SchemaName::UnnamedAuthorization(role) => (None, role.into()),
        ast::SchemaName::NamedAuthorization(name, role) => (Some(name), role.into()),
    };
    Ok(CreateSchema { name: name.map(name_parts).transpose()?, owner, if_not_exists })
}

fn truncate(statement: ast::Truncate) -> Result<Truncate> {
    let ast::Truncate {
        table_names,
        partitions,
        table: _,
        if_exists,
        identity,
        cascade,
        on_cluster,
    } = statement;
    refuse(if_exists || partitions.is_some() || on_cluster.is_some(), "this form of TRUNCATE")?;
    let name =
        |ast::TruncateTableTarget { name, only, has_asterisk: _ }| Ok((name_parts(&name)?, only));
    Ok(Truncate {
        tables: table_names.into_iter().map(name).collect::<Result<_>>()?,
        restarts_identity: identity == Some(ast::TruncateIdentityOption::Restart),
        cascade: cascade == Some(ast::CascadeOption::Cascade),
    })
}

/// Returns the query that CREATE RECURSIVE VIEW is short for.
fn recursive_query(name: &[String], columns: &[String], body: &str) -> String {
    let name = quote_identifier(name.last().map_or("", String::as_str));
    let columns: Vec<_> = columns.iter().map(|column| quote_identifier(column)).collect();
    let columns = columns.join(", ");
    format!("WITH RECURSIVE {name} ({columns}) AS ({body}) SELECT {columns} FROM {name}")
}
