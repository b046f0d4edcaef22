-- Temporary relations and advisory locks, as one session sees them.

SELECT pg_my_temp_schema();
DROP TABLE IF EXISTS pg_temp.t;
SELECT * FROM pg_temp.t; -- fails
CREATE TABLE t (id int PRIMARY KEY, word text);
INSERT INTO t VALUES (1, 'lasting');

-- The schema goes with the transaction that made it, and is made again.
BEGIN;
CREATE TEMP TABLE first (a int);
ROLLBACK;
SELECT * FROM first; -- fails

CREATE TEMPORARY TABLE t (id serial PRIMARY KEY, word text UNIQUE, up int REFERENCES t);
INSERT INTO t (word) VALUES ('passing') RETURNING *;
INSERT INTO t (word) VALUES ('passing'); -- fails
INSERT INTO t (up) VALUES (9); -- fails
SELECT t.word, p.word, pg_temp.t.id FROM pg_temp.t, public.t p;
CREATE TEMP TABLE t (a int); -- fails
CREATE TEMP TABLE IF NOT EXISTS t (a int);
CREATE INDEX ON t (lower(word));
ALTER TABLE t ADD extra int DEFAULT 2;
TABLE t;
SELECT relname, relkind, relpersistence, pg_table_is_visible(oid) FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relkind <> 't';
SELECT table_type FROM information_schema.tables WHERE table_name = 't';
SELECT 'pg_temp.t'::regclass, 'public.t'::regclass, current_schema, cardinality(current_schemas(true)), pg_is_other_temp_schema(pg_my_temp_schema());
SET search_path = public, pg_temp;
SELECT word FROM t;
SET search_path = pg_temp, public;
CREATE TABLE by_path (a int);
RESET search_path;

CREATE LOCAL TEMPORARY TABLE kept (a int) ON COMMIT PRESERVE ROWS;
CREATE TEMP TABLE copied AS SELECT word FROM public.t;
SELECT 1 AS n INTO TEMP selected;
CREATE TABLE pg_temp.named (LIKE public.t INCLUDING ALL);
CREATE TEMP SEQUENCE counter;
CREATE TEMP VIEW shown AS SELECT nextval('counter') AS n;
CREATE VIEW implied AS TABLE copied;
SELECT * FROM shown, implied;
SELECT relname FROM pg_class WHERE relpersistence = 't' AND relkind IN ('r', 'v');

-- Nothing that lasts may lean on what does not.
CREATE TEMP TABLE public.u (a int); -- fails
CREATE VIEW public.v AS TABLE copied; -- fails
CREATE TABLE u (a int REFERENCES t); -- fails
CREATE TEMP TABLE u (a int REFERENCES public.t); -- fails
ALTER TABLE kept SET SCHEMA public; -- fails
ALTER TABLE public.t SET SCHEMA pg_temp; -- fails
CREATE TABLE u (a int) ON COMMIT DROP; -- fails

CREATE TEMP TABLE brief (a int) ON COMMIT DROP;
TABLE brief; -- fails
BEGIN;
CREATE TEMP TABLE brief ON COMMIT DROP AS SELECT 2 AS id;
CREATE TEMP TABLE tree (id serial PRIMARY KEY, up int REFERENCES tree) ON COMMIT DROP;
CREATE INDEX ON tree (up);
INSERT INTO tree (up) VALUES (1);
CREATE VIEW of_brief AS TABLE brief;
SAVEPOINT s;
CREATE TEMP TABLE undone (a int) ON COMMIT DROP;
ROLLBACK TO s;
INSERT INTO public.t SELECT id FROM brief;
COMMIT;
SELECT to_regclass('brief'), to_regclass('of_brief'), to_regclass('tree'), count(*) FROM public.t;

PREPARE words AS SELECT word FROM t;
EXECUTE words;
BEGIN;
DISCARD TEMP;
ROLLBACK;
EXECUTE words;
DISCARD TEMP;
EXECUTE words;
CREATE TEMP TABLE t AS SELECT 'again' AS word;
TABLE t;

-- A lock is held as many times as it was taken, and a rollback does not release it.
SELECT pg_advisory_lock(1), pg_try_advisory_lock(1), pg_advisory_lock_shared(1), pg_advisory_lock(0, 1), pg_advisory_lock(NULL);
SELECT pg_advisory_unlock(1), pg_advisory_unlock(1), pg_advisory_unlock(1), pg_advisory_unlock_shared(1), pg_advisory_unlock(1, 0), pg_advisory_unlock(0, 1);
BEGIN;
SELECT pg_advisory_lock(2), pg_advisory_xact_lock(2), pg_try_advisory_xact_lock_shared(3);
SELECT pg_advisory_unlock_shared(3);
ROLLBACK;
SELECT pg_advisory_unlock(2), pg_advisory_unlock(2);
SELECT pg_advisory_lock(4), pg_advisory_unlock_all(), pg_advisory_unlock(4);
SELECT n, hashtext(left('the quick brown fox, déjà vu', n)) FROM generate_series(0, 28) n;

SELECT pg_advisory_lock(5);
DISCARD ALL;
SELECT pg_advisory_unlock(5), count(*) FROM t;
