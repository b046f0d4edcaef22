//! Types, and their casts and collations.

use super::{PG_CATALOG, PG_TYPE, procedures, user_types};
use crate::catalog::{IndexMethod, NamedType, OperatorClass, RoleId};
use crate::error::Result;
use crate::expr::{CastContext, Param, can_cast};
use crate::system::Sources;
use crate::system::table::{SystemTable, oid, row, table};
use crate::types::{Category, DataType, RangeKind, Row};

const DEFAULT_COLLATION: u32 = 100;
const C_COLLATION: u32 = 950;
const POSIX_COLLATION: u32 = 951;
const FIRST_CAST_ID: u32 = 10_100;

pub(super) const TABLES: &[SystemTable] = &[
    table(
        PG_TYPE,
        "pg_type",
        "oid oid, typname name, typnamespace oid, typowner oid, typlen int2,
         typbyval bool, typtype char, typcategory char, typispreferred bool, typisdefined bool = t,
         typdelim char, typrelid oid = 0, typsubscript regproc = -, typelem oid, typarray oid,
         typinput regproc, typoutput regproc, typreceive regproc, typsend regproc,
         typmodin regproc = -, typmodout regproc = -, typanalyze regproc = -, typalign char,
         typstorage char, typnotnull bool, typbasetype oid, typtypmod int4,
         typndims int4, typcollation oid, typdefaultbin text, typdefault text,
         typacl text[] = NULL",
        types,
    ),
    table(
        2605,
        "pg_cast",
        "oid oid, castsource oid, casttarget oid, castfunc oid = 0, castcontext char,
         castmethod char = i",
        casts,
    ),
    table(
        3541,
        "pg_range",
        "rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid = 0, rngsubopc oid,
         rngcanonical regproc = -, rngsubdiff regproc = -",
        |_| {
            let range = |kind: RangeKind| {
                let types = [DataType::Range(kind), kind.subtype(), DataType::Multirange(kind)];
                let [range, subtype, multirange] = types.map(|ty| oid(ty.oid()));
                let class = OperatorClass::default_for(IndexMethod::Btree, kind.subtype());
                row![range, subtype, multirange, oid(class.map_or(0, |it| it.oid))]
            };
            Ok(RangeKind::ALL.map(range).into())
        },
    ),
    table(
        3456,
        "pg_collation",
        "oid oid, collname name, collnamespace oid = 11, collowner oid = 10, collprovider char,
         collisdeterministic bool = t, collencoding int4 = -1, collcollate text, collctype text,
         colliculocale text = NULL, collversion text = NULL",
        |_| {
            Ok(vec![
                row![oid(DEFAULT_COLLATION), "default", "d", None::<&str>, None::<&str>],
                row![oid(C_COLLATION), "C", "c", "C", "C"],
                row![oid(POSIX_COLLATION), "POSIX", "c", "POSIX", "POSIX"],
            ])
        },
    ),
];

/// How PostgreSQL would store a value.
pub(super) struct TypeStorage {
    pub is_by_value: bool,
    pub alignment: &'static str,
    pub storage: &'static str,
}

impl TypeStorage {
    pub fn of(ty: DataType) -> Self {
        let ty = ty.base();
        let alignment = match ty {
            DataType::Array(element) if Self::of(*element).alignment == "d" => "d",
            DataType::Range(kind) | DataType::Multirange(kind) => {
                Self::of(kind.subtype()).alignment
            }
            DataType::Interval | DataType::Timetz | DataType::Record => "d",
            DataType::Macaddr8 => "i",
            DataType::Name | DataType::Uuid | DataType::Unknown => "c",
            _ => match ty.length() {
                1 => "c",
                2 => "s",
                8 => "d",
                _ => "i",
            },
        };
        let storage = match ty {
            DataType::Numeric | DataType::Inet | DataType::Cidr => "m",
            DataType::Int2Vector | DataType::OidVector => "p",
            _ if ty.length() == -1 => "x",
            _ => "p",
        };
        let is_mac = matches!(ty, DataType::Macaddr | DataType::Macaddr8);
        Self { is_by_value: matches!(ty.length(), 1..=8) && !is_mac, alignment, storage }
    }
}

fn concrete_types() -> impl Iterator<Item = DataType> {
    DataType::ALL.iter().copied().chain(DataType::ALL.iter().filter_map(|ty| ty.array()))
}

/// Returns the OIDs and the SQL names of the types that occur only in signatures.
fn abstract_types() -> impl Iterator<Item = (u32, String)> {
    let polymorphic = Param::POLYMORPHIC.into_iter().map(|it| (it.oid(), it.to_string()));
    polymorphic.chain(DataType::VALUELESS.map(|(oid, name)| (oid, name.into())))
}

pub fn name_of(oid: u32) -> Option<String> {
    let concrete = DataType::from_oid(oid).map(|ty| ty.to_string());
    concrete.or_else(|| Some(abstract_types().find(|(known, _)| *known == oid)?.1))
}

pub fn abstract_named(name: &str) -> Option<u32> {
    let name = name.strip_prefix("pg_catalog.").unwrap_or(name);
    abstract_types().find(|(_, known)| known == name).map(|(oid, _)| oid)
}

fn types(sources: &Sources) -> Result<Vec<Row>> {
    let built_in = |id, name, ty| describe((id, name), ty, None, None);
    let rows = concrete_types().map(|ty| built_in(ty.oid(), ty.name().into(), ty));
    // These types have no values, so they are described like `void`.
    let like_void = |(id, name): (_, String)| built_in(id, name.replace('"', ""), DataType::Void);
    let mut rows: Vec<_> = rows.chain(abstract_types().map(like_void)).collect();
    let names = sources.names();
    for entry in sources.catalog.types() {
        let Some(own) = sources.catalog.data_type(entry.id().0) else { continue };
        let mut default = user_types::default_of(&names, entry)?;
        for ty in [own].into_iter().chain(own.array()) {
            rows.push(describe((ty.oid(), ty.name().into()), ty, Some(entry), default.take()));
        }
    }
    Ok(rows)
}

/// `entry` is that of a user's type, or of the element of its array type.
fn describe(
    (id, name): (u32, String),
    ty: DataType,
    entry: Option<&NamedType>,
    default: Option<String>,
) -> Row {
    let over = if let DataType::User(user) = ty { user.over() } else { None };
    let TypeStorage { is_by_value, alignment, storage } = TypeStorage::of(ty);
    let is_pseudo =
        matches!(ty.element().unwrap_or(ty).category(), Category::Pseudo | Category::Unknown);
    let element = if ty == DataType::Name { Some(DataType::Char) } else { ty.element() };
    let element = element.filter(|_| over.is_none());
    let kind = match ty {
        _ if over.is_some() => "d",
        _ if ty.is_enum() => "e",
        DataType::Range(_) => "r",
        DataType::Multirange(_) => "m",
        _ if is_pseudo => "p",
        _ => "b",
    };
    let [input, output, receive, send] = procedures::converters(ty);
    row![
        oid(id),
        name,
        oid(entry.map_or(PG_CATALOG, |it| it.schema.0)),
        oid(entry.map_or(RoleId::ROOT, |it| it.owner).0),
        ty.length(),
        is_by_value,
        kind,
        ty.category().code().to_string(),
        ty.is_preferred(),
        ",",
        oid(element.map_or(0, DataType::oid)),
        oid(ty.array().map_or(0, DataType::oid)),
        input,
        output,
        receive,
        send,
        alignment,
        storage,
        over.is_some() && entry.is_some_and(|it| it.is_not_null),
        oid(over.map_or(0, |(base, _)| base.oid())),
        over.map_or(-1, |(_, typmod)| typmod.0),
        i32::from(over.is_some_and(|(base, _)| base.is_array())),
        oid(collation(ty)),
        default.clone(),
        default,
    ]
}

pub fn collation(ty: DataType) -> u32 {
    match ty.element().unwrap_or(ty).base() {
        inner @ DataType::Array(_) => collation(inner),
        DataType::Name => C_COLLATION,
        inner if inner.is_citext() => DEFAULT_COLLATION,
        DataType::Text | DataType::Varchar | DataType::Bpchar => DEFAULT_COLLATION,
        _ => 0,
    }
}

/// The kinds of type whose members share their I/O functions.
pub(super) const SHARED_FAMILIES: [(&str, Param); 4] = [
    ("array", Param::AnyArray),
    ("enum", Param::AnyEnum),
    ("range", Param::AnyRange),
    ("multirange", Param::AnyMultirange),
];

/// The built-in types that are each a family of their own.
pub(super) fn lone_types() -> impl Iterator<Item = DataType> {
    DataType::ALL.iter().copied().filter(|ty| ty.category() != Category::Range)
}

/// Numbers the [`lone_types`], then the [`SHARED_FAMILIES`], and then `citext`.
pub(super) fn family(ty: DataType) -> usize {
    let shared = match ty {
        DataType::Range(_) => 2,
        DataType::Multirange(_) => 3,
        _ if ty.is_citext() => SHARED_FAMILIES.len(),
        _ => usize::from(ty.is_enum()),
    };
    lone_types().position(|known| known == ty).unwrap_or_else(|| lone_types().count() + shared)
}

fn casts(_: &Sources) -> Result<Vec<Row>> {
    use CastContext::{Assignment, Explicit, Implicit};
    let types = DataType::ALL.iter().filter(|ty| **ty != DataType::Unknown);
    let pairs = types.clone().flat_map(|from| types.clone().map(move |to| (*from, *to)));
    let casts = pairs.filter(|(from, to)| from != to).filter_map(|(from, to)| {
        let contexts = [(Implicit, "i"), (Assignment, "a"), (Explicit, "e")];
        Some((from, to, contexts.into_iter().find(|(it, _)| can_cast(from, to, *it))?.1))
    });
    let rows = (FIRST_CAST_ID..).zip(casts);
    Ok(rows
        .map(|(id, (from, to, code))| row![oid(id), oid(from.oid()), oid(to.oid()), code])
        .collect())
}
