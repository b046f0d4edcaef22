//! WITH. Each query is bound once, where it is defined.

use std::ops::ControlFlow;

use sqlparser::ast;

use super::traversal::Traversal;
use super::{Tail, written};
use crate::binder::expression::Target;
use crate::binder::growth::check_count;
use crate::binder::position::{self, Blame, fail};
use crate::binder::refuse;
use crate::binder::state::Binder;
use crate::binder::variables::{Field, Rel, Var};
use crate::error::{Result, bail};
use crate::expr::{Expr, ExprKind};
use crate::limits::MAX_WITH_QUERIES;
use crate::parser::{
    TraversalClauses, identifier, is_traversal_marker, name_parts, traversal_clauses,
};
use crate::plan::{Plan, SetOpKind, Side};

pub struct Cte {
    name: String,
    column_names: Vec<String>,
    state: State,
    carried: Carried,
}

/// The columns of SEARCH and CYCLE, which the step passes on from the previous round.
#[derive(Default)]
struct Carried {
    count: usize,
    /// Their variables, once the step has read the previous round.
    vars: Vec<Var>,
    is_passed_on: bool,
}

enum State {
    /// The query is being bound, and is not known to be a UNION.
    Open,
    /// The left side of its UNION is being bound.
    Seed,
    /// The right side of its UNION is being bound. There the query's name means the rows of the
    /// previous round.
    Step { id: usize, fields: Vec<Field>, references: usize },
    /// The query has been bound. `fields` is `None` for a write without RETURNING.
    Bound { plan: Box<Plan>, fields: Option<Vec<Field>> },
}

impl Cte {
    fn renamed(&self, mut fields: Vec<Field>) -> Result<Vec<Field>> {
        let (name, available, specified) = (&self.name, fields.len(), self.column_names.len());
        if specified > available {
            bail!(
                InvalidColumnReference,
                "WITH query \"{name}\" has {available} columns available but {specified} columns \
                 specified"
            );
        }
        fields.iter_mut().zip(&self.column_names).for_each(|(it, name)| it.name.clone_from(name));
        Ok(fields)
    }
}

fn mentions(cte: &ast::Cte, other: &ast::Cte) -> bool {
    let name = [identifier(&other.alias.name)];
    let check = |relation: &ast::ObjectName| match name_parts(relation) {
        Ok(parts) if parts == name => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    ast::visit_relations(&cte.query, check).is_break()
}

impl Binder<'_> {
    /// Only the WITH of a whole statement may write.
    pub fn with_queries<T>(
        &mut self,
        with: Option<&ast::With>,
        may_write: bool,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let Some(ast::With { with_token: _, recursive, cte_tables }) = with else {
            return bind(self);
        };
        check_count(self.shared_plans.len() + cte_tables.len(), MAX_WITH_QUERIES, "WITH queries")?;
        let outer = self.ctes.len();
        let mut waiting: Vec<_> = cte_tables.iter().collect();
        while !waiting.is_empty() {
            // Under RECURSIVE a query may also read later ones.
            let is_ready = |cte: &&ast::Cte| {
                !recursive
                    || !waiting.iter().any(|it| !std::ptr::eq(*it, *cte) && mentions(cte, it))
            };
            let Some(next) = waiting.iter().position(is_ready) else {
                bail!(
                    FeatureNotSupported,
                    "mutual recursion between WITH items is not implemented"
                );
            };
            let cte = waiting.remove(next);
            let (name, at) = (identifier(&cte.alias.name), position::of_ident(&cte.alias.name));
            if self.ctes[outer..].iter().any(|known| known.name == name) {
                fail!(at, DuplicateAlias, "WITH query name \"{name}\" specified more than once");
            }
            self.define_cte(cte, *recursive && mentions(cte, cte), may_write).blame(at)?;
        }
        let bound = bind(self);
        self.ctes.truncate(outer);
        bound
    }

    fn define_cte(&mut self, cte: &ast::Cte, is_recursive: bool, may_write: bool) -> Result<()> {
        if is_traversal_marker(cte) {
            bail!(SyntaxError, "SEARCH and CYCLE may only follow a WITH query");
        }
        let ast::Cte { alias, query, from, materialized, closing_paren_token: _ } = cte;
        let ast::TableAlias { explicit: _, name, columns, at } = alias;
        let has_types = columns.iter().any(|column| column.data_type.is_some());
        refuse(from.is_some() || at.is_some() || has_types, "this form of WITH")?;
        let column_names = columns.iter().map(|column| identifier(&column.name)).collect();
        let name = identifier(name);
        let mut cte = Cte { name, column_names, state: State::Open, carried: Carried::default() };
        let (clauses, query) = traversal_clauses(query)
            .map_or((None, &**query), |(clauses, body)| (Some(clauses), body));

        let (output, gives_rows) = if written(query).is_some() {
            if !may_write {
                bail!(
                    FeatureNotSupported,
                    "WITH clause containing a data-modifying statement must be at the top level"
                );
            }
            refuse(matches!(*query.body, ast::SetExpr::Merge(_)), "MERGE in a WITH query")?;
            let root = self.top_query(query, false)?;
            (root.output, root.gives_rows)
        } else if is_recursive {
            let index = self.ctes.len();
            self.ctes.push(cte);
            let tail =
                Tail { defines: Some(index), traversal: clauses.as_ref(), ..Tail::default() };
            let output = self.open_query(query, tail)?;
            cte = self.ctes.remove(index);
            (self.typed(output)?, true)
        } else {
            (self.query(query)?, true)
        };
        if clauses.is_some() && !cte.carried.is_passed_on {
            bail!(SyntaxError, "WITH query is not recursive");
        }
        let fields = gives_rows.then(|| cte.renamed(output.fields())).transpose()?;
        let is_materialized =
            materialized.as_ref().map(|it| *it == ast::CteAsMaterialized::Materialized);
        // A WITH query that is correlated, or reads a recursion's work table, gives other rows on
        // each run. So each reader gets its own copy of the plan.
        let is_per_call = self.is_in_function() && self.is_volatile_plan(&output.plan);
        let is_per_run = output.plan.is_correlated() || self.reads_work_table(&output.plan);
        let plan = match is_per_call || is_per_run {
            true => output.plan,
            false => self.share_plan(output.plan, is_materialized),
        };
        self.ctes.push(Cte { state: State::Bound { plan: Box::new(plan), fields }, ..cte });
        Ok(())
    }

    fn reads_work_table(&self, plan: &Plan) -> bool {
        self.ctes.iter().any(|cte| matches!(cte.state, State::Step { id, .. } if reads(plan, id)))
    }

    pub fn read_cte(&mut self, name: &str) -> Result<Option<(Plan, Vec<Field>)>> {
        let Some(cte) = self.ctes.iter_mut().rfind(|cte| cte.name == name) else { return Ok(None) };
        match &mut cte.state {
            State::Bound { plan, fields: Some(fields) } => {
                Ok(Some((Plan::clone(plan), fields.clone())))
            }
            State::Bound { plan: _, fields: None } => {
                bail!(FeatureNotSupported, "WITH query \"{name}\" does not have a RETURNING clause")
            }
            State::Open => bail!(
                InvalidRecursion,
                "recursive query \"{name}\" does not have the form non-recursive-term UNION [ALL] \
                 recursive-term"
            ),
            State::Seed => misplaced(name, "within its non-recursive term"),
            State::Step { references: 1.., .. } => misplaced(name, "more than once"),
            State::Step { id, fields, references } => {
                *references += 1;
                let types = fields.iter().map(|field| field.ty).collect();
                Ok(Some((Plan::WorkTable { id: *id, types }, fields.clone())))
            }
        }
    }

    pub fn begin_seed(&mut self, cte: usize) {
        self.ctes[cte].state = State::Seed;
    }

    pub fn begin_step(
        &mut self,
        cte: usize,
        seed: Vec<Field>,
        clauses: Option<&TraversalClauses>,
    ) -> Result<Option<Traversal>> {
        let seed = self.ctes[cte].renamed(seed)?;
        let traversal = clauses.map(|it| self.traversal(it, &seed)).transpose()?;
        let added = traversal.as_ref().map_or(&[][..], |it| &it.added);
        let fields =
            seed.iter().chain(added).map(|it| Field { origin: None, ..it.clone() }).collect();
        let cte = &mut self.ctes[cte];
        cte.carried.count = added.len();
        cte.state = State::Step { id: self.recursions, fields, references: 0 };
        self.recursions += 1;
        Ok(traversal)
    }

    /// Remembers the variables of SEARCH and CYCLE, if this item of FROM is a previous round.
    pub fn note_carried(&mut self, rel: &Rel) {
        for Cte { state, carried, .. } in self.ctes.iter_mut().filter(|it| it.carried.count > 0) {
            if let (State::Step { id, .. }, Plan::WorkTable { id: read, .. }) = (state, &rel.plan)
                && id == read
            {
                carried.vars = rel.vars[rel.vars.len() - carried.count..].to_vec();
            }
        }
    }

    /// The step may name a column of SEARCH or CYCLE, but its stars leave them out.
    pub fn is_carried(&self, column: &Expr) -> bool {
        matches!(column.kind, ExprKind::Column(var) if self.ctes.iter().any(|it| it.carried.vars.contains(&var)))
    }

    /// Returns what the step's SELECT, whose FROM is `rel`, gives besides its own select list.
    pub fn carried_targets(&mut self, cte: usize, rel: &Rel) -> Result<Vec<Target>> {
        let carried = &mut self.ctes[cte].carried;
        carried.is_passed_on = carried.vars.first().is_some_and(|var| rel.vars.contains(var));
        self.check_is_carried(cte)?;
        let target = |var: &Var| Target { name: String::new(), value: self.read(*var).into() };
        Ok(self.ctes[cte].carried.vars.iter().map(target).collect())
    }

    pub fn check_is_carried(&self, cte: usize) -> Result<()> {
        let Cte { name, carried, .. } = &self.ctes[cte];
        if !carried.is_passed_on {
            bail!(
                FeatureNotSupported,
                "with a SEARCH or CYCLE clause, the recursive reference to WITH query \"{name}\" \
                 must be at the top level of its right-hand SELECT"
            );
        }
        Ok(())
    }

    /// The recursion's id and name, if the step does read the last round.
    pub fn end_step(&self, cte: usize, step: &Plan) -> Result<Option<(usize, String)>> {
        let Cte { name, state: State::Step { id, references: 1.., .. }, .. } = &self.ctes[cte]
        else {
            return Ok(None);
        };
        if !reads(step, *id) {
            return misplaced(name, "within a subquery");
        }
        check_step(step, *id, name).map(|()| Some((*id, name.clone())))
    }
}

fn reads(plan: &Plan, recursion: usize) -> bool {
    plan.any(&|node| matches!(node, Plan::WorkTable { id, .. } if *id == recursion))
}

/// Checks that the recursive term is monotonic. A round sees only the previous round's rows, so
/// more of those must never remove a result.
fn check_step(plan: &Plan, id: usize, name: &str) -> Result<()> {
    for (index, input) in plan.inputs().into_iter().enumerate() {
        let side = if index == 0 { Side::Left } else { Side::Right };
        if !reads(input, id) {
            continue;
        }
        match plan {
            Plan::Join(join) if join.kind.keeps_unmatched(side.other()) => {
                return misplaced(name, "within an outer join");
            }
            Plan::Apply { kind, .. } if kind.keeps_unmatched(side.other()) => {
                return misplaced(name, "within an outer join");
            }
            Plan::SetOp { kind: SetOpKind::Except, all, .. } if *all || side == Side::Right => {
                return misplaced(name, "within EXCEPT");
            }
            Plan::SetOp { kind: SetOpKind::Intersect, all: true, .. } => {
                return misplaced(name, "within INTERSECT");
            }
            Plan::Aggregate { calls, .. } if !calls.is_empty() => bail!(
                InvalidRecursion,
                "aggregate functions are not allowed in a recursive query's recursive term"
            ),
            _ => check_step(input, id, name)?,
        }
    }
    Ok(())
}

fn misplaced<T>(name: &str, place: &str) -> Result<T> {
    bail!(InvalidRecursion, "recursive reference to query \"{name}\" must not appear {place}")
}
