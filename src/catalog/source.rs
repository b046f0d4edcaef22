//! Sources, and the secrets that they log in with. Neither is in a schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Catalog, DatabaseId, Origin, Relation};
use crate::error::{Error, Result, sql_error};
use crate::plan::RelationId;
use crate::types::Timestamp;

/// Drawn from the same counter as relation ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SecretId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Secret {
    pub id: SecretId,
    #[serde(default)]
    pub database: DatabaseId,
    pub name: String,
    pub value: String,
}

/// A PostgreSQL database that Freshet follows through one replication slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub id: SourceId,
    /// The local database that it is in.
    #[serde(default)]
    pub database: DatabaseId,
    pub name: String,
    /// The options by their canonical names. Those of the slot and the publication are always
    /// there.
    pub options: BTreeMap<String, OptionValue>,
    /// Freshet created the publication, and so may remove tables from it and drop it.
    pub owns_publication: bool,
    /// The OIDs of the tables that Freshet has added to someone else's publication. It removes them
    /// again when they are no longer followed.
    pub added_tables: BTreeSet<u32>,
    /// The upstream cluster's system identifier. A WAL position means nothing in another cluster.
    pub system_id: String,
    /// The timeline in which the source was created or last resumed. A restored backup has another,
    /// and must leave the slot to the server that it was taken from.
    pub timeline: u64,
    pub state: SourceState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum OptionValue {
    Text(String),
    Secret(SecretId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SourceState {
    /// A statement is creating or dropping the source. After a crash, this entry is how Freshet
    /// knows to remove what the statement left on the upstream.
    Provisional {
        owns_slot: bool,
    },
    Running,
    Paused,
    /// The slot no longer has the changes that come next.
    Stopped(Stop),
}

/// Why a source or one of its tables is no longer followed. Only RESYNC ends that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub error: Error,
    pub at: Timestamp,
    pub position: crate::remote::Lsn,
}

impl SourceId {
    /// The source's records are stored under its id, as those of a relation are.
    pub fn key_space(self) -> RelationId {
        RelationId(self.0)
    }
}

impl Source {
    pub fn uses(&self, secret: SecretId) -> bool {
        self.options.values().any(|value| *value == OptionValue::Secret(secret))
    }
}

impl Catalog {
    pub fn sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        self.sources.values()
    }

    pub fn source(&self, id: SourceId) -> Option<&Arc<Source>> {
        self.sources.get(&id)
    }

    pub fn source_named(&self, name: &str) -> Result<&Arc<Source>> {
        let found = self.sources().find(|source| source.name == name);
        found.ok_or_else(|| sql_error!(UndefinedObject, "source \"{name}\" does not exist"))
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Arc<Secret>> {
        self.secrets.values()
    }

    pub fn secret(&self, id: SecretId) -> Option<&Arc<Secret>> {
        self.secrets.get(&id)
    }

    pub fn secret_named(&self, name: &str) -> Result<&Arc<Secret>> {
        let found = self.secrets().find(|secret| secret.name == name);
        found.ok_or_else(|| sql_error!(UndefinedObject, "secret \"{name}\" does not exist"))
    }

    /// The tables that follow a source, in order of id.
    pub fn tables_of(&self, source: SourceId) -> impl Iterator<Item = (&Arc<Relation>, &Origin)> {
        self.linked(&self.followed, source.key_space()).filter_map(|it| Some((it, it.origin()?)))
    }

    /// Checks that no two sources or secrets of a database share a name, and that none that is in
    /// use is gone.
    pub(super) fn check_sources(&self) -> Result<()> {
        let (mut secrets, mut sources) = (BTreeSet::new(), BTreeSet::new());
        for secret in self.secrets() {
            if !secrets.insert((secret.database, &secret.name)) {
                return Err(sql_error!(
                    DuplicateObject,
                    "secret \"{}\" already exists",
                    secret.name
                ));
            }
        }
        for source in self.sources() {
            if !sources.insert((source.database, &source.name)) {
                return Err(sql_error!(
                    DuplicateObject,
                    "source \"{}\" already exists",
                    source.name
                ));
            }
            let is_gone =
                |it: &_| matches!(it, OptionValue::Secret(id) if self.secret(*id).is_none());
            if source.options.values().any(is_gone) {
                return Err(sql_error!(UndefinedObject, "a secret of \"{}\" is gone", source.name));
            }
        }
        match self.followed.iter().find(|(source, _)| self.source(SourceId(source.0)).is_none()) {
            Some((_, table)) => {
                Err(sql_error!(UndefinedObject, "the source of table {table} is gone"))
            }
            None => Ok(()),
        }
    }
}
