//! Unique indexes.
//!
//! An index is stored by its job, in the epoch that stores the table's rows. Until then the
//! transaction keeps a log of its *claims*: for each unique key that it has taken the locator of
//! the row, and for each that it has given up nothing. Claims are never committed.

use std::sync::Arc;

use super::constraints::{describe_key, duplicate_key};
use super::log::SharedLog;
use super::reader::{Locators, Reader};
use super::{Grant, Workspace};
use crate::catalog::{Index, Relation, Vnode};
use crate::error::{Error, Result, sql_error};
use crate::expr::Env;
use crate::plan::UniqueIndex;
use crate::storage::{Bytes, Direction, RowWrite, keys, prefix_end};
use crate::types::{Datum, Row, key};

/// One unique index of a table, as a writer keeps it.
pub(super) struct Claims {
    table: Arc<Relation>,
    relation: Arc<Relation>,
    index: Index,
    bound: UniqueIndex,
    log: SharedLog,
}

/// A row's key in a unique index.
pub(super) struct UniqueKey {
    /// What the keys of its index entries begin with.
    stored: Bytes,
    values: Row,
}

impl Claims {
    pub fn new(reader: &Reader, bound: &UniqueIndex, log: SharedLog) -> Result<Self> {
        let relation = reader.relation(bound.id)?.clone();
        let index = relation.as_index().ok_or_else(|| Error::internal("not an index"))?.clone();
        let table = reader.relation(index.on)?.clone();
        Ok(Self { table, relation, index, bound: bound.clone(), log })
    }

    pub fn relation(&self) -> &Relation {
        &self.relation
    }

    /// None if the row cannot collide: the index leaves it out, or a value is NULL.
    pub fn key_of(&self, row: &[Datum], env: &dyn Env) -> Result<Option<UniqueKey>> {
        if !self.bound.predicate.as_ref().map_or(Ok(true), |test| test.holds(row, env))? {
            return Ok(None);
        }
        let values: Row =
            self.bound.keys.iter().map(|k| k.eval(row, env)).collect::<Result<_>>()?;
        if !self.index.nulls_collide && values.iter().any(Datum::is_null) {
            return Ok(None);
        }
        let mut encoded = Vec::with_capacity(32);
        for (value, (_, order)) in values.iter().zip(&self.index.keys) {
            key::encode(value, *order, &mut encoded);
        }
        Ok(Some(UniqueKey { stored: keys::stored(self.bound.id, Vnode::FIRST, &encoded), values }))
    }

    /// Locks the key, and gives the locator of the row that has it.
    pub fn holder(&self, workspace: &Workspace, key: &UniqueKey) -> Result<Option<Bytes>> {
        let log = self.log.borrow();
        if let Some(claim) = log.newest(&key.stored)? {
            return Ok(claim.new);
        }
        if log.replaces_stored {
            return Ok(None);
        }
        workspace.locks.lock_key(self.table.id, &key.stored, true)?;
        let latest = workspace.latest();
        if latest.row_count(self.table.id) == 0 {
            return Ok(None);
        }
        let prefix = keys::suffix(&key.stored);
        let end = prefix_end(prefix);
        let range = keys::vnode_range(self.bound.id, Vnode::FIRST, prefix, end.as_deref());
        let mut cursor = latest.store.cursor(&range, Direction::Forward);
        let locators = Locators::new(key.values.len());
        cursor.next()?.map(|(entry, value)| locators.of_entry(entry, value)).transpose()
    }

    /// As [`Self::holder`], and locks that row too. Whoever has the row may need the key next, so
    /// the key is let go while the row is waited for.
    pub fn lock_holder(&self, workspace: &Workspace, key: &UniqueKey) -> Result<Option<Bytes>> {
        let (locks, lock_count) = (&workspace.locks, workspace.locks.count());
        while let Some(locator) = self.holder(workspace, key)? {
            if locks.lock_key(self.table.id, &locator, false)? != Grant::Refused {
                return Ok(Some(locator));
            }
            locks.release_since(lock_count);
            locks.lock_key(self.table.id, &locator, true)?;
        }
        Ok(None)
    }

    /// Follows one row's change. Each side is a locator and the row there.
    pub fn change(
        &self,
        workspace: &Workspace,
        old: Option<(&[u8], &[Datum])>,
        new: Option<(&[u8], &[Datum])>,
        env: &dyn Env,
    ) -> Result<()> {
        let entry = |side: Option<(&[u8], &[Datum])>| -> Result<_> {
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
            self.record(key, None)?;
        }
        let Some((key, locator)) = new else { return Ok(()) };
        if self.holder(workspace, &key)?.is_some() {
            return Err(duplicate_key(&self.table, &self.relation.name, &self.describe(&key, env)));
        }
        self.record(key, Some(locator))
    }

    fn record(&self, key: UniqueKey, locator: Option<Bytes>) -> Result<()> {
        let mut log = self.log.borrow_mut();
        let older = log.newest(&key.stored)?.map(|claim| claim.version);
        log.push(older, RowWrite { key: key.stored, old: None, new: locator })
    }

    fn describe(&self, key: &UniqueKey, env: &dyn Env) -> String {
        describe_key(&self.table, &self.index, &key.values, env)
    }
}

impl Workspace {
    /// Claims the keys of all rows for a new unique index, which has nothing stored before the
    /// commit. The caller keeps writers out, and reads the latest snapshot.
    pub fn claim_all(&self, reader: &Reader, index: &UniqueIndex, env: &dyn Env) -> Result<()> {
        let claims = Claims::new(reader, index, self.replace_log(index.id))?;
        for row in reader.scan_table(&claims.table)? {
            env.check_interrupt()?;
            let row = row?;
            let Some(key) = claims.key_of(&row, env)? else { continue };
            if claims.holder(self, &key)?.is_some() {
                let name = &claims.relation.name;
                let error = sql_error!(UniqueViolation, "could not create unique index \"{name}\"");
                let detail = format!("{} is duplicated.", claims.describe(&key, env));
                return Err(error.with_detail(detail).with_constraint(&claims.table.name, name));
            }
            claims.record(key, row.last().and_then(Datum::as_bytes).map(Bytes::from_slice))?;
        }
        Ok(())
    }
}
