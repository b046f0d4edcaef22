//! `nextval`, `currval`, `lastval` and `setval`.

use std::cell::{Cell, RefCell};

use hashbrown::HashMap;

use super::TransactionContext;
use crate::catalog::{Catalog, Privileges, Relation, RelationKind, Sequence};
use crate::error::{Result, bail};
use crate::format::Counter;
use crate::frontend::transaction::Transaction;
use crate::plan::RelationId;
use crate::system::object_name;
use crate::types::RegKind;

/// Remembers the values that `currval` and `lastval` give. A rollback does not take them back.
#[derive(Default)]
pub struct SessionSequences {
    current: RefCell<HashMap<u32, i64>>,
    last_drawn: Cell<Option<u32>>,
}

impl SessionSequences {
    pub fn next_value(&self, context: &TransactionContext, id: u32) -> Result<i64> {
        context.access().check_may_draw(id)?;
        let (transaction, catalog) = (&context.transaction, context.transaction.borrow_catalog());
        let (relation, sequence) = find(&catalog, RelationId(id))?;
        transaction.check_writable("nextval()")?;
        let value = transaction.workspace().next_value(relation, sequence)?;
        self.current.borrow_mut().insert(id, value);
        self.last_drawn.set(Some(id));
        Ok(value)
    }

    /// Without an id this is `lastval`.
    pub fn current_value(&self, context: &TransactionContext, id: Option<u32>) -> Result<i64> {
        if let Some(id) = id.or(self.last_drawn.get()) {
            context.access().require_on_sequence(id, Privileges::SELECT | Privileges::USAGE)?;
            if let Some(value) = self.current.borrow().get(&id) {
                return Ok(*value);
            }
        }
        let Some(id) = id else {
            bail!(ObjectNotInPrerequisiteState, "lastval is not yet defined in this session");
        };
        // A relation that is not a sequence gets that error instead.
        state(&context.transaction, RelationId(id))?;
        let name = context.bind(|binder| Ok(object_name(binder, RegKind::Class, id)))?;
        bail!(
            ObjectNotInPrerequisiteState,
            "currval of sequence \"{}\" is not yet defined in this session",
            name.unwrap_or_default()
        )
    }

    pub fn set_value(&self, context: &TransactionContext, id: u32, to: Counter) -> Result<()> {
        context.access().require_on_sequence(id, Privileges::UPDATE)?;
        let (transaction, catalog) = (&context.transaction, context.transaction.borrow_catalog());
        let (relation, sequence) = find(&catalog, RelationId(id))?;
        transaction.check_writable("setval()")?;
        transaction.workspace().set_value(relation, sequence, to)?;
        if to.is_called {
            self.current.borrow_mut().insert(id, to.last);
        }
        Ok(())
    }

    pub fn discard(&self) {
        self.current.take();
        self.last_drawn.take();
    }
}

pub fn state(transaction: &Transaction, id: RelationId) -> Result<Counter> {
    find(&transaction.borrow_catalog(), id)?;
    transaction.workspace().sequence_state(id)
}

fn find(catalog: &Catalog, id: RelationId) -> Result<(&Relation, &Sequence)> {
    let Some(relation) = catalog.relation(id) else {
        bail!(UndefinedTable, "relation with OID {id} does not exist");
    };
    match &relation.kind {
        RelationKind::Sequence(sequence) => Ok((relation, sequence)),
        _ => bail!(WrongObjectType, "\"{}\" is not a sequence", relation.name),
    }
}
