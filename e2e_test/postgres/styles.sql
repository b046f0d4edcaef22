-- DateStyle, IntervalStyle, and zone abbreviations whose offset depends on the date.
CREATE TABLE stay (id int PRIMARY KEY, day date, local timestamp, instant timestamptz, span interval);
INSERT INTO stay VALUES
  (1, '2024-02-03', '2024-02-03 04:05:06.5', '2024-07-03 04:05:06+00', '1 year 2 mons 3 days 04:05:06.25'),
  (2, '0044-03-15 BC', '0044-03-15 12:00 BC', '1999-12-31 23:59:59+00', '-1 day +02:00'),
  (3, 'infinity', '-infinity', 'infinity', '0');
SET TimeZone = 'Europe/Oslo';
SET DateStyle = 'SQL, MDY';
SELECT current_setting('DateStyle'), day, local, instant, day::text, ARRAY[local], ROW(day, instant), concat(day), to_json(day), to_jsonb(instant), instant::text::timestamptz = instant FROM stay ORDER BY id;
SET DateStyle = 'SQL, DMY';
SELECT current_setting('DateStyle'), day, local, instant, day::text, ARRAY[local], ROW(day, instant), concat(day), to_json(day), to_jsonb(instant), instant::text::timestamptz = instant FROM stay ORDER BY id;
SET DateStyle = 'SQL, YMD';
SELECT current_setting('DateStyle'), day, local, instant, day::text, ARRAY[local], ROW(day, instant), concat(day), to_json(day), to_jsonb(instant) FROM stay ORDER BY id;
SET DateStyle = 'Postgres, MDY';
SELECT current_setting('DateStyle'), day, local, instant, day::text, ARRAY[local], ROW(day, instant), concat(day), to_json(day), to_jsonb(instant), instant::text::timestamptz = instant FROM stay ORDER BY id;
SET DateStyle = 'Postgres, DMY';
SELECT current_setting('DateStyle'), day, local, instant, day::text, ARRAY[local], ROW(day, instant), concat(day), to_json(day), to_jsonb(instant), instant::text::timestamptz = instant FROM stay ORDER BY id;
SET DateStyle = 'German';
SELECT current_setting('DateStyle'), day, local, instant, day::text, ARRAY[local], ROW(day, instant), concat(day), to_json(day), to_jsonb(instant), instant::text::timestamptz = instant FROM stay ORDER BY id;
SET DateStyle = 'German, MDY';
SELECT current_setting('DateStyle'), day, local, instant, day::text, ARRAY[local], ROW(day, instant), concat(day), to_json(day), to_jsonb(instant), instant::text::timestamptz = instant FROM stay ORDER BY id;
SET DateStyle = 'ISO, DMY';
SELECT current_setting('DateStyle'), day, local, instant, day::text, ARRAY[local], ROW(day, instant), concat(day), to_json(day), to_jsonb(instant), instant::text::timestamptz = instant FROM stay ORDER BY id;
SET TimeZone = 'Asia/Dubai';
SET DateStyle = SQL;
SELECT instant, current_setting('DateStyle') FROM stay ORDER BY id;
SET TimeZone = 'UTC';
SET DateStyle = ISO, US;
-- fails
SET DateStyle = ISO, SQL;
-- fails
SET DateStyle = DMY, YMD;
-- fails
SET DateStyle = Martian;
-- fails
SET IntervalStyle = brief;

-- The order of the fields on input.
SET DateStyle = DMY;
SELECT '01/02/03'::date, date '1.2.3', '2024-02-03'::date, '03 Feb 2024'::date, '08-Jan-1999'::date, 'Jan 8 1999'::date, '10-Nov-12'::date, '010203'::date, '{01/02/03}'::date[], timestamp '01-02-03 04:05';
SELECT '13/02/2024'::date;
-- fails
SELECT '02/13/2024'::date;
-- fails
SELECT '99-01-08'::date;
SELECT 'Jan 8 09'::date;
SET DateStyle = YMD;
SELECT '01/02/03'::date, date '1.2.3', '2024-02-03'::date, '03 Feb 2024'::date, '08-Jan-1999'::date, 'Jan 8 1999'::date, '10-Nov-12'::date, '010203'::date, '{01/02/03}'::date[], timestamp '01-02-03 04:05';
-- fails
SELECT '13/02/2024'::date;
-- fails
SELECT '02/13/2024'::date;
SELECT '99-01-08'::date;
SELECT 'Jan 8 09'::date;
SET DateStyle = MDY;
SELECT '01/02/03'::date, date '1.2.3', '2024-02-03'::date, '03 Feb 2024'::date, '08-Jan-1999'::date, 'Jan 8 1999'::date, '10-Nov-12'::date, '010203'::date, '{01/02/03}'::date[], timestamp '01-02-03 04:05';
-- fails
SELECT '13/02/2024'::date;
SELECT '02/13/2024'::date;
-- fails
SELECT '99-01-08'::date;
SELECT 'Jan 8 09'::date;

CREATE TABLE spans (span interval);
INSERT INTO spans VALUES ('0'), ('1 year 2 mons'), ('-14 mons'), ('3 days 04:05:06'), ('-3 days -04:05:06.5'), ('1 sec'),
  ('-1 sec'), ('0.25 sec'), ('-0.25 sec'), ('1 mon -1 day'), ('-1 year 1 day -1 sec'), ('1 day -1 min'), ('2 days'), ('100 hours 10 sec'),
  ('1 year 1 mon 1 day 01:01:01'), ('-1 min 20 sec');
SET IntervalStyle = iso_8601;
SELECT span, span::text, ARRAY[span], ROW(span), to_json(span), span::text::interval = span FROM spans;
SELECT extract(epoch FROM interval '-1 2:03:04'), extract(epoch FROM interval '-1 +2:03:04'), extract(epoch FROM interval '-1-2 3 4:05'), extract(epoch FROM interval '-1 2' DAY TO HOUR);
SET IntervalStyle = sql_standard;
SELECT span, span::text, ARRAY[span], ROW(span), to_json(span), span::text::interval = span FROM spans;
SELECT extract(epoch FROM interval '-1 2:03:04'), extract(epoch FROM interval '-1 +2:03:04'), extract(epoch FROM interval '-1-2 3 4:05'), extract(epoch FROM interval '-1 2' DAY TO HOUR);
SET IntervalStyle = postgres_verbose;
SELECT span, span::text, ARRAY[span], ROW(span), to_json(span), span::text::interval = span FROM spans;
SELECT extract(epoch FROM interval '-1 2:03:04'), extract(epoch FROM interval '-1 +2:03:04'), extract(epoch FROM interval '-1-2 3 4:05'), extract(epoch FROM interval '-1 2' DAY TO HOUR);
SET IntervalStyle = postgres;
SELECT span, span::text, ARRAY[span], ROW(span), to_json(span), span::text::interval = span FROM spans;
SELECT extract(epoch FROM interval '-1 2:03:04'), extract(epoch FROM interval '-1 +2:03:04'), extract(epoch FROM interval '-1-2 3 4:05'), extract(epoch FROM interval '-1 2' DAY TO HOUR);

-- A stored literal keeps the meaning that it had for its author.
SET DateStyle = DMY;
SET IntervalStyle = sql_standard;
CREATE TABLE booking (id int, day date DEFAULT '01/02/2024' CHECK (day <> date '03/04/2024'), span interval DEFAULT '-1 2:00');
CREATE UNIQUE INDEX ON booking (id) WHERE day > '05/01/2024';
CREATE VIEW early AS SELECT id, '01/02/2024' AS label, day::text AS shown FROM booking WHERE day = '01/02/2024';
CREATE MATERIALIZED VIEW february AS SELECT count(*) FROM booking WHERE day BETWEEN '01/02/2024' AND '29/02/2024';
RESET DateStyle;
RESET IntervalStyle;
INSERT INTO booking (id) VALUES (1) RETURNING *;
-- fails
INSERT INTO booking (id) VALUES (1);
-- fails
INSERT INTO booking VALUES (2, '2024-04-03');
INSERT INTO booking VALUES (2, '2024-03-04');
SELECT column_default FROM information_schema.columns WHERE table_name = 'booking' ORDER BY ordinal_position;
SET DateStyle = German;
SELECT * FROM early;
SELECT * FROM february;
CREATE TABLE log (day date) PARTITION BY RANGE (day);
CREATE TABLE log_february PARTITION OF log FOR VALUES FROM ('01.02.2024') TO ('01.03.2024');
SELECT daterange('01.02.2024', '01.03.2024');
RESET DateStyle;
INSERT INTO log VALUES ('2024-02-20');

-- Abbreviations
SELECT day, (day || ' 12:00 MSK')::timestamptz, (day || ' 12:00')::timestamp AT TIME ZONE 'msk', (day || ' 12:00Z')::timestamptz AT TIME ZONE 'MSK'
FROM unnest(ARRAY['1900-01-01', '1991-06-01', '2010-07-01', '2012-06-01', '2014-10-25', '2014-10-26', '2030-01-01']) day;
SELECT abbrev, array_agg((year || '-01-15 12:00 ' || abbrev)::timestamptz ORDER BY year), array_agg((year || '-07-15 12:00 ' || abbrev)::timestamptz ORDER BY year)
FROM pg_timezone_abbrevs, unnest(ARRAY[1980, 2008, 2012]) year WHERE abbrev ~ 'T$' GROUP BY abbrev;
SELECT make_timestamptz(2012, 6, 1, 12, 0, 0, 'MSK'), '12:00 MSK'::time, '12:00 MSK'::timetz, '2012-06-01 12:00 MSK'::timetz;
SELECT * FROM pg_timezone_abbrevs WHERE abbrev IN ('CET', 'CEST', 'NPT', 'Z');
