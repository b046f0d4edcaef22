//! What an incremental operator is, and how it is fed.

use std::cmp::Reverse;

use super::Context;
use super::parcel::{self, Parcel};
use crate::catalog::Vnode;
use crate::error::Result;
use crate::format::changes::CountedRecord;
use crate::types::{Row, row};

/// Light vnodes go to an operator together, up to this weight.
const GATHERED_WEIGHT: usize = 64 << 10;

/// `count` more copies of `row`, or fewer if it is negative.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub vnode: Vnode,
    pub row: Row,
    pub count: i64,
}

/// Keeps nothing in memory between calls and knows nothing of threads: its state is its tables.
///
/// An `Err` means that the store or an invariant failed. An expression that fails on a row is
/// ordinary, and goes to [`Context::fail`].
pub trait Operator: Send + Sync {
    /// Called on a singleton in its job's first step, for rows that no input causes.
    fn start(&self, _context: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Takes the changes of some vnodes, by port. They are in no order and not consolidated, but
    /// could be a commit by themselves. An operator that reads the clock may get none.
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut Context<'_>) -> Result<()>;

    /// Takes all of one vnode's changes, when they are too many to decode at once.
    fn apply_slices(&self, slices: Slices<'_>, context: &mut Context<'_>) -> Result<()> {
        slices.for_each(context, |inputs, context| self.apply(inputs, context))
    }

    /// Whether a call costs as much as all that a key holds. Its slices and chunks are then larger.
    fn rereads_state(&self) -> bool {
        false
    }
}

pub struct Slices<'a> {
    pub vnode: Vnode,
    parcels: &'a [Parcel],
    /// That of each parcel.
    ports: &'a [usize],
    port_count: usize,
    most_weight: usize,
}

impl Slices<'_> {
    pub fn for_each(
        &self,
        context: &mut Context<'_>,
        mut take: impl FnMut(Vec<Vec<Change>>, &mut Context<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut rest = self.parcels;
        for port in self.ports.chunk_by(|a, b| a == b) {
            let parcels = rest.split_off(..port.len()).unwrap_or_default();
            parcel::for_each_slice(parcels, self.most_weight, context.overflow, |slice| {
                let mut inputs = vec![Vec::new(); self.port_count];
                let changes = slice.into_iter().map(|record| decode(self.vnode, record));
                inputs[port[0]] = changes.collect::<Result<_>>()?;
                take(inputs, context)?;
                context.relieve()
            })?;
        }
        Ok(())
    }
}

/// Gives an operator a piece's parcels, each with its port, one vnode after another.
pub(super) fn feed(
    operator: &dyn Operator,
    ports: usize,
    mut parcels: Vec<(usize, Parcel)>,
    context: &mut Context<'_>,
) -> Result<()> {
    let overflow = context.overflow;
    let most = match operator.rereads_state() {
        true => overflow.memory().rereading_slice_weight(),
        false => overflow.memory().slice_weight(),
    };
    let empty = || vec![Vec::new(); ports];
    if parcels.is_empty() {
        return operator.apply(empty(), context);
    }
    // An aggregate's partials, which are on its last port, must come before any retraction.
    parcels.sort_by_key(|(port, parcel)| (parcel.vnode, Reverse(*port)));
    let (of_port, parcels): (Vec<_>, Vec<_>) = parcels.into_iter().unzip();
    let (mut of_port, mut parcels) = (&of_port[..], parcels.into_iter());
    while !of_port.is_empty() {
        let share: Vec<_> = {
            let length = next_share(parcels.as_slice());
            parcels.by_ref().take(length).collect()
        };
        let its_ports = of_port.split_off(..share.len()).unwrap_or_default();
        if parcel::weight(&share) <= most.max(GATHERED_WEIGHT) {
            let mut inputs = empty();
            for (parcel, port) in share.iter().zip(its_ports) {
                parcel.for_each(overflow, |record| {
                    decode(parcel.vnode, record).map(|change| inputs[*port].push(change))
                })?;
            }
            operator.apply(inputs, context)?;
        } else {
            let slices = Slices {
                vnode: share[0].vnode,
                parcels: &share,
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

/// How many of the parcels go together: those of one vnode, or of several that are light.
fn next_share(parcels: &[Parcel]) -> usize {
    let (mut length, mut weight) = (0, 0);
    for of_vnode in parcels.chunk_by(|a, b| a.vnode == b.vnode) {
        weight += parcel::weight(of_vnode);
        if length > 0 && weight > GATHERED_WEIGHT {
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
