//! Evaluates a correlated plan for many outer values at once.
//!
//! The domain is a relation of those values. Each operator is rewritten to carry them as its
//! leading columns, and to keep different values apart: they join the keys of an aggregate, the
//! partition of a window and the condition of a join. Where nothing is correlated any more, the
//! plan is simply joined with the domain.
//!
//! The step of a recursion is evaluated for all rounds at once in the same way. Its domain is the
//! numbers of the rounds, and it depends on them wherever it reads the work table.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use super::{as_of, swapped};
use crate::expr::{AggregateCall, CompareOp, Env, Expr, ExprKind};
use crate::plan::decorrelate::lift::{Lifted, lift};
use crate::plan::decorrelate::{or_empty, rebind};
use crate::plan::exprs::{has_one_form, int8, shifted};
use crate::plan::shared::SharedPlans;
use crate::plan::{Join, JoinKind, Plan, SharedScan};
use crate::types::DataType;

pub struct Domain<'a> {
    plan: Plan,
    /// `plan` in the form that may be copied. It is made when something first reads the domain.
    read: OnceCell<Plan>,
    columns: Vec<Expr>,
    /// For each `Outer` value, the expression over `columns` that gives it. It is `None` for a
    /// domain of rounds, which leaves `Outer` values alone.
    outers: Option<Vec<Expr>>,
    /// For each of `columns`, the expression over the `Outer` values that it equals.
    definitions: Vec<Expr>,
    /// The recursions whose work tables already carry the domain's columns.
    carriers: RefCell<BTreeSet<usize>>,
    shared: &'a SharedPlans<'a>,
    /// The shared plans that have been evaluated over this domain, by their old index.
    evaluated: RefCell<BTreeMap<usize, Plan>>,
}

impl<'a> Domain<'a> {
    fn new(plan: Plan, shared: &'a SharedPlans<'a>) -> Self {
        let (read, outers, definitions, carriers, evaluated) = Default::default();
        let columns = plan.column_exprs();
        Self { plan, read, columns, outers, definitions, carriers, shared, evaluated }
    }

    /// The distinct values that `args` take over `rows`.
    pub fn of_values(rows: Plan, args: &[Expr], shared: &'a SharedPlans<'a>) -> Self {
        let outer =
            |(index, arg): (usize, &Expr)| Expr { kind: ExprKind::Outer(index), ty: arg.ty };
        let mut definitions: Vec<_> = args.iter().enumerate().map(outer).collect();
        // 1.0 and 1.00 are equal, but a subquery may tell them apart.
        let loose = definitions.iter().filter(|outer| !has_one_form(outer.ty));
        let spellings: Vec<_> = loose.map(|outer| outer.clone().cast(DataType::Text)).collect();
        definitions.extend(spellings);
        // A constant key keeps the domain of an uncorrelated subquery from being a global aggregate.
        definitions.extend(args.is_empty().then(|| Expr::boolean(true)));

        let keys = definitions.iter().map(|value| rebind(value.clone(), 0, args)).collect();
        let plan = Plan::Aggregate { input: Box::new(rows), keys, calls: Vec::new() };
        Self { outers: Some(plan.column_exprs()), definitions, ..Self::new(plan, shared) }
    }

    /// Uses the outer rows themselves as the domain, duplicates included. That is right only for a
    /// plan that handles each row independently.
    pub fn of_rows(rows: Plan, args: Vec<Expr>, shared: &'a SharedPlans<'a>) -> Self {
        Self { read: rows.clone().into(), outers: Some(args), ..Self::new(rows, shared) }
    }

    /// The rounds of a recursion whose work table has the round's number and then these `types`.
    pub fn of_rounds(id: usize, types: &[DataType], shared: &'a SharedPlans<'a>) -> Self {
        let rows = Plan::WorkTable { id, types: [&[DataType::Int8], types].concat() };
        let keys = vec![Expr::column(0, DataType::Int8)];
        // The step runs once even if the seed is empty.
        let numbers = vec![rows.project(keys.clone()), Plan::unit().project(vec![int8(0)])];
        let plan = Plan::Aggregate { input: Plan::Union(numbers).into(), keys, calls: Vec::new() };
        Self { carriers: BTreeSet::from([id]).into(), ..Self::new(plan, shared) }
    }

    /// Whether any plan reads the domain, and so reads the outer rows a second time.
    pub fn is_read(&self) -> bool {
        self.read.get().is_some()
    }

    /// Whether the domain has other rows for each enclosing row or round.
    pub fn varies(&self) -> bool {
        self.plan.is_correlated() || !self.plan.work_tables().is_empty()
    }

    pub fn rows(&self) -> Plan {
        self.read.get_or_init(|| self.shared.share(self.plan.clone())).clone()
    }

    /// Lifts what it can out of `plan`, and evaluates the rest over this domain.
    pub fn lift(&self, plan: &Plan, env: &dyn Env) -> Lifted {
        lift(plan, &|rest| as_of::lift(&rest).unwrap_or_else(|| self.lift_by_evaluating(rest, env)))
    }

    /// Evaluates all of `plan` over this domain. The predicates tie its leading columns to the
    /// `Outer` values.
    pub fn lift_by_evaluating(&self, plan: Plan, env: &dyn Env) -> Lifted {
        let tie = |(column, value): (&Expr, &Expr)| same(column.clone(), value.clone());
        let predicates: Vec<_> = self.columns.iter().zip(&self.definitions).map(tie).collect();
        let plan = self.evaluate(plan, env);
        Lifted { columns: plan.column_exprs().split_off(predicates.len()), plan, predicates }
    }

    /// Builds a plan that gives each row of the domain, joined with each row that `plan` gives for
    /// it.
    pub fn evaluate(&self, mut plan: Plan, env: &dyn Env) -> Plan {
        if plan == Plan::unit() {
            return self.rows();
        }
        if !self.decides(&plan) && !matches!(plan, Plan::Expand { .. } | Plan::Project { .. }) {
            return Plan::join(JoinKind::Inner, self.rows(), plan, None);
        }
        if let Some(outers) = self.outers.as_ref().filter(|_| plan.work_tables().is_empty())
            && let Some(joined) = as_of::join(&plan, || self.rows(), outers)
        {
            return joined;
        }
        if let Plan::Join(join) = plan {
            return self.join(*join, env);
        }
        match &mut plan {
            Plan::Shared(scan) => return self.shared_plan(scan, env),
            Plan::WorkTable { types, .. } => {
                types.splice(..0, self.columns.iter().map(|column| column.ty));
            }
            Plan::Recursive { id, round, .. } => {
                self.carriers.borrow_mut().insert(*id);
                *round = round.map(|column| column + self.columns.len());
            }
            _ => {}
        }
        for expr in plan.exprs_mut() {
            *expr = self.carried(expr.clone());
        }
        for input in plan.inputs_mut() {
            *input = self.evaluate(input.take(), env);
        }
        let is_global = matches!(&plan, Plan::Aggregate { keys, .. } if keys.is_empty());
        match &mut plan {
            Plan::Values { rows, .. } => {
                let row = |row: &Vec<Expr>| self.rows().project([&self.columns[..], row].concat());
                return Plan::Union(rows.iter().map(row).collect());
            }
            Plan::Project { exprs: leading, .. }
            | Plan::Aggregate { keys: leading, .. }
            | Plan::Window { partition: leading, .. }
            | Plan::TopN { partition: leading, .. } => {
                leading.splice(..0, self.columns.iter().cloned());
            }
            _ => {}
        }
        if is_global { self.add_empty_groups(plan, env) } else { plan }
    }

    /// Whether the plan's rows depend on the domain's value.
    fn decides(&self, plan: &Plan) -> bool {
        let carriers = self.carriers.borrow();
        (self.outers.is_some() && plan.is_correlated())
            || (!carriers.is_empty() && !plan.work_tables().is_disjoint(&carriers))
    }

    /// Rewrites an expression for a row that begins with the domain's columns.
    fn carried(&self, expr: Expr) -> Expr {
        match &self.outers {
            Some(outers) => rebind(expr, self.columns.len(), outers),
            None => shifted(expr, self.columns.len()),
        }
    }

    /// Evaluates a shared plan once, however many readers it has.
    fn shared_plan(&self, scan: &SharedScan, env: &dyn Env) -> Plan {
        let known = self.evaluated.borrow().get(&scan.index).cloned();
        known.unwrap_or_else(|| {
            let plan = self.shared.add(self.evaluate(self.shared.opened(scan), env));
            self.evaluated.borrow_mut().insert(scan.index, plan.clone());
            plan
        })
    }

    /// An aggregate without keys has a row even for the values that give it no input.
    fn add_empty_groups(&self, groups: Plan, env: &dyn Env) -> Plan {
        let width = self.columns.len();
        let mut columns = self.columns.clone();
        if let Plan::Aggregate { calls, .. } = &groups {
            let value = |(at, call): (usize, &AggregateCall)| {
                or_empty(Expr::column(2 * width + at, call.ty), call, env)
            };
            columns.extend(calls.iter().enumerate().map(value));
        }
        let condition = Expr::and(self.agree_with(width));
        Plan::join(JoinKind::Left, self.rows(), groups, Some(condition)).project(columns)
    }

    fn join(&self, join: Join, env: &dyn Env) -> Plan {
        let Join { kind, left, right, condition, .. } = join;
        let (width, left_width) = (self.columns.len(), left.width());
        if matches!(kind, JoinKind::Inner | JoinKind::Right)
            && !self.decides(&left)
            && self.decides(&right)
        {
            // The left side then need not be joined with the domain.
            let kind = if kind == JoinKind::Right { JoinKind::Left } else { kind };
            return self.evaluate(swapped(kind, left, right, condition), env);
        }
        let terms = condition.into_iter().map(|term| self.carried(term));
        if !self.decides(&right) && !matches!(kind, JoinKind::Right | JoinKind::Full) {
            return Plan::join(
                kind,
                self.evaluate(left, env),
                right,
                Some(Expr::and(terms.collect())),
            );
        }

        // Both sides carry the domain; the right side's copy begins at `second`.
        let second = width + left_width;
        let skip_copy = |mut term: Expr| {
            term.map_columns(&|at| if at < second { at } else { at + width });
            term
        };
        let terms = self.agree_with(second).into_iter().chain(terms.map(skip_copy)).collect();
        let (left, right) = (self.evaluate(left, env), self.evaluate(right, env));
        let plan = Plan::join(kind, left, right, Some(Expr::and(terms)));
        if !kind.gives_right() {
            return plan;
        }
        let mut columns = plan.column_exprs();
        let copy: Vec<_> = columns.drain(second..second + width).collect();
        for (column, copy) in columns.iter_mut().zip(copy) {
            match kind {
                JoinKind::Right => *column = copy,
                JoinKind::Full => column.kind = ExprKind::Coalesce(vec![column.clone(), copy]),
                _ => {}
            }
        }
        plan.project(columns)
    }

    /// The conditions that the domain's columns equal their second copy, which begins at column
    /// `start`.
    fn agree_with(&self, start: usize) -> Vec<Expr> {
        let agree = |column: &Expr| same(column.clone(), shifted(column.clone(), start));
        self.columns.iter().map(agree).collect()
    }
}

fn same(left: Expr, right: Expr) -> Expr {
    Expr::compare(CompareOp::NotDistinct, left, right)
}
