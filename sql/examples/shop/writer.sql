-- A pgbench script. Each transaction places an order, and moves earlier ones along.

\set customer random(1, 1000)
\set product random(1, 5)
\set quantity random(1, 3)
\set paid random(1, 50)
\set shipped random(51, 200)

BEGIN;
INSERT INTO orders (customer_id, product_id, quantity) VALUES (:customer, :product, :quantity) RETURNING id \gset
UPDATE orders SET status = 'paid' WHERE id = :id - :paid AND status = 'placed';
UPDATE orders SET status = 'shipped' WHERE id IN (:id - :shipped, :id - 200) AND status = 'paid';
UPDATE orders SET status = 'cancelled' WHERE id = :id - 200 AND status = 'placed';
COMMIT;
