//! Finding the rows that have any of some values, as of the latest commit.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{ForeignKeys, Reference, References, encode_reference, values_at};
use crate::catalog::Relation;
use crate::error::Result;
use crate::plan::{ColumnId, Lookup, RelationId, rearranged};
use crate::txn::StatementReader;
use crate::types::{Datum, Row, SortOrder};

/// One lookup takes about this many bytes of the wanted values.
const LOOKUP_BYTES: usize = 1 << 20;

pub(super) struct Search<'a> {
    pub reader: StatementReader,
    table: &'a Relation,
    columns: &'a [ColumnId],
    /// The index to search by, or `None` for the storage key, and for each of its leading columns
    /// the position of that column among the wanted values.
    path: Option<(Option<RelationId>, Vec<usize>)>,
    keys: &'a ForeignKeys<'a>,
}

/// Takes the encoded values, their reference, and a matching row with its locator appended.
type Visit<'a> = &'a mut dyn FnMut(Vec<u8>, &Reference, Row) -> Result<()>;

impl ForeignKeys<'_> {
    pub(super) fn search<'a>(&'a self, table: &'a Relation, columns: &'a [ColumnId]) -> Search<'a> {
        let (snapshot, latest) = self.host.latest_commit();
        let reader = StatementReader { snapshot, ..self.host.reader() };
        let facts = self.host.relation_facts(table.id);
        let indexes = facts.indexes.iter().filter(|index| latest.relation(index.id).is_some());
        let paths = indexes.map(|index| (Some(index.id), &index.columns[..]));
        let paths = paths.chain(facts.key.iter().map(|key| (None, &key.columns[..])));
        let places = |path: &[(ColumnId, SortOrder)]| -> Vec<usize> {
            path.iter().map_while(|(id, _)| columns.iter().position(|it| it == id)).collect()
        };
        let best = paths.map(|(index, path)| (index, places(path))).max_by_key(|it| it.1.len());
        let path = best.filter(|(_, places)| !places.is_empty());
        Search { reader, table, columns, path, keys: self }
    }
}

impl Search<'_> {
    /// Visits the rows that have a wanted value. If no index helps, the table is scanned only once.
    pub fn run(&self, wanted: &References, visit: Visit) -> Result<()> {
        if self.table.is_partitioned() {
            return self.run_in_leaves(wanted, visit);
        }
        let Some((index, places)) = &self.path else {
            return self.scan(None, |encoded| wanted.get(encoded), visit);
        };
        let mut wanted = wanted.iter();
        loop {
            let (mut some, mut bytes) = (BTreeMap::new(), 0);
            while bytes < LOOKUP_BYTES
                && let Some((encoded, reference)) = wanted.next().transpose()?
            {
                bytes += reference.memory_bytes(&encoded);
                some.insert(encoded, reference);
            }
            if some.is_empty() {
                return Ok(());
            }
            self.keys.interrupt.check()?;
            let prefix = |values: &[Datum]| places.iter().map(|at| values[*at].clone()).collect();
            let prefixes = some.values().map(|it| prefix(&it.values)).collect();
            let lookup = Lookup::new(*index, prefixes);
            self.scan(Some(&lookup), |encoded| Ok(some.get(encoded).map(Cow::Borrowed)), visit)?;
        }
    }

    fn run_in_leaves(&self, wanted: &References, visit: Visit) -> Result<()> {
        for leaf in self.reader.catalog.leaves(self.table.id) {
            let (columns, all) =
                (self.table.same_columns_in(leaf, self.columns), self.table.columns_in(leaf));
            let search = Search { reader: self.reader.clone(), ..self.keys.search(leaf, &columns) };
            search.run(wanted, &mut |encoded, reference, mut own| {
                let mut row = rearranged(&own, &all);
                row.extend(own.pop());
                visit(encoded, reference, row)
            })?;
        }
        Ok(())
    }

    fn scan<'r>(
        &self,
        lookup: Option<&Lookup<Datum>>,
        find: impl Fn(&[u8]) -> Result<Option<Cow<'r, Reference>>>,
        visit: Visit,
    ) -> Result<()> {
        let all = (0..).map(ColumnId).take(self.table.columns.len()).chain([ColumnId::LOCATOR]);
        for row in self.reader.scan(self.table, &all.collect::<Vec<_>>(), lookup)? {
            self.keys.interrupt.check()?;
            let row = row?;
            let encoded = encode_reference(&values_at(self.columns, &row));
            if let Some(reference) = find(&encoded)? {
                visit(encoded, &reference, row)?;
            }
        }
        Ok(())
    }
}
