-- Aggregates with DISTINCT calls, under inserts, updates and deletes.
CREATE TABLE bids (auction int, bidder int, price int, fee numeric(5, 2), note text, at timestamp);
CREATE TABLE auctions (id int, seller int, reserve int);
INSERT INTO bids SELECT i % 4, i % 5, i * 7 % 30, i % 3, chr(97 + i % 3), timestamp '2020-01-01' + i * interval '7 hours'
FROM generate_series(1, 12) i;
INSERT INTO auctions VALUES (1, 2, 7), (2, 9, 14);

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
UPDATE bids SET price = price + 15 WHERE bidder < 4;
DELETE FROM bids WHERE auction > 1;
