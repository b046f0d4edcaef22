//! A list of rows that may be larger than memory.
//!
//! Rows are appended, and then read by number. The first rows stay in memory for as long as the
//! [`Disk`] allows. The rest are written in pages, and the few pages read most recently are cached:
//!
//! ```text
//! | head, in memory | page | page | page | tail, not yet a page |
//! ```

use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::rc::Rc;

use crate::error::{Error, Result};
use crate::types::{Datum, row, size};

/// A page is written once its values take this much memory.
const PAGE_BYTES: usize = if cfg!(test) { 200 } else { 64 << 10 };
/// A window may read at once from both edges of its frame, the rows it excludes and the current row.
const LOADED_PAGES: usize = 8;

/// The memory account and the run file of some spools. Both are defined in layers above `expr`.
pub trait Disk {
    /// Tells whether this many more bytes may stay in memory, and counts them if so.
    fn may_hold(&self, bytes: usize) -> bool;
    /// Returns the offsets at which the block can be read.
    fn append(&self, block: &[u8]) -> Result<Range<u64>>;
    fn read(&self, extent: &Range<u64>) -> Result<Vec<u8>>;
}

/// All the rows of a spool have one width. A spool without a disk stays in memory, and never fails.
pub struct Spool<'a> {
    disk: Option<&'a dyn Disk>,
    width: usize,
    len: usize,
    head: Vec<Datum>,
    head_rows: usize,
    pages: Vec<Page>,
    tail: Vec<Datum>,
    tail_bytes: usize,
    /// The cached pages with their numbers. The one read most recently comes first.
    loaded: RefCell<Vec<(usize, Rc<Vec<Datum>>)>>,
}

struct Page {
    rows: Range<usize>,
    /// Only this many rows are stored. The remaining `rows` repeat the last stored row.
    written_rows: usize,
    extent: Range<u64>,
}

/// One row of a spool.
pub enum Spooled<'s> {
    Held(&'s [Datum]),
    Loaded(Rc<Vec<Datum>>, Range<usize>),
}

impl<'a> Spool<'a> {
    pub fn new(disk: Option<&'a dyn Disk>) -> Self {
        let (width, len, head, head_rows, pages, tail, tail_bytes, loaded) = Default::default();
        Self { disk, width, len, head, head_rows, pages, tail, tail_bytes, loaded }
    }

    /// Returns an empty spool on the same disk.
    pub fn sibling(&self) -> Self {
        Self::new(self.disk)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn push(&mut self, row: impl IntoIterator<Item = Datum>) -> Result<()> {
        let is_in_head = self.head_rows == self.len;
        let values = if is_in_head { &mut self.head } else { &mut self.tail };
        let start = values.len();
        values.extend(row);
        (self.width, self.len) = (values.len() - start, self.len + 1);
        let Some(disk) = self.disk else {
            self.head_rows += 1;
            return Ok(());
        };
        let bytes = size::row_bytes(&values[start..]);
        if is_in_head {
            if disk.may_hold(bytes) {
                self.head_rows += 1;
                return Ok(());
            }
            self.tail = self.head.split_off(start);
        }
        self.tail_bytes += bytes;
        if self.tail_bytes >= PAGE_BYTES { self.write_tail(disk) } else { Ok(()) }
    }

    /// Appends a row that equals the previous one. On disk, such repeats take no space.
    pub fn push_again(&mut self, row: impl IntoIterator<Item = Datum>) -> Result<()> {
        if let Some(disk) = self.disk.filter(|_| self.tail_bytes >= PAGE_BYTES / 16) {
            self.write_tail(disk)?;
        }
        match self.pages.last_mut().filter(|page| page.rows.end == self.len) {
            Some(page) => (page.rows.end, self.len) = (self.len + 1, self.len + 1),
            None => self.push(row)?,
        }
        Ok(())
    }

    #[inline]
    pub fn get(&self, at: usize) -> Result<Spooled<'_>> {
        if at < self.head_rows {
            return Ok(Spooled::Held(&self.head[self.values_of(at)]));
        }
        if let Some(at) = at.checked_sub(self.tail_start()) {
            return Ok(Spooled::Held(&self.tail[self.values_of(at)]));
        }
        let page = self.pages.partition_point(|page| page.rows.end <= at);
        let Page { rows, written_rows, .. } = &self.pages[page];
        let row = (at - rows.start).min(written_rows - 1);
        Ok(Spooled::Loaded(self.load(page)?, self.values_of(row)))
    }

    /// Appends the values of row `at` to `out`. They may be moved, so the row must not be read again.
    #[inline]
    pub fn move_into(&mut self, at: usize, out: &mut Vec<Datum>) -> Result<()> {
        if at < self.head_rows {
            let values = self.values_of(at);
            out.extend(self.head[values].iter_mut().map(std::mem::take));
        } else {
            out.extend_from_slice(&self.get(at)?);
        }
        Ok(())
    }

    /// Appends a row that holds only a position or a count, for [`Self::number`] to read.
    pub fn push_number(&mut self, number: usize) -> Result<()> {
        self.push([Datum::Int8(number as i64)])
    }

    #[inline]
    pub fn number(&self, at: usize) -> Result<usize> {
        Ok(self.get(at)?[0].as_i64().unwrap_or(0) as usize)
    }

    /// Returns the values of a spool without a disk, row after row.
    pub fn into_values(self) -> Vec<Datum> {
        self.head
    }

    fn values_of(&self, row: usize) -> Range<usize> {
        row * self.width..(row + 1) * self.width
    }

    fn tail_start(&self) -> usize {
        self.pages.last().map_or(self.head_rows, |page| page.rows.end)
    }

    fn write_tail(&mut self, disk: &dyn Disk) -> Result<()> {
        let mut encoded = Vec::new();
        row::encode(&self.tail, &mut encoded);
        let rows = self.tail_start()..self.len;
        let (written_rows, extent) = (rows.len(), disk.append(&encoded)?);
        self.pages.push(Page { rows, written_rows, extent });
        self.tail.clear();
        self.tail_bytes = 0;
        Ok(())
    }

    fn load(&self, page: usize) -> Result<Rc<Vec<Datum>>> {
        let mut loaded = self.loaded.borrow_mut();
        match loaded.iter().position(|(number, _)| *number == page) {
            Some(at) => loaded[..=at].rotate_right(1),
            None => {
                let disk = self.disk.ok_or_else(|| Error::internal("a page has no disk"))?;
                // One huge row makes a huge page, so at most one such page is cached.
                loaded.retain(|(number, _)| {
                    let Range { start, end } = self.pages[*number].extent;
                    end - start <= 2 * PAGE_BYTES as u64
                });
                loaded.truncate(LOADED_PAGES - 1);
                let encoded = disk.read(&self.pages[page].extent)?;
                loaded.insert(0, (page, Rc::new(row::decode(&mut &encoded[..])?)));
            }
        }
        Ok(loaded[0].1.clone())
    }
}

impl Deref for Spooled<'_> {
    type Target = [Datum];

    #[inline]
    fn deref(&self) -> &[Datum] {
        match self {
            Self::Held(values) => values,
            Self::Loaded(page, values) => &page[values.clone()],
        }
    }
}

#[cfg(test)]
pub mod tests {
    use std::cell::Cell;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::types::Row;

    #[derive(Default)]
    pub struct FakeDisk {
        free_bytes: Cell<usize>,
        file: RefCell<Vec<u8>>,
    }

    impl Disk for FakeDisk {
        fn may_hold(&self, bytes: usize) -> bool {
            self.free_bytes.replace(self.free_bytes.get().saturating_sub(bytes)) >= bytes
        }

        fn append(&self, block: &[u8]) -> Result<Range<u64>> {
            let mut file = self.file.borrow_mut();
            file.extend_from_slice(block);
            Ok((file.len() - block.len()) as u64..file.len() as u64)
        }

        fn read(&self, extent: &Range<u64>) -> Result<Vec<u8>> {
            Ok(self.file.borrow()[extent.start as usize..extent.end as usize].to_vec())
        }
    }

    pub fn spool<'a>(rows: &[Row], disk: Option<&'a dyn Disk>) -> Spool<'a> {
        let mut spool = Spool::new(disk);
        rows.iter().for_each(|row| spool.push(row.clone()).unwrap());
        spool
    }

    #[test]
    fn a_run_of_one_row_is_written_once() {
        let (disk, values) = (FakeDisk::default(), ["a", &"b".repeat(1000), "c"].map(Datum::text));
        let mut spool = Spool::new(Some(&disk));
        for value in &values {
            spool.push([value.clone()]).unwrap();
            (1..100).for_each(|_| spool.push_again([value.clone()]).unwrap());
        }
        assert!(disk.file.borrow().len() < 1100);
        (0..300).for_each(|at| assert_eq!(spool.get(at).unwrap()[0], values[at / 100]));
    }

    proptest! {
        #[test]
        fn rows_come_back_in_any_order_from_wherever_they_lie(
            rows in vec((any::<i64>(), ".{0,60}"), 1..200),
            free_bytes in 0..2000usize,
            reads in vec(any::<prop::sample::Index>(), 100),
        ) {
            let rows: Vec<Row> =
                rows.into_iter().map(|(id, text)| vec![id.into(), Datum::text(text)]).collect();
            let disk = FakeDisk { free_bytes: free_bytes.into(), ..FakeDisk::default() };
            let spool = spool(&rows, Some(&disk));
            prop_assert!(size::row_bytes(&spool.head) <= free_bytes);
            prop_assert!(size::row_bytes(&spool.tail) < PAGE_BYTES);
            for at in reads.iter().map(|read| read.index(rows.len())) {
                prop_assert_eq!(&*spool.get(at).unwrap(), &rows[at][..]);
            }
        }
    }
}
