-- Subqueries, LATERAL and WITH.

CREATE TABLE part (id integer PRIMARY KEY, parent integer, name text, grams integer);
CREATE TABLE stock (part_id integer, site text, units integer);
INSERT INTO part VALUES (1, NULL, 'cart', 900), (2, 1, 'axle', 200), (3, 1, 'bed', NULL), (4, 2, 'wheel', 200), (5, 4, 'spoke', 10);
INSERT INTO stock VALUES (2, 'east', 4), (2, 'west', 4), (4, 'east', 9), (5, 'west', NULL), (NULL, 'east', 1);

-- Scalar subqueries
SELECT id, (SELECT count(*) FROM stock WHERE part_id = id), (SELECT sum(units) + 1 FROM stock WHERE part_id = id) FROM part;
SELECT id, (SELECT name FROM part up WHERE up.id = p.parent) FROM part p;
SELECT id, (SELECT site FROM stock WHERE part_id >= id ORDER BY units, site DESC LIMIT 1) FROM part;
SELECT id, (SELECT count(*) FROM stock WHERE part_id = id HAVING count(*) < 2), (SELECT count(*) FROM stock WHERE part_id = id GROUP BY part_id) FROM part;
SELECT id, (SELECT (SELECT p.id + max(s.units) FROM stock s WHERE s.part_id = c.id) FROM part c WHERE c.id = p.id + 1) FROM part p;
SELECT id, CASE WHEN id <> 2 THEN (SELECT site FROM stock WHERE part_id = id) END FROM part;
SELECT (SELECT id FROM part) WHERE false;
-- fails
SELECT id, (SELECT site FROM stock WHERE part_id = id) FROM part;
-- fails
SELECT (SELECT 1, 2);
SELECT (SELECT 'a'), (SELECT NULL), (VALUES (1)), (SELECT 1 UNION SELECT 1), ((SELECT 2) LIMIT 1), (SELECT ARRAY[4, 5])[2];
SELECT id FROM part ORDER BY (SELECT max(units) FROM stock WHERE part_id = id), id;
SELECT (SELECT count(*) FROM stock WHERE part_id = id) AS sites, count(*) FROM part GROUP BY 1;
SELECT grams, (SELECT count(*) FROM part o WHERE o.grams < p.grams) FROM part p GROUP BY grams;
-- fails
SELECT (SELECT p.name) FROM part p GROUP BY grams;
SELECT (SELECT max(p.id)) FROM part p;
SELECT parent FROM part p GROUP BY parent HAVING EXISTS (SELECT FROM stock WHERE part_id = min(p.id));
SELECT sum((SELECT count(*) FROM stock WHERE part_id = id)) FILTER (WHERE id IN (SELECT parent FROM part)) FROM part;
SELECT id, rank() OVER (ORDER BY (SELECT count(*) FROM stock WHERE part_id = id)) FROM part;
SELECT id, ARRAY(SELECT site FROM stock WHERE part_id = id ORDER BY site DESC) FROM part;

-- EXISTS, IN, ANY and ALL
SELECT id FROM part WHERE EXISTS (SELECT 1 / 0 FROM stock WHERE part_id = id);
SELECT id FROM part WHERE NOT EXISTS (SELECT FROM stock WHERE part_id = id AND units < grams) OR id = 2;
SELECT id FROM part WHERE EXISTS (SELECT count(*) FROM stock WHERE part_id = id);
SELECT id FROM part WHERE EXISTS (SELECT FROM stock WHERE part_id = id OFFSET 1);
SELECT id FROM part WHERE EXISTS (SELECT part_id FROM stock INTERSECT SELECT parent);
SELECT id FROM part WHERE id NOT IN (SELECT part_id FROM stock);
SELECT id FROM part WHERE parent NOT IN (SELECT part_id FROM stock WHERE part_id > 0);
SELECT id FROM part WHERE parent NOT IN (SELECT part_id FROM stock WHERE false);
SELECT id, id IN (SELECT part_id FROM stock), parent IN (SELECT part_id FROM stock WHERE units > id) FROM part;
SELECT id, id > ALL (SELECT units FROM stock WHERE part_id = id), id < ANY (SELECT units FROM stock), id <> SOME (SELECT 1.0) FROM part;
SELECT id, (id, 4) IN (SELECT part_id, units FROM stock), (id, 'west') NOT IN (SELECT part_id, site FROM stock) FROM part;
SELECT (2, 4) = (SELECT part_id, units FROM stock WHERE site = 'west' AND units > 0), (1, 2) < (SELECT 1, 3), (1, 2) = (SELECT 1, 2 WHERE false), (1, 2) < ALL (SELECT part_id, units FROM stock WHERE part_id > 0);
SELECT name FROM part WHERE name LIKE ANY (SELECT '%' || left(site, 1) FROM stock);
SELECT id FROM part WHERE id IN (SELECT id FROM stock);
SELECT p.id, s.site FROM part p LEFT JOIN stock s ON s.part_id = p.id AND s.units = (SELECT max(units) FROM stock WHERE site = s.site AND part_id <= p.id);
-- fails
SELECT 1 IN (SELECT 1, 2);
-- fails
SELECT (1, 2) IN (SELECT 1);
-- fails
SELECT 1 IN (SELECT name FROM part);
-- fails
SELECT 1 + ANY (SELECT 1);

-- LATERAL
SELECT id, s.* FROM part, LATERAL (SELECT site FROM stock WHERE part_id = id ORDER BY site LIMIT 1) s;
SELECT id, s.* FROM part LEFT JOIN LATERAL (SELECT id * 2 AS twice, units FROM stock WHERE part_id = id) s ON units > 4;
SELECT a, b FROM part, LATERAL (SELECT id + 1 AS a) x, LATERAL (VALUES (a * 2), (id)) y (b) WHERE id < 3;
SELECT id, n FROM part CROSS JOIN LATERAL (SELECT grams UNION SELECT units FROM stock WHERE part_id = id) u (n);
SELECT id, n FROM part, LATERAL (SELECT count(*) AS n FROM stock a FULL JOIN (SELECT id AS k) b ON a.part_id = b.k) c;
-- fails
SELECT 1 FROM part, (SELECT id) s;
-- fails
SELECT 1 FROM part p RIGHT JOIN LATERAL (SELECT p.id) s ON true;
-- fails
SELECT 1 FROM part p, LATERAL (SELECT max(p.id)) s;

-- WITH
WITH a (n) AS (SELECT id, name FROM part), b AS (SELECT max(n) AS n FROM a) SELECT * FROM a JOIN b USING (n);
WITH part AS (SELECT id * 10 AS id FROM part) SELECT part.id, p.id FROM part, public.part p WHERE p.id = 1;
WITH a AS (SELECT 1 AS n) SELECT * FROM a, (WITH a AS (SELECT n + 1 AS m FROM a) SELECT * FROM a) b;
WITH r AS (SELECT random() AS x) SELECT a.x = b.x FROM r a, r b;
WITH a AS MATERIALIZED (SELECT id FROM part), b AS NOT MATERIALIZED (SELECT id FROM a) SELECT count(*) FROM a, b, b c;
WITH unused AS (SELECT 1 / (id - id) FROM part) SELECT 1;
SELECT id, (WITH mine AS MATERIALIZED (SELECT units FROM stock WHERE part_id = id) SELECT count(*) FROM mine a, mine b) FROM part;
-- fails
WITH a AS (SELECT 1), a AS (SELECT 2) SELECT 1;
-- fails
WITH a (x, y) AS (SELECT 1) SELECT 1;
-- fails
WITH a AS (SELECT * FROM b), b AS (SELECT 1) SELECT 1;

-- WITH RECURSIVE
WITH RECURSIVE down AS (SELECT id, name AS path, 0 AS level FROM part WHERE parent IS NULL UNION ALL SELECT p.id, path || '/' || p.name, level + 1 FROM part p JOIN down ON p.parent = down.id) SELECT * FROM down ORDER BY path;
WITH RECURSIVE ring (n) AS (VALUES (0), (0) UNION SELECT (n + 3) % 7 FROM ring) SELECT * FROM ring;
WITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM endless) SELECT * FROM endless LIMIT 3;
WITH RECURSIVE a AS (SELECT * FROM b), b AS (SELECT 1 AS n UNION SELECT 2) SELECT * FROM a;
SELECT id, (WITH RECURSIVE up AS (SELECT p.parent AS at UNION ALL SELECT parent FROM part, up WHERE id = at) SELECT count(at) FROM up) FROM part p;
WITH RECURSIVE walk (n, seen) AS (SELECT 1, ARRAY[1] UNION ALL SELECT n * 2 % 5, seen || n * 2 % 5 FROM walk WHERE n * 2 % 5 <> ALL (seen)) SELECT * FROM walk;
-- fails
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 0.5 FROM r WHERE n < 2) SELECT * FROM r;
-- fails
WITH RECURSIVE r (n) AS (SELECT n FROM r UNION SELECT 1) SELECT * FROM r;
-- fails
WITH RECURSIVE r (n) AS (SELECT n FROM r) SELECT * FROM r;
-- fails
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT a.n FROM r a, r b) SELECT * FROM r;
-- fails
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT max(n) FROM r) SELECT * FROM r;
-- fails
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT id FROM part LEFT JOIN r ON n = id) SELECT * FROM r;
-- fails
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT id FROM part WHERE id IN (SELECT n FROM r)) SELECT * FROM r;
-- fails
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n FROM r ORDER BY 1) SELECT * FROM r;

-- A subquery that starts with a parenthesis
SELECT id FROM part WHERE id = ANY ((SELECT part_id FROM stock) EXCEPT (SELECT 4));
SELECT id FROM part WHERE id < ALL (((SELECT 3)) UNION ALL (VALUES (4)));
SELECT ((SELECT 2) UNION (SELECT 1) ORDER BY 1 LIMIT 1), ((SELECT id FROM part) ORDER BY 1 DESC LIMIT 1), ((SELECT 1) + 1), ((SELECT 1), 2);

-- A column named only in an unread WITH query still keeps an aggregate in its own query
SELECT name, (SELECT sum((WITH unread AS (SELECT s.units) SELECT p.id)) FROM stock s) FROM part p;
