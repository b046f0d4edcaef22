//! Fragments that keep each partition's rows in order: top-n and windows.

use super::{Cutter, Inputs, Stream};
use crate::error::{Error, Result};
use crate::expr::{Body, Course, Expr, SortKey, Stride, Volatility, WindowBody, WindowCall};
use crate::plan::exprs::reads_only;
use crate::plan::fragment::admit::{admit_expr, refuse};
use crate::plan::fragment::window_tiers::{Method, Tiered, Window};
use crate::plan::fragment::{
    Arrangement, DraftTable, OperatorPlan, RunningPlan, TopNPlan, WindowPlan,
};
use crate::plan::shapes::literal_count;
use crate::plan::{Plan, as_column};
use crate::types::{DataType, SortOrder};

/// The longest top-n that numbers its own rows. It emits each copy of a row separately.
const MAX_NUMBERED: i64 = 1000;

impl Cutter<'_> {
    /// Decorrelation has already turned the offset and the limit into literals. With `is_numbered`,
    /// the rows have their `row_number()` as a further column.
    pub(super) fn top_n(
        &mut self,
        plan: Plan,
        is_numbered: bool,
        wanted: &[usize],
    ) -> Result<Stream> {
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
        let (key, mut types, output) =
            (rows.partition.clone(), inputs.types(), passed.places(&inputs));
        let tables = top_n_tables(&types);
        let with_ties = with_ties && limit.is_some();
        let plan = OperatorPlan::TopN(TopNPlan {
            rows,
            offset,
            limit,
            with_ties,
            is_numbered,
            is_append_only: false,
        });
        types.extend(is_numbered.then_some(DataType::Int8));

        let stream = self.cut_exprs(*input, inputs.exprs)?;
        let stream = self.operator(plan, vec![(stream, &key)], tables, types, Some(key.clone()));
        Ok(self.select(stream, &output))
    }

    pub(super) fn window(
        &mut self,
        input: Plan,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<WindowCall>,
        wanted: &[usize],
    ) -> Result<Stream> {
        if wanted.iter().all(|&at| at < input.width()) {
            return self.cut(input, wanted);
        }
        let window = Window { input, partition, order, calls };
        if numbers_a_top_n(&window) {
            return self.top_n(window.input, true, wanted);
        }
        let (Window { input, partition, mut order, mut calls }, method) =
            match window.tiered(self.facts, self.zone)? {
                Tiered::Single(window, method) => (window, method),
                Tiered::Stacked(plan) => return self.cut(plan, wanted),
            };
        let mut inputs = Inputs::default();
        let passed = inputs.pass_through(&input, wanted);
        for WindowCall { args, filter, frame, .. } in &mut calls {
            for offset in [frame.start.offset_mut(), frame.end.offset_mut()].into_iter().flatten() {
                admit_expr(offset, Volatility::Zoned)?;
                // The clock row's time and an outer query's values are keys of the partition.
                if !reads_only(offset, |at| partition.iter().any(|key| as_column(key) == Some(at)))
                {
                    return Err(refuse("a window frame whose offset is not constant"));
                }
                inputs.add_columns_of(offset);
            }
            args.iter_mut().for_each(|arg| inputs.hoist(arg, filter.as_ref()));
            filter.iter_mut().for_each(|filter| inputs.hoist(filter, None));
        }
        if let Some(Method::Running(course)) = method {
            follow_course(&mut order, course);
        }
        let rows = self.arrange(&input, &mut inputs, partition, order);
        let (key, mut types, output) =
            (rows.partition.clone(), inputs.types(), passed.places(&inputs));
        let results: Vec<_> = calls.iter().map(|call| call.ty).collect();
        let (plan, tables) = match method {
            Some(Method::Running(course)) => running(rows, calls, course, &types),
            _ => (self.rereading(rows, calls, method, &types), vec![rows_table(&types)]),
        };
        types.extend(results);

        let stream = self.cut_exprs(input, inputs.exprs)?;
        let stream = self.operator(plan, vec![(stream, &key)], tables, types, Some(key.clone()));
        Ok(self.select(stream, &output))
    }

    /// Plans the operator that evaluates a window's calls over its stored rows.
    fn rereading(
        &self,
        rows: Arrangement,
        calls: Vec<WindowCall>,
        method: Option<Method>,
        types: &[DataType],
    ) -> OperatorPlan {
        let sort_key =
            |&(at, order): &(usize, _)| SortKey { expr: Expr::column(at, types[at]), order };
        let order: Vec<_> = rows.order.iter().map(sort_key).collect();
        let key_margin = (method == Some(Method::NearbyKeys)).then(|| {
            let reaches =
                calls.iter().filter_map(|call| call.key_reach(order[0].expr.ty, self.zone));
            let [before, after] = reaches.fold([0f64; 2], |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
            (before + after).to_bits()
        });
        OperatorPlan::Window(WindowPlan { rows, order, calls, key_margin })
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

/// Whether the window only numbers the rows of a short top-n, which knows their places anyway.
fn numbers_a_top_n(window: &Window) -> bool {
    let Plan::TopN { partition, order, offset: None, limit, with_ties: false, .. } = &window.input
    else {
        return false;
    };
    matches!(&window.calls[..], [call] if matches!(call.function.body, Body::Window(WindowBody::RowNumber)))
        && (partition, order) == (&window.partition, &window.order)
        && limit.as_ref().and_then(literal_count).is_some_and(|it| (1..=MAX_NUMBERED).contains(&it))
}

/// Makes `order` the one in which a running call takes its rows.
fn follow_course(order: &mut Vec<SortKey>, course: Course) {
    if course.stride == Stride::Partition {
        order.clear();
    }
    for SortKey { order, .. } in order.iter_mut().filter(|_| course.is_backward) {
        *order = SortOrder { descending: !order.descending, nulls_first: !order.nulls_first };
    }
}

fn running(
    rows: Arrangement,
    calls: Vec<WindowCall>,
    course: Course,
    types: &[DataType],
) -> (OperatorPlan, Vec<DraftTable>) {
    let named =
        [("count", DataType::Int8), ("carries", DataType::Bytea), ("shown", DataType::Bytea)];
    let is_by_peers = course.stride != Stride::Row;
    let tables = if is_by_peers {
        let partition: Vec<_> = rows.partition.iter().map(|&at| types[at]).collect();
        vec![DraftTable::new("peers", &partition, &named), rows_table(types)]
    } else {
        vec![DraftTable::new("rows", types, &named)]
    };
    (OperatorPlan::Running(RunningPlan { rows, calls, is_by_peers }), tables)
}

pub(super) fn top_n_tables(types: &[DataType]) -> Vec<DraftTable> {
    let bounds = [("first_key", DataType::Bytea), ("end_key", DataType::Bytea)];
    vec![rows_table(types).packed(), DraftTable::new("heads", &[], &bounds)]
}

pub(super) fn rows_table(types: &[DataType]) -> DraftTable {
    DraftTable::new("rows", types, &[("count", DataType::Int8)])
}
