CREATE TABLE shop (id int PRIMARY KEY, town int, goal int, tags text[]);
CREATE TABLE sale (shop int, day int, amount int, code text);
INSERT INTO shop VALUES (1, 1, 5, '{b,a}'), (2, 1, 0, '{z,y,x}'), (3, 2, 9, '{}'), (4, NULL, NULL, NULL);
INSERT INTO sale VALUES (1, 1, 4, '1'), (1, 2, 6, '2'), (2, 1, 3, '3'), (3, 3, 0, '4'), (5, 2, 2, 'none');

-- WITH queries that several readers take different columns of.
CREATE MATERIALIZED VIEW shares AS WITH t AS (SELECT shop, sum(amount) AS total, max(day) AS last, count(*) AS n FROM sale GROUP BY shop)
  SELECT a.shop, a.total, (SELECT max(n) FROM t), b.last FROM t a LEFT JOIN t b ON b.shop = a.shop + 1;
CREATE MATERIALIZED VIEW twice AS WITH u AS (SELECT id FROM shop UNION ALL SELECT shop FROM sale JOIN shop ON shop = id)
  SELECT id FROM u UNION ALL SELECT count(*) FROM u UNION ALL SELECT 0 FROM u WHERE id = 1;
-- Each LATERAL reads the one before it.
CREATE MATERIALIZED VIEW staged AS SELECT s.id, d3 FROM shop s JOIN shop t ON s.town = t.id,
  LATERAL (SELECT min(day) AS d1 FROM sale WHERE amount < s.goal) l1,
  LATERAL (SELECT min(day) AS d2 FROM sale WHERE day > d1) l2,
  LATERAL (SELECT count(*) AS d3 FROM sale WHERE day >= d2 AND shop <> t.id) l3;
CREATE MATERIALIZED VIEW deep AS SELECT id FROM shop s WHERE goal NOT IN (
  SELECT amount FROM sale a JOIN shop t ON t.id = a.shop WHERE t.town <= s.town AND day NOT IN (
    SELECT count(*) FROM sale b WHERE b.amount > a.amount GROUP BY b.shop));
CREATE MATERIALIZED VIEW either_side AS SELECT s.id, t.shop FROM (SELECT id, town FROM shop GROUP BY id) s
  FULL JOIN (SELECT DISTINCT shop FROM sale) t ON s.id = t.shop AND EXISTS (SELECT 1 FROM sale WHERE day > s.town AND amount > t.shop);

-- The order of the input.
CREATE MATERIALIZED VIEW listed AS SELECT string_agg(x, ''), json_agg(x)::text FROM (VALUES ('q'), ('b'), ('z'), ('a')) v (x);
CREATE MATERIALIZED VIEW stacked AS SELECT id, ARRAY(SELECT 'start' UNION ALL SELECT unnest(tags) UNION ALL SELECT 'end') FROM shop;
CREATE MATERIALIZED VIEW elements AS SELECT id, (SELECT array_agg(t || n) FROM unnest(tags) t, generate_series(length(t) + 1, 1, -1) n) FROM shop;
CREATE MATERIALIZED VIEW numbered AS SELECT id, w.* FROM shop, LATERAL (
  SELECT t, row_number() OVER (), rank() OVER (), lag(t) OVER (), last_value(t) OVER (), count(*) OVER (), string_agg(t, '') OVER () FROM unnest(tags) t) w;
CREATE MATERIALIZED VIEW by_goal AS WITH s AS (SELECT id FROM shop ORDER BY goal DESC, id)
  SELECT (SELECT array_agg(id) FROM s), (SELECT id FROM s LIMIT 1), (SELECT array_agg(id) FROM (SELECT id FROM s OFFSET 1) rest);
CREATE MATERIALIZED VIEW running AS SELECT id, sum(id) OVER (ROWS UNBOUNDED PRECEDING) FROM (SELECT id FROM shop ORDER BY town DESC, id) s;

-- Errors that only a row with a partner, or one that a subquery is asked for, may raise.
CREATE MATERIALIZED VIEW coded AS SELECT id, (SELECT count(*) FROM sale WHERE shop = id AND code::int > 1) FROM shop;
CREATE MATERIALIZED VIEW guarded AS SELECT id, CASE WHEN goal > 100 THEN (SELECT sum(10 / amount) FROM sale) END FROM shop;
CREATE MATERIALIZED VIEW asked AS SELECT id, (SELECT max(code::int) FROM sale WHERE day < 3) FROM shop WHERE town = 9;
CREATE MATERIALIZED VIEW above AS SELECT day FROM sale WHERE day > 2 AND amount > (SELECT 2 / count(*) FROM sale WHERE day > 2);
CREATE MATERIALIZED VIEW unneeded AS SELECT id FROM (SELECT id, (SELECT sum(1 / amount) FROM sale WHERE shop = id) FROM shop) s;
CREATE MATERIALIZED VIEW among AS SELECT id, goal IN (SELECT code::int FROM sale WHERE shop = id) FROM shop;
CREATE MATERIALIZED VIEW inverse AS SELECT id, id IN (SELECT 10 / goal FROM sale WHERE shop = goal + 9) FROM shop;
CREATE MATERIALIZED VIEW paired AS SELECT day, (SELECT count(*) FROM shop WHERE town = shop AND goal = code::int) FROM sale;
CREATE MATERIALIZED VIEW gated AS SELECT day FROM sale WHERE 12 / amount > 2 AND EXISTS (SELECT 1 FROM shop WHERE town = 9);
CREATE MATERIALIZED VIEW pivot AS SELECT id, (SELECT jsonb_object_agg(nullif(code, 'none'), 1) FROM sale WHERE shop = id) FROM shop;
CREATE MATERIALIZED VIEW unknown_guard AS SELECT id FROM shop JOIN sale ON shop = id AND day < nullif(shop, 3) AND 12 / amount > 2;
CREATE MATERIALIZED VIEW unknown_test AS SELECT id, id IN (SELECT 12 / amount FROM sale WHERE shop = id AND sqrt(nullif(day, 3)) > 0) FROM shop;
CREATE MATERIALIZED VIEW never AS SELECT day FROM sale JOIN shop ON id = shop AND false WHERE code::int > 0;

DELETE FROM sale WHERE day = 3;
INSERT INTO sale VALUES (3, 3, 0, '4');
UPDATE shop SET goal = 101, town = 9 WHERE id = 3;
UPDATE sale SET amount = 1, code = '7' WHERE shop > 2;
