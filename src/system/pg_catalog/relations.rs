//! Schemas, relations and their columns.

use super::types::{self, TypeStorage};
use super::{HEAP, PG_ATTRDEF, PG_CLASS, PG_NAMESPACE, PG_REWRITE};
use super::{column_number, part_oid, roles};
use crate::catalog::{Catalog, Column, Identity, Job, Relation, RelationKind, SchemaId};
use crate::error::Result;
use crate::plan::ColumnId;
use crate::system::options::options_of;
use crate::system::sizes::Sizes;
use crate::system::table::{SystemTable, oid, row, table};
use crate::system::{Sources, partitions, restate};
use crate::types::{DataType, Datum, Row, TimeZone};

pub(super) const TABLES: &[SystemTable] = &[
    table(
        PG_NAMESPACE,
        "pg_namespace",
        "oid oid, nspname name, nspowner oid, nspacl text[]",
        schemas,
    ),
    table(
        PG_CLASS,
        "pg_class",
        "oid oid, relname name, relnamespace oid, reltype oid, reloftype oid = 0, relowner oid,
         relam oid, relfilenode oid, reltablespace oid = 0, relpages int4, reltuples float4,
         relallvisible int4 = 0, reltoastrelid oid = 0, relhasindex bool, relisshared bool = f,
         relpersistence char, relkind char, relnatts int2, relchecks int2, relhasrules bool,
         relhastriggers bool, relhassubclass bool, relrowsecurity bool = f,
         relforcerowsecurity bool = f, relispopulated bool, relreplident char,
         relispartition bool, relrewrite oid = 0, relfrozenxid xid = 0, relminmxid xid = 0,
         relacl text[], reloptions text[], relpartbound text",
        classes,
    ),
    table(
        1249,
        "pg_attribute",
        "attrelid oid, attname name, atttypid oid, attstattarget int4 = -1, attlen int2,
         attnum int2, attndims int4, attcacheoff int4 = -1, atttypmod int4, attbyval bool,
         attalign char, attstorage char, attcompression char = '', attnotnull bool, atthasdef bool,
         atthasmissing bool = f, attidentity char, attgenerated char, attisdropped bool,
         attislocal bool, attinhcount int4, attcollation oid, attacl text[] = NULL,
         attoptions text[] = NULL, attfdwoptions text[] = NULL, attmissingval text[] = NULL",
        attributes,
    ),
    table(PG_ATTRDEF, "pg_attrdef", "oid oid, adrelid oid, adnum int2, adbin text", defaults),
    table(
        2224,
        "pg_sequence",
        "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8,
         seqcache int8 = 1, seqcycle bool",
        sequences,
    ),
    table(
        PG_REWRITE,
        "pg_rewrite",
        "oid oid, rulename name = _RETURN, ev_class oid, ev_type char = 1, ev_enabled char = O,
         is_instead bool = t, ev_qual text = <>, ev_action text",
        rules,
    ),
];

fn schemas(sources: &Sources) -> Result<Vec<Row>> {
    let rows = sources.catalog.schemas().map(|schema| {
        let (owner, acl) = roles::schema_access(sources.catalog, schema);
        row![oid(schema.id.0), schema.name.as_str(), owner, acl]
    });
    Ok(rows.collect())
}

fn classes(sources: &Sources) -> Result<Vec<Row>> {
    let catalog = sources.catalog;
    let sizes =
        Sizes { catalog, snapshot: sources.snapshot, maintainer: sources.server.maintainer };
    let zone = TimeZone::parse(&sources.session.setting("timezone")?)?;
    let rows = sources.relations().map(|relation| {
        // Tools pass over TOAST tables, which likewise hold what belongs to another relation.
        let (kind, method) = match &relation.kind {
            _ if relation.is_partitioned() => ("p", 0),
            RelationKind::Index(index) if catalog.is_partitioned_index(relation) => {
                ("I", index.form.method.oid())
            }
            RelationKind::Table(_) | RelationKind::System => ("r", HEAP),
            RelationKind::View(_) => ("v", 0),
            RelationKind::MaterializedView(_) => ("m", HEAP),
            RelationKind::Index(index) => ("i", index.form.method.oid()),
            RelationKind::Sequence(_) => ("S", 0),
            RelationKind::Internal(_) => ("t", HEAP),
        };
        let (owner, acl) = roles::relation_access(catalog, relation);
        let options = options_of(catalog, relation).into_iter();
        let options: Vec<_> =
            options.map(|(name, value)| Datum::from(format!("{name}={value}"))).collect();
        Ok(row![
            oid(relation.id.0),
            relation.name.as_str(),
            oid(if kind == "t" { SchemaId::PG_TOAST } else { relation.schema }.0),
            // A relation's rows are of no type of their own. Prisma skips a table that has none.
            oid(if matches!(kind, "r" | "p" | "v" | "m") { DataType::Record.oid() } else { 0 }),
            owner,
            oid(method),
            oid(if matches!(kind, "v" | "p" | "I") { 0 } else { relation.id.0 }),
            i32::try_from(sizes.pages(relation)).unwrap_or(i32::MAX),
            sizes.rows(relation).map_or(-1.0, |rows| rows as f32),
            catalog.indexes_on(relation.id).any(|(index, _)| index.is_published),
            if catalog.is_temporary(relation.schema) { "t" } else { "p" },
            kind,
            relation.columns.len() as i16,
            relation.as_table().map_or(0, |table| table.checks.len() as i16),
            relation.query().is_some(),
            // In PostgreSQL foreign keys are triggers, and psql looks for them only if this is set.
            !relation.foreign_keys().is_empty()
                || catalog.references_into(relation.id).next().is_some(),
            catalog.partitions_of(relation.id).next().is_some(),
            kind != "m" || is_finished(catalog, relation),
            if matches!(kind, "r" | "m" | "p") { "d" } else { "n" },
            relation.partitioning.parent.is_some(),
            acl,
            if options.is_empty() { Datum::Null } else { Datum::array(options) },
            partitions::bound_definition(catalog, relation, &zone)?,
        ])
    });
    rows.collect()
}

pub(super) fn is_finished(catalog: &Catalog, relation: &Relation) -> bool {
    !catalog.job(relation.id).is_some_and(|job| Job::is_first_backfill(job))
}

fn attributes(sources: &Sources) -> Result<Vec<Row>> {
    let rows = sources.relations().flat_map(|relation| {
        (0..)
            .map(ColumnId)
            .zip(&relation.columns)
            .map(|(id, column)| attribute(relation, id, column))
    });
    Ok(rows.collect())
}

fn attribute(relation: &Relation, id: ColumnId, column: &Column) -> Row {
    let (number, is_live) = (column_number(id), !column.is_dropped);
    let is_inherited = is_live && relation.partitioning.bound.is_some();
    let TypeStorage { is_by_value, alignment, storage } = TypeStorage::of(column.ty);
    row![
        oid(relation.id.0),
        if is_live { column.name.clone() } else { format!("........pg.dropped.{number}........") },
        oid(if is_live { column.ty.oid() } else { 0 }),
        column.ty.length(),
        number,
        i32::from(column.ty.is_array()),
        column.typmod.0,
        is_by_value,
        alignment,
        storage,
        is_live && column.is_not_null,
        is_live && column.default.is_some() && column.identity.is_none(),
        match column.identity.filter(|_| is_live) {
            Some(Identity::Always) => "a",
            Some(Identity::ByDefault) => "d",
            None => "",
        },
        if column.is_generated { "s" } else { "" },
        column.is_dropped,
        !is_inherited,
        i32::from(is_inherited),
        oid(types::collation(column.ty)),
    ]
}

fn defaults(sources: &Sources) -> Result<Vec<Row>> {
    let (names, mut rows) = (sources.names(), Vec::new());
    for relation in sources.user_relations() {
        for (id, column) in relation.live_columns().filter(|(_, it)| it.identity.is_none()) {
            let Some(default) = &column.default else { continue };
            let sql = restate::default(&names, relation, default, column.ty)?;
            let own = part_oid(relation.id, id.0.into());
            rows.push(row![oid(own), oid(relation.id.0), column_number(id), sql]);
        }
    }
    Ok(rows)
}

fn sequences(sources: &Sources) -> Result<Vec<Row>> {
    let rows = sources.user_relations().filter_map(|relation| {
        let RelationKind::Sequence(it) = &relation.kind else { return None };
        let (id, ty) = (oid(relation.id.0), oid(it.ty.oid()));
        Some(row![id, ty, it.start, it.increment, it.max, it.min, it.cycles])
    });
    Ok(rows.collect())
}

/// To PostgreSQL a view's query is a rule. Here it shares the view's OID.
fn rules(sources: &Sources) -> Result<Vec<Row>> {
    let rows = sources
        .relations()
        .filter_map(|view| Some(row![oid(view.id.0), oid(view.id.0), view.query()?.sql.as_str()]));
    Ok(rows.collect())
}
