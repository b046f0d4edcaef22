//! Prepared statements, and the plans that they keep.
//!
//! A statement keeps its syntax tree, so it can always be planned again: after DDL, after a change
//! of the role, the search path or the time zone, or when its tables have grown.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Context, Session, Status, block};
use crate::binder::{BindContext, Bound, Command};
use crate::error::{Error, Result, bail, sql_error};
use crate::frontend::access::Needs;
use crate::frontend::client::{Columns, Formats, RowShape};
use crate::frontend::settings::Values;
use crate::frontend::transaction::PlanStamp;
use crate::frontend::{statements, subscription};
use crate::parser::{Parsed, Statement};
use crate::plan::{self, Query};
use crate::types::{DataType, Datum, Reg, Timestamp};

pub const RESULT_TYPE_CHANGED: &str = "cached plan must not change result type";

pub struct Prepared {
    /// None for a text without a statement.
    pub parsed: Option<Parsed>,
    /// The text that positions refer to.
    pub sql: Rc<str>,
    /// None in a script, where `$1` means nothing.
    pub parameter_types: Option<Vec<DataType>>,
    /// The result that the client was promised, if this is a query.
    columns: Option<Columns>,
    plan: RefCell<Option<Rc<Planned>>>,
}

/// A query or a write, ready to run.
pub struct Planned {
    pub query: Arc<Query>,
    pub command: Command,
    pub columns: Option<Columns>,
    /// It neither writes nor locks rows.
    pub only_reads: bool,
    needs: Needs,
    stamp: PlanStamp,
    settings: Rc<Values>,
}

impl Planned {
    pub fn new(context: &Context, bound: Bound) -> Result<Self> {
        let needs = Needs(bound.needs);
        context.check_needs(&needs)?;
        let (transaction, settings) = (&context.transaction, context.shared.values());
        let query = plan::optimize(bound.query, &transaction.facts(), &settings.effects.zone)?;
        let (stamp, columns) = (transaction.stamp(&query), bound.columns.map(Columns::from));
        let only_reads = !query.writes();
        Ok(Self {
            query: Arc::new(query),
            command: bound.command,
            columns,
            only_reads,
            needs,
            stamp,
            settings,
        })
    }

    fn is_current(&self, context: &Context) -> bool {
        let settings = context.shared.values();
        let (then, now) = (&self.settings.effects, &settings.effects);
        let means_the_same = Rc::ptr_eq(&self.settings, &settings)
            || (then.search_path == now.search_path
                && then.identity == now.identity
                && then.zone.name() == now.zone.name());
        means_the_same && context.transaction.is_current(&self.stamp)
    }
}

impl Prepared {
    /// For a statement that runs once, at once.
    pub fn direct(parsed: Parsed, sql: Rc<str>) -> Self {
        let plan = RefCell::default();
        Self { parsed: Some(parsed), sql, parameter_types: None, columns: None, plan }
    }

    /// Finds the types of the parameters that are declared `Unknown`, or not at all.
    pub fn new(
        context: &Context,
        parsed: Option<Parsed>,
        sql: Rc<str>,
        mut types: Vec<DataType>,
    ) -> Result<Self> {
        let (mut columns, mut plan) = (None, None);
        if let Some(Parsed { statement, .. }) = &parsed
            && statements::holds_query(statement)
        {
            let bound =
                context.look_up(|binder| statements::bind(binder, statement, Some(&types)))?;
            types.clone_from(&bound.parameter_types);
            if matches!(statement, Statement::Sql(_)) {
                columns = bound.columns.as_deref().map(Columns::from);
                // What folding its constants raises belongs to the run, which plans it again.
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
        Ok(Self { parsed, sql, parameter_types: Some(types), columns, plan: RefCell::new(plan) })
    }

    /// If it has a plan that only reads: the same, with no promise about its result's columns.
    pub fn into_plain_read(self) -> Option<Self> {
        let only_reads = self.plan.borrow().as_ref().is_some_and(|plan| plan.only_reads);
        only_reads.then_some(Self { columns: None, ..self })
    }

    pub fn has_current_plan(&self, context: &Context) -> bool {
        let is_current =
            || Ok(self.plan.borrow().as_ref().is_some_and(|it| it.is_current(context)));
        context.transaction.statement(is_current).unwrap_or(false)
    }

    pub fn statement(&self) -> Option<&Statement> {
        self.parsed.as_ref().map(|parsed| &parsed.statement)
    }

    /// Whether it is a SELECT, an INSERT, an UPDATE or a DELETE.
    pub fn is_query(&self) -> bool {
        matches!(self.statement(), Some(Statement::Sql(sql)) if statements::is_query(sql))
    }

    pub fn parameters(&self) -> &[DataType] {
        self.parameter_types.as_deref().unwrap_or_default()
    }

    /// Binds the query that the statement is or holds.
    pub fn bind(&self, binder: &BindContext) -> Result<Bound> {
        let statement =
            self.statement().ok_or_else(|| Error::unsupported("an empty query here"))?;
        statements::bind(binder, statement, self.parameter_types.as_deref())
    }

    /// Call it within `Transaction::statement`.
    pub fn plan(&self, context: &Context) -> Result<Rc<Planned>> {
        if let Some(plan) = self.plan.borrow().as_ref().filter(|plan| plan.is_current(context)) {
            return context.check_needs(&plan.needs).map(|()| plan.clone());
        }
        let plan = Rc::new(Planned::new(context, context.bind(|binder| self.bind(binder))?)?);
        plan.columns.as_ref().map_or(Ok(()), |now| self.check_result(now))?;
        self.plan.replace(Some(plan.clone()));
        Ok(plan)
    }

    /// Fails if DDL has since changed the result, or has removed what the query names.
    fn revalidate(&self, context: &Context) -> Result<()> {
        context.look_up(|binder| {
            if self.plan.borrow().as_ref().is_some_and(|plan| plan.is_current(context)) {
                return Ok(());
            }
            self.bind(binder)?.columns.map_or(Ok(()), |now| self.check_result(&now.into()))
        })
    }

    /// The client may have been told the columns long ago.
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

impl Session {
    /// The Parse message. An OID of zero leaves a parameter's type to be inferred.
    pub fn prepare(&mut self, name: &str, sql: &str, parameter_oids: &[u32]) -> Result<()> {
        self.sql = sql.into();
        if name.is_empty() {
            self.close_statement(name);
        }
        let (mut statements, _memory) = self.parse(sql)?;
        if statements.len() > 1 {
            bail!(SyntaxError, "cannot insert multiple commands into a prepared statement");
        }
        let parsed = statements.pop();
        let context = self.begin_statement(parsed.as_ref().map(|parsed| &parsed.statement))?;
        let types = parameter_oids.iter().map(|&oid| match oid {
            0 => Ok(DataType::Unknown),
            _ => DataType::from_oid(oid)
                .ok_or_else(|| Error::unsupported(format_args!("the type with OID {oid}"))),
        });
        let types = types.collect::<Result<_>>()?;
        self.add_statement(name, Prepared::new(&context, parsed, self.sql.clone(), types)?, false)
    }

    /// The first half of a statement's description.
    pub fn describe_parameters(&self, name: &str) -> Result<Vec<DataType>> {
        let prepared = self.statement(name)?;
        if self.status() == Status::Failed && self.result_columns(&prepared).is_some() {
            return Err(block::aborted());
        }
        Ok(prepared.parameters().to_vec())
    }

    pub fn describe_result(&mut self, name: &str) -> Result<Option<RowShape>> {
        let prepared = self.statement(name)?;
        let Some(columns) = self.result_columns(&prepared) else { return Ok(None) };
        if prepared.is_query() {
            self.sql = prepared.sql.clone();
            prepared.revalidate(&*self.begin_statement(prepared.statement())?)?;
        }
        Ok(Some(RowShape { columns, formats: Formats::default() }))
    }

    pub fn close_statement(&mut self, name: &str) {
        self.statements.remove(name);
    }

    pub(in crate::frontend) fn close_named_statements(&mut self) {
        self.statements.retain(|name, _| name.is_empty());
    }

    pub(in crate::frontend) fn add_statement(
        &mut self,
        name: &str,
        new: Prepared,
        is_from_sql: bool,
    ) -> Result<()> {
        if self.statements.contains_key(name) {
            bail!(DuplicatePreparedStatement, "prepared statement \"{name}\" already exists");
        }
        let listed = (!name.is_empty()).then(|| {
            let types = new
                .parameters()
                .iter()
                .map(|ty| Reg { oid: ty.oid(), name: ty.to_string().into() });
            let types = Datum::array(types.map(|ty| Datum::Reg(Arc::new(ty))).collect());
            let now = Datum::Timestamptz(Timestamp::now());
            let row = vec![name.into(), Datum::text(&*new.sql), now, types, is_from_sql.into()];
            self.shared.statements.add(row, self.weigh(&new), &self.allowance)
        });
        let listed = listed.transpose()?;
        self.statements.insert(name.to_owned(), (Rc::new(new), listed));
        Ok(())
    }

    pub(in crate::frontend) fn statement(&self, name: &str) -> Result<Rc<Prepared>> {
        self.statements.get(name).map(|(prepared, _)| prepared.clone()).ok_or_else(|| match name {
            "" => sql_error!(InvalidSqlStatementName, "unnamed prepared statement does not exist"),
            _ => {
                sql_error!(InvalidSqlStatementName, "prepared statement \"{name}\" does not exist")
            }
        })
    }

    /// None if the statement gives no rows, or names something that does not exist.
    pub(super) fn result_columns(&self, prepared: &Prepared) -> Option<Columns> {
        match prepared.statement()? {
            Statement::Sql(_) | Statement::Subscribe(_) => prepared.columns.clone(),
            Statement::Execute { name, .. } => self.statements.get(name)?.0.columns.clone(),
            Statement::Fetch { cursor, discard: false, .. } => {
                Some(self.portals.get(cursor)?.shape.as_ref()?.columns.clone())
            }
            statement => statements::fixed_columns(statement),
        }
    }
}
