//! DROP TYPE and DROP DOMAIN, and the part that types play in any other DROP.
//!
//! With CASCADE, a type takes along the domains over it, and the views and indexes that mention it.
//! A table only loses its columns of that type, and the defaults and checks that mention it. So
//! does another domain. An extension is dropped by the same rules, for what mentions its members.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::citext::check_is_not_member;
use super::{find_type, no_type, require_ownership, shown_name};
use crate::catalog::{
    CatalogChange, Column, Definition, EntryId, Extension, FunctionId, NamedType, Relation,
    RelationKind,
};
use crate::ddl::DdlContext;
use crate::ddl::alter_table::drop_column;
use crate::ddl::drop::{Doomed, Removal, remove_relations};
use crate::error::{Result, SqlState};
use crate::parser::Name;
use crate::plan::RelationId;
use crate::types::TypeId;

pub fn drop_types(
    ddl: &DdlContext,
    names: &[Name],
    says_domain: bool,
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let mut removal = Removal::default();
    for name in names {
        let found =
            find_type(ddl, name, says_domain).and_then(|it| it.ok_or_else(|| no_type(name)));
        let entry = match found {
            Ok(entry) => entry,
            Err(error) => {
                use SqlState::{InvalidSchemaName, UndefinedObject};
                let is_missing = matches!(error.state, InvalidSchemaName | UndefinedObject);
                ddl.skip_if(if_exists && is_missing, error)?;
                continue;
            }
        };
        // A schema's owner may drop whatever is in it.
        let schema = ddl.catalog().schema(entry.schema).map(|schema| schema.access.owner);
        if !schema.is_some_and(|owner| ddl.with_authority(|user| user.acts_as(owner))) {
            require_ownership(ddl, &entry)?;
        }
        check_is_not_member(ddl, &entry)?;
        removal.subjects.push(describe(ddl, &entry));
        removal.types.named.push(entry.id());
    }
    remove_relations(ddl, removal, cascade)
}

/// The types that a statement sets out to remove.
#[derive(Default)]
pub struct TypeRemoval {
    pub named: Vec<TypeId>,
    /// These are dropped only with CASCADE. Each has a description of what it depends on.
    pub dependents: Vec<(TypeId, String)>,
    /// One that is dropped only with CASCADE has a description of what it depends on.
    pub extensions: Vec<(Extension, Option<String>)>,
}

/// All the types that go, each with its description.
pub struct DoomedTypes {
    pub types: BTreeMap<TypeId, String>,
    /// The functions that go too. Tables and domains lose their mentions of these in the same way.
    pub functions: BTreeMap<FunctionId, String>,
    pub extensions: BTreeSet<Extension>,
}

/// The descriptions of a dependent object and of what it depends on.
type Cascade = (String, String);

impl DoomedTypes {
    /// Adds to `cascaded` the types that go although the statement does not name them.
    pub fn find(ddl: &DdlContext, removal: &TypeRemoval, cascaded: &mut Vec<Cascade>) -> Self {
        let mut doomed = BTreeMap::new();
        for (extension, cause) in &removal.extensions {
            cascaded.extend(cause.clone().map(|on| (describe_extension(*extension), on)));
        }
        let extensions: BTreeSet<_> =
            removal.extensions.iter().map(|(extension, _)| *extension).collect();
        for entry in ddl.catalog().types() {
            let listed = removal.dependents.iter().find(|(id, _)| *id == entry.id());
            let base = entry.base_id().and_then(|base| doomed.get(&base));
            let cause: Option<String> = listed.map(|(_, on)| on).or(base).cloned();
            let is_named = removal.named.contains(&entry.id())
                || entry.is_citext() && extensions.contains(&Extension::Citext);
            if is_named || cause.is_some() {
                cascaded.extend(cause.filter(|_| !is_named).map(|on| (describe(ddl, entry), on)));
                doomed.insert(entry.id(), describe(ddl, entry));
            }
        }
        Self { types: doomed, functions: BTreeMap::new(), extensions }
    }

    /// The views and indexes that cannot stay, each with the description of a type that it needs.
    /// An index on a column of such a type is not among them, because it goes with the column.
    pub fn dependents(&self, ddl: &DdlContext) -> Vec<(Arc<Relation>, String)> {
        let catalog = ddl.catalog();
        let needs = |user: &Relation, id: TypeId| match user.kind {
            RelationKind::Table(_) => false,
            RelationKind::Index(_) => {
                user.definitions().iter().any(|it| it.types().any(|it| it == id))
            }
            _ => true,
        };
        let users = self.types.iter().flat_map(|(id, description)| {
            let users = catalog.users_of_type(*id).filter(|it| it.is_published && needs(it, *id));
            users.map(|user| (user.clone(), description.clone()))
        });
        let others = self.users_of_extensions(ddl).into_iter();
        users.chain(others.filter(|(user, _)| user.as_table().is_none())).collect()
    }

    /// The relations that need a doomed extension, each with its description.
    fn users_of_extensions(&self, ddl: &DdlContext) -> Vec<(Arc<Relation>, String)> {
        if self.extensions.is_empty() {
            return Vec::new();
        }
        let with_cause = |user: &Arc<Relation>| {
            let cause = *user.extensions().intersection(&self.extensions).next()?;
            Some((user.clone(), describe_extension(cause)))
        };
        ddl.catalog().relations().filter(|it| it.is_published).filter_map(with_cause).collect()
    }

    /// Describes what the tables and the domains that stay will lose.
    pub fn losses(&self, ddl: &DdlContext, doomed: &Doomed) -> Vec<Cascade> {
        let mut losses = Vec::new();
        for table in self.tables(ddl, doomed) {
            let whole = ddl.describe(&table);
            for (_, column) in table.live_columns() {
                let part = format!("column {} of {whole}", column.name);
                let of_default = || {
                    Some((
                        format!("default value for {part}"),
                        self.mentioned(column.default.as_ref()?)?,
                    ))
                };
                let lost = self.needed_by(column).map(|on| (part.clone(), on));
                losses.extend(lost.or_else(of_default));
            }
            for check in table.as_table().into_iter().flat_map(|table| &table.checks) {
                let part = format!("constraint {} on {whole}", check.name);
                losses.extend(self.mentioned(&check.condition).map(|on| (part, on)));
            }
        }
        for domain in ddl.catalog().types().filter(|it| !self.types.contains_key(&it.id())) {
            let cause = domain.definitions().find_map(|it| self.breaks(ddl, it, doomed));
            let part = || format!("a default value or a check of {}", describe(ddl, domain));
            losses.extend(cause.map(|on| (part(), on)));
        }
        losses
    }

    /// Stages the losses and the removal of the types. The `doomed` relations are already gone.
    pub fn remove(&self, ddl: &DdlContext, doomed: &Doomed) -> Result<()> {
        for domain in ddl.catalog().types().filter(|it| !self.types.contains_key(&it.id())) {
            let is_broken = |it: &Definition| self.breaks(ddl, it, doomed).is_some();
            if domain.definitions().any(is_broken) {
                let mut trimmed = NamedType::clone(domain);
                trimmed.default.take_if(|default| is_broken(default));
                trimmed.checks.retain(|check| !is_broken(&check.condition));
                ddl.stage(trimmed);
            }
        }
        for table in self.tables(ddl, doomed) {
            ddl.lock_exclusively(&table)?;
            ddl.edit_table(table.id, |table| {
                table.checks.retain(|check| self.mentioned(&check.condition).is_none());
            })?;
            for (id, column) in table.live_columns() {
                let table = ddl.relation(table.id)?;
                // A generated column may have gone with one that it reads.
                if table.column(id).is_none() {
                    continue;
                }
                if self.needed_by(column).is_some() {
                    table.check_is_local("drop a column of")?;
                    drop_column(ddl, &table, id, true)?;
                } else if column.default.iter().any(|default| self.mentioned(default).is_some()) {
                    ddl.edit_column(table.id, id, |column| column.default = None)?;
                }
            }
        }
        self.types.keys().for_each(|id| ddl.stage(CatalogChange::Delete(EntryId::Type(*id))));
        (self.functions.keys())
            .for_each(|id| ddl.stage(CatalogChange::Delete(EntryId::Function(*id))));
        for installed in
            ddl.catalog().extensions().filter(|it| self.extensions.contains(&it.extension))
        {
            ddl.stage(CatalogChange::Delete(EntryId::Extension(installed.id)));
        }
        Ok(())
    }

    /// The tables that use a doomed type, and stay.
    fn tables(&self, ddl: &DdlContext, doomed: &Doomed) -> Vec<Arc<Relation>> {
        let catalog = ddl.catalog();
        let others = self.users_of_extensions(ddl);
        let users = self.types.keys().flat_map(|id| catalog.users_of_type(*id));
        let users = users.chain(others.iter().map(|(user, _)| user));
        let users = users.chain(self.functions.keys().flat_map(|id| catalog.callers_of(*id)));
        let tables = users.filter(|it| it.is_published && it.as_table().is_some());
        let ids: BTreeSet<RelationId> = tables.map(|table| table.id).collect();
        let staying = ids.into_iter().filter(|id| !doomed.contains_key(id));
        staying.filter_map(|id| catalog.relation(id).cloned()).collect()
    }

    /// Describes a doomed type without which the column cannot exist.
    fn needed_by(&self, column: &Column) -> Option<String> {
        let own = column.ty.user_type().and_then(|user| self.types.get(&user.id));
        let own = own.map(|it| format!("{it}{}", if column.ty.is_array() { "[]" } else { "" }));
        own.or_else(|| self.mentioned(column.default.as_ref().filter(|_| column.is_generated)?))
    }

    fn mentioned(&self, definition: &Definition) -> Option<String> {
        let extension = definition.extensions().find(|it| self.extensions.contains(it));
        let ty = definition.types().find_map(|id| self.types.get(&id).cloned());
        ty.or_else(|| extension.map(describe_extension))
            .or_else(|| definition.functions().find_map(|id| self.functions.get(&id).cloned()))
    }

    /// Describes a doomed type or relation that the definition mentions.
    fn breaks(&self, ddl: &DdlContext, definition: &Definition, doomed: &Doomed) -> Option<String> {
        let relation = definition.resolved_names.iter().find_map(|it| doomed.get(&it.relation));
        relation.map(|relation| ddl.describe(relation)).or_else(|| self.mentioned(definition))
    }
}

fn describe_extension(extension: Extension) -> String {
    format!("extension {}", extension.name())
}

fn describe(ddl: &DdlContext, entry: &NamedType) -> String {
    format!("type {}", shown_name(ddl, entry))
}
