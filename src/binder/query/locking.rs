//! FOR UPDATE and FOR SHARE.

use sqlparser::ast;

use super::ordering::Targets;
use crate::binder::position::{self, At, fail};
use crate::binder::scope::Presence;
use crate::binder::state::Binder;
use crate::error::{Result, bail};
use crate::parser::locked_items;
use crate::plan::{LockWait, RelationId};

/// One FOR UPDATE or FOR SHARE clause.
#[derive(Clone)]
pub struct Locking {
    strength: ast::LockType,
    /// The items named after OF. If there are none, the clause applies to every item of FROM.
    names: Vec<String>,
    at: At,
    wait: LockWait,
}

/// The rows to lock. Each locator is given as a position in the query's targets.
pub struct Lock {
    pub locators: Vec<(RelationId, usize)>,
    pub wait: LockWait,
}

impl Locking {
    pub fn new(clause: &ast::LockClause) -> Result<Self> {
        let ast::LockClause { lock_type, of, nonblock } = clause;
        let wait = match nonblock {
            None => LockWait::Block,
            Some(ast::NonBlock::Nowait) => LockWait::NoWait,
            Some(ast::NonBlock::SkipLocked) => LockWait::SkipLocked,
        };
        let names = locked_items(of.as_ref())?;
        Ok(Self { strength: *lock_type, names, at: of.as_ref().and_then(position::of_name), wait })
    }
}

/// The clauses that reach an item, as they apply within it if it is a subquery or a view.
pub fn covering(locks: &[Locking], name: &str) -> Vec<Locking> {
    let covers = |lock: &&Locking| lock.names.is_empty() || lock.names.iter().any(|it| it == name);
    locks.iter().filter(covers).map(|lock| Locking { names: Vec::new(), ..*lock }).collect()
}

/// A row that is computed from several has no one row to lock.
pub fn forbid(locks: &[Locking], obstacle: &str) -> Result<()> {
    match locks.first() {
        Some(lock) => {
            bail!(FeatureNotSupported, "FOR {} is not allowed with {obstacle}", lock.strength)
        }
        None => Ok(()),
    }
}

impl Binder<'_> {
    /// Adds the locators of the tables to lock to the targets.
    pub fn locks(&self, clauses: &[Locking], targets: &mut Targets) -> Result<Vec<Lock>> {
        let items = || self.levels.last().into_iter().flat_map(|level| &level.items);
        for Locking { strength, names, at, wait: _ } in clauses {
            let is_missing = |name: &&String| !items().any(|it| it.name.as_ref() == Some(name));
            if let Some(name) = names.iter().find(is_missing) {
                fail!(
                    *at,
                    UndefinedTable,
                    "relation \"{name}\" in FOR {strength} clause not found in FROM clause"
                );
            }
        }
        let mut locks: Vec<Lock> = Vec::new();
        for item in items() {
            let (Some((table, var)), Some(name)) = (item.locator, &item.name) else { continue };
            let clauses = covering(clauses, name);
            if item.presence != Presence::Always
                && let Some(Locking { strength, .. }) = clauses.first()
            {
                bail!(
                    FeatureNotSupported,
                    "FOR {strength} cannot be applied to the nullable side of an outer join"
                );
            }
            let asks = |wait: &LockWait| clauses.iter().any(|clause| clause.wait == *wait);
            let wait = [LockWait::NoWait, LockWait::SkipLocked].into_iter().find(asks);
            let wait = wait.unwrap_or(LockWait::Block);
            let locator = (table, targets.index_of(self.read(var).into()));
            match locks.iter_mut().find(|lock| lock.wait == wait) {
                Some(lock) => lock.locators.push(locator),
                None => locks.push(Lock { locators: vec![locator], wait }),
            }
        }
        Ok(locks)
    }
}
