-- INSERT, UPDATE, DELETE and TRUNCATE.

CREATE TABLE jar (id integer PRIMARY KEY, label varchar(5) DEFAULT 'plain', grams numeric(5,1) DEFAULT 2 * 50, lid char(3), tags text[], packed date);
CREATE TABLE note (jar_id integer, body text);

-- INSERT
INSERT INTO jar VALUES (1) RETURNING *;
INSERT INTO jar VALUES (2, DEFAULT, 1.26, 'a', '{x,y}', '2031-03-09'), (3.4, 12345, '7', 'ab    ', ARRAY['z'], timestamp '2031-03-09 23:00') RETURNING jar.*, jar;
INSERT INTO jar (label, id) SELECT 'plum   ', '4' RETURNING label || '|';
INSERT INTO jar (id) (SELECT max(id) + 1 FROM jar) RETURNING id, (SELECT count(*) FROM jar);
INSERT INTO jar (id) WITH n AS (SELECT 6) TABLE n;
INSERT INTO jar (id) VALUES (8), (7) ORDER BY 1 LIMIT 1 RETURNING id;
INSERT INTO jar (id) SELECT 1 WHERE false RETURNING id;
INSERT INTO note VALUES ((SELECT min(id) FROM jar), true), (2, 2.50), (2, date '2031-03-09') RETURNING *;
INSERT INTO note SELECT * FROM note;
INSERT INTO note VALUES (generate_series(3, 4), 'made');
-- fails
INSERT INTO jar (id, label) VALUES (9, 'damson');
-- fails
INSERT INTO jar (id, grams) VALUES (9, 10000);
-- fails
INSERT INTO jar (id) VALUES (3000000000);
-- fails
INSERT INTO jar (id) VALUES ('nine');
-- fails
INSERT INTO jar (id) VALUES (true);
-- fails
INSERT INTO jar (id, label) VALUES (9);
-- fails
INSERT INTO jar (id, id) VALUES (9, 9);
-- fails
INSERT INTO jar (nothing) VALUES (9);
-- fails
INSERT INTO jar VALUES (9), (10, 'a');
-- fails
INSERT INTO jar VALUES (id);
-- fails
INSERT INTO jar VALUES (9, DEFAULT || 'a');
-- fails
INSERT INTO jar VALUES (count(*));
-- fails
INSERT INTO jar VALUES (9) RETURNING count(*);
-- fails
INSERT INTO jar DEFAULT VALUES;
-- fails
INSERT INTO nowhere VALUES (1);

-- UPDATE
UPDATE jar SET label = lid, lid = left(label, 3) WHERE id = 2 RETURNING label || '|', lid;
UPDATE jar AS j SET (label, grams) = ROW(DEFAULT, j.grams + 1) WHERE j.id = 2 RETURNING *;
UPDATE jar SET (label, grams) = (SELECT 'n' || count(*), sum(jar_id) FROM note WHERE jar_id = id) WHERE id IN (2, 5) RETURNING id, label, grams;
UPDATE jar SET (label, grams) = (SELECT 'x', 1 WHERE false) WHERE id = 6 RETURNING id, label, grams;
UPDATE jar SET tags[2] = 'w' WHERE id IN (2, 3) RETURNING tags;
UPDATE jar SET id = id + 100 WHERE id > 5 RETURNING id;
UPDATE jar SET grams = grams + 1 FROM note WHERE jar_id = id RETURNING id, grams;
UPDATE jar SET label = v.label FROM (VALUES (1, 'fig'), (99, 'none')) v (id, label) WHERE v.id = jar.id RETURNING *;
UPDATE jar SET grams = o.grams FROM jar o LEFT JOIN note n ON n.jar_id = o.id WHERE o.id = jar.id + 1 AND n.body IS NULL RETURNING jar.id, jar.grams;
UPDATE ONLY note SET body = body;
-- fails
UPDATE jar SET (label, grams) = (SELECT body, 1 FROM note WHERE body = 'made');
-- fails
UPDATE jar SET (label, grams) = ('a', 1, 2);
-- fails
UPDATE jar SET (label) = ('a');
-- fails
UPDATE jar SET jar.label = 'a';
-- fails
UPDATE jar j SET label = jar.label;
-- fails
UPDATE jar SET grams = sum(grams);
-- fails
UPDATE jar SET grams = rank() OVER ();
-- fails
UPDATE jar SET grams = generate_series(1, 2);
-- fails
UPDATE jar SET grams = label;
-- fails
UPDATE jar SET grams = 1 FROM jar;
-- fails
UPDATE jar SET grams = 1 / (id - 4);
-- fails
UPDATE jar SET id = 1 WHERE id = 2;
SELECT * FROM jar;

-- DELETE
DELETE FROM note n USING jar a, jar b WHERE a.id = n.jar_id AND b.id = a.id + 3 AND a.id = 1 RETURNING n.body, b.id;
DELETE FROM jar WHERE NOT EXISTS (SELECT FROM note WHERE jar_id = id) AND id > 100 RETURNING id;
DELETE FROM jar WHERE NULL;
-- fails
DELETE FROM jar WHERE 1;
-- fails
DELETE FROM jar LIMIT 1;
-- fails
DELETE FROM jar ORDER BY id;

-- ON CONFLICT
CREATE TABLE tally (word text, shelf integer, n integer DEFAULT 1 CHECK (n < 10), code integer UNIQUE, PRIMARY KEY (word, shelf));
INSERT INTO tally VALUES ('a', 1, 1, 10), ('b', 1, 1, 20);
INSERT INTO tally VALUES ('a', 1), ('c', 1) ON CONFLICT (shelf, word) DO UPDATE SET n = tally.n + excluded.n RETURNING *;
INSERT INTO tally VALUES ('z', 9, 1, 20) ON CONFLICT (code) DO UPDATE SET (word, shelf) = (excluded.word, excluded.shelf) RETURNING *;
INSERT INTO tally VALUES ('a', 1) ON CONFLICT (word, shelf) DO UPDATE SET n = (SELECT count(*) + excluded.n FROM tally), code = DEFAULT RETURNING *;
INSERT INTO tally VALUES ('a', 1), ('a', 1) ON CONFLICT (word, shelf) DO UPDATE SET n = 0 WHERE false;
INSERT INTO tally AS t VALUES ('c', 1) ON CONFLICT (word, shelf) DO UPDATE SET n = 5 WHERE t IS DISTINCT FROM excluded;
INSERT INTO tally VALUES ('d', 1, 1, NULL), ('e', 1, 1, NULL) ON CONFLICT (code) DO NOTHING;
-- fails
INSERT INTO tally VALUES ('a', 1, 1, 77) ON CONFLICT (code) DO NOTHING;
-- fails
INSERT INTO tally VALUES ('a', 1, 10) ON CONFLICT DO NOTHING;
-- fails
INSERT INTO tally VALUES ('a', 1) ON CONFLICT (word, shelf) DO UPDATE SET n = 10;
-- fails
INSERT INTO tally VALUES ('a', 1) ON CONFLICT (word, shelf) DO UPDATE SET code = 20;
-- fails
INSERT INTO tally VALUES ('a', 1) ON CONFLICT (word, shelf) DO UPDATE SET n = n + 1;
-- fails
INSERT INTO tally VALUES ('a', 1) ON CONFLICT DO UPDATE SET n = 1;
-- fails
INSERT INTO tally VALUES ('a', 1) ON CONFLICT (word) DO NOTHING;
-- fails
INSERT INTO tally VALUES ('a', 1) ON CONFLICT (nothing) DO NOTHING;
-- fails
INSERT INTO tally VALUES ('a', 1) ON CONFLICT ON CONSTRAINT nothing DO NOTHING;
-- fails
INSERT INTO tally VALUES ('a', 1) ON CONFLICT ON CONSTRAINT tally_n_check DO NOTHING;
-- fails
INSERT INTO tally VALUES ('a', 1) ON CONFLICT (word, shelf) DO UPDATE SET n = 1 RETURNING excluded.n;
CREATE UNIQUE INDEX ON tally (upper(word)) WHERE shelf = 1;
INSERT INTO tally VALUES ('A', 1), ('A', 2) ON CONFLICT (upper(word)) WHERE shelf = 1 DO UPDATE SET n = 9 RETURNING *;
-- fails
INSERT INTO tally VALUES ('A', 1) ON CONFLICT (upper(word)) DO NOTHING;
SELECT * FROM tally;

-- Writes in WITH
WITH added AS (INSERT INTO note VALUES (50, 'unread')) SELECT count(*) FROM note WHERE jar_id = 50;
WITH changed AS (UPDATE note SET body = 'read' WHERE jar_id IN (50, 3) RETURNING 1) SELECT * FROM changed LIMIT 0;
WITH a AS (INSERT INTO jar (id) VALUES (60) RETURNING id), b AS (INSERT INTO note SELECT id, 'chain' FROM a RETURNING *) SELECT * FROM a, b;
WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 2) DELETE FROM note WHERE jar_id IN (TABLE n);
WITH top AS (SELECT max(id) AS id FROM jar) UPDATE jar SET label = 'top' FROM top WHERE top.id = jar.id RETURNING jar.id;
-- fails
WITH gone AS (DELETE FROM note) SELECT * FROM gone;
-- fails
SELECT * FROM (WITH gone AS (DELETE FROM note RETURNING *) SELECT * FROM gone) s;
SELECT * FROM note;

-- TRUNCATE
-- fails
TRUNCATE note, nowhere;
TRUNCATE TABLE ONLY note, tally CONTINUE IDENTITY RESTRICT;
INSERT INTO tally VALUES ('a', 1, 1, 20) RETURNING *;
SELECT count(*) FROM note;
