//! The extensions of PostgreSQL that Freshet has built in.
//!
//! `CREATE EXTENSION` loads nothing. It only records that a database has the extension, and in which
//! schema, and the binder then lets statements name its functions.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Extension {
    BtreeGin,
    BtreeGist,
    Citext,
    PgStatStatements,
    PgTrgm,
    Pgcrypto,
    /// Old dumps and Rails create it in every database. Its language is refused all the same.
    Plpgsql,
    Unaccent,
    UuidOssp,
}

impl Extension {
    pub const ALL: [Self; 9] = [
        Self::BtreeGin,
        Self::BtreeGist,
        Self::Citext,
        Self::PgStatStatements,
        Self::PgTrgm,
        Self::Pgcrypto,
        Self::Plpgsql,
        Self::Unaccent,
        Self::UuidOssp,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|extension| extension.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::BtreeGin => "btree_gin",
            Self::BtreeGist => "btree_gist",
            Self::Citext => "citext",
            Self::PgStatStatements => "pg_stat_statements",
            Self::PgTrgm => "pg_trgm",
            Self::Pgcrypto => "pgcrypto",
            Self::Plpgsql => "plpgsql",
            Self::Unaccent => "unaccent",
            Self::UuidOssp => "uuid-ossp",
        }
    }

    /// The versions that PostgreSQL 15 can install, oldest first. They all behave alike here.
    pub fn versions(self) -> &'static [&'static str] {
        match self {
            Self::BtreeGin => &["1.0", "1.1", "1.2", "1.3"],
            Self::BtreeGist => &["1.2", "1.3", "1.4", "1.5", "1.6", "1.7"],
            Self::Citext => &["1.4", "1.5", "1.6"],
            Self::PgStatStatements => &["1.4", "1.5", "1.6", "1.7", "1.8", "1.9", "1.10"],
            Self::PgTrgm => &["1.3", "1.4", "1.5", "1.6"],
            Self::Pgcrypto => &["1.3"],
            Self::Plpgsql => &["1.0"],
            Self::Unaccent | Self::UuidOssp => &["1.1"],
        }
    }

    pub fn default_version(self) -> &'static str {
        self.versions().last().copied().unwrap_or_default()
    }

    /// The comment that a new extension gets.
    pub fn summary(self) -> &'static str {
        match self {
            Self::BtreeGin => "operator classes of plain types for GIN indexes",
            Self::BtreeGist => "operator classes of plain types for GiST indexes",
            Self::Citext => "text that compares without regard to case",
            Self::PgStatStatements => "counts and times of the statements that have run",
            Self::PgTrgm => "similarity of texts by their trigrams",
            Self::Pgcrypto => "digests, password hashes and random bytes",
            Self::Plpgsql => "accepted for scripts that create it; its language is not supported",
            Self::Unaccent => "removal of accents from text",
            Self::UuidOssp => "UUIDs of versions 1, 3, 4 and 5",
        }
    }

    /// The names of its functions and views that are always present here, in `pg_catalog`. They can
    /// also be named under the extension's schema, as dumps do.
    pub fn built_in_members(self) -> &'static [&'static str] {
        match self {
            Self::PgStatStatements => {
                &["pg_stat_statements", "pg_stat_statements_info", "pg_stat_statements_reset"]
            }
            _ => &[],
        }
    }

    /// Whether PostgreSQL's extension has a function of this name that is missing here.
    pub fn lacks(self, function: &str) -> bool {
        let encryption = ["armor", "dearmor", "decrypt", "decrypt_iv", "encrypt", "encrypt_iv"];
        self == Self::Pgcrypto && (function.starts_with("pgp_") || encryption.contains(&function))
    }

    /// Whether a role that is not a superuser may create it.
    pub fn is_trusted(self) -> bool {
        self != Self::PgStatStatements
    }

    /// Whether it can be in a schema other than `pg_catalog`.
    pub fn is_relocatable(self) -> bool {
        self != Self::Plpgsql
    }
}
