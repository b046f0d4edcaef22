//! CREATE INDEX. An index is a job, like a view of its keys and each row's locator, unless its
//! method is one that is only recorded.

use super::authorize::may_read;
use super::column::check_collation;
use super::index_form::{index_form, index_method, index_parameters};
use super::job::stage_job;
use super::names::{QualifiedName, claim_name, create_relation, derived_name, owned_relation};
use super::options::settings;
use super::partition::{add_partitioned_index, index_partitions};
use super::{DdlContext, DdlOutcome, PlannedJob};
use crate::binder::{ExpressionRole, zone_use_of_expression};
use crate::catalog::{
    Column, Index, IndexKey, JobOptions, KeyConstraint, Parallelism, Relation, RelationKind,
};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::expr::{Expr, ExprKind, Volatility};
use crate::parser::{CreateIndex, IndexElement, IndexedValue, LockMode};
use crate::plan::fragment::{JobGraph, UniquePlan, plan_index};
use crate::plan::{ColumnId, Facts, Plan, RelationId, Scan, UniqueIndex};
use crate::types::{DataType, SortOrder, TimeZone, Typmod, quote_identifier};

const MAX_KEYS: usize = 32;

pub struct IndexDefinition {
    pub index: Index,
    /// The index's own columns, one for each key.
    pub columns: Vec<Column>,
}

impl IndexDefinition {
    pub fn key_column(column: &Column) -> Column {
        Column::new(&column.name, column.ty, column.typmod)
    }
}

pub fn create_index(ddl: &DdlContext, statement: &CreateIndex) -> Result<DdlOutcome> {
    let CreateIndex {
        name,
        relation,
        is_only,
        method: _,
        keys: elements,
        included,
        parameters,
        predicate,
        is_unique,
        nulls_collide,
        is_concurrent,
        if_not_exists,
    } = statement;
    if *is_concurrent && !ddl.is_alone {
        bail!(
            ActiveSqlTransaction,
            "CREATE INDEX CONCURRENTLY cannot run inside a transaction block"
        );
    }
    let on = owned_relation(ddl, relation)?;
    if !matches!(on.kind, RelationKind::Table(_) | RelationKind::MaterializedView(_)) {
        bail!(WrongObjectType, "cannot create index on relation \"{}\"", on.name);
    }
    included.iter().try_for_each(|name| named_column(&on, name).map(drop))?;
    let method = index_method(statement)?;
    let keys = elements.iter().map(|key| index_key(ddl, &on, key));
    let (keys, columns): (_, Vec<Column>) = keys.collect::<Result<_>>()?;
    let form = index_form(ddl, method, elements.iter().zip(columns.iter().map(|it| it.ty)))?;
    let parameters = index_parameters(method, Vec::new(), &settings(parameters)?)?;
    let catalog = ddl.catalog();
    let role = ExpressionRole::IndexPredicate;
    let predicate = match predicate {
        Some(expr) => {
            let (bound, mut predicate) = ddl.binder(&catalog).define_expression(expr, &on, role)?;
            check_immutable(&bound, "predicate")?;
            predicate.zone_use = Some(zone_use_of_expression(&predicate, &bound));
            Some(predicate)
        }
        None => None,
    };
    let index = Index {
        on: on.id,
        keys,
        predicate,
        is_unique: *is_unique,
        nulls_collide: *nulls_collide,
        form,
        constraint: None,
        constraint_comment: None,
        is_storage_key: false,
    };
    let definition = IndexDefinition { index, columns };
    let new_name = match name {
        Some(name) => QualifiedName { schema: on.schema, name: name.clone() },
        None => default_index_name(ddl, &on, &definition),
    };
    if !claim_name(ddl, &new_name, *if_not_exists)? {
        return Ok(DdlOutcome::Done);
    }
    refuse(
        *is_concurrent && on.is_partitioned(),
        "CREATE INDEX CONCURRENTLY on a partitioned table",
    )?;
    let is_lone_job =
        !method.is_only_recorded() && !is_enforced(&definition.index, &on) && !on.is_partitioned();
    let (schema, name) = (new_name.schema, new_name.name.clone());
    add_index(ddl, new_name, definition)?;
    if let Some(index) = ddl.catalog().relation_named(schema, &name) {
        ddl.edit(index.id, |index| index.heap_parameters = parameters)?;
    }
    if !is_only {
        index_partitions(ddl, &on, &name)?;
    }
    if method.is_only_recorded() {
        let notice = sql_error!(
            SuccessfulCompletion,
            "index \"{name}\" is recorded, but reads do not use {} indexes",
            method.name()
        );
        ddl.notice(notice.with_detail("It stores nothing, and does not slow writes."));
    }
    Ok(if is_lone_job { DdlOutcome::Job } else { DdlOutcome::Done })
}

pub fn default_index_name(
    ddl: &DdlContext,
    on: &Relation,
    definition: &IndexDefinition,
) -> QualifiedName {
    let names: Vec<_> = definition.columns.iter().map(|column| column.name.as_str()).collect();
    match definition.index.constraint {
        Some(KeyConstraint::PrimaryKey) => derived_name(ddl, on, &[], "pkey"),
        Some(KeyConstraint::Unique) => derived_name(ddl, on, &names, "key"),
        None => derived_name(ddl, on, &names, "idx"),
    }
}

/// Stages an index and its job. The caller has checked that the name is free.
pub fn add_index(
    ddl: &DdlContext,
    new_name: QualifiedName,
    definition: IndexDefinition,
) -> Result<()> {
    let IndexDefinition { index, columns } = definition;
    if index.keys.len() > MAX_KEYS {
        bail!(TooManyColumns, "cannot use more than {MAX_KEYS} columns in an index");
    }
    let on = ddl.relation(index.on)?;
    if on.is_partitioned() {
        return add_partitioned_index(ddl, new_name, IndexDefinition { index, columns });
    }
    let mut options = ddl.job_options;
    if is_enforced(&index, &on) {
        on.check_is_local("add a unique index to")?;
        ddl.host.lock(&on, LockMode::Share, true)?;
        // Writers wait for this job, so it runs at full speed.
        options = JobOptions { rate_limit: None, parallelism: Parallelism::Adaptive, ..options };
    } else if needs_check(&index, &on) {
        // The statement must fail if there are duplicates, so it waits for the job.
        options.is_background = false;
    }
    let id = create_relation(ddl, new_name, columns, RelationKind::Index(index.clone()))?;
    if index.form.method.is_only_recorded() {
        return Ok(());
    }
    if index.is_storage_key {
        let columns = index.key_columns().collect();
        return ddl.edit_table(on.id, |table| {
            (table.key.columns, table.key.is_unique) = (columns, true);
        });
    }
    if is_enforced(&index, &on) {
        let bound = ddl.binder(&ddl.catalog()).bind_index(id, &index, &on)?;
        let reader = ddl.host.latest_reader();
        ddl.host.workspace().claim_all(&reader, &bound, &*ddl.env)?;
    }
    stage_index_job(ddl, id, ddl.statement_text.to_owned(), options)
}

/// Plans the job of an index that has just been staged.
pub fn stage_index_job(
    ddl: &DdlContext,
    id: RelationId,
    statement: String,
    options: JobOptions,
) -> Result<()> {
    let (catalog, relation) = (ddl.catalog(), ddl.relation(id)?);
    let index = relation.as_index().ok_or_else(|| Error::internal("not an index"))?;
    let on = ddl.relation(index.on)?;
    let bound = ddl.binder(&catalog).bind_index(id, index, &on)?;
    let zone = relation.definitions().first().map_or(ddl.env.time_zone(), |it| &it.zone);
    let graph = index_graph((&relation.name, index), bound, &on, &*ddl.host.facts(), zone)?;
    let is_secret = on.as_table().is_none() && !may_read(ddl, [on.id]);
    stage_job(ddl, PlannedJob { relation: id, graph, statement, options, is_secret })
}

/// Returns the key, and the index's column that holds it.
fn index_key(
    ddl: &DdlContext,
    on: &Relation,
    element: &IndexElement,
) -> Result<((IndexKey, SortOrder), Column)> {
    let (key, column) = match &element.value {
        IndexedValue::Column(name) => {
            let (id, column) = named_column(on, name)?;
            (IndexKey::Column(id), IndexDefinition::key_column(column))
        }
        IndexedValue::Expression { expr, label } => {
            let role = ExpressionRole::IndexKey;
            let (bound, mut definition) =
                ddl.binder(&ddl.catalog()).define_expression(expr, on, role)?;
            check_immutable(&bound, "expression")?;
            definition.zone_use = Some(zone_use_of_expression(&definition, &bound));
            (IndexKey::Expression(definition), Column::new(label, bound.ty, Typmod::NONE))
        }
    };
    element.collation.iter().try_for_each(|collation| check_collation(collation))?;
    let descending = element.descending.unwrap_or(false);
    let order = SortOrder { descending, nulls_first: element.nulls_first.unwrap_or(descending) };
    Ok(((key, order), column))
}

pub fn index_graph(
    (name, index): (&str, &Index),
    bound: UniqueIndex,
    on: &Relation,
    facts: &dyn Facts,
    zone: &TimeZone,
) -> Result<JobGraph> {
    let orders: Vec<_> = index.keys.iter().map(|(_, order)| *order).collect();
    let label = |(key, _): &(IndexKey, _)| match key {
        IndexKey::Column(id) => quote_identifier(&on.columns[usize::from(id.0)].name).into_owned(),
        IndexKey::Expression(definition) => definition.sql.clone(),
    };
    let check = needs_check(index, on).then(|| UniquePlan {
        index: name.into(),
        labels: index.keys.iter().map(label).collect(),
        nulls_collide: index.nulls_collide,
    });
    plan_index(entries(bound, on), &orders, check, facts, zone)
}

/// Builds the query that gives an index's rows.
fn entries(index: UniqueIndex, on: &Relation) -> Plan {
    let mut columns: Vec<_> = (0..).map(ColumnId).zip(on.columns.iter().map(|c| c.ty)).collect();
    let locator = Expr::column(columns.len(), DataType::Bytea);
    columns.push((ColumnId::LOCATOR, DataType::Bytea));
    let scan = Plan::Scan(Scan { relation: on.id, columns, lookup: None });
    let rows = index.predicate.into_iter().fold(scan, Plan::filter);
    rows.project(index.keys.into_iter().chain([locator]).collect())
}

/// Whether every write to the table is checked against the index.
fn is_enforced(index: &Index, on: &Relation) -> bool {
    index.is_unique && on.as_table().is_some()
}

/// Whether the index is a unique one on a view whose query does not rule out duplicates. No write
/// can be refused on a view's behalf, so the index's job looks for them.
fn needs_check(index: &Index, on: &Relation) -> bool {
    let is_indexed = |column| index.keys.iter().any(|(key, _)| *key == IndexKey::Column(column));
    let key = on.storage_key().filter(|key| key.is_unique);
    let follows = key.is_some_and(|key| key.columns.iter().all(|(column, _)| is_indexed(*column)));
    index.is_unique && on.as_table().is_none() && !follows
}

fn check_immutable(expr: &Expr, part: &str) -> Result<()> {
    if expr.volatility() > Volatility::Zoned || expr.any(&Expr::reads_user_type) {
        bail!(InvalidObjectDefinition, "functions in index {part} must be marked IMMUTABLE");
    }
    // An index is not rebuilt when a domain's constraints change.
    let is_checked = |node: &Expr| matches!(node.kind, ExprKind::Checked { .. });
    refuse(expr.any(&is_checked), &format!("a cast to a domain in an index {part}"))
}

pub fn check_comparable(ty: DataType) -> Result<()> {
    if !ty.is_comparable() {
        bail!(
            UndefinedObject,
            "data type {ty} has no default operator class for access method \"btree\""
        );
    }
    Ok(())
}

fn named_column<'r>(on: &'r Relation, name: &str) -> Result<(ColumnId, &'r Column)> {
    let missing = || sql_error!(UndefinedColumn, "column \"{name}\" does not exist");
    on.column_named(name).ok_or_else(missing)
}
