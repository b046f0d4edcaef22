//! What is probably wrong with a file that does not load, or would load wrongly.

use super::dialect::Dialect;
use super::fields::Fields;
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::parser::CopyHeader;

/// How far down a file a header is looked for, below titles and notes.
pub const HEADER_SEARCH_LINES: u64 = 10;
const DELIMITERS: [(char, &str); 4] = [(',', "','"), (';', "';'"), ('\t', "E'\\t'"), ('|', "'|'")];

/// A line that failed.
pub struct Suspect<'a> {
    pub dialect: &'a Dialect<'a>,
    pub names: &'a [&'a str],
    pub line: &'a str,
    pub field_count: usize,
    /// No row came before it.
    pub is_first: bool,
    /// The value that could not be read, if that is what failed.
    pub value: Option<&'a str>,
}

impl Suspect<'_> {
    pub fn explain(&self, error: Error) -> Error {
        match self.hint(&error) {
            Some(hint) if error.hint.is_none() => error.with_hint(hint),
            _ => error,
        }
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let (width, dialect) = (self.names.len(), self.dialect);
        if error.state == SqlState::CharacterNotInRepertoire {
            let hint = match self.line.contains('\0') {
                true => "The file may be in UTF-16. Save it as UTF-8.",
                false => "If the file is not UTF-8, give its encoding, as in ENCODING 'WIN1252'.",
            };
            return Some(hint.into());
        }
        if is_blank(self.line) {
            return Some("The line is blank. Blank lines are skipped only at the end.".into());
        }
        if self.field_count != width
            && let Some((_, written)) = DELIMITERS.iter().find(|(other, _)| {
                *other != char::from(dialect.delimiter)
                    && self.line.split(*other).count() >= width.max(2)
            })
        {
            let format = if dialect.is_csv { "" } else { "FORMAT csv, " };
            return Some(format!(
                "The fields seem to be separated otherwise. Try {format}DELIMITER {written}."
            ));
        }
        if let Some(value) = self.value.filter(|value| is_grouped_number(value)) {
            return Some(format!(
                "\"{}\" may have a decimal comma or a thousands separator. Write numbers as in \
                 1234.5, or load the column as text and convert it.",
                value.trim()
            ));
        }
        if self.field_count > width {
            let delimiter = char::from(dialect.delimiter).escape_default();
            return Some(format!(
                "The line has {} fields for {width} columns. A value with \"{delimiter}\" in it, \
                 such as a decimal comma, must be quoted.",
                self.field_count
            ));
        }
        let is_worded =
            self.value.is_none_or(|value| !value.contains(|c: char| c.is_ascii_digit()));
        if self.is_first && is_worded {
            let hint = match dialect.has_header() {
                true => "HEADER skips one line. Remove any title or notes above the header.",
                false if self.field_count < width => "If this line is a title, remove it.",
                false => "If this line is a header, add the HEADER option.",
            };
            return Some(hint.into());
        }
        let marker = self.value.filter(|value| is_null_marker(value))?;
        Some(format!("If \"{marker}\" stands for a missing value, add the option NULL '{marker}'."))
    }
}

pub fn is_blank(line: &str) -> bool {
    // Old Windows programs end a file with Ctrl-Z.
    line.bytes().all(|byte| matches!(byte, b' ' | 0x1a))
}

fn is_grouped_number(value: &str) -> bool {
    let is_separator = |c: char| matches!(c, ',' | '\'' | '\u{a0}' | '\u{202f}');
    let digits = value.trim().trim_start_matches(['-', '+']);
    digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.contains(|c| is_separator(c) || c == ' ')
        && digits.chars().all(|c| c.is_ascii_digit() || is_separator(c) || matches!(c, '.' | ' '))
}

fn is_null_marker(value: &str) -> bool {
    let markers = ["", "null", "na", "n/a", "#n/a", "none", "nil", "-", "\\N"];
    markers.iter().any(|marker| marker.eq_ignore_ascii_case(value))
}

fn is_name(field: &str, name: &str) -> bool {
    field.trim().eq_ignore_ascii_case(name)
}

/// A CSV row of nothing but the columns' names would load without complaint if they are all text.
pub fn refuse_stray_header(fields: &Fields, names: &[&str], dialect: &Dialect) -> Result<()> {
    let is_header = fields.count() == names.len()
        && names.len() > 1
        && fields.iter().zip(names).all(|((field, _), name)| is_name(field, name));
    let hint = match dialect.options.header {
        _ if !is_header || !dialect.is_csv => return Ok(()),
        CopyHeader::Unstated => "Add the HEADER option, or HEADER false to load the line as a row.",
        CopyHeader::Present => "HEADER skips one line. Remove any title or notes above the header.",
        CopyHeader::Absent | CopyHeader::Match => return Ok(()),
    };
    Err(sql_error!(BadCopyFileFormat, "line holds the names of the columns").with_hint(hint))
}

/// Fields are matched to columns by place, whatever the header says.
pub fn misplaced_name(header: &Fields, names: &[&str]) -> Option<Error> {
    let ((field, _), name) = header.iter().zip(names).find(|((field, _), name)| {
        !is_name(field, name) && names.iter().any(|other| is_name(field, other))
    })?;
    let warning =
        sql_error!(Warning, "the field headed \"{field}\" is loaded into column \"{name}\"");
    Some(warning.with_hint("List the columns after the table's name, in the file's order."))
}

/// HEADER MATCH.
pub fn match_header(header: &Fields, names: &[&str]) -> Result<()> {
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
