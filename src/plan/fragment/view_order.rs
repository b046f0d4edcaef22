//! The order of a view's own ORDER BY.
//!
//! Stored rows have no order. The view stores the values that it is sorted by, in hidden columns
//! after its own if it does not show them, and a plain read sorts by those.

use serde::{Deserialize, Serialize};

use crate::expr::Expr;
use crate::plan::{ColumnId, Plan, as_column};
use crate::types::{DataType, SortOrder};

/// A stored column by which a plain read of a view is sorted. The id of a hidden column lies beyond
/// those of the view's columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrderColumn {
    pub id: ColumnId,
    pub ty: DataType,
    pub order: SortOrder,
}

/// Makes `plan` give the values by which it is sorted, if it is, and returns their columns.
pub fn expose(plan: &mut Plan) -> Vec<OrderColumn> {
    let column = |(expr, order): (Expr, _)| {
        Some(OrderColumn { id: ColumnId(as_column(&expr)?.try_into().ok()?), ty: expr.ty, order })
    };
    sort_keys(plan).into_iter().map_while(column).collect()
}

fn sort_keys(plan: &mut Plan) -> Vec<(Expr, SortOrder)> {
    match plan {
        Plan::TopN { partition, .. } if !partition.is_empty() => Vec::new(),
        Plan::Sort { order, .. } | Plan::TopN { order, .. } if !order.is_empty() => {
            order.iter().map(|key| (key.expr.clone(), key.order)).collect()
        }
        Plan::Filter { input, .. } | Plan::TopN { input, .. } => sort_keys(input),
        Plan::Project { input, exprs } => {
            let place = |(key, order): (Expr, _)| {
                let ty = key.ty;
                let at = exprs.iter().position(|expr| *expr == key).unwrap_or_else(|| {
                    exprs.push(key);
                    exprs.len() - 1
                });
                (Expr::column(at, ty), order)
            };
            sort_keys(input).into_iter().map(place).collect()
        }
        _ => Vec::new(),
    }
}
