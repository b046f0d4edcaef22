//! Text made from values of any type: `concat`, `format` and the quoting functions.

use std::borrow::Cow;
use std::iter::{self, Peekable};
use std::str::Chars;

use crate::error::Error;
use crate::expr::cast::{cast, out_of_range};
use crate::expr::prelude::*;
use crate::types::{quote_identifier, quote_literal};

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("concat", &[ANY], TEXT, |call| concat(call, call.args, ""))
        .variadic()
        .takes_nulls()
        .zoned(),
    scalar("concat_ws", &[TEXT, ANY], TEXT, concat_ws).variadic().takes_nulls().zoned(),
    scalar("format", &[TEXT, ANY], TEXT, format).variadic().optional(1).takes_nulls().zoned(),
    scalar("quote_ident", &[TEXT], TEXT, |call| ok(&*quote_identifier(call.text(0)?))),
    scalar("quote_literal", &[ANY], TEXT, quote).zoned(),
    scalar("quote_nullable", &[ANY], TEXT, quote).takes_nulls().zoned(),
    scalar("parse_ident", &[TEXT, BOOL], TEXT_ARRAY, parse_ident).named(&[("strict", "true")]),
];

/// The output form of a value that is not NULL.
fn text_of<'a>(value: &'a Datum, call: &Call) -> Result<Cow<'a, str>> {
    call.check_size(value.printed_bytes())?;
    Ok(value.as_str().map_or_else(|| value.to_text(call.zone()).into(), Cow::from))
}

/// Skips NULLs.
pub(super) fn concat(call: &Call, values: &[&Datum], separator: &str) -> Result<Datum> {
    let mut joined = String::new();
    for (index, value) in values.iter().filter(|value| !value.is_null()).enumerate() {
        if index > 0 {
            joined.push_str(separator);
        }
        joined.push_str(&text_of(value, call)?);
        call.check_size(joined.len())?;
    }
    ok(joined)
}

fn concat_ws(call: &Call) -> Result<Datum> {
    let Some(separator) = call.optional(0, Call::text)? else { return Ok(Datum::Null) };
    concat(call, &call.args[1..], separator)
}

fn quote(call: &Call) -> Result<Datum> {
    let text = cast(call.arg(0).clone(), call.arg_type(0), DataType::Text, call.env)?;
    ok(text.as_str().map_or_else(|| "NULL".to_owned(), quote_literal))
}

fn format(call: &Call) -> Result<Datum> {
    let Some(template) = call.optional(0, Call::text)? else { return Ok(Datum::Null) };
    let mut formatter = Formatter { call, template: template.chars().peekable(), next_arg: 1 };
    let mut output = String::new();
    while let Some(letter) = formatter.template.next() {
        if letter != '%' || formatter.take('%') {
            output.push(letter);
        } else {
            formatter.specifier(&mut output)?;
        }
    }
    ok(output)
}

struct Formatter<'a> {
    call: &'a Call<'a>,
    template: Peekable<Chars<'a>>,
    next_arg: usize,
}

impl<'a> Formatter<'a> {
    /// `%[position$][-][width | * | *position$]type`, after the percent sign.
    fn specifier(&mut self, output: &mut String) -> Result<()> {
        let position = self.position()?;
        let mut is_left_aligned = false;
        while self.take('-') {
            is_left_aligned = true;
        }
        let width = if self.take('*') { self.width_argument()? } else { self.number()? };
        let width = width.unwrap_or(0);
        let kind = match self.template.next() {
            Some(kind @ ('s' | 'I' | 'L')) => kind,
            Some(other) => {
                return Err(bad_specifier(&format!(
                    "unrecognized format() type specifier \"{other}\""
                )));
            }
            None => return Err(bad_specifier("unterminated format() type specifier")),
        };
        let value = self.argument(position)?;
        let text = match (kind, value.is_null()) {
            ('I', true) => {
                bail!(NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
            }
            ('I', false) => quote_identifier(&text_of(value, self.call)?).into_owned().into(),
            ('L', true) => "NULL".into(),
            ('L', false) => quote_literal(&text_of(value, self.call)?).into(),
            (_, true) => "".into(),
            (_, false) => text_of(value, self.call)?,
        };
        let padding = (width.unsigned_abs() as usize).saturating_sub(text.chars().count());
        self.call.check_size(output.len() + text.len() + padding)?;
        let padding = " ".repeat(padding);
        let is_left_aligned = is_left_aligned || width < 0;
        output.extend(if is_left_aligned { [&*text, &*padding] } else { [&*padding, &*text] });
        Ok(())
    }

    fn take(&mut self, wanted: char) -> bool {
        self.template.next_if_eq(&wanted).is_some()
    }

    fn number(&mut self) -> Result<Option<i32>> {
        let digits: String =
            iter::from_fn(|| self.template.next_if(char::is_ascii_digit)).collect();
        let number = (!digits.is_empty()).then(|| digits.parse());
        number.transpose().map_err(|_| out_of_range(DataType::Int4))
    }

    /// Reads `n$`, or else nothing.
    fn position(&mut self) -> Result<Option<usize>> {
        let before = self.template.clone();
        match (self.number()?, self.take('$')) {
            (Some(0), true) => bail!(
                InvalidParameterValue,
                "format specifies argument 0, but arguments are numbered from 1"
            ),
            (Some(position), true) => Ok(Some(position as usize)),
            _ => {
                self.template = before;
                Ok(None)
            }
        }
    }

    fn argument(&mut self, position: Option<usize>) -> Result<&'a Datum> {
        let index = position.unwrap_or(self.next_arg);
        self.next_arg = index + 1;
        let argument = self.call.args.get(index).copied();
        argument.ok_or_else(|| sql_error!(InvalidParameterValue, "too few arguments for format()"))
    }

    fn width_argument(&mut self) -> Result<Option<i32>> {
        let position = self.position()?;
        let value = self.argument(position)?;
        if value.is_null() {
            return Ok(None);
        }
        let width = Datum::parse(&text_of(value, self.call)?, DataType::Int4, self.call.zone())?;
        Ok(width.as_i64().map(|width| width as i32))
    }
}

fn bad_specifier(problem: &str) -> Error {
    sql_error!(InvalidParameterValue, "{problem}").with_hint("For a single \"%\" use \"%%\".")
}

/// Splits a qualified name. Unless strict, whatever follows the name is ignored.
fn parse_ident(call: &Call) -> Result<Datum> {
    let text = call.text(0)?;
    let is_strict = call.optional(1, Call::bool)?.unwrap_or(true);
    let invalid =
        || sql_error!(InvalidParameterValue, "string is not a valid identifier: \"{text}\"");
    let mut parts: Vec<Datum> = Vec::new();
    let mut rest = text;
    loop {
        let (part, after) = split_identifier(rest.trim_ascii_start()).ok_or_else(invalid)?;
        parts.push(part.into());
        call.check_size(size_of_val(&parts[..]))?;
        let after = after.trim_ascii_start();
        match after.strip_prefix('.') {
            Some(next) => rest = next,
            None if is_strict && !after.is_empty() => return Err(invalid()),
            None => return Ok(Datum::array(parts)),
        }
    }
}

/// The identifier with which a text starts, unquoted or folded, and what follows it.
fn split_identifier(text: &str) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let may_start = |c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii();
        let rest =
            text.trim_start_matches(|c: char| may_start(c) || c.is_ascii_digit() || c == '$');
        let name = &text[..text.len() - rest.len()];
        return name.starts_with(may_start).then(|| (name.to_ascii_lowercase(), rest));
    };
    let mut name = String::new();
    loop {
        let (piece, after) = rest.split_once('"')?;
        name.push_str(piece);
        let Some(after_doubled) = after.strip_prefix('"') else {
            return (!name.is_empty()).then_some((name, after));
        };
        name.push('"');
        rest = after_doubled;
    }
}
