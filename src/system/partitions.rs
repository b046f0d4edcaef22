//! Partitioned tables in the system catalogs, and their keys and bounds as SQL.

use super::Sources;
use super::definitions::index_key;
use super::names::Names;
use super::pg_catalog::{column_number, types};
use super::table::{SystemTable, oid, row, table};
use crate::binder::BindContext;
use crate::catalog::{Catalog, IndexKey, IndexMethod, OperatorClass, Relation};
use crate::error::Result;
use crate::plan::{PartitionBound, RangeEdge};
use crate::types::{DataType, Datum, Row, TimeZone, Typmod};

pub(super) const TABLES: &[SystemTable] = &[
    table(
        2611,
        "pg_inherits",
        "inhrelid oid, inhparent oid, inhseqno int4 = 1, inhdetachpending bool = f",
        |sources| {
            let link = |it: &Relation| Some(row![oid(it.id.0), oid(it.partitioning.parent?.0)]);
            Ok(sources.user_relations().filter_map(link).collect())
        },
    ),
    table(
        3350,
        "pg_partitioned_table",
        "partrelid oid, partstrat char, partnatts int2, partdefid oid, partattrs int2vector,
         partclass oidvector, partcollation oidvector, partexprs text",
        partitioned_tables,
    ),
];

fn partitioned_tables(sources: &Sources) -> Result<Vec<Row>> {
    let (names, mut rows) = (sources.names(), Vec::new());
    for table in sources.user_relations() {
        let Some(key) = &table.partitioning.key else { continue };
        let (mut numbers, mut expressions) = (Vec::new(), Vec::new());
        for value in &key.values {
            numbers.push(Datum::Int2(match value {
                IndexKey::Column(id) => column_number(*id),
                IndexKey::Expression(_) => {
                    expressions.push(index_key(&names, table, value, true)?);
                    0
                }
            }));
        }
        let default = sources.catalog.partitions_of(table.id).find(|it| it.is_default_partition());
        let of_types = |of: fn(DataType) -> u32| -> Result<Datum> {
            Ok(Datum::vector(
                key_types(sources.catalog, table)?.into_iter().map(of).map(oid).collect(),
            ))
        };
        rows.push(row![
            oid(table.id.0),
            &key.strategy.name()[..1],
            key.values.len() as i16,
            oid(default.map_or(0, |it| it.id.0)),
            Datum::vector(numbers),
            of_types(
                |ty| OperatorClass::default_for(IndexMethod::Btree, ty).map_or(0, |it| it.oid)
            )?,
            of_types(types::collation)?,
            (!expressions.is_empty()).then(|| expressions.join(", ")),
        ]);
    }
    Ok(rows)
}

fn key_types(catalog: &Catalog, table: &Relation) -> Result<Vec<DataType>> {
    let zone = &TimeZone::utc();
    let binder = BindContext { catalog, search_path: &[], zone, evaluates: &|_| false };
    Ok(binder.partition_keys(table, table)?.into_iter().map(|key| key.ty).collect())
}

fn key_texts(names: &Names, table: &Relation) -> Result<Vec<String>> {
    table.partitioning.key_values().iter().map(|it| index_key(names, table, it, false)).collect()
}

/// Returns what follows PARTITION BY.
pub(super) fn key_definition(names: &Names, table: &Relation) -> Result<Option<String>> {
    let Some(key) = &table.partitioning.key else { return Ok(None) };
    let strategy = key.strategy.name().to_uppercase();
    Ok(Some(format!("{strategy} ({})", key_texts(names, table)?.join(", "))))
}

/// Returns what follows the table's name in ATTACH PARTITION.
pub(super) fn bound_definition(
    catalog: &Catalog,
    table: &Relation,
    zone: &TimeZone,
) -> Result<Option<String>> {
    let Some((bound, parent)) =
        table.partitioning.bound.as_ref().zip(catalog.partition_parent(table))
    else {
        return Ok(None);
    };
    let types = key_types(catalog, parent)?;
    let edges = |edges: &[RangeEdge]| {
        let texts = edges.iter().zip(&types).map(|(edge, ty)| match edge {
            RangeEdge::Min => "MINVALUE".into(),
            RangeEdge::Value(value) => literal(value, *ty, zone),
            RangeEdge::Max => "MAXVALUE".into(),
        });
        texts.collect::<Vec<_>>().join(", ")
    };
    Ok(Some(match bound {
        PartitionBound::Default => "DEFAULT".into(),
        PartitionBound::List(values) => {
            let texts: Vec<_> = values.iter().map(|it| literal(it, types[0], zone)).collect();
            format!("FOR VALUES IN ({})", texts.join(", "))
        }
        PartitionBound::Range { from, to } => {
            format!("FOR VALUES FROM ({}) TO ({})", edges(from), edges(to))
        }
        PartitionBound::Hash { modulus, remainder } => {
            format!("FOR VALUES WITH (modulus {modulus}, remainder {remainder})")
        }
    }))
}

/// As in PostgreSQL, a value is quoted unless it would be read back with its own type.
fn literal(value: &Datum, ty: DataType, zone: &TimeZone) -> String {
    let text = || ty.relabel(value).to_text(zone);
    match value {
        Datum::Null => "NULL".into(),
        Datum::Bool(value) => value.to_string(),
        Datum::Int4(0..) => text(),
        Datum::Numeric(number) if number.scale() > 0 && !number.is_negative() => text(),
        _ => format!("'{}'", text().replace('\'', "''")),
    }
}

/// Returns the condition that a partition's rows satisfy, with that of each ancestor.
pub(super) fn constraint_definition(
    binder: &BindContext,
    table: &Relation,
) -> Result<Option<String>> {
    let (names, catalog, mut terms) = (&Names::of(binder), binder.catalog, Vec::new());
    for level in catalog.with_ancestors(table.id) {
        let Some((bound, parent)) =
            level.partitioning.bound.as_ref().zip(catalog.partition_parent(level))
        else {
            break;
        };
        let keys = key_texts(names, parent)?.into_iter().zip(key_types(catalog, parent)?).collect();
        terms.splice(..0, Conditions { names, zone: binder.zone, parent, keys }.of(bound));
    }
    Ok((!terms.is_empty()).then(|| joined(terms, " AND ")))
}

fn joined(terms: Vec<String>, connective: &str) -> String {
    if terms.len() == 1 { terms.concat() } else { format!("({})", terms.join(connective)) }
}

/// Words the bounds of one table's partitions as conditions.
struct Conditions<'a> {
    names: &'a Names<'a>,
    zone: &'a TimeZone,
    parent: &'a Relation,
    keys: Vec<(String, DataType)>,
}

impl Conditions<'_> {
    /// Returns terms that must all hold.
    fn of(&self, bound: &PartitionBound) -> Vec<String> {
        let present = self.keys.iter().map(|(key, _)| format!("({key} IS NOT NULL)"));
        match bound {
            PartitionBound::Default => {
                let siblings = self.names.catalog.partitions_of(self.parent.id);
                let bounds =
                    siblings.flat_map(|it| &it.partitioning.bound).filter(|it| *it != bound);
                let taken: Vec<_> = bounds.map(|it| joined(self.of(it), " AND ")).collect();
                Vec::from_iter(
                    (!taken.is_empty()).then(|| format!("(NOT {})", joined(taken, " OR "))),
                )
            }
            PartitionBound::List(values) => {
                let key = &self.keys[0].0;
                let listed = values.iter().filter(|it| !it.is_null()).map(|it| self.typed(0, it));
                let test = match &listed.collect::<Vec<_>>()[..] {
                    [] => None,
                    [value] => Some(format!("({key} = {value})")),
                    many => Some(format!("({key} = ANY (ARRAY[{}]))", many.join(", "))),
                };
                match values.iter().any(Datum::is_null) {
                    true => vec![joined(
                        [format!("({key} IS NULL)")].into_iter().chain(test).collect(),
                        " OR ",
                    )],
                    false => present.chain(test).collect(),
                }
            }
            PartitionBound::Range { from, to } => {
                present.chain(self.edge(from, true)).chain(self.edge(to, false)).collect()
            }
            PartitionBound::Hash { modulus, remainder } => {
                let keys = Vec::from_iter(self.keys.iter().map(|(key, _)| key.as_str())).join(", ");
                let id = self.parent.id;
                vec![format!(
                    "satisfies_hash_partition('{id}'::oid, {modulus}, {remainder}, {keys})"
                )]
            }
        }
    }

    /// Compares the keys with one end of a range, as rows. It returns `None` for an open end.
    fn edge(&self, edges: &[RangeEdge], is_lower: bool) -> Option<String> {
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        while let Some(RangeEdge::Value(value)) = edges.get(keys.len()) {
            values.push(self.typed(keys.len(), value));
            keys.push(self.keys[keys.len()].0.clone());
        }
        let operator = match (is_lower, edges.get(keys.len()) == Some(&RangeEdge::Max)) {
            (true, false) => ">=",
            (true, true) => ">",
            (false, false) => "<",
            (false, true) => "<=",
        };
        (!keys.is_empty())
            .then(|| format!("({} {operator} {})", joined(keys, ", "), joined(values, ", ")))
    }

    fn typed(&self, key: usize, value: &Datum) -> String {
        let ty = self.keys[key].1;
        match literal(value, ty, self.zone) {
            text if text.starts_with('\'') => {
                format!("{text}::{}", self.names.of_type(ty, Typmod::NONE))
            }
            text => text,
        }
    }
}

fn is_in_tree(catalog: &Catalog, relation: &Relation) -> bool {
    !relation.partitioning.is_absent() || catalog.is_partitioned_index(relation)
}

pub(super) fn ancestors(catalog: &Catalog, relation: &Relation) -> Datum {
    let all = catalog.with_ancestors(relation.id).filter(|_| is_in_tree(catalog, relation));
    Datum::array(all.map(|it| oid(it.id.0)).collect())
}

pub(super) fn tree(catalog: &Catalog, top: &Relation) -> Datum {
    let depth = |relation: &Relation| catalog.with_ancestors(relation.id).count() as i32;
    let all = catalog.with_descendants(top.id).into_iter().filter(|_| is_in_tree(catalog, top));
    let values = all.flat_map(|it| {
        let is_leaf = !it.is_partitioned() && !catalog.is_partitioned_index(it);
        row![
            oid(it.id.0),
            it.partitioning.parent.map(|id| oid(id.0)),
            is_leaf,
            depth(it) - depth(top)
        ]
    });
    Datum::array(values.collect())
}
