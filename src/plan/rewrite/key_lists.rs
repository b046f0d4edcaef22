//! Puts `column = ANY (values)` in front of an OR whose arms each equate that column with a
//! value. The list can be searched or looked up, whereas the OR is tried arm by arm. ORMs write
//! such filters to fetch many keys: `id = 1 OR id = 2 ...` and `(a, b) IN ((1, 2), ...)`.

use super::Context;
use super::lookups::AccessPath;
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::exprs::take;
use crate::plan::shapes::restriction;
use crate::plan::{Plan, conjuncts};
use crate::types::Datum;

/// With fewer arms, the list pays only if it can be looked up.
const FEWEST_ARMS: usize = 4;

pub fn rewrite(plan: &mut Plan, context: &Context) {
    plan.rewrite(&mut |node| {
        let Plan::Filter { input, predicate } = node else { return };
        let lists = conjuncts(predicate).iter().filter_map(|term| {
            implied_list(term, input).filter(|list| is_long(term) || has_key(input, list, context))
        });
        let mut lists: Vec<_> = lists.collect();
        if !lists.is_empty() {
            lists.extend(take(predicate).into_conjuncts());
            *predicate = Expr::and(lists);
        }
    });
}

fn is_long(term: &Expr) -> bool {
    matches!(&term.kind, ExprKind::Or(arms) if arms.len() >= FEWEST_ARMS)
}

fn has_key(input: &Plan, list: &Expr, context: &Context) -> bool {
    let (Plan::Scan(scan), Some(list)) = (input, restriction(list)) else { return false };
    let (relation, column) = (context.facts.relation(scan.relation), scan.columns[list.column].0);
    AccessPath::all(&relation).any(|path| path.columns.iter().any(|(id, _)| *id == column))
}

/// Builds a list only for the first column that the arms fix, because a lookup would try every
/// combination of several lists.
fn implied_list(term: &Expr, input: &Plan) -> Option<Expr> {
    let ExprKind::Or(arms) = &term.kind else { return None };
    let fixes = |term| restriction(term).filter(|it| it.op == CompareOp::Eq && !it.is_list);
    let first = conjuncts(arms.first()?).iter().find_map(fixes)?;
    let (column, ty) = (first.column, first.value.ty);
    let values = arms.iter().map(|arm| {
        let own = conjuncts(arm).iter().filter_map(fixes).find(|it| it.column == column)?;
        let is_plain = matches!(own.value.kind, ExprKind::Literal(_) | ExprKind::Parameter(_));
        (is_plain && own.value.ty == ty).then(|| own.value.clone())
    });
    let values: Vec<Expr> = values.collect::<Option<_>>()?;
    let literal =
        |it: &Expr| if let ExprKind::Literal(it) = &it.kind { Some(it.clone()) } else { None };
    let kind = match values.iter().map(literal).collect() {
        Some(literals) => ExprKind::Literal(Datum::array(literals)),
        None => ExprKind::Array(values),
    };
    let (array, value) =
        (Expr { kind, ty: ty.array()? }, Expr::column(column, input.types()[column]));
    let test = Expr::compare(CompareOp::Eq, Expr::column(0, value.ty), Expr::column(1, ty));
    let kind = ExprKind::Quantified {
        all: false,
        test: test.into(),
        value: value.into(),
        array: array.into(),
    };
    Some(Expr { kind, ty: term.ty })
}
