CREATE TABLE orders (id int PRIMARY KEY, region text, amount int);
INSERT INTO orders SELECT i, (ARRAY['east', 'west'])[i % 2 + 1], 10 FROM generate_series(1, 100000) i;

SET background_ddl = true;        -- CREATE returns at once, and a job fills the view
SET backfill_rate_limit = 20000;  -- rows a second, slow enough to watch
CREATE MATERIALIZED VIEW revenue AS SELECT region, sum(amount) FROM orders GROUP BY region;
SELECT pg_sleep(2);
SHOW JOBS;
WAIT;

SELECT * FROM revenue ORDER BY region;
INSERT INTO orders VALUES (0, 'west', 42);
SELECT * FROM revenue ORDER BY region;  -- already holds the new order
