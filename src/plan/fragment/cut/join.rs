//! The fragment of a join, and the order in which its sides are filled.

use super::band::{Bounds, SideColumn};
use super::{Cutter, Inputs, Stream, reads_clock};
use crate::error::Result;
use crate::expr::{Expr, ExprKind, Volatility};
use crate::plan::exprs::terms_of;
use crate::plan::fragment::admit::admit_expr;
use crate::plan::fragment::alternatives::{Alternatives, Rewritten};
use crate::plan::fragment::distances::with_implied_bounds;
use crate::plan::fragment::inequality::Inequality;
use crate::plan::fragment::{DraftTable, JoinPlan, JoinSide, OperatorPlan, Transform};
use crate::plan::shapes::is_risky;
use crate::plan::{Join, JoinKind, Plan, reads_columns};
use crate::types::DataType;

/// What a join asks of its two inputs.
struct Sides {
    inputs: [Inputs; 2],
    /// The number of columns of the left plan.
    left_width: usize,
}

impl Cutter<'_> {
    pub(super) fn join(&mut self, join: Join, wanted: &[usize]) -> Result<Stream> {
        let Some(alternatives) = Alternatives::of(&join, self.facts) else {
            return self.join_on_keys(join, wanted);
        };
        let Rewritten { plan, copies } = alternatives.rewrite(join, wanted)?;
        let all: Vec<_> = (0..plan.width()).collect();
        let stream = self.cut(plan, &all)?;
        if let Some(copies) = copies {
            self.add_transform(&stream, &Transform::Repeat(copies));
        }
        Ok(self.select(stream, &all[..wanted.len()]))
    }

    fn join_on_keys(&mut self, mut join: Join, wanted: &[usize]) -> Result<Stream> {
        let mut wanted = wanted.to_vec();
        let table_side = self.table_side(&mut join, &mut wanted);
        let Join { kind, left, right, keys, condition, .. } = join;
        let condition = condition.map(|condition| with_implied_bounds(condition, left.width()));
        let mut sides = Sides { inputs: Default::default(), left_width: left.width() };
        let types = [left.types(), right.types()].concat();
        let output: Vec<_> =
            wanted.iter().map(|&at| sides.add(Expr::column(at, types[at]))).collect();
        let nulls_match = keys.iter().map(|key| key.nulls_match).collect();
        let key: [Vec<_>; 2] = [
            keys.iter().map(|key| sides.inputs[0].add(key.left.clone())).collect(),
            keys.iter().map(|key| sides.inputs[1].add(key.right.clone())).collect(),
        ];
        let (inequalities, mut others) = sides.split_condition(condition);
        let mut read = output.clone();
        for term in &mut others {
            sides.for_each_operand(term, &mut |_, place| read.push(place));
        }
        let plans = [left, right];
        let bounds = Bounds { kind, inequalities: &inequalities, read: &read };
        let lookup = table_side.and_then(|table| self.lookup(table, &sides.inputs[1]));
        let left = self.join_side(0, &plans, &key, &bounds, &mut sides.inputs)?;
        let right = if lookup.is_some() {
            let (width, key) = (sides.inputs[1].exprs.len(), key[1].clone());
            JoinSide { width, key, band: None, rest: Vec::new(), is_unique: false }
        } else {
            self.join_side(1, &plans, &key, &bounds, &mut sides.inputs)?
        };

        // Only now is it known where the right side's columns begin.
        let start = [0, sides.inputs[0].exprs.len()];
        for term in &mut others {
            sides.for_each_operand(term, &mut |operand, (port, at)| {
                operand.kind = ExprKind::Column(start[port] + at);
            });
            admit_expr(term, Volatility::Zoned)?;
        }
        let compare = |term: &Inequality<_>| {
            let holds = Expr::compare(term.op, sides.column(term.less), sides.column(term.greater));
            let is_open = term.open.map(|open| sides.column(open).is_null());
            Expr::or(is_open.into_iter().chain([holds]).collect())
        };
        let conditions = inequalities.iter().map(compare).chain(others).collect();
        let hashed_by = hashed_by(kind, &key, &output);
        let output = output.iter().map(|&place| sides.index(place)).collect();
        let plan = JoinPlan { kind, sides: [left, right], nulls_match, conditions, output, lookup };

        let stored = (0..2).filter(|port| plan.stores(*port));
        let mut tables: Vec<_> =
            stored.map(|port| table(kind, port, &sides.inputs[port])).collect();
        if plan.sides.iter().any(JoinSide::has_ranges) {
            tables.push(DraftTable::new("widths", &[], &[("classes", DataType::Bytea)]));
        }
        let [left, right] = self.cut_sides(kind, plans, sides.inputs)?;
        if plan.lookup.is_some() {
            self.mark_looked_up(&right);
        }
        let ports = vec![(left, &key[0][..]), (right, &key[1][..])];
        let types = wanted.iter().map(|&at| types[at]).collect();
        Ok(self.operator(OperatorPlan::Join(Box::new(plan)), ports, tables, types, hashed_by))
    }

    /// Decides how one side is stored.
    fn join_side(
        &self,
        port: usize,
        plans: &[Plan; 2],
        key: &[Vec<usize>; 2],
        bounds: &Bounds<'_>,
        inputs: &mut [Inputs; 2],
    ) -> Result<JoinSide> {
        let rest_of = |port: usize| inputs[port].rest(&plans[port], &key[port], self.facts);
        let ((mut rest, is_unique), mut band) = (rest_of(port), None);
        // A side with one row for each key needs no band to order its rows.
        if !rest.is_empty() && !bounds.inequalities.is_empty() {
            let has_one_partner = rest_of(1 - port).0.is_empty();
            band = bounds.band(port, &mut inputs[port], has_one_partner)?;
        }
        if let Some(band) = &band {
            let prefix = [&key[port][..], &[band.column]].concat();
            rest = inputs[port].rest(&plans[port], &prefix, self.facts).0;
        }
        Ok(JoinSide {
            width: inputs[port].exprs.len(),
            key: key[port].clone(),
            band,
            rest,
            is_unique,
        })
    }

    /// Cuts the sides into successive backfill phases. A side that revises its output while it
    /// fills, as an aggregate does, goes first, because each revision would otherwise be joined
    /// with the other side's rows.
    fn cut_sides(
        &mut self,
        kind: JoinKind,
        plans: [Plan; 2],
        inputs: [Inputs; 2],
    ) -> Result<[Stream; 2]> {
        let urgency = |plan: &Plan| {
            let is_global =
                |node: &Plan| matches!(node, Plan::Aggregate { keys, .. } if keys.is_empty());
            let revises = |node: &Plan| {
                matches!(node, Plan::Aggregate { .. } | Plan::Window { .. } | Plan::TopN { .. })
            };
            let rows = plan.estimate_rows(self.facts);
            (rows <= 1.0 && plan.any(&is_global), plan.any(&revises), -rows)
        };
        let is_left_first = match kind {
            JoinKind::Left | JoinKind::Semi | JoinKind::Anti => false,
            JoinKind::Right => true,
            JoinKind::Inner | JoinKind::Full => urgency(&plans[0]) > urgency(&plans[1]),
        };
        let ([left, right], [left_inputs, right_inputs]) = (plans, inputs);
        let (mut first, mut second) = ((right, right_inputs), (left, left_inputs));
        if is_left_first {
            std::mem::swap(&mut first, &mut second);
        }
        let first = self.cut_exprs(first.0, first.1.exprs)?;
        self.phase += 1;
        let second = self.cut_exprs(second.0, second.1.exprs)?;
        Ok(if is_left_first { [first, second] } else { [second, first] })
    }
}

impl Sides {
    /// The port of the side that `expr` reads, or `None` if it reads both sides or neither.
    fn port(&self, expr: &Expr) -> Option<usize> {
        let columns = expr.columns();
        let port = |column: &usize| usize::from(*column >= self.left_width);
        Some(port(columns.first()?)).filter(|first| columns.last().map(port) == Some(*first))
    }

    /// Asks a side for an expression that reads only its columns.
    fn add(&mut self, mut expr: Expr) -> SideColumn {
        let port = self.port(&expr).unwrap_or(0);
        expr.map_columns(&|column| column - port * self.left_width);
        (port, self.inputs[port].add(expr))
    }

    /// Asks the sides for what a term reads: columns, and one side's comparisons with the clock.
    fn for_each_operand(&mut self, expr: &mut Expr, f: &mut impl FnMut(&mut Expr, SideColumn)) {
        let is_verdict = expr.ty == DataType::Bool
            && reads_clock(expr)
            && (!reads_columns(expr) || self.port(expr).is_some());
        if is_verdict || matches!(expr.kind, ExprKind::Column(_)) {
            let place = self.add(expr.clone());
            return f(expr, place);
        }
        expr.children_mut().for_each(|child| self.for_each_operand(child, f));
    }

    fn index(&self, (port, at): SideColumn) -> usize {
        port * self.inputs[0].exprs.len() + at
    }

    fn column(&self, place: SideColumn) -> Expr {
        Expr::column(self.index(place), self.inputs[place.0].exprs[place.1].ty)
    }

    /// Separates the inequalities between the sides, whose operands are then computed upstream.
    /// An operand that can fail stays behind any term that might be there to protect it.
    fn split_condition(
        &mut self,
        condition: Option<Expr>,
    ) -> (Vec<Inequality<SideColumn>>, Vec<Expr>) {
        let (mut inequalities, mut others) = (Vec::new(), Vec::new());
        let terms = terms_of(condition);
        for term in &terms {
            match Inequality::among(term, &terms) {
                Some(Inequality { less, greater, op, open, is_loose })
                    if self.port(less).zip(self.port(greater)).is_some_and(|(a, b)| a != b)
                        && (others.is_empty() || !term.can_fail())
                        && (open.is_none() || !is_risky(term)) =>
                {
                    let (less, greater) = (self.add(less.clone()), self.add(greater.clone()));
                    let open = open.map(|open| self.add(open.clone()));
                    inequalities.push(Inequality { less, greater, op, open, is_loose });
                }
                _ => others.push(term.clone()),
            }
        }
        (inequalities, others)
    }
}

/// The output columns that always hold the join key.
fn hashed_by(kind: JoinKind, key: &[Vec<usize>; 2], output: &[SideColumn]) -> Option<Vec<usize>> {
    let ports: &[usize] = match kind {
        JoinKind::Inner => &[0, 1],
        JoinKind::Left | JoinKind::Semi | JoinKind::Anti => &[0],
        JoinKind::Right => &[1],
        JoinKind::Full => &[],
    };
    let holds =
        |at: usize, &(port, column): &SideColumn| ports.contains(&port) && key[port][at] == column;
    (0..key[0].len()).map(|at| output.iter().position(|place| holds(at, place))).collect()
}

fn table(kind: JoinKind, port: usize, inputs: &Inputs) -> DraftTable {
    let counters = [("partners", DataType::Int8), ("count", DataType::Int8)];
    let skipped = usize::from(!JoinPlan::counts_partners(kind, port));
    DraftTable::new(["left", "right"][port], &inputs.types(), &counters[skipped..]).packed()
}
