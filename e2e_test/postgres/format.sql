-- to_char, to_date, to_timestamp and to_number.

-- Writing dates and times
SELECT p, to_char(timestamp '2031-03-09 17:08:09.012345', p) FROM unnest(ARRAY['HH HH12 HH24 MI SS MS US', 'FF1 FF2 FF3 FF4 FF5 FF6', 'SSSS SSSSS', 'AM am P.M. p.m.', 'Y,YYY YYYY YYY YY Y', 'IYYY IYY IY I', 'BC ad B.C. a.d.']) p;
SELECT p, to_char(date '2031-03-09', p) FROM unnest(ARRAY['MONTH|Month|month|', 'MON Mon mon MM', 'DAY|Day|day|', 'DY Dy dy', 'DDD IDDD DD D ID', 'W WW IW CC J Q', 'RM|rm|FMRM']) p;
SELECT to_char(date '2031-03-01', 'FMDay, FMMonth FMDDth, YYYY'), to_char(date '2031-03-22', 'DDTH'), to_char(date '2031-03-13', 'ddth'), to_char(date '2031-03-03', 'TMMonth TMDay');
SELECT to_char(date '2031-03-09', '"Year" YYYY "\"Q\""Q'), to_char(date '2031-03-09', 'YYYY"T"MM'), to_char(date '2031-03-09', 'Hello'), to_char(date '2031-03-09', ''), to_char(NULL::date, 'YYYY'), to_char(timestamp 'infinity', 'YYYY');
SELECT to_char(date '0044-03-15 BC', 'YYYY BC CC'), to_char(date '12345-01-01', 'YYYY Y,YYY'), to_char(timestamp '2031-03-09 00:00', 'HH12 AM FMHH24');
SELECT to_char(interval '100 hours 5 minutes', 'HH24:MI HH12'), to_char(interval '14 months 3 days', 'YYYY MM DD'), to_char(interval '-90 minutes', 'HH24:MI'), to_char(time '17:08', 'HH:MI am');
-- fails
SELECT to_char(interval '1 day', 'Day');
-- fails
SELECT to_char('2031-03-09', 'YYYY');
SET TIME ZONE 'Asia/Kolkata';
SELECT to_char(timestamptz '2031-03-09 12:00Z', 'HH24:MI TZ tz OF TZH:TZM'), to_char(timestamp '2031-03-09 12:00', 'TZ|OF'), to_timestamp('2031-03-09 12', 'YYYY-MM-DD HH24');
SET TIME ZONE 'UTC';

-- Reading dates and times
SELECT to_date('09 Mar 2031', 'DD Mon YYYY'), to_date('20310309', 'YYYYMMDD'), to_date('2031/3/9', 'YYYY-MM-DD'), to_date('march 2031', 'Month YYYY'), to_date('2031 068', 'YYYY DDD');
SELECT to_date('69', 'YY'), to_date('70', 'YY'), to_date('5', 'Y'), to_date('519', 'YYY'), to_date('44 BC', 'YYYY BC'), to_date('', ''), to_date('21 31', 'CC YY');
SELECT to_date('2031-10-7', 'IYYY-IW-ID'), to_date('2462935', 'J'), to_date('2031 XI', 'YYYY RM'), to_date('9th 3 2031', 'DDth MM YYYY'), to_date('2,031', 'Y,YYY');
SELECT to_timestamp('2031-03-09 05:08:09.3 PM', 'YYYY-MM-DD HH:MI:SS.MS AM'), to_timestamp('2031-03-09 12:00 am', 'YYYY-MM-DD HH12:MI am'), to_timestamp('2031 3600', 'YYYY SSSS');
SELECT to_timestamp('2031-03-09T07:08-03:30', 'YYYY-MM-DD"T"HH24:MITZH:TZM'), to_timestamp('  2031    MAR', 'YYYY MON'), to_timestamp('2031 09.123456', 'YYYY SS.FF3');
-- fails
SELECT to_date('2031-02-30', 'YYYY-MM-DD');
-- fails
SELECT to_date('2031-xx-01', 'YYYY-MM-DD');
-- fails
SELECT to_date('2031 Foo', 'YYYY Mon');
-- fails
SELECT to_date('2031 10 3', 'YYYY IW MM');
-- fails
SELECT to_date('2031 2032', 'YYYY YYYY');
-- fails
SELECT to_timestamp('13:00', 'HH12:MI');
-- fails
SELECT to_timestamp('25:00', 'HH24:MI');
-- fails
SELECT to_timestamp('2031 UTC', 'YYYY TZ');

-- Writing numbers
SELECT p, to_char(1234.567, p), to_char(-1234.567, p), to_char(0, p) FROM unnest(ARRAY['9999', '99999.99', '00000.0000', 'FM99999.9999', 'FM9990.0000', '9,999.9', '9G999D99', '99', '999.9']) p;
SELECT p, to_char(42.5, p), to_char(-42.5, p) FROM unnest(ARRAY['S999', '999S', 'MI999', '999MI', 'PL999', 'SG999', '999PR', 'FM999PR', 'FM999MI', 'L999', '999V99', '"n="999', 'B999', '$999.00', '999%']) p;
SELECT to_char(0.5, '9.9'), to_char(0.5, '0.9'), to_char(-0.04, '9.9'), to_char(0.5, 'FM9.99'), to_char(5, 'FM9.99'), to_char(9.99, '9.9'), to_char(0.5, '.99');
SELECT to_char(1994, 'RN'), to_char(1994, 'FMrn'), to_char(4000, 'RN'), to_char(1, '9th'), to_char(112, '999TH'), to_char(23, 'FM99th');
SELECT to_char(12345.678, '9.99EEEE'), to_char(-0.00012::float8, '9.9EEEE'), to_char(0, '9.9EEEE'), to_char('NaN'::numeric, '999'), to_char('Infinity'::float8, '999.9');
SELECT to_char(9223372036854775807, 'FM9,999,999,999,999,999,999'), to_char(1.1::real, '9.999999999'), to_char(1.1::float8, '9.999'), to_char(7::smallint, '000');
-- fails
SELECT to_char(1, '9.9.9');
-- fails
SELECT to_char(1, 'S9S');
-- fails
SELECT to_char(1, '9V9.9');

-- Reading numbers
SELECT to_number('12,345.6-', '99G999D9S'), to_number('<42>', '99PR'), to_number('-0012', 'S0000'), to_number('$1,200.50', 'L9,999.99'), to_number('1.239', '9.99'), to_number('12345', '999'), to_number('42nd', '99th');
-- fails
SELECT to_number('abc', '999');
