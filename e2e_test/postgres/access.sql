-- Privileges. Roles belong to the whole server, so the file drops its own at both ends.
DROP ROLE IF EXISTS acl_owner, acl_user, acl_group, acl_third;
CREATE ROLE acl_owner;
CREATE ROLE acl_user;
CREATE ROLE acl_group;
CREATE ROLE acl_third NOINHERIT IN ROLE acl_group;
-- fails
CREATE ROLE acl_user;
-- fails
CREATE ROLE pg_mine;
CREATE SCHEMA shop AUTHORIZATION acl_owner;
SET search_path = shop;
SET SESSION AUTHORIZATION acl_owner;
SELECT current_user, session_user, current_setting('is_superuser');
CREATE TABLE t (id int PRIMARY KEY, n int);
CREATE TABLE other (id int);
CREATE TABLE counted (id serial, n int);
CREATE TABLE numbered (id int GENERATED ALWAYS AS IDENTITY, n int);
CREATE SEQUENCE s;
INSERT INTO t VALUES (1, 10), (2, 20);
CREATE VIEW v AS SELECT id FROM t;
CREATE VIEW named AS SELECT 'other'::regclass IS NULL AS is_missing;

-- A schema without USAGE is left out of the search path.
SET SESSION AUTHORIZATION acl_user;
-- fails
SELECT * FROM t;
-- fails
SELECT * FROM shop.t;
-- fails
SELECT 'shop.t'::regclass;
SET SESSION AUTHORIZATION acl_owner;
GRANT USAGE ON SCHEMA shop TO PUBLIC;

-- A relation counts wherever it is named, even where no row could come of it.
SET SESSION AUTHORIZATION acl_user;
SELECT 't'::regclass;
-- fails
SELECT count(*) FROM t;
-- fails
SELECT 1 FROM t WHERE false;
-- fails
SELECT 1 WHERE EXISTS (SELECT FROM t);
-- fails
WITH w AS (SELECT * FROM t) SELECT * FROM w;
-- fails
SELECT 1 UNION SELECT id FROM v;
-- fails
EXPLAIN SELECT * FROM t;

-- A write needs SELECT only if it reads the table's columns.
SET SESSION AUTHORIZATION acl_owner;
GRANT INSERT, UPDATE, DELETE ON t, other TO acl_user;
GRANT INSERT ON counted, numbered TO acl_user;
SET SESSION AUTHORIZATION acl_user;
INSERT INTO t VALUES (3, 30);
INSERT INTO t VALUES (3, 30) ON CONFLICT DO NOTHING;
INSERT INTO t VALUES (4, 40) RETURNING 1;
UPDATE t SET n = 5;
DELETE FROM other;
-- fails
INSERT INTO t VALUES (5, 50) RETURNING id;
-- fails
INSERT INTO t VALUES (3, 30) ON CONFLICT (id) DO NOTHING;
-- fails
INSERT INTO t VALUES (3, 30) ON CONFLICT ON CONSTRAINT t_pkey DO NOTHING;
-- fails
INSERT INTO other SELECT id FROM t;
-- fails
UPDATE t SET n = n + 1;
-- fails
UPDATE t SET n = 1 WHERE id = 1;
-- fails
UPDATE t SET n = (SELECT id);
-- fails
UPDATE t SET n = 1 RETURNING *;
-- fails
UPDATE t SET n = 1 RETURNING t.*;
-- fails
UPDATE t SET n = 1 RETURNING t IS NULL;
-- fails
UPDATE t SET n = 1 FROM other;
-- fails
DELETE FROM t WHERE n = 5;
-- fails
DELETE FROM t RETURNING *;
-- fails
WITH gone AS (DELETE FROM counted) SELECT 1;
-- fails
TRUNCATE t;

-- A serial column needs its sequence, and an identity column does not.
-- fails
INSERT INTO counted (n) VALUES (1);
INSERT INTO numbered (n) VALUES (1);
-- fails
SELECT nextval('s');
SET SESSION AUTHORIZATION acl_owner;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA shop TO acl_user;
REVOKE ALL ON t FROM acl_user;
GRANT SELECT, INSERT ON t TO acl_user;
SET SESSION AUTHORIZATION acl_user;
INSERT INTO counted (n) VALUES (1);
SELECT nextval('s'), currval('s');
-- fails
SELECT setval('s', 9);
INSERT INTO t VALUES (3, 30) ON CONFLICT (id) DO NOTHING;
-- fails
INSERT INTO t VALUES (9, 30) ON CONFLICT (id) DO UPDATE SET n = 1;
-- fails
SELECT * FROM t FOR UPDATE;
-- fails
SELECT * FROM (SELECT * FROM t) s FOR SHARE;

-- A prepared statement is checked each time.
PREPARE reading AS SELECT count(*) FROM t;
EXECUTE reading;
SET SESSION AUTHORIZATION acl_owner;
REVOKE ALL ON t FROM acl_user;
GRANT SELECT ON v, named TO acl_user;
GRANT CREATE ON SCHEMA shop TO acl_user;
SET SESSION AUTHORIZATION acl_user;
-- fails
EXECUTE reading;

-- What a view reads is asked of its owner.
SELECT * FROM v ORDER BY id;
-- fails
SELECT * FROM v FOR UPDATE;
-- fails
SELECT * FROM v JOIN t USING (id);
CREATE VIEW peek AS SELECT * FROM t;
CREATE VIEW passed AS SELECT * FROM v;
CREATE VIEW mention AS SELECT 't'::regclass IS NULL AS is_missing;
GRANT SELECT ON peek, passed TO PUBLIC;
-- fails
SELECT * FROM peek;
SELECT * FROM mention;
-- fails
CREATE TABLE copied AS SELECT * FROM t;
-- fails
CREATE TABLE copied (LIKE t);
CREATE TABLE copied AS SELECT * FROM t WITH NO DATA;
SET SESSION AUTHORIZATION acl_owner;
-- fails
SELECT * FROM peek;
SET SESSION AUTHORIZATION acl_third;
SELECT * FROM passed ORDER BY id;
SET SESSION AUTHORIZATION acl_owner;
REVOKE SELECT ON v FROM acl_user;
SET SESSION AUTHORIZATION acl_third;
-- fails
SELECT * FROM passed;

-- Membership, with and without INHERIT.
RESET SESSION AUTHORIZATION;
GRANT acl_group TO acl_user;
-- fails
GRANT acl_user TO acl_group;
GRANT SELECT ON t TO acl_group;
SET SESSION AUTHORIZATION acl_user;
SELECT count(*) FROM t;
SET SESSION AUTHORIZATION acl_third;
-- fails
SELECT count(*) FROM t;
-- fails
SET ROLE acl_owner;
SET ROLE acl_group;
SELECT current_user, session_user, count(*) FROM t;
RESET ROLE;
SELECT pg_has_role('acl_group', 'MEMBER'), pg_has_role('acl_group', 'USAGE');

-- Grant options.
SET SESSION AUTHORIZATION acl_owner;
GRANT SELECT ON other TO acl_user WITH GRANT OPTION;
SET SESSION AUTHORIZATION acl_user;
GRANT SELECT ON other TO acl_third;
SELECT relacl::text FROM pg_class WHERE oid = 'other'::regclass;
SET SESSION AUTHORIZATION acl_owner;
-- fails
REVOKE SELECT ON other FROM acl_user;
REVOKE SELECT ON other FROM acl_user CASCADE;
SELECT has_table_privilege('acl_third', 'other', 'SELECT'), has_table_privilege('acl_user', 'other', 'INSERT');

-- Default privileges, and what each role is shown.
ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO acl_third;
CREATE TABLE later (id int);
SET SESSION AUTHORIZATION acl_third;
SELECT * FROM later;
SELECT table_name::text FROM information_schema.tables WHERE table_schema = 'shop' ORDER BY 1;
SELECT rolname, rolinherit, rolpassword FROM pg_roles WHERE rolname LIKE 'acl\_%' ORDER BY 1;
-- fails
SELECT * FROM pg_authid;
-- fails
SELECT * FROM pg_shadow;

-- Changing hands.
RESET SESSION AUTHORIZATION;
-- fails
DROP ROLE acl_user;
ALTER TABLE counted OWNER TO acl_user;
SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'counted_id_seq'::regclass;
REASSIGN OWNED BY acl_user TO acl_owner;
SELECT DISTINCT pg_get_userbyid(relowner) FROM pg_class WHERE relnamespace = 'shop'::regnamespace;
DROP OWNED BY acl_third;
DROP OWNED BY acl_user, acl_group;
DROP OWNED BY acl_owner;
DROP ROLE acl_owner, acl_user, acl_group, acl_third;
