//! A position in a lazy result.

use std::cell::RefCell;
use std::iter;
use std::rc::Rc;

use crate::batch::{Reservation, Rows};
use crate::error::{Error, Result, sql_error};
use crate::frontend::subscription::Subscription;
use crate::memory::Pool;
use crate::parser::FetchDirection;
use crate::types::Row;

/// A cursor stands on a row, counted from 1, or before the first row, at 0, or just after the last.
pub struct Cursor {
    /// The rows not drawn yet, or `None` once they have ended.
    rest: Option<Rows<'static>>,
    drawn: u64,
    position: u64,
    /// The rows drawn so far: all of them if the cursor scrolls, else only the latest.
    kept: Vec<Row>,
    pub scrolls: bool,
    /// The memory that `kept` takes, if the cursor scrolls.
    memory: Option<Reservation>,
    pub has_failed: bool,
    /// The subscription that `rest` draws from, if this is a cursor for SUBSCRIBE.
    subscription: Option<Rc<RefCell<Subscription>>>,
}

impl Cursor {
    pub fn forward(rows: Rows<'static>) -> Rc<RefCell<Self>> {
        Self::shared(rows, None)
    }

    /// The cursor scrolls if it is given memory to keep its rows in.
    pub fn shared(rows: Rows<'static>, memory: Option<&Pool>) -> Rc<RefCell<Self>> {
        let cursor = Self {
            rest: Some(rows),
            drawn: 0,
            position: 0,
            kept: Vec::new(),
            scrolls: memory.is_some(),
            memory: memory.map(Reservation::new),
            has_failed: false,
            subscription: None,
        };
        Rc::new(RefCell::new(cursor))
    }

    pub fn following(subscription: Subscription) -> Rc<RefCell<Self>> {
        let subscription = Rc::new(RefCell::new(subscription));
        let drawn = subscription.clone();
        let cursor = Self::forward(Box::new(iter::from_fn(move || drawn.borrow_mut().next())));
        cursor.borrow_mut().subscription = Some(subscription);
        cursor
    }

    /// The cursor moves as the rows are read.
    pub fn fetch(cursor: Rc<RefCell<Self>>, direction: FetchDirection) -> Result<Rows<'static>> {
        if let Some(subscription) = &cursor.borrow().subscription {
            return Subscription::fetch(subscription.clone(), direction);
        }
        let (is_forward, count) = match direction {
            FetchDirection::ForwardAll => (true, usize::MAX),
            FetchDirection::BackwardAll => (false, usize::MAX),
            FetchDirection::Forward(0) => return Self::fetch(cursor, FetchDirection::Relative(0)),
            FetchDirection::Forward(rows) => (rows > 0, rows.unsigned_abs() as usize),
            FetchDirection::Relative(rows) => {
                let target = cursor.borrow().position.saturating_add_signed(rows);
                return Ok(Box::new(cursor.borrow_mut().jump(target)?.map(Ok).into_iter()));
            }
            FetchDirection::Absolute(row) => {
                let mut cursor = cursor.borrow_mut();
                let origin = if row < 0 { cursor.end()? } else { 0 };
                let found = cursor.jump(origin.saturating_add_signed(row))?;
                return Ok(Box::new(found.map(Ok).into_iter()));
            }
        };
        if !is_forward && !cursor.borrow().scrolls {
            return Err(forward_only());
        }
        let step = move || {
            let mut cursor = cursor.borrow_mut();
            let target = cursor.position.saturating_add_signed(if is_forward { 1 } else { -1 });
            cursor.jump(target).transpose()
        };
        Ok(Box::new(iter::from_fn(step).take(count)))
    }

    /// Moves to a position, and returns the row that is there, if any.
    fn jump(&mut self, target: u64) -> Result<Option<Row>> {
        if target < self.position && !self.scrolls {
            return Err(forward_only());
        }
        self.draw_up_to(target)?;
        self.position = target.min(self.drawn + 1);
        let behind = self.drawn.checked_sub(self.position);
        Ok(behind.and_then(|behind| self.kept.iter().nth_back(behind as usize)).cloned())
    }

    /// The position just after the last row.
    fn end(&mut self) -> Result<u64> {
        if !self.scrolls {
            return Err(forward_only());
        }
        self.draw_up_to(u64::MAX)?;
        Ok(self.drawn + 1)
    }

    fn draw_up_to(&mut self, target: u64) -> Result<()> {
        while self.drawn < target
            && let Some(mut rest) = self.rest.take()
            && let Some(row) = rest.next()
        {
            if !self.scrolls {
                self.kept.clear();
            }
            let row = match &mut self.memory {
                Some(memory) => row.and_then(|row| memory.hold(&row).map(|()| row)),
                None => row,
            };
            let row = row.inspect_err(|_| self.has_failed = true)?;
            self.kept.push(row);
            self.drawn += 1;
            self.rest = Some(rest);
        }
        Ok(())
    }
}

impl Iterator for Cursor {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        self.jump(self.position + 1).transpose()
    }
}

fn forward_only() -> Error {
    sql_error!(ObjectNotInPrerequisiteState, "cursor can only scan forward")
        .with_hint("Declare it with SCROLL option to enable backward scan.")
}

#[cfg(test)]
mod tests {
    use super::FetchDirection::{Absolute, BackwardAll, Forward, ForwardAll, Relative};
    use super::*;
    use crate::types::Datum;

    fn fetch(cursor: &Rc<RefCell<Cursor>>, direction: FetchDirection) -> Result<Vec<i64>> {
        let rows = Cursor::fetch(cursor.clone(), direction)?;
        rows.map(|row| Ok(row?[0].as_i64().unwrap())).collect()
    }

    fn one_to_four(scrolls: bool) -> Rc<RefCell<Cursor>> {
        Cursor::shared(
            Box::new((1..=4).map(|n| Ok(vec![Datum::Int8(n)]))),
            scrolls.then(|| Pool::new(0)).as_ref(),
        )
    }

    #[test]
    fn a_scrolling_cursor_goes_anywhere() {
        let cursor = one_to_four(true);
        let steps: [(_, &[i64]); 10] = [
            (Forward(0), &[]),
            (Forward(2), &[1, 2]),
            (Forward(0), &[2]),
            (Absolute(-1), &[4]),
            (Relative(5), &[]),
            (Forward(-2), &[4, 3]),
            (BackwardAll, &[2, 1]),
            (Absolute(-9), &[]),
            (Relative(3), &[3]),
            (ForwardAll, &[4]),
        ];
        for (direction, expected) in steps {
            assert_eq!(fetch(&cursor, direction).unwrap(), expected, "{direction:?}");
        }
    }

    #[test]
    fn any_other_only_goes_forward() {
        let cursor = one_to_four(false);
        assert_eq!(fetch(&cursor, Absolute(3)).unwrap(), [3]);
        assert_eq!(fetch(&cursor, Forward(-1)), Err(forward_only()));
        assert_eq!(cursor.borrow().kept.len(), 1);
    }
}
