//! A subquery that no rewrite turned into a join runs when its value is needed, and its answers are
//! memoized by its arguments.
//!
//! As in PostgreSQL, a subquery without arguments runs at most once, even if it is volatile.

use std::rc::Rc;

use hashbrown::HashMap;

use super::Rows;
use super::keys::{self, Key, KeyMap};
use super::memory::Reservation;
use super::scope::{Binding, Scope};
use crate::error::{Result, bail};
use crate::expr::Expr;
use crate::plan::{Plan, Subquery, SubqueryKind, conjuncts, correlated_equality};
use crate::types::{Array, DataType, Datum, Row, size};

/// When this many answers are known, or their large values take this much, all are forgotten.
const MAX_REMEMBERED: usize = 1 << 16;
const MAX_REMEMBERED_BYTES: usize = 4 << 20;

/// The answers that one subquery has given, or its rows if it is an uncorrelated `ANY`.
#[derive(Default)]
pub struct Memo {
    answers: HashMap<Row, Datum>,
    heap_bytes: usize,
    memory: Option<Reservation>,
    candidates: Option<Rc<Candidates>>,
}

impl Memo {
    fn remember(&mut self, scope: &Scope, args: &[Datum], answer: &Datum) -> Result<()> {
        if self.answers.len() == MAX_REMEMBERED || self.heap_bytes > MAX_REMEMBERED_BYTES {
            self.answers.clear();
            self.heap_bytes = 0;
        }
        self.answers.insert(args.to_vec(), answer.clone());
        self.heap_bytes += args.iter().chain([answer]).map(Datum::heap_bytes).sum::<usize>();
        self.memory.get_or_insert_with(|| scope.reserve()).cover(self.heap_bytes)
    }
}

pub fn evaluate(scope: &Scope, id: usize, args: &[Datum]) -> Result<Datum> {
    let statement = &scope.statement;
    let (Subquery { kind, plan }, memo) = (&statement.query.subqueries[id], &statement.memos[id]);
    if let Some(answer) = memo.borrow().answers.get(args) {
        return Ok(answer.clone());
    }
    let inner = scope.top().with(Binding::Outer(args.to_vec()));
    let answer = match kind {
        SubqueryKind::Exists => Datum::Bool(inner.open(plan)?.next().transpose()?.is_some()),
        SubqueryKind::Scalar => scalar(inner.open(plan)?)?,
        SubqueryKind::Array => array(&inner, plan)?,
        SubqueryKind::Any { operands, test } if *operands == args.len() => {
            let known = memo.borrow().candidates.clone();
            let candidates = match known {
                Some(candidates) => candidates,
                None => Rc::new(Candidates::read(&inner, plan, test)?),
            };
            memo.borrow_mut().candidates = Some(candidates.clone());
            return candidates.any(&inner, test);
        }
        SubqueryKind::Any { test, .. } => {
            any(inner.open(plan)?.map(|row| test.eval(&row?, &inner)))?
        }
    };
    if args.is_empty() || !statement.volatiles.in_subquery(id) {
        memo.borrow_mut().remember(scope, args, &answer)?;
    }
    Ok(answer)
}

fn scalar(mut rows: Rows) -> Result<Datum> {
    let Some(row) = rows.next().transpose()? else { return Ok(Datum::Null) };
    if rows.next().transpose()?.is_some() {
        bail!(
            CardinalityViolation,
            "more than one row returned by a subquery used as an expression"
        );
    }
    Ok(first_value(row))
}

fn array<'q>(scope: &Scope<'q>, plan: &'q Plan) -> Result<Datum> {
    let (mut items, mut memory) = (Vec::new(), scope.reserve());
    for row in scope.open(plan)? {
        let row = row?;
        memory.hold(&row)?;
        items.push(first_value(row));
    }
    size::check_bytes(size::row_bytes(&items))?;
    match plan.types()[..] {
        [DataType::Array(_)] => Array::accumulate(&items).map(Datum::from),
        _ => Ok(Datum::array(items)),
    }
}

fn first_value(row: Row) -> Datum {
    row.into_iter().next().unwrap_or_default()
}

/// Combines the outcomes by SQL's three-valued OR.
fn any(outcomes: impl Iterator<Item = Result<Datum>>) -> Result<Datum> {
    let mut answer = Datum::Bool(false);
    for outcome in outcomes {
        match outcome?.as_bool() {
            Some(true) => return Ok(Datum::Bool(true)),
            Some(false) => {}
            None => answer = Datum::Null,
        }
    }
    Ok(answer)
}

/// The rows of an uncorrelated `ANY` subquery, hashed if the test is made of equalities.
struct Candidates {
    rows: Vec<Row>,
    hashed: Option<Hashed>,
    _memory: Reservation,
}

struct Hashed {
    /// For each equality, the expression that reads the outer query's values.
    operands: Vec<Expr>,
    /// The keys of the rows that have no NULL in a compared column.
    keys: KeyMap<()>,
    /// The positions of the rows that have such a NULL.
    with_nulls: Vec<usize>,
}

impl Candidates {
    fn read<'q>(scope: &Scope<'q>, plan: &'q Plan, test: &Expr) -> Result<Self> {
        let (mut rows, mut memory) = (Vec::new(), scope.reserve());
        for row in scope.open(plan)? {
            let row = row?;
            memory.hold(&row)?;
            rows.push(row);
        }
        let sides: Option<Vec<_>> = conjuncts(test).iter().map(correlated_equality).collect();
        let hashed = sides.map(|sides| Hashed::new(scope, &rows, &sides)).transpose()?;
        Ok(Self { rows, hashed, _memory: memory })
    }

    fn any(&self, scope: &Scope, test: &Expr) -> Result<Datum> {
        let outcome = |row: &Row| scope.tick().and_then(|()| test.eval(row, scope));
        let Some(hashed) = self.hashed.as_ref().filter(|_| !self.rows.is_empty()) else {
            return any(self.rows.iter().map(outcome));
        };
        let mut key = Vec::new();
        let has_null = keys::of_exprs(&hashed.operands, &[], scope, &mut key)?;
        if !has_null && hashed.keys.contains_key(&key[..]) {
            return Ok(Datum::Bool(true));
        }
        // No row is equal. The answer is NULL if some comparison is NULL, and otherwise false.
        let first_unknown = |rows: &mut dyn Iterator<Item = &Row>| {
            let unknown = rows.map(outcome).find(|it| !matches!(it, Ok(Datum::Bool(false))));
            unknown.unwrap_or(Ok(Datum::Bool(false)))
        };
        if has_null {
            first_unknown(&mut self.rows.iter())
        } else {
            first_unknown(&mut hashed.with_nulls.iter().map(|position| &self.rows[*position]))
        }
    }
}

impl Hashed {
    fn new(scope: &Scope, rows: &[Row], sides: &[(&Expr, &Expr)]) -> Result<Self> {
        let operands = sides.iter().map(|(_, operand)| (*operand).clone()).collect();
        let mut hashed = Self { operands, keys: KeyMap::default(), with_nulls: Vec::new() };
        let mut key = Vec::new();
        for (position, row) in rows.iter().enumerate() {
            scope.tick()?;
            if keys::of_exprs(sides.iter().map(|(inner, _)| *inner), row, scope, &mut key)? {
                hashed.with_nulls.push(position);
            } else {
                hashed.keys.insert(Key::from_slice(&key), ());
            }
        }
        Ok(hashed)
    }
}
