-- What administration tools and frameworks read when they connect and browse.
CREATE TYPE grade AS ENUM ('a', 'b');
CREATE TABLE pupil (id serial PRIMARY KEY, name text NOT NULL DEFAULT '', grade grade CHECK (grade > 'a'));
CREATE TABLE room (id int);
CREATE INDEX by_name ON pupil (name DESC);
CREATE MATERIALIZED VIEW sizes AS SELECT grade, max(name) FROM pupil GROUP BY grade;
SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind NOT IN ('i', 'I', 'c');

SELECT set_config('bytea_output', 'hex', false) FROM pg_show_all_settings() WHERE name = 'bytea_output';
SELECT gss_authenticated, encrypted FROM pg_stat_gssapi WHERE pid = pg_backend_pid();
SELECT inet_server_addr(), inet_client_addr(), inet_server_port() > 0, inet_client_port() = client_port FROM pg_stat_activity WHERE pid = pg_backend_pid();
SELECT ssl, version FROM pg_stat_ssl WHERE pid = pg_backend_pid();
SELECT (SELECT count(*) FROM pg_stat_wal_receiver), (SELECT count(*) FROM pg_stat_subscription);
SELECT CASE WHEN pg_is_in_recovery() THEN pg_is_wal_replay_paused() END, pg_last_xact_replay_timestamp();
-- fails
SELECT pg_is_wal_replay_paused();
SELECT relname FROM pg_statio_all_sequences UNION ALL SELECT indexrelname FROM pg_statio_user_indexes;
SELECT typname FROM pg_type WHERE typinput = 'array_in(cstring,oid,integer)'::regprocedure AND typelem = 23;
SELECT typinput::regprocedure, typoutput::regprocedure, typreceive::regprocedure, typsend::regprocedure FROM pg_type WHERE typname IN ('int4', 'varchar', 'date', 'grade', '_grade');
SELECT can_order, pg_indexam_has_property(relam, 'can_exclude'), pg_indexam_has_property(relam, 'nonesuch')
FROM pg_class CROSS JOIN pg_indexam_has_property(relam, 'can_order') can_order WHERE relname IN ('by_name', 'room');
SELECT conexclop::int[], ARRAY(SELECT unnest::regoper::varchar FROM unnest(conexclop)) FROM pg_constraint WHERE conrelid = 'pupil'::regclass;
SELECT '|/'::regoper, 0::regoper;
-- fails
SELECT '+'::regoper;
SELECT DISTINCT aggkind, aggnumdirectargs FROM pg_aggregate JOIN pg_proc p ON p.oid = aggfnoid WHERE proname IN ('sum', 'mode', 'percentile_cont');
SELECT count(*) FROM pg_available_extension_versions() WHERE name = 'nonesuch';

-- Transaction ids
SELECT '7'::xid, '7'::xid = 7, '7'::xid <> '8', '4294967303'::xid8::xid, '9'::xid8 < '10', '{1,2}'::xid[], age('2'::xid);
-- fails
SELECT 7::xid;
SELECT pg_typeof(xmin), pg_typeof(txid_current()), pg_typeof(pg_current_xact_id()) FROM pg_namespace WHERE nspname = 'public';
SELECT count(*) FROM pg_locks WHERE age(transactionid) < 0 AND pid = pg_backend_pid();
CREATE TABLE noted AS SELECT txid_current() AS id;
SELECT txid_current() > id FROM noted;
BEGIN;
SELECT txid_current_if_assigned(), pg_current_xact_id_if_assigned();
INSERT INTO room VALUES (1);
SELECT txid_current_if_assigned() = txid_current(), pg_current_xact_id()::text = txid_current()::text, age(pg_current_xact_id()::xid);
CREATE TABLE fresh ();
SELECT relname FROM pg_class WHERE age(xmin) = 0;
ROLLBACK;

-- A tool finds what has changed since it last looked.
CREATE TABLE seen AS SELECT oid AS id, xmin::text AS version FROM pg_class;
UPDATE noted SET id = txid_current();
ALTER TABLE room RENAME TO hall;
ALTER TABLE hall ADD seats int DEFAULT 20 CHECK (seats > 0);
COMMENT ON TABLE hall IS 'large';
ALTER TYPE grade ADD VALUE 'c';
INSERT INTO pupil (name) VALUES ('Ada');
CREATE VIEW since AS SELECT age((id % 4294967296)::text::xid) AS age FROM noted;
SELECT relname FROM pg_class c JOIN seen ON id = c.oid WHERE c.xmin::text <> version AND relname IN ('hall', 'pupil', 'by_name');
SELECT attname FROM pg_attribute a, since WHERE age(a.xmin) <= age AND attname IN ('seats', 'grade');
SELECT conname FROM pg_constraint c, since WHERE age(c.xmin) <= age;
SELECT description FROM pg_description d, since WHERE age(d.xmin) <= age;
SELECT count(*) > 0 FROM pg_enum e, since WHERE age(e.xmin) <= age;
SELECT i.xmin IS NULL, c.xmin::varchar::bigint > 0 FROM pg_class c LEFT JOIN pg_index i ON indrelid = c.oid WHERE relname = 'hall';
SELECT count(*) FROM (SELECT DISTINCT oid, xmin FROM pg_proc WHERE false UNION SELECT oid, xmin FROM pg_trigger WHERE false) states;
-- fails
SELECT xmin FROM pg_class, pg_type;
-- fails
SELECT xmin FROM pg_tables;
