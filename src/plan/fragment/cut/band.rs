//! Chooses the order in which a side of a join is stored, from the inequalities between the sides.

use super::Inputs;
use crate::error::Result;
use crate::expr::Expr;
use crate::plan::JoinKind;
use crate::plan::fragment::inequality::Inequality;
use crate::plan::fragment::{Band, JoinPlan};

/// A column of one side of the join: the side's port, and the column's position among that side's
/// inputs.
pub type SideColumn = (usize, usize);

/// A join, as far as its bands depend on it.
pub struct Bounds<'a> {
    pub kind: JoinKind,
    pub inequalities: &'a [Inequality<SideColumn>],
    /// The columns that the join uses apart from the inequalities.
    pub read: &'a [SideColumn],
}

impl Bounds<'_> {
    /// The band that confines a side's rows most tightly. It may ask `inputs` for one more column.
    /// `has_one_partner` says that the other side has at most one row for each key.
    pub fn band(
        &self,
        port: usize,
        inputs: &mut Inputs,
        has_one_partner: bool,
    ) -> Result<Option<Band>> {
        let own = self.operands().filter(|place| place.0 == port);
        let bands: Vec<_> = own.map(|place| self.around(place)).collect();
        // A NULL that matches would lie outside the band.
        let plain = bands.iter().filter(|band| !self.is_open((port, band.column)));
        let plain = plain.min_by_key(|band| band.lower.is_empty() || band.upper.is_empty());
        if plain.is_some_and(|band| !band.lower.is_empty() && !band.upper.is_empty()) {
            return Ok(plain.cloned());
        }

        // A start that is bounded above and an end that is bounded below make a range. It must
        // contain a value of the other side, or else overlap a range of it.
        let ranges = bands.iter().flat_map(|start| bands.iter().map(move |end| (start, end)));
        let contains =
            |start: &Band, end: &Band| start.upper.iter().any(|it| end.lower.contains(it));
        let range = ranges
            .filter(|(start, end)| !start.upper.is_empty() && !end.lower.is_empty())
            .filter(|(start, end)| {
                inputs.exprs[start.column].ty == inputs.exprs[end.column].ty || contains(start, end)
            })
            .filter(|(start, end)| !has_one_partner || contains(start, end))
            .min_by_key(|(start, end)| !contains(start, end));
        let Some((start, end)) = range else { return Ok(plain.cloned()) };
        let ends = [start, end].map(|band| inputs.exprs[band.column].clone());
        Ok(Some(Band {
            column: inputs.add(Expr::call("freshet_range_key", ends.to_vec())?),
            lower: end.lower.clone(),
            upper: start.upper.clone(),
            open: [&start.open[..], &end.open].concat(),
            is_of_ranges: true,
            is_threshold: false,
            moving: None,
        }))
    }

    /// What the inequalities say about one column.
    fn around(&self, place: SideColumn) -> Band {
        let terms = || self.inequalities.iter();
        let lower = terms().filter(|term| term.greater == place).map(|term| term.less.1);
        let upper = terms().filter(|term| term.less == place).map(|term| term.greater.1);
        let (lower, upper): (Vec<_>, Vec<_>) = (lower.collect(), upper.collect());
        let (other, bounds) = (1 - place.0, [&lower[..], &upper[..]].concat());
        let only_bounds = |&at: &usize| {
            !JoinPlan::counts_partners(self.kind, other)
                && !self.read.contains(&(other, at))
                && self.operands().filter(|operand| *operand == (other, at)).count() == 1
        };
        let open: Vec<_> = bounds.iter().copied().filter(|&at| self.is_open((other, at))).collect();
        Band {
            column: place.1,
            is_threshold: matches!(bounds[..], [bound] if only_bounds(&bound)),
            moving: open.iter().copied().find(only_bounds),
            is_of_ranges: false,
            lower,
            upper,
            open,
        }
    }

    fn operands(&self) -> impl Iterator<Item = SideColumn> {
        self.inequalities.iter().flat_map(|term| [term.less, term.greater])
    }

    /// Whether a row may match although this column is NULL.
    fn is_open(&self, place: SideColumn) -> bool {
        self.inequalities.iter().any(|term| {
            term.open == Some(place)
                || (term.is_loose && [term.less, term.greater].contains(&place))
        })
    }
}
