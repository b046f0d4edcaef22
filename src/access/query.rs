//! The privileges that a query or a write needs.
//!
//! The current role needs privileges on the relations that the statement names, and a view's owner
//! needs them on the relations that the view reads. That goes for a materialized view too: it is
//! always current, so it would otherwise keep giving its owner new rows of a table after a REVOKE.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::Checker;
use crate::binder::CallNeeds;
use crate::catalog::{Authority, Catalog, Privileges, Relation, RelationKind, RoleId};
use crate::error::{Error, Result};
use crate::plan::{Query, RelationId};

/// The relations that a statement names, each with all the privileges that it needs on it.
/// Then come the needs of the functions that it calls.
pub struct Needs(pub SmallVec<[(RelationId, Privileges); 4]>, pub Vec<CallNeeds>);

impl Needs {
    pub fn reading(relation: RelationId) -> Self {
        Self(smallvec![(relation, Privileges::SELECT)], Vec::new())
    }

    /// `seen` is the catalog that the statement was bound by, which may be older than the user's.
    ///
    /// Unlike in PostgreSQL, a superuser may read a view whose owner may not.
    pub fn check(&self, user: &Authority, seen: &Catalog) -> Result<()> {
        if user.is_superuser {
            return Ok(());
        }
        self.1.iter().try_for_each(|call| check_call(call, user, seen))?;
        let present = |id| user.catalog.relation(id).or_else(|| seen.relation(id)).map(|it| &**it);
        let mut pending = Vec::new();
        for &(id, privileges) in &self.0 {
            let Some(relation) = present(id) else { continue };
            user.require_path_to(relation)?;
            user.require_all(relation, privileges)?;
            pending.push((relation, privileges));
        }
        let mut checked = BTreeSet::new();
        while let Some((view, privileges)) = pending.pop() {
            let inputs = seen.relation(view.id).map(|it| inputs(it)).unwrap_or_default();
            let is_locked = privileges.overlaps(Privileges::UPDATE);
            if inputs.is_empty() || privileges.is_empty() || !checked.insert((view.id, is_locked)) {
                continue;
            }
            let owner = user.catalog.authority(view.access.owner);
            for input in inputs.into_iter().filter_map(present) {
                owner.require_all(input, privileges)?;
                pending.push((input, privileges));
            }
        }
        Ok(())
    }
}

fn check_call(call: &CallNeeds, user: &Authority, seen: &Catalog) -> Result<()> {
    let catalog = user.catalog;
    let [caller, reader] =
        [call.caller, call.reader].map(|role| catalog.authority(role.unwrap_or(user.role)));
    if let Some(function) = catalog.function(call.function).or(seen.function(call.function)) {
        let schema = catalog.schema(function.schema).filter(|_| call.is_looked_up);
        schema.map_or(Ok(()), |schema| caller.require(&**schema, Privileges::USAGE))?;
        caller.require(&**function, Privileges::EXECUTE)?;
    }
    Needs(call.relations.clone(), Vec::new()).check(&reader, seen)
}

/// Returns the relations whose rows `relation` shows.
fn inputs(relation: &Relation) -> Vec<RelationId> {
    match &relation.kind {
        RelationKind::View(_) | RelationKind::MaterializedView(_) => {
            let resolved_names = relation
                .definitions()
                .into_iter()
                .flat_map(|definition| &definition.resolved_names);
            resolved_names
                .filter(|resolved| !resolved.needs.is_empty())
                .map(|resolved| resolved.relation)
                .collect()
        }
        RelationKind::Index(_) | RelationKind::Internal(_) => Vec::from_iter(relation.parent()),
        RelationKind::Table(_) | RelationKind::Sequence(_) | RelationKind::System => Vec::new(),
    }
}

/// Names the view that holds an error, and quotes the failing row if the user may see it.
fn explain_view_error(error: Error, user: &Authority, seen: &Catalog) -> Error {
    let Some(view) = error.view.and_then(|id| seen.relation(RelationId(id))) else { return error };
    error.naming_view(&view.name, seen.may_see_failing_rows(user, view.id))
}

/// The right to go on reading a relation's changes, which a REVOKE ends for good.
pub struct Permit {
    role: RoleId,
    relation: RelationId,
    /// The version of the catalog in which the right was last checked.
    version: u64,
    refusal: Option<Error>,
}

impl Permit {
    /// The caller has checked that `role` may read the relation in this version of the catalog.
    pub fn new(role: RoleId, relation: RelationId, version: u64) -> Self {
        Self { role, relation, version, refusal: None }
    }

    pub fn explain_view_error(&self, error: Error, catalog: &Catalog) -> Error {
        explain_view_error(error, &catalog.authority(self.role), catalog)
    }

    /// Returns the same role's permit for the view that has replaced this one's.
    pub fn passed_on(&self, relation: RelationId, catalog: &Catalog) -> Result<Self> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        Needs::reading(relation).check(&catalog.authority(self.role), catalog)?;
        Ok(Self::new(self.role, relation, catalog.version))
    }

    /// Checks the right again if the catalog has changed.
    pub fn renew(&mut self, latest: impl FnOnce() -> Arc<Catalog>) -> Result<()> {
        if self.role != RoleId::ROOT && self.refusal.is_none() {
            let catalog = latest();
            if std::mem::replace(&mut self.version, catalog.version) != catalog.version {
                let user = catalog.authority(self.role);
                self.refusal = Needs::reading(self.relation).check(&user, &catalog).err();
            }
        }
        self.refusal.clone().map_or(Ok(()), Err)
    }
}

impl Checker<'_> {
    pub fn check_needs(&self, needs: &Needs) -> Result<()> {
        self.check(|user| needs.check(user, &self.catalogs.bound()))
    }

    pub fn may_read(&self, table: RelationId) -> bool {
        self.check_needs(&Needs::reading(table)).is_ok()
    }

    pub fn explain_view_error(&self, error: Error) -> Error {
        if error.view.is_none() {
            return error;
        }
        explain_view_error(
            error,
            &self.catalogs.latest().authority(self.role),
            &self.catalogs.bound(),
        )
    }

    /// Removes the detail of a constraint violation, which quotes a row, unless the role may read
    /// every table that the query writes.
    pub fn hide_rows(&self, query: &Query, error: Error) -> Error {
        let quotes_a_row = error.state.code().starts_with("23");
        match quotes_a_row && !query.written().into_iter().all(|table| self.may_read(table)) {
            true => error.without_detail(),
            false => error,
        }
    }
}
