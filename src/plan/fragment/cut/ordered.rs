//! Fragments that keep each partition's rows in order: top-n and windows.

use super::{Cutter, Inputs, Stream};
use crate::error::{Error, Result};
use crate::expr::{Expr, SortKey, Volatility, WindowCall};
use crate::plan::Plan;
use crate::plan::fragment::admit::{admit_expr, refuse};
use crate::plan::fragment::{Arrangement, DraftTable, OperatorPlan, TopNPlan, WindowPlan};
use crate::plan::shapes::literal_count;
use crate::types::DataType;

impl Cutter<'_> {
    /// Decorrelation has already turned the offset and the limit into literals.
    pub(super) fn top_n(&mut self, plan: Plan, wanted: &[usize]) -> Result<Stream> {
        let Plan::TopN { input, partition, order, offset, limit, with_ties } = plan else {
            return Err(Error::internal("not a top-n"));
        };
        let offset = offset.as_ref().and_then(literal_count).unwrap_or(0);
        let limit = limit.as_ref().and_then(literal_count);
        match (offset, limit) {
            (0, None) => return self.cut(*input, wanted),
            (_, Some(0)) => {
                let types = input.types();
                return Ok(self.values(Vec::new(), wanted.iter().map(|&at| types[at]).collect()));
            }
            _ => {}
        }
        let mut inputs = Inputs::default();
        let passed = inputs.pass_through(&input, wanted);
        let rows = self.arrange(&input, &mut inputs, partition, order);
        let (key, types, output) = (rows.partition.clone(), inputs.types(), passed.places(&inputs));
        let bounds = [("first_key", DataType::Bytea), ("end_key", DataType::Bytea)];
        let tables = vec![rows_table(&types).packed(), DraftTable::new("heads", &[], &bounds)];
        let with_ties = with_ties && limit.is_some();
        let plan = OperatorPlan::TopN(TopNPlan { rows, offset, limit, with_ties });

        let stream = self.cut_exprs(*input, inputs.exprs)?;
        let stream = self.operator(plan, vec![(stream, &key)], tables, types, Some(key.clone()));
        Ok(self.select(stream, &output))
    }

    pub(super) fn window(
        &mut self,
        input: Plan,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        mut calls: Vec<WindowCall>,
        wanted: &[usize],
    ) -> Result<Stream> {
        if wanted.iter().all(|&at| at < input.width()) {
            return self.cut(input, wanted);
        }
        let mut inputs = Inputs::default();
        let passed = inputs.pass_through(&input, wanted);
        for WindowCall { args, filter, frame, .. } in &mut calls {
            for offset in [&frame.start, &frame.end].into_iter().filter_map(|bound| bound.offset())
            {
                admit_expr(offset, Volatility::Zoned)?;
                if !offset.columns().is_empty() {
                    return Err(refuse("a window frame whose offset is not constant"));
                }
            }
            args.iter_mut().for_each(|arg| inputs.hoist(arg, filter.as_ref()));
            filter.iter_mut().for_each(|filter| inputs.hoist(filter, None));
        }
        let rows = self.arrange(&input, &mut inputs, partition, order);
        let (key, mut types, output) =
            (rows.partition.clone(), inputs.types(), passed.places(&inputs));
        let sort_key =
            |&(at, order): &(usize, _)| SortKey { expr: Expr::column(at, types[at]), order };
        let order = rows.order.iter().map(sort_key).collect();
        let tables = vec![rows_table(&types)];
        types.extend(calls.iter().map(|call| call.ty));
        let plan = OperatorPlan::Window(WindowPlan { rows, order, calls });

        let stream = self.cut_exprs(input, inputs.exprs)?;
        let stream = self.operator(plan, vec![(stream, &key)], tables, types, Some(key.clone()));
        Ok(self.select(stream, &output))
    }

    /// Decides how the rows are stored. It must be the last to add to `inputs`, because the
    /// arrangement has to cover them all.
    fn arrange(
        &self,
        input: &Plan,
        inputs: &mut Inputs,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
    ) -> Arrangement {
        let partition: Vec<_> = partition.into_iter().map(|expr| inputs.add(expr)).collect();
        let order: Vec<_> =
            order.into_iter().map(|key| (inputs.add(key.expr), key.order)).collect();
        let prefix: Vec<_> =
            partition.iter().copied().chain(order.iter().map(|key| key.0)).collect();
        let (rest, is_unique) = inputs.rest(input, &prefix, self.facts);
        Arrangement { partition, order, rest, is_unique }
    }
}

pub(super) fn rows_table(types: &[DataType]) -> DraftTable {
    DraftTable::new("rows", types, &[("count", DataType::Int8)])
}
