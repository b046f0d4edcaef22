//! What the protocol's messages do to a session. `wire` decodes them and sends the replies.
//!
//! The simple protocol is [`query`]. The extended protocol makes a prepared statement with
//! [`parse`], makes a portal of it with [`bind`], and runs the portal with [`execute`].

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::context::{StatementEnv, TransactionContext};
use super::session::{
    Cursor, Execution, Lifetime, PortalState, Prepared, RoundTrip, Session, Status, aborted,
    cannot_run, select_tag,
};
use super::statements::{self, Outcome, Request};
use crate::batch::Rows;
use crate::client::{Format, Formats, RowShape, Tag};
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::types::{DataType, Datum, Row, size};
use crate::{expr, parser};

/// How a run ended. The caller tells the client.
pub enum Completion {
    Done(Tag),
    /// The portal gave all the rows that were asked for, and may have more.
    Suspended,
    /// There was no statement.
    Empty,
}

/// Handles the Query message. Its statements share one implicit transaction, which is committed
/// before the last of them is reported done.
pub fn query(session: &mut Session, sql: &str) -> Result<Completion> {
    session.text.sql = sql.into();
    session.statements.close("");
    session.portals.close("");
    if let Some(tag) = run_cached(session, sql)? {
        return session.sync().map(|()| Completion::Done(tag));
    }
    let began = Instant::now();
    let (script, _memory) = session.text.parse(session.shared.frontend.query_memory())?;
    let mut parse_time = began.elapsed();
    let mut script = script.into_iter().peekable();
    let mut completion = Completion::Empty;
    while let Some(parsed) = script.next() {
        let is_last = script.peek().is_none();
        let env = session.begin_statement(Some(&parsed.statement))?.env(Vec::new());
        let prepared = Prepared::direct(parsed, session.text.sql.clone());
        let mut execution = session.begin_execution(&prepared, None);
        if let Some(execution) = &mut execution {
            execution.add_time(mem::replace(&mut parse_time, Duration::ZERO));
        }
        let tag = run_in_script(session, (&prepared, execution), env, is_last)?;
        if is_last {
            completion = Completion::Done(tag);
        } else {
            session.shared.client.complete(tag)?;
        }
    }
    session.sync()?;
    Ok(completion)
}

/// Runs a text by its plan in the session's plan cache. Returns `None` if nothing was run.
fn run_cached(session: &mut Session, sql: &str) -> Result<Option<Tag>> {
    let template = parser::template(sql).filter(|_| session.block.status() != Status::Failed);
    let Some((template, literals)) = template else { return Ok(None) };
    let Some(template) = session.plan_cache.repeated(template) else { return Ok(None) };
    let context = session.begin_statement(None)?;
    let Some(prepared) = session.plan_cache.get(&template, &context) else { return Ok(None) };

    let env = StatementEnv::new(context.clone(), Vec::new());
    let values = literals.iter().zip(prepared.parameters());
    let values = values.map(|(text, ty)| expr::parse_value(text, *ty, &env));
    let Ok(values) = values.collect() else { return Ok(None) };
    let execution = session.begin_execution(&prepared, Some(session.text.sql.clone()));
    run_in_script(session, (&prepared, execution), context.env(values), true).map(Some)
}

fn run_in_script(
    session: &mut Session,
    (prepared, mut execution): (&Prepared, Option<Execution>),
    env: Rc<StatementEnv>,
    is_last: bool,
) -> Result<Tag> {
    let round_trip = RoundTrip::Script { is_last };
    let request = Request { prepared, env, round_trip };
    let tag = measure(&mut execution, || match statements::run(session, request)? {
        Outcome::Done(tag) => Ok(tag),
        Outcome::Rows(mut result) => {
            session.shared.client.describe(&result.shape)?;
            let count = session.shared.send_rows(&mut result.rows, &result.shape, None)?;
            Ok(result.tag.with_count(count))
        }
    })?;
    execution.iter_mut().for_each(|execution| execution.add_rows(tag.rows));
    session.ended = execution;
    Ok(tag)
}

fn measure<T>(execution: &mut Option<Execution>, part: impl FnOnce() -> Result<T>) -> Result<T> {
    match execution {
        Some(execution) => execution.measure(part),
        None => part(),
    }
}

/// Handles the Parse message. An OID of zero leaves a parameter's type to be inferred.
pub fn parse(session: &mut Session, name: &str, sql: &str, parameter_oids: &[u32]) -> Result<()> {
    session.text.sql = sql.into();
    if name.is_empty() {
        session.statements.close(name);
    }
    let (mut statements, _memory) = session.text.parse(session.shared.frontend.query_memory())?;
    if statements.len() > 1 {
        bail!(SyntaxError, "cannot insert multiple commands into a prepared statement");
    }
    let parsed = statements.pop();
    let context = session.begin_statement(parsed.as_ref().map(|parsed| &parsed.statement))?;
    let types = parameter_oids.iter().map(|&oid| match oid {
        0 => Ok(DataType::Unknown),
        _ => DataType::from_oid(oid)
            .or_else(|| context.transaction.latest_catalog().data_type(oid))
            .ok_or_else(|| Error::unsupported(format_args!("the type with OID {oid}"))),
    });
    let types = types.collect::<Result<_>>()?;
    let prepared = Prepared::new(&context, parsed, session.text.sql.clone(), types)?;
    session.statements.add(name, prepared, &session.text, false)
}

/// Gives the first half of the reply to a Describe of a statement.
pub fn describe_parameters(session: &Session, name: &str) -> Result<Vec<DataType>> {
    let prepared = session.statements.get(name)?;
    if session.block.status() == Status::Failed
        && statements::result_columns(session, &prepared).is_some()
    {
        return Err(aborted());
    }
    Ok(prepared.parameters().to_vec())
}

/// Gives the second half of that reply. Returns `None` if the statement gives no rows.
pub fn describe_result(session: &mut Session, name: &str) -> Result<Option<RowShape>> {
    let prepared = session.statements.get(name)?;
    let Some(columns) = statements::result_columns(session, &prepared) else { return Ok(None) };
    if prepared.is_query() {
        session.text.sql = prepared.sql.clone();
        prepared.revalidate(&*session.begin_statement(prepared.statement())?)?;
    }
    Ok(Some(RowShape { columns, formats: Formats::default() }))
}

/// Handles the Bind message.
pub fn bind(
    session: &mut Session,
    portal: &str,
    statement: &str,
    values: &[Option<Bytes>],
    value_formats: &Formats,
    formats: Formats,
) -> Result<()> {
    let prepared = session.statements.get(statement)?;
    let (given, types) = (values.len(), prepared.parameters());
    if let Some(count) = value_formats.count_unless(given) {
        bail!(
            ProtocolViolation,
            "bind message has {count} parameter formats but {given} parameters"
        );
    }
    if given != types.len() {
        bail!(
            ProtocolViolation,
            "bind message supplies {given} parameters, but prepared statement \
             \"{statement}\" requires {}",
            types.len()
        );
    }
    session.text.sql = prepared.sql.clone();
    let context = session.begin_statement(prepared.statement())?;
    let env = StatementEnv::new(context.clone(), Vec::new());
    let parameters = values.iter().zip(types).enumerate().map(|(index, (value, ty))| {
        decode(value.as_deref(), value_formats.get(index), *ty, &env).map_err(|error| {
            let number = index + 1;
            let error = match error.state {
                SqlState::InvalidBinaryRepresentation => {
                    sql_error!(InvalidBinaryRepresentation, "{error} in bind parameter {number}")
                }
                _ => error,
            };
            error.with_context(format!("portal \"{portal}\" parameter ${number}"))
        })
    });
    let parameters = size::gather(parameters, |bytes| expr::check_size(bytes, &env))?;
    let columns = statements::result_columns(session, &prepared);
    if let Some(width) = columns.as_ref().map(|columns| columns.len())
        && let Some(count) = formats.count_unless(width)
    {
        bail!(
            ProtocolViolation,
            "bind message has {count} result formats but query has {width} columns"
        );
    }
    let shape = columns.map(|columns| RowShape { columns, formats });
    let sql = prepared.sql.clone();
    let bytes = match (portal, statement) {
        ("", _) => 0,
        // The portal keeps the unnamed statement, which nothing else is charged for.
        (_, "") => size::row_bytes(&parameters) + session.text.weigh(&prepared),
        _ => size::row_bytes(&parameters),
    };
    let mut execution = session.begin_execution(&prepared, None);
    let state = measure(&mut execution, || bound_state(context, prepared, parameters))?;
    session.portals.add(portal, &sql, shape, (state, execution), Lifetime::Transaction, bytes)
}

/// A query or a write is planned here, so that DDL since its Parse fails the Bind.
fn bound_state(
    context: Rc<TransactionContext>,
    prepared: Rc<Prepared>,
    mut parameters: Row,
) -> Result<PortalState> {
    if !prepared.is_query() {
        return Ok(PortalState::Bound { prepared, parameters });
    }
    let mut env = None;
    let rows = context.transaction.statement(|| {
        let plan = prepared.plan(&context)?;
        if !plan.only_reads {
            return Ok(None);
        }
        let env = env.get_or_insert_with(|| context.clone().env(mem::take(&mut parameters)));
        plan.run(env).map(Some)
    })?;
    Ok(match rows {
        Some(rows) => PortalState::Started { rows, sql: prepared.sql.clone() },
        None => PortalState::Bound { prepared, parameters },
    })
}

pub fn describe_portal(session: &mut Session, name: &str) -> Result<Option<RowShape>> {
    Ok(session.portals.find(name, "portal", session.block.status())?.shape.clone())
}

/// Handles the Execute message, which asks for at most `limit` rows.
pub fn execute(session: &mut Session, name: &str, limit: Option<u64>) -> Result<Completion> {
    let portal = session.portals.find(name, "portal", session.block.status())?;
    let (number, shape) = (portal.number, portal.shape.clone());
    let state = mem::replace(&mut portal.state, PortalState::Spent);
    let mut execution = portal.execution.take();
    let (completion, state) =
        measure(&mut execution, || advance(session, name, (state, shape), limit))?;
    let rows = if let Completion::Done(tag) = &completion { tag.rows } else { limit };
    execution.iter_mut().for_each(|execution| execution.add_rows(rows));
    session.ended = execution.take_if(|_| matches!(completion, Completion::Done(_)));
    session.portals.put_back(name, number, (state, execution));
    Ok(completion)
}

/// Runs the portal `name` from `state` on, and returns its next state.
fn advance(
    session: &mut Session,
    name: &str,
    (state, shape): (PortalState, Option<RowShape>),
    limit: Option<u64>,
) -> Result<(Completion, PortalState)> {
    Ok(match state {
        PortalState::Bound { prepared, parameters } if prepared.parsed.is_none() => {
            (Completion::Empty, PortalState::Bound { prepared, parameters })
        }
        PortalState::Bound { prepared, parameters } => {
            match statements::start_portal(session, &prepared, parameters)? {
                Outcome::Done(tag) => (Completion::Done(tag), PortalState::Spent),
                Outcome::Rows(result) => {
                    send(session, result.rows, result.tag, &shape.unwrap_or(result.shape), limit)?
                }
            }
        }
        PortalState::Started { rows, sql } => {
            session.text.sql = sql;
            session.begin_statement(None)?;
            session.block.note_work();
            send(session, rows, select_tag(), &shape.ok_or_else(no_columns)?, limit)?
        }
        PortalState::Open { cursor, tag } if !cursor.borrow().has_failed => {
            session.begin_statement(None)?;
            resume(session, cursor, tag, &shape.ok_or_else(no_columns)?, limit)?
        }
        PortalState::Drained(tag) => {
            (Completion::Done(tag.with_count(0)), PortalState::Drained(tag))
        }
        PortalState::Open { .. } | PortalState::Spent => return Err(cannot_run(name)),
    })
}

fn send(
    session: &Session,
    mut rows: Rows<'static>,
    tag: Tag,
    shape: &RowShape,
    limit: Option<u64>,
) -> Result<(Completion, PortalState)> {
    if limit.is_some() {
        return resume(session, Cursor::forward(rows), tag, shape, limit);
    }
    let count = session.shared.send_rows(&mut rows, shape, None)?;
    Ok((Completion::Done(tag.with_count(count)), PortalState::Drained(tag)))
}

fn resume(
    session: &Session,
    cursor: Rc<RefCell<Cursor>>,
    tag: Tag,
    shape: &RowShape,
    limit: Option<u64>,
) -> Result<(Completion, PortalState)> {
    let count = session.shared.send_rows(&mut *cursor.borrow_mut(), shape, limit)?;
    let completion = match limit == Some(count) {
        true => Completion::Suspended,
        false => Completion::Done(tag.with_count(count)),
    };
    Ok((completion, PortalState::Open { cursor, tag }))
}

fn no_columns() -> Error {
    Error::internal("an open portal has no columns")
}

fn decode(value: Option<&[u8]>, format: Format, ty: DataType, env: &StatementEnv) -> Result<Datum> {
    // The type may have been altered since the statement was prepared.
    let ty = ty.user_type().map_or(ty, |_| env.context.transaction.latest_catalog().current(ty));
    let encoding = env.values.effects.encoding;
    match (value, format) {
        (None, _) => Ok(Datum::Null),
        (Some(bytes), Format::Text) => {
            expr::parse_value(encoding.decode(bytes, &mut String::new())?, ty, env)
        }
        (Some(bytes), Format::Binary) => {
            Datum::from_binary(&encoding.decode_binary(bytes, ty)?, ty)
        }
    }
}
