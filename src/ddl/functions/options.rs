//! The options of CREATE FUNCTION and ALTER FUNCTION.

use crate::catalog::SqlFunction;
use crate::ddl::DdlContext;
use crate::error::{Error, Result, bail};
use crate::parser::FunctionOption;
use crate::types::split_names;

/// A body is part of its caller's statement, so it cannot have settings of its own, but for the
/// search path. These tune PostgreSQL and change no result, so they are only kept for dumps. A name
/// that ends in `_` stands for all that begin so.
const TUNING: [&str; 13] = [
    "client_min_messages",
    "cpu_",
    "effective_",
    "enable_",
    "from_collapse_limit",
    "jit",
    "jit_",
    "join_collapse_limit",
    "max_parallel_",
    "parallel_",
    "plan_cache_mode",
    "random_page_cost",
    "work_mem",
];

pub fn apply(ddl: &DdlContext, function: &mut SqlFunction, list: &[FunctionOption]) -> Result<()> {
    let options = &mut function.options;
    for option in list {
        match option {
            FunctionOption::Volatility(volatility) => options.volatility = *volatility,
            FunctionOption::Strict(is_on) => options.is_strict = *is_on,
            FunctionOption::SecurityDefiner(is_on) => options.is_security_definer = *is_on,
            FunctionOption::Leakproof(true) if !ddl.with_authority(|user| user.is_superuser) => {
                bail!(InsufficientPrivilege, "only superuser can define a leakproof function")
            }
            FunctionOption::Leakproof(is_on) => options.is_leakproof = *is_on,
            FunctionOption::Parallel(safety) => options.parallel = *safety,
            FunctionOption::Cost(cost) => options.cost = *cost,
            FunctionOption::Rows(_) if !function.returns_set => bail!(
                InvalidParameterValue,
                "ROWS is not applicable when function does not return a set"
            ),
            FunctionOption::Rows(rows) => options.rows = *rows,
            FunctionOption::Set(name, values) => set(&mut options.settings, name, values.clone())?,
            FunctionOption::SetFromCurrent(name) => {
                let text = ddl.env.session()?.setting(name)?;
                let names = split_names(&text, ',').filter(|_| name == "search_path");
                let values = names.filter(|names| !names.is_empty()).unwrap_or(vec![text]);
                set(&mut options.settings, name, values)?;
            }
            FunctionOption::ResetAll => options.settings.clear(),
        }
    }
    Ok(())
}

/// No values means DEFAULT.
fn set(settings: &mut Vec<(String, Vec<String>)>, name: &str, values: Vec<String>) -> Result<()> {
    let is_tuning =
        TUNING.iter().any(|it| name == *it || it.ends_with('_') && name.starts_with(it));
    match settings.iter().position(|(held, _)| held == name) {
        Some(place) if values.is_empty() => drop(settings.remove(place)),
        Some(place) => settings[place].1 = values,
        None if values.is_empty() => {}
        None if is_tuning || name == "search_path" => settings.push((name.to_owned(), values)),
        None => return Err(Error::unsupported(format_args!("SET {name} for a function"))),
    }
    Ok(())
}
