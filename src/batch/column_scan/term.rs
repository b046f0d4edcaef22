//! One term of a scan's filter, and the ways to test it on a whole column.

use std::cmp::Ordering;
use std::ops::Range;

use super::retain;
use crate::batch::scope::Scope;
use crate::error::Result;
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::{as_column, reads_columns};
use crate::types::Datum;
use crate::types::row::{Column, NULL_WORD, WordKind};

pub struct Term<'q> {
    pub expr: &'q Expr,
    pub columns: Vec<usize>,
    /// Whether it may be tested ahead of need: neither it nor a term before it can fail or has an
    /// effect.
    is_early: bool,
    comparison: Option<Comparison>,
}

/// A comparison of a column with something else. NULL never passes it.
struct Comparison {
    column: usize,
    op: CompareOp,
    other: Operand,
}

enum Operand {
    Column(usize),
    /// With the words that equal it, for the kind of word that was met last.
    Constant(Datum, Option<(WordKind, Range<i128>)>),
}

impl<'q> Term<'q> {
    pub fn all(scope: &Scope, exprs: &'q [Expr]) -> Vec<Self> {
        let mut is_early = true;
        let term = |expr: &'q Expr| {
            let comparison = is_early.then(|| Comparison::of(scope, expr)).flatten();
            is_early &= comparison.is_some()
                || !(expr.can_fail() || scope.statement.volatiles.in_expr(expr));
            Self { expr, columns: expr.columns().into_iter().collect(), is_early, comparison }
        };
        exprs.iter().map(term).collect()
    }

    /// Removes the rows that fail the term from the selection. Returns false, and does nothing, if
    /// the term must be tested row by row. `scratch` is a row of NULLs, and is left so.
    pub fn narrow<'a>(
        &mut self,
        column: &impl Fn(usize) -> &'a Column,
        selection: &mut Vec<u32>,
        scratch: &mut [Datum],
        scope: &Scope,
    ) -> Result<bool> {
        if self.comparison.as_mut().is_some_and(|it| it.narrow(column, selection)) {
            return Ok(true);
        }
        // A test of one coded column runs once for each distinct value.
        if self.is_early
            && let [number] = self.columns[..]
            && let Column::Coded { dictionary, codes } = column(number)
            && dictionary.len() <= selection.len()
        {
            let mut passes = [false; 1 << u8::BITS];
            for (passes, value) in passes.iter_mut().zip(dictionary) {
                scope.tick()?;
                scratch[number] = value.clone();
                *passes = self.expr.holds(scratch, scope)?;
            }
            scratch[number] = Datum::Null;
            retain(selection, |row| passes[usize::from(codes[row])]);
            return Ok(true);
        }
        Ok(false)
    }
}

impl Comparison {
    /// A constant that fails is left for the first row that reaches it.
    fn of(scope: &Scope, expr: &Expr) -> Option<Self> {
        let ExprKind::Compare { op, left, right } = &expr.kind else { return None };
        let (column, op, other) = match as_column(left) {
            _ if *op == CompareOp::NotDistinct => return None,
            Some(column) => (column, *op, right),
            None => (as_column(right)?, op.mirrored(), left),
        };
        let is_subquery = |node: &Expr| matches!(node.kind, ExprKind::Subquery { .. });
        let other = match as_column(other) {
            Some(other) => Operand::Column(other),
            None if reads_columns(other) || other.any(&is_subquery) => return None,
            None if scope.statement.volatiles.in_expr(other) => return None,
            None => Operand::Constant(other.eval(&[], scope).ok()?, None),
        };
        Some(Self { column, op, other })
    }

    /// Returns false unless the columns consist of words that can be compared.
    fn narrow<'a>(
        &mut self,
        column: &impl Fn(usize) -> &'a Column,
        selection: &mut Vec<u32>,
    ) -> bool {
        let Column::Words { kind, words } = column(self.column) else { return false };
        match &mut self.other {
            Operand::Constant(Datum::Null, _) => selection.clear(),
            Operand::Constant(value, known) => {
                known.take_if(|(known, _)| known != kind);
                let (_, equal) = known.get_or_insert_with(|| (*kind, words_equal_to(value, *kind)));
                narrow_by_constant(self.op, equal.clone(), words, selection);
            }
            Operand::Column(other) => {
                let Column::Words { kind: other_kind, words: others } = column(*other) else {
                    return false;
                };
                if kind != other_kind || !kind.has_one_word_per_value() {
                    return false;
                }
                let accepts = [Ordering::Less, Ordering::Equal, Ordering::Greater]
                    .map(|ordering| self.op.accepts(ordering));
                retain(selection, |row| {
                    let (a, b) = (words[row], others[row]);
                    accepts[usize::from(a >= b) + usize::from(a > b)] & (a.min(b) != NULL_WORD)
                });
            }
        }
        true
    }
}

/// The words that equal a value. Lesser words come before the range even if it is empty. A binary
/// search with SQL's own comparison finds them, whatever the value's type, width or scale.
fn words_equal_to(value: &Datum, kind: WordKind) -> Range<i128> {
    let first_above = |is_below: fn(Ordering) -> bool| {
        let (mut low, mut high) =
            (i128::from(*kind.range().start()), *kind.range().end() as i128 + 1);
        while low < high {
            let middle = low + (high - low) / 2;
            if is_below(kind.value(middle as i64).compare(value)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    };
    first_above(Ordering::is_lt)..first_above(Ordering::is_le)
}

fn narrow_by_constant(op: CompareOp, equal: Range<i128>, words: &[i64], selection: &mut Vec<u32>) {
    let all = i128::from(NULL_WORD) + 1..i128::from(i64::MAX) + 1;
    let range = match op {
        CompareOp::Lt => all.start..equal.start,
        CompareOp::LtEq => all.start..equal.end,
        CompareOp::Gt => equal.end..all.end,
        CompareOp::GtEq => equal.start..all.end,
        CompareOp::Eq | CompareOp::NotEq | CompareOp::NotDistinct => equal,
    };
    // One unsigned comparison tests both ends of the range.
    let (start, length) = (range.start as i64, (range.end - range.start) as u64);
    let is_within = |word: i64| (word.wrapping_sub(start) as u64) < length;
    if op == CompareOp::NotEq {
        retain(selection, |row| !is_within(words[row]) & (words[row] != NULL_WORD));
    } else {
        retain(selection, |row| is_within(words[row]));
    }
}
