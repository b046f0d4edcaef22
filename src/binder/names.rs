//! The names of relations: looked up in the catalog for a statement, and already resolved for a
//! stored definition.

use std::mem;
use std::sync::Arc;

use sqlparser::ast;

use super::BindContext;
use super::function::{BodyScope, Calls};
use super::state::Binder;
use super::styled::StyledLiterals;
use super::user_type::TypeMentions;
use super::variables::Field;
use crate::catalog::ResolvedMember;
use crate::catalog::{
    Definition, PinnedBodies, Privileges, Relation, RelationKind, ResolvedName, Schema, SchemaId,
};
use crate::error::{Error, Result, bail, sql_error};
use crate::limits::MAX_NESTED_VIEWS;
use crate::parser::TEMPORARY_SCHEMA;
use crate::plan::{ColumnId, RelationId};
use crate::types::TimeZone;

#[derive(Default)]
pub struct Names {
    /// What the statement's own text has named.
    recorded: Vec<ResolvedName>,
    pub mentions: TypeMentions,
    pub styled: StyledLiterals,
    /// The definitions that are being bound, innermost last.
    pub stored: Vec<Definition>,
    /// What the text has named of extensions.
    pub members: Vec<ResolvedMember>,
    /// The text has used a relation's name for a type.
    pub has_row_type: bool,
    pub calls: Calls,
    /// What the names in the bodies of all the functions that were reached stand for.
    pub bodies: PinnedBodies,
    /// It is set if the text is a function's body.
    pub body: Option<BodyScope>,
}

impl Names {
    pub fn of_body(scope: BodyScope) -> Self {
        Self { body: Some(scope), ..Self::default() }
    }

    /// The body that is being bound, unless a definition within it is.
    pub fn body(&self) -> Option<&BodyScope> {
        self.body.as_ref().filter(|_| self.stored.is_empty())
    }

    /// What the names of the text that is being bound stand for, unless they are looked up now.
    pub fn resolved(&self) -> Option<&Definition> {
        self.stored.last().or_else(|| self.body.as_ref()?.resolved.as_ref())
    }

    pub fn recorded(&self) -> &[ResolvedName] {
        &self.recorded
    }

    /// `node` is the syntax that was bound, and `sql` is its text.
    pub fn into_definition(
        self,
        node: &impl ast::Visit,
        sql: String,
        zone: TimeZone,
    ) -> Definition {
        let resolved_literals = self.mentions.numbered_literals(node);
        let (resolved_names, resolved_types) = (self.recorded, self.mentions.types);
        Definition {
            resolved_members: self.members,
            resolved_names,
            resolved_types,
            resolved_literals,
            resolved_functions: self.calls.numbered(node),
            ..Definition::unresolved(sql, zone)
        }
    }

    pub fn mark_used(&mut self, (relation, column): (RelationId, ColumnId)) {
        if !self.stored.is_empty() {
            return;
        }
        let resolved = self.recorded.iter_mut().find(|resolved| resolved.relation == relation);
        if let Some(resolved) = resolved.filter(|resolved| !resolved.used.contains(&column)) {
            resolved.used.push(column);
            resolved.needs = resolved.needs | Privileges::SELECT;
        }
    }

    /// Records that the statement needs privileges on a relation. What a stored definition needs is
    /// recorded in its own definition instead, and is checked against its owner.
    pub fn need(&mut self, relation: RelationId, privileges: Privileges) {
        let resolved = self.recorded.iter_mut().find(|resolved| resolved.relation == relation);
        if let Some(resolved) = resolved.filter(|_| self.stored.is_empty()) {
            resolved.needs = resolved.needs | privileges;
        }
    }

    pub fn mark_key_used(&mut self, relation: RelationId) {
        if self.stored.is_empty() {
            let resolved_names =
                self.recorded.iter_mut().filter(|resolved| resolved.relation == relation);
            resolved_names.for_each(|resolved| resolved.uses_key = true);
        }
    }

    pub fn record(&mut self, resolved: &ResolvedName) {
        if self.stored.is_empty() && !self.recorded.iter().any(|it| it.written == resolved.written)
        {
            self.recorded.push(resolved.clone());
        }
    }
}

/// Records a relation's id and columns as they are now, so that a stored definition keeps its
/// meaning after they are renamed.
pub fn resolve_name(written: &[String], relation: &Relation) -> ResolvedName {
    let columns = relation.live_columns().map(|(id, column)| (column.name.clone(), id)).collect();
    let (written, needs) = (written.to_vec(), Privileges::NONE);
    ResolvedName {
        written,
        relation: relation.id,
        columns,
        used: Vec::new(),
        needs,
        uses_key: false,
    }
}

/// The resolved columns that still exist, under the names that they had then.
pub fn resolved_fields(resolved: &ResolvedName, relation: &Relation) -> Vec<(ColumnId, Field)> {
    let field = |(name, id): &(String, ColumnId)| {
        let column = relation.column(*id)?;
        let origin = Some((relation.id, *id));
        Some((*id, Field { typmod: column.typmod, origin, ..Field::new(name, column.ty) }))
    };
    resolved.columns.iter().filter_map(field).collect()
}

impl<'a> BindContext<'a> {
    /// The same context, with another search path if one is given.
    pub(super) fn searching<'b>(self, path: Option<&'b [SchemaId]>) -> BindContext<'b>
    where
        'a: 'b,
    {
        BindContext { search_path: path.unwrap_or(self.search_path), ..self }
    }

    pub fn relation(&self, name: &[String]) -> Result<Arc<Relation>> {
        let missing =
            || sql_error!(UndefinedTable, "relation \"{}\" does not exist", name.join("."));
        self.find_relation(name)?.ok_or_else(missing)
    }

    /// The only temporary schema in a search path is the session's own.
    pub fn find_schema(&self, name: &str) -> Option<&Arc<Schema>> {
        if name != TEMPORARY_SCHEMA {
            return self.catalog.schema_named(name);
        }
        self.search_path
            .iter()
            .filter_map(|id| self.catalog.schema(*id))
            .find(|it| it.is_temporary())
    }

    pub fn find_relation(&self, name: &[String]) -> Result<Option<Arc<Relation>>> {
        let catalog = self.catalog;
        let found = match name {
            [name] => self.search_path.iter().find_map(|it| catalog.relation_named(*it, name)),
            [database, _, _] if *database != catalog.database().name => bail!(
                FeatureNotSupported,
                "cross-database references are not implemented: \"{}\"",
                name.join(".")
            ),
            [schema, name] | [_, schema, name] => {
                let Some(schema) = self.find_schema(schema) else { return Ok(None) };
                if schema.is_temporary() && !self.search_path.contains(&schema.id) {
                    bail!(FeatureNotSupported, "cannot access temporary tables of other sessions");
                }
                if schema.id == SchemaId::PG_TOAST {
                    let mut named =
                        catalog.schemas().filter_map(|it| catalog.relation_named(it.id, name));
                    return Ok(named
                        .find(|it| matches!(it.kind, RelationKind::Internal(_)))
                        .cloned());
                }
                catalog.relation_named(schema.id, name).or_else(|| {
                    catalog.extension_with_built_in(schema.id, name)?;
                    catalog.relation_named(SchemaId::PG_CATALOG, name)
                })
            }
            _ => bail!(
                SyntaxError,
                "improper qualified name (too many dotted names): {}",
                name.join(".")
            ),
        };
        Ok(found.cloned())
    }
}

impl Binder<'_> {
    /// The views of the built-in schemas have no resolved names, and qualify their names.
    pub fn relation(&mut self, name: &[String]) -> Result<(Arc<Relation>, ResolvedName)> {
        let mut resolved_names =
            self.names.resolved().into_iter().flat_map(|it| &it.resolved_names);
        let resolved = resolved_names.find(|resolved| resolved.written == name).cloned();
        if let Some(resolved) = resolved {
            let relation = self.context.catalog.relation(resolved.relation).ok_or_else(|| {
                sql_error!(UndefinedTable, "relation with OID {} does not exist", resolved.relation)
            })?;
            self.names.record(&resolved);
            return Ok((relation.clone(), resolved));
        }
        let relation = self.context.searching(self.body_path().as_deref()).relation(name)?;
        let resolved = resolve_name(name, &relation);
        self.names.record(&resolved);
        Ok((relation, resolved))
    }

    /// The schema that `schema.table.column` means. A definition's table may have moved since.
    pub fn qualifying_schema(&self, schema: &str, table: &str) -> Option<SchemaId> {
        let (catalog, resolved_names) =
            (self.context.catalog, self.names.resolved().map(|it| &it.resolved_names));
        let as_resolved = |written: &[&str]| {
            let is_written = |resolved: &&ResolvedName| match &resolved.written[..] {
                [_, qualified @ ..] if qualified.len() == 2 => qualified == written,
                whole => whole == written,
            };
            Some(catalog.relation(resolved_names?.iter().find(is_written)?.relation)?.schema)
        };
        let as_resolved = as_resolved(&[schema, table]).or_else(|| as_resolved(&[table]));
        as_resolved.or_else(|| Some(self.context.find_schema(schema)?.id))
    }

    /// Binds stored text, which sees nothing of the statement around it.
    pub fn in_definition<T>(
        &mut self,
        definition: &Definition,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.names.stored.len() == MAX_NESTED_VIEWS {
            bail!(StatementTooComplex, "views are too deeply nested");
        }
        self.names.stored.push(definition.clone());
        let zone = mem::replace(&mut self.zone, definition.zone.unstyled());
        let (levels, ctes) = (mem::take(&mut self.levels), mem::take(&mut self.ctes));
        let bound = bind(self).map_err(Error::without_position);
        (self.zone, self.levels, self.ctes) = (zone, levels, ctes);
        self.names.stored.pop();
        bound
    }
}
