//! What an operator can see while it runs.

use std::cell::{Cell, RefCell};
use std::iter;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::join::KeptTables;
use super::memory::Reservation;
use super::spool::Spool;
use super::subquery::Memo;
use super::{Rows, Source};
use crate::error::{Error, Result};
use crate::expr::{self, Env, Expr, SessionEnv};
use crate::plan::{Lookup, Query, Scan, Volatiles};
use crate::types::{Datum, Row, TimeZone};

/// The rows between two checks for an interrupt are as many as take about this long, up to a bound.
const CHECK_INTERVAL: Duration = Duration::from_millis(2);
const FIRST_STRIDE: u32 = 4;
const MAX_STRIDE: u32 = 1024;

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
    ticks_left: Cell<u32>,
    /// The length of the current stride, and when it began.
    stride: Cell<(u32, Option<Instant>)>,
    /// The large values that expressions have made since the last tick.
    pub made_bytes: Cell<usize>,
    values: RefCell<Option<Reservation>>,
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
            ticks_left: Cell::new(FIRST_STRIDE),
            stride: Cell::new((FIRST_STRIDE, None)),
            made_bytes: Cell::new(0),
            values: RefCell::default(),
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
    #[inline]
    pub fn tick(&self) -> Result<()> {
        self.statement.made_bytes.set(0);
        let left = self.statement.ticks_left.get() - 1;
        self.statement.ticks_left.set(left);
        if left == 0 { self.end_stride() } else { Ok(()) }
    }

    #[cold]
    fn end_stride(&self) -> Result<()> {
        let ((ticks, began), now) = (self.statement.stride.get(), Instant::now());
        let ticks = match began {
            Some(began) if now - began > CHECK_INTERVAL => ticks.div_ceil(4),
            _ => MAX_STRIDE.min(2 * ticks),
        };
        self.statement.stride.set((ticks, Some(now)));
        self.statement.ticks_left.set(ticks);
        self.check_interrupt()
    }

    /// For a row that is about to be sent or stored, which copies what its values share.
    pub fn check_row(&self, row: &[Datum]) -> Result<()> {
        let bytes = row.iter().map(Datum::printed_bytes).fold(0, usize::saturating_add);
        expr::check_size(bytes, self)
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
        // The subquery's ticks do not end the row that waits for it.
        let made_bytes = self.statement.made_bytes.get();
        let answer = super::subquery::evaluate(self, id, args);
        self.statement.made_bytes.set(made_bytes);
        answer
    }

    fn check_interrupt(&self) -> Result<()> {
        self.statement.env.check_interrupt()
    }

    fn make_room(&self, bytes: usize) -> Result<()> {
        let mut values = self.statement.values.borrow_mut();
        values.get_or_insert_with(|| self.reserve()).cover(self.statement.made_bytes.get() + bytes)
    }

    fn count_value(&self, bytes: usize) -> Result<()> {
        self.make_room(bytes)?;
        self.statement.made_bytes.update(|made| made + bytes);
        self.check_interrupt()
    }

    fn session(&self) -> Result<&dyn SessionEnv> {
        self.statement.env.session()
    }
}
