//! The interface of an incremental operator, and the code that feeds it a piece's changes.

use std::cmp::Reverse;

use super::TurnContext;
use super::parcel::{self, Parcel};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::changes::{CountedRecord, RECORD_WEIGHT};
use crate::spill::Overflow;
use crate::types::{Datum, Row, row};

/// Vnodes with few changes are passed to an operator in one call, up to this total weight. A
/// change's weight estimates the memory that it takes once decoded.
const GATHERED_WEIGHT: usize = 64 << 10;

/// A change adds `count` copies of `row`, or retracts copies if `count` is negative.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub vnode: Vnode,
    pub row: Row,
    pub count: i64,
}

/// A change that borrows its row, with the input port at which it has arrived.
pub struct ChangeRef<'a> {
    pub port: usize,
    pub vnode: Vnode,
    pub row: &'a [Datum],
    pub count: i64,
}

impl<'a> ChangeRef<'a> {
    pub fn all_of(inputs: &'a [Vec<Change>]) -> Vec<Self> {
        let ports = inputs.iter().enumerate().flat_map(|(port, changes)| {
            changes.iter().map(move |it| Self {
                port,
                vnode: it.vnode,
                row: &it.row,
                count: it.count,
            })
        });
        ports.collect()
    }
}

/// An operator keeps nothing in memory between calls and knows nothing of threads. All of its state
/// is in its internal tables.
///
/// An `Err` means that the store or an invariant failed. An expression that fails on a row is
/// ordinary, and goes to [`TurnContext::fail`].
pub trait Operator: Send + Sync {
    /// Emits the rows that exist without any input, such as the one row of `count(*)`. It is called
    /// in the job's first step, and only if the fragment has a single vnode.
    fn start(&self, _context: &mut TurnContext<'_>) -> Result<()> {
        Ok(())
    }

    /// Applies the changes of some vnodes. `inputs` has a list for each port, such as each side of
    /// a join.
    ///
    /// The changes are unordered and unconsolidated, but their sum never retracts a row that is
    /// absent. An operator that reads the clock may be called with no changes.
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()>;

    /// Applies all the changes that some vnodes get in this piece.
    fn apply_gathered(&self, gathered: Gathered<'_>, context: &mut TurnContext<'_>) -> Result<()> {
        self.apply(gathered.decode(context.overflow)?, context)
    }

    /// Applies all the changes of one vnode, when they are too many to decode at once.
    fn apply_slices(&self, slices: Slices<'_>, context: &mut TurnContext<'_>) -> Result<()> {
        slices.for_each(context, |inputs, context| self.apply(inputs, context))
    }

    /// Whether it gets even a few changes as [`Slices`], which it can take without decoding them.
    fn prefers_slices(&self) -> bool {
        false
    }

    /// Whether a call rereads every stored row of each key that it touches. Such an operator gets
    /// larger slices and chunks, so that it is called less often.
    fn rereads_state(&self) -> bool {
        false
    }
}

/// The encoded changes of some vnodes, which are few enough to decode at once.
pub struct Gathered<'a> {
    parcels: &'a [Parcel],
    /// The input port of each of `parcels`.
    ports: &'a [usize],
    port_count: usize,
}

impl Gathered<'_> {
    fn decode(&self, overflow: &Overflow) -> Result<Vec<Vec<Change>>> {
        let mut inputs = vec![Vec::new(); self.port_count];
        for (parcel, port) in self.parcels.iter().zip(self.ports) {
            parcel.for_each(overflow, |record| {
                decode(parcel.vnode, record).map(|change| inputs[*port].push(change))
            })?;
        }
        Ok(inputs)
    }

    /// Decodes all rows end to end into `values`, which saves an allocation for each.
    pub fn decode_into<'v>(
        &self,
        values: &'v mut Vec<Datum>,
        overflow: &Overflow,
    ) -> Result<Vec<ChangeRef<'v>>> {
        let most_changes = parcel::weight(self.parcels) / RECORD_WEIGHT;
        let (mut changes, mut ends) =
            (Vec::with_capacity(most_changes), Vec::with_capacity(most_changes));
        for (parcel, &port) in self.parcels.iter().zip(self.ports) {
            parcel.for_each(overflow, |(mut bytes, count)| {
                let width = row::take_varint(&mut bytes)? as usize;
                row::take_values(&mut bytes, width, values)?;
                changes.push(ChangeRef { port, vnode: parcel.vnode, row: &[], count });
                ends.push(values.len());
                Ok(())
            })?;
        }
        let mut start = 0;
        for (change, end) in changes.iter_mut().zip(ends) {
            change.row = &values[std::mem::replace(&mut start, end)..end];
        }
        Ok(changes)
    }
}

/// The changes of one vnode, which are decoded one slice at a time.
pub struct Slices<'a> {
    pub vnode: Vnode,
    parcels: &'a [Parcel],
    /// The input port of each of `parcels`.
    ports: &'a [usize],
    port_count: usize,
    most_weight: usize,
}

impl Slices<'_> {
    pub fn for_each(
        &self,
        context: &mut TurnContext<'_>,
        mut take: impl FnMut(Vec<Vec<Change>>, &mut TurnContext<'_>) -> Result<()>,
    ) -> Result<()> {
        self.for_each_encoded(context, |port, slice, context| {
            let mut inputs = vec![Vec::new(); self.port_count];
            let changes = slice.into_iter().map(|record| decode(self.vnode, record));
            inputs[port] = changes.collect::<Result<_>>()?;
            take(inputs, context)
        })
    }

    /// Whether this port's changes are the vnode's last, and come as one slice.
    pub fn ends_with_all_of(&self, port: usize) -> bool {
        let first = self.ports.partition_point(|other| *other > port);
        self.ports.last() == Some(&port)
            && parcel::weight(&self.parcels[first..]) <= self.most_weight
    }

    /// Gives each slice with its port. Higher ports come first.
    pub fn for_each_encoded(
        &self,
        context: &mut TurnContext<'_>,
        mut take: impl FnMut(usize, Vec<CountedRecord<'_>>, &mut TurnContext<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut rest = self.parcels;
        for port in self.ports.chunk_by(|a, b| a == b) {
            let parcels = rest.split_off(..port.len()).expect("each parcel has a port");
            parcel::for_each_slice(parcels, self.most_weight, context.overflow, |slice| {
                take(port[0], slice, context)?;
                context.relieve()
            })?;
        }
        Ok(())
    }
}

/// Feeds a piece's parcels to an operator, one vnode after another. Each parcel comes with its
/// input port.
pub(super) fn feed(
    operator: &dyn Operator,
    ports: usize,
    mut parcels: Vec<(usize, Parcel)>,
    context: &mut TurnContext<'_>,
) -> Result<()> {
    let overflow = context.overflow;
    let most = match operator.rereads_state() {
        true => overflow.memory().rereading_slice_weight(),
        false => overflow.memory().slice_weight(),
    };
    if parcels.is_empty() {
        return operator.apply(vec![Vec::new(); ports], context);
    }
    // Higher ports go first. An aggregate's last port has the pre-aggregated insertions, which must
    // come before any retraction.
    parcels.sort_by_key(|(port, parcel)| (parcel.vnode, Reverse(*port)));
    let (of_port, parcels): (Vec<_>, Vec<_>) = parcels.into_iter().unzip();
    let (mut of_port, mut parcels) = (&of_port[..], parcels.into_iter());
    let is_sliced = operator.prefers_slices();
    while !of_port.is_empty() {
        let gathered: Vec<_> = {
            let length =
                gathered_count(parcels.as_slice(), if is_sliced { 0 } else { GATHERED_WEIGHT });
            parcels.by_ref().take(length).collect()
        };
        let its_ports = of_port.split_off(..gathered.len()).expect("each parcel has a port");
        if !is_sliced && parcel::weight(&gathered) <= most.max(GATHERED_WEIGHT) {
            let gathered = Gathered { parcels: &gathered, ports: its_ports, port_count: ports };
            operator.apply_gathered(gathered, context)?;
        } else {
            let slices = Slices {
                vnode: gathered[0].vnode,
                parcels: &gathered,
                ports: its_ports,
                port_count: ports,
                most_weight: most,
            };
            operator.apply_slices(slices, context)?;
        }
        context.settle()?;
    }
    Ok(())
}

/// Returns how many of the leading parcels go into one call: those of one vnode, or of several
/// vnodes that have few changes.
fn gathered_count(parcels: &[Parcel], most_weight: usize) -> usize {
    let (mut length, mut weight) = (0, 0);
    for of_vnode in parcels.chunk_by(|a, b| a.vnode == b.vnode) {
        weight += parcel::weight(of_vnode);
        if length > 0 && weight > most_weight {
            break;
        }
        length += of_vnode.len();
    }
    length
}

#[inline]
fn decode(vnode: Vnode, (mut bytes, count): CountedRecord<'_>) -> Result<Change> {
    Ok(Change { vnode, row: row::decode(&mut bytes)?, count })
}
