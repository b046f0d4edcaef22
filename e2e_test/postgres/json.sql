-- json and jsonb: input, operators, builders, editing and expansion.

CREATE TABLE doc (id integer PRIMARY KEY, j json, b jsonb);
INSERT INTO doc SELECT id, t::json, t::jsonb FROM (VALUES
  (1, '{"a": 1, "bb": [10, "x", null, {"k": 2.50}], "c": {"d" : null,"e":"q\"\n"}, "a": 7}'),
  (2, ' [1, [2, 3], "two", {"a": null}, true] '),
  (3, '"two"'), (4, '1.50e1'), (5, 'null'), (6, '{}'), (7, '[]'), (8, NULL)) v(id, t);

-- Input and order
SELECT j, b, json_typeof(j), jsonb_typeof(b), j::jsonb, b::json FROM doc ORDER BY id;
SELECT id FROM doc ORDER BY b, id;
SELECT '[1e400, -0, -0.0, 1E-3, 123456789012345678901234567890123456789012.5]'::jsonb - 0;
SELECT '"\ud83d\ude00 \u0001 \/ \b\f\t"'::jsonb, '"\u0000"'::json, '"\ud800"'::json;
SELECT count(DISTINCT x) FROM (VALUES ('[1]'::jsonb), ('[1.0]'), ('1'), ('{"a": 1}'), ('{"a": 1.00}')) v(x);
-- fails
SELECT '"\u0000"'::jsonb;
-- fails
SELECT '[1, 2,]'::json;
-- fails
SELECT '{"a": 01}'::jsonb;
-- fails
SELECT j = j FROM doc;

-- Access
SELECT j -> 'a', j ->> 'a', j -> 'c', j ->> 'c', b -> 'a', b ->> 'c', b -> 'none' FROM doc ORDER BY id;
SELECT j -> 0, j ->> 0, j -> -3, j ->> -3, j -> 9, b -> 0, b ->> 0, b -> -1, b ->> -3, b -> -9, b -> -2147483648 FROM doc ORDER BY id;
SELECT j #> '{}', j #>> '{}', b #> '{}', b #>> '{}', b #> '{0}', b #> '{bb,NULL}' FROM doc ORDER BY id;
SELECT j #> '{bb,-1,k}', j #>> '{c,e}', j #>> '{bb,2}', j #> '{1,x}', b #> '{bb,-1,k}', b #>> '{c,e}', b #> '{bb,2}', b #> '{1," 1"}' FROM doc ORDER BY id;
SELECT json_extract_path(j, 'bb', '3'), json_extract_path_text(j, '2'), jsonb_extract_path(b, '1', '0'), jsonb_extract_path_text(b, 'c', NULL) FROM doc ORDER BY id;
SELECT b['bb'][3]['k'], b[1][-1], b['none'][0] FROM doc ORDER BY id;
SELECT json_array_length(j), jsonb_array_length(b) FROM doc WHERE id IN (2, 7, 8) ORDER BY id;
-- fails
SELECT json_array_length('{}');
-- fails
SELECT jsonb_array_length('3');

-- Containment and existence
SELECT b @> '{"a": 7.0}', b @> '{"bb": [{}]}', b @> '[[3], 1, 1]', b @> '"two"', b @> '["two"]', b @> '[2]', b @> '{}', b @> '[]' FROM doc ORDER BY id;
SELECT b <@ '["two", 15, null]', b <@ b, '{"bb": 10}' <@ b, '{"c": {"d": null}}' <@ b FROM doc ORDER BY id;
SELECT b ? 'a', b ? 'two', b ? '1', b ?| '{z,c,two}', b ?& '{a,c}', b ?& '{}', b ?| '{}', b ?& '{a,NULL}' FROM doc ORDER BY id;

-- Editing
SELECT b || '{"a": [], "z": 1}', b || '[0]', '0' || b, b || b, b || '{}', '[]' || b FROM doc ORDER BY id;
SELECT b - 'a', b - 'two', b - '{a,c,two,NULL}'::text[] FROM doc WHERE id IN (1, 2, 6, 7) ORDER BY id;
SELECT b - 0, b - -1, b - 5, b - -6 FROM doc WHERE id IN (2, 7) ORDER BY id;
SELECT b #- '{bb,-1,k}', b #- '{bb,9}', b #- '{c}', b #- '{}', b #- '{a,b,c}' FROM doc WHERE id IN (1, 6, 7) ORDER BY id;
SELECT jsonb_set(b, '{bb,1}', '0'), jsonb_set(b, '{bb,9}', '0'), jsonb_set(b, '{bb,-9}', '0'), jsonb_set(b, '{bb,9}', '0', false) FROM doc WHERE id = 1;
SELECT jsonb_set(b, '{z}', '0'), jsonb_set(b, '{z}', '0', false), jsonb_set(b, '{y,z}', '0'), jsonb_set(b, '{a,z}', '0'), jsonb_set(b, '{}', '0'), jsonb_set(b, '{z}', NULL) FROM doc WHERE id IN (1, 6) ORDER BY id;
SELECT jsonb_set('[]', '{3}', '1'), jsonb_set('[]', '{3,4}', '1'), jsonb_set('[1]', '{-3,0}', '2'), jsonb_set('{"a": 1}', '{b}', '2', create_if_missing => false);
SELECT jsonb_insert(b, '{1}', '0'), jsonb_insert(b, '{1}', '0', true), jsonb_insert(b, '{-1}', '0', true), jsonb_insert(b, '{-9}', '0', true), jsonb_insert(b, '{3,z}', '0') FROM doc WHERE id IN (2, 7) ORDER BY id;
SELECT jsonb_set_lax('{"a": 1}', '{a}', NULL), jsonb_set_lax('{"a": 1}', '{a}', NULL, true, 'delete_key'), jsonb_set_lax('{"a": 1}', '{a}', NULL, true, 'return_target'), jsonb_set_lax('{"a": 1}', '{b}', '2');
SELECT json_strip_nulls(j), jsonb_strip_nulls(b), jsonb_pretty(b) FROM doc ORDER BY id;
SELECT json_strip_nulls('{"a": null, "b": {"c": null, "\u0064": "\u0065"}, "f": null}'), jsonb_pretty('{"a": [], "b": [{}]}');
-- fails
SELECT '1'::jsonb - 'a';
-- fails
SELECT '{"a": 1}'::jsonb - 0;
-- fails
SELECT '[1]'::jsonb #- '{x}';
-- fails
SELECT jsonb_set('1', '{a}', '2');
-- fails
SELECT jsonb_set('{"a": {}}', '{a,NULL}', '2');
-- fails
SELECT jsonb_insert('{"a": 1}', '{a}', '2');
-- fails
SELECT jsonb_set_lax('{"a": 1}', '{a}', NULL, true, 'raise_exception');

-- From SQL values
SELECT to_json(1.50), to_json(1e30::float8), to_jsonb(1e30::float8), to_json('NaN'::float8), to_jsonb('-Infinity'::numeric), to_jsonb(0.1::real), to_json(7::oid), to_json(true);
SELECT to_json(E'a"\\\n\x01é'::text), to_jsonb('ab'::char(4)), to_json('\x00ff'::bytea), to_json(INTERVAL '1 day 2 hours'), to_json(TIME '01:02:03.5'), to_json(NULL::integer);
SELECT to_json(DATE '2024-02-29'), to_json(TIMESTAMP '2024-02-29 01:02:03.25'), to_jsonb(TIMESTAMPTZ '2024-02-29 01:02+05:30'), to_json(TIMESTAMP 'infinity'), to_json(TIMESTAMPTZ '0044-03-15 12:00+00 BC');
SELECT to_json(ARRAY[1, NULL]), to_jsonb(ARRAY['a', NULL]), to_json(ARRAY[]::integer[]), array_to_json(ARRAY[1, 2], true), to_json(ARRAY['{"a" : 1}'::json]);
SELECT row_to_json(d), to_jsonb(d), row_to_json(ROW(id, 'x', ROW(1, NULL)), true) FROM doc d WHERE id IN (2, 8) ORDER BY id;
SELECT json_build_object('a', 1, 2, 'b', true, NULL, 'a', ARRAY[1, 2]), jsonb_build_object('a', 1, 2.50, 'b', DATE '2024-01-01', NULL, 'a', '{"z" : 1}'::json), json_build_object(), jsonb_build_object();
SELECT json_build_array(1, 'x', NULL, ROW(1, 2), '[1,2]'::jsonb), jsonb_build_array(1, 'x', NULL, ROW(1, 2)), json_build_array(), jsonb_build_array();
SELECT json_object('{a,1,b,NULL}'), jsonb_object('{b,1,a,2,b,3}'), json_object('{a,b}', '{1,"x y"}'), jsonb_object('{}', '{}'), json_object('{}');
SELECT '2.5'::jsonb::integer, '3'::jsonb::smallint, '1e10'::jsonb::bigint, '0.1'::jsonb::real, '0.1'::jsonb::float8, 'false'::jsonb::boolean, '"a"'::jsonb::text;
-- fails
SELECT json_build_object('a');
-- fails
SELECT json_build_object(NULL, 1);
-- fails
SELECT jsonb_build_object(NULL, 1);
-- fails
SELECT jsonb_build_object(ARRAY[1], 1);
-- fails
SELECT json_object('{a,b,c}');
-- fails
SELECT jsonb_object('{a,NULL}', '{1,2}');
-- fails
SELECT '"1"'::jsonb::integer;

-- Aggregates
SELECT json_agg(id ORDER BY id), json_agg(b ORDER BY id), jsonb_agg(j ORDER BY id DESC), jsonb_agg(DISTINCT id % 2) FROM doc;
SELECT json_agg(v ORDER BY x), json_agg(y ORDER BY x) FROM (VALUES (1, ARRAY[1]), (2, NULL), (3, ARRAY[3, 4])) v(x, y);
SELECT json_object_agg(id % 3, j ORDER BY id), jsonb_object_agg(id % 3, id ORDER BY id) FROM doc;
SELECT json_agg(id), jsonb_agg(id), json_object_agg(id, id), jsonb_object_agg(id, id) FROM doc WHERE id < 0;
-- fails
SELECT json_object_agg(b ->> 'a', id) FROM doc;
-- fails
SELECT jsonb_object_agg(b ->> 'a', id) FROM doc;

-- Expansion
SELECT e.* FROM doc, json_each(j) WITH ORDINALITY e WHERE id IN (1, 6, 8) ORDER BY ordinality;
SELECT * FROM json_each_text('{"a": "x\ty", "b": null, "c": [1,  2]}');
SELECT * FROM jsonb_each_text('{"bb": "x\ty", "b": null, "c": [1,  2]}');
SELECT jsonb_each('{"a": [1, 2], "b": "x"}');
SELECT json_object_keys(j), jsonb_object_keys(b) FROM doc WHERE id = 1;
SELECT json_array_elements(j), json_array_elements_text(j), jsonb_array_elements(b), jsonb_array_elements_text(b) FROM doc WHERE id IN (2, 7);
SELECT value FROM jsonb_array_elements_text('[null, "null", 1.0]');
SELECT * FROM jsonb_to_record('{"a": "12", "b": [1, null], "c": "x", "d": {"e": 1}, "f": 1.256, "g": null}') AS r(a integer, b integer[], c jsonb, d text, f numeric(4,2), g json, h date);
SELECT * FROM json_to_recordset('[{"a": 1, "a": 2, "b": {"x" :1}}, {"b": "y", "c": "{1,2}"}]') AS r(a bigint, b text, c integer[]);
-- fails
SELECT * FROM jsonb_each('[]');
-- fails
SELECT json_object_keys('1');
-- fails
SELECT jsonb_array_elements('{}');
-- fails
SELECT * FROM jsonb_to_recordset('[1]') AS r(a integer);
-- fails
SELECT * FROM jsonb_to_record('{"a": 1.5}') AS r(a integer);
