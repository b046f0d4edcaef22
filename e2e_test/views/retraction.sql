-- Changes that are easy to take back wrongly.

CREATE TABLE shelf (aisle integer, bin integer);
CREATE TABLE crate (bin integer, item text);
CREATE TABLE price (item text, cents integer);
CREATE TABLE sample (id integer PRIMARY KEY, lot text, exact numeric, rough float8, span interval, score integer);
INSERT INTO shelf VALUES (1, 10), (1, 10), (2, NULL), (NULL, NULL), (3, 30);
INSERT INTO crate VALUES (10, 'nail'), (10, 'nail'), (10, NULL), (NULL, 'glue'), (40, 'tape');
INSERT INTO price VALUES ('nail', 2), ('nail', NULL), (NULL, 9), ('saw', 700);
INSERT INTO sample VALUES (1, 'x', 1.0, 1, '1 day', 5), (2, 'x', 1.00, 2, '24 hours', 5), (3, NULL, 2.500, NULL, '1 mon', 5), (4, NULL, NULL, 0.5, NULL, 3), (5, 'y', 'NaN', 'Infinity', '30 days', NULL);

-- NULLs and duplicates through chained outer joins
CREATE MATERIALIZED VIEW left_left AS SELECT s.aisle, c.item, p.cents FROM shelf s LEFT JOIN crate c ON c.bin = s.bin LEFT JOIN price p ON p.item = c.item;
CREATE MATERIALIZED VIEW full_full AS SELECT * FROM shelf FULL JOIN crate USING (bin) FULL JOIN price USING (item);
CREATE MATERIALIZED VIEW left_of_right AS SELECT s.aisle, c.bin, p.cents FROM shelf s LEFT JOIN (crate c RIGHT JOIN price p ON p.item = c.item) ON c.bin IS NOT DISTINCT FROM s.bin;
CREATE MATERIALIZED VIEW padded_constant AS SELECT s.aisle, c.seen, c.name FROM shelf s LEFT JOIN (SELECT bin, 1 AS seen, coalesce(item, '?') AS name FROM crate) c USING (bin);
CREATE MATERIALIZED VIEW full_on_subquery AS SELECT s.aisle, c.item FROM shelf s FULL JOIN crate c ON c.bin = s.bin AND c.item IN (SELECT item FROM price WHERE cents > s.aisle);

-- NULL keys, emptied tables, and sums that return to NULL, to their scale and from NaN
CREATE MATERIALIZED VIEW by_lot AS SELECT lot, count(*) AS n, sum(exact) AS exact, avg(exact) AS mean, sum(score) AS score, sum(span) AS span FROM sample GROUP BY lot;
CREATE MATERIALIZED VIEW overall AS SELECT count(*) AS n, sum(score) AS total, min(lot) AS least, array_agg(id ORDER BY id) AS ids, bool_and(score > 3) AS good FROM sample;
CREATE MATERIALIZED VIEW null_or_total AS SELECT lot, grouping(lot) AS is_total, sum(score) AS score FROM sample GROUP BY ROLLUP (lot);
CREATE MATERIALIZED VIEW nothing_left AS SELECT 'empty' AS state FROM sample HAVING count(*) = 0;
CREATE MATERIALIZED VIEW rough_sums AS SELECT lot, sum(rough) AS total, avg(rough) AS mean FROM sample GROUP BY lot;

-- Equal values that print differently
CREATE MATERIALIZED VIEW one_group AS SELECT trim_scale(exact) AS exact, count(*) AS n FROM sample GROUP BY sample.exact;
CREATE MATERIALIZED VIEW distinct_counts AS SELECT count(DISTINCT exact) AS numbers, count(DISTINCT span) AS spans FROM sample;
CREATE MATERIALIZED VIEW each_form AS SELECT exact, span FROM sample;
CREATE MATERIALIZED VIEW form_in_subquery AS SELECT id, (SELECT count(*) FROM price WHERE cents < length(s.exact::text)) AS n FROM sample s;

-- Ties in top-n
CREATE MATERIALIZED VIEW best_scores AS SELECT score FROM sample ORDER BY score DESC NULLS LAST LIMIT 2;
CREATE MATERIALIZED VIEW best_with_ties AS SELECT id FROM sample ORDER BY score DESC NULLS LAST FETCH FIRST 1 ROW WITH TIES;
CREATE MATERIALIZED VIEW best_by_rank AS SELECT id, r FROM (SELECT id, rank() OVER (PARTITION BY lot ORDER BY score) AS r FROM sample) t WHERE r <= 2;
CREATE MATERIALIZED VIEW cut_between_copies AS SELECT aisle, bin FROM shelf ORDER BY aisle, bin LIMIT 2 OFFSET 1;
CREATE MATERIALIZED VIEW varying_limit AS SELECT s.aisle, c.item FROM shelf s, LATERAL (SELECT item FROM crate ORDER BY item LIMIT s.aisle) c;

-- Errors come and go with their rows
CREATE MATERIALIZED VIEW shares AS SELECT id, 100 / score AS share FROM sample;
CREATE MATERIALIZED VIEW share_total AS SELECT sum(share) AS total FROM shares;
CREATE MATERIALIZED VIEW guarded AS SELECT id, CASE WHEN score <> 0 THEN (SELECT max(cents / score) FROM price) END AS most FROM sample;
CREATE MATERIALIZED VIEW one_saw AS SELECT (SELECT cents FROM price WHERE item = 'saw') AS cents;

-- An operand that is repeated is joined once, or this plan would be too large
CREATE MATERIALIZED VIEW nested_between AS SELECT lot FROM sample t1 WHERE id = 1 AND (SELECT count(*) FROM sample t2 WHERE id = 2 AND (SELECT count(*) FROM sample t3 WHERE id = 3 AND (SELECT count(*) FROM sample t4 WHERE id = 4 AND (SELECT count(*) FROM sample WHERE id = 5 AND score < t4.score + t1.id) BETWEEN SYMMETRIC t3.score AND 0) BETWEEN SYMMETRIC t2.score AND 0) BETWEEN SYMMETRIC t1.score AND 0) BETWEEN SYMMETRIC score AND 1;
-- Nor does one subquery copy its neighbors
CREATE MATERIALIZED VIEW side_by_side AS SELECT s.bin / 1 IN (SELECT bin / 1 FROM crate WHERE length(item) / 1 < s.aisle LIMIT 99) AS in_1, s.bin / 2 IN (SELECT bin / 2 FROM crate WHERE length(item) / 2 < s.aisle LIMIT 99) AS in_2, s.bin / 3 IN (SELECT bin / 3 FROM crate WHERE length(item) / 3 < s.aisle LIMIT 99) AS in_3, s.bin / 4 IN (SELECT bin / 4 FROM crate WHERE length(item) / 4 < s.aisle LIMIT 99) AS in_4, s.bin / 5 IN (SELECT bin / 5 FROM crate WHERE length(item) / 5 < s.aisle LIMIT 99) AS in_5, s.bin / 6 IN (SELECT bin / 6 FROM crate WHERE length(item) / 6 < s.aisle LIMIT 99) AS in_6, s.bin / 7 IN (SELECT bin / 7 FROM crate WHERE length(item) / 7 < s.aisle LIMIT 99) AS in_7, s.bin / 8 IN (SELECT bin / 8 FROM crate WHERE length(item) / 8 < s.aisle LIMIT 99) AS in_8, s.bin / 9 IN (SELECT bin / 9 FROM crate WHERE length(item) / 9 < s.aisle LIMIT 99) AS in_9, s.bin / 10 IN (SELECT bin / 10 FROM crate WHERE length(item) / 10 < s.aisle LIMIT 99) AS in_10 FROM shelf s;
CREATE MATERIALIZED VIEW written_again AS SELECT CASE WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 0 THEN 0 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 1 THEN 10 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 2 THEN 20 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 3 THEN 30 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 4 THEN 40 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 5 THEN 50 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 6 THEN 60 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 7 THEN 70 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 8 THEN 80 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 9 THEN 90 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 10 THEN 100 WHEN (SELECT count(*) / 2 FROM crate WHERE bin < s.bin) = 11 THEN 110 END AS score FROM shelf s;

-- 1e38 passes through a float sum
INSERT INTO sample VALUES (6, 'x', 1e38, 1e38, NULL, NULL);
DELETE FROM sample WHERE id = 6;
-- The widest scale, NaN and infinity leave; then the last value that is not NULL
DELETE FROM sample WHERE id = 2;
UPDATE sample SET exact = 7, rough = 7 WHERE id = 5;
UPDATE sample SET exact = NULL, rough = NULL, span = NULL, score = NULL WHERE lot IS NULL;
-- Only the form changes
UPDATE sample SET exact = 1.000, span = '24 hours' WHERE id = 1;
-- Errors
UPDATE sample SET score = 0 WHERE id IN (1, 3);
UPDATE sample SET score = 4 WHERE id = 1;
DELETE FROM sample WHERE id = 3;
INSERT INTO price VALUES ('saw', 700);
DELETE FROM price WHERE item = 'saw';
-- Rows that are inserted, changed and deleted in one commit
BEGIN;
INSERT INTO sample VALUES (7, 'z', 3, 3, '1 hour', 0), (8, 'z', 4, 4, '2 hours', 9);
UPDATE sample SET score = 4, lot = 'x' WHERE id = 7;
UPDATE sample SET id = 9 WHERE id = 7;
DELETE FROM sample WHERE id = 8;
INSERT INTO crate VALUES (30, 'saw');
UPDATE crate SET item = 'nail' WHERE bin = 30;
COMMIT;
-- Both sides of a join change at once, and partners come and go
BEGIN;
DELETE FROM crate WHERE bin = 10;
UPDATE shelf SET bin = 40 WHERE aisle = 1;
INSERT INTO price VALUES ('tape', 3), ('tape', 3);
COMMIT;
DELETE FROM sample;
TRUNCATE crate;
INSERT INTO crate VALUES (10, 'nail'), (40, 'nail'), (40, NULL), (NULL, 'tape');
INSERT INTO sample VALUES (1, 'x', 1.0, 1, '1 day', 5), (2, NULL, 1.00, 0.25, '24 hours', 5), (3, 'y', 'NaN', -2, '1 mon', 0), (4, 'x', 2.500, 'Infinity', '30 days', 3);
