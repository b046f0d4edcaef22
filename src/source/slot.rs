//! Making, watching and dropping the replication slot.

use std::time::Duration;

use serde::Deserialize;

use super::handle::Handle;
use super::options::Config;
use crate::error::{Interrupt, Result, SqlState, sql_error};
use crate::maintain::Wait;
use crate::remote::{Connection, Lsn};
use crate::types::quote_literal;

const NOTICE_DELAY: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub struct Slot {
    /// It is a lasting pgoutput slot of the source's database.
    pub is_usable: bool,
    is_lost: bool,
    active_pid: Option<i32>,
    pub confirmed: Option<Lsn>,
    retained_bytes: Option<u64>,
    /// `max_slot_wal_keep_size`, which is negative if there is no limit.
    keep_bytes: i64,
    max_wal_bytes: u64,
}

impl Slot {
    pub async fn find(connection: &mut Connection, config: &Config) -> Result<Option<Self>> {
        let sql = format!(
            "SELECT coalesce(plugin = 'pgoutput' AND database = current_database() AND NOT temporary,
                    false) AS is_usable,
                coalesce(wal_status = 'lost', true) AS is_lost,
                active_pid, confirmed_flush_lsn AS confirmed,
                greatest(pg_current_wal_lsn() - restart_lsn, 0)::int8 AS retained_bytes,
                pg_size_bytes(current_setting('max_slot_wal_keep_size')) AS keep_bytes,
                pg_size_bytes(current_setting('max_wal_size')) AS max_wal_bytes
             FROM pg_replication_slots WHERE slot_name = {}",
            quote_literal(&config.slot)
        );
        Ok(connection.select(&sql).await?.pop())
    }

    /// Returns the position from which the new slot has every commit. The upstream first waits for
    /// its open transactions, which a notice names if they take long.
    pub async fn create(
        walsender: &mut Connection,
        connection: &mut Connection,
        config: &Config,
        wait: Wait<'_>,
    ) -> Result<Lsn> {
        let slot = &config.slot;
        let command =
            format!("CREATE_REPLICATION_SLOT \"{slot}\" LOGICAL pgoutput NOEXPORT_SNAPSHOT");
        let mut creation = std::pin::pin!(walsender.query_value(&command, 1));
        let outcome = match tokio::time::timeout(NOTICE_DELAY, &mut creation).await {
            Ok(outcome) => outcome,
            Err(_) => {
                let sql = "SELECT pid FROM pg_locks
                           WHERE locktype = 'transactionid' AND granted AND mode = 'ExclusiveLock'";
                let pids = connection.query_texts(sql).await?.join(", ");
                let notice = sql_error!(
                    SuccessfulCompletion,
                    "creating the slot is waiting for the upstream's open transactions to end"
                );
                (wait.notify)(notice.with_detail(format!("Their processes are: {pids}.")));
                creation.await
            }
        };
        outcome.map_err(|error| match error.state {
            SqlState::ConfigurationLimitExceeded => error.with_hint(
                "Drop an unused slot on the upstream, or raise its max_replication_slots and \
                 restart it.",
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
            "SELECT pg_terminate_backend(pid)
             FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid
             WHERE slot_name = {slot} AND application_name = {application}"
        );
        while !connection.query(&terminate).await?.is_empty() {
            tokio::time::sleep(Interrupt::POLL_INTERVAL).await;
        }
        let drop = format!(
            "SELECT pg_drop_replication_slot(slot_name)
             FROM pg_replication_slots WHERE slot_name = {slot}"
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
                "replication slot \"{slot}\" exists, but is not a valid pgoutput slot of this \
                 database"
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
