//! The operator classes of PostgreSQL and of its extensions.
//!
//! No class changes what an index stores here, because the classes of `btree` and `hash` all agree
//! on equality. They are known so that CREATE INDEX accepts what PostgreSQL accepts, and so that a
//! dump names them under the right schema.

use std::sync::LazyLock;

use super::{Catalog, Extension, IndexMethod, Relation, SchemaId};
use crate::types::DataType;

/// The OIDs of classes are their places in the list, and last one release.
const FIRST_OID: u32 = 10_000;

pub struct OperatorClass {
    pub oid: u32,
    pub method: IndexMethod,
    pub name: String,
    /// The name of the type that it is for, as in `pg_type`.
    pub input: &'static str,
    pub is_default: bool,
    pub extension: Option<Extension>,
}

/// The types that the classes of `btree_gin`, `btree_gist` and BRIN have in common.
const SCALARS: &str = "bpchar bytea date float4 float8 inet int2 int4 int8 interval macaddr macaddr8 \
    numeric oid text time timestamp timestamptz timetz uuid";
const MEASURABLE: &str = "date float4 float8 inet int2 int4 int8 interval macaddr macaddr8 numeric \
    oid time timestamp timestamptz timetz uuid";

/// A method, a name, the input types, whether the classes are defaults, and their extension. There
/// is one class for each input type, whose name replaces the `*`.
type Family = (IndexMethod, &'static str, &'static [&'static str], bool, Option<Extension>);

const FAMILIES: &[Family] = {
    use Extension::{BtreeGin, BtreeGist, Citext, PgTrgm};
    use IndexMethod::{Brin, Btree, Gin, Gist, Hash, Spgist};
    const SORTED: &[&str] =
        &[SCALARS, "anyarray anyenum anymultirange anyrange bool char jsonb name oidvector record"];
    &[
        (Btree, "*_ops", SORTED, true, None),
        (Btree, "*_pattern_ops", &["bpchar text"], false, None),
        (Btree, "varchar_ops", &["text"], false, None),
        (Btree, "varchar_pattern_ops", &["text"], false, None),
        (Btree, "cidr_ops", &["inet"], false, None),
        (Btree, "*_ops", &["citext"], true, Some(Citext)),
        (Btree, "*_pattern_ops", &["citext"], false, Some(Citext)),
        (Hash, "*_ops", SORTED, true, None),
        (Hash, "*_pattern_ops", &["bpchar text"], false, None),
        (Hash, "varchar_ops", &["text"], false, None),
        (Hash, "varchar_pattern_ops", &["text"], false, None),
        (Hash, "cidr_ops", &["inet"], false, None),
        (Hash, "*_ops", &["citext"], true, Some(Citext)),
        (Gist, "*_ops", &["anymultirange anyrange"], true, None),
        (Gist, "*_ops", &["inet"], false, None),
        (Gist, "gist_trgm_ops", &["text"], false, Some(PgTrgm)),
        (Gist, "gist_*_ops", &[SCALARS, "anyenum bool cidr"], true, Some(BtreeGist)),
        (Gin, "*_ops", &["anyarray jsonb"], true, None),
        (Gin, "*_path_ops", &["jsonb"], false, None),
        (Gin, "gin_trgm_ops", &["text"], false, Some(PgTrgm)),
        (Gin, "*_ops", &[SCALARS, "anyenum bool char cidr name varchar"], true, Some(BtreeGin)),
        (Spgist, "*_ops", &["anyrange inet text"], true, None),
        // The first default for a type wins, and `inet` has another than the other scalars.
        (Brin, "*_inclusion_ops", &["anyrange inet"], true, None),
        (Brin, "*_minmax_ops", &[SCALARS, "char name"], true, None),
        (Brin, "*_minmax_multi_ops", &[MEASURABLE], false, None),
        (Brin, "*_bloom_ops", &[SCALARS, "char name"], false, None),
    ]
};

impl OperatorClass {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<OperatorClass>> = LazyLock::new(|| {
            let mut all: Vec<OperatorClass> = Vec::new();
            for &(method, pattern, inputs, is_default, extension) in FAMILIES {
                for input in inputs.iter().flat_map(|list| list.split_ascii_whitespace()) {
                    let is_first = !(all.iter())
                        .any(|it| it.method == method && it.input == input && it.is_default);
                    all.push(OperatorClass {
                        oid: FIRST_OID + all.len() as u32,
                        method,
                        name: pattern.replace('*', input.trim_start_matches("any")),
                        input,
                        is_default: is_default && is_first,
                        extension,
                    });
                }
            }
            all
        });
        &ALL
    }

    pub fn named(method: IndexMethod, name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|class| class.method == method && class.name == name)
    }

    /// The result may belong to an extension that has not been created.
    pub fn default_for(method: IndexMethod, ty: DataType) -> Option<&'static Self> {
        let defaults = Self::all().iter().filter(|it| it.method == method && it.is_default);
        inputs_for(ty).find_map(|input| defaults.clone().find(|class| class.input == input))
    }

    /// Returns `None` if the class's extension has not been created.
    pub fn schema_in(&self, catalog: &Catalog) -> Option<SchemaId> {
        self.extension.map_or(Some(SchemaId::PG_CATALOG), |it| catalog.extension_schema(it))
    }

    pub fn accepts(&self, ty: DataType) -> bool {
        inputs_for(ty).any(|input| input == self.input)
    }
}

/// The input types of the classes that take a type without converting it, best first.
fn inputs_for(ty: DataType) -> impl Iterator<Item = &'static str> {
    let own = match ty.base() {
        ty if ty.is_array() => "anyarray",
        ty if ty.is_enum() => "anyenum",
        DataType::Range(_) => "anyrange",
        DataType::Multirange(_) => "anymultirange",
        DataType::Reg(_) => "oid",
        ty => ty.name(),
    };
    let others: &[&str] = match own {
        "varchar" | "citext" => &["text", "bpchar"],
        "text" => &["varchar", "bpchar"],
        "cidr" => &["inet"],
        _ => &[],
    };
    [own].into_iter().chain(others.iter().copied())
}

impl Relation {
    /// The operator class of each key of an index. It is `None` for a type that has no class in
    /// the list, but that Freshet can order.
    pub fn operator_classes(&self) -> impl Iterator<Item = Option<&'static OperatorClass>> {
        self.as_index().into_iter().flat_map(|index| {
            let (form, keys) = (&index.form, self.columns.iter().take(index.keys.len()));
            keys.enumerate().map(|(place, column)| match form.class_name(place) {
                Some(name) => OperatorClass::named(form.method, name),
                None => OperatorClass::default_for(form.method, column.ty),
            })
        })
    }
}
