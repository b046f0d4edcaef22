//! One scan of a table, which takes each morsel from the cache or else has it loaded.
//!
//! Many scans end after a few rows, under a LIMIT or an EXISTS. So unless the cache has the first
//! morsel, a scan begins with an *opening*: it reads a few small batches on the caller's thread.

use std::collections::VecDeque;
use std::sync::Arc;

use super::TableRead;
use super::cache::{Admission, ColumnCache};
use super::load::Loaders;
use super::morsel::{Contents, Division, Journal};
use super::patched::PatchedMorsel;
use crate::error::Result;
use crate::format::{BatchBuilder, BatchRows, keys};
use crate::memory::Memory;
use crate::storage::OpenScan;

/// Each batch of the opening is as large as all before it, until they have this many rows.
const OPENING_ROWS: usize = 512;

pub struct ColumnScan {
    read: TableRead,
    cache: ColumnCache,
    memory: Memory,
    opening: Option<OpenScan>,
    /// The rows that the opening has given. The morsels begin with them again, and skip them.
    repeated_rows: usize,
    morsels: Option<Morsels>,
}

struct Morsels {
    division: Division,
    admission: Option<Admission>,
    /// What the cache had of each morsel that has not been begun.
    rest: VecDeque<Option<(Arc<Contents>, Journal)>>,
    current: Option<Origin>,
    /// They start when the scan reaches the first morsel that the cache lacks.
    loaders: Option<Loaders>,
}

enum Origin {
    Cache(PatchedMorsel),
    Loaders,
    /// There was no memory for loaders, so the scan reads the morsel itself.
    Store(OpenScan),
}

impl ColumnScan {
    /// A table of up to this many rows is read faster row by row.
    pub const MAX_SMALL_ROWS: u64 = 2048;

    pub fn new(read: TableRead, cache: &ColumnCache, memory: &Memory) -> Self {
        let open = || OpenScan::new(read.store.clone(), vec![keys::relation_range(read.table)]);
        let opening = (!cache.has_first_morsel(&read)).then(open);
        let (cache, memory) = (cache.clone(), memory.clone());
        Self { read, cache, memory, opening, repeated_rows: 0, morsels: None }
    }

    fn step(&mut self) -> Result<Option<BatchRows>> {
        self.opening.take_if(|_| self.repeated_rows >= OPENING_ROWS);
        if let Some(opening) = &self.opening {
            let part = read_batch(opening, &self.read, self.repeated_rows.max(1))?;
            self.repeated_rows += part.as_ref().map_or(0, |part| part.rows.len());
            return Ok(part);
        }
        let morsels = self.morsels.get_or_insert_with(|| Morsels::new(&self.read, &self.cache));
        while let Some(mut part) = morsels.next(&self.read, &self.memory)? {
            let skipped = self.repeated_rows.min(part.rows.len());
            self.repeated_rows -= skipped;
            part.rows.start += skipped;
            if !part.rows.is_empty() {
                return Ok(Some(part));
            }
        }
        Ok(None)
    }
}

impl Iterator for ColumnScan {
    type Item = Result<BatchRows>;

    fn next(&mut self) -> Option<Result<BatchRows>> {
        self.step().transpose()
    }
}

impl Morsels {
    fn new(read: &TableRead, cache: &ColumnCache) -> Self {
        let admission = cache.admit(read);
        let division = admission.as_ref().map_or(Division::of(read), |it| it.table.division);
        let rest = match &admission {
            Some(admission) => (admission.table.morsels.lock().iter_mut())
                .map(|morsel| morsel.read(read.edition.changed_at, division.rows_per_morsel))
                .collect(),
            None => vec![None; division.count].into(),
        };
        Self { division, admission, rest, current: None, loaders: None }
    }

    fn next(&mut self, read: &TableRead, memory: &Memory) -> Result<Option<BatchRows>> {
        loop {
            let part = match (&mut self.current, &mut self.loaders) {
                (Some(Origin::Cache(morsel)), _) => morsel.next(read)?,
                (Some(Origin::Loaders), Some(loaders)) => loaders.next()?.map(BatchRows::from),
                (Some(Origin::Store(scan)), _) => read_batch(scan, read, OPENING_ROWS)?,
                _ => None,
            };
            if part.is_some() {
                return Ok(part);
            }
            if self.loaders.is_none() && matches!(self.rest.front(), Some(None)) {
                let numbered = (self.division.count - self.rest.len()..).zip(&self.rest);
                let missing: Vec<_> =
                    numbered.filter_map(|(number, it)| it.is_none().then_some(number)).collect();
                let table = (read, self.division);
                self.loaders = Loaders::start(table, self.admission.as_ref(), &missing, memory)?;
            }
            let number = self.division.count - self.rest.len();
            self.current = self.rest.pop_front().map(|cached| match cached {
                Some((contents, journal)) => Origin::Cache(PatchedMorsel::new(contents, &journal)),
                None if self.loaders.is_some() => Origin::Loaders,
                None => {
                    let ranges = vec![self.division.range(number)];
                    Origin::Store(OpenScan::new(read.store.clone(), ranges))
                }
            });
            if self.current.is_none() {
                self.loaders = None;
                return Ok(None);
            }
        }
    }
}

fn read_batch(scan: &OpenScan, read: &TableRead, most_rows: usize) -> Result<Option<BatchRows>> {
    let mut builder = BatchBuilder::new(&read.columns, most_rows);
    while !builder.is_full() && scan.next(|key, value| builder.push(key, value))? {}
    Ok(builder.finish().map(BatchRows::from))
}
