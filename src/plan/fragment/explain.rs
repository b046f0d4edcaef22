//! A job as the lines of EXPLAIN: each fragment with its head, transforms, outputs and state.

use serde::Serialize;

use super::{
    Arrangement, Distribution, FragmentPlan, Head, Hold, JobGraph, JoinPlan, OperatorPlan, Output,
    Transform,
};
use crate::plan::explain::{clause, list};
use crate::plan::{Facts, RelationId};
use crate::types::SortOrder;

#[derive(Serialize)]
pub struct FragmentText {
    pub distribution: String,
    pub head: String,
    #[serde(rename = "steps")]
    pub transforms: Vec<String>,
    pub outputs: Vec<String>,
}

impl JobGraph {
    pub fn explain(&self, facts: &dyn Facts) -> Vec<String> {
        let mut lines = Vec::new();
        for (number, fragment) in self.fragments.iter().enumerate() {
            let text = fragment.plan.describe(fragment.distribution, &|id| facts.relation(id).name);
            lines.extend(text.lines(number));
            if !fragment.tables.is_empty() {
                let roles = fragment.tables.iter().map(|table| table.role);
                lines.push(format!("  State: {}", list(roles)));
            }
        }
        lines
    }
}

impl FragmentPlan {
    pub fn describe(
        &self,
        distribution: Distribution,
        name_of: &dyn Fn(RelationId) -> String,
    ) -> FragmentText {
        FragmentText {
            distribution: match distribution {
                Distribution::Hash => "hash".to_owned(),
                Distribution::Single => "single".to_owned(),
                Distribution::Upstream(id) => format!("vnodes of {}", name_of(id)),
            },
            head: match &self.head {
                Head::Scan(scan) if scan.is_looked_up => {
                    format!("Scan {} for changes only", name_of(scan.relation))
                }
                Head::Scan(scan) => {
                    format!("Scan {} in phase {}", name_of(scan.relation), scan.phase)
                }
                Head::Operator(operator) => describe_operator(operator) + &describe_hold(self.hold),
            },
            transforms: self.transforms.iter().map(describe_transform).collect(),
            outputs: (0..self.outputs.len()).map(|at| self.describe_fork(at)).collect(),
        }
    }

    fn describe_fork(&self, output: usize) -> String {
        let transforms = self.forks.get(&output).into_iter().flatten().map(describe_transform);
        transforms.chain([describe_output(&self.outputs[output])]).collect::<Vec<_>>().join(" -> ")
    }
}

impl FragmentText {
    pub fn lines(&self, number: usize) -> Vec<String> {
        let title = format!("Fragment {number} ({})", self.distribution);
        let body = [&self.head].into_iter().chain(&self.transforms).chain(&self.outputs);
        [title].into_iter().chain(body.map(|line| format!("  {line}"))).collect()
    }
}

fn describe_operator(operator: &OperatorPlan) -> String {
    match operator {
        OperatorPlan::Values(rows) => format!("Values: {} rows", rows.len()),
        OperatorPlan::RoundLimit { .. } => "Round Limit".to_owned(),
        OperatorPlan::Merge => "Merge".to_owned(),
        OperatorPlan::Unique(plan) => format!("Unique{}", clause("by", &plan.labels)),
        OperatorPlan::Aggregate(plan) => {
            let calls = plan.calls.iter().map(|(call, _)| call.function.name);
            let growth = if plan.is_append_only { ", append-only" } else { "" };
            format!("Aggregate{}{}{growth}", columns("by", &plan.key), clause("of", calls))
        }
        OperatorPlan::Join(plan) => describe_join(plan),
        OperatorPlan::TopN(plan) => format!(
            "TopN{}{}{}{}{}{}",
            describe_arrangement(&plan.rows),
            clause("offset", Some(plan.offset).filter(|offset| *offset > 0)),
            clause("limit", plan.limit),
            if plan.with_ties { " with ties" } else { "" },
            if plan.is_numbered { ", numbered" } else { "" },
            if plan.is_append_only { ", append-only" } else { "" },
        ),
        OperatorPlan::Window(plan) => {
            let calls = plan.calls.iter().map(|call| call.function.name);
            format!("Window{}{}", describe_arrangement(&plan.rows), clause("of", calls))
        }
        OperatorPlan::Clock(plan) => format!("Clock{}", clause("watching", &plan.readings)),
        OperatorPlan::Running(plan) => {
            let calls = plan.calls.iter().map(|call| call.function.name);
            format!("Running Window{}{}", describe_arrangement(&plan.rows), clause("of", calls))
        }
        OperatorPlan::Temporal(plan) => {
            format!("Temporal #{} {} the clock's bound", plan.column, plan.op.symbol())
        }
    }
}

fn describe_hold(hold: Option<Hold>) -> String {
    match hold {
        Some(Hold::ByRound { column, .. }) => format!(", one round of #{column} at a time"),
        Some(Hold::UntilSettled) => ", after the last round".to_owned(),
        None => String::new(),
    }
}

fn describe_join(plan: &JoinPlan) -> String {
    let [left, right] = &plan.sides;
    let keys = left.key.iter().zip(&right.key).map(|(l, r)| format!("#{l} = #{}", left.width + r));
    let ordered = [("left", left), ("right", right)].into_iter().filter_map(|(name, side)| {
        Some(match side.band.as_ref()? {
            band if band.is_threshold => format!("{name} against a threshold"),
            band if band.is_of_ranges => format!("{name} as ranges"),
            _ => name.to_owned(),
        })
    });
    format!(
        "{:?} {}Join{}{}{}{}{}",
        plan.kind,
        if plan.lookup.is_some() { "Lookup " } else { "" },
        clause("on", keys),
        clause("where", &plan.conditions),
        clause("ordering", ordered),
        columns("giving", &plan.output),
        if plan.lookup.as_ref().is_some_and(|it| it.is_append_only) { ", append-only" } else { "" },
    )
}

fn describe_arrangement(rows: &Arrangement) -> String {
    format!("{}{}", columns("per", &rows.partition), ordered_columns(&rows.order))
}

fn describe_transform(transform: &Transform) -> String {
    match transform {
        Transform::Filter(predicate) => format!("Filter: {predicate}"),
        Transform::Project(exprs) => format!("Project: {}", list(exprs)),
        Transform::Expand { calls, .. } => {
            format!("Expand: {}", list(calls.iter().map(|call| call.function.name)))
        }
        Transform::Repeat(times) => format!("Repeat: {times}"),
    }
}

fn describe_output(output: &Output) -> String {
    match output {
        Output::Exchange { to, port, key } => {
            format!("Exchange to fragment {to}, port {port}{}", columns("by", key))
        }
        Output::Materialize { key, is_unique, .. } => {
            format!(
                "Materialize{}{}",
                ordered_columns(key),
                if *is_unique { " (unique)" } else { "" }
            )
        }
    }
}

fn ordered_columns(key: &[(usize, SortOrder)]) -> String {
    let direction = |order: &SortOrder| if order.descending { " DESC" } else { "" };
    clause("by", key.iter().map(|(column, order)| format!("#{column}{}", direction(order))))
}

fn columns(word: &str, columns: &[usize]) -> String {
    clause(word, columns.iter().map(|column| format!("#{column}")))
}
