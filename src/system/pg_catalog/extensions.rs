//! Extensions, index methods and operator classes.

use super::{HEAP, PG_CATALOG, PG_EXTENSION, PG_OPCLASS, PG_OPFAMILY};
use crate::catalog::{Catalog, Extension, IndexMethod, OperatorClass, RoleId};
use crate::error::Result;
use crate::expr::Param;
use crate::system::Sources;
use crate::system::table::{SystemTable, oid, row, table};
use crate::types::{DataType, Datum, Row};

/// Freshet's own schemas are members of this built-in extension, which keeps them out of dumps.
pub const OWN_EXTENSION: &str = "freshet";
pub(super) const OWN_EXTENSION_ID: u32 = 11_003;

pub(super) const TABLES: &[SystemTable] = &[
    table(
        PG_EXTENSION,
        "pg_extension",
        "oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool,
         extversion text, extconfig oid[] = NULL, extcondition text[] = NULL",
        installed,
    ),
    table(
        11_250,
        "pg_available_extensions",
        "name name, default_version text, installed_version text, comment text",
        available,
    ),
    table(
        11_249,
        "pg_available_extension_versions",
        "name name, version text, installed bool, superuser bool = t, trusted bool,
         relocatable bool, schema name, requires name[] = NULL, comment text",
        versions,
    ),
    table(2601, "pg_am", "oid oid, amname name, amhandler regproc = -, amtype char", |_| {
        let indexes = IndexMethod::ALL.map(|method| row![oid(method.oid()), method.name(), "i"]);
        Ok([row![oid(HEAP), "heap", "t"]].into_iter().chain(indexes).collect())
    }),
    table(
        PG_OPCLASS,
        "pg_opclass",
        "oid oid, opcmethod oid, opcname name, opcnamespace oid, opcowner oid = 10,
         opcfamily oid, opcintype oid, opcdefault bool, opckeytype oid = 0",
        |sources| {
            let rows = classes(sources.catalog).map(|(class, mut row)| {
                row.extend(row![
                    oid(class.oid),
                    oid(input_oid(sources.catalog, class)),
                    class.is_default
                ]);
                row
            });
            Ok(rows.collect())
        },
    ),
    // Each class is alone in a family, which has its name and its OID.
    table(
        PG_OPFAMILY,
        "pg_opfamily",
        "oid oid, opfmethod oid, opfname name, opfnamespace oid, opfowner oid = 10",
        |sources| Ok(classes(sources.catalog).map(|(_, row)| row).collect()),
    ),
];

fn installed(sources: &Sources) -> Result<Vec<Row>> {
    let (root, release) = (oid(RoleId::ROOT.0), env!("CARGO_PKG_VERSION"));
    let own = row![oid(OWN_EXTENSION_ID), OWN_EXTENSION, root, oid(PG_CATALOG), false, release];
    let rows = sources.catalog.extensions().map(|it| {
        row![
            oid(it.id.0),
            it.extension.name(),
            oid(it.owner.0),
            oid(it.schema.0),
            it.extension.is_relocatable(),
            it.version.as_str(),
        ]
    });
    Ok([own].into_iter().chain(rows).collect())
}

fn installed_version(catalog: &Catalog, extension: Extension) -> Option<&str> {
    catalog.extension(extension).map(|installed| installed.version.as_str())
}

fn available(sources: &Sources) -> Result<Vec<Row>> {
    let rows = Extension::ALL.map(|it| {
        row![it.name(), it.default_version(), installed_version(sources.catalog, it), it.summary()]
    });
    Ok(rows.into())
}

fn versions(sources: &Sources) -> Result<Vec<Row>> {
    let rows = Extension::ALL.into_iter().flat_map(|it| {
        it.versions().iter().map(move |version| {
            row![
                it.name(),
                *version,
                installed_version(sources.catalog, it) == Some(*version),
                it.is_trusted(),
                it.is_relocatable(),
                (!it.is_relocatable()).then_some("pg_catalog"),
                it.summary(),
            ]
        })
    });
    Ok(rows.collect())
}

/// Returns the classes that exist, each with the columns that `pg_opclass` and `pg_opfamily` share.
fn classes(catalog: &Catalog) -> impl Iterator<Item = (&'static OperatorClass, Vec<Datum>)> {
    OperatorClass::all().iter().filter_map(|class| {
        let (method, schema) = (oid(class.method.oid()), oid(class.schema_in(catalog)?.0));
        Some((class, row![oid(class.oid), method, class.name.as_str(), schema]))
    })
}

fn input_oid(catalog: &Catalog, class: &OperatorClass) -> u32 {
    match class.input {
        "anyarray" => Param::AnyArray.oid(),
        "anyenum" => Param::AnyEnum.oid(),
        "anyrange" => Param::AnyRange.oid(),
        "anymultirange" => Param::AnyMultirange.oid(),
        "citext" => catalog.citext().map_or(0, |entry| entry.id().0),
        name => DataType::ALL.iter().find(|ty| ty.name() == name).map_or(0, |ty| ty.oid()),
    }
}
