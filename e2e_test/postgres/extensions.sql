-- Extensions: their statements, their functions, and what depends on them.

-- Until an extension is created, its names mean nothing.
-- fails
SELECT uuid_generate_v4();
-- fails
SELECT 'a'::text % 'b';
-- fails
CREATE EXTENSION nonesuch;
-- fails
CREATE EXTENSION pgcrypto VERSION '0.1';
-- fails
CREATE EXTENSION pgcrypto SCHEMA nowhere;
-- fails
CREATE EXTENSION pgcrypto CASCADE CASCADE;
-- fails
DROP EXTENSION pgcrypto;
DROP EXTENSION IF EXISTS pgcrypto, nonesuch;
-- fails
COMMENT ON EXTENSION pgcrypto IS 'absent';
BEGIN;
CREATE EXTENSION pgcrypto;
SELECT length(digest('a', 'md5'));
ROLLBACK;
-- fails
SELECT digest('a', 'md5');

CREATE EXTENSION IF NOT EXISTS plpgsql WITH SCHEMA pg_catalog;
-- fails
ALTER EXTENSION plpgsql SET SCHEMA public;
CREATE SCHEMA tools;
CREATE EXTENSION pgcrypto WITH SCHEMA public VERSION '1.3' CASCADE;
CREATE EXTENSION "uuid-ossp" SCHEMA tools;
CREATE EXTENSION unaccent;
CREATE EXTENSION pg_trgm VERSION "1.4";
-- fails
CREATE EXTENSION pgcrypto;
CREATE EXTENSION IF NOT EXISTS pgcrypto SCHEMA tools;
SELECT extname, extnamespace::regnamespace, extrelocatable, extversion FROM pg_extension WHERE extname <> 'freshet' ORDER BY 1;
SELECT name, default_version, installed_version FROM pg_available_extensions WHERE name IN ('pg_trgm', 'btree_gin') ORDER BY 1;
SELECT version, installed, trusted FROM pg_available_extension_versions WHERE name = 'pg_trgm' ORDER BY 1;
-- fails
ALTER EXTENSION pg_trgm UPDATE TO '0.9';
ALTER EXTENSION pg_trgm UPDATE;
ALTER EXTENSION pg_trgm UPDATE;
COMMENT ON EXTENSION pg_trgm IS 'fuzzy';
SELECT extversion, obj_description(oid, 'pg_extension') FROM pg_extension WHERE extname = 'pg_trgm';

-- pgcrypto.
SELECT name, digest('tern', name), hmac('tern', 'key', name) FROM unnest('{md5,sha1,sha224,SHA256,sha384,sha512}'::text[]) name;
SELECT digest('\x00ff'::bytea, 'sha1'), hmac('\x00'::bytea, repeat('k', 200)::bytea, 'sha256'), hmac('', '', 'md5'), digest(NULL::text, 'md5');
SELECT encode(public.digest('é'::varchar, 'sha256'), 'hex');
-- fails
SELECT digest('a', 'rot13');
SELECT length(gen_random_bytes(1)), length(gen_random_bytes(1024)), gen_random_bytes(16) = gen_random_bytes(16);
-- fails
SELECT gen_random_bytes(0);
-- fails
SELECT gen_random_bytes(1025);
SELECT length(public.gen_random_uuid()::text);
SELECT word, crypt(word, '$2a$04$abcdefghijklmnopqrstuv'), crypt(word, '$1$pepper'), crypt(word, '$1$muchtoolongasalt$rest')
FROM unnest(ARRAY['', 'a', 'pässword', repeat('x', 16), repeat('yz', 50)]) word;
SELECT gen_salt('bf') ~ '^\$2a\$06\$[./A-Za-z0-9]{22}$', gen_salt('BF', 10) ~ '^\$2a\$10\$', gen_salt('md5') ~ '^\$1\$[./A-Za-z0-9]{8}$';
CREATE TABLE login (name text, hash text);
INSERT INTO login VALUES ('a', crypt('open', gen_salt('bf', 4))), ('b', crypt('open', gen_salt('md5')));
SELECT name, crypt('open', hash) = hash, crypt('shut', hash) = hash FROM login;
-- fails
SELECT gen_salt('bf', 3);
-- fails
SELECT gen_salt('md5', 7);
-- fails
SELECT gen_salt('scrypt');
-- fails
SELECT crypt('a', '$2a$04$short');
-- fails
SELECT crypt('a', '$2a$99$abcdefghijklmnopqrstuv');
-- fails
SELECT crypt('a', '');

-- uuid-ossp, in a schema that is not on the path.
-- fails
SELECT uuid_nil();
-- fails
SELECT public.uuid_nil();
SELECT tools.uuid_nil(), tools.uuid_ns_dns(), tools.uuid_ns_url(), tools.uuid_ns_oid(), tools.uuid_ns_x500();
SET search_path = public, tools;
SELECT uuid_generate_v3(uuid_ns_dns(), 'example.org'), uuid_generate_v5(uuid_ns_url(), 'é'), uuid_generate_v5(uuid_nil(), '');
SELECT substr(uuid_generate_v1()::text, 15, 1), substr(uuid_generate_v1mc()::text, 15, 1), substr(uuid_generate_v4()::text, 15, 1);
SELECT count(DISTINCT uuid_generate_v1()) FROM generate_series(1, 500);
CREATE TABLE ticket (id uuid DEFAULT uuid_generate_v4(), name text, slug uuid GENERATED ALWAYS AS (uuid_generate_v5(uuid_nil(), name)) STORED);
CREATE VIEW blank AS SELECT tools.uuid_nil();
RESET search_path;

-- Stored SQL follows the extension.
SELECT column_default FROM information_schema.columns WHERE table_name = 'ticket' AND column_name = 'id';
ALTER SCHEMA tools RENAME TO kit;
INSERT INTO ticket (name) VALUES ('a') RETURNING id IS NULL, slug;
SELECT *, pg_get_viewdef('blank') LIKE '%kit.uuid_nil()%' FROM blank;
ALTER EXTENSION "uuid-ossp" SET SCHEMA public;
SELECT column_default FROM information_schema.columns WHERE table_name = 'ticket' AND column_name = 'id';
SELECT * FROM blank, uuid_nil() AS again;
ALTER EXTENSION "uuid-ossp" SET SCHEMA kit;
-- fails
DROP EXTENSION "uuid-ossp";
-- fails
DROP SCHEMA kit;
DROP SCHEMA kit CASCADE;
SELECT column_name, column_default FROM information_schema.columns WHERE table_name IN ('ticket', 'blank') AND column_name <> 'slug' ORDER BY 1;
SELECT count(*) FROM pg_extension WHERE extname = 'uuid-ossp';

-- unaccent.
SELECT unaccent('Crème Brûlée, Łódź, Straße, Ærø, œuvre, Đặng, İı, Þór'), unaccent('ёлка й Άλφα 東京'), unaccent(U&'e\0301');
SELECT unaccent('“a” – ‘b’ … ½ © ﬁ Ａ ² ™'), unaccent(''), unaccent(NULL);
SELECT count(*), md5(string_agg(unaccent(chr(i)), '' ORDER BY i)) FROM generate_series(160, 879) i;
SELECT unaccent('unaccent', 'é'), public.unaccent('public.unaccent'::regdictionary, 'ñ');
-- fails
SELECT unaccent('nonesuch', 'é');

-- pg_trgm.
SELECT show_trgm('Cat'), show_trgm('a-b_c a'), show_trgm(''), show_trgm('?!');
CREATE TABLE phrase (body varchar(80));
INSERT INTO phrase VALUES ('river'), ('Rivers of the north'), ('driver, river; liver'), ('a rover arrives over the river bank'), ('ri ve r'), (''), (NULL), ('banana bandana');
SELECT a.body, b.body, similarity(a.body, b.body), word_similarity(a.body, b.body), strict_word_similarity(a.body, b.body) FROM phrase a, phrase b;
SELECT body, body % 'rivers', body <-> 'rivers', 'river' <% body, body %> 'rive', 'river' <<% body, body %>> 'rive' FROM phrase;
SELECT body, 'rive' <<-> body, body <->> 'rive', 'rive' <<<-> body, body <->>> 'rive' FROM phrase;
SELECT body FROM phrase WHERE body OPERATOR(public.%) 'rivers' OR body % ANY (ARRAY['banana', 'x']) ORDER BY body OPERATOR(public.<->) 'rivers', body;
SELECT 7 % 4, 7 % '4', 'river' % 'rivers';
-- fails
SELECT 'a' OPERATOR(nowhere.%) 'b';
SELECT show_limit(), current_setting('pg_trgm.word_similarity_threshold');
SET pg_trgm.similarity_threshold = 0.90;
SHOW pg_trgm.similarity_threshold;
SELECT count(*) FROM phrase WHERE body % 'rivers';
SELECT set_limit(0.1);
SELECT count(*) FROM phrase WHERE body % 'rivers';
-- fails
SET pg_trgm.similarity_threshold = 1.5;
-- fails
SET pg_trgm.similarity_threshold = 'high';
RESET pg_trgm.similarity_threshold;
SELECT show_limit();

-- What goes with an extension, and what stays.
CREATE VIEW near AS SELECT body FROM phrase WHERE body % 'rivers';
CREATE INDEX phrase_grams ON phrase USING gin (body gin_trgm_ops);
CREATE UNIQUE INDEX phrase_hash ON phrase (digest(body, 'sha1'));
CREATE DOMAIN unlike AS text CHECK (similarity(VALUE, 'admin') < 0.5);
ALTER TABLE phrase ADD CONSTRAINT varied CHECK (body <-> 'zzz' > 0);
-- fails
INSERT INTO phrase VALUES ('river');
-- fails
INSERT INTO phrase VALUES ('zzz');
-- fails
SELECT 'admins'::unlike;
SELECT * FROM near;
-- fails
DROP EXTENSION pg_trgm;
DROP EXTENSION pg_trgm CASCADE;
INSERT INTO phrase VALUES ('zzz'), ('admins'::unlike);
SELECT relname FROM pg_class WHERE relname IN ('near', 'phrase', 'phrase_grams', 'phrase_hash');
CREATE TABLE keyed (id uuid DEFAULT gen_random_uuid());
DROP INDEX phrase_hash;
DROP EXTENSION pgcrypto, unaccent RESTRICT;
INSERT INTO keyed DEFAULT VALUES RETURNING id IS NULL;

-- The catalog lists an extension's functions, and dumps name all of them under its schema.
CREATE SCHEMA aside;
CREATE EXTENSION "uuid-ossp" SCHEMA aside;
CREATE EXTENSION citext;
SELECT proname, pronamespace::regnamespace, provolatile, pg_function_is_visible(oid) FROM pg_proc WHERE proname LIKE 'uuid_generate%';
SELECT to_regproc('uuid_nil') IS NULL, to_regprocedure('aside.uuid_generate_v5(uuid, text)') IS NULL;
SELECT count(*) FROM pg_depend JOIN pg_extension e ON e.oid = refobjid WHERE extname = 'uuid-ossp' AND deptype = 'e';
SELECT pg_describe_object('pg_opclass'::regclass, oid, 0) FROM pg_opclass WHERE opcname = 'citext_pattern_ops';
CREATE VIEW split AS SELECT public.max(regexp_split_to_table::citext), public.replace('aA'::citext, 'a', 'b') FROM public.regexp_split_to_table('1a2A3'::citext, 'a');
SELECT * FROM split;
-- fails
SELECT aside.replace('a', 'a', 'b');
