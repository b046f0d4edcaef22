-- Arithmetic, bit operators and mathematical functions, at their limits.

-- Integers
SELECT 32767::smallint + 1, 32767::smallint * 2::bigint, 100::smallint / 7::smallint, 7::bigint - 9::smallint;
SELECT (-2147483648)::integer % -1, (-9223372036854775808)::bigint % -1, mod(-7, 2), mod(7::smallint, -2::bigint);
SELECT gcd(0, 0), gcd(-12, 18), lcm(0, 5), lcm(-4, 6), gcd((-2147483648)::integer, 6), lcm(4::bigint, 3000000000);
SELECT @ -5, @ -5.50, @ (-2)::real, + 3, abs(-32767::smallint), abs('-Infinity'::float8);
-- fails
SELECT 32767::smallint + 1::smallint;
-- fails
SELECT (-32768)::smallint / (-1)::smallint;
-- fails
SELECT 4294967296 * 4294967296;
-- fails
SELECT gcd((-2147483648)::integer, 0);
-- fails
SELECT lcm(2147483647, 2);
-- fails
SELECT mod(1::bigint, 0);
-- fails
SELECT '1' + '2';
-- fails
SELECT true + 1;

-- Bits
SELECT 1 << 32, 1 << -1, 1::smallint << 15, 1::smallint << 16, 1::bigint << 63, (-1) >> 40, (-8)::smallint >> 1;
SELECT 6::smallint & 3, 6 | 3::bigint, 5::smallint # 1::smallint, ~ 0::bigint, ~ 32767::smallint;
-- fails
SELECT 1.0 & 1;
-- fails
SELECT 1 << 2::bigint;

-- Floats
SELECT 0.1::real + 0.2::real, 1::real / 3::real, 1::real / 3, 16777216::real + 1::real, 0.1::real * 0.1::float8;
SELECT 'NaN'::float8 / 0, 'Infinity'::float8 * 0, 1 / 'Infinity'::float8, 0::float8 * -1, - 0::float8, 'Infinity'::real + 1::real;
SELECT round(0.5::float8), round(-1.5::float8), trunc(-0.9::float8), ceiling(1e-300::float8), sign('NaN'::float8), sign(-3), sign('-0'::float8);
-- fails
SELECT 3e38::real + 3e38::real;
-- fails
SELECT 1e-30::real * 1e-30::real;
-- fails
SELECT 1e-300::float8 / 1e300::float8;
-- fails
SELECT 5::float8 % 2;

-- Powers and logarithms
SELECT 0 ^ 0, (-8) ^ 3, 2 ^ -1, |/ 25, ||/ -8, pow(10, 15), 2 ^ 0.5;
SELECT power('NaN'::float8, 0), power(1, 'NaN'::float8), power(-1, 'Infinity'::float8), power(0.5::float8, '-Infinity'), power('-Infinity'::float8, -3);
SELECT exp('-Infinity'::float8), exp(1), ln('Infinity'::float8), log10(0.001::float8), log(100.0), log10(1e20), sqrt('NaN'::float8), cbrt(-0.001);
SELECT cbrt(27), cbrt(-27), ||/ 27;
-- fails
SELECT 0 ^ -1;
-- fails
SELECT (-8) ^ 0.5::float8;
-- fails
SELECT 10 ^ 400;
-- fails
SELECT exp(-1000);
-- fails
SELECT log(-1);
-- fails
SELECT log(1, 5);

-- Trigonometry
SELECT sind(30), sind(150), sind(-90), sind(360), cosd(60), cosd(90), cosd(240), cosd(-180);
SELECT tand(45), tand(135), tand(90), tand(270), tand(180), cotd(0), cotd(45), cotd(90), cotd(180);
SELECT asind(0.5), asind(-1), acosd(0.5), acosd(-0.5), acosd(0), acosd(1), atand(1), atan2d(-1, -1);
SELECT sind(17), cosd(71), tand(10), asind(0.9), acosd(-0.9), radians(180), degrees(1);
SELECT sin(0), cot(0), atan('Infinity'), atan2(0, -1), acos(-1), sin('NaN'), tanh(100), cosh(0), sinh(1000);
SELECT asinh(1), acosh(1), acosh(2.5), atanh(-1), atanh(0.5), asinh(-1e300), acosh(1e308), asinh(0.3), atanh(0.9);
-- fails
SELECT sin('Infinity');
-- fails
SELECT acos(1.1);
-- fails
SELECT acosh(0);

-- Numeric
SELECT gcd(1.5, 0.25), gcd(0.00, 0), lcm(1.5, 0.25), lcm(0, 2.50), gcd('NaN'::numeric, 1), lcm('Infinity'::numeric, 0);
SELECT factorial(0), factorial(25), div(-7.5, 2), mod(-7.5, 2), sign(-0.001), sign('NaN'::numeric), sign('-Infinity'::numeric);
SELECT scale(1.500), min_scale(1.500), min_scale(0.00), trim_scale(100.00), scale('NaN'::numeric), scale(12);
SELECT round(15, -1), round(-0.4), trunc(1999, -3), round(1.5, 3), ceil(-0.1), floor(-0.1), round('Infinity'::numeric, 2);
-- fails
SELECT factorial(-1);
-- fails
SELECT factorial(40000);

-- Buckets
SELECT width_bucket(0, 0, 10, 5), width_bucket(10, 0, 10, 5), width_bucket(-1, 0, 10, 5), width_bucket(9.99, 0, 10, 5), width_bucket(2, 0, 10, 5);
SELECT width_bucket(10, 10, 0, 5), width_bucket(0, 10, 0, 5), width_bucket(11.0, 10, 0, 5), width_bucket(3.0, 10, 0, 5), width_bucket('Infinity'::float8, 0, 1, 3);
-- fails
SELECT width_bucket(1, 2, 2, 3);
-- fails
SELECT width_bucket(1.0, 0, 2, 0);
-- fails
SELECT width_bucket('NaN'::numeric, 0, 2, 1);
-- fails
SELECT width_bucket(5, 0, 2, 2147483647);

-- Series
SELECT generate_series(5, 1, -2);
SELECT generate_series(2147483646, 2147483647);
SELECT generate_series(9223372036854775806, 9223372036854775807, 5);
SELECT generate_series(1, 2, 0.25);
SELECT generate_series(1, 3), generate_series(10, 20, 10);
SELECT generate_series(1, NULL);
-- fails
SELECT generate_series(1, 2, 0);
-- fails
SELECT generate_series(1, 'Infinity'::numeric);
-- fails
SELECT generate_series(1::smallint, 2::smallint);

-- Choices and sizes
SELECT greatest(1, NULL, 2.5), least('b', 'a', NULL), greatest(NULL::integer, NULL), least(1.0, 1.00), greatest('NaN'::float8, 1e300), num_nulls(NULL, 1, 'a');
SELECT pg_size_pretty(10239::bigint), pg_size_pretty(10240::bigint), pg_size_pretty(10485247::bigint), pg_size_pretty(10485248::bigint), pg_size_pretty(-20000000000), pg_size_pretty(1e30), pg_size_pretty(12.5);
SELECT pg_size_bytes('1'), pg_size_bytes(' 1.5 kb '), pg_size_bytes('-2GB'), pg_size_bytes('1e3 bytes');
-- fails
SELECT pg_size_bytes('1 furlong');
