-- Joins that look one side up in its table.

CREATE TABLE item (id integer PRIMARY KEY, kind integer, name varchar(10), price numeric);
CREATE TABLE code (name varchar(10) PRIMARY KEY, rank bigint);
CREATE TABLE rate (amount numeric PRIMARY KEY, label text);
CREATE TABLE line (sale integer, place integer, item integer, amount numeric, PRIMARY KEY (sale, place));
CREATE TABLE sale (id bigint PRIMARY KEY, item integer, name text, amount numeric);
CREATE TABLE visit (item integer, sale bigint, amount numeric);
INSERT INTO item SELECT i, i % 3, 'n' || i % 5, i / 2.0 FROM generate_series(1, 12) i;
INSERT INTO code VALUES ('n0', 1), ('n1', 2), ('n3', NULL);
INSERT INTO rate VALUES (1.0, 'one'), (2.50, 'more'), ('NaN', 'odd');
INSERT INTO line SELECT i / 3, i % 3, i % 14, i % 4 FROM generate_series(1, 600) i;
INSERT INTO sale SELECT i, nullif(i % 14, 5), 'n' || i % 4, i % 3 FROM generate_series(1, 30) i;
INSERT INTO visit VALUES (1, 1, 1.00), (1, 1, 1.0), (2, 3, 2.5), (2, 3, 2.5), (NULL, 4, 7), (13, NULL, NULL), (6, 900, 'NaN');

-- By the whole key
CREATE MATERIALIZED VIEW whole_inner AS SELECT v.*, i.name FROM item i JOIN visit v ON v.item = i.id WHERE i.kind <> 0;
CREATE MATERIALIZED VIEW whole_left AS SELECT v.*, i.price FROM visit v LEFT JOIN item i ON v.item = i.id AND i.price < v.amount;
CREATE MATERIALIZED VIEW whole_right AS SELECT v.sale, i.kind FROM item i RIGHT JOIN visit v ON v.item = i.id AND i.name LIKE '%1';
CREATE MATERIALIZED VIEW whole_semi AS SELECT * FROM visit v WHERE item IN (SELECT id FROM item WHERE kind > 0);
CREATE MATERIALIZED VIEW whole_anti AS SELECT * FROM visit v WHERE NOT EXISTS (SELECT FROM item WHERE id = v.item AND price > v.amount);
CREATE MATERIALIZED VIEW whole_and_more AS SELECT s.id, i.id AS item FROM sale s JOIN item i ON s.name = i.name AND s.item = i.id;
CREATE MATERIALIZED VIEW two_columns AS SELECT v.sale, l.amount FROM visit v LEFT JOIN line l ON l.place = v.item AND l.sale = v.sale;
CREATE MATERIALIZED VIEW by_text AS SELECT s.id, c.rank FROM sale s LEFT JOIN code c ON c.name = s.name;
CREATE MATERIALIZED VIEW by_number AS SELECT v.amount, r.amount AS form, label FROM visit v JOIN rate r ON r.amount = v.amount;
CREATE MATERIALIZED VIEW null_safe AS SELECT v.sale, i.name FROM visit v JOIN item i ON i.id IS NOT DISTINCT FROM v.item;
CREATE MATERIALIZED VIEW failing AS SELECT v.sale FROM visit v JOIN item i ON i.id = v.item AND 6 / (i.kind + v.item - 9) < 9;

-- By the first column of a key
CREATE MATERIALIZED VIEW prefix_inner AS SELECT s.name, sum(l.amount), count(*) FROM sale s JOIN line l ON l.sale = s.id GROUP BY s.name;
CREATE MATERIALIZED VIEW prefix_left AS SELECT v.item, l.place FROM visit v LEFT JOIN line l ON l.sale = v.sale AND l.amount > v.amount;
CREATE MATERIALIZED VIEW prefix_semi AS SELECT s.id FROM sale s WHERE EXISTS (SELECT FROM line WHERE sale = s.id AND amount > 1);
CREATE MATERIALIZED VIEW prefix_anti AS SELECT s.id FROM sale s WHERE NOT EXISTS (SELECT FROM line WHERE sale = s.id AND item = s.item);

-- Chains, and a table with itself
CREATE MATERIALIZED VIEW star AS SELECT c.rank, l.place, count(*) FROM visit v JOIN sale s ON s.id = v.sale JOIN line l ON l.sale = s.id JOIN item i ON i.id = l.item LEFT JOIN code c ON c.name = i.name GROUP BY 1, 2;
CREATE MATERIALIZED VIEW ancestors AS SELECT a.id, b.name, c.price FROM item a JOIN item b ON b.id = a.kind LEFT JOIN item c ON c.id = b.kind;
CREATE MATERIALIZED VIEW of_constants AS SELECT n, name FROM (VALUES (1), (4), (99)) v (n) LEFT JOIN item ON id = n;
CREATE MATERIALIZED VIEW of_aggregate AS SELECT name FROM item WHERE id = (SELECT max(item) FROM visit WHERE item < 9);

-- A left join's right side is aggregated first
CREATE MATERIALIZED VIEW padded AS SELECT i.kind, count(v.sale), sum(v.amount), max(v.sale), avg(v.sale) FROM item i LEFT JOIN visit v ON v.item = i.id GROUP BY i.kind;
CREATE MATERIALIZED VIEW padded_rows AS SELECT i.kind, count(*), sum(coalesce(v.sale, 1)) FROM item i LEFT JOIN visit v ON v.item = i.id GROUP BY i.kind;

-- Both sides change at once.
BEGIN;
UPDATE item SET kind = kind + 1, price = price - 1 WHERE id < 7;
INSERT INTO visit VALUES (3, 2, 9), (14, 31, 1);
SELECT * FROM star;
INSERT INTO item VALUES (13, 1, 'n1', 0), (14, 2, 'n0', 3);
DELETE FROM line WHERE sale < 4 AND place = 1;
INSERT INTO sale VALUES (31, 14, 'n0', 1);
SELECT * FROM star;
SELECT * FROM ancestors;
COMMIT;
UPDATE rate SET amount = 1.000 WHERE amount = 1;
UPDATE item SET id = id + 20 WHERE id % 4 = 1;
ALTER TABLE item ADD COLUMN added integer DEFAULT 7;
CREATE MATERIALIZED VIEW of_added AS SELECT v.sale, i.added FROM visit v JOIN item i ON i.id = v.item;
TRUNCATE code;
INSERT INTO code VALUES ('n2', 4), ('n1', 5);
