//! What an entry of the registry is made of.
//!
//! ```text
//! scalar("repeat", &[TEXT, INT4], TEXT, repeat),
//! scalar("now", &[], TIMESTAMPTZ, now).clock(),
//! scalar("concat", &[ANY], TEXT, concat).variadic().takes_nulls(),
//! set("unnest", &[ANY_ARRAY], &[ANY_ELEMENT], unnest),
//! ```
//!
//! An entry is immutable and strict (NULL in, NULL out) unless a method says otherwise.
//! Operators are entries named `+`, `||`, `~~` and so on.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Expr;
use super::aggregate::AggregateBody;
use super::call::Call;
use super::window::WindowBody;
use crate::error::Result;
use crate::types::{DataType, Datum, Row, ShortOperator};

/// What a result depends on besides the arguments, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Volatility {
    Immutable,
    /// The time zone. A view stores its zone, so it may use up to this level.
    Zoned,
    /// The time at which the transaction or the statement began.
    Clock,
    /// The catalog or the session's settings.
    Stable,
    Volatile,
}

/// The declared type of a parameter or of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    Exact(DataType),
    /// The type `citext`, whose OID only the catalog knows. An overload that has it is considered
    /// only if an argument is of that type.
    Citext,
    /// Any type, unrelated to the other parameters. An untyped literal becomes text.
    Any,
    /// These six stand for one element type, which the arguments must have exactly.
    AnyElement,
    AnyNonArray,
    AnyEnum,
    AnyArray,
    AnyRange,
    AnyMultirange,
    /// These two stand for one element type, to which the arguments are cast.
    AnyCompatible,
    AnyCompatibleArray,
}

impl Param {
    pub const POLYMORPHIC: [Self; 9] = [
        Self::Any,
        Self::AnyElement,
        Self::AnyNonArray,
        Self::AnyArray,
        Self::AnyCompatible,
        Self::AnyCompatibleArray,
        Self::AnyEnum,
        Self::AnyRange,
        Self::AnyMultirange,
    ];

    /// The OID that `pg_proc` shows.
    pub fn oid(self) -> u32 {
        match self {
            Self::Exact(ty) => ty.oid(),
            Self::Citext => 0,
            Self::Any => 2276,
            Self::AnyElement => 2283,
            Self::AnyNonArray => 2776,
            Self::AnyEnum => 3500,
            Self::AnyArray => 2277,
            Self::AnyRange => 3831,
            Self::AnyMultirange => 4537,
            Self::AnyCompatible => 5077,
            Self::AnyCompatibleArray => 5078,
        }
    }
}

impl fmt::Display for Param {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Exact(ty) => return write!(formatter, "{ty}"),
            Self::Citext => "citext",
            Self::Any => "\"any\"",
            Self::AnyElement => "anyelement",
            Self::AnyNonArray => "anynonarray",
            Self::AnyEnum => "anyenum",
            Self::AnyArray => "anyarray",
            Self::AnyRange => "anyrange",
            Self::AnyMultirange => "anymultirange",
            Self::AnyCompatible => "anycompatible",
            Self::AnyCompatibleArray => "anycompatiblearray",
        })
    }
}

/// The rows of a set-returning function, made as they are asked for.
pub type Rows = Box<dyn Iterator<Item = Result<Row>>>;

pub type ScalarBody = fn(&Call) -> Result<Datum>;
pub type SetBody = fn(&Call) -> Result<Rows>;

#[derive(Clone, Copy)]
pub enum Body {
    Scalar(ScalarBody),
    /// With the types of its columns.
    Set(SetBody, &'static [Param]),
    Aggregate(AggregateBody),
    Window(WindowBody),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Scalar,
    Set,
    Aggregate,
    OrderedSetAggregate,
    Window,
}

/// How an aggregate's results for the parts of a group combine into exactly its result for the
/// whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rollup {
    /// The aggregate is applied again to its partial results, as in a sum of sums.
    Reapply,
    /// The partial counts are added.
    AddCounts,
    /// The sum of the partial sums is divided by the sum of the partial counts.
    DivideSums,
}

/// Where a call's result gets its type modifier, such as the 10 of `varchar(10)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypmodSource {
    FirstArgument,
    /// The result has a modifier if all the arguments have the same one.
    AllArguments,
    /// The only argument, if it is a literal, is the number of digits after the seconds.
    Precision,
}

/// How a result follows an argument that is the current time, if the other arguments are literals.
/// It tells a view how seldom the result can change.
#[derive(Clone, Copy)]
pub enum TimeUse {
    /// The result is the same running time, moved or in another zone.
    Shifts,
    /// The result keeps each value for the number of microseconds that the arguments imply, if they
    /// imply any.
    Rounds(fn(&[Expr]) -> Option<i64>),
}

/// One overload of a function or of an operator.
#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    pub params: &'static [Param],
    pub returns: Param,
    pub body: Body,
    pub volatility: Volatility,
    pub is_strict: bool,
    /// The last parameter may be repeated.
    pub is_variadic: bool,
    /// Whether a call with these arguments raises no error, so a rewrite may run it on more rows.
    pub is_infallible: fn(&[Expr]) -> bool,
    /// Whether a call with these arguments rejects some ordinary values, as `ln` rejects zero.
    pub is_partial: fn(&[Expr]) -> bool,
    /// Whether a call with these arguments is immutable, although the function is not.
    pub is_immutable_for: fn(&[Expr]) -> bool,
    /// How many of the last parameters may be left out.
    pub optional_count: usize,
    /// For `name => value` calls: the last parameters' names, each with the text of its default.
    pub named_params: &'static [(&'static str, &'static str)],
    /// The names of a set-returning function's columns, if it gives them any.
    pub column_names: &'static [&'static str],
    /// Set for an aggregate that a view may partly compute before a join.
    pub rollup: Option<Rollup>,
    /// `None` if the result has no type modifier.
    pub typmod_source: Option<TypmodSource>,
    /// Whether it subtracts two dates or two timestamps, so that a view can solve
    /// `now() - at < distance` for `at`.
    pub is_time_difference: bool,
    /// `None` if the result may change at any moment.
    pub time_use: Option<TimeUse>,
    /// Whether the result depends on the definition of an argument's type, which ALTER TYPE can
    /// change.
    pub reads_types: bool,
    /// For a test of a text against a pattern: what all texts that match a pattern begin with.
    pub text_prefix: Option<fn(&str) -> String>,
    /// For an operator of `numeric`: what it computes when its operands and its result are short.
    pub short_form: Option<ShortOperator>,
}

pub const fn scalar(
    name: &'static str,
    params: &'static [Param],
    returns: Param,
    body: ScalarBody,
) -> Function {
    Function::new(name, params, returns, Body::Scalar(body))
}

/// A set-returning function. One with several columns returns `record`.
pub const fn set(
    name: &'static str,
    params: &'static [Param],
    columns: &'static [Param],
    body: SetBody,
) -> Function {
    let returns = match columns {
        [only] => *only,
        _ => Param::Exact(DataType::Record),
    };
    Function::new(name, params, returns, Body::Set(body, columns))
}

impl Function {
    pub const fn new(
        name: &'static str,
        params: &'static [Param],
        returns: Param,
        body: Body,
    ) -> Self {
        Self {
            name,
            params,
            returns,
            body,
            volatility: Volatility::Immutable,
            is_strict: true,
            is_variadic: false,
            is_infallible: |_| false,
            is_partial: |_| false,
            is_immutable_for: |_| false,
            optional_count: 0,
            named_params: &[],
            column_names: &[],
            rollup: None,
            typmod_source: None,
            is_time_difference: false,
            time_use: None,
            reads_types: false,
            text_prefix: None,
            short_form: None,
        }
    }

    pub const fn zoned(self) -> Self {
        Self { volatility: Volatility::Zoned, ..self }
    }

    pub const fn clock(self) -> Self {
        Self { volatility: Volatility::Clock, ..self }
    }

    pub const fn stable(self) -> Self {
        Self { volatility: Volatility::Stable, ..self }
    }

    pub const fn stable_unless(self, is_immutable_for: fn(&[Expr]) -> bool) -> Self {
        Self { is_immutable_for, ..self.stable() }
    }

    pub const fn volatile(self) -> Self {
        Self { volatility: Volatility::Volatile, ..self }
    }

    pub const fn takes_nulls(self) -> Self {
        Self { is_strict: false, ..self }
    }

    pub const fn variadic(self) -> Self {
        Self { is_variadic: true, ..self }
    }

    /// Whether it is an aggregate whose result follows the order of its input, as `array_agg` is.
    pub fn collects(&self) -> bool {
        matches!(self.body, Body::Aggregate(AggregateBody::Collect(_)))
    }

    pub const fn partial(self) -> Self {
        Self { is_partial: |_| true, ..self }
    }

    /// Marks a function that rejects a last argument of zero.
    pub const fn divides(self) -> Self {
        fn may_be_zero(args: &[Expr]) -> bool {
            let divisor = args.last().and_then(Expr::as_literal);
            divisor.is_none_or(|divisor| match divisor {
                Datum::Numeric(number) => number.signum() == 0,
                _ => divisor.as_i64() == Some(0) || divisor.as_f64() == Some(0.0),
            })
        }
        Self { is_partial: may_be_zero, ..self }
    }

    pub const fn infallible(self) -> Self {
        self.infallible_if(|_| true)
    }

    /// For a function that fails only on a bad pattern or length, which is most often a literal.
    pub const fn infallible_if(self, is_infallible: fn(&[Expr]) -> bool) -> Self {
        Self { is_infallible, ..self }
    }

    pub const fn with_text_prefix(self, prefix_of: fn(&str) -> String) -> Self {
        Self { text_prefix: Some(prefix_of), ..self }
    }

    pub const fn with_short_form(self, operator: ShortOperator) -> Self {
        Self { short_form: Some(operator), ..self }
    }

    /// The body sees only the arguments that were given.
    pub const fn optional(self, optional_count: usize) -> Self {
        Self { optional_count, ..self }
    }

    /// Names the last parameters, which makes them optional too.
    pub const fn named(self, named_params: &'static [(&'static str, &'static str)]) -> Self {
        Self { named_params, optional_count: named_params.len(), ..self }
    }

    pub const fn columns(self, column_names: &'static [&'static str]) -> Self {
        Self { column_names, ..self }
    }

    pub const fn rolls_up(self, rollup: Rollup) -> Self {
        Self { rollup: Some(rollup), ..self }
    }

    pub const fn typmod_from(self, source: TypmodSource) -> Self {
        Self { typmod_source: Some(source), ..self }
    }

    pub const fn time_difference(self) -> Self {
        Self { is_time_difference: true, ..self }
    }

    pub const fn shifts_time(self) -> Self {
        Self { time_use: Some(TimeUse::Shifts), ..self }
    }

    pub const fn rounds_time(self, grain: fn(&[Expr]) -> Option<i64>) -> Self {
        Self { time_use: Some(TimeUse::Rounds(grain)), ..self }
    }

    pub const fn reading_types(self) -> Self {
        Self { reads_types: true, ..self }
    }

    pub fn kind(&self) -> FunctionKind {
        match self.body {
            Body::Scalar(_) => FunctionKind::Scalar,
            Body::Set(..) => FunctionKind::Set,
            Body::Aggregate(body) if body.is_ordered_set() => FunctionKind::OrderedSetAggregate,
            Body::Aggregate(_) => FunctionKind::Aggregate,
            Body::Window(_) => FunctionKind::Window,
        }
    }

    pub fn is_operator(&self) -> bool {
        is_operator_name(self.name)
    }

    pub(super) fn accepts_count(&self, count: usize) -> bool {
        count + self.optional_count >= self.params.len()
            && (self.is_variadic || count <= self.params.len())
    }

    /// The parameter that takes argument `index` of a call that [`Self::accepts_count`].
    pub(super) fn param(&self, index: usize) -> Param {
        self.params[index.min(self.params.len() - 1)]
    }
}

pub(super) fn is_operator_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_punctuation() && first != '_')
}
