//! The state that lasts as long as one transaction of a session.

use std::cell::Cell;
use std::rc::Rc;

use super::{SharedSession, StatementEnv};
use crate::access::{Checker, role_to_assume, user_to_become};
use crate::binder::BindContext;
use crate::catalog::RoleId;
use crate::error::{Error, Result};
use crate::frontend::settings::{self, ROLE_SETTING};
use crate::frontend::transaction::{Isolation, Transaction};
use crate::parser::{IsolationLevel, TransactionModes};
use crate::types::{Row, Timestamp};

const ISOLATION_SETTING: &str = "transaction_isolation";
const READ_ONLY_SETTING: &str = "transaction_read_only";

pub struct TransactionContext {
    pub shared: Rc<SharedSession>,
    pub transaction: Transaction,
    pub started_at: Timestamp,
    /// The number of advisory locks that the transaction has asked for.
    pub(super) advisory_locks: Cell<usize>,
    /// The level that was asked for, which SHOW gives. READ UNCOMMITTED runs as READ COMMITTED.
    level: Cell<IsolationLevel>,
    /// A statement has begun. The first one takes its start time from the transaction.
    has_run: Cell<bool>,
    /// It is drawn when a function first asks for it.
    pub(super) id: Cell<Option<u64>>,
}

impl TransactionContext {
    pub fn begin(shared: Rc<SharedSession>) -> Result<Rc<Self>> {
        let effects = &shared.values().effects;
        let level = effects.default_isolation;
        let transaction = Transaction::begin_in(
            Some(shared.admission.database),
            shared.frontend.clone(),
            shared.interrupt.clone(),
            isolation(level)?,
            effects.is_read_only_by_default,
        );
        let session = shared.clone();
        let transaction = transaction.notifying(move |notice| session.notice(notice));
        let started_at = Timestamp::now();
        Ok(Rc::new(Self {
            shared,
            transaction,
            started_at,
            advisory_locks: 0.into(),
            level: level.into(),
            has_run: false.into(),
            id: None.into(),
        }))
    }

    pub fn env(self: Rc<Self>, parameters: Row) -> Rc<StatementEnv> {
        let is_first = !self.has_run.replace(true);
        let mut env = StatementEnv::new(self, parameters);
        if !is_first {
            env.started_at = Timestamp::now();
        }
        Rc::new(env)
    }

    /// Returns the checker of the current role's privileges.
    pub fn access(&self) -> Checker<'_> {
        Checker { role: self.shared.roles().current, catalogs: &self.transaction }
    }

    /// The name is empty if the role has been dropped.
    pub fn role_name(&self, role: RoleId) -> String {
        self.transaction.catalog().role(role).map(|role| role.name.clone()).unwrap_or_default()
    }

    /// Resolves names in the catalog of the current statement.
    pub fn bind<T>(&self, bind: impl FnOnce(&BindContext) -> Result<T>) -> Result<T> {
        let catalog = self.transaction.catalog();
        bind(&BindContext {
            catalog: &catalog,
            search_path: &self.shared.search_path(&catalog),
            zone: &self.shared.values().effects.zone,
            evaluates: &|view| self.transaction.evaluates(view),
        })
    }

    /// Runs `bind` as a statement of its own, so that it sees an up-to-date catalog.
    pub fn look_up<T>(&self, mut bind: impl FnMut(&BindContext) -> Result<T>) -> Result<T> {
        self.transaction.statement(|| self.bind(&mut bind))
    }

    pub fn modes(&self) -> TransactionModes {
        let read_only = Some(self.transaction.is_read_only());
        TransactionModes { isolation: Some(self.level.get()), read_only }
    }

    pub fn set_modes(&self, modes: TransactionModes) -> Result<()> {
        if let Some(level) = modes.isolation.filter(|level| *level != self.level.get()) {
            self.transaction.set_isolation(isolation(level)?)?;
            self.level.set(level);
        }
        modes.read_only.map_or(Ok(()), |is_read_only| self.transaction.set_read_only(is_read_only))
    }

    pub fn setting(&self, name: &str) -> Result<String> {
        Ok(match &*name.to_ascii_lowercase() {
            ISOLATION_SETTING => settings::isolation_name(self.level.get()).into(),
            READ_ONLY_SETTING => if self.transaction.is_read_only() { "on" } else { "off" }.into(),
            _ => self.shared.values().get(name)?.into(),
        })
    }

    /// Sets a setting, or resets it if there is no text.
    pub fn set_setting(&self, name: &str, text: Option<&str>, is_local: bool) -> Result<()> {
        let role = self.shared.roles().current;
        settings::check_may_set(name, || {
            self.transaction.latest_catalog().authority(role).is_superuser
        })?;
        let mut modes = TransactionModes::default();
        let defaults = self.shared.values();
        match &*name.to_ascii_lowercase() {
            ISOLATION_SETTING => {
                let level = text.map(|text| settings::parse_isolation(ISOLATION_SETTING, text));
                modes.isolation = level.transpose()?.or(Some(defaults.effects.default_isolation));
            }
            READ_ONLY_SETTING => {
                let is_on = text.map(|text| settings::parse_switch(READ_ONLY_SETTING, text));
                modes.read_only =
                    is_on.transpose()?.or(Some(defaults.effects.is_read_only_by_default));
            }
            ROLE_SETTING => return self.set_role(text, is_local),
            settings::AUTHORIZATION_SETTING => return self.set_session_user(text, is_local),
            _ => return self.shared.settings.borrow_mut().set(name, text, is_local),
        }
        self.set_modes(modes)
    }

    /// Without a name, the session goes back to the role that it started with.
    fn set_role(&self, name: Option<&str>, is_local: bool) -> Result<()> {
        let (catalog, session) = (self.transaction.latest_catalog(), self.shared.roles().session);
        let mut settings = self.shared.settings.borrow_mut();
        let role = match name {
            Some(name) => role_to_assume(&catalog, session, name)?,
            None => role_to_assume(&catalog, session, settings.initial().get(ROLE_SETTING)?)
                .unwrap_or_default(),
        };
        settings.assume(session, role, &catalog, is_local)
    }

    fn set_session_user(&self, name: Option<&str>, is_local: bool) -> Result<()> {
        let catalog = self.transaction.latest_catalog();
        let user = user_to_become(&catalog, self.shared.admission.role, name)?;
        self.shared.settings.borrow_mut().assume(user, None, &catalog, is_local)
    }
}

fn isolation(level: IsolationLevel) -> Result<Isolation> {
    match level {
        IsolationLevel::ReadUncommitted | IsolationLevel::ReadCommitted => {
            Ok(Isolation::ReadCommitted)
        }
        IsolationLevel::RepeatableRead => Ok(Isolation::RepeatableRead),
        IsolationLevel::Serializable => {
            Err(Error::unsupported("SERIALIZABLE isolation").with_hint("Use REPEATABLE READ."))
        }
    }
}
