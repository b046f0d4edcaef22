//! Functions that name or describe what is in the catalog.

use crate::error::SqlState;
use crate::expr::cast::reg_by_oid;
use crate::expr::prelude::*;
use crate::types::{RegKind, Typmod};

/// An entry whose body is the session's [`catalog_function`](crate::expr::SessionEnv).
macro_rules! delegated {
    ($name:literal, $params:expr, $returns:expr) => {
        scalar($name, $params, $returns, |call| delegate(call, $name)).stable()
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
    scalar("pg_typeof", &[ANY], REGTYPE, type_of).takes_nulls(),
    scalar("pg_typeof", &[UNKNOWN], REGTYPE, type_of).takes_nulls(),
    scalar("format_type", &[OID, INT4], TEXT, format_type).takes_nulls().infallible(),
    scalar("oidvectortypes", &[Param::Exact(DataType::OidVector)], TEXT, type_names).stable(),
    delegated!("pg_my_temp_schema", &[], OID),
    delegated!("pg_is_other_temp_schema", &[OID], BOOL),
    lookup!("to_regclass", RegKind::Class),
    lookup!("to_regtype", RegKind::Type),
    lookup!("to_regproc", RegKind::Proc),
    lookup!("to_regprocedure", RegKind::Procedure),
    lookup!("to_regnamespace", RegKind::Namespace),
    lookup!("to_regrole", RegKind::Role),
    delegated!("pg_get_serial_sequence", &[TEXT, TEXT], TEXT),
    delegated!("obj_description", &[OID, NAME], TEXT).optional(1),
    delegated!("shobj_description", &[OID, NAME], TEXT),
    delegated!("col_description", &[OID, INT4], TEXT),
    delegated!("pg_describe_object", &[OID, OID, INT4], TEXT),
    delegated!("pg_table_is_visible", &[OID], BOOL),
    delegated!("pg_function_is_visible", &[OID], BOOL),
    delegated!("pg_get_userbyid", &[OID], NAME),
    // The catalog holds expressions as SQL already.
    scalar("pg_get_expr", &[TEXT, OID, BOOL], TEXT, |call| ok(call.text(0)?)).optional(1).stable(),
    delegated!("pg_get_viewdef", &[OID, BOOL], TEXT).optional(1),
    delegated!("pg_get_viewdef", &[OID, INT4], TEXT),
    delegated!("pg_get_viewdef", &[TEXT, BOOL], TEXT).optional(1),
    delegated!("pg_get_ruledef", &[OID, BOOL], TEXT).optional(1),
    delegated!("pg_get_indexdef", &[OID], TEXT),
    delegated!("pg_get_indexdef", &[OID, INT4, BOOL], TEXT),
    delegated!("pg_index_column_has_property", &[REGCLASS, INT4, TEXT], BOOL),
    delegated!("pg_get_constraintdef", &[OID, BOOL], TEXT).optional(1),
    delegated!("pg_get_functiondef", &[OID], TEXT),
    delegated!("pg_get_function_arguments", &[OID], TEXT),
    delegated!("pg_get_function_identity_arguments", &[OID], TEXT),
    delegated!("pg_get_function_result", &[OID], TEXT),
    delegated!("pg_sequence_last_value", &[REGCLASS], INT8),
    delegated!("pg_relation_size", &[REGCLASS, TEXT], INT8).optional(1),
    delegated!("pg_table_size", &[REGCLASS], INT8),
    delegated!("pg_indexes_size", &[REGCLASS], INT8),
    delegated!("pg_total_relation_size", &[REGCLASS], INT8),
    delegated!("pg_database_size", &[NAME], INT8),
    delegated!("pg_database_size", &[OID], INT8),
    delegated!("pg_tablespace_size", &[NAME], INT8),
    delegated!("pg_tablespace_size", &[OID], INT8),
    delegated!("pg_postmaster_start_time", &[], TIMESTAMPTZ),
    delegated!("pg_cancel_backend", &[INT4], BOOL).volatile(),
    delegated!("pg_terminate_backend", &[INT4, INT8], BOOL).optional(1).volatile(),
];

pub(super) fn delegate(call: &Call, name: &str) -> Result<Datum> {
    let args: Vec<Datum> = call.args.iter().copied().cloned().collect();
    call.session()?.catalog_function(name, &args)
}

fn type_of(call: &Call) -> Result<Datum> {
    reg_by_oid(RegKind::Type, call.arg_type(0).oid(), call.env)
}

fn format_type(call: &Call) -> Result<Datum> {
    let Some(oid) = call.optional(0, Call::oid)? else { return Ok(Datum::Null) };
    match (DataType::from_oid(oid), call.optional(1, Call::int4)?) {
        // A plain `character` would mean `character(1)`.
        (Some(DataType::Bpchar), Some(-1)) => ok("bpchar"),
        (Some(ty), Some(typmod)) => ok(Typmod(typmod).format(ty)),
        (Some(ty), None) => ok(ty.to_string()),
        (None, _) if oid == 0 => ok("-"),
        (None, _) => {
            let polymorphic = Param::POLYMORPHIC.iter().find(|param| param.oid() == oid);
            let valueless = DataType::VALUELESS.into_iter().find(|(known, _)| *known == oid);
            let name = valueless.map_or("???", |(_, name)| name);
            ok(polymorphic.map_or_else(|| name.into(), Param::to_string))
        }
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
