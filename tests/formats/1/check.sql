-- One statement to a line. Each must give the same on data/ as on a server that has just run write.sql,
-- and must succeed unless a SQLSTATE follows it.
SELECT * FROM every_type
SELECT * FROM every_type WHERE id = 2
SELECT * FROM prices WHERE name = 'item 3' AND day = '2024-01-04'
SELECT * FROM prices WHERE name = 'item 4'
INSERT INTO every_key SELECT * FROM every_key WHERE id = 1 -- 23505
INSERT INTO every_key SELECT * FROM every_key WHERE id = 2 -- 23505
INSERT INTO every_key SELECT * FROM every_key WHERE id = 3 -- 23505
SELECT * FROM shop.customers
SELECT * FROM shop.orders WHERE customer = 7
SELECT * FROM table_names

-- The catalog.
SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
SELECT indexdef FROM pg_indexes WHERE schemaname IN ('public', 'shop')
SELECT table_name, column_name, data_type, column_default, is_nullable, identity_generation FROM information_schema.columns WHERE table_schema IN ('public', 'shop') AND table_name NOT LIKE '\_\_%'
SELECT matviewname, definition, ispopulated FROM pg_matviews
SELECT relname, relowner::regrole, relacl FROM pg_class WHERE relname IN ('orders', 'notes', 'prices', 'tickets', 'spend')
SELECT rolname, rolcanlogin, rolconnlimit, rolvaliduntil, rolconfig FROM pg_roles WHERE rolname IN ('ada', 'readers')
SELECT defaclobjtype, defaclacl FROM pg_default_acl
SELECT description FROM pg_description WHERE description IN ('sells things', 'added later')
SELECT has_database_privilege('ada', 'dev', 'CREATE')
SELECT name, state, error FROM freshet_catalog.jobs
SELECT name, parallelism FROM freshet_catalog.relations WHERE name = 'spend'
SHOW max_concurrent_creating_streaming_jobs

-- Constraints, defaults and counters.
INSERT INTO shop.orders (id, customer) VALUES (1, 1) -- 23505
INSERT INTO shop.orders (customer) VALUES (99) -- 23503
INSERT INTO shop.customers (email) VALUES ('new@example.com') RETURNING *
INSERT INTO shop.customers (email) VALUES ('c3@example.com') -- 23505
INSERT INTO shop.customers (email) VALUES ('C3@example.com') -- 23505
INSERT INTO shop.customers (email, region) VALUES ('other@example.com', '') -- 23514
INSERT INTO shop.customers (email) VALUES (NULL) -- 23502
INSERT INTO shop.notes (about) VALUES (3) RETURNING *
INSERT INTO shop.notes (about) VALUES (9998) -- 23503
SELECT nextval('shop.tickets'), nextval('shop.tickets')

-- The views, before and after writes.
SELECT * FROM spend
SELECT * FROM regions
SELECT * FROM broken -- 22012
UPDATE prices SET price = 1 WHERE price = 100
INSERT INTO shop.orders (customer, cents, at) VALUES (21, 5000, '2024-01-01 16:00+00') RETURNING id
UPDATE shop.orders SET cents = cents / 2 WHERE cents > 95
DELETE FROM shop.notes WHERE about = 1
DELETE FROM shop.customers WHERE id = 1 OR id = 5
SELECT * FROM shop.notes
SELECT * FROM shop.starred
SELECT id FROM shop.orders WHERE customer = 21
SELECT * FROM spend
SELECT who FROM spend WHERE total = 2500
SELECT * FROM regions
SELECT * FROM best
SELECT * FROM past
SELECT * FROM broken
SELECT * FROM daily
SELECT * FROM unfinished
SELECT * FROM waiting
