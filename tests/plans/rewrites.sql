-- Small cases over shop.sql. Each is named after the module in src/plan that it shows.

-- fold: constants are computed once, and a date is compared as a date
SELECT id, 2 * 3 FROM orders WHERE placed < date '2024-01-01' + interval '1 month';

-- fold: a branch that cannot be reached raises no error
SELECT CASE WHEN true THEN id ELSE 1 / 0 END FROM regions;

-- fold: a query raises a constant's error at once, and a view only when it has a row
SELECT 1 / 0 FROM regions;

-- push_filters: each term goes to its side of a join
SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer WHERE o.amount > 100 AND c.credit > 5;

-- push_filters: a term on a grouping key goes below the aggregate
SELECT * FROM (SELECT clerk, count(*) AS n FROM orders GROUP BY clerk) g WHERE clerk > 7 AND n > 1;

-- push_filters: a term that rejects NULLs makes an outer join inner
SELECT c.id FROM customers c LEFT JOIN orders o ON o.customer = c.id WHERE o.amount > 100;

-- push_filters: a volatile term stays where it is
SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer WHERE random() * o.amount > 100;

-- implied: a constant crosses an equality
SELECT i.product FROM orders o JOIN items i ON i.order_id = o.id WHERE o.id = 7;

-- implied: an OR gives up its common factor, and a weaker filter for each side
SELECT o.id FROM orders o, customers c
WHERE c.id = o.customer AND c.region = 1 AND o.amount > 10 OR c.id = o.customer AND c.region = 2 AND o.amount > 20;

-- join_order: the smallest result comes first, and nothing is crossed
SELECT i.product FROM items i, regions r, orders o, customers c
WHERE i.order_id = o.id AND o.customer = c.id AND c.region = r.id AND r.name = 'north';

-- join_order: a left join waits until the inner joins have removed rows
SELECT i.product FROM orders o LEFT JOIN items i ON i.order_id = o.id JOIN customers c ON c.id = o.customer
WHERE c.name = 'Ada';

-- join_keys: equalities are hashed, and the rest is tested on each pair
SELECT o.id FROM orders o JOIN customers c
ON c.id = o.customer AND c.region IS NOT DISTINCT FROM o.clerk AND o.amount > c.credit;

-- prune: unread columns, aggregates and windows are dropped
SELECT clerk, total
FROM (SELECT clerk, sum(amount) AS total, max(placed), rank() OVER (ORDER BY clerk) FROM orders GROUP BY clerk) g;

-- merge_projections: two projections become one
SELECT doubled + 1 FROM (SELECT amount * 2 AS doubled FROM orders) o;

-- merge_projections: an expression that is read twice is still computed once
SELECT doubled + doubled FROM (SELECT amount * 2 AS doubled FROM orders) o;

-- top_n: a limit absorbs the sort below it
SELECT id + 1 FROM (SELECT id FROM orders ORDER BY amount DESC) o LIMIT 10 OFFSET 5;

-- key_lists: a long OR becomes a list of keys
SELECT product FROM items WHERE (order_id, line) IN ((1, 1), (2, 1), (3, 2), (4, 1));

-- lookups: by the primary key
SELECT amount FROM orders WHERE id = 7;

-- lookups: by an index, with a range on its next column
SELECT amount FROM orders WHERE customer = 7 AND placed >= date '2024-01-01';

-- lookups: a small table is scanned, because a range would seek in every vnode
SELECT name FROM regions WHERE id > 7;

-- join_lookups: a few customers look up their orders by an index
SELECT o.amount FROM customers c JOIN orders o ON o.customer = c.id WHERE c.name = 'Ada';

-- hash_lookups: a subquery that runs for each row hashes a table that has no suitable index
SELECT (SELECT amount FROM orders o WHERE o.clerk = c.id AND o.amount > 100 ORDER BY placed LIMIT 1) FROM customers c;

-- early_aggregates: a view sums each customer's orders before the join
SELECT region, count(*), sum(amount), avg(amount), min(placed)
FROM orders o JOIN customers c ON c.id = o.customer GROUP BY region;

-- early_aggregates: a sum of floats depends on its order, so it is not split
SELECT region, sum(amount::float8) FROM orders o JOIN customers c ON c.id = o.customer GROUP BY region;

-- ranking: a view keeps only the first rows of each partition
SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY customer ORDER BY amount) AS n FROM orders) o WHERE n <= 3;

-- ranking: rank() keeps ties
SELECT id, n FROM (SELECT id, rank() OVER (PARTITION BY customer ORDER BY amount) AS n FROM orders) o WHERE n < 3;

-- ranking: dense_rank() bounds no number of rows
SELECT id FROM (SELECT id, dense_rank() OVER (PARTITION BY customer ORDER BY amount) AS n FROM orders) o WHERE n <= 3;

-- clock: a view that computes with the clock joins its rows with a clock row
SELECT id, current_date - due::date FROM orders WHERE amount > 5 AND age(due) < interval '1 year';

-- temporal: a view compares a column with a bound that follows the clock
SELECT id FROM orders WHERE now() - due < interval '1 hour';

-- decorrelate_exists: EXISTS is a semi join
SELECT id FROM customers c WHERE EXISTS (SELECT FROM orders o WHERE o.customer = c.id AND o.amount > c.credit);

-- decorrelate_exists: NOT EXISTS is an anti join, whatever the subquery selects or sorts by
SELECT id FROM customers c WHERE NOT EXISTS (SELECT 1 / amount FROM orders o WHERE o.customer = c.id ORDER BY placed);

-- decorrelate_exists: nested subqueries
SELECT id FROM customers c WHERE EXISTS (
    SELECT FROM orders o WHERE o.customer = c.id AND EXISTS (SELECT FROM items i WHERE i.order_id = o.id));

-- decorrelate_exists: the correlation is in the condition of a join
SELECT id FROM customers c WHERE EXISTS (SELECT FROM orders o JOIN items i ON i.order_id = o.id AND o.customer = c.id);

-- decorrelate_exists: without an equality, a query runs the subquery for each row
SELECT id FROM customers c WHERE EXISTS (SELECT FROM orders o WHERE o.amount > c.credit);

-- decorrelate_exists: EXISTS as a value
SELECT id, EXISTS (SELECT FROM orders o WHERE o.customer = c.id) FROM customers c;

-- decorrelate_in: IN is a semi join
SELECT id FROM customers WHERE id IN (SELECT customer FROM orders WHERE amount > 100);

-- decorrelate_in: so is a correlated IN
SELECT id FROM customers c WHERE credit IN (SELECT amount FROM orders o WHERE o.customer = c.id);

-- decorrelate_in: a query must not divide by the amount of an order that no customer asks for
SELECT id FROM customers c WHERE credit IN (SELECT clerk FROM orders o WHERE o.customer = c.id AND 100 / amount > 1);

-- decorrelate_in: NOT IN must know whether the subquery has a NULL
SELECT id FROM customers WHERE id NOT IN (SELECT customer FROM orders);

-- decorrelate_in: a view compares with the greatest value only
SELECT id FROM customers WHERE credit < ANY (SELECT amount FROM orders);

-- decorrelate_scalar: an aggregate is grouped by the correlated column, and a missing count is 0
SELECT id, (SELECT count(*) FROM orders o WHERE o.customer = c.id) FROM customers c;

-- decorrelate_scalar: an aggregate in a filter
SELECT id FROM customers c WHERE credit < (SELECT 2 * sum(amount) FROM orders o WHERE o.customer = c.id);

-- decorrelate_scalar: an argument that can fail is computed only for the rows that are asked for
SELECT id, (SELECT sum(100 / amount) FROM orders o WHERE o.customer = c.id) FROM customers c;

-- decorrelate_scalar: a view evaluates an inequality for each distinct outer value
SELECT id, (SELECT count(*) FROM orders o WHERE o.amount > c.credit) FROM customers c;

-- decorrelate_scalar: a second row is an error, but only where CASE reads the subquery
SELECT CASE WHEN credit > 0 THEN (SELECT amount FROM orders o WHERE o.customer = c.id) END FROM customers c;

-- decorrelate_lateral: a view turns a limit for each row into a top-n for each key
SELECT c.id, o.amount
FROM customers c, LATERAL (SELECT amount FROM orders WHERE customer = c.id ORDER BY amount DESC LIMIT 3) o;

-- decorrelate_few_rows: under a limit, a query looks up one row for each that it returns
SELECT id, (SELECT name FROM customers c WHERE c.id = o.customer) FROM orders o LIMIT 10;

-- decorrelate_few_rows: under a selective filter, the join looks up the groups that it needs
SELECT (SELECT sum(quantity) FROM items i WHERE i.order_id = o.id) FROM orders o WHERE id = 7;

-- decorrelate_few_rows: so does a semi join
SELECT id FROM orders o WHERE customer = 7 AND EXISTS (SELECT FROM items i WHERE i.order_id = o.id);

-- decorrelate_few_rows: a join could not look up rows below a top-n, so a query keeps this subquery
SELECT id FROM orders o
WHERE id = 7 AND clerk IN (SELECT product FROM items i WHERE i.order_id = o.id ORDER BY quantity LIMIT 2);

-- shared: a WITH query that is read twice is computed once, with the columns that its readers need
WITH totals AS (SELECT customer, sum(amount) AS total, max(clerk) FROM orders GROUP BY customer)
SELECT customer FROM totals WHERE total > (SELECT avg(total) FROM totals);

-- recursion: under UNION, a top-n keeps each row from the first round that finds it
WITH RECURSIVE r (id) AS (SELECT 1 UNION SELECT o.clerk FROM r JOIN orders o ON o.customer = r.id) SELECT * FROM r;

-- put_off_errors: a threshold that fails meets every row, and raises its error only then
SELECT id FROM orders WHERE amount > (SELECT sum(credit) / count(*) FROM customers);

-- put_off_errors: an uncorrelated subquery holds its failing rows back until an outer row asks
SELECT id, (SELECT sum(100 / amount) FROM orders) FROM regions;

-- ordered_reads: the last rows by key are read in order, and the index of the filter is an alternative
SELECT id FROM orders WHERE customer > 7 ORDER BY id DESC LIMIT 10;

-- ordered_reads: min and max each read one row
SELECT min(id), max(id) FROM orders;

-- key_lists: an OR of two keys is looked up
SELECT amount FROM orders WHERE id = 1 OR id = 2;
