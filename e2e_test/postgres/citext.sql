-- The type citext, which its extension defines.
-- fails
SELECT 'a'::citext;
CREATE EXTENSION citext;

-- Comparisons. Against another string type, case counts.
SELECT 'Ab'::citext, 'Ab'::public.citext = 'aB', 'aB' <> 'Ab'::citext, 'a'::citext < 'B'::citext, '_'::citext < 'A', 'É'::citext = 'é';
SELECT 'a'::citext = 'A'::text, 'a'::citext = 'A'::varchar, 'a'::citext = 'A'::name, 'a'::citext = 'A'::char(2);
SELECT 'a'::citext OPERATOR(public.=) 'A', 'a'::citext IS DISTINCT FROM 'A', nullif('a'::citext, 'A'), greatest('a'::citext, 'B');
SELECT 'b'::citext IN ('A', 'B'), 'b'::citext BETWEEN 'A' AND 'C', 'b' = ANY ('{A,B}'::citext[]), CASE 'b'::citext WHEN 'B' THEN 1 END;
-- fails
SELECT 'a'::citext = 1;

-- Casts and common types.
SELECT 12::citext, true::citext, 'a '::char(3)::citext || '|', '7'::citext::int, 'Abc'::citext::varchar(2), 'Abc'::citext::char(4);
SELECT pg_typeof(coalesce('a'::citext, 'b')), pg_typeof(coalesce('a'::citext, 'b'::text)), pg_typeof('a'::citext || 'b'::citext);
SELECT length('Ab'::citext), upper('Ab'::citext), to_jsonb('Ab'::citext), concat('Ab'::citext, 1), ROW('A b'::citext);
SELECT '{A,b}'::citext[] = '{a,B}', '{A,b}'::citext[] @> '{B}', array_position('{A,b}'::citext[], 'B'), '{A}'::citext[]::text[] = '{a}';
-- fails
SELECT 'x'::citext::int;
-- fails
SELECT 'x'::citext(3);

-- Matching.
SELECT 'Abc'::citext LIKE 'aB%', 'Abc'::citext NOT LIKE '_B_', 'Abc'::citext ILIKE 'A%'::text, 'Abc'::text LIKE 'a%'::citext;
SELECT 'Abc'::citext ~ '^aB', 'Abc'::citext !~ 'C', 'Abc'::citext ~* 'B'::citext, 'Abc'::citext SIMILAR TO 'a%C', 'A%'::citext LIKE 'a!%' ESCAPE '!';
SELECT regexp_match('aXb'::citext, 'x(B)'), regexp_match('aXb'::citext, 'x', 'c'), regexp_replace('aXbx'::citext, 'x', '-', 'g');
SELECT regexp_split_to_array('aXbxc'::citext, 'x'), regexp_split_to_table('aXb'::citext, 'x'), regexp_matches('xX'::citext, 'x', 'g');
SELECT strpos('aXb'::citext, 'x'), position('x' IN 'aXb'::citext), replace('a.Xb.x'::citext, '.x', '-'), translate('aAbB'::citext, 'Ab', '12');
SELECT split_part('aXbxc'::citext, 'x', 2), split_part('aXb'::citext, 'x', 3), strpos('aXb'::citext, 'x'::text);

-- Keys, groups and joins.
CREATE DOMAIN address AS citext CHECK (VALUE ~ '^[a-z]+@');
CREATE TABLE people (nick citext PRIMARY KEY, mail address UNIQUE, tags citext[] DEFAULT '{New}');
CREATE TABLE posts (id int PRIMARY KEY, author citext REFERENCES people ON DELETE CASCADE);
CREATE INDEX ON posts (author);
INSERT INTO people (nick, mail) VALUES ('Ann', 'Ann@Example.org'), ('bob', 'BOB@example.org'), ('Cy'::text, NULL);
INSERT INTO posts VALUES (1, 'ann'), (2, 'ANN'), (3, 'Bob');
-- fails
INSERT INTO people VALUES ('ANN');
-- fails
INSERT INTO people VALUES ('dee', 'ann@example.ORG');
-- fails
INSERT INTO people VALUES ('dee', '1@example.org');
-- fails
INSERT INTO posts VALUES (4, 'dee');
-- fails
CREATE TABLE loose (author text REFERENCES people);
INSERT INTO people VALUES ('CY') ON CONFLICT (nick) DO UPDATE SET nick = excluded.nick RETURNING nick;
UPDATE people SET nick = 'aNN' WHERE nick = 'ANN' RETURNING *;
SELECT nick FROM people ORDER BY nick;
SELECT nick FROM people WHERE nick > 'B' OR mail = 'ann@example.org';
SELECT nick FROM people WHERE nick LIKE 'A%';
SELECT nick FROM people WHERE nick = 'ann'::text;
SELECT nick FROM people WHERE nick::text >= 'a';
SELECT id FROM posts WHERE author IN ('aNn', 'x');
SELECT nick, id FROM people JOIN posts ON author = nick;
SELECT nick, id FROM people JOIN posts ON author::text = nick;
SELECT nick FROM people WHERE nick NOT IN (SELECT author FROM posts);
SELECT lower(author), count(*) FROM posts GROUP BY author;
SELECT count(DISTINCT author), lower(min(author)), max(author), pg_typeof(max(author)) FROM posts;
SELECT public.max(nick), min(public.strpos(nick, 'N')) FROM people;
SELECT nick FROM people EXCEPT SELECT author FROM posts;
DELETE FROM people WHERE nick = 'ann';
TABLE posts;

CREATE TABLE words (word text UNIQUE);
INSERT INTO words VALUES ('a'), ('A'), ('B');
-- fails
ALTER TABLE words ALTER word TYPE citext;
DELETE FROM words WHERE word = 'a';
ALTER TABLE words ALTER word TYPE citext;
SELECT word FROM words WHERE word = 'b';
ALTER TABLE words ALTER word TYPE text;
SELECT word FROM words WHERE word = 'b';

CREATE TABLE spread (word citext) PARTITION BY HASH (word);
CREATE TABLE even PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE odd PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO spread SELECT unnest('{a,A,b,B,c,C,Dd,dD,Eee,eeE}'::citext[]);
TABLE odd;
DROP TABLE spread;

-- The catalog.
SELECT typname, typnamespace::regnamespace::text, typtype, typcategory, typlen, typcollation, typinput::text FROM pg_type WHERE typname LIKE '%citext';
SELECT data_type, udt_schema, udt_name FROM information_schema.columns WHERE table_name = 'people';
SELECT deptype FROM pg_depend WHERE objid = 'citext'::regtype AND refclassid = 'pg_extension'::regclass;
SELECT pg_describe_object(tableoid, oid, 0) FROM pg_opclass WHERE opcname = 'citext_pattern_ops';
CREATE SCHEMA elsewhere;
ALTER EXTENSION citext SET SCHEMA elsewhere;
SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'people'::regclass AND attnum > 0;
-- fails
SELECT 'a'::citext;
SELECT 'a'::elsewhere.citext OPERATOR(elsewhere.=) 'A';
-- fails
DROP TYPE elsewhere.citext CASCADE;
-- fails
DROP EXTENSION citext;
BEGIN;
DROP SCHEMA elsewhere CASCADE;
SELECT count(*) FROM pg_extension WHERE extname = 'citext';
ROLLBACK;
DROP EXTENSION citext CASCADE;
TABLE posts;
SELECT count(*) FROM pg_type WHERE typname IN ('citext', 'address');
CREATE TYPE citext AS ENUM ('taken');
-- fails
CREATE EXTENSION citext;
