//! The bodies of the functions that read the catalog. Their signatures are in `expr`'s registry.

use super::definitions::{constraint_definition, index_definition};
use super::names::{Names, describe_object, parse_name, qualified_name};
use super::pg_catalog::constraints::Constraint;
use super::pg_catalog::{DATABASE_ID, descriptions, procedures, roles};
use super::sizes::Sizes;
use super::{activity, privileges, restate};
use crate::binder::BindContext;
use crate::catalog::{Catalog, Privileges, Relation, RelationKind, RoleId, SchemaId};
use crate::config;
use crate::error::{Error, Result, bail};
use crate::frontend::backends::Signal;
use crate::frontend::session::Context;
use crate::parser::TEMPORARY_SCHEMA;
use crate::plan::RelationId;
use crate::types::{Datum, quote_identifier};

pub fn call(context: &Context, name: &str, args: &[Datum]) -> Result<Datum> {
    context.bind(|binder| body(context, binder, name, args))
}

fn body(context: &Context, binder: &BindContext, name: &str, args: &[Datum]) -> Result<Datum> {
    let catalog = binder.catalog;
    let oid = args.first().and_then(Datum::as_i64).map_or(0, |oid| oid as u32);
    let relation = || catalog.relation(RelationId(oid)).map(|relation| &**relation);
    let is_pretty = args.last() == Some(&Datum::Bool(true));
    let size = |measure: &dyn Fn(&Sizes, &Relation) -> Result<u64>| {
        let (maintainer, snapshot) =
            (&context.shared.frontend.maintainer, context.transaction.snapshot());
        if let Some(job) = relation().and_then(|relation| catalog.keeper_of(relation)) {
            maintainer.freshen(Some(job), context.transaction.wait());
        }
        let sizes = Sizes { catalog, snapshot: &snapshot, maintainer };
        let bytes = relation().map(|relation| measure(&sizes, relation)).transpose()?;
        Ok::<_, Error>(Datum::from(bytes.map(u64::cast_signed)))
    };
    Ok(match (name, args) {
        ("pg_my_temp_schema", _) => {
            Datum::Oid(binder.find_schema(TEMPORARY_SCHEMA).map_or(0, |it| it.id.0))
        }
        ("pg_is_other_temp_schema", _) => {
            let schema = SchemaId(oid);
            (catalog.is_temporary(schema) && !binder.search_path.contains(&schema)).into()
        }
        ("pg_table_is_visible", _) => relation().map(|it| Names::of(binder).is_visible(it)).into(),
        ("pg_get_userbyid", _) => {
            roles::name_of(catalog, oid).unwrap_or_else(|| format!("unknown (OID={oid})")).into()
        }
        ("obj_description", [_, class @ ..]) => {
            descriptions::of_object(catalog, oid, class.first().and_then(Datum::as_str)).into()
        }
        ("pg_describe_object", [_, Datum::Oid(object), Datum::Int4(column)]) => {
            describe_object(binder, oid, *object, *column)?.into()
        }
        ("shobj_description", [_, class]) => {
            let role = catalog.role(RoleId(oid)).filter(|_| class.as_str() == Some("pg_authid"));
            role.and_then(|role| role.comment.clone()).into()
        }
        ("col_description", [_, Datum::Int4(number)]) => {
            descriptions::of_column(catalog, RelationId(oid), *number).into()
        }

        ("pg_get_viewdef", [Datum::Text(view), ..]) => {
            view_definition(context, binder, Some(&*binder.relation(&parse_name(view)?)?))?.into()
        }
        ("pg_get_viewdef", _) => view_definition(context, binder, relation())?.into(),
        ("pg_get_ruledef", _) => {
            let rule = relation().zip(view_definition(context, binder, relation())?).map(
                |(view, query)| {
                    let view = qualified_name(catalog, view);
                    format!("CREATE RULE \"_RETURN\" AS ON SELECT TO {view} DO INSTEAD{query}")
                },
            );
            rule.into()
        }
        ("pg_get_indexdef", _) => {
            let key = args.get(1).and_then(Datum::as_i64).map_or(0, |key| key as usize);
            let text =
                relation().map(|it| index_definition(&Names::of(binder), it, key, is_pretty));
            text.transpose()?.flatten().into()
        }
        ("pg_index_column_has_property", [_, Datum::Int4(key), Datum::Text(property)]) => {
            relation().and_then(|index| key_property(index, *key, property)).into()
        }
        ("pg_get_constraintdef", _) => {
            let constraint = Constraint::find(catalog, oid);
            let text =
                constraint.map(|it| constraint_definition(&Names::of(binder), &it, is_pretty));
            text.transpose()?.into()
        }
        ("pg_get_function_arguments" | "pg_get_function_identity_arguments", _) => {
            procedures::find(oid).map(|procedure| procedure.arguments()).into()
        }
        ("pg_get_function_result", _) => procedures::find(oid).map(|it| it.result()).into(),
        ("pg_get_functiondef", _) => procedures::find(oid).map(function_definition).into(),
        ("pg_function_is_visible", _) => procedures::find(oid).map(|_| true).into(),

        ("pg_get_serial_sequence", [Datum::Text(table), Datum::Text(column)]) => {
            serial_sequence(binder, table, column)?.into()
        }
        ("pg_sequence_last_value", _) => {
            context.require_on_sequence(oid, Privileges::SELECT | Privileges::USAGE)?;
            let state = context.transaction.sequence_state(RelationId(oid))?;
            state.is_called.then_some(state.last).into()
        }

        // PostgreSQL's other forks are its maps of free space and of visibility.
        ("pg_relation_size", [_, Datum::Text(fork)]) if fork != "main" => size(&|_, _| Ok(0))?,
        ("pg_relation_size", _) => size(&|sizes, it| sizes.own_bytes(it))?,
        ("pg_table_size", _) => size(&|sizes, it| sizes.table_bytes(it))?,
        ("pg_indexes_size", _) => size(&|sizes, it| sizes.index_bytes(it))?,
        ("pg_total_relation_size", _) => {
            size(&|sizes, it| Ok(sizes.table_bytes(it)? + sizes.index_bytes(it)?))?
        }
        ("pg_database_size", [Datum::Text(database)]) if database != config::DATABASE => {
            bail!(InvalidCatalogName, "database \"{database}\" does not exist")
        }
        ("pg_database_size", [Datum::Oid(id)]) if *id != DATABASE_ID => Datum::Null,
        ("pg_database_size" | "pg_tablespace_size", _) => database_size(context, catalog)?.into(),

        ("pg_cancel_backend", [Datum::Int4(id)]) => {
            activity::signal(context, *id, Signal::Cancel)?.into()
        }
        ("pg_terminate_backend", [Datum::Int4(id), ..]) => {
            activity::signal(context, *id, Signal::Terminate)?.into()
        }
        _ if name == "pg_has_role" || name.ends_with("_privilege") => {
            privileges::inquire(context, binder, name, args)?.into()
        }
        ("pg_postmaster_start_time", _) => Datum::Timestamptz(context.shared.frontend.started_at),
        _ => {
            return Err(Error::internal(format!(
                "function {name} has no body for these arguments"
            )));
        }
    })
}

/// Laid out as tools expect it: they cut off the semicolon.
fn view_definition(
    context: &Context,
    binder: &BindContext,
    relation: Option<&Relation>,
) -> Result<Option<String>> {
    let Some((view, query)) = relation.and_then(|it| Some((it, it.query()?))) else {
        return Ok(None);
    };
    Ok(Some(format!(" {};", restate::view(binder, &context.transaction.facts(), view, query)?)))
}

/// Keys are counted from 1.
fn key_property(index: &Relation, key: i32, property: &str) -> Option<bool> {
    let (_, order) = index.as_index()?.keys.get(usize::try_from(key).ok()?.checked_sub(1)?)?;
    Some(match &*property.to_ascii_lowercase() {
        "asc" => !order.descending,
        "desc" => order.descending,
        "nulls_first" => order.nulls_first,
        "nulls_last" => !order.nulls_first,
        "orderable" => true,
        "distance_orderable" => false,
        _ => return None,
    })
}

fn function_definition(procedure: &procedures::Procedure) -> String {
    let (name, arguments) = (quote_identifier(&procedure.name), procedure.arguments());
    format!(
        "CREATE OR REPLACE FUNCTION pg_catalog.{name}({arguments})\n RETURNS {}\n \
         LANGUAGE internal\nAS $function${}$function$\n",
        procedure.result(),
        procedure.name
    )
}

fn serial_sequence(binder: &BindContext, table: &str, column: &str) -> Result<Option<String>> {
    let table = binder.relation(&parse_name(table)?)?;
    let Some((id, _)) = table.column_named(column) else {
        bail!(UndefinedColumn, "column \"{column}\" of relation \"{}\" does not exist", table.name);
    };
    let sequence = binder.catalog.dependents(table.id).find(|dependent| {
        matches!(&dependent.kind, RelationKind::Sequence(s) if s.owned_by == Some((table.id, id)))
    });
    Ok(sequence.map(|sequence| qualified_name(binder.catalog, sequence)))
}

fn database_size(context: &Context, catalog: &Catalog) -> Result<i64> {
    let maintainer = &context.shared.frontend.maintainer;
    let sizes = Sizes { catalog, snapshot: &context.transaction.snapshot(), maintainer };
    sizes.database_bytes().map(u64::cast_signed)
}
