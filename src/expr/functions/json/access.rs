//! Reaching into a document. What is not there is NULL, never an error.

use super::node::{Kind, Node};
use super::parse_index;
use crate::expr::prelude::*;

pub static FUNCTIONS: &[Function] = &[
    scalar("->", &[JSON, TEXT], JSON, |call| as_document(member(call)?)),
    scalar("->", &[JSON, INT4], JSON, |call| as_document(element(call)?)),
    scalar("->", &[JSONB, TEXT], JSONB, |call| as_document(member(call)?)).infallible(),
    scalar("->", &[JSONB, INT4], JSONB, |call| as_document(element(call)?)).infallible(),
    scalar("->>", &[JSON, TEXT], TEXT, |call| as_text(member(call)?)),
    scalar("->>", &[JSON, INT4], TEXT, |call| as_text(element(call)?)),
    scalar("->>", &[JSONB, TEXT], TEXT, |call| as_text(member(call)?)).infallible(),
    scalar("->>", &[JSONB, INT4], TEXT, |call| as_text(element(call)?)).infallible(),
    scalar("#>", &[JSON, TEXT_ARRAY], JSON, document_at_path),
    scalar("#>", &[JSONB, TEXT_ARRAY], JSONB, document_at_path).infallible(),
    scalar("#>>", &[JSON, TEXT_ARRAY], TEXT, text_at_path),
    scalar("#>>", &[JSONB, TEXT_ARRAY], TEXT, text_at_path).infallible(),
    scalar("json_extract_path", &[JSON, TEXT], JSON, document_at_path).variadic(),
    scalar("jsonb_extract_path", &[JSONB, TEXT], JSONB, document_at_path).variadic(),
    scalar("json_extract_path_text", &[JSON, TEXT], TEXT, text_at_path).variadic(),
    scalar("jsonb_extract_path_text", &[JSONB, TEXT], TEXT, text_at_path).variadic(),
    scalar("json_typeof", &[JSON], TEXT, |call| ok(Node::root(call)?.kind().name())).infallible(),
    scalar("jsonb_typeof", &[JSONB], TEXT, |call| ok(Node::root(call)?.kind().name())).infallible(),
    scalar("json_array_length", &[JSON], INT4, array_length).partial(),
    scalar("jsonb_array_length", &[JSONB], INT4, array_length).partial(),
];

fn as_document(node: Option<Node>) -> Result<Datum> {
    node.map_or(Ok(Datum::Null), Node::to_document)
}

fn as_text(node: Option<Node>) -> Result<Datum> {
    node.map_or(Ok(Datum::Null), Node::to_text)
}

fn member<'a>(call: &Call<'a>) -> Result<Option<Node<'a>>> {
    Node::root(call)?.member(call.text(1)?)
}

fn element<'a>(call: &Call<'a>) -> Result<Option<Node<'a>>> {
    let (root, index) = (Node::root(call)?, call.int4(1)?);
    Ok(match (root, root.kind()) {
        (Node::Text(_), _) | (_, Kind::Array | Kind::Object) => root.element(index),
        // To this operator alone, a `jsonb` scalar is an array of one element.
        _ => matches!(index, 0 | -1).then_some(root),
    })
}

fn document_at_path(call: &Call) -> Result<Datum> {
    as_document(at_path(call)?)
}

fn text_at_path(call: &Call) -> Result<Datum> {
    as_text(at_path(call)?)
}

/// The steps are an array, or else the remaining arguments.
fn at_path<'a>(call: &Call<'a>) -> Result<Option<Node<'a>>> {
    let steps: Vec<_> = match call.arg(1) {
        Datum::Array(path) => path.items.iter().collect(),
        _ => call.args[1..].to_vec(),
    };
    steps.into_iter().try_fold(Some(Node::root(call)?), |node, step| {
        match node.zip(step.as_str()) {
            Some((node, step)) if node.kind() == Kind::Array => {
                Ok(parse_index(step).and_then(|index| node.element(index)))
            }
            Some((node, step)) => node.member(step),
            None => Ok(None),
        }
    })
}

fn array_length(call: &Call) -> Result<Datum> {
    let root = Node::root(call)?;
    match root.kind() {
        Kind::Array => ok(root.elements().len() as i32),
        Kind::Object => bail!(InvalidParameterValue, "cannot get array length of a non-array"),
        _ => bail!(InvalidParameterValue, "cannot get array length of a scalar"),
    }
}
