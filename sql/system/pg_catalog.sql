-- The views of pg_catalog, with the columns that PostgreSQL 15 gives them.

CREATE VIEW pg_catalog.pg_roles AS
SELECT rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication,
       rolconnlimit, '********' AS rolpassword, rolvaliduntil, rolbypassrls,
       setconfig AS rolconfig, oid
FROM pg_authid
LEFT JOIN pg_db_role_setting ON setrole = oid AND setdatabase = 0;

CREATE VIEW pg_catalog.pg_shadow AS
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper,
       rolreplication AS userepl, rolbypassrls AS usebypassrls, rolpassword AS passwd,
       rolvaliduntil AS valuntil, setconfig AS useconfig
FROM pg_authid
LEFT JOIN pg_db_role_setting ON setrole = oid AND setdatabase = 0
WHERE rolcanlogin;

CREATE VIEW pg_catalog.pg_user AS
SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper,
       rolreplication AS userepl, rolbypassrls AS usebypassrls, rolpassword AS passwd,
       rolvaliduntil AS valuntil, rolconfig AS useconfig
FROM pg_roles
WHERE rolcanlogin;

CREATE VIEW pg_catalog.pg_group AS
SELECT r.rolname AS groname, r.oid AS grosysid,
       ARRAY(SELECT m.member FROM pg_auth_members m WHERE m.roleid = r.oid) AS grolist
FROM pg_roles r
WHERE NOT r.rolcanlogin;

CREATE VIEW pg_catalog.pg_tables AS
SELECT s.nspname AS schemaname, t.relname AS tablename, pg_get_userbyid(t.relowner) AS tableowner,
       NULL::name AS tablespace, t.relhasindex AS hasindexes, false AS hasrules,
       false AS hastriggers, false AS rowsecurity
FROM pg_namespace s
JOIN pg_class t ON t.relnamespace = s.oid AND t.relkind IN ('r', 'p');

CREATE VIEW pg_catalog.pg_views AS
SELECT s.nspname AS schemaname, v.relname AS viewname, pg_get_userbyid(v.relowner) AS viewowner,
       pg_get_viewdef(v.oid) AS definition
FROM pg_namespace s
JOIN pg_class v ON v.relnamespace = s.oid AND v.relkind = 'v';

CREATE VIEW pg_catalog.pg_matviews AS
SELECT s.nspname AS schemaname, v.relname AS matviewname,
       pg_get_userbyid(v.relowner) AS matviewowner, NULL::name AS tablespace,
       v.relhasindex AS hasindexes, v.relispopulated AS ispopulated,
       pg_get_viewdef(v.oid) AS definition
FROM pg_namespace s
JOIN pg_class v ON v.relnamespace = s.oid AND v.relkind = 'm';

CREATE VIEW pg_catalog.pg_indexes AS
SELECT s.nspname AS schemaname, t.relname AS tablename, named.relname AS indexname,
       NULL::name AS tablespace, pg_get_indexdef(named.oid) AS indexdef
FROM pg_namespace s
JOIN pg_class t ON t.relnamespace = s.oid
JOIN pg_index link ON link.indrelid = t.oid
JOIN pg_class named ON named.oid = link.indexrelid;

CREATE VIEW pg_catalog.pg_sequences AS
SELECT s.nspname AS schemaname, named.relname AS sequencename,
       pg_get_userbyid(named.relowner) AS sequenceowner, seqtypid::regtype AS data_type,
       seqstart AS start_value, seqmin AS min_value, seqmax AS max_value,
       seqincrement AS increment_by, seqcycle AS cycle, seqcache AS cache_size,
       CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE')
            THEN pg_sequence_last_value(seqrelid) END AS last_value
FROM pg_namespace s
JOIN pg_class named ON named.relnamespace = s.oid
JOIN pg_sequence ON seqrelid = named.oid;

CREATE VIEW pg_catalog.pg_timezone_names AS
SELECT * FROM pg_timezone_names();

-- Row counts are exact. Scans and writes are not counted, so those columns are NULL, and nothing
-- is ever dead, vacuumed or analyzed.

CREATE VIEW pg_catalog.pg_stat_all_tables AS
SELECT t.oid AS relid, s.nspname AS schemaname, t.relname,
       NULL::bigint AS seq_scan, NULL::bigint AS seq_tup_read,
       NULL::bigint AS idx_scan, NULL::bigint AS idx_tup_fetch,
       NULL::bigint AS n_tup_ins, NULL::bigint AS n_tup_upd, NULL::bigint AS n_tup_del,
       NULL::bigint AS n_tup_hot_upd, stored.row_count AS n_live_tup, 0::bigint AS n_dead_tup,
       NULL::bigint AS n_mod_since_analyze, NULL::bigint AS n_ins_since_vacuum,
       NULL::timestamptz AS last_vacuum, NULL::timestamptz AS last_autovacuum,
       NULL::timestamptz AS last_analyze, NULL::timestamptz AS last_autoanalyze,
       0::bigint AS vacuum_count, 0::bigint AS autovacuum_count,
       0::bigint AS analyze_count, 0::bigint AS autoanalyze_count
FROM pg_namespace s
JOIN pg_class t ON t.relnamespace = s.oid AND t.relkind IN ('r', 'p', 'm')
LEFT JOIN freshet_catalog.relations stored ON stored.id::oid = t.oid;

-- The objects that users make have OIDs from 16384.

CREATE VIEW pg_catalog.pg_stat_user_tables AS
SELECT * FROM pg_stat_all_tables WHERE relid >= 16384;

CREATE VIEW pg_catalog.pg_stat_sys_tables AS
SELECT * FROM pg_stat_all_tables WHERE relid < 16384;

CREATE VIEW pg_catalog.pg_stat_all_indexes AS
SELECT t.oid AS relid, named.oid AS indexrelid, s.nspname AS schemaname, t.relname,
       named.relname AS indexrelname, NULL::bigint AS idx_scan, NULL::bigint AS idx_tup_read,
       NULL::bigint AS idx_tup_fetch
FROM pg_namespace s
JOIN pg_class t ON t.relnamespace = s.oid
JOIN pg_index link ON link.indrelid = t.oid
JOIN pg_class named ON named.oid = link.indexrelid;

CREATE VIEW pg_catalog.pg_stat_user_indexes AS
SELECT * FROM pg_stat_all_indexes;

CREATE VIEW pg_catalog.pg_statio_user_tables AS
SELECT relid, schemaname, relname,
       NULL::bigint AS heap_blks_read, NULL::bigint AS heap_blks_hit,
       NULL::bigint AS idx_blks_read, NULL::bigint AS idx_blks_hit,
       NULL::bigint AS toast_blks_read, NULL::bigint AS toast_blks_hit,
       NULL::bigint AS tidx_blks_read, NULL::bigint AS tidx_blks_hit
FROM pg_stat_user_tables;

CREATE VIEW pg_catalog.pg_stat_database AS
SELECT oid AS datid, datname,
       (SELECT count(*) FROM pg_stat_activity WHERE datid = pg_database.oid)::integer AS numbackends,
       NULL::bigint AS xact_commit, NULL::bigint AS xact_rollback,
       NULL::bigint AS blks_read, NULL::bigint AS blks_hit,
       NULL::bigint AS tup_returned, NULL::bigint AS tup_fetched, NULL::bigint AS tup_inserted,
       NULL::bigint AS tup_updated, NULL::bigint AS tup_deleted, NULL::bigint AS conflicts,
       NULL::bigint AS temp_files, NULL::bigint AS temp_bytes, NULL::bigint AS deadlocks,
       NULL::timestamptz AS stats_reset,
       NULL::bigint AS checksum_failures, NULL::timestamptz AS checksum_last_failure,
       NULL::float8 AS blk_read_time, NULL::float8 AS blk_write_time,
       NULL::float8 AS session_time, NULL::float8 AS active_time,
       NULL::float8 AS idle_in_transaction_time, NULL::bigint AS sessions,
       NULL::bigint AS sessions_abandoned, NULL::bigint AS sessions_fatal,
       NULL::bigint AS sessions_killed
FROM pg_database;
