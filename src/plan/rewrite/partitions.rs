//! Replaces the scan of a partitioned table by the union of the leaves that its filter can reach.
//! The later rewrites then choose a key or an index for each leaf.

use super::Context;
use crate::expr::Expr;
use crate::plan::exprs::{filtered, substitute};
use crate::plan::partition::Gates;
use crate::plan::{ColumnId, Leaf, PartitionNode, PartitionTree, Plan, RelationId, Scan, fold};
use crate::types::Datum;

pub fn rewrite(plan: &mut Plan, context: &Context) {
    // The first rows of the union are among the first rows of its branches, which an index may give.
    if let Plan::TopN { input, partition, order, offset: None, limit: Some(limit), with_ties } =
        plan
        && partition.is_empty()
        && !order.is_empty()
        && !order.iter().map(|key| &key.expr).chain([&*limit]).any(|it| context.is_volatile(it))
        && let Some(branches) = projected_branches(input, context)
    {
        let first_rows = |branch: Plan| Plan::TopN {
            input: branch.into(),
            partition: Vec::new(),
            order: order.clone(),
            offset: None,
            limit: Some(limit.clone()),
            with_ties: *with_ties,
        };
        let branches = match branches.len() {
            1 => branches,
            _ => branches.into_iter().map(first_rows).collect(),
        };
        **input = united(branches, input);
    } else if let Some(branches) = branches(plan, context) {
        *plan = united(branches, plan);
    } else {
        plan.inputs_mut().into_iter().for_each(|input| rewrite(input, context));
    }
}

fn united(mut branches: Vec<Plan>, replaced: &Plan) -> Plan {
    match branches.len() {
        0 => Plan::Values { rows: Vec::new(), types: replaced.types() },
        1 => branches.remove(0),
        _ => Plan::Union(branches),
    }
}

fn projected_branches(plan: &Plan, context: &Context) -> Option<Vec<Plan>> {
    let Plan::Project { input, exprs } = plan else { return branches(plan, context) };
    Some(branches(input, context)?.into_iter().map(|it| it.project(exprs.clone())).collect())
}

/// Returns a plan for each leaf that is left, if this is a partitioned table's scan or its filter.
fn branches(plan: &Plan, context: &Context) -> Option<Vec<Plan>> {
    let (input, predicate) = match plan {
        Plan::Filter { input, predicate } => (&**input, Some(predicate)),
        _ => (plan, None),
    };
    let Plan::Scan(scan) = input else { return None };
    let tree = context.facts.partitions(scan.relation)?;
    let mut branches = Vec::new();
    Expansion { tree: &tree, scan, predicate, context }.add(&tree.root, Vec::new(), &mut branches);
    Some(branches)
}

struct Expansion<'a> {
    tree: &'a PartitionTree,
    scan: &'a Scan,
    predicate: Option<&'a Expr>,
    context: &'a Context<'a>,
}

impl Expansion<'_> {
    /// `above` has the gates of the table and its ancestors that only the executor can decide.
    fn add(&self, table: &PartitionNode, above: Vec<Expr>, branches: &mut Vec<Plan>) {
        if let Some(leaf) = self.tree.leaves.get(&table.table) {
            return branches.push(self.branch(table.table, leaf, above));
        }
        let is_volatile = |expr: &Expr| self.context.is_volatile(expr);
        let keys = table.keys.iter().map(|key| self.over_scan(key)).collect();
        let gates = Gates { table, keys, is_volatile: &is_volatile };
        for (bound, partition) in &table.partitions {
            let gate = self.predicate.map_or(Expr::boolean(true), |it| gates.gate(bound, it));
            let gate = fold::folded(gate, &self.context.env);
            if gate.as_literal().is_none_or(|value| *value == Datum::Bool(true)) {
                self.add(partition, [above.clone(), gate.into_conjuncts()].concat(), branches);
            }
        }
    }

    /// Rewrites a key to read the scan's columns, if the scan has all that it needs.
    fn over_scan(&self, key: &Expr) -> Option<Expr> {
        let place = |column| self.scan.columns.iter().position(|it| usize::from(it.0.0) == column);
        let mut key =
            key.columns().into_iter().all(|it| place(it).is_some()).then(|| key.clone())?;
        key.map_columns(&|column| place(column).unwrap_or(column));
        Some(fold::folded(key, &self.context.env))
    }

    fn branch(&self, relation: RelationId, leaf: &Leaf, gates: Vec<Expr>) -> Plan {
        let (mut columns, mut outputs) = (Vec::new(), Vec::new());
        for &(id, ty) in &self.scan.columns {
            // A pseudo-column has the same id in every table.
            outputs.push(match leaf.columns.get(usize::from(id.0)).copied().unwrap_or(Some(id)) {
                Some(ColumnId::PARTITION) => Expr::literal(Datum::Oid(relation.0), ty),
                None => Expr::null(ty),
                Some(own) => {
                    columns.push((own, ty));
                    Expr::column(columns.len() - 1, ty)
                }
            });
        }
        let is_whole = columns.len() == outputs.len();
        let mut plan = Plan::Scan(Scan { relation, columns, lookup: None });
        if let Some(predicate) = self.predicate {
            plan = plan.filter(substitute(predicate.clone(), &outputs));
        }
        let plan = filtered(plan, gates);
        if is_whole { plan } else { plan.project(outputs) }
    }
}
