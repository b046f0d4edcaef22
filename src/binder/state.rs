//! What is gathered while one statement is bound, and how it becomes the result.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::function::Inlining;
use super::names::Names;
use super::position::At;
use super::query::{Cte, Output};
use super::scope::Level;
use super::variables::{Field, Variable};
use super::view_order::sort_reads;
use super::{BindContext, Bound, Command, OutputColumn};
use crate::error::{Result, bail};
use crate::expr::DomainRules;
use crate::plan::{Plan, Query, Subquery, Volatiles};
use crate::types::{DataType, TimeZone};

/// A WITH query with more readers is computed once, even if it says NOT MATERIALIZED.
const MAX_SHARED_PLAN_COPIES: usize = 16;

pub struct Binder<'a> {
    pub context: BindContext<'a>,
    /// The time zone in which literals are read. A stored definition has its own.
    pub zone: TimeZone,
    pub names: Names,
    pub parameters: Option<Vec<DataType>>,
    /// The constraints of the domains that have been cast to, so that each is bound only once.
    pub domain_rules: Vec<Arc<DomainRules>>,
    /// Where the fields of each listed row are written, by where the row is. A stored definition
    /// must know which of its strings were read as an enum's labels.
    pub field_places: HashMap<At, Vec<At>>,
    pub variables: Vec<Variable>,
    /// The queries that enclose the expression being bound, outermost first.
    pub levels: Vec<Level>,
    /// The WITH queries that are in scope, innermost last.
    pub ctes: Vec<Cte>,
    pub subqueries: Vec<Subquery>,
    pub subquery_results: Vec<Field>,
    pub shared_plans: Vec<SharedPlan>,
    pub inlining: Inlining,
    pub recursions: usize,
    pub grown_nodes: usize,
    pub joins: usize,
    /// Whether the rows that an outer join may lack get a column that says they are there.
    pub marks_rows: bool,
    pub lacks_row_marks: bool,
}

/// An uncorrelated plan that [`Plan::Cte`] reads.
pub struct SharedPlan {
    pub plan: Plan,
    /// Whether the plan is computed once for all its readers. If it is `None`, the number of
    /// readers decides.
    pub is_materialized: Option<bool>,
}

/// A statement's main plan.
pub struct Root {
    pub command: Command,
    pub output: Output,
    pub gives_rows: bool,
}

impl<'a> Binder<'a> {
    pub fn new(context: BindContext<'a>, parameters: Option<&[DataType]>) -> Self {
        Self {
            context,
            zone: context.zone.clone(),
            names: Names::default(),
            parameters: parameters
                .map(|types| types.iter().map(|ty| context.catalog.current(*ty)).collect()),
            domain_rules: Vec::new(),
            field_places: HashMap::new(),
            variables: Vec::new(),
            levels: Vec::new(),
            ctes: Vec::new(),
            subqueries: Vec::new(),
            subquery_results: Vec::new(),
            shared_plans: Vec::new(),
            inlining: Inlining::default(),
            recursions: 0,
            grown_nodes: 0,
            joins: 0,
            marks_rows: false,
            lacks_row_marks: false,
        }
    }

    /// Binds a statement. To read a whole row from the nullable side of an outer join takes a
    /// marker column, and that need shows only after the join is built. The few statements that
    /// have it are bound a second time with `marks_rows`, so that the others pay nothing.
    pub fn run(
        context: BindContext<'a>,
        parameters: Option<&[DataType]>,
        bind: impl Fn(&mut Self) -> Result<Root>,
    ) -> Result<(Bound, Names)> {
        let mut binder = Self::new(context, parameters);
        let mut root = bind(&mut binder)?;
        if binder.lacks_row_marks {
            binder = Self { marks_rows: true, ..Self::new(context, parameters) };
            root = bind(&mut binder)?;
        }
        binder.finish(root)
    }

    pub fn share_plan(&mut self, plan: Plan, is_materialized: Option<bool>) -> Plan {
        let types = plan.types();
        self.shared_plans.push(SharedPlan { plan, is_materialized });
        Plan::Cte { index: self.shared_plans.len() - 1, types }
    }

    fn finish(self, Root { command, output, gives_rows }: Root) -> Result<(Bound, Names)> {
        let parameter_types = self.parameters.unwrap_or_default();
        if let Some(index) = parameter_types.iter().position(|ty| *ty == DataType::Unknown) {
            bail!(
                IndeterminateDatatype,
                "could not determine data type of parameter ${}",
                index + 1
            );
        }
        let columns = output.columns.into_iter().map(|column| {
            let Field { name, ty, typmod, origin, members: _ } = column.field;
            OutputColumn { name, ty, typmod, origin }
        });
        let columns = gives_rows.then(|| columns.collect());
        let mut query = Query { root: output.plan, subqueries: self.subqueries, ctes: Vec::new() };
        settle_shared_plans(&mut query, self.shared_plans);
        sort_reads(&mut query, self.context.catalog);
        let needs = self
            .names
            .recorded()
            .iter()
            .map(|resolved| (resolved.relation, resolved.needs))
            .collect();
        let calls = self.inlining.needs;
        Ok((Bound { query, command, columns, parameter_types, needs, calls }, self.names))
    }
}

/// Puts a plan that has one reader in that reader's place, where filters can reach it, and drops
/// one that has none. A shared plan reads only earlier ones, so going backwards sees all its
/// readers.
fn settle_shared_plans(query: &mut Query, shared_plans: Vec<SharedPlan>) {
    if shared_plans.is_empty() {
        return;
    }
    let volatiles = Volatiles::new(&query.subqueries);
    let mut kept = BTreeSet::new();
    for (id, SharedPlan { plan, is_materialized }) in shared_plans.into_iter().enumerate().rev() {
        let is_reader = |node: &Plan| matches!(node, Plan::Cte { index, .. } if *index == id);
        let mut readers = 0;
        query.plans().for_each(|it| it.visit(&mut |node| readers += usize::from(is_reader(node))));
        let stays = match readers {
            0 => plan.any(&|node| matches!(node, Plan::Write(_))),
            // Copies that read further copies would double with each WITH query.
            _ if readers > MAX_SHARED_PLAN_COPIES => true,
            _ => is_materialized.unwrap_or(readers > 1) || volatiles.in_plan(&plan),
        };
        if stays {
            kept.insert(id);
            query.ctes.insert(0, plan);
            continue;
        }
        for reading in query.plans_mut() {
            reading.rewrite(&mut |node| {
                if is_reader(node) {
                    node.clone_from(&plan);
                }
            });
        }
    }
    for plan in query.plans_mut() {
        plan.rewrite(&mut |node| {
            if let Plan::Cte { index, .. } = node {
                *index = kept.range(..*index).count();
            }
        });
    }
}
