//! Statements that define things.
//!
//! Each one locks what it changes and edits the transaction's private catalog, where the next step
//! sees it. Nothing reaches the meta coprocessor before the commit, so all DDL is transactional. The
//! one exception is a lone CREATE of a view or an index, which becomes a job that others can watch.

mod alter;
mod alter_table;
mod column;
mod constraint;
mod drop;
mod foreign_key;
mod generated;
mod grant;
mod identity;
mod index;
mod key;
mod like;
mod names;
mod owner;
mod replan;
mod role;
mod rows;
mod schema;
mod sequence;
mod table;
mod temporary;
mod view;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::transaction::Transaction;
use crate::access::SessionRoles;
use crate::binder::BindContext;
use crate::catalog::{Catalog, JobOptions, Relation, SchemaId};
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::expr::Env;
use crate::parser::{LockMode, Name, Parsed, Statement};
use crate::plan::RelationId;
use crate::types::DataType;
pub use temporary::{Temporaries, creates_temporary};

/// What DDL needs of its session.
pub struct DdlContext<'a> {
    pub transaction: &'a Transaction,
    pub env: Rc<dyn Env>,
    /// Those of the values in `env`. Only CREATE TABLE AS may use them.
    pub parameter_types: Option<&'a [DataType]>,
    pub identity: SessionRoles,
    pub search_path: &'a [SchemaId],
    /// The first schema of the `search_path` setting that exists.
    pub creation_schema: Option<SchemaId>,
    pub temporaries: &'a Temporaries,
    pub job_options: JobOptions,
    /// The statement is its whole transaction, and commits by itself.
    pub is_alone: bool,
    /// Sends a NOTICE, or a WARNING if the state is one.
    pub notify: &'a dyn Fn(Error),
}

impl DdlContext<'_> {
    /// Gives the command tag.
    pub fn execute(&self, parsed: &Parsed) -> Result<String> {
        let ddl = Ddl::new(self, &parsed.text);
        if let Statement::Lock { tables, mode, nowait } = &parsed.statement {
            return ddl.lock_tables(tables, *mode, !nowait).map(|()| "LOCK TABLE".into());
        }
        let command = command_name(&parsed.statement)?;
        self.transaction.check_writable(&command)?;
        loop {
            let outcome = self.transaction.statement(|| ddl.run(&parsed.statement));
            let committed = match &outcome {
                Ok(_) if self.is_alone && ddl.is_job.get() => self.transaction.commit_as_job(),
                Ok(_) if self.is_alone => self.transaction.commit(),
                _ => Ok(()),
            };
            if committed.as_ref().is_err_and(|error| self.was_overtaken(error)) {
                self.env.check_interrupt()?;
                self.transaction.restart();
                continue;
            }
            ddl.notices.take().into_iter().for_each(self.notify);
            let rows = committed.and(outcome)?;
            return Ok(rows.map_or(command, |rows| format!("SELECT {rows}")));
        }
    }

    /// EXPLAIN CREATE MATERIALIZED VIEW.
    pub fn explain(&self, statement: &Statement) -> Result<Vec<String>> {
        match statement {
            Statement::CreateView(view) if view.materialized => {
                self.transaction.statement(|| Ddl::new(self, "").explain_view(view))
            }
            _ => Err(Error::unsupported("EXPLAIN of this statement")),
        }
    }

    /// Whether a commit failed only because other DDL came first. Running again then gives the
    /// ordinary outcome, with IF EXISTS and CASCADE honoured.
    fn was_overtaken(&self, error: &Error) -> bool {
        use SqlState::*;
        match error.state {
            SerializationFailure => true,
            DuplicateTable
            | DuplicateSchema
            | DuplicateObject
            | UndefinedObject
            | DependentObjectsStillExist
            | UndefinedTable
            | UndefinedColumn
            | InvalidSchemaName => self.transaction.catalog_has_moved(),
            _ => false,
        }
    }
}

/// One statement at work.
struct Ddl<'a> {
    session: &'a DdlContext<'a>,
    transaction: &'a Transaction,
    env: &'a dyn Env,
    text: &'a str,
    /// Held back until it is certain that the statement will not run again.
    notices: RefCell<Vec<Error>>,
    /// All that it has staged is a job that needs no lock.
    is_job: Cell<bool>,
}

impl<'a> Ddl<'a> {
    fn new(session: &'a DdlContext<'a>, text: &'a str) -> Self {
        let (transaction, env) = (session.transaction, &*session.env);
        Self {
            session,
            transaction,
            env,
            text,
            notices: RefCell::default(),
            is_job: Cell::new(false),
        }
    }

    /// Gives a count of rows, for a statement that selects some.
    fn run(&self, statement: &Statement) -> Result<Option<u64>> {
        self.notices.take();
        self.is_job.set(false);
        match statement {
            Statement::CreateTableAs(table) => return self.create_table_as(table),
            Statement::CreateTable(table) => self.create_table(table),
            Statement::AlterTable(alter) => self.alter_table(alter),
            Statement::CreateView(view) => self.create_view(view),
            Statement::CreateSequence { name, if_not_exists, options } => {
                self.create_sequence(name, *if_not_exists, options)
            }
            Statement::Drop { kind, names, if_exists, cascade } => {
                self.drop_objects(*kind, names, *if_exists, *cascade)
            }
            Statement::Alter { kind, name, if_exists, action } => {
                self.alter(*kind, name, *if_exists, action)
            }
            Statement::Access(statement) => self.change_access(statement),
            Statement::Comment { target, text } => self.comment(target, text.clone()),
            Statement::CreateIndex(index) => self.create_index(index.get()?),
            Statement::CreateSchema(schema) => self.create_schema(schema.get()?),
            Statement::Truncate(truncate) => self.truncate(truncate.get()?),
            _ => Err(not_ddl()),
        }?;
        Ok(None)
    }

    fn lock_tables(&self, tables: &[Name], mode: LockMode, waits: bool) -> Result<()> {
        if self.session.is_alone {
            bail!(NoActiveSqlTransaction, "LOCK TABLE can only be used in transaction blocks");
        }
        self.transaction.statement_without_snapshot(|| {
            tables.iter().try_for_each(|name| {
                let relation = self.binder(&self.catalog()).relation(name)?;
                if !matches!(relation.noun(), "table" | "view") {
                    bail!(WrongObjectType, "cannot lock relation \"{}\"", relation.name);
                }
                self.check_may_lock(&relation, mode)?;
                self.transaction.lock(&relation, mode, waits)
            })
        })
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.transaction.catalog()
    }

    /// Definitions read materialized views as they are stored, never by their queries.
    fn binder<'b>(&'b self, catalog: &'b Catalog) -> BindContext<'b> {
        let (search_path, zone) = (self.session.search_path, self.env.time_zone());
        BindContext { catalog, search_path, zone, evaluates: &|_| false }
    }

    /// The relation as staged so far.
    fn relation(&self, id: RelationId) -> Result<Arc<Relation>> {
        let missing = || sql_error!(UndefinedTable, "relation with OID {id} does not exist");
        self.catalog().relation(id).cloned().ok_or_else(missing)
    }

    fn edit(&self, id: RelationId, change: impl FnOnce(&mut Relation)) -> Result<()> {
        let mut relation = Arc::unwrap_or_clone(self.relation(id)?);
        change(&mut relation);
        self.transaction.stage(relation);
        Ok(())
    }

    fn lock_alone(&self, relation: &Relation) -> Result<()> {
        self.transaction.lock(relation, LockMode::AccessExclusive, true)
    }

    fn notice(&self, notice: Error) {
        self.notices.borrow_mut().push(notice);
    }

    /// Raises the error, unless IF EXISTS or IF NOT EXISTS makes a notice of it.
    fn skip_if(&self, is_allowed: bool, error: Error) -> Result<()> {
        use SqlState::*;
        if !is_allowed {
            return Err(error);
        }
        let is_duplicate =
            matches!(error.state, DuplicateTable | DuplicateSchema | DuplicateColumn);
        let state = if is_duplicate { error.state } else { SuccessfulCompletion };
        self.notice(Error::new(state, format!("{error}, skipping")));
        Ok(())
    }
}

fn command_name(statement: &Statement) -> Result<String> {
    let with_kind = |verb, kind| format!("{verb} {}", names::noun(kind).to_uppercase());
    let name = match statement {
        Statement::Drop { kind, .. } => return Ok(with_kind("DROP", *kind)),
        Statement::Alter { kind, .. } => return Ok(with_kind("ALTER", *kind)),
        Statement::CreateTable(_) => "CREATE TABLE",
        Statement::AlterTable(_) => "ALTER TABLE",
        Statement::CreateTableAs(_) => "CREATE TABLE AS",
        Statement::CreateView(view) if view.materialized => "CREATE MATERIALIZED VIEW",
        Statement::CreateView(_) => "CREATE VIEW",
        Statement::CreateSequence { .. } => "CREATE SEQUENCE",
        Statement::Access(statement) => statement.command(),
        Statement::Comment { .. } => "COMMENT",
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
