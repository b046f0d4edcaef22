//! Why a view cannot be written.

use crate::binder::state::Binder;
use crate::catalog::Definition;
use crate::error::{Error, Result, sql_error};
use crate::parser;
use crate::plan::Plan;

impl Binder<'_> {
    /// PostgreSQL would write through a view that only filters and projects one table.
    pub(super) fn unwritable(&mut self, view: &Definition, attempt: &str) -> Result<Error> {
        let query = parser::parse_query(&view.sql)?;
        let plan = self.in_definition(view, |binder| binder.query(&query))?.plan;
        let combines_rows = |node: &Plan| {
            use Plan::{Filter, Project, Scan, Sort};
            !matches!(node, Scan(_) | Filter { .. } | Project { .. } | Sort { .. })
        };
        if query.with.is_none() && !plan.any(&combines_rows) {
            return Ok(sql_error!(FeatureNotSupported, "cannot {attempt}")
                .with_hint("Writing through a view is not supported. Write to its table."));
        }
        Ok(sql_error!(ObjectNotInPrerequisiteState, "cannot {attempt}")
            .with_detail("The view does not select plain rows from a single table."))
    }
}
