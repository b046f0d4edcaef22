//! The functions and operators of `json` and `jsonb`.
//!
//! Those that only read a document are written once for both types, over a [`node::Node`].

mod access;
mod assign;
mod build;
mod build_text;
mod contain;
mod edit;
mod expand;
mod node;
mod path;
mod record;
mod reformat;
mod scalars;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::expr::prelude::*;
use crate::types::Jsonb;

pub static FAMILIES: &[&[Function]] = &[
    access::FUNCTIONS,
    assign::FUNCTIONS,
    build::FUNCTIONS,
    build_text::FUNCTIONS,
    contain::FUNCTIONS,
    edit::FUNCTIONS,
    expand::FUNCTIONS,
    path::FUNCTIONS,
    record::FUNCTIONS,
    reformat::FUNCTIONS,
];

/// A `jsonb` result. It may be deeper than any of the arguments that it was made of.
fn document(value: Jsonb) -> Result<Datum> {
    check_depth(&value, 0)?;
    Ok(Datum::Jsonb(Arc::new(value)))
}

fn check_depth(value: &Jsonb, depth: usize) -> Result<()> {
    match value {
        Jsonb::Array(items) => items.iter().try_for_each(|item| check_depth(item, depth + 1))?,
        Jsonb::Object(members) => {
            members.iter().try_for_each(|(_, value)| check_depth(value, depth + 1))?;
        }
        _ => return Ok(()),
    }
    Jsonb::check_depth(depth)
}

/// A step of a path, read as an array index.
fn parse_index(step: &str) -> Option<i32> {
    step.trim_ascii_start().parse().ok()
}

/// A negative index counts from the end.
fn position(index: i32, length: usize) -> Option<usize> {
    let position =
        if index < 0 { length.checked_add_signed(index as isize)? } else { index as usize };
    (position < length).then_some(position)
}
