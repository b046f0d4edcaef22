-- Index methods, operator classes and parameters, and the hints that dumps give about storage.
CREATE EXTENSION pg_trgm;
CREATE TABLE post (id int PRIMARY KEY, title varchar(40), body text, tags text[], meta jsonb, raw json, at timestamp);
INSERT INTO post VALUES (1, 'one', 'first', '{a,b}', '{"k": 1}', '1', '2024-01-01');
CREATE INDEX ON post USING gin (meta);
CREATE INDEX post_paths ON post USING GIN (meta jsonb_path_ops, tags array_ops) WITH (fastupdate = off, gin_pending_list_limit = 128);
CREATE INDEX post_grams ON post USING gin (lower(body) public.gin_trgm_ops) WHERE id > 0;
CREATE INDEX post_near ON post USING gist (title gist_trgm_ops (siglen = 32));
CREATE INDEX CONCURRENTLY IF NOT EXISTS post_at ON post USING brin (at) WITH (pages_per_range = '16', autosummarize = on);
CREATE INDEX post_spans ON post USING brin (id int4_minmax_multi_ops (values_per_range = 16), body text_bloom_ops);
CREATE INDEX post_prefix ON post USING spgist (body);
CREATE INDEX post_hash ON post USING hash (title);
CREATE INDEX post_like ON post (title varchar_pattern_ops DESC, id int4_ops NULLS FIRST) WITH (fillfactor = 70);
SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'post';
SELECT c.relname, amname, reloptions, indisvalid, ARRAY(SELECT opcname FROM unnest(indclass::oid[]) WITH ORDINALITY u (id, n) JOIN pg_opclass o ON o.oid = id ORDER BY n)
FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam WHERE indrelid = 'post'::regclass;
SELECT oid, amname, amtype FROM pg_am;
SELECT pg_index_column_has_property('post_at'::regclass, 1, 'orderable'), pg_get_indexdef('post_near'::regclass, 1, true);
SET search_path = '';
SELECT pg_get_indexdef('public.post_near'::regclass);
-- fails
CREATE INDEX ON public.post USING gin (body gin_trgm_ops);
RESET search_path;

-- Reads and writes give what they would without the indexes.
INSERT INTO post VALUES (2, 'two', 'second', '{b}', '{"k": 2}', '2', '2024-01-02');
UPDATE post SET at = at + interval '1 day', body = 'changed' WHERE id = 1;
SELECT id FROM post WHERE at = '2024-01-02';
SELECT id FROM post WHERE body = 'changed' AND title = 'one';
SELECT id FROM post WHERE meta = '{"k": 2}' AND tags @> '{b}';
SELECT body FROM post ORDER BY body LIMIT 1;

-- fails
CREATE INDEX ON post USING nonesuch (id);
-- fails
CREATE UNIQUE INDEX ON post USING gin (meta);
-- fails
CREATE UNIQUE INDEX ON post USING brin (id);
-- fails
CREATE INDEX ON post USING spgist (title, title);
-- fails
CREATE INDEX ON post USING gin (meta DESC);
-- fails
CREATE INDEX ON post USING brin (id NULLS FIRST);
-- fails
CREATE INDEX ON post USING gin (meta) INCLUDE (id);
-- fails
CREATE INDEX ON post USING gin (raw);
-- fails
CREATE INDEX ON post USING gin (body);
-- fails
CREATE INDEX ON post USING gist (id);
-- fails
CREATE INDEX ON post (body gin_trgm_ops);
-- fails
CREATE INDEX ON post (id text_pattern_ops);
-- fails
CREATE INDEX ON post (id nowhere.int4_ops);
-- fails
CREATE INDEX ON post USING gin (body gin_trgm_ops (siglen = 8));
-- fails
CREATE INDEX ON post USING gist (body gist_trgm_ops (siglen = 0));
-- fails
CREATE INDEX ON post USING gin (meta) WITH (fillfactor = 50);
-- fails
CREATE INDEX ON post USING gin ((meta || to_jsonb(random())));

CREATE EXTENSION btree_gin;
CREATE EXTENSION btree_gist;
CREATE INDEX post_mixed ON post USING gin (id, title, meta);
CREATE INDEX post_when ON post USING gist (id, at);
-- fails
DROP EXTENSION btree_gin;
DROP EXTENSION btree_gin, btree_gist CASCADE;

ALTER INDEX post_at SET (pages_per_range = 64);
ALTER INDEX post_at RESET (autosummarize);
ALTER INDEX post_grams ALTER COLUMN 1 SET STATISTICS 500;
-- fails
ALTER INDEX post_grams ALTER COLUMN 2 SET STATISTICS 500;
ALTER INDEX post_prefix RENAME TO post_start;
ALTER TABLE post RENAME at TO posted;
ALTER TABLE post ALTER posted TYPE date;
-- fails
ALTER TABLE post ALTER meta TYPE json;
ALTER TABLE post DROP tags;
DROP INDEX post_spans;
CREATE TABLE draft (LIKE post INCLUDING INDEXES);
SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'post';
SELECT count(*) FROM pg_indexes WHERE tablename = 'draft' AND indexdef LIKE '%USING gin%';
BEGIN;
CREATE INDEX ON draft USING brin (id);
INSERT INTO draft (id) VALUES (1);
SELECT id FROM draft WHERE id = 1;
COMMIT;
TRUNCATE draft;

ALTER TABLE post CLUSTER ON post_pkey;
ALTER TABLE ONLY post REPLICA IDENTITY USING INDEX post_pkey;
ALTER TABLE ONLY post ALTER COLUMN body SET STORAGE EXTERNAL, ALTER body SET STATISTICS 10, ALTER body SET (n_distinct = -1);
ALTER TABLE ONLY post ADD CONSTRAINT post_title UNIQUE (title) WITH (fillfactor = '80');
-- fails
ALTER TABLE post CLUSTER ON nonesuch;
-- fails
ALTER TABLE post REPLICA IDENTITY USING INDEX draft_pkey;
ALTER TABLE post DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY;
CREATE INDEX post_bytes ON post (body COLLATE "C");
SELECT indkey FROM pg_index WHERE indexrelid = 'post_bytes'::regclass;
SET default_toast_compression = 'pglz';
ALTER TABLE draft ALTER id ADD GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME draft_ids LOGGED START WITH 5);
CREATE UNLOGGED SEQUENCE tickets;
ALTER SEQUENCE tickets SET LOGGED;
ALTER SCHEMA public OWNER TO pg_database_owner;
