//! SHOW and DESCRIBE.

use super::Outcome;
use super::jobs::relation_of_kind;
use crate::access::jobs_seen_by;
use crate::catalog::{Catalog, KeyConstraint, Relation, RelationKind};
use crate::client::{Columns, columns};
use crate::error::{Result, sql_error};
use crate::frontend::context::TransactionContext;
use crate::frontend::settings;
use crate::parser::{Name, Show};
use crate::source::create_source_statement;
use crate::system;
use crate::types::DataType::{self, Int8, Text};
use crate::types::{Datum, Row};

pub const DESCRIBE_COLUMNS: &[(&str, DataType)] =
    &[("Name", Text), ("Type", Text), ("Description", Text)];

pub fn columns_of(show: &Show) -> Columns {
    match show {
        Show::Setting(name) => columns(&[(settings::canonical_name(name), Text)]),
        Show::All => columns(&[("name", Text), ("setting", Text), ("description", Text)]),
        Show::Jobs => columns(&[("Id", Int8), ("Statement", Text), ("Progress", Text)]),
        Show::Create(..) | Show::CreateSource(_) => {
            columns(&[("Name", Text), ("Create Sql", Text)])
        }
        Show::Tables(_)
        | Show::Views(_)
        | Show::MaterializedViews(_)
        | Show::InternalTables(_)
        | Show::Sources
        | Show::Secrets => columns(&[("Name", Text)]),
    }
}

pub fn run(context: &TransactionContext, show: &Show) -> Result<Outcome> {
    use RelationKind::{Internal, MaterializedView, Table, View};
    let catalog = || context.transaction.latest_catalog();
    let rows = match show {
        Show::Setting(name) => vec![vec![setting(context, name)?.into()]],
        Show::All => {
            let row = |(name, about): (&str, &str)| {
                Ok(vec![name.into(), context.setting(name)?.into(), about.into()])
            };
            settings::listed()
                .into_iter()
                .map(|it| row((it.name, it.description)))
                .collect::<Result<_>>()?
        }
        Show::Jobs => jobs(context)?,
        Show::Tables(schema) => list(context, schema, |kind| matches!(kind, Table(_)))?,
        Show::Views(schema) => list(context, schema, |kind| matches!(kind, View(_)))?,
        Show::MaterializedViews(schema) => {
            list(context, schema, |kind| matches!(kind, MaterializedView(_)))?
        }
        Show::InternalTables(schema) => list(context, schema, |kind| matches!(kind, Internal(_)))?,
        Show::Sources => sorted(catalog().sources().map(|source| source.name.as_str())),
        Show::Secrets => sorted(catalog().secrets().map(|secret| secret.name.as_str())),
        Show::CreateSource(name) => {
            let catalog = catalog();
            let sql = create_source_statement(&catalog, catalog.source_named(name)?);
            vec![vec![name.as_str().into(), sql.into()]]
        }
        Show::Create(kind, name) => {
            let relation = relation_of_kind(context, *kind, name)?;
            let catalog = context.transaction.catalog();
            let sql = system::create_statement(&catalog, &relation)?;
            vec![vec![system::qualified_name(&catalog, &relation).into(), sql.into()]]
        }
    };
    Ok(Outcome::listing(columns_of(show), rows, "SHOW"))
}

/// Returns the value of a session's setting, or of a parameter that ALTER SYSTEM sets.
fn setting(context: &TransactionContext, name: &str) -> Result<String> {
    let system = || context.shared.frontend.catalog().system;
    match name {
        "workers" => Ok(system().workers.to_string()),
        "max_concurrent_creating_streaming_jobs" => Ok(system().max_creating_jobs.to_string()),
        "max_log_size" => Ok(settings::show_bytes(system().max_log_bytes)),
        _ => context.setting(name),
    }
}

fn jobs(context: &TransactionContext) -> Result<Vec<Row>> {
    let (shared, catalog) = (&context.shared, context.transaction.latest_catalog());
    let jobs = jobs_seen_by(&shared.frontend.meta, &catalog.authority(shared.roles().current))?;
    let rows = jobs.iter().filter(|status| status.ended_at.is_none()).map(|status| {
        let (job, progress) = (&status.job, status.progress.to_string());
        vec![Datum::Int8(job.id.0.into()), job.statement.as_str().into(), progress.into()]
    });
    Ok(rows.collect())
}

/// Lists the relations of one kind in `schema`, or else in the schemas of the search path.
fn list(
    context: &TransactionContext,
    schema: &Option<String>,
    is_wanted: fn(&RelationKind) -> bool,
) -> Result<Vec<Row>> {
    context.look_up(|binder| {
        let schemas = match schema {
            Some(name) => {
                let missing = || sql_error!(InvalidSchemaName, "schema \"{name}\" does not exist");
                vec![binder.catalog.schema_named(name).ok_or_else(missing)?.id]
            }
            None => context.shared.named_schemas(binder.catalog),
        };
        let relations = binder.catalog.relations().filter(|relation| {
            relation.is_published && schemas.contains(&relation.schema) && is_wanted(&relation.kind)
        });
        Ok(sorted(relations.map(|relation| relation.name.as_str())))
    })
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Row> {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.into_iter().map(|name| vec![name.into()]).collect()
}

/// Gives a row for each column, and then one for each index.
pub fn describe(context: &TransactionContext, name: &Name) -> Result<Outcome> {
    let rows = context.look_up(|binder| description(binder.catalog, &*binder.relation(name)?))?;
    Ok(Outcome::listing(columns(DESCRIBE_COLUMNS), rows, "DESCRIBE"))
}

fn description(catalog: &Catalog, relation: &Relation) -> Result<Vec<Row>> {
    let row = |name: &str, ty: String, comment: &Option<String>| {
        vec![name.into(), ty.into(), comment.clone().into()]
    };
    let columns = relation
        .live_columns()
        .map(|(_, column)| row(&column.name, column.typmod.format(column.ty), &column.comment));
    let indexes = catalog.indexes_on(relation.id).filter(|(named, _)| named.is_published);
    let indexes = indexes.map(|(named, index)| {
        let noun = match index.constraint {
            Some(KeyConstraint::PrimaryKey) => "primary key",
            _ if index.is_unique => "unique index",
            _ if index.form.method.is_only_recorded() => {
                &format!("{} index", index.form.method.name())
            }
            _ => "index",
        };
        let keys = system::index_keys(catalog, relation, index)?;
        Ok(row(&named.name, format!("{noun} ({keys})"), &named.comment))
    });
    columns.map(Ok).chain(indexes).collect()
}
