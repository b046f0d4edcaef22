//! Functions that name or describe what is in the catalog.

use crate::config::FIRST_USER_OID;
use crate::error::SqlState;
use crate::expr::CatalogFunction;
use crate::expr::cast::reg_by_oid;
use crate::expr::prelude::*;
use crate::types::{Reg, RegKind, Typmod};

/// An entry whose body is a [`CatalogFunction`], which the session runs.
macro_rules! delegated {
    ($name:literal, $params:expr, $returns:expr, $body:ident) => {
        scalar($name, $params, $returns, |call| delegate(call, CatalogFunction::$body)).stable()
    };
}

/// A cast from text that gives NULL for an unknown name.
macro_rules! lookup {
    ($name:literal, $kind:expr) => {
        scalar($name, &[TEXT], Param::Exact(DataType::Reg($kind)), |call| look_up(call, $kind))
            .stable()
    };
}

const UNKNOWN: Param = Param::Exact(DataType::Unknown);

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("pg_typeof", &[ANY], REGTYPE, type_of).takes_nulls().reading_types(),
    scalar("pg_typeof", &[UNKNOWN], REGTYPE, type_of).takes_nulls(),
    // A view may call it, but fails on a user's type. So does folding, which leaves it to the
    // query.
    scalar("format_type", &[OID, INT4], TEXT, format_type).takes_nulls().zoned(),
    scalar("oidvectortypes", &[Param::Exact(DataType::OidVector)], TEXT, type_names).stable(),
    delegated!("pg_my_temp_schema", &[], OID, MyTempSchema),
    delegated!("pg_is_other_temp_schema", &[OID], BOOL, IsOtherTempSchema),
    lookup!("to_regclass", RegKind::Class),
    lookup!("to_regtype", RegKind::Type),
    lookup!("to_regproc", RegKind::Proc),
    lookup!("to_regprocedure", RegKind::Procedure),
    lookup!("to_regnamespace", RegKind::Namespace),
    lookup!("to_regrole", RegKind::Role),
    delegated!("pg_get_serial_sequence", &[TEXT, TEXT], TEXT, SerialSequence),
    delegated!("obj_description", &[OID, NAME], TEXT, ObjectComment).optional(1),
    delegated!("shobj_description", &[OID, NAME], TEXT, SharedObjectComment),
    delegated!("col_description", &[OID, INT4], TEXT, ColumnComment),
    delegated!("pg_describe_object", &[OID, OID, INT4], TEXT, DescribeObject),
    delegated!("pg_table_is_visible", &[OID], BOOL, TableIsVisible),
    delegated!("pg_type_is_visible", &[OID], BOOL, TypeIsVisible),
    delegated!("pg_function_is_visible", &[OID], BOOL, FunctionIsVisible),
    delegated!("pg_get_userbyid", &[OID], NAME, UserById),
    // The catalog holds expressions as SQL already.
    scalar("pg_get_expr", &[TEXT, OID, BOOL], TEXT, |call| ok(call.text(0)?)).optional(1).stable(),
    delegated!("pg_get_viewdef", &[OID, BOOL], TEXT, ViewDefinition).optional(1),
    delegated!("pg_get_viewdef", &[OID, INT4], TEXT, ViewDefinition),
    delegated!("pg_get_viewdef", &[TEXT, BOOL], TEXT, ViewDefinition).optional(1),
    delegated!("pg_get_ruledef", &[OID, BOOL], TEXT, RuleDefinition).optional(1),
    delegated!("pg_get_indexdef", &[OID], TEXT, IndexDefinition),
    delegated!("pg_get_indexdef", &[OID, INT4, BOOL], TEXT, IndexDefinition),
    delegated!(
        "pg_index_column_has_property",
        &[REGCLASS, INT4, TEXT],
        BOOL,
        IndexColumnHasProperty
    ),
    delegated!("pg_get_constraintdef", &[OID, BOOL], TEXT, ConstraintDefinition).optional(1),
    delegated!("pg_get_functiondef", &[OID], TEXT, FunctionDefinition),
    delegated!("pg_get_function_arguments", &[OID], TEXT, FunctionArguments),
    delegated!("pg_get_function_identity_arguments", &[OID], TEXT, FunctionIdentityArguments),
    delegated!("pg_get_function_arg_default", &[OID, INT4], TEXT, FunctionArgumentDefault),
    delegated!("pg_get_function_sqlbody", &[OID], TEXT, FunctionSqlBody),
    delegated!("pg_get_function_result", &[OID], TEXT, FunctionResult),
    delegated!("pg_sequence_last_value", &[REGCLASS], INT8, SequenceLastValue),
    delegated!("pg_relation_size", &[REGCLASS, TEXT], INT8, RelationSize).optional(1),
    delegated!("pg_table_size", &[REGCLASS], INT8, TableSize),
    delegated!("pg_indexes_size", &[REGCLASS], INT8, IndexesSize),
    delegated!("pg_total_relation_size", &[REGCLASS], INT8, TotalRelationSize),
    delegated!("pg_database_size", &[NAME], INT8, DatabaseSize),
    delegated!("pg_database_size", &[OID], INT8, DatabaseSize),
    delegated!("pg_tablespace_size", &[NAME], INT8, TablespaceSize),
    delegated!("pg_tablespace_size", &[OID], INT8, TablespaceSize),
    delegated!("pg_postmaster_start_time", &[], TIMESTAMPTZ, ServerStartTime),
    delegated!("pg_blocking_pids", &[INT4], INT4_ARRAY, BlockingBackends).volatile(),
    delegated!("pg_reload_conf", &[], BOOL, ReloadSettings).volatile(),
    delegated!("pg_stat_statements_reset", &[OID, OID, INT8], VOID, ResetStatementStats)
        .named(&[("userid", "0"), ("dbid", "0"), ("queryid", "0")])
        .volatile(),
    delegated!("pg_cancel_backend", &[INT4], BOOL, CancelBackend).volatile(),
    delegated!("pg_terminate_backend", &[INT4, INT8], BOOL, TerminateBackend)
        .optional(1)
        .volatile(),
];

pub(super) fn delegate(call: &Call, function: CatalogFunction) -> Result<Datum> {
    let args: Vec<Datum> = call.args.iter().copied().cloned().collect();
    call.session()?.catalog_function(function, &args)
}

fn type_of(call: &Call) -> Result<Datum> {
    let ty = call.declared_type(0);
    if call.session().is_err() {
        // A view has no search path by which to qualify the name of a user's type.
        return Ok(Datum::Reg(Reg { oid: ty.oid(), name: ty.to_string().into() }.into()));
    }
    reg_by_oid(RegKind::Type, ty.oid(), call.env)
}

fn format_type(call: &Call) -> Result<Datum> {
    let Some(oid) = call.optional(0, Call::oid)? else { return Ok(Datum::Null) };
    match (DataType::from_oid(oid), call.optional(1, Call::int4)?) {
        // A plain `character` would mean `character(1)`.
        (Some(DataType::Bpchar), Some(-1)) => ok("bpchar"),
        (Some(ty), Some(typmod)) => ok(Typmod(typmod).format(ty)),
        (Some(ty), None) => ok(ty.to_string()),
        (None, _) if oid == 0 => ok("-"),
        (None, _) if oid < FIRST_USER_OID => {
            let polymorphic = Param::POLYMORPHIC.iter().find(|param| param.oid() == oid);
            let valueless = DataType::VALUELESS.into_iter().find(|(known, _)| *known == oid);
            let name = valueless.map_or("???", |(_, name)| name);
            ok(polymorphic.map_or_else(|| name.into(), Param::to_string))
        }
        (None, _) => ok(call.session()?.reg_name(RegKind::Type, oid).unwrap_or("???".into())),
    }
}

fn type_names(call: &Call) -> Result<Datum> {
    let session = call.session()?;
    let name = |oid: i64| session.reg_name(RegKind::Type, oid as u32).unwrap_or("???".into());
    let oids = call.array(0)?.items.iter().filter_map(Datum::as_i64);
    ok(oids.map(name).collect::<Vec<_>>().join(", "))
}

fn look_up(call: &Call, kind: RegKind) -> Result<Datum> {
    use SqlState::{InvalidSchemaName, UndefinedFunction, UndefinedObject, UndefinedTable};
    match call.session()?.reg_oid(kind, call.text(0)?) {
        Ok(oid) => reg_by_oid(kind, oid, call.env),
        Err(error) => match error.state {
            InvalidSchemaName | UndefinedFunction | UndefinedObject | UndefinedTable => {
                Ok(Datum::Null)
            }
            _ => Err(error),
        },
    }
}
