"""TPC-H: the time from a small change to a fresh answer, beside PostgreSQL's REFRESH."""

from __future__ import annotations

import csv
import io
import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import tpch
from databases import Bench, Database, Failure, OverLimit, check_same
from report import Speeds, Table
from suite import SQL, raise_problems

SCALE = 1.0
# This share of the orders leaves in each change, and as many arrive.
LEAVING_SHARE = 0.0005
# TPC-H uses the first 8 of every 32 order keys, and leaves the others for new orders.
NEW_KEY_OFFSET = 8
# The foreign keys, and the dates that the queries select by.
POSTGRES_INDEXES = (
    "lineitem (l_partkey, l_suppkey)",
    "lineitem (l_suppkey)",
    "lineitem (l_shipdate)",
    "orders (o_custkey)",
    "orders (o_orderdate)",
    "partsupp (ps_suppkey)",
    "customer (c_nationkey)",
    "supplier (s_nationkey)",
)
ORDER_KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey"}


@dataclass
class Change:
    deletes: str
    new_rows: dict[str, bytes]

    def commit(self, database: Database) -> None:
        database.run(f"BEGIN; {self.deletes}")
        for table, rows in self.new_rows.items():
            database.copy(table, rows)
        database.run("COMMIT")


def changes(source: Database, keys: list[int]) -> Iterator[Change]:
    """The new orders are copies of others than those that leave, so that the two do not cancel out."""

    def among(column: str, some: list[int]) -> str:
        return f"{column} IN ({', '.join(map(str, sorted(some)))})"

    def copies(table: str, some: list[int]) -> bytes:
        text = io.StringIO()
        for key, *rest in source.rows(f"SELECT * FROM {table} WHERE {among(ORDER_KEYS[table], some)}"):
            csv.writer(text).writerow([int(key or 0) + NEW_KEY_OFFSET, *((value or b"").decode() for value in rest)])
        return text.getvalue().encode()

    random.Random(1).shuffle(keys)
    count = max(1, round(len(keys) * LEAVING_SHARE))
    for start in range(0, len(keys) - 2 * count, 2 * count):
        leaving, copied = keys[start : start + count], keys[start + count : start + 2 * count]
        deletes = (f"DELETE FROM {table} WHERE {among(column, leaving)}" for table, column in ORDER_KEYS.items())
        yield Change("; ".join(deletes), {table: copies(table, copied) for table in ORDER_KEYS})


def load(bench: Bench, scale: float) -> list[int]:
    """Fills the servers at once, and returns the keys of the orders."""
    tables = bench.generate("tpch", scale)

    def fill(database: Database) -> None:
        database.run((SQL / "tpch_tables.sql").read_text())
        for table, rows in tables.items():
            database.copy(table, rows)
        if database is bench.postgres:
            database.run("SET maintenance_work_mem = '1GB'")
            for index in POSTGRES_INDEXES:
                database.run(f"CREATE INDEX ON {index}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, bench.both if bench.peers else [bench.freshet]))
    bench.settle()
    return [tpch.key(line) for line in tables["orders"].splitlines()]


def finishes(bench: Bench, database: Database, sql: str) -> bool:
    """False if the statement passes the limit."""
    try:
        with database.statement_timeout(bench.limit_seconds):
            database.run(sql)
    except OverLimit:
        return False
    return True


def measure(bench: Bench, query: str, stream: Iterator[Change]) -> tuple[float, int, float | None, float | None]:
    """The seconds of the backfill, the view's rows, and each server's milliseconds unless it passed the limit."""
    freshet, postgres = bench.both
    if bench.peers:
        postgres.run(f"CREATE MATERIALIZED VIEW v AS {query} WITH NO DATA")
    started = time.perf_counter()
    if not finishes(bench, freshet, f"CREATE MATERIALIZED VIEW v AS {query}"):
        return bench.limit_seconds, 0, None, None
    freshet.catch_up(["v"])
    backfill_seconds = time.perf_counter() - started
    bench.rest()

    freshet_ms: list[float] = []
    postgres_ms: list[float] = []
    in_time = bench.peers
    for run in range(bench.runs):
        change = next(stream)
        started = time.perf_counter()
        change.commit(freshet)
        freshet.run("FLUSH")
        freshet.run("SELECT * FROM v")
        freshet_ms.append((time.perf_counter() - started) * 1000)
        if not bench.peers:
            bench.check_builds_agree(f"the view after change {run} under {query}", freshet.rows("SELECT * FROM v"))
            continue

        started = time.perf_counter()
        change.commit(postgres)
        if in_time := in_time and finishes(bench, postgres, "REFRESH MATERIALIZED VIEW v; SELECT * FROM v"):
            postgres_ms.append((time.perf_counter() - started) * 1000)
            check_same("the view", *(database.rows("SELECT * FROM v") for database in bench.both))
    rows = freshet.number("SELECT count(*) FROM v")
    return backfill_seconds, rows, statistics.median(freshet_ms), statistics.median(postgres_ms) if in_time else None


def run(bench: Bench) -> None:
    scale = bench.scale or SCALE
    queries = tpch.queries(bench, scale)
    stream = changes(bench.postgres if bench.peers else bench.freshet, load(bench, scale))
    title = f"TPC-H at scale {scale:g}: changing 0.1% of the orders and reading a fresh view. Runs: {bench.runs}."
    headings = ("backfill, s", "rows", "Freshet, ms", "PostgreSQL, ms", "speed")
    table = Table(title, "query", *headings, compared=("backfill, s", "Freshet, ms"))
    speeds, problems = Speeds(bench.limit_seconds * 1000), {}
    for name, query in queries.items():
        try:
            backfill_seconds, rows, freshet_ms, postgres_ms = measure(bench, query, stream)
            cells = speeds.cells(name, freshet_ms, postgres_ms) if bench.peers else [freshet_ms or "", "", ""]
            if freshet_ms is None:
                table.row(name, f"> {backfill_seconds:g}", "", "", "", "")
            else:
                table.row(name, backfill_seconds, rows, *cells)
        except Failure as failure:
            problems[name] = str(failure)
            table.row(name, "failed", "", "", "", "")
        for database in bench.both:
            database.run("ROLLBACK")
            database.run("DROP MATERIALIZED VIEW IF EXISTS v")
        bench.freshet.rest()
    speeds.print_mean(table)
    raise_problems(problems)
