//! Restates a plan as the nodes that PostgreSQL would call it, with the fields that tools read.
//!
//! PostgreSQL has no nodes for filters and projections, so those become the `Filter` and the `Output`
//! of the node beneath them. The planner has no costs, so a node's cost is the number of rows that it
//! and the nodes beneath it are estimated to give.

use super::document::{Fields, Value};
use super::names::{self, named};
use super::{Explained, estimated_rows, millis, per_loop};
use crate::batch::NodeFigures;
use crate::catalog::{Catalog, KeyConstraint};
use crate::error::{Result, bail};
use crate::expr::{Expr, SortKey};
use crate::limits::MAX_EXPLAINED_DEPTH;
use crate::plan::{Join, Plan, RelationId, Scan, WriteAction, describe_range};

/// The width that is assumed for a value of a type whose length varies.
const VARIABLE_WIDTH: i64 = 32;

struct Node {
    fields: Fields,
    columns: Vec<String>,
    cost: f64,
}

/// A plan to describe, with the fields that relate it to its parent.
type Child<'a> = (&'a Plan, Fields);

/// Describes the query's root. Its WITH queries and subqueries are among its children.
pub fn root(explained: &Explained, catalog: &Catalog) -> Result<Fields> {
    let subplan = |role: &str, name: String| {
        vec![("Parent Relationship", Value::text(role)), ("Subplan Name", Value::Text(name))]
    };
    let ctes = explained.query.ctes.iter().enumerate();
    let ctes = ctes.map(|(index, plan)| (plan, subplan("InitPlan", format!("CTE {index}"))));
    let subqueries = explained.query.subqueries.iter().enumerate();
    let subqueries =
        subqueries.map(|(id, it)| (&it.plan, subplan("SubPlan", format!("SubPlan {id}"))));
    let root = (&explained.query.root, Vec::new());
    Ok(Describer { explained, catalog }.node(root, ctes.chain(subqueries).collect(), 0)?.fields)
}

struct Describer<'a> {
    explained: &'a Explained<'a>,
    catalog: &'a Catalog,
}

impl Describer<'_> {
    fn node(&self, (top, kinship): Child, subplans: Vec<Child>, depth: usize) -> Result<Node> {
        if depth > MAX_EXPLAINED_DEPTH {
            bail!(StatementTooComplex, "plan is too deep to explain in this format");
        }
        let (mut core, mut folded) = (top, Vec::new());
        while let Plan::Filter { input, .. } | Plan::Project { input, .. } = core {
            folded.push(core);
            core = input;
        }
        let inputs = children(core).into_iter().map(|it| self.node(it, Vec::new(), depth + 1));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let subplans = subplans.into_iter().map(|it| self.node(it, Vec::new(), depth + 1));
        let subplans = subplans.collect::<Result<Vec<_>>>()?;

        let given: Vec<_> = inputs.iter().flat_map(|input| input.columns.clone()).collect();
        let (kind, details) = self.identify(core, &inputs, &given);
        let mut fields = vec![("Node Type", Value::text(kind))];
        fields.extend(kinship);
        fields.extend(["Parallel Aware", "Async Capable"].map(|name| (name, Value::bare(false))));
        fields.extend(details);

        let (mut columns, mut filters) = (names::of_node(core, given, self.catalog), Vec::new());
        for step in folded.iter().rev() {
            match step {
                Plan::Filter { predicate, .. } => filters.push(condition(predicate, &columns)),
                _ => columns = names::of_node(step, columns, self.catalog),
            }
        }
        let below = inputs.iter().chain(&subplans).fold(0.0, |sum, input| sum + input.cost);
        let is_lookup = matches!(core, Plan::Scan(scan) if is_narrowed(scan));
        let cost = below + estimated_rows(if is_lookup { top } else { core }, self.explained.facts);
        if self.explained.options.shows_costs {
            let is_blocking = matches!(core, Plan::Sort { .. } | Plan::Aggregate { .. });
            fields.extend(self.estimates(top, if is_blocking { below } else { 0.0 }, cost));
        }
        fields.extend(self.actuals(top));
        if self.explained.options.is_verbose {
            fields.push(("Output", Value::List(columns.clone())));
        }
        if !filters.is_empty() {
            fields.push(("Filter", Value::Text(filters.join(" AND "))));
            fields.extend(self.explained.profile.map(|profile| {
                let (all, kept) = (profile.of(core), profile.of(top));
                let removed = per_loop(all.rows.saturating_sub(kept.rows), kept.loops);
                ("Rows Removed by Filter", Value::bare(removed))
            }));
        }
        let plans: Vec<_> = inputs.into_iter().chain(subplans).map(|it| it.fields).collect();
        fields.extend((!plans.is_empty()).then_some(("Plans", Value::Groups(plans))));
        Ok(Node { fields, columns, cost })
    }

    fn estimates(&self, node: &Plan, startup_cost: f64, total_cost: f64) -> Fields {
        let widths = node.types().into_iter().map(|ty| i64::from(ty.length()));
        let width: i64 = widths.map(|width| if width > 0 { width } else { VARIABLE_WIDTH }).sum();
        vec![
            ("Startup Cost", Value::Bare(format!("{startup_cost:.2}"))),
            ("Total Cost", Value::Bare(format!("{total_cost:.2}"))),
            (
                "Plan Rows",
                Value::Bare(format!("{:.0}", estimated_rows(node, self.explained.facts))),
            ),
            ("Plan Width", Value::bare(width)),
        ]
    }

    fn actuals(&self, node: &Plan) -> Fields {
        let Some(profile) = self.explained.profile else { return Vec::new() };
        let (NodeFigures { loops, rows, startup, total }, mut fields) = (profile.of(node), vec![]);
        if self.explained.options.shows_timing {
            fields.push(("Actual Startup Time", Value::Bare(millis(startup, loops))));
            fields.push(("Actual Total Time", Value::Bare(millis(total, loops))));
        }
        fields.push(("Actual Rows", Value::bare(per_loop(rows, loops))));
        fields.push(("Actual Loops", Value::bare(loops)));
        fields
    }

    /// Returns the node's type, and the fields that go with it. `given` names its inputs' columns.
    fn identify(&self, node: &Plan, inputs: &[Node], given: &[String]) -> (&'static str, Fields) {
        let text = |name, text: &str| (name, Value::text(text));
        let list = |name, exprs: &[Expr]| {
            let items: Vec<_> = exprs.iter().map(|expr| named(expr, given)).collect();
            (!items.is_empty()).then_some((name, Value::List(items)))
        };
        match node {
            Plan::Scan(scan) => self.scan(scan),
            Plan::Values { rows, .. } if rows.len() > 1 => {
                ("Values Scan", vec![text("Alias", "*VALUES*")])
            }
            Plan::Values { .. } | Plan::Filter { .. } | Plan::Project { .. } | Plan::Shared(_) => {
                ("Result", Vec::new())
            }
            Plan::Expand { calls, input, .. } if is_unit(input) && !calls.is_empty() => {
                let name = calls[0].function.name;
                ("Function Scan", vec![text("Function Name", name), text("Alias", name)])
            }
            Plan::Expand { .. } => ("ProjectSet", Vec::new()),
            Plan::Join(join) => describe_join(join, inputs, given),
            Plan::Apply { kind, condition: test, .. } => {
                let filter = test.iter().map(|it| text("Join Filter", &condition(it, given)));
                let kind = text("Join Type", &format!("{kind:?}"));
                ("Nested Loop", [kind].into_iter().chain(filter).collect())
            }
            Plan::Aggregate { keys, .. } => {
                let strategy = text("Strategy", if keys.is_empty() { "Plain" } else { "Hashed" });
                let fields = [strategy, text("Partial Mode", "Simple")];
                ("Aggregate", fields.into_iter().chain(list("Group Key", keys)).collect())
            }
            Plan::Window { .. } => ("WindowAgg", Vec::new()),
            Plan::Sort { order, .. } => ("Sort", sort_key(order, given).into_iter().collect()),
            Plan::TopN { partition, order, .. } => {
                let keys = list("Group Key", partition).into_iter().chain(sort_key(order, given));
                (if partition.is_empty() { "Limit" } else { "Unique" }, keys.collect())
            }
            Plan::Union(_) => ("Append", Vec::new()),
            Plan::SetOp { kind, all, .. } => {
                let command = format!("{kind:?}{}", if *all { " All" } else { "" });
                ("SetOp", vec![text("Strategy", "Hashed"), text("Command", &command)])
            }
            Plan::Cte { index, .. } => {
                let name = index.to_string();
                ("CTE Scan", vec![text("CTE Name", &name), text("Alias", &name)])
            }
            Plan::Recursive { .. } => ("Recursive Union", Vec::new()),
            Plan::WorkTable { .. } => ("WorkTable Scan", Vec::new()),
            Plan::Lock { .. } => ("LockRows", Vec::new()),
            Plan::Write(write) => {
                let operation = match write.action {
                    WriteAction::Insert { .. } => "Insert",
                    WriteAction::Update { .. } => "Update",
                    WriteAction::Delete | WriteAction::DeleteStored => "Delete",
                };
                let mut fields = vec![text("Operation", operation)];
                fields.extend(self.relation(write.target.table));
                ("ModifyTable", fields)
            }
        }
    }

    fn scan(&self, scan: &Scan) -> (&'static str, Fields) {
        let Some(lookup) = scan.lookup.as_deref() else {
            return ("Seq Scan", self.relation(scan.relation));
        };
        let mut indexes = self.catalog.indexes_on(scan.relation);
        let index = indexes.find(|(named, index)| match lookup.index {
            Some(id) => named.id == id,
            None => index.constraint == Some(KeyConstraint::PrimaryKey),
        });
        // A materialized view is stored by a key that has no name.
        let name = index.map_or("key", |(index, _)| &index.name);
        let mut fields =
            vec![("Scan Direction", Value::text("Forward")), ("Index Name", Value::text(name))];
        fields.extend(self.relation(scan.relation));
        let range = is_narrowed(scan).then(|| Value::text(describe_range(lookup).trim_start()));
        fields.extend(range.map(|range| ("Index Cond", range)));
        ("Index Scan", fields)
    }

    fn relation(&self, id: RelationId) -> Fields {
        let Some(relation) = self.catalog.relation(id) else { return Vec::new() };
        let schema = self.catalog.schema(relation.schema);
        let schema = schema.filter(|_| self.explained.options.is_verbose);
        let mut fields = vec![("Relation Name", Value::text(&relation.name))];
        fields.extend(schema.map(|schema| ("Schema", Value::text(&schema.name))));
        fields.push(("Alias", Value::text(&relation.name)));
        fields
    }
}

fn children(node: &Plan) -> Vec<Child<'_>> {
    let role = |index| match (node, index) {
        (Plan::Union(_), _) => "Member",
        (_, 0) => "Outer",
        _ => "Inner",
    };
    let mut inputs = node.inputs();
    inputs.retain(|input| !(matches!(node, Plan::Expand { .. }) && is_unit(input)));
    let kinship = |index| vec![("Parent Relationship", Value::text(role(index)))];
    inputs.into_iter().enumerate().map(|(index, input)| (input, kinship(index))).collect()
}

fn describe_join(join: &Join, inputs: &[Node], given: &[String]) -> (&'static str, Fields) {
    let mut fields = vec![("Join Type", Value::Text(format!("{:?}", join.kind)))];
    let (left, right) = given.split_at(inputs.first().map_or(0, |left| left.columns.len()));
    let keys = join.keys.iter();
    let keys =
        keys.map(|key| format!("({} = {})", named(&key.left, left), named(&key.right, right)));
    let keys: Vec<_> = keys.collect();
    fields.extend((!keys.is_empty()).then(|| ("Hash Cond", Value::Text(keys.join(" AND ")))));
    let filter = join.condition.iter().map(|it| Value::Text(condition(it, given)));
    fields.extend(filter.map(|filter| ("Join Filter", filter)));
    (if keys.is_empty() { "Nested Loop" } else { "Hash Join" }, fields)
}

fn sort_key(order: &[SortKey], columns: &[String]) -> Option<(&'static str, Value)> {
    let direction = |key: &SortKey| if key.order.descending { " DESC" } else { "" };
    let keys = order.iter().map(|key| named(&key.expr, columns) + direction(key));
    (!order.is_empty()).then(|| ("Sort Key", Value::List(keys.collect())))
}

fn condition(predicate: &Expr, columns: &[String]) -> String {
    format!("({})", named(predicate, columns))
}

fn is_narrowed(scan: &Scan) -> bool {
    scan.lookup.as_ref().is_some_and(|lookup| lookup.narrows())
}

fn is_unit(plan: &Plan) -> bool {
    *plan == Plan::unit()
}
