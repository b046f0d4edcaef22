//! The errors that rows raise in a view. They are changes too: when the row is corrected, its error
//! comes again with the opposite count. There can be as many errors as rows, so they travel in
//! parcels as rows do, and may be larger than memory.
//!
//! An error is stored under its [`Cause`], not under its text. So a release that has reworded a
//! message still retracts the errors that an earlier one stored.
//!
//! ```text
//! key     SQLSTATE   fragment's number   position in the fragment   hash of the cause
//! value   count   the error as JSON
//! ```
//!
//! A reader sees the error with the least key, which does not depend on the order of the changes
//! or on the number of workers.
//!
//! Older data folders have errors whose key is the JSON, and whose value is only the count. Those
//! keys sort last. A retraction that finds nothing under its cause cancels such a key instead. If
//! that is missing too, because the message has been reworded, the job fails and is rebuilt.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::PieceOutcome;
use super::parcel::{self, Packer, Parcel};
use crate::catalog::Vnode;
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::expr::{Expr, SetCall};
use crate::format::{Bytes, keys};
use crate::plan::RelationId;
use crate::spill::Overflow;
use crate::storage::{Direction, StoreSnapshot, WriteSet, Writes};
use crate::types::{Datum, TimeZone, row};

/// Equal errors are summed before they are packed, in a table of at most this size.
const SUMMED_BYTES: usize = 256 << 10;
/// The length of an error's key, after the prefix that all of a view's errors share.
const KEY_BYTES: usize = 5 + 4 + 4 + 16;
const QUOTED_VALUE_BYTES: usize = 64;

/// What failed, within an operator or a transform. One cause has one error at a time, and a
/// retraction names the same cause as the change that it undoes.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    /// The expression with this index failed on a row. Unless the error quotes the row, rows that
    /// agree in the columns that it reads share one stored error.
    Expression(usize, &'a Expr, &'a [Datum]),
    /// One of these set-returning functions failed on a row.
    SetCalls(&'a [SetCall], &'a [Datum]),
    /// The result of the group with this encoded key could not be computed.
    Group(&'a [u8]),
    /// A window function failed for this copy of a row.
    WindowRow(usize, &'a [Datum]),
    /// Something that reads no row failed: the row of VALUES with this index, or a temporal bound.
    Constant(usize),
}

impl<'a> Cause<'a> {
    fn row(self) -> Option<&'a [Datum]> {
        match self {
            Self::Expression(_, _, row) | Self::SetCalls(_, row) | Self::WindowRow(_, row) => {
                Some(row).filter(|row| !row.is_empty())
            }
            Self::Group(_) | Self::Constant(_) => None,
        }
    }

    fn encode(self, out: &mut Vec<u8>) {
        let put_columns = |expr: &Expr, values: &[Datum], out: &mut Vec<u8>| {
            expr.columns().into_iter().for_each(|column| row::put_value(&values[column], out));
        };
        match self {
            Self::Expression(index, expr, values) => {
                row::put_varint(index as u64, out);
                put_columns(expr, values, out);
            }
            Self::SetCalls(calls, values) => {
                let args = calls.iter().flat_map(|call| &call.args);
                args.for_each(|arg| put_columns(arg, values, out));
            }
            Self::Group(key) => out.extend_from_slice(key),
            Self::WindowRow(copy, values) => {
                row::put_varint(copy as u64, out);
                row::encode(values, out);
            }
            Self::Constant(index) => row::put_varint(index as u64, out),
        }
    }
}

/// The errors of one fragment's turn. Each is a record of its key followed by its JSON.
pub(super) struct Failures<'a> {
    fragment: u32,
    /// The time zone in which an error quotes its row, or None if it does not.
    quoted_in: Option<&'a TimeZone>,
    summed: HashMap<Vec<u8>, i64>,
    summed_bytes: usize,
    packer: Packer<'a>,
}

impl<'a> Failures<'a> {
    /// `fragment` is the fragment's number in its job.
    pub fn new(fragment: u32, overflow: &'a Overflow) -> Self {
        let packer = Packer::new(overflow);
        Self { fragment, quoted_in: None, summed: HashMap::default(), summed_bytes: 0, packer }
    }

    pub fn quoting(self, quoted_in: Option<&'a TimeZone>) -> Self {
        Self { quoted_in, ..self }
    }

    /// `position` is 0 for the fragment's head, and counts its transforms from 1.
    pub fn push(
        &mut self,
        error: &Error,
        (position, cause): (usize, Cause<'_>),
        count: i64,
    ) -> Result<()> {
        let mut record = Vec::with_capacity(256);
        let quoted = self.quoted_in.zip(cause.row());
        // This message never quotes a value, so one key serves for any number of unquoted rows.
        if quoted.is_some() || error.state != SqlState::DivisionByZero {
            cause.encode(&mut record);
        }
        let with_row = quoted.map(|(zone, values)| {
            row::encode(values, &mut record);
            error.clone().with_failing_row(quote(values, zone))
        });
        let error = with_row.as_ref().unwrap_or(error);
        let hash = xxh3_128(&record);
        record.clear();
        record.extend_from_slice(error.state.code().as_bytes());
        record.extend_from_slice(&self.fragment.to_be_bytes());
        record.extend_from_slice(&(position as u32).to_be_bytes());
        record.extend_from_slice(&hash.to_be_bytes());
        serde_json::to_writer(&mut record, error).expect("an error is plain data");

        let total = self.summed.entry(record).or_insert_with_key(|record| {
            self.summed_bytes += record.capacity();
            0
        });
        *total = total.wrapping_add(count);
        if self.summed_bytes > SUMMED_BYTES { self.pack() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Option<Parcel>> {
        self.pack()?;
        Ok(self.packer.take().pop())
    }

    fn pack(&mut self) -> Result<()> {
        self.summed_bytes = 0;
        let mut summed = self.summed.drain();
        summed.try_for_each(|(record, count)| self.packer.push(Vnode::FIRST, (&record, count)))
    }
}

/// Lists a row's values as PostgreSQL does in the detail of a violated constraint.
fn quote(values: &[Datum], zone: &TimeZone) -> String {
    let quote = |value: &Datum| {
        let text = if value.is_null() { "null".to_owned() } else { value.to_text(zone) };
        let kept = &text[..text.floor_char_boundary(QUOTED_VALUE_BYTES)];
        if kept.len() < text.len() { format!("{kept}...") } else { text }
    };
    values.iter().map(quote).collect::<Vec<_>>().join(", ")
}

impl PieceOutcome {
    /// Applies the piece's errors to those that `state` holds, and returns the change in their
    /// number. `write` takes the writes of each slice, and returns the state that includes them.
    pub fn store_errors(
        &mut self,
        (view, mut state): (RelationId, StoreSnapshot),
        overflow: &Overflow,
        mut write: impl FnMut(Writes) -> Result<StoreSnapshot>,
    ) -> Result<i64> {
        let (parcels, mut net) = (std::mem::take(&mut self.errors), 0);
        if parcels.is_empty() {
            return Ok(0);
        }
        let most = overflow.memory().slice_weight();
        parcel::for_each_slice(&parcels, most, overflow, |mut records| {
            overflow.control.check()?;
            parcel::consolidate(&mut records);
            // When a cause changes its error, the old one must go before the new one is stored.
            records.sort_by_key(|(_, count)| *count > 0);
            let mut errors = StoredErrors::new(view, &state);
            for (record, count) in records {
                errors.apply(record, count)?;
                net += count;
            }
            let mut writes = Writes::default();
            writes.extend(errors.writes.into_writes());
            state = write(writes)?;
            Ok(())
        })?;
        Ok(net)
    }
}

/// A view's stored errors, with the changes made to them so far.
struct StoredErrors<'a> {
    prefix: Bytes,
    state: &'a StoreSnapshot,
    writes: WriteSet,
}

impl<'a> StoredErrors<'a> {
    fn new(view: RelationId, state: &'a StoreSnapshot) -> Self {
        Self { prefix: keys::errors(view).start, state, writes: WriteSet::default() }
    }

    fn apply(&mut self, record: &[u8], count: i64) -> Result<()> {
        let (key, json) = record.split_at(KEY_BYTES);
        if count > 0 {
            let (held, _) = self.read(key)?;
            self.write(key, held.saturating_add(count), json);
            return Ok(());
        }
        let mut owed = count.saturating_neg();
        for key in [key, json] {
            let (held, stored_json) = self.read(key)?;
            if held > 0 {
                self.write(key, held - owed.min(held), &stored_json);
            }
            if owed <= held {
                return Ok(());
            }
            owed -= held;
        }
        bail!(DataCorrupted, "an error was retracted from a view that does not hold it")
    }

    /// Returns the count under a key, which is 0 if the key is absent, and the JSON.
    fn read(&self, key: &[u8]) -> Result<(i64, Vec<u8>)> {
        let decode = |value: &[u8]| split_value(value).map(|(count, json)| (count, json.to_vec()));
        Ok(self.writes.read(self.state, &self.stored_key(key), decode)?.unwrap_or_default())
    }

    fn write(&mut self, key: &[u8], count: i64, json: &[u8]) {
        let value = (count > 0).then(|| [&count.to_be_bytes()[..], json].concat().into());
        self.writes.write(self.stored_key(key), value);
    }

    fn stored_key(&self, key: &[u8]) -> Bytes {
        [&self.prefix[..], key].concat().into()
    }
}

/// Returns the error that a reader of the view gets, if the view holds any.
pub fn first_error(view: RelationId, state: &StoreSnapshot) -> Result<Option<Error>> {
    let range = keys::errors(view);
    let mut cursor = state.cursor(&range, Direction::Forward);
    let Some((key, value)) = cursor.next()? else { return Ok(None) };
    let json = match split_value(value)? {
        (_, []) => &key[range.start.len()..],
        (_, json) => json,
    };
    serde_json::from_slice(json).map(Some).map_err(|_| damaged_error())
}

fn split_value(value: &[u8]) -> Result<(i64, &[u8])> {
    let split = value.split_first_chunk().map(|(count, json)| (i64::from_be_bytes(*count), json));
    split.filter(|(count, _)| *count > 0).ok_or_else(damaged_error)
}

fn damaged_error() -> Error {
    sql_error!(DataCorrupted, "the store holds a damaged error")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{Batch, Store};

    const VIEW: RelationId = RelationId(9);

    struct Fixture {
        store: Store,
        _folder: tempfile::TempDir,
    }

    fn error(message: &str) -> Error {
        Error::new(SqlState::InvalidTextRepresentation, message)
    }

    impl Fixture {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            Self { store: Store::open(folder.path(), 64 << 20).unwrap(), _folder: folder }
        }

        /// Stores one piece's errors, each of which is a group's key, a message and a count.
        fn apply(&self, errors: &[(u8, &str, i64)]) -> Result<i64> {
            let overflow = Overflow::small(self.store.scratch().clone());
            let (mut failures, mut outcome) =
                (Failures::new(0, &overflow), PieceOutcome::default());
            for (group, message, count) in errors {
                failures.push(&error(message), (0, Cause::Group(&[*group])), *count)?;
            }
            outcome.errors.extend(failures.finish()?);
            outcome.store_errors((VIEW, self.store.snapshot()), &overflow, |writes| {
                self.store.write(Batch::from(&writes)).map(|()| self.store.snapshot())
            })
        }

        fn put_under_json(&self, message: &str, value: &[u8]) {
            let mut key = keys::errors(VIEW).start;
            key.extend(serde_json::to_vec(&error(message)).unwrap());
            self.store.write(Batch::of(&[(key, Some(Bytes::from_slice(value)))])).unwrap();
        }

        fn shown(&self) -> Option<String> {
            first_error(VIEW, &self.store.snapshot()).unwrap().map(|error| error.message.clone())
        }
    }

    #[test]
    fn a_retraction_cancels_an_error_whose_message_has_been_reworded() {
        let it = Fixture::new();
        assert_eq!(it.apply(&[(1, "old wording", 2)]), Ok(2));
        assert_eq!(it.apply(&[(1, "new wording", -1)]), Ok(-1));
        assert_eq!(it.shown().unwrap(), "old wording");
        assert_eq!(it.apply(&[(1, "new wording", -1)]), Ok(-1));
        assert_eq!(it.shown(), None);
    }

    #[test]
    fn a_cause_shows_its_latest_error() {
        let it = Fixture::new();
        it.apply(&[(1, "b", 1)]).unwrap();
        for (old, new) in [("b", "a"), ("a", "c")] {
            assert_eq!(it.apply(&[(1, new, 1), (1, old, -1)]), Ok(0));
            assert_eq!(it.shown().unwrap(), new);
        }
    }

    #[test]
    fn the_error_shown_does_not_depend_on_the_order_of_the_changes() {
        let shown = [[1, 2, 3], [3, 1, 2], [2, 3, 1]].map(|groups| {
            let it = Fixture::new();
            for group in groups {
                it.apply(&[(group, &group.to_string(), 1)]).unwrap();
            }
            it.shown().unwrap()
        });
        assert!(shown.iter().all(|message| *message == shown[0]), "{shown:?}");
    }

    #[test]
    fn an_error_that_is_keyed_by_its_json_is_read_and_retracted() {
        let it = Fixture::new();
        it.put_under_json("bad", &3i64.to_be_bytes());
        assert_eq!(it.shown().unwrap(), "bad");
        it.apply(&[(1, "bad", 1)]).unwrap();
        it.apply(&[(1, "bad", -2), (2, "bad", -1)]).unwrap();
        assert_eq!(it.shown().unwrap(), "bad");
        it.apply(&[(3, "worse", 1), (3, "bad", -1)]).unwrap();
        assert_eq!(it.shown().unwrap(), "worse");
        it.apply(&[(3, "worse", -1)]).unwrap();
        assert_eq!(it.shown(), None);
    }

    #[test]
    fn an_unmatched_retraction_and_a_damaged_count_are_errors() {
        let it = Fixture::new();
        it.put_under_json("old wording", &1i64.to_be_bytes());
        assert_eq!(it.apply(&[(1, "new wording", -1)]).unwrap_err().state, SqlState::DataCorrupted);
        it.put_under_json("old wording", &[1]);
        assert_eq!(first_error(VIEW, &it.store.snapshot()), Err(damaged_error()));
    }
}
