//! COPY's options, checked against each other and with their defaults filled in.

use crate::client::Format;
use crate::error::{Result, bail, sql_error};
use crate::parser::{CopyFormat, CopyHeader, CopyOptions};
use crate::types::Encoding;

pub struct Dialect<'a> {
    pub options: &'a CopyOptions,
    pub is_csv: bool,
    /// The delimiter, quote and escape are ASCII, so their bytes occur inside no character of UTF-8.
    pub delimiter: u8,
    pub quote: u8,
    pub escape: u8,
    pub null: &'a str,
    pub encoding: Encoding,
}

impl<'a> Dialect<'a> {
    /// The binary format always uses the client's encoding, and the others do by default.
    pub fn new(options: &'a CopyOptions, is_load: bool, client: Encoding) -> Result<Self> {
        check_combination(options, is_load)?;
        let is_csv = options.format == CopyFormat::Csv;
        let (delimiter, null) = if is_csv { (b',', "") } else { (b'\t', "\\N") };
        let quote = character("quote", &options.quote, b'"')?;
        let stated = options.encoding.as_deref().map(encoding).transpose()?;
        let dialect = Self {
            options,
            is_csv,
            delimiter: character("delimiter", &options.delimiter, delimiter)?,
            quote,
            escape: character("escape", &options.escape, quote)?,
            null: options.null.as_deref().unwrap_or(null),
            encoding: stated.filter(|_| options.format != CopyFormat::Binary).unwrap_or(client),
        };
        dialect.check_characters()?;
        Ok(dialect)
    }

    pub fn format(&self) -> Format {
        if self.options.format == CopyFormat::Binary { Format::Binary } else { Format::Text }
    }

    /// Says how to load data that turns out to be UTF-8.
    pub fn utf8_hint(&self) -> &'static str {
        match self.options.encoding {
            Some(_) => "Leave out the ENCODING option.",
            None => "Add the option ENCODING 'UTF8'.",
        }
    }

    pub fn has_header(&self) -> bool {
        matches!(self.options.header, CopyHeader::Present | CopyHeader::Match)
    }

    fn check_characters(&self) -> Result<()> {
        let &Self { is_csv, delimiter, quote, null, .. } = self;
        if matches!(delimiter, b'\n' | b'\r') {
            bail!(InvalidParameterValue, "COPY delimiter cannot be newline or carriage return");
        }
        if null.contains(['\n', '\r']) {
            bail!(
                InvalidParameterValue,
                "COPY null representation cannot use newline or carriage return"
            );
        }
        // After a backslash, these would mean something else.
        if !is_csv && matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
            bail!(InvalidParameterValue, "COPY delimiter cannot be \"{}\"", char::from(delimiter));
        }
        if is_csv && delimiter == quote {
            bail!(InvalidParameterValue, "COPY delimiter and quote must be different");
        }
        if null.as_bytes().contains(&delimiter) {
            bail!(FeatureNotSupported, "COPY delimiter must not appear in the NULL specification");
        }
        if is_csv && null.as_bytes().contains(&quote) {
            bail!(
                FeatureNotSupported,
                "CSV quote character must not appear in the NULL specification"
            );
        }
        Ok(())
    }
}

fn check_combination(options: &CopyOptions, is_load: bool) -> Result<()> {
    if options.format == CopyFormat::Binary {
        if options.delimiter.is_some() || options.null.is_some() {
            let option = if options.delimiter.is_some() { "DELIMITER" } else { "NULL" };
            bail!(SyntaxError, "cannot specify {option} in BINARY mode");
        }
        if matches!(options.header, CopyHeader::Present | CopyHeader::Match) {
            bail!(FeatureNotSupported, "cannot specify HEADER in BINARY mode");
        }
    }
    let csv_options = [
        ("quote", options.quote.is_some(), true),
        ("escape", options.escape.is_some(), true),
        ("force quote", options.force_quote.is_some(), !is_load),
        ("force not null", !options.force_not_null.is_empty(), is_load),
        ("force null", !options.force_null.is_empty(), is_load),
    ];
    for (name, is_given, suits_direction) in csv_options {
        if is_given && options.format != CopyFormat::Csv {
            bail!(FeatureNotSupported, "COPY {name} available only in CSV mode");
        }
        if is_given && !suits_direction {
            let other = if is_load { "TO" } else { "FROM" };
            bail!(FeatureNotSupported, "COPY {name} only available using COPY {other}");
        }
    }
    if options.date_order.is_some() && (!is_load || options.format == CopyFormat::Binary) {
        bail!(FeatureNotSupported, "COPY date order only available when loading text or CSV");
    }
    if options.header == CopyHeader::Match && !is_load {
        bail!(FeatureNotSupported, "cannot use \"match\" with HEADER in COPY TO");
    }
    Ok(())
}

fn character(name: &str, given: &Option<String>, default: u8) -> Result<u8> {
    match given.as_deref().map(str::as_bytes) {
        None => Ok(default),
        Some(&[byte]) => Ok(byte),
        Some(_) => bail!(FeatureNotSupported, "COPY {name} must be a single one-byte character"),
    }
}

fn encoding(name: &str) -> Result<Encoding> {
    Encoding::named(name)?.ok_or_else(|| {
        sql_error!(
            InvalidParameterValue,
            "argument to option \"encoding\" must be a valid encoding name"
        )
    })
}
