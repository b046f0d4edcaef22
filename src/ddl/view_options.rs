//! The options of a view. A plain view has only `time_zone`.

use super::DdlContext;
use super::job::{inherited_options, job_of, set_job_options};
use super::options::{Setting, integer, set_heap_parameter};
use super::replace::{Replacement, replace_materialized_view, replace_plain_view};
use crate::catalog::{Definition, JobOptions, Parallelism, Relation, RelationKind};
use crate::config::DEFAULT_VNODE_COUNT;
use crate::error::{Error, Result, bail, sql_error};
use crate::meta::check_options;
use crate::system::pinned_zone;
use crate::types::TimeZone;
use crate::types::datetime::{IntervalStyle, Styles};

pub struct ViewOptions {
    pub zone: TimeZone,
    /// It is `None` for a plain view.
    pub job: Option<JobOptions>,
    pub heap_parameters: Vec<(String, String)>,
}

impl ViewOptions {
    /// The options of a view that is created without any.
    pub fn of_session(ddl: &DdlContext, is_materialized: bool) -> Self {
        let (zone, job) = (ddl.env.time_zone().clone(), is_materialized.then_some(ddl.job_options));
        Self { zone, job, heap_parameters: Vec::new() }
    }

    /// The options that a materialized view passes on to its replacement. It passes on its time
    /// zone only if it depends on it, because no one could see that zone otherwise.
    pub fn inherited_from(ddl: &DdlContext, view: &Relation) -> Result<Self> {
        Ok(Self {
            zone: inherited_zone(ddl, view),
            job: Some(inherited_options(ddl, job_of(ddl, view.id)?.1)),
            heap_parameters: view.heap_parameters.clone(),
        })
    }

    pub fn with(mut self, ddl: &DdlContext, settings: &[Setting]) -> Result<Self> {
        settings.iter().try_for_each(|setting| self.set(ddl, *setting))?;
        self.job.as_ref().map_or(Ok(()), check_options)?;
        Ok(self)
    }

    fn set(&mut self, ddl: &DdlContext, (name, value): Setting) -> Result<()> {
        if name == "time_zone" {
            let zone = value.map_or_else(|| Ok(ddl.env.time_zone().clone()), TimeZone::parse)?;
            self.zone = zone.with_styles(self.zone.styles);
            return Ok(());
        }
        let Some(job) = &mut self.job else {
            return Err(Error::unsupported(format!("the option {name} on a plain view")));
        };
        let count = |value| {
            u32::try_from(integer(name, value)?).map_err(|_| {
                sql_error!(
                    InvalidParameterValue,
                    "value {value} out of bounds for option \"{name}\""
                )
            })
        };
        let own = ddl.env.time_zone().styles;
        match name {
            "date_style" => {
                self.zone.styles.date =
                    value.map_or(Ok(own.date), |it| Styles::DEFAULT.date.with(it))?;
            }
            "interval_style" => {
                self.zone.styles.interval = value.map_or(Ok(own.interval), IntervalStyle::named)?;
            }
            "max_lag" => {
                job.max_lag = value.map(|it| ddl.host.parse_duration("max_lag", it)).transpose()?;
            }
            "backfill_rate_limit" => {
                let limit = value.map(|it| integer(name, it)).transpose()?;
                job.rate_limit = limit.and_then(|limit| limit.try_into().ok());
            }
            "parallelism" => {
                let actors = value.filter(|it| !it.eq_ignore_ascii_case("adaptive"));
                let actors = actors.map(count).transpose()?.filter(|actors| *actors > 0);
                job.parallelism = actors.map_or(Parallelism::Adaptive, Parallelism::Fixed);
            }
            "max_parallelism" => job.vnode_count = value.map_or(Ok(DEFAULT_VNODE_COUNT), count)?,
            _ if set_heap_parameter(&mut self.heap_parameters, (name, value))? => {}
            _ => bail!(InvalidParameterValue, "unrecognized parameter \"{name}\""),
        }
        Ok(())
    }
}

/// A new time zone, style or number of vnodes changes what the job stores, so it replaces the view.
pub fn change_view_options(ddl: &DdlContext, view: &Relation, settings: &[Setting]) -> Result<()> {
    let definition = view.query().ok_or_else(|| Error::internal("a view has no query"))?;
    let is_materialized = matches!(view.kind, RelationKind::MaterializedView(_));
    let old = is_materialized.then(|| job_of(ddl, view.id)).transpose()?.map(|(_, job)| job);
    let (zone, heap_parameters) = (definition.zone.clone(), view.heap_parameters.clone());
    let ViewOptions { zone, job, heap_parameters } =
        ViewOptions { zone, job: old, heap_parameters }.with(ddl, settings)?;
    let is_moved = zone != definition.zone;
    let definition = Definition { zone, ..definition.clone() };
    let Some((old, options)) = old.zip(job) else {
        return match is_moved {
            true => replace_plain_view(ddl, view, definition, view.columns.clone()),
            false => Ok(()),
        };
    };
    ddl.edit(view.id, |view| view.heap_parameters = heap_parameters)?;
    if !is_moved && options.vnode_count == old.vnode_count {
        if options != old {
            set_job_options(ddl, view.id, options);
        }
        return Ok(());
    }
    let (columns, statement) = (view.columns.clone(), ddl.statement_text.to_owned());
    let options = inherited_options(ddl, options);
    replace_materialized_view(ddl, view.id, Replacement { definition, columns, options, statement })
}

/// A view that is defined anew keeps its time zone only if it lists one, as it would in a dump.
/// It always keeps its styles.
pub fn inherited_zone(ddl: &DdlContext, view: &Relation) -> TimeZone {
    let styles = view.query().map_or(Styles::DEFAULT, |definition| definition.zone.styles);
    pinned_zone(&ddl.catalog(), view).unwrap_or(ddl.env.time_zone()).with_styles(styles)
}
