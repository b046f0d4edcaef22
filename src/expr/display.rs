//! Expressions as EXPLAIN shows them: `(#0 + 1) > $1`.

use std::fmt::{self, Display, Formatter};

use super::{Expr, ExprKind, SetCall};
use crate::types::{Category, Datum, TimeZone, quote_literal};

impl Display for Expr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            ExprKind::Literal(Datum::Null) => out.write_str("NULL"),
            ExprKind::Literal(Datum::Bool(value)) => write!(out, "{value}"),
            ExprKind::Literal(value) => {
                let text = value.to_text(&TimeZone::utc());
                let is_number = self.ty.category() == Category::Numeric;
                out.write_str(&if is_number { text } else { quote_literal(&text) })
            }
            ExprKind::Column(index) => write!(out, "#{index}"),
            ExprKind::Outer(index) => write!(out, "outer#{index}"),
            ExprKind::Parameter(index) => write!(out, "${}", index + 1),
            ExprKind::Call { function, args } => match (function.is_operator(), &args[..]) {
                (true, [only]) => write!(out, "{}{}", function.name, Operand(only)),
                (true, [left, right]) => {
                    write!(out, "{} {} {}", Operand(left), function.name, Operand(right))
                }
                _ => write!(out, "{}({})", function.name, joined(args, ", ")),
            },
            ExprKind::Cast { arg, typmod, .. } => {
                write!(out, "{}::{}", Operand(arg), typmod.format(self.ty))
            }
            ExprKind::Checked { arg, rules } => write!(out, "{}::{}", Operand(arg), rules.ty),
            ExprKind::Compare { op, left, right } => {
                write!(out, "{} {} {}", Operand(left), op.symbol(), Operand(right))
            }
            ExprKind::And(terms) => out.write_str(&joined(terms.iter().map(Operand), " AND ")),
            ExprKind::Or(terms) => out.write_str(&joined(terms.iter().map(Operand), " OR ")),
            ExprKind::Not(inner) => write!(out, "NOT {}", Operand(inner)),
            ExprKind::IsNull(inner) => write!(out, "{} IS NULL", Operand(inner)),
            ExprKind::Fails(inner) => write!(out, "fails({inner})"),
            ExprKind::Case { branches, otherwise } => {
                out.write_str("CASE")?;
                for (condition, result) in branches {
                    write!(out, " WHEN {condition} THEN {result}")?;
                }
                write!(out, " ELSE {otherwise} END")
            }
            ExprKind::Coalesce(choices) => write!(out, "coalesce({})", joined(choices, ", ")),
            ExprKind::Quantified { all, test, value, array } => {
                let quantifier = if *all { "ALL" } else { "ANY" };
                write!(out, "{} {} {quantifier} ({array})", Operand(value), operator_of(test))
            }
            ExprKind::Array(items) => write!(out, "ARRAY[{}]", joined(items, ", ")),
            ExprKind::Record { fields, .. } => write!(out, "ROW({})", joined(fields, ", ")),
            ExprKind::Field { record, index } => write!(out, "({record}).f{}", index + 1),
            ExprKind::Let { args, body } => write!(out, "[{body}]({})", joined(args, ", ")),
            ExprKind::Subquery { id, args } => write!(out, "subquery#{id}({})", joined(args, ", ")),
        }
    }
}

impl Display for SetCall {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}({})", self.function.name, joined(&self.args, ", "))
    }
}

/// An expression in parentheses, if it is made with an operator.
struct Operand<'a>(&'a Expr);

impl Display for Operand<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let has_operator = match &self.0.kind {
            ExprKind::Call { function, .. } => function.is_operator(),
            ExprKind::Compare { .. }
            | ExprKind::And(_)
            | ExprKind::Or(_)
            | ExprKind::Not(_)
            | ExprKind::IsNull(_)
            | ExprKind::Quantified { .. } => true,
            _ => false,
        };
        if has_operator { write!(out, "({})", self.0) } else { self.0.fmt(out) }
    }
}

fn operator_of(test: &Expr) -> String {
    match &test.kind {
        ExprKind::Compare { op, .. } => op.symbol().to_owned(),
        ExprKind::Call { function, .. } => function.name.to_owned(),
        _ => format!("[{test}]"),
    }
}

pub(super) fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
