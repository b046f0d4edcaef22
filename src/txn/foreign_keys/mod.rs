//! Enforcing foreign keys.
//!
//! The *child* table has the foreign key, and refers to the *parent*. A [`Writer`] only notes the
//! key values that child rows take and that parent rows give up. When the statement ends, or at the
//! commit if the key is deferred, each value must pass one test: *the parent has it, or no child
//! row does*. CASCADE and the SET actions first change the child rows, which may note more values.
//!
//! The test locks the value and then reads the latest snapshot. Children share that lock and a
//! parent takes it alone, so whichever side comes second sees what the first has committed. It is
//! not the lock of the parent's row: updates of its other columns neither wait nor are waited for.

mod actions;
mod check;
mod reference_set;
mod references;
mod search;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use imbl::Vector;

use super::{StatementReader, Workspace, Writer};
use crate::catalog::{Catalog, CheckTiming, ForeignKey, ReferentialAction, Relation};
use crate::epoch::Snapshot;
use crate::error::{Interrupt, Result, bail};
use crate::expr::Env;
use crate::parser::LockMode;
use crate::plan::{RelationFacts, RelationId};
use check::Audience;
use reference_set::{Reference, References};
pub use references::{Side, Touched};
use references::{encode_reference, values_at};

/// What enforcement needs of the session's transaction, which knows the catalog and the role.
pub trait ForeignKeyHost {
    /// Returns a reader of the statement's snapshot and of all that the transaction has written.
    fn reader(&self) -> StatementReader;
    /// Returns the newest snapshot with its catalog, which lacks the transaction's own DDL.
    fn latest_commit(&self) -> (Arc<Snapshot>, Arc<Catalog>);
    fn relation_facts(&self, table: RelationId) -> RelationFacts;
    /// Waits for a table lock. Fails if the statement must run again.
    fn lock(&self, table: &Relation, mode: LockMode) -> Result<()>;
    /// Tells whether an error may quote the table's values to the current role of `env`.
    fn may_read(&self, table: RelationId, env: &dyn Env) -> bool;
}

/// Enforces the foreign keys of one transaction.
pub struct ForeignKeys<'a> {
    pub host: &'a dyn ForeignKeyHost,
    pub workspace: &'a Rc<Workspace>,
    pub interrupt: &'a Interrupt,
    pub deferred: &'a RefCell<DeferredChecks>,
}

/// Identifies a foreign key by its child table and its name.
pub type ConstraintId = (RelationId, String);

/// The checks that wait for the commit. This is cheap to clone, because every savepoint keeps a
/// copy.
#[derive(Clone, Default)]
pub struct DeferredChecks {
    checks: Vector<Rc<(Touched, Audience)>>,
    /// Each SET CONSTRAINTS so far: the key that it named, or `None` for ALL, and whether it
    /// deferred.
    modes: Vector<(Option<ConstraintId>, bool)>,
}

impl DeferredChecks {
    fn defers(&self, child: RelationId, key: &ForeignKey) -> bool {
        let covers = |named: &Option<ConstraintId>| {
            named.as_ref().is_none_or(|(table, name)| *table == child && *name == key.name)
        };
        let mode = self.modes.iter().rfind(|(named, _)| covers(named));
        key.timing != CheckTiming::NotDeferrable
            && mode.map_or(key.timing == CheckTiming::InitiallyDeferred, |mode| mode.1)
    }
}

impl ForeignKeys<'_> {
    /// Runs the actions and checks that a statement's writes call for, once all are done.
    pub fn enforce(&self, writer: &Writer, env: &dyn Env) -> Result<()> {
        let (mut pending, mut checks) = (VecDeque::from(writer.take_touched()), Vec::new());
        while let Some(touched) = pending.pop_front() {
            if touched.side == Side::Child {
                checks.push(touched);
                continue;
            }
            self.host.lock(self.host.reader().relation(touched.child)?, LockMode::RowShare)?;
            for (action, part) in actions::by_action(touched)? {
                match action {
                    ReferentialAction::NoAction => checks.push(part),
                    ReferentialAction::Restrict => {
                        self.check_childless(&part, &self.audience(&part, env))?
                    }
                    _ => {
                        let changed = self.change_children(&part, action, env);
                        pending.extend(changed.map_err(|error| {
                            match self.host.may_read(part.child, env) {
                                true => error,
                                false => error.without_detail(),
                            }
                        })?);
                        // The child's default may be the very value that the parent gave up.
                        checks.extend((action == ReferentialAction::SetDefault).then_some(part));
                    }
                }
            }
        }
        for touched in checks {
            let audience = self.audience(&touched, env);
            if self.deferred.borrow().defers(touched.child, &touched.key) {
                let check = Rc::new((touched, audience));
                self.deferred.borrow_mut().checks.push_back(check);
            } else {
                self.check_references(&touched, &audience)?;
            }
        }
        Ok(())
    }

    /// Runs SET CONSTRAINTS, where `None` is ALL. Checks that are no longer deferred run at once.
    pub fn set_constraints(
        &self,
        keys: Option<Vec<ConstraintId>>,
        is_deferred: bool,
    ) -> Result<()> {
        let named = keys.map_or(vec![None], |keys| keys.into_iter().map(Some).collect());
        let mut deferred = self.deferred.borrow().clone();
        deferred.modes.extend(named.into_iter().map(|named| (named, is_deferred)));
        for check in std::mem::take(&mut deferred.checks) {
            let (touched, audience) = &*check;
            match deferred.defers(touched.child, &touched.key) {
                true => deferred.checks.push_back(check),
                false => self.check_references(touched, audience)?,
            }
        }
        self.deferred.replace(deferred);
        Ok(())
    }

    pub fn check_deferred(&self) -> Result<()> {
        let checks = self.deferred.take().checks;
        checks.iter().try_for_each(|check| self.check_references(&check.0, &check.1))
    }

    /// Fails if a deferred check concerns the table, which then must not be redefined.
    pub fn check_nothing_deferred(&self, table: RelationId, command: &str) -> Result<()> {
        if self.deferred.borrow().checks.iter().any(|check| check.0.table() == table) {
            let name = self.host.reader().relation(table)?.name.clone();
            bail!(ObjectInUse, "cannot {command} \"{name}\" because it has pending trigger events");
        }
        Ok(())
    }
}
