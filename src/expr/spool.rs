//! A list of rows that may be larger than memory.
//!
//! Rows are appended, and then read by number. The first stay in memory for as long as the [`Disk`]
//! allows, and the rest go there in pages, of which the few last read are kept:
//!
//! ```text
//! | head, in memory | page | page | page | tail, not yet a page |
//! ```

use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::rc::Rc;

use crate::error::{Error, Result};
use crate::types::{Datum, row, size};

/// As its values take in memory.
const PAGE_BYTES: usize = if cfg!(test) { 200 } else { 64 << 10 };
/// Enough for the edges of a frame, its hole and the current row to be on different pages.
const LOADED_PAGES: usize = 8;

/// Where spools put what they may not hold.
pub trait Disk {
    /// Counts the bytes if they may stay in memory.
    fn may_hold(&self, bytes: usize) -> bool;
    /// Gives the offset.
    fn append(&self, bytes: &[u8]) -> Result<u64>;
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;
}

/// All its rows have one width. Without a disk it is all head, and never fails.
pub struct Spool<'a> {
    disk: Option<&'a dyn Disk>,
    width: usize,
    len: usize,
    head: Vec<Datum>,
    head_rows: usize,
    pages: Vec<Page>,
    tail: Vec<Datum>,
    tail_bytes: usize,
    /// By page number, the last read first.
    loaded: RefCell<Vec<(usize, Rc<Vec<Datum>>)>>,
}

struct Page {
    rows: Range<usize>,
    /// The rows beyond these repeat the last of them.
    written_rows: usize,
    offset: u64,
    bytes: usize,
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

    /// An empty one on the same disk.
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

    /// For a row that equals the last. On the disk, a run of them takes the room of one.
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

    /// For a spool of places or counts, one to a row.
    pub fn push_number(&mut self, number: usize) -> Result<()> {
        self.push([Datum::Int8(number as i64)])
    }

    #[inline]
    pub fn number(&self, at: usize) -> Result<usize> {
        Ok(self.get(at)?[0].as_i64().unwrap_or(0) as usize)
    }

    /// The values of a spool without a disk, row after row.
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
        let (written_rows, offset) = (rows.len(), disk.append(&encoded)?);
        self.pages.push(Page { rows, written_rows, offset, bytes: encoded.len() });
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
                // A page is as large as its largest row, so those are not kept side by side.
                loaded.retain(|(number, _)| self.pages[*number].bytes <= 2 * PAGE_BYTES);
                loaded.truncate(LOADED_PAGES - 1);
                let mut encoded = vec![0; self.pages[page].bytes];
                disk.read_at(self.pages[page].offset, &mut encoded)?;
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

        fn append(&self, bytes: &[u8]) -> Result<u64> {
            let mut file = self.file.borrow_mut();
            file.extend_from_slice(bytes);
            Ok((file.len() - bytes.len()) as u64)
        }

        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
            buffer.copy_from_slice(&self.file.borrow()[offset as usize..][..buffer.len()]);
            Ok(())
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
