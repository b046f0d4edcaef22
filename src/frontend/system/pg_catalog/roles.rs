//! Roles, and what they own and may do.

use crate::catalog::{Catalog, Relation, Schema};
use crate::config;
use crate::error::Result;
use crate::frontend::system::Sources;
use crate::frontend::system::table::{SystemTable, empty, oid, row, table};
use crate::types::{Datum, Row};

/// The OID that PostgreSQL gives its first role.
pub const SUPERUSER_ID: u32 = 10;

pub(super) const TABLES: &[SystemTable] = &[
    table(
        1260,
        "pg_authid",
        "oid oid, rolname name, rolsuper bool = t, rolinherit bool = t, rolcreaterole bool = t,
         rolcreatedb bool = t, rolcanlogin bool = t, rolreplication bool = f,
         rolbypassrls bool = t, rolconnlimit int4 = -1, rolpassword text = NULL,
         rolvaliduntil timestamptz = NULL",
        roles,
    ),
    empty(1261, "pg_auth_members", "roleid oid, member oid, grantor oid, admin_option bool"),
    empty(
        826,
        "pg_default_acl",
        "oid oid, defaclrole oid, defaclnamespace oid, defaclobjtype char, defaclacl text[]",
    ),
];

fn roles(_: &Sources) -> Result<Vec<Row>> {
    Ok(vec![row![oid(SUPERUSER_ID), config::SUPERUSER]])
}

pub fn id_of(_: &Catalog, name: &str) -> Option<u32> {
    (name == config::SUPERUSER).then_some(SUPERUSER_ID)
}

pub fn name_of(_: &Catalog, id: u32) -> Option<String> {
    (id == SUPERUSER_ID).then(|| config::SUPERUSER.into())
}

/// `relowner` and `relacl`.
pub(super) fn relation_access(_: &Catalog, _: &Relation) -> (Datum, Datum) {
    (oid(SUPERUSER_ID), Datum::Null)
}

/// `nspowner` and `nspacl`.
pub(super) fn schema_access(_: &Catalog, _: &Schema) -> (Datum, Datum) {
    (oid(SUPERUSER_ID), Datum::Null)
}
