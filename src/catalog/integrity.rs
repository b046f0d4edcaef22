//! What must hold of every catalog version, checked where racing statements meet.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Catalog, CatalogChange, Entry, EntryId, Relation};
use crate::error::{Result, bail, sql_error};
use crate::plan::fragment::Distribution;

impl Catalog {
    /// Checks that `self`, which is `before` with `changes` applied, has no name twice and no
    /// dangling reference. The errors are those that the statement would have got had it come
    /// a moment later.
    pub fn check_integrity(&self, before: &Catalog, changes: &[CatalogChange]) -> Result<()> {
        self.check_databases(changes)?;
        self.check_sources()?;
        self.check_names()?;
        self.check_types(before, changes)?;
        self.check_functions(before, changes)?;
        for change in changes {
            self.check_roles(before, change)?;
            self.check_extensions(before, change)?;
            match change {
                CatalogChange::Put(Entry::Relation(relation)) if relation.is_published => {
                    self.check_references(relation)?;
                    self.check_dependents(relation)?;
                }
                CatalogChange::Delete(EntryId::Relation(id)) => {
                    before
                        .relation(*id)
                        .map_or(Ok(()), |dropped| self.check_dependents(dropped))?;
                }
                CatalogChange::Delete(EntryId::Schema(id))
                    if self.relations().any(|relation| relation.schema == *id)
                        || self.extensions().any(|member| member.schema == *id) =>
                {
                    let name = before.schema(*id).map_or("", |schema| &schema.name);
                    bail!(
                        DependentObjectsStillExist,
                        "cannot drop schema {name} because other objects depend on it"
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn check_names(&self) -> Result<()> {
        let mut schemas = HashSet::new();
        if let Some(schema) = self.schemas().find(|it| !schemas.insert((it.database, &it.name))) {
            bail!(DuplicateSchema, "schema \"{}\" already exists", schema.name);
        }
        let mut names = HashSet::new();
        let mut published = self.relations().filter(|relation| relation.is_published);
        match published.find(|relation| !names.insert((relation.schema, &relation.name))) {
            Some(twin) => bail!(DuplicateTable, "relation \"{}\" already exists", twin.name),
            None => Ok(()),
        }
    }

    fn check_references(&self, relation: &Relation) -> Result<()> {
        let name = &relation.name;
        if self.schema(relation.schema).is_none() {
            bail!(InvalidSchemaName, "the schema of \"{name}\" does not exist");
        }
        for (id, columns) in relation.dependencies() {
            if id.0 < Self::FIRST_USER_ID {
                continue;
            }
            let Some(upstream) = self.relation(id) else {
                bail!(UndefinedTable, "a relation that \"{name}\" needs does not exist");
            };
            if columns.iter().any(|column| upstream.column(*column).is_none()) {
                let upstream = &upstream.name;
                bail!(UndefinedColumn, "a column of \"{upstream}\" that \"{name}\" needs is gone");
            }
        }
        Ok(())
    }

    fn check_dependents(&self, changed: &Relation) -> Result<()> {
        let now = self.relation(changed.id);
        let is_broken = |dependent: &&Arc<Relation>| {
            let mut needs =
                dependent.dependencies().into_iter().filter(|(id, _)| *id == changed.id);
            needs.any(|(_, columns)| {
                now.is_none_or(|now| columns.iter().any(|column| now.column(*column).is_none()))
            })
        };
        // A job may still scan a relation that the view between them has stopped reading.
        let scanning = || {
            let upstream = Distribution::Upstream(changed.id);
            let scan = self.fragments().find(|f| now.is_none() && f.distribution == upstream)?;
            self.relation(scan.job)
        };
        let Some(broken) = self.dependents(changed.id).find(is_broken).or_else(scanning) else {
            return Ok(());
        };
        let changed = format!("{} {}", changed.noun(), changed.name);
        let error = sql_error!(
            DependentObjectsStillExist,
            "cannot drop or change {changed} because other objects depend on it"
        );
        Err(error.with_detail(format!("{} {} depends on {changed}", broken.noun(), broken.name)))
    }
}
