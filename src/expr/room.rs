//! Bounds on what evaluating an expression may take.
//!
//! Every value that a function or a cast gives is [`counted`]. That is enough where the result is
//! within a few times the size of the arguments. A function that can give far more, such as
//! `repeat`, calls [`check_size`] first, and one that can run for long keeps a [`Pace`].

use std::cell::Cell;

use super::Env;
use crate::error::Result;
use crate::types::{Datum, size};

/// Smaller values are not worth a call to the environment.
const SMALL_BYTES: usize = 4 << 10;
/// This many bytes or values take about a millisecond to compare.
const WORK_BETWEEN_INTERRUPT_CHECKS: usize = 1 << 18;

/// Fails unless a value of this size can be made.
#[inline]
pub fn check_size(bytes: usize, env: &dyn Env) -> Result<()> {
    if bytes < SMALL_BYTES {
        return Ok(());
    }
    size::check_bytes(bytes)?;
    env.make_room(bytes)
}

#[inline(always)]
pub fn counted(result: Result<Datum>, env: &dyn Env) -> Result<Datum> {
    if let Ok(value) = &result
        && let bytes @ SMALL_BYTES.. = value.heap_bytes()
    {
        size::check_bytes(bytes)?;
        env.count_value(bytes)?;
    }
    result
}

pub fn gather(items: impl Iterator<Item = Result<Datum>>, env: &dyn Env) -> Result<Vec<Datum>> {
    size::gather(items, |bytes| check_size(bytes, env))
}

/// Lets a cancel request or a timeout into a long loop.
pub struct Pace<'a> {
    env: &'a dyn Env,
    work: Cell<usize>,
}

impl<'a> Pace<'a> {
    pub fn new(env: &'a dyn Env) -> Self {
        Self { env, work: Cell::new(0) }
    }

    #[inline]
    pub fn step(&self, work: usize) -> Result<()> {
        self.work.set(self.work.get() + work);
        if self.work.get() < WORK_BETWEEN_INTERRUPT_CHECKS {
            return Ok(());
        }
        self.work.set(0);
        self.env.check_interrupt()
    }

    /// Like [`Iterator::any`], at one step for each item.
    pub fn any<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        mut test: impl FnMut(T) -> Result<bool>,
    ) -> Result<bool> {
        for item in items {
            self.step(1)?;
            if test(item)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn all<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        mut test: impl FnMut(T) -> Result<bool>,
    ) -> Result<bool> {
        self.any(items, |item| test(item).map(|holds| !holds)).map(|fails| !fails)
    }
}
