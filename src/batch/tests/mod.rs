//! Runs plans, as written and as rewritten, over tables in memory.

mod memory_source;
mod operators;
mod random_plans;
mod rewritten;
mod spilling;

use std::rc::Rc;
use std::sync::Arc;

use super::execute;
use crate::error::Result;
use crate::expr::{AggregateCall, CompareOp, Expr, ExprKind, SortKey, ZoneEnv, resolve_function};
use crate::plan::{JoinKind, Plan, Query, Subquery, SubqueryKind, optimize};
use crate::types::{DataType, Datum, Row, SortOrder, TimeZone};
use memory_source::{MemorySource, WIDTH, scan};
pub(super) use spilling::refuses_memory;

const INT: DataType = DataType::Int4;
const JOIN_KINDS: [JoinKind; 6] = [
    JoinKind::Inner,
    JoinKind::Left,
    JoinKind::Right,
    JoinKind::Full,
    JoinKind::Semi,
    JoinKind::Anti,
];

fn run(query: impl Into<Query>, source: &Rc<MemorySource>) -> Result<Vec<Row>> {
    execute(Arc::new(query.into()), source.clone(), Rc::new(ZoneEnv(TimeZone::utc())))?.collect()
}

fn optimized(query: impl Into<Query>, source: &MemorySource) -> Query {
    optimize(query.into(), source, &TimeZone::utc()).unwrap()
}

/// Makes tables of these sizes. Row n is (n, n mod 100, n mod 7), with NULL for a remainder of 0.
fn tables(sizes: &[i32]) -> MemorySource {
    let remainder = |n: i32, by: i32| Datum::from(Some(n % by).filter(|it| *it > 0));
    let row = |n: i32| vec![n.into(), remainder(n, 100), remainder(n, 7)];
    MemorySource::new(sizes.iter().map(|size| (0..*size).map(row).collect()).collect())
}

fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_cached_key(|row| row.iter().map(Datum::as_i64).collect::<Vec<_>>());
    rows
}

fn first_column(rows: Result<Vec<Row>>) -> Vec<i64> {
    rows.unwrap().iter().map(|row| row[0].as_i64().unwrap()).collect()
}

fn col(index: usize) -> Expr {
    Expr::column(index, INT)
}

fn outer(index: usize) -> Expr {
    Expr { kind: ExprKind::Outer(index), ty: INT }
}

fn int(value: i32) -> Expr {
    Expr::literal(value.into(), INT)
}

fn eq(left: Expr, right: Expr) -> Expr {
    Expr::compare(CompareOp::Eq, left, right)
}

fn operator(name: &str, left: Expr, right: Expr) -> Expr {
    Expr::call(name, vec![left, right]).unwrap()
}

fn aggregate_call(name: &str, arg: Expr) -> AggregateCall {
    let resolved = resolve_function(name, &[arg.ty]).unwrap();
    let (function, ty) = (resolved.function, resolved.returns);
    AggregateCall {
        function,
        args: vec![arg],
        distinct: false,
        filter: None,
        order_by: Vec::new(),
        ty,
    }
}

fn subquery(all: &mut Vec<Subquery>, kind: SubqueryKind, plan: Plan, args: Vec<Expr>) -> Expr {
    let ty = if kind == SubqueryKind::Scalar { plan.types()[0] } else { DataType::Bool };
    all.push(Subquery { kind, plan });
    Expr { kind: ExprKind::Subquery { id: all.len() - 1, args }, ty }
}

fn order_by(columns: Vec<usize>) -> Vec<SortKey> {
    columns.into_iter().map(|it| SortKey { expr: col(it), order: SortOrder::default() }).collect()
}

fn top_n(
    input: Plan,
    partition: Vec<Expr>,
    order: Vec<usize>,
    offset: i64,
    limit: i64,
    with_ties: bool,
) -> Plan {
    let [offset, limit] = [offset, limit].map(|it| Some(Expr::literal(it.into(), DataType::Int8)));
    Plan::TopN {
        input: Box::new(input),
        partition,
        order: order_by(order),
        offset,
        limit,
        with_ties,
    }
}
