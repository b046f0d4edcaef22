-- The queries of nexmark_queries.sql that have state, in Flink's dialect and with its event-time windows.
-- Query 6 is left out: Flink has no moving average over rows that change. Query 13 only looks up a fixed table.

-- q3: who sells in one category in three states
SELECT name, city, state, auction.id
FROM auction JOIN person ON seller = person.id
WHERE category = 10 AND state IN ('or', 'id', 'ca');

-- q4: the average winning price of each category
SELECT category, avg(winning) AS mean
FROM (
    SELECT category, max(price) AS winning
    FROM auction a JOIN bid b ON b.auction = a.id AND b.`at` BETWEEN a.`at` AND a.expires
    GROUP BY a.id, category)
GROUP BY category;

-- q5: the auctions with most bids in each sliding window
WITH counts AS (
    SELECT auction, window_start, window_end, count(*) AS bids
    FROM TABLE(HOP(TABLE bid, DESCRIPTOR(`at`), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
    GROUP BY auction, window_start, window_end)
SELECT auction, c.window_start, bids
FROM counts c
JOIN (SELECT window_start, window_end, max(bids) AS most FROM counts GROUP BY window_start, window_end) best
  ON c.window_start = best.window_start AND c.window_end = best.window_end
WHERE bids >= most;

-- q7: the highest bids of each window
SELECT auction, price, bidder, `at`
FROM bid JOIN (
    SELECT max(price) AS highest, window_end
    FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(`at`), INTERVAL '10' SECOND))
    GROUP BY window_start, window_end) best
  ON price = highest AND `at` BETWEEN window_end - INTERVAL '10' SECOND AND window_end;

-- q8: people who opened an auction in the window in which they joined
SELECT id, name, joined.window_start
FROM (
    SELECT id, name, window_start, window_end
    FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(`at`), INTERVAL '10' SECOND))
    GROUP BY id, name, window_start, window_end) joined
JOIN (
    SELECT seller, window_start, window_end
    FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(`at`), INTERVAL '10' SECOND))
    GROUP BY seller, window_start, window_end) opened
  ON id = seller AND joined.window_start = opened.window_start AND joined.window_end = opened.window_end;

-- q9: the winning bid of each auction
SELECT id, item, seller, category, bidder, price, bid_at
FROM (
    SELECT a.id, item, seller, category, bidder, price, b.`at` AS bid_at,
           row_number() OVER (PARTITION BY a.id ORDER BY price DESC, b.`at`) AS place
    FROM auction a JOIN bid b ON b.auction = a.id AND b.`at` BETWEEN a.`at` AND a.expires)
WHERE place = 1;

-- q11: bids in each bidder's sessions, which end after ten quiet seconds
SELECT bidder, count(*) AS bids, SESSION_START(`at`, INTERVAL '10' SECOND) AS started,
       SESSION_END(`at`, INTERVAL '10' SECOND) AS ended
FROM bid
GROUP BY bidder, SESSION(`at`, INTERVAL '10' SECOND);

-- q15: bids, bidders and auctions of each day, in three price bands
SELECT date_format(`at`, 'yyyy-MM-dd') AS on_day,
       count(*) AS bids,
       count(*) FILTER (WHERE price < 10000) AS low_bids,
       count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
       count(*) FILTER (WHERE price >= 1000000) AS high_bids,
       count(DISTINCT bidder) AS bidders,
       count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
       count(DISTINCT auction) AS auctions,
       count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
       count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
       count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
FROM bid
GROUP BY date_format(`at`, 'yyyy-MM-dd');

-- q16: the same for each channel
SELECT channel, date_format(`at`, 'yyyy-MM-dd') AS on_day, max(date_format(`at`, 'HH:mm')) AS last_minute,
       count(*) AS bids,
       count(*) FILTER (WHERE price < 10000) AS low_bids,
       count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
       count(*) FILTER (WHERE price >= 1000000) AS high_bids,
       count(DISTINCT bidder) AS bidders,
       count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
       count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
       count(DISTINCT auction) AS auctions,
       count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
       count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
       count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
FROM bid
GROUP BY channel, date_format(`at`, 'yyyy-MM-dd');

-- q17: the prices of each auction and day
SELECT auction, date_format(`at`, 'yyyy-MM-dd') AS on_day,
       count(*) AS bids,
       count(*) FILTER (WHERE price < 10000) AS low_bids,
       count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
       count(*) FILTER (WHERE price >= 1000000) AS high_bids,
       min(price), max(price), avg(price), sum(price)
FROM bid
GROUP BY auction, date_format(`at`, 'yyyy-MM-dd');

-- q18: each bidder's last bid on each auction
SELECT auction, bidder, price, channel, url, `at`
FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY `at` DESC) AS place FROM bid) ranked
WHERE place <= 1;

-- q19: the ten highest bids of each auction
SELECT *
FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, `at`) AS place FROM bid) ranked
WHERE place <= 10;

-- q20: bids with their auction, in one category
SELECT b.*, item, description, initial_bid, reserve, a.`at` AS opened, expires, seller
FROM bid b JOIN auction a ON b.auction = a.id
WHERE category = 10;
