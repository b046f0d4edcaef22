//! Enforces NOT NULL and CHECK constraints, and words the errors for violated constraints.

use crate::catalog::{Index, IndexKey, Relation};
use crate::error::{Error, Result, sql_error};
use crate::expr::{Env, Expr};
use crate::types::{Datum, quote_identifier};

/// A value is cut off after this many characters in a message.
const SHOWN_CHARACTERS: usize = 64;

/// Evaluates the condition of a CHECK constraint, which a row passes unless the result is false.
pub fn holds_unless_false(condition: &Expr, row: &[Datum], env: &dyn Env) -> Result<bool> {
    Ok(condition.eval(row, env)?.as_bool() != Some(false))
}

pub fn check_row(
    table: &Relation,
    checks: &[(String, Expr)],
    row: &[Datum],
    env: &dyn Env,
) -> Result<()> {
    let table_name = &table.name;
    let live = || table.columns.iter().zip(row).filter(|(column, _)| !column.is_dropped);
    let failing_row = || format!("Failing row contains ({}).", listed(live().map(|(_, v)| v), env));
    if let Some((column, _)) = live().find(|(column, value)| column.is_not_null && value.is_null())
    {
        let error = sql_error!(
            NotNullViolation,
            "null value in column \"{}\" of relation \"{table_name}\" violates not-null constraint",
            column.name
        );
        return Err(error.with_detail(failing_row()).with_column(table_name, &column.name));
    }
    for (name, condition) in checks {
        if !holds_unless_false(condition, row, env)? {
            if name.is_empty() {
                return Err(out_of_bounds(table, row, env));
            }
            let error = sql_error!(
                CheckViolation,
                "new row for relation \"{table_name}\" violates check constraint \"{name}\""
            );
            return Err(error.with_detail(failing_row()).with_constraint(table_name, name));
        }
    }
    Ok(())
}

/// Checks only that a row lies within the table's bounds, if the table is a partition.
pub fn check_bounds(
    table: &Relation,
    checks: &[(String, Expr)],
    row: &[Datum],
    env: &dyn Env,
) -> Result<()> {
    match checks.last().filter(|(name, _)| name.is_empty()) {
        Some((_, bounds)) if !bounds.holds(row, env)? => Err(out_of_bounds(table, row, env)),
        _ => Ok(()),
    }
}

fn out_of_bounds(table: &Relation, row: &[Datum], env: &dyn Env) -> Error {
    let (name, values) = (&table.name, table.live_columns().map(|it| &row[usize::from(it.0.0)]));
    sql_error!(CheckViolation, "new row for relation \"{name}\" violates partition constraint")
        .with_detail(format!("Failing row contains ({}).", listed(values, env)))
}

pub fn no_partition(table: &Relation, key: &[Datum], env: &dyn Env) -> Error {
    let names = key_names(table, table.partitioning.key_values().iter());
    let values = listed(key.iter(), env);
    sql_error!(CheckViolation, "no partition of relation \"{}\" found for row", table.name)
        .with_detail(format!("Partition key of the failing row contains ({names}) = ({values})."))
}

/// The error for a unique violation. `key` is the text that [`describe_key`] returns.
pub fn duplicate_key(table: &Relation, constraint: &str, key: &str) -> Error {
    sql_error!(UniqueViolation, "duplicate key value violates unique constraint \"{constraint}\"")
        .with_detail(format!("{key} already exists."))
        .with_constraint(&table.name, constraint)
}

/// Describes a key as PostgreSQL's messages do: `Key (a, b)=(1, 2)`.
pub fn describe_key(table: &Relation, index: &Index, values: &[Datum], env: &dyn Env) -> String {
    let names = key_names(table, index.keys.iter().map(|(key, _)| key));
    format!("Key ({names})=({})", listed(values.iter(), env))
}

fn key_names<'a>(table: &Relation, keys: impl Iterator<Item = &'a IndexKey>) -> String {
    let name = |key: &IndexKey| match key {
        IndexKey::Column(id) => {
            table.column(*id).map(|column| quote_identifier(&column.name).into_owned())
        }
        IndexKey::Expression(definition) => Some(definition.sql.clone()),
    };
    keys.filter_map(name).collect::<Vec<_>>().join(", ")
}

fn listed<'a>(values: impl Iterator<Item = &'a Datum>, env: &dyn Env) -> String {
    let shown = |value: &Datum| {
        let text = if value.is_null() { "null".into() } else { value.to_text(env.time_zone()) };
        match text.char_indices().nth(SHOWN_CHARACTERS) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    };
    values.map(shown).collect::<Vec<_>>().join(", ")
}
