//! The replication slot: checking that the upstream can have one, and making, watching and
//! dropping it.

use serde::Deserialize;

use super::handle::Handle;
use super::options::Config;
use crate::error::{Error, Result, SqlState, sql_error};
use crate::remote::{Connection, Lsn, Purpose, pooler_in_the_way};
use crate::types::{quote_identifier, quote_literal};

const OLDEST_VERSION: u32 = 13;

/// The facts of the upstream server that a source depends on.
#[derive(Deserialize)]
pub struct Server {
    version: u32,
    wal_level: String,
    is_standby: bool,
    pub limits_slots: bool,
}

#[derive(Deserialize)]
pub struct Slot {
    is_usable: bool,
    is_lost: bool,
    active_pid: Option<i32>,
    pub confirmed: Option<Lsn>,
    retained_bytes: Option<u64>,
    /// `max_slot_wal_keep_size`, which is negative if there is no limit.
    keep_bytes: i64,
    max_wal_bytes: u64,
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
            current_setting('max_slot_wal_keep_size', true) IS DISTINCT FROM '-1' AS limits_slots";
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
            "Check that the role {role} exists, has LOGIN and REPLICATION, and is allowed in the upstream's pg_hba.conf."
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

impl Slot {
    pub async fn find(connection: &mut Connection, config: &Config) -> Result<Option<Self>> {
        let sql = format!(
            "SELECT coalesce(plugin = 'pgoutput' AND database = current_database() AND NOT temporary, false) AS is_usable,
                coalesce(wal_status = 'lost', true) AS is_lost, active_pid, confirmed_flush_lsn AS confirmed,
                greatest(pg_current_wal_lsn() - restart_lsn, 0)::int8 AS retained_bytes,
                pg_size_bytes(current_setting('max_slot_wal_keep_size')) AS keep_bytes,
                pg_size_bytes(current_setting('max_wal_size')) AS max_wal_bytes
             FROM pg_replication_slots WHERE slot_name = {}",
            quote_literal(&config.slot)
        );
        Ok(connection.select(&sql).await?.pop())
    }

    /// Waits for the upstream's open transactions, and returns the position from which the new slot
    /// has every commit.
    pub async fn create(walsender: &mut Connection, config: &Config) -> Result<Lsn> {
        let command = format!(
            "CREATE_REPLICATION_SLOT \"{}\" LOGICAL pgoutput NOEXPORT_SNAPSHOT",
            config.slot
        );
        walsender.query_value(&command, 1).await.map_err(|error| match error.state {
            SqlState::ConfigurationLimitExceeded => error.with_hint(
                "Drop an unused slot on the upstream, or raise its max_replication_slots and restart it.",
            ),
            _ => error,
        })
    }

    /// Drops the slot if it exists. A walsender of this source may still be creating or holding it,
    /// having yet to notice that we have hung up, so that is ended first.
    pub async fn remove(
        connection: &mut Connection,
        config: &Config,
        handle: &Handle,
    ) -> Result<()> {
        let (slot, application) =
            (quote_literal(&config.slot), quote_literal(&handle.application_name()));
        let terminate = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid
             WHERE slot_name = {slot} AND application_name = {application}"
        );
        while !connection.query(&terminate).await?.is_empty() {
            tokio::time::sleep(crate::error::Interrupt::POLL_INTERVAL).await;
        }
        let drop = format!(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {slot}"
        );
        connection.query(&drop).await.map(|_| ())
    }

    /// Checks that a new source can take over this slot.
    pub fn check_is_free(&self, config: &Config) -> Result<()> {
        let slot = &config.slot;
        let error = if let Some(pid) = self.active_pid {
            sql_error!(
                ObjectInUse,
                "replication slot \"{slot}\" is in use by the upstream's process {pid}"
            )
        } else if !self.is_usable || self.is_lost {
            sql_error!(
                ObjectNotInPrerequisiteState,
                "replication slot \"{slot}\" exists, but is not a valid pgoutput slot of this database"
            )
        } else {
            return Ok(());
        };
        Err(error.with_hint(
            "Give the source another slot.name, or none, so that it makes its own slot.",
        ))
    }

    /// Returns why the slot cannot continue from `position`, if it cannot. The upstream would not
    /// complain of a start that is behind the slot, but would skip ahead in silence.
    pub fn gap(slot: Option<&Self>, position: Lsn) -> Option<String> {
        match slot {
            None => Some("no longer exists".into()),
            Some(slot) if slot.is_lost || !slot.is_usable => Some("has been invalidated".into()),
            Some(slot) => {
                (slot.confirmed.filter(|confirmed| *confirmed > position)).map(|confirmed| {
                    format!("has moved on to {confirmed}, and this source is at {position}")
                })
            }
        }
    }

    /// Records how much WAL the slot holds back. It warns once that is more than the upstream would
    /// keep anyway, or is half of what the upstream allows.
    pub fn note(slot: Option<&Self>, config: &Config, handle: &Handle) {
        let retained = slot.filter(|slot| !slot.is_lost).and_then(|slot| slot.retained_bytes);
        let warning = slot.zip(retained).and_then(|(slot, retained)| {
            let danger = if u64::try_from(slot.keep_bytes).is_ok_and(|most| retained > most / 2) {
                "and will be lost at max_slot_wal_keep_size"
            } else if retained > slot.max_wal_bytes {
                "which is more than max_wal_size and can fill its disk"
            } else {
                return None;
            };
            let (name, megabytes) = (&config.slot, retained >> 20);
            Some(format!(
                "slot \"{name}\" holds back {megabytes} MB of the upstream's WAL, {danger}"
            ))
        });
        let mut status = handle.status.lock();
        if let (Some(warning), None) = (&warning, &status.wal_warning) {
            tracing::warn!("{warning}");
        }
        (status.retained_wal_bytes, status.wal_warning) = (retained, warning);
    }
}
