//! SET CONSTRAINTS.

use crate::binder::BindContext;
use crate::catalog::CheckTiming;
use crate::error::{Result, bail};
use crate::frontend::session::Context;
use crate::frontend::transaction::ConstraintId;
use crate::parser::Name;

/// No names means ALL.
pub fn set(context: &Context, names: &[Name], is_deferred: bool) -> Result<()> {
    context.look_up(|binder| {
        let keys = names.iter().map(|name| find(binder, name, is_deferred));
        let keys = keys.collect::<Result<Vec<_>>>()?.concat();
        context.transaction.set_constraints((!names.is_empty()).then_some(keys), is_deferred)
    })
}

/// The deferrable keys of that name, in the first schema that has any constraint of it.
fn find(binder: &BindContext, written: &[String], is_deferred: bool) -> Result<Vec<ConstraintId>> {
    let catalog = binder.catalog;
    let (name, schemas) = match written {
        [name] => (name, binder.search_path.to_vec()),
        [schema, name] => match catalog.schema_named(schema) {
            Some(schema) => (name, vec![schema.id]),
            None => bail!(InvalidSchemaName, "schema \"{schema}\" does not exist"),
        },
        _ => bail!(SyntaxError, "improper qualified name: {}", written.join(".")),
    };
    for schema in schemas {
        let tables = catalog.relations().filter(|it| it.schema == schema && it.is_published);
        let named: Vec<_> = tables.filter(|table| catalog.has_constraint(table, name)).collect();
        let deferrable: Vec<_> = (named.iter())
            .flat_map(|table| table.foreign_keys().iter().map(|key| (table.id, key)))
            .filter(|(_, key)| key.name == *name && key.timing != CheckTiming::NotDeferrable)
            .map(|(table, key)| (table, key.name.clone()))
            .collect();
        if is_deferred && deferrable.len() < named.len() {
            bail!(WrongObjectType, "constraint \"{name}\" is not deferrable");
        }
        if !named.is_empty() {
            return Ok(deferrable);
        }
    }
    bail!(UndefinedObject, "constraint \"{name}\" does not exist")
}
