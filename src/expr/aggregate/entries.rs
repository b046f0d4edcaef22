//! The aggregates' entries in the registry. Those that build JSON are with the JSON functions.

use super::AggregateBody::{Collect, Count, Exact, Extreme, Float, OrderedSet};
use super::bits::BitOperation::{And, Or, Xor};
use super::bits::Bits;
use super::decimal::{DecimalAggregate, Decimals};
use super::float::{FloatAggregate, Moments, Statistic};
use super::percentile::Percentile;
use super::sums::{IntegerSum, IntervalSum};
use super::{AggregateBody, collect, ordered_set};
use crate::expr::Rollup::{AddCounts, DivideSums, Reapply};
use crate::expr::prelude::*;
use crate::types::SortOrder;

pub static FAMILIES: &[&[Function]] = &[
    GENERAL,
    &extremes("min", false),
    &extremes("max", true),
    &[citext_extreme("min", false), citext_extreme("max", true)],
    &spreads::<true, false>("variance"),
    &spreads::<true, false>("var_samp"),
    &spreads::<false, false>("var_pop"),
    &spreads::<true, true>("stddev"),
    &spreads::<true, true>("stddev_samp"),
    &spreads::<false, true>("stddev_pop"),
    REGRESSION,
    ORDERED_SET,
];

const INTERVAL_ARRAY: Param = Param::Exact(DataType::Array(&DataType::Interval));

const GENERAL: &[Function] = &[
    aggregate("count", &[], INT8, Count).rolls_up(AddCounts),
    aggregate("count", &[ANY], INT8, Count).rolls_up(AddCounts),
    aggregate("sum", &[INT2], INT8, Exact(IntegerSum::as_bigint)).rolls_up(Reapply),
    aggregate("sum", &[INT4], INT8, Exact(IntegerSum::as_bigint)).rolls_up(Reapply),
    aggregate("sum", &[INT8], NUMERIC, Exact(IntegerSum::as_numeric)).rolls_up(Reapply),
    aggregate("sum", &[NUMERIC], NUMERIC, Exact(|| Decimals::start(DecimalAggregate::Sum)))
        .rolls_up(Reapply),
    aggregate("sum", &[FLOAT4], FLOAT4, Float(FloatAggregate::RealSum)),
    aggregate("sum", &[FLOAT8], FLOAT8, Float(FloatAggregate::Sum)),
    aggregate("sum", &[INTERVAL], INTERVAL, Exact(IntervalSum::sum)),
    aggregate("avg", &[INT2], NUMERIC, Exact(IntegerSum::average)).rolls_up(DivideSums),
    aggregate("avg", &[INT4], NUMERIC, Exact(IntegerSum::average)).rolls_up(DivideSums),
    aggregate("avg", &[INT8], NUMERIC, Exact(IntegerSum::average)).rolls_up(DivideSums),
    aggregate("avg", &[NUMERIC], NUMERIC, Exact(|| Decimals::start(DecimalAggregate::Average)))
        .rolls_up(DivideSums),
    aggregate("avg", &[FLOAT4], FLOAT8, Float(FloatAggregate::Average)),
    aggregate("avg", &[FLOAT8], FLOAT8, Float(FloatAggregate::Average)),
    aggregate("avg", &[INTERVAL], INTERVAL, Exact(IntervalSum::average)),
    aggregate("every", &[BOOL], BOOL, Exact(|| Bits::start(And, DataType::Bool))),
    aggregate("bool_and", &[BOOL], BOOL, Exact(|| Bits::start(And, DataType::Bool))),
    aggregate("bool_or", &[BOOL], BOOL, Exact(|| Bits::start(Or, DataType::Bool))),
    aggregate("bit_and", &[INT2], INT2, Exact(|| Bits::start(And, DataType::Int2))),
    aggregate("bit_and", &[INT4], INT4, Exact(|| Bits::start(And, DataType::Int4))),
    aggregate("bit_and", &[INT8], INT8, Exact(|| Bits::start(And, DataType::Int8))),
    aggregate("bit_or", &[INT2], INT2, Exact(|| Bits::start(Or, DataType::Int2))),
    aggregate("bit_or", &[INT4], INT4, Exact(|| Bits::start(Or, DataType::Int4))),
    aggregate("bit_or", &[INT8], INT8, Exact(|| Bits::start(Or, DataType::Int8))),
    aggregate("bit_xor", &[INT2], INT2, Exact(|| Bits::start(Xor, DataType::Int2))),
    aggregate("bit_xor", &[INT4], INT4, Exact(|| Bits::start(Xor, DataType::Int4))),
    aggregate("bit_xor", &[INT8], INT8, Exact(|| Bits::start(Xor, DataType::Int8))),
    aggregate("array_agg", &[ANY_NON_ARRAY], ANY_ARRAY, Collect(collect::array)),
    aggregate("array_agg", &[ANY_ARRAY], ANY_ARRAY, Collect(collect::array_of_arrays)).partial(),
    aggregate("string_agg", &[TEXT, TEXT], TEXT, Collect(collect::text)),
    aggregate("string_agg", &[BYTEA, BYTEA], BYTEA, Collect(collect::bytes)),
];

const REGRESSION: &[Function] = &[
    aggregate("regr_count", &[FLOAT8, FLOAT8], INT8, Count),
    regression("regr_avgx", |moments| Some(moments.sum_x / moments.n)),
    regression("regr_avgy", |moments| Some(moments.sum_y / moments.n)),
    regression("regr_sxx", |moments| Some(moments.xx)),
    regression("regr_syy", |moments| Some(moments.yy)),
    regression("regr_sxy", |moments| Some(moments.xy)),
    regression("regr_slope", Moments::slope),
    regression("regr_intercept", Moments::intercept),
    regression("regr_r2", Moments::r_squared),
    regression("corr", Moments::correlation),
    regression("covar_pop", |moments| Some(moments.xy / moments.n)),
    regression("covar_samp", |moments| moments.per_sample(moments.xy)),
];

const CONTINUOUS: AggregateBody = AggregateBody::Percentile(Percentile::Continuous);
const DISCRETE: AggregateBody = AggregateBody::Percentile(Percentile::Discrete);

const ORDERED_SET: &[Function] = &[
    aggregate("mode", &[ANY_ELEMENT], ANY_ELEMENT, OrderedSet(ordered_set::mode)),
    aggregate("percentile_cont", &[FLOAT8, FLOAT8], FLOAT8, CONTINUOUS),
    aggregate("percentile_cont", &[FLOAT8, INTERVAL], INTERVAL, CONTINUOUS),
    aggregate("percentile_cont", &[FLOAT8_ARRAY, FLOAT8], FLOAT8_ARRAY, CONTINUOUS),
    aggregate("percentile_cont", &[FLOAT8_ARRAY, INTERVAL], INTERVAL_ARRAY, CONTINUOUS),
    aggregate("percentile_disc", &[FLOAT8, ANY_ELEMENT], ANY_ELEMENT, DISCRETE),
    aggregate("percentile_disc", &[FLOAT8_ARRAY, ANY_ELEMENT], ANY_ARRAY, DISCRETE),
    aggregate("rank", &[ANY], INT8, OrderedSet(ordered_set::rank)).variadic(),
    aggregate("dense_rank", &[ANY], INT8, OrderedSet(ordered_set::dense_rank)).variadic(),
    aggregate("percent_rank", &[ANY], FLOAT8, OrderedSet(ordered_set::percent_rank)).variadic(),
    aggregate("cume_dist", &[ANY], FLOAT8, OrderedSet(ordered_set::cume_dist)).variadic(),
];

pub const fn aggregate(
    name: &'static str,
    params: &'static [Param],
    returns: Param,
    body: AggregateBody,
) -> Function {
    Function::new(name, params, returns, Body::Aggregate(body)).takes_nulls()
}

const fn regression(name: &'static str, statistic: Statistic) -> Function {
    aggregate(name, &[FLOAT8, FLOAT8], FLOAT8, Float(FloatAggregate::OfTwo(statistic)))
}

const fn extremes(name: &'static str, descending: bool) -> [Function; 18] {
    let body = Extreme(SortOrder { descending, nulls_first: false });
    macro_rules! over {
        ($($ty:ident)+) => { [$(aggregate(name, &[$ty], $ty, body).rolls_up(Reapply)),+] };
    }
    over!(INT2 INT4 INT8 FLOAT4 FLOAT8 NUMERIC OID TEXT BPCHAR
        INET DATE TIME TIMETZ TIMESTAMP TIMESTAMPTZ INTERVAL ANY_ARRAY ANY_ENUM)
}

const fn citext_extreme(name: &'static str, descending: bool) -> Function {
    let body = Extreme(SortOrder { descending, nulls_first: false });
    aggregate(name, &[CITEXT], CITEXT, body).rolls_up(Reapply)
}

/// A variance, or its root, of a sample or of a whole population.
const fn spreads<const IS_SAMPLE: bool, const IS_ROOT: bool>(name: &'static str) -> [Function; 6] {
    let exact = Exact(|| {
        Decimals::start(DecimalAggregate::Spread { is_sample: IS_SAMPLE, is_root: IS_ROOT })
    });
    let float = Float(FloatAggregate::OfOne(|moments| {
        let variance =
            if IS_SAMPLE { moments.per_sample(moments.xx)? } else { moments.xx / moments.n };
        Some(if IS_ROOT { variance.sqrt() } else { variance })
    }));
    [
        aggregate(name, &[INT2], NUMERIC, exact),
        aggregate(name, &[INT4], NUMERIC, exact),
        aggregate(name, &[INT8], NUMERIC, exact),
        aggregate(name, &[NUMERIC], NUMERIC, exact),
        aggregate(name, &[FLOAT4], FLOAT8, float),
        aggregate(name, &[FLOAT8], FLOAT8, float),
    ]
}
