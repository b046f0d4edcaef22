-- pg_catalog and information_schema, where they do not depend on OIDs, the user or the database.

CREATE SCHEMA farm;
CREATE TABLE field (
    id serial PRIMARY KEY,
    name varchar(20) NOT NULL DEFAULT 'unnamed',
    gone integer,
    acres numeric(6,2) DEFAULT 1.5 CONSTRAINT has_area CHECK (acres > 0.0),
    code char(3),
    sown timestamp(3) with time zone DEFAULT now(),
    tags text[],
    rest interval day to second(2),
    CONSTRAINT field_names UNIQUE (code, name)
);
ALTER TABLE field DROP COLUMN gone;
CREATE TABLE farm."Harvest" (n bigint GENERATED ALWAYS AS IDENTITY (START 5 INCREMENT 2), field_id integer, tons real CHECK (field_id > 0), day date, note text DEFAULT 'none'::TEXT);
CREATE INDEX harvest_by_day ON farm."Harvest" (day DESC, field_id NULLS FIRST);
CREATE UNIQUE INDEX harvest_notes ON farm."Harvest" (lower(note), (field_id + 1)) WHERE field_id > 10;
CREATE SEQUENCE farm.ticket AS smallint START 3 MAXVALUE 90 CYCLE;
CREATE VIEW big_fields AS SELECT id, name FROM field WHERE acres > 10;
COMMENT ON TABLE field IS 'Land';
COMMENT ON COLUMN field.acres IS 'Area';
COMMENT ON SCHEMA farm IS 'Yields';

-- Relations and columns. What serves another relation (kind t) is in pg_toast there, and beside it here.
SELECT oid::regclass::text, relkind, relnatts, relchecks, relhasindex, relhasrules, relpersistence, relreplident, relispopulated, pg_table_is_visible(oid)
FROM pg_class WHERE relnamespace IN ('public'::regnamespace, 'farm'::regnamespace) AND relkind <> 't';
SELECT attnum, attname, format_type(atttypid, atttypmod), attlen, attndims, attbyval, attalign, attstorage, attnotnull, atthasdef, attisdropped, attcollation
FROM pg_attribute WHERE attrelid = 'field'::regclass AND attnum > 0 ORDER BY attnum;
SELECT adrelid::regclass::text, adnum, pg_get_expr(adbin, adrelid) FROM pg_attrdef;
SELECT tableoid::regclass::text, relname FROM pg_class WHERE oid = 'field'::regclass;
SELECT i.tableoid FROM pg_class c LEFT JOIN pg_index i ON i.indrelid = c.oid WHERE c.relname = 'big_fields';
INSERT INTO field (code) VALUES ('a'), ('b');
SELECT tableoid::regclass::text, count(*) FROM field GROUP BY tableoid;
-- fails
SELECT tableoid FROM field, pg_class;
-- fails
SELECT tableoid FROM big_fields;
SELECT schemaname, tablename, hasindexes FROM pg_tables WHERE schemaname IN ('public', 'farm');
SELECT schemaname, viewname FROM pg_views WHERE schemaname = 'public';
SELECT sequencename, data_type, start_value, min_value, max_value, increment_by, cycle, last_value FROM pg_sequences;
SELECT nextval('farm.ticket');
SELECT last_value FROM pg_sequences WHERE sequencename = 'ticket';
SELECT pg_get_serial_sequence('field', 'id'), pg_get_serial_sequence('farm."Harvest"', 'n');

-- Indexes and constraints
SELECT indexrelid::regclass::text, indnatts, indisunique, indisprimary, indisvalid, indkey, indkey[0], indoption, pg_get_expr(indpred, indrelid)
FROM pg_index WHERE indrelid IN ('field'::regclass, 'farm."Harvest"'::regclass);
SELECT indexname, indexdef FROM pg_indexes WHERE schemaname IN ('public', 'farm');
SELECT k, pg_get_indexdef('farm.harvest_notes'::regclass, k, true) FROM generate_series(0, 3) k;
SELECT conname, contype, conkey, conindid::regclass::text, pg_get_constraintdef(oid), pg_get_constraintdef(oid, true)
FROM pg_constraint WHERE connamespace IN ('public'::regnamespace, 'farm'::regnamespace);
SELECT pg_get_indexdef(0), pg_get_constraintdef(0), pg_get_viewdef(0), pg_table_is_visible(0), pg_relation_size(0);

SELECT k, p, pg_index_column_has_property('farm.harvest_by_day'::regclass, k, p)
FROM generate_series(0, 3) k, unnest(ARRAY['asc', 'DESC', 'nulls_first', 'nulls_last', 'orderable', 'other']) p;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
COMMIT;

-- Comments and dependencies
SELECT classoid::regclass::text, objsubid, description FROM pg_description WHERE objoid IN ('field'::regclass, 'farm'::regnamespace::oid);
SELECT obj_description('field'::regclass, 'pg_class'), col_description('field'::regclass, 4), obj_description('farm'::regnamespace, 'pg_namespace');
SELECT classid::regclass::text, refobjsubid, deptype FROM pg_depend
WHERE refobjid = 'field'::regclass AND classid <> 'pg_type'::regclass AND deptype <> 'i' AND (classid, deptype) <> ('pg_constraint'::regclass, 'n');
SELECT DISTINCT r.rulename, r.ev_class::regclass::text, d.refobjid::regclass::text, d.deptype
FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid WHERE r.ev_class = 'big_fields'::regclass AND (d.refobjid, d.deptype) <> (r.ev_class, 'n');

-- Types and functions
SELECT oid, typname, typlen, typbyval, typtype, typcategory, typispreferred, typelem, typarray, typinput::text, typsend::text, typalign, typstorage, typcollation
FROM pg_type WHERE typname IN ('bool', 'int2', 'int8', '_int8', 'float4', 'numeric', 'text', '_text', 'name', 'date', 'interval', 'uuid', 'jsonb', 'int2vector', 'regclass');
SELECT typname[0], typinput = 'pg_catalog.array_in'::regproc FROM pg_type WHERE oid IN (23, 1007);
SELECT i, ('ab'::name)[i] FROM unnest(ARRAY[-1, 0, 1, 2, 63, 64]) i;
SELECT proname, prokind, proretset, provolatile, pg_get_function_identity_arguments(oid), pg_get_function_result(oid) FROM pg_proc WHERE proname IN ('repeat', 'bool_and', 'row_number', 'random');
SELECT 'repeat'::regproc::text, 'repeat(text, int)'::regprocedure::text, to_regproc('no_such_function');
-- fails
SELECT 'abs'::regproc;
SELECT 'trigger'::regtype::oid, 'pg_catalog.internal'::regtype::text, format_type(3838, NULL), oidvectortypes(proargtypes) FROM pg_proc WHERE proname = 'repeat';
SELECT '+(int, int)'::regoperator::text, '-(none, int8)'::regoperator::text, 'anyarray'::regtype::oid;
SELECT n, pg_describe_object('pg_class'::regclass, 'field'::regclass, n) FROM unnest(ARRAY[0, 2, 99]) n;
SELECT pg_describe_object('pg_namespace'::regclass, 'farm'::regnamespace, 0), pg_describe_object('pg_type'::regclass, 23, 0);
SELECT * FROM pg_partition_tree('field');
SELECT pg_encoding_to_char(encoding) FROM pg_database WHERE datname = current_database();
SELECT * FROM pg_options_to_table(ARRAY['a=1', 'b=x=y', 'c']);
SELECT word, catcode FROM pg_get_keywords() WHERE word IN ('select', 'vacuum');
SELECT name, utc_offset, is_dst FROM pg_timezone_names WHERE name = 'Asia/Tokyo';
SELECT name, setting, vartype, context FROM pg_settings WHERE name IN ('array_nulls', 'max_index_keys');
SELECT state, query FROM pg_stat_activity WHERE pid = pg_backend_pid();

-- information_schema
SELECT schema_name FROM information_schema.schemata WHERE schema_name IN ('farm', 'public', 'information_schema');
SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_schema IN ('public', 'farm');
SELECT table_name, column_name, ordinal_position, column_default, is_nullable, data_type, udt_name, character_maximum_length, character_octet_length,
       numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision, interval_type, is_identity, identity_generation, identity_start, identity_increment
FROM information_schema.columns WHERE table_schema IN ('public', 'farm');
SELECT table_name, constraint_type, count(*) FROM information_schema.table_constraints WHERE table_schema IN ('public', 'farm') GROUP BY 1, 2;
SELECT constraint_name, column_name, ordinal_position FROM information_schema.key_column_usage WHERE table_schema = 'public';
SELECT constraint_name, column_name FROM information_schema.constraint_column_usage WHERE table_schema = 'public';
SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema IN ('public', 'farm');
SELECT object_name, collection_type_identifier, data_type, udt_name, dtd_identifier FROM information_schema.element_types WHERE object_schema = 'public';
SELECT sequence_name, data_type, numeric_precision, start_value, maximum_value, cycle_option FROM information_schema.sequences;
SELECT view_name, table_name, column_name FROM information_schema.view_column_usage WHERE view_schema = 'public';
SELECT privilege_type, is_grantable FROM information_schema.table_privileges WHERE table_name = 'field';

-- After renames, and under another search path
ALTER TABLE field RENAME COLUMN acres TO hectares;
ALTER TABLE farm."Harvest" RENAME COLUMN field_id TO "Field";
ALTER SEQUENCE field_id_seq RENAME TO field_numbers;
SET search_path = farm;
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = 'has_area';
SELECT pg_get_indexdef('harvest_notes'::regclass);
SELECT column_default FROM information_schema.columns WHERE table_name = 'field' AND column_name = 'id';
RESET search_path;

-- A view holds on to the key that it groups by, and follows its table to another schema
CREATE TABLE barn (id integer PRIMARY KEY, name text);
INSERT INTO barn VALUES (1, 'red');
CREATE VIEW barn_names AS SELECT public.barn.name FROM barn GROUP BY public.barn.id;
CREATE VIEW barn_ids AS SELECT public.barn.id FROM public.barn GROUP BY id;
SELECT ev_class::regclass::text FROM pg_rewrite r JOIN pg_depend ON objid = r.oid AND classid = r.tableoid WHERE refclassid = 'pg_constraint'::regclass;
ALTER TABLE barn SET SCHEMA farm;
SELECT * FROM barn_names, barn_ids;
-- fails
ALTER TABLE farm.barn DROP CONSTRAINT barn_pkey;
ALTER TABLE farm.barn DROP CONSTRAINT barn_pkey CASCADE;
SELECT viewname FROM pg_views WHERE viewname LIKE 'barn%';

-- The session's own statements and cursors
PREPARE sown_on (date, int) AS SELECT $1 + $2;
SELECT name, parameter_types, from_sql, statement LIKE 'PREPARE sown_on%' FROM pg_prepared_statements WHERE from_sql;
DEALLOCATE sown_on;
SELECT name FROM pg_prepared_statements WHERE from_sql;
BEGIN;
DECLARE brief BINARY NO SCROLL CURSOR FOR SELECT 1;
DECLARE lasting SCROLL CURSOR WITH HOLD FOR SELECT 1;
SELECT name, is_holdable, is_binary, is_scrollable FROM pg_cursors WHERE name <> '';
COMMIT;
SELECT name FROM pg_cursors WHERE name <> '';
CLOSE lasting;

-- A transaction sees its own definitions
BEGIN;
CREATE TABLE fresh (a integer PRIMARY KEY);
SELECT relname, relkind FROM pg_class WHERE relname LIKE 'fresh%';
ROLLBACK;
SELECT relname FROM pg_class WHERE relname LIKE 'fresh%';
DROP SCHEMA farm CASCADE;
