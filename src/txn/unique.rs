//! Enforces unique indexes.
//!
//! An index's entries are computed and stored only when the transaction commits. Until then, the
//! transaction tracks its *claims* in a write log for the index. That log maps each unique key that
//! the transaction has taken to the locator of its row, and has a deletion for each key that it has
//! given up. The claims themselves are never committed.

use std::sync::Arc;

use super::constraints::{describe_key, duplicate_key};
use super::log::{SharedLog, Version};
use super::reader::{Locators, StatementReader};
use super::{LockOutcome, Mark, Workspace};
use crate::catalog::{Catalog, Index, Relation, Vnode};
use crate::error::{Error, Result, sql_error};
use crate::expr::{Env, Expr, unstyled};
use crate::format::{Bytes, RowWriteRef, keys, prefix_end};
use crate::maintain::Views;
use crate::plan::UniqueIndex;
use crate::storage::Direction;
use crate::types::{Datum, Row, key};

/// A row's locator and its values.
pub type Located<'a> = (&'a [u8], &'a [Datum]);

/// One unique index of a table, with the transaction's claims on its keys.
pub(super) struct Claims {
    table: Arc<Relation>,
    relation: Arc<Relation>,
    index: Index,
    bound: UniqueIndex,
    log: SharedLog,
    /// It is set if the index has failed or is being rebuilt. Its entries are then incomplete, so a
    /// key's holder is found by scanning the table with this catalog.
    bypass: Option<Arc<Catalog>>,
}

/// A row's key in a unique index.
pub(super) struct UniqueKey {
    /// The prefix of the stored keys of all index entries that have these values.
    stored: Bytes,
    values: Row,
}

impl Claims {
    pub fn new(reader: &StatementReader, bound: &UniqueIndex, log: SharedLog) -> Result<Self> {
        let relation = reader.relation(bound.id)?.clone();
        let index = relation.as_index().ok_or_else(|| Error::internal("not an index"))?.clone();
        let table = reader.relation(index.on)?.clone();
        let is_bypassed = reader.catalog.job(bound.id).is_some_and(|job| job.is_bypassed());
        let bypass = is_bypassed.then(|| reader.catalog.clone());
        Ok(Self { table, relation, index, bound: bound.clone(), log, bypass })
    }

    pub fn relation(&self) -> &Relation {
        &self.relation
    }

    /// Returns the row's key in the index. It is None if the row cannot collide, because the
    /// index's predicate excludes it or one of its values is NULL.
    pub fn key_of(&self, row: &[Datum], env: &dyn Env) -> Result<Option<UniqueKey>> {
        let holds = |test: &Expr| unstyled(env, |env| test.holds(row, env));
        if !self.bound.predicate.as_ref().map_or(Ok(true), holds)? {
            return Ok(None);
        }
        let keys = self.bound.keys.iter();
        let values: Row =
            unstyled(env, |env| keys.map(|k| k.eval(row, env)).collect::<Result<_>>())?;
        if !self.index.nulls_collide && values.iter().any(Datum::is_null) {
            return Ok(None);
        }
        let mut encoded = Vec::with_capacity(32);
        for (value, (_, order)) in values.iter().zip(&self.index.keys) {
            key::encode(value, *order, &mut encoded);
        }
        Ok(Some(UniqueKey { stored: keys::stored(self.bound.id, Vnode::FIRST, &encoded), values }))
    }

    /// Locks the key. It returns the version of the transaction's newest claim on the key, if there
    /// is one, and the locator of the row that holds the key, if there is one.
    fn holder(
        &self,
        workspace: &Workspace,
        key: &UniqueKey,
        env: &dyn Env,
    ) -> Result<(Option<Version>, Option<Bytes>)> {
        let log = self.log.borrow();
        Ok(match log.newest(&key.stored)? {
            Some(claim) => (Some(claim.version), claim.new),
            None if log.replaces_stored => (None, None),
            None => (None, self.stored_holder(workspace, key, env)?),
        })
    }

    /// Locks the key, and finds the committed row that holds it.
    fn stored_holder(
        &self,
        workspace: &Workspace,
        key: &UniqueKey,
        env: &dyn Env,
    ) -> Result<Option<Bytes>> {
        workspace.locks.lock_key(self.table.id, &key.stored, true)?;
        let latest = workspace.latest();
        if latest.row_count(self.table.id) == 0 {
            return Ok(None);
        }
        if let Some(catalog) = self.bypass.clone() {
            return self.scan_for(
                &StatementReader {
                    snapshot: latest,
                    views: Views::default(),
                    catalog,
                    own: Mark::default(),
                },
                key,
                env,
            );
        }
        let prefix = keys::suffix(&key.stored);
        let end = prefix_end(prefix);
        let range = keys::vnode_range(self.bound.id, Vnode::FIRST, prefix, end.as_deref());
        let mut cursor = latest.store.cursor(&range, Direction::Forward);
        let locators = Locators::new(key.values.len());
        cursor.next()?.map(|(entry, value)| locators.of_entry(entry, value)).transpose()
    }

    fn scan_for(
        &self,
        reader: &StatementReader,
        key: &UniqueKey,
        env: &dyn Env,
    ) -> Result<Option<Bytes>> {
        for row in reader.scan_table(&self.table)? {
            env.check_interrupt()?;
            let row = row?;
            if self.key_of(&row, env)?.is_some_and(|other| other.stored == key.stored) {
                return Ok(Some(locator_of(&row)));
            }
        }
        Ok(None)
    }

    /// Locks the key and the row that holds it, and returns that row's locator. A transaction that
    /// has locked the row may need the key next. To avoid that deadlock, the key is released while
    /// this one waits for the row.
    pub fn lock_holder(
        &self,
        workspace: &Workspace,
        key: &UniqueKey,
        env: &dyn Env,
    ) -> Result<Option<Bytes>> {
        let (locks, lock_count) = (&workspace.locks, workspace.locks.count());
        while let (_, Some(locator)) = self.holder(workspace, key, env)? {
            if locks.lock_key(self.table.id, &locator, false)? != LockOutcome::Refused {
                return Ok(Some(locator));
            }
            locks.release_since(lock_count);
            locks.lock_key(self.table.id, &locator, true)?;
        }
        Ok(None)
    }

    /// Releases the old row's key and claims the new row's. It fails if another row holds that key.
    pub fn change(
        &self,
        workspace: &Workspace,
        old: Option<Located<'_>>,
        new: Option<Located<'_>>,
        env: &dyn Env,
    ) -> Result<()> {
        let entry = |side: Option<Located<'_>>| -> Result<_> {
            let Some((locator, row)) = side else { return Ok(None) };
            Ok(self.key_of(row, env)?.map(|key| (key, Bytes::from_slice(locator))))
        };
        let (old, new) = (entry(old)?, entry(new)?);
        if let (Some((a, from)), Some((b, to))) = (&old, &new)
            && (&a.stored, from) == (&b.stored, to)
        {
            return Ok(());
        }
        if let Some((key, _)) = old {
            workspace.locks.lock_key(self.table.id, &key.stored, true)?;
            let older = self.log.borrow().newest(&key.stored)?.map(|claim| claim.version);
            self.record(older, key, None)?;
        }
        let Some((key, locator)) = new else { return Ok(()) };
        let (older, holder) = self.holder(workspace, &key, env)?;
        if holder.is_some() {
            return Err(duplicate_key(&self.table, &self.relation.name, &self.describe(&key, env)));
        }
        self.record(older, key, Some(locator))
    }

    fn record(&self, older: Option<Version>, key: UniqueKey, locator: Option<Bytes>) -> Result<()> {
        let claim = RowWriteRef { key: &key.stored, old: None, new: locator.as_deref() };
        self.log.borrow_mut().push(older, claim)
    }

    fn describe(&self, key: &UniqueKey, env: &dyn Env) -> String {
        describe_key(&self.table, &self.index, &key.values, env)
    }
}

impl Workspace {
    /// Claims the keys of all rows for a new unique index, which has no stored entries before the
    /// commit. The caller must keep other writers out, and `reader` must have the latest snapshot.
    pub fn claim_all(
        &self,
        reader: &StatementReader,
        index: &UniqueIndex,
        env: &dyn Env,
    ) -> Result<()> {
        let claims = Claims::new(reader, index, self.replace_log(index.id))?;
        for row in reader.scan_table(&claims.table)? {
            env.check_interrupt()?;
            let row = row?;
            let Some(key) = claims.key_of(&row, env)? else { continue };
            let (older, holder) = claims.holder(self, &key, env)?;
            if holder.is_some() {
                let name = &claims.relation.name;
                let error = sql_error!(UniqueViolation, "could not create unique index \"{name}\"");
                let detail = format!("{} is duplicated.", claims.describe(&key, env));
                return Err(error.with_detail(detail).with_constraint(&claims.table.name, name));
            }
            claims.record(older, key, Some(locator_of(&row)))?;
        }
        Ok(())
    }
}

/// The locator of a row that [`StatementReader::scan_table`] has returned.
fn locator_of(row: &[Datum]) -> Bytes {
    Bytes::from_slice(row.last().and_then(Datum::as_bytes).expect("the row ends in its locator"))
}
