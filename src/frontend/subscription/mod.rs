//! SUBSCRIBE: a relation's rows and then its changes, as an endless result.
//!
//! The commit loop fills a [`Feed`] with what each durable epoch stored. All the rest happens
//! here, on the subscriber's own thread.

mod changes;

use std::cell::RefCell;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::access::{Needs, Permit};
use super::client::{Columns, columns};
use super::session::{Context, Shared};
use crate::batch::Rows;
use crate::binder::{BindContext, OutputColumn};
use crate::catalog::{Relation, RelationKind};
use crate::epoch::Feed;
use crate::error::{Error, Result, sql_error};
use crate::parser::{FetchDirection, Subscribe};
use crate::types::{DataType, Row};
use changes::Decoder;

pub struct Subscription {
    pub columns: Columns,
    shared: Rc<Shared>,
    feed: Arc<Feed>,
    permit: Permit,
    decoder: Decoder,
    /// What is left of the epoch being read.
    rows: Rows<'static>,
    /// A FETCH has given rows and has not ended. If it failed, the client has thrown them away.
    is_in_fetch: bool,
}

pub fn result_columns(binder: &BindContext, subscribe: &Subscribe) -> Result<Columns> {
    subject(binder, subscribe).map(|relation| columns_of(&relation))
}

fn subject(binder: &BindContext, subscribe: &Subscribe) -> Result<Arc<Relation>> {
    let relation = binder.relation(&subscribe.relation)?;
    if !matches!(relation.kind, RelationKind::Table(_) | RelationKind::MaterializedView(_)) {
        let name = &relation.name;
        return Err(sql_error!(WrongObjectType, "\"{name}\" is not a table or materialized view"));
    }
    Ok(relation)
}

fn columns_of(relation: &Relation) -> Columns {
    let own = relation.live_columns().map(|(id, column)| OutputColumn {
        name: column.name.clone(),
        ty: column.ty,
        typmod: column.typmod,
        origin: Some((relation.id, id)),
    });
    let leading = columns(&[("epoch", DataType::Int8), ("diff", DataType::Int8)]);
    leading.iter().cloned().chain(own).collect()
}

impl Subscription {
    /// Every commit that is made after this returns will be seen.
    pub fn open(context: &Context, subscribe: &Subscribe) -> Result<Self> {
        let (relation, feed) = context.look_up(|binder| {
            let relation = subject(binder, subscribe)?;
            context.check_needs(&Needs::reading(relation.id))?;
            context.transaction.subscribe(&relation).map(|feed| (relation, feed))
        })?;
        let (shared, decoder) = (context.shared.clone(), Decoder::new(&relation));
        let permit = Permit::new(context, relation.id);
        let start = feed.next(&shared.interrupt)?;
        let rows = if subscribe.snapshot { decoder.rows(start)? } else { Box::new(iter::empty()) };
        Ok(Self {
            columns: columns_of(&relation),
            shared,
            feed,
            permit,
            decoder,
            rows,
            is_in_fetch: false,
        })
    }

    /// Waits for one row, and then gives only what has been committed by that time.
    pub fn fetch(this: Rc<RefCell<Self>>, direction: FetchDirection) -> Result<Rows<'static>> {
        let mut wanted = match direction {
            FetchDirection::ForwardAll => i64::MAX,
            FetchDirection::Forward(rows @ 1..) => rows,
            _ => return Err(Error::unsupported("fetching a subscription other than forward")),
        };
        if this.borrow().is_in_fetch {
            let error = sql_error!(
                ObjectNotInPrerequisiteState,
                "the subscription has lost rows to a FETCH that did not finish"
            );
            return Err(error.with_hint("Subscribe again."));
        }
        let mut horizon = 0;
        Ok(Box::new(iter::from_fn(move || {
            let mut this = this.borrow_mut();
            let row = if wanted == 0 {
                None
            } else if this.is_in_fetch {
                this.ready_row(horizon).transpose()
            } else {
                let first = this.await_row();
                if first.is_err() {
                    return Some(first);
                }
                horizon = this.feed.horizon().unwrap_or(0);
                Some(first)
            };
            wanted -= i64::from(row.is_some());
            this.is_in_fetch = row.is_some();
            row
        })))
    }

    /// The next row, if it is of no later epoch than `horizon`.
    fn ready_row(&mut self, horizon: u64) -> Result<Option<Row>> {
        loop {
            if let Some(row) = self.rows.next() {
                return row.map(Some);
            }
            // Lets go of the epoch's snapshot.
            self.rows = Box::new(iter::empty());
            let Some(delta) = self.feed.take(horizon) else { return Ok(None) };
            self.permit.renew(&self.shared.frontend)?;
            self.rows = self.decoder.rows(delta)?;
        }
    }

    fn await_row(&mut self) -> Result<Row> {
        loop {
            if let Some(row) = self.ready_row(u64::MAX)? {
                return Ok(row);
            }
            self.shared.client.flush()?;
            let delta = self.feed.next(&self.shared.interrupt)?;
            self.permit.renew(&self.shared.frontend)?;
            self.rows = self.decoder.rows(delta)?;
        }
    }
}

/// Ends only with an error.
impl Iterator for Subscription {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.await_row())
    }
}
