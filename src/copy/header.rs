//! What a file's header says about the way it is being loaded. Fields go to columns by place, so a
//! header that is missed, or that disagrees with the columns, would load wrongly without an error.

use super::diagnose::other_delimiter;
use super::dialect::Dialect;
use super::fields::Fields;
use crate::error::{Error, Result, bail, sql_error};
use crate::parser::CopyHeader;
use crate::types::quote_identifier;

/// How far down a file a header is looked for, below titles and notes.
pub const SEARCH_LINES: u64 = 10;
pub const ONE_LINE_HINT: &str =
    "HEADER skips one line. Remove any title, notes or units from above the data.";

/// Tells whether a field names a column, loosely: `Order Date` names `order_date`.
fn is_name(field: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    letters(field).eq(letters(name)) && letters(name).next().is_some()
}

/// Returns an error for a data row that holds nothing but the columns' names, in any order.
pub fn stray(fields: &Fields, names: &[&str], line: u64, dialect: &Dialect) -> Option<Error> {
    // One word alone is too easily a value.
    let last_line = if names.len() > 1 { SEARCH_LINES } else { 1 };
    let hint = match dialect.options.header {
        _ if line > last_line || !is_all_names(fields, names) => return None,
        CopyHeader::Unstated => "Add the HEADER option, or HEADER false to load the line as a row.",
        CopyHeader::Present => ONE_LINE_HINT,
        CopyHeader::Absent | CopyHeader::Match => return None,
    };
    Some(sql_error!(BadCopyFileFormat, "line holds the names of the columns").with_hint(hint))
}

fn is_all_names(fields: &Fields, names: &[&str]) -> bool {
    fields.count() == names.len()
        && names.iter().all(|name| fields.iter().any(|(field, _)| is_name(field, name)))
}

/// Compares the header with the columns, and may return a warning. `is_listed` tells that the user
/// chose the columns' order.
pub fn check(
    header: &Fields,
    names: &[&str],
    is_listed: bool,
    dialect: &Dialect,
) -> Result<Option<Error>> {
    let named = |field: &str| names.iter().find(|name| is_name(field, name));
    let misplaced = header
        .iter()
        .zip(names)
        .find(|((field, _), name)| !is_name(field, name) && named(field).is_some());
    let Some(((field, _), name)) = misplaced else {
        return Ok(short(header, names, dialect));
    };
    if !is_listed && is_all_names(header, names) {
        let order = header.iter().filter_map(|(field, _)| named(field));
        let order = order.map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", ");
        let error = sql_error!(BadCopyFileFormat, "the header has the columns in another order");
        return Err(error.with_hint(format!("List them after the table's name: ({order}).")));
    }
    let warning =
        sql_error!(Warning, "the field headed \"{field}\" is loaded into column \"{name}\"");
    Ok(Some(warning.with_hint("List the columns after the table's name, in the file's order.")))
}

/// A spreadsheet pads a title with delimiters, so empty fields do not count.
fn short(header: &Fields, names: &[&str], dialect: &Dialect) -> Option<Error> {
    let filled = || header.iter().map(|(field, _)| field).filter(|field| !field.is_empty());
    let (count, width) = (filled().count(), names.len());
    if header.count() >= width && (count > 1 || width <= 2) {
        return None;
    }
    let first = filled().next().unwrap_or_default();
    let hint = match names.iter().any(|name| is_name(first, name)) {
        true => "List the file's columns after the table's name.".into(),
        false => other_delimiter(first, width, dialect).unwrap_or_else(|| ONE_LINE_HINT.into()),
    };
    Some(sql_error!(Warning, "the header line has {count} of {width} fields").with_hint(hint))
}

/// Implements HEADER MATCH, which demands the columns' exact names in order.
pub fn match_exactly(header: &Fields, names: &[&str]) -> Result<()> {
    if header.count() != names.len() {
        let (got, expected) = (header.count(), names.len());
        bail!(
            BadCopyFileFormat,
            "wrong number of fields in header line: got {got}, expected {expected}"
        );
    }
    for (number, ((field, _), name)) in (1..).zip(header.iter().zip(names)) {
        if field != *name {
            bail!(
                BadCopyFileFormat,
                "column name mismatch in header line field {number}: got \"{field}\", expected \
                 \"{name}\""
            );
        }
    }
    Ok(())
}
