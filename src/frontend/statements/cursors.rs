//! DECLARE, FETCH, MOVE and CLOSE. A cursor reads the snapshot of its DECLARE for as long as it
//! lives, so WITH HOLD has nothing to copy at COMMIT.

use std::cell::RefCell;
use std::rc::Rc;
use std::{iter, mem};

use super::{Outcome, Request, ResultSet, query, start_portal};
use crate::client::{Format, Formats, RowShape, Tag};
use crate::error::{Error, Result, bail};
use crate::frontend::session::{Cursor, Lifetime, PortalState, Session, cannot_run, select_tag};
use crate::frontend::subscription::Subscription;
use crate::parser::{CursorSource, Declare, FetchDirection};

pub fn declare(
    session: &mut Session,
    request: &Request,
    declare: &Declare,
) -> Result<&'static str> {
    if !declare.hold && session.block.is_alone(request.round_trip)? {
        bail!(NoActiveSqlTransaction, "DECLARE CURSOR can only be used in transaction blocks");
    }
    let (columns, cursor) = match &declare.source {
        CursorSource::Query(_) => {
            let (plan, rows) = query::start(request.prepared, &request.env)?;
            let columns =
                plan.columns.clone().ok_or_else(|| Error::unsupported("a cursor for a write"))?;
            let memory = declare.scroll.then(|| session.shared.frontend.query_memory());
            (columns, Cursor::shared(rows, memory))
        }
        CursorSource::Subscription(_) if declare.scroll => {
            return Err(Error::unsupported("a SCROLL cursor for SUBSCRIBE"));
        }
        CursorSource::Subscription(subscribe) => {
            let subscription = Subscription::open(&request.env.context, subscribe)?;
            (subscription.columns.clone(), Cursor::following(subscription))
        }
    };
    let formats = Formats::all(if declare.binary { Format::Binary } else { Format::Text });
    let lifetime = if declare.hold { Lifetime::SessionIfCommitted } else { Lifetime::Transaction };
    let (shape, state) =
        (RowShape { columns, formats }, PortalState::Open { cursor, tag: select_tag() });
    session.portals.add(
        &declare.name,
        &session.text.sql,
        Some(shape),
        (state, None),
        lifetime,
        0,
    )?;
    Ok("DECLARE CURSOR")
}

pub fn fetch(
    session: &mut Session,
    name: &str,
    direction: FetchDirection,
    only_moves: bool,
) -> Result<Outcome> {
    let (cursor, shape) = open(session, name)?;
    let mut rows = Cursor::fetch(cursor, direction)?;
    Ok(match only_moves {
        true => Outcome::Done(Tag::counting("MOVE", query::count(&mut rows)?)),
        false => Outcome::Rows(ResultSet { shape, rows, tag: Tag::counting("FETCH", 0) }),
    })
}

/// Without a name, this closes every cursor.
pub fn close(session: &mut Session, name: Option<&str>) -> Result<&'static str> {
    let Some(name) = name else {
        session.portals.close_all();
        return Ok("CLOSE CURSOR ALL");
    };
    session.portals.find(name, "cursor", session.block.status())?;
    session.portals.close(name);
    Ok("CLOSE CURSOR")
}

/// Returns a portal's cursor. FETCH and MOVE also work on a portal that Bind made, which may have
/// to be started first.
fn open(session: &mut Session, name: &str) -> Result<(Rc<RefCell<Cursor>>, RowShape)> {
    let portal = session.portals.find(name, "cursor", session.block.status())?;
    let shape = portal.shape.clone();
    let opened = match mem::replace(&mut portal.state, PortalState::Spent) {
        PortalState::Open { cursor, tag } => {
            Some((cursor, tag)).filter(|(cursor, _)| !cursor.borrow().has_failed)
        }
        PortalState::Started { rows, .. } => Some((Cursor::forward(rows), select_tag())),
        PortalState::Drained(tag) => Some((Cursor::forward(Box::new(iter::empty())), tag)),
        PortalState::Bound { prepared, parameters } if shape.is_some() => {
            match start_portal(session, &prepared, parameters)? {
                Outcome::Rows(result) => Some((Cursor::forward(result.rows), result.tag)),
                Outcome::Done(_) => None,
            }
        }
        PortalState::Bound { .. } | PortalState::Spent => None,
    };
    let Some(((cursor, tag), shape)) = opened.zip(shape) else {
        return Err(cannot_run(name));
    };
    session.portals.find(name, "cursor", session.block.status())?.state =
        PortalState::Open { cursor: cursor.clone(), tag };
    Ok((cursor, shape))
}
