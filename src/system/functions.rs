//! The bodies of the functions that read the catalog. Their signatures are in `expr`'s registry,
//! where each entry names its [`CatalogFunction`].

use std::sync::atomic::Ordering;

use super::definitions::{constraint_definition, index_definition};
use super::names::{Names, describe_object, parse_name, qualified_name};
use super::pg_catalog::constraints::Constraint;
use super::pg_catalog::user_types::DomainConstraint;
use super::pg_catalog::{descriptions, procedures, roles, types};
use super::sizes::Sizes;
use super::{
    ServerState, activity, locks, partitions, privileges, restate, sql_functions, statements,
};
use crate::access::Checker;
use crate::backends::Signal;
use crate::binder::BindContext;
use crate::catalog::{
    Catalog, DatabaseId, FunctionId, IndexMethod, Privileges, Relation, RelationKind, RoleId,
    SchemaId,
};
use crate::epoch::Snapshot;
use crate::error::{Error, Result, bail};
use crate::expr::CatalogFunction;
use crate::format::Counter;
use crate::maintain::Wait;
use crate::parser::TEMPORARY_SCHEMA;
use crate::plan::{Facts, RelationId};
use crate::types::{Datum, quote_identifier};

/// What a catalog function needs of the statement that calls it.
pub struct Caller<'a> {
    pub server: ServerState<'a>,
    pub binder: &'a BindContext<'a>,
    pub snapshot: &'a Snapshot,
    pub facts: &'a dyn Facts,
    pub access: Checker<'a>,
    pub wait: Wait<'a>,
    /// Reads a sequence as the caller's transaction sees it.
    pub sequence_state: &'a dyn Fn(RelationId) -> Result<Counter>,
}

impl Caller<'_> {
    fn require_superuser(&self, function: &str) -> Result<()> {
        if !self.access.catalogs.latest().authority(self.access.role).is_superuser {
            bail!(InsufficientPrivilege, "permission denied for function {function}");
        }
        Ok(())
    }

    fn sizes(&self) -> Sizes<'_> {
        let (catalog, maintainer) = (self.binder.catalog, self.server.maintainer);
        Sizes { catalog, snapshot: self.snapshot, maintainer }
    }
}

/// Runs a function on arguments that match one of its signatures. None of them is NULL.
pub fn call(caller: &Caller, function: CatalogFunction, args: &[Datum]) -> Result<Datum> {
    use CatalogFunction as F;
    let (binder, catalog) = (caller.binder, caller.binder.catalog);
    let mismatch = || Error::internal(format!("wrong arguments for {function:?}"));
    let text = |at: usize| args.get(at).and_then(Datum::as_str).ok_or_else(mismatch);
    let integer = |at: usize| args.get(at).and_then(Datum::as_i64).ok_or_else(mismatch);
    // Most of these functions take an object's OID first, and some take a `pretty` flag last.
    let oid = args.first().and_then(Datum::as_i64).map_or(0, |oid| oid as u32);
    let is_pretty = args.last() == Some(&Datum::Bool(true));
    let relation = || catalog.relation(RelationId(oid)).map(|relation| &**relation);
    let size = |measure: &dyn Fn(&Sizes, &Relation) -> Result<u64>| {
        if let Some(job) = relation().and_then(|relation| catalog.keeper_of(relation)) {
            caller.server.maintainer.freshen(Some(job), caller.wait);
        }
        let bytes = relation().map(|relation| measure(&caller.sizes(), relation)).transpose()?;
        Ok::<_, Error>(Datum::from(bytes.map(u64::cast_signed)))
    };
    let stored_size = |catalog: &Catalog| {
        Sizes { catalog, ..caller.sizes() }.database_bytes().map(u64::cast_signed)
    };
    Ok(match function {
        F::MyTempSchema => Datum::Oid(binder.find_schema(TEMPORARY_SCHEMA).map_or(0, |it| it.id.0)),
        F::IsOtherTempSchema => {
            let schema = SchemaId(oid);
            (catalog.is_temporary(schema) && !binder.search_path.contains(&schema)).into()
        }
        F::TableIsVisible => relation().map(|it| Names::of(binder).is_visible(it)).into(),
        F::TypeIsVisible => match catalog.data_type(oid) {
            Some(ty) => Names::of(binder).is_type_visible(ty).into(),
            None => types::name_of(oid).map(|_| true).into(),
        },
        F::UserById => {
            roles::name_of(catalog, oid).unwrap_or_else(|| format!("unknown (OID={oid})")).into()
        }
        F::ObjectComment => {
            descriptions::of_object(catalog, oid, args.get(1).and_then(Datum::as_str)).into()
        }
        F::SharedObjectComment => match text(1)? {
            "pg_authid" => catalog.role(RoleId(oid)).and_then(|it| it.comment.clone()).into(),
            "pg_database" => {
                catalog.database_with_id(DatabaseId(oid)).and_then(|it| it.comment.clone()).into()
            }
            _ => Datum::Null,
        },
        F::ColumnComment => {
            descriptions::of_column(catalog, RelationId(oid), integer(1)? as i32).into()
        }
        F::DescribeObject => {
            describe_object(binder, oid, integer(1)? as u32, integer(2)? as i32)?.into()
        }

        F::ViewDefinition => match args.first() {
            Some(Datum::Text(name)) => {
                view_definition(caller, Some(&*binder.relation(&parse_name(name)?)?))?.into()
            }
            _ => view_definition(caller, relation())?.into(),
        },
        F::RuleDefinition => {
            let rule = relation().zip(view_definition(caller, relation())?).map(|(view, query)| {
                let view = qualified_name(catalog, view);
                format!("CREATE RULE \"_RETURN\" AS ON SELECT TO {view} DO INSTEAD{query}")
            });
            rule.into()
        }
        F::PartitionKey => {
            let text = relation().map(|it| partitions::key_definition(&Names::of(binder), it));
            text.transpose()?.flatten().into()
        }
        F::PartitionConstraint => {
            let text = relation().map(|it| partitions::constraint_definition(binder, it));
            text.transpose()?.flatten().into()
        }
        F::PartitionAncestors => relation().map(|it| partitions::ancestors(catalog, it)).into(),
        F::PartitionTree => relation().map(|it| partitions::tree(catalog, it)).into(),
        F::IndexDefinition => {
            let key = args.get(1).and_then(Datum::as_i64).map_or(0, |key| key as usize);
            let text =
                relation().map(|it| index_definition(&Names::of(binder), it, key, is_pretty));
            text.transpose()?.flatten().into()
        }
        F::IndexColumnHasProperty => {
            let (key, property) = (integer(1)? as i32, text(2)?);
            relation().and_then(|index| key_property(index, key, property)).into()
        }
        F::ConstraintDefinition
            if let Some(of_domain) = DomainConstraint::all(catalog).find(|it| it.oid == oid) =>
        {
            of_domain.definition(&Names::of(binder), is_pretty)?.into()
        }
        F::ConstraintDefinition => {
            let constraint = Constraint::find(catalog, oid);
            let text =
                constraint.map(|it| constraint_definition(&Names::of(binder), &it, is_pretty));
            text.transpose()?.into()
        }
        F::FunctionArguments
        | F::FunctionIdentityArguments
        | F::FunctionArgumentDefault
        | F::FunctionResult
        | F::FunctionSqlBody
        | F::FunctionDefinition
        | F::FunctionIsVisible
            if let Some(users) = catalog.function(FunctionId(oid)) =>
        {
            sql_functions::describe(&Names::of(binder), users, function, args)?
        }
        F::FunctionArgumentDefault | F::FunctionSqlBody => Datum::Null,
        F::FunctionArguments | F::FunctionIdentityArguments => {
            procedures::find(oid).map(|it| it.arguments()).into()
        }
        F::FunctionResult => procedures::find(oid).map(|it| it.result()).into(),
        F::FunctionDefinition => procedures::find(oid).map(function_definition).into(),
        F::FunctionIsVisible => match procedures::members(catalog).find(|it| it.1.oid == oid) {
            Some((of, _)) => binder.search_path.contains(&of.schema).into(),
            None => procedures::find(oid).map(|_| true).into(),
        },

        F::SerialSequence => serial_sequence(binder, text(0)?, text(1)?)?.into(),
        F::SequenceLastValue => {
            caller.access.require_on_sequence(oid, Privileges::SELECT | Privileges::USAGE)?;
            let state = (caller.sequence_state)(RelationId(oid))?;
            state.is_called.then_some(state.last).into()
        }

        F::RelationSize => match args.get(1) {
            // PostgreSQL's other forks are its free space map and its visibility map.
            Some(Datum::Text(fork)) if fork != "main" => size(&|_, _| Ok(0))?,
            _ => size(&|sizes, it| sizes.own_bytes(it))?,
        },
        F::TableSize => size(&|sizes, it| sizes.table_bytes(it))?,
        F::IndexesSize => size(&|sizes, it| sizes.index_bytes(it))?,
        F::TotalRelationSize => {
            size(&|sizes, it| Ok(sizes.table_bytes(it)? + sizes.index_bytes(it)?))?
        }
        F::DatabaseSize => {
            let database = match args {
                [Datum::Text(name)] => Some(catalog.database_named(name)?),
                _ => catalog.database_with_id(DatabaseId(oid)),
            };
            let parts = database.map(|it| caller.snapshot.catalog.seen_from(it.id));
            parts.as_ref().map(stored_size).transpose()?.into()
        }
        F::TablespaceSize => stored_size(&caller.snapshot.catalog)?.into(),

        F::CancelBackend => activity::signal(caller, integer(0)? as i32, Signal::Cancel)?.into(),
        F::TerminateBackend => {
            activity::signal(caller, integer(0)? as i32, Signal::Terminate)?.into()
        }
        F::BlockingBackends => locks::blocking_ids(caller.server, integer(0)? as i32),
        F::ReloadSettings => {
            caller.require_superuser("pg_reload_conf")?;
            caller.server.reloads.fetch_add(1, Ordering::Release);
            tracing::info!("open sessions reload their default settings");
            true.into()
        }
        F::ResetStatementStats => {
            caller.require_superuser("pg_stat_statements_reset")?;
            statements::reset(caller.server, args);
            "".into()
        }
        F::HasPrivilege(target) => {
            privileges::inquire(binder, caller.access.role, target, args)?.into()
        }
        F::ServerStartTime => Datum::Timestamptz(caller.server.started_at),
    })
}

/// The text starts with a space and ends with a semicolon, as in PostgreSQL, because tools cut the
/// last character off.
fn view_definition(caller: &Caller, relation: Option<&Relation>) -> Result<Option<String>> {
    let Some((view, query)) = relation.and_then(|it| Some((it, it.query()?))) else {
        return Ok(None);
    };
    Ok(Some(format!(" {};", restate::view(caller.binder, caller.facts, view, query)?)))
}

/// Keys are counted from 1.
fn key_property(index: &Relation, key: i32, property: &str) -> Option<bool> {
    let index = index.as_index()?;
    let (_, order) = index.keys.get(usize::try_from(key).ok()?.checked_sub(1)?)?;
    let is_ordered = index.form.method == IndexMethod::Btree;
    Some(match &*property.to_ascii_lowercase() {
        "asc" => is_ordered && !order.descending,
        "desc" => order.descending,
        "nulls_first" => order.nulls_first,
        "nulls_last" => is_ordered && !order.nulls_first,
        "orderable" => is_ordered,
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
