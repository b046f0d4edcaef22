-- Window functions: ranks, neighbors, and every kind of frame.

CREATE TABLE tick (id integer PRIMARY KEY, g integer, k integer, n numeric, f float8, at timestamp, t text);
INSERT INTO tick VALUES
  (1, 1, 1, 1.5, 0.1, '2024-01-30 23:00', 'a'), (2, 1, 1, 2.250, 0.2, '2024-01-31 01:00', 'b'),
  (3, 1, 2, NULL, 0.3, '2024-02-28 12:00', NULL), (4, 1, 4, 4, 'Infinity', '2024-02-29 12:00', 'd'),
  (5, 1, 4, 'NaN', 1e16, '2024-03-01', 'e'), (6, 1, 4, -1, 1, '2024-03-31', 'f'),
  (7, 1, 9, 7.0, 'NaN', 'infinity', 'g'), (8, 1, NULL, 8, NULL, NULL, 'h'),
  (9, 1, NULL, 'Infinity', '-Infinity', NULL, 'i'), (10, 2, 5, 3, 2.5, '2024-01-01', 'j');

-- Ranks
SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w FROM tick WINDOW w AS (PARTITION BY g ORDER BY k DESC) ORDER BY id;
SELECT id, rank() OVER (), dense_rank() OVER (), percent_rank() OVER (), cume_dist() OVER () FROM tick ORDER BY id;
SELECT id, row_number() OVER (ORDER BY k NULLS FIRST, id DESC), rank() OVER (ORDER BY k, id > 4) FROM tick ORDER BY id;
SELECT id, ntile(1) OVER w, ntile(3) OVER w, ntile(4) OVER w, ntile(10) OVER w, ntile(99) OVER w, ntile(NULL) OVER w FROM tick WINDOW w AS (ORDER BY id) ORDER BY id;
SELECT id, ntile(k) OVER (ORDER BY k DESC, id) FROM tick WHERE id <> 7 ORDER BY id;
-- fails
SELECT ntile(0) OVER () FROM tick;

-- Neighbors
SELECT id, lag(t) OVER w, lead(t) OVER w, lag(t, 0) OVER w, lag(t, -2) OVER w, lead(t, NULL) OVER w FROM tick WINDOW w AS (PARTITION BY g ORDER BY id) ORDER BY id;
SELECT id, lag(id, k, -id) OVER w, lead(k, 2, 0.5) OVER w, lead(t, 2147483647, 'far') OVER w, lag(t, -2147483647) OVER w FROM tick WINDOW w AS (ORDER BY id) ORDER BY id;
SELECT id, first_value(t) OVER w, last_value(t) OVER w, nth_value(t, 3) OVER w, nth_value(t, k) OVER w FROM tick WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING) ORDER BY id;
SELECT id, first_value(t) OVER w, last_value(t) OVER w, nth_value(t, 2) OVER w FROM tick WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW) ORDER BY id;
SELECT id, first_value(k) OVER w, last_value(k) OVER w, nth_value(k, 4) OVER w FROM tick WINDOW w AS (ORDER BY k GROUPS BETWEEN CURRENT ROW AND 2 FOLLOWING EXCLUDE TIES) ORDER BY id;
-- fails
SELECT nth_value(t, 0) OVER () FROM tick;

-- ROWS
SELECT id, sum(id) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING), sum(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM tick ORDER BY id;
SELECT id, count(*) OVER w, sum(k) OVER w, max(t) OVER w, array_agg(id) OVER w FROM tick WINDOW w AS (ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 3 FOLLOWING) ORDER BY id;
SELECT id, count(*) OVER w, sum(k) OVER w, first_value(t) OVER w FROM tick WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 3 PRECEDING) ORDER BY id;
SELECT id, count(*) OVER (ORDER BY id ROWS BETWEEN 9223372036854775807 PRECEDING AND 0 FOLLOWING), min(id) OVER (ORDER BY id DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING) FROM tick ORDER BY id;
SELECT id, sum(n) OVER w, avg(n) OVER w, stddev(n) OVER w, min(n) OVER w, max(n) OVER w FROM tick WINDOW w AS (ORDER BY id ROWS 1 PRECEDING) ORDER BY id;
SELECT id, sum(f) OVER w, avg(f) OVER w, var_pop(f) OVER w, corr(f, id) OVER w FROM tick WINDOW w AS (ORDER BY id ROWS 2 PRECEDING) ORDER BY id;
SELECT id, bool_and(k > 1) OVER w, bit_or(k) OVER w, string_agg(t, '-') OVER w, jsonb_agg(k) OVER w FROM tick WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) ORDER BY id;
SELECT id, sum(id) FILTER (WHERE k <> 4) OVER w, min(t) FILTER (WHERE id % 2 = 0) OVER w, count(*) FILTER (WHERE false) OVER w FROM tick WINDOW w AS (ORDER BY id ROWS 2 PRECEDING) ORDER BY id;
-- fails
SELECT sum(id) OVER (ORDER BY id ROWS -1 PRECEDING) FROM tick;
-- fails
SELECT sum(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND NULL FOLLOWING) FROM tick;
-- fails
SELECT sum(id) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW) FROM tick;
-- fails
SELECT sum(id) OVER (ORDER BY id ROWS k PRECEDING) FROM tick;

-- GROUPS and EXCLUDE
SELECT id, sum(id) OVER (ORDER BY k GROUPS 1 PRECEDING), sum(id) OVER (ORDER BY k GROUPS BETWEEN 1 FOLLOWING AND 2 FOLLOWING), sum(id) OVER (ORDER BY k GROUPS BETWEEN 3 PRECEDING AND 2 PRECEDING) FROM tick ORDER BY id;
SELECT id, sum(id) OVER (ORDER BY k RANGE UNBOUNDED PRECEDING EXCLUDE CURRENT ROW), sum(id) OVER (ORDER BY k RANGE UNBOUNDED PRECEDING EXCLUDE GROUP), sum(id) OVER (ORDER BY k RANGE UNBOUNDED PRECEDING EXCLUDE TIES) FROM tick ORDER BY id;
SELECT id, min(id) OVER w, max(id) OVER w, count(t) OVER w FROM tick WINDOW w AS (ORDER BY k GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE GROUP) ORDER BY id;
SELECT id, max(id) OVER w, avg(id) OVER w FROM tick WINDOW w AS (PARTITION BY g ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW) ORDER BY id;
SELECT id, sum(id) OVER (ORDER BY k GROUPS BETWEEN 1 FOLLOWING AND 1 FOLLOWING EXCLUDE TIES), sum(id) OVER (RANGE CURRENT ROW EXCLUDE TIES) FROM tick ORDER BY id;
-- fails
SELECT sum(id) OVER (GROUPS 1 PRECEDING) FROM tick;

-- RANGE
SELECT id, sum(id) OVER (ORDER BY k RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING), sum(id) OVER (ORDER BY k DESC RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING) FROM tick ORDER BY id;
SELECT id, sum(id) OVER (ORDER BY k NULLS FIRST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), sum(id) OVER (ORDER BY k DESC NULLS LAST RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) FROM tick ORDER BY id;
SELECT x, count(*) OVER (ORDER BY x RANGE BETWEEN 9223372036854775807 PRECEDING AND 2 FOLLOWING) FROM (VALUES (-9223372036854775807), (0), (9223372036854775806), (9223372036854775807)) v(x) ORDER BY x;
SELECT id, sum(id) OVER (ORDER BY n RANGE BETWEEN 0.75 PRECEDING AND 1 FOLLOWING), sum(id) OVER (ORDER BY n RANGE BETWEEN 'Infinity' PRECEDING AND 'Infinity' FOLLOWING) FROM tick ORDER BY id;
SELECT id, sum(id) OVER (ORDER BY f RANGE BETWEEN 0.1 PRECEDING AND 1 FOLLOWING), sum(id) OVER (ORDER BY f::real DESC RANGE 0.5 PRECEDING), sum(id) OVER (ORDER BY f RANGE BETWEEN 'Infinity' PRECEDING AND 'Infinity' PRECEDING) FROM tick ORDER BY id;
SELECT id, sum(id) OVER (ORDER BY at RANGE BETWEEN '1 month' PRECEDING AND '1 day' FOLLOWING), sum(id) OVER (ORDER BY at::date DESC RANGE INTERVAL '36 hours' PRECEDING), sum(id) OVER (ORDER BY at::timestamptz RANGE '2 hours' PRECEDING) FROM tick ORDER BY id;
SELECT id, sum(id) OVER (ORDER BY at::time RANGE BETWEEN '2 hours' PRECEDING AND '11 hours' FOLLOWING), sum(id) OVER (ORDER BY k * INTERVAL '10 days' RANGE '1 month' PRECEDING) FROM tick ORDER BY id;
-- fails
SELECT sum(id) OVER (ORDER BY k RANGE -1 PRECEDING) FROM tick;
-- fails
SELECT sum(id) OVER (ORDER BY f RANGE 'NaN' PRECEDING) FROM tick;
-- fails
SELECT sum(id) OVER (ORDER BY at RANGE '-1 day' PRECEDING) FROM tick;
-- fails
SELECT sum(id) OVER (ORDER BY k RANGE 1.5 PRECEDING) FROM tick;
-- fails
SELECT sum(id) OVER (ORDER BY t RANGE 1 PRECEDING) FROM tick;
-- fails
SELECT sum(id) OVER (ORDER BY k, id RANGE 1 PRECEDING) FROM tick;

-- Among other clauses
SELECT k, sum(count(*)) OVER (ORDER BY k), rank() OVER (ORDER BY max(id) DESC) FROM tick GROUP BY k HAVING count(*) < 3 ORDER BY k;
SELECT DISTINCT g, count(*) OVER (PARTITION BY g) FROM tick ORDER BY g;
SELECT id, sum(id) OVER (p ORDER BY id DESC) FROM tick WINDOW p AS (PARTITION BY k) ORDER BY row_number() OVER (ORDER BY id DESC) LIMIT 6;
SELECT sum(s), sum(m), sum(f) FROM (SELECT sum(x) OVER w AS s, max(x % 977) OVER w AS m, sum(x::float8) OVER w AS f FROM generate_series(1, 3000) x WINDOW w AS (ORDER BY x ROWS BETWEEN 400 PRECEDING AND 100 FOLLOWING)) v;
-- fails
SELECT count(DISTINCT k) OVER () FROM tick;
-- fails
SELECT rank() FROM tick;
-- fails
SELECT lag(k) FILTER (WHERE true) OVER () FROM tick;
