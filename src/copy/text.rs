//! Loads lines of text or CSV one by one, and words their errors and warnings.

use super::dates::Dates;
use super::diagnose::{self, Suspect};
use super::dialect::Dialect;
use super::fields::Splitter;
use super::from::Import;
use super::input::Input;
use super::lines::{Line, Lines};
use super::{header, parallel};
use crate::error::{Error, Result, SqlState, sql_error};
use crate::expr;
use crate::parser::CopyHeader;
use crate::types::{Category, DataType, Datum};

/// How much of a line or a value an error quotes.
const MAX_QUOTED_BYTES: usize = 100;

pub struct LineLoader<'a> {
    pub dialect: &'a Dialect<'a>,
    names: &'a [&'a str],
    splitter: Splitter,
    converted: String,
    dates: Dates,
    /// The number of fields in the header, once it has been read.
    header_count: Option<usize>,
    /// The warnings that have been given, each of which is given only once.
    oddities: Vec<&'static str>,
}

pub fn load(import: &mut Import, input: Input, dialect: &Dialect) -> Result<()> {
    let names: Vec<_> =
        (0..import.columns.len()).map(|place| import.name(place).to_owned()).collect();
    let names: &Vec<_> = &names.iter().map(String::as_str).collect();
    let mut lines = Lines::new(input, dialect)?;
    let (splitter, converted, header_count, oddities) = Default::default();
    let dates = Dates::new(dialect.options.date_order, import.context.env.time_zone());
    let mut loader =
        LineLoader { dialect, names, splitter, converted, dates, header_count, oddities };
    while let Some(line) = lines.next(&mut import.line)? {
        loader.load(import, line)?;
        // Only the session looks for a header.
        if import.read == header::SEARCH_LINES {
            parallel::load(import, &mut lines, &mut loader)?;
            break;
        }
    }
    loader.dates.doubt().map_or(Ok(()), Err)
}

impl LineLoader<'_> {
    /// Loads the line whose number is `import.line`.
    pub fn load(&mut self, import: &mut Import, line: Line) -> Result<()> {
        let Self { dialect, names, header_count, .. } = *self;
        let Self { splitter, converted, dates, oddities, .. } = self;
        let is_first = import.read == 0;
        let explain = move |error, field_count, culprit: Option<(&str, DataType)>| {
            let value = culprit.map(|(value, _)| value);
            let is_number = culprit.is_some_and(|(_, ty)| ty.category() == Category::Numeric);
            let line = &String::from_utf8_lossy(line.bytes);
            Suspect { dialect, names, line, field_count, header_count, is_first, value, is_number }
                .explain(error)
        };
        let text = dialect.encoding.decode(line.bytes, converted);
        let text = text.map_err(|error| explain(error, 0, None))?;
        let fields = splitter.split(text, line.is_plain, dialect)?;
        let blame_line =
            |import: &Import, error| import.blame(error, &format!(": {}", quoted(text)));
        let warn = |import: &Import, warning| (import.context.warn)(blame_line(import, warning));
        // A blank line is skipped, except in a table of one column, where it is a value.
        if fields.count() < names.len() && diagnose::is_blank(text) {
            return Ok(());
        }
        if dialect.has_header() && header_count.is_none() {
            self.header_count = Some(fields.count());
            let warning = match dialect.options.header {
                CopyHeader::Match => header::match_exactly(&fields, names).map(|()| None),
                _ => header::check(&fields, names, import.is_listed, dialect),
            };
            warning
                .map_err(|error| blame_line(import, error))?
                .into_iter()
                .for_each(|w| warn(import, w));
            return Ok(());
        }
        match header::stray(&fields, names, import.line, dialect) {
            Some(error) if dialect.is_csv => return Err(blame_line(import, error)),
            // Dumps are in the text format, and must load whatever they hold.
            Some(warning) => warn(import, warning),
            None => {}
        }
        if fields.count() > names.len() && !(names.is_empty() && text.is_empty()) {
            let error = sql_error!(BadCopyFileFormat, "extra data after last expected column");
            return Err(blame_line(import, explain(error, fields.count(), None)));
        }
        if let Some((message, hint)) = diagnose::oddity(line.bytes, &fields, dialect)
            && !oddities.contains(&message)
        {
            oddities.push(message);
            warn(import, sql_error!(Warning, "{message}").with_hint(hint));
        }
        for (place, (field, is_null)) in fields.iter().enumerate().take(names.len()) {
            let blame = |import: &Import, error| {
                import.blame(error, &format!(", column {}: {}", names[place], quoted(field)))
            };
            let target = &import.columns[place];
            let value = match target.ty.base() {
                _ if target.is_null(field, is_null, dialect) => Ok(Datum::Null),
                DataType::Date | DataType::Timestamp | DataType::Timestamptz => {
                    dates.watch(field, |error| blame(import, error));
                    dates.parse(field, target.ty)
                }
                ty => expr::parse_value(field, ty, import.context.env),
            };
            let culprit = Some((field, target.ty));
            import
                .set(place, value)
                .map_err(|error| blame(import, explain(error, fields.count(), culprit)))?;
        }
        if let Some(name) = names.get(fields.count()) {
            return Err(blame_line(import, explain(missing_data(name), fields.count(), None)));
        }
        import.finish_row().map_err(|error| match error.state {
            SqlState::NotNullViolation if fields.are_all_empty() => {
                error.with_hint(diagnose::NO_VALUES_HINT)
            }
            _ => error,
        })
    }
}

fn missing_data(column: &str) -> Error {
    sql_error!(BadCopyFileFormat, "missing data for column \"{column}\"")
}

fn quoted(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)];
    format!("\"{kept}{}\"", if kept.len() < text.len() { "..." } else { "" })
}
