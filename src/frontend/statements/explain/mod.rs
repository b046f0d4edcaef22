//! EXPLAIN: the plan of a query, or the fragments and the state of a view that is not made yet.
//!
//! The text format shows Freshet's own nodes. The other formats are for tools, so `nodes` restates
//! the plan in PostgreSQL's terms, as a `document` that is then written as JSON, XML or YAML.

mod document;
mod names;
mod nodes;
mod options;

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Outcome, Request, define, prepare, query};
use crate::batch::{NodeFigures, Profile};
use crate::client::{Columns, columns};
use crate::error::{Error, Result};
use crate::frontend::context::StatementEnv;
use crate::frontend::session::{Prepared, Session, holds_query};
use crate::parser::{NamedOption, Parsed, Statement};
use crate::plan::{Facts, Plan, Query};
use crate::types::{DataType, Datum};
use document::Value;
use options::Format;
pub use options::Options;

/// A mistake in the options is reported when the statement runs.
pub fn columns_of(options: &[NamedOption]) -> Columns {
    Options::read(options).map_or(Format::Text, |options| options.format).columns()
}

impl Format {
    fn columns(self) -> Columns {
        columns(&[("QUERY PLAN", if self == Self::Json { DataType::Json } else { DataType::Text })])
    }
}

pub fn run(
    session: &Session,
    request: &Request,
    options: &[NamedOption],
    explained: &Parsed,
) -> Result<Outcome> {
    let options = Options::read(options)?;
    match &explained.statement {
        statement if holds_query(statement) => {
            explain_query(request.prepared, &request.env, options)
        }
        Statement::Execute { name, arguments } => {
            let (prepared, env) = prepare::apply(session, &request.env, name, arguments)?;
            explain_query(&prepared, &env, options).map_err(Error::without_position)
        }
        _ if options.analyzes => Err(Error::unsupported("EXPLAIN ANALYZE of this statement")),
        _ => {
            options.require_text("this statement")?;
            define::explain(request, explained).map(listing)
        }
    }
}

pub fn listing(lines: Vec<String>) -> Outcome {
    let rows = lines.into_iter().map(|line| vec![line.into()]).collect();
    Outcome::listing(Format::Text.columns(), rows, "EXPLAIN")
}

/// A planned query, and what it did if it was run.
struct Explained<'a> {
    query: &'a Query,
    facts: &'a dyn Facts,
    options: Options,
    profile: Option<&'a Profile>,
}

fn explain_query(prepared: &Prepared, env: &Rc<StatementEnv>, options: Options) -> Result<Outcome> {
    let transaction = &env.context.transaction;
    let (plan, planning, run) = transaction.statement(|| {
        let began = Instant::now();
        let plan = prepared.plan(&env.context)?;
        let planning = began.elapsed();
        let run = options.analyzes.then(|| -> Result<_> {
            let profile = Rc::new(Profile::new(&plan.query, options.shows_timing));
            let began = Instant::now();
            let mut rows =
                transaction.run_profiled(plan.query.clone(), env.clone(), profile.clone())?;
            let count = query::count(&mut rows)?;
            Ok((profile, count, began.elapsed()))
        });
        let run = run.transpose()?;
        Ok((plan, planning, run))
    })?;
    let profile = run.as_ref().map(|(profile, ..)| &**profile);
    let explained = Explained { query: &plan.query, facts: &transaction.facts(), options, profile };
    let mut times = vec![("Planning Time", planning)];
    times.extend(run.as_ref().map(|(.., time)| ("Execution Time", *time)));
    times.retain(|_| options.shows_summary);

    let write = match options.format {
        Format::Json => document::json,
        Format::Xml => document::xml,
        Format::Yaml => document::yaml,
        Format::Text => {
            let mut lines = plan.query.explain_with(explained.facts, &|node| explained.note(node));
            let rows = run.as_ref().filter(|_| options.shows_summary).map(|(_, rows, _)| rows);
            lines.extend(rows.map(|rows| format!("Rows: {rows}")));
            lines.extend(times.iter().map(|(name, it)| format!("{name}: {} ms", millis(*it, 1))));
            return Ok(listing(lines));
        }
    };
    let mut fields = vec![("Plan", Value::Group(nodes::root(&explained, &transaction.catalog())?))];
    fields.extend(run.is_some().then(|| ("Triggers", Value::Groups(Vec::new()))));
    fields.extend(times.into_iter().map(|(name, time)| (name, Value::Bare(millis(time, 1)))));
    let value = match write(&fields) {
        text if options.format == Format::Json => Datum::Json(text.into()),
        text => text.into(),
    };
    Ok(Outcome::listing(options.format.columns(), vec![vec![value]], "EXPLAIN"))
}

impl Explained<'_> {
    /// Returns what follows a node's line in the text format.
    fn note(&self, node: &Plan) -> String {
        let Some(profile) = self.profile else { return String::new() };
        let NodeFigures { loops, rows, startup, total } = profile.of(node);
        let estimate = match self.options.shows_costs {
            true => format!(" (estimated rows={:.0})", estimated_rows(node, self.facts)),
            false => String::new(),
        };
        if loops == 0 {
            return format!(" {estimate} (never executed)");
        }
        let time = match self.options.shows_timing {
            true => format!(" time={}..{}", millis(startup, loops), millis(total, loops)),
            false => String::new(),
        };
        format!(" {estimate} (actual{time} rows={} loops={loops})", per_loop(rows, loops))
    }
}

/// The estimate of a long chain of joins may overflow, and JSON has no infinity.
fn estimated_rows(node: &Plan, facts: &dyn Facts) -> f64 {
    node.estimate_rows(facts).min(1e100)
}

/// As in PostgreSQL, a node's figures are its averages over its loops.
fn per_loop(rows: u64, loops: u64) -> u64 {
    (rows + loops / 2) / loops.max(1)
}

fn millis(time: Duration, loops: u64) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3 / loops.max(1) as f64)
}
