//! The subplans that several parts of a view read.
//!
//! A plan is a tree, so a subplan with two readers would have to be copied, and a chain of those
//! would double with each link. Such a subplan is instead kept once, in [`SharedPlans`], and each
//! reader gets a [`SharedScan`]. To the rewrites that is a leaf, like the scan of a table.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Facts, Plan};
use crate::error::Result;
use crate::expr::Expr;
use crate::types::DataType;

/// A stateless plan of up to this many nodes is copied. That costs less than another exchange, and
/// lets each reader push its own filters into it.
const MAX_COPIED_NODES: usize = 4;
/// The same for a correlated plan, whose predicates can be lifted only out of a copy.
const MAX_COPIED_CORRELATED_NODES: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct SharedScan {
    /// The plan's position among the shared plans. A shared plan reads only earlier ones.
    pub index: usize,
    /// The columns of the shared plan that this reader takes, in ascending order.
    pub columns: Vec<usize>,
    pub summary: Arc<Summary>,
}

/// What the rewrites may know about a shared plan.
#[derive(Debug, PartialEq)]
pub struct Summary {
    pub types: Vec<DataType>,
    pub keys: Vec<BTreeSet<usize>>,
    pub rows: f64,
    pub is_correlated: bool,
    pub work_tables: BTreeSet<usize>,
}

pub struct SharedPlans<'a> {
    facts: &'a dyn Facts,
    plans: RefCell<Vec<Plan>>,
}

/// A view's plan, with the subplans that it reads more than once.
pub struct ViewPlan {
    pub root: Plan,
    pub shared: BTreeMap<usize, SharedPart>,
}

/// The part of a shared plan that some reader needs.
pub struct SharedPart {
    pub plan: Plan,
    /// For each column of `plan`, the number by which a [`SharedScan`] asks for it.
    pub columns: Vec<usize>,
}

/// Takes the plans that a rewrite of a [`ViewPlan`] shares.
pub struct LateSharing {
    next: usize,
    added: Vec<SharedPart>,
}

impl SharedScan {
    pub fn types(&self) -> impl Iterator<Item = DataType> {
        self.columns.iter().map(|&column| self.summary.types[column])
    }
}

impl Summary {
    fn of(plan: &Plan, facts: &dyn Facts) -> Self {
        Self {
            types: plan.types(),
            keys: plan.unique_keys(facts),
            rows: plan.estimate_rows(facts),
            is_correlated: plan.is_correlated(),
            work_tables: plan.work_tables(),
        }
    }
}

impl<'a> SharedPlans<'a> {
    pub fn new(facts: &'a dyn Facts) -> Self {
        Self { facts, plans: RefCell::default() }
    }

    /// Gives a plan of the same rows that may be copied any number of times.
    pub fn share(&self, plan: Plan) -> Plan {
        let is_costly = |node: &Plan| {
            !node.inputs().is_empty() && !matches!(node, Plan::Filter { .. } | Plan::Project { .. })
        };
        let most = match plan.is_correlated() {
            true => MAX_COPIED_CORRELATED_NODES,
            false if plan.any(&is_costly) => 0,
            false => MAX_COPIED_NODES,
        };
        if plan.node_count() <= most { plan } else { self.add(plan) }
    }

    /// Keeps the plan whatever its size, and gives a scan of it.
    pub fn add(&self, plan: Plan) -> Plan {
        let (summary, mut plans) = (Summary::of(&plan, self.facts).into(), self.plans.borrow_mut());
        let scan = SharedScan { index: plans.len(), columns: (0..plan.width()).collect(), summary };
        plans.push(plan);
        Plan::Shared(scan)
    }

    /// A copy of the plan behind a scan.
    pub fn opened(&self, scan: &SharedScan) -> Plan {
        selected(self.plans.borrow()[scan.index].clone(), &scan.columns)
    }

    /// Puts each plan that has one reader in that reader's place, and applies `optimize` to the
    /// others and to the root. A shared plan is optimized before its readers, which learn its keys
    /// from that, and again after them, to drop the columns that none of them reads.
    pub fn settle(
        self,
        mut root: Plan,
        optimize: impl Fn(Plan) -> Result<Plan>,
    ) -> Result<ViewPlan> {
        let mut plans = self.plans.into_inner();
        let mut readers = vec![0; plans.len()];
        for_each_scan(&root, |scan| readers[scan.index] += 1);
        for (index, plan) in plans.iter().enumerate().rev() {
            if readers[index] > 0 {
                for_each_scan(plan, |scan| readers[scan.index] += 1);
            }
        }

        let mut summaries = BTreeMap::new();
        for index in (0..plans.len()).filter(|&index| readers[index] > 1) {
            let mut plan = plans[index].take();
            inline(&mut plan, &mut plans, &summaries);
            plans[index] = optimize(plan)?;
            summaries.insert(index, Summary::of(&plans[index], self.facts).into());
        }
        inline(&mut root, &mut plans, &summaries);
        let root = optimize(root)?;

        let (mut wanted, mut shared) = (BTreeMap::<usize, BTreeSet<usize>>::new(), BTreeMap::new());
        let note_scans = |plan: &Plan, wanted: &mut BTreeMap<usize, BTreeSet<usize>>| {
            for_each_scan(plan, |scan| wanted.entry(scan.index).or_default().extend(&scan.columns));
        };
        note_scans(&root, &mut wanted);
        while let Some((index, columns)) = wanted.pop_last() {
            let (mut plan, columns) = (plans[index].take(), Vec::from_iter(columns));
            if columns.len() < plan.width() {
                plan = optimize(selected(plan, &columns))?;
            }
            note_scans(&plan, &mut wanted);
            shared.insert(index, SharedPart { plan, columns });
        }
        Ok(ViewPlan { root, shared })
    }
}

impl ViewPlan {
    /// Applies a rewrite that comes after the optimizer to the root and to each shared plan.
    pub fn rewrite(
        &mut self,
        mut rewrite: impl FnMut(&mut Plan, &mut LateSharing) -> Result<()>,
    ) -> Result<()> {
        let next = self.shared.last_key_value().map_or(0, |(last, _)| last + 1);
        let mut sharing = LateSharing { next, added: Vec::new() };
        let plans = self.shared.values_mut().map(|part| &mut part.plan);
        plans.chain([&mut self.root]).try_for_each(|plan| rewrite(plan, &mut sharing))?;
        self.shared.extend((next..).zip(sharing.added));
        Ok(())
    }
}

impl LateSharing {
    /// Gives a scan of `plan`, which has the keys and the size of `like`. The columns of `like` must
    /// be the first of `plan`.
    pub fn share(&mut self, plan: Plan, like: &Plan, facts: &dyn Facts) -> Plan {
        let summary = Summary { types: plan.types(), ..Summary::of(like, facts) }.into();
        let (index, columns) = (self.next + self.added.len(), Vec::from_iter(0..plan.width()));
        self.added.push(SharedPart { plan, columns: columns.clone() });
        Plan::Shared(SharedScan { index, columns, summary })
    }
}

/// Gives each scan its plan's new summary. A plan that has none has no other reader, and replaces
/// the scan.
fn inline(plan: &mut Plan, plans: &mut [Plan], summaries: &BTreeMap<usize, Arc<Summary>>) {
    while let Plan::Shared(scan) = plan {
        match summaries.get(&scan.index) {
            Some(summary) => return scan.summary = summary.clone(),
            None => *plan = selected(plans[scan.index].take(), &scan.columns),
        }
    }
    plan.inputs_mut().into_iter().for_each(|input| inline(input, plans, summaries));
}

fn selected(plan: Plan, columns: &[usize]) -> Plan {
    let types = plan.types();
    if columns.len() == types.len() {
        return plan;
    }
    plan.project(columns.iter().map(|&column| Expr::column(column, types[column])).collect())
}

fn for_each_scan(plan: &Plan, mut f: impl FnMut(&SharedScan)) {
    plan.visit(&mut |node| {
        if let Plan::Shared(scan) = node {
            f(scan);
        }
    });
}
