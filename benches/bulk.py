"""Writes of millions of rows: an UPDATE and a DELETE, and a load whose views' state does not fit in memory."""

from __future__ import annotations

import time
from contextlib import suppress
from random import Random

import shop
from databases import Bench, Database, OverLimit, check_same, new_freshet
from measure import column_medians
from report import Table

CHANGES = {
    "UPDATE of all rows": "UPDATE orders SET amount = amount + 1",
    "DELETE of half of them": "DELETE FROM orders WHERE id % 2 = 0",
}
SCATTERED_TABLES = """
    CREATE TABLE accounts (id int PRIMARY KEY, name text NOT NULL);
    CREATE TABLE events (id bigint PRIMARY KEY, account int NOT NULL, bucket int NOT NULL, amount int, note text)"""
SCATTERED_VIEWS = {
    "named": "SELECT e.id, e.amount, a.name FROM events e JOIN accounts a ON a.id = e.account",
    "by_bucket": "SELECT bucket, sum(amount), count(*) FROM events GROUP BY bucket",
}
COPIES = 30
LINE_BYTES = 150


def run_changes(bench: Bench) -> None:
    orders = 10_000 if bench.small else 1_000_000
    rounds: dict[str, list[list[float]]] = {name: [] for name in CHANGES}
    for _ in range(bench.runs):
        shop.load(orders, *bench.both)
        for name, sql in CHANGES.items():
            bench.settle()
            rounds[name].append([database.seconds_until_current(sql, []) for database in bench.both])
        check_same("orders", *(database.checksum("SELECT id, amount FROM orders") for database in bench.both))
        for database in bench.both:
            database.run("DROP TABLE orders, customers")

    table = Table(f"Seconds to change {orders:,} rows.", "", "Freshet", "PostgreSQL", "speed", compared=["Freshet"])
    for name, seconds in rounds.items():
        freshet, postgres = column_medians(seconds)
        table.row(name, freshet, postgres, postgres / freshet)


def events(ids: range, accounts: int, buckets: int) -> bytes:
    """Multiplying by large primes sends neighbouring ids to distant accounts and buckets."""
    random = Random(ids.start)

    def line(i: int) -> str:
        start = f"{i},{i * 15_485_863 % accounts},{i * 2_654_435_761 % buckets},{i % 1000},"
        return (start + random.randbytes(LINE_BYTES // 2).hex())[: LINE_BYTES - 1] + "\n"

    return "".join(map(line, ids)).encode()


def check_scattered(freshet: Database) -> None:
    for name, query in SCATTERED_VIEWS.items():
        check_same(name, freshet.checksum(f"SELECT * FROM {name}"), freshet.checksum(query))


def run_scattered(bench: Bench) -> None:
    per_copy, accounts, buckets = (1_000, 1_000, 10_000) if bench.small else (100_000, 100_000, 1_000_000)
    files = [events(range(n * per_copy, (n + 1) * per_copy), accounts, buckets) for n in range(COPIES)]
    title = f"{COPIES} COPYs of {per_copy:,} rows under a join and an aggregate, with --memory 128MB."
    table = Table(title, "", "Freshet", compared=["Freshet"])
    with new_freshet(bench.binary, bench.folder / "scattered", "--memory", "128MB") as freshet:
        freshet.run(SCATTERED_TABLES)
        freshet.copy("accounts", "".join(f"{i},account {i}\n" for i in range(accounts)).encode())
        for name, query in SCATTERED_VIEWS.items():
            freshet.create_view(name, query)
        freshet.rest()

        started, seconds = time.perf_counter(), None
        with suppress(OverLimit), freshet.killed_after(bench.limit_seconds):
            for file in files:
                freshet.copy("events", file)
            freshet.catch_up(SCATTERED_VIEWS)
            seconds = time.perf_counter() - started
        name = "until the views are current, rows/s"
        if seconds is None or freshet.process.poll() is not None:
            table.row(name, f"< {COPIES * per_copy / bench.limit_seconds:,.0f}")
            return
        table.row(name, COPIES * per_copy / seconds)
        check_scattered(freshet)
