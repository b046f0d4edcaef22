//! COPY between a table and the client.
//!
//! ```text
//! FROM STDIN   pieces -> Input -> Lines -> Fields -> values -> the transaction's Loader
//!                              `-> binary rows ----'
//! TO STDOUT    a query's rows -> one piece each
//! ```
//!
//! What PostgreSQL loads, loads the same here. So do files as editors and spreadsheets save them:
//! with a byte-order mark, any line ending, and blank lines. Where a file could be read
//! in two ways nothing is guessed, and the error says which option is likely to be missing.

mod binary;
mod dates;
mod diagnose;
mod dialect;
mod fields;
mod from;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod header;
mod input;
mod lines;
#[cfg(test)]
mod tests;
mod to;

use std::rc::Rc;

use super::client::Tag;
use super::session::StatementEnv;
use super::subscription::Subscription;
use crate::catalog::Relation;
use crate::error::{Result, bail};
use crate::parser::{Copy, CopyDirection};
use crate::plan::ColumnId;
use dialect::Dialect;

pub fn run(copy: &Copy, env: &Rc<StatementEnv>) -> Result<Tag> {
    let Copy { direction, options } = copy;
    let dialect = Dialect::new(options, matches!(direction, CopyDirection::From { .. }))?;
    let rows = match direction {
        CopyDirection::From { table, columns, filter } => {
            from::load(env, &dialect, table, columns, filter.as_deref())?
        }
        CopyDirection::TableTo { table, columns } => to::table(env, &dialect, table, columns)?,
        CopyDirection::QueryTo(query) => {
            to::query(env, &dialect, |binder| binder.bind_statement(query, None))?
        }
        CopyDirection::SubscriptionTo(subscribe) => {
            let subscription = Subscription::open(&env.context, subscribe)?;
            to::send(env, &dialect, subscription.columns.clone(), Box::new(subscription))?
        }
    };
    Ok(Tag::counting("COPY", rows))
}

/// No names means all the columns.
fn choose_columns(table: &Relation, names: &[String]) -> Result<Vec<ColumnId>> {
    if names.is_empty() {
        let stored = table.live_columns().filter(|(_, column)| !column.is_generated);
        return Ok(stored.map(|(id, _)| id).collect());
    }
    let mut chosen = Vec::new();
    for name in names {
        let Some((id, column)) = table.column_named(name) else {
            bail!(
                UndefinedColumn,
                "column \"{name}\" of relation \"{}\" does not exist",
                table.name
            );
        };
        if column.is_generated {
            bail!(InvalidColumnReference, "column \"{name}\" is a generated column");
        }
        if chosen.contains(&id) {
            bail!(DuplicateColumn, "column \"{name}\" specified more than once");
        }
        chosen.push(id);
    }
    Ok(chosen)
}

/// For each copied column, whether a FORCE option lists it.
fn mark_listed(copied: &[&str], listed: &[String], option: &str) -> Result<Vec<bool>> {
    if let Some(stray) = listed.iter().find(|name| !copied.contains(&name.as_str())) {
        bail!(InvalidColumnReference, "{option} column \"{stray}\" not referenced by COPY");
    }
    Ok(copied.iter().map(|name| listed.iter().any(|listed| listed == name)).collect())
}
