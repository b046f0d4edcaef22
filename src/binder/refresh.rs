//! Brings a job's fragments up to date after ALTER TYPE or ALTER DOMAIN.
//!
//! Most views need nothing. A new value sorts among the old ones without moving them, and a renamed
//! label reaches a view as an update of the rows that hold it. A view is *outdated* only if its own
//! expressions produce something from the type's definition:
//!
//! | expression | is outdated by |
//! |---|---|
//! | a literal whose value is passed on, not only compared | the renaming of its label |
//! | a cast from text, or a function such as `enum_range` | any change of the labels or the name |
//! | a cast to a domain | any change of the constraints or the name |
//!
//! Constant folding leaves these expressions in the plan, so that they can be found here. An
//! outdated job keeps the shape of its fragments, gets new expressions, and is rebuilt.

use super::BindContext;
use crate::catalog::Catalog;
use crate::error::Result;
use crate::expr::{DomainRules, Expr, ExprKind, Volatility};
use crate::plan::fragment::{FragmentPlan, Transform};
use crate::types::DataType;

/// Returns the plan with the catalog's types, or `None` if that would give the same results.
pub fn refreshed(catalog: &Catalog, plan: &FragmentPlan) -> Result<Option<FragmentPlan>> {
    if catalog.types().next().is_none() {
        return Ok(None);
    }
    let context =
        BindContext { catalog, search_path: &[], zone: &plan.zone, evaluates: &|_| false };
    let (mut refresher, mut plan) = (Refresher { context, is_outdated: false }, plan.clone());
    for transform in plan.transforms.iter().chain(plan.forks.values().flatten()) {
        let Transform::Expand { calls, .. } = transform else { continue };
        let reading = calls.iter().filter(|call| call.function.reads_types);
        reading.flat_map(|call| &call.args).for_each(|arg| refresher.note_read(arg.ty));
    }
    plan.exprs_mut().into_iter().try_for_each(|expr| refresher.refresh(expr, false))?;
    Ok(refresher.is_outdated.then_some(plan))
}

struct Refresher<'a> {
    context: BindContext<'a>,
    is_outdated: bool,
}

impl Refresher<'_> {
    fn refresh(&mut self, expr: &mut Expr, is_compared: bool) -> Result<()> {
        let current = self.context.catalog.current(expr.ty);
        match &mut expr.kind {
            ExprKind::Literal(value) if current.enum_within().is_some() => {
                let relabelled = current.relabel(value);
                self.is_outdated |= !is_compared && relabelled != *value;
                *value = relabelled;
            }
            ExprKind::Cast { arg, .. } if arg.ty.enum_within().is_none() => {
                current.enum_within().into_iter().for_each(|_| self.note_read(expr.ty));
            }
            ExprKind::Call { function, args } if function.reads_types => {
                args.iter().for_each(|arg| self.note_read(arg.ty));
            }
            ExprKind::Checked { rules, .. } => {
                if let Some(new) = self.context.domain_rules(rules.ty)? {
                    check_maintainable(&new)?;
                    self.is_outdated |= !self.are_same(rules, &new)?;
                    *rules = new;
                }
            }
            _ => {}
        }
        expr.ty = current;
        let compares = matches!(expr.kind, ExprKind::Compare { .. } | ExprKind::Quantified { .. });
        expr.children_mut().try_for_each(|it| super::with_stack(|| self.refresh(it, compares)))
    }

    /// Notes that the result depends on the labels and the name that this version of a type has.
    fn note_read(&mut self, ty: DataType) {
        let current = self.context.catalog.current(ty);
        let mut versions = ty.user_types().zip(current.user_types());
        self.is_outdated |= versions.any(|(old, new)| *old != *new);
    }

    /// `==` holds between all versions of a type, so the old conditions are searched as well.
    fn are_same(&mut self, old: &DomainRules, new: &DomainRules) -> Result<bool> {
        for (_, condition) in &old.checks {
            self.refresh(&mut condition.clone(), false)?;
        }
        let items = old.items.as_ref().zip(new.items.as_ref());
        let has_same_items = items.map_or(Ok(true), |(old, new)| self.are_same(old, new))?;
        Ok(has_same_items && old == new && old.ty.name() == new.ty.name())
    }
}

fn check_maintainable(rules: &DomainRules) -> Result<()> {
    let ty = rules.ty;
    super::refuse(
        rules.volatility() > Volatility::Zoned,
        &format!("a constraint that is not immutable on {ty}, to which a materialized view casts,"),
    )
}
