-- Views that build, group by and take apart arrays of several dimensions.
CREATE TABLE points (id int PRIMARY KEY, track int, x int, y int);
CREATE DOMAIN couple AS int[];
INSERT INTO points SELECT i, i % 3, i % 4, i % 2 FROM generate_series(1, 12) i;

CREATE MATERIALIZED VIEW tracks AS SELECT track, array_agg(ARRAY[x, y] ORDER BY id) AS path FROM points GROUP BY track;
CREATE MATERIALIZED VIEW ends AS
SELECT track, array_dims(path), path[1][2] AS first_y, path[2:][1:1] AS later_xs, to_jsonb(path) FROM tracks;
CREATE MATERIALIZED VIEW shapes AS
SELECT CASE WHEN id % 2 = 0 THEN ARRAY[[x, y]] WHEN id % 3 = 0 THEN ARRAY[[x], [y]] ELSE ARRAY[x, y] END AS shape, count(*)
FROM points GROUP BY 1;
CREATE MATERIALIZED VIEW first_shapes AS SELECT shape FROM shapes ORDER BY shape LIMIT 4;
CREATE MATERIALIZED VIEW earlier AS
SELECT id, ARRAY(SELECT ARRAY[x, y] FROM points b WHERE b.track = a.track AND b.id < a.id ORDER BY b.id) AS stacked,
       ARRAY(SELECT ARRAY[x, y]::couple FROM points b WHERE b.id = a.track) AS listed
FROM points a;
CREATE MATERIALIZED VIEW cells AS SELECT track, i, unnest(path[i:i]) FROM tracks, generate_subscripts(path, 1) i;

UPDATE points SET x = y, y = x WHERE id % 5 = 0;
DELETE FROM points WHERE track = 1;
INSERT INTO points VALUES (20, 1, NULL, 7);
