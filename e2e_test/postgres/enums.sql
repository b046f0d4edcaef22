-- Enums: their values, their order, their casts, ALTER TYPE, DROP TYPE and their catalog rows.

CREATE TYPE stage AS ENUM ('lead', 'open', 'won', 'lost');
CREATE SCHEMA crm;
CREATE TYPE crm."Size" AS ENUM ('S', 'M', 'X L', '');
CREATE TYPE nothing AS ENUM ();
CREATE TYPE string AS ENUM ('g', 'd');
-- fails
CREATE TYPE stage AS ENUM ('a');
-- fails
CREATE TYPE twice AS ENUM ('a', 'a');
-- fails
CREATE TYPE long AS ENUM ('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa');
-- fails
CREATE TYPE nowhere.e AS ENUM ('a');
-- fails
CREATE TABLE stage (a int);

-- Literals and casts.
SELECT 'won'::stage, stage 'lead', CAST('open' AS public.stage), 'X L'::crm."Size", 'd'::string, NULL::nothing;
SELECT 'won'::stage::text, 'won'::stage::varchar(2), 'won'::text::stage, 'won'::varchar::stage, 'won'::stage::name;
SELECT '{won,lead,NULL}'::stage[], ARRAY['won', 'lost']::stage[], ARRAY['S'::crm."Size", 'X L', ''], '{won}'::_stage;
SELECT '{won,lead}'::stage[]::text[], '{won,lead}'::text[]::stage[], '{won,lead}'::stage[]::text;
-- fails
SELECT 'Won'::stage;
-- fails
SELECT ' won'::text::stage;
-- fails
SELECT '{won,nope}'::stage[];
-- fails
SELECT 1::stage;
-- fails
SELECT 'won'::stage::int;
-- fails
SELECT 'won'::stage::crm."Size";
-- fails
SELECT 'won'::stage(3);
-- fails
SELECT 'S'::"Size";
-- fails
SELECT 'won'::stage = 'won'::text;
-- fails
SELECT 'won'::stage = 'S'::crm."Size";
-- fails
SELECT 'won'::stage LIKE 'w%';
-- fails
SELECT upper('won'::stage);
-- fails
SELECT coalesce('won'::stage, 'S'::crm."Size");
-- fails
SELECT 'won'::stage UNION SELECT 'won'::text;
SELECT 'won'::stage > 'open', 'lost'::stage BETWEEN 'lead' AND 'won', greatest('won'::stage, 'lead'), least('lost', 'open'::stage), nullif('won'::stage, 'won');
SELECT concat('won'::stage, 1), format('%s %L %I', 'won'::stage, 'lost'::stage, 'X L'::crm."Size"), 'is ' || 'won'::stage, quote_literal('won'::stage);
SELECT to_json('won'::stage), to_jsonb('{won,lost}'::stage[]), json_build_object('won'::stage, 'lost'::stage), row_to_json(ROW('won'::stage)), ROW('X L'::crm."Size", 1)::text;
SELECT * FROM jsonb_to_record('{"s": "won", "l": ["lead"]}') AS r (s stage, l stage[]);
SELECT enum_range(NULL::stage), enum_first(NULL::stage), enum_last('lead'::stage), enum_range('open'::stage, 'won'), enum_range(NULL, 'open'::stage), enum_range('won'::stage, NULL), enum_range('won'::stage, 'lead'), enum_range(NULL::nothing);
SELECT unnest(enum_range(NULL::stage)) ORDER BY 1 DESC;
-- fails
SELECT enum_first(NULL::nothing);
-- fails
SELECT enum_range(1);
SELECT pg_typeof('won'::stage)::text, pg_typeof('{S}'::crm."Size"[])::text, 'stage'::regtype::text, 'crm."Size"[]'::regtype::text, to_regtype('nope')::text, to_regtype('public.stage')::text;

-- Columns, keys and indexes.
CREATE TABLE quota (stage stage PRIMARY KEY, most int);
CREATE TABLE deal (id int PRIMARY KEY, stage stage NOT NULL DEFAULT 'open' REFERENCES quota, seen stage[] DEFAULT '{open}', size crm."Size" DEFAULT 'M'::crm."Size", note text, CONSTRAINT noted CHECK (stage <> 'won' OR note <> 'won'));
CREATE UNIQUE INDEX deal_stage ON deal (stage DESC, id);
CREATE INDEX deal_won ON deal (id) WHERE stage = 'won';
INSERT INTO quota SELECT s, n FROM unnest(enum_range(NULL::stage)) WITH ORDINALITY u (s, n);
INSERT INTO deal VALUES (1, 'won', '{lead,open,won}', 'S', 'a'), (2, 'lost', '{lead,lost}', NULL, 'won'), (3, 'lead', '{}', '', 'lead');
INSERT INTO deal (id) VALUES (4), (5) RETURNING *;
-- fails
INSERT INTO quota VALUES ('won', 0);
-- fails
INSERT INTO deal (id, stage) VALUES (6, 'won'::text);
-- fails
INSERT INTO deal (id, stage, note) VALUES (6, 'won', 'won');
-- fails
DELETE FROM quota WHERE stage = 'won';
-- fails
CREATE INDEX ON deal ((stage::text));
-- fails
CREATE INDEX ON deal ((note::stage));
-- fails
ALTER TABLE deal ADD label text GENERATED ALWAYS AS (stage::text) STORED;
UPDATE deal SET note = stage, seen[2] = 'open' WHERE id = 5 RETURNING *;
SELECT id, stage FROM deal ORDER BY stage, id;
SELECT * FROM quota WHERE stage > 'lead' ORDER BY stage DESC;
SELECT stage, count(*), min(size), max(seen) FROM deal GROUP BY stage ORDER BY 1;
SELECT min(stage), max(stage), array_agg(DISTINCT stage), string_agg(stage::text, ',' ORDER BY stage), mode() WITHIN GROUP (ORDER BY stage) FROM deal;
SELECT id, most FROM deal JOIN quota USING (stage) WHERE stage IN ('won', 'open') ORDER BY id;
SELECT id FROM deal WHERE stage = ANY (ARRAY['won'::public.stage, 'lost'::stage]) AND stage <> ALL ('{lead}') ORDER BY id;
SELECT id, seen @> '{lead}', seen && ARRAY[stage], seen || stage, array_position(seen, 'open'), seen[1], 'won' = ANY (seen) FROM deal ORDER BY id;
SELECT id, CASE stage WHEN 'won' THEN 'lost' ELSE stage END, rank() OVER (ORDER BY stage), lag(stage) OVER (ORDER BY id) FROM deal ORDER BY id;
SELECT stage FROM deal UNION SELECT 'lost' ORDER BY 1;
PREPARE by_stage (stage) AS SELECT id FROM deal WHERE stage >= $1 ORDER BY id;
EXECUTE by_stage ('won');

-- ADD VALUE.
ALTER TYPE stage ADD VALUE 'archived';
ALTER TYPE stage ADD VALUE 'cold' BEFORE 'lead';
ALTER TYPE stage ADD VALUE 'offer' AFTER 'open';
ALTER TYPE stage ADD VALUE 'demo' BEFORE 'offer';
ALTER TYPE stage ADD VALUE IF NOT EXISTS 'demo' AFTER 'won';
ALTER TYPE nothing ADD VALUE 'something';
-- fails
ALTER TYPE stage ADD VALUE 'demo';
-- fails
ALTER TYPE stage ADD VALUE 'x' AFTER 'y';
-- fails
ALTER TYPE nope ADD VALUE 'x';
INSERT INTO quota VALUES ('demo', 9), ('cold', 8), ('archived', 7), ('offer', 6);
SELECT * FROM quota ORDER BY stage;
EXECUTE by_stage ('demo');
SELECT enumlabel, enumsortorder FROM pg_enum WHERE enumtypid = 'stage'::regtype ORDER BY enumsortorder;
BEGIN;
ALTER TYPE stage ADD VALUE 'undone';
ROLLBACK;
-- fails
SELECT 'undone'::stage;

-- RENAME VALUE. Stored SQL keeps its meaning, even when another value takes the old label.
CREATE VIEW closed AS SELECT id, 'won'::stage AS best, 'won' AS word FROM deal WHERE stage IN ('won', 'lost');
ALTER TABLE deal ADD earlier stage DEFAULT 'won';
BEGIN;
ALTER TYPE stage RENAME VALUE 'won' TO 'signed';
SELECT * FROM deal ORDER BY id;
ROLLBACK;
SELECT * FROM deal ORDER BY id;
BEGIN;
ALTER TYPE stage RENAME VALUE 'won' TO 'signed';
ALTER TYPE stage RENAME VALUE 'open' TO 'won';
COMMIT;
-- fails
ALTER TYPE stage RENAME VALUE 'open' TO 'x';
-- fails
ALTER TYPE stage RENAME VALUE 'won' TO 'lost';
INSERT INTO deal (id, note) VALUES (6, 'won');
-- fails
INSERT INTO deal (id, stage, note) VALUES (7, 'signed', 'won');
SELECT * FROM deal ORDER BY id;
SELECT * FROM quota ORDER BY stage;
SELECT * FROM closed ORDER BY id;
SELECT id FROM deal WHERE stage = 'signed';
SELECT adnum, pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'deal'::regclass ORDER BY 1;

-- The catalog.
COMMENT ON TYPE stage IS 'Where a deal is';
SELECT typname, typtype, typcategory, typlen, typbyval, typalign, typstorage, typinput::text, typelem::regtype::text, typarray::regtype::text, typnamespace::regnamespace::text, pg_type_is_visible(oid), obj_description(oid, 'pg_type') FROM pg_type WHERE typname IN ('stage', '_stage', 'Size') ORDER BY typname;
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'deal'::regclass AND attnum > 0 ORDER BY attnum;
SELECT column_name::text, data_type::text, udt_schema::text, udt_name::text, column_default::text FROM information_schema.columns WHERE table_name = 'deal' ORDER BY ordinal_position;
SELECT data_type::text, udt_name::text FROM information_schema.element_types WHERE object_name = 'deal';
SELECT has_type_privilege('stage', 'USAGE');

-- Renaming and moving.
ALTER TYPE stage RENAME TO phase;
ALTER TYPE phase SET SCHEMA crm;
CREATE TYPE stage AS ENUM ('other');
-- fails
ALTER TYPE stage RENAME TO deal;
-- fails
ALTER TYPE crm.phase RENAME TO "Size";
SELECT *, pg_typeof(best)::text FROM closed ORDER BY id;
CREATE TABLE moved (s text);
INSERT INTO moved VALUES ('lost'), ('lead');
-- fails
ALTER TABLE moved ALTER s TYPE crm.phase;
ALTER TABLE moved ALTER s TYPE crm.phase USING s::crm.phase;
SELECT * FROM moved ORDER BY s;
ALTER TABLE moved ALTER s SET DEFAULT 'lead';
ALTER TYPE crm.phase RENAME VALUE 'lead' TO 'new';
ALTER TABLE moved ALTER s TYPE text;
INSERT INTO moved DEFAULT VALUES;
SELECT * FROM moved ORDER BY s;
ALTER TABLE moved ALTER s DROP DEFAULT;

-- Dropping.
DROP TYPE stage, nothing, string;
DROP TYPE IF EXISTS stage, nowhere.stage;
-- fails
DROP TYPE stage;
-- fails
DROP DOMAIN crm.phase;
-- fails
DROP TYPE crm.phase;
-- fails
DROP SCHEMA crm;
DROP TYPE crm.phase CASCADE;
SELECT * FROM deal ORDER BY id;
SELECT * FROM quota ORDER BY most;
-- fails
SELECT * FROM closed;
DROP SCHEMA crm CASCADE;
SELECT * FROM deal ORDER BY id;
SELECT count(*) FROM pg_enum;

-- Owners.
CREATE ROLE enum_owner;
GRANT USAGE ON SCHEMA public TO enum_owner;
CREATE TYPE owned AS ENUM ('a');
SET ROLE enum_owner;
SELECT 'a'::owned;
-- fails
ALTER TYPE owned ADD VALUE 'b';
-- fails
DROP TYPE owned;
-- fails
CREATE TYPE mine AS ENUM ('a');
RESET ROLE;
ALTER TYPE owned OWNER TO enum_owner;
SELECT pg_get_userbyid(typowner) FROM pg_type WHERE typname IN ('owned', '_owned');
-- fails
DROP ROLE enum_owner;
DROP OWNED BY enum_owner;
DROP ROLE enum_owner;
SELECT to_regtype('owned')::text;
