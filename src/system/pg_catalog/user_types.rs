//! The values of enums, and the constraints of domains.

use super::part_oid;
use crate::catalog::{Catalog, DomainCheck, NamedType};
use crate::error::Result;
use crate::plan::RelationId;
use crate::system::names::Names;
use crate::system::table::{SystemTable, oid, row, table};
use crate::system::{Sources, restate};
use crate::types::Row;

pub(super) const TABLES: &[SystemTable] = &[table(
    3501,
    "pg_enum",
    "oid oid, enumtypid oid, enumsortorder float4, enumlabel name",
    labels,
)];

fn labels(sources: &Sources) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for entry in sources.catalog.types() {
        let values = entry.description.values();
        let mut orders: Vec<_> = values.iter().map(|it| it.position.to_f64() as f32).collect();
        // Positions that are very close are equal as floats, and are then numbered afresh.
        if !orders.is_sorted_by(|a, b| a < b) {
            orders = (1..=values.len()).map(|number| number as f32).collect();
        }
        for (place, (value, order)) in values.iter().zip(orders).enumerate() {
            let own = part_oid(RelationId(entry.id().0), place);
            rows.push(row![oid(own), oid(entry.id().0), order, value.label.clone()]);
        }
    }
    Ok(rows)
}

pub struct DomainConstraint<'a> {
    pub oid: u32,
    pub domain: &'a NamedType,
    pub check: &'a DomainCheck,
}

impl<'a> DomainConstraint<'a> {
    pub fn all(catalog: &'a Catalog) -> impl Iterator<Item = Self> {
        catalog.types().flat_map(|domain| {
            let oid_of = |place| part_oid(RelationId(domain.id().0), place);
            let checks = domain.checks.iter().enumerate();
            checks.map(move |(place, check)| Self { oid: oid_of(place), domain, check })
        })
    }

    pub fn condition(&self, names: &Names) -> Result<restate::Expression> {
        restate::expression(
            names,
            &names.catalog.value_relation(self.domain),
            &self.check.condition,
        )
    }

    /// The clause that would create the constraint again.
    pub fn definition(&self, names: &Names, is_pretty: bool) -> Result<String> {
        let condition = self.condition(names)?;
        let condition = if is_pretty { condition.text } else { condition.enclosed() };
        Ok(format!("CHECK ({condition}){}", if self.check.is_valid { "" } else { " NOT VALID" }))
    }
}

/// Returns a domain's default as SQL.
pub fn default_of(names: &Names, domain: &NamedType) -> Result<Option<String>> {
    let on = names.catalog.value_relation(domain);
    let default = domain.default.as_ref().zip(on.columns.first());
    default.map(|(default, value)| restate::default(names, &on, default, value.ty)).transpose()
}
