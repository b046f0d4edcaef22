//! The context in which an operator runs: its statement, the values bound around it, its memory
//! and its checks for interrupts.

use std::cell::{Cell, OnceCell, RefCell};
use std::iter;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::column_scan::KeyFilter;
use super::cte::CteRows;
use super::join::KeptTables;
use super::memory::Reservation;
use super::subquery::Memo;
use super::{Rows, Source};
use crate::error::{Error, Result};
use crate::expr::{self, Env, Expr, SessionEnv};
use crate::plan::{Lookup, Query, Scan, Volatiles};
use crate::storage::RunFile;
use crate::types::{Datum, Row, TimeZone};

/// A *stride* is the number of ticks between two checks for an interrupt. It adapts so that the
/// checks come about this often, because reading the clock for every row would be slow.
const CHECK_INTERVAL: Duration = Duration::from_millis(2);
const FIRST_STRIDE: u32 = 4;
const MAX_STRIDE: u32 = 1024;

/// The state that all the operators of one execution share.
pub struct Statement<'q> {
    pub query: &'q Query,
    pub source: &'q dyn Source,
    pub volatiles: Volatiles,
    /// Each WITH query has a slot, which its first reader fills.
    pub ctes: Vec<RefCell<Option<CteRows<'q>>>>,
    /// Each subquery has a memo.
    pub memos: Vec<RefCell<Memo>>,
    pub kept_tables: KeptTables,
    env: &'q dyn Env,
    ticks_left: Cell<u32>,
    /// The length of the current stride, and when it began.
    stride: Cell<(u32, Option<Instant>)>,
    /// The size of the large values that expressions have made since the last tick.
    pub made_bytes: Cell<usize>,
    /// This covers the most that `made_bytes` has been.
    values: RefCell<Option<Reservation>>,
}

/// What an operator runs in: the statement's shared state, and what the enclosing operators pass
/// down, such as a subquery's arguments or a recursive query's last rows.
#[derive(Clone)]
pub struct Scope<'q> {
    pub statement: Rc<Statement<'q>>,
    innermost: Option<Rc<BindingFrame<'q>>>,
}

struct BindingFrame<'q> {
    binding: Binding<'q>,
    parent: Option<Rc<BindingFrame<'q>>>,
}

pub enum Binding<'q> {
    /// The arguments of a subquery or of a lateral join.
    Outer(Row),
    /// The rows that the previous round of a recursive query found.
    WorkTable { id: usize, rows: Rc<Vec<Row>> },
    /// A join above `scan` can use only the rows that `lookup` finds.
    Narrowed { scan: &'q Scan, lookup: Box<Lookup<Datum>> },
    /// A join above `scan` can use only the rows whose value in `column` passes the filter. The
    /// join sets the filter once it has read its other side, which may be while the scan runs.
    Filtered { scan: &'q Scan, column: usize, filter: Rc<OnceCell<KeyFilter>> },
    /// A sort above `scan` has opened it already.
    Supplied { scan: &'q Scan, rows: RefCell<Option<Rows<'q>>> },
}

impl<'q> Scope<'q> {
    pub fn new(query: &'q Query, source: &'q dyn Source, env: &'q dyn Env) -> Self {
        let statement = Statement {
            query,
            source,
            volatiles: Volatiles::new(&query.subqueries),
            ctes: query.ctes.iter().map(|_| RefCell::default()).collect(),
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

    /// Ends the statement. A half-read WITH query holds a scope, so this breaks a reference cycle.
    pub fn close(&self) {
        self.statement.ctes.iter().for_each(|cte| drop(cte.take()));
    }

    /// Returns the statement's outermost scope, which has no bindings.
    pub fn top(&self) -> Self {
        Self { statement: self.statement.clone(), innermost: None }
    }

    pub fn with(&self, binding: Binding<'q>) -> Self {
        let frame = BindingFrame { binding, parent: self.innermost.clone() };
        Self { statement: self.statement.clone(), innermost: Some(Rc::new(frame)) }
    }

    /// Returns the bindings from the innermost outwards.
    pub fn bindings(&self) -> impl Iterator<Item = &Binding<'q>> {
        iter::successors(self.innermost.as_deref(), |frame| frame.parent.as_deref())
            .map(|frame| &frame.binding)
    }

    /// Tells whether a plan opened here may be opened again in this statement.
    pub fn is_repeated(&self) -> bool {
        self.bindings()
            .any(|binding| matches!(binding, Binding::Outer(_) | Binding::WorkTable { .. }))
    }

    pub fn reserve(&self) -> Reservation {
        Reservation::new(self.statement.source.memory())
    }

    pub fn run_file(&self) -> RunFile {
        self.statement.source.run_file()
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

    /// Fails if a row is too large to send or store. Its values may share allocations in memory,
    /// but each is then written out in full.
    pub fn check_row(&self, row: &[Datum]) -> Result<()> {
        let bytes = row.iter().map(Datum::printed_bytes).fold(0, usize::saturating_add);
        expr::check_size(bytes, self)
    }

    /// Wraps `rows` so that each row counts as a [tick](Self::tick).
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

    /// Evaluates a condition, and takes a missing one to be true.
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
        // The subquery's ticks reset `made_bytes`, but the outer row still holds its values.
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
