-- Defining, altering and dropping tables, views, indexes and schemas.

-- Columns
CREATE TABLE hive (id integer, site text, frames text);
INSERT INTO hive VALUES (1, 'orchard', '10'), (2, 'heath', '8'), (3, NULL, NULL);
ALTER TABLE hive ADD queen boolean DEFAULT true, ADD COLUMN tag serial, ADD COLUMN IF NOT EXISTS site integer;
ALTER TABLE hive ALTER queen SET DEFAULT false;
INSERT INTO hive (id) VALUES (4);
ALTER TABLE hive ALTER COLUMN queen DROP DEFAULT;
INSERT INTO hive (id) VALUES (5) RETURNING *;
SELECT id, queen, tag BETWEEN 1 AND 5 FROM hive;
ALTER TABLE hive DROP tag;
-- fails
SELECT nextval('hive_tag_seq');
-- fails
ALTER TABLE hive ALTER site SET NOT NULL;
-- fails
ALTER TABLE hive ADD COLUMN kept integer, ADD COLUMN broken integer DEFAULT 0 CHECK (broken > 0);
-- fails
ALTER TABLE hive ADD COLUMN same integer DEFAULT 0 UNIQUE;
-- fails
ALTER TABLE hive ALTER frames TYPE integer;
ALTER TABLE hive ALTER frames TYPE integer USING frames::integer * 2, ALTER id SET DATA TYPE bigint;
-- fails
ALTER TABLE hive ALTER site TYPE varchar(5);
ALTER TABLE hive ALTER site TYPE varchar(9);
-- fails
ALTER TABLE hive ALTER nothing TYPE text;
-- fails
ALTER TABLE hive RENAME site TO id;
-- fails
ALTER TABLE hive RENAME nothing TO something;
ALTER TABLE IF EXISTS nowhere ADD COLUMN a integer;
-- fails
ALTER TABLE nowhere ADD COLUMN a integer;
SELECT *, hive FROM hive;
-- fails
INSERT INTO hive VALUES (6, 'copse', 1, false, 1);
CREATE TABLE bare ();
INSERT INTO bare DEFAULT VALUES;
ALTER TABLE bare ADD COLUMN a integer DEFAULT 3;
SELECT * FROM bare;
ALTER TABLE bare DROP COLUMN a;
SELECT * FROM bare;

-- Constraints
-- fails
ALTER TABLE hive ADD PRIMARY KEY (site);
-- fails
ALTER TABLE hive ADD UNIQUE (queen);
ALTER TABLE hive ADD PRIMARY KEY (id), ADD CONSTRAINT one_site UNIQUE (site), ADD CHECK (frames > 0);
-- fails
ALTER TABLE hive ADD PRIMARY KEY (id);
-- fails
ALTER TABLE hive ADD CHECK (frames > 16);
-- fails
ALTER TABLE hive ALTER id DROP NOT NULL;
-- fails
INSERT INTO hive (id) VALUES (1);
-- fails
INSERT INTO hive (id) VALUES (NULL);
INSERT INTO hive (id, site) VALUES (1, 'moor') ON CONFLICT (id) DO UPDATE SET site = excluded.site RETURNING *;
ALTER TABLE hive RENAME CONSTRAINT one_site TO lone_site;
-- fails
ALTER TABLE hive DROP CONSTRAINT one_site;
ALTER TABLE hive DROP CONSTRAINT IF EXISTS one_site, DROP CONSTRAINT lone_site;
INSERT INTO hive (id, site) VALUES (6, 'moor');
ALTER TABLE hive RENAME frames TO combs;
-- fails
UPDATE hive SET combs = 0;
ALTER TABLE hive ALTER combs TYPE numeric(4,1);
-- fails
UPDATE hive SET combs = 0.04;
ALTER TABLE hive DROP COLUMN combs;
CREATE TABLE pair (a integer PRIMARY KEY, b integer UNIQUE, c integer);
INSERT INTO pair VALUES (1, 1, 1), (2, 2, 2);
ALTER TABLE pair ALTER a TYPE text, ALTER b TYPE bigint;
SELECT * FROM pair WHERE a = '2' AND b = 2;
-- fails
ALTER TABLE pair ALTER b TYPE integer USING 0;
ALTER TABLE pair DROP CONSTRAINT pair_pkey;
INSERT INTO pair VALUES ('1', 3, 3);
-- fails
INSERT INTO pair VALUES ('1', 2, 4);
ALTER TABLE pair ADD PRIMARY KEY (c), DROP CONSTRAINT IF EXISTS pair_pkey;
-- fails
INSERT INTO pair VALUES ('9', 9, 3);
CREATE UNIQUE INDEX pair_both ON pair (a, b);
ALTER TABLE pair ADD CONSTRAINT both_once UNIQUE USING INDEX pair_both;
-- fails
DROP INDEX both_once;
ALTER TABLE pair DROP COLUMN b;
SELECT * FROM pair;

-- Tables made from others
CREATE TABLE copied (n) AS SELECT id, site FROM hive WHERE id < 3;
-- fails
INSERT INTO copied VALUES (NULL, 'much too long');
CREATE TABLE IF NOT EXISTS copied AS SELECT 1;
CREATE TABLE listed AS VALUES (1, NULL), (2, 'b');
SELECT id, queen INTO chosen FROM hive WHERE queen;
SELECT * FROM copied, listed, chosen WHERE n = column1 AND id = n;
-- fails
CREATE TABLE bad (a, b) AS SELECT 1;
-- fails
CREATE TABLE bad AS SELECT 1, 2;
-- fails
CREATE TABLE bad AS SELECT ROW(1, 2);
-- fails
CREATE TABLE bad AS SELECT 1 / (id - 2) FROM hive;
CREATE TABLE model (id integer PRIMARY KEY, n integer NOT NULL DEFAULT 4 CHECK (n > 0));
CREATE TABLE plain (first text, LIKE model, last text);
INSERT INTO plain VALUES ('a', 1, 0, 'z'), ('a', 1, 0, 'z') RETURNING *;
-- fails
INSERT INTO plain (id) VALUES (1);
CREATE TABLE whole (LIKE model INCLUDING ALL);
INSERT INTO whole VALUES (1) RETURNING *;
-- fails
INSERT INTO whole VALUES (1);
-- fails
INSERT INTO whole VALUES (2, 0);

-- Views
CREATE VIEW sited (number) AS SELECT id, site FROM hive WHERE site IS NOT NULL ORDER BY id DESC LIMIT 2;
CREATE VIEW joined AS WITH q AS (SELECT id, queen FROM hive) SELECT *, (SELECT count(*) FROM sited s WHERE s.number > id) AS later FROM q JOIN chosen USING (id, queen);
ALTER TABLE hive RENAME id TO hive_id;
ALTER TABLE chosen ADD COLUMN later integer;
ALTER VIEW sited RENAME COLUMN number TO n;
ALTER VIEW sited RENAME TO placed;
SELECT * FROM placed;
SELECT * FROM joined;
-- fails
ALTER TABLE hive ALTER site TYPE text;
-- fails
ALTER TABLE placed ADD COLUMN a integer;
-- fails
ALTER VIEW hive RENAME TO box;
-- fails
CREATE OR REPLACE VIEW placed AS SELECT 1::bigint AS n;
-- fails
CREATE OR REPLACE VIEW placed AS SELECT 1 AS n, site FROM hive;
CREATE OR REPLACE VIEW placed AS SELECT hive_id AS n, site, queen FROM hive;
-- fails
CREATE OR REPLACE VIEW hive AS SELECT 1;
SELECT * FROM joined;
-- fails
CREATE VIEW bad (a, b) AS SELECT 1;
-- fails
CREATE VIEW bad AS WITH gone AS (DELETE FROM hive RETURNING *) SELECT * FROM gone;
-- fails
CREATE INDEX ON placed (n);
-- fails
INSERT INTO joined VALUES (1);
-- fails
TRUNCATE placed;
-- fails
DROP VIEW hive;
-- fails
DROP VIEW placed;
ALTER TABLE hive DROP COLUMN site CASCADE;
-- fails
SELECT * FROM joined;
CREATE RECURSIVE VIEW three (n) AS SELECT 1 UNION ALL SELECT n + 1 FROM three WHERE n < 3;
CREATE VIEW six AS SELECT sum(n) FROM three;
SELECT * FROM six;
DROP VIEW three, six;

-- Comments
COMMENT ON TABLE hive IS 'Where bees live';
COMMENT ON COLUMN public.hive.queen IS 'Seen this year';
SELECT obj_description('hive'::regclass, 'pg_class'), col_description('hive'::regclass, 4), col_description('hive'::regclass, 1);
COMMENT ON TABLE hive IS NULL;
COMMENT ON COLUMN hive.queen IS '';
SELECT obj_description('hive'::regclass, 'pg_class'), col_description('hive'::regclass, 4);
-- fails
COMMENT ON VIEW hive IS 'no';
-- fails
COMMENT ON COLUMN hive.nothing IS 'no';

-- Schemas and names
CREATE SCHEMA apiary;
-- fails
CREATE SCHEMA apiary;
CREATE SCHEMA IF NOT EXISTS apiary;
-- fails
CREATE SCHEMA pg_mine;
ALTER TABLE hive SET SCHEMA apiary;
ALTER INDEX apiary.hive_pkey RENAME TO hive_key;
ALTER SCHEMA apiary RENAME TO yard;
INSERT INTO yard.hive VALUES (1) ON CONFLICT ON CONSTRAINT hive_key DO NOTHING;
-- fails
ALTER TABLE pair SET SCHEMA nowhere;
SET search_path = nowhere, yard;
CREATE TABLE smoker (a integer);
SELECT current_schema(), current_schemas(false), 'smoker'::regclass, 'public.pair'::regclass;
SET search_path = '';
-- fails
CREATE TABLE homeless (a integer);
RESET search_path;
-- fails
SELECT * FROM nowhere.hive;
-- fails
SELECT * FROM elsewhere.yard.hive;
-- fails
DROP TABLE nowhere.hive;
DROP TABLE IF EXISTS nowhere.hive, pair, pair;
-- fails
DROP TABLE bare, nowhere;
-- fails
DROP INDEX bare;
DROP SCHEMA IF EXISTS nowhere, yard CASCADE;
-- fails
CREATE TABLE select (a integer);
-- fails
CREATE TABLE bad (order integer);
