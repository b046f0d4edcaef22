//! A fragment's last projection builds no row. Its outputs read each column where it already is:
//! in the projection's input, among the values that it has computed, or in the plan.

use crate::expr::{Expr, ExprKind};
use crate::plan::fragment::Transform;
use crate::types::{Datum, row};

/// Where the value of one output column is.
#[derive(Clone, Copy)]
pub enum Pick<'a> {
    Input(usize),
    Computed(usize),
    Literal(&'a Datum),
}

/// The values that picks refer to, for one row.
#[derive(Clone, Copy)]
pub struct Sources<'r> {
    pub input: &'r [Datum],
    pub computed: &'r [Datum],
}

/// The columns of an output. The default has those of the input, however many they are.
#[derive(Clone, Default)]
pub struct Picks<'a>(Option<Vec<Pick<'a>>>);

impl<'r> Sources<'r> {
    #[inline(always)]
    pub fn get(self, pick: Pick<'r>) -> &'r Datum {
        match pick {
            Pick::Input(at) => &self.input[at],
            Pick::Computed(at) => &self.computed[at],
            Pick::Literal(value) => value,
        }
    }
}

impl<'a> Picks<'a> {
    /// Returns a projection's columns, and the expressions that must be computed for them, each
    /// with its position in the projection.
    pub fn of_projection(exprs: &'a [Expr]) -> (Self, Vec<(usize, &'a Expr)>) {
        let mut computed = Vec::new();
        let picks = exprs.iter().enumerate().map(|(position, expr)| {
            Self::default().of(expr).unwrap_or_else(|| {
                computed.push((position, expr));
                Pick::Computed(computed.len() - 1)
            })
        });
        (Self(Some(picks.collect())), computed)
    }

    /// Returns the columns after `transforms`, or None unless those only pick columns and literals.
    pub fn through(&self, transforms: &'a [Transform]) -> Option<Self> {
        transforms.iter().try_fold(self.clone(), |picks, transform| {
            let Transform::Project(exprs) = transform else { return None };
            Some(Self(Some(exprs.iter().map(|expr| picks.of(expr)).collect::<Option<_>>()?)))
        })
    }

    /// Returns None unless the expression is a column or a literal.
    pub fn of(&self, expr: &'a Expr) -> Option<Pick<'a>> {
        match &expr.kind {
            ExprKind::Column(at) => Some(self.column(*at)),
            ExprKind::Literal(value) => Some(Pick::Literal(value)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn column(&self, at: usize) -> Pick<'a> {
        self.0.as_ref().map_or(Pick::Input(at), |picks| picks[at])
    }

    /// Appends the output's row.
    #[inline]
    pub fn encode(&self, sources: Sources<'_>, out: &mut Vec<u8>) {
        let Some(picks) = &self.0 else { return row::encode(sources.input, out) };
        row::put_varint(picks.len() as u64, out);
        picks.iter().for_each(|pick| row::put_value(sources.get(*pick), out));
    }
}

/// Whether a transform is a projection that computes nothing.
pub fn only_picks(transform: &Transform) -> bool {
    let is_pick = |expr: &Expr| matches!(expr.kind, ExprKind::Column(_) | ExprKind::Literal(_));
    matches!(transform, Transform::Project(exprs) if exprs.iter().all(is_pick))
}
