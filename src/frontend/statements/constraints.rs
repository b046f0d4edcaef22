//! SET CONSTRAINTS.

use crate::binder::BindContext;
use crate::catalog::CheckTiming;
use crate::error::{Result, bail};
use crate::frontend::context::TransactionContext;
use crate::parser::Name;
use crate::txn::ConstraintId;

/// An empty list of names means ALL.
pub fn set(context: &TransactionContext, names: &[Name], is_deferred: bool) -> Result<()> {
    context.look_up(|binder| {
        let keys = names.iter().map(|name| find(binder, name, is_deferred));
        let keys = keys.collect::<Result<Vec<_>>>()?.concat();
        context
            .transaction
            .foreign_keys()
            .set_constraints((!names.is_empty()).then_some(keys), is_deferred)
    })
}

/// Returns the deferrable keys with a name, from the first schema that has a constraint so named.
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
