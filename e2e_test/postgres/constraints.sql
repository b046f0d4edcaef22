-- Constraints, unique indexes, defaults, sequences and identity columns.

-- CHECK and NOT NULL
CREATE TABLE span (low integer NOT NULL CHECK (low >= 0), high integer NULL, kind text CONSTRAINT known CHECK (kind IN ('a', 'b')), CHECK (low < high), CHECK (span.high < 100));
INSERT INTO span VALUES (0, NULL, NULL), (1, 2, 'a');
-- fails
INSERT INTO span VALUES (NULL, 1);
-- fails
INSERT INTO span VALUES (2, 1);
-- fails
INSERT INTO span VALUES (1, 2, 'c');
-- fails
UPDATE span SET high = 100;
ALTER TABLE span DROP CONSTRAINT span_high_check, DROP CONSTRAINT span_check, DROP CONSTRAINT span_low_check;
UPDATE span SET high = 100, low = -low RETURNING *;
-- fails
CREATE TABLE bad (a integer CHECK (a));
-- fails
CREATE TABLE bad (a integer CHECK (a > (SELECT 1)));
-- fails
CREATE TABLE bad (a integer CHECK (sum(a) > 1));
-- fails
CREATE TABLE bad (a integer CONSTRAINT c CHECK (a > 0), CONSTRAINT c CHECK (a > 1));
-- fails
CREATE TABLE bad (a integer NULL NOT NULL);

-- Defaults
CREATE TABLE preset (a integer DEFAULT -1 NOT NULL, b text DEFAULT upper('x') || 1, c date DEFAULT current_date, d uuid DEFAULT gen_random_uuid(), e integer[] DEFAULT '{}', f jsonb DEFAULT '{"a":1}', g integer DEFAULT 1.6, h boolean DEFAULT NULL);
INSERT INTO preset (a) VALUES (DEFAULT), (2);
SELECT a, b, c = current_date, e, f, g, h, (SELECT count(DISTINCT d) FROM preset) FROM preset;
CREATE TABLE late (a integer DEFAULT 1 / 0, b varchar(1) DEFAULT 'long');
-- fails
INSERT INTO late (a) VALUES (1);
-- fails
INSERT INTO late (b) VALUES ('b');
INSERT INTO late VALUES (1, 'b');
-- fails
CREATE TABLE bad (a integer, b integer DEFAULT a);
-- fails
CREATE TABLE bad (a integer DEFAULT (SELECT 1));
-- fails
CREATE TABLE bad (a integer DEFAULT true);
-- fails
CREATE TABLE bad (a integer DEFAULT 1 DEFAULT 2);

-- Keys compare by value
CREATE TABLE keyed (n numeric PRIMARY KEY, f float8 UNIQUE, i interval UNIQUE, c char(3) UNIQUE, j jsonb UNIQUE, a integer[] UNIQUE);
INSERT INTO keyed VALUES (1.0, 0, '1 day', 'a', '{"k": 1.0}', '{1,NULL}'), ('NaN', 'NaN', NULL, NULL, NULL, NULL);
-- fails
INSERT INTO keyed (n) VALUES (1.000);
-- fails
INSERT INTO keyed (n) VALUES ('NaN');
-- fails
INSERT INTO keyed (n, f) VALUES (2, '-0');
-- fails
INSERT INTO keyed (n, f) VALUES (2, 'NaN');
-- fails
INSERT INTO keyed (n, i) VALUES (2, '24 hours');
-- fails
INSERT INTO keyed (n, c) VALUES (2, 'a ');
-- fails
INSERT INTO keyed (n, j) VALUES (2, '{"k": 1}');
-- fails
INSERT INTO keyed (n, a) VALUES (2, '{1,NULL}');
UPDATE keyed SET n = 1.00, i = '24 hours' WHERE n = 1 RETURNING *;
SELECT n, i FROM keyed WHERE i = '1 day';
SELECT n FROM keyed WHERE c = 'a';
-- fails
CREATE TABLE bad (a json PRIMARY KEY);
-- fails
CREATE TABLE bad (a integer, PRIMARY KEY (b));
-- fails
CREATE TABLE bad (a integer, UNIQUE (a, a));
-- fails
CREATE TABLE bad (a integer CONSTRAINT keyed UNIQUE);

-- Unique indexes
CREATE TABLE member (id integer PRIMARY KEY, email text, active boolean);
CREATE UNIQUE INDEX member_email ON member USING btree (lower(email) DESC NULLS LAST) WHERE active;
INSERT INTO member VALUES (1, 'A@x', true), (2, 'a@x', false), (3, 'a@X', NULL);
-- fails
UPDATE member SET active = true WHERE id = 2;
UPDATE member SET active = false WHERE id = 1;
UPDATE member SET active = true WHERE id = 2;
SELECT id FROM member WHERE lower(email) = 'a@x' AND active;
SELECT id FROM member WHERE lower(email) = 'a@x';
-- fails
CREATE UNIQUE INDEX ON member ((id % 2));
CREATE UNIQUE INDEX member_cover ON member (email) INCLUDE (active);
-- fails
INSERT INTO member VALUES (4, 'A@x', NULL);
-- fails
CREATE INDEX ON member ((random()));
-- fails
CREATE INDEX ON member (id) WHERE now() > '2031-01-01';
-- fails
CREATE INDEX ON member ((1 / (id - 1)));
-- fails
CREATE INDEX ON member USING nothing (id);
-- fails
DROP INDEX member_pkey;
CREATE TABLE single (a integer, b integer, UNIQUE NULLS NOT DISTINCT (a, b));
INSERT INTO single VALUES (1, NULL), (NULL, NULL);
-- fails
INSERT INTO single VALUES (1, NULL);
INSERT INTO single VALUES (NULL, NULL), (2, NULL) ON CONFLICT (a, b) DO NOTHING RETURNING *;

-- Sequences
CREATE SEQUENCE ticket;
-- fails
SELECT currval('ticket');
SELECT last_value, is_called FROM ticket;
SELECT nextval('ticket'), nextval('public.ticket'), currval('TICKET'), lastval();
SELECT setval('ticket', 10), nextval('ticket'), setval('ticket', 20, false), currval('ticket'), nextval('ticket'::text);
SELECT nextval('ticket') FROM generate_series(1, 3);
-- fails
SELECT setval('ticket', 0);
-- fails
SELECT nextval('member');
-- fails
SELECT nextval('nowhere');
SELECT nextval(NULL);
ALTER SEQUENCE ticket RESTART WITH 5 INCREMENT BY 5 MAXVALUE 12;
SELECT nextval('ticket'), nextval('ticket');
-- fails
SELECT nextval('ticket');
ALTER SEQUENCE ticket CYCLE;
SELECT nextval('ticket');
CREATE SEQUENCE IF NOT EXISTS countdown AS smallint INCREMENT -2 NO MINVALUE CACHE 1 NO CYCLE;
SELECT nextval('countdown'), nextval('countdown');
-- fails
CREATE SEQUENCE bad INCREMENT 0;
-- fails
CREATE SEQUENCE bad MINVALUE 5 MAXVALUE 4;
-- fails
CREATE SEQUENCE bad START 0;
-- fails
CREATE SEQUENCE bad AS smallint MAXVALUE 40000;
-- fails
CREATE SEQUENCE bad AS text;
-- fails
CREATE SEQUENCE bad START 1 START 2;
-- fails
INSERT INTO ticket VALUES (1, 1, true);
CREATE TABLE queue (place integer DEFAULT nextval('countdown'), who text);
ALTER SEQUENCE countdown RENAME TO falling;
INSERT INTO queue (who) VALUES ('a') RETURNING place;
-- fails
DROP SEQUENCE falling;
DROP SEQUENCE falling CASCADE;
INSERT INTO queue (who) VALUES ('b') RETURNING place;
ALTER SEQUENCE ticket OWNED BY queue.place;
DROP TABLE queue;
-- fails
SELECT nextval('ticket');

-- Serial and identity
CREATE TABLE counted (a smallserial, b bigserial UNIQUE, c integer GENERATED BY DEFAULT AS IDENTITY (START WITH 100 INCREMENT BY -1 MAXVALUE 100), d bigint GENERATED ALWAYS AS IDENTITY);
INSERT INTO counted DEFAULT VALUES RETURNING *;
INSERT INTO counted (b, c) VALUES (2, 7) RETURNING *;
-- fails
INSERT INTO counted DEFAULT VALUES;
INSERT INTO counted (d) VALUES (DEFAULT), (DEFAULT) RETURNING *;
INSERT INTO counted (d) OVERRIDING SYSTEM VALUE VALUES (50) RETURNING d;
INSERT INTO counted (c, d) OVERRIDING USER VALUE VALUES (50, 50) RETURNING c, d;
-- fails
INSERT INTO counted (c) VALUES (NULL);
-- fails
UPDATE counted SET d = 1;
UPDATE counted SET d = DEFAULT, c = 0 WHERE a = 1 RETURNING c, d;
SELECT pg_get_serial_sequence('counted', 'a'), pg_get_serial_sequence('counted', 'd'), currval('counted_d_seq');
-- fails
DROP SEQUENCE counted_d_seq;
ALTER TABLE counted ALTER COLUMN d RESTART WITH 500;
ALTER TABLE counted ALTER COLUMN d SET GENERATED BY DEFAULT, ALTER COLUMN d SET INCREMENT BY 10;
INSERT INTO counted (d) VALUES (DEFAULT), (1), (DEFAULT) RETURNING d;
ALTER TABLE counted ALTER COLUMN d DROP IDENTITY;
-- fails
ALTER TABLE counted ALTER COLUMN d DROP IDENTITY;
ALTER TABLE counted ALTER COLUMN d DROP IDENTITY IF EXISTS;
-- fails
ALTER TABLE counted ALTER COLUMN d RESTART;
-- fails
INSERT INTO counted DEFAULT VALUES;
ALTER TABLE counted ALTER COLUMN d ADD GENERATED ALWAYS AS IDENTITY (START WITH 9);
INSERT INTO counted DEFAULT VALUES RETURNING d;
-- fails
CREATE TABLE bad (a text GENERATED ALWAYS AS IDENTITY);
-- fails
CREATE TABLE bad (a serial DEFAULT 1);
-- fails
CREATE TABLE bad (a serial[]);
