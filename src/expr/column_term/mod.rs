//! One term of a scan's filter, and the ways to test it on whole columns.

mod comparison;

use super::{Env, Expr, ExprKind};
use crate::error::Result;
use crate::types::Datum;
use crate::types::row::{Column, NULL_WORD};
use comparison::Comparison;

/// An OR of more arms would copy the selection too often.
const MAX_ARMS: usize = 16;

pub struct ColumnTerm<'q> {
    pub expr: &'q Expr,
    pub columns: Vec<usize>,
    form: Form<'q>,
}

enum Form<'q> {
    /// It or a term before it can fail or has an effect, so it is not tested ahead of need.
    Late,
    Comparison(Comparison),
    /// An IN list, as the comparisons of which one must hold.
    List(Vec<Comparison>),
    /// `column IS NULL` or its negation.
    NullTest {
        is_null: bool,
    },
    And(Vec<ColumnTerm<'q>>),
    Or(Vec<ColumnTerm<'q>>),
    Other,
}

impl<'q> ColumnTerm<'q> {
    pub fn all(exprs: &'q [Expr], env: &dyn Env, is_volatile: &dyn Fn(&Expr) -> bool) -> Vec<Self> {
        let mut is_early = true;
        let term = |expr: &'q Expr| {
            is_early = is_early && !is_volatile(expr);
            if is_early && !expr.can_fail() {
                return Self::harmless(env, expr);
            }
            let comparison = is_early.then(|| Comparison::of(env, expr)).flatten();
            is_early = comparison.is_some();
            Self::new(expr, comparison.map_or(Form::Late, Form::Comparison))
        };
        exprs.iter().map(term).collect()
    }

    fn new(expr: &'q Expr, form: Form<'q>) -> Self {
        Self { expr, columns: expr.columns().into_iter().collect(), form }
    }

    fn harmless(env: &dyn Env, expr: &'q Expr) -> Self {
        let each = |exprs: &'q [Expr]| exprs.iter().map(|it| Self::harmless(env, it)).collect();
        let tests_null = |expr: &Expr| matches!(&expr.kind, ExprKind::IsNull(value) if matches!(value.kind, ExprKind::Column(_)));
        let form = match &expr.kind {
            ExprKind::And(terms) => Form::And(each(terms)),
            ExprKind::Or(arms) if arms.len() <= MAX_ARMS => Form::Or(each(arms)),
            ExprKind::Not(inner) if tests_null(inner) => Form::NullTest { is_null: false },
            _ if tests_null(expr) => Form::NullTest { is_null: true },
            _ if let Some(list) = Comparison::of_list(expr) => Form::List(list),
            _ => Comparison::of(env, expr).map_or(Form::Other, Form::Comparison),
        };
        Self::new(expr, form)
    }

    /// Removes rows that fail the term from the selection. Returns false if some may be left, so
    /// that the term must also be tested row by row. `scratch` is a row of NULLs, and is left so.
    pub fn narrow<'a>(
        &mut self,
        column: &impl Fn(usize) -> &'a Column,
        selection: &mut Vec<u32>,
        scratch: &mut [Datum],
        env: &dyn Env,
    ) -> Result<bool> {
        let only_column = match (&self.form, &self.columns[..]) {
            (Form::Late, _) => return Ok(false),
            _ if selection.is_empty() => return Ok(true),
            (_, [number]) => Some((*number, column(*number))),
            _ => None,
        };
        Ok(match (&mut self.form, only_column) {
            // A test of one coded column runs once for each distinct value.
            (_, Some((number, Column::Coded { dictionary, codes })))
                if dictionary.len() <= selection.len() =>
            {
                let mut passes = [false; 1 << u8::BITS];
                for (passes, value) in passes.iter_mut().zip(dictionary) {
                    scratch[number] = value.clone();
                    *passes = self.expr.holds(scratch, env)?;
                }
                scratch[number] = Datum::Null;
                retain(selection, |row| passes[usize::from(codes[row])]);
                true
            }
            (Form::Comparison(comparison), _) => comparison.narrow(column, selection),
            (Form::NullTest { is_null }, Some((_, Column::Words { words, .. }))) => {
                retain(selection, |row| (words[row] == NULL_WORD) == *is_null);
                true
            }
            (Form::List(items), Some((_, Column::Words { .. }))) => {
                narrow_to_any(items, selection, |item, rows| Ok(item.narrow(column, rows)))?
            }
            (Form::Or(arms), _) => {
                narrow_to_any(arms, selection, |arm, rows| arm.narrow(column, rows, scratch, env))?
            }
            (Form::And(terms), _) => terms.iter_mut().try_fold(true, |is_exact, term| {
                term.narrow(column, selection, scratch, env).map(|it| it && is_exact)
            })?,
            _ => false,
        })
    }
}

/// Keeps the rows that any arm keeps, and tells whether all arms were exact.
fn narrow_to_any<Arm>(
    arms: &mut [Arm],
    selection: &mut Vec<u32>,
    mut narrow: impl FnMut(&mut Arm, &mut Vec<u32>) -> Result<bool>,
) -> Result<bool> {
    let mut is_kept = vec![false; selection.last().map_or(0, |last| *last as usize + 1)];
    let (mut rows, mut is_exact) = (Vec::new(), true);
    for arm in arms {
        rows.clone_from(selection);
        is_exact &= narrow(arm, &mut rows)?;
        rows.iter().for_each(|row| is_kept[*row as usize] = true);
    }
    retain(selection, |row| is_kept[row]);
    Ok(is_exact)
}

/// Keeps the selected rows that pass. It does not branch on the test, which is hard to predict.
#[inline(always)]
pub fn retain(selection: &mut Vec<u32>, passes: impl Fn(usize) -> bool) {
    let (rows, mut kept) = (&mut selection[..], 0);
    for place in 0..rows.len() {
        let row = rows[place];
        rows[kept] = row;
        kept += usize::from(passes(row as usize));
    }
    selection.truncate(kept);
}
