"""Reads that must not get dearer as a relation or the catalog grows."""

from __future__ import annotations

import statistics

from databases import Bench, Database, Failure
from report import Table

ROWS = """
    CREATE TABLE t (id int PRIMARY KEY, k int, n int, name varchar(20));
    INSERT INTO t SELECT i, i % 4, nullif(i::int8 * 7919 % {rows}, 0), 'item ' || lpad(i::text, 7, '0')
    FROM generate_series(1, {rows}) i;
    CREATE MATERIALIZED VIEW v AS SELECT id, max(k) AS k, max(n) AS n, max(name) AS name FROM t GROUP BY id;
    CREATE MATERIALIZED VIEW ranked AS SELECT id, n FROM t ORDER BY n;
    CREATE INDEX ON ranked (n);
    CREATE INDEX ON t (n); CREATE INDEX ON t (k, n); CREATE INDEX ON t (name);
    CREATE INDEX ON v (n); CREATE INDEX ON v (k, n); CREATE INDEX ON v (name);
    CREATE TABLE queue (id int PRIMARY KEY, due int);
    CREATE INDEX ON queue (due);
    INSERT INTO queue SELECT i, i FROM generate_series(1, {rows}) i;
    CREATE TABLE late (id int, n int);
    INSERT INTO late SELECT id, n FROM t;
    ALTER TABLE late ADD PRIMARY KEY (id)"""
# Each of these runs on the table and on the view.
READS = {
    "ORDER BY key LIMIT 10": "SELECT * FROM {r} ORDER BY id LIMIT 10",
    "ORDER BY key DESC LIMIT 10": "SELECT * FROM {r} ORDER BY id DESC LIMIT 10",
    "the same with a filter": "SELECT * FROM {r} WHERE n % 5 = 0 ORDER BY id DESC LIMIT 10",
    "ORDER BY an index, LIMIT 10": "SELECT * FROM {r} ORDER BY n LIMIT 10",
    "the same, DESC NULLS LAST": "SELECT * FROM {r} ORDER BY n DESC NULLS LAST LIMIT 10",
    "a page by key": "SELECT * FROM {r} WHERE id > {middle} ORDER BY id LIMIT 10",
    "a page by key, backward": "SELECT * FROM {r} WHERE id < {middle} ORDER BY id DESC LIMIT 10",
    "a page by (k, n) of an index": "SELECT * FROM {r} WHERE (k, n) > (2, {middle}) ORDER BY k, n LIMIT 10",
    "min and max of the key": "SELECT min(id), max(id) FROM {r}",
    "min and max of an index": "SELECT min(n), max(n) FROM {r}",
    "id = 1 OR id = 2": "SELECT * FROM {r} WHERE id = 1 OR id = 2 ORDER BY id",
    "a prefix LIKE": "SELECT * FROM {r} WHERE name LIKE 'item 000012%' ORDER BY id",
    "a prefix regular expression": "SELECT * FROM {r} WHERE name ~ '^item 000012' ORDER BY id",
}
CATALOG_READS = {
    "pg_attribute by OID": """
        SELECT attname FROM pg_attribute WHERE attrelid = 'many_7'::regclass AND attnum > 0 ORDER BY attnum""",
    "pg_attribute by the name in pg_class": """
        SELECT attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relname = 'many_7' AND attnum > 0 ORDER BY attnum""",
    "information_schema.columns": """
        SELECT column_name, data_type, column_default FROM information_schema.columns
        WHERE table_schema = 'public' AND table_name = 'many_7' ORDER BY ordinal_position""",
}
OWN_WRITE = "UPDATE t SET n = -1 WHERE id = 5"
REPEATS = 31
# Deletes of this many rows go through the memtable, as a queue's do.
DELETED_AT_ONCE = 1000
TABLES_AT_ONCE = 100


def microseconds(database: Database, query: str) -> float:
    return statistics.median(database.seconds(query) for _ in range(REPEATS)) * 1e6


def measure(bench: Bench, query: str, for_postgres: str | None = None) -> tuple[float, float]:
    """Both servers' times, once they have given the same rows in the same order."""
    for_postgres = for_postgres or query
    got, want = bench.freshet.rows(query), bench.postgres.rows(for_postgres)
    if got != want or not got:
        raise Failure(f"{query} gave {got[:3]}, and PostgreSQL {want[:3]}")
    return microseconds(bench.freshet, query), microseconds(bench.postgres, for_postgres)


def run_on_both(bench: Bench, sql: str) -> None:
    for database in bench.both:
        database.run(sql)


def measure_reads(bench: Bench, rows: int) -> dict[str, tuple[float, float]]:
    run_on_both(bench, f"SET search_path = size_{rows}")
    times = {
        f"{name}, {kind}": measure(bench, query.format(r=relation, middle=rows // 2))
        for kind, relation in (("table", "t"), ("view", "v"))
        for name, query in READS.items()
    }
    first = "SELECT * FROM ranked LIMIT 10"
    times["LIMIT 10 of a view with its own ORDER BY"] = measure(bench, first)

    run_on_both(bench, f"BEGIN; {OWN_WRITE}")
    times["ORDER BY an index after a write in the transaction"] = measure(bench, "SELECT * FROM t ORDER BY n LIMIT 10")
    # PostgreSQL's view would be stale, so it runs the view's query.
    grouped = "SELECT id, max(n) FROM t WHERE id = 5 GROUP BY id"
    times["a view by key after a write beneath it"] = measure(bench, "SELECT id, n FROM v WHERE id = 5", grouped)
    run_on_both(bench, "ROLLBACK")

    first_left = 1
    for left, label in ((rows // 10, "a tenth"), (20, "20 rows")):
        taken = range(first_left, rows - left + 1)
        first_left = taken.stop
        for start in range(0, len(taken), DELETED_AT_ONCE):
            ids = ", ".join(map(str, taken[start : start + DELETED_AT_ONCE]))
            run_on_both(bench, f"DELETE FROM queue WHERE id IN ({ids})")
        for name, column in (("key", "id"), ("an index", "due")):
            head = f"SELECT * FROM queue ORDER BY {column} LIMIT 1 FOR UPDATE SKIP LOCKED"
            times[f"the head of a queue by {name}, {label} left"] = measure(bench, head)
    return times


def measure_catalog(bench: Bench, numbers: range) -> dict[str, tuple[float, float]]:
    for start in numbers[::TABLES_AT_ONCE]:
        some = range(start, min(start + TABLES_AT_ONCE, numbers.stop))
        run_on_both(bench, "; ".join(f"CREATE TABLE many_{n} (id int PRIMARY KEY, n int DEFAULT 7)" for n in some))
    bench.postgres.run("ANALYZE pg_class, pg_attribute, pg_attrdef, pg_depend, pg_type")
    return {name: measure(bench, query) for name, query in CATALOG_READS.items()}


def print_growth(
    title: str, headings: list[str], few: dict[str, tuple[float, float]], many: dict[str, tuple[float, float]]
) -> None:
    table = Table(title, "", *headings, "growth", f"PostgreSQL, {headings[1]}", compared=headings)
    for name, (large, postgres) in many.items():
        table.row(name, few[name][0], large, large / few[name][0], postgres)


def run(bench: Bench) -> None:
    sizes = (4_000, 10_000) if bench.small else (40_000, 400_000)
    for rows in sizes:
        run_on_both(bench, f"CREATE SCHEMA size_{rows}; SET search_path = size_{rows}")
        for statement in ROWS.format(rows=rows).split(";"):
            run_on_both(bench, statement)
        # Freshet's view has this key without being told.
        bench.postgres.run("CREATE UNIQUE INDEX ON v (id)")
    bench.settle()
    few, many = (measure_reads(bench, rows) for rows in sizes)
    print_growth("Cliffs: microseconds for a read.", [f"{rows:,} rows" for rows in sizes], few, many)

    title = f"A range that holds most of {sizes[1]:,} rows, on a key added by ALTER TABLE: milliseconds."
    table = Table(title, "", "Freshet", "PostgreSQL", compared=["Freshet"])
    for name, test in (("id > 1000", "id > 1000"), ("the same where no index applies", "id + 0 > 1000")):
        table.row(name, *(time / 1e3 for time in measure(bench, f"SELECT count(*), sum(n) FROM late WHERE {test}")))

    run_on_both(bench, "RESET search_path")
    counts = (10, 100) if bench.small else (300, 3_000)
    few, many = measure_catalog(bench, range(counts[0])), measure_catalog(bench, range(*counts))
    print_growth("Catalog: microseconds for one table's columns.", [f"{n:,} tables" for n in counts], few, many)
