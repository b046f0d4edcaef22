//! Roles, and what they own and may do.

use super::{PG_CLASS, PG_NAMESPACE};
use crate::catalog::{Access, Catalog, Grant, ObjectClass, Relation, RoleId, Schema, Verifier};
use crate::error::Result;
use crate::system::table::{SystemTable, oid, row, table};
use crate::system::{SCHEMAS, Sources};
use crate::types::{Datum, Row};

const PG_AUTHID: u32 = 1260;
pub(super) const PG_DATABASE: u32 = 1262;

pub(super) const TABLES: &[SystemTable] = &[
    table(
        PG_AUTHID,
        "pg_authid",
        "oid oid, rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool,
         rolcreatedb bool, rolcanlogin bool, rolreplication bool, rolbypassrls bool,
         rolconnlimit int4, rolpassword text, rolvaliduntil timestamptz",
        roles,
    ),
    table(
        1261,
        "pg_auth_members",
        "roleid oid, member oid, grantor oid, admin_option bool",
        memberships,
    ),
    table(
        826,
        "pg_default_acl",
        "oid oid, defaclrole oid, defaclnamespace oid, defaclobjtype char, defaclacl text[]",
        default_grants,
    ),
    table(2964, "pg_db_role_setting", "setdatabase oid, setrole oid, setconfig text[]", settings),
    table(2396, "pg_shdescription", "objoid oid, classoid oid, description text", comments),
    table(
        3394,
        "pg_init_privs",
        "objoid oid, classoid oid, objsubid int4 = 0, privtype char = i, initprivs text[]",
        initial_grants,
    ),
];

fn roles(sources: &Sources) -> Result<Vec<Row>> {
    let rows = sources.catalog.roles().map(|role| {
        row![
            oid(role.id.0),
            role.name.as_str(),
            role.is_superuser,
            role.inherits,
            role.creates_roles,
            role.creates_databases,
            role.can_log_in,
            role.replicates,
            role.bypasses_row_security,
            role.connection_limit.map_or(-1, u32::cast_signed),
            role.verifier.as_ref().map(Verifier::to_text),
            role.valid_until.map(Datum::Timestamptz),
        ]
    });
    Ok(rows.collect())
}

fn memberships(sources: &Sources) -> Result<Vec<Row>> {
    let rows = sources.catalog.roles().flat_map(|member| {
        let held = member.memberships.iter();
        held.map(|it| row![oid(it.of.0), oid(member.id.0), oid(it.grantor.0), it.is_admin])
    });
    Ok(rows.collect())
}

fn default_grants(&Sources { catalog, .. }: &Sources) -> Result<Vec<Row>> {
    let rows = catalog.roles().flat_map(|role| {
        catalog.default_grants(role).map(move |defaults| {
            let kind = match defaults.class {
                ObjectClass::Table => "r",
                ObjectClass::Sequence => "S",
                ObjectClass::Function => "f",
                ObjectClass::Schema => "n",
                ObjectClass::Database => "d",
            };
            let schema = oid(defaults.schema.map_or(0, |schema| schema.0));
            row![oid(defaults.id), oid(role.id.0), schema, kind, list(catalog, &defaults.grants)]
        })
    });
    Ok(rows.collect())
}

/// Lists the initial grants on built-in objects. pg_dump writes only the grants that differ from
/// them.
fn initial_grants(sources: &Sources) -> Result<Vec<Row>> {
    let catalog = sources.catalog;
    let schemas = SCHEMAS.iter().filter_map(|(id, ..)| catalog.schema(*id));
    let schemas = schemas.map(|it| (it.id.0, PG_NAMESPACE, &it.access));
    let relations = sources.relations().filter(|it| it.id.0 < Catalog::FIRST_USER_ID);
    let relations = relations.map(|it| (it.id.0, PG_CLASS, &it.access));
    let rows = schemas.chain(relations).filter_map(|(id, class, access)| {
        Some(row![oid(id), oid(class), list(catalog, access.grants.as_ref()?)])
    });
    Ok(rows.collect())
}

/// A database or a role of 0 stands for all.
fn settings(&Sources { catalog, .. }: &Sources) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut add = |database: u32, role: Option<RoleId>, settings: Vec<(String, String)>| {
        if !settings.is_empty() {
            let items = settings.iter().map(|(name, text)| format!("{name}={text}").into());
            let role = oid(role.map_or(0, |role| role.0));
            rows.push(row![oid(database), role, Datum::array(items.collect())]);
        }
    };
    catalog.roles().for_each(|role| add(0, Some(role.id), role.settings.clone()));
    for database in catalog.databases().filter(|it| !it.settings.is_empty()) {
        for role in [None].into_iter().chain(catalog.roles().map(|role| Some(role.id))) {
            add(database.id.0, role, database.settings_of(role).collect());
        }
    }
    Ok(rows)
}

fn comments(&Sources { catalog, .. }: &Sources) -> Result<Vec<Row>> {
    let roles = catalog.roles().map(|it| (it.id.0, PG_AUTHID, &it.comment));
    let databases = catalog.databases().map(|it| (it.id.0, PG_DATABASE, &it.comment));
    let rows = roles.chain(databases);
    Ok(rows
        .filter_map(|(id, class, text)| Some(row![oid(id), oid(class), text.clone()?]))
        .collect())
}

pub fn id_of(catalog: &Catalog, name: &str) -> Option<u32> {
    catalog.role_named(name).map(|role| role.id.0)
}

pub fn name_of(catalog: &Catalog, id: u32) -> Option<String> {
    catalog.role(RoleId(id)).map(|role| role.name.clone())
}

/// `relowner` and `relacl`.
pub(super) fn relation_access(catalog: &Catalog, relation: &Relation) -> (Datum, Datum) {
    owner_and_list(catalog, &relation.access)
}

/// `nspowner` and `nspacl`.
pub(super) fn schema_access(catalog: &Catalog, schema: &Schema) -> (Datum, Datum) {
    owner_and_list(catalog, &schema.access)
}

pub fn owner_and_list(catalog: &Catalog, access: &Access) -> (Datum, Datum) {
    (oid(access.owner.0), access.grants.as_ref().map(|grants| list(catalog, grants)).into())
}

/// Items such as `ann=r*w/root`, where a star marks the grant option.
fn list(catalog: &Catalog, grants: &[Grant]) -> Datum {
    let name = |role: RoleId| {
        let name = name_of(catalog, role.0).unwrap_or_default();
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        if is_plain { name } else { format!("\"{}\"", name.replace('"', "\"\"")) }
    };
    let item = |grant: &Grant| {
        let mut letters = String::new();
        for (privilege, _, letter) in grant.privileges.members() {
            letters.push(letter);
            letters.extend(grant.grantable.overlaps(privilege).then_some('*'));
        }
        format!("{}={letters}/{}", name(grant.grantee), name(grant.grantor)).into()
    };
    Datum::array(grants.iter().map(item).collect())
}
