"""The shop that most sections work on: its tables, rows, views and clients, and the checks of its results."""

from __future__ import annotations

import itertools
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

import pgbench
from databases import Bench, Database, Failure, check_same

ORDERS_PER_CUSTOMER = 40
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


@cache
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


def size(bench: Bench) -> int:
    return 20_000 if bench.small else 2_000_000


def create_views(database: Database) -> float:
    """Returns the seconds that it took."""
    return sum(database.create_view(name, query) for name, query in VIEWS.items())


def check_views(freshet: Database, against: Database, views: Iterable[str] = VIEWS) -> None:
    for name in views:
        check_same(name, freshet.rows(f"SELECT * FROM {name}"), against.rows(VIEWS[name]))


def check_orders(database: Database, acknowledged: int) -> None:
    if (found := database.number("SELECT count(*) FROM orders")) != acknowledged:
        raise Failure(f"{database.name} acknowledged {acknowledged} orders and holds {found}")


class Clients:
    """Runs pgbench on shops that were loaded with `orders` rows, and counts the orders that each acknowledged."""

    def __init__(self, orders: int, seconds: int) -> None:
        self.orders, self.seconds = orders, seconds
        self.customers = orders // ORDERS_PER_CUSTOMER
        self.runs = itertools.count(1)
        self.acknowledged: Counter[Database] = Counter()

    def insert(self, database: Database, clients: int, views: Iterable[str] | None = None) -> pgbench.Outcome:
        variables = {"n": 0, "run": next(self.runs), "customers": self.customers}
        outcome = pgbench.run(database, INSERT, variables, clients=clients, seconds=self.seconds, views=views)
        self.acknowledged[database] += outcome.count
        return outcome

    def read(self, database: Database, clients: int, protocol: str = "prepared") -> pgbench.Outcome:
        variables = {"customers": self.customers}
        return pgbench.run(database, READ, variables, clients=clients, seconds=self.seconds, protocol=protocol)

    def check_nothing_lost(self, database: Database) -> None:
        check_orders(database, self.orders + self.acknowledged[database])
