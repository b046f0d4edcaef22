-- Reads in the order of a key or an index. The tables are large enough for those to beat a sort.
CREATE TABLE item (id int PRIMARY KEY, kind int, price int, name varchar(20));
INSERT INTO item SELECT i, i % 3, CASE WHEN i % 1000 > 0 THEN i * 7919 % 5003 END, 'n' || i FROM generate_series(1, 5000) i;
CREATE INDEX ON item (price);
CREATE INDEX ON item (kind, price DESC);
CREATE INDEX ON item (name);
SELECT id FROM item ORDER BY id LIMIT 3;
SELECT id FROM item ORDER BY id DESC LIMIT 3 OFFSET 2;
SELECT id FROM item WHERE id > 2500 AND price % 7 = 0 ORDER BY id LIMIT 3;
SELECT id FROM item WHERE id <= 2500 ORDER BY id DESC LIMIT 3;
SELECT price FROM item ORDER BY price LIMIT 3;
SELECT price FROM item ORDER BY price NULLS FIRST LIMIT 7;
SELECT price FROM item ORDER BY price DESC LIMIT 7;
SELECT price FROM item ORDER BY price DESC NULLS LAST LIMIT 3;
SELECT price FROM item WHERE price > 4999 ORDER BY price DESC LIMIT 9;
SELECT price FROM item WHERE kind = 1 ORDER BY price LIMIT 3;
SELECT price FROM item WHERE kind IN (0, 2) ORDER BY price DESC NULLS LAST LIMIT 5;
SELECT kind, price FROM item WHERE kind IN (0, 2) AND price < 6 ORDER BY kind DESC, price LIMIT 5;
SELECT price FROM item ORDER BY price DESC FETCH FIRST 2 ROWS WITH TIES;
SELECT min(id), max(id), min(price), max(price), min(name), max(name) FROM item;
SELECT max(price) FROM item WHERE kind = 2;
SELECT min(id) FROM item WHERE id > 9000;

-- The index gives only the first key of the order.
SELECT id, price FROM item ORDER BY price DESC, id DESC LIMIT 7;
SELECT id FROM item ORDER BY kind, name LIMIT 3;

-- The filter passes so few rows that the read in order is given up part of the way.
SELECT id FROM item WHERE id % 999 = 1 ORDER BY id LIMIT 5;
SELECT price FROM item WHERE price % 900 = 3 ORDER BY price LIMIT 5;
SELECT id FROM item WHERE price % 900 = 3 ORDER BY price, id LIMIT 5;

-- Paging by two columns.
SELECT kind, price FROM item WHERE kind > 1 OR (kind = 1 AND price < 5) ORDER BY kind, price DESC LIMIT 6;
CREATE TABLE line (a int, b int, PRIMARY KEY (a, b));
INSERT INTO line SELECT i / 2000, i % 2000 FROM generate_series(1, 5000) i;
SELECT * FROM line WHERE (a, b) > (0, 1997) ORDER BY a, b LIMIT 4;
SELECT * FROM line WHERE (a, b) <= (1, 1) ORDER BY a DESC, b DESC LIMIT 4;
SELECT * FROM line WHERE (a, b) > (1, NULL) ORDER BY a, b LIMIT 2;
SELECT max(b) FROM line WHERE a = 2;
PREPARE page (int, int, int) AS SELECT * FROM line WHERE (a, b) > ($1, $2) ORDER BY a, b LIMIT $3;
EXECUTE page(1, 1998, 3);
EXECUTE page(NULL, 0, 3);
EXECUTE page(2, 998, NULL);

-- Prefixes of a text.
INSERT INTO item (id, name) VALUES (-1, 'n_1'), (-2, 'né'), (-3, 'néa'), (-4, U&'n\+10FFFF'), (-5, 'o');
SELECT count(*) FROM item WHERE name LIKE 'n49%';
SELECT count(*) FROM item WHERE name LIKE 'n4_9%';
SELECT id FROM item WHERE name LIKE 'n\_%';
SELECT id FROM item WHERE name LIKE 'né%' ORDER BY id;
SELECT id FROM item WHERE name LIKE U&'n\+10FFFF%';
SELECT count(*) FROM item WHERE name ~ '^n499?';
SELECT count(*) FROM item WHERE name ~ '^n499|^o';
SELECT count(*) FROM item WHERE name ~ '^n499(?#comment)*';
SELECT id FROM item WHERE name ~ '^(n499)$';
SELECT count(*) FROM item WHERE name SIMILAR TO 'n49[0-4]%';
SELECT count(*) FROM item WHERE starts_with(name, 'n49') AND name >= 'n495';
SELECT name FROM item WHERE name LIKE 'n3%' ORDER BY name DESC LIMIT 3;
PREPARE named (text) AS SELECT count(*) FROM item WHERE name LIKE $1;
EXECUTE named('n12%');
EXECUTE named('%12');
EXECUTE named(NULL);

-- A range that holds most of the rows goes over from the index to a scan.
SELECT count(*), sum(id) FROM item WHERE price > 100;
SELECT id FROM item WHERE kind = 1 AND name BETWEEN 'n4990' AND 'n4999' ORDER BY price;
SELECT price FROM item WHERE id = 1 OR id = 2 ORDER BY id;

-- A transaction sees its own writes in their places.
BEGIN;
DELETE FROM item WHERE id IN (5000, 4998);
INSERT INTO item VALUES (6000, 1, -1, 'new');
UPDATE item SET price = 2 WHERE id = 4999;
UPDATE item SET price = NULL WHERE price = 1;
SELECT id, price FROM item ORDER BY id DESC LIMIT 4;
SELECT price FROM item ORDER BY price LIMIT 5;
SELECT max(id), min(price) FROM item;
SELECT count(*), sum(id) FROM item WHERE price > 0;
ROLLBACK;

-- Views.
CREATE MATERIALIZED VIEW priced AS SELECT id, max(price) AS price FROM item GROUP BY id ORDER BY 2, 1;
SELECT * FROM priced LIMIT 3;
SELECT * FROM priced WHERE id < 100 ORDER BY id DESC LIMIT 3;
SELECT min(id), max(price) FROM priced;
CREATE MATERIALIZED VIEW repeated AS SELECT price / 3 AS band FROM item;
SELECT * FROM repeated WHERE band > 10 ORDER BY band LIMIT 5;

-- The head of a queue, before and after a row comes back among the deleted ones.
DELETE FROM item WHERE price < 2000;
SELECT price FROM item ORDER BY price LIMIT 2 FOR UPDATE SKIP LOCKED;
SELECT price FROM item ORDER BY price LIMIT 2;
INSERT INTO item (id, price) VALUES (7000, 1000);
SELECT price FROM item ORDER BY price LIMIT 2;

-- Pages that begin among consecutive keys, and go on over a wide hole, a long run and the last integer.
CREATE TABLE sparse (id bigint PRIMARY KEY, n int);
INSERT INTO sparse SELECT CASE WHEN i <= 20000 THEN i ELSE i * 1000 END, i FROM generate_series(1, 40000) i;
INSERT INTO sparse VALUES (9223372036854775806, 0), (9223372036854775807, 0), (-9223372036854775808, 0);
SELECT id FROM sparse WHERE id > 19997 ORDER BY id LIMIT 5;
SELECT id FROM sparse WHERE id <= 20002000 ORDER BY id DESC LIMIT 4;
SELECT id FROM sparse WHERE id > 5 AND id < 9 ORDER BY id LIMIT 5;
SELECT id FROM sparse WHERE id >= 1 ORDER BY id LIMIT 4 OFFSET 1022;
SELECT id FROM sparse WHERE id < 3 ORDER BY id DESC LIMIT 5;
SELECT id FROM sparse WHERE id > 9223372036854775805 ORDER BY id LIMIT 5;
SELECT id FROM sparse WHERE id > 9223372036854775807 ORDER BY id LIMIT 5;
SELECT min(id) FROM sparse WHERE id > 20000;
