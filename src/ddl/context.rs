//! What a DDL statement is given by its caller, and the edits that all statements share.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::Temporaries;
use crate::access::SessionRoles;
use crate::batch::Rows;
use crate::binder::BindContext;
use crate::catalog::{
    Authority, Catalog, CatalogChange, Column, DatabaseId, ForeignKey, JobOptions, Relation,
    RelationKind, SchemaId, Table,
};
use crate::error::{Error, Result, SqlState, sql_error};
use crate::expr::Env;
use crate::parser::LockMode;
use crate::plan::fragment::JobGraph;
use crate::plan::{ColumnId, Facts, Query, RelationId, WriteTarget};
use crate::txn::{Loader, StatementReader, Workspace};
use crate::types::{DataType, quote_identifier};

/// The services that DDL needs from the frontend. Most are those of the statement's transaction.
pub trait DdlHost {
    /// Runs `body` as one statement, which leaves nothing behind if it fails. `body` is called
    /// again if it loses a race with another transaction.
    fn run_statement(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// Returns the catalog of the statement's snapshot, with the staged changes applied.
    fn catalog(&self) -> Arc<Catalog>;
    /// Returns the newest committed catalog, with the staged changes applied.
    fn latest_catalog(&self) -> Arc<Catalog>;
    fn new_id(&self) -> Result<u32>;
    /// Applies a change to the transaction's private catalog. The commit publishes it.
    fn stage(&self, change: CatalogChange);
    /// The job takes the place of any that was staged for the same relation.
    fn stage_job(&self, job: PlannedJob);
    fn planned_job(&self, relation: RelationId) -> Option<Rc<PlannedJob>>;
    /// Whether this transaction created the relation, so that no other can see it yet.
    fn creates(&self, relation: RelationId) -> bool;
    /// Whether this transaction has discarded the plan of the relation's job.
    fn unplans(&self, relation: RelationId) -> bool;
    /// Whether this transaction has changed the type of a committed column.
    fn retypes(&self, relation: RelationId, column: ColumnId) -> bool;
    /// Locks the relation until the transaction ends. The statement loses a race if the relation
    /// has been redefined since its snapshot.
    fn lock(&self, relation: &Relation, mode: LockMode, waits: bool) -> Result<()>;

    fn facts(&self) -> Box<dyn Facts + '_>;
    /// Whether this transaction reads the materialized view by evaluating its query.
    fn evaluates(&self, view: RelationId) -> bool;
    fn run_query(&self, query: Arc<Query>, env: Rc<dyn Env>) -> Result<Rows<'static>>;
    fn load(&self, target: WriteTarget) -> Result<Loader>;
    fn workspace(&self) -> &Workspace;
    /// Returns a reader of all committed rows and the transaction's own, whatever its snapshot.
    fn latest_reader(&self) -> StatementReader;
    /// Checks that the existing rows of `child` satisfy the key.
    fn validate_foreign_key(&self, child: &Relation, key: &ForeignKey, env: &dyn Env)
    -> Result<()>;
    /// Fails if deferred foreign key checks on the table are waiting for the commit.
    fn check_nothing_deferred(&self, table: RelationId, command: &str) -> Result<()>;

    /// Reads a duration by the rules of the settings, such as `5s`.
    fn parse_duration(&self, setting: &'static str, text: &str) -> Result<Duration>;
    /// Whether only a superuser may change the setting.
    fn is_privileged_setting(&self, name: &str) -> bool;
    /// Checks the assignment of ALTER ROLE SET. Returns the setting's canonical name, and the text
    /// to store, which is `None` for DEFAULT.
    fn role_setting(&self, name: &str, values: &[String]) -> Result<(String, Option<String>)>;
}

/// A job that starts at the commit, unless its relation has been dropped by then.
#[derive(Clone)]
pub struct PlannedJob {
    pub relation: RelationId,
    pub graph: JobGraph,
    pub statement: String,
    pub options: JobOptions,
    /// The current role may not read the job's inputs. Replacing a view refills others' views too.
    pub is_secret: bool,
}

/// The transaction and the session state in which one statement runs.
pub struct DdlContext<'a> {
    pub host: &'a dyn DdlHost,
    pub env: Rc<dyn Env>,
    /// A job records the text of the statement that created it.
    pub statement_text: &'a str,
    /// The types of the parameters in `env`. Only CREATE TABLE AS may have parameters.
    pub parameter_types: Option<&'a [DataType]>,
    pub roles: SessionRoles,
    pub search_path: &'a [SchemaId],
    /// The first schema of the `search_path` setting that exists.
    pub creation_schema: Option<SchemaId>,
    pub temporaries: &'a Temporaries,
    pub job_options: JobOptions,
    /// Whether the statement is its whole transaction, and commits by itself.
    pub is_alone: bool,
    /// Whether a source runs the statement, to bring its tables into line with the upstream.
    pub is_for_source: bool,
    /// Takes a NOTICE or a WARNING for the client.
    pub notify: &'a dyn Fn(Error),
}

impl DdlContext<'_> {
    pub(super) fn catalog(&self) -> Arc<Catalog> {
        self.host.catalog()
    }

    pub(super) fn database(&self) -> DatabaseId {
        self.catalog().database().id
    }

    /// Definitions read materialized views as they are stored, never by their queries.
    pub(super) fn binder<'b>(&'b self, catalog: &'b Catalog) -> BindContext<'b> {
        let (search_path, zone) = (self.search_path, self.env.time_zone());
        BindContext { catalog, search_path, zone, evaluates: &|_| false }
    }

    /// Privileges are judged by the newest catalog, so that a REVOKE also reaches old snapshots.
    pub(super) fn with_authority<T>(&self, decide: impl FnOnce(&Authority) -> T) -> T {
        decide(&self.host.latest_catalog().authority(self.roles.current))
    }

    /// Returns the relation with the changes that have been staged so far.
    pub(super) fn relation(&self, id: RelationId) -> Result<Arc<Relation>> {
        let missing = || sql_error!(UndefinedTable, "relation with OID {id} does not exist");
        self.catalog().relation(id).cloned().ok_or_else(missing)
    }

    pub(super) fn is_temporary(&self, relation: &Relation) -> bool {
        self.catalog().is_temporary(relation.schema)
    }

    /// Names a relation for a message: `table orders`, or `view reports.sales` if the search path
    /// does not lead to it.
    pub(super) fn describe(&self, relation: &Relation) -> String {
        let catalog = self.catalog();
        let mut path = self.search_path.iter();
        let found = path.find_map(|schema| catalog.relation_named(*schema, &relation.name));
        let qualifier = (catalog.schema(relation.schema))
            .filter(|_| found.is_none_or(|found| found.id != relation.id))
            .map_or_else(String::new, |schema| format!("{}.", quote_identifier(&schema.name)));
        format!("{} {qualifier}{}", relation.noun(), quote_identifier(&relation.name))
    }

    pub(super) fn stage(&self, change: impl Into<CatalogChange>) {
        self.host.stage(change.into());
    }

    pub(super) fn edit(&self, id: RelationId, change: impl FnOnce(&mut Relation)) -> Result<()> {
        let mut relation = Arc::unwrap_or_clone(self.relation(id)?);
        change(&mut relation);
        self.stage(relation);
        Ok(())
    }

    pub(super) fn edit_column(
        &self,
        relation: RelationId,
        column: ColumnId,
        change: impl FnOnce(&mut Column),
    ) -> Result<()> {
        self.edit(relation, |relation| change(&mut relation.columns[usize::from(column.0)]))
    }

    pub(super) fn edit_table(&self, id: RelationId, change: impl FnOnce(&mut Table)) -> Result<()> {
        self.edit(id, |relation| {
            if let RelationKind::Table(table) = &mut relation.kind {
                change(table);
                // Checks are tested in the order of their names, as in PostgreSQL.
                table.checks.sort_by(|a, b| a.name.cmp(&b.name));
            }
        })
    }

    pub(super) fn lock_exclusively(&self, relation: &Relation) -> Result<()> {
        self.host.lock(relation, LockMode::AccessExclusive, true)
    }

    pub(super) fn notice(&self, notice: Error) {
        (self.notify)(notice);
    }

    /// Raises the error, unless IF EXISTS or IF NOT EXISTS makes a notice of it.
    pub(super) fn skip_if(&self, is_allowed: bool, error: Error) -> Result<()> {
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
