CREATE TABLE regions (id int PRIMARY KEY, name text);
CREATE TABLE customers (id int PRIMARY KEY, region int, name text, credit int);
CREATE TABLE orders (id int PRIMARY KEY, customer int, clerk int, amount int, placed date, due timestamptz);
CREATE TABLE items (order_id int, line int, product int, quantity int, PRIMARY KEY (order_id, line));
CREATE INDEX orders_by_customer ON orders (customer, placed);
