//! The system column `xmin` of the tables of `pg_catalog`. It is bound as a function of the columns
//! that tell which objects a row describes, so scans know nothing of it.

use super::scope::Item;
use crate::catalog::Catalog;
use crate::expr::Expr;
use crate::types::DataType;

/// Tables with lower OIDs are tables in PostgreSQL too. The others are views there.
const FIRST_VIEW_OID: u32 = 10_000;

/// The rows of any other table are described by its first column.
const SUBJECTS: &[(&str, &[&str])] = &[
    ("pg_attrdef", &["adrelid"]),
    ("pg_auth_members", &["roleid", "member"]),
    ("pg_constraint", &["conrelid", "conindid", "contypid"]),
    ("pg_db_role_setting", &["setdatabase", "setrole"]),
    ("pg_default_acl", &["defaclrole"]),
    ("pg_depend", &["objid", "refobjid"]),
    ("pg_enum", &["enumtypid"]),
    ("pg_type", &["oid", "typelem"]),
];

pub(super) fn xmin_of(catalog: &Catalog, item: &Item) -> Option<Expr> {
    let table = catalog.relation(item.table_oid.filter(|id| id.0 < FIRST_VIEW_OID)?)?;
    let listed = SUBJECTS.iter().find(|(name, _)| *name == table.name);
    let columns = table.columns.iter().zip(&item.columns).enumerate();
    let subjects = columns.filter(|(place, (column, _))| {
        listed.map_or(*place == 0, |(_, names)| names.contains(&column.name.as_str()))
    });
    let oids = subjects.map(|(_, (_, (_, value)))| value.clone().cast(DataType::Oid));
    Expr::call("freshet_xmin", oids.collect()).ok()
}
