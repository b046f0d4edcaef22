//! What each operator is to compute. `stream::operators` holds the algorithms.
//!
//! Whatever can be computed from one row is computed by transforms upstream of the exchange, so an
//! operator refers to its keys and arguments by column. A *port* is one of an operator's inputs,
//! and a *slot* is one of its internal tables.

use serde::{Deserialize, Serialize};

use crate::expr::{AggregateCall, CompareOp, Expr, SortKey, WindowCall};
use crate::plan::{ColumnId, JoinKind, RelationId, as_column};
use crate::types::{Datum, SortOrder};

/// The head of a fragment that scans nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum OperatorPlan {
    /// Constant rows, emitted once.
    Values(Vec<Vec<Expr>>),
    /// Passes on what it receives: the far end of an exchange that needs no state.
    Merge,
    Unique(UniquePlan),
    Aggregate(AggregatePlan),
    Join(Box<JoinPlan>),
    TopN(TopNPlan),
    Window(WindowPlan),
    Running(RunningPlan),
    Temporal(TemporalPlan),
    Clock(ClockPlan),
    /// Passes on the rounds of a recursion, unless they are too large. `column` is the round's
    /// number. Slot 0 holds the size of each round, and slot 1 the changes that are held back.
    RoundLimit {
        column: usize,
    },
}

impl OperatorPlan {
    /// Whether its output can change while its input does not.
    pub fn reads_clock(&self) -> bool {
        matches!(self, Self::Temporal(_) | Self::Clock(_))
    }

    pub(super) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Values(rows) => rows.iter_mut().flatten().collect(),
            Self::Merge | Self::Unique(_) | Self::TopN(_) | Self::RoundLimit { .. } => Vec::new(),
            Self::Aggregate(plan) => {
                plan.calls.iter_mut().flat_map(|(call, _)| call.exprs_mut()).collect()
            }
            Self::Join(plan) => {
                let lookup = plan.lookup.iter_mut();
                let lookup = lookup.flat_map(|it| it.row.iter_mut().chain(&mut it.filter));
                plan.conditions.iter_mut().chain(lookup).collect()
            }
            Self::Window(WindowPlan { order, calls, .. }) => {
                let keys = order.iter_mut().map(|key| &mut key.expr);
                keys.chain(calls.iter_mut().flat_map(WindowCall::exprs_mut)).collect()
            }
            Self::Running(plan) => plan.calls.iter_mut().flat_map(WindowCall::exprs_mut).collect(),
            Self::Temporal(plan) => vec![&mut plan.bound],
            Self::Clock(plan) => plan.readings.iter_mut().collect(),
        }
    }
}

/// Passes on the entries of a view's unique index, and holds an error for each key that several of
/// them have. The key is the leading columns, and slot 0 counts the entries of each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UniquePlan {
    /// The name that the index had when it was planned.
    pub index: String,
    /// What an error calls each column of the key.
    pub labels: Vec<String>,
    /// NULLS NOT DISTINCT.
    pub nulls_collide: bool,
}

/// Gives the `key` columns and then the calls' results. Slot 0 holds the groups, and slot `1 + n`
/// holds bag `n`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AggregatePlan {
    pub key: Vec<usize>,
    /// Each call with the bag it needs, if any. A call with a bag reads the bag's columns and not
    /// the input's. Its expressions are all columns or literals. A `min` or a `max` has no bag if
    /// none of its values is ever retracted.
    pub calls: Vec<(AggregateCall, Option<usize>)>,
    pub bags: Vec<Bag>,
    /// Whether no input row is ever retracted, so that a group need not count its rows.
    #[serde(default)]
    pub is_append_only: bool,
}

impl AggregatePlan {
    /// The input columns of the `min` and `max` calls that have no bag.
    pub fn bagless_extremes(&self) -> impl Iterator<Item = usize> {
        let calls = self.calls.iter().filter(|(call, bag)| bag.is_none() && call.is_extreme());
        calls.filter_map(|(call, _)| as_column(call.args.first()?))
    }
}

/// A sorted multiset of some columns of each group's input rows. Calls such as `min` and
/// `count(DISTINCT ...)` need one to handle deletions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bag {
    pub columns: Vec<usize>,
    /// A column that is true for the rows to keep.
    pub filter: Option<usize>,
    /// Whether its calls are percentiles, which find their values by rank.
    #[serde(default)]
    pub is_ranked: bool,
    /// Whether only the presence of a value matters, so that further copies are not counted.
    #[serde(default)]
    pub is_set: bool,
}

/// Joins port 0 with port 1. Each side's rows are in the slot of its port. If a side is stored as
/// ranges, the next free slot lists their widths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinPlan {
    pub kind: JoinKind,
    pub sides: [JoinSide; 2],
    /// For each column of the key, whether NULL matches NULL.
    pub nulls_match: Vec<bool>,
    /// What a pair with equal keys must satisfy, over the left and then the right columns. The
    /// inequalities behind the bands come first, so that a pair outside a band cannot fail.
    pub conditions: Vec<Expr>,
    /// The columns to emit, among the left and then the right ones.
    pub output: Vec<usize>,
    /// How to read the right side's rows from a table. That side then has no slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookup: Option<TableLookup>,
}

/// The right side of a lookup join, whose key begins with columns of a table's primary key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableLookup {
    pub table: RelationId,
    pub vnode_count: u32,
    /// How many leading columns the join key and the primary key have in common.
    pub key_columns: usize,
    pub is_whole_key: bool,
    /// The columns to read, each with the value that it has in rows stored before it was added.
    pub columns: Vec<(ColumnId, Datum)>,
    /// Which of the table's rows belong to the side. Like `row`, it reads `columns` and cannot fail.
    pub filter: Option<Expr>,
    /// The side's columns.
    pub row: Vec<Expr>,
    /// Whether the key is whole and neither side ever retracts a row. A left row is then stored
    /// only if the table lacks its key.
    pub is_append_only: bool,
}

impl JoinPlan {
    /// Whether the join keeps the rows of this side in its state.
    pub fn stores(&self, port: usize) -> bool {
        port == 0 || self.lookup.is_none()
    }

    /// Whether the output depends on a row of this side having no partner at all.
    pub fn counts_partners(kind: JoinKind, port: usize) -> bool {
        match kind {
            JoinKind::Inner => false,
            JoinKind::Left | JoinKind::Semi | JoinKind::Anti => port == 0,
            JoinKind::Right => port == 1,
            JoinKind::Full => true,
        }
    }
}

/// How one side of a join is stored: by `key`, then by the column of `band`, then by `rest`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinSide {
    pub width: usize,
    pub key: Vec<usize>,
    pub band: Option<Band>,
    /// The columns that tell rows of one key apart.
    pub rest: Vec<usize>,
    /// No two rows agree on `key` and `rest`, so a row can be written without reading its count.
    pub is_unique: bool,
}

impl JoinSide {
    pub fn has_ranges(&self) -> bool {
        self.band.as_ref().is_some_and(|band| band.is_of_ranges)
    }
}

/// What a join's condition says about one column of a side, given a row of the other side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Band {
    pub column: usize,
    /// Columns of the other side that `column` must not be less than.
    pub lower: Vec<usize>,
    /// Columns of the other side that `column` must not be greater than.
    pub upper: Vec<usize>,
    /// There is one bound, and the join reads it for nothing else. When only the bound changes,
    /// only the rows between its old and its new value are affected.
    pub is_threshold: bool,
    /// The bounds that are no bound at all where they are NULL.
    #[serde(default)]
    pub open: Vec<usize>,
    /// One of several bounds that the join reads for nothing else, and that acts like a threshold.
    #[serde(default)]
    pub moving: Option<usize>,
    /// Whether `column` is the [key of a range](crate::types::WidthClass) between two other
    /// columns. Then `lower` bounds the range's end, and `upper` its start.
    #[serde(default)]
    pub is_of_ranges: bool,
}

/// How the rows of a top-n or a window are stored, in slot 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrangement {
    pub partition: Vec<usize>,
    pub order: Vec<(usize, SortOrder)>,
    /// The columns that tell apart rows that are equal in `partition` and `order`.
    pub rest: Vec<usize>,
    /// Whether no two rows agree on `partition`, `order` and `rest`.
    pub is_unique: bool,
}

/// Passes on the first rows of each partition. Slot 1 holds the keys at which those rows begin and
/// end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TopNPlan {
    pub rows: Arrangement,
    pub offset: i64,
    /// Positive.
    pub limit: Option<i64>,
    pub with_ties: bool,
    /// Whether each row is followed by its `row_number()`. There is then a limit, and neither an
    /// offset nor ties.
    #[serde(default)]
    pub is_numbered: bool,
    /// Whether no input row is ever retracted, so that the rows past the limit are not stored.
    #[serde(default)]
    pub is_append_only: bool,
}

/// Gives the input's columns and then the calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowPlan {
    pub rows: Arrangement,
    /// The same order as that of `rows`, in the form that the calls take.
    pub order: Vec<SortKey>,
    pub calls: Vec<WindowCall>,
    /// If all calls have RANGE frames with offsets, the greatest distance between the
    /// [positions](crate::types::Datum::position) of two sort keys in one frame or its row. It is
    /// the bits of an `f64`, so that it is stored exactly.
    #[serde(default)]
    pub key_margin: Option<u64>,
}

/// Gives the input's columns and then the calls, which all have one
/// [course](crate::expr::Course). Slot 0 holds the calls' carries with each row, or with each group
/// of peers. In the latter case slot 1 holds the rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningPlan {
    /// The order is that in which the calls take the rows, so it may be the window's reversed.
    pub rows: Arrangement,
    pub calls: Vec<WindowCall>,
    pub is_by_peers: bool,
}

/// Gives the input's columns and then whether `column op bound` holds at present. Slot 0 holds the
/// rows, and slot 1 the time up to which the output is right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TemporalPlan {
    pub column: usize,
    pub op: CompareOp,
    /// An expression that reads the current time as column 0.
    pub bound: Expr,
}

/// Gives one row, with a time at which the `readings` had their present values. Slot 0 holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClockPlan {
    /// Expressions that read the time as column 0.
    pub readings: Vec<Expr>,
}
