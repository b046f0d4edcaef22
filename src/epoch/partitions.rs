//! The change logs of partitioned tables.
//!
//! A partitioned table stores no rows, but views follow it like any other table. So a commit logs
//! each change of a leaf for the tables above the leaf as well. When a leaf joins or leaves a table,
//! all its rows are logged as that table's inserts or deletes. No job ever learns of partitions, and
//! none is rebuilt when they change. As for any table, nothing is logged without a follower.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Commit, LoggedColumns, TableRows, TableWrites};
use crate::catalog::{Catalog, Relation};
use crate::error::Result;
use crate::format::{Changes, LeafLayout, StoredChange, keys};
use crate::plan::RelationId;
use crate::storage::StoreSnapshot;

/// A partitioned table and one of its leaves, as one version of the catalog has them.
#[derive(Clone)]
struct Membership {
    table: Arc<Relation>,
    leaf: Arc<Relation>,
}

/// Some of what a commit does to a partitioned table through one leaf.
#[derive(Clone)]
pub struct LeafChanges {
    /// The copies to log of each row that the leaf has stored: 1, -1 or 0.
    stored: i64,
    rows: TableRows,
    /// The definitions by which the retracted rows are read, and those for the added rows.
    sides: [Membership; 2],
}

impl Commit {
    /// Adds the changes of the partitioned tables above the leaves that the commit writes, and above
    /// those of the `redefined` tables. `before` is the committed catalog, and `after` is what the
    /// commit makes of it. The transaction's locks keep other commits from moving those leaves.
    pub fn add_partitioned_tables(
        &mut self,
        [before, after]: [&Catalog; 2],
        redefined: impl Iterator<Item = RelationId>,
    ) {
        let written: BTreeMap<_, _> = self.tables.iter().map(|it| (it.table, it)).collect();
        let moved = redefined.flat_map(|id| [before, after].map(|it| it.leaves(id))).flatten();
        let moved = moved.filter(|leaf| leaf.partitioning.bound.is_some()).map(|leaf| leaf.id);
        let mut by_table = BTreeMap::<_, Vec<_>>::new();
        for leaf in written.keys().copied().chain(moved).collect::<BTreeSet<_>>() {
            let [mut old, mut new] = [before, after].map(|catalog| memberships(catalog, leaf));
            for table in old.keys().chain(new.keys()).copied().collect::<BTreeSet<_>>() {
                let sides = (old.remove(&table), new.remove(&table));
                let changes = LeafChanges::between(sides, written.get(&leaf).copied());
                by_table.entry(table).or_default().extend(changes);
            }
        }
        by_table.retain(|table, changes| !changes.is_empty() && after.relation(*table).is_some());
        self.tables.retain(|writes| !by_table.contains_key(&writes.table));
        self.tables.extend(by_table.into_iter().map(|(table, leaves)| TableWrites {
            table,
            truncate: false,
            rows: no_rows(),
            made: 0,
            leaves,
        }));
    }
}

fn memberships(catalog: &Catalog, id: RelationId) -> BTreeMap<RelationId, Membership> {
    let mut tables = catalog.with_ancestors(id);
    let Some(leaf) = tables.next().filter(|it| !it.is_partitioned()) else {
        return BTreeMap::new();
    };
    tables.map(|it| (it.id, Membership { table: it.clone(), leaf: leaf.clone() })).collect()
}

fn no_rows() -> TableRows {
    TableRows::Held(Arc::default())
}

impl Membership {
    /// Whether the stored rows show the table the same values as they did `then`. They may not if the
    /// leaf was detached, altered and attached again.
    fn continues(&self, then: &Self) -> bool {
        let old = then.table.columns_in(&then.leaf);
        self.table.live_columns().all(|(id, column)| {
            let own = self.table.column_in(&self.leaf, id);
            match old.get(usize::from(id.0)) {
                Some(old) => own == *old,
                None => own.is_some_and(|own| {
                    then.leaf.column(own).is_none()
                        && self.leaf.column(own).is_some_and(|it| it.missing == column.missing)
                }),
            }
        })
    }
}

impl LeafChanges {
    fn between(
        (old, new): (Option<Membership>, Option<Membership>),
        writes: Option<&TableWrites>,
    ) -> Vec<Self> {
        let is_emptied = writes.is_some_and(|writes| writes.truncate);
        let rows = writes.map_or_else(no_rows, |writes| writes.rows.clone());
        let of =
            |stored, rows, side: Membership| Self { stored, rows, sides: [side.clone(), side] };
        match (old, new) {
            (Some(old), Some(new)) if !is_emptied && new.continues(&old) => {
                Vec::from_iter(writes.map(|_| Self { stored: 0, rows, sides: [old, new] }))
            }
            (old, new) => {
                let left = old.map(|old| of(-1, no_rows(), old));
                let joined = new.map(|new| of((!is_emptied).into(), rows, new));
                left.into_iter().chain(joined).collect()
            }
        }
    }

    /// Yields blocks of the partitioned table's change log.
    pub(super) fn blocks(
        &self,
        stored: &StoreSnapshot,
        columns: LoggedColumns,
    ) -> impl Iterator<Item = Result<Changes>> + use<'_> {
        let layouts = self.sides.each_ref().map(|it| LeafLayout::new(&it.table, &it.leaf));
        let range = keys::relation_range(layouts[0].leaf);
        let whole = (self.stored != 0).then(|| (stored.clone(), range, self.stored));
        let blocks = self.rows.cursor().changes(whole, LoggedColumns::ALL);
        blocks.map(move |block| as_changes_of_table(&block?, layouts.each_ref(), columns))
    }
}

/// Turns a leaf's changes into those of a table above it. The first layout is that of retractions.
pub fn as_changes_of_table(
    of_leaf: &Changes,
    layouts: [&LeafLayout; 2],
    columns: LoggedColumns,
) -> Result<Changes> {
    let (mut changes, mut whole, mut narrow) = (Changes::default(), Vec::new(), Vec::new());
    for change in of_leaf.stored() {
        let StoredChange { key, value, count } = change?;
        let layout = layouts[usize::from(count > 0)];
        let value = columns.narrow(layout.value(value, &mut whole)?, &mut narrow)?;
        changes.push_stored(StoredChange { key: &layout.key(key), value, count });
    }
    Ok(changes)
}
