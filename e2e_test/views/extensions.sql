-- Views that call extensions' functions, over a table with indexes that are only recorded.
CREATE EXTENSION pgcrypto;
CREATE EXTENSION pg_trgm;
CREATE EXTENSION "uuid-ossp";
CREATE EXTENSION unaccent;
CREATE TABLE people (id int, name text, town text);
CREATE INDEX ON people USING gin (name gin_trgm_ops);
CREATE INDEX ON people USING brin (id);
INSERT INTO people VALUES (1, 'Zoë', 'Århus'), (2, 'Zoe', 'Arhus'), (3, 'Joanna', 'Łódź'), (4, 'Johanna', 'Lodz'), (5, NULL, 'Köln');

CREATE MATERIALIZED VIEW masked AS
SELECT id, encode(digest(name, 'sha256'), 'hex') AS hash, hmac(town, 'key', 'sha1'), uuid_generate_v5(uuid_ns_dns(), name) FROM people;
CREATE MATERIALIZED VIEW towns AS SELECT unaccent(town), count(*) FROM people GROUP BY 1;
CREATE MATERIALIZED VIEW twins AS
SELECT a.id, b.id AS other, a.name <-> b.name AS distance, word_similarity(a.name, b.name)
FROM people a JOIN people b ON a.id < b.id AND similarity(a.name, b.name) > 0.3;
CREATE MATERIALIZED VIEW grams AS SELECT gram, count(*) FROM people, unnest(show_trgm(name)) gram GROUP BY gram;

UPDATE people SET name = 'Joanne' WHERE id = 2;
DELETE FROM people WHERE id = 3;
