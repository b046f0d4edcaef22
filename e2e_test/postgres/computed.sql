-- Generated columns
CREATE TABLE crate (id integer PRIMARY KEY, area numeric(6, 1) GENERATED ALWAYS AS (w * h) STORED CHECK (area < 100), w integer, h numeric DEFAULT 1.25);
CREATE MATERIALIZED VIEW floor_space AS SELECT sum(area) FROM crate;
INSERT INTO crate (id, w) VALUES (1, 2), (2, NULL) RETURNING *;
INSERT INTO crate VALUES (3, DEFAULT, 3, 3);
-- fails
INSERT INTO crate VALUES (4, 1, 1, 1);
-- fails
INSERT INTO crate (id, w) VALUES (4, 100);
-- fails
UPDATE crate SET area = 1;
UPDATE crate SET w = w + 1, area = DEFAULT RETURNING *;
INSERT INTO crate (id, w) VALUES (1, 8) ON CONFLICT (id) DO UPDATE SET h = excluded.area RETURNING *;
ALTER TABLE crate ADD label text GENERATED ALWAYS AS ('#' || id::text) STORED NOT NULL UNIQUE;
ALTER TABLE crate RENAME w TO width;
UPDATE crate SET width = 1, id = id + 10;
TABLE crate;
TABLE floor_space;
CREATE TABLE same (LIKE crate INCLUDING ALL);
CREATE TABLE plain (LIKE crate INCLUDING DEFAULTS);
INSERT INTO same (id, width) VALUES (1, 4) RETURNING *;
INSERT INTO plain (id, width, label) VALUES (1, 4, 'own') RETURNING *;
SELECT column_name::text, is_generated::text, column_default::text FROM information_schema.columns WHERE table_name = 'same';
-- fails
ALTER TABLE same ALTER area SET DEFAULT 1;
-- fails
ALTER TABLE same ALTER width TYPE bigint;
-- fails
ALTER TABLE same DROP width;
ALTER TABLE same DROP width CASCADE;
TABLE same;
-- fails
CREATE TABLE bad (a integer GENERATED ALWAYS AS (b) STORED, b integer GENERATED ALWAYS AS (1) STORED);
-- fails
CREATE TABLE bad (a float GENERATED ALWAYS AS (random()) STORED);
-- fails
CREATE TABLE bad (a integer DEFAULT 1 GENERATED ALWAYS AS (1) STORED);

-- Assigning to elements
CREATE TABLE doc (id integer PRIMARY KEY, tags varchar(2)[], body jsonb);
INSERT INTO doc VALUES (1, '{a,b}', '{"a": [1]}'), (2, NULL, NULL), (3, '{}', '{"a": {}}');
UPDATE doc SET tags[4] = 'd', tags[id - 1] = 'z' RETURNING tags, tags[1] = 'a';
UPDATE doc SET body['a'][2]['b'][1] = '"x"', body['c']=NULL RETURNING body;
UPDATE doc SET body = NULL WHERE id = 2;
UPDATE doc SET body[1] = 'true' WHERE id = 2 RETURNING body;
INSERT INTO doc VALUES (1, '{n}') ON CONFLICT (id) DO UPDATE SET tags[1] = excluded.tags[1] RETURNING tags;
-- fails
UPDATE doc SET tags[1] = 'long';
-- fails
UPDATE doc SET tags[NULL] = 'a';
-- fails
UPDATE doc SET tags = NULL, tags[1] = 'a';
-- fails
UPDATE doc SET id[1] = 1;
-- fails
UPDATE doc SET body['a'][0]['x'] = '1' WHERE id = 1;
-- fails
UPDATE doc SET body[-5] = '1' WHERE id = 2;
