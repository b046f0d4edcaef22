//! The test that no child is left without its parent.

use super::{ForeignKeys, References, Side, Touched};
use crate::catalog::{ForeignKey, Relation};
use crate::error::{Error, Result, sql_error};
use crate::expr::Env;
use crate::plan::ColumnId;
use crate::txn::{LockOutcome, StatementReader};
use crate::types::{Datum, TimeZone};

/// How to word a violation for the user. A deferred check keeps this from its statement.
pub struct Audience {
    zone: TimeZone,
    may_see_values: bool,
}

impl ForeignKeys<'_> {
    pub(super) fn audience(&self, touched: &Touched, env: &dyn Env) -> Audience {
        Audience {
            zone: env.time_zone().clone(),
            may_see_values: self.host.may_read(touched.table(), env),
        }
    }

    /// Checks a new key against all rows. The caller has locked out the writers of both tables.
    pub fn validate(&self, child: &Relation, key: &ForeignKey, env: &dyn Env) -> Result<()> {
        let touched = Touched::new(child.id, key, Side::Child, self.workspace);
        let reader = StatementReader { snapshot: self.workspace.latest(), ..self.host.reader() };
        for row in reader.scan_table(child)? {
            self.interrupt.check()?;
            touched.note(None, Some(&row?))?;
        }
        self.check_orphans(&touched, &self.without_parent(&touched)?, &self.audience(&touched, env))
    }

    pub(super) fn check_references(&self, touched: &Touched, audience: &Audience) -> Result<()> {
        let catalog = self.host.reader().catalog;
        let keys = catalog.relation(touched.child).map_or(&[][..], |child| child.foreign_keys());
        // A deferred check may outlive its key.
        if !keys
            .iter()
            .any(|it| (it.index, &it.columns) == (touched.key.index, &touched.key.columns))
        {
            return Ok(());
        }
        self.lock_references(touched)?;
        self.check_orphans(touched, &self.without_parent(touched)?, audience)
    }

    /// Implements RESTRICT: no child row may have the values, even if the parent has them again.
    pub(super) fn check_childless(&self, touched: &Touched, audience: &Audience) -> Result<()> {
        self.lock_references(touched)?;
        self.check_orphans(touched, &touched.references.borrow(), audience)
    }

    pub(super) fn lock_references(&self, touched: &Touched) -> Result<()> {
        let Touched { key, side, references, .. } = touched;
        references.borrow().iter().try_for_each(|entry| {
            self.interrupt.check()?;
            self.workspace.lock_reference(key, &entry?.0, *side)
        })
    }

    fn without_parent(&self, Touched { key, references, .. }: &Touched) -> Result<References> {
        let (references, reader) = (references.borrow(), self.host.reader());
        let (mut found, mut missing) = (references.sibling(), references.sibling());
        let search = self.search(reader.relation(key.parent)?, &key.referenced);
        search.run(&references, &mut |encoded, reference, _| {
            found.insert(encoded, reference.clone())
        })?;
        for entry in references.iter() {
            self.interrupt.check()?;
            let (encoded, reference) = entry?;
            if reference.values.iter().any(Datum::is_null) || found.get(&encoded)?.is_none() {
                missing.insert(encoded, reference)?;
            }
        }
        Ok(missing)
    }

    fn check_orphans(
        &self,
        touched: &Touched,
        missing: &References,
        audience: &Audience,
    ) -> Result<()> {
        if missing.is_empty() {
            return Ok(());
        }
        let (reader, key) = (self.host.reader(), &touched.key);
        let (child, parent) = (reader.relation(touched.child)?, reader.relation(key.parent)?);
        loop {
            let (search, mut first) = (self.search(child, &key.columns), None);
            search.run(missing, &mut |_, reference, mut row| {
                first.get_or_insert_with(|| (reference.values.clone(), row.pop()));
                Ok(())
            })?;
            let Some((values, locator)) = first else { return Ok(()) };
            // A transaction that has locked the child row may be about to delete it, so wait for
            // it.
            let locator = locator.as_ref().and_then(Datum::as_bytes).unwrap_or_default();
            let is_settled = touched.side == Side::Child
                || self.workspace.lock_row(locator)? == LockOutcome::AtOnce
                    && self.workspace.latest().store.get(locator)?
                        == search.reader.snapshot.store.get(locator)?;
            if is_settled {
                return Err(violation(touched, child, parent, &values, audience));
            }
        }
    }
}

fn violation(
    Touched { key, side, .. }: &Touched,
    child: &Relation,
    parent: &Relation,
    values: &[Datum],
    audience: &Audience,
) -> Error {
    let shown = |table: &Relation, columns: &[ColumnId]| {
        if !audience.may_see_values {
            return "Key".into();
        }
        let names: Vec<_> =
            columns.iter().filter_map(|id| Some(&*table.column(*id)?.name)).collect();
        let values: Vec<_> = values.iter().map(|value| value.to_text(&audience.zone)).collect();
        format!("Key ({})=({})", names.join(", "), values.join(", "))
    };
    let (name, child_name, parent_name) = (&key.name, &child.name, &parent.name);
    let (message, detail) = match side {
        Side::Child => (
            format!(
                "insert or update on table \"{child_name}\" violates foreign key constraint \"{name}\""
            ),
            match values.iter().any(Datum::is_null) {
                true => "MATCH FULL does not allow mixing of null and nonnull key values.".into(),
                false => format!(
                    "{} is not present in table \"{parent_name}\".",
                    shown(child, &key.columns)
                ),
            },
        ),
        Side::Parent => (
            format!(
                "update or delete on table \"{parent_name}\" violates foreign key constraint \
                 \"{name}\" on table \"{child_name}\""
            ),
            format!(
                "{} is still referenced from table \"{child_name}\".",
                shown(parent, &key.referenced)
            ),
        ),
    };
    sql_error!(ForeignKeyViolation, "{message}")
        .with_detail(detail)
        .with_constraint(child_name, name)
}
