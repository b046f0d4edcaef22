-- Views over ranges, network addresses and times with an offset.

CREATE TABLE zone (net cidr PRIMARY KEY, name text);
CREATE TABLE visit (id int PRIMARY KEY, origin inet, card macaddr, nights daterange, price numrange, during tstzrange, at timetz);
CREATE INDEX ON visit (origin);
INSERT INTO zone VALUES ('10/8', 'inside'), ('10.1/16', 'lab'), ('10.1.2.3', 'desk'), ('::/0', 'six');
INSERT INTO visit VALUES
  (1, '10.1.2.3', '08002b010203', '[2024-01-01,2024-01-05)', '[1,2]', '[2024-01-01 00:00Z,2024-01-02 00:00Z)', '12:00+00'),
  (2, '10.0.0.0/8', '08002b010204', '[2024-01-05,2024-01-07]', '(2,3.5)', '[2024-01-01 12:00Z,)', '13:00+01'),
  (3, '2001:db8::1', NULL, 'empty', '(,1)', 'empty', '00:30+02'),
  (4, '192.0.2.1', 'ff002b010203', '[2024-02-01,)', '[1,2]', NULL, NULL),
  (5, NULL, '08002b010203', '[2024-01-03,2024-01-04)', NULL, '(,)', '23:30-02');

CREATE MATERIALIZED VIEW by_network AS SELECT network(origin), count(*), min(origin), max(at) FROM visit GROUP BY 1;
CREATE MATERIALIZED VIEW by_maker AS SELECT trunc(card), count(DISTINCT origin), range_agg(nights), range_intersect_agg(price) FROM visit GROUP BY 1;
CREATE MATERIALIZED VIEW by_price AS SELECT price, count(*) FROM visit GROUP BY price;
CREATE MATERIALIZED VIEW within AS SELECT id, name FROM visit LEFT JOIN zone ON origin <<= net;
CREATE MATERIALIZED VIEW exactly AS SELECT id, origin, net FROM visit JOIN zone ON origin = net;
CREATE MATERIALIZED VIEW below AS SELECT id, net FROM visit JOIN zone ON origin < net;
CREATE MATERIALIZED VIEW clashes AS SELECT a.id, b.id AS other, a.nights * b.nights AS shared FROM visit a JOIN visit b ON a.id < b.id AND a.nights && b.nights;
CREATE MATERIALIZED VIEW free AS SELECT unnest('{(,)}'::datemultirange - range_agg(nights)) FROM visit;
CREATE MATERIALIZED VIEW earliest AS SELECT id, nights FROM visit ORDER BY nights, id LIMIT 2;
CREATE MATERIALIZED VIEW ongoing AS SELECT id, during::text, lower(during) FROM visit WHERE during @> now();
CREATE MATERIALIZED VIEW nearby AS SELECT id, at AT TIME ZONE 'UTC', count(*) OVER (ORDER BY at RANGE '2 hours' PRECEDING) FROM visit;

UPDATE visit SET origin = origin + 1, nights = nights - '(,2024-01-04)', at = at + interval '1 hour' WHERE id < 3;
INSERT INTO zone VALUES ('192.0.2.1', 'guest');
DELETE FROM visit WHERE price = '[1,2]';
SELECT * FROM by_price WHERE price = '(2.0,3.50)';
