//! Enforcing foreign keys.
//!
//! A writer only notes the values that children take and parents give up. When the statement ends,
//! or at the commit if the key is deferred, each must pass one test: *the parent has it, or no
//! child does*. CASCADE and the SET actions first change the children, which may note more values.
//!
//! The test locks the value and then reads the latest snapshot. Children share that lock and a
//! parent takes it alone, so whichever side comes second sees what the first has committed. It is
//! not the lock of the parent's row: updates of its other columns neither wait nor are waited for.

mod actions;
mod check;
mod search;

use std::collections::VecDeque;
use std::rc::Rc;

use imbl::Vector;

use super::Transaction;
use crate::catalog::{CheckTiming, ForeignKey, ReferentialAction};
use crate::error::{Result, bail};
use crate::expr::Env;
use crate::parser::LockMode;
use crate::plan::RelationId;
use crate::txn::{Side, Touched};
use check::Audience;

/// A foreign key by its child and its name.
pub type ConstraintId = (RelationId, String);

/// Cheap to copy, because a savepoint keeps it.
#[derive(Clone, Default)]
pub(super) struct Deferred {
    checks: Vector<Rc<(Touched, Audience)>>,
    /// What SET CONSTRAINTS has said, of one key or of all: whether it is deferred.
    modes: Vector<(Option<ConstraintId>, bool)>,
}

impl Deferred {
    fn defers(&self, child: RelationId, key: &ForeignKey) -> bool {
        let covers = |named: &Option<ConstraintId>| {
            named.as_ref().is_none_or(|(table, name)| *table == child && *name == key.name)
        };
        let mode = self.modes.iter().rfind(|(named, _)| covers(named));
        key.timing != CheckTiming::NotDeferrable
            && mode.map_or(key.timing == CheckTiming::InitiallyDeferred, |mode| mode.1)
    }
}

impl Transaction {
    /// Called when a statement has done its writes.
    pub(super) fn enforce(&self, touched: Vec<Touched>, env: &dyn Env) -> Result<()> {
        let (mut pending, mut checks) = (VecDeque::from(touched), Vec::new());
        while let Some(touched) = pending.pop_front() {
            if touched.side == Side::Child {
                checks.push(touched);
                continue;
            }
            self.lock(self.reader().relation(touched.child)?, LockMode::RowShare, true)?;
            for (action, part) in actions::by_action(touched)? {
                match action {
                    ReferentialAction::NoAction => checks.push(part),
                    ReferentialAction::Restrict => {
                        self.check_childless(&part, &self.audience(&part, env))?
                    }
                    _ => {
                        let changed = self.change_children(&part, action, env);
                        pending.extend(changed.map_err(
                            |error| match self.may_read(part.child, env) {
                                true => error,
                                false => error.without_detail(),
                            },
                        )?);
                        // The default may be the very value that has gone.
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

    /// SET CONSTRAINTS. None is ALL.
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

    pub(super) fn check_deferred(&self) -> Result<()> {
        let checks = self.deferred.take().checks;
        checks.iter().try_for_each(|check| self.check_references(&check.0, &check.1))
    }

    /// A table cannot be redefined under the checks that wait for the commit.
    pub fn check_nothing_deferred(&self, table: RelationId, command: &str) -> Result<()> {
        if self.deferred.borrow().checks.iter().any(|check| check.0.table() == table) {
            let name = self.reader().relation(table)?.name.clone();
            bail!(ObjectInUse, "cannot {command} \"{name}\" because it has pending trigger events");
        }
        Ok(())
    }
}
