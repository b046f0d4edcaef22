//! `jsonb_to_record(doc) AS r(a integer, b text)` and its kin, whose columns the query defines.
//!
//! Each column travels as three more arguments: its name, its typmod, and a NULL of its type.

use smol_str::SmolStr;

use super::expand::{elements_of, members_for, rows};
use super::node::{Kind, Node};
use crate::expr::prelude::*;
use crate::expr::{Body, Env, Expr, SetCall, cast};
use crate::types::{Array, Typmod};

const ARGUMENTS_PER_COLUMN: usize = 3;

pub static FUNCTIONS: &[Function] = &[
    set("json_to_record", &[JSON], &[], to_record).takes_nulls().zoned().reading_types(),
    set("jsonb_to_record", &[JSONB], &[], to_record).takes_nulls().zoned().reading_types(),
    set("json_to_recordset", &[JSON], &[], to_recordset).takes_nulls().zoned().reading_types(),
    set("jsonb_to_recordset", &[JSONB], &[], to_recordset).takes_nulls().zoned().reading_types(),
];

impl SetCall {
    /// Whether the function takes its columns from a column definition list.
    pub fn needs_columns(&self) -> bool {
        matches!(self.function.body, Body::Set(_, []))
    }

    pub fn with_columns(mut self, columns: &[(SmolStr, DataType, Typmod)]) -> Self {
        self.types = columns.iter().map(|column| column.1).collect();
        for (name, ty, typmod) in columns {
            self.args.push(Expr::literal(Datum::Text(name.clone()), DataType::Text));
            self.args.push(Expr::literal(typmod.0.into(), DataType::Int4));
            self.args.push(Expr::null(*ty));
        }
        self
    }
}

/// A NULL document gives one row of NULLs, as any function that is not a set would.
fn to_record(call: &Call) -> Result<Rows> {
    let object = if call.arg(0).is_null() { Node::Text("{}") } else { Node::root(call)? };
    records("to_record", vec![object], call)
}

fn to_recordset(call: &Call) -> Result<Rows> {
    let objects = if call.arg(0).is_null() { Vec::new() } else { elements_of(Node::root(call)?)? };
    records("to_recordset", objects, call)
}

fn records(function: &str, objects: Vec<Node>, call: &Call) -> Result<Rows> {
    rows(call, objects, |object| {
        let members = members_for(function, object)?;
        let column = |at: usize| {
            let name = call.text(at)?;
            let Some((_, value)) = members.iter().rfind(|member| member.0 == name) else {
                return Ok(Datum::Null);
            };
            Typmod(call.int4(at + 1)?)
                .apply(convert(*value, call.arg_type(at + 2), call.env)?, false)
        };
        (1..call.args.len()).step_by(ARGUMENTS_PER_COLUMN).map(column).collect()
    })
}

/// If the first element is an array, all must be, and they make a further dimension.
fn array(node: Node, element: DataType, env: &dyn Env) -> Result<Array> {
    let nodes = node.elements();
    if nodes.first().is_none_or(|first| first.kind() != Kind::Array) {
        let items = nodes.into_iter().map(|item| convert(item, element, env));
        return items.collect::<Result<_>>().map(Array::list);
    }
    let part = |node: Node| match node.kind() {
        Kind::Array => array(node, element, env),
        _ => bail!(InvalidTextRepresentation, "expected JSON array"),
    };
    let parts = nodes.into_iter().map(part).collect::<Result<Vec<_>>>()?;
    Array::stack(&parts.iter().collect::<Vec<_>>())?.ok_or_else(|| {
        sql_error!(InvalidTextRepresentation, "malformed JSON array")
            .with_detail("Multidimensional arrays must have sub-arrays with matching dimensions.")
    })
}

fn convert(node: Node, ty: DataType, env: &dyn Env) -> Result<Datum> {
    match (node.kind(), ty) {
        (Kind::Null, _) => Ok(Datum::Null),
        (Kind::Array, DataType::Array(element)) => ok(array(node, *element, env)?),
        (_, DataType::Json | DataType::Jsonb) => {
            let text = node.to_document()?.to_text(env.time_zone());
            Datum::parse(&text, ty, env.time_zone())
        }
        _ => cast(node.to_text()?, DataType::Text, ty, env),
    }
}
