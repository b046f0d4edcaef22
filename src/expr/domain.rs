//! The constraints of a domain, as a cast to it tests them.

use serde::{Deserialize, Serialize};

use super::{Env, Expr, Volatility};
use crate::error::{Result, bail, sql_error};
use crate::types::{DataType, Datum};

/// What a value must satisfy to be of a type that is a domain, or an array of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DomainRules {
    pub ty: DataType,
    pub is_not_null: bool,
    /// The named conditions, which read the value as column 0. Those of an underlying domain come
    /// first.
    pub checks: Vec<(String, Expr)>,
    /// The rules for each item, if the value is an array of a domain.
    pub items: Option<Box<DomainRules>>,
}

impl DomainRules {
    pub fn check(&self, value: &Datum, env: &dyn Env) -> Result<()> {
        let ty = self.ty;
        if let (Some(rules), Datum::Array(array)) = (&self.items, value) {
            array.items.iter().try_for_each(|item| rules.check(item, env))?;
        }
        if self.is_not_null && value.is_null() {
            bail!(NotNullViolation, "domain {ty} does not allow null values");
        }
        for (name, condition) in &self.checks {
            if condition.truth(std::slice::from_ref(value), env)? == Some(false) {
                let error = sql_error!(
                    CheckViolation,
                    "value for domain {ty} violates check constraint \"{name}\""
                );
                return Err(error.with_domain_constraint(name));
            }
        }
        Ok(())
    }

    pub fn volatility(&self) -> Volatility {
        let own = self.checks.iter().map(|(_, condition)| condition.volatility());
        let items = self.items.iter().map(|rules| rules.volatility());
        own.chain(items).fold(Volatility::Immutable, Ord::max)
    }
}
