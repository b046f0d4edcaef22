//! The scans that a session's thread has under way.
//!
//! A RocksDB iterator keeps alive the memtables and files of the moment when it was made. So a scan
//! that waits for its client gives its iterator up, and makes a new one when it goes on.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::scanner::Scanner;
use super::{KeyRange, StoreSnapshot};
use crate::error::Result;

thread_local! {
    static OPEN: RefCell<Vec<Weak<RefCell<Scanner>>>> = const { RefCell::new(Vec::new()) };
}

pub struct OpenScan(Rc<RefCell<Scanner>>);

impl OpenScan {
    /// The ranges are sorted and do not overlap.
    pub fn new(snapshot: StoreSnapshot, ranges: Vec<KeyRange>) -> Self {
        let scanner = Rc::new(RefCell::new(Scanner::new(snapshot, ranges)));
        OPEN.with_borrow_mut(|open| {
            if open.len() == open.capacity() {
                open.retain(|scan| scan.strong_count() > 0);
                open.reserve(open.len());
            }
            open.push(Rc::downgrade(&scanner));
        });
        Self(scanner)
    }

    /// Hands over one key and its value, or gives false at the end.
    #[inline]
    pub fn next(&self, take: impl FnOnce(&[u8], &[u8]) -> Result<()>) -> Result<bool> {
        let mut scanner = self.0.borrow_mut();
        scanner.next()?.map_or(Ok(false), |(key, value)| take(key, value).map(|()| true))
    }

    /// Those of this thread, none of which may be within [`Self::next`].
    pub fn pause_all() {
        let pause = |scan: Rc<RefCell<Scanner>>| scan.borrow_mut().pause();
        OPEN.with_borrow_mut(|open| open.retain(|scan| scan.upgrade().map(pause).is_some()));
    }
}
