//! Turns a join on an OR of equalities, or on `= ANY (array)`, into a join on one key.
//!
//! Each row is repeated for each key under which it could find a partner: one for each
//! *alternative* of the OR, and one for each distinct element of an array. A pair may meet under
//! several alternatives, and counts only under the first that it satisfies.
//!
//! An outer, semi or anti join must also know whether a row has no partner under *any* of its keys,
//! which lie in different vnodes. So such a row is repeated once more, without a key, and the join
//! gives back each repetition that finds nothing. Their weights add up to zero only if all of them
//! come back. An aggregate by the row's identity then takes that sum.
//!
//! ```text
//! key      NULL    7     9
//! weight     2    -1    -1
//! ```

use crate::error::Result;
use crate::expr::{
    AggregateCall, CompareOp, Expr, ExprKind, SetCall, Volatility, resolve_function,
};
use crate::plan::exprs::{
    aggregate_call, int8, is_on_side, only_if, onto_side, substitute, terms_of,
};
use crate::plan::shapes::is_risky;
use crate::plan::{
    Facts, Join, JoinKey, JoinKind, Plan, Side, as_column, conjuncts, reads_columns,
};
use crate::types::{DataType, Datum};

/// The columns that [`repeated`] appends to a side, by their distance from the side's own.
const IDENTITY: usize = 0;
const KEY: usize = 1;
const ALTERNATIVE: usize = 2;
const WEIGHT: usize = 3;
const ADDED: usize = 4;

/// A term of a join's condition that can only hold for pairs that share a key.
pub struct Alternatives {
    term: usize,
    /// For the left and the right side, the array of keys that each alternative gives a row.
    keys: [Vec<Expr>; 2],
}

/// A plan whose leading columns are the wanted ones.
pub struct Rewritten {
    pub plan: Plan,
    /// How many times each of its rows counts, if not once.
    pub copies: Option<Expr>,
}

/// An equality between the sides. Each operand reads its own side's row.
struct Equality {
    operands: [Expr; 2],
    /// The side whose operand is an array, of which any element may be the equal one.
    list: Option<Side>,
}

impl Alternatives {
    /// `None` if the join has no such term, or if its keys already leave a row one partner.
    pub fn of(join: &Join, facts: &dyn Facts) -> Option<Self> {
        let (terms, width) = (terms_of(join.condition.clone()), join.left.width());
        let found = |(term, expr)| Some(Self { term, keys: keys_of_term(expr, width)? });
        let found = terms.iter().enumerate().find_map(found)?;
        let is_unique = |side| {
            let equated = join.keys.iter().filter_map(|key| as_column(key.expr(side))).collect();
            join.input(side).unique_keys(facts).iter().any(|key| key.is_subset(&equated))
        };
        (!is_unique(Side::Left) && !is_unique(Side::Right)).then_some(found)
    }

    pub fn rewrite(self, join: Join, wanted: &[usize]) -> Result<Rewritten> {
        let Join { kind, left, right, mut keys, condition, .. } = join;
        let widths = [left.width(), right.width()];
        let moved = |at| if at < widths[0] { at } else { at + ADDED };
        let [left_keys, right_keys] = self.keys;
        let alternatives = left_keys.len();
        let asks_left = kind == JoinKind::Semi || kind.keeps_unmatched_left();
        let left = repeated(left, left_keys, asks_left)?;
        let right = repeated(right, right_keys, kind.keeps_unmatched_right())?;
        let sides = [left.column_exprs(), right.column_exprs()];
        keys.extend([KEY, ALTERNATIVE].map(|at| {
            let [left, right] = [0, 1].map(|port| sides[port][widths[port] + at].clone());
            JoinKey { left, right, nulls_match: false }
        }));

        let mut terms = terms_of(condition);
        terms.iter_mut().for_each(|term| term.map_columns(&moved));
        let alternative = sides[0][widths[0] + ALTERNATIVE].clone();
        terms[self.term] = match terms[self.term].kind {
            // The array of `= ANY` then need not be stored with each of its elements.
            ExprKind::Quantified { .. } if alternatives == 1 => Expr::boolean(true),
            _ => first_holds(terms[self.term].clone(), alternative),
        };
        // One such term is enough, so the others are hidden from a second rewrite.
        let width = widths[0] + ADDED;
        for term in terms.iter_mut().filter(|term| keys_of_term(term, width).is_some()) {
            *term = Expr::compare(CompareOp::NotDistinct, term.clone(), Expr::boolean(true));
        }
        let joined = Join {
            kind: if kind == JoinKind::Semi { JoinKind::Anti } else { kind },
            left,
            right,
            keys,
            condition: Some(Expr::and(terms)),
            lookup: None,
        };
        let joined = Plan::Join(Box::new(joined));
        let columns = joined.column_exprs();
        let output = wanted.iter().map(|&at| columns[moved(at)].clone()).collect();
        if kind == JoinKind::Inner {
            return Ok(Rewritten { plan: joined.project(output), copies: None });
        }
        let starts = [widths[0], widths[0] + ADDED + widths[1]];
        let added = starts.into_iter().filter_map(|start| columns.get(start..start + ADDED));
        reunited(joined, output, &added.collect::<Vec<_>>(), kind)
    }
}

/// Groups the repetitions of each row. `added` has the added columns of each side that the join
/// gives. A matched pair is a group too, whose weight is zero.
fn reunited(
    joined: Plan,
    mut keys: Vec<Expr>,
    added: &[&[Expr]],
    kind: JoinKind,
) -> Result<Rewritten> {
    keys.extend(added.iter().map(|side| side[IDENTITY].clone()));
    let mut weights: Vec<_> = added.iter().map(|side| side[WEIGHT].clone()).collect();
    if let [left, right] = &weights[..] {
        let alone = |own: &Expr, other: &Expr| only_if(other.clone().is_null(), own.clone());
        weights = vec![alone(left, right), alone(right, left), int8(0)];
    }
    let weight = Expr { kind: ExprKind::Coalesce(weights), ty: DataType::Int8 };
    let is_original = Expr::compare(CompareOp::GtEq, weight.clone(), int8(0));
    let calls = vec![
        AggregateCall { filter: Some(is_original), ..aggregate_call("count", Vec::new())? },
        aggregate_call("sum", vec![weight.cast(DataType::Int4)])?,
    ];
    let [copies, matched] = [0, 1].map(|at| Expr::column(keys.len() + at, DataType::Int8));
    let op = if kind == JoinKind::Semi { CompareOp::NotEq } else { CompareOp::Eq };
    let copies = Some(only_if(Expr::compare(op, matched, int8(0)), copies));
    Ok(Rewritten { plan: Plan::Aggregate { input: Box::new(joined), keys, calls }, copies })
}

/// Repeats each row for each of its keys, and once more if the join asks whether it has partners.
fn repeated(plan: Plan, keys: Vec<Expr>, is_asked: bool) -> Result<Plan> {
    let columns = plan.column_exprs();
    let identity = Expr::call("freshet_identity", columns.clone())?;
    let args: Vec<_> = [Expr::boolean(is_asked)].into_iter().chain(keys).collect();
    let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
    let calls = vec![SetCall::new(&resolve_function("freshet_each_key", &types)?, args)];
    let input = Box::new(plan.project([columns, vec![identity]].concat()));
    Ok(Plan::Expand { input, calls, ordinality: false })
}

/// What is left to test of a term for a pair that has met under this alternative.
fn first_holds(term: Expr, alternative: Expr) -> Expr {
    let numbers = (0..).map(|number| Expr::literal(Datum::Int4(number), DataType::Int4));
    let branches = term.into_disjuncts().into_iter().zip(numbers).collect();
    let otherwise = Box::new(Expr::null(DataType::Int4));
    let first = Expr { kind: ExprKind::Case { branches, otherwise }, ty: DataType::Int4 };
    Expr::compare(CompareOp::Eq, first, alternative)
}

fn keys_of_term(term: &Expr, left_width: usize) -> Option<[Vec<Expr>; 2]> {
    let alternatives = match &term.kind {
        ExprKind::Or(_) | ExprKind::Quantified { .. } => term.clone().into_disjuncts(),
        _ => return None,
    };
    let keys = alternatives.iter().map(|alternative| keys_of(alternative, left_width));
    let (left, right): (Vec<_>, _) = keys.collect::<Option<_>>()?;
    with_failures([left, right]).filter(|keys| !keys[0].is_empty())
}

/// Keys are computed for all rows, even those that the query never compares. So a row whose key
/// fails goes without it, and gets a further alternative under which it meets every row of the
/// other side. The condition then raises the error if the query would.
fn with_failures(mut keys: [Vec<Expr>; 2]) -> Option<[Vec<Expr>; 2]> {
    let shared =
        Expr::call("freshet_keys", vec![Expr::boolean(false), Expr::boolean(true)]).ok()?;
    for port in [0, 1] {
        let mut failures = Vec::new();
        for key in keys[port].iter_mut().filter(|key| is_risky(key)) {
            failures.push(key.clone().fails());
            *key = only_if(key.clone().fails().negated(), key.clone());
        }
        if !failures.is_empty() {
            keys[port].push(only_if(Expr::or(failures), shared.clone()));
            keys[1 - port].push(shared.clone());
        }
    }
    Some(keys)
}

/// The arrays of keys that one alternative gives a left row and a right row.
fn keys_of(alternative: &Expr, left_width: usize) -> Option<(Expr, Expr)> {
    let equalities =
        conjuncts(alternative).iter().filter_map(|term| Equality::of(term, left_width));
    let (lists, plain): (Vec<_>, Vec<_>) = equalities.partition(|it| it.list.is_some());
    let equalities: Vec<_> = lists.into_iter().take(1).chain(plain).collect();
    let list = equalities.first()?.list;
    let keys = |side: Side| {
        let operands = equalities.iter().map(|it| it.operands[side.pick(0, 1)].clone());
        let args = [Expr::boolean(list == Some(side))].into_iter().chain(operands);
        Expr::call("freshet_keys", args.collect()).ok()
    };
    keys(Side::Left).zip(keys(Side::Right))
}

impl Equality {
    fn of(term: &Expr, left_width: usize) -> Option<Self> {
        let (a, b, is_list) = match &term.kind {
            ExprKind::Compare { op: CompareOp::Eq, left, right } => {
                (Expr::clone(left), Expr::clone(right), false)
            }
            ExprKind::Quantified { all: false, test, value, array } => {
                let ExprKind::Compare { op: CompareOp::Eq, left, right } = &test.kind else {
                    return None;
                };
                let array = match &right.kind {
                    _ if left.columns() != [0].into() => return None,
                    ExprKind::Column(1) => Expr::clone(array),
                    ExprKind::Cast { arg, .. } if as_column(arg) == Some(1) => {
                        Expr::clone(array).cast(right.ty.array()?)
                    }
                    _ => return None,
                };
                (substitute(Expr::clone(left), std::slice::from_ref(value)), array, true)
            }
            _ => return None,
        };
        if term.volatility() > Volatility::Zoned {
            return None;
        }
        let reads = |expr, side| reads_columns(expr) && is_on_side(expr, side, left_width);
        let sides = [Side::Left, Side::Right];
        let side = sides.into_iter().find(|side| reads(&b, *side) && reads(&a, side.other()))?;
        let (left, right) = if side == Side::Right { (a, b) } else { (b, a) };
        let operands = [left, onto_side(right, Side::Right, left_width)];
        Some(Self { operands, list: is_list.then_some(side) })
    }
}
