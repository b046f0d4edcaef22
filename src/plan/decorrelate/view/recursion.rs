//! WITH RECURSIVE, as a view computes it.
//!
//! A query runs the step once for each round. A view gives each row the number of the round that
//! found it, as a leading column, and keeps one step up to date over the rows of all rounds:
//!
//! ```text
//! rows = (0, seed) UNION ALL (round + 1, step(the rows of that round))
//! ```
//!
//! A row then depends only on rows of an earlier round, so rows on a cycle cannot keep one another
//! alive after a delete. Under UNION, a row counts only in the first round that finds it.

use super::Decorrelator;
use super::domain::Domain;
use crate::error::Result;
use crate::expr::{CompareOp, Expr};
use crate::plan::Plan;
use crate::plan::exprs::int8;
use crate::types::DataType;

impl Decorrelator<'_> {
    /// Flattens `plan`, a recursion, and appends the round's number to its columns. It stops after
    /// `most_rounds`, if that is given.
    pub(super) fn number_rounds(
        &mut self,
        plan: &mut Plan,
        most_rounds: Option<i64>,
    ) -> Result<()> {
        let Plan::Recursive { id, seed, step, round, .. } = plan else { return Ok(()) };
        let (columns, types) = (seed.column_exprs(), seed.types());
        **seed = self.flatten(seed.take())?.project([vec![int8(0)], columns].concat());

        let flat_step = self.flatten(step.take())?;
        **step = Domain::of_rounds(*id, &types, self.shared).evaluate(flat_step, &self.env);
        let mut columns = step.column_exprs();
        columns[0] = Expr::call("+", vec![columns[0].clone(), int8(1)])?;
        **step = step.take().project(columns);
        if let Some(most) = most_rounds {
            let number = Expr::column(0, DataType::Int8);
            **step = step.take().filter(Expr::compare(CompareOp::Lt, number, int8(most)));
        }
        *round = Some(0);

        let mut columns = plan.column_exprs();
        columns.rotate_left(1);
        // Behind a scan, the recursion is safe from being copied or numbered again.
        *plan = self.shared.add(plan.take()).project(columns);
        Ok(())
    }
}
