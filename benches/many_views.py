"""What many views cost a commit, both when it does not feed them and when it does."""

from __future__ import annotations

import itertools
import statistics
from collections import Counter
from functools import partial

import shop
from databases import Bench, Database, Failure, check_same
from measure import REPEATS, Table, medians

VIEWS_PER_TABLE = 10
FED_VIEWS = 100
FED_ORDERS = 10_000
AGGREGATES = ("count(*), sum(amount)", "avg(amount)", "min(amount), max(amount)", "count(DISTINCT status)")


def aggregate(table: str, number: int) -> str:
    """No two are the same, and every order changes the state of each."""
    return f"SELECT customer_id % {number + 2} AS bucket, {AGGREGATES[number % 4]} FROM {table} GROUP BY 1"


def add_bystanders(freshet: Database, views: int) -> None:
    for table in (f"other_{number}" for number in range(views // VIEWS_PER_TABLE)):
        freshet.run(f"CREATE TABLE {table} AS SELECT * FROM orders WHERE id <= 100")
        for number in range(VIEWS_PER_TABLE):
            freshet.run(f"CREATE MATERIALIZED VIEW {table}_view_{number} AS {aggregate(table, number)}")


def beside_other_views(bench: Bench) -> None:
    views, seconds = (50, 1) if bench.small else (1_000, 2)
    query, runs = shop.VIEWS["by_status"], itertools.count(1)
    acknowledged: Counter[Database] = Counter()

    def insert_rate(clients: int, database: Database) -> float:
        variables = {"n": 0, "run": next(runs), "customers": FED_ORDERS // shop.ORDERS_PER_CUSTOMER}
        rate, count = database.pgbench(shop.INSERT, clients, seconds, "prepared", **variables)
        acknowledged[database] += count
        return rate

    with bench.another_freshet() as crowded, bench.another_freshet() as alone:
        both = (crowded, alone)
        shop.load(FED_ORDERS, *both)
        for database in both:
            database.run(f"CREATE MATERIALIZED VIEW v AS {query}")
        add_bystanders(crowded, views)
        crowded.rest()
        title = "Durable one-row INSERTs a second, into a table with one view."
        table = Table(title, "", f"{views:,} views on other tables", "no other views", "speed")
        for clients, name in ((8, "8 clients"), (1, "1 client")):
            with_views, without = medians(both, partial(insert_rate, clients))
            table.row(name, with_views, without, with_views / without)
        for database in both:
            check_same("the view", database.rows("SELECT * FROM v"), database.rows(query))
            if database.number("SELECT count(*) FROM orders") != FED_ORDERS + acknowledged[database]:
                raise Failure("the table does not hold the orders that were acknowledged")


def feeding_views(bench: Bench) -> None:
    freshet, postgres = bench.both
    commits = 20 if bench.small else 300
    shop.load(FED_ORDERS, freshet, postgres)
    inserts = shop.new_orders(FED_ORDERS)

    def commit_ms() -> float:
        statements = list(itertools.islice(inserts, commits))
        postgres.run("; ".join(statements))
        return statistics.median(freshet.seconds(statement) for statement in statements) * 1000

    table = Table("Milliseconds for a durable one-row INSERT.", "", "median")
    table.row("no view", statistics.median(commit_ms() for _ in range(REPEATS)))
    queries = {f"view_{number}": aggregate("orders", number) for number in range(FED_VIEWS)}
    for name, query in queries.items():
        freshet.run(f"CREATE MATERIALIZED VIEW {name} AS {query}")
    bench.rest()
    table.row(f"feeding {FED_VIEWS} aggregate views", statistics.median(commit_ms() for _ in range(REPEATS)))
    for name, query in queries.items():
        check_same(name, freshet.rows(f"SELECT * FROM {name}"), postgres.rows(query))


def run(bench: Bench) -> None:
    beside_other_views(bench)
    feeding_views(bench)
