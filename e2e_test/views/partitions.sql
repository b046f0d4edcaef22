-- Views on partitioned tables, while their partitions come and go.

CREATE TABLE kind (id integer PRIMARY KEY, name text);
CREATE TABLE hit (id integer, kind_id integer, size integer) PARTITION BY RANGE (size);
CREATE TABLE hit_small PARTITION OF hit FOR VALUES FROM (MINVALUE) TO (3);
CREATE TABLE hit_rest PARTITION OF hit DEFAULT PARTITION BY HASH (id);
CREATE TABLE hit_even PARTITION OF hit_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE hit_odd PARTITION OF hit_rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO kind VALUES (1, 'page'), (2, 'image'), (3, NULL);
INSERT INTO hit SELECT n, n % 4, nullif(n % 7, 6) FROM generate_series(1, 40) n;

CREATE MATERIALIZED VIEW copied AS SELECT * FROM hit;
CREATE MATERIALIZED VIEW by_kind AS SELECT k.name, count(h.id) AS n, max(h.size) AS most FROM kind k LEFT JOIN hit h ON h.kind_id = k.id GROUP BY k.name;
CREATE MATERIALIZED VIEW by_partition AS SELECT count(*) AS n, min(id) AS first FROM hit GROUP BY tableoid;
CREATE MATERIALIZED VIEW middle AS SELECT sum(size) AS total FROM hit_rest;
CREATE MATERIALIZED VIEW levels AS SELECT h.id FROM hit h WHERE NOT EXISTS (SELECT FROM hit_small s WHERE s.id = h.kind_id);
CREATE MATERIALIZED VIEW nothing AS SELECT count(*) AS n FROM ONLY hit;
CREATE MATERIALIZED VIEW above AS SELECT sum(n) AS n FROM by_kind;

UPDATE hit SET size = 5 - size WHERE id % 3 = 0;
DELETE FROM hit_odd WHERE id > 35;

-- A table with its columns in another order, and one that its old rows lack
CREATE TABLE hit_large (size integer, gone text, id integer PRIMARY KEY);
INSERT INTO hit_large VALUES (100, 'x', 101), (150, 'y', 102);
ALTER TABLE hit_large DROP COLUMN gone, ADD COLUMN kind_id integer DEFAULT 2;
CREATE MATERIALIZED VIEW large AS SELECT id, kind_id FROM hit_large;
ALTER TABLE hit ATTACH PARTITION hit_large FOR VALUES FROM (100) TO (200);
INSERT INTO hit VALUES (103, 1, 199);
UPDATE hit SET size = 120 WHERE id IN (1, 101);
CREATE MATERIALIZED VIEW late AS SELECT kind_id, sum(size) AS total FROM hit GROUP BY kind_id;
ALTER TABLE hit DETACH PARTITION hit_large;
DELETE FROM hit_large WHERE id = 102;

-- A transaction sees its own writes and its own partitions.
BEGIN;
INSERT INTO hit VALUES (50, 1, 1), (51, 2, 9);
SELECT * FROM by_kind;
UPDATE hit_large SET kind_id = 3 WHERE id = 101;
ALTER TABLE hit ATTACH PARTITION hit_large FOR VALUES FROM (100) TO (200);
SELECT * FROM by_kind;
DELETE FROM hit WHERE id = 103;
CREATE MATERIALIZED VIEW within AS SELECT id, size FROM hit WHERE size > 4;
COMMIT;

BEGIN;
INSERT INTO hit VALUES (52, 1, 9), (53, 1, 9);
ALTER TABLE hit DETACH PARTITION hit_rest;
SELECT * FROM above;
COMMIT;
ALTER TABLE hit ATTACH PARTITION hit_rest DEFAULT;

-- Two columns change places while the table is detached.
BEGIN;
ALTER TABLE hit DETACH PARTITION hit_large;
ALTER TABLE hit_large RENAME id TO other;
ALTER TABLE hit_large RENAME kind_id TO id;
ALTER TABLE hit_large RENAME other TO kind_id;
ALTER TABLE hit ATTACH PARTITION hit_large FOR VALUES FROM (100) TO (200);
COMMIT;

BEGIN;
ALTER TABLE hit ADD COLUMN weight integer DEFAULT 4;
UPDATE hit SET weight = 1 WHERE id < 10;
CREATE MATERIALIZED VIEW weighed AS SELECT weight, count(*) AS n FROM hit GROUP BY weight;
COMMIT;
ALTER TABLE hit ADD COLUMN serial_number serial;
ALTER TABLE hit DROP COLUMN serial_number;

TRUNCATE hit_even;
DROP TABLE hit_large CASCADE;
BEGIN;
TRUNCATE hit;
INSERT INTO hit SELECT n, n % 3, n % 6 FROM generate_series(1, 20) n;
COMMIT;
