//! What the expressions of one statement see of their session.

use std::rc::Rc;

use hashbrown::HashMap;

use super::Context;
use crate::batch::Reservation;
use crate::catalog::Privileges;
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::{AdvisoryLock, Env, LockScope, SessionEnv};
use crate::frontend::client::Severity;
use crate::frontend::settings::Values;
use crate::frontend::system;
use crate::limits::MAX_ADVISORY_LOCKS;
use crate::plan::RelationId;
use crate::txn::LockOutcome;
use crate::types::{Datum, RegKind, Row, TimeZone, Timestamp};

pub struct StatementEnv {
    pub context: Rc<Context>,
    /// The settings when the statement began.
    pub values: Rc<Values>,
    pub started_at: Timestamp,
    pub parameters: Row,
}

/// What `currval` and `lastval` give. A rollback does not take these back.
#[derive(Default)]
pub struct SequenceValues {
    current: HashMap<u32, i64>,
    last_drawn: Option<u32>,
}

impl StatementEnv {
    /// As of the start of the transaction.
    pub fn new(context: Rc<Context>, parameters: Row) -> Self {
        let (values, started_at) = (context.shared.values(), context.started_at);
        Self { context, values, started_at, parameters }
    }
}

impl Env for StatementEnv {
    fn time_zone(&self) -> &TimeZone {
        &self.values.effects.zone
    }

    fn parameter(&self, index: usize) -> Result<Datum> {
        let missing = || sql_error!(UndefinedParameter, "there is no parameter ${}", index + 1);
        self.parameters.get(index).cloned().ok_or_else(missing)
    }

    fn check_interrupt(&self) -> Result<()> {
        self.context.shared.interrupt.check()
    }

    /// Outside a query nothing is held, so it is enough that the memory is there.
    fn make_room(&self, bytes: usize) -> Result<()> {
        Reservation::new(self.context.shared.frontend.query_memory()).hold_bytes(bytes)
    }

    fn session(&self) -> Result<&dyn SessionEnv> {
        Ok(self)
    }
}

impl SessionEnv for StatementEnv {
    fn transaction_time(&self) -> Timestamp {
        self.context.started_at
    }

    fn statement_time(&self) -> Timestamp {
        self.started_at
    }

    fn setting(&self, name: &str) -> Result<String> {
        self.context.setting(name)
    }

    fn set_setting(&self, name: &str, value: &str, is_local: bool) -> Result<String> {
        self.context.set_setting(name, Some(value), is_local)?;
        self.context.setting(name)
    }

    fn prepared_statements(&self) -> Vec<Row> {
        self.context.shared.statements.rows()
    }

    fn cursors(&self) -> Vec<Row> {
        self.context.shared.cursors.rows()
    }

    fn user(&self) -> String {
        self.context.role_name(self.context.shared.identity().current)
    }

    fn user_id(&self) -> u32 {
        self.context.shared.identity().current.0
    }

    fn session_user(&self) -> String {
        self.context.role_name(self.context.shared.identity().session)
    }

    fn backend_id(&self) -> i32 {
        self.context.shared.key.id
    }

    fn search_path(&self, with_implicit: bool) -> Vec<String> {
        let catalog = self.context.transaction.catalog();
        let path = match with_implicit {
            true => self.context.shared.implied_schemas(&catalog),
            false => self.context.shared.named_schemas(&catalog),
        };
        path.iter().filter_map(|id| Some(catalog.schema(*id)?.name.clone())).collect()
    }

    fn next_value(&self, sequence: u32) -> Result<i64> {
        self.context.check_may_draw(sequence)?;
        let value = self.context.transaction.next_value(RelationId(sequence))?;
        let mut sequences = self.context.shared.sequences.borrow_mut();
        sequences.current.insert(sequence, value);
        sequences.last_drawn = Some(sequence);
        Ok(value)
    }

    fn current_value(&self, sequence: Option<u32>) -> Result<i64> {
        let sequences = self.context.shared.sequences.borrow();
        if let Some(id) = sequence.or(sequences.last_drawn) {
            self.context.require_on_sequence(id, Privileges::SELECT | Privileges::USAGE)?;
        }
        if let Some(value) =
            sequence.or(sequences.last_drawn).and_then(|id| sequences.current.get(&id))
        {
            return Ok(*value);
        }
        let Some(id) = sequence else {
            bail!(ObjectNotInPrerequisiteState, "lastval is not yet defined in this session");
        };
        // Fails for a relation of another kind.
        self.context.transaction.sequence_state(RelationId(id))?;
        let name = self.reg_name(RegKind::Class, id).unwrap_or_default();
        bail!(
            ObjectNotInPrerequisiteState,
            "currval of sequence \"{name}\" is not yet defined in this session"
        )
    }

    fn set_value(&self, sequence: u32, value: i64, is_called: bool) -> Result<()> {
        self.context.require_on_sequence(sequence, Privileges::UPDATE)?;
        self.context.transaction.set_value(RelationId(sequence), value, is_called)?;
        if is_called {
            self.context.shared.sequences.borrow_mut().current.insert(sequence, value);
        }
        Ok(())
    }

    fn lock(&self, lock: AdvisoryLock, scope: LockScope, waits: bool) -> Result<bool> {
        let Context { shared, transaction, advisory_locks, .. } = &*self.context;
        let (locks, count) = match scope {
            LockScope::Session => (&shared.locks, shared.locks.count()),
            LockScope::Transaction => {
                (&transaction.workspace().locks, advisory_locks.replace(advisory_locks.get() + 1))
            }
        };
        if count >= MAX_ADVISORY_LOCKS {
            bail!(
                OutOfMemory,
                "a session cannot hold more than {MAX_ADVISORY_LOCKS} advisory locks"
            );
        }
        locks.set_timeout(self.values.effects.lock_timeout);
        Ok(locks.lock_advisory(lock, waits)? != LockOutcome::Refused)
    }

    fn unlock(&self, lock: AdvisoryLock) -> bool {
        let was_held = self.context.shared.locks.unlock_advisory(lock);
        if !was_held {
            let kind = if lock.is_exclusive { "ExclusiveLock" } else { "ShareLock" };
            let warning = sql_error!(Warning, "you don't own a lock of type {kind}");
            self.context.shared.notify(Severity::Warning, warning);
        }
        was_held
    }

    fn unlock_all(&self) {
        self.context.shared.locks.release_since(0);
    }

    fn reg_oid(&self, kind: RegKind, name: &str) -> Result<u32> {
        self.context
            .bind(|binder| system::object_id(binder, kind, name))
            .map_err(Error::without_position)
    }

    fn reg_name(&self, kind: RegKind, oid: u32) -> Option<String> {
        self.context.bind(|binder| Ok(system::object_name(binder, kind, oid))).ok()?
    }

    fn catalog_function(&self, name: &str, args: &[Datum]) -> Result<Datum> {
        system::call(&self.context, name, args)
    }
}
