//! Reads the right side of a lookup join from its table, by the first columns of the primary key.
//!
//! A key is read from the column cache if that happens to hold it.
//!
//! Keys that lie close together are read by one cursor, which steps from one to the next. Once that
//! has proved wasteful, each key gets a point read, or a seek if it is only a prefix.

use super::arrivals::{KeyRun, put_key, split};
use crate::catalog::Vnode;
use crate::error::{Control, Result};
use crate::expr::Env;
use crate::format::{Bytes, ColumnBatch, KeyRange, Layout, Projection, keys, prefix_end};
use crate::plan::fragment::{JoinPlan, TableLookup};
use crate::storage::{Cursor, Direction, KeyFinder, StoreSnapshot, TableColumns};
use crate::stream::TurnContext;
use crate::stream::tables::BatchDecoder;
use crate::types::{Datum, Row, key};

/// Opening a cursor seeks in every file that overlaps its range, whereas a point read skips most
/// files by their Bloom filters.
const MIN_WHOLE_KEYS_TO_SHARE_CURSOR: usize = if cfg!(test) { 2 } else { 32 };
/// Fewer prefixes get a cursor each, whose bounds keep it from stepping over tombstones.
const MIN_PREFIXES_TO_SHARE_CURSOR: usize = if cfg!(test) { 2 } else { 4 };
/// A point read or a seek costs as much as stepping over this many rows.
const STEPS_PER_READ: usize = 6;

/// Reads the rows of one join key after another.
pub struct TableReader<'a> {
    plan: &'a JoinPlan,
    lookup: &'a TableLookup,
    projection: &'a Projection,
    tables: &'a StoreSnapshot,
    env: &'a dyn Env,
    control: &'a Control,
    /// For each join key, how the stored keys of its rows begin.
    prefixes: Vec<Bytes>,
    finder: Option<KeyFinder<'a>>,
    decoder: BatchDecoder<'a>,
    /// The cursor that all the keys share, if they do.
    cursor: Option<Cursor<'static>>,
    stepped_over: usize,
    scanned: Row,
    row: Row,
    key: Vec<u8>,
}

pub fn projection(lookup: &TableLookup) -> Projection {
    Projection::new(Layout::Row, &lookup.columns)
}

impl<'a> TableReader<'a> {
    /// `runs` are the left side's changes, whose partners are wanted.
    pub fn new(
        (plan, lookup, projection): (&'a JoinPlan, &'a TableLookup, &'a Projection),
        runs: &[KeyRun<'_>],
        context: &TurnContext<'a>,
    ) -> Result<Self> {
        let (left, mut values, mut key) = (&plan.sides[0], Vec::new(), Vec::new());
        let mut prefixes = Vec::with_capacity(runs.len());
        for (join_key, run) in runs {
            let (mut hashed_bytes, mut prefix) = (join_key.len(), *join_key);
            if left.key.len() > 1 {
                split(run[0].record.0, left.width, &mut values)?;
                key.clear();
                put_key(values[left.key[0]], &mut key)?;
                hashed_bytes = key.len();
                for &column in &left.key[1..lookup.key_columns] {
                    put_key(values[column], &mut key)?;
                }
                prefix = &key;
            }
            let vnode = Vnode::of(&prefix[..hashed_bytes], lookup.vnode_count);
            prefixes.push(keys::stored(lookup.table, vnode, prefix));
        }
        let least = match lookup.is_whole_key {
            true => MIN_WHOLE_KEYS_TO_SHARE_CURSOR,
            false => MIN_PREFIXES_TO_SHARE_CURSOR,
        };
        let mut finder = context.tables.columns_of(lookup.table).and_then(TableColumns::finder);
        let is_cached =
            finder.as_mut().zip(prefixes.first()).is_some_and(|(it, key)| it.find(key).is_some());
        let (tables, mut cursor) = (&context.tables.store, None);
        if prefixes.len() >= least
            && !is_cached
            && prefixes.is_sorted_by(|a, b| a < b && keys::vnode(a) == keys::vnode(b))
        {
            cursor = Some(open(tables, &prefixes[0], &prefixes[prefixes.len() - 1])?);
        }
        let (env, control) = (context.env, &*context.overflow.control);
        let (stepped_over, scanned, row) = Default::default();
        Ok(Self {
            plan,
            lookup,
            projection,
            tables,
            env,
            control,
            prefixes,
            finder,
            decoder: BatchDecoder::new(&lookup.columns),
            cursor,
            stepped_over,
            scanned,
            row,
            key,
        })
    }

    /// Gives `take` the right side's rows with the join key of run number `at`, which must rise
    /// from call to call. Returns whether the table has the key, even in a row that is filtered out.
    pub fn read(
        &mut self,
        (at, join_key): (usize, &[u8]),
        mut take: impl FnMut(&[Datum]) -> Result<()>,
    ) -> Result<bool> {
        self.control.check()?;
        let prefix = std::mem::take(&mut self.prefixes[at]);
        if let Some(mut finder) = self.finder.take() {
            let read = finder.find(&prefix).map(|rows| self.read_cached(rows, join_key, &mut take));
            self.finder = Some(finder);
            if let Some(exists) = read {
                return exists;
            }
        }
        let shared = self.approach(at, &prefix)?;
        let is_shared = shared.is_some();
        let mut cursor = match shared {
            Some(cursor) => cursor,
            None if self.lookup.is_whole_key => {
                let found = self.tables.read(&prefix, |value| self.decode(&prefix, value))?;
                if found.is_some() && self.is_on_side(join_key)? {
                    take(&self.row)?;
                }
                return Ok(found.is_some());
            }
            None => open(self.tables, &prefix, &prefix)?,
        };
        let mut exists = false;
        while let Some((key, value)) = cursor.entry().filter(|(key, _)| key.starts_with(&prefix)) {
            self.control.check()?;
            self.decode(key, value)?;
            if self.is_on_side(join_key)? {
                take(&self.row)?;
            }
            exists = true;
            cursor.next()?;
        }
        self.cursor = is_shared.then_some(cursor);
        Ok(exists)
    }

    fn read_cached<'b>(
        &mut self,
        rows: impl Iterator<Item = (&'b ColumnBatch, usize)>,
        join_key: &[u8],
        take: &mut impl FnMut(&[Datum]) -> Result<()>,
    ) -> Result<bool> {
        let mut exists = false;
        for (batch, at) in rows {
            self.control.check()?;
            // All the batches of a cached table have the same columns.
            if !self.decoder.is_prepared() {
                self.decoder.prepare(batch)?;
            }
            self.decoder.decode(batch, at, &mut self.scanned)?;
            if self.is_on_side(join_key)? {
                take(&self.row)?;
            }
            exists = true;
        }
        Ok(exists)
    }

    /// Moves the shared cursor to the first key from `prefix` on, and hands it over.
    fn approach(&mut self, at: usize, prefix: &[u8]) -> Result<Option<Cursor<'static>>> {
        let Some(mut cursor) = self.cursor.take() else { return Ok(None) };
        while cursor.entry().is_some_and(|(key, _)| key < prefix) {
            if self.stepped_over < (at + 2) * STEPS_PER_READ / 2 {
                self.stepped_over += 1;
                cursor.next()?;
            } else if self.lookup.is_whole_key {
                return Ok(None);
            } else {
                self.stepped_over = usize::MAX;
                cursor.seek(prefix)?;
            }
        }
        Ok(Some(cursor))
    }

    fn decode(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.projection.decode_into(key, value, &mut self.scanned, |_, _| {})
    }

    /// Whether the scanned row passes the side's filter and has the whole join key. If so, `row` is
    /// what the side makes of it.
    fn is_on_side(&mut self, join_key: &[u8]) -> Result<bool> {
        let TableLookup { filter, row, key_columns, .. } = self.lookup;
        if !filter.as_ref().map_or(Ok(true), |filter| filter.holds(&self.scanned, self.env))? {
            return Ok(false);
        }
        self.row.clear();
        for expr in row {
            self.row.push(expr.eval(&self.scanned, self.env)?);
        }
        let columns = &self.plan.sides[1].key;
        if columns.len() == *key_columns {
            return Ok(true);
        }
        self.key.clear();
        key::encode_all(columns.iter().map(|&column| &self.row[column]), &mut self.key);
        Ok(self.key == join_key)
    }
}

/// Opens a cursor over the keys that begin with `first`, `last` or anything between, and moves it to
/// the first of them.
fn open(tables: &StoreSnapshot, first: &[u8], last: &[u8]) -> Result<Cursor<'static>> {
    let end = prefix_end(last).expect("no relation has the greatest id").into();
    let mut cursor = tables.cursor(&KeyRange { start: first.into(), end }, Direction::Forward);
    cursor.next()?;
    Ok(cursor)
}
