//! Portals: statements with their values, run at once or a few rows at a time. The protocol's
//! portals and SQL's cursors are the same thing, and share their names.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::HashMap;

use super::{Cursor, Execution, Prepared, Status, aborted};
use crate::batch::Rows;
use crate::client::{Format, RowShape, Tag};
use crate::error::{Error, Result, bail, sql_error};
use crate::frontend::context::{Listed, SharedSession};
use crate::types::{Datum, Row, Timestamp};

/// An estimate of the memory of a running query: its operators and its iterators over the store.
const RUN_BYTES: usize = 16 << 10;

/// The open portals of a session. The unnamed portal has the empty name.
pub struct Portals {
    shared: Rc<SharedSession>,
    by_name: HashMap<String, Portal>,
    opened: u64,
}

pub struct Portal {
    /// The number of portals that the session had opened before this one.
    pub number: u64,
    /// This is `None` if the statement gives no rows.
    pub shape: Option<RowShape>,
    pub state: PortalState,
    /// The run that a Bind has begun, until it has given its last row.
    pub execution: Option<Execution>,
    lifetime: Lifetime,
    _listed: Option<Listed>,
}

pub enum PortalState {
    /// The statement has its values, and has not begun.
    Bound { prepared: Rc<Prepared>, parameters: Row },
    /// A read has its snapshot from the Bind on, though nothing runs until the Execute.
    Started { rows: Rows<'static>, sql: Rc<str> },
    /// The rows are being fetched. Each Execute reports `tag` with its own count of rows.
    Open { cursor: Rc<RefCell<Cursor>>, tag: Tag },
    /// All the rows have been sent.
    Drained(Tag),
    /// The statement is running, has failed, or gives no rows and must not run twice.
    Spent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Transaction,
    /// The cursor is WITH HOLD, and the transaction that declared it is still open.
    SessionIfCommitted,
    Session,
}

impl Portals {
    pub fn new(shared: Rc<SharedSession>) -> Self {
        Self { shared, by_name: HashMap::new(), opened: 0 }
    }

    /// Opens a portal. A named one is charged `held_bytes` for its values and its statement.
    pub fn add(
        &mut self,
        name: &str,
        sql: &str,
        shape: Option<RowShape>,
        (state, execution): (PortalState, Option<Execution>),
        lifetime: Lifetime,
        held_bytes: usize,
    ) -> Result<()> {
        if !name.is_empty() && self.by_name.contains_key(name) {
            bail!(DuplicateCursor, "cursor \"{name}\" already exists");
        }
        let _listed = (!name.is_empty()).then(|| {
            // Only DECLARE makes a portal that is open from the start.
            let (is_binary, scrolls) = match (&state, &shape) {
                (PortalState::Open { cursor, .. }, Some(shape)) => {
                    (matches!(shape.formats.get(0), Format::Binary), cursor.borrow().scrolls)
                }
                _ => (false, false),
            };
            let flags = [lifetime != Lifetime::Transaction, is_binary, scrolls].map(Datum::from);
            let now = Datum::Timestamptz(Timestamp::now());
            let row = [&[name.into(), sql.into()], &flags[..], &[now]].concat();
            self.shared.cursors.add(row, RUN_BYTES + held_bytes, &self.shared.allowance)
        });
        let _listed = _listed.transpose()?;
        let number = self.opened;
        self.opened += 1;
        let portal = Portal { number, shape, state, execution, lifetime, _listed };
        self.by_name.insert(name.to_owned(), portal);
        Ok(())
    }

    /// `noun` is what an error calls the portal. A failed block refuses any portal that gives rows.
    pub fn find(&mut self, name: &str, noun: &str, status: Status) -> Result<&mut Portal> {
        match self.by_name.get_mut(name) {
            Some(portal) if status == Status::Failed && portal.shape.is_some() => Err(aborted()),
            Some(portal) => Ok(portal),
            None => bail!(InvalidCursorName, "{noun} \"{name}\" does not exist"),
        }
    }

    pub fn shape(&self, name: &str) -> Option<&RowShape> {
        self.by_name.get(name)?.shape.as_ref()
    }

    /// Stores a portal's state after a run, unless the run ended the transaction and so the portal.
    pub fn put_back(&mut self, name: &str, number: u64, run: (PortalState, Option<Execution>)) {
        if let Some(portal) = self.by_name.get_mut(name).filter(|portal| portal.number == number) {
            (portal.state, portal.execution) = run;
        }
    }

    pub fn close(&mut self, name: &str) {
        self.by_name.remove(name);
    }

    pub fn close_all(&mut self) {
        self.by_name.clear();
    }

    /// Returns the number of portals opened so far, for [`Self::close_since`].
    pub(super) fn opened(&self) -> u64 {
        self.opened
    }

    pub(super) fn close_since(&mut self, opened: u64) {
        self.by_name.retain(|_, portal| portal.number < opened);
    }

    pub(super) fn end_transaction(&mut self, is_committed: bool) {
        self.by_name.retain(|_, portal| {
            if is_committed && portal.lifetime == Lifetime::SessionIfCommitted {
                portal.lifetime = Lifetime::Session;
            }
            portal.lifetime == Lifetime::Session
        });
    }
}

pub fn select_tag() -> Tag {
    Tag::counting("SELECT", 0)
}

pub fn cannot_run(portal: &str) -> Error {
    sql_error!(ObjectNotInPrerequisiteState, "portal \"{portal}\" cannot be run")
}
