//! Prepared statements, and the plans that they keep.
//!
//! A statement keeps its syntax tree, so it can always be planned again: after DDL, after a change
//! of the role, the search path or the time zone, or when its tables have grown.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::execution::Identity;
use crate::access::Needs;
use crate::batch::Rows;
use crate::binder::{BindContext, Bound, Command};
use crate::client::Columns;
use crate::error::{Error, Result, bail};
use crate::frontend::context::{StatementEnv, TransactionContext};
use crate::frontend::settings::Values;
use crate::frontend::subscription;
use crate::frontend::transaction::{PlanStamp, PointRead};
use crate::parser::{CursorSource, Parsed, Statement};
use crate::plan::{self, Query};
use crate::types::DataType;

pub const RESULT_TYPE_CHANGED: &str = "cached plan must not change result type";

pub struct Prepared {
    /// This is `None` for a text without a statement.
    pub parsed: Option<Parsed>,
    /// The text that positions refer to.
    pub sql: Rc<str>,
    /// This is `None` in a script, where `$1` means nothing.
    pub parameter_types: Option<Vec<DataType>>,
    /// The result that the client was promised, if this is a query.
    pub columns: Option<Columns>,
    plan: RefCell<Option<Rc<Planned>>>,
    identity: OnceCell<Identity>,
}

/// A query or a write, ready to run.
pub struct Planned {
    pub query: Arc<Query>,
    pub command: Command,
    pub columns: Option<Columns>,
    /// The query neither writes nor locks rows.
    pub only_reads: bool,
    point_read: Option<PointRead>,
    needs: Needs,
    stamp: PlanStamp,
    settings: Rc<Values>,
}

impl Planned {
    pub fn new(context: &TransactionContext, bound: Bound) -> Result<Self> {
        let needs = Needs(bound.needs, bound.calls);
        context.access().check_needs(&needs)?;
        let (facts, settings) = (context.transaction.facts(), context.shared.values());
        let query = plan::optimize(bound.query, &facts, &settings.effects.zone)?;
        let (mut stamp, columns) = (facts.stamp(&query), bound.columns.map(Columns::from));
        let only_reads = !query.writes();
        let point_read = PointRead::of(&query, &context.transaction.borrow_catalog());
        stamp.suits_any_size = point_read.is_some();
        Ok(Self {
            query: Arc::new(query),
            command: bound.command,
            columns,
            only_reads,
            point_read,
            needs,
            stamp,
            settings,
        })
    }

    /// Starts the query, as `Transaction::run` does.
    pub fn run(&self, env: &Rc<StatementEnv>) -> Result<Rows<'static>> {
        let transaction = &env.context.transaction;
        match self.point_read.as_ref().and_then(|read| read.run(transaction, &**env)) {
            Some(rows) => Ok(rows),
            None => transaction.run(self.query.clone(), env.clone()),
        }
    }

    fn is_current(&self, context: &TransactionContext) -> bool {
        let settings = context.shared.values();
        let (then, now) = (&self.settings.effects, &settings.effects);
        let means_the_same = Rc::ptr_eq(&self.settings, &settings)
            || (then.search_path == now.search_path
                && then.roles == now.roles
                && then.zone == now.zone);
        means_the_same && context.transaction.facts().is_current(&self.stamp)
    }
}

impl Prepared {
    /// Wraps a statement of a script, which runs once and is planned only then.
    pub fn direct(parsed: Parsed, sql: Rc<str>) -> Self {
        let (plan, identity) = Default::default();
        Self { parsed: Some(parsed), sql, parameter_types: None, columns: None, plan, identity }
    }

    /// Finds the types of the parameters that are declared `Unknown`, or not at all.
    pub fn new(
        context: &TransactionContext,
        parsed: Option<Parsed>,
        sql: Rc<str>,
        mut types: Vec<DataType>,
    ) -> Result<Self> {
        let (mut columns, mut plan) = (None, None);
        if let Some(Parsed { statement, .. }) = &parsed
            && holds_query(statement)
        {
            let bound = context.look_up(|binder| bind_query_in(binder, statement, Some(&types)))?;
            types.clone_from(&bound.parameter_types);
            if matches!(statement, Statement::Sql(_)) {
                columns = bound.columns.as_deref().map(Columns::from);
                // An error from constant folding belongs to the run, which plans the query again.
                plan = Planned::new(context, bound).ok().map(Rc::new);
            }
        }
        if let Some(Parsed { statement: Statement::Subscribe(subscribe), .. }) = &parsed {
            columns =
                Some(context.look_up(|binder| subscription::result_columns(binder, subscribe))?);
        }
        if let Some(index) = types.iter().position(|ty| *ty == DataType::Unknown) {
            bail!(
                IndeterminateDatatype,
                "could not determine data type of parameter ${}",
                index + 1
            );
        }
        let (plan, identity) = (RefCell::new(plan), OnceCell::new());
        Ok(Self { parsed, sql, parameter_types: Some(types), columns, plan, identity })
    }

    /// Returns the statement if its plan only reads. DDL may then change its result's columns,
    /// because the client has been promised none.
    pub fn into_plain_read(self) -> Option<Self> {
        let only_reads = self.plan.borrow().as_ref().is_some_and(|plan| plan.only_reads);
        only_reads.then_some(Self { columns: None, ..self })
    }

    pub fn has_current_plan(&self, context: &TransactionContext) -> bool {
        let is_current =
            || Ok(self.plan.borrow().as_ref().is_some_and(|it| it.is_current(context)));
        context.transaction.statement(is_current).unwrap_or(false)
    }

    pub fn statement(&self) -> Option<&Statement> {
        self.parsed.as_ref().map(|parsed| &parsed.statement)
    }

    /// Returns `None` for a text without a statement.
    pub fn identity(&self) -> Option<&Identity> {
        let parsed = self.parsed.as_ref()?;
        Some(self.identity.get_or_init(|| Identity::new(parsed, &self.sql)))
    }

    /// Tells whether the statement is a SELECT, INSERT, UPDATE, DELETE or MERGE.
    pub fn is_query(&self) -> bool {
        matches!(self.statement(), Some(Statement::Sql(_)))
    }

    pub fn parameters(&self) -> &[DataType] {
        self.parameter_types.as_deref().unwrap_or_default()
    }

    /// Binds the query that the statement is or holds.
    pub fn bind(&self, binder: &BindContext) -> Result<Bound> {
        let statement =
            self.statement().ok_or_else(|| Error::unsupported("an empty query here"))?;
        bind_query_in(binder, statement, self.parameter_types.as_deref())
    }

    /// Returns a current plan, and checks its privileges. Call this within
    /// `Transaction::statement`.
    pub fn plan(&self, context: &TransactionContext) -> Result<Rc<Planned>> {
        if let Some(plan) = self.plan.borrow().as_ref().filter(|plan| plan.is_current(context)) {
            return context.access().check_needs(&plan.needs).map(|()| plan.clone());
        }
        let plan = Rc::new(Planned::new(context, context.bind(|binder| self.bind(binder))?)?);
        plan.columns.as_ref().map_or(Ok(()), |now| self.check_result(now))?;
        self.plan.replace(Some(plan.clone()));
        Ok(plan)
    }

    /// Fails if DDL has since changed the result, or has removed what the query names.
    pub fn revalidate(&self, context: &TransactionContext) -> Result<()> {
        context.look_up(|binder| {
            if self.plan.borrow().as_ref().is_some_and(|plan| plan.is_current(context)) {
                return Ok(());
            }
            self.bind(binder)?.columns.map_or(Ok(()), |now| self.check_result(&now.into()))
        })
    }

    /// Fails if the columns differ from those that the client was told of at Parse.
    pub fn check_result(&self, now: &Columns) -> Result<()> {
        if let Some(promised) = &self.columns {
            let [promised, now] =
                [promised, now].map(|columns| columns.iter().map(|c| (&c.name, c.ty, c.typmod.0)));
            if !promised.eq(now) {
                bail!(FeatureNotSupported, "{RESULT_TYPE_CHANGED}");
            }
        }
        Ok(())
    }
}

/// Tells whether the statement is a query or a write, or wraps one that may have parameters.
pub fn holds_query(statement: &Statement) -> bool {
    match statement {
        Statement::Sql(_) | Statement::CreateTableAs(_) => true,
        Statement::Declare(declare) => matches!(declare.source, CursorSource::Query(_)),
        Statement::Explain { statement, .. } => holds_query(&statement.statement),
        _ => false,
    }
}

fn bind_query_in(
    binder: &BindContext,
    statement: &Statement,
    parameters: Option<&[DataType]>,
) -> Result<Bound> {
    match statement {
        Statement::Sql(sql) => binder.bind_statement(sql, parameters),
        Statement::Declare(declare) if let CursorSource::Query(query) = &declare.source => {
            binder.bind_query(query, parameters)
        }
        Statement::CreateTableAs(create) => binder.bind_query(&create.query, parameters),
        Statement::Explain { statement, .. } => {
            bind_query_in(binder, &statement.statement, parameters)
        }
        _ => Err(Error::unsupported("planning this kind of statement")),
    }
}
