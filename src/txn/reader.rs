//! Scans and lookups over a snapshot and the transaction's own writes.
//!
//! A scan first gives the stored rows whose keys the transaction has not written, and then the
//! transaction's own rows. A lookup narrows both, but need not be exact: the plan keeps its filter,
//! so giving too many rows is harmless.

use std::rc::Rc;
use std::sync::Arc;

use super::index_scan::IndexScan;
use super::log::{RowSink, RowSource};
use super::spans::{self, KeyColumns, Span};
use super::workspace::{FrozenLog, Mark};
use crate::batch::Rows;
use crate::catalog::{Catalog, Index, IndexKey, Relation, Vnode};
use crate::epoch::Snapshot;
use crate::error::{Error, Result, sql_error};
use crate::format::{Bytes, ColumnSet, KeyRange, Layout, Projection, keys};
use crate::maintain::Views;
use crate::plan::{ColumnId, Lookup, RelationId};
use crate::storage::{ColumnScan, OpenScan, ScatteredScan, StoreSnapshot, TableRead, Targets};
use crate::types::{Datum, Row, SortOrder};

/// Up to this size a table is read in key order, not vnode by vnode. SQL promises no order, but
/// people expect a small table's rows as they typed them.
const SMALL_TABLE_ROWS: u64 = 1000;
/// One seek takes about as long as scanning this many rows.
pub(super) const ROWS_PER_SEEK: u64 = 8;

/// The database as one statement sees it.
#[derive(Clone)]
pub struct StatementReader {
    pub snapshot: Arc<Snapshot>,
    /// The versions of the materialized views that the statement reads, and of their indexes.
    pub views: Views,
    pub catalog: Arc<Catalog>,
    /// The transaction's own writes, as they were when the statement began.
    pub own: Mark,
}

/// The access path: how a scan finds the rows that it wants.
pub(super) enum Path {
    All,
    /// Point reads of whole stored keys.
    Keys(Vec<Bytes>),
    /// Ranges of the relation's own key.
    KeySpans {
        spans: Vec<Span>,
        vnode_count: u32,
    },
    /// Ranges of an index, whose entries hold the locators of the rows.
    Index {
        id: RelationId,
        columns: Box<KeyColumns>,
        spans: Vec<Span>,
    },
}

impl StatementReader {
    pub fn relation(&self, id: RelationId) -> Result<&Arc<Relation>> {
        let missing = || sql_error!(UndefinedTable, "relation with OID {id} does not exist");
        self.catalog.relation(id).ok_or_else(missing)
    }

    /// Reads a table, a materialized view or an internal table.
    pub fn scan(
        &self,
        relation: &Relation,
        columns: &[ColumnId],
        lookup: Option<&Lookup<Datum>>,
    ) -> Result<Rows<'static>> {
        let path = lookup.map_or(Ok(Path::All), |lookup| self.path(relation, lookup))?;
        let own = self.own_rows(relation, &path)?;
        let stored = match self.own.log(relation.id) {
            Some(frozen) if frozen.log.borrow().replaces_stored => None,
            _ => Some(self.stored_rows(relation, path)?),
        };
        Ok(self.decoded(relation, columns, stored, own))
    }

    /// The size of a table that can be read by a [`ColumnScan`]. Such a scan serves large tables to
    /// which the transaction has not written, and gives no locators.
    pub fn column_scan_rows(&self, table: RelationId, columns: &[ColumnId]) -> Option<u64> {
        let rows = self.snapshot.row_count(table);
        let is_served = rows > ColumnScan::MAX_SMALL_ROWS
            && self.own.log(table).is_none()
            && !columns.contains(&ColumnId::LOCATOR);
        is_served.then_some(rows)
    }

    /// Describes the read of a table, unless [`Self::column_scan_rows`] refuses it.
    pub fn table_read(&self, table: RelationId, columns: &[ColumnId]) -> Option<TableRead> {
        let rows = self.column_scan_rows(table, columns)?;
        let relation = self.catalog.relation(table)?;
        Some(TableRead {
            store: self.snapshot.store.clone(),
            table,
            edition: self.snapshot.edition(table),
            rows,
            vnode_count: relation.storage_key()?.vnode_count,
            columns: ColumnSet::new(with_missing(relation, columns.iter().copied())),
        })
    }

    pub(super) fn own_rows(&self, relation: &Relation, path: &Path) -> Result<Option<RowSource>> {
        self.own.log(relation.id).map(|log| own_rows(log.clone(), relation, path)).transpose()
    }

    /// Decodes the stored rows that the transaction has not written, and then its `own`.
    pub(super) fn decoded(
        &self,
        relation: &Relation,
        columns: &[ColumnId],
        stored: Option<RowSource>,
        own: Option<RowSource>,
    ) -> Rows<'static> {
        let written = self.own.log(relation.id).cloned();
        let projection = projection(relation, columns.iter().copied());
        Box::new(Scan { stored, own, written, projection, ready: Vec::new() })
    }

    /// Reads all rows of a table. Each has all its columns, followed by its locator.
    pub fn scan_table(&self, table: &Relation) -> Result<Rows<'static>> {
        let columns = (0..).map(ColumnId).take(table.columns.len()).chain([ColumnId::LOCATOR]);
        self.scan(table, &columns.collect::<Vec<_>>(), None)
    }

    pub(super) fn path(&self, relation: &Relation, lookup: &Lookup<Datum>) -> Result<Path> {
        if let Some(id) = lookup.index {
            let columns = self.relation(id)?.as_index().and_then(lookup_columns);
            let columns = columns.ok_or_else(|| Error::internal("a lookup in an unfit index"))?;
            let spans = spans::spans(lookup, &columns, |_| Some(Vnode::FIRST));
            return Ok(Path::Index { id, columns: columns.into(), spans });
        }
        let Some(key) = relation.storage_key().filter(|key| !key.columns.is_empty()) else {
            return Ok(Path::All);
        };
        let is_whole = lookup.prefixes.iter().all(|prefix| prefix.len() == key.columns.len());
        let vnode_of = |values: &[Datum]| spans::vnode_of(values, key);
        if is_whole {
            let locator =
                |(key, vnode): (Vec<u8>, _)| Some(keys::stored(relation.id, vnode?, &key));
            let prefixes = spans::prefixes(lookup, &key.columns, vnode_of);
            if let Some(locators) = prefixes.into_iter().map(locator).collect() {
                return Ok(Path::Keys(locators));
            }
        }
        let spans = spans::spans(lookup, &key.columns, vnode_of);
        Ok(Path::KeySpans { spans, vnode_count: key.vnode_count })
    }

    fn stored_rows(&self, relation: &Relation, path: Path) -> Result<RowSource> {
        let Some(job) = self.catalog.keeper_of(relation) else {
            let rows = || self.snapshot.row_count(relation.id);
            return self.read(relation, path, (self.snapshot.store.clone(), &rows));
        };
        // The internal tables of a job that is not running are empty.
        let Some(version) = self.views.get(job) else { return Ok(listed(Vec::new())) };
        let store = version.store_of(relation);
        let source = self.read(relation, path, (store, &|| version.row_count()))?;
        Ok(self.noting_failures(relation, source))
    }

    /// The snapshot that has a relation's stored rows, and their number.
    pub(super) fn store_of(&self, relation: &Relation) -> Option<(StoreSnapshot, u64)> {
        match self.catalog.keeper_of(relation) {
            None => Some((self.snapshot.store.clone(), self.snapshot.row_count(relation.id))),
            Some(job) => self.views.get(job).map(|it| (it.store_of(relation), it.row_count())),
        }
    }

    /// The snapshot that has an index's entries, given that of the relation that it is on.
    pub(super) fn index_store(&self, index: RelationId, store: &StoreSnapshot) -> StoreSnapshot {
        self.views.get(index).map_or(store, |index| &index.store).clone()
    }

    /// Lets a view's job know if its rows cannot be read.
    pub(super) fn noting_failures(&self, relation: &Relation, mut source: RowSource) -> RowSource {
        let version = self.catalog.keeper_of(relation).and_then(|job| self.views.get(job));
        let Some(version) = version.cloned() else { return source };
        Box::new(move |take| source(take).inspect_err(|error| version.note_failed_read(error)))
    }

    fn read(
        &self,
        relation: &Relation,
        path: Path,
        (store, rows): (StoreSnapshot, &dyn Fn() -> u64),
    ) -> Result<RowSource> {
        let id = relation.id;
        let seeks_pay = |seeks: u64| seeks.saturating_mul(ROWS_PER_SEEK) < rows();
        let is_scattered = |reads| ScatteredScan::pays_for(reads) && rows() > SMALL_TABLE_ROWS;
        let scan = |ranges| {
            let entries = scan_ranges(store.clone(), ranges);
            let is_small = relation.as_table().is_some() && rows() <= SMALL_TABLE_ROWS;
            if is_small { in_key_order(entries) } else { Ok(entries) }
        };
        Ok(match path {
            Path::Keys(mut keys) if is_scattered(keys.len()) => {
                // Neighbouring keys share the blocks of filters and indexes.
                keys.sort_by_key(|key| keys::header(key));
                scan_scattered(store, Targets::Keys(keys.into()))
            }
            Path::Keys(keys) => {
                let mut keys = keys.into_iter();
                Box::new(move |take| keys.next().map_or(Ok(false), |key| fetch(&store, &key, take)))
            }
            Path::Index { id, columns, spans } => {
                let ranges = spans.iter().map(|span| span.in_vnode(id, Vnode::FIRST));
                let scan = IndexScan {
                    id,
                    index: self.index_store(id, &store),
                    ranges: ranges.collect(),
                    locators: Locators::new(columns.len()),
                    store,
                    relation: relation.id,
                    row_count: rows(),
                };
                scan.rows()
            }
            Path::KeySpans { spans, .. } if spans.iter().all(|span| span.vnode.is_some()) => {
                let ranges = spans.iter().flat_map(|span| Some(span.in_vnode(id, span.vnode?)));
                let mut ranges: Vec<_> = ranges.collect();
                if !is_scattered(ranges.len()) {
                    return scan(ranges);
                }
                ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
                scan_scattered(store, Targets::Ranges(ranges.into()))
            }
            Path::KeySpans { spans, vnode_count }
                if seeks_pay(spans.len() as u64 * u64::from(vnode_count)) =>
            {
                let in_vnode = |vnode| spans.iter().map(move |span| span.in_vnode(id, vnode));
                scan(Vnode::all(vnode_count).flat_map(in_vnode).collect())?
            }
            Path::All | Path::KeySpans { .. } => scan(vec![keys::relation_range(id)])?,
        })
    }
}

/// Returns an index's key columns if lookups can use it, which requires that it has neither
/// expressions nor a predicate, and that it has entries of its own.
pub fn lookup_columns(index: &Index) -> Option<Vec<(ColumnId, SortOrder)>> {
    if index.is_storage_key || index.predicate.is_some() || index.form.method.is_only_recorded() {
        return None;
    }
    let column = |(key, order): &(IndexKey, SortOrder)| match key {
        IndexKey::Column(column) => Some((*column, *order)),
        IndexKey::Expression(_) => None,
    };
    index.keys.iter().map(column).collect()
}

pub fn projection(relation: &Relation, columns: impl Iterator<Item = ColumnId>) -> Projection {
    Projection::new(Layout::of(relation), &with_missing(relation, columns).collect::<Vec<_>>())
}

/// Pairs each column with its value in the rows that were stored before it was added.
fn with_missing(
    relation: &Relation,
    columns: impl Iterator<Item = ColumnId>,
) -> impl Iterator<Item = (ColumnId, Datum)> {
    columns.map(|id| (id, relation.column(id).map_or(Datum::Null, |column| column.missing.clone())))
}

/// Decodes one row from a stored value. If the value holds several, it returns the last.
pub(super) fn decode_one(projection: &Projection, key: &[u8], value: &[u8]) -> Result<Row> {
    let mut found = None;
    projection.decode(key, value, |row, _| found = Some(row))?;
    found.ok_or_else(|| sql_error!(DataCorrupted, "a stored entry holds no row"))
}

/// Reads the locator out of index entries.
pub(super) struct Locators(Projection);

impl Locators {
    pub fn new(key_count: usize) -> Self {
        Self(Projection::new(Layout::Bag, &[(ColumnId(key_count as u16), Datum::Null)]))
    }

    pub fn of_entry(&self, key: &[u8], value: &[u8]) -> Result<Bytes> {
        let row = decode_one(&self.0, key, value)?;
        let locator = row.first().and_then(Datum::as_bytes);
        let locator =
            locator.ok_or_else(|| sql_error!(DataCorrupted, "an index entry has no locator"))?;
        keys::checked(locator).map(Bytes::from_slice)
    }
}

/// Passes a key and its value to `take` if the key exists. It returns true in either case.
pub(super) fn fetch(store: &StoreSnapshot, key: &[u8], take: RowSink) -> Result<bool> {
    store.read(key, |value| take(key, value)).map(|_| true)
}

pub(super) fn scan_ranges(store: StoreSnapshot, mut ranges: Vec<KeyRange>) -> RowSource {
    ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
    let scan = OpenScan::new(store, ranges);
    Box::new(move |take| scan.next(|key, value| take(keys::checked(key)?, value)))
}

fn scan_scattered(store: StoreSnapshot, targets: Targets) -> RowSource {
    let mut scan = ScatteredScan::new(store, targets);
    Box::new(move |take| {
        scan.next()?.map_or(Ok(false), |(key, value)| take(key, value).map(|()| true))
    })
}

fn in_key_order(mut source: RowSource) -> Result<RowSource> {
    let mut entries = Vec::new();
    let mut keep = |key: &[u8], value: &[u8]| {
        entries.push((Bytes::from_slice(key), Bytes::from_slice(value)));
        Ok(())
    };
    while source(&mut keep)? {}
    entries.sort_unstable_by(|(a, _), (b, _)| keys::suffix(a).cmp(keys::suffix(b)));
    Ok(listed(entries))
}

fn listed(entries: Vec<(Bytes, Bytes)>) -> RowSource {
    let mut entries = entries.into_iter();
    Box::new(move |take| {
        entries.next().map_or(Ok(false), |(key, value)| take(&key, &value).map(|()| true))
    })
}

fn own_rows(frozen: FrozenLog, table: &Relation, path: &Path) -> Result<RowSource> {
    let (log, horizon) = (frozen.log.borrow(), frozen.horizon);
    match path {
        Path::All => Ok(log.rows(horizon)),
        Path::Keys(keys) => {
            let mut rows = Vec::new();
            for key in keys {
                let value = log.newest_before(key, horizon)?.and_then(|written| written.new);
                rows.extend(value.map(|value| (key.clone(), value)));
            }
            Ok(listed(rows))
        }
        Path::KeySpans { spans, .. } => log.rows_within(
            (None, spans),
            Rc::new(|key, _| Ok(keys::suffix(key).to_vec())),
            horizon,
        ),
        Path::Index { id, columns, spans } => {
            let indexed = projection(table, columns.iter().map(|(column, _)| *column));
            let columns = columns.clone();
            let key_of = move |key: &[u8], value: &[u8]| {
                Ok(spans::encode_prefix(&decode_one(&indexed, key, value)?, &columns))
            };
            log.rows_within((Some(*id), spans), Rc::new(key_of), horizon)
        }
    }
}

struct Scan {
    stored: Option<RowSource>,
    own: Option<RowSource>,
    /// The transaction's writes, which hide the stored rows with the same keys.
    written: Option<FrozenLog>,
    projection: Projection,
    /// Decoded rows, each with how many times it is still to be given.
    ready: Vec<(Row, i64)>,
}

impl Scan {
    /// Reads one more stored value into `ready`, unless it is hidden. It returns false at the end.
    fn decode_more(&mut self) -> Result<bool> {
        let Self { stored, own, written, projection, ready } = self;
        let mut decode = |key: &[u8], value: &[u8]| {
            projection.decode(key, value, |row, count| ready.push((row, count)))
        };
        let Some(source) = stored else {
            return own.as_mut().map_or(Ok(false), |source| source(&mut decode));
        };
        let is_written = |key: &[u8]| match &*written {
            Some(FrozenLog { log, horizon }) => {
                log.borrow().newest_before(key, *horizon).map(|version| version.is_some())
            }
            None => Ok(false),
        };
        if !source(&mut |key, value| if is_written(key)? { Ok(()) } else { decode(key, value) })? {
            *stored = None;
        }
        Ok(true)
    }
}

impl Iterator for Scan {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        loop {
            match self.ready.pop() {
                Some((row, 1)) => return Some(Ok(row)),
                Some((row, count @ 2..)) => {
                    self.ready.push((row.clone(), count - 1));
                    return Some(Ok(row));
                }
                Some((_, count)) => unreachable!("a stored row was decoded {count} times"),
                None => match self.decode_more() {
                    Ok(true) => {}
                    Ok(false) => return None,
                    Err(error) => return Some(Err(error)),
                },
            }
        }
    }
}
