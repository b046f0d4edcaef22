//! Foreign keys. Each is stored with its *child* table, and refers to a unique index of its
//! *parent*.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Catalog, Relation};
use crate::plan::{ColumnId, RelationId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub name: String,
    pub columns: Vec<ColumnId>,
    pub parent: RelationId,
    /// The parent's column for each of `columns`.
    pub referenced: Vec<ColumnId>,
    /// What makes them unique. The child depends on it, and through it on the parent.
    pub index: RelationId,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
    /// MATCH FULL: the columns are NULL all together or not at all.
    pub is_full: bool,
    pub timing: CheckTiming,
    /// False if it was added NOT VALID, so that older rows may break it.
    pub is_valid: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

/// What becomes of the children of a key that goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReferentialAction {
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CheckTiming {
    NotDeferrable,
    InitiallyImmediate,
    InitiallyDeferred,
}

impl ReferentialAction {
    pub fn words(self) -> &'static str {
        match self {
            Self::NoAction => "NO ACTION",
            Self::Restrict => "RESTRICT",
            Self::Cascade => "CASCADE",
            Self::SetNull => "SET NULL",
            Self::SetDefault => "SET DEFAULT",
        }
    }
}

impl Relation {
    pub fn foreign_keys(&self) -> &[ForeignKey] {
        self.as_table().map_or(&[], |table| &table.foreign_keys)
    }
}

impl Catalog {
    /// The foreign keys that refer to a table, each with its child.
    pub fn references_to(
        &self,
        parent: RelationId,
    ) -> impl Iterator<Item = (&Arc<Relation>, &ForeignKey)> {
        self.indexes_on(parent).flat_map(|(index, _)| {
            self.dependents(index.id).filter(|child| child.is_published).flat_map(|child| {
                let keys = child.foreign_keys().iter().filter(|key| key.index == index.id);
                keys.map(move |key| (child, key))
            })
        })
    }
}
