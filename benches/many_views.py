"""What many views cost a commit, both when it does not feed them and when it does."""

from __future__ import annotations

import itertools
import statistics
import time
from functools import partial

import shop
from databases import Bench, Database, check_same
from measure import medians
from report import Table

VIEWS_PER_TABLE = 10
FED_VIEWS = 100
FED_ORDERS = 10_000
AGGREGATES = ("count(*), sum(amount)", "avg(amount)", "min(amount), max(amount)", "count(DISTINCT status)")


def aggregate(table: str, number: int) -> str:
    """No two are the same, and every order changes the state of each."""
    return f"SELECT customer_id % {number + 2} AS bucket, {AGGREGATES[number % 4]} FROM {table} GROUP BY 1"


def other_tables(views: int) -> list[str]:
    return [f"other_{number}" for number in range(views // VIEWS_PER_TABLE)]


def add_bystanders(freshet: Database, views: int) -> dict[str, str]:
    """Creates that many views, on small copies of the orders, and returns their queries by name."""
    queries: dict[str, str] = {}
    for table in other_tables(views):
        freshet.run(f"CREATE TABLE {table} AS SELECT * FROM orders WHERE id <= 100")
        queries |= {f"{table}_view_{number}": aggregate(table, number) for number in range(VIEWS_PER_TABLE)}
    for name, query in queries.items():
        freshet.run(f"CREATE MATERIALIZED VIEW {name} AS {query}")
    return queries


def beside_other_views(bench: Bench) -> None:
    count, seconds = (50, 1) if bench.small else (1_000, 2)
    query, clients = shop.VIEWS["by_status"], shop.Clients(FED_ORDERS, seconds)
    with bench.another_freshet() as crowded, bench.another_freshet() as alone:
        both = (crowded, alone)
        shop.load(FED_ORDERS, *both)
        for database in both:
            database.create_view("v", query)
        views: dict[Database, list[str]] = {crowded: ["v", *add_bystanders(crowded, count)], alone: ["v"]}

        def insert_rate(writers: int, database: Database) -> float:
            return clients.insert(database, writers, views[database]).rate

        crowded.rest()
        headings = (f"{count:,} views on other tables", "no other views")
        table = Table("Durable one-row INSERTs into a table with one view.", "", *headings, "speed", compared=headings)
        for writers, name in ((8, "8 clients"), (1, "1 client")):
            with_views, without = medians(both, partial(insert_rate, writers), bench.runs)
            table.row(f"{name}, commits/s", with_views, without, with_views / without)
        for database in both:
            check_same("the view", database.rows("SELECT * FROM v"), database.rows(query))
            clients.check_nothing_lost(database)


def feeding_views(bench: Bench) -> None:
    freshet, postgres = bench.both
    commits = 20 if bench.small else 300
    shop.load(FED_ORDERS, freshet, postgres)
    inserts = shop.new_orders(FED_ORDERS)
    table = Table("Milliseconds for a durable one-row INSERT.", "", "mean", "worst", compared=["mean"])

    def measure(name: str, views: list[str], read_after_each: bool) -> None:
        means, latencies = [], []
        for _ in range(bench.runs):
            statements = list(itertools.islice(inserts, commits))
            postgres.run("; ".join(statements))
            started = time.perf_counter()
            for sql in statements:
                latencies.append(freshet.seconds_until_current(sql, views) if read_after_each else freshet.seconds(sql))
            freshet.catch_up(views)
            means.append((time.perf_counter() - started) / commits)
        table.row(name, statistics.median(means) * 1000, max(latencies) * 1000)

    measure("no view", [], read_after_each=False)
    queries = {f"view_{number}": aggregate("orders", number) for number in range(FED_VIEWS)}
    for name, query in queries.items():
        freshet.create_view(name, query)
    bench.rest()
    measure(f"feeding {FED_VIEWS} views, all read after {commits} commits", list(queries), read_after_each=False)
    measure(f"feeding {FED_VIEWS} views, all read after each commit", list(queries), read_after_each=True)
    for name, query in queries.items():
        check_same(name, freshet.rows(f"SELECT * FROM {name}"), postgres.rows(query))


def run(bench: Bench) -> None:
    beside_other_views(bench)
    feeding_views(bench)
