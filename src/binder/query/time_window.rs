//! `TUMBLE(t, column, size)` and `HOP(t, column, slide, size)`: the rows of `t`, each with the
//! `window_start` and `window_end` of every window that holds its time.
//!
//! Windows start at multiples of the slide from the Unix epoch, and a day is 24 hours.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::Tail;
use crate::binder::clause::Clause;
use crate::binder::position::fail;
use crate::binder::scope::Item;
use crate::binder::state::Binder;
use crate::binder::variables::{Field, Rel, Source};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::{Expr, ExprKind, SetCall, Volatility, ZoneEnv, resolve_function};
use crate::parser::identifier;
use crate::types::{DataType, Datum, Interval};

impl Binder<'_> {
    pub fn time_window(
        &mut self,
        name: &str,
        args: &[FunctionArg],
        alias: Option<&ast::TableAlias>,
    ) -> Result<Rel> {
        let (table, column, slide, size) = match (name, &plain(args)[..]) {
            ("tumble", [Some(table), Some(column), Some(size)]) => (*table, *column, None, *size),
            ("hop", [Some(table), Some(column), Some(slide), Some(size)]) => {
                (*table, *column, Some(*slide), *size)
            }
            _ => return Err(usage(name)),
        };
        let (rel, mut item) = match table {
            ast::Expr::Identifier(name) => self.named_source(&[identifier(name)], alias, &[])?,
            ast::Expr::CompoundIdentifier(parts) => {
                self.named_source(&parts.iter().map(identifier).collect::<Vec<_>>(), alias, &[])?
            }
            // A dump puts a subquery in place of a table whose columns have changed.
            ast::Expr::Subquery(query) => {
                let first = self.level().items.len();
                let output =
                    self.seeing_items_from(first, |it| it.open_query(query, Tail::default()))?;
                let output = self.typed(output)?;
                let fields = output.fields();
                let rel = self.introduce(output.plan, fields);
                let item = Item::new(None, self.columns_of(&rel));
                (rel, item)
            }
            _ => return Err(usage(name)),
        };
        let first = self.level().items.len();
        self.level().items.push(item);
        let time = self.seeing_items_from(first, |binder| binder.time_of_row(column))?;
        item = self.level().items.remove(first);
        let size = self.duration(size)?;
        let slide = slide.map(|slide| self.duration(slide)).transpose()?;

        let ty = time.ty;
        let epoch = Expr::literal(Datum::parse("epoch", ty, &self.zone)?, ty);
        let [start, end] = ["window_start", "window_end"].map(|name| {
            let var = self.declare(Field::new(name, ty), Source::Input);
            item.columns.push((name.to_owned(), self.read(var)));
            var
        });
        let rel = match slide {
            None => rel.with(start, Expr::call("date_bin", vec![size.clone(), time, epoch])?),
            Some(slide) => {
                let too_early = Expr::call("-", vec![time.clone(), size.clone()])?;
                let too_early = Expr::call("date_bin", vec![slide.clone(), too_early, epoch])?;
                let args = vec![Expr::call("+", vec![too_early, slide.clone()])?, time, slide];
                let series = resolve_function("generate_series", &[ty, ty, DataType::Interval])?;
                // A row now appears in several windows, so the table's key is no longer unique.
                item.key.clear();
                rel.expand(vec![SetCall::new(&series, args)], false, vec![start])
            }
        };
        let rel = rel.with(end, Expr::call("+", vec![self.read(start), size])?);
        self.add_item(item, alias).map(|()| rel)
    }

    fn time_of_row(&mut self, column: &ast::Expr) -> Result<Expr> {
        let time = self.in_clause(Clause::Where, |binder| binder.operand(column))?;
        match time.expr.ty.base() {
            ty @ (DataType::Timestamp | DataType::Timestamptz) => Ok(time.expr.cast(ty)),
            DataType::Date => Ok(time.expr.cast(DataType::Timestamp)),
            ty => fail!(
                time.at,
                DatatypeMismatch,
                "the time column of a window must be a timestamp or a date, not type {ty}"
            ),
        }
    }

    /// Binds a constant interval, and converts it to microseconds so that adding it does not depend
    /// on the time zone.
    fn duration(&mut self, written: &ast::Expr) -> Result<Expr> {
        let given = self.in_clause(Clause::Where, |binder| binder.operand(written))?;
        let at = given.at;
        let given = self.require(given, DataType::Interval, "a time window")?;
        let varies = |node: &Expr| {
            use ExprKind::{Column, Parameter, Subquery};
            matches!(node.kind, Column(_) | Parameter(_) | Subquery { .. })
        };
        if given.any(&varies) || given.volatility() > Volatility::Zoned {
            bail!(FeatureNotSupported, "the size and the slide of a window must be constants");
        }
        let micros = match given.eval(&[], &ZoneEnv(self.zone.clone()))? {
            Datum::Interval(span) if span.parts().0 == 0 => i64::try_from(span.span()).ok(),
            _ => None,
        };
        match micros.filter(|micros| *micros > 0) {
            Some(micros) => Ok(Expr::literal(Interval::from_micros(micros).into(), given.ty)),
            None => fail!(
                at,
                InvalidParameterValue,
                "the size and the slide of a window must be positive, without months or years"
            ),
        }
    }
}

fn plain(args: &[FunctionArg]) -> Vec<Option<&ast::Expr>> {
    args.iter()
        .map(|arg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
            _ => None,
        })
        .collect()
}

fn usage(name: &str) -> Error {
    let slide = if name == "hop" { " slide," } else { "" };
    sql_error!(UndefinedFunction, "invalid arguments for {name}")
        .with_hint(format!("Write {name}(table, time_column,{slide} size)."))
}
