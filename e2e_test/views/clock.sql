-- Comparisons with the clock. The rows are decades from the present, so no verdict changes during a run.

CREATE TABLE u (id int PRIMARY KEY, at timestamptz, d date, ts timestamp, ttl interval, ms bigint);
CREATE TABLE ev (uid int, at timestamptz, n int);
INSERT INTO u VALUES (1, '2020-01-01', '2020-01-01', '2020-01-01', '1 day', 5), (2, '2090-01-01', '2090-01-01', '2090-01-01', '1 year', 99999999999999), (3, NULL, NULL, NULL, NULL, NULL);
INSERT INTO ev VALUES (1, '2020-01-01', 1), (1, '2090-01-01', 2), (2, '2020-01-01', 3), (NULL, NULL, 0), (2, '2091-01-01', 1);

CREATE MATERIALIZED VIEW clock_1 AS SELECT id FROM u WHERE at BETWEEN now() - interval '500 years' AND now();
CREATE MATERIALIZED VIEW clock_2 AS SELECT id FROM u WHERE at NOT BETWEEN now() - interval '500 years' AND now();
CREATE MATERIALIZED VIEW clock_3 AS SELECT id FROM u WHERE NOT (at < now());
CREATE MATERIALIZED VIEW clock_4 AS SELECT id FROM u WHERE d >= current_date - 7;
CREATE MATERIALIZED VIEW clock_5 AS SELECT id FROM u WHERE ts < localtimestamp AND ts < now();
CREATE MATERIALIZED VIEW clock_6 AS SELECT id FROM u WHERE at + ttl > current_timestamp(0);
CREATE MATERIALIZED VIEW clock_7 AS SELECT id FROM u WHERE now() - at < interval '1 hour';
CREATE MATERIALIZED VIEW clock_8 AS SELECT id FROM u WHERE ms > extract(epoch FROM now()) * 1000;
CREATE MATERIALIZED VIEW clock_9 AS SELECT id FROM u WHERE date_trunc('year', at) = date_trunc('year', now());
CREATE MATERIALIZED VIEW clock_10 AS SELECT id FROM u WHERE at::date <> now()::date;
CREATE MATERIALIZED VIEW clock_11 AS SELECT id FROM u WHERE at > now() AT TIME ZONE 'UTC';
CREATE MATERIALIZED VIEW clock_12 AS SELECT id FROM u WHERE (id = 1 AND at < now()) OR id = 3;
CREATE MATERIALIZED VIEW clock_13 AS SELECT id FROM u WHERE at < now() OR d > current_date;
CREATE MATERIALIZED VIEW clock_14 AS SELECT id FROM u WHERE coalesce(at, 'infinity') > now();
CREATE MATERIALIZED VIEW clock_15 AS SELECT id FROM u WHERE EXISTS (SELECT FROM ev WHERE uid = id AND ev.at > now());
CREATE MATERIALIZED VIEW clock_16 AS SELECT id FROM u WHERE NOT EXISTS (SELECT FROM ev WHERE uid = id AND ev.at > now() - interval '1 hour');
CREATE MATERIALIZED VIEW clock_17 AS SELECT id FROM u WHERE id IN (SELECT uid FROM ev WHERE at > now() - interval '1 hour');
CREATE MATERIALIZED VIEW clock_18 AS SELECT id FROM u WHERE id NOT IN (SELECT uid FROM ev WHERE at > now() - interval '1 hour');
CREATE MATERIALIZED VIEW clock_19 AS SELECT id, (SELECT count(*) FROM ev WHERE uid = id AND at > now() - interval '1 hour') FROM u;
CREATE MATERIALIZED VIEW clock_20 AS SELECT id, (SELECT sum(n) FROM ev WHERE uid < id AND at > now() - interval '1 hour') FROM u;
CREATE MATERIALIZED VIEW clock_21 AS SELECT id, x.n FROM u, LATERAL (SELECT n FROM ev WHERE uid = id AND at > now() - interval '1 hour' ORDER BY n LIMIT 1) x;
CREATE MATERIALIZED VIEW clock_22 AS SELECT id, x.n FROM u LEFT JOIN LATERAL (SELECT n FROM ev WHERE uid = id AND at > now() - interval '1 hour') x ON true;
CREATE MATERIALIZED VIEW clock_23 AS SELECT id, n FROM u LEFT JOIN ev ON uid = id AND ev.at > now() - interval '1 hour';
CREATE MATERIALIZED VIEW clock_24 AS SELECT id, n FROM u LEFT JOIN ev ON uid = id WHERE ev.at IS NULL OR ev.at > now() - interval '1 hour';
CREATE MATERIALIZED VIEW clock_25 AS SELECT id, n FROM u JOIN ev ON uid = id WHERE greatest(ev.at, u.at) > now() - interval '1 hour';
CREATE MATERIALIZED VIEW clock_26 AS SELECT uid FROM ev GROUP BY uid HAVING max(at) < now() - interval '1 hour';
CREATE MATERIALIZED VIEW clock_27 AS SELECT uid, count(*) FILTER (WHERE at > now() - interval '1 hour') FROM ev GROUP BY uid;
CREATE MATERIALIZED VIEW clock_28 AS SELECT id, at > now() AS live FROM u;
CREATE MATERIALIZED VIEW clock_29 AS SELECT id FROM u WHERE (SELECT max(at) FROM ev WHERE uid = id) > now() - interval '1 hour';
CREATE MATERIALIZED VIEW clock_30 AS SELECT id FROM u WHERE at > (SELECT now() - interval '1 hour');
CREATE MATERIALIZED VIEW clock_31 AS WITH cutoff AS (SELECT now() - interval '1 hour' AS t) SELECT id FROM u, cutoff WHERE at > t;
CREATE MATERIALIZED VIEW clock_32 AS SELECT id FROM u WHERE now() > '2020-01-01';
CREATE MATERIALIZED VIEW clock_33 AS SELECT id FROM u WHERE EXISTS (SELECT FROM ev WHERE uid = id AND u.at > now());
CREATE MATERIALIZED VIEW clock_34 AS SELECT id FROM u WHERE interval '1 mon' < at - now() OR current_date - d > 30;
CREATE MATERIALIZED VIEW clock_35 AS SELECT id FROM u WHERE CASE WHEN ms <> 5 THEN at + 1 / (ms - 5) * ttl > now() ELSE true END;
CREATE MATERIALIZED VIEW clock_36 AS SELECT id, rank() OVER (PARTITION BY at > now() ORDER BY id) FROM u;
CREATE MATERIALIZED VIEW clock_37 AS SELECT id FROM u ORDER BY at > now(), id LIMIT 1;
CREATE MATERIALIZED VIEW clock_in_outer_join AS SELECT id, n FROM u FULL JOIN ev ON uid = id AND (u.at > now() OR ev.at < now());
CREATE MATERIALIZED VIEW clock_in_semi_join AS SELECT id FROM u WHERE EXISTS (SELECT FROM ev WHERE ev.at > now() OR n = id);
CREATE MATERIALIZED VIEW clock_in_set_call AS SELECT id, generate_series(0, (at > now())::int) AS n FROM u;
CREATE MATERIALIZED VIEW clock_in_values AS VALUES (now() > '2020-01-01'), (NULL);

-- Comparisons that are solved for the clock.
CREATE MATERIALIZED VIEW solved_1 AS SELECT id, now() - at > ttl AS a, ttl <= at - now() AS b, localtimestamp - ts < ttl * 9000 AS c FROM u;
CREATE MATERIALIZED VIEW solved_2 AS SELECT id, now() - at < ttl + interval '900000 years' AS a, at - now() > ttl - interval '900000 years' AS b FROM u;
CREATE MATERIALIZED VIEW solved_3 AS SELECT id, extract(epoch FROM now() - at) > 3600.5 AS a, 0.0000001 > extract(epoch FROM at - now()) AS b FROM u;
CREATE MATERIALIZED VIEW solved_4 AS SELECT id, coalesce(at, now()) > ts AS a, coalesce(at, now()) >= now() AS b, d < coalesce(d, current_date) AS c FROM u;

-- The clock as a value. These results change only at midnight.
CREATE MATERIALIZED VIEW value_1 AS SELECT id, current_date - d AS days, age(d), age(at) AS since, age(ts) > ttl AS old FROM u;
CREATE MATERIALIZED VIEW value_2 AS SELECT current_date, to_char(now(), 'YYYY-MM'), extract(year FROM now()), date_trunc('week', localtimestamp), age('2000-01-01'::date);
CREATE MATERIALIZED VIEW value_3 AS VALUES (current_date, 1), (current_date - 1, 2), (NULL, 3);
CREATE MATERIALIZED VIEW value_4 AS SELECT day::date, count(id) FROM generate_series(current_date - 3, current_date, interval '1 day') day LEFT JOIN u ON d < day GROUP BY 1;
CREATE MATERIALIZED VIEW value_5 AS SELECT id, generate_series(id % 3, extract(isodow FROM now())::int) FROM u;
CREATE MATERIALIZED VIEW value_6 AS SELECT id FROM u WHERE d NOT IN (current_date, current_date - 1) AND at < now() AND id > 0;
CREATE MATERIALIZED VIEW value_7 AS SELECT id FROM u WHERE at > now() - ttl OR d IS NOT DISTINCT FROM current_date;
CREATE MATERIALIZED VIEW value_8 AS SELECT (current_date - at::date) / 7 AS weeks, sum(n * (current_date - at::date)), count(*) FILTER (WHERE age(at) > '1 year') FROM ev GROUP BY 1;
CREATE MATERIALIZED VIEW value_9 AS SELECT uid, current_date - max(at)::date AS idle FROM ev GROUP BY uid HAVING age(min(at)) > '1 day';
CREATE MATERIALIZED VIEW value_10 AS SELECT id, sum(current_date - d) OVER (PARTITION BY age(d) > '0' ORDER BY abs(current_date - d), id) FROM u;
CREATE MATERIALIZED VIEW value_11 AS SELECT id FROM u ORDER BY abs(current_date - d), id LIMIT extract(isodow FROM now());
CREATE MATERIALIZED VIEW value_12 AS SELECT id FROM u ORDER BY abs(current_date - d), id LIMIT 1;
CREATE MATERIALIZED VIEW value_13 AS SELECT id, (SELECT min(age(ev.at)) FROM ev WHERE uid = id AND ev.at < now() - ttl) FROM u;
CREATE MATERIALIZED VIEW value_14 AS SELECT id FROM u WHERE current_date - d IN (SELECT current_date - at::date FROM ev);
CREATE MATERIALIZED VIEW value_15 AS SELECT id FROM u WHERE NOT EXISTS (SELECT FROM ev WHERE now() - ev.at > ttl AND uid <> id);
CREATE MATERIALIZED VIEW value_16 AS SELECT id, n FROM u LEFT JOIN ev ON uid = id AND ev.at > now() - ttl;
CREATE MATERIALIZED VIEW value_17 AS SELECT id, n FROM u RIGHT JOIN ev ON uid = id AND u.at > now() - n * interval '1 day' AND u.at > now();
CREATE MATERIALIZED VIEW value_18 AS SELECT id, n FROM u FULL JOIN ev ON current_date - d = current_date - ev.at::date AND greatest(u.at, ev.at) < now();
CREATE MATERIALIZED VIEW value_19 AS SELECT id, n FROM u JOIN ev ON age(d) = age(ev.at::date) AND ev.at < now() + n * ttl;
CREATE MATERIALIZED VIEW value_20 AS WITH today AS (SELECT current_date AS day) SELECT id, day - d AS days FROM u, today WHERE d < (SELECT day FROM today);
-- A reading fails only for the rows that reach it.
CREATE MATERIALIZED VIEW value_21 AS SELECT id, CASE WHEN id IS NULL THEN 1 / (current_date - current_date) END AS never FROM u;
-- A frame's offset may read the clock, or an outer query.
CREATE MATERIALIZED VIEW frame_1 AS SELECT id, count(*) OVER (ORDER BY d RANGE age(date '2000-01-01') * 3 PRECEDING), sum(id) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND extract(isodow FROM now())::int % 2 FOLLOWING) FROM u;
CREATE MATERIALIZED VIEW frame_2 AS SELECT id, s FROM u, LATERAL (SELECT sum(n) OVER (ORDER BY n GROUPS abs(id % 3) PRECEDING) AS s FROM ev) w;
