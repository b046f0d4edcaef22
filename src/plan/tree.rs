//! The relational operators.
//!
//! Columns have no names here: an expression reads its operator's input row by position.

use serde::{Deserialize, Serialize};

use super::{ColumnId, Lookup, RelationId, SharedScan, Write};
use crate::expr::{AggregateCall, Expr, SetCall, SortKey, WindowCall};
use crate::types::DataType;

#[derive(Clone, Debug, PartialEq)]
pub enum Plan {
    Scan(Scan),
    Values {
        rows: Vec<Vec<Expr>>,
        types: Vec<DataType>,
    },
    Filter {
        input: Box<Plan>,
        predicate: Expr,
    },
    Project {
        input: Box<Plan>,
        exprs: Vec<Expr>,
    },
    /// Gives the input's columns, then those of the set-returning calls, and then an int8 row
    /// number if `ordinality` is set.
    Expand {
        input: Box<Plan>,
        calls: Vec<SetCall>,
        ordinality: bool,
    },
    Join(Box<Join>),
    /// LATERAL, inner or left: `right` runs for each left row, with `args` (over the left row) as
    /// its `Outer` values. `condition` reads left then right columns, and its `Outer` values are
    /// those of the enclosing scope.
    Apply {
        kind: JoinKind,
        left: Box<Plan>,
        right: Box<Plan>,
        args: Vec<Expr>,
        condition: Option<Expr>,
    },
    /// Gives the keys and then the calls' results. Without keys it gives exactly one row. DISTINCT
    /// is an aggregate without calls, and grouping sets are a union of aggregates.
    Aggregate {
        input: Box<Plan>,
        keys: Vec<Expr>,
        calls: Vec<AggregateCall>,
    },
    /// Gives the input's columns and then the calls' results.
    Window {
        input: Box<Plan>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<WindowCall>,
    },
    Sort {
        input: Box<Plan>,
        order: Vec<SortKey>,
    },
    /// Gives the first rows of each partition, by `order` or else in the input's order. Without a
    /// partition the output is sorted by `order`. DISTINCT ON is a partition with limit 1. `offset`
    /// and `limit` are int8 and read no columns.
    TopN {
        input: Box<Plan>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        offset: Option<Expr>,
        limit: Option<Expr>,
        with_ties: bool,
    },
    /// UNION ALL.
    Union(Vec<Plan>),
    SetOp {
        kind: SetOpKind,
        all: bool,
        left: Box<Plan>,
        right: Box<Plan>,
    },
    /// The rows of `Query::ctes[index]`.
    Cte {
        index: usize,
        types: Vec<DataType>,
    },
    /// The rows of a plan that several parts of a view read. A one-shot query has none.
    Shared(SharedScan),
    /// WITH RECURSIVE. It runs `seed`, and then runs `step` over the rows of the previous round
    /// until a round gives no rows.
    Recursive {
        id: usize,
        seed: Box<Plan>,
        step: Box<Plan>,
        distinct: bool,
        /// In a view, the column that holds the number of the round that found the row. The step
        /// keeps the rounds apart by it, and so can run over the rows of all rounds at once.
        round: Option<usize>,
    },
    /// The rows of the last round of the enclosing `Recursive` with this id.
    WorkTable {
        id: usize,
        types: Vec<DataType>,
    },
    /// FOR UPDATE or FOR SHARE. It locks the rows whose locators are in the given columns, skipping
    /// NULL locators, and passes its input on.
    Lock {
        input: Box<Plan>,
        locators: Vec<(RelationId, usize)>,
        wait: LockWait,
    },
    Write(Box<Write>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SetOpKind {
    Intersect,
    Except,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockWait {
    Block,
    NoWait,
    SkipLocked,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    pub relation: RelationId,
    pub columns: Vec<(ColumnId, DataType)>,
    pub lookup: Option<Box<Lookup<Expr>>>,
}

/// The binder leaves `keys` empty and puts all of ON in `condition`, which reads left columns, then
/// right.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Plan,
    pub right: Plan,
    pub keys: Vec<JoinKey>,
    pub condition: Option<Expr>,
    pub lookup: Option<JoinLookup>,
}

/// A way to read only the matching rows of one side, if the other turns out to be small.
#[derive(Clone, Debug, PartialEq)]
pub struct JoinLookup {
    /// The side that is narrowed.
    pub side: Side,
    /// The way from that side down to the scan, as the number of the input to take at each node.
    pub path: Vec<usize>,
    /// The index to read, or `None` to use the storage key.
    pub index: Option<RelationId>,
    /// For each leading column of the index, the position in [`Join::keys`] of the key that gives
    /// its value.
    pub keys: Vec<usize>,
    /// With more rows than this on the other side, a scan is cheaper.
    pub max_rows: usize,
    /// If the scan is one branch of a union, as a partition is, the lookups into the other branches.
    pub branches: Vec<JoinLookup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// Each side's expression reads that side's own row.
#[derive(Clone, Debug, PartialEq)]
pub struct JoinKey {
    pub left: Expr,
    pub right: Expr,
    pub nulls_match: bool,
}

/// Semi and anti joins give the left columns only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

impl Side {
    pub fn other(self) -> Side {
        self.pick(Side::Right, Side::Left)
    }

    pub fn pick<T>(self, left: T, right: T) -> T {
        match self {
            Side::Left => left,
            Side::Right => right,
        }
    }
}

impl Join {
    pub fn input(&self, side: Side) -> &Plan {
        side.pick(&self.left, &self.right)
    }
}

impl JoinKey {
    pub fn expr(&self, side: Side) -> &Expr {
        side.pick(&self.left, &self.right)
    }
}

impl JoinKind {
    /// Whether a row of that side without a match is in the result.
    pub fn keeps_unmatched(self, side: Side) -> bool {
        side.pick(self.keeps_unmatched_left(), self.keeps_unmatched_right())
    }

    /// Whether a left row without a match is in the result.
    pub fn keeps_unmatched_left(self) -> bool {
        matches!(self, Self::Left | Self::Full | Self::Anti)
    }

    /// Whether a right row without a match is in the result.
    pub fn keeps_unmatched_right(self) -> bool {
        matches!(self, Self::Right | Self::Full)
    }

    /// Whether the result has the right side's columns.
    pub fn gives_right(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }
}

impl Plan {
    /// The plan that gives one row with no columns, as a SELECT without FROM reads.
    pub fn unit() -> Plan {
        Plan::Values { rows: vec![Vec::new()], types: Vec::new() }
    }

    pub fn filter(self, predicate: Expr) -> Plan {
        Plan::Filter { input: Box::new(self), predicate }
    }

    pub fn project(self, exprs: Vec<Expr>) -> Plan {
        Plan::Project { input: Box::new(self), exprs }
    }

    pub fn join(kind: JoinKind, left: Plan, right: Plan, condition: Option<Expr>) -> Plan {
        Plan::Join(Box::new(Join { kind, left, right, keys: Vec::new(), condition, lookup: None }))
    }

    /// Moves the plan out, for a rewrite in place, and leaves an empty one.
    pub fn take(&mut self) -> Plan {
        std::mem::replace(self, Plan::Union(Vec::new()))
    }

    /// A reference to each output column.
    pub fn column_exprs(&self) -> Vec<Expr> {
        self.types().into_iter().enumerate().map(|(index, ty)| Expr::column(index, ty)).collect()
    }

    pub fn types(&self) -> Vec<DataType> {
        let mut types = Vec::new();
        self.for_each_type(&mut |ty| types.push(ty));
        types
    }

    pub fn width(&self) -> usize {
        let mut width = 0;
        self.for_each_type(&mut |_| width += 1);
        width
    }

    pub(super) fn for_each_type(&self, f: &mut impl FnMut(DataType)) {
        match self {
            Plan::Scan(scan) => scan.columns.iter().for_each(|(_, ty)| f(*ty)),
            Plan::Shared(scan) => scan.types().for_each(f),
            Plan::Values { types, .. }
            | Plan::Cte { types, .. }
            | Plan::WorkTable { types, .. } => types.iter().copied().for_each(f),
            Plan::Filter { input, .. }
            | Plan::Sort { input, .. }
            | Plan::TopN { input, .. }
            | Plan::Lock { input, .. }
            | Plan::SetOp { left: input, .. }
            | Plan::Recursive { seed: input, .. } => input.for_each_type(f),
            Plan::Project { exprs, .. } => exprs.iter().for_each(|expr| f(expr.ty)),
            Plan::Expand { input, calls, ordinality } => {
                input.for_each_type(f);
                let ordinal = ordinality.then_some(DataType::Int8);
                calls.iter().flat_map(|call| &call.types).copied().chain(ordinal).for_each(f);
            }
            Plan::Join(join) => {
                join.left.for_each_type(f);
                if join.kind.gives_right() {
                    join.right.for_each_type(f);
                }
            }
            Plan::Apply { kind, left, right, .. } => {
                left.for_each_type(f);
                if kind.gives_right() {
                    right.for_each_type(f);
                }
            }
            Plan::Aggregate { keys, calls, .. } => {
                keys.iter().map(|key| key.ty).chain(calls.iter().map(|call| call.ty)).for_each(f);
            }
            Plan::Window { input, calls, .. } => {
                input.for_each_type(f);
                calls.iter().for_each(|call| f(call.ty));
            }
            Plan::Union(inputs) => inputs.iter().take(1).for_each(|input| input.for_each_type(f)),
            Plan::Write(write) => {
                write.target.types.iter().for_each(|ty| f(*ty));
                if write.action.gives_input() {
                    write.input.for_each_type(f);
                }
            }
        }
    }
}
