//! SEARCH and CYCLE, which add columns to a recursive query.
//!
//! The seed gives the added columns their first values. The step's SELECT passes on those of the row
//! that it read from the previous round, and a projection above it then advances them.

use sqlparser::ast;

use super::check_equality;
use crate::binder::clause::Clause;
use crate::binder::position::{self, fail};
use crate::binder::state::Binder;
use crate::binder::variables::Field;
use crate::error::{Result, bail};
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::parser::{TraversalClauses, identifier};
use crate::plan::Plan;
use crate::types::{DataType, Datum};

const ROWS: DataType = DataType::Array(&DataType::Record);

/// The bound clauses of one WITH query.
pub struct Traversal {
    search: Option<Search>,
    cycle: Option<Cycle>,
    /// The columns that they add: SEARCH's sequence, and then CYCLE's mark and path.
    pub added: Vec<Field>,
}

struct Search {
    is_depth_first: bool,
    by: Vec<Expr>,
}

struct Cycle {
    by: Vec<Expr>,
    marked: Expr,
    unmarked: Expr,
}

impl Binder<'_> {
    /// `fields` are the query's own columns.
    pub fn traversal(&mut self, clauses: &TraversalClauses, fields: &[Field]) -> Result<Traversal> {
        let mut traversal = Traversal { search: None, cycle: None, added: Vec::new() };
        let mut added = Vec::new();
        if let Some(clause) = &clauses.search {
            let (is_depth_first, by) =
                (clause.is_depth_first, columns_named("search", &clause.by, fields)?);
            let ty = if is_depth_first { ROWS } else { DataType::Record };
            added.push(("search sequence", clause.sequence, ty));
            traversal.search = Some(Search { is_depth_first, by });
        }
        if let Some(clause) = &clauses.cycle {
            let by = columns_named("cycle", &clause.by, fields)?;
            let (values, ty) = self.in_level(Clause::Select, |binder| {
                let values = binder.operands(clause.values)?;
                binder.unify("CYCLE", values)
            })?;
            by.iter().chain(&values).try_for_each(|it| check_equality(it.ty))?;
            added.extend([("cycle mark", clause.mark, ty), ("cycle path", clause.path, ROWS)]);
            let (marked, unmarked) = (values[0].clone(), values[1].clone());
            traversal.cycle = Some(Cycle { by, marked, unmarked });
        }
        for (role, written, ty) in &added {
            let (name, at) = (identifier(written), position::of_ident(written));
            if fields.iter().any(|field| field.name == name) {
                fail!(
                    at,
                    SyntaxError,
                    "{role} column name \"{name}\" already used in WITH query column list"
                );
            }
            if let Some(same) = traversal.added.iter().position(|field| field.name == name) {
                let other = added[same].0;
                fail!(at, SyntaxError, "{other} column name and {role} column name are the same");
            }
            traversal.added.push(Field::new(name, *ty));
        }
        Ok(traversal)
    }
}

fn columns_named(clause: &str, names: &[&ast::Ident], fields: &[Field]) -> Result<Vec<Expr>> {
    let mut columns = Vec::new();
    for written in names {
        let (name, at) = (identifier(written), position::of_ident(written));
        let Some(place) = fields.iter().position(|field| field.name == name) else {
            fail!(at, SyntaxError, "{clause} column \"{name}\" not in WITH query column list");
        };
        let column = Expr::column(place, fields[place].ty);
        if columns.contains(&column) {
            fail!(at, DuplicateColumn, "{clause} column \"{name}\" specified more than once");
        }
        columns.push(column);
    }
    Ok(columns)
}

impl Traversal {
    pub fn start(&self, seed: Plan) -> Plan {
        let path = |by: &[Expr]| Expr { kind: ExprKind::Array(vec![row(by)]), ty: ROWS };
        let mut exprs = seed.column_exprs();
        if let Some(Search { is_depth_first, by }) = &self.search {
            exprs.push(if *is_depth_first { path(by) } else { row_at_depth(int8(0), by) });
        }
        if let Some(Cycle { by, marked: _, unmarked }) = &self.cycle {
            exprs.extend([unmarked.clone(), path(by)]);
        }
        seed.project(exprs)
    }

    /// `step` ends with the added columns as the previous round had them.
    pub fn advance(&self, mut step: Plan) -> Result<Plan> {
        let append = |path: &Expr, by| Expr::call("array_append", vec![path.clone(), row(by)]);
        let mut exprs = step.column_exprs();
        let previous = exprs.split_off(exprs.len() - self.added.len());
        if let (Some(Search { is_depth_first, by }), [sequence, ..]) = (&self.search, &previous[..])
        {
            exprs.push(if *is_depth_first {
                append(sequence, by)?
            } else {
                let kind = ExprKind::Field { record: sequence.clone().into(), index: 0 };
                row_at_depth(Expr::call("+", vec![Expr { kind, ty: DataType::Int8 }, int8(1)])?, by)
            });
        }
        if let (Some(Cycle { by, marked, unmarked }), [.., mark, path]) =
            (&self.cycle, &previous[..])
        {
            let [new, seen] = [0, 1].map(|place| Expr::column(place, DataType::Record));
            let test = Expr::compare(CompareOp::Eq, new, seen).into();
            let (value, array) = (row(by).into(), path.clone().into());
            let kind = ExprKind::Quantified { all: false, test, value, array };
            let branches = vec![(Expr { kind, ty: DataType::Bool }, marked.clone())];
            let kind = ExprKind::Case { branches, otherwise: unmarked.clone().into() };
            exprs.extend([Expr { kind, ty: mark.ty }, append(path, by)?]);
            step =
                step.filter(Expr::compare(CompareOp::Eq, mark.clone(), marked.clone()).negated());
        }
        Ok(step.project(exprs))
    }
}

/// Neither side of the UNION may be a set operation itself.
pub fn check_sides(left: &ast::SetExpr, right: &ast::SetExpr) -> Result<()> {
    const RULE: &str = "with a SEARCH or CYCLE clause, the";
    if is_set_operation(left) {
        bail!(FeatureNotSupported, "{RULE} left side of the UNION must be a SELECT");
    }
    if is_set_operation(right) {
        bail!(SyntaxError, "{RULE} right side of the UNION must be a SELECT");
    }
    Ok(())
}

fn is_set_operation(mut body: &ast::SetExpr) -> bool {
    while let ast::SetExpr::Query(query) = body
        && query.with.is_none()
        && query.order_by.is_none()
        && query.limit_clause.is_none()
    {
        body = &query.body;
    }
    matches!(body, ast::SetExpr::SetOperation { .. })
}

fn row(fields: &[Expr]) -> Expr {
    Expr { kind: ExprKind::Record { fields: fields.to_vec(), names: None }, ty: DataType::Record }
}

fn row_at_depth(depth: Expr, by: &[Expr]) -> Expr {
    row(&[&[depth], by].concat())
}

fn int8(value: i64) -> Expr {
    Expr::literal(Datum::Int8(value), DataType::Int8)
}
