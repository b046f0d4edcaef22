-- More views of pg_catalog, which administration tools read. Blocks are not counted, so the columns
-- about them are NULL.

CREATE VIEW pg_catalog.pg_timezone_abbrevs AS
SELECT * FROM pg_timezone_abbrevs();

CREATE VIEW pg_catalog.pg_stat_sys_indexes AS
SELECT * FROM pg_stat_all_indexes WHERE relid < 16384;

CREATE VIEW pg_catalog.pg_statio_all_tables AS
SELECT relid, schemaname, relname,
       NULL::bigint AS heap_blks_read, NULL::bigint AS heap_blks_hit,
       NULL::bigint AS idx_blks_read, NULL::bigint AS idx_blks_hit,
       NULL::bigint AS toast_blks_read, NULL::bigint AS toast_blks_hit,
       NULL::bigint AS tidx_blks_read, NULL::bigint AS tidx_blks_hit
FROM pg_stat_all_tables;

CREATE VIEW pg_catalog.pg_statio_all_indexes AS
SELECT relid, indexrelid, schemaname, relname, indexrelname,
       NULL::bigint AS idx_blks_read, NULL::bigint AS idx_blks_hit
FROM pg_stat_all_indexes;

CREATE VIEW pg_catalog.pg_statio_user_indexes AS
SELECT * FROM pg_statio_all_indexes;

CREATE VIEW pg_catalog.pg_statio_all_sequences AS
SELECT c.oid AS relid, s.nspname AS schemaname, c.relname,
       NULL::bigint AS blks_read, NULL::bigint AS blks_hit
FROM pg_namespace s
JOIN pg_class c ON c.relnamespace = s.oid AND c.relkind = 'S';

CREATE VIEW pg_catalog.pg_statio_user_sequences AS
SELECT * FROM pg_statio_all_sequences;

-- Only a standby has conflicts.

CREATE VIEW pg_catalog.pg_stat_database_conflicts AS
SELECT oid AS datid, datname, 0::bigint AS confl_tablespace, 0::bigint AS confl_lock,
       0::bigint AS confl_snapshot, 0::bigint AS confl_bufferpin, 0::bigint AS confl_deadlock
FROM pg_database;

CREATE VIEW pg_catalog.pg_stat_archiver AS
SELECT 0::bigint AS archived_count, NULL::text AS last_archived_wal,
       NULL::timestamptz AS last_archived_time, 0::bigint AS failed_count,
       NULL::text AS last_failed_wal, NULL::timestamptz AS last_failed_time,
       NULL::timestamptz AS stats_reset;

CREATE VIEW pg_catalog.pg_stat_bgwriter AS
SELECT NULL::bigint AS checkpoints_timed, NULL::bigint AS checkpoints_req,
       NULL::float8 AS checkpoint_write_time, NULL::float8 AS checkpoint_sync_time,
       NULL::bigint AS buffers_checkpoint, NULL::bigint AS buffers_clean,
       NULL::bigint AS maxwritten_clean, NULL::bigint AS buffers_backend,
       NULL::bigint AS buffers_backend_fsync, NULL::bigint AS buffers_alloc,
       NULL::timestamptz AS stats_reset;
