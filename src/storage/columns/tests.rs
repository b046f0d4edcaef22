use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::catalog::Vnode;
use crate::format::{Bytes, keys};
use crate::plan::ColumnId;
use crate::storage::{Batch, Store};
use crate::types::{Datum, Row, row};

const ROWS: i32 = 9000;
const VNODES: u32 = 7;
const AMPLE_BYTES: usize = 64 << 20;

/// A table of (id, value) in a store, and the rows that it should have.
#[derive(Clone)]
struct Version {
    read: TableRead,
    rows: BTreeMap<Bytes, Row>,
}

struct Fixture {
    store: Store,
    cache: ColumnCache,
    _folder: tempfile::TempDir,
}

fn columns(ids: &[u16]) -> ColumnSet {
    ColumnSet::new(ids.iter().map(|id| (ColumnId(*id), Datum::from("missing"))))
}

impl Fixture {
    fn new(cache_bytes: usize) -> Self {
        let _folder = tempfile::tempdir().unwrap();
        let store = Store::open(_folder.path(), 64 << 20).unwrap();
        Self { store, cache: ColumnCache::new(cache_bytes), _folder }
    }

    fn filled(&self, table: u32) -> Version {
        let read = TableRead {
            store: self.store.snapshot(),
            table: RelationId(table),
            edition: TableEdition { generation: 0, changed_at: Epoch(0) },
            rows: 0,
            vnode_count: VNODES,
            columns: columns(&[0, 1]),
        };
        let empty = Version { read, rows: BTreeMap::new() };
        self.commit(&empty, (0..ROWS).map(|id| (id, Some(id))))
    }

    fn commit(&self, old: &Version, changes: impl Iterator<Item = (i32, Option<i32>)>) -> Version {
        let (mut new, mut writes) = (old.clone(), Vec::new());
        for (id, value) in changes {
            let key = id.to_be_bytes();
            let key = keys::stored(old.read.table, Vnode::of(&key, VNODES), &key);
            new.rows.remove(&key);
            let encoded = value.map(|value| {
                let (values, mut encoded) = (vec![id.into(), value.into()], Vec::new());
                row::encode(&values, &mut encoded);
                new.rows.insert(key.clone(), values);
                Bytes::from_vec(encoded)
            });
            writes.push((key, encoded));
        }
        let (batch, epoch) = (Batch::of(&writes), old.read.edition.changed_at.next());
        self.cache.note_writes(old.read.table, old.read.edition, epoch, &batch);
        self.store.write(batch).unwrap();
        (new.read.store, new.read.rows) = (self.store.snapshot(), new.rows.len() as u64);
        new.read.edition.changed_at = epoch;
        new
    }

    fn scan(&self, read: &TableRead, ids: &[u16]) -> Vec<Row> {
        let read = TableRead { columns: columns(ids), ..read.clone() };
        let mut found = Vec::new();
        for part in ColumnScan::new(read, &self.cache, self.store.scratch().memory()) {
            let part = part.unwrap();
            for number in part.rows {
                let mut values = row::nulls(ids.len());
                for (id, slot) in ids.iter().zip(&mut values) {
                    let place = part.batch.place_of(ColumnId(*id)).unwrap();
                    part.batch.columns()[place].read(number, slot).unwrap();
                }
                found.push(values);
            }
        }
        found
    }

    fn check(&self, version: &Version) {
        assert!(self.scan(&version.read, &[0, 1]).iter().eq(version.rows.values()));
    }

    /// How many rows a scan finds without the store.
    fn cached_rows(&self, version: &Version, ids: &[u16]) -> usize {
        self.scan(&TableRead { store: StoreSnapshot::default(), ..version.read.clone() }, ids).len()
    }
}

#[test]
fn every_version_is_read_exactly_whichever_is_cached() {
    let commit = prop_oneof![4 => 1..30usize, 1 => 1500..1501usize]
        .prop_flat_map(|count| vec((-50..ROWS + 50, any::<Option<i32>>()), count));
    let steps = vec((commit, vec(0..4usize, 0..3)), 1..10);
    proptest!(ProptestConfig::with_cases(12), |(steps in steps, bytes in prop_oneof![Just(0), Just(290_000), Just(AMPLE_BYTES)])| {
        let fixture = Fixture::new(bytes);
        let mut versions = vec![fixture.filled(1)];
        for (changes, ages) in steps {
            versions.insert(0, fixture.commit(&versions[0], changes.into_iter()));
            ages.into_iter().filter_map(|age| versions.get(age)).for_each(|it| fixture.check(it));
        }
    });
}

#[test]
fn a_small_commit_costs_a_scan_only_its_own_keys_until_loading_is_cheaper() {
    let fixture = Fixture::new(AMPLE_BYTES);
    let first = fixture.filled(1);
    fixture.check(&first);
    assert_eq!(fixture.cached_rows(&first, &[1]), ROWS as usize);
    let second = fixture.commit(&first, (0..200).map(|id| (id, Some(-1))));
    assert_eq!(fixture.cached_rows(&second, &[1]), ROWS as usize - 200);
    (0..20).for_each(|_| fixture.check(&second));
    assert_eq!(fixture.cached_rows(&second, &[1]), ROWS as usize);
    fixture.check(&first);
}

#[test]
fn columns_gather_and_those_that_a_row_lacks_have_their_missing_value() {
    let fixture = Fixture::new(AMPLE_BYTES);
    let version = fixture.filled(1);
    fixture.scan(&version.read, &[1]);
    assert_eq!(fixture.scan(&version.read, &[5]), vec![vec!["missing".into()]; ROWS as usize]);
    assert_eq!(fixture.cached_rows(&version, &[5, 1]), ROWS as usize);
    assert_eq!(fixture.cached_rows(&version, &[0]), 0);
}

#[test]
fn a_table_evicts_another_only_when_it_is_scanned_again() {
    let fixture = Fixture::new(400_000);
    let [old, new] = [1, 2].map(|table| fixture.filled(table));
    [&old, &new].into_iter().for_each(|version| fixture.check(version));
    assert!(fixture.cache.has_first_morsel(&old.read));
    fixture.check(&new);
    assert!(!fixture.cache.has_first_morsel(&old.read));
    assert_eq!(fixture.cached_rows(&new, &[0, 1]), ROWS as usize);
}

#[test]
fn lookups_give_way_to_a_scan_once_they_have_cost_enough_or_the_table_is_cached() {
    let fixture = Fixture::new(AMPLE_BYTES);
    let version = fixture.filled(1);
    let choices = [0.1; 4].map(|share| fixture.cache.prefers_scan(&version.read, share));
    assert_eq!(choices, [false, false, true, false]);
    fixture.check(&version);
    assert!(fixture.cache.prefers_scan(&version.read, 0.01));
    assert!(!ColumnCache::new(1000).prefers_scan(&version.read, 0.9));
}

#[test]
fn ranges_load_the_cache_and_keys_are_found_only_where_it_is_current() {
    let fixture = Fixture::new(AMPLE_BYTES);
    let of = |version: &Version| {
        let all = [0, 1].map(|id| (ColumnId(id), Datum::from("missing"))).to_vec();
        let read = TableRead { columns: columns(&[0]), ..version.read.clone() };
        TableColumns::new(&fixture.cache, read, all)
    };
    let keys_by_ranges = |version: &Version, chunk_rows| {
        let (table, mut found) = (of(version), Vec::new());
        let mut reader = table.reader().unwrap();
        for vnode in Vnode::all(VNODES) {
            let range = keys::vnode_range(version.read.table, vnode, &[], None);
            for part in reader.rows(&range, chunk_rows, &Default::default()).unwrap()? {
                found.extend(part.rows.map(|row| Bytes::from_slice(part.batch.key(row))));
            }
        }
        Some(found)
    };
    let find = |version: &Version, key: &[u8]| Some(of(version).finder()?.find(key)?.count());

    let old = fixture.filled(1);
    let (first, last) = (old.rows.keys().next().unwrap(), old.rows.keys().next_back().unwrap());
    assert_eq!((find(&old, first), keys_by_ranges(&old, 10)), (None, None));
    assert!(keys_by_ranges(&old, ROWS as usize).unwrap().iter().eq(old.rows.keys()));
    assert_eq!(fixture.cached_rows(&old, &[1]), ROWS as usize);
    assert_eq!(of(&old).last_keys().unwrap().last(), Some(last));
    let in_first_vnode = old.rows.keys().filter(|key| keys::vnode(key) == Vnode::FIRST).count();
    assert_eq!(find(&old, &first[..keys::HEADER_BYTES]), Some(in_first_vnode));

    let id = i32::from_be_bytes(keys::suffix(first).try_into().unwrap());
    let new = fixture.commit(&old, [(id, None)].into_iter());
    assert_eq!([find(&old, first), find(&new, first), find(&new, last)], [Some(1), None, Some(1)]);
    assert_eq!(of(&new).last_keys(), None);
    assert!(keys_by_ranges(&new, ROWS as usize).unwrap().iter().eq(new.rows.keys()));
}
