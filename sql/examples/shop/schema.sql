-- The shop that `make demo` creates in PostgreSQL. Nothing here is specific to Freshet.

CREATE TYPE order_status AS ENUM ('placed', 'paid', 'shipped', 'cancelled');

CREATE TABLE customers (
    id int PRIMARY KEY,
    name text NOT NULL,
    region text NOT NULL
);

CREATE TABLE products (
    id int PRIMARY KEY,
    name text NOT NULL UNIQUE,
    price numeric(8, 2) NOT NULL
);

CREATE TABLE orders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer_id int NOT NULL REFERENCES customers,
    product_id int NOT NULL REFERENCES products,
    quantity int NOT NULL CHECK (quantity > 0),
    status order_status NOT NULL DEFAULT 'placed',
    placed_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO customers
SELECT i, 'Customer ' || i, (ARRAY['north', 'east', 'south', 'west'])[i % 4 + 1] FROM generate_series(1, 1000) i;

INSERT INTO products VALUES
    (1, 'kayak', 649), (2, 'paddle', 89.50), (3, 'life jacket', 74.90), (4, 'dry bag', 19.95), (5, 'river map', 8.50);

INSERT INTO orders (customer_id, product_id, quantity, status, placed_at)
SELECT 1 + floor(random() * 1000), 1 + floor(random() * 5), 1 + floor(random() * 3), 'shipped',
    now() - (20000 - i) * interval '1 minute'
FROM generate_series(1, 20000) i;

CREATE VIEW sales AS
SELECT o.id, o.placed_at, c.region, p.name AS product, o.quantity * p.price AS amount
FROM orders o JOIN customers c ON c.id = o.customer_id JOIN products p ON p.id = o.product_id
WHERE o.status <> 'cancelled';

CREATE MATERIALIZED VIEW revenue_by_region AS
SELECT region, count(*) AS orders, sum(amount) AS revenue FROM sales GROUP BY region;
CREATE UNIQUE INDEX ON revenue_by_region (region);

CREATE MATERIALIZED VIEW orders_by_status AS
SELECT status, count(*) AS orders FROM orders GROUP BY status;
