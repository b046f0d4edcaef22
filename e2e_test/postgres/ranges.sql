-- Ranges and multiranges.

-- Input, output and constructors.
SELECT v, v::int4range, v::int8range, v::numrange FROM (VALUES ('[1,5)'), ('(1,5]'), ('[1,1]'), ('[1,1)'), ('(1,2)'), ('(,5]'), ('[1,]'), ('[,]'), (' EMPTY '), (' [ 1 , 5 ) '), ('["1","5")'), ('[-2147483648,0)')) t (v);
SELECT '[2024-02-28,2024-02-29]'::daterange, '(-infinity,infinity]'::daterange, '[0044-03-15 BC,)'::daterange, '[2024-01-01,"2024-01-02 03:04:05.6"]'::tsrange, '[1.50,NaN]'::numrange, '[1\0,2"0")'::int4range;
SELECT int4range(1, 5), int8range(1, 5, '[]'), numrange(1, 5.0, '()'), daterange(NULL, '2024-01-31', '(]'), tsrange('2024-01-01', NULL), int4range(NULL, NULL), int4range(3, 3), int4range('[1,2]');
SET timezone = 'Asia/Kolkata';
SELECT tstzrange('2024-01-01', '2024-06-01 12:00Z'), '{"[2024-01-01,)",empty}'::tstzrange[], to_json('[2024-01-01 00:00Z,)'::tstzrange), ROW(tstzrange(date '2024-01-01', NULL), 1)::text;
RESET timezone;
-- fails
SELECT ''::int4range;
-- fails
SELECT '1,2'::int4range;
-- fails
SELECT '[1,2'::int4range;
-- fails
SELECT '[1)'::int4range;
-- fails
SELECT '[1,2,3)'::int4range;
-- fails
SELECT '[1,2) x'::int4range;
-- fails
SELECT 'empty x'::int4range;
-- fails
SELECT '[2,1)'::int4range;
-- fails
SELECT '[a,b)'::int4range;
-- fails
SELECT '["",2)'::int4range;
-- fails
SELECT '[1,2147483647]'::int4range;
-- fails
SELECT '["1,2)'::int4range;
-- fails
SELECT int4range(2, 1);
-- fails
SELECT int4range(1, 2, '[[');
-- fails
SELECT int4range(1, 2, NULL);
-- fails
SELECT int4range(1, 2.5);
-- fails
SELECT daterange(NULL, '5874897-12-31', '[]');
-- fails
SELECT int4range(1, 2)::int8range;

-- Order, operators and functions.
CREATE TABLE span (v numrange PRIMARY KEY);
INSERT INTO span VALUES ('empty'), ('(,)'), ('(,2)'), ('(,2]'), ('[1,2)'), ('[1,2]'), ('(1,2)'), ('[2,2]'), ('[2,4)'), ('(2,4]'), ('[0,9)'), ('[4,)'), ('(4,)');
-- fails
INSERT INTO span VALUES ('[1.0,2.00)');
SELECT v, lower(v), upper(v), isempty(v), lower_inc(v), upper_inc(v), lower_inf(v), upper_inf(v) FROM span ORDER BY v;
SELECT v FROM span WHERE v > '[1,2)' ORDER BY v DESC LIMIT 4;
SELECT v FROM span WHERE v = numrange(2.0, 4.0);
SELECT a.v, b.v, a.v < b.v, a.v = b.v, a.v @> b.v, a.v <@ b.v, a.v && b.v, a.v << b.v, a.v >> b.v, a.v &< b.v, a.v &> b.v, a.v -|- b.v, a.v * b.v, range_merge(a.v, b.v) FROM span a, span b;
SELECT a.v, b.v, a.v + b.v FROM span a JOIN span b ON a.v && b.v OR a.v -|- b.v OR isempty(a.v);
SELECT a.v, b.v, a.v - b.v FROM span a JOIN span b ON a.v &< b.v OR a.v &> b.v OR isempty(b.v);
SELECT v, n, v @> n, n <@ v FROM span, unnest('{1,2,4.0,NaN,NULL}'::numeric[]) n;
SELECT int4range(1, 3, '[]') -|- int4range(4, 6), int4range(1, 5) @> '[2,3)', int4range(1, 5) @> 4, '[1,3]' = int4range(1, 4), daterange('2024-01-01', NULL) @> date '2030-01-01', int4range(1, 5)&&'[4,)', int4range(1, 5)&>int4range(0, 1);
-- fails
SELECT int4range(1, 2) + int4range(3, 4);
-- fails
SELECT int4range(1, 9) - int4range(3, 4);
-- fails
SELECT int4range(1, 5) @> '3';
-- fails
SELECT int8range(1, 5) @> 3;
-- fails
SELECT 3 <@ '[1,5)';
-- fails
SELECT int4range(1, 5) && int8range(1, 5);
-- fails
SELECT int4range(1, 5) = int8range(1, 5);
-- fails
SELECT isempty('empty');
-- fails
SELECT min(v) FROM span;
-- fails
SELECT int4range(1, 5) UNION SELECT int8range(1, 5);
SELECT v * '[1,3)', count(*) FROM span GROUP BY 1;
SELECT array_agg(v ORDER BY v), jsonb_agg(v ORDER BY v), count(DISTINCT v * '[2,3]'), mode() WITHIN GROUP (ORDER BY v) FROM span;
SELECT v FROM span WHERE v IN ('empty', '[1,2]') OR v @> ALL (ARRAY[1, 8.5]);
SELECT lower('AB'), upper(NULL), ARRAY[1] <@ '{1,2}', '{1}' && ARRAY[1], greatest(int4range(1, 2), '[1,3)');
CREATE DOMAIN term AS daterange CHECK (NOT isempty(VALUE));
CREATE TABLE lease (id int, term term, days int GENERATED ALWAYS AS (upper(term) - lower(term)) STORED);
CREATE UNIQUE INDEX ON lease (lower(term));
INSERT INTO lease VALUES (1, '[2024-01-01,2024-01-31]'), (2, daterange('2024-02-01', NULL));
-- fails
INSERT INTO lease VALUES (3, 'empty');
-- fails
INSERT INTO lease VALUES (3, '(2023-12-31,)');
SELECT *, term * term FROM lease WHERE term && '[2024-01-31,2024-02-01]';

-- Multiranges.
CREATE TABLE spans (v nummultirange UNIQUE);
INSERT INTO spans VALUES ('{}'), ('{(,)}'), ('{[1,2)}'), ('{[1,2),(2,4]}'), (' { [4,5], empty, [0,1), [1,2] } '), ('{(,0),[2,2],(5,)}'), ('{[4,6),[5,9)}');
SELECT v, lower(v), upper(v), isempty(v), lower_inc(v), upper_inc(v), lower_inf(v), upper_inf(v), range_merge(v), ARRAY(SELECT unnest(v)), to_json(v) FROM spans ORDER BY v;
SELECT a.v, b.v, a.v < b.v, a.v = b.v, a.v @> b.v, a.v <@ b.v, a.v && b.v, a.v << b.v, a.v >> b.v, a.v &< b.v, a.v &> b.v, a.v -|- b.v, a.v + b.v, a.v - b.v, a.v * b.v FROM spans a, spans b;
SELECT a.v, b.v, a.v @> b.v, a.v <@ b.v, a.v && b.v, a.v << b.v, a.v >> b.v, a.v &< b.v, a.v &> b.v, a.v -|- b.v FROM spans a, span b;
SELECT a.v, b.v, a.v @> b.v, a.v <@ b.v, a.v && b.v, a.v << b.v, a.v >> b.v, a.v &< b.v, a.v &> b.v, a.v -|- b.v FROM span a, spans b;
SELECT v, v @> 2.0, 4.5 <@ v FROM spans;
SELECT int4multirange(), int4multirange(NULL), int4multirange(int4range(5, 7), int4range(1, 5)), multirange(int8range(1, 2)), int4range(1, 1)::int4multirange, '{[2024-01-01,2024-01-02]}'::tsmultirange;
SELECT range_agg(v), range_intersect_agg(v), range_agg(v) FILTER (WHERE isempty(v)), range_agg(v) FILTER (WHERE false), range_intersect_agg(v) FILTER (WHERE v @> 2.0), range_agg(v) FILTER (WHERE NOT v @> 2.0) FROM span;
SELECT range_agg(v), range_intersect_agg(v) FILTER (WHERE v @> 4.0), range_agg(NULL::int4range) FROM spans;
SELECT v, range_agg(v) OVER (ORDER BY v ROWS 1 PRECEDING) FROM span;
-- fails
SELECT '[1,2)'::int4multirange;
-- fails
SELECT '{[1,2)'::int4multirange;
-- fails
SELECT '{[1,2),}'::int4multirange;
-- fails
SELECT '{[1,2) [3,4)}'::int4multirange;
-- fails
SELECT '{}x'::int4multirange;
-- fails
SELECT '{[2,1)}'::int4multirange;
-- fails
SELECT int4multirange(NULL, NULL);
-- fails
SELECT unnest('{}');

SELECT oid, typname, typlen, typbyval, typtype, typcategory, typispreferred, typelem, typarray, typinput::text, typsend::text, typalign, typstorage
FROM pg_type WHERE typname ~ '^_?((int[48]|num|ts|tstz|date)(multi)?range)$' ORDER BY oid;
SELECT rngtypid::regtype, rngsubtype::regtype, rngmultitypid::regtype, rngcollation, opcname FROM pg_range JOIN pg_opclass c ON c.oid = rngsubopc;
SELECT oprleft::regtype, oprright::regtype, oprresult::regtype FROM pg_operator WHERE oprname = '-|-';
SELECT pg_get_function_arguments(oid), pg_get_function_result(oid) FROM pg_proc WHERE proname IN ('range_merge', 'range_agg', 'daterange');
CREATE INDEX ON span USING gist (v);
CREATE INDEX ON spans USING gist (v multirange_ops);
SELECT indexdef FROM pg_indexes WHERE tablename IN ('span', 'spans');
