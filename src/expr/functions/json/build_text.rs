//! SQL values as `json`. Spaces are part of such a value, and each function has its own.

use std::fmt::{Display, Write};

use super::scalars::{self, Pairs};
use crate::expr::aggregate::AggregateBody::Collect;
use crate::expr::aggregate::{Inputs, aggregate};
use crate::expr::prelude::*;
use crate::types::json::Quoted;
use crate::types::{Subarray, TimeZone};

pub static FUNCTIONS: &[Function] = &[
    scalar("to_json", &[ANY_ELEMENT], JSON, to_json).zoned(),
    scalar("array_to_json", &[ANY_ARRAY, BOOL], JSON, to_json).optional(1).zoned(),
    scalar("row_to_json", &[RECORD, BOOL], JSON, to_json).optional(1).zoned(),
    builder("json_build_array", |call| {
        call.check_size_of_args()?;
        let mut writer = Writer::new(call.zone());
        writer.array(call.args.iter().copied(), ", ");
        writer.finish()
    }),
    builder("json_build_object", |call| object(scalars::argument_pairs(call)?, "", call.zone())),
    scalar("json_object", &[TEXT_ARRAY, TEXT_ARRAY], JSON, |call| {
        object(scalars::array_pairs(call)?, "", call.zone())
    })
    .optional(1),
    aggregate("json_agg", &[ANY_ELEMENT], JSON, Collect(json_agg)).zoned(),
    aggregate(
        "json_object_agg",
        &[ANY, ANY],
        JSON,
        Collect(|inputs| match inputs.rows {
            [] => Ok(Datum::Null),
            rows => {
                object(rows.iter().map(|args| (&args[0], &args[1])).collect(), " ", inputs.zone)
            }
        }),
    )
    .partial()
    .zoned(),
];

const fn builder(name: &'static str, body: fn(&Call) -> Result<Datum>) -> Function {
    scalar(name, &[ANY], JSON, body).variadic().optional(1).takes_nulls().zoned()
}

/// A second argument asks for the outermost parts on lines of their own.
fn to_json(call: &Call) -> Result<Datum> {
    let mut writer = Writer::new(call.zone());
    writer.value(call.arg(0), if call.arg(1).as_bool() == Some(true) { ",\n " } else { "," });
    writer.finish()
}

fn json_agg(inputs: &Inputs) -> Result<Datum> {
    if inputs.rows.is_empty() {
        return Ok(Datum::Null);
    }
    let mut writer = Writer::new(inputs.zone);
    for (index, args) in inputs.rows.iter().enumerate() {
        writer.push(match args[0] {
            _ if index == 0 => "[",
            Datum::Array(_) | Datum::Record(_) => ", \n ",
            _ => ", ",
        });
        writer.value(&args[0], ",");
    }
    writer.push("]");
    writer.finish()
}

/// `margin` goes inside each brace.
fn object(pairs: Pairs, margin: &str, zone: &TimeZone) -> Result<Datum> {
    let mut writer = Writer::new(zone);
    writer.push(format_args!("{{{margin}"));
    for (index, (key, value)) in pairs.into_iter().enumerate() {
        let separator = if index == 0 { "" } else { ", " };
        writer.push(format_args!("{separator}{} : ", Quoted(&scalars::key(key, zone)?)));
        writer.value(value, ",");
    }
    writer.push(format_args!("{margin}}}"));
    writer.finish()
}

struct Writer<'a> {
    out: String,
    zone: &'a TimeZone,
}

impl<'a> Writer<'a> {
    fn new(zone: &'a TimeZone) -> Self {
        Self { out: String::new(), zone }
    }

    fn push(&mut self, text: impl Display) {
        write!(self.out, "{text}").expect("a string accepts every write");
    }

    /// `separator` is for the outermost array or record only.
    fn value(&mut self, value: &Datum, separator: &str) {
        match value {
            Datum::Null => self.push("null"),
            Datum::Bool(value) => self.push(value),
            Datum::Json(text) => self.push(text),
            Datum::Jsonb(value) => self.push(value),
            Datum::Array(array) => self.nested(array.whole(), separator),
            Datum::Record(record) => {
                self.push("{");
                for (index, (name, value)) in scalars::fields(record).enumerate() {
                    let separator = if index == 0 { "" } else { separator };
                    self.push(format_args!("{separator}{}:", Quoted(&name)));
                    self.value(value, ",");
                }
                self.push("}");
            }
            _ if scalars::is_number(value) => self.push(value.to_text(self.zone)),
            _ => self.push(Quoted(&scalars::text(value, self.zone))),
        }
    }

    fn array<'b>(&mut self, items: impl Iterator<Item = &'b Datum>, separator: &str) {
        self.push("[");
        for (index, item) in items.enumerate() {
            self.push(if index == 0 { "" } else { separator });
            self.value(item, ",");
        }
        self.push("]");
    }

    fn nested(&mut self, array: Subarray, separator: &str) {
        let Some(parts) = array.parts() else { return self.array(array.items.iter(), separator) };
        self.push("[");
        for (index, part) in parts.enumerate() {
            self.push(if index == 0 { "" } else { separator });
            self.nested(part, ",");
        }
        self.push("]");
    }

    fn finish(self) -> Result<Datum> {
        Ok(Datum::Json(self.out.into()))
    }
}
