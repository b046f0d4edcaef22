-- Domains: their constraints and defaults, ALTER DOMAIN, DROP DOMAIN and their catalog rows.

CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
CREATE SEQUENCE tickets;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN small AS positive DEFAULT 1 NOT NULL CONSTRAINT below_ten CHECK (value < 10) CHECK (VALUE <> 7);
CREATE DOMAIN code varchar(3) COLLATE "C" DEFAULT 'abc' CHECK (VALUE ~ '^[a-z]+$');
CREATE DOMAIN price AS numeric(6, 2) NULL;
CREATE DOMAIN pair AS int[] CHECK (cardinality(VALUE) = 2);
CREATE DOMAIN cheerful AS mood DEFAULT 'calm' CHECK (VALUE <> 'sad');
CREATE DOMAIN ticket AS bigint DEFAULT nextval('tickets');
CREATE DOMAIN document AS jsonb CHECK (VALUE ? 'a');
CREATE DOMAIN moment AS timestamp(0);
CREATE DOMAIN flag AS boolean;
-- fails
CREATE DOMAIN positive AS int;
-- fails
CREATE DOMAIN bad AS nope;
-- fails
CREATE DOMAIN bad AS record;
-- fails
CREATE DOMAIN bad AS int CHECK (other > 0);
-- fails
CREATE DOMAIN bad AS int CHECK (VALUE + 1);
-- fails
CREATE DOMAIN bad AS int CHECK (VALUE > (SELECT 1));
-- fails
CREATE DOMAIN bad AS int DEFAULT 'x';
-- fails
CREATE DOMAIN bad AS int DEFAULT 1 DEFAULT 2;
-- fails
CREATE DOMAIN bad AS int NULL NOT NULL;
-- fails
CREATE DOMAIN bad AS int UNIQUE;
-- fails
CREATE DOMAIN bad AS int COLLATE "C";
-- fails
CREATE DOMAIN bad AS int CONSTRAINT c CHECK (true) CONSTRAINT c CHECK (true);

-- Casts.
SELECT 5::positive, '6'::small, 2.6::positive, NULL::positive, 'abcdef'::code, 1.005::price, '{1,2}'::pair, ARRAY[1, 2]::pair, 'glad'::cheerful, '2020-01-01 10:00:00.7'::moment;
SELECT '{1,2}'::positive[]::text, ARRAY[1, NULL]::positive[]::text, '{abc}'::code[]::text, ARRAY[5::small]::int[], '{"{1,2}"}'::pair[]::text;
-- fails
SELECT 0::positive;
-- fails
SELECT (-1)::small;
-- fails
SELECT 10::small;
-- fails
SELECT 7::positive::small;
-- fails
SELECT NULL::small;
-- fails
SELECT 'A'::code;
-- fails
SELECT 10000::price;
-- fails
SELECT '{1}'::pair;
-- fails
SELECT 'sad'::cheerful;
-- fails
SELECT '{1,0}'::positive[];
-- fails
SELECT ARRAY[1, NULL]::small[];
-- fails
SELECT '{"{1}"}'::pair[];
-- fails
SELECT 1::positive(3);
-- fails
SELECT now()::positive;
SELECT 5::positive - 9, -(5::small), upper('ab'::code), 'ab'::code || 'c', 5::positive = '5', 1::positive < 2.5::price, ('{3,4}'::pair)[2], '{3,4}'::pair || 5, 3 = ANY ('{3,4}'::pair), '{"a": 1}'::document -> 'a', ('{"a": 1}'::document)['a'], NOT true::flag, to_json(5::small), extract(year FROM '2020-01-01'::moment);
SELECT pg_typeof(5::small)::text, pg_typeof(5::small + 1)::text, pg_typeof(coalesce(5::small, 6::small))::text, pg_typeof(coalesce(5::small, 0))::text, pg_typeof(coalesce(5::small, '0'))::text, pg_typeof(ARRAY[5::small])::text, pg_typeof(nullif(5::small, 1))::text, pg_typeof(('{1}'::small[])[1])::text, pg_typeof(5::small::int)::text;

-- Columns.
CREATE TABLE item (id positive PRIMARY KEY, n small, code code, price price, pair pair, mood cheerful, ticket ticket, list positive[], ok flag DEFAULT true);
CREATE TABLE part (item int REFERENCES item, other small REFERENCES item ON DELETE SET NULL);
CREATE INDEX ON item (code);
INSERT INTO item (id) VALUES (1);
INSERT INTO item VALUES (2, 2, 'xy', 1.239, '{1,2}', 'glad', DEFAULT, '{1,2}'), (3, DEFAULT, NULL, 5, NULL, NULL, 0, NULL);
INSERT INTO part VALUES (1, 3);
-- fails
INSERT INTO item (id) VALUES (0);
-- fails
INSERT INTO item (id, n) VALUES (4, NULL);
-- fails
INSERT INTO item (id, code) VALUES (4, 'abcd');
-- fails
INSERT INTO item (id, list) SELECT 4, ARRAY[id - 1] FROM item WHERE id = 1;
-- fails
INSERT INTO part VALUES (9, 1);
-- fails
UPDATE item SET n = n + 5;
-- fails
UPDATE item SET list[1] = 0;
-- fails
UPDATE item SET pair[3] = 1 WHERE id = 2;
-- fails
INSERT INTO item (id, ticket) VALUES (1, 0) ON CONFLICT (id) DO UPDATE SET n = 11;
-- fails
DELETE FROM item WHERE id = 3;
UPDATE item SET pair[1] = 9, list[1] = 9, n = DEFAULT WHERE id = 2;
SELECT id, n, code, price, pair, mood, ticket, list::text FROM item WHERE ok ORDER BY id;
SELECT id FROM item WHERE id = 2 AND code = 'xy' AND id IN (1, 2) AND mood::mood > 'calm';
SELECT n + 1, sum(id), avg(price), max(code), count(DISTINCT mood), bool_and(ok) FROM item GROUP BY n ORDER BY n;
SELECT id, sum(n) OVER (ORDER BY id RANGE 1 PRECEDING) FROM item ORDER BY id LIMIT 2::positive;
SELECT id, other FROM item LEFT JOIN part ON item = id ORDER BY id;
SELECT id FROM item UNION SELECT 0 ORDER BY 1;
SELECT unnest(pair), generate_series(n, id) FROM item WHERE id = 2;
PREPARE takes (small) AS SELECT $1 + 1;
EXECUTE takes (3);
-- fails
EXECUTE takes (30);
CREATE DOMAIN required AS text NOT NULL;
-- fails
ALTER TABLE item ADD r required;
ALTER TABLE item ADD added small;
SELECT added FROM item;
CREATE TABLE empty (a int);
ALTER TABLE empty ADD r required;
-- fails
INSERT INTO empty (a) VALUES (1);
INSERT INTO empty VALUES (0, 'abcd');
-- fails
ALTER TABLE empty ALTER a TYPE positive;
-- fails
ALTER TABLE empty ALTER r TYPE code;
ALTER TABLE empty ALTER a TYPE positive USING a + 1;
SELECT * FROM empty;

-- ALTER DOMAIN.
-- fails
ALTER DOMAIN code SET NOT NULL;
-- fails
ALTER DOMAIN code ADD CHECK (length(VALUE) = 3);
ALTER DOMAIN code ADD CONSTRAINT whole CHECK (length(VALUE) = 3) NOT VALID;
-- fails
SELECT 'ab'::code;
-- fails
ALTER DOMAIN code VALIDATE CONSTRAINT whole;
SELECT conname, convalidated, pg_get_constraintdef(oid) LIKE 'CHECK (%VALUE%) NOT VALID' FROM pg_constraint WHERE contypid = 'code'::regtype ORDER BY 1;
UPDATE item SET code = DEFAULT;
ALTER DOMAIN code VALIDATE CONSTRAINT whole;
ALTER DOMAIN code SET NOT NULL;
-- fails
SELECT NULL::code;
ALTER DOMAIN code DROP NOT NULL;
ALTER DOMAIN code RENAME CONSTRAINT whole TO three;
-- fails
ALTER DOMAIN code ADD CONSTRAINT three CHECK (true);
-- fails
ALTER DOMAIN code DROP CONSTRAINT whole;
ALTER DOMAIN code DROP CONSTRAINT IF EXISTS whole;
ALTER DOMAIN code DROP CONSTRAINT three;
ALTER DOMAIN code SET DEFAULT 'z';
ALTER DOMAIN ticket DROP DEFAULT;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
ALTER TYPE mood RENAME VALUE 'calm' TO 'still';
INSERT INTO item (id) VALUES (5) RETURNING code, ticket, mood;
SELECT mood FROM item ORDER BY id;
-- fails
SELECT 'blue'::cheerful;
-- fails
ALTER DOMAIN mood SET NOT NULL;
-- fails
ALTER TYPE code ADD VALUE 'a';
ALTER DOMAIN positive RENAME TO natural_number;
-- fails
SELECT 0::natural_number;
COMMENT ON DOMAIN small IS 'One digit';

-- The catalog.
SELECT typname, typtype, typcategory, typlen, typnotnull, format_type(typbasetype, typtypmod), typndims, typelem::int, pg_get_expr(typdefaultbin, 0), obj_description(oid, 'pg_type') FROM pg_type WHERE typname IN ('natural_number', 'small', 'price', 'pair', 'cheerful') ORDER BY typname;
SELECT conname, contype, conrelid::int, pg_get_constraintdef(oid, true) FROM pg_constraint WHERE contypid = 'pair'::regtype;
SELECT domain_name::text, data_type::text, character_maximum_length::int, numeric_precision::int, numeric_scale::int, datetime_precision::int, udt_schema::text, udt_name::text FROM information_schema.domains WHERE domain_schema = 'public' ORDER BY 1;
SELECT constraint_name::text, domain_name::text FROM information_schema.domain_constraints JOIN information_schema.check_constraints USING (constraint_schema, constraint_name) WHERE domain_schema = 'public' ORDER BY 1;
SELECT column_name::text, data_type::text, is_nullable::text, character_maximum_length::int, numeric_scale::int, domain_name::text, udt_name::text FROM information_schema.columns WHERE table_name = 'item' ORDER BY ordinal_position;

-- Dropping.
CREATE DOMAIN numbered AS bigint DEFAULT nextval('tickets');
-- fails
DROP SEQUENCE tickets;
DROP DOMAIN numbered, moment;
DROP DOMAIN IF EXISTS numbered;
DROP SEQUENCE tickets;
-- fails
DROP DOMAIN natural_number;
-- fails
DROP TYPE mood;
DROP TYPE mood CASCADE;
DROP DOMAIN natural_number CASCADE;
SELECT * FROM item ORDER BY ticket;
SELECT * FROM part;
SELECT typname FROM pg_type WHERE typtype = 'd' AND typnamespace = 'public'::regnamespace ORDER BY 1;
