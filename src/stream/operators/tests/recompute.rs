//! The plainest possible evaluation of a plan, for the operators to be compared with.

use std::cmp::Ordering;

use super::TestTables;
use crate::error::Result;
use crate::expr::{Expr, ExprKind, SortKey, ZoneEnv};
use crate::plan::{Join, JoinKind, Plan, SetOpKind};
use crate::types::{Datum, Row, TimeZone};

pub fn rows(plan: &Plan, tables: &TestTables) -> Result<Vec<Row>> {
    let env = &ZoneEnv(TimeZone::utc());
    if let Plan::Apply { kind, left, right, args, .. } = plan {
        return lateral(*kind, rows(left, tables)?, (right, args), tables);
    }
    let mut inputs = plan.inputs().into_iter().map(|input| rows(input, tables));
    let input = inputs.next().transpose()?.unwrap_or_default();
    let mut second = inputs.next().transpose()?.unwrap_or_default();
    let mut output = Vec::new();
    match plan {
        Plan::Scan(scan) => output.clone_from(&tables[scan.relation.0 as usize]),
        Plan::Filter { predicate, .. } => {
            output.extend(input.into_iter().filter(|row| predicate.holds(row, env).unwrap()));
        }
        Plan::Project { exprs, .. } => return input.iter().map(|row| eval(exprs, row)).collect(),
        Plan::Join(plan) => output = join(plan, &input, &second),
        Plan::Aggregate { keys, calls, .. } => {
            let mut groups = partitions(input, keys, &[]);
            if groups.is_empty() && keys.is_empty() {
                groups.push(Vec::new());
            }
            for group in groups {
                let mut row = eval(keys, group.first().unwrap_or(&Row::new()))?;
                for call in calls {
                    let mut aggregator = call.start();
                    group.iter().try_for_each(|row| aggregator.add(call, row, env))?;
                    row.push(aggregator.finish(call, env)?);
                }
                output.push(row);
            }
        }
        Plan::SetOp { kind, all, .. } => {
            for row in input {
                let partner = second.iter().position(|other| *other == row);
                if let Some(at) = partner.filter(|_| *all) {
                    second.remove(at);
                }
                if partner.is_some() == (*kind == SetOpKind::Intersect)
                    && (*all || !output.contains(&row))
                {
                    output.push(row);
                }
            }
        }
        Plan::TopN { partition, order, offset, limit, with_ties, .. } => {
            let count = |expr: &Option<Expr>| match expr.as_ref()?.kind {
                ExprKind::Literal(Datum::Int8(count)) => Some(count as usize),
                _ => None,
            };
            let start = count(offset).unwrap_or(0);
            for rows in partitions(input, partition, order) {
                let end = count(limit).map_or(rows.len(), |limit| start + limit);
                let is_tied = |row| *with_ties && compare(order, row, &rows[end - 1]).is_eq();
                let kept = rows.iter().enumerate().filter(|(at, row)| *at < end || is_tied(row));
                output.extend(kept.skip(start).map(|(_, row)| row.clone()));
            }
        }
        Plan::Window { partition, order, calls, .. } => {
            for mut rows in partitions(input, partition, order) {
                for call in calls {
                    let values =
                        call.eval(&crate::expr::spool(&rows, None), order, env)?.into_values();
                    rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
                }
                output.extend(rows);
            }
        }
        _ => panic!("no test uses {plan:?}"),
    }
    Ok(output)
}

fn lateral(
    kind: JoinKind,
    left: Vec<Row>,
    (right, args): (&Plan, &[Expr]),
    tables: &TestTables,
) -> Result<Vec<Row>> {
    let mut output = Vec::new();
    for row in left {
        let (mut bound, values) = (right.clone(), eval(args, &row)?);
        let mut bind = |expr: &mut Expr| {
            if let ExprKind::Outer(index) = expr.kind {
                expr.kind = ExprKind::Literal(values[index].clone());
            }
        };
        bound
            .rewrite(&mut |node| node.exprs_mut().into_iter().for_each(|it| it.rewrite(&mut bind)));
        let mut found = rows(&bound, tables)?;
        if found.is_empty() && kind == JoinKind::Left {
            found.push(vec![Datum::Null; right.width()]);
        }
        output.extend(found.into_iter().map(|other| [row.clone(), other].concat()));
    }
    Ok(output)
}

fn join(plan: &Join, left: &[Row], right: &[Row]) -> Vec<Row> {
    let pair = |left: &Row, right: &Row| [left.as_slice(), right].concat();
    let matches = |left: &Row, right: &Row| {
        plan.condition
            .as_ref()
            .unwrap()
            .holds(&pair(left, right), &ZoneEnv(TimeZone::utc()))
            .unwrap()
    };
    let nulls = vec![Datum::Null; 3];
    let mut output = Vec::new();
    for row in left {
        let partners: Vec<_> = right.iter().filter(|other| matches(row, other)).collect();
        match plan.kind {
            JoinKind::Semi if !partners.is_empty() => output.push(row.clone()),
            JoinKind::Anti if partners.is_empty() => output.push(row.clone()),
            JoinKind::Semi | JoinKind::Anti => {}
            JoinKind::Left | JoinKind::Full if partners.is_empty() => {
                output.push(pair(row, &nulls))
            }
            _ => output.extend(partners.into_iter().map(|other| pair(row, other))),
        }
    }
    if matches!(plan.kind, JoinKind::Right | JoinKind::Full) {
        let unmatched = right.iter().filter(|row| !left.iter().any(|other| matches(other, row)));
        output.extend(unmatched.map(|row| pair(&nulls, row)));
    }
    output
}

fn partitions(mut rows: Vec<Row>, keys: &[Expr], order: &[SortKey]) -> Vec<Vec<Row>> {
    let key = |expr: &Expr| SortKey { expr: expr.clone(), order: Default::default() };
    let keys: Vec<_> = keys.iter().map(key).collect();
    rows.sort_by(|a, b| compare(&keys, a, b).then_with(|| compare(order, a, b)));
    rows.chunk_by(|a, b| compare(&keys, a, b).is_eq()).map(<[Row]>::to_vec).collect()
}

fn compare(order: &[SortKey], a: &Row, b: &Row) -> Ordering {
    let value = |key: &SortKey, row| key.expr.eval(row, &ZoneEnv(TimeZone::utc())).unwrap();
    let orderings = order.iter().map(|key| key.order.compare(&value(key, a), &value(key, b)));
    orderings.fold(Ordering::Equal, Ordering::then)
}

fn eval(exprs: &[Expr], row: &Row) -> Result<Row> {
    exprs.iter().map(|expr| expr.eval(row, &ZoneEnv(TimeZone::utc()))).collect()
}
