-- Transactions, as one session sees them.

CREATE TABLE purse (id integer PRIMARY KEY, owner text UNIQUE, coins integer CHECK (coins >= 0));
CREATE INDEX ON purse (coins);
INSERT INTO purse VALUES (1, 'ann', 10), (2, 'bo', 20);

-- A transaction sees its own writes, by every path
BEGIN WORK;
INSERT INTO purse VALUES (3, 'cy', 20);
UPDATE purse SET coins = 5, owner = 'bea' WHERE id = 2;
DELETE FROM purse WHERE id = 1;
SELECT id FROM purse WHERE coins = 20;
SELECT id FROM purse WHERE owner IN ('ann', 'bo', 'bea');
SELECT * FROM purse ORDER BY id DESC;
INSERT INTO purse VALUES (1, 'bo', 1);
UPDATE purse SET id = 4 WHERE id = 3;
END TRANSACTION;
SELECT * FROM purse WHERE coins >= 0;

-- The failed state
BEGIN;
DELETE FROM purse;
-- fails
SELEC 1;
-- fails
SELECT 1;
-- fails
SAVEPOINT late;
-- fails
SHOW TimeZone;
-- fails
BEGIN;
ABORT;
SELECT count(*) FROM purse;
COMMIT;
ROLLBACK;
-- fails
RELEASE nothing;
-- fails
ROLLBACK TO nothing;

-- Several statements in one message are one transaction
-- fails
INSERT INTO purse VALUES (5, 'di', 1); SELECT 1 / 0;
-- fails
INSERT INTO purse VALUES (6, 'ed', 1); COMMIT; INSERT INTO purse VALUES (7, 'ed', 1);
INSERT INTO purse VALUES (8, 'flo', 1); BEGIN; INSERT INTO purse VALUES (9, 'gus', 1);
ROLLBACK;
SELECT id FROM purse;

-- Savepoints
BEGIN;
SAVEPOINT a;
UPDATE purse SET coins = 100 WHERE id = 1;
SAVEPOINT b;
UPDATE purse SET owner = 'new' WHERE id = 1;
SAVEPOINT a;
TRUNCATE purse;
INSERT INTO purse VALUES (2, 'new', 0);
ROLLBACK TO a;
SELECT * FROM purse;
RELEASE a;
ROLLBACK TO b;
-- fails
INSERT INTO purse VALUES (10, 'bo', 0);
ROLLBACK TO b;
INSERT INTO purse VALUES (10, 'new', 0);
SELECT * FROM purse;
ROLLBACK TO a;
-- fails
RELEASE b;
ROLLBACK TRANSACTION TO SAVEPOINT a;
COMMIT;
SELECT * FROM purse;

-- Modes
BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
SHOW transaction_isolation;
COMMIT AND CHAIN;
SELECT current_setting('transaction_isolation'), current_setting('transaction_read_only');
-- fails
CREATE TABLE never (a integer);
ROLLBACK AND CHAIN;
-- fails
SELECT * FROM purse FOR UPDATE;
ROLLBACK AND NO CHAIN;
-- fails
COMMIT AND CHAIN;
BEGIN;
SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED;
SELECT 1;
-- fails
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
ROLLBACK;
SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY;
-- fails
DELETE FROM purse WHERE false;
START TRANSACTION READ WRITE;
DELETE FROM purse WHERE false;
COMMIT;
SET default_transaction_read_only = off;
-- fails
LOCK purse;
BEGIN;
LOCK TABLE purse IN SHARE ROW EXCLUSIVE MODE NOWAIT;
-- fails
CREATE INDEX CONCURRENTLY ON purse (owner);
ROLLBACK;

-- Settings roll back, and sequences do not
CREATE SEQUENCE draw;
BEGIN;
SET application_name = 'outer';
SAVEPOINT s;
SET application_name = 'inner';
SELECT nextval('draw');
ROLLBACK TO s;
SET LOCAL TIME ZONE 'Asia/Tokyo';
SELECT current_setting('application_name'), timestamptz '2031-01-01 00:00Z';
COMMIT;
SELECT current_setting('application_name'), timestamptz '2031-01-01 00:00Z', nextval('draw');
BEGIN;
ALTER SEQUENCE draw RESTART WITH 50;
SELECT nextval('draw');
ROLLBACK;
SELECT nextval('draw');

-- DDL
BEGIN;
CREATE SCHEMA mint;
CREATE TABLE mint.coin (id serial PRIMARY KEY, metal text);
INSERT INTO mint.coin (metal) VALUES ('tin'), ('gold');
CREATE UNIQUE INDEX ON mint.coin (metal);
CREATE VIEW metals AS SELECT metal FROM mint.coin;
ALTER TABLE mint.coin ADD COLUMN grams integer DEFAULT 3;
SAVEPOINT s;
-- fails
INSERT INTO mint.coin (metal) VALUES ('tin');
ROLLBACK TO s;
DROP TABLE mint.coin CASCADE;
ROLLBACK TO s;
INSERT INTO mint.coin (metal, grams) VALUES ('zinc', 4);
SELECT * FROM mint.coin WHERE metal = 'tin';
COMMIT;
SELECT * FROM mint.coin JOIN metals USING (metal) WHERE metal > 'h';
-- fails
INSERT INTO mint.coin (metal) VALUES ('zinc');
BEGIN;
UPDATE purse SET coins = id;
ALTER TABLE purse ADD UNIQUE (coins);
ALTER TABLE purse DROP COLUMN owner;
ALTER TABLE purse RENAME TO old_purse;
CREATE TABLE purse AS SELECT id, coins * 2 AS coins FROM old_purse;
INSERT INTO old_purse VALUES (20, 20);
COMMIT;
SELECT * FROM purse FULL JOIN old_purse USING (id);
SELECT id FROM old_purse WHERE coins IN (4, 20);
BEGIN;
INSERT INTO purse VALUES (0, 0);
DROP TABLE purse;
CREATE TABLE purse (fresh text);
CREATE TABLE fleeting AS SELECT 1 AS a;
DROP TABLE fleeting;
COMMIT;
SELECT * FROM purse;

-- Cursors and prepared statements
BEGIN;
DECLARE walk CURSOR FOR SELECT id FROM old_purse ORDER BY id;
DECLARE held CURSOR WITH HOLD FOR SELECT id FROM old_purse ORDER BY id;
DELETE FROM old_purse WHERE id > 1;
FETCH 2 FROM walk;
MOVE walk;
FETCH ALL walk;
COMMIT;
-- fails
FETCH walk;
FETCH FORWARD 2 IN held;
CLOSE held;
-- fails
DECLARE outside CURSOR FOR SELECT 1;
PREPARE pay (integer) AS UPDATE old_purse SET coins = coins + $1 WHERE id = $2 RETURNING *;
EXECUTE pay (1.6, '1');
-- fails
EXECUTE pay (1);
-- fails
PREPARE pay AS SELECT 1;
DEALLOCATE pay;
-- fails
EXECUTE pay (1, 1);
