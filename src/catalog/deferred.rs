//! Built-in relations that are costly to describe, so that a server describes only those it uses.

use std::fmt;
use std::sync::{Arc, LazyLock};

use super::{Relation, SchemaId};
use crate::plan::RelationId;

type Describe = Box<dyn FnOnce() -> Option<Arc<Relation>> + Send>;

/// Found by name or by id like any relation, but not among [`super::Catalog::relations`].
pub struct DeferredRelation {
    pub id: RelationId,
    pub schema: SchemaId,
    pub name: &'static str,
    relation: LazyLock<Option<Arc<Relation>>, Describe>,
}

impl DeferredRelation {
    pub fn new(
        id: RelationId,
        schema: SchemaId,
        name: &'static str,
        describe: impl FnOnce() -> Option<Relation> + Send + 'static,
    ) -> Self {
        let describe: Describe = Box::new(|| describe().map(Arc::new));
        Self { id, schema, name, relation: LazyLock::new(describe) }
    }

    pub fn get(&self) -> Option<&Arc<Relation>> {
        self.relation.as_ref()
    }
}

impl fmt::Debug for DeferredRelation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
