//! The functions that ask what a role may do. The role may be left out, and both it and the object
//! may be given by name or by OID.

use super::catalog::delegate;
use crate::expr::prelude::*;
use crate::expr::{CatalogFunction, PrivilegeTarget};

macro_rules! inquiries {
    ($($name:literal($object:expr $(, $column:expr)?) => $target:ident),+ $(,)?) => {
        &[$(
            inquiries!(@one $name, $target, $object $(, $column)?),
            inquiries!(@one $name, $target, OID $(, $column)?),
            inquiries!(@one $name, $target, NAME, $object $(, $column)?),
            inquiries!(@one $name, $target, NAME, OID $(, $column)?),
            inquiries!(@one $name, $target, OID, $object $(, $column)?),
            inquiries!(@one $name, $target, OID, OID $(, $column)?),
        )+]
    };
    (@one $name:literal, $target:ident, $($param:expr),+) => {
        scalar($name, &[$($param,)+ TEXT], BOOL, |call| {
            delegate(call, CatalogFunction::HasPrivilege(PrivilegeTarget::$target))
        })
        .stable()
    };
}

pub(super) static FUNCTIONS: &[Function] = inquiries![
    "has_table_privilege"(TEXT) => Table,
    "has_sequence_privilege"(TEXT) => Sequence,
    "has_any_column_privilege"(TEXT) => AnyColumn,
    "has_column_privilege"(TEXT, TEXT) => Column,
    "has_column_privilege"(TEXT, INT2) => Column,
    "has_schema_privilege"(TEXT) => Schema,
    "has_database_privilege"(TEXT) => Database,
    "has_function_privilege"(TEXT) => Function,
    "has_type_privilege"(TEXT) => Type,
    "pg_has_role"(NAME) => Role,
];
