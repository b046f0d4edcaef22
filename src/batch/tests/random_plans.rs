//! Random plans give the same rows with and without the rewrites, and with and without spilling.
//! Their unique keys hold.

use std::collections::HashSet;
use std::rc::Rc;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::expr::ExprKind;
use crate::plan::{SetOpKind, optimize_for_view};

const SEEDS: u64 = 3000;
const TABLES: u32 = 3;

struct Generator {
    random: StdRng,
    subqueries: Vec<Subquery>,
    /// How many outer values are in scope.
    outers: usize,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    fn small_value(&mut self) -> Option<i32> {
        Some(self.below(5) as i32).filter(|value| *value < 4)
    }

    fn table(&mut self) -> Vec<Row> {
        let row =
            |key| [Some(key), self.small_value(), self.small_value()].map(Datum::from).to_vec();
        let rows: Vec<Row> = (0..6).map(row).collect();
        rows.into_iter().filter(|_| self.below(5) > 0).collect()
    }

    fn column(&mut self, width: usize) -> Expr {
        col(self.below(width))
    }

    fn value(&mut self, width: usize) -> Expr {
        match self.below(12) {
            0 | 1 => Expr::literal(self.small_value().into(), INT),
            2..=4 if self.outers > 0 => outer(self.below(self.outers)),
            5 => Expr { kind: ExprKind::Coalesce(vec![self.column(width), int(1)]), ty: INT },
            _ => self.column(width),
        }
    }

    fn predicate(&mut self, width: usize, depth: usize) -> Expr {
        let pair = |this: &mut Self| [(); 2].map(|()| this.predicate(width, depth - 1)).to_vec();
        match self.below(if depth == 0 { 7 } else { 15 }) {
            0..=3 => eq(self.column(width), self.value(width)),
            4 => self.column(width).is_null(),
            5 | 6 => {
                let op = [CompareOp::Lt, CompareOp::GtEq, CompareOp::NotDistinct][self.below(3)];
                Expr::compare(op, self.value(width), self.value(width))
            }
            7..=9 => Expr::and(pair(self)),
            10 => Expr::or(pair(self)),
            11 => self.predicate(width, depth - 1).negated(),
            _ => self.subquery_predicate(width, depth - 1),
        }
    }

    fn subquery_predicate(&mut self, width: usize, depth: usize) -> Expr {
        let mut args: Vec<Expr> = (0..self.below(3)).map(|_| self.value(width)).collect();
        let plan = self.correlated(args.len(), depth);
        let operand = self.column(width);
        match self.below(3) {
            0 => {
                let exists = subquery(&mut self.subqueries, SubqueryKind::Exists, plan, args);
                if self.below(2) == 0 { exists } else { exists.negated() }
            }
            1 => {
                let test = eq(outer(args.len()), col(0));
                args.push(operand);
                subquery(&mut self.subqueries, SubqueryKind::Any { operands: 1, test }, plan, args)
            }
            _ => {
                let plan = self.aggregate(plan, Vec::new());
                eq(operand, subquery(&mut self.subqueries, SubqueryKind::Scalar, plan, args))
            }
        }
    }

    fn correlated(&mut self, outers: usize, depth: usize) -> Plan {
        let visible = if self.below(3) == 0 { outers } else { 0 };
        let enclosing = std::mem::replace(&mut self.outers, visible);
        let plan = self.plan(depth);
        self.outers = enclosing;
        let terms = (0..outers).map(|index| eq(self.column(plan.width()), outer(index)));
        let predicate = Expr::and(terms.collect());
        plan.filter(predicate)
    }

    fn aggregate(&mut self, input: Plan, keys: Vec<Expr>) -> Plan {
        let call = aggregate_call(["count", "min"][self.below(2)], self.column(input.width()));
        let plan = Plan::Aggregate { input: Box::new(input), keys, calls: vec![call] };
        let as_int4 = plan.column_exprs().into_iter().map(|column| column.cast(INT)).collect();
        plan.project(as_int4)
    }

    fn projected(&mut self, input: Plan, width: usize) -> Plan {
        let exprs = (0..width).map(|_| self.value(input.width())).collect();
        input.project(exprs)
    }

    fn plan(&mut self, depth: usize) -> Plan {
        if depth == 0 {
            return scan(self.random.random_range(0..TABLES));
        }
        let input = self.plan(depth - 1);
        let (width, other_depth) = (input.width(), self.below(depth));
        match self.below(16) {
            0..=3 => input.filter(self.predicate(width, 2.min(depth))),
            4 | 5 => self.projected(input, 3),
            6..=10 => {
                let (kind, right) =
                    (JOIN_KINDS[self.below(9).saturating_sub(3)], self.plan(other_depth));
                let link = eq(self.column(width), col(width + self.below(right.width())));
                let terms = [link, self.predicate(width + right.width(), 1)];
                let terms = terms.into_iter().filter(|_| self.below(3) > 0).collect();
                Plan::join(kind, input, right, Some(Expr::and(terms)))
            }
            11 => {
                let keys = (0..self.below(3)).map(|_| self.column(width)).collect();
                self.aggregate(input, keys)
            }
            12 => {
                let args: Vec<Expr> = (0..self.below(2)).map(|_| self.value(width)).collect();
                let right = Box::new(self.correlated(args.len(), other_depth));
                let condition = Some(self.predicate(width + right.width(), 0));
                Plan::Apply {
                    kind: JOIN_KINDS[self.below(2)],
                    left: Box::new(input),
                    right,
                    args,
                    condition,
                }
            }
            13 => {
                let partition = (0..self.below(2)).map(|_| self.column(width)).collect();
                top_n(input, partition, (0..width).collect(), self.below(2) as i64, 2, false)
            }
            choice => {
                let other = self.plan(other_depth);
                let [left, right] = [input, other].map(|side| Box::new(self.projected(side, 2)));
                if choice == 14 {
                    return Plan::Union(vec![*left, *right]);
                }
                let kind = [SetOpKind::Intersect, SetOpKind::Except][self.below(2)];
                Plan::SetOp { kind, all: self.below(2) == 0, left, right }
            }
        }
    }
}

fn random_case(seed: u64) -> (Query, Rc<MemorySource>) {
    let mut generator =
        Generator { random: StdRng::seed_from_u64(seed), subqueries: Vec::new(), outers: 0 };
    let mut source = MemorySource::new((0..TABLES).map(|_| generator.table()).collect());
    source.claimed_rows = seed.is_multiple_of(2).then_some(10_000);
    let source = Rc::new(source);
    let root = generator.plan(1 + seed as usize % 4);
    let query = Query { root, subqueries: generator.subqueries, ctes: Vec::new() };
    (query, source)
}

#[test]
fn rewrites_keep_the_result() {
    for seed in 0..SEEDS {
        let (query, source) = random_case(seed);
        let expected = sorted(run(query.clone(), &source).unwrap());

        let mut rewritten = vec![optimize(query.clone(), &*source, &TimeZone::utc()).unwrap()];
        if query.subqueries.is_empty() {
            rewritten.push(
                optimize_for_view(query.root.clone(), &*source, &TimeZone::utc()).unwrap().into(),
            );
        }
        for plan in rewritten {
            let explain = |query: &Query| query.explain(&*source).join("\n");
            let story = format!("seed {seed}\n{}\nbecame\n{}", explain(&query), explain(&plan));
            for key in plan.root.unique_keys(&*source) {
                let values = |row: &Row| key.iter().map(|column| row[*column].clone()).collect();
                let distinct: HashSet<Row> = expected.iter().map(values).collect();
                assert_eq!(distinct.len(), expected.len(), "key {key:?}, {story}");
            }
            assert_eq!(run(plan, &source).map(sorted).as_ref(), Ok(&expected), "{story}");
        }
    }
}

#[test]
fn spilling_keeps_the_result() {
    for seed in 0..SEEDS / 3 {
        let (query, source) = random_case(seed);
        let expected = run(query.clone(), &source).map(sorted);
        for plan in [optimized(query.clone(), &source), query] {
            let odds = [0.1, 0.5, 1.0][seed as usize % 3];
            let found = spilling::run_refused(&plan, &source, seed, odds).map(sorted);
            assert_eq!(found, expected, "seed {seed}\n{}", plan.explain(&*source).join("\n"));
        }
    }
}
