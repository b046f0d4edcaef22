-- MERGE
CREATE TABLE stock (id serial PRIMARY KEY, code text UNIQUE, qty integer NOT NULL DEFAULT 1 CHECK (qty >= 0), twice integer GENERATED ALWAYS AS (qty * 2) STORED);
CREATE TABLE move (code text, delta integer);
CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(qty) FROM stock;
INSERT INTO stock (code, qty) VALUES ('a', 5), ('b', 2), ('c', 9);
INSERT INTO move VALUES ('a', 3), ('b', -2), ('d', 4), ('e', -1), (NULL, 0);
MERGE INTO stock s USING move m ON s.code = m.code
WHEN MATCHED AND s.qty + m.delta = 0 THEN DELETE
WHEN NOT MATCHED AND delta <= 0 THEN DO NOTHING
WHEN MATCHED THEN UPDATE SET qty = qty + delta
WHEN NOT MATCHED THEN INSERT (code, qty) VALUES (code, delta);
TABLE stock;
TABLE total;
WITH wanted (code) AS (VALUES ('a'), ('z')) MERGE INTO stock USING wanted ON stock.code = wanted.code WHEN NOT MATCHED THEN INSERT VALUES (DEFAULT, wanted.code);
MERGE INTO stock t USING (SELECT max(qty) AS top FROM stock) m ON t.qty < m.top WHEN MATCHED AND t.code IN (SELECT code FROM move) THEN UPDATE SET (code, qty) = (upper(code), DEFAULT);
MERGE INTO stock USING generate_series(1, 3) n ON id = n WHEN MATCHED THEN DO NOTHING;
PREPARE upsert (text, integer) AS MERGE INTO stock USING (SELECT $1 AS given) g ON code = given WHEN MATCHED THEN UPDATE SET qty = $2 WHEN NOT MATCHED THEN INSERT (code, qty) VALUES (given, $2);
EXECUTE upsert('y', 1);
EXECUTE upsert('y', 7);
TABLE stock;
-- fails
MERGE INTO stock USING (VALUES (1), (1)) v (n) ON id = n WHEN MATCHED THEN UPDATE SET qty = 0;
-- fails
MERGE INTO stock USING (VALUES (1, true), (1, false)) v (n, goes) ON id = n WHEN MATCHED AND goes THEN DELETE WHEN MATCHED THEN UPDATE SET qty = 0;
-- fails
MERGE INTO stock USING (VALUES (50), (50)) v (n) ON id = n WHEN NOT MATCHED THEN INSERT VALUES (n);
-- fails
MERGE INTO stock USING move ON false WHEN NOT MATCHED THEN INSERT (qty) VALUES (stock.qty);
-- fails
MERGE INTO stock USING move ON true WHEN MATCHED THEN DELETE WHEN MATCHED AND delta > 0 THEN DELETE;
-- fails
MERGE INTO stock USING move ON true WHEN MATCHED AND sum(delta) > 0 THEN DELETE;
-- fails
MERGE INTO stock USING stock ON true WHEN MATCHED THEN DELETE;
-- fails
MERGE INTO stock USING move ON true WHEN MATCHED THEN DELETE RETURNING *;
-- fails
WITH m AS (MERGE INTO stock USING move ON true WHEN MATCHED THEN DELETE) SELECT 1;
TABLE stock;
