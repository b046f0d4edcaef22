-- Declarative partitions: bounds, routing, ATTACH and DETACH, and the catalogs.

-- Ranges
CREATE TABLE trip (id int NOT NULL, day date, city text DEFAULT 'Oslo', km int CHECK (km >= 0)) PARTITION BY RANGE (day);
-- fails
INSERT INTO trip VALUES (1, '2024-01-05', 'Rome', 1);
SELECT count(*) FROM trip;
CREATE TABLE trip_old PARTITION OF trip FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
CREATE TABLE trip_jan PARTITION OF trip FOR VALUES FROM ('2024-01-01') TO (date '2024-01-01' + 31);
CREATE TABLE trip_feb PARTITION OF trip (city WITH OPTIONS DEFAULT 'Bern' NOT NULL, CONSTRAINT short CHECK (km < 100)) FOR VALUES FROM ('2024-02-01') TO ('2024-03-01');
CREATE TABLE IF NOT EXISTS trip_feb PARTITION OF trip DEFAULT;
-- fails
CREATE TABLE bad PARTITION OF trip FOR VALUES FROM ('2024-02-29') TO ('2024-04-01');
-- fails
CREATE TABLE bad PARTITION OF trip FOR VALUES FROM ('2024-05-01') TO ('2024-05-01');
-- fails
CREATE TABLE bad PARTITION OF trip FOR VALUES FROM (NULL) TO ('2024-05-01');
-- fails
CREATE TABLE bad PARTITION OF trip FOR VALUES FROM ('2024-05-01', 1) TO ('2024-06-01', 1);
-- fails
CREATE TABLE bad PARTITION OF trip FOR VALUES IN ('2024-05-01');
-- fails
CREATE TABLE bad PARTITION OF trip FOR VALUES FROM ('soon') TO (MAXVALUE);
-- fails
CREATE TABLE bad PARTITION OF trip FOR VALUES FROM (true) TO (MAXVALUE);
-- fails
CREATE TABLE bad PARTITION OF trip FOR VALUES FROM (day) TO (MAXVALUE);
-- fails
CREATE TABLE bad PARTITION OF trip (nothing NOT NULL) DEFAULT;
-- fails
CREATE TABLE bad PARTITION OF trip_jan DEFAULT;
-- fails
CREATE TEMP TABLE bad PARTITION OF trip DEFAULT;
INSERT INTO trip VALUES (1, '2023-12-31', 'Rome', 5), (2, '2024-01-01', 'Rome', 10), (3, '2024-01-31', NULL, 200), (4, '2024-02-01', 'Graz', 20) RETURNING *;
INSERT INTO trip (id, day) VALUES (5, '2024-02-10');
INSERT INTO trip_feb (id, day) VALUES (6, '2024-02-11');
-- fails
INSERT INTO trip VALUES (7, '2024-03-01', 'Rome', 1);
-- fails
INSERT INTO trip VALUES (7, NULL, 'Rome', 1);
-- fails
INSERT INTO trip VALUES (7, '2024-02-02', 'Rome', 100);
-- fails
INSERT INTO trip VALUES (7, '2024-02-02', NULL, 1);
-- fails
INSERT INTO trip_jan VALUES (7, '2024-01-02', 'Rome', -1);
-- fails
INSERT INTO trip_jan VALUES (7, '2024-02-01', 'Rome', 1);
-- fails
UPDATE trip_jan SET day = '2024-02-01';
SELECT tableoid::regclass, * FROM trip ORDER BY id;
SELECT tableoid::regclass::text, count(*) FROM trip GROUP BY tableoid ORDER BY 1;
SELECT n, t.tableoid::regclass FROM generate_series(0, 2) n LEFT JOIN trip t ON t.id = n ORDER BY n;
SELECT * FROM ONLY trip;
SELECT id FROM ONLY trip_jan ORDER BY id;
UPDATE ONLY trip SET km = 0;
DELETE FROM ONLY trip;
-- fails
TRUNCATE ONLY trip;
UPDATE trip SET day = day + 1, km = km / 4 WHERE id IN (1, 2, 3) AND city IS NOT NULL RETURNING *;
-- fails
UPDATE trip SET day = day + 1 WHERE id = 3;
-- fails
UPDATE trip SET day = '2030-01-01' WHERE id = 1;
SELECT id FROM trip WHERE day >= '2024-01-31' ORDER BY id FOR UPDATE;
SELECT id FROM trip ORDER BY day DESC LIMIT 3;
SELECT min(day), max(day) FROM trip;
MERGE INTO trip USING (VALUES (2, date '2023-01-01'), (8, '2024-01-08'), (6, NULL)) s (id, day) ON s.id = trip.id WHEN MATCHED AND s.day IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET day = s.day WHEN NOT MATCHED THEN INSERT (id, day) VALUES (s.id, s.day);
SELECT tableoid::regclass, * FROM trip ORDER BY id;

INSERT INTO trip VALUES (9, '2024-01-09', 'Rome', 1) RETURNING tableoid::regclass;
UPDATE trip t SET day = '2024-02-09' WHERE id = 9 AND tableoid = 'trip_jan'::regclass RETURNING t.tableoid::regclass;
DELETE FROM trip_feb WHERE id = 9 RETURNING tableoid::regclass;
SELECT id FROM trip WHERE day = (SELECT max(day) FROM trip);

-- The default partition
CREATE TABLE trip_rest PARTITION OF trip DEFAULT;
-- fails
CREATE TABLE bad PARTITION OF trip DEFAULT;
INSERT INTO trip VALUES (10, NULL, 'Linz', 1), (11, '2024-03-01', 'Linz', 2);
-- fails
INSERT INTO trip_rest VALUES (12, '2024-01-01', 'Linz', 2);
-- fails
CREATE TABLE trip_mar PARTITION OF trip FOR VALUES FROM ('2024-03-01') TO ('2024-04-01');
CREATE TABLE trip_may PARTITION OF trip FOR VALUES FROM ('2024-05-01') TO (MAXVALUE);

-- Filters on the key find every row, whichever partitions they leave out.
SELECT d, (SELECT count(*) FROM trip WHERE day = d) AS eq, (SELECT count(*) FROM trip WHERE day < d) AS lt, (SELECT count(*) FROM trip WHERE day <= d) AS le, (SELECT count(*) FROM trip WHERE d < day) AS gt, (SELECT count(*) FROM trip WHERE day >= d) AS ge, (SELECT count(*) FROM trip WHERE day <> d) AS ne, (SELECT count(*) FROM trip WHERE day BETWEEN d - 30 AND d) AS within, (SELECT count(*) FROM trip WHERE day > d - interval '1 hour') AS later, (SELECT count(*) FROM trip WHERE day < d + interval '1 hour') AS earlier FROM unnest('{2023-12-31,2024-01-01,2024-01-31,2024-02-01,2024-02-29,2024-03-01,NULL}'::date[]) d ORDER BY d;
SELECT id FROM trip WHERE day IS NULL OR day IN ('2024-01-01', '2024-03-01') ORDER BY id;
SELECT id FROM trip WHERE day >= '2024-01-01' AND day < '2024-03-01' ORDER BY id;
SELECT id FROM trip WHERE day >= '2024-01-01' AND day <= '2024-03-01' ORDER BY id;
PREPARE on_days (date[]) AS SELECT id FROM trip WHERE day = ANY ($1) ORDER BY id;
EXECUTE on_days('{2024-02-01,2024-03-01,NULL}');
EXECUTE on_days('{}');

-- ATTACH and DETACH
CREATE TABLE trip_apr (km int, gone int, city text, day date, id int);
ALTER TABLE trip_apr DROP COLUMN gone;
INSERT INTO trip_apr VALUES (30, 'Pisa', '2024-04-04', 20), (31, 'Pisa', '2024-05-01', 21);
-- fails
ALTER TABLE trip ATTACH PARTITION trip_apr FOR VALUES FROM ('2024-04-01') TO ('2024-05-01');
ALTER TABLE trip_apr ALTER id SET NOT NULL;
-- fails
ALTER TABLE trip ATTACH PARTITION trip_apr FOR VALUES FROM ('2024-04-01') TO ('2024-05-01');
ALTER TABLE trip_apr ADD CONSTRAINT trip_km_check CHECK (km >= 0);
-- fails
ALTER TABLE trip ATTACH PARTITION trip_apr FOR VALUES FROM ('2024-04-01') TO ('2024-05-01');
DELETE FROM trip_apr WHERE id = 21;
ALTER TABLE trip ATTACH PARTITION trip_apr FOR VALUES FROM ('2024-04-01') TO ('2024-05-01');
-- fails
ALTER TABLE trip ATTACH PARTITION trip_apr DEFAULT;
-- fails
ALTER TABLE trip ATTACH PARTITION trip DEFAULT;
-- fails
ALTER TABLE trip_jan ATTACH PARTITION trip_apr DEFAULT;
CREATE TABLE wider (LIKE trip INCLUDING ALL, extra int);
-- fails
ALTER TABLE trip ATTACH PARTITION wider FOR VALUES FROM ('2024-03-10') TO ('2024-03-11');
ALTER TABLE wider DROP extra, ALTER city TYPE varchar;
-- fails
ALTER TABLE trip ATTACH PARTITION wider FOR VALUES FROM ('2024-03-10') TO ('2024-03-11');
-- fails
ALTER TABLE trip DETACH PARTITION wider;
INSERT INTO trip VALUES (22, '2024-04-30', 'Pisa', 32);
UPDATE trip SET day = '2024-04-02' WHERE id = 4;
UPDATE trip SET km = km + 1 WHERE day = '2024-04-04' RETURNING *;
DELETE FROM trip WHERE day = '2024-04-30' AND km = 32;
SELECT * FROM trip_apr ORDER BY id;
ALTER TABLE trip DETACH PARTITION trip_apr;
INSERT INTO trip_apr VALUES (1, 'Pisa', '1999-01-01', 23);
SELECT tableoid::regclass, id FROM trip ORDER BY id;
BEGIN;
DELETE FROM trip_apr WHERE id = 23;
ALTER TABLE trip ATTACH PARTITION trip_apr FOR VALUES FROM ('2024-04-01') TO ('2024-05-01');
DROP TABLE trip_old;
SELECT tableoid::regclass, id FROM trip ORDER BY id;
ROLLBACK;
SELECT tableoid::regclass, id FROM trip ORDER BY id;

-- ALTER TABLE reaches the partitions.
ALTER TABLE trip ADD COLUMN paid boolean NOT NULL DEFAULT false, ADD COLUMN miles int GENERATED ALWAYS AS (km * 5 / 8) STORED;
ALTER TABLE trip RENAME city TO town;
ALTER TABLE trip ALTER id TYPE bigint, ALTER town SET DEFAULT 'Ulm';
ALTER TABLE trip ADD CONSTRAINT named CHECK (town <> '');
ALTER TABLE trip RENAME CONSTRAINT named TO has_name;
INSERT INTO trip_feb (id, day, km) VALUES (5000000000, '2024-02-20', 16);
SELECT * FROM trip_feb ORDER BY id;
-- fails
ALTER TABLE trip ADD CHECK (km < 150);
-- fails
ALTER TABLE trip ALTER town SET NOT NULL;
-- fails
ALTER TABLE trip DROP COLUMN day;
-- fails
ALTER TABLE trip ALTER day TYPE timestamp;
-- fails
ALTER TABLE ONLY trip ADD COLUMN extra int;
-- fails
ALTER TABLE ONLY trip DROP COLUMN paid;
-- fails
ALTER TABLE ONLY trip ADD CHECK (id > 0);
-- fails
ALTER TABLE trip_jan ADD COLUMN extra int;
-- fails
ALTER TABLE trip_jan DROP COLUMN paid;
-- fails
ALTER TABLE trip_jan RENAME paid TO settled;
-- fails
ALTER TABLE trip_jan ALTER paid DROP NOT NULL;
-- fails
ALTER TABLE trip_jan ALTER id TYPE int;
-- fails
ALTER TABLE trip_jan DROP CONSTRAINT has_name;
SELECT conrelid::regclass::text, conname, conislocal, coninhcount FROM pg_constraint WHERE conrelid IN ('trip'::regclass, 'trip_feb'::regclass, 'trip_apr'::regclass) ORDER BY 1, 2;
ALTER TABLE trip DROP CONSTRAINT has_name, DROP COLUMN miles;
UPDATE trip SET town = '' WHERE id = 5;
SELECT * FROM trip ORDER BY id;
SELECT relname, relkind, relispartition, pg_get_expr(relpartbound, oid), pg_get_partkeydef(oid) FROM pg_class WHERE relname LIKE 'trip%' ORDER BY 1;
SELECT pg_get_partition_constraintdef('trip_jan'::regclass), pg_get_partition_constraintdef('trip_old'::regclass), pg_get_partition_constraintdef('trip'::regclass);
SELECT partstrat, partnatts, partdefid::regclass, partattrs FROM pg_partitioned_table;
SELECT table_name, table_type FROM information_schema.tables WHERE table_name LIKE 'trip%' ORDER BY 1;
TRUNCATE trip_feb;
SELECT count(*) FROM trip;
TRUNCATE trip;
SELECT count(*) FROM trip_jan;
CREATE VIEW january AS SELECT id FROM trip_jan;
-- fails
DROP TABLE trip;
DROP TABLE trip CASCADE;
SELECT tablename FROM pg_tables WHERE tablename LIKE 'trip%';

-- Keys
-- fails
CREATE TABLE bad (a int) PARTITION BY SHELF (a);
-- fails
CREATE TABLE bad (a int) PARTITION BY RANGE (b);
-- fails
CREATE TABLE bad (a int, b int) PARTITION BY LIST (a, b);
-- fails
CREATE TABLE bad (a json) PARTITION BY LIST (a);
-- fails
CREATE TABLE bad (a int) PARTITION BY RANGE ((a + random()));
-- fails
CREATE TABLE bad (a timestamptz) PARTITION BY RANGE ((a::date));
-- fails
CREATE TABLE bad (a int) PARTITION BY RANGE ((1));
-- fails
CREATE TABLE bad (a int, b int GENERATED ALWAYS AS (a) STORED) PARTITION BY RANGE (b);
-- fails
CREATE TABLE bad (a int PRIMARY KEY, b int) PARTITION BY RANGE (b);
-- fails
CREATE TABLE bad (a int UNIQUE) PARTITION BY RANGE (abs(a));
-- fails
CREATE TABLE bad (a int) PARTITION BY RANGE (a) WITH (fillfactor = 50);

-- Several columns
CREATE TABLE grid (x int, y bigint) PARTITION BY RANGE (x, y);
CREATE TABLE grid_a PARTITION OF grid FOR VALUES FROM (MINVALUE, MINVALUE) TO (1, 2);
CREATE TABLE grid_b PARTITION OF grid FOR VALUES FROM (1, 2) TO (1, 4);
CREATE TABLE grid_c PARTITION OF grid FOR VALUES FROM (1, 4) TO (2, MAXVALUE);
CREATE TABLE grid_d PARTITION OF grid FOR VALUES FROM (3, 1) TO (4, MINVALUE);
CREATE TABLE grid_e PARTITION OF grid DEFAULT;
-- fails
CREATE TABLE bad PARTITION OF grid FOR VALUES FROM (9, 9) TO (MAXVALUE, 1);
INSERT INTO grid SELECT nullif(x, 5), nullif(y, 5) FROM generate_series(0, 5) x, generate_series(0, 5) y;
SELECT tableoid::regclass::text, string_agg(concat(x, '/', y), ' ' ORDER BY x, y) FROM grid GROUP BY 1 ORDER BY 1;
SELECT sum((SELECT count(*) FROM grid WHERE x = a AND y = b)) AS eq, sum((SELECT count(*) FROM grid WHERE x >= a AND y < b)) AS corner, sum((SELECT count(*) FROM grid WHERE x > a OR y > b)) AS either, sum((SELECT count(*) FROM grid WHERE x <= a AND y >= b)) AS other FROM generate_series(0, 4) a, generate_series(0, 4) b;
INSERT INTO grid_c VALUES (2, 99), (1, 4);
-- fails
INSERT INTO grid_c VALUES (1, 3);
-- fails
INSERT INTO grid_d VALUES (4, -99);
SELECT relname, pg_get_expr(relpartbound, oid) FROM pg_class WHERE relname LIKE 'grid\_%' ORDER BY 1;

-- Lists, expressions and sub-partitions
CREATE TYPE tier AS ENUM ('free', 'paid', 'staff');
CREATE TABLE member (id int GENERATED ALWAYS AS IDENTITY, name varchar(20), tier tier) PARTITION BY LIST (tier);
CREATE TABLE member_free PARTITION OF member FOR VALUES IN ('free', NULL, 'free');
CREATE TABLE member_paid PARTITION OF member FOR VALUES IN ('paid') PARTITION BY LIST (lower(left(name, 1)));
CREATE TABLE member_paid_ab PARTITION OF member_paid FOR VALUES IN ('a', 'b', '''');
CREATE TABLE member_paid_rest PARTITION OF member_paid DEFAULT PARTITION BY RANGE (name);
CREATE TABLE member_paid_cm PARTITION OF member_paid_rest FOR VALUES FROM ('C') TO ('N');
-- fails
CREATE TABLE bad PARTITION OF member FOR VALUES IN ('staff', NULL);
INSERT INTO member (name, tier) VALUES ('Ann', 'paid'), ('Cy', 'paid'), ('bo', 'free'), ('Di', NULL) RETURNING id;
-- fails
INSERT INTO member (name, tier) VALUES ('Zed', 'paid');
-- fails
INSERT INTO member_paid VALUES (9, 'Al', 'free');
-- fails
INSERT INTO member_paid_ab VALUES (9, 'Al', 'free');
-- fails
INSERT INTO member_free (name) VALUES ('Ed');
-- fails
UPDATE member_paid SET tier = 'free';
-- fails
ALTER TABLE member DROP COLUMN name;
UPDATE member_paid SET name = 'Eve' WHERE name = 'Ann';
UPDATE member SET tier = 'paid' WHERE name = 'bo';
ALTER TYPE tier RENAME VALUE 'paid' TO 'plus';
SELECT tableoid::regclass, * FROM member ORDER BY id;
SELECT id FROM member WHERE tier IS NULL OR lower(left(name, 1)) = 'b' OR (tier > 'free' AND name IN ('Cy', 'Zed')) ORDER BY id;
SELECT relid::text, parentrelid, isleaf, level, pg_partition_root(relid), pg_get_expr(relpartbound, oid) FROM pg_partition_tree('member') JOIN pg_class ON oid = relid ORDER BY 1;
SELECT * FROM pg_partition_ancestors('member_paid_cm');
SELECT pg_partition_root('wider'), (SELECT count(*) FROM pg_partition_tree('wider'));
SELECT inhrelid::regclass::text, inhseqno FROM pg_inherits WHERE inhparent = 'member_paid'::regclass ORDER BY 1;
SELECT attname, attislocal, attinhcount, attidentity FROM pg_attribute WHERE attrelid = 'member_free'::regclass AND attnum > 0 ORDER BY attnum;
ALTER TABLE member DETACH PARTITION member_paid CONCURRENTLY;
SELECT (SELECT count(*) FROM member), (SELECT count(*) FROM member_paid) AS detached;

-- Hashes
CREATE TABLE shard (id bigint, tag text) PARTITION BY HASH (id);
CREATE TABLE shard_0 PARTITION OF shard FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE shard_1 PARTITION OF shard FOR VALUES WITH (REMAINDER 1, MODULUS 4);
-- fails
CREATE TABLE bad PARTITION OF shard FOR VALUES WITH (MODULUS 3, REMAINDER 2);
-- fails
CREATE TABLE bad PARTITION OF shard FOR VALUES WITH (MODULUS 8, REMAINDER 6);
-- fails
CREATE TABLE bad PARTITION OF shard FOR VALUES WITH (MODULUS 4, REMAINDER 4);
-- fails
CREATE TABLE bad PARTITION OF shard FOR VALUES WITH (MODULUS 0, REMAINDER 0);
-- fails
CREATE TABLE bad PARTITION OF shard FOR VALUES WITH (MODULUS 4);
-- fails
CREATE TABLE bad PARTITION OF shard DEFAULT;
-- fails
INSERT INTO shard SELECT generate_series(1, 20);
CREATE TABLE shard_3 PARTITION OF shard FOR VALUES WITH (MODULUS 4, REMAINDER 3);
INSERT INTO shard SELECT n * 3000000001 FROM generate_series(-8, 8) n UNION ALL SELECT generate_series(-8, 8) UNION ALL SELECT NULL;
SELECT tableoid::regclass::text, array_agg(id ORDER BY id) FROM shard GROUP BY 1 ORDER BY 1;
SELECT sum((SELECT count(*) FROM shard WHERE id = n)), (SELECT count(*) FROM shard WHERE id IS NULL OR id IN (1, 2, 3)) FROM generate_series(-9, 9) n;
CREATE TABLE every (a int2, b text, c char(5), d uuid, e date, f timestamp, g timestamptz, h numeric, i float8, j bool, k bytea, l interval, m time, n float4) PARTITION BY HASH (a, b, c, d, e, f, g, h, i, j, k, l, m, n);
SELECT n, r FROM generate_series(0, 30) n, generate_series(0, 96) r WHERE satisfies_hash_partition('every'::regclass, 97, r, (n - 9)::int2, repeat('é', n / 2) || repeat('x', n % 2), n::char(5), md5(n::text)::uuid, date '1999-12-20' + n, timestamp '1990-01-01' + n * interval '1 year', timestamptz '2024-01-01 00:00+00' + n * interval '1 hour', ((n - 3) * 10::numeric ^ (n - 12))::numeric(40, 15), (n - 4) / 3.0::float8, n % 2 = 0, decode(repeat('ff', n), 'hex'), n * interval '1 month -3 hours', time '00:00' + n * interval '7 minutes', nullif(n, 7)::float4) ORDER BY n;

-- Keys and indexes
CREATE TABLE stock (shop int, item text, code text, n int, PRIMARY KEY (item, shop), UNIQUE (shop, code)) PARTITION BY LIST (shop);
CREATE TABLE stock_1 PARTITION OF stock FOR VALUES IN (1);
CREATE TABLE stock_2 (n int, code text, item text NOT NULL, shop int NOT NULL, CONSTRAINT own UNIQUE (shop, code));
CREATE INDEX ON stock (lower(item)) WHERE n > 0;
ALTER TABLE stock ATTACH PARTITION stock_2 FOR VALUES IN (2);
CREATE UNIQUE INDEX stock_1_n ON stock_1 (n);
-- fails
CREATE UNIQUE INDEX ON stock (code);
-- fails
CREATE INDEX CONCURRENTLY ON stock (code);
INSERT INTO stock VALUES (1, 'pen', 'p', 1), (2, 'pen', 'p', 1), (2, 'ink', 'i', 2);
-- fails
INSERT INTO stock VALUES (2, 'pen', 'q', 5);
-- fails
UPDATE stock SET shop = 1, n = 9 WHERE item = 'pen';
INSERT INTO stock VALUES (1, 'pen', 'x', 5), (2, 'pen', 'y', 7), (1, 'cap', 'c', 3) ON CONFLICT (shop, item) DO UPDATE SET n = stock.n + excluded.n RETURNING *;
INSERT INTO stock VALUES (2, 'nib', 'i', 5) ON CONFLICT ON CONSTRAINT stock_shop_code_key DO UPDATE SET item = excluded.item RETURNING *;
INSERT INTO stock VALUES (1, 'pad', 'd', 3), (2, 'pen', 'z', 0) ON CONFLICT DO NOTHING;
-- fails
INSERT INTO stock VALUES (1, 'cap', 'c', 0) ON CONFLICT (shop, item) DO UPDATE SET shop = 2;
SELECT shop, item, n FROM stock GROUP BY item, shop ORDER BY 1, 2;
SELECT c.relname, c.relkind, inhparent::regclass, indisvalid, indisprimary FROM pg_index JOIN pg_class c ON c.oid = indexrelid LEFT JOIN pg_inherits ON inhrelid = indexrelid WHERE indrelid IN (SELECT relid FROM pg_partition_tree('stock')) ORDER BY 1;
-- fails
DROP INDEX stock_1_lower_idx;
-- fails
ALTER TABLE stock_2 DROP CONSTRAINT own;
DROP INDEX stock_lower_idx;
ALTER TABLE stock DROP CONSTRAINT stock_pkey;
INSERT INTO stock VALUES (1, 'pen', 'twin', 40);
-- fails
ALTER TABLE stock ADD PRIMARY KEY (shop, item);
DELETE FROM stock WHERE code = 'twin';

-- As a dump adds a key
ALTER TABLE ONLY stock ADD CONSTRAINT stock_pkey PRIMARY KEY (shop, item);
ALTER TABLE ONLY stock_1 ADD CONSTRAINT stock_1_pkey PRIMARY KEY (shop, item);
ALTER TABLE ONLY stock_2 ADD CONSTRAINT stock_2_pkey PRIMARY KEY (shop, item);
CREATE INDEX stock_n ON ONLY public.stock USING btree (n);
ALTER INDEX stock_pkey ATTACH PARTITION stock_1_pkey;
SELECT indexrelid::regclass::text, indisvalid, pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = 'stock'::regclass ORDER BY 1;
-- fails
CREATE TABLE bad (shop int, item text, FOREIGN KEY (shop, item) REFERENCES stock (shop, item));
-- fails
ALTER INDEX stock_n ATTACH PARTITION stock_1_n;
-- fails
ALTER INDEX stock_n ATTACH PARTITION stock_pkey;
ALTER INDEX stock_pkey ATTACH PARTITION stock_2_pkey;
SELECT indisvalid FROM pg_index WHERE indexrelid = 'stock_pkey'::regclass;

-- Foreign keys from and to partitioned tables
CREATE TABLE sale (id serial, item text, shop int, FOREIGN KEY (shop, item) REFERENCES stock ON UPDATE CASCADE ON DELETE CASCADE) PARTITION BY LIST (shop);
CREATE TABLE sale_1 PARTITION OF sale FOR VALUES IN (1);
CREATE TABLE sale_2 (shop int, id int NOT NULL, item text);
INSERT INTO sale_2 VALUES (2, 90, 'none');
-- fails
ALTER TABLE sale ATTACH PARTITION sale_2 FOR VALUES IN (2);
UPDATE sale_2 SET item = 'pen';
ALTER TABLE sale ATTACH PARTITION sale_2 FOR VALUES IN (2);
INSERT INTO sale (item, shop) VALUES ('cap', 1), ('pen', 1), ('nib', 2);
-- fails
INSERT INTO sale_1 (item, shop) VALUES ('nib', 1);
UPDATE stock SET shop = 2 WHERE item = 'cap';
DELETE FROM stock_2 WHERE item = 'nib';
SELECT tableoid::regclass, * FROM sale ORDER BY id;
-- fails
ALTER TABLE sale_1 DROP CONSTRAINT sale_shop_item_fkey;
-- fails
ALTER TABLE ONLY sale ADD FOREIGN KEY (shop, item) REFERENCES stock;
-- fails
ALTER TABLE stock DETACH PARTITION stock_1;
-- fails
TRUNCATE stock_1;
-- fails
DROP TABLE stock_1;
DELETE FROM sale WHERE shop = 1;
ALTER TABLE stock DETACH PARTITION stock_1;
ALTER TABLE stock_1 DROP CONSTRAINT stock_1_pkey;
ALTER TABLE sale DETACH PARTITION sale_2;
-- fails
INSERT INTO sale_2 VALUES (2, 91, 'none');
TRUNCATE stock CASCADE;
SELECT count(*) FROM sale_2;
DROP TABLE stock_2 CASCADE;
INSERT INTO sale (item, shop) VALUES ('none', 1);
