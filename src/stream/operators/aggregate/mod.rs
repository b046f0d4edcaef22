//! GROUP BY and DISTINCT.
//!
//! Each group is one stored row, read and written once however many changes it gets. What a call
//! keeps there, and what a change costs it, follows from its [`Upkeep`]:
//!
//! | upkeep      | in the group's row | in a bag of inputs  | cost of a change              |
//! |-------------|--------------------|---------------------|-------------------------------|
//! | retractable | its running state  | only under DISTINCT | nothing more, or a get        |
//! | extreme     | the extreme        | every value         | a get; a seek if it is lost   |
//! | recompute   | the result         | every row           | a scan of the group           |
//! | percentile  | the result, marks  | every value         | a get and two seeks           |
//!
//! An extreme whose values are never retracted is a running state too. If no row is ever retracted,
//! the counts do not matter, and a group is written only when a state changes.
//!
//! A group whose result cannot be computed, such as a sum that overflows, gives an error in place
//! of its row.

mod bag;
pub mod combiner;
mod extreme;
mod forms;
mod grouping;
mod percentile;
mod recompute;
mod summary;
mod updater;

use super::{ONLY_VNODE, unexpected_retraction};
use crate::error::Result;
use crate::expr::Upkeep;
use crate::plan::fragment::AggregatePlan;
use crate::stream::{Change, ChangeRef, Gathered, Operator, TurnContext};
use combiner::PARTIAL_PORT;
use grouping::{Changed, Grouping};
use updater::Updater;

pub struct AggregateOperator(pub AggregatePlan);

impl Operator for AggregateOperator {
    fn start(&self, context: &mut TurnContext<'_>) -> Result<()> {
        if self.0.key.is_empty() {
            let group = Changed { vnode: ONLY_VNODE, key: &[], partials: &[], rows: &[] };
            Updater::new(&self.0, false, false).update_vnode(&[group], context)?;
        }
        Ok(())
    }

    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        self.update(&ChangeRef::all_of(&inputs), false, context)
    }

    fn apply_gathered(&self, gathered: Gathered<'_>, context: &mut TurnContext<'_>) -> Result<()> {
        let mut values = Vec::new();
        self.update(&gathered.decode_into(&mut values, context.overflow)?, true, context)
    }

    fn rereads_state(&self) -> bool {
        self.0.calls.iter().any(|(call, bag)| {
            matches!(call.upkeep(), Upkeep::Recompute)
                && bag.is_some_and(|at| !self.0.bags[at].is_ranked)
        })
    }
}

impl AggregateOperator {
    /// `is_final` says that the piece has no further changes for these vnodes.
    fn update(
        &self,
        changes: &[ChangeRef<'_>],
        is_final: bool,
        context: &mut TurnContext<'_>,
    ) -> Result<()> {
        let extremes: Vec<_> = self.0.bagless_extremes().collect();
        let mut retractions = changes.iter().filter(|it| it.count < 0 && it.port != PARTIAL_PORT);
        if retractions.any(|change| {
            self.0.is_append_only || extremes.iter().any(|&at| !change.row[at].is_null())
        }) {
            return Err(unexpected_retraction());
        }
        let has_partials = changes.iter().any(|change| change.port == PARTIAL_PORT);
        let mut updater = Updater::new(&self.0, is_final, has_partials);
        let grouping = Grouping::new(changes, &self.0.key);
        let groups = grouping.groups();
        let mut runs = groups.chunk_by(|a, b| a.vnode == b.vnode);
        runs.try_for_each(|run| updater.update_vnode(run, context))
    }
}
