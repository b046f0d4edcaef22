//! EXPLAIN: the plan of a query, or the fragments and the state of a view that is not made yet.

use std::rc::Rc;
use std::time::Instant;

use super::{Outcome, Request, define, prepare, query};
use crate::client::columns;
use crate::error::{Error, Result, bail};
use crate::frontend::context::StatementEnv;
use crate::frontend::session::{Prepared, Session, holds_query};
use crate::frontend::settings::parse_switch;
use crate::parser::{NamedOption, Parsed, Statement};
use crate::types::DataType;

pub const COLUMNS: &[(&str, DataType)] = &[("QUERY PLAN", DataType::Text)];

pub fn run(
    session: &Session,
    request: &Request,
    options: &[NamedOption],
    explained: &Parsed,
) -> Result<Outcome> {
    let analyzes = analyzes(options)?;
    let lines = match &explained.statement {
        statement if holds_query(statement) => {
            explain_query(request.prepared, &request.env, analyzes)?
        }
        Statement::Execute { name, arguments } => {
            let (prepared, env) = prepare::apply(session, &request.env, name, arguments)?;
            explain_query(&prepared, &env, analyzes).map_err(Error::without_position)?
        }
        _ if analyzes => return Err(Error::unsupported("EXPLAIN ANALYZE of this statement")),
        _ => define::explain(request, explained)?,
    };
    Ok(listing(lines))
}

pub fn listing(lines: Vec<String>) -> Outcome {
    let rows = lines.into_iter().map(|line| vec![line.into()]).collect();
    Outcome::listing(columns(COLUMNS), rows, "EXPLAIN")
}

fn explain_query(
    prepared: &Prepared,
    env: &Rc<StatementEnv>,
    analyzes: bool,
) -> Result<Vec<String>> {
    let transaction = &env.context.transaction;
    let plan = transaction.statement(|| prepared.plan(&env.context))?;
    let mut lines = plan.query.explain(&transaction.facts());
    if analyzes {
        let start = Instant::now();
        let rows = query::count(&mut query::start(prepared, env)?.1)?;
        lines.push(format!("Rows: {rows}"));
        lines.push(format!("Execution Time: {:.3} ms", start.elapsed().as_secs_f64() * 1e3));
    }
    Ok(lines)
}

/// Checks the options, and tells whether ANALYZE is on. PostgreSQL's other options are accepted and
/// ignored, because they choose among details that a plan here lacks.
pub fn analyzes(options: &[NamedOption]) -> Result<bool> {
    let mut analyzes = false;
    for NamedOption { name, value } in options {
        let value = value.as_deref().unwrap_or("on");
        match &**name {
            "analyze" | "analyse" => analyzes = parse_switch(name, value)?,
            "verbose" | "costs" | "settings" | "buffers" | "wal" | "timing" | "summary" => {
                parse_switch(name, value)?;
            }
            "format" if value.eq_ignore_ascii_case("text") => {}
            "format" => return Err(Error::unsupported(format_args!("EXPLAIN (FORMAT {value})"))),
            _ => bail!(SyntaxError, "unrecognized EXPLAIN option \"{name}\""),
        }
    }
    Ok(analyzes)
}
