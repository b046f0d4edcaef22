-- Dates, times, timestamps and intervals: their input, output, operators and functions.

-- Input
SELECT date '2031-03-09', date '20310309', date 'March 9, 2031', date '9 Mar 2031', date '2031-Mar-09', date '3/9/2031', date '2031.068', date 'J2462935';
SELECT date '0044-03-15 BC', date '0001-01-01' - 1, date '12345-06-07', date 'epoch', date 'infinity', date '-infinity', date '2031-03-09 23:59:59+11';
-- fails
SELECT date '2023-02-29';
-- fails
SELECT date '2031-13-01';
-- fails
SELECT date '0000-01-01';
-- fails
SELECT date 'someday';
-- fails
SELECT date '5874898-01-01';
SELECT time '7:08', time '070809', time '07:08:09.1234567', time '12:00 AM', time '12:30 PM', time '24:00', time 'allballs', time '23:59:60', time '07:08:09+02';
-- fails
SELECT time '24:00:01';
-- fails
SELECT time '13:00 PM';
SELECT timestamp '2031-03-09T07:08:09', timestamp '2031-03-09 07:08:09+05', timestamp '20310309T070809', timestamp 'Sun Mar 9 07:08:09 2031', timestamp '2031-03-09 24:00';
SELECT timestamptz '2031-03-09 07:08:09Z', timestamptz '2031-03-09 07:08 -0330', timestamptz '2031-07-09 07:08 Europe/Lisbon', timestamptz '2031-07-09 07:08 PST', timestamptz '2031-07-09 07:08+05:45:30';
-- fails
SELECT timestamptz '2031-03-09 07:08 Mars/Olympus';
-- fails
SELECT timestamptz '2031-03-09 07:08+17';
-- fails
SELECT timestamp '294277-01-01';
SELECT '2031-03-09 07:08:09.5555'::timestamp(0), '2031-12-31 23:59:59.9996'::timestamptz(3), '07:08:09.55'::time(1), '1.23456 s'::interval(2), timestamp(1) '2031-03-09 07:08:09.26';
SELECT interval '1 year 14 months 3 weeks', interval '1.5 months', interval '1.5 weeks', interval '0.1 year', interval '2 decades 1 century', interval '@ 3 days 2 hours ago';
SELECT interval '2-3', interval '4 5:06', interval '-2-3 +4 -5:06:07', interval '90', interval '100:00:00', interval '-1 day 1 hour', interval '1500 ms 7 us';
SELECT interval 'P1Y2M3DT4H5M6.5S', interval 'PT36H', interval 'P2W', interval 'P0001-02-03T04:05:06';
SELECT interval '3' day, interval '3' month, interval '1-7' year, interval '1 2:03:04' day to hour, interval '2:03' minute to second, interval '1.678' second(1), '1 day 2:03:04'::interval hour to minute;
-- fails
SELECT interval '3 fortnights';
-- fails
SELECT interval '1 day 2 days';
-- fails
SELECT interval '3000000000 days';

-- Operators
SELECT date '2031-01-31' + 30, 30 + date '2031-01-31', date '2031-03-01' - date '2030-03-01', date '2031-01-31' + interval '1 month', date '2031-01-31' + time '04:05', date '2031-01-31' - interval '1 s';
SELECT timestamp '2032-02-29' + interval '1 year', timestamp '2031-03-31' - interval '1 month 1 day', timestamp '2031-03-09 01:00' - timestamp '2030-01-01 02:30', timestamp 'infinity' + interval '1 day';
SELECT time '23:00' + interval '2 hours', time '01:00' - interval '1 day 2 hours', time '01:00' - time '03:30', interval '1 hour' + time '02:00';
SELECT interval '1 month' * 1.5, 3 * interval '1 day 9 hours', interval '1 month' / 7, -interval '1 month -2 days', interval '1 day' - interval '25 hours';
SELECT interval '1 month' = interval '30 days', interval '1 day' = interval '24 hours', interval '1 year' > interval '360 days', date '2031-03-09' = timestamp '2031-03-09', date '2031-03-09' < timestamptz '2031-03-09 00:01';
-- fails
SELECT date '2031-03-09' + '1 day';
SELECT date '2031-03-09' - '2031-03-01', timestamp '2031-03-09' + '1 day', timestamp '2031-03-09' - '2031-03-01';
-- fails
SELECT date '2031-03-09' + date '2031-03-09';
-- fails
SELECT timestamp '2031-03-09' + 1;
-- fails
SELECT date 'infinity' - date '2031-03-09';
-- fails
SELECT timestamp 'infinity' - timestamp '2031-03-09';
-- fails
SELECT interval '1 day' / 0;
-- fails
SELECT interval '1 day' * 1e20;
-- fails
SELECT timestamp '294276-12-31' + interval '1 day';
SELECT (date '2031-01-01', date '2031-02-01') OVERLAPS (date '2031-01-31', date '2031-03-01'), (date '2031-01-01', interval '31 days') OVERLAPS (date '2031-02-01', interval '1 day'), (time '02:00', time '01:00') OVERLAPS (time '01:30', NULL::time);

-- Fields
SELECT f, date_part(f, timestamp '2031-03-09 07:08:09.25') FROM unnest(ARRAY['century', 'day', 'decade', 'dow', 'doy', 'epoch', 'hour', 'isodow', 'isoyear', 'julian', 'microseconds', 'millennium', 'milliseconds', 'minute', 'month', 'quarter', 'second', 'week', 'year']) f;
SELECT f, date_part(f, interval '-27 months 40 days 30:08:09.25') FROM unnest(ARRAY['century', 'day', 'decade', 'epoch', 'hour', 'microseconds', 'milliseconds', 'minute', 'month', 'second', 'year']) f;
SELECT extract(second FROM timestamp '2031-03-09 07:08:09'), extract(epoch FROM date '2031-03-09'), extract(epoch FROM time '01:00:00.5'), extract('Year' FROM date '0001-01-01 BC'), extract(ms FROM interval '1.5 s');
SELECT extract(week FROM date '2033-01-01'), extract(isoyear FROM date '2033-01-01'), extract(century FROM date '2000-12-31'), extract(century FROM date '0001-12-31 BC'), extract(epoch FROM timestamp 'infinity'), extract(day FROM timestamp 'infinity');
-- fails
SELECT extract(hour FROM date '2031-03-09');
-- fails
SELECT extract(day FROM time '01:00');
-- fails
SELECT extract(timezone FROM timestamp '2031-03-09');
-- fails
SELECT extract(dow FROM interval '1 day');
-- fails
SELECT extract(era FROM date '2031-03-09');
-- fails
SELECT extract(year FROM '2031-03-09');
SELECT f, date_trunc(f, timestamp '2031-08-09 07:08:09.123456') FROM unnest(ARRAY['millennium', 'century', 'decade', 'year', 'quarter', 'month', 'week', 'day', 'hour', 'minute', 'second', 'milliseconds']) f;
SELECT date_trunc('month', date '2031-03-09'), date_trunc('hour', interval '3 days 02:47:33'), date_trunc('year', interval '27 months'), date_trunc('day', timestamptz '2031-03-09 20:00Z', 'Asia/Tokyo'), date_trunc('day', timestamp 'infinity');
-- fails
SELECT date_trunc('week', interval '10 days');
-- fails
SELECT date_trunc('moment', timestamp '2031-03-09');
SELECT date_bin('15 minutes', timestamp '2031-03-09 07:08:09', timestamp '2001-01-01 00:02'), date_bin('7 days', timestamptz '1999-03-09', timestamptz '2001-01-01');
-- fails
SELECT date_bin('1 month', timestamp '2031-03-09', timestamp '2001-01-01');
-- fails
SELECT date_bin('0 s', timestamp '2031-03-09', timestamp '2001-01-01');

-- Functions
SELECT age(timestamp '2031-03-01', timestamp '1988-01-31 12:00'), age(timestamp '1988-01-31', timestamp '2031-03-01'), age(date '2031-03-01', date '2031-03-01');
SELECT justify_days('95 days'), justify_hours('-50 hours'), justify_interval('1 month -1 hour'), isfinite(date 'infinity'), isfinite(interval '1 day'), isfinite(timestamp '2031-03-09');
SELECT make_date(2031, 3, 9), make_date(-44, 3, 15), make_time(7, 8, 9.5), make_timestamp(2031, 3, 9, 7, 8, 9), make_timestamptz(2031, 7, 9, 7, 8, 9, 'America/Lima');
SELECT make_interval(), make_interval(1, 2, 3, 4, 5, 6, 7.5), make_interval(days => 10), make_interval(1, secs => 0.5), make_interval(mins := 3);
-- fails
SELECT make_date(2031, 2, 30);
-- fails
SELECT make_time(25, 0, 0);
-- fails
SELECT make_interval(eons => 1);
SELECT to_timestamp(0), to_timestamp(1930000000.25), to_timestamp(-1), to_timestamp('Infinity'::float8);
-- fails
SELECT to_timestamp('NaN'::float8);
SELECT now() = current_timestamp, now() = transaction_timestamp(), current_date = now()::date, localtimestamp = now()::timestamp, localtime = now()::time, clock_timestamp() >= statement_timestamp();
SELECT current_date, current_timestamp(0), localtime(1), localtimestamp, now() LIMIT 0;
SELECT date 'tomorrow' - date 'yesterday', date 'today' = current_date, timestamptz 'now' = now();
SELECT * FROM generate_series(timestamp '2031-01-31', '2031-05-01', '1 month');
SELECT generate_series(date '2031-01-03', date '2031-01-01', interval '-1 day');
-- fails
SELECT generate_series(timestamp '2031-01-31', '2031-05-01', '0 days');
SELECT min(i), max(i), sum(i), avg(i) FROM (VALUES (interval '1 month'), ('29 days'), ('-3 hours'), (NULL)) v (i);
SELECT date(timestamp '2031-03-09 23:00'), timestamp '2031-03-09 23:00'::time, time '01:02'::interval, interval '26 hours'::time, date '2031-03-09'::timestamptz;

-- Zones
SELECT timestamp '2031-07-09 12:00' AT TIME ZONE 'Asia/Kathmandu', timestamptz '2031-07-09 12:00Z' AT TIME ZONE 'EST', timestamptz '2031-07-09 12:00Z' AT TIME ZONE 'UTC+3', timestamptz '2031-07-09 12:00Z' AT TIME ZONE interval '-02:30', timezone('europe/oslo', timestamp '2031-01-09');
SELECT timestamp '2031-07-09 12:00' AT TIME ZONE 'Asia/Tokyo' AT TIME ZONE 'America/Denver', date '2031-07-09' AT TIME ZONE 'Asia/Tokyo';
-- fails
SELECT timestamp '2031-07-09' AT TIME ZONE 'Nowhere';
SET TIME ZONE 'America/New_York';
SELECT timestamptz '2021-03-14 02:30', timestamptz '2021-11-07 01:30', timestamptz '1880-01-01 12:00Z', timestamptz '2500-07-01 12:00Z';
SELECT timestamptz '2021-03-13 12:00' + interval '1 day', timestamptz '2021-03-13 12:00' + interval '24 hours', timestamptz '2021-03-15' - timestamptz '2021-03-14';
SELECT date_trunc('day', timestamptz '2021-11-07 23:00'), extract(timezone FROM timestamptz '2021-07-01'), extract(timezone_hour FROM timestamptz '2021-01-01'), timestamptz '2021-07-01 02:00Z'::date;
SELECT generate_series(timestamptz '2021-11-07 00:00', '2021-11-07 02:00', '1 hour');
SET TIME ZONE -7;
SELECT timestamptz '2031-07-09 12:00Z';
SET TIME ZONE INTERVAL '+05:30' HOUR TO MINUTE;
SELECT timestamptz '2031-07-09 12:00Z', extract(timezone_minute FROM timestamptz '2031-07-09');
-- fails
SET TIME ZONE 'Nowhere/Land';
SET TIME ZONE 'UTC';

SELECT '4714-11-23 21:29:08-03:30:52 BC'::timestamptz AT TIME ZONE 'UTC';
-- fails
SELECT '4714-11-23 21:29:08 BC'::timestamp;
