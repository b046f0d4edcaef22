//! The expression tree and its constructors.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{DomainRules, FunctionRef, resolve_function, resolve_operator};
use crate::error::Result;
use crate::types::{DataType, Datum, SortOrder, Typmod};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: DataType,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExprKind {
    Literal(Datum),
    /// A column of the operator's input row.
    Column(usize),
    /// An argument of the nearest enclosing subquery. There is no depth: a deeper level is handed
    /// its values through `args`.
    Outer(usize),
    /// `$n`, counted from 0.
    Parameter(usize),
    /// Functions and operators alike.
    Call {
        function: FunctionRef,
        args: Vec<Expr>,
    },
    /// Casts to [`Expr::ty`], and then applies the type modifier.
    Cast {
        arg: Box<Expr>,
        typmod: Typmod,
        is_explicit: bool,
    },
    /// Gives the value as it is, unless it breaks the rules of a domain. The conditions in `rules`
    /// do not count among the children.
    Checked {
        arg: Box<Expr>,
        rules: Arc<DomainRules>,
    },
    /// The sides have one type, or are both integers, or are each text, varchar or name.
    Compare {
        op: CompareOp,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    /// The value itself is NULL. The binder expands the test of a row into tests of its fields.
    IsNull(Box<Expr>),
    /// Whether evaluating the operand raises an error. Only the planner of views makes this node,
    /// to put an error off until a row needs the value.
    Fails(Box<Expr>),
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    Coalesce(Vec<Expr>),
    /// `value op ANY (array)` or `ALL`, and IN lists. `test` reads the value as column 0 and an
    /// element as column 1, so it does not count among the children.
    Quantified {
        all: bool,
        test: Box<Expr>,
        value: Box<Expr>,
        array: Box<Expr>,
    },
    Array(Vec<Expr>),
    Record {
        fields: Vec<Expr>,
        names: Option<Arc<[SmolStr]>>,
    },
    Field {
        record: Box<Expr>,
        index: usize,
    },
    /// Evaluates each argument once. `body` reads their values as its columns, so it does not count
    /// among the children. Some argument is volatile, which keeps this node out of views.
    Let {
        args: Vec<Expr>,
        body: Box<Expr>,
    },
    /// One of the query's subqueries, run with `args` as its outer values.
    Subquery {
        id: usize,
        args: Vec<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CompareOp {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    /// Equality under which NULL is a value like any other.
    NotDistinct,
}

impl CompareOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
        }
    }

    /// The same comparison with its operands swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            Self::Eq | Self::NotEq | Self::NotDistinct => self,
        }
    }

    #[inline]
    pub fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::Eq | Self::NotDistinct => ordering.is_eq(),
            Self::NotEq => ordering.is_ne(),
            Self::Lt => ordering.is_lt(),
            Self::LtEq => ordering.is_le(),
            Self::Gt => ordering.is_gt(),
            Self::GtEq => ordering.is_ge(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SortKey {
    pub expr: Expr,
    pub order: SortOrder,
}

impl Expr {
    pub fn literal(value: Datum, ty: DataType) -> Self {
        Self { kind: ExprKind::Literal(value), ty }
    }

    pub fn column(index: usize, ty: DataType) -> Self {
        Self { kind: ExprKind::Column(index), ty }
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(Datum::Bool(value), DataType::Bool)
    }

    pub fn null(ty: DataType) -> Self {
        Self::literal(Datum::Null, ty)
    }

    fn predicate(kind: ExprKind) -> Self {
        Self { kind, ty: DataType::Bool }
    }

    pub fn compare(op: CompareOp, left: Self, right: Self) -> Self {
        Self::predicate(ExprKind::Compare { op, left: Box::new(left), right: Box::new(right) })
    }

    /// The AND of the terms, with nested ANDs flattened. It is TRUE if there are no terms.
    pub fn and(terms: Vec<Self>) -> Self {
        let terms = terms.into_iter().flat_map(Self::into_conjuncts).collect();
        Self::connect(terms, true, ExprKind::And)
    }

    /// The OR of the terms, with nested ORs flattened. It is FALSE if there are no terms.
    pub fn or(terms: Vec<Self>) -> Self {
        let terms = terms.into_iter().flat_map(Self::into_disjuncts).collect();
        Self::connect(terms, false, ExprKind::Or)
    }

    fn connect(mut terms: Vec<Self>, if_empty: bool, kind: fn(Vec<Self>) -> ExprKind) -> Self {
        match terms.len() {
            0 => Self::boolean(if_empty),
            1 => terms.remove(0),
            _ => Self::predicate(kind(terms)),
        }
    }

    pub fn negated(self) -> Self {
        match self.kind {
            ExprKind::Not(inner) => *inner,
            _ => Self::predicate(ExprKind::Not(Box::new(self))),
        }
    }

    #[expect(clippy::wrong_self_convention, reason = "it builds SQL's IS NULL")]
    pub fn is_null(self) -> Self {
        Self::predicate(ExprKind::IsNull(Box::new(self)))
    }

    pub fn fails(self) -> Self {
        Self::predicate(ExprKind::Fails(Box::new(self)))
    }

    /// Calls a built-in function or operator by name, casting the arguments as it requires.
    pub fn call(name: &str, args: Vec<Self>) -> Result<Self> {
        let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
        let is_operator = super::function::is_operator_name(name);
        let resolved = if is_operator { resolve_operator } else { resolve_function }(name, &types)?;
        let args = args.into_iter().zip(resolved.arg_types).map(|(arg, ty)| arg.cast(ty)).collect();
        Ok(Self {
            kind: ExprKind::Call { function: resolved.function, args },
            ty: resolved.returns,
        })
    }

    /// Does not check that such a cast exists.
    pub fn cast(self, ty: DataType) -> Self {
        if self.ty == ty {
            return self;
        }
        let kind = ExprKind::Cast { arg: Box::new(self), typmod: Typmod::NONE, is_explicit: false };
        Self { kind, ty }
    }

    pub fn as_literal(&self) -> Option<&Datum> {
        match &self.kind {
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// The terms that must all hold. TRUE has none.
    pub fn into_conjuncts(self) -> Vec<Self> {
        match self.kind {
            ExprKind::And(terms) => terms.into_iter().flat_map(Self::into_conjuncts).collect(),
            ExprKind::Literal(Datum::Bool(true)) => Vec::new(),
            _ => vec![self],
        }
    }

    /// The terms of which one must hold. FALSE has none.
    pub fn into_disjuncts(self) -> Vec<Self> {
        match self.kind {
            ExprKind::Or(terms) => terms.into_iter().flat_map(Self::into_disjuncts).collect(),
            ExprKind::Literal(Datum::Bool(false)) => Vec::new(),
            _ => vec![self],
        }
    }
}
