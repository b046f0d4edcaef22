//! The order in which PostgreSQL gives a plan's rows in practice, as sort keys.
//!
//! SQL promises an order only after ORDER BY. But people rely on the order of a set-returning
//! function, of VALUES, of UNION ALL and of a recursion's rounds, and on its surviving a filter, a
//! projection or a join. The rows of a table have no order.

use super::Decorrelator;
use crate::error::Result;
use crate::expr::{Expr, SortKey};
use crate::plan::exprs::{int8, shifted};
use crate::plan::{Plan, as_column};
use crate::types::{DataType, SortOrder};

/// A join's order has the keys of both its sides, so a chain of WITH queries could double them with
/// each link. Keys beyond this many are dropped.
const MAX_SORT_KEYS: usize = 64;

impl Decorrelator<'_> {
    /// The order of the plan's rows, if they have one. The plan may gain trailing columns.
    pub(super) fn expose_order(&mut self, plan: &mut Plan) -> Result<Vec<SortKey>> {
        self.expose_order_of_first(plan, None)
    }

    /// Does the same for a reader that takes only the first `rows`, which ends an endless recursion.
    pub(super) fn expose_order_of_first(
        &mut self,
        plan: &mut Plan,
        rows: Option<i64>,
    ) -> Result<Vec<SortKey>> {
        let last_column = |plan: &Plan| vec![ascending(plan.width() - 1, DataType::Int8)];
        let mut order = match plan {
            Plan::Sort { order, .. } => order.clone(),
            Plan::TopN { partition, order, .. } if partition.is_empty() => {
                if order.is_empty() {
                    self.order_of_limit(plan)?
                } else {
                    order.clone()
                }
            }
            Plan::Filter { input, .. } => self.expose_order(input)?,
            Plan::Project { input, exprs } => {
                let order = self.expose_order_of_first(input, rows)?;
                append_exprs(exprs, order)
            }
            Plan::Values { rows, types } if rows.len() > 1 => {
                rows.iter_mut().zip(0..).for_each(|(row, number)| row.push(int8(number)));
                types.push(DataType::Int8);
                last_column(plan)
            }
            Plan::Cte { index, .. } => {
                let (rows, order) = self.with_query(*index)?;
                *plan = sorted(rows, &order);
                order
            }
            Plan::Recursive { .. } => {
                // Each round but the last finds a row.
                self.number_rounds(plan, rows)?;
                let order = last_column(plan);
                *plan = sorted(plan.take(), &order);
                order
            }
            Plan::Union(inputs) => self.order_of_union(inputs)?,
            Plan::Expand { .. } | Plan::Window { .. } => self.order_of_appending(plan)?,
            Plan::Join(_) | Plan::Apply { .. } => self.order_of_join(plan)?,
            _ => Vec::new(),
        };
        order.truncate(MAX_SORT_KEYS);
        Ok(order)
    }

    /// A LIMIT without ORDER BY passes on the order of its input.
    fn order_of_limit(&mut self, plan: &mut Plan) -> Result<Vec<SortKey>> {
        *plan = self.settle_order(plan.take())?;
        if matches!(plan, Plan::TopN { order, .. } if order.is_empty()) {
            return Ok(Vec::new());
        }
        self.expose_order(plan)
    }

    /// The branches follow one another, each in its own order.
    fn order_of_union(&mut self, inputs: &mut [Plan]) -> Result<Vec<SortKey>> {
        let columns = inputs.first().map(Plan::column_exprs).unwrap_or_default();
        let mut keys = Vec::new();
        for (branch, input) in inputs.iter_mut().enumerate() {
            keys.extend(self.expose_order(input)?.into_iter().map(|key| (branch, key)));
        }
        keys.truncate(MAX_SORT_KEYS);
        for (branch, input) in inputs.iter_mut().enumerate() {
            let value = |(owner, key): &(usize, SortKey)| match *owner == branch {
                true => key.expr.clone(),
                false => Expr::null(key.expr.ty),
            };
            let exprs = columns.iter().cloned().chain([int8(branch as i64)]);
            *input = input.take().project(exprs.chain(keys.iter().map(value)).collect());
        }
        let key = |((_, key), at): ((usize, SortKey), usize)| SortKey {
            expr: Expr::column(at, key.expr.ty),
            order: key.order,
        };
        let own = keys.into_iter().zip(columns.len() + 1..).map(key);
        Ok([ascending(columns.len(), DataType::Int8)].into_iter().chain(own).collect())
    }

    /// The order of a set-returning call or a window, which append columns to their input's.
    fn order_of_appending(&mut self, plan: &mut Plan) -> Result<Vec<SortKey>> {
        let mut columns = plan.column_exprs();
        let (width, read) = (plan.inputs()[0].width(), read_columns(plan.exprs()));
        let order = match plan {
            Plan::Window { input, partition, order, .. } => {
                let partition = partition.iter().map(|expr| by(expr.clone()));
                partition.chain(order.clone()).chain(self.expose_order(input)?).collect()
            }
            Plan::Expand { input, ordinality, .. } => {
                let mut order = self.expose_order(input)?;
                order.extend(self.identify_rows(input, read)?);
                *ordinality = true;
                order.push(ascending(plan.width() - 1, DataType::Int8));
                order
            }
            _ => return Ok(Vec::new()),
        };
        let gained = plan.inputs()[0].width() - width;
        columns.iter_mut().skip(width).for_each(|column| column.map_columns(&|at| at + gained));
        Ok(append_keys(plan, columns, order))
    }

    /// A join gives the partners of one left row after another.
    fn order_of_join(&mut self, plan: &mut Plan) -> Result<Vec<SortKey>> {
        let mut columns = plan.column_exprs();
        let (left, right, condition, args) = match plan {
            Plan::Join(join) if join.kind.gives_right() => {
                (&mut join.left, &mut join.right, &mut join.condition, &[][..])
            }
            Plan::Apply { kind, left, right, condition, args } if kind.gives_right() => {
                (&mut **left, &mut **right, condition, &args[..])
            }
            _ => return Ok(Vec::new()),
        };
        let width = left.width();
        let (mut order, right_order) = (self.expose_order(left)?, self.expose_order(right)?);
        if order.is_empty() && right_order.is_empty() {
            return Ok(order);
        }
        if !right_order.is_empty() {
            order.extend(self.identify_rows(left, read_columns(args.iter().collect()))?);
        }
        let (left_width, gained) = (left.width(), left.width() - width);
        for expr in columns.iter_mut().chain(condition) {
            expr.map_columns(&|at| if at < width { at } else { at + gained });
        }
        let moved = |key: SortKey| SortKey { expr: shifted(key.expr, left_width), ..key };
        order.extend(right_order.into_iter().map(moved));
        Ok(append_keys(plan, columns, order))
    }

    /// Sort keys that keep together what each of these rows gives rise to, which depends only on
    /// the columns in `read`.
    fn identify_rows(&self, rows: &mut Plan, read: Vec<Expr>) -> Result<Vec<SortKey>> {
        let mut columns = rows.column_exprs();
        if let Some(key) = rows.unique_keys(self.facts).first() {
            return Ok(key.iter().map(|&at| by(columns[at].clone())).collect());
        }
        if read.is_empty() {
            return Ok(Vec::new());
        }
        // A digest saves storing a whole array or document with each of its elements.
        let texts = read.into_iter().map(|column| column.cast(DataType::Text)).collect();
        let digest = Expr::call("md5", vec![Expr::call("concat", texts)?])?;
        let key = ascending(columns.len(), digest.ty);
        columns.push(digest);
        *rows = rows.take().project(columns);
        Ok(vec![key])
    }
}

/// Projects `plan` to `columns` followed by the values of the sort keys, and gives the keys over
/// that projection.
pub fn append_keys(plan: &mut Plan, mut columns: Vec<Expr>, order: Vec<SortKey>) -> Vec<SortKey> {
    let order = append_exprs(&mut columns, order);
    *plan = plan.take().project(columns);
    order
}

fn append_exprs(exprs: &mut Vec<Expr>, mut order: Vec<SortKey>) -> Vec<SortKey> {
    for key in &mut order {
        let is_same = |expr: &Expr| as_column(expr).is_some() && *expr == key.expr;
        let at = exprs.iter().position(is_same).unwrap_or_else(|| {
            exprs.push(key.expr.clone());
            exprs.len() - 1
        });
        key.expr = Expr::column(at, key.expr.ty);
    }
    order
}

/// Records the order of a flattened plan, in case it is asked for again.
fn sorted(plan: Plan, order: &[SortKey]) -> Plan {
    Plan::Sort { input: Box::new(plan), order: order.to_vec() }
}

fn read_columns(exprs: Vec<&Expr>) -> Vec<Expr> {
    let mut columns = Vec::new();
    for expr in exprs {
        expr.visit(&mut |node| {
            if as_column(node).is_some() && !columns.contains(node) {
                columns.push(node.clone());
            }
        });
    }
    columns
}

fn by(expr: Expr) -> SortKey {
    SortKey { expr, order: SortOrder::default() }
}

fn ascending(column: usize, ty: DataType) -> SortKey {
    by(Expr::column(column, ty))
}
