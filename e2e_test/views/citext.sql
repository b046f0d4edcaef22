-- Views over citext. Which spelling stands for a group is not defined, so they show its lower case.
CREATE EXTENSION citext;
CREATE TABLE people (id int PRIMARY KEY, nick citext UNIQUE);
CREATE TABLE posts (id int PRIMARY KEY, author citext, likes int);
INSERT INTO people VALUES (1, 'Ann'), (2, 'bob'), (3, 'CY');
INSERT INTO posts SELECT i, (ARRAY['ann', 'ANN', 'Bob', 'bob', 'cy', 'Dee'])[i % 6 + 1], i % 4 FROM generate_series(1, 18) i;

CREATE MATERIALIZED VIEW by_author AS SELECT lower(author), count(*), sum(likes) FROM posts GROUP BY author;
CREATE MATERIALIZED VIEW extremes AS
SELECT likes, lower(min(author)) AS first, lower(max(author)) AS last, count(DISTINCT author) FROM posts GROUP BY likes;
CREATE MATERIALIZED VIEW signed AS SELECT posts.id, author, nick FROM posts LEFT JOIN people ON nick = author;
CREATE MATERIALIZED VIEW exact AS SELECT posts.id FROM posts JOIN people ON nick = author::text;
CREATE MATERIALIZED VIEW silent AS SELECT nick FROM people WHERE NOT EXISTS (SELECT FROM posts WHERE author = nick);
CREATE MATERIALIZED VIEW matching AS SELECT id, author FROM posts WHERE author LIKE 'A%' OR author ~ 'B$' OR author IN ('CY', 'x');
CREATE MATERIALIZED VIEW ranked AS SELECT id, author, rank() OVER (ORDER BY author), count(*) OVER (PARTITION BY author) FROM posts;
CREATE MATERIALIZED VIEW foremost AS SELECT id, author FROM posts ORDER BY author DESC, id LIMIT 5;

UPDATE people SET nick = upper(nick);
UPDATE posts SET author = initcap(author) WHERE id % 2 = 0;
DELETE FROM posts WHERE author = 'CY';
INSERT INTO people VALUES (4, 'dEE');
