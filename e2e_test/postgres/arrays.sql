-- Operators and functions of one-dimensional arrays.

-- Subscripts and bounds
SELECT (ARRAY[1, 2, 3])[0], (ARRAY[1, 2, 3])[3], (ARRAY[1, 2, 3])[NULL], (ARRAY[1, 2, 3])[2147483647], ('[5:6]={a,b}'::text[])[5];
SELECT (ARRAY[1, 2, 3])[2:], (ARRAY[1, 2, 3])[:2], (ARRAY[1, 2, 3])[3:2], (ARRAY[1, 2, 3])[-5:9], ('[5:7]={a,b,c}'::text[])[6:7], (ARRAY[1])[NULL:1];
SELECT array_length('{}'::integer[], 1), cardinality('{}'::integer[]), array_ndims('{}'::integer[]), array_dims('{}'::integer[]), array_lower('{}'::integer[], 1);
SELECT array_length(ARRAY[1], 2), array_length(ARRAY[1], 0), array_ndims(ARRAY[1]), array_dims('[-1:0]={1,2}'::integer[]), array_lower('[-1:0]={1,2}'::integer[], 1), array_upper('[-1:0]={1,2}'::integer[], 1);
SELECT ('1 2'::int2vector)[0], array_upper('1 2'::int2vector, 1), '1 2'::int2vector::smallint[], 2 = ANY ('1 2'::int2vector);
-- fails
SELECT cardinality('{1}');
-- fails
SELECT array_length(1, 1);

-- Concatenation
SELECT ARRAY[1] || 2, 0 || ARRAY[1], ARRAY[1] || 2.5, ARRAY[1] || ARRAY[2::bigint], ARRAY[1] || '{2,3}', ARRAY[1] || NULL, ARRAY[1] || NULL::integer;
SELECT NULL::integer[] || 1, NULL::integer[] || NULL::integer[], array_cat(NULL, ARRAY[1]), array_append(NULL, 'a'), array_append(NULL, NULL), array_prepend(NULL, ARRAY[1]);
SELECT '[0:1]={1,2}'::integer[] || 3, 0 || '[5:6]={1,2}'::integer[], '{}'::integer[] || '[5:5]={1}'::integer[], '[3:3]={1}'::integer[] || '[7:7]={2}'::integer[];
SELECT ARRAY['a'::varchar] || 'b'::text, ARRAY['a'] || ARRAY['b'::name], array_append(ARRAY[DATE '2020-01-01'], TIMESTAMP '2020-01-02 03:00');
-- fails
SELECT ARRAY['a'] || 'b';
-- fails
SELECT ARRAY[1] || 'a'::text;
-- fails
SELECT array_append(ARRAY[1], true);

-- Containment
SELECT ARRAY[1, 2] @> ARRAY[2, 2], ARRAY[1] @> '{}', '{}' <@ ARRAY[1], ARRAY[1, NULL] @> ARRAY[NULL::integer], ARRAY[1, NULL] && ARRAY[NULL, 2], ARRAY[1.0] && ARRAY[1.00], ARRAY[1] && '{}';
-- fails
SELECT ARRAY[1] @> ARRAY[1::bigint];
-- fails
SELECT ARRAY['{}'::json] @> ARRAY['{}'::json];
-- fails
SELECT ARRAY[1] = ARRAY[1.0];

-- ANY and ALL
SELECT 1 = ANY ('{}'), NULL::integer = ANY ('{}'), NULL::integer = ALL ('{}'), 1 = ANY (NULL::integer[]), 1 = ANY ('{2,NULL}'), 1 = ANY ('{NULL,1}');
SELECT 1 <> ALL ('{2,NULL}'), 1 <> ALL ('{NULL,1}'), 3 > ALL (ARRAY[1, 2.5]), 1.0 = ANY (ARRAY[1, 2]), 'b' < ANY ('{a,c}'), 'abc' ~ ANY ('{^x,c$}');
SELECT 7 = ANY (array_fill(7, '{100}')), 8 = ANY (array_fill(7, '{100}')), 8 <> ALL (array_fill(7, '{100}') || NULL::integer), 7 <> ALL (array_fill(7, '{100}') || NULL::integer);

-- Searching and editing
SELECT array_position(ARRAY[1, NULL, 1], NULL), array_position(ARRAY[1, 2, 1], 1, 2), array_position(ARRAY[1], 9), array_position('[4:5]={a,b}'::text[], 'b'), array_position(NULL::integer[], 1), array_position(ARRAY[1, 2], 2.0);
SELECT array_positions(ARRAY[1, 2, 1], 1), array_positions(ARRAY[1], 9), array_positions(NULL::integer[], 1), array_positions(ARRAY[NULL, 'a'], NULL);
SELECT array_remove(ARRAY[1, NULL, 1], NULL), array_remove(ARRAY[1, 1], 1), array_remove('[4:5]={1,2}'::integer[], 1), array_remove(NULL::integer[], 1);
SELECT array_replace(ARRAY[1, NULL], NULL, 0), array_replace(ARRAY[1, 2], 2, NULL), array_replace(ARRAY[1, 2], 1, 1.5), array_replace('{}'::text[], 'a', 'b');
SELECT array_fill('x'::text, ARRAY[2]), array_fill(NULL::integer, ARRAY[2]), array_fill(1, ARRAY[2], ARRAY[0]), array_fill(1, ARRAY[0]), array_fill(1, '{}');
SELECT trim_array(ARRAY[1, 2, 3], 1), trim_array(ARRAY[1], 1), trim_array('[4:5]={1,2}'::integer[], 0);
SELECT width_bucket(5, ARRAY[1, 5, 9]), width_bucket(0, ARRAY[1, 5]), width_bucket(9.5, ARRAY[1, 5, 9]), width_bucket('m'::text, '{a,z}'), width_bucket(1, '{}'::integer[]);
-- fails
SELECT array_position(ARRAY[1], 1, NULL);
-- fails
SELECT array_fill(1, ARRAY[-1]);
-- fails
SELECT array_fill(1, NULL);
-- fails
SELECT array_fill(1, ARRAY[2], ARRAY[2147483647]);
-- fails
SELECT trim_array(ARRAY[1], 2);
-- fails
SELECT width_bucket(1, ARRAY[1, NULL]);

-- To text and to rows
SELECT array_to_string('{}'::text[], ','), array_to_string(ARRAY[true, NULL], '', NULL), array_to_string(ARRAY[1], NULL), array_to_string(ARRAY[NULL, 'a b'], ',', ''), array_to_string(ARRAY[1.50], ',');
SELECT unnest(ARRAY[1, NULL]), unnest(ARRAY['a', 'b', 'c']);
SELECT unnest(NULL::integer[]);
SELECT generate_subscripts('[4:6]={a,b,c}'::text[], 1, true);
SELECT generate_subscripts(ARRAY[1], 2);
SELECT * FROM unnest(ARRAY['p', 'q'], ARRAY[1]) WITH ORDINALITY;
SELECT * FROM information_schema._pg_expandarray('[4:5]={a,b}'::text[]);
-- fails
SELECT unnest(1);
-- fails
SELECT unnest('{1}');
