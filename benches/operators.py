"""Whether the cost of a one-row change stays flat as the data grows tenfold, for each kind of operator."""

from __future__ import annotations

import statistics

from databases import Bench, check_same
from report import Table

# Ten rows of t share a value of k, and d has a row for six values in seven.
TABLES = """
CREATE TABLE t (id int PRIMARY KEY, k int, n int, at timestamptz DEFAULT now());
CREATE TABLE d (id int PRIMARY KEY, v int);
CREATE TABLE bands (low int, high int);
INSERT INTO t (id, k, n) SELECT i, i / 10, 3 * i FROM generate_series(1, {rows}) i;
INSERT INTO d SELECT i, i % 100 FROM generate_series(0, {rows} / 10) i WHERE i % 7 > 0;
INSERT INTO bands SELECT i * {rows} / 2, (i + 1) * {rows} / 2 FROM generate_series(0, 5) i;
"""
# The rows that change are spread over the table.
ANY_ROW = {
    "no view": "",
    "filter and projection": "SELECT id, n * 2 FROM t WHERE n % 4 > 0",
    "set-returning function": "SELECT id, generate_series(1, id % 2) FROM t",
    "count and sum": "SELECT k, sum(n), count(*) FROM t GROUP BY k",
    "count(DISTINCT)": "SELECT id % 10, count(DISTINCT k) FROM t GROUP BY 1",
    "string_agg of 10 rows": "SELECT k, length(string_agg(n::text, ',' ORDER BY n)) FROM t GROUP BY k",
    "DISTINCT": "SELECT DISTINCT k, n % 2 FROM t",
    "EXCEPT ALL": "SELECT k, k % 100 FROM t EXCEPT ALL SELECT id, v FROM d",
    "inner join": "SELECT t.id, v FROM t JOIN d ON d.id = k",
    "outer join": "SELECT t.id, v FROM t FULL JOIN d ON d.id = k",
    "semi join": "SELECT id, v FROM d WHERE EXISTS (SELECT FROM t WHERE k = d.id)",
    "NOT IN": "SELECT id, n FROM t WHERE k NOT IN (SELECT id FROM d)",
    "join on inequalities": "SELECT low, count(*) FROM t JOIN bands ON n >= low AND n < high GROUP BY low",
    "correlated subquery": "SELECT id, (SELECT sum(n) FROM t WHERE k = d.id) FROM d",
    "filter against a global average": "SELECT id, n FROM t WHERE n > (SELECT avg(n) FROM t)",
    "lag in one partition": "SELECT id, n - lag(n) OVER (ORDER BY n) FROM t",
    "moving sum in one partition": "SELECT id, sum(n) OVER (ORDER BY n ROWS 5 PRECEDING) FROM t",
    "temporal filter": "SELECT id, n FROM t WHERE at > now() - interval '1 day'",
}
# Each delete removes the least or the greatest row, and each insert brings a new one.
EXTREME_ROW = {
    "min and max, changing the extremes": "SELECT min(n), max(n) FROM t",
    "top 10, changing the top": "SELECT id, n FROM t ORDER BY n LIMIT 10",
    "top 3 of 10 groups, changing the top": """
        SELECT id, place FROM (SELECT id, row_number() OVER (PARTITION BY id % 10 ORDER BY n) AS place FROM t) ranked
        WHERE place <= 3""",
}
CHANGED_ROWS = 100


def changed_ids(rows: int, extreme: bool) -> list[int]:
    """They alternate between the two halves of the table, so that its average stays put."""
    step = 1 if extreme else rows // CHANGED_ROWS - 1
    return [id for low in range(1, CHANGED_ROWS // 2 * step + 1, step) for id in (low, rows + 1 - low)]


def change_microseconds(bench: Bench, name: str, query: str, ids: list[int]) -> tuple[float, float]:
    """The median and the worst time from a change to a current view, deleting rows and then putting them back."""
    freshet, postgres = bench.both
    views = ["v"] if query else []
    if query:
        freshet.run(f"CREATE MATERIALIZED VIEW v (a) AS {query}")
    deletes = [freshet.seconds_until_current(f"DELETE FROM t WHERE id = {id}", views) for id in ids]
    if query:
        postgres.run(f"BEGIN; DELETE FROM t WHERE id IN ({', '.join(map(str, ids))})")
        check_same(name, freshet.checksum("SELECT * FROM v"), postgres.checksum(query))
        postgres.run("ROLLBACK")
    inserts = [
        freshet.seconds_until_current(f"INSERT INTO t VALUES ({id}, {id // 10}, {3 * id})", views)
        for id in reversed(ids)
    ]
    if query:
        freshet.run("DROP MATERIALIZED VIEW v")
    # A median of both together could hide that one of the two is slow.
    return (statistics.median(deletes) + statistics.median(inserts)) / 2 * 1e6, max(deletes + inserts) * 1e6


def run(bench: Bench) -> None:
    sizes = (1_000, 10_000) if bench.small else (100_000, 1_000_000)
    for rows in sizes:
        for database in bench.both:
            database.run(f"CREATE SCHEMA size_{rows}; SET search_path = size_{rows}")
            database.run(TABLES.format(rows=rows))
        # Only for the check of the correlated subquery.
        bench.postgres.run("CREATE INDEX ON t (k)")
    bench.settle()

    title = "Operators: microseconds for a durable one-row commit and a read of the one view above it."
    headings = [f"{rows:,} rows" for rows in sizes]
    table = Table(title, "", *headings, "growth", "worst", compared=headings)
    for name, query in (ANY_ROW | EXTREME_ROW).items():
        times = []
        for rows in sizes:
            for database in bench.both:
                database.run(f"SET search_path = size_{rows}")
            times.append(change_microseconds(bench, name, query, changed_ids(rows, name in EXTREME_ROW)))
        (few, many), worst = zip(*times, strict=True)
        table.row(name, few, many, many / few, max(worst))
