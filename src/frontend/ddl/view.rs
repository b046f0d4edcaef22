//! CREATE VIEW and CREATE MATERIALIZED VIEW.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Ddl;
use super::column::columns_of_query;
use super::names::check_kind;
use crate::catalog::{
    Column, Definition, JobOptions, MaterializedView, Privileges, Relation, RelationKind,
};
use crate::error::{Error, Result, bail, refuse, sql_error};
use crate::frontend::settings::parse_duration;
use crate::frontend::transaction::PlannedJob;
use crate::parser::{CreateView, Name, NamedOption, ObjectKind, is_temporary_name, temporary_name};
use crate::plan::fragment::{JobGraph, plan_view};
use crate::plan::{Query, RelationId};

impl Ddl<'_> {
    pub(super) fn create_view(&self, view: &CreateView) -> Result<()> {
        let place = self.place(&self.view_name(view)?)?;
        let replaced = self.catalog().relation_named(place.schema, &place.name).cloned();
        let replaced = replaced.filter(|_| view.or_replace);
        if replaced.is_none() && !self.claim(&place, view.if_not_exists)? {
            return Ok(());
        }
        let (query, definition, columns) = self.define_view(view)?;
        if !view.materialized {
            refuse(!view.options.is_empty(), "WITH options on a view")?;
            return match replaced {
                Some(old) => self.replace_view(&old, definition, columns),
                None => self.create(place, columns, RelationKind::View(definition)).map(drop),
            };
        }
        if self.catalog().is_temporary(place.schema) || self.reads_temporary(&definition) {
            bail!(FeatureNotSupported, "materialized views must not use temporary tables or views");
        }
        let (options, graph) = (self.job_options(&view.options)?, self.plan_job(query)?);
        let kind = RelationKind::MaterializedView(MaterializedView { definition, key: None });
        let relation = self.create(place, columns, kind)?;
        let statement = self.text.to_owned();
        self.transaction.stage_job(PlannedJob { relation, graph, statement, options });
        self.is_job.set(true);
        Ok(())
    }

    /// A plain view of something temporary is temporary too.
    fn view_name(&self, view: &CreateView) -> Result<Name> {
        let may_change = self.session.temporaries.schema().is_some()
            && !view.materialized
            && !is_temporary_name(&view.name);
        if !may_change || !self.reads_temporary(&self.define_view(view)?.1) {
            return Ok(view.name.clone());
        }
        let name = view.name.join(".");
        self.notice(sql_error!(SuccessfulCompletion, "view \"{name}\" will be a temporary view"));
        temporary_name(view.name.clone())
    }

    fn reads_temporary(&self, definition: &Definition) -> bool {
        let mut relations =
            definition.pins.iter().filter_map(|pin| self.relation(pin.relation).ok());
        relations.any(|relation| self.is_temporary(&relation))
    }

    pub(super) fn explain_view(&self, view: &CreateView) -> Result<Vec<String>> {
        let (query, ..) = self.define_view(view)?;
        Ok(self.plan_job(query)?.explain(&self.transaction.facts()))
    }

    fn define_view(&self, view: &CreateView) -> Result<(Query, Definition, Vec<Column>)> {
        let (bound, definition) =
            self.binder(&self.catalog()).define_view(&view.query, &view.query_text)?;
        refuse(!bound.query.written().is_empty(), "a view that writes or locks rows")?;
        if view.materialized {
            self.check_may_run(&bound)?;
        }
        // A plain view is checked when it is read, but by then its names need no USAGE.
        for pin in &definition.pins {
            self.require_on_schema(self.relation(pin.relation)?.schema, Privileges::USAGE)?;
        }
        Ok((bound.query, definition, columns_of_query(bound.columns, &view.columns)?))
    }

    fn plan_job(&self, query: Query) -> Result<JobGraph> {
        for id in query.relations() {
            let upstream = self.relation(id)?;
            // No other relation announces its changes.
            if !matches!(upstream.kind, RelationKind::Table(_) | RelationKind::MaterializedView(_))
            {
                let upstream = self.describe(&upstream);
                return Err(Error::unsupported(format!(
                    "a materialized view that reads {upstream}"
                )));
            }
        }
        plan_view(query, &self.transaction.facts(), self.env.time_zone())
    }

    fn job_options(&self, given: &[NamedOption]) -> Result<JobOptions> {
        let mut options = self.session.job_options;
        for NamedOption { name, value } in given {
            let value = value.as_deref().unwrap_or_default();
            if name == "max_lag" {
                options.max_lag = Some(parse_duration("max_lag", value)?);
                continue;
            }
            if name != "backfill_rate_limit" {
                bail!(InvalidParameterValue, "unrecognized parameter \"{name}\"");
            }
            let Ok(limit) = value.parse::<i64>() else {
                bail!(
                    InvalidParameterValue,
                    "invalid value for integer option \"{name}\": {value}"
                );
            };
            options.rate_limit = limit.try_into().ok();
        }
        Ok(options)
    }

    /// Others may have been defined on the old columns, so the new query can only add to them.
    fn replace_view(
        &self,
        old: &Relation,
        definition: Definition,
        columns: Vec<Column>,
    ) -> Result<()> {
        self.require_ownership(old)?;
        check_kind(old, ObjectKind::View)?;
        self.lock_alone(old)?;
        if columns.len() < old.columns.len() {
            bail!(InvalidTableDefinition, "cannot drop columns from view");
        }
        for (old, new) in old.columns.iter().zip(&columns) {
            let name = &old.name;
            if *name != new.name {
                let new = &new.name;
                bail!(
                    InvalidTableDefinition,
                    "cannot change name of view column \"{name}\" to \"{new}\""
                );
            }
            let (from, to) = (old.typmod.format(old.ty), new.typmod.format(new.ty));
            if from != to {
                bail!(
                    InvalidTableDefinition,
                    "cannot change data type of view column \"{name}\" from {from} to {to}"
                );
            }
        }
        // Its job would go on computing the old query.
        refuse(self.feeds_a_job(old.id), "replacing a view under a materialized view")?;
        let downstream = self.downstream(old.id);
        let is_cyclic = |id| id == old.id || downstream.contains_key(&id);
        if definition.pins.iter().any(|pin| is_cyclic(pin.relation)) {
            let name = &old.name;
            bail!(InvalidObjectDefinition, "infinite recursion detected in view \"{name}\"");
        }
        self.edit(old.id, |view| {
            view.columns.extend(columns.into_iter().skip(old.columns.len()));
            view.kind = RelationKind::View(definition);
        })
    }

    /// Whether a materialized view reads the relation, directly or not.
    pub(super) fn feeds_a_job(&self, relation: RelationId) -> bool {
        let downstream = self.downstream(relation);
        downstream.values().any(|it| matches!(it.kind, RelationKind::MaterializedView(_)))
    }

    fn downstream(&self, relation: RelationId) -> BTreeMap<RelationId, Arc<Relation>> {
        let catalog = self.catalog();
        let (mut found, mut pending) = (BTreeMap::new(), vec![relation]);
        while let Some(next) = pending.pop() {
            for dependent in catalog.dependents(next).filter(|it| it.parent().is_none()) {
                if found.insert(dependent.id, dependent.clone()).is_none() {
                    pending.push(dependent.id);
                }
            }
        }
        found
    }
}
