"""Whether the cost of a one-row change stays flat as the data grows tenfold, for each kind of operator."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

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
    "moving sum over a RANGE": "SELECT id, sum(n) OVER (ORDER BY n RANGE 15 PRECEDING) FROM t",
    "median and percentiles": """
        SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n)::numeric,
            (percentile_disc(ARRAY[0.1, 0.99]) WITHIN GROUP (ORDER BY n))[2] FROM t""",
    "outer join on OR": "SELECT t.id, v FROM t LEFT JOIN d ON d.id = k OR d.id = n",
    "join on = ANY": "SELECT t.id, v FROM t JOIN d ON d.id = ANY (ARRAY[k, n])",
    "band join, changing both sides": "SELECT a.id, b.n FROM t a JOIN t b ON b.n > a.n AND b.n <= a.n + 3",
    "join on abs(), changing both sides": "SELECT a.id, b.n FROM t a JOIN t b ON abs(a.n - b.n) < 2",
    "join on BETWEEN, changing the ranges": "SELECT t.id, v FROM t JOIN d ON d.id BETWEEN n AND n + t.id % 5",
    "as-of LIMIT 1, changing both sides": """
        SELECT a.id, b.n FROM t a LEFT JOIN LATERAL (SELECT n FROM t WHERE n < a.n ORDER BY n DESC LIMIT 1) b ON true
    """,
    "as-of max": "SELECT id, (SELECT max(n) FROM t WHERE n <= 30 * d.id) FROM d",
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
# Each delete removes the last row, and each insert appends one.
LAST_ROW = {
    "running total, appending": "SELECT id, sum(n) OVER (ORDER BY n) FROM t",
    "row_number, appending": "SELECT id, row_number() OVER (ORDER BY n) FROM t",
    "rank and dense_rank with ties, appending": """
        SELECT id, rank() OVER w + dense_rank() OVER w FROM t WINDOW w AS (ORDER BY k)""",
    "total to UNBOUNDED FOLLOWING, prepending": """
        SELECT id, sum(n) OVER (ORDER BY n DESC ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM t""",
}
# A row's parent is the row k, so nine rows in ten are leaves.
HIERARCHY = {
    "recursive hierarchy, moving a leaf": """
        WITH RECURSIVE tree AS (
            SELECT id, id AS root, 0 AS depth FROM t WHERE k = 0
            UNION ALL SELECT t.id, root, depth + 1 FROM t JOIN tree ON k = tree.id)
        SELECT id, 10 * depth + root FROM tree""",
}
# PostgreSQL would compare all pairs of rows, so it checks this by a query with the same result.
CHECKED_BY = {
    "join on abs(), changing both sides": "SELECT a.id, b.n FROM t a JOIN t b ON b.n BETWEEN a.n - 1 AND a.n + 1",
}
CHANGED_ROWS = 100
PLAN_STEPS = 50


def changed_ids(rows: int, name: str) -> Sequence[int]:
    if name in LAST_ROW:
        return range(rows, rows - CHANGED_ROWS, -1)
    if name in HIERARCHY:
        return range(rows, rows // 2, -(rows // 2 // CHANGED_ROWS))
    # The others alternate between the two halves of the table, so that its average stays put.
    step = 1 if name in EXTREME_ROW else rows // CHANGED_ROWS - 1
    return [id for low in range(1, CHANGED_ROWS // 2 * step + 1, step) for id in (low, rows + 1 - low)]


def change_and_undo(name: str, id: int) -> tuple[str, str]:
    if name in HIERARCHY:
        return f"UPDATE t SET k = {1 + id % 9} WHERE id = {id}", f"UPDATE t SET k = {id // 10} WHERE id = {id}"
    return f"DELETE FROM t WHERE id = {id}", f"INSERT INTO t VALUES ({id}, {id // 10}, {3 * id})"


def change_microseconds(bench: Bench, name: str, query: str, rows: int) -> tuple[float, float]:
    """The median and the worst time from a change to a current view, changing rows and then putting them back."""
    freshet, postgres = bench.both
    views = ["v"] if query else []
    changes, undos = zip(*(change_and_undo(name, id) for id in changed_ids(rows, name)), strict=True)
    if query:
        freshet.run(f"CREATE MATERIALIZED VIEW v (a) AS {query}")
    there = [freshet.seconds_until_current(change, views) for change in changes]
    if query:
        postgres.run(f"BEGIN; {'; '.join(changes)}")
        check_same(name, freshet.checksum("SELECT * FROM v"), postgres.checksum(CHECKED_BY.get(name, query)))
        postgres.run("ROLLBACK")
    back = [freshet.seconds_until_current(undo, views) for undo in reversed(undos)]
    if query:
        freshet.run("DROP MATERIALIZED VIEW v")
    # A median of both together could hide that one of the two is slow.
    return (statistics.median(there) + statistics.median(back)) / 2 * 1e6, max(there + back) * 1e6


def large_plans() -> dict[str, str]:
    """Queries whose plans would double with each step if they shared nothing."""
    steps = range(1, PLAN_STEPS + 1)
    tests = (f"WHEN EXISTS (SELECT FROM t WHERE k = d.id AND n > d.v - 7 AND t.id % 99 = {i}) THEN {i}" for i in steps)
    chain = (f"s{i} AS (SELECT * FROM s{i - 1} WHERE n <= (SELECT 3 * avg(n) FROM s{i - 1}))" for i in steps)
    return {
        f"{PLAN_STEPS} sibling subqueries": f"SELECT id, CASE {' '.join(tests)} END FROM d",
        f"{PLAN_STEPS} WITH steps, each read twice by the next": (
            f"WITH s0 AS (SELECT id, n FROM t), {', '.join(chain)} SELECT * FROM s{PLAN_STEPS}"
        ),
    }


def run(bench: Bench) -> None:
    sizes = (1_000, 10_000) if bench.small else (100_000, 1_000_000)
    for rows in sizes:
        for database in bench.both:
            database.run(f"CREATE SCHEMA size_{rows}; SET search_path = size_{rows}")
            database.run(TABLES.format(rows=rows))
        # Only for the checks of the subqueries and of the joins on bands.
        bench.postgres.run("CREATE INDEX ON t (k); CREATE INDEX ON t (n)")
    bench.settle()

    title = "Operators: microseconds for a durable one-row commit and a read of the one view above it."
    headings = [f"{rows:,} rows" for rows in sizes]
    table = Table(title, "", *headings, "growth", "worst", compared=headings)
    for name, query in (ANY_ROW | EXTREME_ROW | LAST_ROW | HIERARCHY).items():
        times = []
        for rows in sizes:
            for database in bench.both:
                database.run(f"SET search_path = size_{rows}")
            times.append(change_microseconds(bench, name, query, rows))
        (few, many), worst = zip(*times, strict=True)
        table.row(name, few, many, many / few, max(worst))

    table = Table("Planning: milliseconds for EXPLAIN CREATE MATERIALIZED VIEW.", "", "Freshet", compared=["Freshet"])
    for name, query in large_plans().items():
        explain = f"EXPLAIN CREATE MATERIALIZED VIEW v AS {query}"
        table.row(name, statistics.median(bench.freshet.seconds(explain) for _ in range(3)) * 1e3)
