//! What is probably wrong with a file that does not load, or would load wrongly.

use super::dates;
use super::dialect::Dialect;
use super::fields::Fields;
use super::header::ONE_LINE_HINT;
use crate::error::{Error, SqlState};

const DELIMITERS: [(char, &str); 4] = [(',', "','"), (';', "';'"), ('\t', "E'\\t'"), ('|', "'|'")];

const FORCE_NULL_HINT: &str =
    "In quotes it is not NULL. If it should be, list its column in the option FORCE_NULL (...).";
pub const NO_VALUES_HINT: &str = "The line has no values. Remove it, and any title above it.";

/// A line that failed.
pub struct Suspect<'a> {
    pub dialect: &'a Dialect<'a>,
    pub names: &'a [&'a str],
    pub line: &'a str,
    pub field_count: usize,
    /// How many fields the header had.
    pub header_count: Option<usize>,
    /// No row came before this line.
    pub is_first: bool,
    /// The value that could not be read, if that is what failed.
    pub value: Option<&'a str>,
    /// The column of `value` is numeric.
    pub is_number: bool,
}

impl Suspect<'_> {
    pub fn explain(&self, error: Error) -> Error {
        match self.hint(&error) {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    }

    fn hint(&self, error: &Error) -> Option<String> {
        if error.state == SqlState::CharacterNotInRepertoire {
            let hint = match self.line.contains('\0') {
                true => {
                    "Text cannot hold a NUL. Remove it, or if the file is UTF-16, save it as UTF-8."
                }
                false => "If the file is not UTF-8, give its encoding, as in ENCODING 'WIN1252'.",
            };
            return Some(hint.into());
        }
        self.hint_at_shape().or_else(|| self.hint_at_value(error))
    }

    /// Returns a hint if the line has too few or too many fields.
    fn hint_at_shape(&self) -> Option<String> {
        let (width, count, dialect) = (self.names.len(), self.field_count, self.dialect);
        if count == width {
            return None;
        }
        if let Some(hint) = other_delimiter(self.line, width, dialect) {
            return Some(hint);
        }
        let delimiter = char::from(dialect.delimiter);
        Some(if count == width + 1 && self.line.ends_with(delimiter) && self.is_first {
            "The line ends in a delimiter, which starts one more field. Remove it.".into()
        } else if self.header_count == Some(count) && count > 1 {
            format!(
                "The file has {count} columns and {width} are being loaded. List the file's columns \
                 after the table's name; each needs a column in the table."
            )
        } else if count > width {
            format!(
                "The line has {count} fields for {width} columns. A value with \"{}\" in it, such \
                 as a decimal comma, must be quoted.",
                delimiter.escape_default()
            )
        } else if self.is_first && dialect.has_header() {
            ONE_LINE_HINT.into()
        } else {
            format!(
                "The line has {count} of {width} fields. If it is a title or a note, remove it."
            )
        })
    }

    fn hint_at_value(&self, error: &Error) -> Option<String> {
        let value = self.value?;
        let is_date = matches!(
            error.state,
            SqlState::InvalidDatetimeFormat | SqlState::DatetimeFieldOverflow
        );
        let has_digits = value.contains(|c: char| c.is_numeric());
        if !is_date && error.state != SqlState::InvalidTextRepresentation {
            return None;
        }
        Some(if value == self.dialect.null {
            FORCE_NULL_HINT.into()
        } else if is_null_marker(value) {
            format!("If \"{value}\" stands for a missing value, add the option NULL '{value}'.")
        } else if value.starts_with('#') && value.ends_with(['!', '?']) {
            "This is a spreadsheet's mark for a failed formula. Correct the cell.".into()
        } else if value.to_ascii_lowercase().contains("total") {
            "If this line holds totals, remove it.".into()
        } else if !has_digits && self.is_first && !value.starts_with('#') {
            match self.dialect.has_header() {
                true => ONE_LINE_HINT.into(),
                false => "If this line is a header, add the HEADER option.".into(),
            }
        } else if is_date && dates::has_open_order(value) {
            dates::ORDER_HINT.into()
        } else if is_date && value.parse::<f64>().is_ok() {
            "This may be a spreadsheet's number for a date. Save dates as in 2024-01-31.".into()
        } else if !is_date && is_grouped_number(value) {
            format!(
                "\"{}\" may have a decimal comma or a thousands separator. Write numbers as in \
                 1234.5, or load the column as text and convert it.",
                value.trim()
            )
        } else if !is_date && has_digits && self.is_number {
            number_hint(value.trim()).into()
        } else {
            return None;
        })
    }
}

fn number_hint(value: &str) -> &'static str {
    if value.parse::<f64>().is_ok() {
        "The column holds whole numbers. Write them without a point, or make the column numeric."
    } else if value.chars().any(|c| !c.is_ascii() && (c.is_numeric() || "−–—".contains(c))) {
        "The value has a digit or a minus sign that is not ASCII. Write numbers as in -1234.5."
    } else if value.ends_with([')', '-']) {
        "If this is a negative number, write it with the minus sign in front, as in -1234.5."
    } else {
        "Remove any unit, currency sign or words from the number, or load the column as text."
    }
}

/// Returns a hint if some other delimiter would give the line its fields.
pub fn other_delimiter(line: &str, width: usize, dialect: &Dialect) -> Option<String> {
    let (_, written) = DELIMITERS.iter().find(|(other, _)| {
        *other != char::from(dialect.delimiter) && line.split(*other).count() >= width.max(2)
    })?;
    let format = if dialect.is_csv { "" } else { "FORMAT csv, " };
    Some(format!("The fields seem to be separated otherwise. Try {format}DELIMITER {written}."))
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

/// Returns a message and a hint for a line that loads, but probably not as its author meant.
pub fn oddity(
    line: &[u8],
    fields: &Fields,
    dialect: &Dialect,
) -> Option<(&'static str, &'static str)> {
    if dialect.encoding.is_single_byte() && !line.is_ascii() && str::from_utf8(line).is_ok() {
        return Some(("the data looks like UTF-8", dialect.utf8_hint()));
    }
    if !dialect.is_csv {
        return None;
    }
    if fields.are_all_empty() {
        return Some(("a line without values is loaded as a row", "Remove it if it is not one."));
    }
    // A program that quotes every field has no other way to write NULL.
    if fields.are_all_quoted()
        && dialect.options.force_null.is_empty()
        && fields.iter().any(|(field, _)| field == dialect.null)
    {
        return Some(("a quoted field that looks like NULL is loaded as text", FORCE_NULL_HINT));
    }
    let is_spaced = fields.count() > 1 && fields.iter().skip(1).all(|(f, _)| f.starts_with(' '));
    is_spaced.then_some((
        "the space after each delimiter is loaded as part of the value",
        "Remove the spaces from the file, or trim the text columns.",
    ))
}
