-- Nexmark's queries. Query 12 is left out: it groups by processing time, so it has no one right answer.
-- Where the original has a connector or a user function (10, 13, 14), a table or plain SQL stands in.

-- q0: every bid
SELECT auction, bidder, price, at, extra FROM bid;

-- q1: prices in another currency
SELECT auction, bidder, 0.908 * price AS price, at, extra FROM bid;

-- q2: bids on a few auctions
SELECT auction, price FROM bid WHERE auction % 123 = 0;

-- q3: who sells in one category in three states
SELECT name, city, state, auction.id
FROM auction JOIN person ON seller = person.id
WHERE category = 10 AND state IN ('or', 'id', 'ca');

-- q4: the average winning price of each category
SELECT category, avg(winning)
FROM (
    SELECT category, max(price) AS winning
    FROM auction a JOIN bid b ON b.auction = a.id AND b.at BETWEEN a.at AND a.expires
    GROUP BY a.id, category) closed
GROUP BY category;

-- q5: the auctions with most bids in each sliding window
WITH counts AS (
    SELECT auction, window_start, count(*) AS bids
    FROM HOP(bid, at, interval '2 seconds', interval '10 seconds') b
    GROUP BY auction, window_start)
SELECT auction, window_start, bids
FROM counts JOIN (SELECT window_start, max(bids) AS most FROM counts GROUP BY window_start) best USING (window_start)
WHERE bids >= most;

-- q6: each seller's average over the last ten auctions
SELECT seller, id, avg(winning) OVER (PARTITION BY seller ORDER BY expires, id ROWS 9 PRECEDING)
FROM (
    SELECT a.id, seller, expires, max(price) AS winning
    FROM auction a JOIN bid b ON b.auction = a.id AND b.at BETWEEN a.at AND a.expires
    GROUP BY a.id, seller, expires) closed;

-- q7: the highest bids of each window
SELECT auction, price, bidder, at
FROM bid JOIN (
    SELECT max(price) AS highest, window_end FROM TUMBLE(bid, at, interval '10 seconds') b GROUP BY window_end) best
  ON price = highest AND at BETWEEN window_end - interval '10 seconds' AND window_end;

-- q8: people who opened an auction in the window in which they joined
SELECT id, name, joined.window_start
FROM (SELECT DISTINCT id, name, window_start FROM TUMBLE(person, at, interval '10 seconds') p) joined
JOIN (SELECT DISTINCT seller, window_start FROM TUMBLE(auction, at, interval '10 seconds') a) opened
  ON id = seller AND joined.window_start = opened.window_start;

-- q9: the winning bid of each auction
SELECT id, item, seller, category, bidder, price, bid_at
FROM (
    SELECT a.*, bidder, price, b.at AS bid_at, row_number() OVER (PARTITION BY a.id ORDER BY price DESC, b.at) AS place
    FROM auction a JOIN bid b ON b.auction = a.id AND b.at BETWEEN a.at AND a.expires) ranked
WHERE place = 1;

-- q10: bids with the day and minute that a log would be split by
SELECT auction, bidder, price, at, to_char(at, 'YYYY-MM-DD') AS on_day, to_char(at, 'HH24:MI') AS in_minute FROM bid;

-- q11: bids in each bidder's sessions, which end after ten quiet seconds
SELECT bidder, count(*) AS bids, min(at) AS started, max(at) + interval '10 seconds' AS ended
FROM (
    SELECT bidder, at, count(*) FILTER (WHERE gap > interval '10 seconds') OVER (PARTITION BY bidder ORDER BY at) AS visit
    FROM (SELECT bidder, at, at - lag(at) OVER (PARTITION BY bidder ORDER BY at) AS gap FROM bid) gaps) visits
GROUP BY bidder, visit;

-- q13: bids joined to a fixed table
SELECT auction, bidder, price, at, label FROM bid JOIN side_input ON auction % 10000 = key;

-- q14: calculations and a filter on them
SELECT auction, bidder, 0.908 * price AS price, at,
       CASE WHEN extract(hour FROM at) BETWEEN 8 AND 18 THEN 'day'
            WHEN extract(hour FROM at) NOT BETWEEN 7 AND 19 THEN 'night'
            ELSE 'other' END AS time_of_day,
       length(extra) - length(replace(extra, 'c', '')) AS letters_c
FROM bid
WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- q15: bids, bidders and auctions of each day, in three price bands
SELECT to_char(at, 'YYYY-MM-DD') AS on_day,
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
GROUP BY on_day;

-- q16: the same for each channel
SELECT channel, to_char(at, 'YYYY-MM-DD') AS on_day, max(to_char(at, 'HH24:MI')) AS last_minute,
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
GROUP BY channel, on_day;

-- q17: the prices of each auction and day
SELECT auction, to_char(at, 'YYYY-MM-DD') AS on_day,
       count(*) AS bids,
       count(*) FILTER (WHERE price < 10000) AS low_bids,
       count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
       count(*) FILTER (WHERE price >= 1000000) AS high_bids,
       min(price), max(price), avg(price), sum(price)
FROM bid
GROUP BY auction, on_day;

-- q18: each bidder's last bid on each auction
SELECT auction, bidder, price, channel, url, at
FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY at DESC) AS place FROM bid) ranked
WHERE place <= 1;

-- q19: the ten highest bids of each auction
SELECT *
FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, at) AS place FROM bid) ranked
WHERE place <= 10;

-- q20: bids with their auction, in one category
SELECT b.*, item, description, initial_bid, reserve, a.at AS opened, expires, seller
FROM bid b JOIN auction a ON b.auction = a.id
WHERE category = 10;

-- q21: the channel's number, from its name or from the URL
SELECT auction, bidder, price, channel,
       CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
            ELSE (regexp_match(url, '(&|^)channel_id=([^&]*)'))[2] END AS channel_id
FROM bid
WHERE url ~ '(&|^)channel_id=' OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu');

-- q22: the folders of the URL
SELECT auction, bidder, price, channel,
       split_part(url, '/', 4) AS folder1, split_part(url, '/', 5) AS folder2, split_part(url, '/', 6) AS folder3
FROM bid;
