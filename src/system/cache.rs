//! The rows of system tables that one statement has read.

use std::collections::BTreeSet;
use std::rc::Rc;

use hashbrown::HashMap;

use super::keys;
use crate::catalog::{Catalog, Relation};
use crate::error::Result;
use crate::plan::{Lookup, RelationId};
use crate::types::{Datum, Row, key};

/// A whole table is computed once, because a correlated subquery scans again for each outer row.
#[derive(Default)]
pub struct RowCache {
    whole: HashMap<RelationId, Rc<[Row]>>,
    /// For a table and a column, the places in the whole table of the rows with each value.
    places: HashMap<(RelationId, usize), HashMap<Vec<u8>, Vec<usize>>>,
}

impl RowCache {
    /// Returns at least the rows that `lookup` finds. `compute` makes the rows of some relations,
    /// or of all.
    pub fn rows(
        &mut self,
        (catalog, table): (&Catalog, &Relation),
        lookup: Option<&Lookup<Datum>>,
        compute: impl FnOnce(Option<&BTreeSet<RelationId>>) -> Result<Vec<Row>>,
    ) -> Result<Rc<[Row]>> {
        if let Some(subjects) = lookup.and_then(|lookup| keys::subjects(catalog, table, lookup)) {
            return Ok(compute(Some(&subjects))?.into());
        }
        let whole = match self.whole.get(&table.id) {
            Some(whole) => whole.clone(),
            None => self.whole.entry(table.id).or_insert(compute(None)?.into()).clone(),
        };
        let Some((lookup, index)) =
            lookup.filter(|it| it.prefix_len() == 1).and_then(|it| Some((it, it.index?)))
        else {
            return Ok(whole);
        };
        let column = index.0 as usize;
        let places = self.places.entry((table.id, column)).or_insert_with(|| {
            let mut places = HashMap::<_, Vec<_>>::new();
            for (place, row) in whole.iter().enumerate() {
                places.entry(encoded(&row[column])).or_default().push(place);
            }
            places
        });
        let found = lookup.prefixes.iter().filter_map(|prefix| places.get(&encoded(&prefix[0])));
        let found: BTreeSet<_> = found.flatten().collect();
        Ok(found.into_iter().map(|place| whole[*place].clone()).collect())
    }
}

fn encoded(value: &Datum) -> Vec<u8> {
    let mut bytes = Vec::new();
    key::encode_all([value], &mut bytes);
    bytes
}
