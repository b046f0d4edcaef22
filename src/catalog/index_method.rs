//! PostgreSQL's index methods, and what an index records of its method and operator classes.
//!
//! Freshet builds one kind of index, an ordered one, for both `btree` and `hash`. An index of any
//! other method is *only recorded*: it has a catalog entry, so that migrations and dumps work, but
//! no entries and no job.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IndexMethod {
    #[default]
    Btree,
    Hash,
    Gist,
    Gin,
    Spgist,
    Brin,
}

impl IndexMethod {
    pub const ALL: [Self; 6] =
        [Self::Btree, Self::Hash, Self::Gist, Self::Gin, Self::Spgist, Self::Brin];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|method| method.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Btree => "btree",
            Self::Hash => "hash",
            Self::Gist => "gist",
            Self::Gin => "gin",
            Self::Spgist => "spgist",
            Self::Brin => "brin",
        }
    }

    /// The OID that PostgreSQL gives it in `pg_am`.
    pub fn oid(self) -> u32 {
        match self {
            Self::Btree => 403,
            Self::Hash => 405,
            Self::Gist => 783,
            Self::Gin => 2742,
            Self::Spgist => 4000,
            Self::Brin => 3580,
        }
    }

    pub fn is_only_recorded(self) -> bool {
        !matches!(self, Self::Btree | Self::Hash)
    }
}

/// The method and the operator classes that an index was declared with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexForm {
    pub method: IndexMethod,
    /// One for each key, or none if all keys have the default class of their type.
    pub classes: Vec<KeyClass>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyClass {
    /// `None` stands for the default class, which follows a change of the column's type.
    pub name: Option<String>,
    pub options: Vec<(String, String)>,
}

impl IndexForm {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Returns the class of the key at `place`, unless it is the default one.
    pub fn class_name(&self, place: usize) -> Option<&str> {
        self.classes.get(place)?.name.as_deref()
    }
}
