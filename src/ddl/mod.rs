//! The statements that define things: CREATE, ALTER, DROP, TRUNCATE, COMMENT, GRANT and the like.
//!
//! Each statement is a function over a [`DdlContext`], and [`execute`] picks the function. It locks
//! what it changes and edits the transaction's private catalog, where later steps and statements
//! see the edit. Nothing reaches the meta coprocessor before the commit, so all DDL is
//! transactional.
//!
//! This module neither commits nor retries. The frontend does both in `statements/define.rs`, where
//! it also implements [`DdlHost`], through which a statement reaches its transaction.

mod alter;
mod alter_table;
mod append_only;
mod authorize;
mod column;
mod constraint;
mod context;
mod database;
mod drop;
mod extension;
mod followed_table;
mod foreign_key;
mod functions;
mod generated;
mod grant;
mod identity;
mod index;
mod index_form;
mod job;
mod key;
mod like;
mod lock;
mod names;
mod options;
mod owner;
mod partition;
mod replace;
mod replan;
mod retention;
mod retype;
mod role;
mod rows;
mod schema;
mod sequence;
mod source;
mod table;
mod temporary;
mod types;
mod upstream_type;
mod view;
mod view_options;

use crate::error::{Error, Result};
use crate::parser::{self, Statement};
pub use context::{DdlContext, DdlHost, PlannedJob};
pub use database::{create_database, drop_current_database};
pub use drop::drop_with_dependents;
pub use followed_table::{alter_followed_table, create_followed_table};
pub use lock::lock_tables;
pub use names::is_name_free;
pub use replan::replan_job;
pub use source::retire_source;
pub use temporary::{Temporaries, creates_temporary, drop_temporary_schemas};
pub use upstream_type::{TypeHome, import_type};

/// What the caller must know to finish a statement that has succeeded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DdlOutcome {
    Done,
    /// The statement staged only one job and its relation, and the job needs no lock. If the
    /// statement is alone in its transaction, the job can start under its name at once, for others
    /// to watch.
    Job,
    /// CREATE TABLE AS inserted this many rows.
    Selected(u64),
}

/// Stages the statement's changes. The caller runs this within [`DdlHost::run_statement`] or its
/// equivalent, which undoes them on failure.
pub fn execute(ddl: &DdlContext, statement: &Statement) -> Result<DdlOutcome> {
    match statement {
        Statement::CreateTableAs(create) => return table::create_table_as(ddl, create),
        Statement::CreateView(create) => return view::create_view(ddl, create),
        Statement::CreateIndex(create) => return index::create_index(ddl, create),
        Statement::CreateTable(create) => table::create_table(ddl, create),
        Statement::CreateSchema(create) => schema::create_schema(ddl, create.get()?),
        Statement::CreateSequence { name, if_not_exists, options } => {
            sequence::create_sequence(ddl, name, *if_not_exists, options)
        }
        Statement::Type(statement) => types::execute(ddl, statement),
        Statement::Function(statement) => functions::execute(ddl, statement),
        Statement::AlterTable(alter) => alter_table::alter_table(ddl, alter),
        Statement::Alter { kind, name, if_exists, action } => {
            alter::alter_object(ddl, *kind, name, *if_exists, action)
        }
        Statement::Drop { kind, names, if_exists, cascade } => {
            drop::drop_objects(ddl, *kind, names, *if_exists, *cascade)
        }
        Statement::Truncate(truncate) => table::truncate(ddl, truncate.get()?),
        Statement::Comment { target, text } => alter::set_comment(ddl, target, text.clone()),
        Statement::Access(statement) => role::change_access(ddl, statement),
        Statement::Extension(statement) => extension::execute(ddl, statement),
        Statement::Secret(statement) => source::change_secret(ddl, statement),
        Statement::Database(statement) => database::alter_database(ddl, statement),
        _ => Err(not_ddl()),
    }?;
    Ok(DdlOutcome::Done)
}

/// Like [`execute`], for one statement that Freshet has composed. Its errors have no position,
/// because the client has not seen its text.
pub fn execute_sql(ddl: &DdlContext, sql: &str) -> Result<DdlOutcome> {
    let outcome = parser::parse(sql).and_then(|script| match &script[..] {
        [parsed] => execute(ddl, &parsed.statement),
        _ => Err(not_ddl()),
    });
    outcome.map_err(Error::without_position)
}

/// Returns the lines of EXPLAIN. Of all DDL, only CREATE MATERIALIZED VIEW has a plan to show.
pub fn explain(ddl: &DdlContext, statement: &Statement) -> Result<Vec<String>> {
    match statement {
        Statement::CreateView(create) if create.materialized => view::explain_view(ddl, create),
        _ => Err(Error::unsupported("EXPLAIN of this statement")),
    }
}

/// Returns the statement's name, as in its command tag.
pub fn command_name(statement: &Statement) -> Result<String> {
    let with_kind = |verb, kind| format!("{verb} {}", names::noun(kind).to_uppercase());
    let name = match statement {
        Statement::Drop { kind, .. } => return Ok(with_kind("DROP", *kind)),
        Statement::Alter { kind, .. } => return Ok(with_kind("ALTER", *kind)),
        Statement::Type(statement) => return Ok(statement.command()),
        Statement::Function(statement) => return Ok(statement.command()),
        Statement::CreateTable(_) => "CREATE TABLE",
        Statement::AlterTable(_) => "ALTER TABLE",
        Statement::CreateTableAs(_) => "CREATE TABLE AS",
        Statement::CreateView(view) if view.materialized => "CREATE MATERIALIZED VIEW",
        Statement::CreateView(_) => "CREATE VIEW",
        Statement::CreateSequence { .. } => "CREATE SEQUENCE",
        Statement::Access(statement) => statement.command(),
        Statement::Secret(statement) => statement.command(),
        Statement::Database(statement) => statement.command(),
        Statement::Comment { .. } => "COMMENT",
        Statement::Extension(statement) => statement.command(),
        Statement::CreateIndex(_) => "CREATE INDEX",
        Statement::CreateSchema(_) => "CREATE SCHEMA",
        Statement::Truncate(_) => "TRUNCATE TABLE",
        _ => return Err(not_ddl()),
    };
    Ok(name.into())
}

fn not_ddl() -> Error {
    Error::unsupported("this statement")
}
