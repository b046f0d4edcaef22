-- Joins on OR, on = ANY and on bands, and as-of lookups.

CREATE TABLE person (id integer PRIMARY KEY, site integer, mail text, score numeric, friends integer[]);
CREATE TABLE visit (person integer, site integer, mail text, x numeric, at timestamp);
CREATE TABLE tier (name text, site integer, low numeric, high numeric);
CREATE TABLE rate (site integer, at timestamp, day date, amount integer);
INSERT INTO person VALUES (1, 1, 'ann', 1.0, '{2,2,3}'), (2, 1, 'Bob', 1.00, '{1,NULL}'), (3, 2, NULL, 2.5, '{}'), (4, 2, 'ann', 7, NULL), (5, 3, 'eve', 'NaN', '{5,9,1}'), (9, NULL, 'joe', 3, '{NULL}');
INSERT INTO visit VALUES (1, 1, 'ann', 1.0, '2024-01-01 10:00'), (1, 1, 'ann', 1.00, '2024-01-01 10:00'), (2, 1, 'bob', 2, '2024-01-01 10:30'), (2, 1, 'bob', 2, '2024-01-01 10:30'), (3, 2, NULL, 4, '2024-01-01 11:00'), (NULL, 2, 'eve', 'Infinity', '2024-01-02 00:00'), (7, NULL, 'zed', NULL, NULL), (9, 3, 'anna', -3, '2023-12-31 09:00');
INSERT INTO tier VALUES ('low', 1, 0, 2), ('point', 1, 2, 2), ('wide', 2, -1000, 1e9), ('open', 2, 4, NULL), ('empty', 1, 5, 1), ('all', 3, '-Infinity', 'Infinity'), ('odd', 2, 0.5, 'NaN'), ('below', NULL, NULL, 1.0);
INSERT INTO rate VALUES (1, '2024-01-01 09:00', '2023-12-31', 1), (1, '2024-01-01 10:00', '2024-01-01', 2), (1, '2024-01-01 10:00', '2024-01-01', 3), (1, '2024-01-01 10:45', '2024-01-02', 4), (2, '2024-01-01 11:00', NULL, 5), (2, NULL, '2024-01-03', 6), (NULL, '2024-01-03', '2023-01-01', 7);

-- OR of equalities
CREATE MATERIALIZED VIEW either_inner AS SELECT p.id, p.score, v.mail, v.x FROM person p INNER JOIN visit v ON p.mail = v.mail OR p.id = v.person;
CREATE MATERIALIZED VIEW either_left AS SELECT p.id, p.score, v.mail, v.x FROM person p LEFT JOIN visit v ON p.mail = v.mail OR p.id = v.person;
CREATE MATERIALIZED VIEW either_right AS SELECT p.id, p.score, v.mail, v.x FROM person p RIGHT JOIN visit v ON p.mail = v.mail OR p.id = v.person;
CREATE MATERIALIZED VIEW either_full AS SELECT p.id, p.score, v.mail, v.x FROM person p FULL JOIN visit v ON p.site = v.site AND (p.mail = v.mail OR p.id = v.person);
CREATE MATERIALIZED VIEW either_semi AS SELECT v.* FROM visit v WHERE EXISTS (SELECT FROM person p WHERE p.mail = v.mail OR (p.id = v.person AND p.site = v.site AND p.score > v.x) OR p.score = v.x);
CREATE MATERIALIZED VIEW either_anti AS SELECT v.x FROM visit v WHERE NOT EXISTS (SELECT FROM person p WHERE lower(p.mail) = v.mail OR p.id = v.person);
CREATE MATERIALIZED VIEW either_twice AS SELECT a.x, b.x AS y FROM visit a LEFT JOIN visit b ON (a.mail = b.mail OR a.person = b.person) AND (a.site = b.site OR a.x = b.x);
CREATE MATERIALIZED VIEW either_computed AS SELECT p.id, v.person FROM person p LEFT JOIN visit v ON v.person = p.id + 1 OR v.person - 1 = p.site;
CREATE MATERIALIZED VIEW either_guarded AS SELECT p.id, v.person FROM person p JOIN visit v ON v.mail = p.mail OR CASE WHEN p.site > 1 THEN 6 / (p.site - 1) END = v.person;
CREATE MATERIALIZED VIEW either_failing AS SELECT p.id, v.person FROM person p LEFT JOIN visit v ON v.mail = p.mail OR 6 / (p.id + p.site - 12) = v.person;
CREATE MATERIALIZED VIEW in_columns AS SELECT count(*) FROM person p JOIN visit v ON p.id IN (v.person, v.site);

-- = ANY, with duplicates and NULLs in the array
CREATE MATERIALIZED VIEW any_inner AS SELECT p.id, v.person, v.x FROM person p INNER JOIN visit v ON v.person = ANY (p.friends);
CREATE MATERIALIZED VIEW any_left AS SELECT p.id, v.person, v.x FROM person p LEFT JOIN visit v ON v.person = ANY (p.friends);
CREATE MATERIALIZED VIEW any_right AS SELECT p.id, v.person, v.x FROM person p RIGHT JOIN visit v ON v.person = ANY (p.friends);
CREATE MATERIALIZED VIEW any_full AS SELECT p.friends, v.person FROM person p FULL JOIN visit v ON v.site = p.site AND v.person = ANY (p.friends);
CREATE MATERIALIZED VIEW any_semi AS SELECT p.site FROM person p WHERE EXISTS (SELECT FROM visit v WHERE v.x = ANY (p.friends));
CREATE MATERIALIZED VIEW any_anti AS SELECT v.person FROM visit v WHERE NOT EXISTS (SELECT FROM person p WHERE v.person = ANY (p.friends) AND p.score > 1);
CREATE MATERIALIZED VIEW any_or_equal AS SELECT p.id, v.x FROM person p LEFT JOIN visit v ON v.person = ANY (p.friends) OR v.mail = p.mail;
CREATE MATERIALIZED VIEW any_split AS SELECT p.id, v.mail FROM person p JOIN visit v ON v.mail = ANY (string_to_array(p.mail || ',bob', ','));
CREATE MATERIALIZED VIEW any_counted AS SELECT p.id, (SELECT count(*) FROM visit v WHERE v.person::bigint = ANY (p.friends)) FROM person p;

-- Bands and ranges
CREATE MATERIALIZED VIEW soon_after AS SELECT a.at, b.at AS later FROM visit a LEFT JOIN visit b ON b.at > a.at AND b.at <= a.at + interval '1 hour';
CREATE MATERIALIZED VIEW within_tier AS SELECT v.x, t.name FROM visit v FULL JOIN tier t ON v.site = t.site AND v.x BETWEEN t.low AND t.high;
CREATE MATERIALIZED VIEW outside_tiers AS SELECT v.x FROM visit v WHERE NOT EXISTS (SELECT FROM tier t WHERE v.x >= t.low AND (t.high IS NULL OR v.x < t.high));
CREATE MATERIALIZED VIEW open_below AS SELECT v.x, t.name FROM tier t JOIN visit v ON (t.low IS NULL OR t.low < v.x) AND v.x <= t.high;
CREATE MATERIALIZED VIEW open_both AS SELECT v.x, t.name FROM tier t JOIN visit v ON (t.low IS NULL OR t.low < v.x) AND (v.x <= t.high OR t.high IS NULL);
CREATE MATERIALIZED VIEW overlapping AS SELECT a.name, b.name AS other FROM tier a JOIN tier b ON a.low <= b.high AND b.low <= a.high;
CREATE MATERIALIZED VIEW within_words AS SELECT v.mail, p.id FROM visit v JOIN person p ON v.mail BETWEEN lower(p.mail) AND p.mail || 'z';
CREATE MATERIALIZED VIEW close_numbers AS SELECT a.x, b.score FROM visit a LEFT JOIN person b ON abs(a.x - b.score) <= 1.5;
CREATE MATERIALIZED VIEW close_integers AS SELECT a.person, b.id FROM visit a JOIN person b ON abs(a.person - b.id) < b.site;
CREATE MATERIALIZED VIEW close_floats AS SELECT a.x, b.low FROM visit a JOIN tier b ON abs(a.x::float8 - b.low::float8) <= 0.5;
CREATE MATERIALIZED VIEW far_above AS SELECT a.x, b.low FROM visit a JOIN tier b ON a.x - b.low > 2;
CREATE MATERIALIZED VIEW close_times AS SELECT a.at, r.day FROM visit a JOIN rate r ON a.at::date - r.day BETWEEN 0 AND 1;
CREATE MATERIALIZED VIEW close_seconds AS SELECT a.at, b.at AS other FROM visit a JOIN visit b ON abs(extract(epoch FROM a.at - b.at)) <= 1800 AND b.at - a.at < '20 minutes';

-- As-of lookups
CREATE MATERIALIZED VIEW latest AS SELECT v.at, r.* FROM visit v LEFT JOIN LATERAL (SELECT r.at AS since, r.amount * 2 AS twice FROM rate r WHERE r.site = v.site AND r.at <= v.at ORDER BY r.at DESC, r.amount LIMIT 1) r ON true;
CREATE MATERIALIZED VIEW strictly_before AS SELECT v.at, r.amount FROM visit v, LATERAL (SELECT amount FROM rate r WHERE v.at > r.at AND r.amount > 1 ORDER BY r.at DESC, amount DESC LIMIT 1) r;
CREATE MATERIALIZED VIEW next_rate AS SELECT v.at, (SELECT amount FROM rate r WHERE r.site = v.site AND r.at >= v.at ORDER BY r.at, amount LIMIT 1) FROM visit v;
CREATE MATERIALIZED VIEW last_time AS SELECT v.at, (SELECT max(r.at) FROM rate r WHERE r.site = v.site AND r.at <= v.at) AS before, (SELECT min(r.at) FROM rate r WHERE r.at > v.at) AS after FROM visit v;
CREATE MATERIALIZED VIEW last_in_from AS SELECT v.at, r.day FROM visit v, LATERAL (SELECT max(day) AS day FROM rate r WHERE r.day <= v.at) r;
CREATE MATERIALIZED VIEW recent_enough AS SELECT v.at, (SELECT amount FROM rate r WHERE r.at <= v.at AND r.at > v.at - interval '1 hour' ORDER BY r.at DESC, amount LIMIT 1) FROM visit v;
CREATE MATERIALIZED VIEW a_while_ago AS SELECT v.at, (SELECT amount FROM rate r WHERE r.at <= v.at - interval '30 minutes' ORDER BY r.at DESC, amount LIMIT 1) FROM visit v;
CREATE MATERIALIZED VIEW computed_bound AS SELECT p.id, (SELECT max(amount) FROM rate r WHERE r.amount <= 2 * p.site - 1) FROM person p;
CREATE MATERIALIZED VIEW previous_word AS SELECT p.id, (SELECT max(mail) FROM visit v WHERE v.mail < p.mail) FROM person p;
CREATE MATERIALIZED VIEW earliest_before AS SELECT v.at, (SELECT amount FROM rate r WHERE r.at <= v.at ORDER BY r.at, amount LIMIT 1) FROM visit v;
CREATE MATERIALIZED VIEW latest_if_large AS SELECT v.at, r.amount FROM visit v LEFT JOIN LATERAL (SELECT amount FROM rate r WHERE r.at <= v.at ORDER BY r.at DESC, amount LIMIT 1) r ON r.amount > v.x;
