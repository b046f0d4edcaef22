-- Functions in LANGUAGE sql.

CREATE TABLE item (id int PRIMARY KEY, name varchar(10), price numeric(6, 2), maker int);
INSERT INTO item VALUES (1, 'bolt', 0.25, 1), (2, 'nut', 0.10, 1), (3, 'gear', 12.00, 2), (4, NULL, NULL, NULL);

-- The three forms of a body.
CREATE FUNCTION add(int, int) RETURNS int AS 'SELECT $1 + $2;' LANGUAGE sql IMMUTABLE;
CREATE FUNCTION gross(net numeric, rate numeric DEFAULT 0.2) RETURNS numeric RETURN round(net * (1 + rate), 2);
CREATE FUNCTION stock(maker int) RETURNS bigint LANGUAGE sql STABLE BEGIN ATOMIC SELECT count(*) FROM item WHERE maker = stock.maker; END;
SELECT add(1, 2), add('3', 4::smallint), add(NULL, 1), public.add(add(1, 1), add(2, 2));
SELECT id, gross(price), gross(price, 0), gross(rate => 1, net => price), gross(price, rate := 0.5), stock(maker) FROM item;
SELECT add(1); -- fails
SELECT add(1.5, 2); -- fails
SELECT gross(1, net => 2); -- fails
SELECT gross(rate => 2); -- fails
SELECT gross(net => 1, 2); -- fails
SELECT add(DISTINCT 1, 2); -- fails
SELECT add(1, 2) OVER (); -- fails
SELECT stock(maker), count(*) FROM item GROUP BY stock(maker) HAVING stock(maker) > 0 ORDER BY stock(maker);
SELECT DISTINCT stock(maker) FROM item ORDER BY stock(maker);
SELECT add(count(*)::int, max(id)), sum(add(id, id)) FROM item;
SELECT add(generate_series(1, 2), 10);
PREPARE sum_of AS SELECT add($1, $2), stock($1);
EXECUTE sum_of(1, 2);

-- A column hides a parameter, and a scalar function gives the first row.
CREATE FUNCTION hidden(id int) RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM item WHERE id = id';
CREATE FUNCTION dearest(m int) RETURNS text LANGUAGE sql AS 'SELECT name FROM item WHERE maker = m ORDER BY price DESC';
CREATE FUNCTION nested_sum(n int) RETURNS bigint LANGUAGE sql AS 'SELECT (SELECT sum(n) FROM item) FROM item';
CREATE FUNCTION rounded(x numeric) RETURNS int LANGUAGE sql AS 'SELECT x';
CREATE FUNCTION short(t text) RETURNS varchar(2) LANGUAGE sql AS 'SELECT t';
CREATE FUNCTION factorial_of(n int) RETURNS numeric LANGUAGE sql AS 'WITH RECURSIVE f (i, p) AS (SELECT 1, 1::numeric UNION ALL SELECT i + 1, p * (i + 1) FROM f WHERE i < n) SELECT max(p) FROM f';
CREATE FUNCTION nothing() RETURNS void LANGUAGE sql AS 'SELECT 5';
SELECT hidden(1), dearest(1), dearest(9), nested_sum(2), rounded(2.5), short('abcdef'), nothing() IS NULL;
SELECT id, factorial_of(id) FROM item;

-- STRICT.
CREATE FUNCTION or_zero(x int) RETURNS int STRICT RETURN coalesce(x, 0);
CREATE FUNCTION first_of(a int, b int) RETURNS int RETURNS NULL ON NULL INPUT RETURN a + 1;
CREATE FUNCTION counted(m int) RETURNS SETOF bigint STRICT LANGUAGE sql AS 'SELECT count(*) FROM item WHERE maker = m';
SELECT or_zero(maker), first_of(id, maker) FROM item;
SELECT id, c FROM item LEFT JOIN counted(maker) c ON true;
ALTER FUNCTION or_zero CALLED ON NULL INPUT;
SELECT or_zero(NULL);

-- A volatile argument is evaluated once, and a volatile body at each call.
CREATE SEQUENCE ticks;
CREATE FUNCTION twice(n bigint) RETURNS text STRICT RETURN n || ',' || n;
CREATE FUNCTION twice_over(n bigint) RETURNS text STRICT LANGUAGE sql AS $$ SELECT n || ',' || n FROM item $$;
CREATE FUNCTION both_rows(n bigint) RETURNS SETOF bigint LANGUAGE sql AS 'SELECT n UNION ALL SELECT n';
CREATE FUNCTION tick() RETURNS bigint LANGUAGE sql AS $$ SELECT (SELECT nextval('ticks')) $$;
SELECT twice(nextval('ticks')), twice_over(nextval('ticks'));
SELECT * FROM both_rows(nextval('ticks'));
SELECT count(DISTINCT tick()) FROM item;
CREATE TABLE ticket (n int, code text DEFAULT twice(nextval('ticks')));
INSERT INTO ticket (n) VALUES (1), (2) RETURNING *;
CREATE FUNCTION parity() RETURNS text RETURN CASE nextval('ticks') % 2 WHEN 0 THEN 'even' WHEN 1 THEN 'odd' END;
CREATE TABLE stub (n int, serial bigint DEFAULT tick(), best text DEFAULT dearest(1), side text DEFAULT parity() CHECK (parity() IS NOT NULL));
INSERT INTO stub (n, side) VALUES (1, 'none') RETURNING n, best;
ALTER TABLE stub DROP CONSTRAINT stub_check;
INSERT INTO stub (n, side) SELECT id, 'none' FROM item;
INSERT INTO stub VALUES (7, 0, DEFAULT, DEFAULT), (8, 0, 'pin', DEFAULT);
UPDATE stub SET best = DEFAULT WHERE n = 8;
SELECT count(DISTINCT serial), count(DISTINCT best), count(DISTINCT side) FROM stub;
DROP TABLE stub;

-- Sets and rows.
CREATE FUNCTION up_to(n int) RETURNS SETOF int LANGUAGE sql AS 'SELECT generate_series(1, n)';
CREATE FUNCTION made_by(m int) RETURNS SETOF item LANGUAGE sql STABLE AS 'SELECT * FROM item WHERE maker = m ORDER BY id';
CREATE FUNCTION cheapest(n int) RETURNS TABLE (label text, cents int) LANGUAGE sql AS 'SELECT name, price * 100 FROM item ORDER BY price LIMIT n';
CREATE FUNCTION divide(a int, b int, OUT quotient int, OUT int) LANGUAGE sql AS 'SELECT a / b, a % b';
CREATE FUNCTION bump(INOUT n int) LANGUAGE sql AS 'SELECT n + 1';
CREATE FUNCTION one_item(int) RETURNS item LANGUAGE sql AS 'SELECT i FROM item i WHERE id = $1';
CREATE FUNCTION pairs() RETURNS SETOF record LANGUAGE sql AS 'SELECT id, name FROM item';
CREATE FUNCTION caption(i item) RETURNS text LANGUAGE sql AS $$ SELECT i.name || ':' || $1.id || ':' || (i).price $$;
SELECT * FROM up_to(2);
SELECT * FROM up_to(2) u;
SELECT id, n FROM item, up_to(maker) n;
SELECT id, up_to(maker), generate_series(1, 1) FROM item;
SELECT * FROM made_by(1) WITH ORDINALITY;
SELECT made_by(1);
SELECT (made_by(2)).*;
SELECT m, to_jsonb(m) FROM made_by(2) m;
SELECT * FROM cheapest(2) c (a);
SELECT * FROM ROWS FROM (cheapest(2), up_to(3), divide(7, 2)) WITH ORDINALITY;
SELECT divide(7, 2), (divide(7, 2)).quotient, bump(1);
SELECT * FROM divide(7, 2), bump(1) b, add(1, 2) a;
SELECT * FROM one_item(1) UNION ALL SELECT * FROM one_item(9);
SELECT one_item(2), one_item(9), (one_item(3)).name;
SELECT * FROM pairs() p (n bigint, t text);
SELECT * FROM pairs(); -- fails
SELECT * FROM pairs() p (n int); -- fails
SELECT * FROM made_by(1) p (n int); -- fails
SELECT caption(item), caption(i.*) FROM item JOIN item i USING (id);
SELECT caption(ROW(7, 'pin', 1, 2)), caption(one_item(1)), caption(NULL);
CREATE FUNCTION repeated(i item) RETURNS SETOF item LANGUAGE sql AS 'SELECT i.* FROM up_to(2)';
SELECT r.* FROM item, repeated(item) r WHERE item.id = 1;
SELECT 1 WHERE up_to(1) = 1; -- fails
SELECT * FROM up_to(up_to(1)); -- fails

-- Variadic and polymorphic parameters, and overloads.
CREATE FUNCTION smallest(VARIADIC xs numeric[]) RETURNS numeric LANGUAGE sql AS 'SELECT min(x) FROM unnest(xs) x';
CREATE FUNCTION head(anyarray) RETURNS anyelement LANGUAGE sql AS 'SELECT $1[1]';
CREATE FUNCTION pair(anycompatible, anycompatible) RETURNS anycompatiblearray LANGUAGE sql AS 'SELECT ARRAY[$1, $2]';
CREATE FUNCTION how_many(VARIADIC anyarray) RETURNS int LANGUAGE sql AS 'SELECT cardinality($1)';
SELECT smallest(3, 1.5, 2), smallest(VARIADIC ARRAY[4, 5]), smallest(VARIADIC xs => ARRAY[6.5]), smallest(VARIADIC (SELECT array_agg(price) FROM item));
SELECT smallest(); -- fails
SELECT head(ARRAY[1, 2]), head(ARRAY['a']), pair(1, 2.5), how_many(true, false);
CREATE FUNCTION start_of(anyrange) RETURNS anyelement LANGUAGE sql AS 'SELECT lower($1)';
SELECT start_of(int4range(2, 5)), head(ARRAY[[1], [2]]);
SELECT head(1); -- fails
SELECT head('{1}'); -- fails
CREATE FUNCTION kind(int) RETURNS text RETURN 'int';
CREATE FUNCTION kind(text) RETURNS text RETURN 'text';
CREATE FUNCTION kind(double precision) RETURNS text RETURN 'float';
CREATE FUNCTION kind(a date, b int DEFAULT 0) RETURNS text RETURN 'two';
CREATE FUNCTION kind(a date) RETURNS text RETURN 'one';
SELECT kind(1), kind('1'), kind(1.5), kind(date '2024-01-01', 1);
SELECT kind(date '2024-01-01'); -- fails
CREATE FUNCTION upper(int) RETURNS int RETURN $1 + 1;
CREATE FUNCTION upper(text) RETURNS text RETURN 'mine';
SELECT upper(1), upper('a'), public.upper('a');
SET search_path = public, pg_catalog;
SELECT upper('a'), pg_catalog.upper('a');
RESET search_path;
DROP FUNCTION public.upper(text), upper(int);

-- A quoted body is read by the caller's search path, unless the function sets one.
CREATE SCHEMA other;
CREATE TABLE other.item (id int);
CREATE FUNCTION items() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM item';
CREATE FUNCTION own_items() RETURNS bigint LANGUAGE sql SET search_path = public AS 'SELECT items()';
SET search_path = other, public;
SELECT items(), own_items(), stock(1);
RESET search_path;
SET check_function_bodies = false;
CREATE FUNCTION early() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM late';
RESET check_function_bodies;
CREATE VIEW of_early AS SELECT early();
SELECT early(); -- fails
CREATE TABLE late (n int);
SELECT * FROM of_early;
DROP VIEW of_early;
DROP TABLE late;

-- Mistakes in a definition.
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT true'; -- fails
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT 1, 2'; -- fails
CREATE FUNCTION bad() RETURNS item LANGUAGE sql AS 'SELECT 1'; -- fails
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS ''; -- fails
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELEC 1'; -- fails
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT n FROM late'; -- fails
CREATE FUNCTION bad(int) RETURNS int LANGUAGE sql AS 'SELECT $2'; -- fails
CREATE FUNCTION bad() LANGUAGE sql AS 'SELECT 1'; -- fails
CREATE FUNCTION bad() RETURNS int AS 'SELECT 1'; -- fails
CREATE FUNCTION bad() RETURNS int LANGUAGE sql; -- fails
CREATE FUNCTION bad() RETURNS int LANGUAGE cobol AS ''; -- fails
CREATE FUNCTION bad(OUT a int) RETURNS text RETURN 1; -- fails
CREATE FUNCTION bad(a int, a int) RETURNS int RETURN 1; -- fails
CREATE FUNCTION bad(a int DEFAULT 1, b int) RETURNS int RETURN 1; -- fails
CREATE FUNCTION bad(a int DEFAULT true) RETURNS int RETURN 1; -- fails
CREATE FUNCTION bad(VARIADIC a int) RETURNS int RETURN 1; -- fails
CREATE FUNCTION bad(a int) RETURNS anyelement LANGUAGE sql AS 'SELECT 1'; -- fails
CREATE FUNCTION bad(a anyelement) RETURNS int RETURN 1; -- fails
CREATE FUNCTION bad() RETURNS int ROWS 5 RETURN 1; -- fails
CREATE FUNCTION bad() RETURNS int STABLE IMMUTABLE RETURN 1; -- fails
CREATE FUNCTION bad() RETURNS trigger LANGUAGE sql AS 'SELECT 1'; -- fails
CREATE FUNCTION bad(a nowhere) RETURNS int RETURN 1; -- fails
CREATE FUNCTION add(int, int) RETURNS int RETURN 1; -- fails
CREATE OR REPLACE FUNCTION add(int, int) RETURNS bigint RETURN 1; -- fails
CREATE OR REPLACE FUNCTION or_zero(y int) RETURNS int RETURN 1; -- fails
CREATE OR REPLACE FUNCTION gross(net numeric, rate numeric) RETURNS numeric RETURN 1; -- fails

-- Stored expressions.
CREATE FUNCTION is_even(n int) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT n % 2 = 0';
CREATE FUNCTION slug(t text) RETURNS text IMMUTABLE STRICT PARALLEL SAFE RETURN lower(replace(t, ' ', '-'));
CREATE FUNCTION noisy(n int) RETURNS float8 RETURN n * random();
CREATE DOMAIN even AS int CHECK (is_even(VALUE));
CREATE TABLE page (n int DEFAULT add(1, 1) CHECK (is_even(n)), title text, path text GENERATED ALWAYS AS (slug(title)) STORED, m even);
CREATE UNIQUE INDEX by_slug ON page (slug(title)) WHERE is_even(n);
CREATE INDEX ON page (noisy(n)); -- fails
INSERT INTO page (title) VALUES ('Big News') RETURNING *;
INSERT INTO page (title) VALUES ('big news'); -- fails
INSERT INTO page (title) VALUES ('big news') ON CONFLICT (slug(title)) WHERE is_even(n) DO NOTHING;
INSERT INTO page (n) VALUES (3); -- fails
INSERT INTO page (m) VALUES (3); -- fails
CREATE VIEW priced AS SELECT id, gross(price), stock(maker) FROM item;
ALTER FUNCTION slug RENAME TO url_part;
ALTER FUNCTION gross(numeric, numeric) SET SCHEMA other;
ALTER FUNCTION add RENAME TO first_of; -- fails
CREATE FUNCTION gross(numeric) RETURNS numeric RETURN 0;
SELECT * FROM priced;
SELECT pg_get_indexdef('by_slug'::regclass);
BEGIN;
CREATE OR REPLACE FUNCTION add(int, int) RETURNS int RETURN $1 + $2 + 2;
INSERT INTO page (title) VALUES ('Later') RETURNING *;
ROLLBACK;
EXECUTE sum_of(1, 2);

-- The catalogs.
CREATE FUNCTION shown(a item.id%TYPE, VARIADIC b text[] DEFAULT '{}', OUT c int, OUT text) LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SECURITY DEFINER COST 5 SET search_path = public, "My x" SET work_mem = '5MB' AS $$SELECT 1, '$function$'$$;
COMMENT ON FUNCTION shown IS 'An example';
SELECT pg_get_functiondef('shown'::regproc), pg_get_functiondef('cheapest(int)'::regprocedure), obj_description('shown'::regproc, 'pg_proc');
SELECT oid::regprocedure::text, pg_get_function_arguments(oid), pg_get_function_identity_arguments(oid), pg_get_function_result(oid), pg_function_is_visible(oid), procost, prorows, provariadic, prokind, prosecdef, proisstrict, proretset, provolatile, proparallel, pronargs, pronargdefaults, proallargtypes, proargmodes, proargnames, prosrc, proconfig FROM pg_proc WHERE proname IN ('shown', 'cheapest', 'made_by', 'gross', 'head', 'bump', 'caption');
SELECT 'kind'::regproc; -- fails
SELECT to_regprocedure('kind(bytea)'), 'caption(item)'::regprocedure::text;
SELECT routine_name::text, data_type::text, routine_body::text, external_language::text, is_deterministic::text, security_type::text FROM information_schema.routines WHERE routine_schema = 'public' AND routine_name IN ('shown', 'add');
SELECT ordinal_position::int, parameter_mode::text, parameter_name::text, data_type::text, parameter_default::text FROM information_schema.parameters WHERE specific_name LIKE 'shown\_%';

-- Privileges.
DROP ROLE IF EXISTS function_caller;
CREATE ROLE function_caller;
GRANT USAGE ON SCHEMA public TO function_caller;
CREATE FUNCTION trusted_items() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT items()';
CREATE FUNCTION is_owner() RETURNS boolean SECURITY DEFINER RETURN current_user <> 'function_caller';
REVOKE EXECUTE ON FUNCTION add(int, int), bump FROM PUBLIC;
GRANT ALL ON ROUTINE bump(int) TO function_caller;
GRANT SELECT ON FUNCTION bump TO function_caller; -- fails
SELECT has_function_privilege('function_caller', 'add(int, int)', 'EXECUTE'), has_function_privilege('function_caller', 'bump(int)', 'EXECUTE');
SET ROLE function_caller;
SELECT trusted_items(), is_owner(), bump(1);
SELECT items(); -- fails
SELECT add(1, 2); -- fails
SELECT other.gross(1); -- fails
DROP FUNCTION bump; -- fails
CREATE OR REPLACE FUNCTION or_zero(x int) RETURNS int RETURN 1; -- fails
RESET ROLE;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO function_caller;
ALTER FUNCTION nothing() OWNER TO function_caller;
DROP ROLE function_caller; -- fails
DROP OWNED BY function_caller;
DROP ROLE function_caller;
SELECT nothing(); -- fails

-- Dropping.
DROP FUNCTION kind; -- fails
DROP FUNCTION kind(bytea); -- fails
DROP FUNCTION IF EXISTS kind(bytea), absent, nowhere.f(), kind(nowhere);
DROP ROUTINE kind(a date, OUT x int), kind(int);
DROP FUNCTION is_even; -- fails
DROP FUNCTION is_even, add CASCADE;
INSERT INTO page (n, title, m) VALUES (3, 'big news', 5) RETURNING *;
DROP FUNCTION url_part CASCADE;
SELECT * FROM page;
DROP VIEW priced;
ALTER TABLE item DROP maker; -- fails
DROP TABLE item; -- fails
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE FUNCTION is_high(m mood DEFAULT 'high') RETURNS boolean RETURN m = 'high';
CREATE FUNCTION cheered() RETURNS boolean RETURN is_high();
ALTER TYPE mood RENAME VALUE 'high' TO 'top';
SELECT is_high('top'), is_high('low'), cheered();
DROP TYPE mood; -- fails
DROP TYPE mood CASCADE;
DROP TABLE item CASCADE;
DROP SCHEMA other CASCADE;
SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace;
