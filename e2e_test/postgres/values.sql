-- Literals, the text form of each type, conditional expressions and the names of columns.

-- Literals
SELECT 2147483647, 2147483648, -2147483648, 9223372036854775808, -9223372036854775808, 1., .5, 1e3, 1.50e-2, 00012;
SELECT 'it''s', E'a\tb\\\x41\101\u00e9', $$a'b$$, $x$ $$ $x$, U&'\0041\+01F600', N'wide';
SELECT 1 /* outer /* inner */ still */ + 2;
SELECT NULL, 'text', true, 't'::boolean, integer '7', bool 'no', double precision '1.5', varchar(2) 'abc', numeric(4,1) '1.25';
-- fails
SELECT 12abc;
-- fails
SELECT E'\u12';
-- fails
SELECT E'\xff';
-- fails
SELECT "";

-- Booleans and integers
SELECT ' YES '::boolean, 'of'::boolean, 'tr'::boolean, '0'::boolean, true > false, NULL AND false, NULL OR true, NOT NULL;
SELECT b, b IS TRUE, b IS NOT TRUE, b IS FALSE, b IS UNKNOWN, b IS NOT UNKNOWN, b ISNULL, b NOTNULL FROM (VALUES (true), (false), (NULL)) v (b);
-- fails
SELECT 'o'::boolean;
-- fails
SELECT 1 AND true;
-- fails
SELECT 1 IS TRUE;
SELECT ' +12 '::integer, '-32768'::smallint, 1::smallint + 1::smallint, 1::smallint * 1, 1 + 1::bigint, -7 / 2, -7 % 2;
-- fails
SELECT '1.0'::integer;
-- fails
SELECT ''::integer;
-- fails
SELECT '32768'::smallint;
-- fails
SELECT 2147483647 + 1;
-- fails
SELECT -2147483648 / -1;
-- fails
SELECT -32768::smallint;

-- Precedence
SELECT 2 + 3 * 4, -2 ^ 2, 2 ^ 3 ^ 2, 7 - 2 - 1, 1 + 2 || 'x', 'x' || 1 + 2, 1 << 2 + 1, 6 & 3 | 8, 1 | 2 & 4, @ -3 + 1, 2 * 3 % 4;
SELECT NOT 1 = 2, 1 = 1 IS TRUE, 1 + 1 IS NULL, true OR false AND false, 1 < 2 IS NULL;
SELECT 1 BETWEEN 0 AND 2 AND true, 'a' || 'b' LIKE 'ab', 1 IN (1) = true, NOT NULL IS NULL, 1 IS DISTINCT FROM 2 AND false, 3 OPERATOR(pg_catalog.+) 4 * 2;
-- fails
SELECT 1 = 1 = true;
SELECT 1+-2, 1*-2, 1<-2, 1 != 2, - - 1, +1;

-- Floats and numerics
SELECT 1e15::float8, 1e14::float8, 0.0001::float8, 0.00001::float8, 1e6::real, 100000::real, '-0'::float8, 'inf'::real, '-INFINITY'::float8, 'nan'::float8, 0.1::float8 + 0.2;
SELECT 'NaN'::float8 = 'NaN', 'NaN'::float8 > 'Infinity', 0::float8 = '-0', 'NaN'::numeric > 1e100, 1::float(24), 1::float(25);
-- fails
SELECT 1::float(54);
-- fails
SELECT 1e308::float8 * 10;
SELECT 1.10 + 2.205, 1.10 * 2.205, 1 / 3.0, 1000000 / 3.0, 0.000001 / 3, 10.5 % 3, 2.0 ^ 10, 1e-5 * 1e5;
SELECT 12.345::numeric(4,2), 12.5::numeric(2), 0.00123::numeric(3,5), 12345::numeric(3,-2), 'NaN'::numeric(2,1), 1::dec(3,1);
-- fails
SELECT 99.995::numeric(4,2);
-- fails
SELECT 'Infinity'::numeric(4,2);
-- fails
SELECT 1::numeric(0);
-- fails
SELECT 1::numeric(1001);

-- Characters, bytes and UUIDs
SELECT 'ab'::char(4), 'ab'::char(4) || '|', length('ab'::char(4)), octet_length('ab'::char(4)), 'ab'::char(4) = 'ab  ', 'ab '::varchar = 'ab', 'abc'::char, 'ab'::char(4) LIKE 'ab', 'ab '::bpchar;
SELECT 'B' < 'a', 'é' > 'z', '' < ' ', 'a' COLLATE "C" < 'b', 'héllo'::varchar(2), repeat('x', 70)::name;
-- fails
SELECT 'a'::varchar(0);
-- fails
SELECT 1 COLLATE "C";
-- fails
SELECT 'a'::text(3);
SELECT '\x00 fF'::bytea, 'a\\b\001'::bytea, ''::bytea, 'é'::bytea, '\x01'::bytea < '\x0100', '\x01'::bytea || '\x02';
-- fails
SELECT '\x0'::bytea;
-- fails
SELECT 'a\9'::bytea;
SELECT '{0A1B2C3D-4E5F-6071-8293-A4B5C6D7E8F9}'::uuid, '0a1b2c3d4e5f60718293a4b5c6d7e8f9'::uuid, '0a1b-2c3d-4e5f-6071-8293-a4b5-c6d7-e8f9'::uuid, gen_random_uuid() <> gen_random_uuid();
-- fails
SELECT '0a1b2c3d'::uuid;

-- Comparisons
SELECT 2 BETWEEN 3 AND 1, 2 BETWEEN SYMMETRIC 3 AND 1, 2 NOT BETWEEN NULL AND 1, 2 BETWEEN NULL AND 3, 2 NOT BETWEEN SYMMETRIC 3 AND 1, 'b' BETWEEN 'a' AND 'c';
SELECT 1 IN (1, NULL), 1 IN (2, NULL), 1 NOT IN (2, NULL), NULL IN (1), 1 IN (1.0, '2'), '1' IN (1, 2), NULL IS NOT DISTINCT FROM NULL, 1 IS DISTINCT FROM 1.0;
-- fails
SELECT 1 IN ('a');
-- fails
SELECT 1 IN (true);
SELECT num_nulls(1, NULL, 'a'), num_nonnulls(1, NULL, 'a');

-- Rows
SELECT ROW(1, 'a b', NULL, '', 'q"', ARRAY[1, 2], ROW(true)), (1, 2), ROW();
SELECT (1, 2) < (1, 3), (1, NULL) < (2, 0), (1, NULL) < (1, 0), (1, NULL) = (2, NULL), (1, NULL) <> (1, 2), (1, 2) >= (1, 2.0), (1, NULL) IS DISTINCT FROM (1, NULL);
SELECT (1, NULL) IS NULL, (1, NULL) IS NOT NULL, (NULL, NULL) IS NULL, (1, 2) IN ((1, 2), (3, 4)), (1, 2) NOT IN ((1, NULL)), (2, 2) BETWEEN (1, 5) AND (2, 3);
-- fails
SELECT (1, 2) = (1, 2, 3);
SELECT v, (v).a, (v).*, v IS NULL, v::text FROM (VALUES (1, 'x'), (NULL, NULL)) v (a, b);
SELECT (ROW(1, 'a'::text)).f2, ROW(v.*, 3) FROM (VALUES (1, 2)) v;
-- fails
SELECT (v).c FROM (VALUES (1, 'x')) v (a, b);

-- Conditionals
SELECT CASE WHEN false THEN 1 END, CASE 2 WHEN 1 THEN 'a' WHEN 2.0 THEN 'b' END, CASE NULL WHEN NULL THEN 1 ELSE 2.5 END, CASE WHEN 't' THEN NULL END;
SELECT CASE WHEN n = 0 THEN 0 ELSE 6 / n END, coalesce(n, 1 / n) FROM generate_series(0, 2) n;
SELECT CASE WHEN true THEN 1 ELSE 1 / 0 END, coalesce(1, 1 / 0);
-- fails
SELECT CASE WHEN 1 THEN 1 END;
-- fails
SELECT CASE WHEN true THEN 1 ELSE 'a'::text END;
SELECT coalesce(NULL, NULL), coalesce(NULL, 1, 2.5), nullif(1, 1), nullif(1, 2.5), nullif('a', 'b'), greatest(1, NULL, 2.5), least(NULL, 'b', 'a'), greatest(date '2031-01-01', timestamp '2030-01-01');
-- fails
SELECT coalesce(1, 'a');
-- fails
SELECT greatest(1, true);
-- fails
SELECT coalesce();

-- Names
SELECT 1::int, 1::int::text, 'a'::varchar, CAST(n AS bigint), (n), -n, abs(n)::text, (SELECT n AS inner_name), EXISTS (SELECT), ARRAY[n], (ARRAY[n])[1], CASE WHEN true THEN 1 ELSE n END FROM generate_series(1, 1) n;
SELECT trim(' a'), trim(leading FROM ' a'), substring('abc' FROM 2), position('b' IN 'abc'), overlay('abc' PLACING 'x' FROM 2), interval '1 day', '{1}'::int[], 'a' COLLATE "C";
SELECT 1 AS "Mixed Case", 2 AS Folded, 3 AS select, 4 bare, 5 AS "a""b", 6 AS é, 7 name, 8 value, 9 AS a_name_that_goes_on_for_longer_than_the_sixty_three_bytes_that_are_kept;
SELECT pg_typeof(1), pg_typeof('a'), pg_typeof(1.0::real), pg_typeof(ARRAY['a'::varchar]), pg_typeof(now()), pg_typeof(NULL), pg_typeof((1, 2));
SELECT int4('7'), text(7), float8(1), bool(1), pg_catalog.abs(-1), 1::pg_catalog.int8;
-- fails
SELECT nothing(1);
-- fails
SELECT abs(1, 2);
-- fails
SELECT nowhere.abs(1);
-- fails
SELECT 1::nothing;
-- fails
SELECT $1;
