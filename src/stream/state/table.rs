//! Typed handles on a fragment's internal tables.
//!
//! An operator names each table by its *slot*, which is its position in the fragment's list of
//! tables, and by the type of its rows. That type owns the stored encoding, which must match the
//! columns that the planner declares for the table. Changing it means raising `JOB_LAYOUT`.

use crate::catalog::Fragment;
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::types::{Row, row};

/// A row of an internal table, in its operator's own type.
pub trait StateRow: Sized + 'static {
    /// What decoding needs to know from the operator's plan, such as the width of a key.
    type Shape: Copy;

    /// Fails with [`damaged_state`] unless the stored columns are those of this type.
    fn decode(stored: Row, shape: Self::Shape) -> Result<Self>;
}

/// A value that is stored as a `T`. It may borrow the columns that a decoded `T` owns.
pub trait EncodeAs<T: StateRow> {
    fn encode(&self, out: &mut Vec<u8>);
}

/// A table with one `T` under each key.
pub struct StateTable<T: StateRow> {
    pub(super) slot: usize,
    pub(super) shape: T::Shape,
}

/// A table whose rows are read and written by [`Group`](super::Group).
pub struct GroupTable<T: StateRow>(pub(super) StateTable<T>);

/// A table that is read only by key, and whose rows the operator decodes and encodes itself.
pub struct EncodedTable {
    pub(super) slot: usize,
}

impl EncodedTable {
    pub const fn new(slot: usize) -> Self {
        Self { slot }
    }
}

impl<T: StateRow> StateTable<T> {
    pub const fn new(slot: usize, shape: T::Shape) -> Self {
        Self { slot, shape }
    }

    pub fn relation_in(&self, fragment: &Fragment) -> RelationId {
        fragment.tables[self.slot]
    }
}

impl<T: StateRow> GroupTable<T> {
    pub const fn new(slot: usize, shape: T::Shape) -> Self {
        Self(StateTable::new(slot, shape))
    }
}

#[inline]
pub(super) fn decode<T: StateRow>(mut encoded: &[u8], shape: T::Shape) -> Result<T> {
    #[cfg(test)]
    ROWS_READ.set(ROWS_READ.get() + 1);
    T::decode(row::decode(&mut encoded)?, shape)
}

#[cfg(test)]
thread_local! {
    /// How many stored rows this thread has decoded, by which a test measures an operator's cost.
    pub static ROWS_READ: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

#[cold]
pub fn damaged_state() -> Error {
    Error::internal("an operator's state does not match its plan")
}
