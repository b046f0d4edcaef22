-- Aggregates: result types and scales, special values, DISTINCT, ORDER BY, FILTER and WITHIN GROUP.

CREATE TABLE sample (id integer PRIMARY KEY, g integer, s smallint, i integer, l bigint, n numeric, r real, f float8, t text, span interval, ok boolean);
INSERT INTO sample VALUES
  (1, 1, 32767, 2147483647, 9223372036854775807, 1.5, 0.1, 0.1, 'pear', '1 month', true),
  (2, 1, 32767, 2147483647, 9223372036854775807, 2.250, 0.2, 0.2, 'Apple', '36 hours', true),
  (3, 1, -7, -12, -3, -10, 0.3, 0.3, '', '-2 days', NULL),
  (4, 2, 5, 6, 7, 123456789012345678901234567890123456789.01, 16777216, 1e15, 'fig', '1 second', false),
  (5, 2, 6, 6, 8, 0.000000000000000000001, 1, 1.25, 'fig', '1 day', true),
  (6, 3, 1, 1, 1, 4.00, -1.5, 7, NULL, '1 year', false),
  (7, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

-- Sums and averages
SELECT g, count(*), count(s), sum(s), sum(i), sum(l), sum(n) FROM sample GROUP BY g ORDER BY g;
SELECT g, avg(s), avg(i), avg(l), avg(n) FROM sample GROUP BY g ORDER BY g;
SELECT g, sum(r ORDER BY id), sum(f ORDER BY id), sum(f ORDER BY id DESC), avg(r ORDER BY id), avg(f ORDER BY id) FROM sample GROUP BY g ORDER BY g;
SELECT g, sum(span), avg(span), min(span), max(span) FROM sample GROUP BY g ORDER BY g;
SELECT count(*), sum(i), avg(n), sum(f), sum(span), min(t), stddev(f), bit_or(i), bool_and(ok), regr_count(f, f) FROM sample WHERE id < 0;
SELECT sum(x), avg(x), var_pop(x), min(x), max(x) FROM (VALUES (1.0), ('NaN'), ('Infinity')) v(x);
SELECT sum(x), avg(x), stddev(x), sum(-x) FROM (VALUES (1.0), ('Infinity')) v(x);
SELECT sum(x), avg(x), sum(x::float8), avg(x::real) FROM (VALUES ('-Infinity'::numeric), ('Infinity')) v(x);
SELECT sum(x), avg(x), var_pop(x), var_samp(x) FROM (VALUES ('Infinity'::float8)) v(x);
SELECT sum(x), avg(x), sum(x::real) FROM (VALUES ('-0'::float8), ('-0')) v(x);
SELECT sum(x), avg(x) FROM (VALUES (1.50), (-1.5)) v(x);
SELECT sum(x), avg(x), sum(x * 0.01), avg(x * 0.01), variance(x) FROM generate_series(1, 10000) x;
-- fails
SELECT sum(x) FROM (VALUES (1e308::float8), (1e308)) v(x);
-- fails
SELECT sum(x) FROM (VALUES (3e38::real), (3e38::real)) v(x);
-- fails
SELECT sum(x) FROM (VALUES (INTERVAL '2147483647 days'), ('1 day')) v(x);
-- fails
SELECT sum(t) FROM sample;

-- Extremes and bits
SELECT g, min(s), max(l), min(n), max(r), min(t), max(t), max(t::char(6)), max(t::varchar) FROM sample GROUP BY g ORDER BY g;
SELECT min(x), max(x) FROM (VALUES ('NaN'::float8), ('-Infinity'), (NULL), (0)) v(x);
SELECT min(ARRAY[g, id]), max(ARRAY[t]), min(DATE '2024-01-01' + id), max(TIME '23:00' + span), max(id::oid) FROM sample;
SELECT g, bit_and(s), bit_or(s), bit_xor(s), bit_and(i), bit_or(i), bit_xor(i), bit_and(l), bit_or(l), bit_xor(l) FROM sample GROUP BY g ORDER BY g;
SELECT g, bool_and(ok), bool_or(ok), every(NOT ok) FROM sample GROUP BY g ORDER BY g;
-- fails
SELECT max(ok) FROM sample;

-- Statistics
SELECT g, var_pop(s), var_samp(i), variance(l), variance(n) FROM sample GROUP BY g ORDER BY g;
SELECT g, stddev_pop(s), stddev_samp(i), stddev(l), stddev_pop(n) FROM sample GROUP BY g ORDER BY g;
SELECT g, var_pop(f ORDER BY id), var_samp(r ORDER BY id), stddev(f ORDER BY id), stddev_pop(r ORDER BY id) FROM sample GROUP BY g ORDER BY g;
SELECT variance(x), stddev(x), variance(x::float8) FROM (VALUES (1000000000.004), (1000000000.007), (1000000000.013)) v(x);
SELECT variance(x), stddev_pop(x) FROM (VALUES (2.50), (2.5)) v(x);
SELECT g, corr(f, id ORDER BY id), covar_pop(f, id ORDER BY id), covar_samp(f, id ORDER BY id), regr_count(f, id) FROM sample GROUP BY g ORDER BY g;
SELECT regr_slope(y, x), regr_intercept(y, x), regr_r2(y, x), regr_avgx(y, x), regr_avgy(y, x), regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x) FROM (VALUES (1, 0.3), (2, 1.1), (4, 1.7), (NULL, 9), (7, NULL)) v(x, y);
SELECT corr(1, id), regr_r2(1, id), regr_slope(1, id), regr_r2(id, 1), regr_intercept(id, 1) FROM sample;
SELECT regr_sxx(y, x), regr_syy(y, x), regr_sxy(y, x), regr_avgy(y, x) FROM (VALUES (1, 'Infinity'::float8), (2, 3)) v(x, y);
-- fails
SELECT var_pop(x) FROM (VALUES (1e200::float8), (-1e200)) v(x);

-- DISTINCT, ORDER BY and FILTER
SELECT count(DISTINCT t), sum(DISTINCT s), avg(DISTINCT i), sum(DISTINCT f), max(DISTINCT n), count(DISTINCT (g, t)) FROM sample;
SELECT count(DISTINCT x), count(DISTINCT x::float8) FROM (VALUES (1.0), (1.00), ('NaN'), ('NaN'), (NULL)) v(x);
SELECT array_agg(DISTINCT t), array_agg(DISTINCT i ORDER BY i DESC NULLS LAST), array_agg(id ORDER BY ok NULLS FIRST, id DESC) FROM sample;
SELECT string_agg(t, id::text ORDER BY id), string_agg(t, NULL ORDER BY id), string_agg(DISTINCT t, ','), string_agg(t::bytea, '\x00' ORDER BY id) FROM sample;
SELECT g, string_agg(t, ',' ORDER BY id), array_agg(t ORDER BY id), array_agg(id) FILTER (WHERE false) FROM sample GROUP BY g ORDER BY g;
SELECT count(*) FILTER (WHERE ok), sum(12 / (id - 1)) FILTER (WHERE id > 1), count(DISTINCT i) FILTER (WHERE g < 3), count(NULL) FROM sample;
SELECT array_agg(ROW(id, t) ORDER BY id) FROM sample WHERE g = 1;
-- fails
SELECT array_agg(DISTINCT t ORDER BY id) FROM sample;
-- fails
SELECT sum(count(*)) FROM sample;

-- WITHIN GROUP
SELECT g, percentile_cont(0.3) WITHIN GROUP (ORDER BY f), percentile_cont(0.3) WITHIN GROUP (ORDER BY i DESC), percentile_cont(0.75) WITHIN GROUP (ORDER BY span) FROM sample GROUP BY g ORDER BY g;
SELECT percentile_disc(0) WITHIN GROUP (ORDER BY t), percentile_disc(1) WITHIN GROUP (ORDER BY t), percentile_disc(0.5) WITHIN GROUP (ORDER BY n DESC), percentile_disc(NULL) WITHIN GROUP (ORDER BY i) FROM sample;
SELECT percentile_disc(ARRAY[1, NULL, 0.2]) WITHIN GROUP (ORDER BY t), percentile_cont(ARRAY[0.9, 0.1]) WITHIN GROUP (ORDER BY id), percentile_cont('{}'::float8[]) WITHIN GROUP (ORDER BY id) FROM sample;
SELECT g, percentile_cont(g / 4.0) WITHIN GROUP (ORDER BY id) FROM sample GROUP BY g ORDER BY g;
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY f), percentile_disc(ARRAY[0.5]) WITHIN GROUP (ORDER BY f), mode() WITHIN GROUP (ORDER BY f), rank(1) WITHIN GROUP (ORDER BY i), percent_rank(1) WITHIN GROUP (ORDER BY i), cume_dist(1) WITHIN GROUP (ORDER BY i) FROM sample WHERE id < 0;
SELECT mode() WITHIN GROUP (ORDER BY i), mode() WITHIN GROUP (ORDER BY i DESC), mode() WITHIN GROUP (ORDER BY t) FILTER (WHERE g = 1) FROM sample;
SELECT rank(6) WITHIN GROUP (ORDER BY i), dense_rank(7) WITHIN GROUP (ORDER BY i), percent_rank(6) WITHIN GROUP (ORDER BY i DESC), cume_dist(6) WITHIN GROUP (ORDER BY i) FROM sample;
SELECT rank(2, 'g') WITHIN GROUP (ORDER BY g, t DESC), rank(NULL) WITHIN GROUP (ORDER BY i), rank(2) WITHIN GROUP (ORDER BY n), rank(1.5) WITHIN GROUP (ORDER BY id) FROM sample;
-- fails
SELECT percentile_disc(-0.1) WITHIN GROUP (ORDER BY i) FROM sample WHERE id < 0;
-- fails
SELECT percentile_cont('NaN'::float8) WITHIN GROUP (ORDER BY f) FROM sample;
-- fails
SELECT rank(1, 2) WITHIN GROUP (ORDER BY i) FROM sample;
-- fails
SELECT sum(i) WITHIN GROUP (ORDER BY i) FROM sample;

-- A value that passes through a view leaves no trace
CREATE TABLE flow (id integer PRIMARY KEY, n numeric, f float8, i integer);
CREATE MATERIALIZED VIEW flow_totals AS SELECT sum(n) AS n, avg(n) AS mean, stddev(n) AS sd, sum(f) AS f, bit_and(i) AS mask, max(n) AS top FROM flow;
INSERT INTO flow VALUES (1, 1.5, 1, 7), (2, 2, 0.5, 6);
INSERT INTO flow VALUES (3, 1e38 + 0.00001, 1e38, 0);
SELECT * FROM flow_totals;
UPDATE flow SET n = 'NaN', f = 'Infinity' WHERE id = 3;
SELECT * FROM flow_totals;
DELETE FROM flow WHERE id = 3;
SELECT * FROM flow_totals;
UPDATE flow SET n = NULL, f = NULL, i = NULL;
SELECT * FROM flow_totals;
