-- Views that call SQL functions, with the functions replaced beneath them.

CREATE TABLE maker (id int PRIMARY KEY, name text);
CREATE TABLE part (id int PRIMARY KEY, maker int, price int);
INSERT INTO maker VALUES (1, 'Ada'), (2, 'Bo'), (3, NULL);
INSERT INTO part VALUES (1, 1, 10), (2, 1, 25), (3, 2, 7), (4, NULL, NULL), (5, 2, 7);
CREATE FUNCTION rate() RETURNS int LANGUAGE sql AS 'SELECT 2';
CREATE FUNCTION gross(price int) RETURNS bigint STRICT LANGUAGE sql AS 'SELECT price::bigint * rate()';
CREATE FUNCTION name_of(m int) RETURNS text LANGUAGE sql AS 'SELECT name FROM maker WHERE id = m';
CREATE FUNCTION total(m int) RETURNS numeric STRICT RETURN (SELECT sum(gross(price)) FROM part WHERE maker = m);
CREATE FUNCTION dearest(m int) RETURNS int LANGUAGE sql AS 'SELECT id FROM part WHERE maker = m ORDER BY price DESC, id';
CREATE FUNCTION parts_of(m int) RETURNS SETOF part LANGUAGE sql AS 'SELECT * FROM part WHERE maker = m ORDER BY id';
CREATE FUNCTION top(m int, n int DEFAULT 2) RETURNS TABLE (part int, cost bigint) LANGUAGE sql AS 'SELECT id, gross(price) FROM part WHERE maker = m ORDER BY price, id LIMIT n';
CREATE FUNCTION spread(m int, OUT low int, OUT high int) LANGUAGE sql AS 'SELECT min(price), max(price) FROM part WHERE maker = m';
CREATE VIEW priced AS SELECT id, maker, gross(price) FROM part;

CREATE MATERIALIZED VIEW calls_1 AS SELECT maker, sum(gross(price)) FROM part GROUP BY maker;
CREATE MATERIALIZED VIEW calls_2 AS SELECT name_of(maker), count(*) FROM part GROUP BY name_of(maker);
CREATE MATERIALIZED VIEW calls_3 AS SELECT id, total(id), dearest(id) FROM maker;
CREATE MATERIALIZED VIEW calls_4 AS SELECT m.name, p.* FROM maker m, parts_of(m.id) p;
CREATE MATERIALIZED VIEW calls_5 AS SELECT m.id, t.* FROM maker m LEFT JOIN top(m.id) t ON true;
CREATE MATERIALIZED VIEW calls_6 AS SELECT m.id, s.*, (spread(m.id + 0)).high AS again FROM maker m, spread(m.id) s;
CREATE MATERIALIZED VIEW calls_7 AS SELECT * FROM priced WHERE gross > 10;
CREATE MATERIALIZED VIEW calls_8 AS SELECT count(*), max(sum) FROM calls_1 JOIN calls_7 USING (maker);
CREATE MATERIALIZED VIEW calls_9 AS SELECT m.id AS m, p.id, p.ordinality FROM maker m, parts_of(m.id) WITH ORDINALITY p;
CREATE MATERIALIZED VIEW calls_10 AS SELECT id, (parts_of(id)).price FROM maker;

INSERT INTO part VALUES (6, 3, 4), (7, 1, 1);
CREATE OR REPLACE FUNCTION rate() RETURNS int LANGUAGE sql AS 'SELECT count(*)::int FROM maker';
INSERT INTO maker VALUES (4, 'Cy');
BEGIN;
CREATE OR REPLACE FUNCTION name_of(m int) RETURNS text LANGUAGE sql AS 'SELECT upper(name) FROM maker WHERE id = m';
UPDATE part SET maker = 4 WHERE id = 5;
SELECT * FROM calls_2;
COMMIT;
CREATE OR REPLACE FUNCTION top(m int, n int DEFAULT 1) RETURNS TABLE (part int, cost bigint) LANGUAGE sql AS 'SELECT id, gross(price) FROM part WHERE maker = m ORDER BY price, id LIMIT n';
ALTER FUNCTION total CALLED ON NULL INPUT;
ALTER FUNCTION dearest RENAME TO costliest;
DELETE FROM part WHERE id = 2;

-- Sets are expanded after DISTINCT ON, and a rolled-up key is NULL in a direct argument.
CREATE MATERIALIZED VIEW calls_11 AS SELECT DISTINCT ON (maker) maker, id, generate_series(1, id % 3) FROM part ORDER BY maker, price, id;
CREATE MATERIALIZED VIEW calls_12 AS SELECT maker, rank(maker) WITHIN GROUP (ORDER BY price), percentile_disc(abs(maker % 2)) WITHIN GROUP (ORDER BY price) FROM part GROUP BY ROLLUP (maker);
UPDATE part SET price = 0 WHERE id = 1;
