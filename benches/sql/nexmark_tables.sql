CREATE TABLE person (
    id bigint PRIMARY KEY, name text, email text, credit_card text, city text, state text, at timestamp, extra text);
CREATE TABLE auction (
    id bigint PRIMARY KEY, item text, description text, initial_bid bigint, reserve bigint, at timestamp,
    expires timestamp, seller bigint, category bigint, extra text);
CREATE TABLE bid (auction bigint, bidder bigint, price bigint, channel text, url text, at timestamp, extra text);

CREATE TABLE side_input (key bigint PRIMARY KEY, label text);
INSERT INTO side_input SELECT i, 'label ' || i FROM generate_series(0, 9999) i;
