//! What administration tools read of connections, and of the maintenance and replication
//! that Freshet does not have.

use crate::backends::Activity;
use crate::catalog::RoleId;
use crate::error::Result;
use crate::system::Sources;
use crate::system::table::{SystemTable, empty, row, table};
use crate::types::{Datum, Row};

#[rustfmt::skip]
pub(super) const TABLES: &[SystemTable] = &[
    table(11_420, "pg_stat_gssapi",
        "pid int4, gss_authenticated bool = f, principal text = NULL, encrypted bool = f",
        |sources| Ok(visible_sessions(sources).map(|(id, _)| row![id]).collect())),
    table(11_421, "pg_stat_ssl",
        "pid int4, ssl bool, version text, cipher text, bits int4, client_dn text = NULL,
         client_serial numeric = NULL, issuer_dn text = NULL",
        encryption),
    empty(6000, "pg_replication_origin",
        "roident oid, roname text"),
    empty(11_400, "pg_replication_origin_status",
        "local_id oid, external_id text, remote_lsn text, local_lsn text"),
    empty(11_401, "pg_stat_progress_analyze",
        "pid int4, datid oid, datname name, relid oid, phase text, sample_blks_total int8,
         sample_blks_scanned int8, ext_stats_total int8, ext_stats_computed int8,
         child_tables_total int8, child_tables_done int8, current_child_table_relid oid"),
    empty(11_402, "pg_stat_progress_basebackup",
        "pid int4, phase text, backup_total int8, backup_streamed int8, tablespaces_total int8,
         tablespaces_streamed int8"),
    empty(11_403, "pg_stat_progress_cluster",
        "pid int4, datid oid, datname name, relid oid, command text, phase text,
         cluster_index_relid oid, heap_tuples_scanned int8, heap_tuples_written int8,
         heap_blks_total int8, heap_blks_scanned int8, index_rebuild_count int8"),
    empty(11_404, "pg_stat_progress_vacuum",
        "pid int4, datid oid, datname name, relid oid, phase text, heap_blks_total int8,
         heap_blks_scanned int8, heap_blks_vacuumed int8, index_vacuum_count int8,
         max_dead_tuples int8, num_dead_tuples int8"),
    empty(11_405, "pg_stat_replication_slots",
        "slot_name text, spill_txns int8, spill_count int8, spill_bytes int8, stream_txns int8,
         stream_count int8, stream_bytes int8, total_txns int8, total_bytes int8,
         stats_reset timestamptz"),
    empty(11_406, "pg_stat_subscription",
        "subid oid, subname name, pid int4, relid oid, received_lsn text,
         last_msg_send_time timestamptz, last_msg_receipt_time timestamptz, latest_end_lsn text,
         latest_end_time timestamptz"),
    empty(11_407, "pg_stat_subscription_stats",
        "subid oid, subname name, apply_error_count int8, sync_error_count int8,
         stats_reset timestamptz"),
    empty(11_408, "pg_stat_wal_receiver",
        "pid int4, status text, receive_start_lsn text, receive_start_tli int4, written_lsn text,
         flushed_lsn text, received_tli int4, last_msg_send_time timestamptz,
         last_msg_receipt_time timestamptz, latest_end_lsn text, latest_end_time timestamptz,
         slot_name text, sender_host text, sender_port int4, conninfo text"),
    empty(11_409, "pg_stat_xact_user_functions",
        "funcid oid, schemaname name, funcname name, calls int8, total_time float8,
         self_time float8"),
    empty(3429, "pg_statistic_ext_data",
        "stxoid oid, stxdinherit bool, stxdndistinct text, stxddependencies text, stxdmcv text,
         stxdexpr text[]"),
    empty(11_410, "pg_stats_ext",
        "schemaname name, tablename name, statistics_schemaname name, statistics_name name,
         statistics_owner name, attnames name[], exprs text[], kinds char[], inherited bool,
         n_distinct text, dependencies text, most_common_vals text[],
         most_common_val_nulls bool[], most_common_freqs float8[],
         most_common_base_freqs float8[]"),
    empty(6102, "pg_subscription_rel",
        "srsubid oid, srrelid oid, srsubstate char, srsublsn text"),
];

fn visible_sessions<'a>(sources: &Sources<'a>) -> impl Iterator<Item = (i32, Activity)> + use<'a> {
    let (user, sessions) = (sources.user(), sources.server.backends.activities().into_iter());
    sessions.filter(move |(_, it)| user.acts_as(it.role) || user.acts_as(RoleId::READ_ALL_STATS))
}

fn encryption(sources: &Sources) -> Result<Vec<Row>> {
    let rows = visible_sessions(sources).map(|(id, activity)| match activity.encryption {
        Some(tls) => row![id, true, tls.version, tls.cipher, tls.bits],
        None => row![id, false, Datum::Null, Datum::Null, Datum::Null],
    });
    Ok(rows.collect())
}
