//! Keeps stored definitions independent of a session's `DateStyle` and `IntervalStyle`.
//!
//! Stored SQL is always read in the default styles. A literal that meant something else to its
//! author, such as `'01/02/2024'` under DMY, is rewritten when it is stored, so it also survives a
//! dump. A materialized view keeps the styles in which its query converts values at run time.

use sqlparser::ast;

use super::position::At;
use super::state::Binder;
use super::strings_in;
use crate::error::Result;
use crate::expr::{Expr, ExprKind, FunctionRef, Param};
use crate::parser::{Source, position};
use crate::plan::Plan;
use crate::types::datetime::Styles;
use crate::types::{Category, DataType, Datum, TimeZone, quote_literal};

/// The literals of one text that the default styles would read differently.
#[derive(Default)]
pub struct StyledLiterals(Vec<StyledLiteral>);

struct StyledLiteral {
    written: String,
    at: At,
    unstyled: String,
}

impl StyledLiterals {
    /// Rewrites these literals in `sql`, which is the text of `node`.
    pub fn unstyle<N: ast::Visit>(
        &self,
        node: &N,
        sql: String,
        parse: impl FnOnce(&str) -> Result<N>,
    ) -> Result<String> {
        if self.0.is_empty() {
            return Ok(sql);
        }
        // The spans of `node` are places in the whole statement, so `sql` is parsed for its own.
        let (bound, stored) = (strings_in(node), strings_in(&parse(&sql)?));
        let is_placed = |at: At| bound.iter().any(|(_, span)| position(span.start) == at);
        let (source, mut edits) = (Source::new(&sql), Vec::new());
        for ((text, span), (_, stored)) in bound.iter().zip(stored) {
            let mut same = self.0.iter().filter(|it| it.written == *text);
            let literal = same.find(|it| it.at == position(span.start) || !is_placed(it.at));
            edits.extend(literal.map(|it| (source.range(stored), quote_literal(&it.unstyled))));
        }
        edits.sort_by_key(|(range, _)| range.start);
        let mut unstyled = sql.clone();
        for (range, literal) in edits.into_iter().rev().filter(|(range, _)| !range.is_empty()) {
            unstyled.replace_range(range, &literal);
        }
        Ok(unstyled)
    }
}

impl Binder<'_> {
    /// Reads a literal with `read`, and notes whether its meaning depends on the styles.
    pub(super) fn read_styled(
        &mut self,
        (text, at): (&str, At),
        read: impl Fn(&TimeZone) -> Result<Datum>,
    ) -> Result<Datum> {
        let value = read(&self.zone)?;
        let (own, default) = (self.zone.styles, Styles::DEFAULT);
        let may_differ = own.date.order != default.date.order
            || (own.interval != default.interval && text.contains('-'));
        if may_differ && value.as_str().is_none() {
            let zone = self.zone.unstyled();
            if !read(&zone).is_ok_and(|other| other == value) {
                let (written, unstyled) = (text.to_owned(), value.to_text(&zone));
                self.names.styled.0.push(StyledLiteral { written, at, unstyled });
            }
        }
        Ok(value)
    }
}

/// Whether `DateStyle` or `IntervalStyle` may change the expression's result.
pub fn reads_styles(expr: &Expr) -> bool {
    let mut styles = StyleUse::default();
    expr.visit(&mut |node| styles.note_expr(node));
    styles.of_dates || styles.of_intervals
}

/// Which of the two styles may change a result. The answer errs towards yes.
#[derive(Clone, Copy, Default)]
pub struct StyleUse {
    pub of_dates: bool,
    pub of_intervals: bool,
}

impl StyleUse {
    /// Whether the result may differ between two sets of styles.
    pub fn tells_apart(self, one: Styles, other: Styles) -> bool {
        (self.of_dates && one.date != other.date)
            || (self.of_intervals && one.interval != other.interval)
    }

    pub fn note_plan(&mut self, node: &Plan) {
        node.exprs().into_iter().for_each(|expr| expr.visit(&mut |it| self.note_expr(it)));
        match node {
            Plan::Aggregate { calls, .. } => {
                calls.iter().for_each(|it| self.note_call(it.function, &it.args));
            }
            Plan::Window { calls, .. } => {
                calls.iter().for_each(|it| self.note_call(it.function, &it.args));
            }
            // Only the functions that fill a record from JSON read text.
            Plan::Expand { calls, .. } => {
                let filled = calls.iter().filter(|it| it.needs_columns()).flat_map(|it| &it.types);
                filled.for_each(|ty| self.note_type(*ty));
            }
            _ => {}
        }
    }

    fn note_expr(&mut self, node: &Expr) {
        match &node.kind {
            ExprKind::Cast { arg, .. } if is_text(node.ty) => self.note_value(arg),
            ExprKind::Cast { arg, .. } if is_text(arg.ty) => self.note_type(node.ty),
            ExprKind::Call { function, args } => self.note_call(*function, args),
            ExprKind::Quantified { test, .. } => test.visit(&mut |it| self.note_expr(it)),
            _ => {}
        }
    }

    /// A function that makes text or JSON of any value prints it. JSON has its own form of dates.
    fn note_call(&mut self, function: FunctionRef, args: &[Expr]) {
        let Param::Exact(result) = function.returns else { return };
        let is_json = matches!(result, DataType::Json | DataType::Jsonb);
        let takes_any = function.params.iter().any(|it| !matches!(it, Param::Exact(_)))
            || function.params.contains(&Param::Exact(DataType::Record));
        if takes_any && (is_json || is_text(result)) {
            let of_dates = self.of_dates;
            args.iter().for_each(|arg| self.note_value(arg));
            self.of_dates = of_dates || (self.of_dates && !is_json);
        }
    }

    fn note_value(&mut self, value: &Expr) {
        match &value.kind {
            ExprKind::Record { fields, .. } => fields.iter().for_each(|it| self.note_value(it)),
            _ => self.note_type(value.ty),
        }
    }

    fn note_type(&mut self, ty: DataType) {
        match ty.element().unwrap_or(ty).base().bound_type() {
            DataType::Date | DataType::Timestamp | DataType::Timestamptz => self.of_dates = true,
            DataType::Interval => self.of_intervals = true,
            DataType::Record => *self = Self { of_dates: true, of_intervals: true },
            _ => {}
        }
    }
}

fn is_text(ty: DataType) -> bool {
    ty.element().unwrap_or(ty).category() == Category::String
}
