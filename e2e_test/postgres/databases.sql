-- Databases belong to the whole server, so the file drops its own at both ends.
DROP DATABASE IF EXISTS case_shop;
DROP DATABASE IF EXISTS case_store WITH (FORCE);
DROP DATABASE IF EXISTS "Case two" (FORCE);
DROP ROLE IF EXISTS case_maker, case_user;
CREATE ROLE case_maker CREATEDB;
CREATE ROLE case_user;
CREATE DATABASE case_shop;
CREATE DATABASE "Case two" WITH OWNER = case_user TEMPLATE = template0 ENCODING = 'utf8' LOCALE = 'C'
  LOCALE_PROVIDER = libc TABLESPACE pg_default CONNECTION LIMIT 3;
SELECT datname, datdba = 'case_user'::regrole, pg_encoding_to_char(encoding), datcollate, datconnlimit, datallowconn, datistemplate, datacl::text
FROM pg_database WHERE datname ILIKE 'case%' ORDER BY 1;
SELECT datname FROM pg_database WHERE datname = 'postgres';
SELECT datname = current_database() FROM pg_stat_activity WHERE pid = pg_backend_pid();
SELECT numbackends FROM pg_stat_database WHERE datname = 'case_shop';
SELECT pg_database_size('case_shop') >= 0;
-- fails
SELECT pg_database_size('case_none');

-- What CREATE refuses.
-- fails
CREATE DATABASE case_shop;
-- fails
CREATE DATABASE template1;
-- fails
CREATE DATABASE case_store OWNER case_none;
-- fails
CREATE DATABASE case_store TEMPLATE case_none;
-- fails
CREATE DATABASE case_store TABLESPACE case_none;
-- fails
CREATE DATABASE case_store CONNECTION LIMIT -2;
-- fails
CREATE DATABASE case_store STRATEGY guess;
-- fails
CREATE DATABASE case_store LOCALE_PROVIDER guess;
-- fails
CREATE DATABASE case_store IS_TEMPLATE perhaps;
-- fails
CREATE DATABASE case_store COLOUR red;
-- fails
CREATE DATABASE case_store ENCODING 'UTF8' ENCODING 'UTF8';
BEGIN;
-- fails
CREATE DATABASE case_store;
ROLLBACK;
BEGIN;
-- fails
DROP DATABASE case_shop;
ROLLBACK;
SET default_transaction_read_only = on;
-- fails
CREATE DATABASE case_store;
-- fails
DROP DATABASE case_shop;
RESET default_transaction_read_only;
-- fails
DROP DATABASE case_none;
-- fails
DROP DATABASE case_shop WITH (GENTLY);

-- ALTER and COMMENT are transactional.
BEGIN;
ALTER DATABASE case_shop RENAME TO case_store;
SELECT datname FROM pg_database WHERE datname LIKE 'case%';
ROLLBACK;
SELECT datname FROM pg_database WHERE datname LIKE 'case%';
-- fails
ALTER DATABASE case_shop RENAME TO "Case two";
-- fails
ALTER DATABASE case_none RENAME TO case_store;
-- fails
ALTER DATABASE case_shop ENCODING 'UTF8';
COMMENT ON DATABASE case_shop IS 'orders';
COMMENT ON DATABASE case_none IS 'only a warning';
SELECT shobj_description(d.oid, 'pg_database'), description
FROM pg_database d JOIN pg_shdescription ON objoid = d.oid WHERE datname = 'case_shop';
ALTER DATABASE case_shop WITH IS_TEMPLATE true ALLOW_CONNECTIONS false CONNECTION LIMIT 0;
SELECT datconnlimit, datallowconn, datistemplate FROM pg_database WHERE datname = 'case_shop';
-- fails
DROP DATABASE case_shop;
ALTER DATABASE case_shop IS_TEMPLATE false ALLOW_CONNECTIONS true CONNECTION LIMIT -1;

-- Settings.
CREATE VIEW settings AS
SELECT rolname, setconfig FROM pg_db_role_setting
JOIN pg_database d ON d.oid = setdatabase AND datname = 'case_shop' LEFT JOIN pg_roles r ON r.oid = setrole;
ALTER DATABASE case_shop SET search_path TO shop, public;
ALTER DATABASE case_shop SET lock_timeout = '5s';
ALTER ROLE case_user IN DATABASE case_shop SET lock_timeout = '6s';
-- fails
ALTER DATABASE case_shop SET lock_timeout = 'long';
-- fails
ALTER ROLE case_user IN DATABASE case_none SET lock_timeout = '6s';
SELECT * FROM settings ORDER BY 1;
SELECT rolconfig FROM pg_roles WHERE rolname = 'case_user';
ALTER DATABASE case_shop RESET lock_timeout;
ALTER ROLE case_user IN DATABASE case_shop RESET ALL;
SELECT * FROM settings;
ALTER DATABASE case_shop RESET ALL;
SELECT * FROM settings;

-- Privileges.
REVOKE CONNECT ON DATABASE case_shop FROM PUBLIC;
GRANT CREATE ON DATABASE case_shop TO case_maker;
SELECT has_database_privilege('case_user', 'case_shop', 'CONNECT'), has_database_privilege('case_user', 'Case two', 'CONNECT'),
  has_database_privilege('case_maker', 'case_shop', 'CREATE'), has_database_privilege('case_maker', 'Case two', 'CREATE');
SET SESSION AUTHORIZATION case_user;
-- fails
CREATE DATABASE case_store;
-- fails
DROP DATABASE case_shop;
-- fails
ALTER DATABASE case_shop SET lock_timeout = 1;
-- fails
COMMENT ON DATABASE case_shop IS 'mine';
-- fails
ALTER DATABASE "Case two" RENAME TO case_store;
SET SESSION AUTHORIZATION case_maker;
-- fails
CREATE DATABASE case_store OWNER case_user;
CREATE DATABASE case_store TEMPLATE template1 OWNER DEFAULT;
-- fails
ALTER DATABASE case_store OWNER TO case_user;
RESET SESSION AUTHORIZATION;
-- fails
DROP ROLE case_maker;
ALTER DATABASE case_store OWNER TO case_user;
DROP OWNED BY case_maker;
DROP ROLE case_maker;
SET SESSION AUTHORIZATION case_user;
DROP DATABASE case_store;
DROP DATABASE "Case two" WITH (FORCE);
RESET SESSION AUTHORIZATION;
DROP DATABASE case_shop;
DROP ROLE case_user;
SELECT datname FROM pg_database WHERE datname ILIKE 'case%';
