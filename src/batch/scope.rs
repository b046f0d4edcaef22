//! What an operator can see while it runs.

use std::cell::{Cell, RefCell};
use std::iter;
use std::rc::Rc;

use super::join::KeptTables;
use super::memory::Reservation;
use super::spool::Spool;
use super::subquery::Memo;
use super::{Rows, Source};
use crate::error::{Error, Result};
use crate::expr::{Env, Expr, SessionEnv};
use crate::plan::{Lookup, Query, Scan, Volatiles};
use crate::types::{Datum, Row, TimeZone};

const ROWS_BETWEEN_INTERRUPT_CHECKS: u32 = 1024;

/// What all the operators of one execution share.
pub struct Statement<'q> {
    pub query: &'q Query,
    pub source: &'q dyn Source,
    pub volatiles: Volatiles,
    /// By CTE, from its first reader on.
    pub spools: Vec<RefCell<Option<Spool<'q>>>>,
    /// By subquery.
    pub memos: Vec<RefCell<Memo>>,
    pub kept_tables: KeptTables,
    env: &'q dyn Env,
    ticks: Cell<u32>,
}

/// The statement, and what the operators above this one have bound for it.
#[derive(Clone)]
pub struct Scope<'q> {
    pub statement: Rc<Statement<'q>>,
    innermost: Option<Rc<Frame<'q>>>,
}

struct Frame<'q> {
    binding: Binding<'q>,
    parent: Option<Rc<Frame<'q>>>,
}

pub enum Binding<'q> {
    /// The arguments of a subquery or of a lateral join.
    Outer(Row),
    /// The last round of a recursive query.
    WorkTable { id: usize, rows: Rc<Vec<Row>> },
    /// The only rows of a scan that a join above it can use.
    Narrowed { scan: &'q Scan, lookup: Lookup<Datum> },
}

impl<'q> Scope<'q> {
    pub fn new(query: &'q Query, source: &'q dyn Source, env: &'q dyn Env) -> Self {
        let statement = Statement {
            query,
            source,
            volatiles: Volatiles::new(&query.subqueries),
            spools: query.ctes.iter().map(|_| RefCell::default()).collect(),
            memos: query.subqueries.iter().map(|_| RefCell::default()).collect(),
            kept_tables: KeptTables::default(),
            env,
            ticks: Cell::new(0),
        };
        Self { statement: Rc::new(statement), innermost: None }
    }

    /// Ends the statement. A half-read CTE holds a scope, which would otherwise keep both alive.
    pub fn close(&self) {
        self.statement.spools.iter().for_each(|spool| drop(spool.take()));
    }

    /// The scope without any binding.
    pub fn top(&self) -> Self {
        Self { statement: self.statement.clone(), innermost: None }
    }

    pub fn with(&self, binding: Binding<'q>) -> Self {
        let frame = Frame { binding, parent: self.innermost.clone() };
        Self { statement: self.statement.clone(), innermost: Some(Rc::new(frame)) }
    }

    /// Innermost first.
    pub fn bindings(&self) -> impl Iterator<Item = &Binding<'q>> {
        iter::successors(self.innermost.as_deref(), |frame| frame.parent.as_deref())
            .map(|frame| &frame.binding)
    }

    /// Whether a plan opened here may be opened again in this statement.
    pub fn is_repeated(&self) -> bool {
        self.bindings().any(|binding| !matches!(binding, Binding::Narrowed { .. }))
    }

    pub fn reserve(&self) -> Reservation {
        Reservation::new(self.statement.source.memory())
    }

    /// Counts a unit of work. Every loop that makes rows, rather than passing them on, calls it.
    pub fn tick(&self) -> Result<()> {
        let ticks = self.statement.ticks.get().wrapping_add(1);
        self.statement.ticks.set(ticks);
        if ticks.is_multiple_of(ROWS_BETWEEN_INTERRUPT_CHECKS) {
            self.check_interrupt()?;
        }
        Ok(())
    }

    /// The same rows, with a tick for each.
    pub fn ticking(&self, rows: impl Iterator<Item = Result<Row>> + 'q) -> Rows<'q> {
        let scope = self.clone();
        Box::new(rows.map(move |row| scope.tick().and(row)))
    }

    pub fn eval_all(&self, exprs: &[Expr], row: &[Datum]) -> Result<Row> {
        let mut values = Row::with_capacity(exprs.len());
        for expr in exprs {
            values.push(expr.eval(row, self)?);
        }
        Ok(values)
    }

    /// A missing condition holds.
    pub fn holds(&self, condition: Option<&Expr>, row: &[Datum]) -> Result<bool> {
        condition.map_or(Ok(true), |condition| condition.holds(row, self))
    }
}

impl Env for Scope<'_> {
    fn time_zone(&self) -> &TimeZone {
        self.statement.env.time_zone()
    }

    fn parameter(&self, index: usize) -> Result<Datum> {
        self.statement.env.parameter(index)
    }

    fn outer(&self, index: usize) -> Result<Datum> {
        let values = self.bindings().find_map(|binding| match binding {
            Binding::Outer(values) => Some(values),
            _ => None,
        });
        let value = values.and_then(|values| values.get(index));
        value.cloned().ok_or_else(|| Error::internal(format!("outer value {index} is not bound")))
    }

    fn subquery(&self, id: usize, args: &[Datum]) -> Result<Datum> {
        super::subquery::evaluate(self, id, args)
    }

    fn check_interrupt(&self) -> Result<()> {
        self.statement.env.check_interrupt()
    }

    fn session(&self) -> Result<&dyn SessionEnv> {
        self.statement.env.session()
    }
}
