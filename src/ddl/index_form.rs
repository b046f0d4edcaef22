//! Checks an index's method, operator classes and parameters as PostgreSQL does.

use super::DdlContext;
use super::index::check_comparable;
use super::names::existing_schema;
use super::options::{Setting, Values, settings};
use crate::catalog::{Catalog, IndexForm, IndexMethod, KeyClass, OperatorClass, SchemaId};
use crate::error::{Result, bail, sql_error};
use crate::parser::{CreateIndex, IndexElement};
use crate::types::DataType;

type Parameters = &'static [(&'static str, Values)];

/// Returns the statement's method, if it can do all that the statement asks of it.
pub fn index_method(statement: &CreateIndex) -> Result<IndexMethod> {
    use IndexMethod::{Btree, Gist, Hash, Spgist};
    let name = statement.method.as_deref().unwrap_or(Btree.name());
    let Some(method) = IndexMethod::named(name) else {
        bail!(UndefinedObject, "access method \"{name}\" does not exist");
    };
    let (keys, is_unordered) = (&statement.keys, method != Btree);
    let lacks = [
        ("unique indexes", is_unordered && statement.is_unique),
        (
            "included columns",
            !matches!(method, Btree | Gist | Spgist) && !statement.included.is_empty(),
        ),
        ("multicolumn indexes", matches!(method, Hash | Spgist) && keys.len() > 1),
        ("ASC/DESC options", is_unordered && keys.iter().any(|it| it.descending.is_some())),
        (
            "NULLS FIRST/LAST options",
            is_unordered && keys.iter().any(|it| it.nulls_first.is_some()),
        ),
    ];
    match lacks.iter().find(|(_, is_lacking)| *is_lacking) {
        None => Ok(method),
        // Earlier releases have accepted these, and a hash index is an ordered one here anyway.
        Some(_) if method == Hash => Ok(Btree),
        Some((feature, _)) => {
            bail!(FeatureNotSupported, "access method \"{name}\" does not support {feature}")
        }
    }
}

/// `keys` pairs each key with the type of its values.
pub fn index_form<'s>(
    ddl: &DdlContext,
    method: IndexMethod,
    keys: impl Iterator<Item = (&'s IndexElement, DataType)>,
) -> Result<IndexForm> {
    let mut form = IndexForm { method, classes: Vec::new() };
    for (place, (key, ty)) in keys.enumerate() {
        let mut class = KeyClass::default();
        if let Some(name) = &key.class {
            let named = visible_class(ddl, method, name)?;
            let known = options_of_class(named);
            for setting in settings(&key.class_options)? {
                if known.is_empty() {
                    bail!(InvalidParameterValue, "operator class {} has no options", named.name);
                }
                set_parameter(known, &mut class.options, setting)?;
            }
            let is_default =
                OperatorClass::default_for(method, ty).is_some_and(|it| it.oid == named.oid);
            class.name = (!is_default || !class.options.is_empty()).then(|| named.name.clone());
        }
        form.classes.push(class);
        check_key_type(&ddl.catalog(), &form, place, ty)?;
    }
    if form.classes.iter().all(|class| class.name.is_none()) {
        form.classes.clear();
    }
    Ok(form)
}

/// Checks that the key at `place` can have values of this type.
pub fn check_key_type(
    catalog: &Catalog,
    form: &IndexForm,
    place: usize,
    ty: DataType,
) -> Result<()> {
    let method = form.method;
    if let Some(name) = form.class_name(place) {
        if !OperatorClass::named(method, name).is_some_and(|class| class.accepts(ty)) {
            bail!(DatatypeMismatch, "operator class \"{name}\" does not accept data type {ty}");
        }
    } else if method.is_only_recorded()
        && OperatorClass::default_for(method, ty).and_then(|it| it.schema_in(catalog)).is_none()
    {
        let error = sql_error!(
            UndefinedObject,
            "data type {ty} has no default operator class for access method \"{}\"",
            method.name()
        );
        return Err(error.with_hint("You must specify an operator class for the index."));
    }
    if method.is_only_recorded() { Ok(()) } else { check_comparable(ty) }
}

fn visible_class(
    ddl: &DdlContext,
    method: IndexMethod,
    written: &[String],
) -> Result<&'static OperatorClass> {
    let (schemas, name): (Vec<SchemaId>, _) = match written {
        [name] => (ddl.search_path.to_vec(), name),
        [schema, name] => (vec![existing_schema(ddl, schema)?.id], name),
        _ => bail!(SyntaxError, "improper qualified name: {}", written.join(".")),
    };
    let is_visible = |class: &&OperatorClass| {
        class.schema_in(&ddl.catalog()).is_some_and(|schema| schemas.contains(&schema))
    };
    OperatorClass::named(method, name).filter(is_visible).ok_or_else(|| {
        let (name, method) = (written.join("."), method.name());
        sql_error!(
            UndefinedObject,
            "operator class \"{name}\" does not exist for access method \"{method}\""
        )
    })
}

fn options_of_class(class: &OperatorClass) -> Parameters {
    match class.name.as_str() {
        "gist_trgm_ops" => &[("siglen", Values::Integer(1, 2024))],
        name if name.ends_with("_minmax_multi_ops") => {
            &[("values_per_range", Values::Integer(8, 256))]
        }
        name if name.ends_with("_bloom_ops") => {
            &[("false_positive_rate", Values::Real), ("n_distinct_per_range", Values::Real)]
        }
        _ => &[],
    }
}

/// Returns an index's parameters after WITH, SET or RESET has changed them.
pub fn index_parameters(
    method: IndexMethod,
    mut parameters: Vec<(String, String)>,
    changes: &[Setting],
) -> Result<Vec<(String, String)>> {
    const FILL_FACTOR: (&str, Values) = ("fillfactor", Values::Integer(10, 100));
    const PENDING_LIMIT: Values = Values::Integer(64, i32::MAX as i64);
    let known: Parameters = match method {
        IndexMethod::Btree => &[
            FILL_FACTOR,
            ("deduplicate_items", Values::Boolean),
            ("vacuum_cleanup_index_scale_factor", Values::Real),
        ],
        IndexMethod::Hash | IndexMethod::Spgist => &[FILL_FACTOR],
        IndexMethod::Gist => &[FILL_FACTOR, ("buffering", Values::Word)],
        IndexMethod::Gin => {
            &[("fastupdate", Values::Boolean), ("gin_pending_list_limit", PENDING_LIMIT)]
        }
        IndexMethod::Brin => {
            &[("autosummarize", Values::Boolean), ("pages_per_range", Values::Integer(1, 131_072))]
        }
    };
    changes.iter().try_for_each(|change| set_parameter(known, &mut parameters, *change))?;
    Ok(parameters)
}

fn set_parameter(
    known: Parameters,
    parameters: &mut Vec<(String, String)>,
    (name, value): Setting,
) -> Result<()> {
    parameters.retain(|(other, _)| other != name);
    let Some(value) = value else { return Ok(()) };
    let Some((_, values)) = known.iter().find(|(known, _)| *known == name) else {
        bail!(InvalidParameterValue, "unrecognized parameter \"{name}\"");
    };
    values.check(name, value)?;
    parameters.push((name.into(), value.trim().into()));
    Ok(())
}
