//! SUBSCRIBE: a relation's rows and then its changes, as an endless result.
//!
//! A [`Feed`] reads the relation's change log. All of it happens on the subscriber's own thread.
//!
//! When a view is replaced, its feed ends with the view's last rows. The subscriber then opens a feed
//! on the successor, and is sent the difference between the two sets of rows as one epoch.

mod changes;

use std::cell::RefCell;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::context::{SharedSession, TransactionContext};
use super::transaction;
use crate::access::{Needs, Permit};
use crate::batch::Rows;
use crate::binder::{BindContext, OutputColumn};
use crate::catalog::{Catalog, Relation, RelationKind};
use crate::client::{Columns, columns};
use crate::error::{Error, Interrupt, Result, bail, sql_error};
use crate::format::Epoch;
use crate::maintain::{Feed, ReplacedView, Wait};
use crate::parser::{FetchDirection, Subscribe};
use crate::plan::RelationId;
use crate::types::{DataType, Row};
use changes::{Decoder, difference, rows_of_leaves};

pub struct Subscription {
    pub columns: Columns,
    shared: Rc<SharedSession>,
    feed: Feed,
    permit: Permit,
    decoder: Decoder,
    /// The unsent rows of the epoch that is being read.
    rows: Rows<'static>,
    /// A FETCH has taken changes from the feed and has not ended. If it failed, they are lost.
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
    pub fn open(context: &TransactionContext, subscribe: &Subscribe) -> Result<Self> {
        let (relation, (feed, epoch, stored)) = context.look_up(|binder| {
            let relation = subject(binder, subscribe)?;
            context.access().check_needs(&Needs::reading(relation.id))?;
            let feed = transaction::subscribe(&context.transaction, &relation);
            Ok((relation, feed.map_err(|error| context.access().explain_view_error(error))?))
        })?;
        let (shared, decoder) = (context.shared.clone(), Decoder::new(&relation));
        let version = context.transaction.catalog().version;
        let permit = Permit::new(shared.roles().current, relation.id, version);
        let rows = if subscribe.snapshot && relation.is_partitioned() {
            rows_of_leaves(&relation, epoch, stored)?
        } else if subscribe.snapshot {
            decoder.all_rows(epoch, stored)
        } else {
            Box::new(iter::empty())
        };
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
        let mut horizon = Epoch::default();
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
                if wanted > 1 {
                    let notify = |notice| this.shared.notice(notice);
                    horizon = this
                        .feed
                        .horizon(Wait { interrupt: &this.shared.interrupt, notify: &notify });
                }
                Some(first)
            };
            wanted -= i64::from(row.is_some());
            this.is_in_fetch = row.is_some();
            row
        })))
    }

    /// Returns the next row without waiting, if its epoch is no later than `horizon`.
    fn ready_row(&mut self, horizon: Epoch) -> Result<Option<Row>> {
        loop {
            if let Some(row) = self.rows.next() {
                return row.map(Some);
            }
            // Dropping the iterator frees the snapshot from which the initial rows came.
            self.rows = Box::new(iter::empty());
            let SharedSession { frontend, .. } = &*self.shared;
            let next = self.feed.next_epoch(horizon);
            let explain = |error| self.permit.explain_view_error(error, &frontend.catalog());
            let Some(epoch) = next.map_err(explain)? else {
                let Some(old) = self.feed.replaced_view() else { return Ok(None) };
                match self.follow_successor(&old) {
                    // The rows of this FETCH must arrive, and the next one meets the error again.
                    Err(_) if self.is_in_fetch => return Ok(None),
                    followed => followed?,
                }
                continue;
            };
            self.permit.renew(|| frontend.catalog())?;
            let (scratch, check) = (frontend.committer.scratch().clone(), |n| {
                self.shared.interrupt.check_now_and_then(n)
            });
            let changes = self.decoder.changes((&mut self.feed, epoch), scratch, check);
            self.rows = changes.inspect_err(|_| self.is_in_fetch = true)?;
        }
    }

    /// Moves on to the view that has replaced `old`, or to its new build. If this fails, nothing has changed.
    fn follow_successor(&mut self, old: &ReplacedView) -> Result<()> {
        let SharedSession { frontend, interrupt, .. } = &*self.shared;
        let (name, notify) = (&old.relation.name, |notice| self.shared.notice(notice));
        let (new, permit, (feed, epoch, stored)) = loop {
            let catalog = frontend.catalog();
            let successor = || catalog.successors_of(&old.relation).find(|it| it.is_published);
            let Some(new) = catalog.relation(old.relation.id).or_else(successor) else {
                bail!(UndefinedTable, "materialized view \"{name}\" has been dropped");
            };
            if !new.has_columns_of(&old.relation) {
                let error = sql_error!(
                    ObjectNotInPrerequisiteState,
                    "materialized view \"{name}\" has been replaced by one with other columns"
                );
                return Err(error.with_hint("Subscribe again."));
            }
            // A FETCH that already has rows does not wait for a rebuild.
            if !self.is_in_fetch && is_being_rebuilt(&catalog, new.id) {
                self.shared.client.flush()?;
                interrupt.check()?;
                std::thread::sleep(Interrupt::POLL_INTERVAL);
                continue;
            }
            let permit = self.permit.passed_on(new.id, &catalog)?;
            let wait = Wait { interrupt, notify: &notify };
            match frontend.maintainer.subscribe(new.clone(), wait) {
                // The successor has been replaced or dropped in its turn.
                Err(_) if frontend.catalog().relation(new.id).is_none() => interrupt.check()?,
                opened => {
                    let opened =
                        opened.map_err(|error| permit.explain_view_error(error, &catalog))?;
                    break (new.clone(), permit, opened);
                }
            }
        };
        let decoder = Decoder::new(&new);
        let rows =
            [self.decoder.all_rows(epoch, old.rows.clone()), decoder.all_rows(epoch, stored)];
        let scratch = frontend.committer.scratch().clone();
        self.rows = difference(epoch, rows, scratch, |n| interrupt.check_now_and_then(n))?;
        (self.feed, self.permit, self.decoder) = (feed, permit, decoder);
        Ok(())
    }

    fn await_row(&mut self) -> Result<Row> {
        loop {
            if let Some(row) = self.ready_row(Epoch(u64::MAX))? {
                return Ok(row);
            }
            self.shared.client.flush()?;
            self.feed.wait(&self.shared.interrupt)?;
        }
    }
}

/// A job that could not be planned again stays unplanned, but has ended.
fn is_being_rebuilt(catalog: &Catalog, view: RelationId) -> bool {
    catalog.job(view).is_some_and(|job| job.is_bypassed()) && catalog.ended_job(view).is_none()
}

/// The iterator never ends, except with an error.
impl Iterator for Subscription {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.await_row())
    }
}
