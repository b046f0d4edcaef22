"""A shop's everyday work, one kind at a time: loading, creating three views, and reading by key."""

from __future__ import annotations

from functools import partial

import shop
from databases import Bench, Database
from measure import column_medians, medians
from report import Table


def run(bench: Bench) -> None:
    orders = shop.size(bench)
    csv, clients = shop.orders_csv(orders), shop.Clients(orders, 1 if bench.small else 3)

    def copy_rate(database: Database) -> float:
        database.run("DROP TABLE orders")
        database.run(shop.ORDERS)
        bench.rest()
        return orders / database.copy("orders", csv)

    def backfill_seconds(database: Database) -> float:
        database.run(f"DROP MATERIALIZED VIEW IF EXISTS {', '.join(shop.VIEWS)}")
        bench.rest()
        seconds = shop.create_views(database)
        if database is bench.freshet:
            shop.check_views(database, against=bench.postgres)
        return seconds

    def read_rate(protocol: str, database: Database) -> float:
        return clients.read(database, 8, protocol).rate

    title = f"Shop: {clients.customers:,} customers, {orders:,} orders. A speed above 1 is in Freshet's favour."
    table = Table(title, "", "Freshet", "PostgreSQL", "speed", compared=["Freshet"])
    for database in bench.both:
        database.run(f"SET client_min_messages = warning; {shop.CUSTOMERS}; {shop.ORDERS}")
        database.copy("customers", shop.customers_csv(orders))
    freshet, postgres = medians(bench.both, copy_rate, bench.runs)
    table.row("COPY, rows/s", freshet, postgres, freshet / postgres)
    bench.settle()

    rounds = [[backfill_seconds(database) for database in bench.both] for _ in range(bench.runs)]
    # The first backfill loads the column cache, and the later ones read it.
    for name, (freshet, postgres) in (("", column_medians(rounds)), (", the first time", rounds[0])):
        table.row(f"create the three views{name}, s", freshet, postgres, postgres / freshet)

    bench.postgres.run("CREATE UNIQUE INDEX ON by_customer (customer_id)")
    bench.settle()
    for protocol in ("prepared", "simple"):
        freshet, postgres = medians(bench.both, partial(read_rate, protocol), bench.runs)
        table.row(f"{protocol} read of a view by key, 8 clients, reads/s", freshet, postgres, freshet / postgres)
