//! ON DELETE and ON UPDATE: CASCADE, SET NULL and SET DEFAULT.

use super::{ForeignKeys, Reference, Touched};
use crate::binder::BindContext;
use crate::catalog::ReferentialAction;
use crate::error::{Error, Result};
use crate::expr::{Env, cast};
use crate::parser::LockMode;
use crate::txn::Writer;
use crate::types::Datum;

/// Splits a parent's values into the deleted and the updated ones, each set with its action.
pub fn by_action(touched: Touched) -> Result<impl Iterator<Item = (ReferentialAction, Touched)>> {
    let Touched { child, key, side, columns, references } = touched;
    let references = references.into_inner();
    let (mut deleted, mut updated) = (references.sibling(), references.sibling());
    for entry in references.iter() {
        let (encoded, reference) = entry?;
        let part = if reference.successor.is_some() { &mut updated } else { &mut deleted };
        part.insert(encoded, reference)?;
    }
    let parts = [(key.on_delete, deleted), (key.on_update, updated)];
    Ok(parts.into_iter().filter(|(_, part)| !part.is_empty()).map(move |(action, part)| {
        (
            action,
            Touched {
                child,
                key: key.clone(),
                side,
                columns: columns.clone(),
                references: part.into(),
            },
        )
    }))
}

impl ForeignKeys<'_> {
    /// Applies an action to the child rows, and returns the key values that those writes touched.
    pub(super) fn change_children(
        &self,
        touched: &Touched,
        action: ReferentialAction,
        env: &dyn Env,
    ) -> Result<Vec<Touched>> {
        let (seen, key, references) =
            (self.host.reader(), &touched.key, touched.references.borrow());
        let (child, parent) = (seen.relation(touched.child)?, seen.relation(key.parent)?);
        self.host.lock(child, LockMode::RowExclusive)?;
        self.lock_references(touched)?;
        let search = self.search(child, &key.columns);

        let (catalog, zone) = (&*seen.catalog, env.time_zone());
        let binder = BindContext { catalog, search_path: &[], zone, evaluates: &|_| false };
        let (target, defaults) = (binder.write_target(child)?, binder.defaults(child)?);
        let rules = key.columns.iter().map(|id| child.columns[usize::from(id.0)].ty);
        let rules = rules.map(|ty| binder.domain_rules(ty)).collect::<Result<Vec<_>>>()?;
        let writer = Writer::new(self.workspace.clone(), search.reader.clone());
        search.run(&references, &mut |_, Reference { successor, .. }, row| {
            let Some((Some(locator), old)) = row.split_last().map(|(it, old)| (it.as_bytes(), old))
            else {
                return Err(Error::internal("a stored row has no locator"));
            };
            if action == ReferentialAction::Cascade && successor.is_none() {
                return writer.delete(&target, locator, old, env).map(drop);
            }
            let mut new = old.to_vec();
            for (at, (own, theirs)) in key.columns.iter().zip(&key.referenced).enumerate() {
                let (place, from) = (usize::from(own.0), parent.columns[usize::from(theirs.0)].ty);
                let column = &child.columns[place];
                new[place] = match (action, successor) {
                    (ReferentialAction::SetDefault, _) => defaults[place].eval(&[], env)?,
                    (ReferentialAction::Cascade, Some(values)) if !values[at].is_null() => {
                        let value = cast(values[at].clone(), from, column.ty, env)?;
                        column
                            .ty
                            .domain_typmod()
                            .apply(column.typmod.apply(value, false)?, false)?
                    }
                    _ => Datum::Null,
                };
                rules[at].iter().try_for_each(|rules| rules.check(&new[place], env))?;
            }
            target.generate(&mut new, env)?;
            writer.update(&target, locator, (old, &new), env).map(drop)
        })?;
        Ok(writer.take_touched())
    }
}
