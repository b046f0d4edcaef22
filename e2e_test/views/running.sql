-- Window functions and percentiles that a view keeps without rereading a partition or a group.

SET TimeZone = 'America/New_York';
CREATE TABLE entry (id integer PRIMARY KEY, book integer, day date, at timestamptz, qty integer, price numeric, weight float8, note text);
CREATE TABLE tally (kind text, n integer);
INSERT INTO entry VALUES
  (1, 1, '2024-01-30', '2024-01-30 23:00+00', 3, 1.0, 0.5, 'ash'), (2, 1, '2024-01-31', '2024-01-31 10:00+00', 0, 1.00, 0.25, 'oak'),
  (3, 2, '2024-01-31', '2024-02-29 12:00+00', 7, 2.500, 2, 'elm'), (4, 2, '2024-02-06', '2024-03-09 07:30+00', -2, NULL, NULL, 'fir'),
  (5, NULL, '2024-02-07', '2024-03-10 06:45+00', NULL, 4, 8, 'yew'), (7, 1, NULL, '2024-03-10 07:15+00', 3, -1.5, -0.75, 'ash'),
  (8, 3, '2024-03-01', '2024-03-11 06:30+00', 1, 'NaN', 1024, 'box'), (11, 3, '2024-03-01', NULL, 12, 0, 0, 'pine'),
  (12, 1, '2024-03-08', '2024-03-30 23:30+00', 4, 2.5, 3, 'lime'), (13, 2, '2024-03-09', '2024-03-31 01:00+00', 5, 9.75, 1, 'oak'),
  (17, 2, '2024-05-01', '2024-11-03 05:30+00', 2, 3, 4, 'bay'), (20, 1, '2024-05-01', '2024-11-04 06:15+00', 3, 3, 6, 'fig');
INSERT INTO tally VALUES ('a', 1), ('a', 1), ('a', 2), ('b', 2), ('b', 5), ('b', 5), (NULL, 9), ('a', NULL), ('a', 4), ('b', 3);

-- Running totals and ranks, without ties and with them
CREATE MATERIALIZED VIEW by_id AS SELECT id, sum(qty) OVER w AS qty, avg(price) OVER w AS price, count(note) OVER w AS notes, rank() OVER w, dense_rank() OVER w, row_number() OVER w FROM entry WINDOW w AS (ORDER BY id);
CREATE MATERIALIZED VIEW by_peers AS SELECT id, sum(price) OVER w AS price, avg(qty) OVER w AS qty, min(note) OVER w, max(qty) OVER w, rank() OVER w, dense_rank() OVER w FROM entry WINDOW w AS (PARTITION BY book ORDER BY day DESC);
CREATE MATERIALIZED VIEW ranks_alone AS SELECT id, rank() OVER w, dense_rank() OVER w FROM entry WINDOW w AS (ORDER BY qty NULLS FIRST, book);
CREATE MATERIALIZED VIEW extremes_alone AS SELECT id, max(qty) OVER w, min(day) FILTER (WHERE qty > 1) OVER w, bool_and(qty > 0) OVER w, bit_xor(qty) OVER w FROM entry WINDOW w AS (ORDER BY book);
CREATE MATERIALIZED VIEW filtered AS SELECT id, sum(qty) FILTER (WHERE note < 'm') OVER w AS early, count(*) FILTER (WHERE qty > 2) OVER w AS many, sum(100 / qty) FILTER (WHERE qty <> 0) OVER w AS shares FROM entry WINDOW w AS (ORDER BY day, id ROWS UNBOUNDED PRECEDING);
CREATE MATERIALIZED VIEW floats AS SELECT id, sum(weight) OVER w, avg(weight) OVER w, var_pop(weight) OVER w, sum(weight::real) OVER w AS single, stddev(qty) OVER w, sum(at - '2024-01-01') OVER w AS span FROM entry WINDOW w AS (PARTITION BY book ORDER BY id);
CREATE MATERIALIZED VIEW balance_before AS SELECT id, sum(price) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS one, max(qty) FILTER (WHERE book = 1) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 3 PRECEDING) AS three, count(*) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS others FROM entry;
CREATE MATERIALIZED VIEW ends AS SELECT id, first_value(note) OVER w AS first, last_value(price) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS last, first_value(qty) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier FROM entry WINDOW w AS (PARTITION BY book ORDER BY day, id);
CREATE MATERIALIZED VIEW whole_extremes AS SELECT id, max(qty) OVER (PARTITION BY book), min(note) OVER (PARTITION BY book ORDER BY day ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING), rank() OVER () FROM entry;

-- Frames that run to the end
CREATE MATERIALIZED VIEW remaining AS SELECT id, sum(price) OVER w AS price, avg(weight) OVER w AS weight, max(price) OVER w, count(*) OVER w FROM entry WINDOW w AS (ORDER BY day DESC, id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING);
CREATE MATERIALIZED VIEW remaining_peers AS SELECT id, sum(qty) OVER w, min(note) OVER w FROM entry WINDOW w AS (PARTITION BY book ORDER BY day RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING);
CREATE MATERIALIZED VIEW still_to_come AS SELECT id, sum(qty) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) FROM entry;

-- Calls of several kinds agree on the order of equal rows
CREATE MATERIALIZED VIEW copies AS SELECT n, row_number() OVER w, sum(n) OVER (w ROWS UNBOUNDED PRECEDING) AS so_far, sum(n) OVER (w ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS to_come, lag(n) OVER w, rank() OVER w, sum(n) OVER w AS with_peers, count(*) OVER (w RANGE 1 PRECEDING) AS near FROM tally WINDOW w AS (ORDER BY n);
CREATE MATERIALIZED VIEW copies_numbered AS SELECT kind, n, row_number() OVER (PARTITION BY kind ORDER BY n DESC) FROM tally;
CREATE MATERIALIZED VIEW ties_agree AS SELECT bool_and(so_far + to_come - qty = total) AS adds_up FROM (SELECT qty, sum(qty) OVER (w ROWS UNBOUNDED PRECEDING) AS so_far, sum(qty) OVER (w ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS to_come, sum(qty) OVER () AS total FROM entry WINDOW w AS (ORDER BY book)) s;

-- RANGE frames with offsets
CREATE MATERIALIZED VIEW near_numbers AS SELECT id, sum(qty) OVER (ORDER BY qty RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING) AS a, count(*) OVER (ORDER BY price DESC RANGE 1.5 PRECEDING) AS b, max(id) OVER (ORDER BY weight RANGE BETWEEN 0.25 FOLLOWING AND 2 FOLLOWING) AS c, min(id) OVER (PARTITION BY book ORDER BY id DESC RANGE BETWEEN 5 PRECEDING AND 2 PRECEDING) AS d FROM entry;
CREATE MATERIALIZED VIEW near_times AS SELECT id, sum(price) OVER (ORDER BY day RANGE '7 days' PRECEDING) AS week, count(*) OVER (ORDER BY at RANGE BETWEEN '1 month' PRECEDING AND '1 hour' FOLLOWING) AS month, count(*) OVER (ORDER BY at::time DESC RANGE '2 hours' PRECEDING) AS hours FROM entry;
CREATE MATERIALIZED VIEW until_last_week AS SELECT id, sum(price) OVER w, count(*) FILTER (WHERE qty > 0) OVER w, max(note) OVER w, rank() OVER w FROM entry WINDOW w AS (ORDER BY day RANGE BETWEEN UNBOUNDED PRECEDING AND '7 days' PRECEDING);
CREATE MATERIALIZED VIEW open_ends AS SELECT id, sum(weight) OVER (ORDER BY qty DESC RANGE BETWEEN UNBOUNDED PRECEDING AND 2 FOLLOWING) AS a, count(*) OVER (PARTITION BY book ORDER BY price RANGE BETWEEN 1.5 FOLLOWING AND UNBOUNDED FOLLOWING) AS b, min(qty) OVER (ORDER BY at RANGE BETWEEN '1 month' PRECEDING AND UNBOUNDED FOLLOWING) AS c, count(*) OVER (ORDER BY at RANGE BETWEEN UNBOUNDED PRECEDING AND '1 day' PRECEDING) AS d FROM entry;
CREATE MATERIALIZED VIEW open_rows AS SELECT id, sum(qty) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 2 FOLLOWING) AS a, avg(qty) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING) AS b, sum(qty) OVER (ORDER BY id RANGE BETWEEN UNBOUNDED PRECEDING AND 3 PRECEDING) AS c, sum(qty) OVER (ORDER BY book RANGE UNBOUNDED PRECEDING EXCLUDE GROUP) AS d FROM entry;
CREATE MATERIALIZED VIEW near_failing AS SELECT id, jsonb_object_agg(note, 1) OVER (ORDER BY id RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING) FROM entry;
CREATE MATERIALIZED VIEW near_summer AS SELECT id, count(*) OVER (ORDER BY at RANGE '1 day' PRECEDING) FROM entry;

-- Percentiles
CREATE MATERIALIZED VIEW medians AS SELECT book, percentile_cont(0.5) WITHIN GROUP (ORDER BY qty) AS qty, percentile_disc(0.5) WITHIN GROUP (ORDER BY note) AS note, percentile_cont(0.25) WITHIN GROUP (ORDER BY at - '2024-01-01' DESC) AS span, min(qty), array_agg(id ORDER BY id) FROM entry GROUP BY book;
CREATE MATERIALIZED VIEW spread AS SELECT percentile_cont(ARRAY[0.9, 0, NULL, 0.3, 1]) WITHIN GROUP (ORDER BY n) AS smooth, percentile_disc(ARRAY[1, 0.34, 0]) WITHIN GROUP (ORDER BY n DESC NULLS LAST) FILTER (WHERE kind = 'a') AS picked, percentile_disc(NULL::float8) WITHIN GROUP (ORDER BY n) AS unknown FROM tally;
CREATE MATERIALIZED VIEW own_fraction AS SELECT book, percentile_disc(book / 4.0) WITHIN GROUP (ORDER BY qty) FROM entry GROUP BY book;
CREATE MATERIALIZED VIEW bad_fraction AS SELECT book, percentile_cont(1.5) WITHIN GROUP (ORDER BY qty) FROM entry WHERE note IS NULL GROUP BY book;

-- An overflow comes and goes with its row
CREATE MATERIALIZED VIEW overflowing AS SELECT id, sum(CASE WHEN qty = 7 THEN 1e308::float8 ELSE 1 END) OVER (PARTITION BY book ORDER BY id) FROM entry;

UPDATE entry SET qty = 7 WHERE id = 4;
UPDATE entry SET note = NULL WHERE id = 12;
DELETE FROM entry WHERE id = 3;
UPDATE entry SET note = 'lime' WHERE id = 12;
INSERT INTO entry VALUES (3, 2, '2024-01-31', '2024-02-29 12:00+00', 6, 2.500, 2, 'elm');
