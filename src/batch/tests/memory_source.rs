//! Tables of int4 columns in memory. Column 0 is the primary key, and column 1 has an index.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use tempfile::TempDir;

use crate::batch::{Conflict, Rows, Source};
use crate::error::Result;
use crate::expr::Env;
use crate::memory::Pool;
use crate::plan::{ColumnId, Facts, IndexFacts, LockWait, Lookup, Plan, RelationFacts};
use crate::plan::{RelationId, Scan, StorageKey, WriteTarget};
use crate::storage::{RunFile, Scratch, Store};
use crate::types::{DataType, Datum, Row, SortOrder};

pub const WIDTH: usize = 3;
const INDEX: RelationId = RelationId(1000);

thread_local! {
    /// Opening a store for each of thousands of sources would be slow, so they share one folder.
    static SCRATCH: (Scratch, TempDir) = {
        let folder = tempfile::tempdir().unwrap();
        let scratch = Store::open(folder.path(), 1 << 20).unwrap().scratch().clone();
        (scratch, folder)
    };
}

#[derive(Default)]
pub struct MemorySource {
    /// A relation's id is its position here.
    pub tables: Vec<RefCell<BTreeMap<i64, Row>>>,
    /// If this is set, the planner is told that every table has this many rows.
    pub claimed_rows: Option<u64>,
    pub memory: OnceCell<Pool>,
    pub rows_read: Cell<usize>,
    written: RefCell<BTreeSet<i64>>,
}

impl MemorySource {
    pub fn new(tables: Vec<Vec<Row>>) -> Self {
        let keyed = |rows: Vec<Row>| rows.into_iter().map(|row| (key(&row), row)).collect();
        let tables = tables.into_iter().map(|rows| RefCell::new(keyed(rows))).collect();
        Self { tables, ..Self::default() }
    }

    fn table(&self, id: RelationId) -> &RefCell<BTreeMap<i64, Row>> {
        &self.tables[id.0 as usize]
    }
}

pub fn scan(table: u32) -> Plan {
    let columns = (0..WIDTH as u16).map(|column| (ColumnId(column), DataType::Int4)).collect();
    Plan::Scan(Scan { relation: RelationId(table), columns, lookup: None })
}

fn key(row: &[Datum]) -> i64 {
    row[0].as_i64().unwrap()
}

fn is_named(lookup: &Lookup<Datum>, row: &[Datum]) -> bool {
    let value = &row[usize::from(lookup.index.is_some())];
    let is_within = |bound: &Bound<Datum>, side| match bound {
        Bound::Included(limit) => value.compare(limit) == side || value.compare(limit).is_eq(),
        Bound::Excluded(limit) => value.compare(limit) == side,
        Bound::Unbounded => true,
    };
    lookup.prefixes.iter().any(|prefix| prefix.iter().all(|it| it.compare(value).is_eq()))
        && is_within(&lookup.lower, std::cmp::Ordering::Greater)
        && is_within(&lookup.upper, std::cmp::Ordering::Less)
}

impl Facts for MemorySource {
    fn relation(&self, id: RelationId) -> RelationFacts {
        if id == INDEX {
            return RelationFacts { name: "second".to_owned(), ..RelationFacts::default() };
        }
        let on = |column| vec![(ColumnId(column), SortOrder::default())];
        RelationFacts {
            name: format!("t{id}"),
            is_append_only: false,
            is_table: true,
            rows: self.claimed_rows.unwrap_or(self.table(id).borrow().len() as u64),
            key: Some(StorageKey {
                columns: on(0),
                is_unique: true,
                hashed_values: Some(1),
                vnode_count: 4,
            }),
            indexes: vec![IndexFacts { id: INDEX, columns: on(1), is_unique: false }],
            missing: Vec::new(),
        }
    }
}

impl Source for MemorySource {
    fn scan(
        &self,
        relation: RelationId,
        columns: &[ColumnId],
        lookup: Option<&Lookup<Datum>>,
    ) -> Result<Rows<'static>> {
        let value = |row: &Row, column: ColumnId| match column {
            ColumnId::LOCATOR => Datum::Bytea(key(row).to_be_bytes().into()),
            ColumnId(position) => row[usize::from(position)].clone(),
        };
        let rows: Vec<Row> = (self.table(relation).borrow().values())
            .filter(|row| lookup.is_none_or(|lookup| is_named(lookup, row)))
            .map(|row| columns.iter().map(|column| value(row, *column)).collect())
            .collect();
        self.rows_read.set(self.rows_read.get() + rows.len());
        Ok(Box::new(rows.into_iter().map(Ok)))
    }

    fn insert(&self, target: &WriteTarget, row: &Row, _: &dyn Env) -> Result<()> {
        self.written.borrow_mut().insert(key(row));
        self.table(target.table).borrow_mut().insert(key(row), row.clone());
        Ok(())
    }

    fn update(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        new: &Row,
        env: &dyn Env,
    ) -> Result<bool> {
        let is_first = self.delete(target, locator, old, env)?;
        if is_first {
            self.insert(target, new, env)?;
        }
        Ok(is_first)
    }

    fn delete(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        _: &dyn Env,
    ) -> Result<bool> {
        assert_eq!(locator, key(old).to_be_bytes());
        let is_first = self.written.borrow_mut().insert(key(old));
        Ok(is_first && self.table(target.table).borrow_mut().remove(&key(old)).is_some())
    }

    fn delete_stored(&self, _: &WriteTarget, _: (&[u8], &[u8]), _: &dyn Env) -> Result<bool> {
        unreachable!("these tests optimize no deletion")
    }

    fn find_conflict(
        &self,
        target: &WriteTarget,
        _: &[RelationId],
        row: &Row,
        _: &dyn Env,
    ) -> Result<Option<Conflict>> {
        Ok(self.table(target.table).borrow().get(&key(row)).map(|found| Conflict {
            locator: key(row).to_be_bytes().to_vec(),
            row: found.clone(),
            written_by_this_statement: self.written.borrow().contains(&key(row)),
        }))
    }

    fn lock(&self, _: RelationId, _: &[u8], _: LockWait) -> Result<bool> {
        Ok(true)
    }

    fn memory(&self) -> &Pool {
        self.memory.get_or_init(|| Pool::new(usize::MAX))
    }

    fn run_file(&self) -> RunFile {
        SCRATCH.with(|(scratch, _)| RunFile::new(scratch.clone()))
    }
}
