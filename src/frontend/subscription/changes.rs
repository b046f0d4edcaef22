//! Turning stored rows and logged changes into the rows that a subscriber is sent.
//!
//! Logged changes are net for each key at best, which is not enough: a row can leave under one
//! hidden key and come back under another. So they are summed again, by the values that the client
//! sees. Rows are compared in their encoding, so values that print differently (1.0, 1.00) do not
//! cancel.

use std::iter;

use crate::batch::Rows;
use crate::catalog::Relation;
use crate::error::{Error, Result, bail};
use crate::format::{Epoch, Layout, Projection, keys};
use crate::maintain::Feed;
use crate::plan::RelationId;
use crate::storage::{OpenScan, Scratch, StoreSnapshot};
use crate::stream::Net;
use crate::types::{Datum, Row, row};

/// Takes an encoded row and its signed count.
type AddCopies<'a> = dyn FnMut((&[u8], i64)) -> Result<()> + 'a;

/// Decodes one relation. Both methods give rows of `epoch, diff, columns…`.
pub struct Decoder {
    relation: RelationId,
    projection: Projection,
}

impl Decoder {
    pub fn new(relation: &Relation) -> Self {
        let columns: Vec<_> =
            relation.live_columns().map(|(id, column)| (id, column.missing.clone())).collect();
        Self { relation: relation.id, projection: Projection::new(Layout::of(relation), &columns) }
    }

    /// All the rows of the relation, which are never in memory together.
    pub fn all_rows(&self, epoch: Epoch, stored: StoreSnapshot) -> Rows<'static> {
        let scan = OpenScan::new(stored, vec![keys::relation_range(self.relation)]);
        let (projection, mut ready) = (self.projection.clone(), Vec::new());
        let mut next = move || {
            while ready.is_empty()
                && scan.next(|key, value| {
                    projection.decode(key, value, |row, n| ready.push((row, n)))
                })?
            {}
            Ok(ready.pop().map(|(row, count)| shown(epoch, count, row)))
        };
        Box::new(iter::from_fn(move || next().transpose()))
    }

    /// The net changes of the feed's next epoch. Retractions come before insertions.
    /// `check` is given the number of changes handled so far, and may end the work.
    pub fn changes(
        &self,
        (feed, epoch): (&mut Feed, Epoch),
        scratch: Scratch,
        check: impl Fn(u64) -> Result<()>,
    ) -> Result<Rows<'static>> {
        let (mut read, mut encoded) = (0, Vec::new());
        let fill = |add: &mut AddCopies<'_>| {
            while let Some(block) = feed.next_block(epoch)? {
                for change in block.stored() {
                    let (change, mut rows) = (change?, Vec::new());
                    self.projection
                        .decode(change.key, change.value, |row, n| rows.push((row, n)))?;
                    for (row, count) in rows {
                        encoded.clear();
                        row::encode(&row, &mut encoded);
                        add((&encoded, count.wrapping_mul(change.count)))?;
                    }
                    read += 1;
                    check(read)?;
                }
            }
            Ok(())
        };
        summed(epoch, scratch, fill, &check)
    }
}

/// Does what [`Decoder::all_rows`] does for a partitioned table, by the leaves that it has in `stored`.
pub fn rows_of_leaves(
    table: &Relation,
    epoch: Epoch,
    stored: StoreSnapshot,
) -> Result<Rows<'static>> {
    let catalog = stored.catalog()?;
    let mut decoders = Vec::new();
    for leaf in catalog.leaves(table.id) {
        let own = |(id, _)| {
            let own = catalog.relation(table.id)?.column_in(leaf, id)?;
            Some((own, leaf.column(own)?.missing.clone()))
        };
        let Some(columns) = table.live_columns().map(own).collect::<Option<Vec<_>>>() else {
            bail!(ObjectNotInPrerequisiteState, "table \"{}\" has been altered", table.name);
        };
        decoders.push(Decoder {
            relation: leaf.id,
            projection: Projection::new(Layout::Row, &columns),
        });
    }
    Ok(Box::new(decoders.into_iter().flat_map(move |leaf| leaf.all_rows(epoch, stored.clone()))))
}

/// The net changes that turn the rows `old` into the rows `new`. Both come from
/// [`Decoder::all_rows`].
pub fn difference(
    epoch: Epoch,
    [old, new]: [Rows<'static>; 2],
    scratch: Scratch,
    check: impl Fn(u64) -> Result<()>,
) -> Result<Rows<'static>> {
    let fill = |add: &mut AddCopies<'_>| {
        let mut encoded = Vec::new();
        let signed = old.zip(iter::repeat(-1)).chain(new.zip(iter::repeat(1)));
        for ((row, sign), read) in signed.zip(1..) {
            let row = row?;
            let [_, Datum::Int8(count), values @ ..] = &row[..] else {
                return Err(Error::internal("a subscriber's row has no count"));
            };
            encoded.clear();
            row::encode(values, &mut encoded);
            add((&encoded, count * sign))?;
            check(read)?;
        }
        Ok(())
    };
    summed(epoch, scratch, fill, &check)
}

fn summed(
    epoch: Epoch,
    scratch: Scratch,
    fill: impl FnOnce(&mut AddCopies<'_>) -> Result<()>,
    check: &impl Fn(u64) -> Result<()>,
) -> Result<Rows<'static>> {
    let mut done = 0;
    let mut net = Net::of(scratch, fill, || {
        done += 1;
        check(done)
    })?;
    let mut next = move || {
        let Some((encoded, diff)) = net.next()? else { return Ok(None) };
        row::decode(&mut encoded.as_slice()).map(|row| Some(shown(epoch, diff, row)))
    };
    Ok(Box::new(iter::from_fn(move || next().transpose())))
}

fn shown(epoch: Epoch, diff: i64, row: Row) -> Row {
    [Datum::Int8(epoch.0 as i64), Datum::Int8(diff)].into_iter().chain(row).collect()
}
