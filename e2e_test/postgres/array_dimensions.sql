-- Arrays of several dimensions, and lower bounds other than 1.

-- Literals.
SELECT '{{1,2,3},{4,5,6}}'::int[], ' { {a, "b c"} , {NULL, "NULL"} } '::text[], '{{{1}},{{2}}}'::int[][][];
SELECT '[0:1][-2:-1]={{1,2},{3,4}}'::int[], '[2] [5:5] = {{1},{2}}'::int[], '[1:1][1:2]={{1,2}}'::int[];
SELECT '{{"{",","},{"}","\\"}}'::text[], '{{{{{{1}}}}}}'::int[], '{{1.25,2},{3,4.999}}'::numeric(4, 1)[];
-- fails
SELECT '{{1},{2,3}}'::int[];
-- fails
SELECT '{{1},2}'::int[];
-- fails
SELECT '{1,{2}}'::int[];
-- fails
SELECT '{{}}'::int[];
-- fails
SELECT '{{1},}'::int[];
-- fails
SELECT '{{1}{2}}'::int[];
-- fails
SELECT '{{1},{2}'::int[];
-- fails
SELECT '{{1}}}'::int[];
-- fails
SELECT '{{1},{x}}'::int[];
-- fails
SELECT '{{{{{{{1}}}}}}}'::int[];
-- fails
SELECT '[1:2]={{1},{2}}'::int[];
-- fails
SELECT '[1:2][1:2]={{1},{2}}'::int[];
-- fails
SELECT '[1:1][2:1]={{1}}'::int[];
-- fails
SELECT '[1:1][2147483647:2147483647]={{1}}'::int[];

-- Constructors.
SELECT ARRAY[[1, 2], [3, 4]], ARRAY[ARRAY[1], ARRAY[2.5]], ARRAY[[['a']], [['b']]], ARRAY[ARRAY[1, 2], '{3,4}'];
SELECT ARRAY[['1', '2'], ['3', NULL]]::int[], ARRAY[[1.5], [2.5]]::int[], ARRAY[[1], [2]]::text[], ARRAY[['abc']]::varchar(2)[];
SELECT ARRAY[[]]::int[], ARRAY['{}'::int[], NULL], ARRAY[NULL::int[]], ARRAY['[0:1]={1,2}'::int[], '[0:1]={3,4}'];
SELECT ARRAY[[ROW(1, 'a b')], [ROW(2, 'c')]], ROW(ARRAY[[1], [2]]), pg_typeof(ARRAY[[1::int2], [2::int8]]);
-- fails
SELECT ARRAY[[1], [2, 3]];
-- fails
SELECT ARRAY[ARRAY[1], NULL];
-- fails
SELECT ARRAY[ARRAY[1], 2];
-- fails
SELECT ARRAY['[0:0]={1}'::int[], '{2}'];
-- fails
SELECT ARRAY[[[[[[[1]]]]]]];
-- fails
SELECT ARRAY[[]];
SELECT ARRAY(SELECT ARRAY[i, -i] FROM generate_series(1, 3) i), ARRAY(SELECT ARRAY[1] WHERE false);
-- fails
SELECT ARRAY(SELECT array_fill(0, ARRAY[i]) FROM generate_series(1, 2) i);
SELECT array_agg(ARRAY[[i], [i * 10]] ORDER BY i DESC), array_agg(ARRAY[i]) FILTER (WHERE false) FROM generate_series(1, 2) i;
SELECT i, array_agg(ARRAY[i, 0]) OVER (ORDER BY i) FROM generate_series(1, 3) i;
-- fails
SELECT array_agg(a) FROM (VALUES (ARRAY[1]), (NULL)) t (a);
-- fails
SELECT array_agg(a) FROM (VALUES ('{}'::int[])) t (a);
-- fails
SELECT array_agg(a) FROM (VALUES (ARRAY[1]), (ARRAY[1, 2])) t (a);
SELECT array_fill(7, ARRAY[2, 3]), array_fill('x'::text, ARRAY[1, 2], ARRAY[0, 5]), array_fill(1, ARRAY[2, 0]);
-- fails
SELECT array_fill(1, ARRAY[1, 1], ARRAY[1]);
-- fails
SELECT array_fill(1, ARRAY[[1], [1]]);
-- fails
SELECT array_fill(1, ARRAY[1, NULL]);
-- fails
SELECT array_fill(1, ARRAY[100000, 100000]);
-- fails
SELECT array_fill(1, ARRAY[1, 1, 1, 1, 1, 1, 1]);
-- fails
SELECT array_fill(ARRAY[1], ARRAY[2]);

CREATE TABLE grids (id int PRIMARY KEY, g int[][]);
INSERT INTO grids VALUES (1, '{{1,2,3},{4,5,6},{7,8,9}}'), (2, '[0:1][5:6]={{1,2},{3,NULL}}'), (3, '{1,2,3}'), (4, '{}'),
  (5, NULL), (6, '{{{1,2},{3,4}},{{5,6},{7,8}}}');

-- Subscripts and slices.
SELECT id, g[1], g[2][3], g[0][6], g[2][1][2], g[1][NULL], g[9][1] FROM grids;
SELECT id, g[1:2], g[2:3][2:3], g[2:][:2], g[:][2], g[2][2:2], g[0:0][6:9], g[3:2][1:1], g[1:1][1:2][2:2] FROM grids;
SELECT id, (g[2:3][2:3])[1][2], g[1:NULL][1:1] FROM grids;
-- fails
SELECT g[1][1][1][1][1][1][1] FROM grids;

-- Functions.
SELECT id, array_ndims(g), array_dims(g), cardinality(g), array_length(g, 1), array_length(g, 2), array_length(g, 0),
       array_lower(g, 2), array_upper(g, 2), array_upper(g, 3) FROM grids;
SELECT id, array_to_string(g, '-', '?'), array_replace(g, 2, 0), g::text[], 4 = ANY (g), 9 > ALL (g), g @> '{{1},{4}}', g && '{8}' FROM grids;
SELECT id, to_json(g)::text, to_jsonb(g), array_to_json(g, true)::text, jsonb_build_object('g', g) FROM grids;
SELECT id, item, place FROM grids, unnest(g) WITH ORDINALITY u (item, place) WHERE id IN (2, 6);
SELECT i, j, g[i][j] FROM grids, generate_subscripts(g, 1) i, generate_subscripts(g, 2, true) j WHERE id = 2;
SELECT trim_array(g, 1), trim_array(g, 2) FROM grids WHERE id IN (1, 2, 6);
SELECT percentile_disc(ARRAY[[0.1, 0.5], [0.7, 1]]) WITHIN GROUP (ORDER BY i) FROM generate_series(1, 10) i;
SELECT json_object('{{a,1},{b,2}}')::text, jsonb_object('{{a,1},{b,2}}');
SELECT * FROM jsonb_to_record('{"a": [[1, 2], [3, null]], "b": [[["x"]]]}') AS r (a int[], b text[]);
-- fails
SELECT * FROM jsonb_to_record('{"a": [[1, 2], [3]]}') AS r (a int[]);
-- fails
SELECT * FROM jsonb_to_record('{"a": [[1], 2]}') AS r (a int[]);
-- fails
SELECT json_object('{{a,1,2}}');
-- fails
SELECT jsonb_object('{{a},{b}}', '{{1},{2}}');
-- fails
SELECT jsonb_set('{}', '{{a}}', '1');
-- fails
SELECT '{"a": 1}'::jsonb - '{{a}}'::text[];
-- fails
SELECT trim_array(ARRAY[[1, 2]], 2);
-- fails
SELECT array_append(ARRAY[[1]], 2);
-- fails
SELECT 0 || ARRAY[[1]];
-- fails
SELECT array_position(ARRAY[[1]], 1);
-- fails
SELECT array_positions(ARRAY[[1]], 1);
-- fails
SELECT array_remove(ARRAY[[1]], 1);
-- fails
SELECT width_bucket(1, ARRAY[[1], [2]]);

-- Concatenation.
SELECT ARRAY[[1, 2]] || ARRAY[[3, 4], [5, 6]], ARRAY[[1, 2]] || ARRAY[3, 4], ARRAY[0, 0] || '[5:5][1:2]={{1,2}}'::int[];
SELECT array_cat('[0:0][1:1]={{1}}'::int[], '[7:7][1:1]={{2}}'), ARRAY[[1]] || '{}'::int[], NULL::int[] || ARRAY[[[1]]];
-- fails
SELECT ARRAY[[1, 2]] || ARRAY[[3]];
-- fails
SELECT ARRAY[[1, 2]] || ARRAY[3];
-- fails
SELECT ARRAY[[[1]]] || ARRAY[1];
-- fails
SELECT ARRAY[[1]] || '[0:0]={1}'::int[];

-- Order, equality and keys.
CREATE TABLE shapes (a int[] PRIMARY KEY);
INSERT INTO shapes VALUES ('{1,2,3,4}'), ('{{1,2},{3,4}}'), ('{{1,2,3,4}}'), ('{{1},{2},{3},{4}}'), ('{{{1,2},{3,4}}}'),
  ('[0:1][1:2]={{1,2},{3,4}}'), ('[1:2][0:1]={{1,2},{3,4}}'), ('[2147483643:2147483646]={1,2,3,4}'), ('{{1},{2}}'), ('{{2}}'), ('{}');
-- fails
INSERT INTO shapes VALUES (ARRAY[[1, 2], [3, 4]]);
SELECT a FROM shapes ORDER BY a;
SELECT a FROM shapes ORDER BY a || '{}'::int[] DESC;
SELECT a FROM shapes WHERE a = ARRAY[[1, 2], [3, 4]];
SELECT a FROM shapes WHERE a > '{{1,2,3,4}}';
SELECT a FROM shapes WHERE a IN ('{{2}}', '{2}', '{{1},{2}}');
SELECT count(DISTINCT a), min(a), max(a) FROM (TABLE shapes UNION ALL TABLE shapes) t;

-- Assignment.
UPDATE grids SET g[2][2] = 0, g[3][1] = NULL WHERE id = 1 RETURNING g;
UPDATE grids SET g[1:2][2:3] = '{{10,20},{30,40}}' WHERE id = 1 RETURNING g;
UPDATE grids SET g[3:] = '{-1,-2,-3,-4}', g[:1][1] = '{99}' WHERE id = 1 RETURNING g;
UPDATE grids SET g[1:1] = NULL WHERE id IN (1, 5) RETURNING g;
UPDATE grids SET g[5:6] = '{5,6}', g[-1:0] = ARRAY[1.4, 2.6] WHERE id = 3 RETURNING g;
UPDATE grids SET g[:2] = '{0,0,0,0}' WHERE id = 3 RETURNING g;
-- fails
UPDATE grids SET g[:2] = '{1,2}' WHERE id = 4;
UPDATE grids SET g[3][4] = 1 WHERE id = 4 RETURNING g;
UPDATE grids SET g[0:1][1:2] = '{1,2,3,4}' WHERE id = 5 RETURNING g;
-- fails
UPDATE grids SET g[4][1] = 0 WHERE id = 1;
-- fails
UPDATE grids SET g[1] = 0 WHERE id = 1;
-- fails
UPDATE grids SET g[1][1] = 0 WHERE id = 3;
-- fails
UPDATE grids SET g[1:2][1:2] = '{1,2,3}' WHERE id = 1;
-- fails
UPDATE grids SET g[0:1][1:1] = '{1,2}' WHERE id = 1;
-- fails
UPDATE grids SET g[2:1] = '{1}' WHERE id = 3;
-- fails
UPDATE grids SET g[1:NULL] = '{1}' WHERE id = 3;
-- fails
UPDATE grids SET g[1:2] = 1 WHERE id = 3;
-- fails
UPDATE grids SET g[-2147483648:2147483647] = '{1}' WHERE id = 3;
-- fails
UPDATE grids SET g[2147483647] = 1 WHERE id = 3;
TABLE grids;

-- Enums and domains.
CREATE TYPE mark AS ENUM ('x', 'o');
CREATE DOMAIN digit AS int CHECK (VALUE BETWEEN 0 AND 9);
CREATE DOMAIN series AS int[];
CREATE TABLE boards (marks mark[], digits digit[]);
INSERT INTO boards VALUES ('{{x,o},{o,x}}', ARRAY[[1], [2]]);
-- fails
INSERT INTO boards (digits) VALUES ('{{1},{10}}');
-- fails
UPDATE boards SET digits[1:1][1:1] = '{10}';
ALTER TYPE mark RENAME VALUE 'x' TO 'cross';
TABLE boards;
SELECT ARRAY['{1}'::series, '{2,3}'], ARRAY(SELECT '{1}'::series), array_agg('{1}'::series);
