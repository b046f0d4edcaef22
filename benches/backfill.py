"""Whether ten times the rows take ten times as long to backfill."""

from __future__ import annotations

from functools import partial

import shop
from databases import Bench, Database, check_same
from measure import medians
from report import Table

VIEWS = {
    "aggregate": "SELECT customer_id, sum(amount), max(amount) FROM orders GROUP BY customer_id",
    "join": "SELECT o.id, c.tier, o.amount FROM orders o JOIN customers c ON c.id = o.customer_id",
    "join against a global average": "SELECT id, amount FROM orders WHERE amount > (SELECT avg(amount) FROM orders)",
}


def create_seconds(bench: Bench, query: str, database: Database) -> float:
    database.run("DROP MATERIALIZED VIEW IF EXISTS v")
    bench.rest()
    return database.create_view("v", query)


def run(bench: Bench) -> None:
    sizes = (2_000, 20_000) if bench.small else (200_000, 2_000_000)
    seconds: dict[str, list[list[float]]] = {name: [] for name in VIEWS}
    for database in bench.both:
        database.run("SET client_min_messages = warning")
    for orders in sizes:
        shop.load(orders, *bench.both)
        bench.settle()
        for name, query in VIEWS.items():
            seconds[name].append(medians(bench.both, partial(create_seconds, bench, query), bench.runs))
            check_same(name, *(database.checksum("SELECT * FROM v") for database in bench.both))
        for database in bench.both:
            database.run("DROP TABLE orders, customers CASCADE")

    few, many = (f"{orders:,} rows" for orders in sizes)
    headings = (few, many, "growth", f"PostgreSQL, {many}", "speed")
    table = Table("Backfill: seconds to create a view.", "", *headings, compared=(few, many))
    for name, ((small, _), (large, postgres)) in seconds.items():
        table.row(name, small, large, large / small, postgres, postgres / large)
