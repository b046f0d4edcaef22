//! Tracks the scans that a session's thread has under way, so that they can be paused together.
//!
//! A RocksDB iterator keeps alive the memtables and SST files that existed when it was made. So
//! before a session waits for its client, its scans drop their iterators. Each makes a new one when
//! it goes on.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::StoreSnapshot;
use super::cursor::KeyValue;
use super::scanner::Scanner;
use crate::error::Result;
use crate::format::KeyRange;

thread_local! {
    static OPEN: RefCell<Vec<Weak<RefCell<dyn Pausable>>>> = const { RefCell::new(Vec::new()) };
}

/// A scan that can drop its iterator between two entries.
pub trait Pausable {
    fn next(&mut self) -> Result<Option<KeyValue<'_>>>;
    fn pause(&mut self);
}

pub struct OpenScan<S = Scanner>(Rc<RefCell<S>>);

impl<S: Pausable + 'static> OpenScan<S> {
    pub fn of(scanner: S) -> Self {
        let scanner = Rc::new(RefCell::new(scanner));
        OPEN.with_borrow_mut(|open| {
            if open.len() == open.capacity() {
                open.retain(|scan| scan.strong_count() > 0);
                open.reserve(open.len());
            }
            open.push(Rc::<RefCell<S>>::downgrade(&scanner));
        });
        Self(scanner)
    }

    /// Passes the next key and value to `take`. It returns false at the end.
    #[inline]
    pub fn next(&self, take: impl FnOnce(&[u8], &[u8]) -> Result<()>) -> Result<bool> {
        let mut scanner = self.0.borrow_mut();
        scanner.next()?.map_or(Ok(false), |(key, value)| take(key, value).map(|()| true))
    }
}

impl OpenScan {
    /// The ranges must be sorted, and must not overlap.
    pub fn new(snapshot: StoreSnapshot, ranges: Vec<KeyRange>) -> Self {
        Self::of(Scanner::new(snapshot, ranges))
    }

    /// Makes all scans of this thread drop their iterators. It must not be called from within
    /// [`Self::next`].
    pub fn pause_all() {
        let pause = |scan: Rc<RefCell<dyn Pausable>>| scan.borrow_mut().pause();
        OPEN.with_borrow_mut(|open| open.retain(|scan| scan.upgrade().map(pause).is_some()));
    }
}
