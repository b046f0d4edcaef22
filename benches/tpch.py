"""The 22 queries of TPC-H, run once and kept as views."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from functools import partial

from databases import Bench, Database, Failure, check_same
from measure import medians
from report import Table
from suite import SQL, check_views, insert, raise_problems, read_queries

# The first column of each table that the stream changes.
KEYS = {
    "supplier": "s_suppkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey",
    "customer": "c_custkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey",
}
# By the remainder of its key, about one row in a hundred arrives in the stream, and another leaves.
MODULUS, ARRIVING, LEAVING = 97, 7, 13
COMMITS = 50
SCALE = 0.1


def queries(bench: Bench, scale: float) -> dict[str, str]:
    chosen = bench.chosen(read_queries("tpch_queries.sql"))
    return {name: sql.replace(":scale", f"{scale:f}") for name, sql in chosen.items()}


def load(bench: Bench, tables: dict[str, bytes]) -> None:
    for database in bench.both:
        database.run((SQL / "tpch_tables.sql").read_text())
        for table, csv in tables.items():
            database.copy(table, csv)
        # Without it PostgreSQL takes minutes over queries 17 and 20.
        database.run("CREATE INDEX lineitem_part ON lineitem (l_partkey, l_suppkey)")


def run_queries(bench: Bench) -> None:
    scale = bench.scale or SCALE
    load(bench, bench.generate("tpch", scale))
    bench.settle()
    title = f"TPC-H at scale {scale}, in ms."
    headings = ("Freshet", "PostgreSQL", "time ratio", "time ratio of the first run")
    table = Table(title, "query", "rows", *headings, compared=["Freshet"])
    ratios, first_ratios, problems = [], [], {}
    for name, sql in queries(bench, scale).items():
        try:
            # The first run loads into the column cache what no earlier query has read.
            first = [database.seconds(sql) for database in bench.both]
            got, want = (database.rows(sql) for database in bench.both)
            check_same("the answer", got, want)
            if got != want:
                raise Failure("the rows are in another order")
        except Failure as failure:
            problems[name] = str(failure)
            continue
        freshet, postgres = medians(bench.both, partial(Database.seconds, sql=sql), bench.runs)
        ratios.append(freshet / postgres)
        first_ratios.append(first[0] / first[1])
        table.row(name, len(got), freshet * 1000, postgres * 1000, ratios[-1], first_ratios[-1])
    raise_problems(problems)
    table.row("geometric mean", "", "", "", *map(statistics.geometric_mean, (ratios, first_ratios)))


def key(line: bytes) -> int:
    return int(line.partition(b",")[0])


def stream(rows: dict[str, list[bytes]]) -> Iterator[str]:
    """Commits that each insert into and delete from every table that has rows for it."""
    changing = {table: [line for line in rows[table] if key(line) % MODULUS in (ARRIVING, LEAVING)] for table in KEYS}
    for commit in range(COMMITS):
        statements = []
        for table, column in KEYS.items():
            lines = [line for line in changing[table] if key(line) // MODULUS % COMMITS == commit]
            statements.append(insert(table, [line for line in lines if key(line) % MODULUS == ARRIVING]))
            if leaving := sorted({key(line) for line in lines if key(line) % MODULUS == LEAVING}):
                statements.append(f"DELETE FROM {table} WHERE {column} IN ({', '.join(map(str, leaving))});")
        yield "".join(statements)


def run_views(bench: Bench) -> None:
    scale = bench.scale or SCALE
    tables = bench.generate("tpch", scale)
    rows = {table: tables[table].splitlines(keepends=True) for table in KEYS}
    at_first = {table: b"".join(line for line in rows[table] if key(line) % MODULUS != ARRIVING) for table in KEYS}
    load(bench, tables | at_first)
    check_views(bench, f"TPC-H as views at scale {scale}.", queries(bench, scale), stream(rows))
