-- Every recursion here ends whatever the tables hold, so that random writes can follow.
CREATE TABLE edge (a int, b int, cost numeric);
CREATE TABLE node (id int PRIMARY KEY, parent int, name text, open boolean);
CREATE TABLE origin (id int, hops int);
INSERT INTO edge VALUES (1, 2, 1.0), (2, 3, 2), (3, 1, 1), (3, 4, 5), (4, 5, 1), (5, 4, 2), (6, 6, 1), (1, 2, 3);
INSERT INTO node VALUES (1, NULL, 'a', true), (2, 1, 'b', true), (3, 2, 'c', false), (4, 2, 'd', true), (5, 4, 'e', true), (6, 6, 'f', true);
INSERT INTO origin VALUES (1, 2), (4, 3), (NULL, 1), (1, 0);

CREATE MATERIALIZED VIEW reached AS WITH RECURSIVE r (id) AS (SELECT id FROM origin UNION SELECT b FROM edge JOIN r ON a = id) SELECT * FROM r;
CREATE MATERIALIZED VIEW unreached AS WITH RECURSIVE r (id) AS (SELECT 1 UNION SELECT b FROM r JOIN edge ON a = id)
  SELECT name FROM node WHERE NOT EXISTS (SELECT 1 FROM r WHERE r.id = node.id);
CREATE MATERIALIZED VIEW cheapest AS WITH RECURSIVE p AS (
  SELECT b, cost, ARRAY[a, b] AS path FROM edge WHERE a = 1
  UNION SELECT e.b, p.cost + e.cost, path || e.b FROM p JOIN edge e ON e.a = p.b WHERE e.b <> ALL (path) AND cardinality(path) < 4)
  SELECT b, round(min(cost), 1) FROM p GROUP BY b;
CREATE MATERIALIZED VIEW toured AS WITH RECURSIVE r (id, n) AS (
  SELECT 1, 0 UNION SELECT b, n + 1 FROM r JOIN edge ON a = id WHERE n < 5)
  SEARCH BREADTH FIRST BY id SET level CYCLE id SET looped USING path
  SELECT id, looped, path::text, rank() OVER (ORDER BY level) FROM r WHERE cardinality(path) > 1;
-- Copies multiply under UNION ALL.
CREATE MATERIALIZED VIEW walks AS WITH RECURSIVE w AS (
  SELECT id, hops FROM origin UNION ALL SELECT b, hops - 1 FROM w JOIN edge ON a = id WHERE hops > 0) SELECT id, count(*) FROM w GROUP BY id;
-- The step may hold outer joins, subqueries, LATERAL, DISTINCT, windows and LIMIT, which see one round at a time.
CREATE MATERIALIZED VIEW padded AS WITH RECURSIVE r AS (
  SELECT id, 0 AS n FROM origin UNION SELECT b, n + 1 FROM r LEFT JOIN edge ON a = id WHERE n < 3) SELECT * FROM r;
CREATE MATERIALIZED VIEW through_open AS WITH RECURSIVE r (id) AS (
  SELECT 1 UNION SELECT b FROM r, edge WHERE a = id AND b NOT IN (SELECT id FROM node WHERE NOT open)) SELECT * FROM r;
CREATE MATERIALIZED VIEW next_ids AS WITH RECURSIVE r (id) AS (
  SELECT min(id) FROM node UNION ALL SELECT (SELECT min(n.id) FROM node n WHERE n.id > r.id) FROM r WHERE id IS NOT NULL) SELECT * FROM r;
CREATE MATERIALIZED VIEW greedy AS WITH RECURSIVE r AS (
  SELECT 1 AS id, 0 AS n UNION ALL SELECT e.b, n + 1 FROM r, LATERAL (SELECT b FROM edge WHERE a = r.id ORDER BY cost, b LIMIT 1) e WHERE n < 6) SELECT * FROM r;
CREATE MATERIALIZED VIEW fronts AS WITH RECURSIVE r AS (
  SELECT 1 AS id, 0 AS n UNION ALL SELECT DISTINCT b, n + 1 FROM r JOIN edge ON a = id WHERE n < 5) SELECT * FROM r;
CREATE MATERIALIZED VIEW front_sizes AS WITH RECURSIVE r AS (
  SELECT id, 0 AS n, 0::int8 AS width FROM origin
  UNION SELECT b, n + 1, count(*) OVER () FROM r JOIN edge ON a = id WHERE n < 3) SELECT * FROM r;
CREATE MATERIALIZED VIEW beam AS WITH RECURSIVE r AS (
  SELECT 1 AS id, 0 AS n UNION ALL (SELECT b, n + 1 FROM r JOIN edge ON a = id WHERE n < 4 ORDER BY b DESC LIMIT 2)) SELECT * FROM r;
CREATE MATERIALIZED VIEW both_ways AS WITH RECURSIVE r (id) AS (
  SELECT 4 UNION (WITH last AS (SELECT * FROM r) SELECT b FROM last JOIN edge ON a = id UNION SELECT a FROM last JOIN edge ON b = id)) SELECT * FROM r;
CREATE MATERIALIZED VIEW doubling AS WITH RECURSIVE r (a, b) AS (
  SELECT a, b FROM edge UNION (WITH last AS (SELECT * FROM r) SELECT x.a, y.b FROM last x JOIN last y ON x.b = y.a)) SELECT * FROM r;
CREATE MATERIALIZED VIEW with_constant_branch AS WITH RECURSIVE r (id) AS (
  SELECT id FROM origin UNION (SELECT b FROM r JOIN edge ON a = id UNION ALL SELECT parent FROM node WHERE NOT open)) SELECT * FROM r;
-- A recursion for each outer row, after another, and inside another.
CREATE MATERIALIZED VIEW descendants AS SELECT id, (WITH RECURSIVE d (id) AS (
  SELECT n.id UNION SELECT c.id FROM node c JOIN d ON c.parent = d.id WHERE c.open OR n.open) SELECT count(*) FROM d) FROM node n;
CREATE MATERIALIZED VIEW chained AS WITH RECURSIVE
  r (id) AS (SELECT 1 UNION SELECT b FROM r JOIN edge ON a = id),
  up (id) AS (SELECT id FROM r WHERE id > 3 UNION SELECT parent FROM node JOIN up USING (id))
  SELECT id, id IN (SELECT id FROM r) AS is_reached FROM up;
CREATE MATERIALIZED VIEW nested AS WITH RECURSIVE r (id) AS (
  SELECT 3 UNION SELECT u.id FROM r JOIN edge ON a = r.id, LATERAL (
    WITH RECURSIVE u (id) AS (SELECT b UNION SELECT parent FROM node JOIN u USING (id)) SELECT * FROM u) u) SELECT * FROM r;
CREATE MATERIALIZED VIEW read_twice AS SELECT n.id, l.b FROM node n LEFT JOIN LATERAL (
  WITH RECURSIVE r (b) AS (SELECT n.id UNION SELECT e.b FROM r JOIN edge e ON a = r.b AND e.b <> n.id)
  SELECT * FROM r WHERE b = (SELECT count(*) FROM r x WHERE x.b > r.b)) l ON true;
-- Rows come in the order of their rounds, and LIMIT ends an endless recursion.
CREATE MATERIALIZED VIEW trail AS WITH RECURSIVE up AS (
  SELECT id AS leaf, parent, name, 1 AS n FROM node
  UNION ALL SELECT leaf, p.parent, p.name, n + 1 FROM up JOIN node p ON p.id = up.parent WHERE n < 5)
  SELECT leaf, ARRAY(SELECT name FROM up u WHERE u.leaf = up.leaf) FROM up WHERE n = 1;
CREATE MATERIALIZED VIEW countdown AS WITH RECURSIVE n (i) AS (SELECT max(hops) FROM origin UNION ALL SELECT i - 1 FROM n) SELECT i FROM n LIMIT 4 OFFSET 1;
-- An error in a step is retracted like any other.
CREATE MATERIALIZED VIEW ratios AS WITH RECURSIVE r AS (
  SELECT id, 1 AS n FROM origin UNION SELECT b, 6 / (b - 6) FROM r JOIN edge ON a = id) SELECT * FROM r;

WITH RECURSIVE r (id) AS (SELECT 1 WHERE false UNION (SELECT id + 1 FROM r WHERE id < 3 UNION ALL SELECT 2)) SELECT * FROM r;
DELETE FROM edge WHERE a = 1;
INSERT INTO edge VALUES (1, 3, 1), (5, 6, 2);
DELETE FROM edge WHERE b = 6;
UPDATE node SET parent = 5 WHERE id = 2;
