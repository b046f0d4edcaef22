//! Stored SQL whose meaning survives renames, added columns and other settings.
//!
//! A definition keeps the text together with what each name in it meant when it was written.
//! Binding it again uses those *resolved names*, never the catalog or the search path, so a
//! star expands to the same columns for good.

use serde::{Deserialize, Serialize};

use super::{Extension, FunctionId, Privileges, SchemaId};
use crate::plan::{ColumnId, RelationId};
use crate::types::{Datum, TimeZone, TypeId};

/// A view's query, or an expression: a default, a check, an index key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub sql: String,
    pub zone: TimeZone,
    #[serde(rename = "pins")]
    pub resolved_names: Vec<ResolvedName>,
    #[serde(default)]
    pub resolved_types: Vec<ResolvedType>,
    #[serde(default)]
    pub resolved_literals: Vec<ResolvedLiteral>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resolved_functions: Vec<ResolvedFunction>,
    /// It is known for the views and index expressions that this release or a later one defined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone_use: Option<ZoneUse>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resolved_members: Vec<ResolvedMember>,
}

/// What time zones have to do with a definition's result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ZoneUse {
    /// Another [`Definition::zone`] would give another result.
    pub reads_own_zone: bool,
    /// Another release of the time zone database might give another result.
    pub reads_database: bool,
    /// A materialized view's rows depend on the `DateStyle` that its zone carries.
    #[serde(default)]
    pub reads_date_style: bool,
    /// A materialized view's rows depend on the `IntervalStyle` that its zone carries.
    #[serde(default)]
    pub reads_interval_style: bool,
}

/// The extension to which a function, an operator or a type in a definition belongs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResolvedMember {
    pub written: Vec<String>,
    pub extension: Extension,
}

impl Definition {
    pub fn extensions(&self) -> impl Iterator<Item = Extension> {
        self.resolved_members.iter().map(|resolved| resolved.extension)
    }

    /// A text whose names have yet to be resolved.
    pub fn unresolved(sql: String, zone: TimeZone) -> Self {
        Self {
            sql,
            zone,
            resolved_names: Vec::new(),
            resolved_types: Vec::new(),
            resolved_literals: Vec::new(),
            resolved_functions: Vec::new(),
            resolved_members: Vec::new(),
            zone_use: None,
        }
    }

    /// The users' functions that the text calls, or that a body which it pins does.
    pub fn functions(&self) -> impl Iterator<Item = FunctionId> {
        self.resolved_functions.iter().map(|resolved| resolved.id)
    }

    /// The users' types that the text names, or has literals of.
    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        let named = self.resolved_types.iter().map(|resolved| resolved.id);
        named.chain(self.resolved_literals.iter().map(|resolved| resolved.of_enum))
    }
}

/// A user's function that a definition calls. Overloads share their written name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResolvedFunction {
    pub written: Vec<String>,
    pub id: FunctionId,
    /// The search path of the definition's author, by which a quoted body is read.
    pub search_path: Vec<SchemaId>,
    /// Which of the text's calls mean this function, counting from 0.
    pub ordinals: Vec<usize>,
}

impl ResolvedFunction {
    pub fn new(written: Vec<String>, id: FunctionId, search_path: Vec<SchemaId>) -> Self {
        Self { written, id, search_path, ordinals: Vec::new() }
    }
}

/// What the name of an enum or a domain in a definition stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResolvedType {
    pub written: Vec<String>,
    pub id: TypeId,
    /// The name is that of the array type, such as `_mood`.
    pub is_array: bool,
}

/// What a string in a definition stands for, if it was read as an enum or as an array of one. It
/// keeps that meaning after RENAME VALUE.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResolvedLiteral {
    pub written: String,
    pub of_enum: TypeId,
    pub value: Datum,
    /// Which of the text's strings it is, counting from 0. None if the binder lost track of that.
    pub ordinal: Option<usize>,
}

/// What one relation name in a definition stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResolvedName {
    /// The name's parts as they were written, after case folding.
    pub written: Vec<String>,
    pub relation: RelationId,
    /// The columns that the relation had, under the names they had.
    pub columns: Vec<(String, ColumnId)>,
    /// Those that the definition reads, and that cannot be dropped from under it.
    pub used: Vec<ColumnId>,
    /// What the text does with the relation, as the privileges that this takes.
    pub needs: Privileges,
    /// It groups by the primary key and reads other columns, so the key cannot be dropped either.
    #[serde(default)]
    pub uses_key: bool,
}
