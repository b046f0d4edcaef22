//! COPY between a table and the client.
//!
//! ```text
//! FROM STDIN   messages -> Input -> Lines -> Fields -> values -> the transaction's Loader
//!                                `-> binary rows ----'
//! TO STDOUT    a query's rows -> one CopyData message each
//! ```
//!
//! A large load of text or CSV turns its lines into values on several threads.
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
mod parallel;
mod parser;
#[cfg(test)]
mod tests;
mod text;
mod to;

use crate::catalog::Relation;
use crate::client::Client;
use crate::error::{Error, Interrupt, Result, bail};
use crate::expr::Env;
use crate::plan::ColumnId;
pub use dialect::Dialect;
pub use from::Import;
pub use to::{export, table_query};

/// What a COPY needs of the session that runs it.
#[derive(Clone, Copy)]
pub struct CopyContext<'a> {
    pub client: &'a dyn Client,
    pub env: &'a dyn Env,
    pub interrupt: &'a Interrupt,
    /// Sends a warning to the client.
    pub warn: &'a dyn Fn(Error),
}

/// Resolves a COPY's column list. An empty list means all the columns that are not generated.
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

/// Tells for each copied column whether a FORCE option lists it.
fn mark_listed(copied: &[&str], listed: &[String], option: &str) -> Result<Vec<bool>> {
    if let Some(stray) = listed.iter().find(|name| !copied.contains(&name.as_str())) {
        bail!(InvalidColumnReference, "{option} column \"{stray}\" not referenced by COPY");
    }
    Ok(copied.iter().map(|name| listed.iter().any(|listed| listed == name)).collect())
}
