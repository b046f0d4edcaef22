-- The clauses of SELECT.

CREATE TABLE port (id integer PRIMARY KEY, name text NOT NULL, coast text, depth numeric(4,1));
CREATE TABLE ship (id integer PRIMARY KEY, name text, port_id integer, tons bigint);
CREATE TABLE trip (ship_id integer, port_id integer, day date, cargo text);
CREATE INDEX ON ship (port_id, tons DESC);
INSERT INTO port VALUES (1, 'Arden', 'north', 12.5), (2, 'Brill', 'north', 8), (3, 'Calder', 'south', NULL), (4, 'Dunmore', NULL, 8);
INSERT INTO ship VALUES (1, 'Wren', 1, 300), (2, 'Tern', 1, 900), (3, 'Skua', 2, 900), (4, 'Auk', NULL, NULL), (5, NULL, 9, 50);
INSERT INTO trip VALUES (1, 2, '2031-01-01', 'salt'), (1, 2, '2031-01-01', 'salt'), (2, 1, '2031-01-05', 'wool'), (2, 3, '2031-02-01', NULL), (3, 3, '2031-02-02', 'salt'), (NULL, NULL, NULL, 'tar');

-- The select list and FROM
SELECT;
SELECT FROM port;
SELECT ALL *, port.*, public.port.id FROM ONLY port WHERE id = 1;
TABLE port ORDER BY id DESC LIMIT 2;
SELECT * FROM port p (a, b) WHERE a = 2;
SELECT p FROM port p ORDER BY p;
-- fails
SELECT *;
-- fails
SELECT port.id FROM port p;
-- fails
SELECT p.nothing FROM port p;
-- fails
SELECT id FROM port, ship;
-- fails
SELECT 1 FROM port, port;
-- fails
SELECT * FROM port p (a, b, c, d, e);
-- fails
SELECT a FROM (SELECT 1 AS a, 2 AS a) s;
-- fails
SELECT id AS n FROM port WHERE n = 1;
-- fails
SELECT 1 FROM port WHERE id;
VALUES (1, 'a'), (2.5, NULL) ORDER BY column1 DESC LIMIT 1;
-- fails
VALUES (1), (2, 3);
-- fails
VALUES (1), (true);
-- fails
VALUES (DEFAULT);

-- Keys and indexes
SELECT id FROM ship WHERE id IN (2, 2, NULL, 7, 3);
SELECT id FROM ship WHERE id = 2.0 OR id = 3.5;
SELECT id FROM ship WHERE id > 1.5 AND id <= 4::bigint AND id < 9999999999;
SELECT id FROM ship WHERE id = ANY ('{1,5}') AND id <> 1;
SELECT id FROM ship WHERE id > 3 AND id < 2;
SELECT id FROM ship WHERE port_id = 1 AND tons > 300;
SELECT id FROM ship WHERE port_id < 3 AND tons <= 900 ORDER BY port_id DESC, tons;
SELECT id FROM ship WHERE port_id IS NULL;
SELECT id FROM ship WHERE (port_id, tons) > (1, 300);

-- Joins
SELECT p.name, s.name FROM port p LEFT JOIN ship s ON s.port_id = p.id AND s.tons > 500;
SELECT p.name, s.name FROM port p LEFT JOIN ship s ON s.port_id = p.id AND p.coast = 'south' WHERE s.id IS NULL;
SELECT p.name, s.name FROM port p RIGHT JOIN ship s ON s.port_id = p.id WHERE coalesce(p.depth, 0) < 10;
SELECT p.id, s.id FROM port p FULL JOIN ship s ON s.port_id = p.id AND s.tons < 500;
SELECT p.id, s.id FROM port p FULL JOIN ship s ON false;
SELECT * FROM ship JOIN trip USING (port_id);
SELECT *, ship.port_id, trip.port_id FROM ship FULL JOIN trip USING (port_id);
SELECT * FROM ship NATURAL LEFT JOIN trip;
SELECT * FROM (SELECT 1 AS a) x NATURAL JOIN (SELECT 2 AS b) y;
SELECT * FROM (SELECT 1 AS a) x FULL JOIN (SELECT 2.5 AS a) y USING (a) FULL JOIN (SELECT 1::bigint AS a) z USING (a);
SELECT u.port_id, u.* FROM ship JOIN trip USING (port_id) AS u;
SELECT j.cargo, j.k FROM (ship JOIN trip USING (port_id)) j (k);
SELECT p.id, s.id, t.cargo FROM port p LEFT JOIN (ship s JOIN trip t ON t.ship_id = s.id) ON s.port_id = p.id;
SELECT p.id, s.id, t.cargo FROM port p LEFT JOIN ship s JOIN trip t ON t.ship_id = s.id ON s.port_id = p.id;
SELECT p.id, s.one FROM port p LEFT JOIN (SELECT port_id, 1 AS one FROM ship) s ON s.port_id = p.id;
SELECT a.id, b.id FROM port a JOIN port b ON a.depth IS NOT DISTINCT FROM b.depth AND a.id <= b.id;
SELECT a.id, b.id FROM port a JOIN ship b ON a.id = b.id OR a.id = b.port_id;
SELECT count(*) FROM port CROSS JOIN ship, trip;
-- fails
SELECT 1 FROM port JOIN ship USING (tons);
-- fails
SELECT 1 FROM port JOIN ship USING (id, id);
-- fails
SELECT 1 FROM port p, ship s JOIN trip t ON t.port_id = p.id;
-- fails
SELECT ship.id FROM (ship JOIN trip USING (port_id)) j;
-- fails
SELECT 1 FROM port JOIN ship;
-- fails
SELECT 1 FROM port JOIN ship ON count(*) > 0;

-- Grouping
SELECT coast, count(*), count(depth), sum(depth) FROM port GROUP BY 1;
SELECT upper(coast) AS c, max(id) FROM port GROUP BY c HAVING min(id) < 4;
SELECT id % 2 + 1, count(*) FROM port GROUP BY id % 2;
SELECT p.name, count(s.id) FROM port p LEFT JOIN ship s ON s.port_id = p.id GROUP BY p.id;
SELECT count(*), sum(id), array_agg(id) FROM port WHERE false;
SELECT count(*) FROM port WHERE false GROUP BY coast;
SELECT 1 FROM port HAVING true;
SELECT count(*) FROM port GROUP BY ();
SELECT coast, depth, count(*), grouping(coast, depth) FROM port GROUP BY ROLLUP (coast, depth);
SELECT coast, depth, sum(id) FROM port GROUP BY CUBE (coast, depth) HAVING grouping(depth) = 1 OR coast = 'north';
SELECT coast, depth, id, count(*) FROM port GROUP BY coast, GROUPING SETS ((depth, id), (), ROLLUP (id));
SELECT coast, count(*) FROM port GROUP BY DISTINCT ROLLUP (coast), ROLLUP (coast);
SELECT coast, count(*) FROM port WHERE false GROUP BY GROUPING SETS ((coast), (), ());
SELECT coast, count(*) FROM port GROUP BY (coast, depth);
SELECT coast, sum(count(*)) OVER (ORDER BY coast) FROM port GROUP BY coast;
-- fails
SELECT name FROM port GROUP BY coast;
-- fails
SELECT coast FROM port GROUP BY coast ORDER BY id;
-- fails
SELECT coast AS name FROM port GROUP BY name;
-- fails
SELECT count(*) FROM port GROUP BY 1;
-- fails
SELECT coast FROM port GROUP BY 2;
-- fails
SELECT coast FROM port GROUP BY 'a';
-- fails
SELECT max(count(*)) FROM port;
-- fails
SELECT 1 FROM port WHERE max(id) > 1;
-- fails
SELECT grouping(id) FROM port GROUP BY coast;
-- fails
SELECT 1 FROM port GROUP BY to_json(id);

-- DISTINCT, ORDER BY and LIMIT
SELECT DISTINCT * FROM trip;
SELECT DISTINCT ON (coast) coast, name FROM port ORDER BY coast, depth DESC;
SELECT DISTINCT ON (id % 2, 1) tons FROM ship ORDER BY 1, id % 2;
-- fails
SELECT DISTINCT ON (coast) name FROM port ORDER BY depth;
-- fails
SELECT DISTINCT coast FROM port ORDER BY id;
SELECT DISTINCT id + 1 FROM port ORDER BY id + 1 DESC;
SELECT id FROM port ORDER BY depth DESC, coast NULLS FIRST;
SELECT id FROM port ORDER BY depth DESC NULLS LAST, id USING >;
SELECT -id AS id FROM port ORDER BY id;
SELECT -id AS id FROM port ORDER BY id + 0;
SELECT id, id FROM port ORDER BY id;
-- fails
SELECT id AS a, name AS a FROM port ORDER BY a;
-- fails
SELECT id FROM port ORDER BY 0;
-- fails
SELECT id FROM port ORDER BY NULL;
SELECT id FROM port ORDER BY id LIMIT ALL OFFSET 3;
SELECT id FROM port ORDER BY id OFFSET NULL LIMIT NULL;
SELECT id FROM port ORDER BY id LIMIT 1.5 OFFSET '1';
SELECT id FROM port ORDER BY id LIMIT (SELECT min(id) + 1 FROM ship);
SELECT id FROM port ORDER BY id OFFSET 1 ROW FETCH NEXT ROW ONLY;
SELECT depth FROM port ORDER BY depth FETCH FIRST 1 ROWS WITH TIES;
SELECT id FROM port ORDER BY id LIMIT 9223372036854775807 OFFSET 2;
-- fails
SELECT id FROM port FETCH FIRST 1 ROWS WITH TIES;
-- fails
SELECT id FROM port LIMIT -1;
-- fails
SELECT id FROM port OFFSET -1;
-- fails
SELECT id FROM port LIMIT id;
-- fails
SELECT id FROM port LIMIT 1, 2;

-- Set operations
SELECT port_id FROM ship UNION SELECT port_id FROM trip ORDER BY port_id;
SELECT port_id FROM trip INTERSECT ALL SELECT port_id FROM ship;
SELECT port_id FROM trip EXCEPT ALL SELECT port_id FROM ship;
SELECT 1 UNION SELECT 2 INTERSECT SELECT 3 EXCEPT SELECT 4;
(SELECT id FROM port ORDER BY id LIMIT 1) UNION ALL (SELECT tons FROM ship ORDER BY 1 LIMIT 2) ORDER BY 1 DESC;
SELECT NULL, '1' UNION ALL SELECT 1.5, 2;
-- fails
SELECT NULL UNION SELECT NULL UNION SELECT 1;
-- fails
SELECT 1, 2 UNION SELECT 1;
-- fails
SELECT id FROM port UNION SELECT name FROM port;
-- fails
SELECT id FROM port UNION SELECT id FROM ship ORDER BY id + 1;
-- fails
(SELECT id FROM port ORDER BY id) ORDER BY id;

-- Functions that return sets
SELECT generate_series(1, 3), generate_series(1, 2) * 10, 'x';
SELECT generate_series(1, generate_series(1, 3));
SELECT coast, generate_series(1, count(*)) FROM port GROUP BY coast;
SELECT id, generate_series(1, id) AS n FROM port ORDER BY n DESC, id LIMIT 3;
SELECT * FROM generate_series(5, 1, -2) WITH ORDINALITY;
SELECT g, g.g FROM generate_series(0.5, 2) g;
SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a']) WITH ORDINALITY u (n, s);
SELECT * FROM ROWS FROM (generate_series(1, 2), unnest(ARRAY['a', 'b', 'c'])) r (n, s);
SELECT * FROM upper('a'), abs(-1) n, coalesce(NULL, 2) c;
SELECT p.id, n FROM port p LEFT JOIN generate_series(3, p.id) n ON true;
-- fails
SELECT 1 WHERE generate_series(1, 2) = 1;
-- fails
SELECT CASE WHEN true THEN generate_series(1, 2) END;
-- fails
SELECT sum(generate_series(1, 2));

-- Locking clauses
SELECT id FROM port ORDER BY id LIMIT 2 FOR UPDATE;
SELECT p.id FROM port p LEFT JOIN ship s ON s.port_id = p.id FOR NO KEY UPDATE OF p NOWAIT;
SELECT * FROM (SELECT id FROM port FOR KEY SHARE) p FOR SHARE SKIP LOCKED;
SELECT id FROM port ORDER BY id FOR UPDATE LIMIT 1;
-- fails
SELECT count(*) FROM port FOR UPDATE;
-- fails
SELECT DISTINCT coast FROM port FOR UPDATE;
-- fails
SELECT id FROM port UNION SELECT 1 FOR UPDATE;
-- fails
SELECT 1 FROM port p LEFT JOIN ship s ON s.port_id = p.id FOR UPDATE;
-- fails
SELECT 1 FROM port FOR UPDATE OF ship;
