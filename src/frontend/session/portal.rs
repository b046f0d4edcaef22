//! Portals: statements with their values, run at once or a few rows at a time. The protocol's
//! portals and SQL's cursors are the same thing, and share their names.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use bytes::Bytes;

use super::{Completion, Context, Cursor, Listed, Place, Prepared, Session, StatementEnv, Status};
use crate::batch::Rows;
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::expr;
use crate::frontend::client::{Format, Formats, RowShape, Tag};
use crate::frontend::statements::{Outcome, Request};
use crate::types::{DataType, Datum, Row, Timestamp, size, utf8};

/// About what a run takes that has begun: its operators and its iterators over the store.
const RUN_BYTES: usize = 16 << 10;

pub struct Portal {
    /// How many portals the session had opened before this one.
    pub number: u64,
    pub shape: Option<RowShape>,
    state: State,
    lifetime: Lifetime,
    _listed: Option<Listed>,
}

enum State {
    Bound {
        prepared: Rc<Prepared>,
        parameters: Row,
    },
    /// A read has its snapshot from the Bind on, though nothing runs until the Execute.
    Started {
        rows: Rows<'static>,
        sql: Rc<str>,
    },
    /// The tag takes the count of the rows of each Execute.
    Open {
        cursor: Rc<RefCell<Cursor>>,
        tag: Tag,
    },
    /// All its rows have been sent.
    Drained(Tag),
    /// It is running, has failed, or gives no rows and must not run twice.
    Spent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lifetime {
    Transaction,
    /// WITH HOLD, in the transaction that declared it.
    SessionIfCommitted,
    Session,
}

impl Portal {
    /// At the end of a transaction.
    pub fn survives(&mut self, is_committed: bool) -> bool {
        if is_committed && self.lifetime == Lifetime::SessionIfCommitted {
            self.lifetime = Lifetime::Session;
        }
        self.lifetime == Lifetime::Session
    }
}

impl Session {
    /// The Bind message.
    pub fn bind(
        &mut self,
        portal: &str,
        statement: &str,
        values: &[Option<Bytes>],
        value_formats: &Formats,
        formats: Formats,
    ) -> Result<()> {
        let prepared = self.statement(statement)?;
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
        let context = self.begin_statement(prepared.statement())?;
        let env = StatementEnv::new(context.clone(), Vec::new());
        let parameters = values.iter().zip(types).enumerate().map(|(index, (value, ty))| {
            decode(value.as_deref(), value_formats.get(index), *ty, &env).map_err(|error| {
                let number = index + 1;
                let error = match error.state {
                    SqlState::InvalidBinaryRepresentation => sql_error!(
                        InvalidBinaryRepresentation,
                        "{error} in bind parameter {number}"
                    ),
                    _ => error,
                };
                error.with_context(format!("portal \"{portal}\" parameter ${number}"))
            })
        });
        let parameters = size::gather(parameters, |bytes| expr::check_size(bytes, &env))?;
        let columns = self.result_columns(&prepared);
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
            (_, "") => size::row_bytes(&parameters) + self.weigh(&prepared),
            _ => size::row_bytes(&parameters),
        };
        let state = self.bound_state(context, prepared, parameters)?;
        self.add_portal(portal, &sql, shape, state, Lifetime::Transaction, bytes)
    }

    /// A query or a write is planned here, so that DDL since its Parse fails the Bind.
    fn bound_state(
        &mut self,
        context: Rc<Context>,
        prepared: Rc<Prepared>,
        mut parameters: Row,
    ) -> Result<State> {
        if !prepared.is_query() {
            return Ok(State::Bound { prepared, parameters });
        }
        self.sql = prepared.sql.clone();
        let mut env = None;
        let rows = context.transaction.statement(|| {
            let plan = prepared.plan(&context)?;
            if !plan.only_reads {
                return Ok(None);
            }
            let env = env.get_or_insert_with(|| context.clone().env(mem::take(&mut parameters)));
            context.transaction.run(plan.query.clone(), env.clone()).map(Some)
        })?;
        Ok(match rows {
            Some(rows) => State::Started { rows, sql: prepared.sql.clone() },
            None => State::Bound { prepared, parameters },
        })
    }

    pub fn describe_portal(&mut self, name: &str) -> Result<Option<RowShape>> {
        Ok(self.portal(name, "portal")?.shape.clone())
    }

    /// The Execute message.
    pub fn execute(&mut self, name: &str, limit: Option<u64>) -> Result<Completion> {
        let portal = self.portal(name, "portal")?;
        let (number, shape) = (portal.number, portal.shape.clone());
        let (completion, state) = match mem::replace(&mut portal.state, State::Spent) {
            State::Bound { prepared, parameters } if prepared.parsed.is_none() => {
                (Completion::Empty, State::Bound { prepared, parameters })
            }
            State::Bound { prepared, parameters } => match self.start(&prepared, parameters)? {
                Outcome::Done(tag) => (Completion::Done(tag), State::Spent),
                Outcome::Rows(result) => {
                    self.send(result.rows, result.tag, &shape.unwrap_or(result.shape), limit)?
                }
            },
            State::Started { rows, sql } => {
                self.sql = sql;
                self.begin_statement(None)?;
                self.note_work();
                self.send(rows, select_tag(), &shape.ok_or_else(no_columns)?, limit)?
            }
            State::Open { cursor, tag } if !cursor.borrow().has_failed => {
                self.begin_statement(None)?;
                self.resume(cursor, tag, &shape.ok_or_else(no_columns)?, limit)?
            }
            State::Drained(tag) => (Completion::Done(tag.with_count(0)), State::Drained(tag)),
            State::Open { .. } | State::Spent => {
                bail!(ObjectNotInPrerequisiteState, "portal \"{name}\" cannot be run")
            }
        };
        // The statement may have ended its transaction, and so its own portal.
        if let Some(portal) = self.portals.get_mut(name).filter(|portal| portal.number == number) {
            portal.state = state;
        }
        Ok(completion)
    }

    pub fn close_portal(&mut self, name: &str) {
        self.portals.remove(name);
    }

    pub(in crate::frontend) fn close_cursor(&mut self, name: Option<&str>) -> Result<()> {
        match name {
            Some(name) => {
                self.portal(name, "cursor")?;
                self.close_portal(name);
            }
            None => self.portals.clear(),
        }
        Ok(())
    }

    pub(in crate::frontend) fn add_cursor(
        &mut self,
        name: &str,
        shape: RowShape,
        cursor: Rc<RefCell<Cursor>>,
        is_held: bool,
    ) -> Result<()> {
        let lifetime = if is_held { Lifetime::SessionIfCommitted } else { Lifetime::Transaction };
        let state = State::Open { cursor, tag: select_tag() };
        self.add_portal(name, &self.sql.clone(), Some(shape), state, lifetime, 0)
    }

    /// For FETCH and MOVE, which also work on a portal of the protocol.
    pub(in crate::frontend) fn cursor(
        &mut self,
        name: &str,
    ) -> Result<(Rc<RefCell<Cursor>>, RowShape)> {
        let portal = self.portal(name, "cursor")?;
        let shape = portal.shape.clone();
        let opened = match mem::replace(&mut portal.state, State::Spent) {
            State::Open { cursor, tag } => {
                Some((cursor, tag)).filter(|(cursor, _)| !cursor.borrow().has_failed)
            }
            State::Started { rows, .. } => Some((Cursor::forward(rows), select_tag())),
            State::Drained(tag) => Some((Cursor::forward(Box::new(std::iter::empty())), tag)),
            State::Bound { prepared, parameters } if shape.is_some() => {
                match self.start(&prepared, parameters)? {
                    Outcome::Rows(result) => Some((Cursor::forward(result.rows), result.tag)),
                    Outcome::Done(_) => None,
                }
            }
            State::Bound { .. } | State::Spent => None,
        };
        let Some(((cursor, tag), shape)) = opened.zip(shape) else {
            bail!(ObjectNotInPrerequisiteState, "portal \"{name}\" cannot be run");
        };
        self.portal(name, "cursor")?.state = State::Open { cursor: cursor.clone(), tag };
        Ok((cursor, shape))
    }

    fn start(&mut self, prepared: &Prepared, parameters: Row) -> Result<Outcome> {
        self.sql = prepared.sql.clone();
        let env = self.begin_statement(prepared.statement())?.env(parameters);
        self.run(Request { prepared, env, place: Place::Pipeline })
    }

    fn send(
        &self,
        mut rows: Rows<'static>,
        tag: Tag,
        shape: &RowShape,
        limit: Option<u64>,
    ) -> Result<(Completion, State)> {
        if limit.is_some() {
            return self.resume(Cursor::forward(rows), tag, shape, limit);
        }
        let count = self.shared.send_rows(&mut rows, shape, None)?;
        Ok((Completion::Done(tag.with_count(count)), State::Drained(tag)))
    }

    fn resume(
        &self,
        cursor: Rc<RefCell<Cursor>>,
        tag: Tag,
        shape: &RowShape,
        limit: Option<u64>,
    ) -> Result<(Completion, State)> {
        let count = self.shared.send_rows(&mut *cursor.borrow_mut(), shape, limit)?;
        let completion = match limit == Some(count) {
            true => Completion::Suspended,
            false => Completion::Done(tag.with_count(count)),
        };
        Ok((completion, State::Open { cursor, tag }))
    }

    fn add_portal(
        &mut self,
        name: &str,
        sql: &str,
        shape: Option<RowShape>,
        state: State,
        lifetime: Lifetime,
        held_bytes: usize,
    ) -> Result<()> {
        if !name.is_empty() && self.portals.contains_key(name) {
            bail!(DuplicateCursor, "cursor \"{name}\" already exists");
        }
        let _listed = (!name.is_empty()).then(|| {
            // Only DECLARE makes a portal that is open from the start.
            let (is_binary, scrolls) = match (&state, &shape) {
                (State::Open { cursor, .. }, Some(shape)) => {
                    (matches!(shape.formats.get(0), Format::Binary), cursor.borrow().scrolls)
                }
                _ => (false, false),
            };
            let flags = [lifetime != Lifetime::Transaction, is_binary, scrolls].map(Datum::from);
            let now = Datum::Timestamptz(Timestamp::now());
            let row = [&[name.into(), sql.into()], &flags[..], &[now]].concat();
            self.shared.cursors.add(row, RUN_BYTES + held_bytes, &self.allowance)
        });
        let _listed = _listed.transpose()?;
        let number = self.portals_opened;
        self.portals_opened += 1;
        self.portals.insert(name.to_owned(), Portal { number, shape, state, lifetime, _listed });
        Ok(())
    }

    fn portal(&mut self, name: &str, noun: &str) -> Result<&mut Portal> {
        let is_failed = self.status() == Status::Failed;
        match self.portals.get_mut(name) {
            Some(portal) if is_failed && portal.shape.is_some() => Err(super::block::aborted()),
            Some(portal) => Ok(portal),
            None => bail!(InvalidCursorName, "{noun} \"{name}\" does not exist"),
        }
    }
}

fn select_tag() -> Tag {
    Tag::counting("SELECT", 0)
}

fn no_columns() -> Error {
    Error::internal("an open portal has no columns")
}

fn decode(value: Option<&[u8]>, format: Format, ty: DataType, env: &StatementEnv) -> Result<Datum> {
    match (value, format) {
        (None, _) => Ok(Datum::Null),
        (Some(bytes), Format::Text) => expr::parse_value(utf8(bytes)?, ty, env),
        (Some(bytes), Format::Binary) => Datum::from_binary(bytes, ty),
    }
}
