//! The functions that ask what a role may do. The role may be left out, and both it and the object
//! may be given by name or by OID.

use super::catalog::delegate;
use crate::expr::prelude::*;

macro_rules! inquiries {
    ($($name:literal($object:expr $(, $column:expr)?)),+ $(,)?) => {
        &[$(
            inquiries!(@one $name, $object $(, $column)?),
            inquiries!(@one $name, OID $(, $column)?),
            inquiries!(@one $name, NAME, $object $(, $column)?),
            inquiries!(@one $name, NAME, OID $(, $column)?),
            inquiries!(@one $name, OID, $object $(, $column)?),
            inquiries!(@one $name, OID, OID $(, $column)?),
        )+]
    };
    (@one $name:literal, $($param:expr),+) => {
        scalar($name, &[$($param,)+ TEXT], BOOL, |call| delegate(call, $name)).stable()
    };
}

pub(super) static FUNCTIONS: &[Function] = inquiries![
    "has_table_privilege"(TEXT),
    "has_sequence_privilege"(TEXT),
    "has_any_column_privilege"(TEXT),
    "has_column_privilege"(TEXT, TEXT),
    "has_column_privilege"(TEXT, INT2),
    "has_schema_privilege"(TEXT),
    "has_database_privilege"(TEXT),
    "has_function_privilege"(TEXT),
    "has_type_privilege"(TEXT),
    "pg_has_role"(NAME),
];
