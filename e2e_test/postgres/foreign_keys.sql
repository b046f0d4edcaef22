-- Foreign keys
CREATE TABLE shelf (id bigint PRIMARY KEY, code varchar(4) UNIQUE, note text);
CREATE TABLE book (id integer PRIMARY KEY, shelf_id integer REFERENCES shelf, code text, FOREIGN KEY (code) REFERENCES shelf (code) ON UPDATE CASCADE ON DELETE SET NULL);
CREATE TABLE page (book_id integer NOT NULL REFERENCES book ON DELETE CASCADE ON UPDATE CASCADE, n integer, PRIMARY KEY (book_id, n));
CREATE TABLE mark (n integer, book_id smallint, CONSTRAINT on_page FOREIGN KEY (n, book_id) REFERENCES page (n, book_id) MATCH FULL ON DELETE CASCADE ON UPDATE CASCADE);
CREATE MATERIALIZED VIEW pages AS SELECT book_id, count(*) FROM page GROUP BY 1;
INSERT INTO shelf VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, NULL);
INSERT INTO book VALUES (1, 1, 'a'), (2, 1, 'b'), (3, NULL, 'c'), (4, NULL, NULL);
INSERT INTO page SELECT b, n FROM generate_series(1, 3) b, generate_series(1, b) n;
INSERT INTO mark VALUES (1, 1), (2, 2), (3, 3), (NULL, NULL);
-- fails
INSERT INTO book VALUES (5, 9);
-- fails
INSERT INTO book VALUES (5, 1, 'z');
-- fails
UPDATE book SET shelf_id = 9 WHERE id = 1;
-- fails
INSERT INTO book VALUES (1, 2) ON CONFLICT (id) DO UPDATE SET shelf_id = 9;
-- fails
INSERT INTO mark VALUES (1, NULL);
-- fails
INSERT INTO mark VALUES (2, 1);
-- fails
DELETE FROM shelf WHERE id = 1;
-- fails
UPDATE shelf SET id = 10 WHERE id = 1;
UPDATE shelf SET id = id, note = 'kept';
UPDATE shelf SET code = upper(code);
DELETE FROM shelf WHERE id IN (3, 4);
TABLE book;
UPDATE book SET id = id + 10 WHERE id > 1;
TABLE mark;
-- fails
UPDATE book SET id = 100000 WHERE id = 1;
DELETE FROM book WHERE id = 12 RETURNING *;
TABLE page;
TABLE mark;
TABLE pages;
WITH s AS (INSERT INTO shelf VALUES (5, 'e') RETURNING id) INSERT INTO book SELECT 5, id FROM s;
WITH b AS (DELETE FROM book WHERE id = 5) DELETE FROM shelf WHERE id = 5;

-- With an index on the child, and with rows of the transaction's own
CREATE INDEX ON book (shelf_id, id);
BEGIN;
INSERT INTO shelf VALUES (6, 'f');
INSERT INTO book VALUES (6, 6, 'f');
SAVEPOINT s;
-- fails
DELETE FROM shelf WHERE id = 6;
ROLLBACK TO s;
-- fails
DELETE FROM shelf WHERE id = 1;
ROLLBACK TO s;
UPDATE book SET shelf_id = NULL;
DELETE FROM shelf;
TABLE book;
-- fails
INSERT INTO book VALUES (7, 1);
ROLLBACK;

-- A table that refers to itself
CREATE TABLE node (up integer REFERENCES node (id) ON DELETE CASCADE, id integer UNIQUE);
INSERT INTO node SELECT nullif(n / 2, 0), n FROM generate_series(15, 1, -1) n;
INSERT INTO node VALUES (20, 20), (21, 22), (22, 21);
DELETE FROM node WHERE id IN (2, 7, 20, 21);
TABLE node;
-- fails
UPDATE node SET id = 30 WHERE id = 3;
TRUNCATE node;
DROP TABLE node;

-- RESTRICT and SET DEFAULT
CREATE TABLE size (n numeric PRIMARY KEY);
CREATE TABLE shirt (loose numeric REFERENCES size, tight numeric REFERENCES size ON UPDATE RESTRICT, any_size numeric DEFAULT 0 REFERENCES size ON DELETE SET DEFAULT);
INSERT INTO size VALUES (0), (1), (2), (3), (4), (5);
INSERT INTO shirt VALUES (1.00, 3.0, 5);
UPDATE size SET n = CASE n WHEN 1 THEN 10 ELSE 1 END WHERE n IN (1, 2);
-- fails
UPDATE size SET n = CASE n WHEN 3 THEN 30 ELSE 3 END WHERE n IN (3, 4);
DELETE FROM size WHERE n = 5;
TABLE shirt;
-- fails
DELETE FROM size WHERE n = 0;

-- Deferred checks
CREATE TABLE hen (id integer PRIMARY KEY, egg integer);
CREATE TABLE egg (id integer PRIMARY KEY, hen integer CONSTRAINT laid REFERENCES hen DEFERRABLE);
ALTER TABLE hen ADD CONSTRAINT hatched FOREIGN KEY (egg) REFERENCES egg (id) DEFERRABLE INITIALLY DEFERRED;
-- fails
INSERT INTO hen VALUES (1, 1);
BEGIN;
INSERT INTO hen VALUES (1, 1), (2, 9);
INSERT INTO egg VALUES (1, 1);
DELETE FROM hen WHERE id = 2;
COMMIT;
BEGIN;
INSERT INTO hen VALUES (3, 9);
SAVEPOINT s;
-- fails
SET CONSTRAINTS ALL IMMEDIATE;
ROLLBACK TO s;
-- fails
ALTER TABLE hen ADD name text;
ROLLBACK TO s;
INSERT INTO egg VALUES (9, 3);
SET CONSTRAINTS hatched IMMEDIATE;
ROLLBACK TO s;
-- fails
COMMIT;
BEGIN;
SET CONSTRAINTS public.laid DEFERRED;
DELETE FROM hen;
INSERT INTO hen VALUES (1, 1);
SAVEPOINT s;
DELETE FROM egg;
ROLLBACK TO s;
COMMIT;
TABLE hen;
-- fails
SET CONSTRAINTS on_page DEFERRED;
-- fails
SET CONSTRAINTS nothing IMMEDIATE;

-- In the catalogs
SELECT conname, condeferrable, condeferred, convalidated, confrelid::regclass, conindid::regclass, confupdtype, confdeltype, confmatchtype, conkey, confkey, pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f' ORDER BY 1;
SELECT constraint_name::text, unique_constraint_name::text, match_option::text, update_rule::text, delete_rule::text FROM information_schema.referential_constraints ORDER BY 1;
SELECT k.column_name::text, k.position_in_unique_constraint::integer, u.table_name::text, u.column_name::text, c.is_deferrable::text FROM information_schema.table_constraints c JOIN information_schema.key_column_usage k USING (constraint_name) JOIN information_schema.constraint_column_usage u USING (constraint_name) WHERE c.constraint_type = 'FOREIGN KEY';

-- Definitions
-- fails
CREATE TABLE bad (a integer REFERENCES nowhere);
-- fails
CREATE TABLE bad (a integer REFERENCES mark);
-- fails
CREATE TABLE bad (a text REFERENCES shelf (note));
-- fails
CREATE TABLE bad (a text REFERENCES shelf (nothing));
-- fails
CREATE TABLE bad (a text REFERENCES shelf);
-- fails
CREATE TABLE bad (a integer REFERENCES page);
CREATE TABLE loan (book_id integer);
INSERT INTO loan VALUES (1), (99), (NULL);
-- fails
ALTER TABLE loan ADD FOREIGN KEY (book_id) REFERENCES book;
ALTER TABLE loan ADD FOREIGN KEY (book_id) REFERENCES book NOT VALID;
-- fails
INSERT INTO loan VALUES (98);
-- fails
ALTER TABLE loan VALIDATE CONSTRAINT loan_book_id_fkey;
DELETE FROM loan WHERE book_id = 99;
ALTER TABLE loan RENAME CONSTRAINT loan_book_id_fkey TO lent;
ALTER TABLE loan VALIDATE CONSTRAINT lent;
-- fails
ALTER TABLE loan ADD shelf_id integer DEFAULT 99 REFERENCES shelf;
ALTER TABLE loan ADD shelf_id integer DEFAULT 2 REFERENCES shelf;
ALTER TABLE loan ALTER book_id TYPE bigint;
-- fails
ALTER TABLE loan ALTER book_id TYPE bigint USING book_id + 1;
-- fails
ALTER TABLE loan ALTER book_id TYPE text;
-- fails
ALTER TABLE shelf ALTER id TYPE integer USING id + 5;
ALTER TABLE loan DROP shelf_id, DROP CONSTRAINT lent;
INSERT INTO loan VALUES (98);
-- fails
TRUNCATE book;
-- fails
DROP TABLE shelf;
-- fails
ALTER TABLE shelf DROP code;
-- fails
ALTER TABLE shelf DROP CONSTRAINT shelf_pkey;
ALTER TABLE shelf DROP code CASCADE;
ALTER TABLE shelf DROP CONSTRAINT shelf_pkey CASCADE;
INSERT INTO book VALUES (8, 99, 'none');
TRUNCATE book CASCADE;
TABLE mark;
DROP TABLE hen, egg;
DROP TABLE size CASCADE;
INSERT INTO shirt VALUES (7, 7, 7);
BEGIN;
CREATE TABLE owner (name text UNIQUE);
CREATE TABLE pet (owner text REFERENCES owner (name) ON DELETE CASCADE);
INSERT INTO owner VALUES ('a'), ('b');
INSERT INTO pet VALUES ('a'), ('b');
DELETE FROM owner WHERE name = 'a';
COMMIT;
TABLE pet;
SELECT conname FROM pg_constraint WHERE contype = 'f' ORDER BY 1;
