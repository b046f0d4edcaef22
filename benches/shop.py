"""A shop's everyday work: loading, creating three views, writing under them, and reading by key."""

from __future__ import annotations

import itertools
import random
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial

from databases import Bench, Database, Failure, check_same
from measure import REPEATS, Table, column_medians, medians, percentile, writer

ORDERS_PER_CUSTOMER = 40
WRITER_SECONDS = 8
STATUSES = ("new", "paid", "packed", "shipped", "returned")
CUSTOMERS = "CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, region text NOT NULL, tier int NOT NULL)"
ORDERS = """CREATE TABLE orders (
    id bigint PRIMARY KEY, customer_id int NOT NULL, status text NOT NULL, amount numeric(10, 2) NOT NULL)"""
VIEWS = {
    "by_status": "SELECT status, count(*), sum(amount) FROM orders GROUP BY status",
    "by_customer": "SELECT customer_id, count(*), max(amount) FROM orders GROUP BY customer_id",
    "by_region": "SELECT region, sum(amount) FROM orders JOIN customers c ON c.id = customer_id GROUP BY region",
}
# Each client of each run counts through a range of ids of its own.
INSERT = r"""
\set n :n + 1
\set id (:run * 100 + :client_id) * 100000000 + :n
\set customer random(1, :customers)
\set amount random(1, 500)
INSERT INTO orders VALUES (:id, :customer, 'new', :amount);
"""
READ = r"""
\set id random(1, :customers)
SELECT * FROM by_customer WHERE customer_id = :id;
"""


def customers_csv(orders: int) -> bytes:
    ids = range(1, orders // ORDERS_PER_CUSTOMER + 1)
    return "".join(f"{i},customer {i},region {i % 20},{i % 7}\n" for i in ids).encode()


def orders_csv(orders: int) -> bytes:
    rng = random.Random(1)
    customers = rng.choices(range(1, orders // ORDERS_PER_CUSTOMER + 1), k=orders)
    columns = zip(customers, rng.choices(STATUSES, k=orders), rng.choices(range(100, 50_000), k=orders), strict=True)
    return "".join(f"{i},{c},{status},{cents / 100}\n" for i, (c, status, cents) in enumerate(columns, 1)).encode()


def load(orders: int, *databases: Database) -> None:
    tables = {"customers": customers_csv(orders), "orders": orders_csv(orders)}
    for database in databases:
        database.run(f"{CUSTOMERS}; {ORDERS}")
        for table, csv in tables.items():
            database.copy(table, csv)


def new_orders(orders: int) -> Iterator[str]:
    """One-row INSERTs that follow the loaded orders."""
    for order in itertools.count(orders + 1):
        customer = order * 7919 % (orders // ORDERS_PER_CUSTOMER) + 1
        yield f"INSERT INTO orders VALUES ({order}, {customer}, 'new', {order % 500})"


class Shop:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.orders, self.run_seconds = (20_000, 1) if bench.small else (2_000_000, 3)
        self.customers = self.orders // ORDERS_PER_CUSTOMER
        self.csv = orders_csv(self.orders)
        self.inserts = new_orders(self.orders)
        self.runs = itertools.count(1)
        self.acknowledged: Counter[str] = Counter()

    def copy_rate(self, database: Database) -> float:
        database.run("DROP TABLE orders")
        database.run(ORDERS)
        self.bench.rest()
        return self.orders / database.copy("orders", self.csv)

    def create_views(self, database: Database) -> float:
        return sum(database.seconds(f"CREATE MATERIALIZED VIEW {name} AS {query}") for name, query in VIEWS.items())

    def drop_views(self, database: Database) -> None:
        database.run(f"DROP MATERIALIZED VIEW {', '.join(VIEWS)}")

    def backfill_seconds(self, database: Database) -> float:
        self.bench.rest()
        seconds = self.create_views(database)
        if database is self.bench.freshet:
            self.check_views(against=self.bench.postgres)
        self.drop_views(database)
        return seconds

    def backfill_for_a_while(self, database: Database) -> int:
        """How many rows it read. Freshet's jobs are left after some seconds, since they yield to a writer."""
        if database is self.bench.postgres:
            self.create_views(database)
            return len(VIEWS) * self.orders + self.customers
        database.run("SET background_ddl = true")
        self.create_views(database)
        database.run("RESET background_ddl")
        deadline = time.monotonic() + WRITER_SECONDS
        while database.rows("SHOW JOBS") and time.monotonic() < deadline:
            time.sleep(0.1)
        latest = f"SELECT rows_done FROM freshet_catalog.jobs ORDER BY id DESC LIMIT {len(VIEWS)}"
        return database.number(f"SELECT sum(rows_done) FROM ({latest}) jobs")

    def backfill_under_writer(self, database: Database) -> list[float]:
        """Its rows a second, and the writer's median, 99th percentile and longest latency."""
        self.bench.rest()
        with writer(database, self.inserts) as latencies_ms:
            started = time.perf_counter()
            rate = self.backfill_for_a_while(database) / (time.perf_counter() - started)
        self.acknowledged[database.name] += len(latencies_ms)
        self.drop_views(database)
        return [rate, *(percentile(latencies_ms, percent) for percent in (50, 99, 100))]

    def read_rate(self, protocol: str, database: Database) -> float:
        return database.pgbench(READ, 8, self.run_seconds, protocol, customers=self.customers)[0]

    def insert_rate(self, clients: int, database: Database) -> float:
        variables = {"n": 0, "run": next(self.runs), "customers": self.customers}
        rate, count = database.pgbench(INSERT, clients, self.run_seconds, "prepared", **variables)
        self.acknowledged[database.name] += count
        return rate

    def check_views(self, against: Database) -> None:
        for name, query in VIEWS.items():
            check_same(name, self.bench.freshet.rows(f"SELECT * FROM {name}"), against.rows(query))

    def check_nothing_lost(self, database: Database) -> None:
        found, expected = database.number("SELECT count(*) FROM orders"), self.orders + self.acknowledged[database.name]
        if found != expected:
            raise Failure(f"{database.name} acknowledged {expected} orders and holds {found}")


def run(bench: Bench) -> None:
    shop = Shop(bench)
    title = f"Shop: {shop.customers:,} customers, {shop.orders:,} orders. A speed above 1 is in Freshet's favour."
    table = Table(title, "", "Freshet", "PostgreSQL", "speed")

    def rate(name: str, freshet: float, postgres: float) -> None:
        table.row(name, freshet, postgres, freshet / postgres)

    def duration(name: str, freshet: float, postgres: float) -> None:
        table.row(name, freshet, postgres, postgres / freshet)

    for database in bench.both:
        database.run(f"{CUSTOMERS}; {ORDERS}")
        database.copy("customers", customers_csv(shop.orders))
    rate("COPY, rows/s", *medians(bench.both, shop.copy_rate))
    bench.settle()

    duration("create the three views, s", *medians(bench.both, shop.backfill_seconds))
    figures = [column_medians(shop.backfill_under_writer(each) for _ in range(REPEATS)) for each in bench.both]
    (freshet_rate, *freshet_ms), (postgres_rate, *postgres_ms) = figures
    rate("the same under one writer, rows/s", freshet_rate, postgres_rate)
    names = ("its median latency, ms", "its 99th percentile, ms", "its longest, ms")
    for name, freshet, postgres in zip(names, freshet_ms, postgres_ms, strict=True):
        duration(name, freshet, postgres)

    for database in bench.both:
        shop.create_views(database)
    bench.postgres.run("CREATE UNIQUE INDEX ON by_customer (customer_id)")
    bench.settle()
    for protocol in ("prepared", "simple"):
        rate(
            f"{protocol} read of a view by key, 8 clients, reads/s",
            *medians(bench.both, partial(shop.read_rate, protocol)),
        )

    shop.drop_views(bench.postgres)
    for clients, name in ((8, "8 clients"), (1, "1 client")):
        rate(f"durable INSERT, {name}, commits/s", *medians(bench.both, partial(shop.insert_rate, clients)))
    # The two have taken different numbers of orders by now.
    shop.check_views(against=bench.freshet)
    for database in bench.both:
        shop.check_nothing_lost(database)
