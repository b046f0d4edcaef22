//! What depends on what, in PostgreSQL's terms. pg_dump orders a dump by it.

use std::collections::BTreeSet;

use super::constraints::{Constraint, Rule};
use super::extensions::OWN_EXTENSION_ID;
use super::user_types::DomainConstraint;
use super::{PG_ATTRDEF, PG_CLASS, PG_CONSTRAINT, PG_EXTENSION, PG_NAMESPACE, PG_REWRITE};
use super::{PG_OPCLASS, PG_OPFAMILY, PG_PROC, PG_TYPE, column_number, part_oid};
use crate::catalog::{
    Catalog, Definition, IndexKey, KeyConstraint, NamedType, Relation, RelationKind, SchemaId,
    SqlFunction,
};
use crate::catalog::{Extension, InstalledExtension, OperatorClass};
use crate::error::Result;
use crate::plan::{ColumnId, RelationId};
use crate::system::table::{SystemTable, oid, row, table};
use crate::system::{FRESHET_CATALOG, RW_CATALOG, Sources, tables};
use crate::types::Row;

const EXTENSION_SCHEMAS: [SchemaId; 2] = [FRESHET_CATALOG, RW_CATALOG];

pub(super) const TABLES: &[SystemTable] = &[table(
    2608,
    "pg_depend",
    "classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, refobjsubid int4,
         deptype char",
    dependencies,
)];

// The values of `deptype`. In order: dropping the referenced object needs CASCADE, takes the
// dependent along, or is the only way to drop the dependent.
const NORMAL: &str = "n";
const AUTOMATIC: &str = "a";
const INTERNAL: &str = "i";
const MEMBER: &str = "e";

/// The table that lists an object, and its OID there.
type Object = (u32, u32);

/// The rows of `pg_depend`. Each has a dependent, a referenced object with a column number or zero,
/// and a kind.
#[derive(Default)]
struct Edges(BTreeSet<(Object, Object, i16, &'static str)>);

fn dependencies(sources: &Sources) -> Result<Vec<Row>> {
    let mut edges = Edges::default();
    sources.user_relations().for_each(|relation| edges.add_relation(sources.catalog, relation));
    sources.catalog.types().for_each(|entry| edges.add_type(entry));
    for function in sources.catalog.functions() {
        edges.add_function(function);
        edges.add_needs(sources.catalog, (PG_PROC, function.id.0), function.extensions());
    }
    for DomainConstraint { oid, domain, check } in DomainConstraint::all(sources.catalog) {
        edges.add((PG_CONSTRAINT, oid), (PG_TYPE, domain.id().0), AUTOMATIC);
        edges.add_reads((PG_CONSTRAINT, oid), &check.condition, RelationId(domain.id().0));
    }

    let views = sources.catalog.deferred.iter().map(|view| (view.schema, view.id.0));
    let built_in = tables().map(|(schema, table)| (schema, table.id)).chain(views);
    let members = built_in.filter(|(schema, _)| EXTENSION_SCHEMAS.contains(schema));
    let members = members.map(|(_, id)| (PG_CLASS, id));
    for member in members.chain(EXTENSION_SCHEMAS.map(|schema| (PG_NAMESPACE, schema.0))) {
        edges.add(member, (PG_EXTENSION, OWN_EXTENSION_ID), MEMBER);
    }
    sources.catalog.extensions().for_each(|installed| edges.add_extension(installed));
    for (of, function) in super::procedures::members(sources.catalog) {
        edges.add((PG_PROC, function.oid), (PG_EXTENSION, of.id.0), MEMBER);
    }
    if let Some((ty, of)) =
        sources.catalog.citext().zip(sources.catalog.extension(Extension::Citext))
    {
        edges.add((PG_TYPE, ty.id().0), (PG_EXTENSION, of.id.0), MEMBER);
    }
    for relation in sources.user_relations() {
        edges.add_needs(sources.catalog, (PG_CLASS, relation.id.0), relation.extensions());
    }
    for entry in sources.catalog.types() {
        edges.add_needs(sources.catalog, (PG_TYPE, entry.id().0), entry.extensions());
    }

    let rows = edges.0.into_iter().map(|(from, to, column, kind)| {
        row![oid(from.0), oid(from.1), 0, oid(to.0), oid(to.1), i32::from(column), kind]
    });
    Ok(rows.chain(sources.user_relations().flat_map(types_of_columns)).collect())
}

/// These are the only dependents that are a part of an object.
fn types_of_columns(relation: &Relation) -> impl Iterator<Item = Row> {
    let has_own_columns = relation.parent().is_none();
    let columns = relation.live_columns();
    columns.filter(move |(_, it)| has_own_columns && it.ty.user_type().is_some()).map(|(id, it)| {
        let (number, ty) = (i32::from(column_number(id)), it.ty.oid());
        row![oid(PG_CLASS), oid(relation.id.0), number, oid(PG_TYPE), oid(ty), 0, NORMAL]
    })
}

impl Edges {
    fn add(&mut self, from: Object, to: Object, kind: &'static str) {
        self.0.insert((from, to, 0, kind));
    }

    /// Adds a dependency on each column, or on the whole relation if there are no columns.
    fn add_columns(
        &mut self,
        from: Object,
        to: RelationId,
        columns: &[ColumnId],
        kind: &'static str,
    ) {
        let to = (PG_CLASS, to.0);
        self.0.extend(columns.iter().map(|column| (from, to, column_number(*column), kind)));
        if columns.is_empty() {
            self.add(from, to, kind);
        }
    }

    fn add_reads(&mut self, from: Object, definition: &Definition, own: RelationId) {
        for resolved in definition.resolved_names.iter().filter(|resolved| resolved.relation != own)
        {
            self.add_columns(from, resolved.relation, &resolved.used, NORMAL);
        }
        definition.types().for_each(|id| self.add(from, (PG_TYPE, id.0), NORMAL));
        definition.functions().for_each(|id| self.add(from, (PG_PROC, id.0), NORMAL));
    }

    fn add_function(&mut self, function: &SqlFunction) {
        let this = (PG_PROC, function.id.0);
        self.add(this, (PG_NAMESPACE, function.schema.0), NORMAL);
        function.relations().for_each(|(id, used)| self.add_columns(this, id, used, NORMAL));
        function.types().for_each(|id| self.add(this, (PG_TYPE, id.0), NORMAL));
        function.functions().for_each(|id| self.add(this, (PG_PROC, id.0), NORMAL));
    }

    /// pg_dump leaves out an extension's members, because CREATE EXTENSION brings them back.
    fn add_extension(&mut self, installed: &InstalledExtension) {
        let this = (PG_EXTENSION, installed.id.0);
        self.add(this, (PG_NAMESPACE, installed.schema.0), NORMAL);
        let classes = OperatorClass::all().iter();
        for class in classes.filter(|class| class.extension == Some(installed.extension)) {
            self.add((PG_OPCLASS, class.oid), this, MEMBER);
            self.add((PG_OPFAMILY, class.oid), this, MEMBER);
        }
    }

    /// PostgreSQL has a dependency on each member that is used. These are on whole extensions.
    fn add_needs(
        &mut self,
        catalog: &Catalog,
        from: Object,
        needed: impl IntoIterator<Item = Extension>,
    ) {
        for installed in needed.into_iter().filter_map(|it| catalog.extension(it)) {
            self.add(from, (PG_EXTENSION, installed.id.0), NORMAL);
        }
    }

    fn add_type(&mut self, entry: &NamedType) {
        let this = (PG_TYPE, entry.id().0);
        self.add(this, (PG_NAMESPACE, entry.schema.0), NORMAL);
        self.add((PG_TYPE, entry.description.array_oid), this, INTERNAL);
        if let Some((base, _)) = entry.description.over().filter(|it| it.0.user_type().is_some()) {
            self.add(this, (PG_TYPE, base.oid()), NORMAL);
        }
        if let Some(default) = &entry.default {
            self.add_reads(this, default, RelationId(entry.id().0));
        }
    }

    fn add_relation(&mut self, catalog: &Catalog, relation: &Relation) {
        let (id, this) = (relation.id, (PG_CLASS, relation.id.0));
        match &relation.kind {
            RelationKind::Internal(table) => {
                return self.add(this, (PG_CLASS, table.job.0), INTERNAL);
            }
            RelationKind::Index(index) if index.constraint.is_some() => {
                return self.add(this, (PG_CONSTRAINT, id.0), INTERNAL);
            }
            RelationKind::Index(_) => {
                relation.functions().iter().for_each(|id| self.add(this, (PG_PROC, id.0), NORMAL));
                let read = relation.dependencies().into_iter();
                return read
                    .for_each(|(on, columns)| self.add_columns(this, on, &columns, AUTOMATIC));
            }
            RelationKind::Sequence(sequence) => {
                if let Some((table, column)) = sequence.owned_by {
                    let identity =
                        catalog.relation(table).and_then(|it| it.column(column)?.identity);
                    let kind = if identity.is_some() { INTERNAL } else { AUTOMATIC };
                    self.add_columns(this, table, &[column], kind);
                }
            }
            _ => {}
        }
        self.add(this, (PG_NAMESPACE, relation.schema.0), NORMAL);
        if let Some(parent) = relation.partitioning.parent {
            self.add(this, (PG_CLASS, parent.0), AUTOMATIC);
        }
        for key in relation.partitioning.key_values() {
            if let IndexKey::Expression(definition) = key {
                self.add_reads(this, definition, id);
            }
        }
        if let Some(query) = relation.query() {
            self.add((PG_REWRITE, id.0), this, INTERNAL);
            self.add_reads((PG_REWRITE, id.0), query, id);
            // A view that relies on a primary key depends on it, so that a dump creates the key
            // first.
            let keyed = query.resolved_names.iter().filter(|resolved| resolved.uses_key);
            for (key, index) in keyed.flat_map(|resolved| catalog.indexes_on(resolved.relation)) {
                if index.constraint == Some(KeyConstraint::PrimaryKey) {
                    self.add((PG_REWRITE, id.0), (PG_CONSTRAINT, key.id.0), NORMAL);
                }
            }
        }
        for (place, column) in relation.live_columns().filter(|(_, it)| it.identity.is_none()) {
            let Some(default) = &column.default else { continue };
            let object = (PG_ATTRDEF, part_oid(id, place.0.into()));
            self.add_columns(object, id, &[place], AUTOMATIC);
            self.add_reads(object, default, id);
            // A generated column's expression is dumped with its table.
            if column.is_generated {
                default.functions().for_each(|id| self.add(this, (PG_PROC, id.0), NORMAL));
            }
        }
        for constraint in Constraint::all_of(catalog, relation) {
            let object = (PG_CONSTRAINT, constraint.oid);
            self.add_columns(object, id, &constraint.columns(), AUTOMATIC);
            match constraint.rule {
                Rule::Check(check) => self.add_reads(object, &check.condition, id),
                Rule::Foreign(key) => {
                    self.add_columns(object, key.parent, &key.referenced, NORMAL);
                    self.add(object, (PG_CLASS, key.index.0), NORMAL);
                }
                Rule::Key(..) => {}
            }
        }
    }
}
