//! Finding the rows that have any of some values, as of the latest commit.

use std::ops::Bound;

use crate::catalog::Relation;
use crate::error::Result;
use crate::frontend::transaction::Transaction;
use crate::plan::{ColumnId, Facts, Lookup};
use crate::txn::{Reader, References, encode_reference, values_at};
use crate::types::{Datum, Row, SortOrder};

impl Transaction {
    /// Calls `visit` with the encoded values and the table row, which its locator follows. Gives
    /// the reader that found them.
    pub(super) fn search(
        &self,
        table: &Relation,
        columns: &[ColumnId],
        wanted: &References,
        mut visit: impl FnMut(&[u8], Row) -> Result<()>,
    ) -> Result<Reader> {
        let (snapshot, latest) = self.frontend.catalogs.snapshot();
        let reader = Reader { snapshot, ..self.reader() };
        let facts = self.facts().relation(table.id);
        let indexes = facts.indexes.iter().filter(|index| latest.relation(index.id).is_some());
        let paths = indexes.map(|index| (Some(index.id), &index.columns[..]));
        let paths = paths.chain(facts.key.iter().map(|key| (None, &key.columns[..])));
        // For each leading column of a path, its place among the values.
        let places = |path: &[(ColumnId, SortOrder)]| -> Vec<usize> {
            path.iter().map_while(|(id, _)| columns.iter().position(|it| it == id)).collect()
        };
        let best = paths.map(|(index, path)| (index, places(path))).max_by_key(|it| it.1.len());
        let lookup = best.filter(|(_, places)| !places.is_empty()).map(|(index, places)| {
            let prefix = |values: &[Datum]| places.iter().map(|at| values[*at].clone()).collect();
            let prefixes = wanted.values().map(|it| prefix(&it.values)).collect();
            Lookup { index, prefixes, lower: Bound::Unbounded, upper: Bound::Unbounded }
        });
        let all = (0..).map(ColumnId).take(table.columns.len()).chain([ColumnId::LOCATOR]);
        for row in reader.scan(table, &all.collect::<Vec<_>>(), lookup.as_ref())? {
            self.interrupt.check()?;
            let row = row?;
            let encoded = encode_reference(&values_at(columns, &row));
            if wanted.contains_key(&encoded) {
                visit(&encoded, row)?;
            }
        }
        Ok(reader)
    }
}
