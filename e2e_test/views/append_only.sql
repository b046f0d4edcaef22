-- Views over append-only tables, which keep no state for deletes.
CREATE TABLE bids (auction int, bidder int, price int, fee numeric(5, 2), note text, at timestamp) APPEND ONLY;
CREATE TABLE auctions (id int, seller int, reserve int) APPEND ONLY;
CREATE TABLE people (id int, name text);
INSERT INTO people VALUES (1, 'ann'), (2, 'bob'), (3, 'cy'), (4, 'cy');
INSERT INTO bids SELECT i % 4, i % 5, i * 7 % 30, i % 3, chr(97 + i % 3), timestamp '2020-01-01' + i * interval '7 hours'
FROM generate_series(1, 12) i;
INSERT INTO auctions VALUES (1, 2, 7), (2, 9, 14);

-- Extremes, alone and beside calls that keep their inputs.
CREATE MATERIALIZED VIEW extremes AS
SELECT auction, min(price), max(price), max(note) AS note, min(at) FILTER (WHERE price > 20) AS first, avg(price),
       bool_and(price > 5), bit_xor(price), sum(fee)
FROM bids GROUP BY auction;
CREATE MATERIALIZED VIEW overall AS SELECT min(price), max(DISTINCT note), max(1) AS one, min(NULL::int) AS nothing FROM bids;
CREATE MATERIALIZED VIEW bagged AS
SELECT auction, max(price), count(DISTINCT price), min(bidder), array_agg(bidder ORDER BY bidder),
       percentile_disc(0.5) WITHIN GROUP (ORDER BY price)
FROM bids GROUP BY auction;

-- Streams that only grow, and streams that do not.
CREATE MATERIALIZED VIEW joined AS
SELECT seller, max(price) FROM bids JOIN auctions ON auction = id AND price >= reserve GROUP BY seller;
CREATE MATERIALIZED VIEW either AS SELECT max(price), min(seller) FROM bids JOIN auctions ON auction = id OR bidder = seller;
CREATE MATERIALIZED VIEW matched AS SELECT max(price) FROM bids WHERE bidder IN (SELECT seller FROM auctions);
CREATE MATERIALIZED VIEW unmatched AS SELECT max(price) FROM bids WHERE NOT EXISTS (SELECT FROM auctions WHERE reserve = price);
CREATE MATERIALIZED VIEW outer_joined AS SELECT max(coalesce(price, 1000)) FROM auctions LEFT JOIN bids ON auction = id AND bidder = seller;
CREATE MATERIALIZED VIEW united AS SELECT min(x) FROM (SELECT price FROM bids UNION SELECT reserve FROM auctions) u (x);
CREATE MATERIALIZED VIEW excepted AS SELECT max(x) FROM (SELECT price FROM bids EXCEPT SELECT reserve FROM auctions) u (x);
CREATE MATERIALIZED VIEW stacked AS SELECT min(n) FROM (SELECT count(*) FROM bids GROUP BY auction) c (n);
CREATE MATERIALIZED VIEW above_average AS SELECT min(price) FROM bids WHERE price > (SELECT avg(price) FROM bids);
CREATE MATERIALIZED VIEW mixed AS SELECT name, max(price) FROM bids JOIN people ON bidder = people.id GROUP BY name;
CREATE MATERIALIZED VIEW padded AS SELECT max(x), count(*) FROM (SELECT price FROM bids UNION ALL SELECT NULL FROM people) u (x);
CREATE MATERIALIZED VIEW reached AS
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT bidder FROM bids JOIN r ON auction = n) SELECT max(n) FROM r;

-- The first rows.
CREATE MATERIALIZED VIEW highest AS SELECT price, bidder FROM bids ORDER BY price DESC NULLS LAST, bidder LIMIT 3 OFFSET 1;
CREATE MATERIALIZED VIEW tied AS SELECT price, bidder FROM bids ORDER BY price FETCH FIRST 2 ROWS WITH TIES;
CREATE MATERIALIZED VIEW latest AS SELECT DISTINCT ON (auction) auction, at, price FROM bids ORDER BY auction, at DESC, price;
CREATE MATERIALIZED VIEW placed AS
SELECT * FROM (SELECT auction, price, row_number() OVER (PARTITION BY auction ORDER BY price DESC) AS n FROM bids) b WHERE n <= 3;
CREATE MATERIALIZED VIEW second AS
SELECT * FROM (SELECT name, row_number() OVER (ORDER BY name) AS n FROM people) p WHERE n = 2;
CREATE MATERIALIZED VIEW ranked AS
SELECT * FROM (SELECT auction, price, rank() OVER (PARTITION BY auction ORDER BY price) AS n FROM bids) b WHERE n <= 2;

-- DISTINCT calls that are split by value.
CREATE MATERIALIZED VIEW visitors AS SELECT count(DISTINCT bidder) FROM bids;
CREATE MATERIALIZED VIEW daily AS
SELECT to_char(at, 'YYYY-MM-DD') AS day, count(*), count(DISTINCT bidder) AS bidders, sum(DISTINCT price), avg(price)
FROM bids GROUP BY 1;
CREATE MATERIALIZED VIEW banded AS
SELECT note, max(price), min(note), count(*) FILTER (WHERE price < 20) AS low, count(note) AS notes,
       count(DISTINCT bidder) AS bidders, count(DISTINCT bidder) FILTER (WHERE price < 20) AS low_bidders,
       count(DISTINCT auction) FILTER (WHERE price >= 20) AS high_auctions, count(DISTINCT note) AS own,
       sum(DISTINCT 100 / price) FILTER (WHERE price <> 0) AS shares, sum(DISTINCT fee) FILTER (WHERE bidder > 1) AS fees
FROM bids GROUP BY note;
CREATE MATERIALIZED VIEW rolled_up AS
SELECT auction, count(DISTINCT 1) AS one, regr_count(DISTINCT price, bidder), count(DISTINCT price) FROM bids GROUP BY ROLLUP (auction);
CREATE MATERIALIZED VIEW correlated AS
SELECT id, (SELECT count(DISTINCT bidder) + count(DISTINCT bidder) FILTER (WHERE price > 10) FROM bids WHERE auction = id) AS n
FROM auctions;
CREATE MATERIALIZED VIEW recent AS
SELECT count(DISTINCT bidder), count(DISTINCT bidder) FILTER (WHERE at < now()) AS past FROM bids;

INSERT INTO bids SELECT i % 6, i % 9, i * 11 % 60, i % 4, repeat(chr(97 + i % 5), 1 + i % 2 * 300), timestamp '2020-01-02' + i * interval '10 minutes'
FROM generate_series(1, 600) i;
INSERT INTO auctions VALUES (3, 3, 59), (4, NULL, 0), (5, 1, 28);
INSERT INTO bids VALUES (NULL, NULL, NULL, NULL, NULL, NULL), (1, 1, 99, 9, 'z', '2021-01-01'), (1, 1, 99, 9, 'z', '2021-01-01');
BEGIN;
INSERT INTO bids VALUES (2, 2, -1, 0, 'a', '2019-01-01');
SAVEPOINT s;
INSERT INTO bids VALUES (2, 2, 500, 0, 'a', '2019-01-01');
ROLLBACK TO s;
COMMIT;
DELETE FROM people WHERE id = 1;
