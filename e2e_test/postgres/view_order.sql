-- A plain read of a materialized view follows the view's own ORDER BY.
CREATE TABLE lap (runner text PRIMARY KEY, team text, secs int);
INSERT INTO lap VALUES ('c', 'x', 3), ('a', 'y', 9), ('b', 'x', 1), ('d', 'y', 5), ('e', 'x', 7), ('f', 'y', NULL);
CREATE MATERIALIZED VIEW podium AS SELECT * FROM lap ORDER BY secs;
SELECT * FROM podium LIMIT 1;
SELECT runner FROM podium WHERE team = 'y' LIMIT 1 OFFSET 1;
SELECT string_agg(runner, '') FROM podium;
SELECT ARRAY(SELECT runner FROM podium WHERE secs > 1);
SELECT runner, row_number() OVER () FROM podium;
SELECT team, (SELECT runner FROM podium WHERE team = t.team LIMIT 1) FROM (VALUES ('x'), ('y')) t (team);
WITH w AS MATERIALIZED (SELECT * FROM podium) SELECT runner FROM w LIMIT 2;
CREATE VIEW of_x AS SELECT upper(runner) FROM podium WHERE team = 'x';
SELECT * FROM of_x LIMIT 2;

-- The sort keys need not be shown.
CREATE MATERIALIZED VIEW teams AS SELECT team FROM lap ORDER BY secs % 4 DESC NULLS LAST, runner;
SELECT string_agg(team, '') FROM teams;
SELECT *, to_json(teams) FROM teams LIMIT 2;
SELECT count(*) FROM teams WHERE team = 'x';
SELECT team FROM teams WHERE team = 'y';
CREATE MATERIALIZED VIEW slowest AS SELECT runner FROM lap WHERE secs > 0 ORDER BY -secs LIMIT 3;
SELECT array_agg(runner) FROM slowest;
CREATE MATERIALIZED VIEW totals AS SELECT team FROM lap GROUP BY team ORDER BY sum(secs) DESC;
SELECT * FROM totals LIMIT 1;
CREATE MATERIALIZED VIEW names AS SELECT runner FROM lap UNION SELECT team FROM lap ORDER BY 1 DESC;
SELECT string_agg(runner, '') FROM names;

-- A view of such a view sees its order too.
CREATE MATERIALIZED VIEW second AS SELECT * FROM slowest LIMIT 1 OFFSET 1;
CREATE MATERIALIZED VIEW shouted AS SELECT upper(runner) AS runner FROM slowest;
UPDATE lap SET secs = 8 WHERE runner = 'b';
SELECT * FROM second;
SELECT string_agg(runner, '') FROM shouted;
SELECT string_agg(team, '') FROM teams;
