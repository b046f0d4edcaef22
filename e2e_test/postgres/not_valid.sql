-- Checks that are NOT VALID, and comments on constraints.
CREATE TABLE stock (id int PRIMARY KEY, units int, parent int);
INSERT INTO stock VALUES (1, -5, NULL), (2, 3, 9);
ALTER TABLE stock ADD CONSTRAINT positive CHECK (units > 0) NOT VALID, ADD FOREIGN KEY (parent) REFERENCES stock NOT VALID;
SELECT conname, convalidated, pg_get_constraintdef(oid), pg_get_constraintdef(oid, true) FROM pg_constraint WHERE conrelid = 'stock'::regclass;
-- fails
INSERT INTO stock VALUES (3, 0);
-- fails
UPDATE stock SET parent = 2 WHERE id = 1;
SELECT id FROM stock WHERE units <= 0;
-- fails
ALTER TABLE stock VALIDATE CONSTRAINT positive;

-- A rewrite keeps the old rows.
ALTER TABLE stock ADD serial_number serial;
ALTER TABLE stock ALTER units TYPE bigint;
SELECT id, units FROM stock;
CREATE TABLE copied (LIKE stock INCLUDING CONSTRAINTS);
-- fails
INSERT INTO copied VALUES (1, -1, NULL, 1);

BEGIN;
UPDATE stock SET units = 5 WHERE id = 1;
ALTER TABLE stock VALIDATE CONSTRAINT positive;
SELECT convalidated FROM pg_constraint WHERE conname = 'positive' AND conrelid = 'stock'::regclass;
ROLLBACK;
SELECT convalidated FROM pg_constraint WHERE conname = 'positive' AND conrelid = 'stock'::regclass;
DELETE FROM stock WHERE id = 1;
ALTER TABLE stock VALIDATE CONSTRAINT positive, VALIDATE CONSTRAINT positive;
-- fails
ALTER TABLE stock VALIDATE CONSTRAINT stock_pkey;
-- fails
ALTER TABLE stock VALIDATE CONSTRAINT nonesuch;
-- fails
ALTER TABLE stock ADD UNIQUE (units) NOT VALID;
CREATE TABLE fresh (n int, CHECK (n > 0) NOT VALID, FOREIGN KEY (n) REFERENCES stock NOT VALID);
SELECT conname, convalidated FROM pg_constraint WHERE conrelid IN ('stock'::regclass, 'fresh'::regclass);

CREATE DOMAIN even AS int CONSTRAINT halves CHECK (VALUE % 2 = 0);
COMMENT ON CONSTRAINT positive ON stock IS 'a check';
COMMENT ON CONSTRAINT stock_pkey ON public.stock IS 'a key';
COMMENT ON CONSTRAINT stock_parent_fkey ON stock IS 'a reference';
COMMENT ON CONSTRAINT halves ON DOMAIN even IS 'of a domain';
COMMENT ON INDEX stock_pkey IS 'an index';
-- fails
COMMENT ON CONSTRAINT nonesuch ON stock IS 'x';
-- fails
COMMENT ON CONSTRAINT nonesuch ON DOMAIN even IS 'x';
ALTER TABLE stock RENAME CONSTRAINT positive TO above_zero;
SELECT conname, description FROM pg_constraint c JOIN pg_description ON objoid = c.oid AND classoid = 'pg_constraint'::regclass;
COMMENT ON CONSTRAINT stock_parent_fkey ON stock IS NULL;
SELECT conname, obj_description(oid, 'pg_constraint') FROM pg_constraint WHERE conrelid = 'stock'::regclass;
