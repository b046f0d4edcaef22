//! What must hold of functions in every catalog version.
//!
//! Replacing a function stages everything that has pinned its body. It cannot see what another
//! transaction has yet to commit, so whichever of the two commits second is refused: the function's
//! transaction here, and the other by [`super::StagedChanges::is_overtaken_in`].

use super::{Catalog, CatalogChange, Definition, Entry, EntryId, FunctionId, SqlFunction};
use crate::error::{Result, bail};

impl Catalog {
    /// `self` is `before` with `changes` applied.
    pub(super) fn check_functions(
        &self,
        before: &Catalog,
        changes: &[CatalogChange],
    ) -> Result<()> {
        let mut may_have_lost_a_need = false;
        for change in changes {
            match change {
                CatalogChange::Put(Entry::Function(function)) => {
                    self.check_function(function)?;
                    if before.function(function.id).is_some_and(|old| !old.behaves_as(function)) {
                        self.check_pins_are_staged(function.id, changes)?;
                    }
                }
                CatalogChange::Put(Entry::Relation(relation)) if relation.is_published => {
                    self.check_functions_exist(relation.functions(), &relation.name)?;
                    may_have_lost_a_need |= before.relation(relation.id).is_some();
                }
                CatalogChange::Put(Entry::Type(entry)) => {
                    let called = entry.definitions().flat_map(Definition::functions);
                    self.check_functions_exist(called, entry.name())?;
                }
                CatalogChange::Delete(EntryId::Function(id)) => {
                    let mut of_domains = self.types().flat_map(|it| it.definitions());
                    if self.callers_of(*id).next().is_some()
                        || of_domains.any(|it| it.functions().any(|called| called == *id))
                    {
                        let name = before.function(*id).map_or("", |dropped| &dropped.name);
                        bail!(
                            DependentObjectsStillExist,
                            "cannot drop function {name} because other objects depend on it"
                        );
                    }
                    may_have_lost_a_need = true;
                }
                CatalogChange::Delete(
                    EntryId::Schema(_)
                    | EntryId::Extension(_)
                    | EntryId::Type(_)
                    | EntryId::Relation(_),
                ) => may_have_lost_a_need = true,
                _ => {}
            }
        }
        if may_have_lost_a_need
            && let Some(broken) = self.functions().find(|it| !self.has_needs_of(it))
        {
            bail!(DependentObjectsStillExist, "cannot drop what function {} needs", broken.name);
        }
        Ok(())
    }

    fn check_function(&self, function: &SqlFunction) -> Result<()> {
        let (name, inputs) = (&function.name, function.input_types());
        let is_twin = |other: &SqlFunction| {
            other.id != function.id
                && other.schema == function.schema
                && other.input_types() == inputs
        };
        if self.functions_named(name).any(|other| is_twin(other)) {
            bail!(DuplicateFunction, "function \"{name}\" already exists with same argument types");
        }
        if !self.has_needs_of(function) {
            bail!(UndefinedObject, "something that function \"{name}\" needs does not exist");
        }
        Ok(())
    }

    fn has_needs_of(&self, function: &SqlFunction) -> bool {
        let mut relations = function.relations().filter(|(id, _)| id.0 >= Self::FIRST_USER_ID);
        let database = self.database_of(function.schema);
        self.schema(function.schema).is_some()
            && function.types().all(|id| self.named_type(id).is_some())
            && function.functions().all(|id| self.function(id).is_some())
            && function.extensions().all(|it| self.installations(database, it) > 0)
            && relations.all(|(id, columns)| {
                self.relation(id).is_some_and(|it| columns.iter().all(|c| it.column(*c).is_some()))
            })
    }

    fn check_functions_exist(
        &self,
        ids: impl IntoIterator<Item = FunctionId>,
        caller: &str,
    ) -> Result<()> {
        if ids.into_iter().any(|id| self.function(id).is_none()) {
            bail!(UndefinedFunction, "a function that \"{caller}\" needs does not exist");
        }
        Ok(())
    }

    fn check_pins_are_staged(&self, id: FunctionId, changes: &[CatalogChange]) -> Result<()> {
        let relations = self.callers_of(id).filter(|it| it.pins(id));
        let domains = self.types().filter(|it| it.definitions().any(|it| it.pins(id)));
        let mut pinning = (relations.map(|it| EntryId::Relation(it.id)))
            .chain(domains.map(|it| EntryId::Type(it.id())));
        if !pinning.all(|entry| changes.iter().any(|change| change.id() == entry)) {
            bail!(SerializationFailure, "could not serialize access due to concurrent DDL");
        }
        Ok(())
    }
}
