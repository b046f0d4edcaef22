-- The SQL/JSON path language, and records filled from JSON.

CREATE TABLE docs (id int PRIMARY KEY, doc jsonb);
INSERT INTO docs VALUES (1, '{"a":[1,2.5,-3,"x",null,true,[4,5],{"b":6}],"o":{"k":"Hello","n":"1e2","deep":{"b":7}},"s":"abc","n":10,"key with space":1}'), (2, '[{"n":1},{"n":"a"},[{"n":3}],4]'), (3, '5'), (4, NULL);

SELECT id, jsonb_path_query_array(doc, '$', '{"x":2,"p":"a"}', true), doc @? '$', doc @@ '$' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a', '{"x":2,"p":"a"}', true), doc @? '$.a', doc @@ '$.a' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[*]', '{"x":2,"p":"a"}', true), doc @? '$.a[*]', doc @@ '$.a[*]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[0, 2 to 3, last]', '{"x":2,"p":"a"}', true), doc @? '$.a[0, 2 to 3, last]', doc @@ '$.a[0, 2 to 3, last]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[last - 1][1.9]', '{"x":2,"p":"a"}', true), doc @? '$.a[last - 1][1.9]', doc @@ '$.a[last - 1][1.9]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[9]', '{"x":2,"p":"a"}', true), doc @? '$.a[9]', doc @@ '$.a[9]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[-1 to 1]', '{"x":2,"p":"a"}', true), doc @? '$.a[-1 to 1]', doc @@ '$.a[-1 to 1]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a.b', '{"x":2,"p":"a"}', true), doc @? '$.a.b', doc @@ '$.a.b' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.n', '{"x":2,"p":"a"}', true), doc @? '$.n', doc @@ '$.n' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$[*].n', '{"x":2,"p":"a"}', true), doc @? '$[*].n', doc @@ '$[*].n' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.*', '{"x":2,"p":"a"}', true), doc @? '$.*', doc @@ '$.*' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$."key with space"', '{"x":2,"p":"a"}', true), doc @? '$."key with space"', doc @@ '$."key with space"' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.o.*', '{"x":2,"p":"a"}', true), doc @? '$.o.*', doc @@ '$.o.*' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$[0][0]', '{"x":2,"p":"a"}', true), doc @? '$[0][0]', doc @@ '$[0][0]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.**', '{"x":2,"p":"a"}', true), doc @? '$.**', doc @@ '$.**' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.**.b', '{"x":2,"p":"a"}', true), doc @? '$.**.b', doc @@ '$.**.b' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.**{2}', '{"x":2,"p":"a"}', true), doc @? '$.**{2}', doc @@ '$.**{2}' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.**{1 to 2}.b', '{"x":2,"p":"a"}', true), doc @? '$.**{1 to 2}.b', doc @@ '$.**{1 to 2}.b' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.**{last}', '{"x":2,"p":"a"}', true), doc @? '$.**{last}', doc @@ '$.**{last}' FROM docs;
SELECT id, jsonb_path_query_array(doc, 'strict $.**.b', '{"x":2,"p":"a"}', true), doc @? 'strict $.**.b', doc @@ 'strict $.**.b' FROM docs;
SELECT id, jsonb_path_query_array(doc, 'strict $.n', '{"x":2,"p":"a"}', true), doc @? 'strict $.n', doc @@ 'strict $.n' FROM docs;
SELECT id, jsonb_path_query_array(doc, 'strict $[*].n', '{"x":2,"p":"a"}', true), doc @? 'strict $[*].n', doc @@ 'strict $[*].n' FROM docs;
SELECT id, jsonb_path_query_array(doc, 'strict $.a[1 to 9]', '{"x":2,"p":"a"}', true), doc @? 'strict $.a[1 to 9]', doc @@ 'strict $.a[1 to 9]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[*] ? (@ > 1)', '{"x":2,"p":"a"}', true), doc @? '$.a[*] ? (@ > 1)', doc @@ '$.a[*] ? (@ > 1)' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a ? (@ >= $x && @ < 5)', '{"x":2,"p":"a"}', true) FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[*] ? (@ == null || @ == true)', '{"x":2,"p":"a"}', true), doc @? '$.a[*] ? (@ == null || @ == true)', doc @@ '$.a[*] ? (@ == null || @ == true)' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[*] ? (@ != null)', '{"x":2,"p":"a"}', true), doc @? '$.a[*] ? (@ != null)', doc @@ '$.a[*] ? (@ != null)' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[*] ? ((@ > 1) is unknown)', '{"x":2,"p":"a"}', true), doc @? '$.a[*] ? ((@ > 1) is unknown)', doc @@ '$.a[*] ? ((@ > 1) is unknown)' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[*] ? (!(@ == 1))', '{"x":2,"p":"a"}', true), doc @? '$.a[*] ? (!(@ == 1))', doc @@ '$.a[*] ? (!(@ == 1))' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$ ? (exists (@.o.deep))  .s', '{"x":2,"p":"a"}', true), doc @? '$ ? (exists (@.o.deep))  .s', doc @@ '$ ? (exists (@.o.deep))  .s' FROM docs;
SELECT id, jsonb_path_query_array(doc, 'strict $ ? (exists (@.zz))', '{"x":2,"p":"a"}', true), doc @? 'strict $ ? (exists (@.zz))', doc @@ 'strict $ ? (exists (@.zz))' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.s ? (@ starts with $p)', '{"x":2,"p":"a"}', true) FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.o.* ? (@ like_regex "^h.l" flag "i")', '{"x":2,"p":"a"}', true), doc @? '$.o.* ? (@ like_regex "^h.l" flag "i")', doc @@ '$.o.* ? (@ like_regex "^h.l" flag "i")' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.s like_regex "a.c" flag "q"', '{"x":2,"p":"a"}', true), doc @? '$.s like_regex "a.c" flag "q"', doc @@ '$.s like_regex "a.c" flag "q"' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[*] > 2', '{"x":2,"p":"a"}', true), doc @? '$.a[*] > 2', doc @@ '$.a[*] > 2' FROM docs;
SELECT id, jsonb_path_query_array(doc, 'strict $.a[*] > 2', '{"x":2,"p":"a"}', true), doc @? 'strict $.a[*] > 2', doc @@ 'strict $.a[*] > 2' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a == 4', '{"x":2,"p":"a"}', true), doc @? '$.a == 4', doc @@ '$.a == 4' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.o == $.o', '{"x":2,"p":"a"}', true), doc @? '$.o == $.o', doc @@ '$.o == $.o' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.n * 2 + 1 - 6 / 4 % 2', '{"x":2,"p":"a"}', true), doc @? '$.n * 2 + 1 - 6 / 4 % 2', doc @@ '$.n * 2 + 1 - 6 / 4 % 2' FROM docs;
SELECT id, jsonb_path_query_array(doc, '-$.a[0 to 2]', '{"x":2,"p":"a"}', true), doc @? '-$.a[0 to 2]', doc @@ '-$.a[0 to 2]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '-$.a[*]', '{"x":2,"p":"a"}', true), doc @? '-$.a[*]', doc @@ '-$.a[*]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '(1 + 2) * -3', '{"x":2,"p":"a"}', true), doc @? '(1 + 2) * -3', doc @@ '(1 + 2) * -3' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.n / 0', '{"x":2,"p":"a"}', true), doc @? '$.n / 0', doc @@ '$.n / 0' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a + 1', '{"x":2,"p":"a"}', true), doc @? '$.a + 1', doc @@ '$.a + 1' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[*].type()', '{"x":2,"p":"a"}', true), doc @? '$.a[*].type()', doc @@ '$.a[*].type()' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a.type()', '{"x":2,"p":"a"}', true), doc @? '$.a.type()', doc @@ '$.a.type()' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a.size()', '{"x":2,"p":"a"}', true), doc @? '$.a.size()', doc @@ '$.a.size()' FROM docs;
SELECT id, jsonb_path_query_array(doc, 'strict $.size()', '{"x":2,"p":"a"}', true), doc @? 'strict $.size()', doc @@ 'strict $.size()' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[0 to 2].abs()', '{"x":2,"p":"a"}', true), doc @? '$.a[0 to 2].abs()', doc @@ '$.a[0 to 2].abs()' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[1].floor()', '{"x":2,"p":"a"}', true), doc @? '$.a[1].floor()', doc @@ '$.a[1].floor()' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a[1].ceiling()', '{"x":2,"p":"a"}', true), doc @? '$.a[1].ceiling()', doc @@ '$.a[1].ceiling()' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.o.n.double()', '{"x":2,"p":"a"}', true), doc @? '$.o.n.double()', doc @@ '$.o.n.double()' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.a.double()', '{"x":2,"p":"a"}', true), doc @? '$.a.double()', doc @@ '$.a.double()' FROM docs;
SELECT id, jsonb_path_query_array(doc, '($.n > 1).type()', '{"x":2,"p":"a"}', true), doc @? '($.n > 1).type()', doc @@ '($.n > 1).type()' FROM docs;
SELECT id, jsonb_path_query_array(doc, '"a\n\u0062\x41\""', '{"x":2,"p":"a"}', true), doc @? '"a\n\u0062\x41\""', doc @@ '"a\n\u0062\x41\""' FROM docs;
SELECT id, jsonb_path_query_array(doc, '1.5e2', '{"x":2,"p":"a"}', true), doc @? '1.5e2', doc @@ '1.5e2' FROM docs;
SELECT id, jsonb_path_query_array(doc, '.5', '{"x":2,"p":"a"}', true), doc @? '.5', doc @@ '.5' FROM docs;
SELECT id, jsonb_path_query_array(doc, 'null', '{"x":2,"p":"a"}', true), doc @? 'null', doc @@ 'null' FROM docs;
SELECT id, jsonb_path_query_array(doc, 'LAX $.a[$.a[0]]', '{"x":2,"p":"a"}', true), doc @? 'LAX $.a[$.a[0]]', doc @@ 'LAX $.a[$.a[0]]' FROM docs;
SELECT id, jsonb_path_query_array(doc, '$.last', '{"x":2,"p":"a"}', true), doc @? '$.last', doc @@ '$.last' FROM docs;

-- Errors that are not silenced.
SELECT jsonb_path_query(doc, 'strict $.zz') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, 'strict $.n.*') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, 'strict $.n[*]') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, 'strict $.n[0]') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, 'strict $.a[8]') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$.a["x"]') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$.a[1e10]') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$.s.abs()') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$.s.double()') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '-$.s') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$.s + 1') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '1 / 0') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$nope') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$ ? (@ == $nope)') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$.') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$ $') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '@') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, 'last') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$[]') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$ ? (1)') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '1 && 2') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '(1 > 0) + 1') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$.a.nope()') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '1a') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '"open') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$ like_regex "("') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query(doc, '$ like_regex "a" flag "z"') FROM docs WHERE id = 1; -- fails
SELECT jsonb_path_query('1', '$', '[]'); -- fails
SELECT jsonb_path_match('1', '$'); -- fails
SELECT jsonb_path_exists('1', 'strict $.a'); -- fails

SELECT id, item FROM docs, jsonb_path_query(doc, '$.a[*] ? (@.type() == "number")') item;
SELECT * FROM jsonb_path_query('[1,2,3]', '$[*] ? (@ > $least)', vars => '{"least":1}');
SELECT jsonb_path_query_first('[1,2]', '$[*]'), jsonb_path_query_first('[]', '$[*]'), jsonb_path_exists('1', 'strict $.a', silent => true), jsonb_path_match('[1]', '$[*] == 1');
CREATE MATERIALIZED VIEW numbers AS SELECT id, jsonb_path_query(doc, '$.**.n') AS n FROM docs WHERE doc @? '$.n';
UPDATE docs SET doc = '{"n":{"n":1}}' WHERE id = 3;
TABLE numbers;

CREATE TABLE item (id int NOT NULL, gone int, label varchar(3), price numeric(5,1), tags text[], extra jsonb);
ALTER TABLE item DROP gone;
SELECT * FROM json_populate_record(NULL::item, '{"id":1,"label":"a","price":"1.25","tags":["x"],"extra":{"a":1},"other":0}');
INSERT INTO item SELECT * FROM jsonb_populate_recordset(NULL::public.item, '[{"id":1},{"id":2,"price":3}]') RETURNING *;
SELECT r.a, r.n FROM item, jsonb_populate_record(CAST(NULL AS item), to_jsonb(item)) WITH ORDINALITY AS r (a, b, c, d, e, n);
SELECT * FROM json_populate_recordset(NULL::record, '[{"a":1}]') AS r (a int, b text);
SELECT * FROM jsonb_populate_record(NULL::item, NULL);
SELECT * FROM json_populate_record(NULL::item, '{"label":"long"}'); -- fails
SELECT * FROM json_populate_record(NULL::nope, '{}'); -- fails
SELECT * FROM json_populate_recordset(NULL::item, '{}'); -- fails
