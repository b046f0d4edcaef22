//! Names for the columns of a plan's nodes, which the plan itself knows only by position.

use std::fmt::Display;

use crate::catalog::Catalog;
use crate::expr::Expr;
use crate::plan::{Plan, Scan};
use crate::types::quote_identifier;

/// A computed column is named by its expression, which is cut to this length. Otherwise names could
/// double in length with each node.
const MAX_NAME_BYTES: usize = 200;

/// Formats an expression, with the name of each column in place of its `#0`.
pub fn named(expr: impl Display, columns: &[String]) -> String {
    let (text, mut result) = (expr.to_string(), String::new());
    for (index, part) in text.split_inclusive('\'').enumerate() {
        // Every second part is inside a string constant.
        if index % 2 == 1 {
            result.push_str(part);
            continue;
        }
        let mut pieces = part.split('#');
        result.extend(pieces.next());
        for piece in pieces {
            let rest = piece.trim_start_matches(|it: char| it.is_ascii_digit());
            let position = piece[..piece.len() - rest.len()].parse::<usize>().ok();
            // `outer#0` and `subquery#0` are not columns.
            let is_column = !result.ends_with(char::is_alphabetic);
            match position.filter(|_| is_column).and_then(|position| columns.get(position)) {
                Some(name) => result.extend([name, rest]),
                None => result.extend(["#", piece]),
            }
        }
    }
    result
}

/// Names a node's columns, given those of its inputs, one input after the other.
pub fn of_node(node: &Plan, mut inputs: Vec<String>, catalog: &Catalog) -> Vec<String> {
    let call = |name: &str, args: &[Expr]| {
        let args: Vec<_> = args.iter().map(|arg| named(arg, &inputs)).collect();
        shortened(format!("{name}({})", args.join(", ")))
    };
    let computed = |expr: &Expr| match named(expr, &inputs) {
        text if text.contains(' ') && !inputs.contains(&text) => format!("({})", shortened(text)),
        text => text,
    };
    let mut names: Vec<_> = match node {
        Plan::Scan(scan) => return of_scan(scan, catalog),
        Plan::Project { exprs, .. } => exprs.iter().map(computed).map(shortened).collect(),
        Plan::Aggregate { keys, calls, .. } => {
            let calls = calls.iter().map(|it| match it.args.is_empty() {
                true => format!("{}(*)", it.function.name),
                false => call(it.function.name, &it.args),
            });
            keys.iter().map(computed).map(shortened).chain(calls).collect()
        }
        Plan::Window { calls, .. } => {
            let calls: Vec<_> = calls.iter().map(|it| call(it.function.name, &it.args)).collect();
            inputs.extend(calls);
            inputs
        }
        Plan::Expand { calls, .. } => {
            inputs.extend(
                calls.iter().flat_map(|it| it.types.iter().map(|_| it.function.name.to_owned())),
            );
            inputs
        }
        Plan::Write(write) => {
            let table = catalog.relation(write.target.table);
            let columns = table.iter().flat_map(|table| &table.columns);
            columns.map(|column| quote_identifier(&column.name).to_string()).chain(inputs).collect()
        }
        _ => inputs,
    };
    let width = node.width();
    names.truncate(width);
    names.extend((names.len()..width).map(|position| format!("column{}", position + 1)));
    names
}

fn of_scan(scan: &Scan, catalog: &Catalog) -> Vec<String> {
    let Some(relation) = catalog.relation(scan.relation) else { return Vec::new() };
    let name = |(id, _): &(_, _)| {
        let column = relation.column(*id).map_or("ctid", |column| &column.name);
        format!("{}.{}", quote_identifier(&relation.name), quote_identifier(column))
    };
    scan.columns.iter().map(name).collect()
}

fn shortened(mut name: String) -> String {
    if name.len() > MAX_NAME_BYTES {
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        name.push_str("...");
    }
    name
}
