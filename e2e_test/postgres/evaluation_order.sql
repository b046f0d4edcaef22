-- When a query expands its sets, and what the direct argument of an aggregate sees.

CREATE TABLE t (k int, v int);
INSERT INTO t VALUES (7, 1), (7, 2), (8, 0), (8, 3), (9, 2), (NULL, 1);

SELECT DISTINCT ON (k) k, generate_series(1, 2) FROM t ORDER BY k, v;
SELECT DISTINCT ON (k) k, generate_series(1, v) FROM t ORDER BY k, v;
SELECT DISTINCT ON (k) k, generate_series(1, v) + 1, unnest(ARRAY[v]) FROM t ORDER BY k DESC, v DESC LIMIT 4 OFFSET 1;
SELECT DISTINCT ON (k) k, generate_series(1, 2) FROM t ORDER BY k;
SELECT DISTINCT ON (k) k, generate_series(1, 2) FROM t;
SELECT DISTINCT ON (k) k, generate_series(1, 2) g FROM t ORDER BY k, g DESC;
SELECT DISTINCT ON (g) generate_series(1, v) g, k FROM t ORDER BY g, k;
SELECT DISTINCT ON (k % 2) k, generate_series(1, count(*)) FROM t GROUP BY k ORDER BY k % 2, sum(v), k;
SELECT DISTINCT ON (k) k, generate_series(1, rank() OVER (ORDER BY v)) FROM t ORDER BY k, v;
SELECT DISTINCT ON (k) k, generate_series(1, 1) FROM t GROUP BY 1, 2 ORDER BY k;

SELECT k, rank(k) WITHIN GROUP (ORDER BY v), dense_rank(k - 6) WITHIN GROUP (ORDER BY v DESC) FROM t GROUP BY ROLLUP (k);
SELECT k, v, percent_rank(k, v) WITHIN GROUP (ORDER BY k, v), cume_dist(coalesce(v, 2)) WITHIN GROUP (ORDER BY v) FROM t GROUP BY CUBE (k, v);
SELECT k + v, rank(k + v) WITHIN GROUP (ORDER BY k) FROM t GROUP BY GROUPING SETS (k + v, (k, v));
SELECT k, percentile_cont(k / 10.0) WITHIN GROUP (ORDER BY v), rank((SELECT k)) WITHIN GROUP (ORDER BY v) FROM t GROUP BY ROLLUP (k);
