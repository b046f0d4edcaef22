-- The type time with time zone. Only zones with one offset are used where no date is given.

SELECT v, v::timetz FROM (VALUES ('04:05:06.789-8'), ('04:05-08:00'), ('040506-08'), ('040506+0730'), ('04:05:06+07:30:15'), ('04:05 PM PST'), ('24:00Z'), ('allballs'), ('04:05'), ('12:00 Etc/GMT+3'), ('2020-06-01 12:00 America/New_York'), ('2020-01-01 12:00 America/New_York')) t (v);
-- fails
SELECT ''::timetz;
-- fails
SELECT 'noon'::timetz;
-- fails
SELECT '25:00+00'::timetz;
-- fails
SELECT '12:00+16'::timetz;
-- fails
SELECT '12:00 America/New_York'::timetz;
-- fails
SELECT '2020-01-01'::timetz;
SELECT time with time zone '01:02:03.456+01', time(1) with time zone '01:02:03.456+01', timetz(0) '23:59:59.9-01', '01:02:03.456+01'::timetz(2), '{01:00+01,NULL}'::timetz[];

CREATE TABLE shift (at timetz(3) PRIMARY KEY);
INSERT INTO shift VALUES ('12:00+00'), ('13:00+01'), ('11:00-01'), ('00:30+02'), ('23:30-02'), ('12:00:00.12345+05:30'), ('24:00+00'), ('00:00+00');
-- fails
INSERT INTO shift VALUES ('12:00Z');
SELECT * FROM shift ORDER BY at;
SELECT * FROM shift WHERE at >= '12:00+00' ORDER BY at DESC;
SELECT min(at), max(at), count(DISTINCT at), count(DISTINCT at AT TIME ZONE 'UTC') FROM shift;
SELECT at, at + interval '1 day 13 hours', interval '-1 hour' + at, at - interval '45 min', date '2024-02-29' + at, at + date 'infinity', at::time, at::text, to_json(at) FROM shift;
SELECT at, at AT TIME ZONE 'PST', at AT TIME ZONE 'UTC+3', timezone(interval '-03:30', at) FROM shift;
SELECT at, extract(hour FROM at), extract(second FROM at), extract(epoch FROM at), extract(timezone FROM at), extract(timezone_hour FROM at), date_part('timezone_minute', at), date_part('milliseconds', at) FROM shift;
SELECT at, count(*) OVER (ORDER BY at RANGE BETWEEN '6 hours' PRECEDING AND '1 hour' FOLLOWING) FROM shift;
SELECT at, (at, at + interval '1 hour') OVERLAPS (timetz '12:30+00', timetz '15:00+00') FROM shift;
-- fails
SELECT extract(day FROM at) FROM shift;
-- fails
SELECT at - at FROM shift;
-- fails
SELECT at::interval FROM shift;
-- fails
SELECT timestamp '2024-01-01'::timetz;
-- fails
SELECT at AT TIME ZONE interval '1 day' FROM shift;
-- fails
SELECT at AT TIME ZONE 'Nowhere' FROM shift;

SET timezone = 'Asia/Kolkata';
SELECT timetz '12:00', time '12:00'::timetz, time '12:00' AT TIME ZONE 'UTC', time '12:00' = timetz '12:00+05:30', coalesce(NULL::time, timetz '01:00Z'), timestamptz 'infinity'::timetz;
SELECT pg_typeof(current_time), current_time = now()::timetz, current_time(0) = now()::timetz(0), extract(timezone FROM current_time), timetz 'now' = current_time;
SELECT current_time, current_time(2) LIMIT 0;
SET timezone = 'Europe/Oslo';
SELECT timestamptz '2024-01-01 12:00Z'::timetz, timestamptz '2024-07-01 23:00Z'::timetz, timetz '2024-07-01 12:00';
RESET timezone;

SELECT oid, typname, typlen, typbyval, typtype, typcategory, typispreferred, typelem, typarray, typinput::text, typsend::text, typalign, typstorage
FROM pg_type WHERE typname ~ '^_?(timetz)$' ORDER BY oid;
SELECT data_type, datetime_precision FROM information_schema.columns WHERE table_name = 'shift';
SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'shift'::regclass AND attnum = 1;
