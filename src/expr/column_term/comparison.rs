//! Compares a column of words with a constant or with another column.

use std::cmp::Ordering;
use std::ops::Range;

use super::retain;
use crate::expr::{CompareOp, Env, Expr, ExprKind};
use crate::types::Datum;
use crate::types::row::{Column, NULL_WORD, WordKind};

/// A longer list is searched faster row by row.
const MAX_LIST_ITEMS: usize = 16;

/// A comparison of a column with something else. NULL never passes it.
pub struct Comparison {
    column: usize,
    op: CompareOp,
    other: Operand,
}

enum Operand {
    Column(usize),
    /// With the words that equal it, for the kind of word that was met last.
    Constant(Datum, Option<(WordKind, Range<i128>)>),
}

impl Comparison {
    /// The expression must not be volatile. A constant that fails is left for the first row that reaches it.
    pub fn of(env: &dyn Env, expr: &Expr) -> Option<Self> {
        let ExprKind::Compare { op, left, right } = &expr.kind else { return None };
        let (column, op, other) = match as_column(left) {
            _ if *op == CompareOp::NotDistinct => return None,
            Some(column) => (column, *op, right),
            None => (as_column(right)?, op.mirrored(), left),
        };
        let is_subquery = |node: &Expr| matches!(node.kind, ExprKind::Subquery { .. });
        let other = match as_column(other) {
            Some(other) => Operand::Column(other),
            None if !other.columns().is_empty() || other.any(&is_subquery) => return None,
            None => Operand::Constant(other.eval(&[], env).ok()?, None),
        };
        Some(Self { column, op, other })
    }

    /// The comparisons of which one must hold for `column op ANY (list)`, if the list is short.
    pub fn of_list(expr: &Expr) -> Option<Vec<Self>> {
        let ExprKind::Quantified { all: false, test, value, array } = &expr.kind else {
            return None;
        };
        let ExprKind::Compare { op, left, right } = &test.kind else { return None };
        let (column, Datum::Array(list)) = (as_column(value)?, array.as_literal()?) else {
            return None;
        };
        let is_plain = (as_column(left), as_column(right)) == (Some(0), Some(1))
            && *op != CompareOp::NotDistinct;
        let with =
            |item: &Datum| Self { column, op: *op, other: Operand::Constant(item.clone(), None) };
        (is_plain && list.items.len() <= MAX_LIST_ITEMS)
            .then(|| list.items.iter().map(with).collect())
    }

    /// Returns false unless the columns consist of words that can be compared.
    pub fn narrow<'a>(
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

fn as_column(expr: &Expr) -> Option<usize> {
    if let ExprKind::Column(index) = expr.kind { Some(index) } else { None }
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
