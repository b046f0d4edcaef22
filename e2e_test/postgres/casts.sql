-- Casts, and the types that operators and constructs settle on.

-- Numbers
SELECT 0.5::float8::integer, 1.5::real::smallint, (-2.5)::float8::bigint, 0.5::integer, (-0.5)::integer, 2147483647.4::integer, (-2147483648.5)::float8::integer;
SELECT 9223372036854775807::real, 9007199254740993::float8, 16777217::real::integer, (-9223372036854775808)::float8::bigint;
SELECT 0.1::real::numeric, 1e-20::float8::numeric, 123456789.123::real::numeric, 'Infinity'::real::numeric, 'NaN'::numeric::real, 1e-310::float8, 0.0::float8;
SELECT 'Infinity'::float8::real, 1e-40::float8::real, 1.23456789012345678::float8, 1.23456789::real;
-- fails
SELECT 9223372036854775807::float8::bigint;
-- fails
SELECT 32767.5::smallint;
-- fails
SELECT 2147483647.5::float8::integer;
-- fails
SELECT 'Infinity'::numeric::integer;
-- fails
SELECT 'Infinity'::real::integer;
-- fails
SELECT 1e400::float8;
-- fails
SELECT 1e-50::float8::real;
-- fails
SELECT 1e39::real;

-- Booleans, "char" and OIDs
SELECT (-3)::boolean, false::integer, true::varchar, true::char(2), 'on'::text::boolean, true::name;
SELECT 65::"char", 'A'::"char"::integer, 'xyz'::text::"char", (-1)::"char", (-1)::"char"::integer, 0::"char"::text, 'q'::"char"::varchar;
SELECT (-1)::oid, 4294967295::oid::integer, 4294967295::oid::bigint, 23::regtype, 1007::oid::regtype::text, 0::regclass, 25::regtype::integer;
SELECT 'int4'::regtype::oid, 'timestamptz'::regtype, '{int2,text}'::regtype[], to_regtype('nothing'), to_regclass('nothing');
-- fails
SELECT 1::bigint::boolean;
-- fails
SELECT true::numeric;
-- fails
SELECT 200::"char";
-- fails
SELECT 4294967296::oid;
-- fails
SELECT 1.5::oid;

-- Text
SELECT 'a  '::char(4)::text || '|', 'a  '::char(4)::varchar || '|', 'a  '::varchar::char(2) || '|', '12 '::char(4)::integer, length(repeat('x', 70)::name);
SELECT 1.50::text, 1e100::float8::varchar, ARRAY[true]::text, '\x61'::bytea::text, 'a'::text::bytea, '{1,2}'::text::integer[], DATE '2020-01-02'::char(4);
-- fails
SELECT '1.5'::text::integer;
-- fails
SELECT 1::bytea;
-- fails
SELECT 'a'::bytea::uuid;

-- Dates and times
SELECT 'infinity'::date::timestamp, '-infinity'::timestamptz::date, 'infinity'::timestamp::time, TIMESTAMP '1999-12-31 23:59:59.9'::date, TIMESTAMPTZ '2020-01-01 01:00+05'::time;
SELECT TIME '24:00'::interval, INTERVAL '-1 hour'::time, INTERVAL '3 days 25 hours'::time, DATE '2020-01-01'::timestamptz;
-- fails
SELECT DATE '2020-01-01'::time;
-- fails
SELECT INTERVAL '1 day'::integer;
-- fails
SELECT '5874897-01-01'::date::timestamp;

-- JSON
SELECT '{"b": 1,  "a": 2}'::json::jsonb, '{"b":1}'::jsonb::json, '2.5'::jsonb::smallint, '1e2'::jsonb::float8, '"a"'::jsonb::text, '[1]'::text::jsonb;
-- fails
SELECT 'null'::jsonb::integer;
-- fails
SELECT '1'::jsonb::boolean;
-- fails
SELECT '1'::json::integer;
-- fails
SELECT 1::jsonb;

-- Arrays
SELECT '{1.5,NULL}'::numeric[]::integer[], '[0:1]={1,2}'::integer[]::text[], '{abc}'::text[]::varchar(2)[], '{t}'::boolean[]::text[], '{1}'::text[]::bigint[];
-- fails
SELECT '{1}'::integer[]::date[];
-- fails
SELECT 1::integer[];
-- fails
SELECT '{70000}'::integer[]::smallint[];

-- The types of results
SELECT pg_typeof(1::smallint % 2::bigint), pg_typeof(1::real * 1.0), pg_typeof(2 ^ 2), pg_typeof(2 ^ 2.0), pg_typeof(round(1)), pg_typeof(abs('1')), pg_typeof('a'), pg_typeof(NULL);
SELECT pg_typeof(greatest(1, 1::real, 1.0)), pg_typeof(least('a'::varchar, 'b'::text)), pg_typeof(coalesce('a'::char(1), 'b'::varchar)), pg_typeof(ARRAY[DATE '2020-01-01', TIMESTAMP '2020-01-01']), pg_typeof(coalesce('a'::name, 'b'::text));
SELECT format_type(1700, 655366), format_type(1043, 14), format_type(1042, NULL), format_type(1042, -1), format_type(1015, 14), format_type(1184, 3), format_type(999999999, NULL), format_type(NULL, 1);
SELECT 'a '::char(2) = 'a'::varchar, 'a '::char(2) = 'a '::text, 'a'::name < 'b'::varchar, 'a'::"char" = 'a'::text, 1::oid = 1, 0.1::real = 0.1::float8, 9007199254740993 = 9007199254740992::float8;
SELECT DATE '2020-01-01' = TIMESTAMP '2020-01-01', TIME '01:00' = INTERVAL '1 hour', 32767::smallint < 9223372036854775807, 1 = 1.0;
-- fails
SELECT coalesce(1, true);
-- fails
SELECT coalesce(DATE '2020-01-01', TIME '01:00');
-- fails
SELECT '{}'::json = '{}'::json;
-- fails
SELECT true = 1;
-- fails
SELECT '1'::text < 2;
