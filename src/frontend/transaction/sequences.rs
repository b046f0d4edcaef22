//! `nextval` and `setval`. What `currval` remembers is the session's.

use super::Transaction;
use crate::catalog::{Relation, RelationKind, Sequence};
use crate::error::{Result, bail};
use crate::plan::RelationId;
use crate::storage::Counter;

impl Transaction {
    pub fn next_value(&self, id: RelationId) -> Result<i64> {
        self.with_sequence(id, |relation, sequence| {
            self.check_writable("nextval()")?;
            self.workspace.next_value(relation, sequence)
        })
    }

    pub fn set_value(&self, id: RelationId, value: i64, is_called: bool) -> Result<()> {
        self.with_sequence(id, |relation, sequence| {
            self.check_writable("setval()")?;
            self.workspace.set_value(relation, sequence, Counter { last: value, is_called })
        })
    }

    pub fn sequence_state(&self, id: RelationId) -> Result<Counter> {
        self.with_sequence(id, |_, _| self.workspace.sequence_state(id))
    }

    fn with_sequence<T>(
        &self,
        id: RelationId,
        action: impl FnOnce(&Relation, &Sequence) -> Result<T>,
    ) -> Result<T> {
        let seen = self.seen.borrow();
        let Some(relation) = seen.catalog.relation(id) else {
            bail!(UndefinedTable, "relation with OID {id} does not exist");
        };
        match &relation.kind {
            RelationKind::Sequence(sequence) => action(relation, sequence),
            _ => bail!(WrongObjectType, "\"{}\" is not a sequence", relation.name),
        }
    }
}
