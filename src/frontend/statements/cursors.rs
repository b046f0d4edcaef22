//! DECLARE, FETCH and MOVE. A cursor reads the snapshot of its DECLARE for as long as it lives,
//! so WITH HOLD has nothing to copy at COMMIT.

use super::{Outcome, Request, ResultSet, query};
use crate::error::{Error, Result, bail};
use crate::frontend::client::{Format, Formats, RowShape, Tag};
use crate::frontend::session::{Cursor, Session};
use crate::frontend::subscription::Subscription;
use crate::parser::{CursorSource, Declare, FetchDirection};

impl Session {
    pub(super) fn declare(&mut self, request: &Request, declare: &Declare) -> Result<&'static str> {
        if !declare.hold && self.is_alone(request.place)? {
            bail!(NoActiveSqlTransaction, "DECLARE CURSOR can only be used in transaction blocks");
        }
        let (columns, cursor) = match &declare.source {
            CursorSource::Query(_) => {
                let (plan, rows) = query::start(request.prepared, &request.env)?;
                let columns = plan
                    .columns
                    .clone()
                    .ok_or_else(|| Error::unsupported("a cursor for a write"))?;
                let memory = declare.scroll.then(|| self.shared.frontend.query_memory());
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
        self.add_cursor(&declare.name, RowShape { columns, formats }, cursor, declare.hold)?;
        Ok("DECLARE CURSOR")
    }

    pub(super) fn fetch(
        &mut self,
        name: &str,
        direction: FetchDirection,
        only_moves: bool,
    ) -> Result<Outcome> {
        let (cursor, shape) = self.cursor(name)?;
        let mut rows = Cursor::fetch(cursor, direction)?;
        Ok(match only_moves {
            true => Outcome::Done(Tag::counting("MOVE", query::count(&mut rows)?)),
            false => Outcome::Rows(ResultSet { shape, rows, tag: Tag::counting("FETCH", 0) }),
        })
    }
}
