//! The fragments of a recursion, whose rows hold the number of their round.
//!
//! ```text
//! seed ──► first round of each row ──┬──► round limit ──► step ──┐
//!   ┌────► (only under UNION)        └──► exit                   │
//!   └────────────────────────────────────────────────────────────┘
//! ```
//!
//! The entry and the exit have a [`Hold`], and `stream::rounds` releases what is sent to them.

use super::ordered::top_n_tables;
use super::{Cutter, Stream};
use crate::error::Result;
use crate::plan::Plan;
use crate::plan::exprs::has_one_form;
use crate::plan::fragment::{Arrangement, DraftTable, Hold, OperatorPlan, TopNPlan};
use crate::types::{DataType, SortOrder};

impl Cutter<'_> {
    pub(super) fn recursion(
        &mut self,
        id: usize,
        [seed, step]: [Plan; 2],
        distinct: bool,
        round: usize,
    ) -> Result<Stream> {
        let types = seed.types();
        let all: Vec<_> = (0..types.len()).collect();
        let values: Vec<_> = all.iter().copied().filter(|column| *column != round).collect();
        let unfed = Stream { branches: Vec::new(), types, hashed_by: None };
        let (found, key) = match distinct {
            true => (self.first_rounds(unfed, &values, round), values.clone()),
            false => (self.round_limit(unfed, round), vec![round]),
        };
        let limited = if distinct { self.round_limit(found.clone(), round) } else { found.clone() };
        // Two copies of one WITH query have the same id, and one may read the other.
        let shadowed = self.work_tables.insert(id, limited);

        // The step's tables are backfilled first, so that each row of the seed is followed once.
        let entry = found.branches[0].fragment;
        for plan in [step, seed] {
            let stream = self.cut(plan, &all)?;
            self.exchange(&stream, entry, 0, &key);
            self.phase += 1;
        }
        self.work_tables.extend(shadowed.map(|stream| (id, stream)));
        let result = self.merge(found, &values);
        let exit = result.branches[0].fragment;
        self.fragments[entry].plan.hold = Some(Hold::ByRound { column: round, exit });
        self.fragments[exit].plan.hold = Some(Hold::UntilSettled);
        Ok(result)
    }

    /// Keeps one copy of each row, from the first round that finds it.
    fn first_rounds(&mut self, stream: Stream, values: &[usize], round: usize) -> Stream {
        let types = stream.types.clone();
        let rows = Arrangement {
            partition: values.to_vec(),
            order: vec![(round, SortOrder::default())],
            rest: values.iter().copied().filter(|&at| !has_one_form(types[at])).collect(),
            is_unique: false,
        };
        let plan = TopNPlan {
            rows,
            offset: 0,
            limit: Some(1),
            with_ties: false,
            is_numbered: false,
            is_append_only: false,
        };
        let tables = top_n_tables(&types);
        self.operator(OperatorPlan::TopN(plan), vec![(stream, values)], tables, types, None)
    }

    fn round_limit(&mut self, stream: Stream, round: usize) -> Stream {
        let types = stream.types.clone();
        let tables = vec![
            DraftTable::new("rounds", &[], &[("size", DataType::Int8)]),
            DraftTable::new("held", &types, &[("count", DataType::Int8)]),
        ];
        let plan = OperatorPlan::RoundLimit { column: round };
        self.operator(plan, vec![(stream, &[round])], tables, types, None)
    }
}
