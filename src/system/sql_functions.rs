//! Users' functions as the catalogs show them: their names, their rows and their SQL.

use super::names::{Names, parse_name};
use super::pg_catalog::{procedures, roles};
use super::restate;
use super::table::{oid, row};
use crate::binder::BindContext;
use crate::catalog::{
    Catalog, FunctionBody, FunctionType, Parameter, Relation, RelationKind, SchemaId, SqlFunction,
};
use crate::error::Result;
use crate::expr::{
    CatalogFunction, FunctionOptions, ParallelSafety, Param, ParameterMode, Volatility,
};
use crate::plan::RelationId;
use crate::types::{Datum, Row, Typmod, quote_identifier, quote_literal};

pub(super) const SQL_LANGUAGE: u32 = 14;

pub fn function_signature(binder: &BindContext, function: &SqlFunction) -> String {
    Names::of(binder).signature_of(function)
}

pub fn function_type_name(binder: &BindContext, ty: FunctionType) -> String {
    Names::of(binder).of_function_type(ty)
}

pub fn is_built_in_function(catalog: &Catalog, name: &str, inputs: &[FunctionType]) -> bool {
    let params: Vec<_> = inputs.iter().map(|ty| ty.param(catalog)).collect();
    procedures::all().iter().any(|it| it.name == name && it.params == params)
}

/// The users' functions that a `regproc` or a `regprocedure` may mean. `params` has types' OIDs.
pub(super) fn matching(
    binder: &BindContext,
    name: &str,
    params: Option<&[u32]>,
) -> Result<Vec<u32>> {
    let (name, names) = (parse_name(name)?, Names::of(binder));
    let mut found = binder.find_functions(&name);
    found.retain(|it| name.len() > 1 || names.is_function_visible(it));
    found.retain(|it| params.is_none_or(|params| input_oids(binder.catalog, it) == params));
    Ok(found.iter().map(|function| function.id.0).collect())
}

/// No relation has a type in `pg_type`, so a row counts as a `record`.
fn input_oids(catalog: &Catalog, function: &SqlFunction) -> Vec<u32> {
    function.inputs().map(|parameter| parameter.ty.param(catalog).oid()).collect()
}

impl Names<'_> {
    /// Tells whether the function's unqualified name and its input types find it.
    pub fn is_function_visible(&self, function: &SqlFunction) -> bool {
        let (catalog, name, inputs) = (self.catalog, &function.name, function.input_types());
        let holds = |schema: &&SchemaId| match **schema {
            SchemaId::PG_CATALOG => is_built_in_function(catalog, name, &inputs),
            id => !catalog.is_temporary(id) && catalog.function_with(id, name, &inputs).is_some(),
        };
        self.search_path.iter().find(holds) == Some(&function.schema)
    }

    pub fn of_function(&self, function: &SqlFunction) -> String {
        match self.is_function_visible(function) {
            true => quote_identifier(&function.name).into(),
            false => self.qualified_function(function),
        }
    }

    pub fn qualified_function(&self, function: &SqlFunction) -> String {
        let schema = self.catalog.schema(function.schema).map_or("", |schema| &schema.name);
        format!("{}.{}", quote_identifier(schema), quote_identifier(&function.name))
    }

    pub fn signature_of(&self, function: &SqlFunction) -> String {
        let types: Vec<_> = function.inputs().map(|it| self.of_function_type(it.ty)).collect();
        format!("{}({})", self.of_function(function), types.join(","))
    }

    fn of_function_type(&self, ty: FunctionType) -> String {
        match (ty, ty.param(self.catalog)) {
            (FunctionType::Row(id), _) if let Some(it) = self.catalog.relation(id) => {
                self.shortest(it)
            }
            (_, Param::Exact(ty)) => self.of_type(ty, Typmod::NONE),
            (_, polymorphic) => polymorphic.to_string(),
        }
    }
}

/// The body of `pg_get_functiondef` and its kin.
pub(super) fn describe(
    names: &Names,
    function: &SqlFunction,
    question: CatalogFunction,
    args: &[Datum],
) -> Result<Datum> {
    Ok(match question {
        CatalogFunction::FunctionArguments => arguments(names, function, true)?.into(),
        CatalogFunction::FunctionIdentityArguments => arguments(names, function, false)?.into(),
        CatalogFunction::FunctionArgumentDefault => {
            let place = args.get(1).and_then(Datum::as_i64).map(|number| number - 1);
            let parameter = place.and_then(|it| function.parameters.get(usize::try_from(it).ok()?));
            parameter.map_or(Ok(None), |parameter| default_of(names, parameter))?.into()
        }
        CatalogFunction::FunctionResult => result(names, function).into(),
        CatalogFunction::FunctionSqlBody => standard_body(names, function)?.into(),
        CatalogFunction::FunctionIsVisible => names.is_function_visible(function).into(),
        _ => definition(names, function)?.into(),
    })
}

fn default_of(names: &Names, parameter: &Parameter) -> Result<Option<String>> {
    let Some(default) = &parameter.default else { return Ok(None) };
    // A parameter's default reads no column.
    let on = Relation::new(RelationId(0), SchemaId::PUBLIC, "", Vec::new(), RelationKind::System);
    Ok(Some(match parameter.ty.param(names.catalog) {
        Param::Exact(ty) if default.sql.eq_ignore_ascii_case("null") => {
            format!("NULL::{}", names.of_function_type(FunctionType::Value(ty)))
        }
        Param::Exact(ty) => restate::default(names, &on, default, ty)?,
        _ => restate::expression(names, &on, default)?.enclosed(),
    }))
}

fn declaration(names: &Names, parameter: &Parameter) -> String {
    let mode = match parameter.mode {
        ParameterMode::In | ParameterMode::Table => "",
        ParameterMode::Out => "OUT ",
        ParameterMode::InOut => "INOUT ",
        ParameterMode::Variadic => "VARIADIC ",
    };
    let name = parameter.name.as_ref().map(|name| format!("{} ", quote_identifier(name)));
    format!("{mode}{}{}", name.unwrap_or_default(), names.of_function_type(parameter.ty))
}

fn arguments(names: &Names, function: &SqlFunction, with_defaults: bool) -> Result<String> {
    let mut list = Vec::new();
    for parameter in function.parameters.iter().filter(|it| it.mode != ParameterMode::Table) {
        let default = if with_defaults { default_of(names, parameter)? } else { None };
        let default = default.map(|text| format!(" DEFAULT {text}"));
        list.push(declaration(names, parameter) + &default.unwrap_or_default());
    }
    Ok(list.join(", "))
}

fn result(names: &Names, function: &SqlFunction) -> String {
    let columns = function.parameters.iter().filter(|it| it.mode == ParameterMode::Table);
    let columns: Vec<_> = columns.map(|column| declaration(names, column)).collect();
    if !columns.is_empty() {
        return format!("TABLE({})", columns.join(", "));
    }
    let prefix = if function.returns_set { "SETOF " } else { "" };
    format!("{prefix}{}", names.of_function_type(function.returns))
}

fn standard_body(names: &Names, function: &SqlFunction) -> Result<Option<String>> {
    let FunctionBody::Standard { query, is_return, qualifier } = &function.body else {
        return Ok(None);
    };
    let text = restate::function_body(names, function, query, qualifier)?;
    Ok(Some(match text.strip_prefix("SELECT ").filter(|_| *is_return) {
        Some(expr) => format!("RETURN {expr}"),
        None => format!("BEGIN ATOMIC\n {text};\nEND"),
    }))
}

fn definition(names: &Names, function: &SqlFunction) -> Result<String> {
    let (options, usual) = (&function.options, FunctionOptions::default());
    let clauses = [
        (options.volatility == Volatility::Immutable, " IMMUTABLE".to_owned()),
        (options.volatility == Volatility::Stable, " STABLE".into()),
        (options.parallel == ParallelSafety::Safe, " PARALLEL SAFE".into()),
        (options.parallel == ParallelSafety::Restricted, " PARALLEL RESTRICTED".into()),
        (options.is_strict, " STRICT".into()),
        (options.is_security_definer, " SECURITY DEFINER".into()),
        (options.is_leakproof, " LEAKPROOF".into()),
        (options.cost != usual.cost, format!(" COST {}", options.cost)),
        (options.rows != usual.rows, format!(" ROWS {}", options.rows)),
    ];
    let clauses: String = clauses.into_iter().filter(|it| it.0).map(|it| it.1).collect();
    let mut lines = vec![
        format!(
            "CREATE OR REPLACE FUNCTION {}({})",
            names.qualified_function(function),
            arguments(names, function, true)?
        ),
        format!(" RETURNS {}", result(names, function)),
        " LANGUAGE sql".into(),
    ];
    lines.extend(Some(clauses).filter(|it| !it.is_empty()));
    for (name, values) in &options.settings {
        let values: Vec<_> = values.iter().map(|value| quote_literal(value)).collect();
        lines.push(format!(" SET {} TO {}", quote_identifier(name), values.join(", ")));
    }
    if let FunctionBody::Quoted(sql) = &function.body {
        let mut tag = String::from("$function");
        while sql.contains(&tag) {
            tag.push('x');
        }
        lines.push(format!("AS {tag}${sql}{tag}$"));
    }
    lines.extend(standard_body(names, function)?);
    Ok(lines.join("\n") + "\n")
}

/// The function's row of `pg_proc`.
pub(super) fn row_of(names: &Names, function: &SqlFunction) -> Result<Row> {
    let (catalog, options, all) = (names.catalog, &function.options, &function.parameters);
    let list = |is_shown: bool, item: &dyn Fn(&Parameter) -> Datum| {
        is_shown.then(|| Datum::array(all.iter().map(item).collect()))
    };
    let has_modes = all.iter().any(|it| it.mode != ParameterMode::In);
    let variadic = function.inputs().find(|it| it.mode == ParameterMode::Variadic);
    let element = variadic.map(|parameter| match parameter.ty.param(catalog) {
        Param::Exact(array) => array.element().unwrap_or(array).oid(),
        Param::AnyCompatibleArray => Param::AnyCompatible.oid(),
        _ => Param::AnyElement.oid(),
    });
    let defaults = all.iter().filter_map(|it| default_of(names, it).transpose());
    let defaults = defaults.collect::<Result<Vec<_>>>()?;
    let settings = options.settings.iter().map(|(name, values)| {
        let quote = |it: &String| match name == "search_path" {
            true => quote_identifier(it).into_owned(),
            false => it.clone(),
        };
        format!("{name}={}", values.iter().map(quote).collect::<Vec<_>>().join(", ")).into()
    });
    let (owner, grants) = roles::owner_and_list(catalog, &function.access);
    Ok(row![
        oid(function.id.0),
        function.name.as_str(),
        oid(function.schema.0),
        owner,
        oid(SQL_LANGUAGE),
        options.cost,
        if function.returns_set { options.rows } else { 0.0 },
        oid(element.unwrap_or(0)),
        "f",
        options.is_security_definer,
        options.is_leakproof,
        options.is_strict,
        function.returns_set,
        match options.volatility {
            Volatility::Immutable => "i",
            Volatility::Volatile => "v",
            _ => "s",
        },
        match options.parallel {
            ParallelSafety::Safe => "s",
            ParallelSafety::Restricted => "r",
            ParallelSafety::Unsafe => "u",
        },
        function.inputs().count() as i16,
        defaults.len() as i16,
        oid(function.returns.param(catalog).oid()),
        Datum::vector(input_oids(catalog, function).into_iter().map(oid).collect()),
        list(has_modes, &|it| oid(it.ty.param(catalog).oid())),
        list(has_modes, &|it| mode_letter(it.mode).into()),
        list(all.iter().any(|it| it.name.is_some()), &|it| it.name.as_deref().unwrap_or("").into()),
        (!defaults.is_empty()).then(|| defaults.join(", ")),
        if let FunctionBody::Quoted(sql) = &function.body { sql.as_str() } else { "" },
        standard_body(names, function)?,
        (!options.settings.is_empty()).then(|| Datum::array(settings.collect())),
        grants,
    ])
}

fn mode_letter(mode: ParameterMode) -> &'static str {
    match mode {
        ParameterMode::In => "i",
        ParameterMode::Out => "o",
        ParameterMode::InOut => "b",
        ParameterMode::Variadic => "v",
        ParameterMode::Table => "t",
    }
}
