//! Passes a function's new body on to all that has pinned the old one.
//!
//! | what calls the function | what happens |
//! |---|---|
//! | a plain view, a default, another function | Nothing, because each use reads the body anew. |
//! | a materialized view | It is replaced by a successor, which the commit fills. |
//! | a check | It applies the new body from now on. As in PostgreSQL, old rows are not tested. |
//! | an index, a generated column, a partition key | Any change of the expression is refused. |

use std::sync::Arc;

use super::describe;
use crate::binder::ExpressionRole;
use crate::catalog::{
    Catalog, Definition, FunctionId, IndexKey, NamedType, Relation, RelationKind, SqlFunction,
};
use crate::ddl::DdlContext;
use crate::ddl::replace::refill;
use crate::error::{Error, Result};
use crate::plan::ColumnId;

/// Stages a new function, or a new version of one.
pub fn stage_version(ddl: &DdlContext, function: SqlFunction) -> Result<()> {
    let (id, before) = (function.id, ddl.catalog());
    let is_same = before.function(id).is_none_or(|old| old.behaves_as(&function));
    let change = Change { ddl, before: &before, id, subject: describe(ddl, &function) };
    ddl.stage(function);
    // Deployment scripts repeat CREATE OR REPLACE, and should not refill views for nothing.
    if is_same {
        return Ok(());
    }
    for domain in before.types().filter(|it| it.definitions().any(|it| it.pins(id))) {
        change.pass_to_domain(NamedType::clone(domain))?;
    }
    let mut views = Vec::new();
    for caller in before.callers_of(id).filter(|it| it.pins(id)) {
        ddl.lock_exclusively(caller)?;
        let mut relation = Relation::clone(caller);
        if let RelationKind::MaterializedView(view) = &mut relation.kind {
            view.definition.unpin(id);
            views.push(relation.id);
        } else {
            change.pass_to_expressions(caller, &mut relation)?;
        }
        ddl.stage(relation);
    }
    // Refilling a view replaces those that are built on it too, which takes away their ids.
    views.into_iter().filter(|id| ddl.relation(*id).is_ok()).try_for_each(|id| refill(ddl, id))
}

struct Change<'a> {
    ddl: &'a DdlContext<'a>,
    before: &'a Catalog,
    id: FunctionId,
    subject: String,
}

impl Change<'_> {
    fn pass_to_domain(&self, mut domain: NamedType) -> Result<()> {
        let on = self.before.value_relation(&domain);
        for check in &mut domain.checks {
            self.repin(&mut check.condition, &on, ExpressionRole::Check)?;
        }
        self.ddl.stage(domain);
        Ok(())
    }

    /// `relation` is a copy of `old`, which is a table or an index.
    fn pass_to_expressions(&self, old: &Arc<Relation>, relation: &mut Relation) -> Result<()> {
        let whole = self.ddl.describe(old);
        for (id, column) in (0..).map(ColumnId).zip(&mut relation.columns) {
            if let Some(value) = column.default.as_mut().filter(|_| column.is_generated)
                && self.repin(value, old, ExpressionRole::Generated(id))?
            {
                return Err(self.refusal(&format!("column {} of {whole}", column.name)));
            }
        }
        for value in relation.partitioning.key.iter_mut().flat_map(|key| &mut key.values) {
            if let IndexKey::Expression(value) = value
                && self.repin(value, old, ExpressionRole::IndexKey)?
            {
                return Err(self.refusal(&whole));
            }
        }
        match &mut relation.kind {
            RelationKind::Table(table) => {
                for check in &mut table.checks {
                    self.repin(&mut check.condition, old, ExpressionRole::Check)?;
                }
            }
            RelationKind::Index(index) => {
                let on = self.ddl.relation(index.on)?;
                let keys = index.keys.iter_mut().filter_map(|(key, _)| match key {
                    IndexKey::Expression(key) => Some((key, ExpressionRole::IndexKey)),
                    IndexKey::Column(_) => None,
                });
                let predicate = index.predicate.as_mut().zip(Some(ExpressionRole::IndexPredicate));
                for (definition, role) in keys.chain(predicate) {
                    if self.repin(definition, &on, role)? {
                        return Err(self.refusal(&whole));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Makes an expression pin the new body. Returns whether that changes what it computes.
    fn repin(
        &self,
        definition: &mut Definition,
        on: &Relation,
        role: ExpressionRole,
    ) -> Result<bool> {
        if !definition.pins(self.id) {
            return Ok(false);
        }
        let old = self.ddl.binder(self.before).bind_expression(definition, on, role);
        definition.unpin(self.id);
        let catalog = self.ddl.catalog();
        let (new, pinned) = self.ddl.binder(&catalog).pin_expression(definition, on, role)?;
        *definition = pinned;
        Ok(!old.is_ok_and(|old| old == new))
    }

    fn refusal(&self, user: &str) -> Error {
        Error::unsupported(format_args!("changing {}, whose results {user} stores,", self.subject))
            .with_hint(format!("Drop {user} first, and create it again afterwards."))
    }
}
