//! Walks over an expression, and the questions that they answer.

use std::collections::BTreeSet;

use smallvec::{SmallVec, smallvec};

use super::{Expr, ExprKind, Volatility, cast};
use crate::types::{Category, Typmod};

/// The children of a node, shared or mutable as `$kind` is.
macro_rules! children {
    ($kind:expr, $($mutability:tt)?) => {{
        let children: SmallVec<[& $($mutability)? Expr; 4]> = match & $($mutability)? $kind {
            ExprKind::Literal(_)
            | ExprKind::Column(_)
            | ExprKind::Outer(_)
            | ExprKind::Parameter(_) => SmallVec::new(),
            ExprKind::Cast { arg: child, .. }
            | ExprKind::Checked { arg: child, .. }
            | ExprKind::Not(child)
            | ExprKind::IsNull(child)
            | ExprKind::Fails(child)
            | ExprKind::Field { record: child, .. } => smallvec![& $($mutability)? **child],
            ExprKind::Compare { left, right, .. }
            | ExprKind::Quantified { value: left, array: right, .. } => {
                smallvec![& $($mutability)? **left, & $($mutability)? **right]
            }
            ExprKind::Call { args: list, .. }
            | ExprKind::And(list)
            | ExprKind::Or(list)
            | ExprKind::Coalesce(list)
            | ExprKind::Array(list)
            | ExprKind::Record { fields: list, .. }
            | ExprKind::Let { args: list, .. }
            | ExprKind::Subquery { args: list, .. } => SmallVec::from_iter(list),
            ExprKind::Case { branches, otherwise } => IntoIterator::into_iter(branches)
                .flat_map(|(condition, result)| [condition, result])
                .chain([& $($mutability)? **otherwise])
                .collect(),
        };
        children.into_iter()
    }};
}

impl Expr {
    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        children!(self.kind,)
    }

    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        children!(self.kind, mut)
    }

    /// Parents come before their children.
    pub fn visit(&self, visitor: &mut impl FnMut(&Expr)) {
        visitor(self);
        self.children().for_each(|child| child.visit(visitor));
    }

    /// Children come before their parents, so a replacement is not itself rewritten.
    pub fn rewrite(&mut self, rewriter: &mut impl FnMut(&mut Expr)) {
        self.children_mut().for_each(|child| child.rewrite(rewriter));
        rewriter(self);
    }

    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.children().any(|child| child.any(test))
    }

    pub fn columns(&self) -> BTreeSet<usize> {
        let mut columns = BTreeSet::new();
        self.visit(&mut |expr| {
            if let ExprKind::Column(index) = expr.kind {
                columns.insert(index);
            }
        });
        columns
    }

    pub fn map_columns(&mut self, map: &impl Fn(usize) -> usize) {
        self.rewrite(&mut |expr| {
            if let ExprKind::Column(index) = &mut expr.kind {
                *index = map(*index);
            }
        });
    }

    /// The greatest volatility of any node in the expression. It does not look into the plans of
    /// subqueries.
    pub fn volatility(&self) -> Volatility {
        let own = match &self.kind {
            ExprKind::Call { function, args } if !(function.is_immutable_for)(args) => {
                function.volatility
            }
            ExprKind::Cast { arg, .. } => cast::volatility(arg.ty, self.ty),
            ExprKind::Checked { rules, .. } => rules.volatility(),
            ExprKind::Quantified { test, .. } => test.volatility(),
            ExprKind::Let { body, .. } => body.volatility(),
            _ => Volatility::Immutable,
        };
        self.children().map(Self::volatility).fold(own, Ord::max)
    }

    /// Whether this node turns an enum's values into their labels, or labels into values, or reads
    /// a user's type in some other way. ALTER TYPE can change what such a node gives.
    pub fn reads_user_type(&self) -> bool {
        let has_enum = |expr: &Expr| expr.ty.enum_within().is_some();
        match &self.kind {
            ExprKind::Cast { arg, .. } => has_enum(arg) != has_enum(self),
            ExprKind::Call { function, args } if function.reads_types => {
                args.iter().any(|arg| arg.ty.user_type().is_some())
            }
            ExprKind::Call { args, .. } => {
                let may_print = matches!(self.ty.category(), Category::String | Category::User);
                may_print && args.iter().any(has_enum)
            }
            ExprKind::Record { fields, .. } => fields.iter().any(has_enum),
            _ => false,
        }
    }

    /// False only if no row can make it raise an error.
    pub fn can_fail(&self) -> bool {
        let own = match &self.kind {
            ExprKind::Fails(_) => return false,
            ExprKind::Call { function, args } => !(function.is_infallible)(args),
            ExprKind::Cast { arg, typmod, .. } => {
                *typmod != Typmod::NONE || cast::can_fail(arg.ty, self.ty)
            }
            ExprKind::Quantified { test, .. } => test.can_fail(),
            ExprKind::Let { body, .. } => body.can_fail(),
            ExprKind::Subquery { .. } | ExprKind::Checked { .. } => true,
            _ => false,
        };
        own || self.children().any(Self::can_fail)
    }

    /// Whether ordinary values make it fail, as a zero divisor or a cast of the wrong text does.
    /// Other expressions that [can fail](Self::can_fail) do so only on overflow or at a limit.
    pub fn is_partial(&self) -> bool {
        let own = match &self.kind {
            ExprKind::Fails(_) => return false,
            ExprKind::Call { function, args } => (function.is_partial)(args),
            ExprKind::Cast { arg, .. } => {
                let is_parsed = matches!(arg.ty.category(), Category::String | Category::User);
                (is_parsed || self.ty.is_integer()) && cast::can_fail(arg.ty, self.ty)
            }
            ExprKind::Checked { .. } => true,
            _ => false,
        };
        own || self.children().any(Self::is_partial)
    }
}
