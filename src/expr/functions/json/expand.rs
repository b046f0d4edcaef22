//! A document's members or elements as rows.

use smol_str::SmolStr;

use super::node::{Kind, Node};
use crate::expr::prelude::*;
use crate::types::Row;

const PAIR: &[&str] = &["key", "value"];
const VALUE: &[&str] = &["value"];

pub static FUNCTIONS: &[Function] = &[
    set("json_each", &[JSON], &[TEXT, JSON], each).columns(PAIR),
    set("jsonb_each", &[JSONB], &[TEXT, JSONB], each).columns(PAIR),
    set("json_each_text", &[JSON], &[TEXT, TEXT], each_text).columns(PAIR),
    set("jsonb_each_text", &[JSONB], &[TEXT, TEXT], each_text).columns(PAIR),
    set("json_object_keys", &[JSON], &[TEXT], keys),
    set("jsonb_object_keys", &[JSONB], &[TEXT], keys),
    set("json_array_elements", &[JSON], &[JSON], elements).columns(VALUE),
    set("jsonb_array_elements", &[JSONB], &[JSONB], elements).columns(VALUE),
    set("json_array_elements_text", &[JSON], &[TEXT], elements_text).columns(VALUE),
    set("jsonb_array_elements_text", &[JSONB], &[TEXT], elements_text).columns(VALUE),
];

fn each(call: &Call) -> Result<Rows> {
    let members = members_for("each", Node::root(call)?)?;
    rows(call, members, |(key, value)| Ok(vec![Datum::Text(key), value.to_document()?]))
}

fn each_text(call: &Call) -> Result<Rows> {
    let members = members_for("each_text", Node::root(call)?)?;
    rows(call, members, |(key, value)| Ok(vec![Datum::Text(key), value.to_text()?]))
}

fn keys(call: &Call) -> Result<Rows> {
    rows(call, members_for("object_keys", Node::root(call)?)?, |(key, _)| {
        Ok(vec![Datum::Text(key)])
    })
}

fn elements(call: &Call) -> Result<Rows> {
    rows(call, elements_of(Node::root(call)?)?, |element| Ok(vec![element.to_document()?]))
}

fn elements_text(call: &Call) -> Result<Rows> {
    rows(call, elements_of(Node::root(call)?)?, |element| Ok(vec![element.to_text()?]))
}

/// Makes all the rows at once, because the parts borrow from the call and cannot outlive it.
pub fn rows<T>(call: &Call, parts: Vec<T>, row: impl FnMut(T) -> Result<Row>) -> Result<Rows> {
    call.check_size(parts.len() * size_of::<Datum>())?;
    let rows = parts.into_iter().map(row).collect::<Result<Vec<_>>>()?;
    Ok(Box::new(rows.into_iter().map(Ok)))
}

/// `function` is the caller's name, less the type's.
pub fn members_for<'a>(function: &str, node: Node<'a>) -> Result<Vec<(SmolStr, Node<'a>)>> {
    let found = match node.kind() {
        Kind::Object => return node.members(),
        Kind::Array => "an array",
        _ => "a scalar",
    };
    bail!(InvalidParameterValue, "cannot call {}_{function} on {found}", node.type_name())
}

pub fn elements_of(node: Node) -> Result<Vec<Node>> {
    match node.kind() {
        Kind::Array => Ok(node.elements()),
        Kind::Object => bail!(InvalidParameterValue, "cannot extract elements from an object"),
        _ => bail!(InvalidParameterValue, "cannot extract elements from a scalar"),
    }
}
