//! Finds out whether a definition depends on its time zone, and on the time zone database.
//!
//! The answer errs towards yes, which costs only an option in a dump or a needless rebuild.

use super::BindContext;
use super::styled::StyleUse;
use crate::catalog::{Definition, ZoneUse};
use crate::error::Result;
use crate::expr::{Expr, ExprKind, FunctionRef, Volatility};
use crate::plan::{Plan, Query};
use crate::types::{DataType, Datum, TimeZone};

impl BindContext<'_> {
    /// `query` is the view's bound definition. A plain view uses its zone only to read its literals,
    /// because it is evaluated in its reader's.
    pub fn zone_use(
        &self,
        definition: &Definition,
        query: &Query,
        is_materialized: bool,
    ) -> Result<ZoneUse> {
        let mut found = Findings::default();
        query.visit(&mut |node| found.note_plan(node));
        let mut reads_own_zone = is_materialized && found.converts;
        if found.has_literal && !reads_own_zone {
            // No real zone has this offset, so it moves every literal that does not give its own.
            let elsewhere =
                Definition { zone: TimeZone::parse("UTC+77:07")?, ..definition.clone() };
            reads_own_zone = !self.bind_view(&elsewhere).is_ok_and(|it| it.query == *query);
        }
        let inputs = definition.resolved_names.iter();
        let mut inputs =
            inputs.filter_map(|it| self.catalog.relation(it.relation)?.query()?.zone_use);
        let reads_database = found.names_zone
            || (reads_own_zone && definition.zone.is_from_database())
            || (found.has_literal
                && (names_zone(&definition.sql) || inputs.any(|it| it.reads_database)));
        let mut styles = StyleUse::default();
        if is_materialized {
            query.visit(&mut |node| styles.note_plan(node));
        }
        let (reads_date_style, reads_interval_style) = (styles.of_dates, styles.of_intervals);
        Ok(ZoneUse { reads_own_zone, reads_database, reads_date_style, reads_interval_style })
    }
}

pub fn zone_use_of_expression(definition: &Definition, expr: &Expr) -> ZoneUse {
    let mut found = Findings::default();
    expr.visit(&mut |node| found.note_expr(node));
    let reads_own_zone = found.converts || found.has_literal;
    let reads_database = found.names_zone || (reads_own_zone && definition.zone.is_from_database());
    ZoneUse { reads_own_zone, reads_database, ..ZoneUse::default() }
}

#[derive(Default)]
struct Findings {
    /// Something converts between instants and local times in the zone in which it runs.
    converts: bool,
    /// Something takes the name of a zone, which may be one of the database's.
    names_zone: bool,
    /// There is a literal that holds a `timestamptz` or a `timetz`.
    has_literal: bool,
}

impl Findings {
    fn note_plan(&mut self, node: &Plan) {
        node.exprs().into_iter().for_each(|expr| expr.visit(&mut |it| self.note_expr(it)));
        match node {
            Plan::Aggregate { calls, .. } => {
                calls.iter().for_each(|it| self.note_call(it.function, &it.args, &[it.ty]));
            }
            Plan::Window { calls, order, .. } => {
                for call in calls {
                    self.note_call(call.function, &call.args, &[call.ty]);
                }
                // A RANGE frame adds its offsets to the sort key.
                let has_offset = node.exprs().iter().any(|it| it.ty == DataType::Interval);
                self.converts |= has_offset && order.iter().any(|key| holds_instant(&key.expr));
            }
            Plan::Expand { calls, .. } => {
                calls.iter().for_each(|it| self.note_call(it.function, &it.args, &it.types));
            }
            _ => {}
        }
    }

    fn note_expr(&mut self, node: &Expr) {
        match &node.kind {
            ExprKind::Literal(value) => {
                let has_offset = node.ty.element().unwrap_or(node.ty).base() == DataType::Timetz;
                self.has_literal |= (has_offset || is_instant(node.ty)) && !value.is_null();
            }
            ExprKind::Call { function, args } => self.note_call(*function, args, &[node.ty]),
            ExprKind::Cast { arg, .. } if holds_instant(arg) != is_instant(node.ty) => {
                self.converts = true;
                self.names_zone |= is_text(arg.ty);
            }
            ExprKind::Quantified { test, .. } => test.visit(&mut |it| self.note_expr(it)),
            _ => {}
        }
    }

    fn note_call(&mut self, function: FunctionRef, args: &[Expr], results: &[DataType]) {
        let gives_instant = results.iter().copied().any(is_instant);
        let has_instant = gives_instant || args.iter().any(holds_instant);
        match function.volatility {
            // `now()` is an instant, but `current_date` and `age(born)` start from a local time.
            Volatility::Clock => self.converts |= !gives_instant,
            Volatility::Zoned if gives_instant && args.iter().any(is_elapsed_time) => {}
            Volatility::Zoned => self.converts |= has_instant,
            Volatility::Immutable if has_instant => {
                let may_name_zone = |arg: &Expr| match &arg.kind {
                    ExprKind::Literal(value) => value.as_str().is_some_and(is_in_database),
                    _ => is_text(arg.ty),
                };
                self.names_zone |= args.iter().any(may_name_zone);
            }
            _ => {}
        }
    }
}

fn is_instant(ty: DataType) -> bool {
    ty.base().element().unwrap_or(ty).base().bound_type() == DataType::Timestamptz
}

/// A row's type does not tell its fields, so a row that is not spelled out may hold anything.
fn holds_instant(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Record { fields, .. } => fields.iter().any(holds_instant),
        _ => is_instant(expr.ty) || expr.ty.element().unwrap_or(expr.ty) == DataType::Record,
    }
}

fn is_text(ty: DataType) -> bool {
    matches!(ty.base(), DataType::Text | DataType::Varchar | DataType::Bpchar)
        || ty.base().is_citext()
}

/// Adding an interval without months or days gives the same instant in every zone.
fn is_elapsed_time(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Literal(Datum::Interval(span)) if matches!(span.parts(), (0, 0, _)))
}

fn is_in_database(name: &str) -> bool {
    TimeZone::lookup(name).is_ok_and(|zone| zone.is_from_database())
}

/// A literal such as `'2024-06-01 12:00 Europe/Oslo'` has lost its zone by the time it is bound.
fn names_zone(sql: &str) -> bool {
    sql.split(|c: char| c.is_whitespace() || c == '\'').any(is_in_database)
}
