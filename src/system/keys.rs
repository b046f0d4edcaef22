//! Lookups in system tables, which spare a question about one relation the rows of all the others.
//!
//! Each table in [`KEYS`] is computed relation by relation. A lookup finds the relations that can
//! have rows with the wanted values, and the table's function then sees only those. The planner is
//! told that each such column has an index, whose id is the column's position.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds};

use crate::catalog::{Catalog, Relation, RelationKind};
use crate::plan::{ColumnId, IndexFacts, Lookup, RelationId};
use crate::types::{Datum, SortOrder};

/// How a column's value leads to the relations that have rows with that value.
#[derive(Clone, Copy)]
enum Lead {
    Id,
    Name,
    /// It is the id of the relation itself, or of one that it depends on.
    Referenced,
}

const KEYS: &[(&str, &str, Lead)] = &[
    ("pg_attrdef", "adrelid", Lead::Id),
    ("pg_attribute", "attrelid", Lead::Id),
    ("pg_class", "oid", Lead::Id),
    ("pg_class", "relname", Lead::Name),
    ("pg_constraint", "conrelid", Lead::Id),
    ("pg_constraint", "confrelid", Lead::Referenced),
    ("pg_depend", "refobjid", Lead::Referenced),
    ("pg_description", "objoid", Lead::Id),
    ("pg_index", "indexrelid", Lead::Id),
    ("pg_index", "indrelid", Lead::Referenced),
    ("pg_inherits", "inhrelid", Lead::Id),
    ("pg_inherits", "inhparent", Lead::Referenced),
    ("pg_rewrite", "ev_class", Lead::Id),
    ("pg_sequence", "seqrelid", Lead::Id),
];

fn keys_of(table: &Relation) -> impl Iterator<Item = (ColumnId, Lead)> {
    let own = KEYS.iter().filter(|key| table.kind == RelationKind::System && key.0 == table.name);
    own.filter_map(|(_, name, lead)| {
        let (column, _) = table.live_columns().find(|(_, column)| column.name == *name)?;
        Some((column, *lead))
    })
}

/// The columns by which a relation can be looked up, if it is a system table.
pub fn indexes(table: &Relation) -> impl Iterator<Item = IndexFacts> {
    keys_of(table).map(|(column, _)| IndexFacts {
        id: RelationId(column.0.into()),
        columns: vec![(column, SortOrder::default())],
        is_unique: false,
    })
}

/// The relations whose rows in `table` a lookup may find, or None if that may be any.
pub fn subjects(
    catalog: &Catalog,
    table: &Relation,
    lookup: &Lookup<Datum>,
) -> Option<BTreeSet<RelationId>> {
    let is_used = |(column, _): &(ColumnId, _)| lookup.index == Some(RelationId(column.0.into()));
    let (_, lead) = keys_of(table).find(is_used)?;
    if lookup.prefix_len() == 0 {
        return matches!(lead, Lead::Name).then(|| named_within(catalog, lookup))?;
    }
    let mut found = BTreeSet::new();
    for value in lookup.prefixes.iter().flatten() {
        match (lead, value) {
            (Lead::Id, Datum::Oid(id)) => found.extend([RelationId(*id)]),
            (Lead::Name, Datum::Text(name)) => {
                let named = catalog.schemas().filter_map(|it| catalog.relation_named(it.id, name));
                found.extend(named.map(|relation| relation.id));
            }
            (Lead::Referenced, Datum::Oid(id)) => {
                // Schemas, types and the like are referred to by relations that do not list them.
                let relation = catalog.relation(RelationId(*id))?;
                // A foreign key depends on an index of its parent, and a view on a table's key.
                let id = relation.as_index().map_or(relation.id, |index| index.on);
                let parts = catalog.indexes_on(id).map(|(index, _)| index.id).chain([id]);
                found.extend(parts.flat_map(|part| catalog.dependents(part)).map(|it| it.id));
                found.insert(id);
            }
            _ => return None,
        }
    }
    Some(found)
}

fn named_within(catalog: &Catalog, lookup: &Lookup<Datum>) -> Option<BTreeSet<RelationId>> {
    fn text(bound: &Bound<Datum>) -> Option<Bound<&str>> {
        Some(match bound {
            Bound::Included(value) => Bound::Included(value.as_str()?),
            Bound::Excluded(value) => Bound::Excluded(value.as_str()?),
            Bound::Unbounded => Bound::Unbounded,
        })
    }
    let range = (text(&lookup.lower)?, text(&lookup.upper)?);
    let views = catalog.deferred.iter().map(|view| (view.id, view.name));
    let all = views.chain(catalog.relations().map(|it| (it.id, it.name.as_str())));
    Some(
        all.filter(|(_, name)| RangeBounds::<&str>::contains(&range, name))
            .map(|it| it.0)
            .collect(),
    )
}
