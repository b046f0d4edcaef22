-- Aggregates over a join on a unique key, which a view computes partly before the join.

CREATE TABLE shopper (id int PRIMARY KEY, region text, tier int);
CREATE TABLE purchase (id int PRIMARY KEY, shopper_id int, amount numeric, items int, note text);
INSERT INTO shopper VALUES (1, 'east', 1), (2, 'east', 2), (3, 'west', NULL), (4, NULL, 1), (5, 'idle', 3);
INSERT INTO purchase VALUES (1, 1, 1.5, 1, 'a'), (2, 1, 2.25, 2147483647, 'b'), (3, 2, NULL, 2147483647, NULL), (4, 3, NULL, NULL, 'c'), (5, 4, 7, 3, 'd'), (6, NULL, 9, 1, 'e'), (7, 9, 'NaN', 0, 'f');

CREATE MATERIALIZED VIEW early_1 AS SELECT region, count(*), count(amount) AS priced, sum(amount), sum(items) AS items FROM purchase JOIN shopper s ON s.id = shopper_id GROUP BY region;
CREATE MATERIALIZED VIEW early_2 AS SELECT region, avg(amount), avg(items) AS items, min(note), max(items) FROM shopper s JOIN purchase ON s.id = shopper_id GROUP BY region;
CREATE MATERIALIZED VIEW early_3 AS SELECT count(*), sum(amount), avg(items), max(note) FROM purchase JOIN shopper s ON s.id = shopper_id WHERE tier = 2;
CREATE MATERIALIZED VIEW early_4 AS SELECT shopper_id, tier, count(*) FILTER (WHERE items > 1), avg(amount) FILTER (WHERE note < 'c') FROM purchase JOIN shopper s ON s.id = shopper_id GROUP BY 1, 2;
CREATE MATERIALIZED VIEW early_5 AS SELECT region, sum(items) FROM purchase JOIN shopper s ON s.id = shopper_id AND shopper_id >= tier GROUP BY region HAVING count(*) > 1;
-- The row without a shopper would divide by zero.
CREATE MATERIALIZED VIEW early_6 AS SELECT region, sum(10 / items) FROM purchase JOIN shopper s ON s.id = shopper_id GROUP BY region;
CREATE MATERIALIZED VIEW early_7 AS SELECT region, count(DISTINCT items), sum(tier) FROM purchase JOIN shopper s ON s.id = shopper_id GROUP BY region;

UPDATE shopper SET region = 'west' WHERE id = 1;
UPDATE purchase SET shopper_id = 5 WHERE id = 2;
DELETE FROM shopper WHERE tier = 2;
UPDATE purchase SET items = 4 WHERE id = 7;
INSERT INTO shopper VALUES (9, 'east', 2);
DELETE FROM purchase WHERE id IN (4, 7);
