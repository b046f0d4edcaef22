//! Casts to a domain, and a domain's default.
//!
//! A value becomes one of a domain by a cast to the type beneath it, and then an
//! [`ExprKind::Checked`] node that holds the domain's bound constraints.

use std::sync::Arc;

use super::coerce::Operand;
use super::state::Binder;
use super::{BindContext, ExpressionRole};
use crate::catalog::NamedType;
use crate::error::{Result, sql_error};
use crate::expr::{DomainRules, Expr, ExprKind};
use crate::parser;
use crate::plan::ColumnId;
use crate::types::{DataType, UserType};

impl BindContext<'_> {
    /// Returns `None` unless the type is a domain or an array of one.
    pub fn domain_rules(&self, ty: DataType) -> Result<Option<Arc<DomainRules>>> {
        ty.has_domain().then(|| Binder::new(*self, None).rules_of(ty)).transpose()
    }

    /// Makes a value of type `ty` pass the constraints of that type, if it has any.
    pub fn checked(&self, value: Expr) -> Result<Expr> {
        let ty = value.ty;
        if ty.has_domain() { Binder::new(*self, None).checked(value, ty) } else { Ok(value) }
    }

    /// The value of a column that has no default of its own.
    pub(super) fn default_of_type(&self, ty: DataType) -> Result<Expr> {
        let (DataType::User(user), true) = (ty, ty.has_domain()) else { return Ok(Expr::null(ty)) };
        let domain = self.entry_of(user)?;
        let value = match &domain.default {
            Some(default) => {
                let on = self.catalog.value_relation(domain);
                self.bind_expression(default, &on, ExpressionRole::Default(ColumnId(0)))?
            }
            None => Expr::null(ty.base()),
        };
        Binder::new(*self, None).checked(value, ty)
    }

    fn entry_of(&self, user: UserType) -> Result<&Arc<NamedType>> {
        let missing = || sql_error!(UndefinedObject, "type \"{}\" does not exist", user.name);
        self.catalog.named_type(user.id).ok_or_else(missing)
    }
}

impl Binder<'_> {
    /// Casts to a domain or an array of one.
    pub(super) fn convert_to_domain(
        &mut self,
        operand: Operand,
        ty: DataType,
        is_explicit: bool,
    ) -> Result<Expr> {
        let value = match ty.without_domains() {
            // There is no type beneath an array of a domain over arrays.
            beneath if beneath.has_domain() => self.coerce_unchecked(operand, beneath)?,
            beneath => self.convert(operand, beneath, ty.domain_typmod(), is_explicit)?,
        };
        self.checked(value, ty)
    }

    /// `value` already has the form of a value of `ty`.
    pub(super) fn checked(&mut self, value: Expr, ty: DataType) -> Result<Expr> {
        Ok(Expr { kind: ExprKind::Checked { arg: value.into(), rules: self.rules_of(ty)? }, ty })
    }

    fn rules_of(&mut self, ty: DataType) -> Result<Arc<DomainRules>> {
        if let Some(known) = self.domain_rules.iter().find(|rules| rules.ty == ty) {
            return Ok(known.clone());
        }
        let context = self.context;
        let ty = context.catalog.current(ty);
        let mut rules = DomainRules { ty, is_not_null: false, checks: Vec::new(), items: None };
        match ty {
            DataType::Array(element) => {
                rules.items = Some(Arc::unwrap_or_clone(self.rules_of(*element)?).into());
            }
            DataType::User(user) if let Some((base, _)) = user.over() => {
                if base.has_domain() {
                    let inherited = super::with_stack(|| self.rules_of(base))?;
                    rules = DomainRules { ty, ..Arc::unwrap_or_clone(inherited) };
                }
                self.add_own_rules(context.entry_of(user)?, &mut rules)?;
            }
            _ => {}
        }
        let rules = Arc::new(rules);
        self.domain_rules.push(rules.clone());
        Ok(rules)
    }

    fn add_own_rules(&mut self, domain: &NamedType, rules: &mut DomainRules) -> Result<()> {
        let on = self.context.catalog.value_relation(domain);
        rules.is_not_null |= domain.is_not_null;
        for check in &domain.checks {
            let condition = self.in_definition(&check.condition, |binder| {
                let (expr, own) = (
                    parser::parse_expression(&check.condition.sql)?,
                    check.condition.resolved_names.first(),
                );
                binder.row_expression(&expr, &on, own, ExpressionRole::Check)
            })?;
            rules.checks.push((check.name.clone(), condition));
        }
        Ok(())
    }
}
