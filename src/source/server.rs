//! What a source needs of the upstream server as a whole, and the remedies for a failed login.

use serde::Deserialize;

use super::options::Config;
use crate::error::{Error, Result, SqlState, sql_error};
use crate::remote::{Connection, Lsn, Purpose, pooler_in_the_way};
use crate::types::{Locale, quote_identifier};

const OLDEST_VERSION: u32 = 13;

/// The facts of the upstream server that a source depends on.
#[derive(Deserialize)]
pub struct Server {
    version: u32,
    wal_level: String,
    is_standby: bool,
    pub limits_slots: bool,
    /// The database's `lc_collate` and `lc_ctype`, or twice the locale of another provider, such as
    /// ICU, which overrides them.
    locales: [String; 2],
}

/// The result of IDENTIFY_SYSTEM.
pub struct Identity {
    pub system_id: String,
    pub flushed: Lsn,
}

impl Server {
    pub async fn check(connection: &mut Connection) -> Result<Self> {
        let sql = "SELECT current_setting('server_version_num')::int / 10000 AS version,
            current_setting('wal_level') AS wal_level, pg_is_in_recovery() AS is_standby,
            current_setting('max_slot_wal_keep_size', true) IS DISTINCT FROM '-1' AS limits_slots,
            (SELECT ARRAY[coalesce(other, datcollate::text), coalesce(other, datctype::text)]
             FROM pg_database d,
                 coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale') AS other
             WHERE datname = current_database()) AS locales";
        let server: Self = connection.select_one(sql).await?;
        let (problem, remedy) = if server.version < OLDEST_VERSION {
            (format!("runs PostgreSQL {}", server.version), "Upgrade it to PostgreSQL 13 or later.")
        } else if server.is_standby {
            ("is a standby".into(), "Connect to the primary.")
        } else if server.wal_level != "logical" {
            let remedy = "Run ALTER SYSTEM SET wal_level = logical there, and restart it.";
            (format!("has wal_level = {}, and needs logical", server.wal_level), remedy)
        } else {
            return Ok(server);
        };
        Err(sql_error!(ObjectNotInPrerequisiteState, "the upstream {problem}").with_hint(remedy))
    }

    /// Warns that a query may give another result here than on the upstream.
    pub fn locale_warning(&self) -> Option<Error> {
        let (own, [order, letters]) = (Locale::current(), &self.locales);
        let by_bytes = Locale::from_name(order).is_some();
        let (theirs, effect) = match (by_bytes, Locale::from_name(letters) == Some(own)) {
            (true, true) => return None,
            (true, false) => (letters, "Other characters count as letters and have case here."),
            (false, _) if own == Locale::Unicode => (order, "Text sorts by its bytes here."),
            (false, _) => {
                (order, "Text sorts by its bytes here, and only ASCII letters have case.")
            }
        };
        let name = own.name();
        let warning =
            sql_error!(Warning, "the upstream has the locale {theirs}, and this server has {name}");
        let closest = Locale::from_name(letters).unwrap_or(Locale::Unicode);
        let hint = format!(
            "For the upstream's lower, upper, ILIKE and citext, start a new data folder with \
             --locale {}.",
            closest.name()
        );
        let warning = warning.with_detail(effect);
        Some(if closest == own { warning } else { warning.with_hint(hint) })
    }

    /// From version 18 on, an UPDATE fails if the replica identity has an unpublished generated
    /// column.
    pub fn can_publish_generated_columns(&self) -> bool {
        self.version >= 18
    }
}

impl Identity {
    pub async fn read(walsender: &mut Connection) -> Result<Self> {
        let rows = walsender.query("IDENTIFY_SYSTEM").await.map_err(|error| match error.state {
            SqlState::SyntaxError => pooler_in_the_way(&error.message),
            _ => error,
        })?;
        let value = |column: usize| rows.first().and_then(|row| row.get(column)?.clone());
        let [system_id, flushed] = [0, 2].map(|column| value(column).unwrap_or_default());
        Ok(Self { system_id, flushed: flushed.parse()? })
    }
}

pub fn with_login_remedy(error: Error, config: &Config, purpose: Purpose) -> Error {
    let role = quote_identifier(&config.address.user);
    let remedy = match (error.state, purpose) {
        (SqlState::InvalidPassword, _) => "Check the source's username and password.".into(),
        (SqlState::InvalidCatalogName, _) => "Check the source's database.name.".into(),
        (SqlState::InvalidAuthorizationSpecification, _) => format!(
            "Check that the role {role} exists, has LOGIN and REPLICATION, and is allowed in the \
             upstream's pg_hba.conf."
        ),
        (SqlState::InsufficientPrivilege, Purpose::Replication) => {
            format!("Run ALTER ROLE {role} REPLICATION on the upstream.")
        }
        (SqlState::InsufficientPrivilege, Purpose::Queries) => {
            let database = quote_identifier(config.address.database());
            format!("Run GRANT CONNECT ON DATABASE {database} TO {role} on the upstream.")
        }
        (SqlState::ProtocolViolation, _) if error.message.contains("startup parameter") => {
            return pooler_in_the_way(&error.message);
        }
        (SqlState::UnableToConnect, Purpose::Replication) if error.hint.is_none() => {
            "If the upstream is up, check that it has a free place within max_wal_senders.".into()
        }
        _ => return error,
    };
    error.with_hint(remedy)
}
