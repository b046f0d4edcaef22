//! The options in `WITH (...)`, `SET (...)` and `RESET (...)`: what tables and views have in common.

use super::DdlContext;
use super::index_form::index_parameters;
use super::names::column_of;
use super::retention::change_table_options;
use super::view_options::change_view_options;
use crate::catalog::{Relation, RelationKind};
use crate::error::{Result, bail, sql_error};
use crate::parser::{NamedOption, OptionChange, StorageHint};
use crate::types::parse_bool;

/// An option's name and its new value, which is `None` for RESET.
pub type Setting<'a> = (&'a str, Option<&'a str>);

#[derive(Clone, Copy)]
pub enum Values {
    Boolean,
    Integer(i64, i64),
    Real,
    Word,
}

impl Values {
    pub fn check(self, name: &str, value: &str) -> Result<()> {
        let is_valid = match self {
            Self::Boolean => parse_bool(value).is_some(),
            Self::Integer(least, most) => (least..=most).contains(&integer(name, value)?),
            Self::Real => value.trim().parse::<f64>().is_ok_and(f64::is_finite),
            Self::Word => value.eq_ignore_ascii_case("auto") || parse_bool(value).is_some(),
        };
        if !is_valid {
            bail!(InvalidParameterValue, "invalid value for option \"{name}\": {value}");
        }
        Ok(())
    }
}

const ANY_COUNT: Values = Values::Integer(-1, i32::MAX as i64);

/// The storage parameters of PostgreSQL's heap.
const HEAP_PARAMETERS: [(&str, Values); 23] = [
    ("autovacuum_analyze_scale_factor", Values::Real),
    ("autovacuum_analyze_threshold", ANY_COUNT),
    ("autovacuum_enabled", Values::Boolean),
    ("autovacuum_freeze_max_age", ANY_COUNT),
    ("autovacuum_freeze_min_age", ANY_COUNT),
    ("autovacuum_freeze_table_age", ANY_COUNT),
    ("autovacuum_multixact_freeze_max_age", ANY_COUNT),
    ("autovacuum_multixact_freeze_min_age", ANY_COUNT),
    ("autovacuum_multixact_freeze_table_age", ANY_COUNT),
    ("autovacuum_vacuum_cost_delay", Values::Real),
    ("autovacuum_vacuum_cost_limit", ANY_COUNT),
    ("autovacuum_vacuum_insert_scale_factor", Values::Real),
    ("autovacuum_vacuum_insert_threshold", ANY_COUNT),
    ("autovacuum_vacuum_scale_factor", Values::Real),
    ("autovacuum_vacuum_threshold", ANY_COUNT),
    ("fillfactor", Values::Integer(10, 100)),
    ("log_autovacuum_min_duration", ANY_COUNT),
    ("oids", Values::Boolean),
    ("parallel_workers", Values::Integer(0, 1024)),
    ("toast_tuple_target", Values::Integer(128, 8160)),
    ("user_catalog_table", Values::Boolean),
    ("vacuum_index_cleanup", Values::Word),
    ("vacuum_truncate", Values::Boolean),
];

/// ALTER ... SET (...) or RESET (...).
pub fn change_options(ddl: &DdlContext, relation: &Relation, change: &OptionChange) -> Result<()> {
    let settings = match change {
        OptionChange::Set(options) => settings(options)?,
        OptionChange::Reset(names) => names.iter().map(|name| (name.as_str(), None)).collect(),
    };
    match &relation.kind {
        RelationKind::Table(_) => change_table_options(ddl, relation.id, &settings),
        RelationKind::View(_) | RelationKind::MaterializedView(_) => {
            change_view_options(ddl, relation, &settings)
        }
        RelationKind::Index(index) => {
            let old = relation.heap_parameters.clone();
            let new = index_parameters(index.form.method, old, &settings)?;
            ddl.edit(relation.id, |index| index.heap_parameters = new)
        }
        _ => bail!(WrongObjectType, "cannot set options for relation \"{}\"", relation.name),
    }
}

/// A hint changes nothing, but what it names must exist.
pub fn check_hint(ddl: &DdlContext, relation: &Relation, hint: &StorageHint) -> Result<()> {
    let table = &relation.name;
    match hint {
        StorageHint::Relation => {}
        StorageHint::Column(name) => return column_of(relation, name).map(drop),
        StorageHint::KeyNumber(number) => {
            let keys = relation.as_index().map_or(0, |index| index.keys.len());
            if !(1..=keys as i64).contains(number) {
                bail!(
                    UndefinedColumn,
                    "column number {number} of relation \"{table}\" does not exist"
                );
            }
        }
        StorageHint::Index(name) => {
            let Some(index) = ddl.catalog().relation_named(relation.schema, name).cloned() else {
                bail!(UndefinedObject, "index \"{name}\" for table \"{table}\" does not exist");
            };
            if index.as_index().is_none_or(|index| index.on != relation.id) {
                bail!(WrongObjectType, "\"{name}\" is not an index for table \"{table}\"");
            }
        }
    }
    Ok(())
}

/// As in PostgreSQL, an option without a value is true.
pub fn settings(options: &[NamedOption]) -> Result<Vec<Setting<'_>>> {
    let mut names = std::collections::HashSet::new();
    if let Some(NamedOption { name, .. }) = options.iter().find(|it| !names.insert(&it.name)) {
        bail!(InvalidParameterValue, "parameter \"{name}\" specified more than once");
    }
    Ok(options.iter().map(|it| (&*it.name, it.value.as_deref().or(Some("true")))).collect())
}

/// Applies a setting to a relation's heap parameters. It returns false if it is not one of them.
pub fn set_heap_parameter(
    parameters: &mut Vec<(String, String)>,
    (name, value): Setting,
) -> Result<bool> {
    let bare = name.strip_prefix("toast.").unwrap_or(name);
    let Some((_, values)) = HEAP_PARAMETERS.iter().find(|(known, _)| *known == bare) else {
        return Ok(false);
    };
    parameters.retain(|(other, _)| other != name);
    let Some(value) = value else { return Ok(true) };
    values.check(name, value)?;
    // PostgreSQL lists neither these nor a TOAST table's among a relation's own.
    if name == bare && name != "oids" {
        parameters.push((name.into(), value.trim().into()));
    }
    Ok(true)
}

pub fn integer(name: &str, value: &str) -> Result<i64> {
    value.trim().parse().map_err(|_| {
        sql_error!(InvalidParameterValue, "invalid value for integer option \"{name}\": {value}")
    })
}
